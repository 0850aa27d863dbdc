"""Parquet files and folders: their rows through DuckDB, and what they mean through Arrow."""

import json
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.parquet as pq
from duckdb import DuckDBPyConnection

from rulecast.errors import InputError
from rulecast.table.cells import PERIOD_TICKS, text_of
from rulecast.table.database import literal
from rulecast.table.io.layout import local
from rulecast.table.io.table_file import Declared, TableFile
from rulecast.table.reading import Reading
from rulecast.table.words import some_of

POLARS_ENUM = b"_PL_ENUM_VALUES"  # How the key of its words starts, in the metadata of a field.
_HIDDEN = re.compile(r"\.|_[^=]*$")  # `_year=2024` is a partition.
_NULL_PARTITIONS = ("__HIVE_DEFAULT_PARTITION__", "NULL")
_PARTITION_TYPES = {"BIGINT": r"0|-?[1-9]\d{0,17}", "DATE": r"\d{4}-\d\d-\d\d"}
_MONTHS = ("JAN", "FEB", "MAR", "APR", "MAY", "JUN", "JUL", "AUG", "SEP", "OCT", "NOV", "DEC")
_WEEKDAYS = ("SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT")


def open_parquet(
    connection: DuckDBPyConnection, path: Path, reading: Reading, scratch: Path
) -> TableFile:
    """A file, or a folder of them. Folders named `column=value` inside it give columns."""
    parts = _parts(path) if path.is_dir() else [path]
    partitions = _partitions([part.relative_to(path).parent for part in parts])
    notes: list[str] = []
    schemas = [_schema(connection, part, notes) for part in parts]
    parts = [
        _narrowed(part, schema, scratch / f"part-{number}")
        for number, (part, schema) in enumerate(zip(parts, schemas, strict=True))
    ]
    fields = _fields(connection, parts, schemas)
    names = [field.name for field in fields]
    places = [f"c{place}" for place in range(len(names))]
    cells = list(map(_cell, places, fields))
    for name, sql in partitions.items():
        if name not in names:
            names.append(name)
            cells.append(sql)
    selected = ", ".join(f"{sql} AS c{place}" for place, sql in enumerate(cells))
    raw = connection.sql(f"SELECT {selected} FROM {_source(parts)} t({', '.join(places)})")

    coded = [field.name for field in fields if pa.types.is_dictionary(field.type)]
    orders = {}
    for name in coded:
        found = {_order(part, schema, name) for part, schema in zip(parts, schemas, strict=True)}
        longest = max(found, key=len)
        if any(tuple(filter(set(order).__contains__, longest)) != order for order in found):
            notes.append(f"The files disagree on the order of {name!r}, so it has none.")
        elif longest:
            orders[name] = longest
    saved = [(schema.pandas_metadata or {}).get("index_columns", ()) for schema in schemas]
    declared = Declared(
        categorical=frozenset(coded),
        orders=orders,
        durations={one.name: one.type.unit for one in fields if pa.types.is_duration(one.type)},
        periods={
            one.name: PERIOD_TICKS[unit] for one in fields if (unit := _unit(one)) in PERIOD_TICKS
        },
        indexes=frozenset(name for index in saved for name in index if name in names),
        notes=tuple(dict.fromkeys(notes)),
    )
    return TableFile(connection, raw, names, reading, None, declared)


def _parts(folder: Path) -> list[Path]:
    """A folder's Parquet files. As in Spark, hidden ones and those in `_temporary` are no data."""
    if (folder / "_delta_log").is_dir():
        raise InputError("it is a Delta table, whose files may hold deleted rows: export it first")
    parts = [
        part
        for part in sorted(folder.rglob("*.parquet"))
        if part.is_file() and not any(map(_HIDDEN.match, part.relative_to(folder).parts))
    ]
    if not parts:
        raise InputError("it is a folder with no Parquet file in it")
    return parts


def _source(parts: Sequence[Path]) -> str:
    """DuckDB's own partitions would come from the whole path, and replace a file's columns."""
    files = ", ".join(map(local, parts))
    options = f"union_by_name = {len(parts) > 1}, hive_partitioning = false"
    # Statistics leave NaN out, so DuckDB would otherwise plan every test for it away.
    return f"read_parquet([{files}], {options}, can_have_nan = true)"


def _partitions(folders: Sequence[Path]) -> dict[str, str]:
    """The SQL for each column that these folders' names give."""
    pairs = [[name.partition("=") for name in folder.parts if "=" in name] for folder in folders]
    named = [{unquote(name): unquote(word) for name, _, word in found} for found in pairs]
    columns = {}
    for name in dict.fromkeys(name for found in named for name in found):
        words = [found.get(name, "NULL") for found in named]
        present = set(words).difference(_NULL_PARTITIONS)
        fitting = (
            kind
            for kind, pattern in _PARTITION_TYPES.items()
            if all(re.fullmatch(pattern, word) for word in present)
        )
        values = ", ".join(literal(word) if word in present else "NULL" for word in words)
        columns[name] = f"([{values}]::{next(fitting, 'VARCHAR')}[])[file_index::BIGINT + 1]"
    return columns


def _schema(connection: DuckDBPyConnection, part: Path, notes: list[str]) -> Any:
    try:
        with part.open("rb") as stream:
            return pq.read_schema(stream)
    except pa.ArrowNotImplementedError as error:  # Such as Polars' integers of 128 bits.
        notes.append(f"Durations, periods and category orders could not be read: {error}.")
        return pa.schema((name, pa.null()) for name in _columns(connection, [part]))


