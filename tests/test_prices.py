"""Tokens cost what genai-prices lists, without its fees and surcharges."""

from datetime import UTC, datetime

import pytest
from genai_prices import Usage, calc_price
from inspect_ai.model import ModelUsage

from quantsight_tasks.prices import cost_of, is_listed

NOON = datetime(2026, 6, 1, 12, tzinfo=UTC)


def listed(model, **tokens):
    provider, _, name = model.partition("/")
    found = calc_price(Usage(**tokens), name, provider_id=provider, genai_request_timestamp=NOON)
    return float(found.total_price)


def ours(model, **tokens):
    return cost_of(model, ModelUsage(**tokens), day=NOON.date())


@pytest.mark.parametrize("model", ["anthropic/claude-sonnet-4-5", "openai/gpt-4", "openai/gpt-5.4"])
def test_a_call_costs_what_is_listed_whichever_tokens_have_a_rate_of_their_own(model):
    cached = {"input_tokens_cache_read": 4000, "input_tokens_cache_write": 2000}
    theirs = {"cache_read_tokens": 4000, "cache_write_tokens": 2000}
    assert ours(model, input_tokens=1000, output_tokens=500, **cached) == pytest.approx(
        listed(model, input_tokens=7000, output_tokens=500, **theirs)
    )


def test_many_short_prompts_are_not_priced_as_one_long_one():
    model = "google/gemini-2.5-pro"
    short = 1000 * listed(model, input_tokens=1000)
    assert ours(model, input_tokens=10**6) == pytest.approx(short)
    assert short < listed(model, input_tokens=10**6)


def test_a_fee_for_each_request_is_not_taken_for_a_token_price():
    more, fewer = (listed("perplexity/sonar", input_tokens=count) for count in (2000, 1000))
    assert ours("perplexity/sonar", input_tokens=1000) == pytest.approx(more - fewer)


def test_the_baseline_is_free_and_an_unknown_model_has_no_price():
    models = ("quantsight/baseline", "my/model")
    assert [(is_listed(one), ours(one, input_tokens=9)) for one in models] == [
        (True, 0),
        (False, None),
    ]
