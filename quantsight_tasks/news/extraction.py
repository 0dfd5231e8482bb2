"""Extracts many web archives with datatrove: a shard for each, on one machine or a cluster."""

import json
import os
import shlex
import shutil
import sys
from collections.abc import Callable
from dataclasses import asdict, dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any, TypeVar

from datatrove import executor as executors
from datatrove.pipeline.base import PipelineStep
from datatrove.utils.logging import logger
from tenacity import (
    RetryCallState,
    Retrying,
    retry_if_exception,
    stop_after_attempt,
    wait_exponential,
    wait_random,
)

from quantsight_tasks.errors import UserError
from quantsight_tasks.files.writing import write_json, write_json_lines
from quantsight_tasks.hashing import text_hash
from quantsight_tasks.news.archives import (
    PageFilter,
    is_temporary,
    list_archives,
    read_archive,
)
from quantsight_tasks.progress import say

# Hidden, so that `index build` passes over it.
WORK_FOLDER = ".extract"
# The waits double from one second to two minutes, and come to about eight minutes in all.
MAX_ATTEMPTS = 11

Result = TypeVar("Result")


@dataclass(frozen=True)
class ExecutorOptions:
    """Says where the shards run. The last three fields are for Slurm."""

    executor: str = "local"
    workers: int | None = None
    partition: str | None = None
    time: str = "02:00:00"
    qos: str = "normal"


class ExtractArchive(PipelineStep):  # type: ignore[misc]
    """Writes an archive's articles whole or not at all, so a file's presence means it is done."""

    name = "Extract articles"

    def __init__(self, archives: list[str], wanted: PageFilter, out: Path) -> None:
        super().__init__()
        self.archives, self.wanted, self.out = archives, wanted, out

    def run(self, data: Any = None, rank: int = 0, world_size: int = 1) -> None:
        """Extract the archive at position `rank`. A failure is logged, and not raised."""
        archive = self.archives[rank]
        try:
            _with_retries(self._extract, archive)
        except Exception as error:  # One damaged or unreachable archive must not stop the rest.
            logger.error(f"{archive} failed: {_describe(error)}")

    def _extract(self, archive: str) -> None:
        write_json_lines(_output_file(archive, self.out), read_archive(archive, self.wanted))


def extract_news(
    locations: list[str], wanted: PageFilter, out: Path, options: ExecutorOptions
) -> dict[str, Any]:
    """Extract the archives that `out` does not yet hold, and return counts of the work.

    With Slurm the shards are only submitted, and are still `unfinished` on return.
    """
    out = out.resolve()
    archives = sorted(
        {archive for location in locations for archive in _list_with_retries(location)}
    )
    _record_filters(wanted, out)
    to_do = [archive for archive in archives if not _output_file(archive, out).exists()]
    say(f"To extract: {len(to_do):,} of {len(archives):,} archives")
    if to_do:
        _executor(ExtractArchive(to_do, wanted, out), options).run()
    done = [file for archive in archives if (file := _output_file(archive, out)).exists()]
    return {
        "archives": len(archives),
        "unfinished": len(archives) - len(done),
        "articles": sum(file.read_bytes().count(b"\n") for file in done),
    }


def _list_with_retries(location: str) -> list[str]:
    try:
        return _with_retries(list_archives, location)
    except UserError:
        raise
    except Exception as error:  # Each of fsspec's stores has errors of its own.
        if is_temporary(error):
            raise UserError(f"{location} stayed busy ({_describe(error)}). Try later.") from error
        raise UserError(
            f"{location} can't be read ({type(error).__name__}). "
            "Check the address, the network and your credentials."
        ) from error


def _with_retries(download: Callable[[str], Result], location: str) -> Result:
    """Call `download(location)`, and wait ever longer to try again while the server is busy."""

    def announce(attempt: RetryCallState) -> None:
        say(f"{location} is busy or broke off. Trying again in {attempt.upcoming_sleep:.0f} s.")

    retrying = Retrying(
        retry=retry_if_exception(is_temporary),
        wait=wait_exponential(max=120) + wait_random(0, 1),
        stop=stop_after_attempt(MAX_ATTEMPTS),
        before_sleep=announce,
        reraise=True,
    )
    return retrying(download, location)


def _describe(error: BaseException) -> str:
    cause = error.__cause__ or error
    return f"{type(cause).__name__}: {cause}"


def _record_filters(wanted: PageFilter, out: Path) -> None:
    record = out / WORK_FOLDER / "filters.json"
    filters = json.loads(json.dumps(asdict(wanted), default=str))
    if record.exists() and json.loads(record.read_bytes()) != filters:
        raise UserError(f"{out} was extracted with other filters; see {record}. Use another --out.")
    write_json(record, filters)


def _output_file(archive: str, out: Path) -> Path:
    stem = archive.rpartition("/")[2].removesuffix(".gz").removesuffix(".warc")
    return out / f"{stem}-{text_hash(archive, 8)}.jsonl"


def _executor(step: ExtractArchive, options: ExecutorOptions) -> Any:
    # A shard's number means another archive in each attempt, so each attempt has its own logs.
    work = step.out / WORK_FOLDER
    logs = work / f"attempt-{len(list(work.glob('attempt-*'))) + 1}"
    shared = {"pipeline": [step], "tasks": len(step.archives), "logging_dir": str(logs)}
    if options.executor == "local":
        workers = min(options.workers or os.cpu_count() or 1, len(step.archives))
        return executors.LocalPipelineExecutor(**shared, workers=workers, start_method="spawn")
    if options.executor == "ray":
        if not find_spec("ray"):
            raise UserError("--executor ray needs the extra of that name: pip install '.[ray]'")
        return executors.RayPipelineExecutor(**shared, workers=options.workers or -1)
    if not options.partition or not shutil.which("sbatch"):
        raise UserError("--executor slurm needs --partition, and a machine that has sbatch.")
    return executors.SlurmPipelineExecutor(
        **shared,
        workers=options.workers or -1,
        job_name="quantsight-extract",
        partition=options.partition,
        time=options.time,
        qos=options.qos,
        env_command=f"export PATH={shlex.quote(str(Path(sys.executable).parent))}:$PATH",
    )
