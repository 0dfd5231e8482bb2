import os
import subprocess
from datetime import date
from pathlib import Path

import pytest
from series_helpers import commit
from servers import Response, serving

from quantsight_tasks.errors import UserError
from quantsight_tasks.files import git
from quantsight_tasks.files.git import Repository, open_repository


@pytest.fixture(autouse=True)
def no_waits(monkeypatch, tmp_path):
    monkeypatch.setenv("QUANTSIGHT_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(git, "RETRY_WAITS", (0, 0))
    monkeypatch.setattr(git, "THROTTLED_WAITS", (0, 0, 0))


def upstream(command):
    subprocess.run(["git", "-C", "hub", *command.split()], check=True)


def newest(path="ships.csv"):
    """Update the cached copy of `hub`, and return a file and the day on which it changed."""
    repository = open_repository(Path("hub").resolve().as_uri(), lazy=True)
    sha = repository.commits()[-1].sha
    repository.download_files([(sha, path)])
    return repository.read_files(sha, [path])[path], str(repository.last_change(sha, [path]))


@pytest.fixture
def merged(tmp_path):
    """Return a repository whose figures were updated on a branch merged in August, and hashes."""

    def git(command):
        who = ["-c", "user.name=Board", "-c", "user.email=board@example.org"]
        when = {"GIT_COMMITTER_DATE": "2025-08-20T12:00:00Z"}
        subprocess.run(
            ["git", "-C", tmp_path, *who, *command.split()], env=os.environ | when, check=True
        )

    commit(tmp_path, "2025-01-01", {"ships.csv": "January"})
    git("checkout -qb updates")
    june = commit(tmp_path, "2025-06-28", {"ships.csv": "June"})
    commit(tmp_path, "2025-07-05", {"ships.csv": "July"})
    git("checkout -q -")
    notes = commit(tmp_path, "2025-06-30", {"notes.txt": "A new page"})
    git("merge -q --no-edit updates")
    return Repository(tmp_path), june, notes


def test_a_branch_that_was_merged_later_shows_what_was_known(merged):
    repository, june, notes = merged
    assert repository.commit_as_of(date(2024, 12, 31)) is None
    assert repository.commit_as_of(date(2025, 6, 29)).sha == june
    assert repository.commit_as_of(date(2025, 6, 30)).sha == notes


def test_a_newer_commit_with_stale_copies_of_the_files_is_passed_over(merged):
    repository, june, _ = merged
    assert repository.commit_as_of(date(2025, 6, 30), paths=["ships.csv"]).sha == june


def test_a_commit_with_a_wrong_clock_is_no_older_than_its_parent(tmp_path):
    first = commit(tmp_path, "2025-01-01", {"ships.csv": "January"})
    commit(tmp_path, "2025-08-01", {"ships.csv": "August"})
    commit(tmp_path, "2025-02-01", {"ships.csv": "September"})
    assert Repository(tmp_path).commit_as_of(date(2025, 6, 30)).sha == first


@pytest.mark.parametrize("new_name", ["trunk", "data/update"])
def test_a_renamed_default_branch_is_followed(new_name):
    commit("hub", "2025-01-01", {"ships.csv": "January"})
    upstream("branch -m data")
    assert newest() == (b"January", "2025-01-01")
    upstream(f"branch -m {new_name}")
    commit("hub", "2025-02-01", {"ships.csv": "February"})
    assert newest() == (b"February", "2025-02-01")


@pytest.mark.parametrize("remote", ["origin", "upstream"])
def test_a_cache_that_holds_every_branch_is_still_updated(remote):
    commit("hub", "2025-01-01", {"ships.csv": "January"})
    upstream("branch -m data")
    url = Path("hub").resolve().as_uri()
    folder = open_repository(url, lazy=True).path
    folder.rename("discarded")
    clone = ["git", "-c", f"clone.defaultRemoteName={remote}", "clone", "-q", "--bare"]
    subprocess.run([*clone, "--filter=blob:none", url, folder], check=True)
    upstream("branch -m data/update")
    commit("hub", "2025-02-01", {"ships.csv": "February"})
    assert newest() == (b"February", "2025-02-01")


def test_the_cache_keeps_its_own_head_for_earlier_releases():
    commit("hub", "2025-01-01", {"ships.csv": "January"})
    newest(), newest()
    (head,) = Path("cache/git").glob("*/HEAD")
    assert head.read_text().startswith("ref: refs/heads/")


def test_the_users_settings_change_nothing(monkeypatch):
    commit("hub", "2025-01-01", {"old.csv": "January"})
    upstream("mv old.csv ships.csv")
    moved = commit("hub", "2025-02-01", {})
    text = subprocess.check_output(["git", "-C", "hub", "cat-file", "commit", moved], text=True)
    signature = "gpgsig -----BEGIN PGP SIGNATURE-----\n x\n -----END PGP SIGNATURE-----"
    write = ["git", "-C", "hub", "hash-object", "-w", "-t", "commit", "--stdin"]
    signed = subprocess.check_output(
        write, input=text.replace("\n\n", f"\n{signature}\n\n", 1), text=True
    ).strip()
    upstream(f"update-ref HEAD {signed}")
    Path("gpg").write_text("#!/bin/sh\necho Signed by the Board >&2\n")
    Path("gpg").chmod(0o755)
    Path("settings").write_text(
        "[log]\nshowSignature = true\nfollow = true\n[clone]\ndefaultRemoteName = upstream\n"
        f"[i18n]\nlogOutputEncoding = UTF-16\n[gpg]\nprogram = {Path('gpg').resolve()}\n"
    )
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(Path("settings").resolve()))
    assert newest() == newest() == (b"January", "2025-01-01")
    assert Repository(Path("hub")).commits(paths=["ships.csv"]) == [(signed, date(2025, 2, 1))]


