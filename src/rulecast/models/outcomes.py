"""A user's `y` as a target, with the options that speak of it."""

import numbers
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rulecast.errors import InputError
from rulecast.models.options import Options
from rulecast.search.target import Floats, Target
from rulecast.table.schema import Label
from rulecast.table.target import (
    encode_numbers,
    encode_target,
    may_be_quantity,
    target_cells,
    task_of,
)
from rulecast.table.words import some_of
from rulecast.targets.classes import Classes
from rulecast.targets.detection import rarest
from rulecast.targets.numbers import DIRECTIONS, Numbers

FOR_NUMBERS: dict[str, tuple[Any, ...]] = {  # All that these options may then be.
    "label": (None,),
    "min_precision": (None,),
    "criterion": ("newton",),
    "correction": ("resample", "none"),
}


def read_classes(y: Any, weights: Floats, options: Options, one: bool) -> tuple[Target, int | None]:
    """The target on the rows of nonzero weight, and the label to make rules for, if only `one`."""
    classes, codes = encode_target(y)
    codes, weights, names = _weighted(codes, weights), weights[weights > 0], classes.tolist()
    if codes.min() == codes.max():
        raise InputError("the rows of nonzero sample weight hold one class: rules need two")
    if (
        options.label is None
        and classes.dtype.kind in "iuf"
        and may_be_quantity(np.bincount(codes))
    ):
        warnings.warn(
            f"The target's {len(names):,} whole numbers are taken as classes. If they are a"
            " quantity, such as a count, use RuleSetRegressor.",
            stacklevel=2,
        )
    totals, only = np.bincount(codes, weights, len(names)), None
    if options.label is not None:
        only = _class_index(options.label, names)
    elif one:
        only = rarest(totals)
    costs = _costs(options.class_weight, names, totals)
    return Classes(classes, codes, totals / totals.sum(), costs), only


def read_numbers(y: Any, weights: Floats, options: Options, one: bool) -> tuple[Target, int | None]:
    """As `read_classes`. The one label is "high", unless the `direction` is "low"."""
    for name, allowed in FOR_NUMBERS.items():
        if (value := getattr(options, name)) not in allowed:
            raise InputError(f"{name}={value!r} needs a target of classes, and this one is numeric")
    target = Numbers(_weighted(encode_numbers(y), weights), weights[weights > 0])
    return target, DIRECTIONS.index(options.direction or "high") if one else None


def read_either(y: Any, weights: Floats, options: Options, one: bool) -> tuple[Target, int | None]:
    """A `direction` asks for numbers, and a `label` for classes. With neither, the values tell."""
    y = target_cells(y)
    task = "number" if options.direction else "classes" if options.label is not None else task_of(y)
    if task is None:
        raise InputError(
            "the target holds many whole numbers, which may be a quantity or classes: give"
            ' direction="high" or "low" for a quantity, or the label of a class'
        )
    return (read_numbers if task == "number" else read_classes)(y, weights, options, one)


def _weighted(values: NDArray[Any], weights: Floats) -> NDArray[Any]:
    if len(values) != len(weights):
        raise InputError(f"y has {len(values):,} rows, but the table has {len(weights):,}")
    return values if weights.all() else values[weights > 0]


def _costs(
    class_weight: Any, classes: Sequence[Label], totals: NDArray[Any]
) -> NDArray[np.float64]:
    if class_weight is None:
        return np.ones(len(classes))
    if isinstance(class_weight, Mapping):
        costs = np.ones(len(classes))
        for label, cost in class_weight.items():
            if not (isinstance(cost, numbers.Real) and 0 < float(cost) < np.inf):
                raise InputError(f"the class weight of {label!r} must be above 0, not {cost!r}")
            costs[_class_index(label, classes)] = cost
    elif class_weight == "balanced":
        costs = 1 / np.where(totals > 0, totals, totals.max())
    else:
        raise InputError(f'class_weight must be a dict or "balanced", not {class_weight!r}')
    return np.asarray(costs / np.average(costs, weights=totals))


def _class_index(label: Any, classes: Sequence[Label]) -> int:
    if label not in classes:
        raise InputError(f"the target has no class {label!r}; it has {some_of(classes)}")
    return classes.index(label)
