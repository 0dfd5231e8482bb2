from pathlib import Path

import pandas as pd
import pytest
from helpers import ANSWER, QUESTIONS, intervals_in, quantsight, run, saying, write_rows

from quantsight_tasks import Interval, Question, context, log_interval_score
from quantsight_tasks.analysis import load_results

SET = [
    Question(id="7", question="How many ships?", answer=1, unit="ships", cluster="a"),
    Question(id="-b", question="What revenue?", answer=1, unit="million USD", cluster="b"),
    Question(id="c", question="What share?", answer=1, unit="percent", cluster="c"),
]
EXPECTED = {"7": Interval(1200, 9000), "-b": Interval(-2.5, 3760)}


def read(text, name="f.csv", **options):
    Path(name).write_text(text)
    return intervals_in(Path(name), SET, **options)


def score(file, questions, *options):
    return quantsight("score", file, "--questions", questions, "--name", "Panel", *options)


@pytest.mark.parametrize(
    "text",
    [
        "id,lower,upper\n7,1200,9000\n-b,-2.5,3760\n",
        "Our panel\n\nID;Lower bound;Upper bound\n7;1.200;9.000\n-b;-2,5;3.760\nc;;\n",
        "id,unit,lower,upper\n7.0,ships,1.2k,9000\n'-b,million USD,(2.5),$3.76 billion\nc,,NA,NA\n",
        "question_id,q0.05,q0.5,q0.95\n7,1200,2000,9000\n-b,-2.5,0,3760\n",
        "id,lo-80,lo-90,hi-80,hi-90\n7,1,1200,2,9000\n-b,1,-2.5,2,3760\n",
        "id,quantile,value\n7,0.95,9000\n-b,0.050,-2.5\n7,0.5,2000\n7,0.05,1200\n-b,0.95,3760\n",
        "id;percentile;value\n7;1;1\n7;5;1200\n7;95;9000\n-b;5%;-2,5\n-b;95%;3760\n",
        "target,type,quantile,value\n7,point,NA,5\n7,quantile,0.05,1200\n7,quantile,0.95,9000\n"
        "-b,quantile,0.05,-2.5\n-b,quantile,0.95,3760\n",
        "id,output_type,output_type_id,value\n7,cdf,0.05,0.1\n7,quantile,0.05,1200\n"
        "7,quantile,0.95,9000\n-b,mean,,9\n-b,quantile,0.05,-2.5\n-b,quantile,0.95,3760\n",
    ],
)
def test_intervals_and_quantiles_as_people_and_hubs_write_them(text):
    assert read(text) == EXPECTED


def test_the_confidence_chooses_the_quantiles_and_none_is_interpolated():
    text = "id,quantile,value\n7,0.025,1\n7,0.1,2\n7,0.9,3\n7,0.975,4\n"
    assert read(text, confidence=0.8) == {"7": Interval(2, 3)}
    assert read(text, confidence=0.95) == {"7": Interval(1, 4)}
    with pytest.raises(ValueError, match=r"line 2: '7' has no 0.05 quantile"):
        read(text)


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("nope,1,2,", "no question in the set has the id 'nope'"),
        ("7,1,2,", "the id '7' repeats line 2"),
        ("c,9,2,", "'c' has reversed bounds"),
        ("c,9,,", "'c' has no upper bound"),
        ("c,1-2,3,", "lower: "),
        ("c,1,inf,", "upper: "),
        ("c,0.1,0.2,share", "its unit is 'share'"),
        (",1,2,", "it has no id"),
    ],
)
def test_a_bad_row_is_named(row, cause):
    with pytest.raises(ValueError) as error:
        read(f"id,lower,upper,unit\n7,1,2,\n{row}\n")
    (line,) = str(error.value).splitlines()[1:]
    assert line.startswith(f"f.csv, line 3: {cause}")


def test_quantiles_from_two_forecasters_in_one_file_are_refused():
    with pytest.raises(ValueError, match=r"line 4.*repeats line 2"):
        read("model,id,quantile,value\nA,7,0.05,1\nA,7,0.95,2\nB,7,0.05,3\nB,7,0.95,4\n")


@pytest.mark.parametrize(
    ("text", "cause"),
    [("id,lower,upper\n7,,\n", "holds no forecast"), ("7,1,2\n", "no header row")],
)
def test_a_file_with_nothing_to_score_writes_no_log(text, cause, small_set):
    Path("f.csv").write_text(text)
    done = score("f.csv", small_set)
    assert done.status == 1 and cause in done.err
    assert not Path("logs").exists()


def test_a_partly_filled_sheet_is_scored_on_its_part_and_joins_a_models_board(small_set):
    run(context(small_set), saying(ANSWER))
    assert quantsight("questions", "export", small_set, "--out", "sheet.csv").status == 0
    sheet = pd.read_csv("sheet.csv")
    sheet.loc[:4, ["lower", "upper"]] = [120.5, 160]
    sheet.to_excel("sheet.xlsx", index=False)
    result = score("sheet.xlsx", small_set, "--json").json
    truths = [question["answer"] for question in QUESTIONS[:5]]
    assert (result["forecasts"], result["questions_in_set"]) == (5, 6)
    assert result["coverage"] == pytest.approx(2 / 5)
    assert result["mlis"] == pytest.approx(log_interval_score(120.5, 160, truths).mean())
    results = load_results("logs")
    panel = results[results["model"] == "Panel"]
    assert list(panel["lower"]) == [120.5] * 5
    assert "covers 5 of 6" in panel["notes"].iloc[0]
    assert results["board_key"].nunique() == 1


def test_forecasts_of_open_questions_are_stored_with_no_score():
    rows = [{"id": "a", "question": "How many?", "open": True, "resolution_date": "2099-01-31"}]
    Path("f.csv").write_text("id,lower,upper\na,1,2\n")
    result = score("f.csv", write_rows("open.jsonl", rows), "--json").json
    assert (result["forecasts"], result["scored"], result["mlis"]) == (1, 0, None)
    (row,) = load_results("logs").to_dict("records")
    assert (row["status"], row["lower"], row["upper"]) == ("pending", 1, 2)
