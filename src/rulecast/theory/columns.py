"""A raw table's columns as the ordered features that conjunctions need."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulecast.errors import InputError
from rulecast.table.schema import Column, Table
from rulecast.table.words import no_such_column, some_of
from rulecast.theory.measure import Floats


class RankedColumn(NamedTuple):
    """A column as ranks, which are exact where a float could not hold the value itself."""

    column: Column
    ranks: Floats  # NaN where the cell is missing.
    values: NDArray[Any]  # The value of each rank.
    category: str | None  # If given, the value is 1 for this category and 0 for the others.


def feature_of(table: Table, name: str) -> RankedColumn:
    """A number, a date or a two-valued column; or `column=value`, one category against the rest."""
    columns = {column.name: column for column in table.columns}
    category = None
    if name not in columns:
        found = [known for known in columns if name.startswith(f"{known}=")]
        if not found:
            raise InputError(no_such_column([name], list(columns)))
        name, category = found[0], name[len(found[0]) + 1 :]
    column, (data, missing) = columns[name], table.values[name]
    known = np.ones(table.rows, np.bool_) if missing is None else ~missing
    if not known.any():
        raise InputError(f"the column {name!r} is empty")
    if column.ordered and category is not None:
        raise InputError(f"the column {name!r} has no categories: name it without ={category}")
    if not column.ordered:
        category = _category(column, category)
        data = data == column.categories.index(category)
    ranks = np.full(table.rows, np.nan)
    values, ranks[known] = np.unique(data[known], return_inverse=True)
    return RankedColumn(column, ranks, values, category)


def _category(column: Column, asked: str | None) -> str:
    name, categories = column.name, column.categories
    if asked is None and len(categories) > 2:
        example = f"{name}={categories[0]}"
        raise InputError(
            f"the column {name!r} has {len(categories):,} categories, and they have no order: "
            f"set one against the rest, as in {example!r}"
        )
    if asked is not None and asked not in categories:
        raise InputError(f"{name!r} has no category {asked!r}; it has {some_of(categories)}")
    return categories[-1] if asked is None else asked
