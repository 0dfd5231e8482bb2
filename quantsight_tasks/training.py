"""Provides a reward for training a model on the score, and prompts in TRL's format."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from quantsight_tasks.defaults import DEFAULT_CONFIDENCE
from quantsight_tasks.errors import UserError
from quantsight_tasks.guards.arguments import check_quantile_setting
from quantsight_tasks.prompts import Setting, question_prompt
from quantsight_tasks.records import Forecast, Question
from quantsight_tasks.replies.intervals import read_marked_interval, read_quantiles
from quantsight_tasks.scores import score

__all__ = ["LOWEST_REWARD", "reward", "training_rows", "trl_reward"]

LOWEST_REWARD = 0.0
# Up to this score the reward is a straight line, so it is as proper as the score.
LINEAR_UP_TO = 100.0

Completion = str | Sequence[Mapping[str, Any]]


def reward(
    reply: str,
    question: Question,
    confidence: float = DEFAULT_CONFIDENCE,
    *,
    quantiles: bool = False,
) -> float:
    r"""Return a reward from 0 to 1 for a reply. Higher is better, and only no answer gets 0.

    With s the scaled MLIS, or the MLIS where the question has no reference, the reward is
    1 − s/200 up to s = 100, and 50/s beyond.

    Args:
        reply: The model's text. Only a marked answer counts, such as LOWER and UPPER lines.
        question: A question that has an answer.
        confidence: The level that the prompt asked for.
        quantiles: Whether it asked for nine quantiles. Then s is the scaled WIS, or the WIS.

    >>> question = Question(id="a", question="How many?", answer=150, cluster="a")
    >>> replies = ["LOWER: 100\nUPPER: 200", "LOWER: 10\nUPPER: 20", "I can't say."]
    >>> [round(reward(reply, question), 3) for reply in replies]
    [0.997, 0.795, 0.0]
    """
    _check_scorable(question, confidence, quantiles)
    try:
        if quantiles:
            forecast = Forecast.of_nine(read_quantiles(reply, question.unit))
        else:
            interval = read_marked_interval(reply, question.unit, confidence)
            forecast = Forecast.of_interval(interval, confidence)
    except ValueError:
        return LOWEST_REWARD
    scores = score(forecast, question)
    plain, scaled = (
        (scores.wis, scores.scaled_wis) if quantiles else (scores.mlis, scores.scaled_mlis)
    )
    loss = plain if math.isnan(scaled) else scaled
    if loss <= LINEAR_UP_TO:
        return 1 - loss / (2 * LINEAR_UP_TO)
    return LINEAR_UP_TO / (2 * loss)


def training_rows(
    questions: Iterable[Question],
    *,
    confidence: float = DEFAULT_CONFIDENCE,
    with_background: bool = True,
    quantiles: bool = False,
) -> Iterator[dict[str, Any]]:
    """Yield a row for each question: a chat prompt, and the columns that `trl_reward` reads.

    No column is ever null, so that the `datasets` library finds one type for each.

    Args:
        questions: Questions that have answers.
        confidence: The level that the prompt asks for.
        with_background: Whether to use the prompt of the `context` task, or that of `zero_shot`.
        quantiles: Whether to ask for nine quantiles. The rows then have a column that says so.

    >>> (row,) = training_rows([Question(id="a", question="How many?", answer=150, cluster="a")])
    >>> row["prompt"][0]["role"], row["answer"], row["has_reference"]
    ('user', 150.0, False)
    """
    setting = Setting(
        confidence, state_confidence=True, with_background=with_background, quantiles=quantiles
    )
    for question in questions:
        _check_scorable(question, confidence, quantiles)
        yield {
            "prompt": [{"role": "user", "content": question_prompt(question, setting)}],
            "id": question.id,
            "answer": question.answer,
            "unit": question.unit,
            "log_floor": question.log_floor,
            "confidence": confidence,
            "has_reference": None not in (question.reference_lower, question.reference_upper),
            "reference_lower": question.reference_lower or 0.0,
            "reference_upper": question.reference_upper or 0.0,
            **({"quantiles": True} if quantiles else {}),
        }


def trl_reward(completions: Sequence[Completion], **columns: Any) -> list[float]:
    r"""Return the `reward` of each completion. Pass this as `reward_funcs` to `GRPOTrainer`.

    Args:
        completions: Texts, or lists of chat messages whose last one holds the answer.
        **columns: The columns of `training_rows`, each as a list. Other arguments are ignored.

    >>> (row,) = training_rows([Question(id="a", question="How many?", answer=150, cluster="a")])
    >>> trl_reward(["LOWER: 150\nUPPER: 150"], **{name: [cell] for name, cell in row.items()})
    [1.0]
    """
    kinds = columns.get("quantiles", [False] * len(completions))
    try:
        return [
            reward(
                _text(completion),
                _question(columns, row),
                columns["confidence"][row],
                quantiles=bool(kinds[row]),
            )
            for row, completion in enumerate(completions)
        ]
    except KeyError as missing:
        raise UserError(
            f"The dataset has no column {missing}. Make it with `quantsight questions export "
            "--format trl`, and keep all its columns."
        ) from None


def _check_scorable(question: Question, confidence: float, quantiles: bool) -> None:
    if quantiles:
        check_quantile_setting(confidence, state_confidence=True)
    if question.answer is None:
        raise UserError(f"The question {question.id} is open. Training needs its answer.")
    if not 0 < confidence < 1:
        raise UserError(f"confidence must be between 0 and 1, such as 0.9, not {confidence}.")


def _question(columns: Mapping[str, Any], row: int) -> Question:
    names = ["answer", "unit", "log_floor"]
    if columns["has_reference"][row]:
        names += ["reference_lower", "reference_upper"]
    fields = {name: columns[name][row] for name in names}
    return Question(id=str(columns["id"][row]), question="", cluster="", **fields)


def _text(completion: Completion) -> str:
    if isinstance(completion, str):
        return completion
    last = completion[-1] if completion else {}
    if last.get("role") != "assistant" or last.get("tool_calls"):
        return ""
    content = last.get("content") or ""
    return content if isinstance(content, str) else "".join(p.get("text", "") for p in content)
