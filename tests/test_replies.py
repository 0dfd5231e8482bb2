import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from quantsight_tasks import parse_interval

CASES = [json.loads(line) for line in Path(__file__).with_name("replies.jsonl").open("rb")]
ANSWER = "LOWER: 5\nUPPER: 40"


def bounds(reply, unit="", confidence=0.9):
    interval = parse_interval(reply, unit=unit, confidence=confidence)
    return [interval.lower, interval.upper]


@pytest.mark.parametrize("case", CASES, ids=[case["kind"] for case in CASES])
def test_each_kind_of_reply(case):
    if case["interval"] is None:
        with pytest.raises(ValueError, match=r"\w+ \w+"):
            bounds(case["reply"], case["unit"], case["confidence"])
    else:
        assert bounds(case["reply"], case["unit"], case["confidence"]) == case["interval"]


@pytest.mark.parametrize(
    "reply",
    [
        "lower: 5, upper: 40",
        "LOWER: 5 UPPER: 40",
        "UPPER: 40\nLOWER: 5",
        "LOWER: 5\r\nUPPER: 40\r\n",
        "LOWER:\n5\n\nUPPER:\n40",
        "- **Lower bound**: ~5 cases\n- **Upper bound**: about 40 cases",
        "The lower bound is 5 and the upper bound is 40.",
        "LOWER (5th percentile): 5\nUPPER (95th percentile): 40",
        "LOWER: 5 (as in 2019, when 3 states reported)\nUPPER: 40 - a severe season",
        "| LOWER | 5 |\n| UPPER | 40 |",
        "$$\\text{LOWER} = \\boxed{5}$$\n$$\\text{UPPER} = \\boxed{40}$$",
        "LOWER: $5$\nUPPER: \\(40\\)",
        "__LOWER:__ `5`\n__UPPER:__ `40`",
        "ＬＯＷＥＲ：５\nＵＰＰＥＲ：４０",
        "<lower_bound> 5 </lower_bound>\n<upper_bound>40</upper_bound>",
        '{"reasoning": "Last year was 12.", "lower_bound": "5", "upper_bound": "40"}',
        '{\n  "lower": 5,\n  "median": 20,\n  "upper": 40,\n  "confidence": 0.9\n}',
        "{'lower': 5, 'upper': 40}",
        '{"interval": [5,40]}',
        '{"p5": 5, "p50": 20, "p95": 40}',
        '{"percentiles": {"5": 5, "50": 20, "95": 40}}',
        "5th percentile: 5\n50th percentile: 20\n95th percentile: 40",
        "90% CI: 5–40",
        "My 90% prediction interval is between 5 and 40 cases.",
        "Given last year's figures, my 90% interval is 5 to 40.",
        "**90% interval:**\n(5, 40)",
        "Final answer: \\boxed{[5, 40]}",
        "80% interval: 9 to 30\n90% interval: 5 to 40\n95% interval: 2 to 60",
        "90% interval: 1 to 2\n" + ANSWER,
        "LOWER: 1\nUPPER: 2\nOn reflection, my 90% interval: 5 to 40",
        "An upper bound: 900 seems absurd.\nUPPER: 900\n\nSo:\n" + ANSWER,
        "UPPER: 900\n" + ANSWER,
        "Format: LOWER: <number> UPPER: <number>\n" + ANSWER,
        "LOWER: 1\nUPPER: 2</think>" + ANSWER,
        ANSWER + "\n<think>LOWER: 1\nUPPER: 2</think>",
        ANSWER + "\nThe CDC's 90% interval: 100 to 200.",
        ANSWER + "\nLast year's count was lower: 3 cases.",
        ANSWER + "\nLower bound: reflects a mild season.",
        ANSWER + "\n\nFor context, the target range is:\n- Lower limit: 4\n- Upper limit: 6",
        ANSWER + "\n\nRationale:\n- Lower bound: 2 fewer\n- Upper bound: 3 waves",
        ANSWER + "\nI note the CDC 90% interval: 140 to 160",
        ANSWER + "\nQ1: 120, Q2: 130",
        ANSWER + "\nFor comparison, the consensus forecast interval is 140 to 160.",
        ANSWER + "\nThe lower bound is 5% under the trend.",
        "LOWER: 1\nUPPER: 2\nActually, wider:\nLower: 5\nUpper: 40",
        "LOWER: 1\nUPPER: 2\n\n90% interval: 5 to 40",
        "**Final answer (5% probability in each tail):**\n" + ANSWER,
        "Rate near the 4.3% level, so:\n" + ANSWER,
        "Given last year's season, the bounds are:\n- Lower: 5\n- Upper: 40",
        ANSWER + "\nHistorical percentiles:\nP5: 1\nP95: 9",
    ],
)
def test_forms_of_one_answer(reply):
    assert bounds(reply, "cases") == [5, 40]


