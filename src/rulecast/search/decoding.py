"""A rule on bins, put back into the table's own names and values."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache, partial
from itertools import compress
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulecast.compiling import kernel
from rulecast.rules.conditions import (
    MOST_MEMBERS,
    Absence,
    Condition,
    Equality,
    Mask,
    Membership,
    Threshold,
    ranks,
)
from rulecast.rules.coverage import all_hold
from rulecast.search.choice import Choice, Lists, listed
from rulecast.search.coded import CUT, FEATURE, MEMBERS, NEGATED
from rulecast.search.sample import Sample
from rulecast.table.binning import as_floats
from rulecast.table.codes import Codes, places_in
from rulecast.table.schema import Column, Table, Values

TIME_UNITS = (86_400_000_000, 3_600_000_000, 60_000_000, 1_000_000, 1_000, 1)  # In microseconds.
_OPPOSITES: dict[str, Any] = {"<=": ">", ">": "<=", "<": ">=", ">=": "<"}
KEPT_COLUMNS = 64
LARGEST_FLOAT32 = float(np.finfo(np.float32).max)


class Decoder:
    def __init__(self, sample: Sample) -> None:
        self.sample = sample
        self._column = lru_cache(KEPT_COLUMNS)(partial(_searched, sample, places_in(sample.order)))
        # A column with a direction keeps its thresholds, which hold to it on any later value.
        free = np.flatnonzero((sample.bins.sizes == 2) & ~sample.directions.any(axis=0))
        self._two_valued = {sample.table.columns[feature].name for feature in free.tolist()}
        self._flags: dict[Condition, Condition] = {}

    def decode(
        self, conditions: NDArray[np.int32], lists: Lists | None = None
    ) -> tuple[Condition, ...]:
        """The fewest and shortest conditions that cover the same searched rows."""
        by_feature: dict[int, list[list[int]]] = {}
        for condition in conditions.tolist():
            by_feature.setdefault(condition[FEATURE], []).append(condition)
        merged = []
        for feature, parts in by_feature.items():
            if lists and feature in lists:
                own = [_list(self.sample, feature, *listed(conditions, feature, lists))]
            elif self.sample.bins.ordered[feature]:
                own = _thresholds(self.sample, feature, parts)
            else:
                own = _memberships(self.sample, feature, parts)
            merged += [(one, self._column(feature)) for one in own]
        return _simplified(merged)

    def printed(self, choice: Choice, table: Table) -> tuple[Condition, ...]:
        """Lane 0's rule as a model holds it. `table` has the rows that were not searched too."""
        parts = list(self.decode(choice.conditions, choice.lists))
        for index, part in enumerate(parts):
            if part.column.name in self._two_valued:
                parts[index] = self._flags[part] = self._flags.get(part) or as_flag(part, table)
        return tuple(parts)


def as_flag(part: Condition, table: Table) -> Condition:
    """`vomiting is 1` for `vomiting > 0`, if the column holds nothing but 0 and 1."""
    column = part.column
    if not isinstance(part, Threshold) or column.kind not in ("number", "integer"):
        return part
    if column.formula or table.values[column.name].outside_binary():
        return part
    return Equality(replace(column, binary=True), (int(part.operator == ">"),), False, part.missing)


def opposite(part: Condition, table: Table) -> Condition:
    """It covers the table's other rows, and reads as the search would have put it."""
    if isinstance(part, Absence):
        return replace(part, missing=not part.missing)
    absent = table.values[part.column.name].missing
    part = replace(part, missing=absent is not None and bool(absent.any()) and not part.missing)
    if isinstance(part, Threshold):
        return replace(part, operator=_OPPOSITES[part.operator])
    if isinstance(part, Equality):
        return replace(part, values=(1 - part.values[0],))  # A search makes only flags.
    listed = set(part.categories)
    rest = tuple(one for one in part.column.categories if one not in listed)
    shorter = part.column.ranked or 0 < len(rest) <= min(len(listed), MOST_MEMBERS)
    if shorter and not part.negated:
        return replace(part, categories=rest, name="") if rest else Absence(part.column)
    return replace(part, negated=not part.negated)


class _Searched(NamedTuple):
    """A column's searched rows."""

    values: Values
    codes: Values
    numbers: NDArray[np.float64]
    size: int
    # Each threshold that has been placed, and its rows. Rules share many.
    placed: dict[tuple[str, bool, float, float], tuple[Condition, Mask]]


def _searched(sample: Sample, places: Codes, feature: int) -> _Searched:
    values = sample.table.values[sample.table.columns[feature].name]
    codes = Values(sample.bins.codes[feature].take(places), values.missing)
    return _Searched(values, codes, as_floats(values), int(sample.bins.sizes[feature]), {})


def _holds_for(code: int, parts: list[list[int]]) -> bool:
    return all((code <= part[CUT] or code in part[MEMBERS:]) != part[NEGATED] for part in parts)


