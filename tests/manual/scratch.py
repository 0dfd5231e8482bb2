"""Makes a reader's home folder, with a copy of the checkout, a virtual environment and a clock."""

import os
import shlex
import shutil
import sys
import sysconfig
import time
import venv
from datetime import UTC, datetime
from pathlib import Path

from helpers import ROOT
from huggingface_hub.constants import HF_HUB_CACHE
from mirrors import GITHUB

# The manual's fixed dates are read as on this day. Move it on when they pass it.
NOW = datetime(2026, 12, 1, 12, tzinfo=UTC)

CHECKOUT = "quantsight-tasks"
FAILURES = "failures.txt"
COPIED_FOLDERS = ("benchmarks", "datasets", "examples", "quantsight_tasks", "tests")
COPIED_FILES = ("LICENSE", "Makefile", "README.md", "constraints.txt", "pyproject.toml")
PROGRAMS = ("chroma", "inspect", "pip", "pytest", "quantsight", "uv")

# A shell ignores a failure in a loop of a script, or to the left of `&&`, so each is noted here.
NOTING = """#!/bin/sh
{python} {program} "$@" && exit
status=$?
echo "$status {name} $*" >> "$HOME/{failures}"
exit $status
"""
DATE = """#!/bin/sh
exec {date} -d "{today}" "$@"
"""


def make_home(home, indexes):
    """Fill a home folder, whose built indexes go in `indexes`, and return its checkout."""
    checkout = home / CHECKOUT
    for name in COPIED_FOLDERS:
        shutil.copytree(ROOT / name, checkout / name)
    for name in COPIED_FILES:
        shutil.copy(ROOT / name, checkout)
    make_venv(checkout)
    write_script(home / "bin/date", DATE.format(date=shutil.which("date"), today=NOW.date()))
    (home / "cache").mkdir()
    (home / "cache/indexes").symlink_to(indexes)
    (home / FAILURES).touch()
    return checkout


def make_venv(checkout):
    """Make a `.venv` that borrows our packages, so that a page's `pip install` can't alter ours."""
    folder = checkout / ".venv"
    venv.create(folder, symlinks=True)
    (packages,) = folder.glob("lib/*/site-packages")
    shutil.copy(Path(__file__).with_name("clock.py"), packages / "manual_clock.py")
    ours = sysconfig.get_path("purelib")
    lines = (checkout, f"import site; site.addsitedir({ours!r})", "import manual_clock")
    (packages / "borrowed.pth").write_text("".join(f"{line}\n" for line in lines))
    python = shlex.quote(str(folder / "bin/python"))
    for name in PROGRAMS:
        program = shlex.quote(str(Path(sys.executable).with_name(name)))
        script = NOTING.format(python=python, program=program, name=name, failures=FAILURES)
        write_script(folder / "bin" / name, script)
    for stamp in ("installed", "installed-dev"):
        (folder / stamp).touch()


def write_script(path, text):
    path.parent.mkdir(exist_ok=True)
    path.write_text(text)
    path.chmod(0o755)


def environment(home, mirrors, openai_url, hub_url, publishers_url):
    """Return the variables of a fresh shell, in which every outside service is a local one."""
    return {
        "HOME": str(home),
        "PATH": f"{home}/bin:{os.environ['PATH']}",
        "LANG": "C.UTF-8",
        "TZ": "UTC",
        "MANUAL_CLOCK_SHIFT": str(NOW.timestamp() - time.time()),
        "QUANTSIGHT_CACHE": str(home / "cache"),
        "QUANTSIGHT_HTTP_MIRROR": publishers_url,
        "TIKTOKEN_CACHE_DIR": os.environ["TIKTOKEN_CACHE_DIR"],
        "OPENAI_BASE_URL": f"{openai_url}/v1",
        "HF_ENDPOINT": hub_url,
        "HF_HUB_CACHE": HF_HUB_CACHE,
        "GIT_ALLOW_PROTOCOL": "file",
        "GIT_CONFIG_COUNT": "1",
        "GIT_CONFIG_KEY_0": f"url.{mirrors.as_uri()}/.insteadOf",
        "GIT_CONFIG_VALUE_0": GITHUB,
        "PIP_CONFIG_FILE": os.devnull,
        "PIP_NO_INDEX": "1",
        "PIP_NO_BUILD_ISOLATION": "0",  # pip reads this one backwards
        # Any other address goes to a mock, which refuses it.
        "http_proxy": hub_url,
        "https_proxy": hub_url,
        "no_proxy": "127.0.0.1,localhost",
        # These shorten an `inspect eval` that has no `--limit`, and the README's `make test`.
        "INSPECT_EVAL_LIMIT": "20",
        "PYTEST_ADDOPTS": "tests/test_scores.py",
        "PYTEST_XDIST_AUTO_NUM_WORKERS": "0",
    }
