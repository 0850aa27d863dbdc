"""Rows grouped for an audit: by the period of a date, or by any other value."""

from contextlib import suppress
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from rulecast.dependence.names import names_a_time
from rulecast.errors import InputError
from rulecast.rules.model import Model
from rulecast.table.cells import MICROSECONDS_PER_DAY, Cells, text_of
from rulecast.table.conforming import conform
from rulecast.table.schema import Column

Every = Literal["day", "week", "month", "quarter", "year"]
Integers = NDArray[np.int64]

MAX_PERIODS = 1_000


class TooManyError(InputError):
    """The rows fall into too many periods or groups."""


def in_days(cells: Cells) -> Cells:
    """Times, and text that spells dates, as dates. Any other cells stay as they are."""
    if cells.kind == "datetime":
        return Cells("date", cells.values._replace(data=cells.values.data // MICROSECONDS_PER_DAY))
    if cells.kind == "category":
        with suppress(InputError):  # A data frame keeps a file's dates as text unless told not to.
            return Cells("date", conform(cells, Column("", "date", 0)))
    return cells


def is_timeless(model: Model, by: Any, cells: Cells) -> bool:
    """Whether a named column holds words, or one of the model's features, and tells no time."""
    name = getattr(by, "name", by)
    if not isinstance(name, str) or name == model.dependence.time_column or names_a_time(name):
        return False
    if (kind := in_days(cells).kind) in ("number", "integer"):
        return any(name == column.name for column in model.columns)
    return kind != "date"


def period_codes(cells: Cells | None, groups: int, every: Every) -> tuple[list[str], Integers]:
    """The periods' names in order, and each group's place among them."""
    if cells is None:
        return ["all"], np.zeros(groups, dtype=np.int64)
    cells = in_days(cells)
    data, missing = cells.values
    present = np.ones(groups, dtype=np.bool_) if missing is None else ~missing
    data = data[present]
    if cells.kind == "date":
        data = _period_starts(data, every)
    distinct, places = np.unique(data, return_inverse=True)
    if len(distinct) > MAX_PERIODS:
        raise TooManyError(f"there are {len(distinct):,} periods; the limit is {MAX_PERIODS:,}")
    if cells.categories:
        names = [cells.categories[code] for code in distinct]
    elif distinct.dtype.kind == "M" and every == "quarter":
        names = [f"{start.year}-Q{start.month // 3 + 1}" for start in distinct.tolist()]
    else:
        names = list(map(text_of, distinct))
    codes = np.full(groups, len(names))
    codes[present] = places
    return names + ["missing"] * (not present.all()), codes


def _period_starts(days: Integers, every: Every) -> NDArray[np.datetime64]:
    if every == "week":
        days = days - (days + 3) % 7  # Weeks start on Monday, and 1970 began on a Thursday.
    unit = {"day": "D", "week": "D", "year": "Y"}.get(every, "M")
    starts = days.astype("datetime64[D]").astype(f"datetime64[{unit}]")
    return (starts.view(np.int64) // 3 * 3).view(starts.dtype) if every == "quarter" else starts
