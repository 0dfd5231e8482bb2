"""Text to vectors: a local keyless model, or any OpenAI-compatible service."""

import os
from collections.abc import Callable, Sequence
from functools import cache, cached_property
from typing import TYPE_CHECKING, Protocol

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict

from quantsight_tasks.errors import UserError

if TYPE_CHECKING:
    from openai import OpenAI
    from tokenizers import Tokenizer

Vectors = NDArray[np.float32]

LOCAL_MODEL = "Xenova/all-MiniLM-L6-v2"
LOCAL_REVISION = "751bff37182d3f1213fa05d7196b954e230abad9"
LOCAL_WINDOW = 256
CHUNK_TOKENS = 512

MAX_REQUEST_INPUTS = 2048
MAX_REQUEST_TOKENS = 300_000
MAX_QUERY_CHARACTERS = 1000


class EmbedderSpec(BaseModel):
    """All that decides an index's vectors. The index records it."""

    model_config = ConfigDict(frozen=True)

    name: str = LOCAL_MODEL
    dimensions: int | None = None
    base_url: str | None = None
    tokenizer: str | None = None
    chunk_tokens: int = CHUNK_TOKENS

    def __str__(self) -> str:
        return " ".join(
            f"--{'embedder' if name == 'name' else name.replace('_', '-')} {value}"
            for name, value in self
            if name == "name" or value != type(self).model_fields[name].default
        )


class Embedder(Protocol):
    chunk_tokens: int
    workers: int

    def count_tokens(self, text: str) -> int: ...

    def embed(self, texts: Sequence[str]) -> Vectors:
        """One vector for each text. Called from several threads at once."""
        ...


@cache
def load_embedder(spec: EmbedderSpec) -> Embedder:
    if spec.name.startswith("openai/"):
        return OpenAIEmbedder(spec)
    if spec.name != LOCAL_MODEL:
        raise UserError(f"There is no embedder {spec.name}. Use {LOCAL_MODEL} or openai/MODEL.")
    if spec.dimensions or spec.base_url or spec.tokenizer:
        raise UserError("--dimensions, --base-url and --tokenizer need --embedder openai/MODEL.")
    return LocalEmbedder(spec)


class LocalEmbedder:
    """Quantized MiniLM, one text at a time: in a batch, its vectors depend on their neighbours."""

    def __init__(self, spec: EmbedderSpec) -> None:
        import onnxruntime

        # The model's window also holds its two marker tokens.
        self.chunk_tokens = min(spec.chunk_tokens, LOCAL_WINDOW - 2)
        self.workers = os.cpu_count() or 1
        self._tokenizer = _hub_tokenizer(LOCAL_MODEL, LOCAL_REVISION)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self._session = onnxruntime.InferenceSession(
            hub_file(LOCAL_MODEL, "onnx/model_quantized.onnx", LOCAL_REVISION),
            options,
            providers=["CPUExecutionProvider"],
        )

    def count_tokens(self, text: str) -> int:
        return len(self._tokenizer.encode(text, add_special_tokens=False))

    def embed(self, texts: Sequence[str]) -> Vectors:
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


class OpenAIEmbedder:
    workers = 8

    def __init__(self, spec: EmbedderSpec) -> None:
        self._spec = spec
        self.chunk_tokens = spec.chunk_tokens

    def count_tokens(self, text: str) -> int:
        return self._count(text)

    def embed(self, texts: Sequence[str]) -> Vectors:
        import openai

        size = min(MAX_REQUEST_INPUTS, MAX_REQUEST_TOKENS // self.chunk_tokens)
        vectors = []
        for start in range(0, len(texts), size):
            try:
                reply = self._client.embeddings.create(
                    model=self._spec.name.removeprefix("openai/"),
                    input=list(texts[start : start + size]),
                    dimensions=self._spec.dimensions or openai.omit,
                )
            except openai.OpenAIError as error:
                raise UserError(
                    f"The embedding service at {self._client.base_url} failed: {error}\n"
                    "Check its address and OPENAI_API_KEY, then run the command again."
                ) from error
            vectors += [item.embedding for item in sorted(reply.data, key=lambda item: item.index)]
        return np.array(vectors, dtype=np.float32)

    @cached_property
    def _client(self) -> "OpenAI":
        from openai import OpenAI

        key = os.environ.get("OPENAI_API_KEY")
        if not key and not self._spec.base_url:
            raise UserError(f"The embedder {self._spec.name} needs a key. Set OPENAI_API_KEY.")
        return OpenAI(api_key=key or "none", base_url=self._spec.base_url, max_retries=8)

    @cached_property
    def _count(self) -> Callable[[str], int]:
        if self._spec.tokenizer:
            tokenizer = _hub_tokenizer(self._spec.tokenizer)
            return lambda text: len(tokenizer.encode(text))
        import tiktoken

        try:
            encoding = tiktoken.get_encoding("cl100k_base")
        except OSError as error:
            raise UserError(
                "OpenAI's tokenizer could not be downloaded. Check the network, "
                "or name a tokenizer on the Hugging Face hub with --tokenizer."
            ) from error
        return lambda text: len(encoding.encode_ordinary(text))


def hub_file(repository: str, name: str, revision: str | None = None) -> str:
    from huggingface_hub import hf_hub_download

    try:
        return hf_hub_download(repository, name, revision=revision)
    except Exception as error:  # The hub's errors and its HTTP client's share no base class.
        raise UserError(
            f"{name} of {repository} could not be downloaded from the Hugging Face hub. "
            "Check the network and run the command again; the download is needed only once."
        ) from error


def _hub_tokenizer(repository: str, revision: str | None = None) -> "Tokenizer":
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(hub_file(repository, "tokenizer.json", revision))
    # The default model's file would cut and pad every text to 128 tokens.
    tokenizer.no_truncation()
    tokenizer.no_padding()
    return tokenizer
