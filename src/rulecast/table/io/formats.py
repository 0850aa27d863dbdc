"""What a file holds, by its first bytes and never by its name, once it is unpacked."""

import bz2
import gzip
import lzma
import re
import shutil
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from rulecast.errors import InputError
from rulecast.table.words import some_of

READABLE = "CSV, Parquet, a workbook, JSON, Feather, ORC, ARFF, Stata, SAS or SPSS"
_MOST_LAYERS = 4  # A zip archive can hold itself.
_SIGNATURES = {
    "gzip": rb"\x1f\x8b",
    "bz2": rb"BZh\d1AY",
    "xz": rb"\xfd7zXZ",
    "zstd": rb"\x28\xb5\x2f\xfd",
    "lz4": rb"\x04\x22\x4d\x18",
    "zip": rb"PK\x03\x04|PK\x05\x06",
    "workbook": rb"\xd0\xcf\x11\xe0",
    "Parquet": rb"PAR1",
    "Feather": rb"ARROW1|FEA1\0",
    "Arrow": rb"\xff\xff\xff\xff",
    "ORC": rb"ORC.{0,99}[\0-\x08]",
    "Stata": rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01\0",
    "SAS": rb"\0{12}\xc2\xea\x81\x60",
    "SAS transport": rb"HEADER RECORD\*{7}LIB",
    "SPSS": rb"\$FL[23]",
    "SPSS portable": rb".{40}ASCII SPSS PORT FILE",
}
_UNREADABLE = {
    "a tar archive": rb".{257}ustar[\0 ]",
    "a 7z archive": rb"7z\xbc\xaf",
    "a RAR archive": rb"Rar!\x1a",
    "a .Z archive": rb"\x1f\x9d",
    "an SQLite database": rb"SQLite format 3\0",
    "a DuckDB database": rb".{8}DUCK.\0",
    "an Access database": rb"\0\x01\0\0Standard ",
    "an R data file": rb"RD[ABX][23]\n|[XB]\n\0",
    "a Python pickle": rb"\x80[\x02-\x05]",
    "a NumPy file": rb"\x93NUMPY",
    "a MATLAB file": rb"MATLAB \d\.\d MAT",
    "an HDF5 file": rb"\x89HDF",
    "an Avro file": rb"Obj\x01",
    "an encrypted Parquet file": rb"PARE.{0,99}[\0-\x08]",
    "a PDF document": rb"%PDF-",
    "an image": rb"\x89PNG|\xff\xd8\xff|GIF8[79]a",
    "HTML or XML": rb"(?i)(\xef\xbb\xbf)?\s*<(\?xml|!doctype|html|table)\b",
}
_NO_TABLE = re.compile(
    r"(^|/)(\.|__MACOSX/|readme|licen[cs]e)|(/|\.(md|pdf|html?|docx?|names|png|jpe?g))$", re.I
)


def unpacked(path: Path, scratch: Path, notes: list[str]) -> tuple[Path, str]:
    """The file, or what it packs as a copy in `scratch`, and the name of its format."""
    if path.is_dir():
        return path, "Parquet"
    if not path.is_file():  # A pipe can be read only once.
        path = _copied(path.open("rb"), scratch / "pipe")
    for layer in range(_MOST_LAYERS):
        with path.open("rb") as stream:
            head = stream.read(512)
        if name := _matching(_UNREADABLE, head):
            raise InputError(f"it is {name}, not {READABLE}")
        kind, copy = _matching(_SIGNATURES, head) or "text", scratch / f"unpacked-{layer}"
        if kind == "zip":
            if not (member := _member(path, notes)):
                return path, "workbook"
            path = _copied(member, copy)
        elif kind in _UNPACKERS:
            path = _copied(_UNPACKERS[kind](path, kind), copy)
        else:
            return path, kind
    raise InputError("it is an archive of archives: unpack it")


def _matching(signatures: dict[str, bytes], head: bytes) -> str | None:
    return next((name for name, start in signatures.items() if re.match(start, head, re.S)), None)


def _through_arrow(path: Path, codec: str) -> Any:
    import pyarrow as pa

    return pa.input_stream(path.open("rb"), compression=codec)


_UNPACKERS: dict[str, Callable[[Path, str], Any]] = {
    "gzip": lambda path, _: gzip.open(path),  # noqa: SIM115
    "bz2": lambda path, _: bz2.open(path),  # noqa: SIM115
    "xz": lambda path, _: lzma.open(path),  # noqa: SIM115
    "zstd": _through_arrow,
    "lz4": _through_arrow,
}


def _member(path: Path, notes: list[str]) -> Any:
    """A zip archive's one table, opened; None if the archive is a workbook."""
    try:
        with zipfile.ZipFile(path) as archive:
            names = archive.namelist()
            if {"[Content_Types].xml", "mimetype"}.intersection(names):
                return None
            tables = [name for name in names if not _NO_TABLE.search(name)]
            if len(tables) != 1:
                held = some_of(tables or names) or "nothing"
                raise InputError(f"it is a zip archive of {held}, not of one table: unpack it")
            if len(names) > 1:
                notes.append(f"Of the files in the archive, {tables[0]!r} was read.")
            return archive.open(tables[0])
    except (zipfile.BadZipFile, RuntimeError) as error:  # Torn, or with a password.
        raise InputError(f"it is not a workbook or zip archive that can be read: {error}") from None


def _copied(source: Any, copy: Path) -> Path:
    with source, copy.open("wb") as written:
        shutil.copyfileobj(source, written)
    return copy
