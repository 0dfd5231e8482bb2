from datetime import date

import pytest
from inspect_ai.model import ModelInfo, set_model_info

from quantsight_tasks.guards.training_cutoffs import searches_the_web, training_cutoff


@pytest.mark.parametrize(
    ("name", "cutoff"),
    [
        ("anthropic/claude-sonnet-4-6", "2026-01-31"),
        ("anthropic/claude-opus-4-6", "2025-08-31"),
        ("openrouter/anthropic/claude-opus-4.7", "2026-01-31"),
        ("openrouter/anthropic/claude-opus-4", "2025-03-31"),
        ("openrouter/anthropic/claude-3.7-sonnet:thinking", "2024-11-30"),
        ("anthropic/vertex/claude-haiku-4-5@20251001", "2025-07-31"),
        ("anthropic/bedrock/us.anthropic.claude-sonnet-4-5-20250929-v1:0", "2025-07-31"),
        ("bedrock/global.anthropic.claude-opus-4-6-v1", "2025-08-31"),
        ("openai/gpt-5", "2024-09-30"),
        ("openai/gpt-5-mini", "2024-05-31"),
        ("openai/o3", "2024-06-30"),
        ("openai/gpt-5.4-2026-03-05", "2025-08-31"),
        ("openai/azure/GPT-5.4", "2025-08-31"),
        ("openrouter/openai/gpt-5.4:nitro", "2025-08-31"),
        ("google/vertex/gemini-3.1-pro-preview", "2025-01-31"),
        ("google/gemini-3.5-flash-lite", "2026-03-31"),
        ("openrouter/x-ai/grok-4", "2024-11-30"),
    ],
)
def test_an_exact_name_or_alias_has_its_published_cutoff(name, cutoff):
    assert training_cutoff(name) == date.fromisoformat(cutoff)


@pytest.mark.parametrize(
    "name",
    [
        "openai/gpt-5.8",
        "openai/gpt-5.41",
        "openai/gpt-5-v2",
        "openai/gpt-5.4-2026-12-01",
        "openai/gpt-5.3",
        "openai/new-gpt-5.4",
        "openai/ft:gpt-4.1-2025-04-14:acme::abc",
        "openai/gpt-4o-latest",
        "openrouter/anthropic/claude-opus-4.9",
        "anthropic/claude-sonnet-4-5-20261201",
        "anthropic/claude-2.1",
        "bedrock/anthropic.claude-opus-4-6-v2:0",
        "google/gemini-2.5-pro-next",
        "deepseek/deepseek-chat",
        "hf/someone/gpt-5",
        "ollama/claude-opus-4",
        "mockllm/model",
        "openai/",
        "",
    ],
)
def test_a_name_that_only_resembles_a_known_one_has_no_cutoff(name):
    assert training_cutoff(name) is None


def test_inspects_list_gives_no_date():
    set_model_info("openai/gpt-in-house", ModelInfo(knowledge_cutoff_date=date(2024, 2, 1)))
    assert training_cutoff("openai/gpt-in-house") is None
    assert training_cutoff("openai/gpt-3.5-turbo-0613") is None


@pytest.mark.parametrize(
    ("name", "searches"),
    [
        ("openrouter/openai/gpt-5.4:online", True),
        ("openrouter/openai/gpt-oss-20b:online:free", True),
        ("openai/gpt-4o-search-preview", True),
        ("openai/gpt-5-search-api", True),
        ("openai/o3-deep-research", True),
        ("perplexity/sonar", True),
        ("openrouter/perplexity/sonar-pro", True),
        ("groq/groq/compound-mini", True),
        ("openai/gpt-5.4", False),
        ("together/NousResearch/Nous-Hermes-2-Mixtral-8x7B-DPO", False),
        ("hf/acme/my-research-model", False),
    ],
)
def test_models_that_search_the_web_are_told_by_name(name, searches):
    assert searches_the_web(name) is searches
