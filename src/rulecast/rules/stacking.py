"""Many rules tested on a few rows, where a NumPy call for each condition would be all the cost."""

from collections import defaultdict
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rulecast.rules.conditions import Condition, Mask, Threshold
from rulecast.rules.model import Model
from rulecast.rules.remembering import once_per_model
from rulecast.table.schema import Table


def stacked_covers(model: Model, table: Table) -> Mask:
    """Rules by rows: whether all the rule's conditions hold."""
    stacks, owners = _stacks(model)
    covered = np.ones((len(model.rules), table.rows), dtype=np.bool_)
    if stacks:
        masks = np.vstack([stack.covers(table.values[stack.column.name]) for stack in stacks])
        conditions, rows = np.nonzero(~masks)
        covered[owners[conditions], rows] = False
    return covered


@once_per_model
def _stacks(model: Model) -> tuple[list[Condition], NDArray[np.intp]]:
    """Conditions to test, and the rule behind each row of their masks.

    Thresholds that differ in value alone become one, whose value is a column that broadcasts.
    """
    stacks: list[Condition] = []
    owners: list[int] = []
    alike: dict[object, list[tuple[int, Threshold]]] = defaultdict(list)
    for index, rule in enumerate(model.rules):
        for part in rule.conditions:
            if isinstance(part, Threshold):
                exact = np.array(part.value).dtype  # Among floats, a long integer is rounded.
                alike[part.column.name, part.operator, part.missing, exact].append((index, part))
            else:
                stacks.append(part)
                owners.append(index)
    for group in alike.values():
        values: Any = np.array([[part.value] for _, part in group])
        stacks.append(replace(group[0][1], value=values))
        owners += [index for index, _ in group]
    return stacks, np.array(owners, dtype=np.intp)
