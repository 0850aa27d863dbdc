"""Opening a file in DuckDB, and saying what is wrong with it."""

import csv
import itertools
import lzma
import re
import signal
import tempfile
import threading
import zlib
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from zipfile import BadZipFile

import duckdb
from duckdb import DuckDBPyConnection, DuckDBPyRelation

from rulecast.errors import InputError
from rulecast.table.database import connect, literal
from rulecast.table.forms import has_content
from rulecast.table.frames import MAX_COLUMNS
from rulecast.table.io import layout
from rulecast.table.io.formats import unpacked
from rulecast.table.io.json_rows import STARTS_JSON, read_records
from rulecast.table.io.layout import MAX_LINE_BYTES, TOO_LONG, Layout, local
from rulecast.table.io.table_file import Declared, TableFile
from rulecast.table.io.workbook import read_sheet
from rulecast.table.reading import Reading
from rulecast.table.words import some_of
from rulecast.writing import PathLike

# The options that bear on each format, of those that not all have. The rest have an encoding.
_OPTIONS = {
    "text": ("encoding", "delimiter", "header", "footer"),
    "workbook": ("sheet", "header", "footer"),
    **dict.fromkeys(("Parquet", "Feather", "Arrow", "ORC", "SPSS portable"), ()),
}
_LABELS = ("", "Unnamed: 0")  # Above a data frame's row labels: saved, or read back and saved.
_READERS_ERRORS = (
    *(ValueError, LookupError, OSError, EOFError),
    *(csv.Error, zlib.error, lzma.LZMAError, BadZipFile),
)


@contextmanager
def open_table(
    path: PathLike, reading: Reading | None = None, *, keep_empty_rows: bool = True
) -> Iterator[TableFile]:
    """Open a local file, or a folder of Parquet files. Its relations work inside the block.

    DuckDB reads lazily, so a fault in the file that shows inside the block is an InputError too.
    """
    reading = reading or Reading()
    with tempfile.TemporaryDirectory(prefix="rulecast-") as folder, connect(folder) as connection:
        with _faults(path, reading, None), _interruptible(connection):
            file = _open(connection, Path(path), reading, Path(folder), keep_empty_rows)
        with _faults(path, reading, file), _interruptible(connection):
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
    notes: list[str] = []
    source, kind = unpacked(path, scratch, notes)
    if kind == "text":
        source, head = layout.plain_text(source, reading.encoding, scratch)
        starts = {"JSON": STARTS_JSON, "ARFF": layout.STARTS_ARFF}
        kind = next((name for name in starts if re.match(starts[name], head)), kind)

    if kind == "text":
        found = layout.text_layout(source, head, reading, scratch, notes)
        file = _open_text(connection, found, reading, keep_empty, notes)
    elif kind == "ARFF":
        found = layout.arff_layout(source, scratch, notes)
        file = _open_text(connection, found, reading, keep_empty, notes)
    elif kind == "workbook":
        rows, uncomputed = read_sheet(source, reading.sheet)
        found = layout.rows_layout(rows, reading, scratch, notes)
        notes += (
            f"Column {found.names[place]!r} has formulas with no stored value, read as missing"
            f" ({count:,} of them). Open the workbook in a spreadsheet and save it."
            for place, count in uncomputed.items()
            if found.names[place]
        )
        file = _open_text(connection, found, reading, keep_empty, notes)
    elif kind == "JSON":
        file = TableFile(connection, *read_records(connection, source, scratch), reading, None)
    else:  # Text files need not wait for Arrow to be imported.
        from rulecast.table.io.converting import as_parquet
        from rulecast.table.io.parquet import open_parquet

        if kind != "Parquet":
            source = as_parquet(source, kind, reading.encoding, scratch, notes)
        file = open_parquet(connection, source, reading, scratch)

    for option in ("sheet", *_OPTIONS["text"]):
        if getattr(reading, option) is not None and option not in _OPTIONS.get(kind, ["encoding"]):
            notes.append(f"--{option} has no effect on this {kind} file.")
    declared = replace(file.declared, notes=(*file.declared.notes, *notes))
    return replace(file, declared=declared, in_place=kind == "Parquet" and source == path)


