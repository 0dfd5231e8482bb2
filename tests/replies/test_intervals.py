import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from quantsight_tasks import Interval, parse_interval
from quantsight_tasks.replies.intervals import read_interval, read_marked_interval

CASES = [json.loads(line) for line in Path(__file__).with_name("replies.jsonl").open("rb")]
ANSWER = "LOWER: 5\nUPPER: 40"
DRAFT = "LOWER: 1\nUPPER: 2"
LIST = "Percentile 5: 5\nPercentile 50: 20\nPercentile 95: 40"


def bounds(reply, unit="", confidence=0.9):
    interval = parse_interval(reply, unit=unit, confidence=confidence)
    return [interval.lower, interval.upper]


@pytest.mark.parametrize("case", CASES, ids=[case["kind"] for case in CASES])
def test_each_kind_of_reply(case):
    if case["interval"] is None or case["kind"] == "run-on":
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
        ANSWER + "\n\n90% interval: 4 to 41",
        DRAFT + "\nLet me widen that to a 90% interval of 5 to 40.",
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
        ("LOWER: 5 (miljoner)\nUPPER: 6 (miljoner)", "people", "scale or a unit"),
        ("LOWER: 5 (000s)\nUPPER: 6 (000s)", "people", "one plain number"),
        ("LOWER: 5\nUPPER (millions): 6", "people", "scale"),
        ("Final answer (in millions):\nLOWER: 16000000\nUPPER: 19000000", "people", "ambiguous"),
        (DRAFT + "\nLOWER: about five cases\nUPPER: about forty cases", "", "not a number"),
        (ANSWER + "\n\nUser: And in June?\n" + DRAFT, "", "another question"),
        ("90% interval: 1 to 2\nLOWER: 7", "", "no upper bound"),
        ("[THINK]" + ANSWER, "", "no marked"),
        ("◁think▷" + ANSWER, "", "no marked"),
        ("analysisSo " + ANSWER, "", "no marked"),
        ("LOWER: 12 Mt\nUPPER: 13 Mt", "tonnes", "unit"),
        ("LOWER: 13 mb/d\nUPPER: 14 mb/d", "thousand barrels per day", "unit"),
        ("LOWER: 2*100\nUPPER: 3000", "", "one plain number"),
        ("90% interval: 15 ± 3", "", "both bounds"),
        ("According to the CDC, the 90% interval is 100 to 200.", "", "no marked"),
        ("The ensemble gives a 90% interval of 100 to 200.", "", "no marked"),
    ],
)
def test_what_is_ambiguous_is_refused_with_the_reason(reply, unit, reason):
    with pytest.raises(ValueError, match=reason):
        bounds(reply, unit)


