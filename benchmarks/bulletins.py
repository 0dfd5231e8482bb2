"""Whether each question of a bundled set finds its series in the set's corpus."""

import sys
import tempfile
from statistics import fmean

from benchmarks.measuring import Result, report
from quantsight_tasks.questions import load_set, recommended_names
from quantsight_tasks.retrieval.building import build_index
from quantsight_tasks.retrieval.search import Index

COUNT = 3


def finds_latest_bulletin(index, question):
    wanted = f"{question.series}.bulletin-1"
    passages = index.search(question.question, question.cutoff, COUNT)
    return any(passage.id == wanted for passage in passages)


def results(names):
    for name in names:
        question_set = load_set(name)
        with tempfile.TemporaryDirectory() as folder:
            build_index([question_set.corpus], folder)
            index = Index(folder)
            share = fmean(finds_latest_bulletin(index, q) for q in question_set.questions)
            yield Result(f"Own latest bulletin in the top {COUNT}, {name}", share, ">=", 0.97)


if __name__ == "__main__":
    sys.exit(report(results(sys.argv[1:] or recommended_names())))
