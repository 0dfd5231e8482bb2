"""Builds and searches as an index grows to the paper's size. Only the embedder is a stand-in.

Usage: python -m benchmarks.scale [--up-to CHUNKS] [--minutes N] [--out FILE]

One index grows. At each size, a build is given all the files so far and embeds the new one, and
then another process searches it. Each size's figures are appended to the file as soon as they are
known. The run stops by itself at a cap on memory, on disk writes or on time.
"""

import argparse
import json
import multiprocessing
import os
import sys
import tempfile
import time
import zlib
from pathlib import Path
from statistics import median
from unittest.mock import patch

import numpy as np
import psutil

from benchmarks import synthetic
from benchmarks.measuring import Result, peak_gigabytes, report, seconds
from quantsight_tasks.files.writing import write_json_lines
from quantsight_tasks.retrieval import building
from quantsight_tasks.retrieval.search import Index

# Each stop writes the vectors and the keyword file anew, so more would pass the cap on writes.
SIZES = (70_000, 700_000)
MAX_MEMORY_GB, MAX_WRITTEN_GB = 6, 20
# Of each 16 articles, 3 make three chunks and 13 make two.
CHUNKS_PER_16_ARTICLES = 35


class InstantEmbedder:
    chunk_tokens = 200
    workers = 2

    def count_tokens(self, text):
        return text.count(" ") + 1

    def embed(self, texts):
        return synthetic.vectors(np.random.default_rng(zlib.crc32(texts[0].encode())), len(texts))


def articles(first_chunk, last_chunk):
    """Yield articles. Ten sentences fill a chunk, and one article in five holds no number."""
    rng = np.random.default_rng(last_chunk)
    for number in range(*(16 * n // CHUNKS_PER_16_ARTICLES for n in (first_chunk, last_chunk))):
        figure = f"Item {number} follows. " if number % 5 else ""
        text = figure + synthetic.text(rng, 30 if number % 16 < 3 else 20)
        yield {"text": text, "date": str(synthetic.day(rng.integers(synthetic.DAYS)))}


def build(folder, old_size, new_size):
    write_json_lines(folder / "articles" / f"{new_size}.jsonl", articles(old_size, new_size))
    with patch.object(building, "load_embedder", lambda *_: InstantEmbedder()):
        elapsed = seconds(building.build_index, [folder / "articles"], str(folder / "index"))
    disk = sum(file.stat().st_size for file in (folder / "index").rglob("*")) / 1e9
    return {"build_seconds": elapsed, "build_memory_gb": peak_gigabytes(), "disk_gb": disk}


def search(folder):
    start = time.perf_counter()
    index, cutoff = Index(folder / "index"), synthetic.cutoff_passing(0.7)
    opening = time.perf_counter() - start
    queries = synthetic.queries(np.random.default_rng(4), 300)
    times = [seconds(index.search_embedded, *query, cutoff, 10) for query in queries]
    return {
        "chunks": index.manifest.chunks,
        "open_seconds": opening,
        "search_ms": median(times) * 1000,
        "search_memory_gb": peak_gigabytes(),
    }


class CapError(Exception):
    """A step was stopped at a cap, or died."""


class Watchdog:
    """Runs each step in a process of its own, and kills it when the run reaches a cap."""

    def __init__(self, minutes):
        self.minutes, self.start = minutes, time.monotonic()
        self.written_gb = 0

    def run(self, step, *arguments):
        context = multiprocessing.get_context("spawn")
        receiver, sender = context.Pipe(duplex=False)
        worker = context.Process(target=_send_result, args=[sender, step, *arguments])
        worker.start()
        process, written_before = psutil.Process(worker.pid), self.written_gb
        try:
            while worker.is_alive():
                finished = receiver.poll(0.1)
                # macOS does not count a process's writes, so there the cap is on memory and time.
                if hasattr(process, "io_counters"):
                    self.written_gb = written_before + process.io_counters().write_bytes / 1e9
                if finished:
                    return receiver.recv()
                self._check_caps(process.memory_info().rss / 1e9)
            raise CapError(f"the {step.__name__} ended with status {worker.exitcode}")
        except psutil.Error as error:
            raise CapError(f"the {step.__name__} ended early") from error
        finally:
            worker.kill()
            worker.join()

    def _check_caps(self, memory_gb):
        if memory_gb > MAX_MEMORY_GB:
            raise CapError(f"stopped at {MAX_MEMORY_GB} GB of memory")
        if self.written_gb > MAX_WRITTEN_GB:
            raise CapError(f"stopped at {MAX_WRITTEN_GB} GB written")
        if time.monotonic() - self.start > 60 * self.minutes:
            raise CapError(f"stopped after {self.minutes:g} minutes")


def _send_result(sender, step, *arguments):
    sender.send(step(*arguments))
    # Stay alive, so that the watchdog can read the last of the writes before it ends this process.
    time.sleep(5)


def record(file, figures):
    with file.open("a") as lines:
        print(json.dumps(figures), file=lines, flush=True)
        os.fsync(lines.fileno())


def results(up_to, minutes, out):
    sizes = [*(size for size in SIZES if size < up_to), up_to]
    watchdog, reached, ending = Watchdog(minutes), 0, ""
    with tempfile.TemporaryDirectory() as folder:
        for size in sizes:
            try:
                figures = watchdog.run(build, Path(folder), reached, size)
                figures |= watchdog.run(search, Path(folder))
            except CapError as cap:
                ending = str(cap)
                record(out, {"chunks": size, "unfinished": ending})
                break
            figures["written_so_far_gb"], reached = watchdog.written_gb, size
            record(out, figures)
            peak = max(figures["build_memory_gb"], figures["search_memory_gb"])
            detail = ", ".join(f"{name} {value:.3g}" for name, value in figures.items())
            yield Result(
                f"Peak memory in GB at {figures['chunks']:,} chunks", peak, "<=", 4, detail
            )
    yield Result("Chunks reached", reached, ">=", up_to, ending)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--up-to", type=int, default=SIZES[-1], help="the last size, in chunks")
    parser.add_argument("--minutes", type=float, default=60, help="the cap on time")
    parser.add_argument("--out", type=Path, default="scale.jsonl", help="where figures are added")
    sys.exit(report(results(**vars(parser.parse_args()))))