@pytest.mark.parametrize(
    ("lower", "upper", "unit", "expected"),
    [
        ("1.5 × 10⁶", "2 \\times 10^{6}", "", [1.5e6, 2e6]),
        ("1e-3", "10^2", "", [0.001, 100]),
        ("-$5", "$-2", "USD", [-5, -2]),
        ("1\u202f200", "1'500", "", [1200, 1500]),
        ("₹2 lakh", "₹1,20,00,000", "rupees", [2e5, 1.2e7]),
        ("$900m", "$1.1B", "$ billions", [0.9, 1.1]),
        ("1.2 trillion", "1,500bn", "£bn", [1200, 1500]),
        ("50k", "1.2 million", "thousands of jobs", [50, 1200]),
        ("800,000", "1.2 million", "people", [8e5, 1.2e6]),
        ("0", "2 million", "people", [0, 2e6]),
        ("900", "1.1 billion", "million USD", [900, 1100]),
        ("425 parts per million", "428", "parts per million", [425, 428]),
        ("3", "5 per 100,000", "cases per 100,000", [3, 5]),
        ("3 (in millions)", "4 (in millions)", "people", [3e6, 4e6]),
        ("2 per cent", "4 percent", "fraction", [0.02, 0.04]),
        ("280 K", "300 K", "kelvin", [280, 300]),
        ("5 t", "9 t", "tonnes", [5, 9]),
        ("$3.10 per MMBtu", "$4/MMBtu", "US dollars per million Btu", [3.1, 4]),
        ("1.2 (USD billions)", "1.5 ($ billion)", "million USD", [1200, 1500]),
        ("4.2 million km²", "5", "million square kilometres", [4.2, 5]),
        ("5 million", "6 million", "USD per million tokens", [5e6, 6e6]),
    ],
)
def test_numbers_are_converted_into_the_unit(lower, upper, unit, expected):
    assert bounds(f"LOWER: {lower}\nUPPER: {upper}", unit) == expected


@pytest.mark.parametrize(
    ("reply", "unit", "reason"),
    [
        ("LOWER: 1.5\nUPPER: 2.5 million", "people", "scale"),
        ("LOWER: 1.5 million\nUPPER: 2.5", "people", "above"),
        ("LOWER: 3 m\nUPPER: 5 m", "", "scale or a unit"),
        ("LOWER: 3 GW\nUPPER: 5 GW", "MW", "unit"),
        ("LOWER: €3\nUPPER: €5", "USD", "unit"),
        ("LOWER: 3%\nUPPER: 5%", "cases", "unit"),
        ("LOWER: 10-12\nUPPER: 30", "", "one plain number"),
        ("LOWER: 1.234.567\nUPPER: 2,000,000", "", "ambiguous"),
        ("LOWER: 0,500\nUPPER: 900", "", "ambiguous"),
        ("LOWER: <5\nUPPER: 30", "", "not a number"),
        ("LOWER: 5% below last year\nUPPER: 9% above", "percent", "one plain number"),
        (ANSWER + "\nLOWER: 0\nUPPER: infinity", "", "not a number"),
        (ANSWER + "\nWait.\nLOWER: 7", "", "no upper bound"),
        (ANSWER + "\nWait.\nUPPER: 70", "", "no lower bound"),
        ("80% interval:\n" + ANSWER, "", "90%"),
        ('{"lower": 5, "upper": 40, "confidence": 0.8}', "", "90%"),
        ("Final answer: 5 to 40 (80% confidence)", "", "90%"),
        ("The Fed's target range:\n- Lower bound: 4.25\n- Upper bound: 4.5", "", "no marked"),
        (ANSWER + "\nLet me widen that to a 90% interval of 3 to 50.", "", "not marked"),
        ("LOWER: 12 Mt\nUPPER: 13 Mt", "tonnes", "unit"),
        ("LOWER: 13 mb/d\nUPPER: 14 mb/d", "thousand barrels per day", "unit"),
        ("LOWER: 2*100\nUPPER: 3000", "", "one plain number"),
        ("90% interval: 15 ± 3", "", "two bounds"),
        ("According to the CDC, the 90% interval is 100 to 200.", "", "no marked"),
        ("The ensemble gives a 90% interval of 100 to 200.", "", "not marked"),
    ],
)
def test_what_is_ambiguous_is_refused_with_the_reason(reply, unit, reason):
    with pytest.raises(ValueError, match=reason):
        bounds(reply, unit)


@pytest.mark.parametrize(
    "reply",
    [
        "LOWER (USD billions): 1.2\nUPPER (USD billions): 1.5",
        "Final answer (in billions):\nLOWER: 1.2\nUPPER: 1.5",
        '{"lower": 1.2, "upper": 1.5, "unit": "billion USD"}',
        "Final answer (million USD):\nLOWER: 1200\nUPPER: 1500",
        "Final answer (USD per thousand):\nLOWER: 1200\nUPPER: 1500",
    ],
)
def test_a_scale_stated_beside_the_bounds_counts(reply):
    assert bounds(reply, "million USD") == [1200, 1500]


@given(st.lists(st.floats(-1e15, 1e15), min_size=2, max_size=2).map(sorted))
def test_any_two_floats_are_read_back(pair):
    assert bounds(f"LOWER: {pair[0]!r}\nUPPER: {pair[1]:,}") == pair


PIECES = [
    *["LOWER:", "UPPER:", "90% interval:", "P5:", "P95:", "<lower>", "</think>", " million"],
    *"0159.,-e%$^([\n ٣²",
]


@given(st.lists(st.sampled_from(PIECES), max_size=30).map("".join))
def test_any_reply_gives_an_ordered_interval_or_a_value_error(reply):
    try:
        lower, upper = bounds(reply)
    except ValueError as reason:
        assert str(reason)
    else:
        assert -float("inf") < lower <= upper < float("inf")