@pytest.mark.parametrize(
    ("reply", "reason"),
    [
        (f"{ANSWER}\n\nA narrower 50% band would be:\n{DRAFT}", "90%"),
        (f"{ANSWER}\n\nAt the 50% level:\n{DRAFT}", "90%"),
        (f"{ANSWER}\nWith 30% confidence, LOWER: 1, UPPER: 2", "90%"),
        (f"90% interval: 5 to 40\nFor reference, an 80% interval would be:\n{DRAFT}", "90%"),
        ('{"90%": {"lower": 5, "upper": 40}, "40%": {"lower": 1, "upper": 2}}', "90%"),
        ('[{"level": 90, "lower": 5, "upper": 40}, {"level": 50, "lower": 1, "upper": 2}]', "90%"),
        ('{"lower": 5, "upper": 40, "confidence": 0.4}', "90%"),
        (f"Values are in thousands.\n\nFinal answer:\n{ANSWER}", "scale"),
        (f"My forecast for 2026 (millions):\n{ANSWER}", "scale"),
        (f"### Passengers, in millions\n{LIST}", "scale"),
        (f"{ANSWER}\n\n(All figures in billions)", "scale"),
        (f"{LIST}\nUnits: thousands", "scale"),
        (f"{ANSWER}\nUnit: GW", "scale"),
        ("| | Thousands |\n|--|--|\n| Median | 9 |\n| LOWER | 5 |\n| UPPER | 40 |", "scale"),
        ("| Percentile | Value (000s) |\n|--|--|\n| 5 | 5 |\n| 95 | 40 |", "scale"),
        ("| LOWER | 5 | was | 4 MW |\n| UPPER | 40 | was | 30 MW |", "one plain number"),
        ("| Percentile | Old | New |\n|--|--|--|\n| 5 | 1 | 5 |\n| 95 | 2 | 40 |", "one plain"),
        (f"{DRAFT}\n\n- lower: 5\n- upper: 40", "two intervals"),
        (f"First pass:\n{DRAFT}\n\n{LIST}", "two intervals"),
        (f"{DRAFT}\nAfter adjusting:\nLower bound: 5\nUpper bound: 40", "two intervals"),
        (f"{ANSWER}\nPer day, that is LOWER: 1 and UPPER: 2.", "two intervals"),
        (f"{ANSWER}\nOn the log scale:\n{DRAFT}", "two intervals"),
        (f"{ANSWER}\nLog scale:\n{DRAFT}", "two intervals"),
        (f"{ANSWER}\nHere is an 80% interval.\n{DRAFT}", "two intervals"),
        (f"{ANSWER}\nA 50 percent interval for 2026:\n{DRAFT}", "two intervals"),
        (f"{ANSWER}\nFor comparison, last year:\n{DRAFT}", "two intervals"),
        ('{"a_90": {"lower": 5, "upper": 40}, "a_50": {"lower": 1, "upper": 2}}', "two intervals"),
        ("LOWER (80%): 5\nUPPER (80%): 40", "90%"),
        (f"Final answer (90% interval, millions):\nMEDIAN: 9\n{ANSWER}", "scale"),
        (f"Here is my interval, in millions of watts.\n{ANSWER}", "scale"),
        (f"{ANSWER}\n(millions)", "scale"),
        ("LOWER:\t130\t120\nUPPER:\t170\t180", "one plain number"),
        ("LOWER:  130    120\nUPPER:  170    180", "one plain number"),
        ("| LOWER | 5 | about 4 |\n| UPPER | 40 | about 50 |", "one plain number"),
        ("LOWER: 5 (initial), 4 (final)\nUPPER: 40 (initial), 50 (final)", "one plain number"),
    ],
)
def test_a_reply_with_two_readings_is_refused(reply, reason):
    for read in (bounds, lambda text, unit: read_marked_interval(text, unit, 0.9)):
        with pytest.raises(ValueError, match=reason):
            read(reply, "MW")


@pytest.mark.parametrize(
    "reply",
    [
        f"### 90% range\n{ANSWER}\n### 40% range\n{DRAFT}",
        "90% CI: 5 to 40\n25% CI: 9 to 12",
        f"An 80% interval would be too narrow.\n{ANSWER}",
        f"I widen my 80% interval to a 90% interval:\n{ANSWER}",
        f"Growth was 12%:\n{ANSWER}",
        "LOWER (90%): 5\nUPPER (90%): 40\n\nLOWER (50%): 9\nUPPER (50%): 12",
        "LOWER (5%): 5\nUPPER (95%): 40",
        f"{DRAFT}\nWidening that by 20%:\n{ANSWER}",
        '{"week_52": {"lower": 5, "upper": 40}}',
        f"All figures in millions:\n{ANSWER}\nUNIT: million cases",
        "In thousands:\nLOWER: 5 million\nUPPER: 40 million",
        f"Other counts run in the billions\n{ANSWER}",
        "| LOWER | 5 | 5th percentile |\n| UPPER | 40 | 95th percentile |",
        f"Draft:\n{ANSWER}\n\nLower: 5.0\nUpper: 40 million",
        f"{ANSWER}\nSo LOWER = 5 and UPPER = 40.",
        f"{DRAFT}\nMy final answer is LOWER: 5, UPPER: 40",
    ],
)
def test_what_leaves_one_reading_is_not_refused(reply):
    assert bounds(reply, "million cases") == [5, 40]


