"""Turns text into vectors, with a local keyless model or any OpenAI-compatible service.

An index names its own service, and may come from a stranger. So a key is sent only to OpenAI, or
to a URL that the user has named in this command or in their environment.
"""

import os
from collections.abc import Sequence
from functools import cache
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict

from quantsight_tasks.defaults import CHUNK_TOKENS, LOCAL_MODEL
from quantsight_tasks.errors import UserError
from quantsight_tasks.retrieval.articles import Article, Chunk, one_line
from quantsight_tasks.retrieval.locations import (
    basic_authorization,
    credentials_in,
    without_credentials,
)

if TYPE_CHECKING:
    from openai import OpenAI
    from tokenizers import Tokenizer

Vectors = NDArray[np.float32]

LOCAL_REVISION = "751bff37182d3f1213fa05d7196b954e230abad9"
LOCAL_WEIGHTS = "onnx/model_quantized.onnx"
LOCAL_WINDOW = 256
# Few texts have more.
_CHARACTERS_PER_TOKEN = 5

MAX_REQUEST_INPUTS = 2048
MAX_REQUEST_TOKENS = 300_000
MAX_QUERY_CHARACTERS = 1000

KEY_VARIABLE = "QUANTSIGHT_EMBEDDER_API_KEY"
URL_VARIABLE = "QUANTSIGHT_EMBEDDER_BASE_URL"
OPENAI_URL = "https://api.openai.com/v1"


class EmbedderSpec(BaseModel):
    """Holds the settings that decide an index's vectors, which the index records."""

    model_config = ConfigDict(frozen=True)

    name: str = LOCAL_MODEL
    dimensions: int | None = None
    base_url: str | None = None
    tokenizer: str | None = None
    chunk_tokens: int = CHUNK_TOKENS

    def without_credentials(self) -> "EmbedderSpec":
        """Return a copy that is safe to print and to store."""
        url = self.base_url and without_credentials(self.base_url)
        return self.model_copy(update={"base_url": url})

    def __str__(self) -> str:
        """Return the options of `index build` that choose this embedder."""
        return " ".join(
            f"--{'embedder' if name == 'name' else name.replace('_', '-')} {value}"
            for name, value in self.without_credentials()
            if name == "name" or value != type(self).model_fields[name].default
        )


class Embedder(Protocol):
    """Says what an index needs from an embedding model.

    `chunk_tokens` is the longest chunk that it reads whole, and `workers` is how many batches it
    can embed at once.
    """

    chunk_tokens: int
    workers: int

    def count_tokens(self, text: str) -> int:
        """Return the number of tokens that the model reads in a text."""

    def embed(self, texts: Sequence[str]) -> Vectors:
        """Return one vector for each text. Called from several threads at once."""


def load_embedder(spec: EmbedderSpec, given_url: str | None = None) -> Embedder:
    """Return the embedder that a spec describes. `given_url` is the user's own `--base-url`."""
    if spec.name.startswith("openai/"):
        return _OpenAIEmbedder(spec, given_url)
    if spec.name != LOCAL_MODEL:
        raise UserError(f"There is no embedder {spec.name}. Use {LOCAL_MODEL} or openai/MODEL.")
    if spec.dimensions or spec.base_url or spec.tokenizer:
        raise UserError("--dimensions, --base-url and --tokenizer need --embedder openai/MODEL.")
    return _load_local(spec)


def split_article(article: Article, embedder: Embedder) -> list[Chunk]:
    """Split at sentence ends into chunks that the embedder reads whole, each under the title."""
    from semantic_text_splitter import TextSplitter

    count_tokens, limit = embedder.count_tokens, embedder.chunk_tokens
    heading = f"{article.title}\n" if article.title else ""
    if count_tokens(heading) > limit // 4:
        heading = ""
    # The splitter would count a short text's tokens several times over.
    whole = Chunk(heading, article.text.strip())
    is_short = 0 < len(whole.text) <= _CHARACTERS_PER_TOKEN * limit
    if is_short and count_tokens(whole.embedded_text) <= limit:
        return [whole]
    splitter = TextSplitter.from_callback(lambda text: count_tokens(heading + text), limit)
    # A line break inside a sentence is no place to split.
    return [
        Chunk(heading, article.text[start : start + len(piece)])
        for start, piece in splitter.chunk_indices(one_line(article.text))
    ]


def hub_file(repository: str, name: str, revision: str | None = None) -> str:
    """Return the path of a file from the Hugging Face hub, downloading it on first use."""
    from huggingface_hub import hf_hub_download

    try:
        return hf_hub_download(repository, name, revision=revision)
    except Exception as error:  # The hub's errors and its HTTP client's share no base class.
        raise UserError(
            f"{name} of {repository} could not be downloaded from the Hugging Face hub. "
            "Check the network and run the command again; the download is needed only once."
        ) from error


