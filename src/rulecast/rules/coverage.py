"""Which rows meet a rule's conditions, in NumPy."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from rulecast.rules.conditions import Condition, Mask, Threshold
from rulecast.table.arithmetic import values_of
from rulecast.table.schema import Table, Values

BLOCK_ROWS = 16384  # Enough to hide NumPy's cost per call, and few enough to stay in cache.
FEW_ROWS = 512  # Up to here, copying costs more than it saves.
STACKED_ROWS = 128  # Up to here, it pays to test many conditions in one call.


def all_hold(conditions: Sequence[Condition], table: Table) -> Mask:
    """For each row, whether it meets every condition."""
    masks = (part.covers(values_of(part.column, table)) for part in conditions)
    covered = next(masks) if conditions else np.ones(table.rows, dtype=np.bool_)
    for mask in masks:
        covered &= mask
    return covered


class Coverage:
    """`all_hold` for many rules, arranged to be quick on one row and on millions."""

    def __init__(self, rules: Sequence[Sequence[Condition]]) -> None:
        self._rules = rules
        self._columns = tuple(
            {one.column.name: one.column for own in rules for one in own}.values()
        )
        self._stacks, owners = _stacked(rules)
        self._owners = np.array(owners, dtype=np.intp)

    def matrix(self, table: Table) -> Mask:
        """Rules by rows."""
        result = np.empty((len(self._rules), table.rows), dtype=np.bool_)
        if table.rows > STACKED_ROWS:
            for rows, block in self.blocks(table):
                for index, covered in enumerate(self.each(block)):
                    result[index, rows] = covered
            return result
        result[:] = True
        if self._stacks:
            masks = np.vstack([one.covers(values_of(one.column, table)) for one in self._stacks])
            conditions, failing = np.nonzero(~masks)
            result[self._owners[conditions], failing] = False
        return result

    def each(self, block: Table) -> Iterator[Mask]:
        """One rule's rows after another's."""
        if block.rows <= STACKED_ROWS:
            return iter(self.matrix(block))
        return (all_hold(conditions, block) for conditions in self._rules)

    def blocks(self, table: Table) -> Iterator[tuple[slice, Table]]:
        """The used columns, a block of rows at a time, each copied so that it is contiguous."""
        if table.rows <= FEW_ROWS:
            yield slice(None), table
            return
        values = {column.name: values_of(column, table) for column in self._columns}
        used = Table(self._columns, values, table.rows)
        for start in range(0, table.rows, BLOCK_ROWS):
            rows = slice(start, start + BLOCK_ROWS)
            block = used.take(rows)
            for name, (data, missing) in block.values.items():
                missing = None if missing is None else np.ascontiguousarray(missing)
                block.values[name] = Values(np.ascontiguousarray(data), missing)
            yield rows, block


def _stacked(rules: Sequence[Sequence[Condition]]) -> tuple[list[Condition], list[int]]:
    """Conditions to test, and the rule behind each row of their masks.

    Thresholds that differ in value alone become one, whose value is a column that broadcasts.
    """
    stacks: list[Condition] = []
    owners: list[int] = []
    alike: dict[object, list[tuple[int, Threshold]]] = defaultdict(list)
    for index, conditions in enumerate(rules):
        for part in conditions:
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
    return stacks, owners
