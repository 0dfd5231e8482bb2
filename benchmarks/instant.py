"""A model and a search that take no time, so that only the code around them is measured."""

from contextlib import contextmanager
from unittest.mock import patch

import numpy as np
from inspect_ai import eval
from inspect_ai.model import ModelOutput, ModelUsage, get_model

from benchmarks import synthetic
from quantsight_tasks.retrieval.articles import Article
from quantsight_tasks.retrieval.search import Index


def passages(query):
    rng = np.random.default_rng(int(query))
    return [Article(synthetic.text(rng, 10), synthetic.FIRST_DAY) for _ in range(5)]


@contextmanager
def instant_search():
    results = {str(number): passages(number) for number in range(4)}
    with patch.object(Index, "search", lambda _, query, *rest: results.get(query, [])):
        yield results


def run(task, searches, log_dir, **options):
    def reply(messages, *_):
        done = sum(message.role == "tool" for message in messages)
        if done < searches:
            output = ModelOutput.for_tool_call("instant", "search_articles", {"query": str(done)})
        else:
            reasoning = "The series has been steady, so I centre on its last figure. " * 20
            upper = 100 + len(messages[0].text)
            output = ModelOutput.from_content("instant", f"{reasoning}\nLOWER: 5\nUPPER: {upper}")
        output.usage = ModelUsage(input_tokens=1, output_tokens=1, total_tokens=2)
        return output

    model = get_model("mockllm/instant", custom_outputs=reply)
    (log,) = eval(task, model, log_dir=log_dir, display="none", **options)
    assert log.status == "success", log.error
    return log