@pytest.mark.parametrize(
    "reply",
    [
        "LOWER (USD billions): 1.2\nUPPER (USD billions): 1.5",
        "Final answer (in billions):\nLOWER: 1.2\nUPPER: 1.5",
        '{"lower": 1.2, "upper": 1.5, "unit": "billion USD"}',
        "LOWER (million): 1200\nUPPER (billion): 1.5",
        "LOWER: 1.2 [billion]\nUPPER: 1.5, billion",
        "| LOWER | 1.2 | Mrd |\n| UPPER | 1.5 | Mrd |",
        "Final answer (million USD):\nLOWER: 1200\nUPPER: 1500",
        "Final answer (USD per thousand):\nLOWER: 1200\nUPPER: 1500",
    ],
)
def test_a_scale_stated_beside_the_bounds_counts(reply):
    assert bounds(reply, "million USD") == [1200, 1500]


@pytest.mark.parametrize(
    "reply",
    [
        f"[THINK]{DRAFT}[/THINK]{ANSWER}</s>",
        f"◁think▷{DRAFT}◁/think▷{ANSWER}<|im_end|>",
        f"<seed:think>{DRAFT}</seed:think>{ANSWER}<seed:eos>",
        f"<|channel>thought\n{DRAFT}<channel|>{ANSWER}<turn|>",
        f"<|START_THINKING|>{DRAFT}<|END_THINKING|><|START_RESPONSE|>{ANSWER}<|END_RESPONSE|>",
        f"{DRAFT}<|end|><|start|>assistant<|channel|>final<|message|>{ANSWER}",
        f"{DRAFT}</think>\n{ANSWER}<｜end▁of▁sentence｜>",
        f"{ANSWER}<end_of_turn>\n<start_of_turn>user\n{DRAFT}",
        f"{ANSWER}<|im_end|>\n<|im_start|>user\nAgain\n{DRAFT}",
        f"{ANSWER}<|eot_id|>{DRAFT}",
        "LOWER: <|begin_of_box|>5<|end_of_box|>\nUPPER: 40",
    ],
)
def test_reasoning_and_later_turns_are_left_out(reply):
    assert bounds(reply, "cases") == [5, 40]


PROSE = [
    "A collapse is not likely, if history holds:",
    "The historical range was wider:",
    "According to last year's report, it ran from 16.5 to 18.5 (million)",
    "Widening beyond an 80% interval:",
    "Baseline: P5=1, P50=2, P95=3.",
    "The CDC's 90% interval: 100 to 200.",
    "My 90% interval of 4 to 41 would also do.",
    "Actually, last year's interval was 1 to 2.",
    "Final note: the ministry's 90% interval: 1 to 2",
    "Final answer: about 20",
    "Confidence: 70%",
    "FLOWER: 3, SUPPER: 9",
    "- Lower bound: 2 fewer\n- Upper bound: 3 waves",
]


@pytest.mark.parametrize("answer", [ANSWER, LIST])
@pytest.mark.parametrize("prose", PROSE)
def test_prose_above_or_below_leaves_a_marked_answer_alone(prose, answer):
    for reply in (f"{prose}\n{answer}", f"{answer}\n{prose}", f"{prose}\n\n{answer}\n\n{prose}"):
        assert bounds(reply, "cases") == [5, 40]
        assert read_marked_interval(reply, "cases", 0.9) == Interval(5, 40)


