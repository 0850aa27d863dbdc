"""Validation at the edge: everything below takes clean arrays."""

from collections.abc import Iterable
from numbers import Integral, Real
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.utils import check_array, column_or_1d

from rulecast.errors import InputError
from rulecast.table.target import encode_groups

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]
Booleans = NDArray[np.bool_]
Ties = Literal["average", "index"]

USUAL_LARGEST_K = 30
LARGEST_K = 750  # Above it, the scaled counts of subsets leave the range of a float.


def check_rows(X: ArrayLike, metric: Any) -> Floats:
    """X as a finite matrix of floats."""
    try:
        rows: Floats = check_array(X, dtype=np.float64, order="C", ensure_all_finite=False)
    except (TypeError, ValueError) as error:
        raise InputError(f"X must be a dense table of numbers: {error}") from error
    unusable = np.isinf(rows) if metric == "nan_euclidean" else ~np.isfinite(rows)
    if unusable.any():
        row, column = np.argwhere(unusable)[0]
        value = "NaN" if np.isnan(rows[row, column]) else "infinity"
        raise InputError(f"X has {value} in row {row}, column {column}, which has no distance.")
    if metric == "precomputed" and rows.min() < 0:
        raise InputError("Negative values in data: precomputed distances cannot be below 0.")
    return rows


def check_table(X: ArrayLike, y: ArrayLike, metric: Any) -> tuple[Floats, NDArray[Any], Integers]:
    """The rows, the sorted classes, and each row's place among the classes."""
    rows = check_rows(X, metric)
    if metric == "precomputed" and rows.shape[0] != rows.shape[1]:
        raise InputError(f"Precomputed distances must be a square matrix, not {rows.shape}.")
    target = column_or_1d(y)
    if len(target) != len(rows):
        raise InputError(f"X has {len(rows)} rows but y has {len(target)} labels.")
    return rows, *check_labels(target)


def check_labels(y: ArrayLike) -> tuple[NDArray[Any], Integers]:
    """The sorted classes, and each row's place among them."""
    if not len(target := column_or_1d(y)):
        raise InputError("y has no labels.")
    try:
        classes, labels = np.unique(target, return_inverse=True)
    except TypeError as error:
        raise InputError("y has missing labels, or mixes text with numbers.") from error
    if (classes != classes).any():
        raise InputError("y has missing labels (NaN).")
    if classes.dtype.kind == "f" and (classes != np.round(classes)).any():
        raise InputError("y is continuous, and kNN classification needs classes.")
    if len(classes) < 2:
        raise InputError(f"y has only one class, {classes.tolist()[0]!r}; at least two are needed.")
    return classes, labels


def check_groups(groups: Any, rows: int) -> Integers | None:
    """Each row's group, counted from 0; or None if no two rows share one."""
    if groups is None or groups is False:
        return None
    if isinstance(groups, str | bool):
        raise InputError(f"groups must hold one value for each row, or be False, not {groups!r}.")
    codes = encode_groups(groups)
    if len(codes) != rows:
        raise InputError(f"X has {rows} rows but groups has {len(codes)}.")
    if not codes.any():
        raise InputError("groups puts all rows in one group, so none could be tested.")
    return codes if codes.max() + 1 < rows else None


def check_train_size(train_size: float, rows: int, grouped: bool = False) -> int:
    """The number of training rows, or groups: an int is a count, a float a share rounded down."""
    if isinstance(train_size, Integral):
        count = int(train_size)
    elif isinstance(train_size, Real) and 0 < train_size < 1:
        count = int(round(train_size * rows, 9))  # 0.29 * 100 is 28.999999999999996.
    else:
        count = 0
    if not 1 <= count < rows:
        raise InputError(
            f"train_size={train_size} is out of range: give a count from 1 to {rows - 1}, or a "
            f"share between 0 and 1 that leaves at least one of the {rows} "
            f"{'groups' if grouped else 'rows'} on each side."
        )
    return count


def check_k(k: int | Iterable[int] | None, train_size: int) -> Integers:
    """The values of k, in the order given. None is 1 to 30, as far as the training size allows."""
    if k is None:
        return np.arange(1, min(USUAL_LARGEST_K, train_size) + 1)
    values = np.array(list(k) if isinstance(k, Iterable) else [k])
    if values.ndim != 1 or values.dtype.kind not in "iu" or not len(values) or values.min() < 1:
        raise InputError(f"k must be one or more whole numbers from 1 up, not {k!r}.")
    if values.max() > train_size:
        raise InputError(f"k={values.max()} is above the training size, {train_size} rows.")
    if values.max() > LARGEST_K:
        raise InputError(f"k={values.max()} is above {LARGEST_K}, the largest that is supported.")
    return values.astype(np.int64)


def check_positions(positions: ArrayLike, rows: int, name: str) -> Integers:
    """Row numbers, from row numbers or a mask."""
    try:
        chosen: Integers = np.arange(rows)[np.asarray(positions)].ravel()
    except IndexError as error:
        raise InputError(f"{name} must be row numbers below {rows}, or a mask: {error}") from error
    if not len(chosen):
        raise InputError(f"{name} selects no row.")
    return chosen


def check_choice(value: str, name: str, choices: Iterable[str]) -> None:
    if value not in choices:
        raise InputError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}.")
