"""A lazy frame as a fit's input, with its target and its kin named among its columns."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from copy import deepcopy
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rulecast.errors import InputError
from rulecast.models.options import Options
from rulecast.table.engines import is_lazy, is_spark, streamed
from rulecast.table.schema import Table
from rulecast.table.target import amounts_of, groups_of, labels_of, weights_of, without

READERS: dict[str, Callable[..., NDArray[Any]]] = {
    "y": labels_of,
    "sample_weight": weights_of,
    "groups": groups_of,
    "gain": lambda table, name: amounts_of(table, name, "gain"),
}


@dataclass(frozen=True)
class Named:
    """A column's values, which the model remembers by name."""

    name: str
    values: NDArray[Any]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        return np.array(self.values, dtype, copy=copy)


@contextmanager
def opened(
    X: Any, options: Options, numeric: bool | None, **per_row: Any
) -> Iterator[tuple[Any, dict[str, Any]]]:
    """`X` and its `per_row` arguments, as a fit takes them. Other tables pass as they are.

    `numeric` says whether the target is a number, if that is known.
    """
    if not is_lazy(X):
        yield X, per_row
        return
    names = {role: one for role, one in per_row.items() if role in READERS and isinstance(one, str)}
    beside = [role for role, one in per_row.items() if _is_column(role, one)]
    if beside and is_spark(X):
        raise InputError(
            f"a Spark DataFrame's rows have no order: give {beside[0]} as a column's name"
        )
    if "y" not in (*names, *beside):
        raise InputError("fitting requires y to be passed, but the target y is None")
    if list(names.values()).count(names.get("y", "")) > 1:
        raise InputError(f"the target {names['y']!r} cannot also give the weights, groups or gain")
    with ExitStack() as stack:
        if beside:
            table = stack.enter_context(streamed(X, _kept(options, names)))
        else:
            table, per_row["drawn"] = _drawn(stack, X, names, options, numeric)
        found = {role: Named(name, READERS[role](table, name)) for role, name in names.items()}
        apart = [name for name in names.values() if name != options.time]
        yield without(table, *apart), per_row | found


def _is_column(role: str, given: Any) -> bool:
    """Whether an argument holds a value for each row. A baseline may be rules instead."""
    if role in READERS:
        return not isinstance(given, str | bool | None)
    listed = isinstance(given, list | tuple) and given and isinstance(given[0], Real)
    return bool(listed or hasattr(given, "__array__"))


def _drawn(
    stack: ExitStack, X: Any, names: dict[str, str], options: Options, numeric: bool | None
) -> tuple[Table, Any]:
    """The rows to hold and, if the engine keeps others, how they were drawn."""
    from rulecast.remote.drawing import Origin, draw
    from rulecast.remote.local import local_engine
    from rulecast.remote.spark import spark_engine

    engine: Any = stack.enter_context(spark_engine(X) if is_spark(X) else local_engine(X))
    # A copy, since a table that is held whole must be fitted as it would be in memory.
    seed = int(
        replace(options, random_state=deepcopy(options.random_state)).random().integers(2**31)
    )
    drawn = draw(Origin(engine, names), numeric, _listed(options.ignore), seed)
    return (drawn, None) if isinstance(drawn, Table) else (drawn.table, drawn)


def _kept(options: Options, names: dict[str, str]) -> list[str] | None:
    kept: list[Any] = [*names.values(), options.time or "", *_listed(options.keep)]
    return kept if all(isinstance(one, str) for one in kept) else None


def _listed(columns: Any) -> list[Any]:
    return [columns] if isinstance(columns, str | int) else [] if columns is None else list(columns)