@pytest.mark.parametrize(
    "reply",
    [
        "| LOWER | UPPER |\n|---|---|\n| 5 | 40 |",
        "| Percentile | Cases |\n|---|---|\n| 5 | 5 |\n| 50 | 20 |\n| 95 | 40 |",
        "| P5 | P50 | P95 |\n|---|---|---|\n| 5 | 20 | 40 |",
        '{"0.05": 5, "0.5": 20, "0.95": 40}',
        "LOWER: <5>\nUPPER: <40>",
        "### LOWER\n5\n### UPPER\n40",
        "LOWER: 5 (a mild week)\nUPPER: 40 — bad",
        "5th percentile (LOWER): 5\n95th percentile (UPPER): 40",
        "Lower: 5\nUpper: 40",
        "Long prose. " * 40 + "\n" + ANSWER,
        LIST + "\n" + "Long prose. " * 40 + "\nLOWER: <number>",
        ANSWER + "\n\nI chose LOWER: 5 because of last year.",
        ANSWER + "\n- LOWER: 5 reflects a mild season\n- UPPER: 40 allows for a severe one",
        ANSWER + "\n- LOWER: a mild season\n- UPPER: a severe wave",
        ANSWER + "\nA naive model would give LOWER: 1, UPPER: 2.",
        DRAFT + "\nFinal answer: 5 to 40",
        DRAFT + "\n\n**Final answer**\n\nLower bound: 5\nUpper bound: 40",
        DRAFT + "\n## Final forecast\n" + LIST,
        LIST + "\n\nFor comparison, a random walk gives:\nP5: 12\nP95: 15",
        LIST + "\n\nPercentile 5: 3",
        "Working:\nP10: 1\nP90: 2\n\nPercentile 5: 5\nPercentile 10: 8\nPercentile 95: 40",
        "P5: 1\nP95: 2\nSo the tails widen.Percentile 5: 5 Percentile 95: 40",
        "Percentile 95: 40\nPercentile 50: 20\nPercentile 5: 5",
        f"- **Percentile 5**: 5 ({'a quiet year, ' * 20})\n- **Percentile 95**: 40",
        f'"\n{LIST} (highest number value)"',
    ],
)
def test_forms_of_a_marked_answer(reply):
    assert bounds(reply, "cases") == [5, 40]
    assert read_marked_interval(reply, "cases", 0.9) == Interval(5, 40)


@pytest.mark.parametrize(
    "reply",
    [
        "If the trend holds, my 90% interval is 5 to 40.",
        "A fall is not likely.\n\n90% interval: 5 to 40",
        "It is not likely.\nLower bound: 5\nUpper bound: 40",
        "The 90% prediction interval for the number of cases in May is 5 to 40.",
    ],
)
def test_a_looser_form_is_read_only_as_a_fallback(reply):
    assert bounds(reply, "cases") == [5, 40]
    with pytest.raises(ValueError, match="no marked"):
        read_marked_interval(reply, "cases", 0.9)


@pytest.mark.parametrize("reply", ["80% interval:\n" + ANSWER, "P10: 5\nP90: 40", LIST])
def test_any_level_counts_where_none_was_asked_for(reply):
    assert read_interval(reply, "", 0.9, any_level=True) == Interval(5, 40)


def test_an_interval_is_written_with_commas_only_inside_its_numbers():
    assert str(Interval(1200, 4500.5)) == "1,200 to 4,500.5"


@given(st.lists(st.floats(-1e15, 1e15), min_size=2, max_size=2).map(sorted))
def test_any_two_floats_are_read_back(pair):
    assert bounds(f"LOWER: {pair[0]!r}\nUPPER: {pair[1]:,}") == pair


PIECES = [
    *["LOWER:", "UPPER:", "90% interval:", "P5:", "P95:", "<lower>", "</think>", " million"],
    *["Lower:", '"upper":', '"5":', "Final answer:", "<|end|>", "|---|\n", "(in millions)", "万"],
    *"|0159.,-e%$^([\n ٣²",
]


@given(st.lists(st.sampled_from(PIECES), max_size=30).map("".join))
def test_any_reply_gives_an_ordered_interval_or_a_value_error(reply):
    try:
        lower, upper = bounds(reply)
    except ValueError as reason:
        assert str(reason)
    else:
        assert -float("inf") < lower <= upper < float("inf")
