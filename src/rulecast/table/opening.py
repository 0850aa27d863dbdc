"""Opening a CSV, TSV, Parquet or xlsx file in DuckDB, and saying what is wrong with it."""

import re
import shutil
import signal
import tempfile
import threading
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from gzip import BadGzipFile
from pathlib import Path

import duckdb
from duckdb import DuckDBPyConnection

from rulecast.errors import InputError
from rulecast.table.database import connect, literal
from rulecast.table.forms import has_content
from rulecast.table.frames import MAX_COLUMNS
from rulecast.table.layout import (
    MAX_LINE_BYTES,
    TOO_LONG,
    Layout,
    local,
    text_layout,
    workbook_layout,
)
from rulecast.table.opened import Declared, TableFile
from rulecast.table.reading import Reading
from rulecast.writing import PathLike

_ENCODING_ADVICE = "name its encoding with --encoding (cp1252 on Western Windows)"


@contextmanager
def open_table(
    path: PathLike, reading: Reading | None = None, *, keep_empty_rows: bool = True
) -> Iterator[TableFile]:
    """Open a local file, or a folder of Parquet files. Its relations work inside the block.

    DuckDB reads lazily, so a fault in the file that shows inside the block is an InputError too.
    """
    reading = reading or Reading()
    with tempfile.TemporaryDirectory(prefix="rulecast-") as folder, connect(folder) as connection:
        with _faults(path, opening=True):
            file = _open(connection, Path(path), reading, Path(folder), keep_empty_rows)
        with _faults(path, opening=False), _interruptible(connection):
            yield file


@contextmanager
def _interruptible(connection: DuckDBPyConnection) -> Iterator[None]:
    """On Ctrl-C, DuckDB waits seconds for its threads to end their tasks, unless told to stop."""
    usual = signal.getsignal(signal.SIGINT)
    in_main = threading.current_thread() is threading.main_thread()
    if not in_main or usual is not signal.default_int_handler:
        yield
        return

    def stop(*_: object) -> None:
        connection.interrupt()
        raise KeyboardInterrupt

    signal.signal(signal.SIGINT, stop)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, usual)


def _open(
    connection: DuckDBPyConnection, path: Path, reading: Reading, scratch: Path, keep_empty: bool
) -> TableFile:
    if path.is_dir():
        return _open_parquet(connection, path, reading, scratch)
    if not path.is_file():  # A pipe can be read only once.
        with path.open("rb") as pipe, (scratch / "pipe").open("wb") as copy:
            shutil.copyfileobj(pipe, copy)
        path = scratch / "pipe"
    with path.open("rb") as stream:
        signature = stream.read(4)
    if signature == b"PAR1":
        return _open_parquet(connection, path, reading, scratch)
    workbook = signature in (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
    layout = (workbook_layout if workbook else text_layout)(path, reading, scratch)
    return _open_text(connection, layout, reading, keep_empty)


def _open_parquet(
    connection: DuckDBPyConnection, path: Path, reading: Reading, scratch: Path
) -> TableFile:
    from rulecast.table.parquet import open_parquet  # Text files need not wait for Arrow.

    return open_parquet(connection, path, reading, scratch)


def _open_text(
    connection: DuckDBPyConnection, layout: Layout, reading: Reading, keep_empty: bool
) -> TableFile:
    if len(layout.names) > MAX_COLUMNS:
        raise InputError(f"it has {len(layout.names):,} columns; the limit is {MAX_COLUMNS:,}")
    cells = [f"c{place}" for place in range(len(layout.names))]
    raw = connection.sql(f"""
        FROM read_csv({local(layout.path)}, auto_detect = false, header = false,
            columns = {{{", ".join(f"{cell}: 'VARCHAR'" for cell in cells)}}},
            delim = {literal(layout.delimiter)}, quote = '"', escape = '"', skip = {layout.skipped},
            compression = '{"gzip" if layout.gzipped else "none"}', hive_partitioning = false,
            max_line_size = {MAX_LINE_BYTES})""")
    if not keep_empty:
        first, whole = has_content("c0"), has_content(f"concat({', '.join(cells)})")
        raw = raw.filter(f"CASE WHEN {first} THEN true ELSE {whole} END")

    # Spreadsheets leave columns with neither a name nor a value.
    nameless = [cell for cell, name in zip(cells, layout.names, strict=True) if not name]
    unused = set()
    if nameless:
        (counts,) = raw.aggregate(", ".join(map("count({})".format, nameless))).fetchall()
        unused = {cell for cell, count in zip(nameless, counts, strict=True) if not count}
    kept = [place for place, cell in enumerate(cells) if cell not in unused]
    if unused:
        raw = raw.project(", ".join(f"c{old} AS c{new}" for new, old in enumerate(kept)))
    names = [layout.names[old] or f"column{new}" for new, old in enumerate(kept)]
    labels = kept[:1] == [0] and layout.names[0] in ("", "Unnamed: 0")
    declared = Declared(indexes=frozenset(names[:1] if labels else ()))
    return TableFile(connection, raw, names, reading, layout.delimiter, declared)


@contextmanager
def _faults(path: PathLike, opening: bool) -> Iterator[None]:
    """Say what is wrong with a file in one line, with its name."""
    own = (ValueError, EOFError, BadGzipFile, zlib.error, LookupError)
    caught = (duckdb.Error, *own) if opening else (duckdb.Error,)
    try:
        yield
    except (duckdb.InterruptException, RuntimeError) as error:
        if "interrupt" in str(error).lower():  # How DuckDB reports Ctrl-C.
            raise KeyboardInterrupt from None
        raise
    except caught as error:
        if isinstance(error, duckdb.IOException) and "write" in str(error):
            raise OSError(_cause(error)) from None
        raise InputError(f"cannot read {path}: {_cause(error)}") from None


def _cause(error: BaseException) -> str:
    text = str(error)
    if isinstance(error, UnicodeError) or "Invalid unicode" in text:
        return f"it is not {getattr(error, 'encoding', 'utf-8')} text: {_ENCODING_ADVICE}"
    if "state machine" in text:
        return "its line ends or quotation marks change part way through"
    if line := re.search(r"CSV Error on Line: (\d+)", text):
        if counts := re.search(r"Expected Number of Columns: (\d+) Found: (\d+)", text):
            more = "more" if int(counts[2]) > int(counts[1]) else "fewer"
            return f"line {line[1]} has {more} cells than the header's {counts[1]}"
        if "Maximum line size" in text:
            return f"line {line[1]} {TOO_LONG}, or leaves a quotation mark open"
        if "quote" in text:
            return f"line {line[1]} has a quotation mark that is not closed or not doubled"
    return re.sub(r"^[\w ]+ Error: ", "", text.partition("\n")[0])
