"""Whether each question of a bundled set finds its series in the set's corpus."""

import sys
import tempfile
from statistics import fmean

from benchmarks.measuring import Result, report
from quantsight_tasks.questions.sets import load_set
from quantsight_tasks.retrieval.building import build_index
from quantsight_tasks.retrieval.search import Index

SETS = ("world-2025", "world-2026", "open-2025", "open-2026")


def finds_latest_bulletin(index, question, count):
    wanted = f"{question.id.rpartition('.')[0]}.bulletin-1"
    passages = index.search(question.question, question.cutoff, count)
    return any(passage.id == wanted for passage in passages)


def results(names):
    for name in names:
        question_set = load_set(name)
        count, target = (3, 0.97) if name.startswith("world-") else (10, 0.9)
        with tempfile.TemporaryDirectory() as folder:
            build_index([question_set.corpus], folder)
            index = Index(folder)
            share = fmean(finds_latest_bulletin(index, q, count) for q in question_set.questions)
            yield Result(f"Own latest bulletin in the top {count}, {name}", share, ">=", target)


if __name__ == "__main__":
    sys.exit(report(results(sys.argv[1:] or SETS)))
