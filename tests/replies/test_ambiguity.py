"""A scale or a level that a reply states beside its bounds."""

import pytest
from helpers import NINE, nine_lines

from quantsight_tasks import Interval, parse_interval
from quantsight_tasks.replies.intervals import read_interval, read_marked_interval, read_quantiles

ANSWER = "LOWER: 3.1\nUPPER: 4.2"
LIST = "P5: 3.1\nP25: 3.4\nP50: 3.6\nP75: 3.9\nP95: 4.2"
READ = Interval(3.1, 4.2)

SCALES = [
    *("Answer (×10^6):", "Final (M):", "Final (x1e6):", "Answer (10⁶):", "Ships ('000s):"),
    *("Final, in M:", "Final [bn]:", "Result (k):", "Final ($\\times 10^{6}$):", "Final (000):"),
    *("**Forecast (× 1,000)**", "### Passengers ×10⁶", "Final (10^6 passengers):", "Final ($M):"),
    *("Final (1000s):", "Final (USD m):", "Final (M passengers):", "Ships (total, M):", "(x1000)"),
    *("(all figures in millions)", "(all figures in M)", "Both bounds are in mn.", "Units: 1e6"),
    *("In units of 10^5:", "Multiply both by 1,000.", "Scale: ×10^-3", "Final [lakh]:", "(in k)"),
    *("Final in '000:", "Passengers '000", "Forecast / 10^6:", "Final (1,000 passengers):", "[万]"),
    *("Ships (×1M):", "Ships (100k):", "Ships (M) for May 2026:", "Ships (USDm):", "Ships M:"),
    *("Final (MM):", "Final - $bn", "Note that these are in thousands.", "Final (£000):"),
    *("Final (\\text{M}):", "Final (1E+06):", "Values in 100,000s", "Unit: M", "Final (x 10**6):"),
]


@pytest.mark.parametrize("note", SCALES)
@pytest.mark.parametrize("layout", ["{note}\n{answer}", "{answer}\n\n{note}"])
def test_a_scale_above_or_below_the_answer_is_refused(note, layout):
    for answer in (ANSWER, LIST, "LOWER: 3100\nUPPER: 4200"):
        with pytest.raises(ValueError, match="scale is ambiguous"):
            parse_interval(layout.format(note=note, answer=answer), unit="passengers")
    with pytest.raises(ValueError, match="scale is ambiguous"):
        read_quantiles(layout.format(note=note, answer=nine_lines(NINE)), "passengers")


@pytest.mark.parametrize(
    "reply",
    [
        "LOWER (×10^6): 3.1\nUPPER (×10^6): 4.2",
        "LOWER (000): 3100\nUPPER (000): 4200",
        "LOWER: 3.1 (×10^6)\nUPPER: 4.2 (×10^6)",
        "LOWER: 3.1\nUPPER: 4.2 (both x1e6)",
        "Final (M): LOWER: 3.1, UPPER: 4.2",
        "Answer (×10^6): 3.1 to 4.2",
        f"Final (M):\nMedian: 3.6\nBest guess: 3.5\n{ANSWER}",
        f"Final (M):\nThis allows for a strike.\n{ANSWER}",
        f"{ANSWER}\nThis allows for a strike.\n(all figures in millions)",
        '{"lower": 3.1, "upper": 4.2, "scale": 1000000}',
        '{"unit": "10^6", "lower": 3.1, "upper": 4.2}',
        "| Bound | Value (×10⁶) |\n|---|---|\n| LOWER | 3.1 |\n| UPPER | 4.2 |",
    ],
)
def test_a_scale_inside_or_near_the_answer_is_refused(reply):
    with pytest.raises(ValueError, match="scale is ambiguous"):
        parse_interval(reply, unit="passengers")


@pytest.mark.parametrize(
    ("note", "unit"),
    [
        *[("Final (M):", unit) for unit in ("M", "million USD", "$M", "mol/L", "moment magnitude")],
        *[("Final (m):", unit) for unit in ("m", "metres", "minutes", "£m")],
        *[("Answer (×10^6):", unit) for unit in ("millions of views", "10⁶ m³")],
        ("Final (mm):", "millimetres"),
        ("Final (K):", "kelvin"),
        ("Final (T):", "tonnes"),
        ("Final ('000s):", "thousands of jobs"),
        ("Final [bn]:", "billion USD"),
        ("Final (x 1000 tonnes):", "1000 tonnes"),
        ("Final (per 100,000):", "cases per 100,000"),
        ("Final (m/s):", "metres per second"),
        ("Final (m/m):", "percent"),
        ("Final (MW):", "MW"),
        ("Scenario (B) is the likeliest.", "ships"),
        ("(b) The forecast:", "ships"),
        ("The odds of a strike are 1 in 1,000.", "ships"),
        ("The fleet (1,000 last year) is shrinking.", "ships"),
        ("Last year's tonnage was 3.5 × 10^6.", "ships"),
        ("Deals in M&A are slow, as is enrolment in K-12.", "percent"),
        ("The routes are A, B, and C.", "ships"),
        ("Hundreds of ships wait.", "ships"),
        ("Revenue was $3.5M, or 3,500k.", "percent"),
    ],
)
def test_a_note_that_repeats_the_unit_or_is_no_scale_is_passed_over(note, unit):
    for layout in ("{note}\n{answer}", "{answer}\n\n{note}"):
        assert parse_interval(layout.format(note=note, answer=ANSWER), unit=unit) == READ
    assert read_quantiles(f"{note}\n{nine_lines(NINE)}", unit) == NINE