def _columns(connection: DuckDBPyConnection, parts: Sequence[Path]) -> list[str]:
    return connection.sql(f"FROM {_source(parts)}").columns


def _narrowed(part: Path, schema: Any, copy: Path) -> Path:
    """The file, or a copy with doubles for decimals of over 38 digits, which DuckDB 1 misreads."""
    wide = [pa.types.is_decimal(one.type) and one.type.precision > 38 for one in schema]
    if not any(wide):
        return part

    def retyped(kind: Any) -> Any:
        pairs = zip(schema, wide, strict=True)
        return pa.schema(one.with_type(kind) if is_wide else one for one, is_wide in pairs)

    text, doubles = retyped(pa.string()), retyped(pa.float64())  # Text gives the nearest double.
    with part.open("rb") as stream, pq.ParquetWriter(copy, doubles) as writer:
        for batch in pq.ParquetFile(stream).iter_batches():
            writer.write(batch.cast(text).cast(doubles))
    return copy


def _fields(connection: DuckDBPyConnection, parts: list[Path], schemas: list[Any]) -> list[Any]:
    """The field of each of DuckDB's columns. It ignores case, and renames the `X` beside an `x`."""
    if len(parts) == 1:
        return list(schemas[0])
    found: dict[str, Any] = {}
    for place, (part, schema) in enumerate(zip(parts, schemas, strict=True)):
        if place and schema.equals(schemas[place - 1], check_metadata=True):
            continue
        for column, field in zip(_columns(connection, [part]), schema, strict=True):
            first = found.setdefault(column.lower(), field)
            if pa.types.is_null(first.type):  # An empty column says nothing of its type.
                first = found[column.lower()] = field.with_name(first.name)
            if first.name != field.name and first.name in schema.names:
                raise InputError(f"its files swap the columns {some_of([first.name, field.name])}")
            if _unit(first) != _unit(field) and not pa.types.is_null(field.type):
                raise InputError(f"its files hold {field.name!r} in different units of time")
    return [found[column.lower()] for column in _columns(connection, parts)]


def _extension(field: Any, name: str) -> dict[str, Any]:
    """The settings of a pandas type. Arrow knows the type itself only once pandas has used it."""
    kind = field.type.value_type if pa.types.is_dictionary(field.type) else field.type
    if getattr(kind, "extension_name", None) == name:
        return dict(json.loads(kind.__arrow_ext_serialize__()))
    metadata = field.metadata or {}
    named = metadata.get(b"ARROW:extension:name") == name.encode()
    return json.loads(metadata[b"ARROW:extension:metadata"]) if named else {}


def interval_brackets(field: Any) -> str | None:
    """The two brackets that pandas writes around an interval, if that is the field's type."""
    closed = _extension(field, "pandas.interval").get("closed", "")
    return {"left": "[)", "right": "(]", "both": "[]", "neither": "()"}.get(closed)


def _unit(field: Any) -> str:
    """What a duration or a period counts. A period of "2M" counts single months."""
    if pa.types.is_duration(field.type):
        return f"duration[{field.type.unit}]"
    return str(_extension(field, "pandas.period").get("freq", "")).lstrip("0123456789")


def _cell(cell: str, field: Any) -> str:
    """The SQL that makes of a stored value what a data frame shows. A period is its first day."""
    match _unit(field).split("-"):
        case ["Q" | "Y" | "A" as length, month] if month != "DEC":
            months = f"{cell} * {3 if length == 'Q' else 12} + {_MONTHS.index(month) - 11}"
            return f"(DATE '1970-01-01' + to_months(({months})::INTEGER))::DATE"
        case ["W", day]:
            return f"DATE '1969-12-22' + ({cell} * 7 + {_WEEKDAYS.index(day)})::INTEGER"
        case ["B"]:
            return f"DATE '1970-01-01' + ({cell} + 2 * floor(({cell} + 3) / 5))::INTEGER"
    if brackets := interval_brackets(field):
        return f"'{brackets[0]}' || {cell}.left || ', ' || {cell}.right || '{brackets[1]}'"
    if getattr(field.type, "extension_name", None) == "arrow.bool8":
        return f"{cell}::BOOLEAN"
    return f"{cell}::DOUBLE" if pa.types.is_float16(field.type) else cell


def _order(part: Path, schema: Any, name: str) -> tuple[str, ...]:
    """A column's categories from the lowest, used or not; none if the file gives no order."""
    if len(schema.get_all_field_indices(name)) != 1:
        return ()
    field = schema.field(name)
    for key, words in (field.metadata or {}).items():
        if key.startswith(POLARS_ENUM):
            return tuple(_enum_words(words))
    if not getattr(field.type, "ordered", False):
        return ()
    with part.open("rb") as stream:
        file = pq.ParquetFile(stream)
        for group in range(file.num_row_groups):
            chunks = map(file.metadata.row_group(group).column, range(file.metadata.num_columns))
            # Without a stored dictionary, Arrow makes one in the order of the rows.
            if any(one.path_in_schema == name and one.has_dictionary_page for one in chunks):
                for cells in file.read_row_group(group, [name]).column(0).chunks:
                    if words := cells.dictionary.to_pylist():
                        return tuple(map(text_of, words))
    return ()


def _enum_words(packed: bytes) -> Iterator[str]:
    """Polars writes each word after its length and a semicolon."""
    while packed:
        length, _, packed = packed.partition(b";")
        yield packed[: int(length)].decode()
        packed = packed[int(length) :]
