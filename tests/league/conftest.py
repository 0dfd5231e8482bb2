"""A league of three weeks, which each test gets a copy of."""

import shutil

import pytest
from authority import make_authority
from helpers import quantsight
from league_helpers import (
    LEAGUE,
    ODD_NAME,
    ODD_NOTE,
    configure,
    day,
    filled_sheet,
    join,
    on,
    publish,
    run_on,
    start,
)
from servers import serving


@pytest.fixture(scope="session")
def authority(tmp_path_factory):
    return make_authority(tmp_path_factory.mktemp("authority"))


@pytest.fixture(scope="session")
def three_weeks(tmp_path_factory, authority):
    """Two sealed rounds and an open one. A model joins late, and a team skips a question."""
    with pytest.MonkeyPatch.context() as patch, serving(authority[1]) as url:
        patch.chdir(folder := tmp_path_factory.mktemp("three-weeks"))
        patch.setenv("INSPECT_CACHE_DIR", str(folder / "cache"))
        publish(day(0))
        start(url, min_resolved=11, contact="desk@example.org")
        prompts = join("Early")
        run_on(0)
        options = ("--name", ODD_NAME, "--kind", "team", "--note", ODD_NOTE)
        assert on(1, "submit", filled_sheet(9), *options).status == 0
        run_on(1)
        run_on(2)
        join("Late")
        for number in (7, 9, 14):
            run_on(number)
    return folder, prompts


@pytest.fixture
def league(three_weeks, authority):
    """Copies that league here, and returns a function that verifies it."""
    shutil.copytree(three_weeks[0] / LEAGUE, LEAGUE)
    configure(timestamp_authority="")
    return lambda *more: quantsight("league", "verify", LEAGUE, "--roots", authority[0], *more)
