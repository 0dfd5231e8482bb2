"""Supplies what a page takes its reader to have. A folder that is returned is where to run it."""

import re
import shutil
from pathlib import Path

import pandas as pd
from helpers import NINE, ROOT, run
from series_helpers import ships_csv

from quantsight_tasks import context


def other_project(checkout):
    folder = checkout.with_name("project")
    folder.mkdir()
    return folder


def filled_sheet(checkout):
    forecasts = pd.read_csv(next(checkout.glob("my-league/rounds/*/forecasts.csv")))
    assert forecasts.dropna(subset="P50")["name"].nunique() == 3, "a model did not enter"
    settings = checkout / "my-league/league.toml"
    settings.write_text(re.sub(r'"http://timestamp.*"', '""', settings.read_text()))
    sheet = pd.read_csv(checkout / "my-league/site/sheet.csv")
    sheet[list(sheet.columns[-9:])] = NINE
    sheet.to_csv(checkout / "sheet.csv", index=False)


def ships_table(checkout):
    _, *rows = ships_csv().splitlines(keepends=True)
    Path(checkout, "ships.csv").write_text("".join(["Month,Port,Ships\n", *rows]))


def ships_source(checkout):
    folder = checkout / "my-sources/harbours"
    folder.mkdir()
    ships_table(folder)


def filled_panel(checkout):
    panel = pd.read_csv(checkout / "panel.csv", dtype=str)
    panel.loc[:29, ["lower", "upper"]] = ["100", "200"]
    panel.to_csv(checkout / "panel.csv", index=False)


def demo_log(checkout):
    run(context("world-2025"), "quantsight/baseline", limit=10, log_dir=f"{checkout}/logs/demo")


def version_1_log(checkout):
    (checkout / "logs").mkdir()
    shutil.copy(ROOT / "tests/fixtures/format-1/agentic.eval", checkout / "logs")
