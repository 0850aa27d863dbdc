"""Real tables: a folder of gzipped CSV files whose last column is the class."""

from pathlib import Path
from typing import NamedTuple

from rulecast.errors import InputError
from rulecast.table.files import read_table
from rulecast.table.schema import Table
from rulecast.table.target import encode_target, labels_of, without
from rulecast.theory.measure import Integers

ENDING = ".csv.gz"
MOST_ROWS = 1000  # Overfitting fades on longer tables, and the theory's cost grows.


class Labelled(NamedTuple):
    name: str
    X: Table
    y: Integers  # Each row's class, counted from 0.

    def take(self, rows: Integers) -> "Labelled":
        return Labelled(self.name, self.X.take(rows), self.y[rows])


def table_paths(folder: Path) -> dict[str, Path]:
    if not folder.is_dir():
        raise InputError(f"there is no folder {folder}")
    paths = {path.name.removesuffix(ENDING): path for path in sorted(folder.glob(f"*{ENDING}"))}
    if not paths:
        raise InputError(f"{folder} holds no table: their names must end in {ENDING}")
    return paths


def load(name: str, path: Path) -> Labelled:
    try:
        table = read_table(path)
        target = table.columns[-1].name
        return Labelled(name, without(table, target), encode_target(labels_of(table, target))[1])
    except InputError as error:
        raise InputError(f"the table {name!r}: {error}") from None


def small_tables(folder: Path | None) -> list[Labelled]:
    """The folder's tables that have two classes and at most `MOST_ROWS` rows."""
    if folder is None:
        return []
    tables = (load(name, path) for name, path in table_paths(folder).items())
    small = [table for table in tables if table.y.max() == 1 and table.X.rows <= MOST_ROWS]
    if not small:
        raise InputError(f"{folder} holds no table with two classes and at most {MOST_ROWS:,} rows")
    return small
