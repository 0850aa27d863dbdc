"""Rows that are copies of each other, told apart from rows that are equal by chance.

*Twins* are rows with one *pattern*: the same value in every column. Chance makes twins only where
patterns are crowded, so that most have a neighbour one column away, and it gives twins different
outcomes. A join or oversampling makes them anywhere.
"""

import math
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulecast.compiling import kernel
from rulecast.table.codes import Codes, first_rows, numbered, order_of, places_in
from rulecast.table.lazy import head_of
from rulecast.table.schema import Table, Values

Digests = NDArray[np.uint64]

LEAST_SURPLUS = 0.05  # Of some stratum's rows. Fewer copies move no figure.
LEAST_PATTERNS = 10  # That repeat. Fewer are default records, or the cells of a design.
JUDGED_ROWS = 10_000
LONELY = 0.3  # Chance gives a neighbour to more than this share of the repeated patterns.
AGREEING = 0.05  # Copies differ in outcome less often than this, in units of any two rows.
UNLIKELY = 0.05  # A pattern that expects fewer rows, by its columns' shares, has no chance twin.
HUGE = 10  # So many times the usual size, and over 1% of the rows, is a default record.


class Twins(NamedTuple):
    groups: Codes  # A row that equals others by chance is a group of its own.
    copies: bool  # Whether they share their outcome too.


