"""The bundled corpora: how long the first build takes, and whether a question finds its series."""

import sys
import tempfile
from statistics import fmean

from benchmarks.measuring import Result, report, seconds
from quantsight_tasks.questions.sets import bundled_names, load_set
from quantsight_tasks.retrieval.building import build_index
from quantsight_tasks.retrieval.search import Index


def finds_latest_bulletin(index, question):
    wanted = f"{question.id.rpartition('.')[0]}.bulletin-1"
    return any(found.id == wanted for found in index.search(question.question, question.cutoff, 10))


def results():
    for name in bundled_names():
        question_set = load_set(name)
        with tempfile.TemporaryDirectory() as folder:
            build = seconds(build_index, [question_set.corpus], folder)
            yield Result(f"Seconds to build the index of {name}", build, "<=", 90)
            index = Index(folder)
            share = fmean(finds_latest_bulletin(index, q) for q in question_set.questions)
            yield Result(f"Own latest bulletin in the top 10, {name}", share, ">=", 0.9)


if __name__ == "__main__":
    sys.exit(report(results()))