class _LocalEmbedder:
    """Embeds with quantized MiniLM, on the user's own CPU.

    It takes one text at a time, because in a batch a text's vector depends on its neighbours.
    """

    def __init__(self, spec: EmbedderSpec) -> None:
        import onnxruntime

        # The model's window also holds its two marker tokens.
        self.chunk_tokens = min(spec.chunk_tokens, LOCAL_WINDOW - 2)
        self.workers = os.cpu_count() or 1
        self._tokenizer = _hub_tokenizer(LOCAL_MODEL, LOCAL_REVISION)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self._session = onnxruntime.InferenceSession(
            hub_file(LOCAL_MODEL, LOCAL_WEIGHTS, LOCAL_REVISION),
            options,
            providers=["CPUExecutionProvider"],
        )

    def count_tokens(self, text: str) -> int:
        """Return the number of tokens in a text, without the model's two marker tokens."""
        return len(self._tokenizer.encode(text, add_special_tokens=False))

    def embed(self, texts: Sequence[str]) -> Vectors:
        """Return one vector of length 1 for each text."""
        return np.stack([self._embed_one(text) for text in texts])

    def _embed_one(self, text: str) -> Vectors:
        # Chunks always fit; only a query can be longer than the window.
        ids = np.array([self._tokenizer.encode(text).ids[:LOCAL_WINDOW]], dtype=np.int64)
        inputs = {
            "input_ids": ids,
            "attention_mask": np.ones_like(ids),
            "token_type_ids": np.zeros_like(ids),
        }
        vector: Vectors = self._session.run(None, inputs)[0][0].mean(axis=0)
        return vector / np.linalg.norm(vector)


_load_local = cache(_LocalEmbedder)


class _OpenAIEmbedder:
    """Embeds with OpenAI's service, or with another that speaks its protocol."""

    workers = 8

    def __init__(self, spec: EmbedderSpec, given_url: str | None) -> None:
        self._spec, self.chunk_tokens = spec, spec.chunk_tokens
        self._trusted_url = _trusted_url(spec.base_url, given_url)

    def count_tokens(self, text: str) -> int:
        """Count by the named tokenizer, or else OpenAI's."""
        if self._spec.tokenizer:
            return len(_hub_tokenizer(self._spec.tokenizer).encode(text))
        import tiktoken

        try:
            return len(tiktoken.get_encoding("cl100k_base").encode_ordinary(text))
        except OSError as error:
            raise UserError(
                "OpenAI's tokenizer could not be downloaded. Check the network, "
                "or name a tokenizer on the Hugging Face hub with --tokenizer."
            ) from error

    def embed(self, texts: Sequence[str]) -> Vectors:
        """Return one vector for each text, in as many requests as the service's limits need."""
        import openai

        size = min(MAX_REQUEST_INPUTS, MAX_REQUEST_TOKENS // self.chunk_tokens)
        client = self._connect()
        vectors = []
        for start in range(0, len(texts), size):
            try:
                reply = client.embeddings.create(
                    model=self._spec.name.removeprefix("openai/"),
                    input=list(texts[start : start + size]),
                    dimensions=self._spec.dimensions or openai.omit,
                )
            except openai.OpenAIError as error:
                raise UserError(
                    f"The embedding service at {client.base_url} failed: {error}\n{self._advice()}"
                ) from error
            vectors += [item.embedding for item in sorted(reply.data, key=lambda item: item.index)]
        return np.array(vectors, dtype=np.float32)

    def _connect(self) -> "OpenAI":
        key = os.environ.get(KEY_VARIABLE) or os.environ.get("OPENAI_API_KEY")
        if not (key or self._spec.base_url):
            raise UserError(f"This embedder needs a key. Set OPENAI_API_KEY or {KEY_VARIABLE}.")
        if self._trusted_url:
            return _client(self._trusted_url, key)
        return _client(self._spec.base_url, None)

    def _advice(self) -> str:
        if not self._trusted_url:
            return (
                "No key was sent, because only the index names that address. If you trust it, "
                f"set {URL_VARIABLE} to it and {KEY_VARIABLE} to its key."
            )
        return (
            f"Check its address and {KEY_VARIABLE} or OPENAI_API_KEY, then run the command again."
        )


@cache
def _hub_tokenizer(repository: str, revision: str | None = None) -> "Tokenizer":
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(hub_file(repository, "tokenizer.json", revision))
    # The default model's file would cut and pad every text to 128 tokens.
    tokenizer.no_truncation()
    tokenizer.no_padding()
    return tokenizer


def _trusted_url(recorded: str | None, given: str | None) -> str | None:
    """Return the service's URL as the user spelt it, or None if only the index names it."""
    named = (given, os.environ.get(URL_VARIABLE), os.environ.get("OPENAI_BASE_URL"), OPENAI_URL)
    for url in filter(None, named):
        if not recorded or _address(url) == _address(recorded):
            return url
    return None


def _address(url: str) -> str:
    return without_credentials(url).rstrip("/")


@cache
def _client(url: str, key: str | None) -> "OpenAI":
    from openai import OpenAI, omit

    client = OpenAI(api_key=key or "none", base_url=without_credentials(url), max_retries=8)
    headers: dict[str, Any] = {}
    if not key:
        # The SDK would add the user's organisation, project and own headers from the environment.
        needed = ("accept", "content-type", "authorization")
        headers = {name: omit for name in client.default_headers if name.lower() not in needed}
        headers["Authorization"] = "Bearer none"
    if credentials := credentials_in(url):
        headers |= basic_authorization(credentials)
    return client.with_options(default_headers=headers)
