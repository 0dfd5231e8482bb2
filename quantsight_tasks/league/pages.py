"""Makes the pages of a league's site. They rest on its files alone, so they can be verified."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from typing import Any

import pandas as pd

from quantsight_tasks.analysis import columns as col
from quantsight_tasks.analysis.display import TableRow, as_text, fill_template, rows_of
from quantsight_tasks.analysis.results import CAP
from quantsight_tasks.analysis.statistics import with_interval
from quantsight_tasks.hashing import text_hash
from quantsight_tasks.league import leaderboard
from quantsight_tasks.league.season import Season, source_name, sources_of
from quantsight_tasks.league.standings import Standings, calibration, scored_rows, skill_over_time
from quantsight_tasks.questions import CORPUS_FILE
from quantsight_tasks.replies.intervals import LABELS
from quantsight_tasks.scores import MIN_REFERENCE_WIDTH
from quantsight_tasks.sets.history_table import Figures, known_figures
from quantsight_tasks.sets.ledger import sealed_outcomes
from quantsight_tasks.sets.outcomes import Outcomes, shown
from quantsight_tasks.sets.rounds import (
    MIN_ANSWERED_PERCENT,
    REFERENCE,
    Round,
    seal_hash,
    witness,
)
from quantsight_tasks.upgrade import last_uncapped_round

_EXTREMES = 5
_NINE = list(col.AT_LEVEL.values())
_ENTRY = [col.ANSWERED, col.RESOLVED, col.REFERENCE_RATIO, col.MADE_ON, col.PROOF, col.NOTES]
_MISSED = ["Round", "Notes"]
_FORECAST = [
    col.ROUND, col.QUESTION, col.LOWER, col.UPPER, col.TRUTH, col.LEAGUE_SCORE,
    col.REFERENCE_SCALED_WIS,
]  # fmt: skip
# An entrant's rows are sliced many times, which is slow with all the columns.
_OWN = [
    col.NAME, col.ROUND, col.SAMPLE_ID, col.QUESTION, col.SERIES, col.CLUSTER, col.STATUS,
    col.MISSED, col.ANSWERED, col.LOWER, col.UPPER, col.TRUTH, col.SCALED_WIS,
    col.REFERENCE_SCALED_WIS, *_NINE,
]  # fmt: skip


def site_pages(season: Season, files: Sequence[str], draws: bool) -> Iterator[tuple[str, str]]:
    """Yield each page after its path. `files` are the site's other paths, which they link to."""
    seal, stored = sealed_outcomes(season.folder)
    entries = {timing: _entries(one.results) for timing, one in season.boards.items()}
    # A model may yet be entered in a round that is not sealed.
    absences = {str(r.terms.day): r.absences() if r.is_sealed else {} for r in season.rounds}

    by_round = defaultdict(list)
    for path in files:
        by_round[path.split("/")[1] if "/" in path else ""].append(path)

    def page(path: str, template: str = "", **values: object) -> tuple[str, str]:
        root = "../" * path.count("/")
        return path, render(season, template or path, draws, root=root, files=by_round, **values)

    changes = [
        (one.target, *_unless_withheld(season, one.target, one.old, one.new), one.how)
        for one in [*seal.breaches(stored), *seal.corrections(stored)]
    ]
    changed = pd.DataFrame(changes, columns=["Target", "Old value", "New value", "Notes"])
    yield page("index.html", corrections=changed, rounds=_rounds)
    yield page("scores.html", methods={})
    sealed = [(str(one.terms.day), seal_hash(one)) for one in season.rounds if one.is_sealed]
    yield page("check.html", seals=pd.DataFrame(sealed[::-1], columns=["Round", "Seal"]))
    if season.facts.invites_entries:
        yield page("enter.html", labels=LABELS)
    for round in season.rounds:
        day, timing = str(round.terms.day), round.terms.timing
        entered = entries[timing][entries[timing][col.ROUND] == day]
        about = _round(season, round, entered, stored)
        yield page(f"rounds/{day}.html", "round.html", absences=absences[day], **about)
    names = {name for one in entries.values() for name in one[col.ENTRANT]}
    terms = season.terms
    for name in sorted(names.union(*absences.values())):
        parts = {
            timing: _entrant(season, one, entries[timing], name, absences)
            for timing, one in season.boards.items()
            if name in set(one.board[col.ENTRANT])
        }
        off_board = [
            (day, whys[name])
            for day, whys in reversed(absences.items())
            if name in whys and terms[day].timing not in parts
        ]
        about = {"parts": parts.values(), "off_board": pd.DataFrame(off_board, columns=_MISSED)}
        yield page(f"entrants/{text_hash(name)}.html", "entrant.html", name=name, **about)


