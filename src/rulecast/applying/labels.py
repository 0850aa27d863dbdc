"""The labels of newer rows, matched to a model's classes or read as its number."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rulecast.errors import InputError, about_column
from rulecast.rules.model import Model
from rulecast.rules.rule_sum import RuleSum
from rulecast.table.cells import Cells, read_cells, text_of
from rulecast.table.conforming import conform
from rulecast.table.frames import frame_of, require_distinct, require_same_order
from rulecast.table.schema import Column
from rulecast.table.words import BOOLEANS, no_such_column


def given_or_target(model: Model, y: Any, names: Sequence[Any]) -> Any:
    """Without `y`, the labels are in the column that the model was fitted to, if it is there."""
    return model.target if y is None and model.target in names else y


def cells_by_row(X: Any, given: Any, rows: int, what: str) -> Cells | None:
    """A column of a table in memory, given by name or as one value for each row."""
    if given is None:
        return None
    require_same_order(X, **{what: given})
    if isinstance(given, str):
        frame = frame_of(X)
        if not frame.names or given not in frame.names:
            raise InputError(no_such_column([given], frame.names or []))
        require_distinct(frame.names, [given])
        (given,) = frame.select([frame.names.index(given)])
    elif getattr(given, "shape", ())[1:] == (1,):
        given = np.asarray(given)[:, 0]
    cells = read_cells(given)
    if cells.values.data.shape != (rows,):
        raise InputError(f"{what} must hold one value for each of the {rows:,} rows")
    return cells


def labels_in_memory(model: Model, X: Any, y: Any, rows: int) -> Cells | None:
    return cells_by_row(X, given_or_target(model, y, frame_of(X).names or ()), rows, "y")


def target_column(model: Model, name: str) -> Column:
    """How to read the labels of a file: as the text, numbers or booleans that the classes are."""
    if isinstance(model, RuleSum):
        return Column(name, "number", 0, notation=model.notation)
    first = model.classes[0]
    if isinstance(first, bool):
        return Column(name, "boolean", 0, BOOLEANS)
    return _classes_column(model, name) if isinstance(first, str) else Column(name, "integer", 0)


def label_codes(model: Model, labels: Cells | None, rows: int) -> NDArray[np.intp]:
    """Each row's class; their number for any other label, and -1 for none."""
    if labels is None:
        return np.full(rows, -1)
    truth = model.classes == (False, True) and isinstance(model.classes[0], bool)
    codes, missing = conform(labels, (target_column if truth else _classes_column)(model, ""))
    codes = codes.astype(np.intp)
    return codes if missing is None else np.where(missing, -1, codes)


def amounts(model: RuleSum, labels: Cells | None, rows: int) -> NDArray[np.float64]:
    """Each row's numeric target, or NaN for none."""
    if labels is None:
        return np.full(rows, np.nan)
    with about_column(model.target or "y"):
        data, missing = conform(labels, target_column(model, ""))
    return np.where(False if missing is None else missing, np.nan, data.astype(np.float64))


def _classes_column(model: Model, name: str) -> Column:
    return Column(name, "category", 0, tuple(map(text_of, model.classes)))
