"""Works out what a model's tokens cost in US dollars, from the prices in genai-prices.

A price is Inspect's `ModelCost`. Inspect is imported late, since `--help` loads this module.
"""

import math
from collections.abc import Iterable, Mapping
from datetime import UTC, date, datetime, time
from functools import cache
from typing import TYPE_CHECKING

from quantsight_tasks.errors import UserError

if TYPE_CHECKING:
    from inspect_ai.model import ModelCost, ModelUsage

# The rule of thumb behind every estimate of tokens.
CHARACTERS_PER_TOKEN = 4
# Inspect's names for providers that genai-prices spells otherwise.
_PROVIDERS = {"grok": "x-ai", "bedrock": "aws", "azureai": "azure", "vertex": "google"}

Prices = Mapping[str, "ModelCost"]


def price_of(
    model: str, overrides: Prices | None = None, day: date | None = None
) -> "ModelCost | None":
    """Return a model's price on a day (today by default), or None where it is unknown."""
    if overrides and model in overrides:
        return overrides[model]
    if (rates := _listed_rates(model, day or date.today())) is None:
        return None
    price = flat_price(rates.get("input_mtok", 0), rates.get("output_mtok", 0))
    price.input_cache_read = rates.get("cache_read_mtok", price.input)
    price.input_cache_write = rates.get("cache_write_mtok", price.input)
    return price


def dollars_for(
    price: "ModelCost", input: float, output: float, cache_read: float = 0, cache_write: float = 0
) -> float:
    """Return the cost of tokens. `input` leaves out cached ones, and `output` has reasoning."""
    fresh = price.input * input + price.output * output
    return (
        fresh + price.input_cache_read * cache_read + price.input_cache_write * cache_write
    ) / 1e6


def cost_of(
    model: str, usage: "ModelUsage", overrides: Prices | None = None, day: date | None = None
) -> float | None:
    """Return the dollars for what calls to a model used, or None where its price is unknown."""
    if usage.total_cost is not None and model not in (overrides or {}):
        return usage.total_cost
    if not (price := price_of(model, overrides, day)):
        return None
    cached = usage.input_tokens_cache_read or 0, usage.input_tokens_cache_write or 0
    return dollars_for(price, usage.input_tokens, tokens_of(usage)[1], *cached)


def tokens_of(usage: "ModelUsage") -> tuple[int, int]:
    """Return the tokens that were read, whether cached or not, and those that were written."""
    read = usage.input_tokens
    read += (usage.input_tokens_cache_read or 0) + (usage.input_tokens_cache_write or 0)
    # Some providers count reasoning only in the total.
    return read, max(usage.output_tokens, usage.total_tokens - read)


def parse_prices(options: Iterable[str] | None) -> Prices:
    """Read `--price MODEL=IN,OUT` options, in dollars for a million tokens.

    >>> dollars_for(parse_prices(["my/model=2.5,15"])["my/model"], 1_000_000, 100_000)
    4.0
    """
    prices = {}
    for option in options or []:
        model, _, rates = option.rpartition("=")
        try:
            input_rate, output_rate = (float(rate.strip(" $")) for rate in rates.split(","))
        except ValueError:
            input_rate = output_rate = math.nan
        if not (model and 0 <= input_rate < math.inf and 0 <= output_rate < math.inf):
            raise UserError(
                f"--price is {option!r}. Give dollars for a million input and output tokens, "
                "as in --price my/model=2.5,15."
            )
        prices[model.strip()] = flat_price(input_rate, output_rate)
    return prices


def flat_price(input: float, output: float) -> "ModelCost":
    """Return a price, in dollars for a million tokens, that has no discount for cached ones."""
    from inspect_ai.model import ModelCost

    return ModelCost(input=input, output=output, input_cache_read=input, input_cache_write=input)


def is_listed(model: str) -> bool:
    """Return whether a model's price is known without being given. It does not import Inspect."""
    return _listed_rates(model, date.today()) is not None


@cache
def _listed_rates(model: str, day: date) -> dict[str, float] | None:
    """Return the rates for short prompts, since a sample's usage is a sum and not one prompt."""
    from genai_prices import Usage, calc_price

    provider, _, name = model.partition("/")
    if provider == "quantsight":
        return {}
    host, _, hosted_name = name.partition("/")
    if provider == "openai-api" or (provider != "openrouter" and host in ("azure", *_PROVIDERS)):
        provider, name = host, hosted_name
    provider, noon = _PROVIDERS.get(provider, provider), datetime.combine(day, time(12), UTC)
    try:
        found = calc_price(Usage(), name, provider_id=provider, genai_request_timestamp=noon)
    except LookupError:
        return None
    keys = ("input_mtok", "output_mtok", "cache_read_mtok", "cache_write_mtok")
    rates = {key: getattr(found.model_price, key) for key in keys}
    return {key: float(getattr(one, "base", one)) for key, one in rates.items() if one is not None}
