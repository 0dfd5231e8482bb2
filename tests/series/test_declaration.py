"""A source's TOML file, and the Python file beside it."""

from pathlib import Path

import pytest
from helpers import ROOT
from series_helpers import (
    WINDOW,
    built,
    declare,
    history_of,
    ships_csv,
)

from quantsight_tasks.errors import UserError
from quantsight_tasks.series.declaration import load_source


@pytest.mark.parametrize(
    ("keys", "rows", "cause"),
    [
        ('perod = "week"', "", "measure 1 perod: there is no such key"),
        ('question = "How many at {port}?"', "", "question must hold {when}"),
        ('unit = "{kind}"', "", "subject must hold {kind}"),
        ('holidays = "Narnia"', "", "Narnia is not a country"),
        ("held_up = { first = 2025-10-01, last = 2025-01-31 }", "", "last is before first"),
        ("step = ", "", "can't be read as TOML"),
        ('value = "ships"', "2025-05,A,1", "no column 'ships', only: date, port, value"),
        ("", "May,A,1", "'May' is not a date"),
        ("", "2025-05,A,few", "'few' is not a number"),
        ("", "2025-05-01,A,1\n2025-05-09,A,2", "two figures for 2025-05-31"),
    ],
)
def test_a_wrong_declaration_is_told_what_is_wrong(keys, rows, cause):
    with pytest.raises(UserError) as error:
        history_of(f"date,port,value\n{rows}\n", keys)
    assert cause in str(error.value)


def test_the_manuals_declaration_is_valid():
    manual = (ROOT / "docs" / "guides" / "your-data.md").read_text(encoding="utf-8")
    Path("harbours.toml").write_text(manual.partition("```toml")[2].partition("```")[0])
    assert load_source(Path("harbours.toml")).measures[0].labels == ["port"]


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ('files = { "../ships.csv" = "https://ships.test/" }', "should match pattern"),
        ('files = { "ships.csv" = "file:///ships.csv" }', "must start with https://"),
        ('files = { "ships.csv" = "https://ships.test/{year}" }', "but not {year}"),
        ('files = { "a.json" = "https://ships.test/" }\npaging = { rows = "a" }', "one of offset"),
        ('files = { "a.json" = "https://ships.test/" }\npaging = { next = "a[" }', "jmespath"),
    ],
)
def test_a_wrong_table_is_told_what_is_wrong(table, cause):
    with pytest.raises(UserError) as error:
        load_source(declare(source=f"[http]\n{table}"))
    assert cause in str(error.value)


@pytest.mark.parametrize("package", ["series", "authoring.series"])
def test_a_python_file_loads_with_the_import_of_any_release(package):
    declare('file = []\nfunction = "ships"', csv=ships_csv())
    code = (
        f"from quantsight_tasks.{package}.snapshot import Snapshot\n"
        "def ships(files):\n"
        "    assert isinstance(files, Snapshot) and __file__.endswith('harbours.py')\n"
        "    return files.csv('ships.csv')\n"
    )
    Path("mine/harbours.py").write_text(code)
    assert built(*WINDOW)
    assert Path("mine/harbours.py").read_text() == code