def _open_text(
    connection: DuckDBPyConnection,
    found: Layout,
    reading: Reading,
    keep_empty: bool,
    notes: list[str],
) -> TableFile:
    if len(found.names) > MAX_COLUMNS:
        raise InputError(f"it has {len(found.names):,} columns; the limit is {MAX_COLUMNS:,}")
    cells = [f"c{place}" for place in range(len(found.names))]
    raw = connection.sql(f"""
        FROM read_csv({local(found.path)}, auto_detect = false, header = false,
            columns = {{{", ".join(f"{cell}: 'VARCHAR'" for cell in cells)}}},
            delim = {literal(found.delimiter)}, quote = '"', escape = '"', skip = {found.skipped},
            compression = 'none', hive_partitioning = false, max_line_size = {MAX_LINE_BYTES})""")
    if not keep_empty and found.may_have_empty_rows():
        first, whole = has_content("c0"), has_content(f"concat({', '.join(cells)})")
        raw = raw.filter(f"CASE WHEN {first} THEN true ELSE {whole} END")

    # Spreadsheets leave columns with neither a name nor a value.
    nameless = [cell for cell, name in zip(cells, found.names, strict=True) if not name]
    unused = set()
    if nameless:
        (counts,) = raw.aggregate(", ".join(map("count({})".format, nameless))).fetchall()
        unused = {cell for cell, count in zip(nameless, counts, strict=True) if not count}
    kept = [place for place, cell in enumerate(cells) if cell not in unused]
    if unused:
        raw = raw.project(", ".join(f"c{old} AS c{new}" for new, old in enumerate(kept)))
    names = [found.names[old] or f"column{new}" for new, old in enumerate(kept)]
    names = _told_apart(raw, names, notes)
    labels = [
        name for name, old in zip(names[:1], kept, strict=False) if found.names[old] in _LABELS
    ]
    declared = Declared(categorical=found.categorical, indexes=frozenset(labels))
    most = found.path.stat().st_size // len(cells) + 1  # A cell takes a byte at the least.
    return TableFile(connection, raw, names, reading, found.delimiter, declared, most_rows=most)


def _told_apart(raw: DuckDBPyRelation, names: list[str], notes: list[str]) -> list[str]:
    """Repeated names are numbered as in pandas. Where their cells differ, none keeps the name."""
    names = list(names)
    for name in [name for name, count in Counter(names).items() if count > 1]:
        places = [place for place, other in enumerate(names) if other == name]
        tests = (f"c{places[0]} IS DISTINCT FROM c{place}" for place in places[1:])
        differ = bool(raw.filter(" OR ".join(tests)).limit(1).fetchall())
        free = (f"{name}.{n}" for n in itertools.count(not differ) if f"{name}.{n}" not in names)
        for place in places[not differ :]:
            names[place] = next(free)
        numbered = some_of(names[place] for place in places)
        notes.append(f"The file has more than one column named {name!r}, read as {numbered}.")
    return names


@contextmanager
def _faults(path: PathLike, reading: Reading, file: TableFile | None) -> Iterator[None]:
    """Say what is wrong with a file in one line, with its name. `file` is None until it is open."""
    caught = (duckdb.Error,) if file else (duckdb.Error, *_READERS_ERRORS)
    try:
        yield
    except (duckdb.InterruptException, RuntimeError) as error:
        if "interrupt" in str(error).lower():  # How DuckDB reports Ctrl-C.
            raise KeyboardInterrupt from None
        raise
    except caught as error:
        if getattr(error, "errno", None):  # The system's fault, and not the content's.
            raise
        if isinstance(error, duckdb.IOException) and "write" in str(error):
            raise OSError(_cause(error, reading)) from None
        raise InputError(f"cannot read {path}: {_cause(error, reading)}") from None
    except InputError as error:
        if file and file.declared.notes and "has no column" in str(error):  # They may say why.
            raise InputError(
                " ".join((f"{error}.".replace("?.", "?"), *file.declared.notes))
            ) from None
        raise


def _cause(error: BaseException, reading: Reading) -> str:
    text = str(error)
    if isinstance(error, UnicodeError) or re.search("Invalid unicode|(?i:invalid UTF-?8)", text):
        if reading.encoding:
            return f"it is not {reading.encoding} text, but in some other encoding"
        tried = getattr(error, "encoding", "utf-8")
        return (
            f"it is not {tried} text: name its encoding with --encoding (cp1252 on Western Windows)"
        )
    if "state machine" in text:
        return "its line ends or quotation marks change part way through"
    if line := re.search(r"CSV Error on Line: (\d+)", text):
        if counts := re.search(r"Expected Number of Columns: (\d+) Found: (\d+)", text):
            more = "more" if int(counts[2]) > int(counts[1]) else "fewer"
            advice = "" if reading.footer else ". If a footer starts there, count it in --footer"
            return f"line {line[1]} has {more} cells than the header's {counts[1]}{advice}"
        if "Maximum line size" in text:
            return f"line {line[1]} {TOO_LONG}, or leaves a quotation mark open"
        if "quote" in text:
            return f"line {line[1]} has a quotation mark that is not closed or not doubled"
    return re.sub(r"^[\w ]+ Error: ", "", text.partition("\n")[0])
