"""A lazy frame as a fit's input, with its target and its kin named among its columns."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rulecast.errors import InputError
from rulecast.models.options import Options
from rulecast.table.engines import is_lazy, is_spark, streamed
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
def opened(X: Any, options: Options, **per_row: Any) -> Iterator[tuple[Any, dict[str, Any]]]:
    """`X` and its `per_row` arguments, as a fit takes them. Other tables pass as they are."""
    if not is_lazy(X):
        yield X, per_row
        return
    names = {role: one for role, one in per_row.items() if role in READERS and isinstance(one, str)}
    for role in READERS if is_spark(X) else ():
        if role not in names and not isinstance(per_row.get(role), bool | None):
            raise InputError(
                f"a Spark DataFrame's rows have no order: give {role} as a column's name"
            )
    if list(names.values()).count(names.get("y", "")) > 1:
        raise InputError(f"the target {names['y']!r} cannot also give the weights, groups or gain")
    kept = [options.keep] if isinstance(options.keep, str | int) else options.keep
    kept = [*names.values(), options.time or "", *(() if kept is None else kept)]
    by_name = [one for one in kept if isinstance(one, str)]
    with streamed(X, by_name if len(by_name) == len(kept) else None) as table:
        found = {role: Named(name, READERS[role](table, name)) for role, name in names.items()}
        apart = [name for name in names.values() if name != options.time]
        yield without(table, *apart), per_row | found