def _thresholds(sample: Sample, feature: int, parts: list[list[int]]) -> list[Condition]:
    """Their values are still codes."""
    column, size = sample.table.columns[feature], int(sample.bins.sizes[feature])
    missing = bool(sample.bins.has_missing[feature]) and _holds_for(size, parts)
    low, high = -1, size - 1
    for part in parts:
        low, high = (max(low, part[CUT]), high) if part[NEGATED] else (low, min(high, part[CUT]))
    if low >= high or (low < 0 and high == size - 1):
        return [Absence(column, missing)]
    above = [Threshold(column, ">", low, missing)] if low >= 0 else []
    below = [Threshold(column, "<=", high, missing)] if high < size - 1 else []
    return [*above, *below]


def _memberships(sample: Sample, feature: int, parts: list[list[int]]) -> list[Condition]:
    column = sample.table.columns[feature]
    count = len(column.categories)
    missing = bool(sample.bins.has_missing[feature]) and _holds_for(count, parts)
    negated = all(part[NEGATED] for part in parts)
    mentioned = {code for part in parts for code in part[MEMBERS:] if 0 <= code < count}
    codes = {code for code in mentioned if _holds_for(code, parts) != negated}
    if not codes:
        return [Absence(column, missing)]
    if negated and count - len(codes) <= min(len(codes), MOST_MEMBERS):
        codes, negated = set(range(count)) - codes, False  # `is yes` reads better.
        if not codes:
            return [Absence(column, missing)]
    names = [column.categories[code] for code in sorted(codes)]
    return [
        Membership(column, tuple(names[start : start + MOST_MEMBERS]), negated, missing)
        for start in range(0, len(names), MOST_MEMBERS)
    ]


def _list(sample: Sample, feature: int, named: NDArray[np.bool_], negated: bool) -> Condition:
    column = sample.table.columns[feature]
    seen = sample.table.values[column.name].missing is not None
    missing = seen and bool(named[len(column.categories)]) != negated
    names = tuple(compress(column.categories, named))
    return Membership(column, names, negated, missing) if names else Absence(column, missing)


