"""New rows for a model: their columns found, their cells read, and what is strange in them."""

import warnings
from collections.abc import Collection, Sequence
from typing import Any

from rulecast.display.names import quote
from rulecast.display.numbers import counted
from rulecast.errors import DataWarning, InputError
from rulecast.rules.model import Model
from rulecast.table.frames import as_table, by_position, frame_of
from rulecast.table.novelty import novelties, novelty_notes, unseen_counts
from rulecast.table.schema import Table


def table_for(model: Model, X: Any, aside: Collection[Any] = ()) -> Table:
    """The columns of `X` that the model's rules use. Those named `aside` are no features."""
    columns = model.used_columns
    if isinstance(X, Table) and X.columns == columns:
        return X
    frame = frame_of(X)
    require_width(model, frame.names, frame.shape[1], aside)
    return as_table(frame, columns, model.named)


def require_width(
    model: Model, names: Sequence[str] | None, width: int, aside: Collection[Any] = ()
) -> None:
    """Where columns go by their order alone, one more or fewer may have moved all the others."""
    expected = len(model.columns)
    # Rules that a person wrote, or that `find_rules` found, may not know of every column.
    if width == expected or not model.path:
        return
    extra = width > expected and names and all(name in aside for name in names[expected:])
    if not extra and by_position(model.used_columns, names, model.named):
        raise InputError(
            f"X has {width} features, but rulecast is expecting {expected} features as input."
            " They are matched by position, since one side has no names"
        )


def describe_unseen(unseen: dict[str, int]) -> list[str]:
    return [
        f"{quote(name)} has a category unseen in training in {counted(rows, 'row')}."
        for name, rows in unseen.items()
    ]


def warn_of_novelties(table: Table) -> None:
    """One warning, for the caller of an estimator's method."""
    found = novelties(table)
    if notes := [*describe_unseen(unseen_counts(found)), *novelty_notes(found, table.rows)]:
        warnings.warn(" ".join(notes), DataWarning, stacklevel=4)
