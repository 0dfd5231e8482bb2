# Make the league's folder the root of a repository. In its settings, let Pages deploy from GitHub
# Actions, add your providers' keys as secrets, and set the variable QUANTSIGHT_PACKAGE to where pip
# finds quantsight-tasks: a git+https:// URL with a commit, or the path of a wheel that you commit.
name: League
on:
  schedule:
    # A round opens once a week. The other days retry what failed, seal it, and read outcomes.
    - cron: "17 6 * * *"
  workflow_dispatch:
  push:
    paths: ["entries/**"] # A merged entry counts only once a run has read it.
permissions:
  contents: write
  pages: write
  id-token: write
jobs:
  league:
    if: github.event_name != 'push' || github.ref_name == github.event.repository.default_branch
    concurrency: league
    runs-on: ubuntu-latest
    environment: github-pages
    env:
      # Only to save downloads. What was paid for, and what resolving needs, is committed.
      KEPT: |
        ~/.cache/quantsight/git
        ~/.local/share/quantsight
    steps:
      - uses: actions/checkout@v7
        with:
          ref: ${{ github.ref }} # A run that waited its turn must see what the last one paid for.
      - uses: actions/setup-python@v7
        with:
          python-version: "3.12"
      - run: pip install "${PACKAGE:?Set the repository variable QUANTSIGHT_PACKAGE}"
        env:
          PACKAGE: ${{ vars.QUANTSIGHT_PACKAGE }}
      - uses: actions/cache/restore@v6
        with:
          path: ${{ env.KEPT }}
          key: league-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: league-
      - id: run
        run: quantsight league run .
        timeout-minutes: 300
        continue-on-error: true
        env:
          OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
          GOOGLE_API_KEY: ${{ secrets.GOOGLE_API_KEY }}
      - if: always()
        uses: actions/cache/save@v6
        with:
          path: ${{ env.KEPT }}
          key: league-${{ github.run_id }}-${{ github.run_attempt }}
      - if: always()
        run: |
          git config user.name "github-actions[bot]"
          git config user.email "github-actions[bot]@users.noreply.github.com"
          git add --all
          git diff --cached --quiet || git commit --message "Run the league"
          git pull --rebase
          git push
      - uses: actions/upload-pages-artifact@v5
        with:
          path: site
      - uses: actions/deploy-pages@v5
      - if: steps.run.outcome != 'success'
        run: exit 1
