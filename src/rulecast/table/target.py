"""The columns that are not features: labels, groups and weights."""

import unicodedata
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from rulecast.errors import InputError
from rulecast.table.cells import Cells, read_cells, text_of
from rulecast.table.schema import Label, Notation, Table
from rulecast.table.words import no_such_column, some_of

MAX_CLASSES = 1_000
MAX_AMOUNT = 1e90  # Of a numeric target, so that sums of its cubes stay finite.
# Whole numbers may be a quantity if they take more values than this, or half as many with one rare.
FEW_VALUES = 10
_CONTINUOUS = "For a number, use RuleSetRegressor (Unknown label type: continuous)"


def encode_target(y: Any) -> tuple[NDArray[Any], NDArray[np.intp]]:
    """The sorted classes, and each row's index among them."""
    cells = target_cells(y)
    data, missing = cells.values
    if not len(data):
        raise InputError("the target has no rows")
    _require_present(missing, "the target")
    classes, codes = _distinct(cells)
    if cells.kind == "number" and not (np.isfinite(classes) & (classes == classes.round())).all():
        raise InputError(f"the target is continuous. {_CONTINUOUS}")
    if len(classes) == 1:
        raise InputError(f"the target has one class, {classes.tolist()[0]!r}: rules need two")
    if len(classes) > min(MAX_CLASSES, max(20, 0.6 * len(codes))):
        counted = f"the target has {len(classes):,} distinct values in {len(codes):,} rows"
        if cells.kind in ("number", "integer"):
            raise InputError(f"{counted}, so it looks continuous. {_CONTINUOUS}")
        raise InputError(f"{counted}: classes must repeat, and the limit is {MAX_CLASSES:,}")
    return classes, codes


def encode_numbers(y: Any) -> NDArray[np.float64]:
    """A numeric target. True and false count as 1 and 0."""
    cells = target_cells(y)
    if not len(cells.values.data):
        raise InputError("the target has no rows")
    _require_present(cells.values.missing, "the target")
    if cells.kind not in ("number", "integer", "boolean"):
        raise InputError(f"the target must hold numbers, and not values of the kind {cells.kind!r}")
    numbers = cells.values.data.astype(np.float64)
    if not (np.abs(numbers) <= MAX_AMOUNT).all():
        raise InputError(f"the target holds infinity, or a value beyond ±{MAX_AMOUNT:g}")
    return numbers


def task_of(y: Any) -> Literal["number", "classes"] | None:
    """What a target is by its values: None for whole numbers that could be either."""
    cells = target_cells(y)
    if cells.kind not in ("number", "integer"):
        return "classes"
    values, rows = np.unique(cells.values.present(), return_counts=True)
    if values.dtype.kind == "f" and (values != values.round()).any():
        return "number"
    return None if may_be_quantity(rows) else "classes"


