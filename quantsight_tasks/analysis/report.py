"""Works out every table of the report from the results table."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from quantsight_tasks.analysis import columns as col
from quantsight_tasks.analysis.boards import Board, boards_by_study
from quantsight_tasks.analysis.display import has_intervals, marked, records_of
from quantsight_tasks.analysis.logs import Unranked
from quantsight_tasks.analysis.results import read_results
from quantsight_tasks.analysis.sections import (
    Plot,
    Section,
    ablations,
    breakdowns,
    calibration,
    misses,
    rankings,
)
from quantsight_tasks.analysis.statistics import score_shown
from quantsight_tasks.errors import UserError
from quantsight_tasks.progress import progress

# In the order of the page.
SECTIONS = [
    rankings.leaderboard,
    rankings.open_questions,
    rankings.held_questions,
    rankings.common_questions,
    rankings.paired_differences,
    breakdowns.kinds,
    breakdowns.answers,
    rankings.cost,
    rankings.skill,
    rankings.skill_by_cluster,
    calibration.calibration,
    calibration.truth_bands,
    calibration.misses,
    misses.miss_causes,
    misses.latest_figures,
    breakdowns.wis_parts,
    breakdowns.score_parts,
    calibration.recalibration,
    breakdowns.width_and_error,
    breakdowns.iterations,
    breakdowns.magnitudes,
    breakdowns.domains,
    misses.horizons,
    ablations.settings,
    ablations.effort,
    ablations.confidence,
    ablations.nesting,
    ablations.inherent,
    breakdowns.worst_misses,
]


@dataclass(frozen=True, eq=False)
class ReportPart:
    """Holds one section's table for one board. It has at least one row.

    Its runs are from the boards in `sources`, which are several where the section spans them.
    """

    section: Section
    board: Board
    table: pd.DataFrame
    sources: list[Board]

    @property
    def shown(self) -> pd.DataFrame:
        """Return the table for people, with a mark on each run that may have known the outcomes."""
        marks = self._marks_of_forecasters() if self.section.spans_boards else self.board.marks
        names = self.table.filter([col.NAME, col.OTHER])
        names = names.map(lambda name: marked(name, marks.get(name)))
        return self.table.assign(**{column: names[column] for column in names.columns})

    @property
    def plots(self) -> list[Plot]:
        """Return the section's charts, in words that fit this table."""
        has_bars = has_intervals(self.table, self.table.columns)
        score = score_shown(self.table) if self.section.spans_boards else self.board.score
        return [
            plot._replace(reading=f"{plot.reading} {plot.of_bars * has_bars}".strip())
            for plot in self.section.plots
            if plot.score == score
        ]

    def _marks_of_forecasters(self) -> dict[str, str | None]:
        """Mark a name that stands for several runs of a forecaster where any of them has a mark."""
        marks = {
            forecaster: board.marks[name]
            for board in self.sources
            for name, forecaster in board.rows.groupby(col.NAME)[col.FORECASTER].first().items()
            if name in board.marks
        }
        return {
            name: marks.get(one) for name, one in self.table[[col.NAME, col.FORECASTER]].to_numpy()
        }


@dataclass(frozen=True)
class Report:
    """Holds each study's boards, their tables, and the logs that could not be ranked."""

    log_dir: str
    studies: list[list[Board]]
    parts: list[ReportPart]
    unranked: list[Unranked]

    def table_of(self, section: Section, board: Board) -> pd.DataFrame:
        """Return one section's table for one board, which may be empty."""
        found = (p.table for p in self.parts if p.section is section and p.board is board)
        return next(found, pd.DataFrame())

    def shown_in_full(self, boards: list[Board]) -> list[ReportPart]:
        """Return a study's parts that get charts, in the order of their sections.

        They are those of its leading board, and those that only its first board of quantiles has.
        """
        of_quantiles = next((board for board in boards if board.has_quantiles), None)
        parts = [
            part
            for part in self.parts
            if part.board is (of_quantiles if part.section.needs_quantiles else boards[0])
        ]
        return sorted(parts, key=lambda part: SECTIONS.index(part.section))

    def tables(self) -> dict[str, pd.DataFrame]:
        """Return each section's rows for all boards. A section with no rows has no table."""
        tables: dict[str, list[pd.DataFrame]] = {}
        for part in self.parts:
            place = {col.STUDY: part.board.study}
            if not part.section.spans_boards:
                place[col.BOARD] = part.board.title
            table = part.table.assign(**place)[[*place, *part.table]]
            tables.setdefault(part.section.name, []).append(table)
        if self.unranked:
            tables["unranked"] = [pd.DataFrame(self.unranked)]
        return {name: pd.concat(pieces, ignore_index=True) for name, pieces in tables.items()}

    def records(self) -> dict[str, Any]:
        """Return the tables as JSON would hold them."""
        return {name: records_of(table) for name, table in self.tables().items()}


def build_report(log_dir: str | Path, **options: Any) -> Report:
    """Read the logs in a folder and work out every table. `options` go to `read_results`."""
    results, unranked = read_results(log_dir, **options)
    if results.empty and not unranked:
        raise UserError(
            f"{log_dir} holds no log of these tasks. Make one with: "
            f"quantsight sweep --model quantsight/baseline --limit 50 --log-dir {log_dir}"
        )
    studies = boards_by_study(results)
    return Report(str(log_dir), studies, build_parts(studies), unranked)


def build_parts(studies: list[list[Board]]) -> list[ReportPart]:
    """Return every section that has rows, for every board."""
    wanted = [
        (section, board, boards if section.spans_boards else [board])
        for boards in studies
        for board in boards
        for section in SECTIONS
        if board is boards[0] or not section.spans_boards
        if board.has_quantiles or not section.needs_quantiles
    ]
    parts = []
    with progress("Working out tables", len(wanted)) as advance:
        for section, board, sources in wanted:
            if len(table := section.table(board)):
                parts.append(ReportPart(section, board, table, sources))
            advance(1)
    return parts
