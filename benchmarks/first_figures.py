"""Find a question's figure in its source's git history, with none of the package's code.

The figure is that of the first commit on the main line which is dated, in UTC, on or after the due
day, changes a file that holds the series, and has a figure for the period.
"""

import re
import subprocess
import tomllib
from datetime import UTC, date, datetime, timedelta
from fnmatch import fnmatch
from functools import cache, lru_cache, partial
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from benchmarks.upstream_tables import READERS, plain_table

CATALOGUE = Path(__file__).parents[1] / "quantsight_tasks/series/catalogue"
PERIODS = {"day": "D", "irregular": "D", "month": "M", "quarter": "Q"}
UNREAD_KEYS = {"records", "sheet", "where_not", "rename", "resets_in_month"}


class NotCovered(Exception):
    """Says why the check can't tell what a figure was."""


class Figure(NamedTuple):
    value: float
    day: date
    commit: str


def git(repository, *arguments):
    done = subprocess.run(["git", "-C", repository, *arguments], capture_output=True)
    if done.returncode:
        raise NotCovered(f"git {arguments[0]} fails: {done.stderr.decode().strip()}")
    return done.stdout


@cache
def main_line(repository, *paths):
    """Return the day and hash of each commit on the main line, oldest first."""
    log = git(repository, "log", "--first-parent", "--reverse", "--format=%ct %H", "--", *paths)
    commits = map(str.split, log.decode().splitlines())
    return [(datetime.fromtimestamp(int(time), UTC).date(), sha) for time, sha in commits]


@cache
def declaration(source):
    return tomllib.loads((CATALOGUE / f"{source}.toml").read_text("utf-8"))


@cache
def files_at(repository, source, commit):
    """Return the git object of each of a source's files, by the name that its measures use."""
    rule = declaration(source)["git"]
    if releases := rule.get("releases"):
        line = [sha for _, sha in main_line(repository)]
        so_far, path = set(line[: line.index(commit) + 1]), releases["path"]
        versions = [(day, sha) for day, sha in main_line(repository, path) if sha in so_far]
        return {str(day): f"{sha}:{path}" for day, sha in versions if day >= releases["since"]}
    listing = git(repository, "ls-tree", "-rz", "--format=%(objectname) %(path)", commit).decode()
    blobs = {line[41:]: line[:40] for line in listing.split("\0")}
    if "matching" in rule:
        matches = filter(None, map(re.compile(rule["matching"]).fullmatch, blobs))
        return {"/".join(match.groups()): blobs[match.string] for match in matches}
    paths = rule["files"]
    named = paths if isinstance(paths, dict) else {Path(path).name: path for path in paths}
    return {name: blobs[path] for name, path in named.items() if path in blobs}


@lru_cache(1024)
def contents(repository, blob):
    return git(repository, "cat-file", "blob", blob)


def measure_of(source, name):
    """Return a measure's keys, with the source's defaults."""
    declared = declaration(source)
    measure = next(one for one in declared["measure"] if one["name"] == name)
    return {"date": "date", "value": "value"} | declared.get("defaults", {}) | measure


@lru_cache(32)
def table_of(repository, source, name, blobs):
    """Return a measure's rows in one version of the files, with their days in the column `day`."""
    measure = measure_of(source, name)
    files = {file: partial(contents, repository, blob) for file, blob in blobs}
    function = measure.get("function") or declaration(source)["git"].get("convert")
    if unread := (UNREAD_KEYS & measure.keys()) | ({function} - {None, *READERS}):
        raise NotCovered(f"there is no reader for {', '.join(sorted(unread))}")
    if function:
        table = READERS[function](files)
    else:
        patterns = as_list(measure["file"])
        names = [file for file in files if any(fnmatch(file, one) for one in patterns)]
        table = pd.concat(plain_table(files, file, measure) for file in names)
    table = table.reset_index(drop=True).dropna(subset=as_list(measure["date"]))
    first, *others = (table[column].astype(str) for column in as_list(measure["date"]))
    written = first.str.cat(others, sep=" ") if others else first
    layout = measure.get("date_format", "ISO8601")
    # A row about a whole week or month reaches to its last day.
    if "%V" in layout:
        return table.assign(day=pd.to_datetime(written + " 7", format=f"{layout} %u"))
    days = pd.to_datetime(written, format=layout)
    if unfinished := measure.get("unfinished_days"):
        table = table[days <= days.max() - pd.Timedelta(days=unfinished)]
        days = days[table.index]
    return table.assign(day=days + pd.offsets.MonthEnd(0) if layout == "%Y %b" else days)


