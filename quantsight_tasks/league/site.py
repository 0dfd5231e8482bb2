"""Writes a league's site: its pages, the open round's sheet, and the files that prove the rest."""

import os
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path

from quantsight_tasks.files.writing import write_bytes
from quantsight_tasks.league.leaderboard import board_csv
from quantsight_tasks.league.pages import is_withheld, public_history, site_pages
from quantsight_tasks.league.season import Season, current_facts, read_season, sources_of
from quantsight_tasks.league.settings import Settings
from quantsight_tasks.league.standings import Standings
from quantsight_tasks.progress import progress, say
from quantsight_tasks.replies.intervals import LABELS
from quantsight_tasks.sets import rounds
from quantsight_tasks.sets.history_table import history_csv
from quantsight_tasks.sets.ledger import OUTCOME_SEAL_FILE
from quantsight_tasks.sets.outcomes import HELD_FILE, OUTCOMES_FILE, ROUNDS_FOLDER, SITE_FILE
from quantsight_tasks.sets.sheet import forecast_sheet

SITE, BOARD_FILE = "site", "leaderboard.csv"
PAGE = f"{SITE}/index.html"
_SHEET_FILE, _HISTORY_FILE = "sheet.csv", "history.csv"
_OUTCOME_FILES = (OUTCOMES_FILE, OUTCOME_SEAL_FILE, HELD_FILE)
# These hold no figure of any source.
_PROOF_FILES = (rounds.TERMS_FILE, rounds.SEAL_FILE, rounds.STAMP_FILE, rounds.ABSENCES_FILE)
_EARLIER_FILES = (rounds.FORECASTS_FILE, rounds.SEAL_FILE, rounds.STAMP_FILE)
# What only some sites have. Any other file, such as a CNAME, is the organiser's.
_OURS = (
    *_OUTCOME_FILES, _SHEET_FILE, _HISTORY_FILE, "enter.html", "entrants/*.html",
    f"{ROUNDS_FOLDER}/????-??-??.html", f"{ROUNDS_FOLDER}/????-??-??/**/*",
)  # fmt: skip


def write_site(league: Path, settings: Settings) -> dict[str, Standings]:
    """Work the standings out from the league's files, write the site, and return them."""
    season = read_season(league, current_facts(league, settings, datetime.now(UTC)))
    site, written = league / SITE, set()
    count = len(season.rounds) + sum(len(one.board) for one in season.boards.values())
    with progress("Writing the site", count) as advance:
        for name, content in site_files(season, draws=True):
            written.add(path := site / name)
            if not path.exists() or path.read_bytes() != content:
                write_bytes(path, content)
            advance(name.endswith(".html") and "/" in name)
    for path in {path for pattern in _OURS for path in site.glob(pattern)} - written:
        if path.is_file():
            path.unlink()
    for folder, _, _ in os.walk(site / ROUNDS_FOLDER, topdown=False):
        if not any(Path(folder).iterdir()):
            Path(folder).rmdir()
    if withheld := season.facts.withheld:
        say(
            f"The site shows no figure of {', '.join(withheld)}, which is not declared "
            "redistributable, so visitors can't check the scores. If you may publish a source's "
            "figures, name it in league.toml, as in: "
            f'may_publish = ["{withheld[0]}"]'
        )
    return season.boards


def site_files(season: Season, draws: bool) -> Iterator[tuple[str, bytes]]:
    """Yield each of the site's files after its path. A copy of a site has no open round's own."""
    copied = [name for name in _public_files(season) if (season.folder / name).is_file()]
    yield from ((name, (season.folder / name).read_bytes()) for name in copied)
    yield BOARD_FILE, board_csv(season.boards.values()).encode()
    yield SITE_FILE, f"{season.facts.model_dump_json(indent=2)}\n".encode()
    for round in season.rounds:
        if season.taking and round.terms == season.taking.terms:
            yield from _files_to_enter(season, round)
    for name, page in site_pages(season, [SITE_FILE, BOARD_FILE, *copied], draws):
        yield name, page.encode(errors="replace")


def _public_files(season: Season) -> Iterator[str]:
    """Yield the league's files that may be published as they are, whether or not they exist.

    An open round has none, since even its questions hold the reference's forecast.
    """
    withheld = set(season.facts.withheld)
    yield from () if withheld else _OUTCOME_FILES
    for round in (round for round in season.rounds if round.is_sealed):
        names = list(_PROOF_FILES)
        if withheld.isdisjoint(sources_of(round)):
            names += [
                *rounds.SEALED_FILES,
                *(f"{rounds.EARLIER_FOLDER}/{n}" for n in _EARLIER_FILES),
            ]
        yield from (f"{ROUNDS_FOLDER}/{round.terms.day}/{name}" for name in dict.fromkeys(names))


def _files_to_enter(season: Season, round: rounds.Round) -> Iterator[tuple[str, bytes]]:
    questions = [
        one.model_copy(update={"background": ""}) if is_withheld(season, one.series) else one
        for one in round.questions
    ]
    yield _SHEET_FILE, forecast_sheet(questions, True, LABELS).encode("utf-8-sig")
    history = public_history(season, round)
    table = history_csv([one for one in questions if one.series in history], history)
    yield _HISTORY_FILE, table.encode("utf-8" if table.isascii() else "utf-8-sig")
