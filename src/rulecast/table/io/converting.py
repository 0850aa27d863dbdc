"""Other formats with types of their own, copied to Parquet so that all are read alike."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from pyarrow import feather

from rulecast.errors import InputError
from rulecast.table.cells import text_of
from rulecast.table.io.parquet import POLARS_ENUM, interval_brackets
from rulecast.table.words import some_of

STATISTICAL = {
    "Stata": "read_dta",
    "SAS": "read_sas7bdat",
    "SAS transport": "read_xport",
    "SPSS": "read_sav",
    "SPSS portable": "read_por",
}


def as_parquet(
    path: Path, kind: str, encoding: str | None, scratch: Path, notes: list[str]
) -> Path:
    """A copy in `scratch` of a file whose format `unpacked` has named."""
    if kind in STATISTICAL:
        table = _statistical(path, kind, encoding, notes)
    else:
        with path.open("rb") as stream:
            table = _arrow(stream, kind)
    for place, field in enumerate(table.schema):
        if pa.types.is_dictionary(field.type):
            words = _as_words(table.column(place), field)
            table = table.set_column(place, field.name, words)
    try:
        pq.write_table(table, copy := scratch / "converted.parquet")
    except pa.ArrowNotImplementedError as error:
        raise InputError(f"a column has a type that cannot be read: {error}") from None
    return copy


def _arrow(stream: Any, kind: str) -> Any:
    if kind == "ORC":
        from pyarrow import orc  # Not in every build of Arrow.

        return orc.ORCFile(stream).read()
    return (
        feather.read_table(stream) if kind == "Feather" else pa.ipc.open_stream(stream).read_all()
    )


def _as_words(column: Any, field: Any) -> Any:
    """Parquet keeps categories, and their order, only where they are text."""
    brackets = interval_brackets(field)
    ordered = field.type.ordered or any(key.startswith(POLARS_ENUM) for key in field.metadata or ())
    chunks = []
    for chunk in column.chunks:
        words = getattr(chunk.dictionary, "storage", chunk.dictionary).to_pylist()
        if brackets:
            words = [f"{brackets[0]}{one['left']}, {one['right']}{brackets[1]}" for one in words]
        chunks.append(_categories(chunk.indices.cast(pa.int32()), map(text_of, words), ordered))
    return pa.chunked_array(chunks, pa.dictionary(pa.int32(), pa.string(), ordered))


def _categories(codes: Any, words: Iterable[str], ordered: bool) -> Any:
    return pa.DictionaryArray.from_arrays(codes, pa.array(words, pa.string()), ordered=ordered)


def _statistical(path: Path, kind: str, encoding: str | None, notes: list[str]) -> Any:
    """Values that the file declares missing are missing, and so is empty text."""
    try:
        import pyreadstat
    except ImportError:
        raise InputError(f'it is a {kind} file: pip install "rulecast[stats]" to read it') from None

    options = {"encoding": encoding} if encoding and kind != "SPSS portable" else {}
    try:
        read = getattr(pyreadstat, STATISTICAL[kind])
        columns, about = read(path, output_format="dict", **options)
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError) as error:
        raise InputError(f"it is not a {kind} file that can be read: {error}") from None
    for name, cells in columns.items():
        cells = [None if cell == "" or cell != cell else cell for cell in cells]
        labels = about.variable_value_labels.get(name, {})
        present = set(cells) - {None}
        bare = present - labels.keys()
        if labels and len(bare) <= len(labels):
            # Stata's labels for kinds of missing are under letters, among the numbers.
            values = sorted(present | labels.keys(), key=lambda one: (isinstance(one, str), one))
            words = {value: labels.get(value) or text_of(value) for value in values}
            order = {word: code for code, word in enumerate(dict.fromkeys(words.values()))}
            codes = pa.array([order.get(words.get(cell, "")) for cell in cells], pa.int32())
            ordinal = about.variable_measure.get(name) == "ordinal"
            columns[name] = _categories(codes, order, ordinal)
            continue
        if used := [f"{text_of(value)} = {labels[value]}" for value in labels if value in present]:
            notes.append(f"Column {name!r} keeps its values, as few have labels: {some_of(used)}.")
        columns[name] = pa.array(cells)
    return pa.table(columns)
