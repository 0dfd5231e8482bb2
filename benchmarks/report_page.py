"""The page's size with 15 models on 1,000 questions, and how soon Chromium makes it usable."""

import shutil
import sys
import tempfile
import time
from importlib.util import find_spec
from pathlib import Path

import pandas as pd
from inspect_ai import eval

from benchmarks.forecasters import variant
from benchmarks.measuring import Result, report, seconds_to_start_inspect
from quantsight_tasks import context
from quantsight_tasks.analysis import load_results
from quantsight_tasks.analysis.boards import boards_by_study
from quantsight_tasks.analysis.page import write_report
from quantsight_tasks.analysis.report import Report, build_parts
from quantsight_tasks.defaults import BASELINE

SET = "world-2025"
MODELS = 15


def write_page(out):
    """Write the report of 15 different models, each a variant of one real run of the baseline."""
    eval(context(SET), BASELINE, log_dir=out, display="none", log_realtime=False)
    run = load_results(out)
    runs = [variant(run, f"vendor/model-{n}", n, stretch=0.1 + n / 20) for n in range(MODELS)]
    studies = boards_by_study(pd.concat(runs, ignore_index=True))
    return write_report(Report("logs", studies, build_parts(studies), []), Path(out))


def seconds_until_usable(page_file, browser):
    """Return the time from opening the page until a search is answered, and the CPU time."""
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=browser).new_page()
        tools = page.context.new_cdp_session(page)
        tools.send("Performance.enable")
        start = time.perf_counter()
        page.goto(page_file.as_uri())
        page.get_by_label("Search").fill("how many")
        page.locator(".questions figure svg").wait_for()
        elapsed = time.perf_counter() - start
        metrics = {m["name"]: m["value"] for m in tools.send("Performance.getMetrics")["metrics"]}
        return elapsed, metrics["ProcessTime"]


def results():
    with tempfile.TemporaryDirectory() as out:
        page_file = write_page(out)
        yield Result("Size of the page in MB", page_file.stat().st_size / 1e6, "<=", 10)
        browser = shutil.which("chromium") or shutil.which("google-chrome")
        if browser and find_spec("playwright"):
            elapsed, cpu = seconds_until_usable(page_file, browser)
            ratio = elapsed / seconds_to_start_inspect()
            detail = f"{elapsed:.1f} s, with {cpu:.1f} s of CPU time"
            yield Result("Time until usable, times Inspect's start", ratio, "<=", 1.5, detail)
        else:
            print("Not measured, with no Chromium or no Playwright: the time until usable")


if __name__ == "__main__":
    sys.exit(report(results()))
