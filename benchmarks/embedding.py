"""Local embedding beside Chroma's default recipe: full precision, padded to 256, 32 at a time.

Both use every core. Usage: python -m benchmarks.embedding [ARTICLES]
"""

import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from pathlib import Path

import numpy as np
import onnxruntime
from tokenizers import Tokenizer

from benchmarks.measuring import Result, report, seconds
from quantsight_tasks.files.folders import DATASETS
from quantsight_tasks.retrieval import embedders
from quantsight_tasks.retrieval.articles import ArticleReader
from quantsight_tasks.retrieval.building import split_article

NEWS = Path(__file__).resolve().parents[2] / "shared" / "data" / "news" / "lk_news"
CHUNKS = 320


def default_recipe():
    def download(name):
        return embedders.hub_file(embedders.LOCAL_MODEL, name, embedders.LOCAL_REVISION)

    tokenizer = Tokenizer.from_file(download("tokenizer.json"))
    tokenizer.enable_truncation(256)
    tokenizer.enable_padding(length=256)
    session = onnxruntime.InferenceSession(download("onnx/model.onnx"))

    def embed(texts):
        for start in range(0, len(texts), 32):
            batch = tokenizer.encode_batch(texts[start : start + 32])
            ids, mask = (
                np.array([e.ids for e in batch]),
                np.array([e.attention_mask for e in batch]),
            )
            session.run(None, {"input_ids": ids, "attention_mask": mask, "token_type_ids": 0 * ids})

    return embed


def results(source):
    embedder = embedders.load_embedder(embedders.EmbedderSpec())
    chunks = (
        chunk.embedded_text
        for article in ArticleReader([("date", "date_str")]).read([source])
        for chunk in split_article(article, embedder)
    )
    texts = list(islice(chunks, CHUNKS))

    def ours(texts):
        with ThreadPoolExecutor(embedder.workers) as pool:
            list(pool.map(embedder.embed, [texts[n : n + 16] for n in range(0, len(texts), 16)]))

    own, plain = (
        len(texts) / min(seconds(embed, texts) for _ in range(2))
        for embed in (ours, default_recipe())
    )
    length = sum(map(embedder.count_tokens, texts)) / len(texts)
    detail = f"{own:.0f} against {plain:.0f} a second; {source.name}, {length:.0f} tokens a chunk"
    yield Result("Chunks embedded, times the default recipe", own / plain, ">=", 2, detail)


if __name__ == "__main__":
    default = NEWS if NEWS.is_dir() else DATASETS / "world-2025" / "corpus.jsonl"
    sys.exit(report(results(Path(sys.argv[1]) if len(sys.argv) > 1 else default)))
