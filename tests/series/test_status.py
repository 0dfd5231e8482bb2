"""What `quantsight sources check` says of a source."""

from helpers import quantsight
from series_helpers import check, on


def test_the_check_prints_the_last_figure_and_its_age(publisher):
    (last,) = check()["measures"]
    assert (last["period_end"], last["value"]) == ("2025-06-30", 129)
    assert (last["age_days"], last["lag_days"], last["next_due"]) == (32, 20, "2025-08-20")
    assert [check(day)["status"] for day in ("2025-08-27", "2025-08-28")] == ["fresh", "stale"]
    with on("2025-08-28"):
        done = quantsight("sources", "check", "--catalogue", "mine", "--source", "harbours")
    assert "harbours stale 2025-06-30 129 ships 59 20" in " ".join(done.out.split())
    assert "was due on 2025-08-20" in done.out and done.status == 1


def test_a_source_is_not_stale_out_of_its_season_or_when_nobody_renews_it(publisher):
    publisher.declare("months_asked = [5, 6]")
    assert check("2026-03-01")["status"] == "fresh"
    publisher.declare(source="renewable = false")
    assert check("2026-03-01")["status"] == "not renewed"


def test_a_measure_with_no_figure_fails_the_check(publisher):
    publisher.declare('where = { port = "Nowhere" }')
    assert "no whole period has a figure for measure ships" in check()["failure"]


def test_each_series_that_a_declaration_names_is_checked(publisher):
    publisher.declare('names.port = { Aldport = "Aldport", Brimsea = "Brimsea Quay" }')
    assert check()["failure"] == "no whole period has a figure for Brimsea Quay"
    publisher.reply += "2025-03-31,Brimsea,200\n"
    assert check()["failure"].startswith("the next figure of harbours.ships-brimsea-quay was due")