def render(season: Season, template: str, draws: bool, **values: object) -> str:
    """Return a page. Without `draws` its charts are left out, and without a `root` its links."""

    def svg(chart: leaderboard.LeagueChart, table: pd.DataFrame, is_narrow: bool) -> str:
        return chart.svg(table, is_narrow) if draws else ""

    return fill_template(
        __package__,
        template,
        **{"root": None} | values,
        season=season,
        facts=season.facts,
        leaderboard=leaderboard,
        skill_over_time=skill_over_time,
        pending=lambda one: _pending(season, one),
        last_uncapped=last_uncapped_round({one.day: one.format for one in season.terms.values()}),
        cap=CAP,
        least_width=MIN_REFERENCE_WIDTH,
        min_answered=MIN_ANSWERED_PERCENT,
        text=_text,
        svg=svg,
        slug=text_hash,
        closing=_closing,
    )


def public_history(season: Season, round: Round) -> dict[str, Figures]:
    """Return the history of each of a round's series whose figures may be published."""
    asked = [one for one in round.questions if not is_withheld(season, one.series)]
    corpus = round.folder / CORPUS_FILE
    return known_figures(asked, corpus, round.terms.day) if corpus.exists() else {}


def is_withheld(season: Season, series: str) -> bool:
    """Return whether the figures of a series, or of one of its targets, may not be published."""
    return source_name(series) in season.facts.withheld


def _text(table: pd.DataFrame, columns: Sequence[str] = ()) -> pd.DataFrame:
    return as_text(table, columns or list(table.columns), between="\n")


def _closing(deadline: datetime) -> str:
    """Name a deadline by its last minute, since 00:00 on a day is easily taken for its end."""
    last = deadline - timedelta(minutes=1)
    return f"{last:%H:%M} UTC on {last:%A} {last.day} {last:%B %Y}"


def _unless_withheld(season: Season, target: str, *values: float | None) -> list[str]:
    return ["withheld" if is_withheld(season, target) else shown(value) for value in values]


def _rounds(one: Standings) -> pd.DataFrame:
    asked = one.results.drop_duplicates([col.ROUND, col.SAMPLE_ID])
    states = pd.crosstab(asked[col.ROUND], asked[col.STATUS])
    states = states.reindex(columns=[col.RESOLVED, col.PENDING, col.VOID], fill_value=0)
    entered = one.results[~one.results[col.MISSED]].groupby(col.ROUND)[col.NAME].nunique()
    return _text(states.assign(**{col.ENTERED: entered}).reset_index()[::-1])


def _pending(season: Season, one: Standings) -> dict[str, Any]:
    """Return how many outcomes are due on each day, the next such day, and what is held."""
    asked = one.results.drop_duplicates([col.ROUND, col.SAMPLE_ID])
    pending = asked[asked[col.STATUS] == "pending"]
    held = pending.loc[pending[col.HELD] != "", [col.TARGET, col.HELD]].drop_duplicates()
    held.loc[[is_withheld(season, target) for target in held[col.TARGET]], col.HELD] = "withheld"
    is_live = asked[col.TIMING].iloc[0] == "live"
    today = str(season.facts.written_at.date()) if is_live else asked[col.ROUND].max()
    return {
        "due": _text(pending.groupby(col.DUE).size().reset_index(name=col.QUESTIONS)),
        "next": min((day for day in pending[col.DUE].dropna() if day > today), default=""),
        "held": _text(held),
    }