def _simplified(merged: list[tuple[Condition, _Searched]]) -> tuple[Condition, ...]:
    """Drop each "or missing" that lets no row in and each condition that the others imply, and
    shorten the thresholds of the rest.
    """
    masks = np.empty((len(merged), len(merged[0][1].numbers)), dtype=np.bool_)
    for index, (condition, column) in enumerate(merged):
        is_coded = isinstance(condition, Threshold)
        masks[index] = condition.covers(column.codes if is_coded else column.values)
    for index, (condition, column) in enumerate(merged):
        absent = column.values.missing
        if absent is None or not condition.missing or isinstance(condition, Absence):
            continue
        if not (masks.all(axis=0) & absent).any():
            merged[index] = replace(condition, missing=False), column
            masks[index] &= ~absent
    kept: dict[int, Condition] = {}
    others = np.empty(masks.shape[1] // 8 + 1, np.int64)
    work = others.view(np.bool_), others
    for index, (condition, (values, codes, numbers, size, known)) in enumerate(merged):
        cut = int(condition.value) if isinstance(condition, Threshold) else -1
        needed, low, high = _border(masks, index, codes.data, numbers, cut, size, *work)
        if not needed and (kept or index < len(merged) - 1):
            masks[index] = True
            continue
        if isinstance(condition, Threshold):
            ends = values.data.item(low), values.data.item(high)
            if (key := (condition.operator, condition.missing, *ends)) not in known:
                moved = placed(condition, *ends)
                known[key] = moved, moved.covers(values)
            condition, masks[index] = known[key]
        kept[index] = condition
    # A threshold that has moved may now do an earlier condition's work.
    for index in list(kept)[:-1]:
        if not _border(masks, index, codes.data, numbers, -1, size, *work)[0]:
            masks[index] = True
            del kept[index]
    return tuple(kept.values())


def placed(coded: Threshold, low: Any, high: Any) -> Condition:
    """The same side of a cut between two of the column's values."""
    if coded.column.ranked:
        return ranks(coded.column, coded.operator, (low + high - 1) // 2, coded.missing)
    value, operator = shortest(coded.column, low, high)
    if coded.operator == ">":
        return Threshold(coded.column, ">" if operator == "<=" else ">=", value, coded.missing)
    return Threshold(coded.column, operator, value, coded.missing)


@kernel
def _border(
    masks: NDArray[np.bool_],
    index: int,
    codes: NDArray[np.uint8],
    numbers: NDArray[np.float64],
    cut: int,
    size: int,
    others: Mask,
    eights: NDArray[np.int64],
) -> tuple[bool, int, int]:
    """Among the rows that the other conditions cover: whether this one turns any away, and the
    nearest rows below and above its `cut`. A side that has none of those takes from all rows.

    `others` is room to work in, and `eights` the same bytes.
    """
    rows = len(codes)
    for row in range(len(others)):
        others[row] = row < rows
    for other in range(len(masks)):
        for row in range(rows if other != index else 0):
            others[row] &= masks[other, row]
    # The nearest bins come first, since bytes are compared many at a time.
    needed, edge, top, bottom = False, np.uint8(cut + 1), np.uint8(0), np.uint8(255)
    for row in range(rows):
        needed |= others[row] & (not masks[index, row])
        code, below = codes[row], codes[row] < edge
        top = max(top, np.uint8(code + 1) if others[row] & below else np.uint8(0))
        bottom = min(bottom, code if others[row] & (not below) else np.uint8(255))
    none_below, none_above = top == 0, bottom >= size
    top, bottom = np.uint8(cut if none_below else top - 1), edge if none_above else bottom
    for row in range(rows if cut >= 0 else 0):
        at_top, at_bottom = codes[row] == top, codes[row] == bottom
        others[row] = at_top & (others[row] | none_below) | at_bottom & (others[row] | none_above)
    low = high = -1
    for eight in range(len(eights) if cut >= 0 else 0):
        for row in range(8 * eight, 8 * eight + 8 * (eights[eight] != 0)):
            if others[row] and codes[row] == top:
                low = row if low < 0 or numbers[row] > numbers[low] else low
            elif others[row]:
                high = row if high < 0 or numbers[row] < numbers[high] else high
    return needed, low, high


def shortest(column: Column, low: Any, high: Any) -> tuple[Any, Literal["<=", "<"]]:
    """The roundest threshold, and its operator, that holds for `low` and not for `high`.

    The decimal 0.4 is 0.4000000059... in a float32 column. So that both get one answer, a
    threshold that float32 rounds up takes `<`, and any other takes `<=`.
    """
    if column.kind in ("date", "datetime"):
        for unit in TIME_UNITS if column.kind == "datetime" else (1,):
            if low <= (value := (low + high - 1) // 2 // unit * unit):
                return value, "<="
            if (value := value + unit) < high:
                return value, "<="
    if low <= 0 < high:
        return type(low)(0), "<="
    ends = _as_written(low), _as_written(high)
    below, above = max(low, ends[0]), min(high, ends[1])
    for values in _round_numbers(*ends):
        for value in values:
            if below <= value < above and not _rounds_up(value):
                return value, "<="
        for value in values:
            if below < value <= above and _rounds_up(value):
                return value, "<"
    return low, "<="


def _fits_float32(value: Any) -> bool:
    return isinstance(value, float) and abs(value) < LARGEST_FLOAT32


def _rounds_up(value: Any) -> bool:
    return _fits_float32(value) and value < float(np.float32(value))


def _as_written(value: Any) -> Any:
    """The shortest decimal of a number that float32 holds exactly. Others stay as they are."""
    exact = _fits_float32(value) and value == float(np.float32(value))
    return float(str(np.float32(value))) if exact else value


def _round_numbers(low: Any, high: Any) -> Iterator[list[Any]]:
    """Equally round numbers in or near a range, the middle one first. The roundest come first."""
    start, stop = max(low, -1e308), min(high, 1e308)  # Past these, rounding can overflow.
    # Beside an infinite value, stay near the finite one.
    start = max(stop - max(abs(stop), 1), start) if low == -math.inf else start
    stop = min(start + max(abs(start), 1), stop) if high == math.inf else stop
    if start >= stop:
        return
    middle = (start + stop) // 2 if isinstance(low, int) else start / 2 + stop / 2
    # A power of ten wider than the range has one multiple in it at most, which rounder ones share.
    top = min(math.floor(math.log10(min(stop - start, 1e308))) + 1, 307)
    for power in range(top, top - 3, -1):
        yield [round(near, -power) for near in (middle, start, stop)]


def printed_share(sample: Sample, choice: Choice) -> float:
    """The share of the rows that a rule covers as printed. In the search, a list covers others."""
    if not choice.lists:
        return sample.share(choice.cover)
    covered = all_hold(Decoder(sample).decode(choice.conditions, choice.lists), sample.table)
    return float(np.average(covered[sample.order], weights=sample.real[: len(covered)]))


def reads_better_reversed(sample: Sample, choice: Choice) -> bool:
    """For two labels, either side of one condition can be the rule.

    Take `is missing`, or else the smaller side, or else the side of the second label.
    """
    if sample.target.labels > 2 or len(choice.conditions) > 1:
        return False
    condition = choice.conditions[0].tolist()
    size = sample.bins.sizes[condition[FEATURE]]
    if (sample.directions[:, condition[FEATURE]] == 1).all():  # Later rows must be able to enter.
        return False
    if condition[CUT] == size - 1:
        return not condition[NEGATED]
    if condition[CUT] < 0 and set(condition[MEMBERS:]) == {size}:
        return bool(condition[NEGATED])
    return sample.share(choice.cover) > (0.6 if choice.label == 1 else 0.4)