@pytest.mark.parametrize(
    ("reply", "lower", "upper"),
    [
        ("Final (M):\nLOWER: 3.1M\nUPPER: 4.2M", 3.1e6, 4.2e6),
        ("LOWER: 3.1 × 10^6\nUPPER: 4.2 x 10^6", 3.1e6, 4.2e6),
        ("Final (×10^6):\nLOWER: 3.1e6\nUPPER: 4.2 million", 3.1e6, 4.2e6),
        ("Past years (M): 3.2, 3.5\nLOWER: 3,100,000\nUPPER: 4,200,000", 3.1e6, 4.2e6),
        ("Past years (k):\n- May was 32\nLOWER: 31,000\nUPPER: 42,000", 31e3, 42e3),
        ("Crowds are counted in thousands.\nLOWER: 31,000\nUPPER: 42,000", 31e3, 42e3),
        ("LOWER: 100\nUPPER: 1000", 100, 1000),
        ("LOWER:\n100\nUPPER:\n1,000", 100, 1000),
        ("| LOWER | 1e3 |\n| UPPER | 1e6 |", 1e3, 1e6),
        ("Final answer: [1e3, 1e6]", 1e3, 1e6),
        ("90% interval: 500 - 1000", 500, 1000),
        ("LOWER: 500 (a quiet year)\nUPPER: 900\nLast year's count (1,000)", 500, 900),
    ],
)
def test_bounds_that_carry_their_own_size_are_read(reply, lower, upper):
    assert parse_interval(reply, unit="passengers") == Interval(lower, upper)


LEVELS = [
    *("\n(This is an 80% interval.)", " (80% interval)", "\n\n80% CI", " with 80% confidence"),
    *("\nThat's my 80% prediction interval.", "\nThese bounds represent an 80% credible interval."),
    *("\nNote: the above is an eighty percent interval, not a 95% one.", "\nLevel: 0.8", "\n(80%)"),
    *("\nConfidence level: 80%", "\n(at the 80% level)", "\nI have used an 80% interval here."),
    "\nI am 80% confident that the true value lies within this range.",
    "\nI'm 80 per cent sure it will be between 3.1 and 4.2.",
    "\nThere is a 20% chance that it falls outside these bounds.",
    "\nThis range covers 80% of plausible outcomes.",
    "\nThe interval should contain the true value 80% of the time.",
    "\nThese are the 10th and 90th percentiles.",
    "\n(P10-P90)",
    "\nThe 80% interval above allows for a strike.",
    "\nThese correspond to a confidence level of 80%.",
    "\nThis interval has an 80% chance of containing the true value.",
    "\nMy 80% interval reflects the season.",
    "\nThose bounds are 80%.",
    " (90th percentile)",
    "\nMy 80% interval is 3.1 to 4.2.",
    "\nI am 80% confident in this interval.",
    "\nThere is an 80% chance that this range contains the outcome.",
    "\n\nDemand rose in 2023-2025.\nIt may slow.\n\n**This is an 80\\% interval** for May.",
]


@pytest.mark.parametrize("note", LEVELS)
def test_a_level_named_after_the_bounds_is_theirs(note):
    reply = ANSWER + note
    for read in (parse_interval, read_marked_interval):
        with pytest.raises(ValueError, match="90% level"):
            read(reply, unit="seats", confidence=0.9)
    assert parse_interval(reply, unit="seats", confidence=0.8) == READ
    assert read_interval(reply, "seats", 0.9, any_level=True) == READ


@pytest.mark.parametrize(
    "note",
    [
        "(This is a 90% interval.)",
        "I expect 80% of seats to be filled.",
        "That's 20% above last year.",
        "My 50% interval would be 3.4 to 3.8.",
        "This gives a 50% interval of 3.4 to 3.8.",
        "50% interval\n3.4 to 3.8",
        "This is my 50% interval:\n3.4 to 3.8",
        "The bank expects 3 to 5. That is an 80% interval.",
        "This is wider than an 80% interval.",
        "This is a 90% interval, not an 80% interval.",
        "An 80% interval would be narrower.",
        "I widened my 80% interval to get this.",
        "The poll has a 95% confidence interval of three points.",
        "I am 95% sure that it is above the lower bound.",
        "I am 70% confident that the strike ends.",
        "There is a 10% chance that it falls outside this range.",
        "There is a 60% chance that it lies in the upper half of this range.",
        "This range covers 80% of past years.",
        "This is a 30% range around the trend.",
        "These are the 5th and 95th percentiles.",
        "This corresponds to 80% coverage of the population.",
        "The effect was significant (95% CI).",
        "Occupancy:\n80%",
        "Turnout was flat at 80%.",
        "Consumers report 60% confidence.",
    ],
)
def test_another_percentage_after_the_bounds_is_no_level(note):
    assert parse_interval(f"{ANSWER}\n\n{note}", unit="seats") == READ


@pytest.mark.parametrize("reply", ["Answer: 3.1 to 4.2 (80% PI)", "Answer: [3.1, 4.2]\n80% range"])
def test_a_level_after_a_looser_form_is_its_own(reply):
    with pytest.raises(ValueError, match="90% level"):
        parse_interval(reply)


def test_a_list_of_percentiles_keeps_the_level_of_its_labels():
    assert parse_interval(f"{LIST}\nThese also give a 50% interval.\n(P25-P75)") == READ


def test_a_bare_percentage_may_be_the_value_of_a_percentage():
    assert parse_interval(f"{ANSWER}\nCoverage: 80%", unit="percent") == READ
