"""Reads the rows of a CSV, TSV, JSON, JSON Lines, Parquet or Excel file, as a stream."""

import csv
import gzip
import json
import zlib
from collections.abc import Callable, Collection, Iterator, Sequence
from io import BytesIO, TextIOWrapper
from itertools import chain
from pathlib import Path
from typing import IO, cast
from xml.etree.ElementTree import ParseError
from zipfile import BadZipFile

from quantsight_tasks.errors import UserError
from quantsight_tasks.files.delimited import delimited_rows
from quantsight_tasks.files.json_rows import json_lines_rows, json_rows
from quantsight_tasks.files.rows import Header, IsUsed, Row, record_row
from quantsight_tasks.files.workbooks import workbook_rows

FORMATS = "CSV, TSV, JSON, JSON Lines, Parquet or Excel (.xlsx)"
SUFFIXES = (".csv", ".tsv", ".json", ".jsonld", ".jsonl", ".ndjson", ".parquet", ".xlsx")
MAX_JSON_CHARACTERS = 200_000_000

# What the standard library, pyarrow and openpyxl raise for a damaged file.
_DAMAGED_FILE_ERRORS = (
    OSError, EOFError, ValueError, KeyError, OverflowError, RecursionError,
    NotImplementedError, csv.Error, zlib.error, BadZipFile, ParseError,
)  # fmt: skip


def read_rows(
    path: Path,
    required: Sequence[Collection[str]],
    also: Callable[[str], bool] | None = None,
    is_used: IsUsed | None = None,
) -> Iterator[Row]:
    """Yield a file's rows, and raise `UserError` if it can't be read to its end.

    Args:
        path: The file. Text formats may be gzipped.
        required: A table's header is its first row with a name from each of these. In JSON, the
            first of them tells a record from an envelope around the records.
        also: A test that one more of the header's names must pass.
        is_used: Tells the columns in which a workbook's formulas must have results.

    Example:
        `read_rows(Path("my.csv"), [("question",), ("answer", "resolution")])`
    """
    return rows_under(Header(required, also, is_used=is_used), path)


def rows_under(header: Header, path: Path, content: bytes | None = None) -> Iterator[Row]:
    """Yield rows as `read_rows` does, from the file or from its unzipped `content`."""
    if table_suffix(path) not in (*SUFFIXES, ".txt"):
        raise UserError(f"{path} is not {FORMATS}. Save it as one of those.")
    try:
        with _open(path) if content is None else BytesIO(content) as file:
            yield from (row for row in _rows(path, file, header) if row.fields or row.problem)
    except UserError:
        raise
    except UnicodeDecodeError as error:
        before = error.object[max(0, error.start - 30) : error.start].decode(errors="ignore")
        where = f" (after {before!r})" if before else ""
        raise UserError(f"{path} is not UTF-8 text{where}. Save it again as UTF-8.") from None
    except _DAMAGED_FILE_ERRORS as error:
        raise UserError(f"{path} can't be read to its end: {error}") from error


def table_suffix(path: Path) -> str:
    """Return the suffix that names a file's format, such as ".csv" for NEWS.CSV.gz."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def _rows(path: Path, file: IO[bytes], header: Header) -> Iterator[Row]:
    suffix = table_suffix(path)
    key_names = header.required[0] if header.required else ()
    text = TextIOWrapper(file, encoding="utf-8-sig", newline="")
    if suffix == ".parquet":
        yield from _parquet_rows(path, file)
    elif suffix == ".xlsx":
        yield from workbook_rows(path, file, header)
    elif suffix in (".csv", ".tsv", ".txt"):
        yield from delimited_rows(path, text, header)
    elif suffix in (".json", ".jsonld") and (document := _json_document(path, text)) is not None:
        yield from json_rows(path, document, key_names)
    else:
        file.seek(0)
        yield from json_lines_rows(path, file, key_names)


def _open(path: Path) -> IO[bytes]:
    return cast(IO[bytes], gzip.open(path)) if path.suffix.lower() == ".gz" else path.open("rb")


def _json_document(path: Path, file: IO[str]) -> object:
    """Return the one value in a JSON file, or None if the file is really JSON Lines."""
    text = file.read(MAX_JSON_CHARACTERS + 1)
    if len(text) > MAX_JSON_CHARACTERS:
        raise UserError(f"{path} is over 200 MB, too large for JSON. Save it as JSON Lines.")
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        if error.msg != "Extra data":
            raise
        return None


def _parquet_rows(path: Path, file: IO[bytes]) -> Iterator[Row]:
    from pyarrow import parquet

    with parquet.ParquetFile(file) as table:
        batches = table.iter_batches(batch_size=256)
        for number, record in enumerate(chain.from_iterable(b.to_pylist() for b in batches), 1):
            yield record_row(f"{path}, row {number}", record)
