"""The column that orders the rows, and the columns whose values later rows leave behind."""

import re
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rulecast.dependence.names import BIRTH, CALENDAR, COUNTER, STAMP, TRAIT, names_a_time, words_of
from rulecast.errors import InputError
from rulecast.search.periods import LEAST_PERIODS, PERIODS, spans
from rulecast.table.codes import Codes, codes_of, numbered
from rulecast.table.lazy import head_of
from rulecast.table.schema import Column, Table

LEAST_ROWS = 30
MOST_MISSING = 0.1  # A date that more rows lack is of something that happened to some of them.
NEARLY = 0.95  # The correlation with the row number of a column that is sorted but for strays.
MONTHS = 12
FEW_DATES = 10  # So few name cohorts.
LEAST_RETURNING = 0.1  # The share of the last period's rows that come back to the first's values.
_SPELLED = re.compile(
    r"(19|20)\d\d(\W?(0[1-9]|1[0-2])([0-3]\d)?|\W?[QWM]\d\d?)"  # A year, and a part of it;
    r"|1\d{9}(\d{3})?"  # or seconds or milliseconds since 1970, from 2001 to 2033.
)


def is_date(table: Table, column: Column) -> bool:
    """By its type or, under the name of a time, by values such as 2024-Q1, 202401 or Unix times."""
    if column.kind in ("date", "datetime"):
        return True
    if not (names_a_time(column.name) and _has_order(column)):
        return False
    if column.kind == "category":
        return all(_SPELLED.fullmatch(word) for word in column.categories)
    held = head_of(table, column.name).present()
    ends = (held.min(), held.max()) if len(held) else ()
    return bool(ends) and all(_SPELLED.fullmatch(f"{end:.0f}") for end in ends)


def is_birth(column: Column) -> bool:
    return bool(BIRTH.search(words_of(column.name)))


def given_times(table: Table, column: Column) -> Codes:
    """Each row's place in time, by the column that the user named."""
    if not _has_order(column):
        raise InputError(
            f"time needs dates or numbers, but {column.name!r} holds categories."
            " To give them an order, use an ordered categorical, or --order"
        )
    times = _times(table, column)
    if (count := times.max() + 1) < LEAST_PERIODS:
        raise InputError(
            f"a forecast of the next period needs {LEAST_PERIODS} or more different times, and"
            f" {column.name!r} holds {count}"
        )
    return times


def find_time(
    table: Table, columns: Iterable[Column], groups: Codes | None
) -> tuple[Column, Codes] | None:
    """The column that says when each row happened, by its order or its name, and those times."""
    found = []
    for column in columns if table.rows >= LEAST_ROWS else ():
        words, dated = words_of(column.name), is_date(table, column)
        stamped = STAMP.fullmatch(words)
        if not (dated or stamped or CALENDAR.fullmatch(words) or COUNTER.fullmatch(words)):
            continue
        if is_birth(column) or not _has_order(column):
            continue
        values = table.values[column.name]
        if len(values.present()) < (1 - MOST_MISSING) * table.rows:
            continue
        times, trait = _times(table, column), TRAIT.search(words)
        if times.max() + 1 < LEAST_PERIODS:
            continue
        # A bare `year` may be a car's, and a `month` comes again: their names are not enough.
        counts = COUNTER.fullmatch(words) and _counts_periods(values.present())
        counts = counts or _months_beside(table, column) is not None
        named = bool(names_a_time(column.name) if dated else stamped or counts) and not trait
        kept = slice(None) if values.missing is None else ~values.missing
        in_order = _is_sorted(times[kept])
        # In a panel, a `week` counts from each one's own start, and a year is the same for all.
        panel = dated or words.endswith(("year", "yr"))
        if named or in_order or (panel and _rises_within(times, groups)):
            found.append(((not trait, in_order, dated, times.max()), column, times))
    return max(found, key=lambda one: one[0])[1:] if found else None


def _times(table: Table, column: Column) -> Codes:
    times, months = codes_of(table.values[column.name]), _months_beside(table, column)
    return times if months is None else numbered(times * (MONTHS + 1) + months)


def _months_beside(table: Table, column: Column) -> Codes | None:
    """A `year` and a `month` make one date, if there are several years."""
    if words_of(column.name) != "year" or not codes_of(table.values[column.name]).any():
        return None
    for other in table.columns:
        if words_of(other.name) == "month" and (other.kind == "integer" or other.ranked):
            months = codes_of(table.values[other.name])
            return months if months.max() <= MONTHS else None
    return None


def left_behind(table: Table, columns: Iterable[Column], times: Codes) -> list[str]:
    """The dates and clocks that move on with time, so that a window on them closes for good."""
    periods, names = spans(times, PERIODS), []
    early, late = periods == 0, periods == periods.max()
    for column in columns:
        dated = is_date(table, column) or names_a_time(column.name)
        if not _has_order(column) or is_birth(column):
            continue
        if not (dated or _follows(table, column, times)):
            continue
        values = table.values[column.name]
        first, last = values.take(early).present(), values.take(late).present()
        if len(first) and len(last) and np.mean(last <= np.median(first)) < LEAST_RETURNING:
            names.append(column.name)
    return names


def _follows(table: Table, column: Column, times: Codes) -> bool:
    """Whether it only ever rises with time, as a counter does. The first rows clear most."""

    def rises(data: NDArray[Any]) -> bool:
        ordered = data[np.lexsort((data, times[: len(data)]))]
        return bool((ordered[1:] >= ordered[:-1]).all())

    return rises(head_of(table, column.name).data[:200]) and rises(table.values[column.name].data)


def _has_order(column: Column) -> bool:
    """Text such as 2013-Q1 sorts as time does."""
    if column.kind != "category" or column.ranked:
        return column.kind != "boolean"
    ends = column.categories[:1] + column.categories[-1:]
    widths = {len(word) for word in column.categories}
    return len(widths) == 1 and all(re.fullmatch(r"\d{4}(\W?[QWM]?\d+)*", word) for word in ends)


def _counts_periods(data: NDArray[Any]) -> bool:
    """Whether it goes up in ones, and further than a trial's few visits. A loan's term does not."""
    steps = np.diff(np.unique(data))
    return bool(len(steps) >= PERIODS and np.median(steps) == steps.min() == 1)


def _is_sorted(times: Codes) -> bool:
    """Either way, and but for strays. A clock that starts again is not."""
    steps = np.diff(times)
    if steps.min() >= 0 or steps.max() <= 0:
        return True
    return bool(abs(np.corrcoef(times, np.arange(len(times)))[0, 1]) > NEARLY)


def _rises_within(times: Codes, groups: Codes | None) -> bool:
    steps = np.diff(times)[slice(0) if groups is None else groups[1:] == groups[:-1]]
    return bool(np.count_nonzero(steps) >= LEAST_ROWS and steps.min() >= 0)


def may_move(table: Table, column: Column) -> bool:
    """With no time to judge it by, any date of many values but a birth's may move on with it."""
    if not (column.ordered and is_date(table, column)) or is_birth(column):
        return False
    return len(np.unique(head_of(table, column.name).present())) > FEW_DATES
