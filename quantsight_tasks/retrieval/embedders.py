"""Turns text into vectors, with a local keyless model or any OpenAI-compatible service."""

import os
from collections.abc import Callable, Sequence
from functools import cache, cached_property
from typing import TYPE_CHECKING, Protocol

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict

from quantsight_tasks.defaults import CHUNK_TOKENS, LOCAL_MODEL
from quantsight_tasks.errors import UserError
from quantsight_tasks.retrieval.embedding_keys import key_advice, service_client
from quantsight_tasks.retrieval.locations import without_credentials

if TYPE_CHECKING:
    from tokenizers import Tokenizer

Vectors = NDArray[np.float32]

LOCAL_REVISION = "751bff37182d3f1213fa05d7196b954e230abad9"
LOCAL_WINDOW = 256

MAX_REQUEST_INPUTS = 2048
MAX_REQUEST_TOKENS = 300_000
MAX_QUERY_CHARACTERS = 1000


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
        ...

    def embed(self, texts: Sequence[str]) -> Vectors:
        """Return one vector for each text. Called from several threads at once."""
        ...


@cache
def load_embedder(spec: EmbedderSpec) -> Embedder:
    """Return the embedder that a spec describes, loaded once in each process."""
    if spec.name.startswith("openai/"):
        return OpenAIEmbedder(spec)
    if spec.name != LOCAL_MODEL:
        raise UserError(f"There is no embedder {spec.name}. Use {LOCAL_MODEL} or openai/MODEL.")
    if spec.dimensions or spec.base_url or spec.tokenizer:
        raise UserError("--dimensions, --base-url and --tokenizer need --embedder openai/MODEL.")
    return LocalEmbedder(spec)


class LocalEmbedder:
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
            hub_file(LOCAL_MODEL, "onnx/model_quantized.onnx", LOCAL_REVISION),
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


class OpenAIEmbedder:
    """Embeds with OpenAI's service, or with another that speaks its protocol."""

    workers = 8

    def __init__(self, spec: EmbedderSpec) -> None:
        self._spec = spec
        self.chunk_tokens = spec.chunk_tokens

    def count_tokens(self, text: str) -> int:
        """Return the number of tokens in a text, by the named tokenizer or else OpenAI's."""
        return self._count(text)

    def embed(self, texts: Sequence[str]) -> Vectors:
        """Return one vector for each text, in as many requests as the service's limits need."""
        import openai

        size = min(MAX_REQUEST_INPUTS, MAX_REQUEST_TOKENS // self.chunk_tokens)
        client = service_client(self._spec.base_url)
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
                    f"The embedding service at {client.base_url} failed: {error}\n"
                    f"{key_advice(self._spec.base_url)}"
                ) from error
            vectors += [item.embedding for item in sorted(reply.data, key=lambda item: item.index)]
        return np.array(vectors, dtype=np.float32)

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
    """Return the path of a file from the Hugging Face hub, downloading it on first use."""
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
