"""A rule on bins, put back into the table's own names and values."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rulecast.rules.conditions import Absence, Condition, Mask, Membership, Threshold
from rulecast.search.finder import Choice
from rulecast.search.growth import CUT, FEATURE, MEMBERS, MOST_MEMBERS, NEGATED
from rulecast.search.sample import Sample
from rulecast.table.binning import named_categories
from rulecast.table.schema import Column, Table, Values

TIME_UNITS = (86_400_000_000, 3_600_000_000, 60_000_000, 1_000_000, 1_000, 1)  # In microseconds.


def decode(sample: Sample, conditions: NDArray[np.int32]) -> tuple[Condition, ...]:
    """The fewest and shortest conditions that cover the same searched rows."""
    by_feature: dict[int, list[list[int]]] = {}
    for condition in conditions.tolist():
        by_feature.setdefault(condition[FEATURE], []).append(condition)
    merged: list[Condition] = []
    for feature, parts in by_feature.items():
        merge = _thresholds if sample.bins.ordered[feature] else _memberships
        merged += merge(sample, feature, parts)
    return _simplified(sample.table, merged)


def _holds_for(code: int, parts: list[list[int]]) -> bool:
    return all((code <= part[CUT] or code in part[MEMBERS:]) != part[NEGATED] for part in parts)


def _thresholds(sample: Sample, feature: int, parts: list[list[int]]) -> list[Condition]:
    column, size = sample.table.columns[feature], int(sample.bins.sizes[feature])
    missing = bool(sample.bins.has_missing[feature]) and _holds_for(size, parts)
    low = max((part[CUT] for part in parts if part[NEGATED]), default=-1)
    high = min((part[CUT] for part in parts if not part[NEGATED]), default=size - 1)
    if low >= high or (low < 0 and high == size - 1):
        return [Absence(column, missing)]
    data = sample.table.values[column.name].data

    def edge(cut: int) -> Any:
        return (
            data[sample.order.compress(sample.bins.codes[feature, : len(data)] == cut)].max().item()
        )

    above = [Threshold(column, ">", edge(low), missing)] if low >= 0 else []
    below = [Threshold(column, "<=", edge(high), missing)] if high < size - 1 else []
    return [*above, *below]


def _memberships(sample: Sample, feature: int, parts: list[list[int]]) -> list[Condition]:
    column = sample.table.columns[feature]
    named = named_categories(column, sample.table.values[column.name])
    missing = bool(sample.bins.has_missing[feature]) and _holds_for(len(named), parts)
    negated = all(part[NEGATED] for part in parts)
    mentioned = {code for part in parts for code in part[MEMBERS:] if 0 <= code < len(named)}
    codes = {code for code in mentioned if _holds_for(code, parts) != negated}
    if not codes:
        return [Absence(column, missing)]
    if negated and len(column.categories) - len(codes) <= min(len(codes), MOST_MEMBERS):
        codes, negated = set(range(len(named))) - codes, False  # `is yes` reads better.
        if not codes:
            return [Absence(column, missing)]
    names = [column.categories[named[code]] for code in sorted(codes)]
    return [
        Membership(column, tuple(names[start : start + MOST_MEMBERS]), negated, missing)
        for start in range(0, len(names), MOST_MEMBERS)
    ]


def _simplified(table: Table, conditions: list[Condition]) -> tuple[Condition, ...]:
    """Drop each condition that the others imply, and shorten the thresholds of the rest."""
    masks = [part.covers(table.values[part.column.name]) for part in conditions]
    kept: list[Condition] = []
    everything = np.ones(table.rows, dtype=np.bool_)
    for index, condition in enumerate(conditions):
        own, masks[index] = masks[index], everything
        others = np.logical_and.reduce(masks) if len(masks) > 1 else everything
        if (kept or index < len(masks) - 1) and not (others & ~own).any():
            continue
        values = table.values[condition.column.name]
        if isinstance(condition, Threshold):
            condition = replace(condition, value=_shortened(condition, values, own, others))
            own = condition.covers(values) if len(masks) > 1 else own
        masks[index] = own
        kept.append(condition)
    return tuple(kept)


def _shortened(condition: Threshold, values: Values, own: Mask, others: Mask) -> Any:
    below = own if condition.operator == "<=" else ~own
    sides = []
    for side in (below, ~below):
        side = side if values.missing is None else side & ~values.missing
        near = (side & others).nonzero()[0]  # Much faster than indexing with the mask.
        sides.append(values.data[near if len(near) else side])
    return shortest(condition.column, sides[0].max().item(), sides[1].min().item())


def shortest(column: Column, low: Any, high: Any) -> Any:
    """The roundest value from `low` up to but not including `high`; of several, the middle one."""
    if column.kind in ("date", "datetime"):
        for unit in TIME_UNITS if column.kind == "datetime" else (1,):
            if low <= (value := (low + high - 1) // 2 // unit * unit):
                return value
            if (value := value + unit) < high:
                return value
    if low <= 0 < high:
        return type(low)(0)
    start, stop = max(low, -1e308), min(high, 1e308)  # Past these, rounding can overflow.
    # Beside an infinite value, stay near the finite one.
    start = max(stop - max(abs(stop), 1), start) if low == -math.inf else start
    stop = min(start + max(abs(start), 1), stop) if high == math.inf else stop
    if start >= stop:
        return low
    middle = (start + stop) // 2 if isinstance(low, int) else start / 2 + stop / 2
    top = min(math.floor(math.log10(max(abs(start), abs(stop)))) + 1, 307)
    for power in range(top, top - 20, -1):
        for value in (round(middle, -power), round(start, -power)):
            if low <= value < high:
                return value
    return low


def reads_better_reversed(sample: Sample, choice: Choice) -> bool:
    """For two classes, either side of one condition can be the rule.

    Take `is missing`, or else the smaller side, or else the side of the second class.
    """
    if sample.classes > 2 or len(choice.conditions) > 1:
        return False
    condition = choice.conditions[0].tolist()
    size = sample.bins.sizes[condition[FEATURE]]
    if condition[CUT] == size - 1:
        return not condition[NEGATED]
    if condition[CUT] < 0 and set(condition[MEMBERS:]) == {size}:
        return bool(condition[NEGATED])
    return sample.share(choice.cover) > (0.6 if choice.label == 1 else 0.4)