def as_list(value):
    return value if isinstance(value, list) else [value]


def series_rows(table, measure, labels):
    """Return the rows of one series, with its figures in the column `figure`."""
    for column, kept in measure.get("where", {}).items():
        table = table[table[column].isin(as_list(kept))]
    column = measure["value"]
    for label, words in zip(re.findall(r"{(\w+)}", measure["subject"]), labels, strict=True):
        if label == "item" and "values" in measure:
            column = next(key for key, item in measure["values"].items() if item == words)
        else:
            names = measure.get("names", {}).get(label, {words: words})
            written = [key for key, name in names.items() if name == words]
            table = table[table[measure.get("by", {}).get(label, label)].isin(written)]
    decimal = measure.get("decimal", ".")
    text = table[column].astype(str).str.replace("," if decimal == "." else ".", "")
    figures = pd.to_numeric(text.str.replace(decimal, "."), errors="coerce")
    return table.assign(figure=figures.mask(figures.isin(measure.get("missing", []))))


def level(rows, measure, period, last_day):
    """Return a period's figure before any change or rounding, or None if the rows lack it."""
    rows = rows[rows["day"].between(period.start_time, period.end_time)].dropna(subset="figure")
    combine, aggregate = measure.get("combine"), measure.get("aggregate")
    groups = rows.groupby("day" if aggregate else lambda _: period)["figure"]
    gaps = measure.get("gaps", "none")
    if combine or (aggregate and gaps != "none"):
        figures = groups.agg(combine) if combine else rows.sort_values("day")["figure"]
    elif (groups.nunique() > 1).any():
        raise NotCovered("one date has two different figures")
    else:
        figures = groups.first()
    if not aggregate:
        return figures.iloc[0] if len(figures) else None
    days = (period.end_time - period.start_time).days + 1
    needed = {"none": days, "few": 0.55 * days, "any": 1, "zero": 0}[gaps]
    if last_day < period.end_time.normalize() or rows["day"].nunique() < needed:
        return None
    return figures.groupby(lambda _: period).agg(aggregate).get(period, 0)


def period_figure(rows, measure, end, last_day):
    """Return the figure of the period that ends on a day, as a question asks for it, or None."""
    weeks = f"W-{end:%a}".upper()
    period = pd.Period(end, weeks if measure["period"] == "week" else PERIODS[measure["period"]])
    value = level(rows, measure, period, last_day)
    if value is not None and (change := measure.get("change")):
        if (before := level(rows, measure, period - 1, last_day)) is None:
            return None
        value = value - before if change == "difference" else 100 * (value / before - 1)
    if value is None:
        return None
    return round(round(value * measure.get("scale", 1) / measure["step"]) * measure["step"], 10)


def due_day(question, manifest):
    lag = timedelta(manifest["lag_days"][question["series"]])
    return date.fromisoformat(question["resolution_date"]) + lag


def first_figure(question, manifest, data_dir, today, any_commit=False):
    """Return the figure that answers a line of `questions.jsonl` by `today`, or None.

    With `any_commit`, a commit counts even if it changes only other files.
    """
    source, due = question["series"].partition(".")[0], due_day(question, manifest)
    name, *labels = manifest["series"][question["series"]]["key"]
    end, measure = date.fromisoformat(question["resolution_date"]), measure_of(source, name)
    repository = data_dir / "git" / declaration(source)["git"]["repository"]
    commits = main_line(repository)
    for (_, parent), (day, commit) in zip([(None, None), *commits], commits, strict=False):
        if not due <= day <= today:
            continue
        files = files_at(repository, source, commit)
        before = files_at(repository, source, parent) if parent and not any_commit else {}
        changed = {file for file, blob in files.items() if before.get(file) != blob}
        if not changed:
            continue
        try:
            table = table_of(repository, source, name, tuple(files.items()))
            rows = series_rows(table, measure, labels)
        except (KeyError, ValueError) as error:
            raise NotCovered(f"commit {commit[:7]} is unreadable: {error!r:.100}") from error
        value = period_figure(rows, measure, end, table["day"].max())
        if value is not None and changed & set(rows.get("file", files)):
            return Figure(value, day, commit)
    return None
