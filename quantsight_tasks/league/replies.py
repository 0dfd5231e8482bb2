"""Keeps an unfinished entrant's replies in the league's folder, so that any copy can go on."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, cast

from inspect_ai.model import CachePolicy, ChatMessage, ModelOutput
from inspect_ai.solver import Generate, Solver, TaskState
from pydantic import TypeAdapter

from quantsight_tasks.files.writing import write_bytes
from quantsight_tasks.hashing import text_hash

_CACHE_VARIABLE = "INSPECT_CACHE_DIR"
_MESSAGES = TypeAdapter(list[ChatMessage])


@contextmanager
def cache_in(folder: Path) -> Iterator[CachePolicy]:
    """Put Inspect's cache in a folder. It stores each reply whole, as JSON, as the call ends."""
    before, os.environ[_CACHE_VARIABLE] = os.environ.get(_CACHE_VARIABLE), str(folder)
    try:
        yield CachePolicy(expiry=None)
    finally:
        del os.environ[_CACHE_VARIABLE]
        if before is not None:
            os.environ[_CACHE_VARIABLE] = before


def keeping_the_rest(inner: Solver, folder: Path) -> Solver:
    """Return a solver that keeps what Inspect's cache doesn't: refusals, and what searches found.

    The cache knows a call by its messages, and another index, or the web, may find other passages.
    """

    async def solve(state: TaskState, generate: Generate) -> TaskState:
        async def kept(state: TaskState, *arguments: Any, **options: Any) -> TaskState:
            asked = [str(state.model), *(message.text for message in state.messages)]
            refusal = folder / f"{text_hash(repr(asked))}.refusal"
            with suppress(FileNotFoundError, ValueError):
                state.output = ModelOutput.model_validate_json(refusal.read_bytes())
                state.messages.append(state.output.message)
                return state
            first_result = len(state.messages) + 1
            state = await generate(state, *arguments, **options)
            if results := state.messages[first_result:]:
                found = folder / f"{text_hash(repr([asked, state.output.message.id]))}.found"
                try:
                    results = _MESSAGES.validate_json(found.read_bytes())
                except (FileNotFoundError, ValueError):
                    write_bytes(found, _MESSAGES.dump_json(results))
                state.messages = [*state.messages[:first_result], *results]
            elif state.output.stop_reason == "content_filter":
                write_bytes(refusal, state.output.model_dump_json().encode())
            return state

        return await inner(state, cast(Generate, kept))

    return solve
