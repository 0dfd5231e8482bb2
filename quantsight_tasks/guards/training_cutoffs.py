"""Looks up when a model's training data ends, by Inspect's exact name for it: `str(model)`."""

import re
import tomllib
from datetime import date
from functools import cache
from pathlib import Path
from typing import Any

from quantsight_tasks.files.dates import month_end

# Parts of a model's name that say who made it or who serves it. After any other prefix, such as
# hf/someone/, a familiar name may belong to a quite different model.
MAKERS_AND_HOSTS = frozenset(
    {"anthropic", "openai", "google", "grok", "x-ai"}
    | {"openrouter", "azure", "azureai", "bedrock", "vertex"}
)
# Hosts that run a maker's models themselves, and retire them on days of their own.
_OWN_SCHEDULE = frozenset({"azure", "azureai", "bedrock", "vertex"})
# OpenRouter's suffixes choose a price, a host or a mode for the same weights.
_OPENROUTER_SUFFIXES = re.compile(r"(:(free|nitro|floor|exacto|extended|thinking|online))+$")
_BEDROCK_ID = re.compile(r"(?:[a-z-]+\.)?anthropic\.(.+?)(?:-v1(?::0)?)?")
_SNAPSHOT = re.compile(r"[-@](\d{4}-\d\d-\d\d|\d\d-(\d\d|\d{4})|\d{8}|\d{3,4})$")
_WEB_SEARCH = re.compile(r":online\b|[-/](search|deep-research)\b|/sonar\b|groq/compound\b")


@cache
def training_cutoff(model_name: str) -> date | None:
    """Return the last day of a model's training data, or None where it is not known for sure.

    Only `training_cutoffs.toml` counts: Inspect's own list can be over a year early. A name that
    only resembles a listed one has no date. A cutoff counts to the last day of its month.

    >>> training_cutoff("openrouter/anthropic/claude-sonnet-4.6")
    datetime.date(2026, 1, 31)
    >>> training_cutoff("openai/gpt-5.8") is None
    True
    """
    prefixes, name = _split(model_name)
    if MAKERS_AND_HOSTS.issuperset(prefixes):
        for entry in _table()["published"]:
            for month, names in entry["months"].items():
                if _key(name) in names:
                    return month_end(*map(int, month.split("-")))
    return None


def searches_the_web(model_name: str) -> bool:
    """Return whether the name is that of a model which can search the web without being asked.

    >>> searches_the_web("openrouter/openai/gpt-5.4:online")
    True
    """
    return bool(_WEB_SEARCH.search(model_name.lower()))


@cache
def rerouted_to(model_name: str, day: date) -> str | None:
    """Return the model that answers to a name on a day, or None where that is in doubt.

    >>> [rerouted_to("grok/grok-3", date(2026, 5, day)) for day in (14, 15)]
    ['grok/grok-3', 'grok-4.3']
    """
    prefixes, name = _split(model_name)
    if _OWN_SCHEDULE.isdisjoint(prefixes):
        for entry in _table()["rerouted"]:
            if entry["since"] <= day and _key(name).removesuffix("-latest") in entry["names"]:
                return rerouted_to(entry["to"], day) if "to" in entry else None
    return model_name


@cache
def is_same_model(requested: str, replied: str) -> bool:
    """Return whether a reply's name is only another spelling, or a snapshot, of the requested one.

    >>> is_same_model("openrouter/anthropic/claude-opus-4.6", "anthropic/claude-4.6-opus-20260205")
    True
    >>> is_same_model("openai/gpt-5.4", "gpt-4.5")
    False
    """

    def spelling(name: str) -> tuple[list[str], list[str]]:
        return sorted(re.findall("[a-z]+", name)), re.findall(r"\d+", name)

    name = _split(replied)[1]
    return spelling(_split(requested)[1]) in (spelling(name), spelling(_SNAPSHOT.sub("", name)))


def _split(model_name: str) -> tuple[list[str], str]:
    """Return a name's prefixes, and the name by which the model's maker knows it."""
    *prefixes, name = _OPENROUTER_SUFFIXES.sub("", model_name.lower()).split("/")
    bedrock_id = _BEDROCK_ID.fullmatch(name)
    return prefixes, bedrock_id[1] if bedrock_id else name


def _key(name: str) -> str:
    return re.sub("[.@]", "-", name)


@cache
def _table() -> dict[str, Any]:
    return tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
