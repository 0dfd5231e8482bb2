"""The one rule by which sheets, rounds, sites and reports keep text from running as a formula."""

import pytest

from quantsight_tasks.sets.sheet import spreadsheet_cell


@pytest.mark.parametrize("text", ["=1+1", "+1", "-1", "@a", "  =1", "\n=1", "\ta", "\ra", "'a"])
def test_text_that_a_spreadsheet_would_run_or_cut_gets_an_apostrophe(text):
    assert spreadsheet_cell(text) == f"'{text}"


@pytest.mark.parametrize("cell", ["a=1", " a", "", -1, -1.5, None])
def test_numbers_and_plain_text_stay_as_they_are(cell):
    assert spreadsheet_cell(cell) == cell