def may_be_quantity(rows: NDArray[np.intp]) -> bool:
    """Whether whole numbers, each found on so many rows, look like a count or an amount."""
    return len(rows) > FEW_VALUES or (len(rows) > FEW_VALUES // 2 and rows.min() < rows.mean() / 20)


def class_named(word: str, classes: Sequence[Label]) -> Label:
    """The class that a user's word names: "1" may be the number 1, and "True" a boolean."""
    for label in classes:
        if word in (str(label), text_of(label)):
            return label
    raise InputError(f"the target has no class {word!r}; it has {some_of(classes)}")


def encode_groups(groups: Any) -> NDArray[np.intp]:
    """Each row's group, counted from 0. A row without one is a group of its own."""
    cells = read_cells(groups)
    data, missing = cells.values
    if data.ndim != 1:
        raise InputError(f"groups must hold one value for each row, but has shape {data.shape}")
    codes = np.unique(data, return_inverse=True)[1]
    if missing is None:
        return codes
    codes[missing] = len(codes) + np.arange(np.count_nonzero(missing))
    return np.unique(codes, return_inverse=True)[1]


def labels_of(table: Table, name: str) -> NDArray[Any]:
    """A column as labels: integers stay integers, and text stays text."""
    cells = _cells_of(table, name)
    _require_present(cells.values.missing, f"the target {name!r}")
    if cells.kind in ("number", "integer"):
        return cells.values.data
    classes, codes = _distinct(cells)
    if cells.kind == "category":
        _require_one_spelling(classes, name)
    return classes[codes]


def notation_of(table: Table, name: str) -> Notation:
    """How a column was written."""
    return next(column.notation for column in table.columns if column.name == name)


def groups_of(table: Table, name: str) -> NDArray[np.intp]:
    """A column as groups; see `encode_groups`."""
    return encode_groups(_cells_of(table, name))


def weights_of(table: Table, name: str) -> NDArray[np.float64]:
    """A column as sample weights."""
    cells = _cells_of(table, name)
    _require_present(cells.values.missing, f"the weight {name!r}")
    weights = cells.values.data.astype(np.float64)
    if cells.kind not in ("number", "integer") or not (np.isfinite(weights) & (weights >= 0)).all():
        raise InputError(f"the weight {name!r} must hold finite numbers, none below 0")
    return weights


def amounts_of(table: Table, name: str, what: str) -> NDArray[np.float64]:
    """A column of numbers, none of them missing."""
    cells = _cells_of(table, name)
    _require_present(cells.values.missing, f"the {what} {name!r}")
    if cells.kind not in ("number", "integer"):
        raise InputError(f"the {what} {name!r} must hold numbers")
    return cells.values.data.astype(np.float64)


def without(table: Table, *names: str | None) -> Table:
    """The table less some columns: the features, once the target and its kin are taken out."""
    kept = [column for column in table.columns if column.name not in names]
    if not kept:
        raise InputError("the table has no column to make rules from, beside the target")
    columns = tuple(replace(column, position=place) for place, column in enumerate(kept))
    return replace(table, columns=columns)


def _cells_of(table: Table, name: str) -> Cells:
    for column in table.columns:
        if column.name == name:
            return Cells.of(column, table.values[name])
    raise InputError(no_such_column([name], [column.name for column in table.columns]))


def target_cells(y: Any) -> Cells:
    """A target as it is read. The functions above take that too, and need not read it again."""
    if isinstance(y, Cells):
        return y
    if y is None:
        raise InputError("fitting requires y to be passed, but the target y is None")
    if isinstance(y, str):
        raise InputError(f"y must hold one label for each row, not the name {y!r}")
    if isinstance(y, list | tuple):
        y = np.array(y, dtype=object)
    elif not hasattr(y, "__len__") or len(getattr(y, "shape", ())) > 1:
        y = np.asarray(y)
    if isinstance(y, np.ndarray):
        if y.shape[1:] == (1,):
            from sklearn.exceptions import DataConversionWarning

            message = "A column-vector y was passed when a 1d array was expected"
            warnings.warn(message, DataConversionWarning, stacklevel=4)
            y = y[:, 0]
        if y.ndim != 1:
            raise InputError(f"y should be a 1d array of labels, but has shape {y.shape}")
        if y.dtype.kind in "SU":  # The label "1" is not the label 1.
            y = y.astype(object)
    elif str(getattr(y, "dtype", "")) == "category":
        y = np.asarray(y)  # A pandas categorical of integers has integer labels.
    return read_cells(y)


def _distinct(cells: Cells) -> tuple[NDArray[Any], NDArray[np.intp]]:
    data = cells.values.data
    if cells.kind in ("category", "boolean"):
        used = np.bincount(data, minlength=len(cells.categories)) > 0
        words = np.array(cells.categories, object) if cells.kind == "category" else np.arange(2) > 0
        return words[used], (np.cumsum(used) - 1)[data]
    if cells.kind == "integer" and 0 <= data.min() <= data.max() < MAX_CLASSES:  # No need to sort.
        used = np.bincount(data.astype(np.intp, copy=False)) > 0
        return np.flatnonzero(used).astype(data.dtype), (np.cumsum(used) - 1)[data]
    classes = np.unique(data)
    codes = np.searchsorted(classes, data)
    if cells.kind in ("date", "datetime"):
        unit = "datetime64[D]" if cells.kind == "date" else "datetime64[us]"
        classes = classes.astype(unit).astype(str).astype(object)
    return classes, codes


def _require_one_spelling(classes: Iterable[str], name: str) -> None:
    spellings: dict[str, str] = {}
    for label in classes:
        plain = unicodedata.normalize("NFKC", label).casefold().rstrip(".")
        # The case of a letter or two may well tell classes apart, as in the genotypes AA and Aa.
        if len(plain) > 2 and (other := spellings.setdefault(plain, label)) != label:
            raise InputError(
                f"the target {name!r} holds both {other!a} and {label!a}:"
                " spell them alike or, if they are two classes, rename one"
            )


def _require_present(missing: NDArray[np.bool_] | None, what: str) -> None:
    if missing is not None and missing.any():
        raise InputError(
            f"{what} is missing in {np.count_nonzero(missing):,} of {len(missing):,} rows,"
            f" first in row {missing.argmax() + 1:,}: remove those rows or fill them in"
        )