def _entries(results: pd.DataFrame) -> pd.DataFrame:
    """Return a row for each entry in each round."""
    keys, scores = [col.ROUND, col.NAME], [col.SCALED_WIS, col.REFERENCE_SCALED_WIS]
    about = [col.MISSED, col.ENTRANT_KIND, col.MADE_ON, col.PROOF, col.NOTES]
    entries = results.groupby(keys).agg({col.ANSWERED: "mean"} | dict.fromkeys(about, "first"))
    scored = scored_rows(results).groupby(keys)
    sums = scored[scores].sum()
    entries[col.REFERENCE_RATIO] = sums[col.SCALED_WIS] / sums[col.REFERENCE_SCALED_WIS]
    entries[col.RESOLVED] = scored.size().reindex(entries.index, fill_value=0)
    return entries.reset_index().rename(columns={col.NAME: col.ENTRANT})


def _round(season: Season, round: Round, entered: pd.DataFrame, stored: Outcomes) -> TableRow:
    """Return what a round's page shows. Until it is sealed, that is no forecast and no outcome."""
    entered = entered.sort_values([col.REFERENCE_RATIO, col.ENTRANT])
    names, results = list(entered[col.ENTRANT]), season.boards[round.terms.timing].results
    rows = results[results[col.ROUND] == str(round.terms.day)]
    columns = [col.SAMPLE_ID, col.NAME, col.SCALED_WIS, col.COVERAGE, *_NINE]
    forecasts = {(id, name): values for id, name, *values in rows[columns].to_numpy().tolist()}
    sources, questions, drawn = sources_of(round), [], []
    for question in round.questions:
        is_hidden = is_withheld(season, question.series)
        outcome = stored.of(question) if round.is_sealed else None
        questions.append({
            "question": question,
            "source": sources[source_name(question.series)],
            "due": round.schedule.due(question),
            "outcome": outcome,
            "value": outcome and _unless_withheld(season, question.series, outcome.answer)[0],
            "is_withheld": is_hidden,
        })  # fmt: skip
        own = [forecasts[question.id, name] for name in names] if round.is_sealed else []
        drawn.append({
            "series": question.series,
            "day": str(question.resolution_date),
            "unit": question.unit,
            "floor": question.log_floor,
            "truth": outcome.answer if outcome and not is_hidden else None,
            "forecasts": [_drawn_forecast(values, is_hidden) for values in own],
        })  # fmt: skip
    history = {
        series: [(str(day), value) for day, value in figures.items()]
        for series, figures in public_history(season, round).items()
    }
    stamp = witness(round) if round.is_sealed else None
    return {
        "round": round,
        "entries": _text(entered, [col.ENTRANT, *_ENTRY]),
        "short": list(entered.loc[entered[col.MISSED], col.ENTRANT]),
        "questions": questions,
        "seal": round.is_sealed and seal_hash(round),
        "stamp": stamp,
        "data": {
            "entrants": [(name, text_hash(name)) for name in names],
            "history": history,
            "questions": drawn,
        },
    }


def _drawn_forecast(values: list[float], is_hidden: bool) -> list[object]:
    """Return a forecast's score, whether it held, and its quantiles, which are None for a skip."""
    score, held, *nine = values
    quantiles = None if math.isnan(nine[0]) else [] if is_hidden else list(map(_short, nine))
    return [None if math.isnan(score) else f"{score:.3f}", held == 1, quantiles]


def _short(value: float) -> float:
    """Round a computed quantile, whose last digits say nothing."""
    return float(f"{value:.6g}") if value % 1 else value


