"""Writes a season up for a paper: its tables, its charts and a paragraph on its methods."""

from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from quantsight_tasks import __version__
from quantsight_tasks.analysis import columns as col
from quantsight_tasks.analysis.display import as_text, counted, listed
from quantsight_tasks.analysis.page import PAGE, as_csv, replace_report
from quantsight_tasks.analysis.paper import NOT_THE_PAPERS
from quantsight_tasks.analysis.results import CAP
from quantsight_tasks.analysis.statistics import ALPHA
from quantsight_tasks.analysis.typesetting import PaperTable, typeset
from quantsight_tasks.errors import UserError
from quantsight_tasks.league import leaderboard
from quantsight_tasks.league.pages import render
from quantsight_tasks.league.season import Season
from quantsight_tasks.league.site import BOARD_FILE
from quantsight_tasks.league.standings import Standings, calibration, scored_rows, skill_over_time
from quantsight_tasks.scores import MIN_CLUSTERS, MIN_REFERENCE_WIDTH
from quantsight_tasks.sets.ledger import outcome_faults, sealed_outcomes
from quantsight_tasks.sets.outcomes import is_league
from quantsight_tasks.sets.rounds import MIN_ANSWERED_PERCENT, REFERENCE, changed_files


def write_up(season: Season, out: Path) -> Path:
    """Write a season's files into the folder `out`, and return its page's path."""
    if is_league(out):
        raise UserError(f"{out} holds a league or its site. Give another --out.")
    seal, stored = sealed_outcomes(season.folder)
    if outcome_faults(seal, stored) or any(map(changed_files, season.rounds)):
        raise UserError(f"Sealed files have changed. See: quantsight league verify {season.folder}")
    boards = {key: one for key, one in season.boards.items() if one.board[col.RESOLVED].any()}
    if not boards:
        raise UserError(f"No question of {season.folder} has an outcome yet.")
    files = {BOARD_FILE: leaderboard.board_csv(season.boards.values())}
    tables: list[PaperTable] = []
    for timing, one in boards.items():
        levels = calibration(scored_rows(one.results))
        drawn = {
            "relative_skill": (leaderboard.SKILL, one.board),
            "skill_over_time": (leaderboard.OVER_TIME, skill_over_time(one)),
            "calibration": (leaderboard.CALIBRATION, levels),
        }
        for name, (chart, table) in drawn.items():
            files[f"{timing}_{name}.csv"] = as_csv(table)
            if svg := chart.svg(table, warnings=leaderboard.cautions(one)):
                files[f"{timing}_{name}.svg"] = svg
        files[f"{timing}_head_to_head.csv"] = as_csv(one.pairs)
        tables += _tables(season, one, levels)
    corrected = {change.target for change in seal.corrections(stored)}
    methods = {timing: _methods(season, one, corrected) for timing, one in boards.items()}
    files |= typeset(tables, list(methods.values()))
    return replace_report(out, files | {PAGE: render(season, "scores.html", True, methods=methods)})


def _tables(season: Season, one: Standings, levels: pd.DataFrame) -> Iterator[PaperTable]:
    levels = levels.assign(cell=as_text(levels, [col.COVERAGE], "\n").iloc[:, 0])
    coverage = levels.pivot(index=col.NAME, columns=col.LEVEL, values="cell")
    coverage = coverage.reindex(one.board[col.ENTRANT]).dropna().rename_axis("Entrant")
    lead = leaderboard.who_leads(one, season.facts.min_resolved)
    tables = {
        "Ranked by relative skill; lower is better, and the reference is 1. Any brackets hold 95% "
        f"intervals. {lead}": as_text(one.board, leaderboard.RANKING, "\n"),
        "Coverage of the central intervals at four levels.": coverage.reset_index(),
        "Scores over the reference's, by the week after the cutoff in which a figure was due. "
        "Lower is better.": leaderboard.by_horizon(one),
        "Each pair of ranked entrants on its common questions. A ratio below 1 favours the "
        "first.": as_text(one.pairs, leaderboard.PAIR),
    }
    for caption, cells in tables.items():
        if len(cells):
            caption = f"{season.facts.title}: {caption}"
            yield PaperTable(caption, cells, " ".join(leaderboard.cautions(one)))


def _methods(season: Season, one: Standings, corrected: set[str]) -> str:
    rows = one.results
    asked = rows.drop_duplicates([col.ROUND, col.SAMPLE_ID])
    states, days = asked[col.STATUS].value_counts(), sorted(set(asked[col.ROUND]))
    scored = scored_rows(rows)
    proofs = rows[~rows[col.MISSED]].groupby([col.ROUND, col.NAME])[col.PROOF].first()
    entrants = []
    for name, own in rows[rows[col.NAME] != REFERENCE].groupby(col.NAME):
        settings = own.loc[own[col.ENTRANT_KIND] == "model", col.NOTES].unique()
        entrants.append(f"{name} ({'; later '.join(settings) or own[col.ENTRANT_KIND].iloc[-1]})")
    targets = set(asked[col.TARGET])
    sentences = [
        f"{season.facts.title} was analysed on {season.facts.written_at:%F} with quantsight-tasks "
        f"{__version__}.",
        NOT_THE_PAPERS,
        f"It had closed {counted(len(days), 'round')}, with cutoffs from {days[0]} to {days[-1]}.",
        *leaderboard.cautions(one),
        f"They asked {counted(len(asked), 'question')} about {counted(len(targets), 'target')}: "
        f"{listed(f'{count:,} {status}' for status, count in states.items())}.",
        f"Of the targets, {len(corrected & targets):,} had their outcome corrected.",
        f"The entrants were {listed([*entrants, 'a statistical reference'])}.",
        f"Of {len(proofs):,} entries, {(proofs == 'witnessed').sum():,} have a timestamp dated "
        "before any period that they forecast; quantsight league verify checks who signed it.",
        "A forecast is nine quantiles. Its score is the weighted interval score on the log scale, "
        f"over the log width of the reference's 90% interval, or {MIN_REFERENCE_WIDTH} if that is "
        f"more, and is capped at {CAP}.",
        f"A skipped question scored the cap, and an entry that answered under "
        f"{MIN_ANSWERED_PERCENT}% of a round missed that round.",
        "Relative skill is the geometric mean of an entrant's score ratios against each ranked "
        "entrant on their common questions, over that of the reference.",
        f"Ranking took {counted(season.facts.min_resolved, 'resolved question')}.",
        "Its 95% intervals and the tests of pairs are from a two-way jackknife, by round and by "
        "cluster of related questions, which as a rule is one source's.",
        f"That needs {MIN_CLUSTERS} of each, and the outcomes are from "
        f"{counted(scored[col.ROUND].nunique(), 'round')} and "
        f"{counted(scored[col.CLUSTER].nunique(), 'cluster')}.",
        f"The tests are two-sided, at {ALPHA:.0%} after Holm's correction; the intervals are not "
        "corrected.",
        "Coverage is the share of outcomes inside an interval, by default from P5 to P95.",
    ]
    return " ".join(sentences)
