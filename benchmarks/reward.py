"""The CPU time of the training reward on 2,000 characters, beside that of tokenizing them."""

import sys
import time
from functools import partial

from benchmarks.measuring import Result, report
from quantsight_tasks import Question
from quantsight_tasks.retrieval.embedders import EmbedderSpec, load_embedder
from quantsight_tasks.training import reward

CALLS = 1000
QUESTION = Question(
    id="ships",
    question="How many ships will dock?",
    answer=1500,
    unit="ships",
    cluster="ships",
    reference_lower=1000,
    reference_upper=2000,
)
PROSE = "Last year's count was 1,420, a little lower than usual. Up to 5% more may come. "
MARKDOWN = "- **Trend:** up 3–5% (about $1.2 million), so \\(x \\approx 1{,}450\\) if it holds.\n"
ANSWER = "\n\nLOWER: 1,200\nUPPER: 1,800\n\n"
# What fills each reply, what it holds besides, and whether that has an answer.
REPLIES = {
    "prose": (PROSE, "{}" + ANSWER, True),
    "Markdown and LaTeX": (MARKDOWN, "{}\n**LOWER:** 1.2 thousand\n**UPPER:** 1,800 ships", True),
    "a reasoning block": (PROSE, "<think>{}</think>" + ANSWER, True),
    "the answer first": (PROSE, ANSWER + "{}", True),
    "percentiles": (PROSE, "{}\nPercentile 5: 1200\nPercentile 95: 1800", True),
    "no answer": (PROSE, "{}", False),
}


def cpu_seconds(action, replies):
    start = time.process_time()
    for reply in replies:
        action(reply)
    return time.process_time() - start


def results():
    actions = (partial(reward, question=QUESTION), load_embedder(EmbedderSpec()).count_tokens)
    for kind, (filler, template, has_answer) in REPLIES.items():
        replies = [template.format(f"{call} {filler * 30}"[:2000]) for call in range(CALLS)]
        assert all((reward(reply, QUESTION) > 0) == has_answer for reply in replies)
        turns = [[cpu_seconds(action, replies) for action in actions] for _ in range(3)]
        ours, tokenizing = map(min, zip(*turns, strict=True))
        detail = f"{CALLS / ours:,.0f} a second, on {kind}"
        yield Result("Time of a reward, times tokenizing", ours / tokenizing, "<=", 0.4, detail)


if __name__ == "__main__":
    sys.exit(report(results()))
