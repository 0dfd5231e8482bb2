# Checks each pull request as an entry. Merge those that pass, well before the deadline: an entry
# counts only if the run that its merge starts reads it in time. Never merge a stranger's request
# that fails, since it may change another's entry or what the league runs.
#
# To set it up, give `repository` in league.toml, and allow pull_request_target for this file in the
# repository's Actions policies, since GitHub blocks it in public repositories by default. Under
# pull_request, a request could rewrite its own check, a newcomer's would wait for approval, and
# QUANTSIGHT_PACKAGE would be missing. Add no secret or cache here, and never check the request out.
name: Check an entry
on: pull_request_target
permissions:
  contents: read
jobs:
  check:
    runs-on: ubuntu-latest
    timeout-minutes: 15
    env:
      COMMIT: ${{ github.event.pull_request.head.sha }}
      AUTHOR: ${{ github.event.pull_request.user.login }}
    steps:
      - uses: actions/checkout@v7 # The league's own default branch.
        with:
          fetch-depth: 0
          persist-credentials: false
      - uses: actions/setup-python@v7
        with:
          python-version: "3.12"
      - run: pip install "${PACKAGE:?Set the repository variable QUANTSIGHT_PACKAGE}"
        env:
          PACKAGE: ${{ vars.QUANTSIGHT_PACKAGE }}
      - name: Get the request as data
        run: git -c credential.helper='!gh auth git-credential' fetch --quiet --no-tags origin "$COMMIT"
        env:
          GH_TOKEN: ${{ github.token }} # Only for a private repository, and only in this step.
      - name: Check the entry
        run: |
          echo "::stop-commands::$(openssl rand -hex 16)"
          quantsight league check . --commit="$COMMIT" --user="$AUTHOR" 2>&1
