"""Defines the metrics that Inspect shows beside a scorer's mean.

They run after the calls are paid for, and in other people's tasks too, so none may fail. Where a
figure can't be given, its metric gives nothing.
"""

import math
import re
from collections import Counter, defaultdict

from inspect_ai.scorer import Metric, SampleScore, Value, metric

from quantsight_tasks.records import DOMAINS
from quantsight_tasks.scores import MAGNITUDES, clustered_mean, magnitude

_SHORT_DOMAINS = {name: short for short, name in DOMAINS.items()}
_MAX_NAME_CHARACTERS = 30


@metric
def clustered_stderr() -> Metric:
    """Compute the standard error by the samples' `cluster`. Below five clusters, show none."""

    def compute(scores: list[SampleScore]) -> Value:
        estimate = clustered_mean(
            [sample.score.as_float() for sample in scores],
            [
                str((sample.sample_metadata or {}).get("cluster", sample.sample_id))
                for sample in scores
            ],
        )
        return {} if math.isnan(estimate.stderr) else {"stderr": estimate.stderr}

    return compute


@metric
def against_reference() -> Metric:
    """Compute the reference forecast's mean on the same questions, and the skill against it.

    Skill is 1 − the run's mean ÷ the reference's, so above 0 is better. Where only 40 questions
    have a reference, both figures are of those, and are named as `skill_on_40`.
    """

    def compute(scores: list[SampleScore]) -> Value:
        compared = [sample for sample in scores if _noted(sample, "reference") is not None]
        own = sum(sample.score.as_float() for sample in compared)
        if not (reference := sum(_noted(sample, "reference") or 0 for sample in compared)):
            return {}
        part = "" if len(compared) == len(scores) else f"_on_{len(compared)}"
        return {f"reference{part}": reference / len(compared), f"skill{part}": 1 - own / reference}

    return compute


@metric
def by_domain() -> Metric:
    """Compute the mean in each domain, or in the eight largest, so that a screen holds them."""

    def compute(scores: list[SampleScore]) -> Value:
        domains = [str((one.sample_metadata or {}).get("domain") or "none") for one in scores]
        sizes = Counter(domains)
        largest = sorted(sizes, key=lambda domain: (-sizes[domain], domain))[: len(DOMAINS)]
        names: dict[str, str] = {}
        for domain in largest:
            # The console takes brackets for markup, and fails on some.
            name = re.sub(r"[\W_]+", "_", _SHORT_DOMAINS.get(domain, domain))
            name = f"in_{name[:_MAX_NAME_CHARACTERS]}"
            names[domain] = f"{name}_{len(names) + 1}" if name in names.values() else name
        return _means(scores, [names.get(domain) for domain in domains], sorted(names.values()))

    return compute


@metric
def by_size() -> Metric:
    """Compute the mean in each of the paper's bands of the outcome's size."""

    def compute(scores: list[SampleScore]) -> Value:
        truths = (_noted(sample, "truth") for sample in scores)
        bands = [None if truth is None else f"size_{magnitude(truth)}" for truth in truths]
        return _means(scores, bands, [f"size_{band}" for band in MAGNITUDES])

    return compute


def marks_our_scorer(logged_metrics: object) -> bool:
    """Return whether these are of a scorer of ours. Other evals may well have a `coverage` too."""
    return "clustered_stderr" in str(logged_metrics)


def _noted(sample: SampleScore, name: str) -> float | None:
    value = (sample.score.metadata or {}).get(name)
    return value if isinstance(value, int | float) else None


def _means(scores: list[SampleScore], groups: list[str | None], shown: list[str]) -> Value:
    """Return the means of the `shown` groups, in that order. A lone group adds nothing."""
    # Inspect's `grouped` would need a copy of each score, and this runs again every second.
    values = defaultdict(list)
    for sample, group in zip(scores, groups, strict=True):
        values[group].append(sample.score.as_float())
    if len(values) < 2:
        return {}
    return {name: sum(values[name]) / len(values[name]) for name in shown if name in values}