def find_twins(
    table: Table, apart: list[Codes], outcomes: NDArray[np.int64], strata: Codes
) -> Twins | None:
    """The twins that chance does not explain, if there are enough to matter.

    Twins are also equal in what keeps rows `apart`, such as their group.
    """
    for rows in _rows_to_judge(table, strata):
        judged = table if len(rows) == table.rows else table.take(rows)
        extra = [Values(one[rows], None) for one in apart]
        patterns = _patterns(_columns(judged, extra), len(rows))
        if patterns is not None and (
            (many := _matter(patterns, strata[rows])) or _common_divisor(patterns) > 1
        ):
            break
    else:
        return None
    cells = _paired(patterns, outcomes[rows])
    repeats = _common_divisor(cells)
    first, sizes = first_rows(patterns), np.bincount(patterns)
    columns = _without_dummies([_told_apart(one.take(first)) for one in _columns(judged, extra)])
    agree = _disagreement(patterns, cells, outcomes[rows]) < AGREEING
    unexplained = many and _beyond_chance(columns, sizes, agree)
    is_design = agree and len(sizes) == math.prod(int(one.max()) + 1 for one in columns)
    if not unexplained and (repeats == 1 or is_design):
        return None
    if judged is not table:
        patterns = _patterns(_columns(table, [Values(one, None) for one in apart]), table.rows)
        assert patterns is not None
        cells = _paired(patterns, outcomes)
    places = places_in(order_of(cells))
    if not unexplained:
        return Twins(_paired(cells, places // repeats), True)
    alone = _is_huge(np.bincount(patterns))[patterns]
    return Twins(_paired(cells if agree else patterns, alone * (places + 1)), agree)


def _rows_to_judge(table: Table, strata: Codes) -> Iterator[Codes]:
    """Of a large table, some whole patterns first. Those miss a few rows that were copied many
    times, which a plain sample of each stratum shows. Only then is every row judged.
    """
    if table.rows > 2 * JUDGED_ROWS:
        heads = {
            one.name: np.sort(head_of(table, one.name).present()[:500]) for one in table.columns
        }
        names = sorted(heads, key=lambda one: -np.count_nonzero(heads[one][1:] != heads[one][:-1]))
        yield _whole_patterns(table, names)
        chances = (JUDGED_ROWS / np.bincount(strata).clip(1)).astype(np.float32)
        rows = np.flatnonzero(
            np.random.default_rng(0).random(table.rows, np.float32) < chances[strata]
        )
        if _patterns((table.values[name].take(rows) for name in names), len(rows)) is None:
            return
    yield np.arange(table.rows)


def _whole_patterns(table: Table, names: list[str]) -> Codes:
    """The rows that hold some values of the first columns, which are the finest."""
    rows = np.arange(table.rows)
    for name in names[: (len(names) + 1) // 2]:  # The others are left to show neighbours.
        digests = _digests(
            table.values[name].take(rows if len(rows) < table.rows else slice(None)), 1
        )
        spaced = digests[:: len(rows) // JUDGED_ROWS]
        last = len(spaced) * JUDGED_ROWS // len(rows)
        if len(rows := rows[digests <= np.partition(spaced, last)[last]]) <= 2 * JUDGED_ROWS:
            break
    return rows


def _columns(table: Table, extra: list[Values]) -> Iterator[Values]:
    yield from extra
    yield from (table.values[column.name] for column in table.columns)


def _patterns(columns: Iterable[Values], rows: int) -> Codes | None:
    """Each row's pattern; or None, as soon as the columns so far leave hardly a twin."""
    digests = np.zeros(rows, np.uint64)

    def hardly_any() -> bool:
        ordered = np.sort(digests)
        return bool(np.count_nonzero(ordered[1:] == ordered[:-1]) < LEAST_PATTERNS)

    for count, values in enumerate(columns, 1):
        _digests(values, count, digests)
        if count.bit_count() == 1 and hardly_any():
            return None
    return None if hardly_any() else numbered(digests)


def _digests(values: Values, salt: int, total: Digests | None = None) -> Digests:
    """Scrambled bits, whose sum over the columns tells rows apart. A `total` takes them in."""
    data, missing = values
    bits = data.astype(np.float64 if data.dtype.kind == "f" else np.int64).view(np.uint64)
    if missing is not None:
        bits[missing] = 2**64 - 12_345
    total = np.zeros(len(bits), np.uint64) if total is None else total
    _add_scrambled(bits, salt, total)
    return total


@kernel
def _add_scrambled(bits: Digests, salt: int, total: Digests) -> None:
    half = np.uint64(32)
    for row in range(len(bits)):
        mixed = np.add(bits[row], np.multiply(np.uint64(salt), np.uint64(0x9E3779B97F4A7C15)))
        for _ in range(2):
            mixed = np.multiply(mixed ^ mixed >> half, np.uint64(0xD6E8FEB86659FD93))
        total[row] = np.add(total[row], mixed ^ mixed >> half)


def _told_apart(values: Values) -> Codes:
    """Codes from 0 that are equal where the values are. They have no order, which saves a sort."""
    digests = _digests(values, 0)
    codes, slots = np.empty(len(digests), np.intp), np.full(2 << len(digests).bit_length(), -1)
    _number(digests, slots, codes)
    return codes


@kernel
def _number(digests: Digests, slots: Codes, codes: Codes) -> None:
    """The `slots` become a hash table of each digest's first row."""
    count, last = 0, len(slots) - 1
    for row in range(len(digests)):
        slot = np.int64(digests[row] & np.uint64(last))
        while slots[slot] >= 0 and digests[slots[slot]] != digests[row]:
            slot = (slot + 1) & last
        if slots[slot] < 0:
            slots[slot], codes[row], count = row, count, count + 1
        codes[row] = codes[slots[slot]]


def _paired(first: Codes, second: NDArray[Any]) -> Codes:
    second = numbered(second)
    return numbered(first * (second.max() + 1) + second)


def _common_divisor(cells: Codes) -> int:
    """A coarse table that was repeated whole shows only in its counts."""
    counts = np.bincount(cells)
    return int(np.gcd.reduce(counts)) if len(counts) >= LEAST_PATTERNS else 1


def _is_huge(sizes: Codes) -> NDArray[np.bool_]:
    large = sizes > max(2 * HUGE, sizes.sum() / 100)  # Most tables have none, and need no median.
    return np.asarray(
        large & (sizes > HUGE * np.median(sizes[sizes > 1])) if large.any() else large
    )


def _matter(patterns: Codes, strata: Codes) -> bool:
    """Whether enough rows are surplus. Oversampling may have touched a rare class alone."""
    sizes = np.bincount(patterns)
    sizes[_is_huge(sizes)] = 1
    surplus = np.bincount(strata, 1 - 1 / sizes[patterns])
    enough = surplus >= np.maximum(LEAST_SURPLUS * np.bincount(strata), LEAST_PATTERNS)
    plenty = surplus.sum() >= LEAST_SURPLUS * len(strata)
    return bool(np.count_nonzero(sizes > 1) >= LEAST_PATTERNS and (plenty or enough.any()))


def _disagreement(patterns: Codes, cells: Codes, outcomes: NDArray[np.int64]) -> float:
    """How often a row's twins have another outcome, in units of how often any row has."""
    sizes, outcomes = np.bincount(patterns), numbered(outcomes)
    twinned = ((sizes > 1) & ~_is_huge(sizes))[patterns]
    mates, alike = sizes[patterns[twinned]] - 1, np.bincount(cells)[cells[twinned]] - 1
    others = 1 - np.bincount(outcomes)[outcomes[twinned]] / len(outcomes)
    return float((1 - alike / mates).sum() / (others.sum() + 1e-9))


def _beyond_chance(columns: list[Codes], sizes: Codes, agree: bool) -> bool:
    """Given each pattern's values, and its number of rows."""
    repeated = np.flatnonzero(sizes > 1)
    if agree:
        rows, weights = sizes.sum(), sizes.astype(np.float64)
        shares = sum(np.log(np.bincount(one, weights)[one[repeated]] / rows) for one in columns)
        if np.median(rows * np.exp(shares)) < UNLIKELY:
            return True
    digests = [_digests(Values(one, None), salt) for salt, one in enumerate(columns, 1)]
    whole, near = sum(digests), np.zeros(len(repeated), np.bool_)
    for own in digests:
        rest = _told_apart(Values(whole - own, None))
        near |= np.bincount(rest)[rest[repeated]] > 1
        if near.mean() >= LONELY:
            return False
    return True


def _without_dummies(columns: list[Codes]) -> list[Codes]:
    """Each run of one-hot columns as the one column that it spells, since two change at once."""
    merged, in_run = list[Codes](), False
    for column in columns:
        binary = column.max() <= 1
        if (
            binary
            and in_run
            and (both := _paired(merged[-1], column)).max() <= merged[-1].max() + 1
        ):
            merged[-1] = both
        else:
            merged.append(column)
        in_run = binary
    return merged
