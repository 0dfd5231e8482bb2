"""Works out what a model's tokens cost in US dollars, from the prices in genai-prices."""

import math
from collections.abc import Iterable, Mapping
from datetime import UTC, date, datetime, time
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

from quantsight_tasks.errors import UserError

if TYPE_CHECKING:
    from inspect_ai.model import ModelUsage

MILLION = 1_000_000
# The rule of thumb behind every estimate of tokens.
CHARACTERS_PER_TOKEN = 4

# Inspect's names for providers that genai-prices spells otherwise.
_PROVIDERS = {"grok": "x-ai", "bedrock": "aws", "azureai": "azure", "vertex": "google"}
# Small enough to stay below every provider's surcharge for long prompts.
_PROBE_TOKENS = 1000


class Price(NamedTuple):
    """Holds the dollars for a million tokens of each kind. Output includes reasoning."""

    input: float
    output: float
    cache_read: float
    cache_write: float

    @classmethod
    def without_discount(cls, input: float, output: float) -> "Price":
        """Return a price at which cached tokens cost as much as any input."""
        return cls(input, output, input, input)

    def dollars(
        self, input: float, output: float, cache_read: float = 0, cache_write: float = 0
    ) -> float:
        """Return the cost of these numbers of tokens. `input` leaves out cached tokens."""
        counts = (input, output, cache_read, cache_write)
        return sum(rate * count for rate, count in zip(self, counts, strict=True)) / MILLION


Prices = Mapping[str, Price]


def price_of(model: str, overrides: Prices | None = None, day: date | None = None) -> Price | None:
    """Return a model's price on a day (today by default), or None where it is unknown."""
    if overrides and model in overrides:
        return overrides[model]
    if model.startswith("quantsight/"):
        return Price(0, 0, 0, 0)
    return _listed_price(model, day or date.today())


def cost_of(
    model: str, usage: "ModelUsage", overrides: Prices | None = None, day: date | None = None
) -> float | None:
    """Return the dollars for what calls to a model used, or None where its price is unknown."""
    if usage.total_cost is not None and model not in (overrides or {}):
        return usage.total_cost
    price = price_of(model, overrides, day)
    cached = usage.input_tokens_cache_read or 0, usage.input_tokens_cache_write or 0
    return price.dollars(usage.input_tokens, tokens_of(usage)[1], *cached) if price else None


def tokens_of(usage: "ModelUsage") -> tuple[int, int]:
    """Return the tokens that were read, whether cached or not, and those that were written."""
    read = usage.input_tokens
    read += (usage.input_tokens_cache_read or 0) + (usage.input_tokens_cache_write or 0)
    # Some providers count reasoning only in the total.
    return read, max(usage.output_tokens, usage.total_tokens - read)


def parse_prices(options: Iterable[str] | None) -> dict[str, Price]:
    """Read `--price MODEL=IN,OUT` options, in dollars for a million tokens.

    >>> parse_prices(["my/model=2.5,15"])["my/model"].dollars(1_000_000, 100_000)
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
        prices[model.strip()] = Price.without_discount(input_rate, output_rate)
    return prices


@cache
def _listed_price(model: str, day: date) -> Price | None:
    from genai_prices import Usage, calc_price

    provider, _, name = model.partition("/")
    host, _, hosted_name = name.partition("/")
    if provider == "openai-api" or (provider != "openrouter" and host in ("azure", *_PROVIDERS)):
        provider, name = host, hosted_name
    # The first finds any fee for a request, which the others include.
    probes = (
        Usage(),
        Usage(input_tokens=_PROBE_TOKENS),
        Usage(output_tokens=_PROBE_TOKENS),
        Usage(input_tokens=_PROBE_TOKENS, cache_read_tokens=_PROBE_TOKENS),
        Usage(input_tokens=_PROBE_TOKENS, cache_write_tokens=_PROBE_TOKENS),
    )
    try:
        fee, *costs = [
            calc_price(
                usage,
                name,
                provider_id=_PROVIDERS.get(provider, provider),
                genai_request_timestamp=datetime.combine(day, time(12), UTC),
            ).total_price
            for usage in probes
        ]
    except LookupError:
        return None
    return Price(*(float((cost - fee) * MILLION / _PROBE_TOKENS) for cost in costs))