def _entrant(
    season: Season,
    one: Standings,
    entries: pd.DataFrame,
    name: str,
    absences: dict[str, dict[str, str]],
) -> TableRow:
    """Return what an entrant's page shows of one board."""
    (row,) = rows_of(one.board[one.board[col.ENTRANT] == name])
    own = one.results.loc[one.results[col.NAME] == name, _OWN]
    # The index is a question's number on its round's page.
    own = own.set_axis(own.groupby(col.ROUND).cumcount() + 1)
    own = own.assign(**{col.LEAGUE_SCORE: own[col.SCALED_WIS]})
    scored, days = scored_rows(own), sorted(set(entries[col.ROUND]))
    answered = scored[scored[col.ANSWERED] == 1]
    gaps = answered[col.SCALED_WIS] - answered[col.REFERENCE_SCALED_WIS] * (name != REFERENCE)
    ordered = answered.iloc[gaps.to_numpy().argsort(kind="stable")]
    ends = min(_EXTREMES, len(ordered) // 2)
    skips = own[own[col.QUESTION].notna() & (own[col.ANSWERED] == 0) & ~own[col.MISSED]]
    entered = entries[entries[col.ENTRANT] == name].set_index(col.ROUND)
    pairs = _from_side_of(name, one.pairs)
    ranked = list(one.board.dropna(subset=col.RANK)[col.ENTRANT])
    return {
        "board": one,
        "row": row,
        "ranked": ranked,
        "unmet": [other for other in ranked if other not in {name, *pairs[col.RIVAL]}],
        "days": days,
        "joined": entered.index[0],
        "settings": entered[col.NOTES].iloc[-1],
        "entered": _text(entered[~entered[col.MISSED]].reset_index()[::-1], [col.ROUND, *_ENTRY]),
        "missed": pd.DataFrame(
            _missed(season, name, entered, days[::-1], absences), columns=_MISSED
        ),
        "pairs": _text(pairs, leaderboard.PAIR[1:]),
        "levels": calibration(scored),
        "best": _forecasts(season, ordered[:ends]),
        "worst": _forecasts(season, ordered[::-1][:ends]),
        "skips": _text(skips, [col.ROUND, col.QUESTION, col.STATUS]),
    }


def _from_side_of(name: str, pairs: pd.DataFrame) -> pd.DataFrame:
    """Return an entrant's pairs, with its own score above in each ratio."""
    ratio, low, high = with_interval(col.SCORE_RATIO)
    behind = pairs[pairs[col.RIVAL] == name].rename(
        columns={col.ENTRANT: col.RIVAL, col.RIVAL: col.ENTRANT, low: high, high: low}
    )
    behind[[ratio, low, high]] = 1 / behind[[ratio, low, high]]
    return pd.concat([behind, pairs[pairs[col.ENTRANT] == name]])


def _missed(
    season: Season,
    name: str,
    entered: pd.DataFrame,
    days: list[str],
    absences: dict[str, dict[str, str]],
) -> Iterator[tuple[str, str]]:
    """Yield each round that an entrant has missed, and why."""
    open_days = {str(one.terms.day) for one in season.facts.open_rounds}
    for day in days:
        if day in entered.index:
            if entered[col.MISSED][day]:
                share = entered[col.ANSWERED][day]
                yield (
                    day,
                    f"It answered {share:.1%} of the questions, under {MIN_ANSWERED_PERCENT}%.",
                )
        elif day not in open_days and (day > entered.index[0] or name in absences[day]):
            yield day, absences[day].get(name, "No entry came by the deadline.")


def _forecasts(season: Season, rows: pd.DataFrame) -> pd.DataFrame:
    rounded = {column: rows[column].map(_short) for column in (col.LOWER, col.UPPER)}
    table = _text(rows.assign(**rounded), _FORECAST).rename(
        columns={"Lower": "P5", "Upper": "P95", "Truth": "Outcome"}
    )
    is_hidden = [is_withheld(season, series) for series in rows[col.SERIES]]
    table.loc[is_hidden, ["P5", "P95", "Outcome"]] = "withheld"
    return table