def test_the_user_is_never_asked_for_a_password(monkeypatch):
    Path("ask").write_text(f"#!/bin/sh\ntouch {Path('asked').resolve()}\n")
    Path("ask").chmod(0o755)
    monkeypatch.setenv("GIT_ASKPASS", str(Path("ask").resolve()))
    refusal = Response(status=401, headers={"WWW-Authenticate": "Basic"})
    with serving(lambda request: refusal) as url, pytest.raises(UserError, match="git failed"):
        open_repository(f"{url}/board/gone")
    assert not Path("asked").exists()


def test_many_paths_make_no_long_command_line(monkeypatch):
    paths = [f"data-scraped/billboard-200/2025/chart-{n:04}.csv" for n in range(800)]
    sha = commit("hub", "2025-01-01", {path: path for path in paths})
    lengths, run = [], subprocess.run

    def noting(command, **options):
        lengths.append(len(" ".join(command)))
        return run(command, **options)

    monkeypatch.setattr(subprocess, "run", noting)
    repository = open_repository(Path("hub").resolve().as_uri(), lazy=True)
    repository.download_files([(sha, path) for path in paths])
    assert repository.commits(paths=paths) == [(sha, date(2025, 1, 1))]
    assert repository.commit_as_of(date(2025, 1, 1), paths=paths).sha == sha
    assert repository.last_change(sha, paths) == date(2025, 1, 1)
    assert max(lengths) < 1000


def test_a_throttled_host_is_waited_for_once_and_the_user_is_told_what_to_do(capsys):
    requests = []
    with serving(lambda request: requests.append(request) or Response(status=429)) as url:
        for name in ("first", "second"):
            with pytest.raises(UserError, match=r"limiting anonymous downloads.*SSH"):
                open_repository(f"{url}/board/{name}")
    assert [request.path.split("/")[2] for request in requests] == ["first"] * 4 + ["second"]
    assert capsys.readouterr().err.count("Trying again in") == 3
