"""A pandas index, which often holds the date or the customer."""

import sys
from typing import Any

from rulecast.dependence.names import may_tell
from rulecast.table.frames import as_table
from rulecast.table.schema import Table

UNNAMED = "index"


def row_labels(X: Any, table: Table) -> Table | None:
    """The levels that may be an ID or a time, unless a column of the `table` has their name."""
    if not (pandas := sys.modules.get("pandas")) or not isinstance(X, pandas.DataFrame):
        return None
    found = {}
    for place, given in enumerate(X.index.names):
        level, name = X.index.get_level_values(place), UNNAMED if given is None else str(given)
        dated = isinstance(level, pandas.DatetimeIndex | pandas.PeriodIndex)
        if (dated or may_tell(name)) and name not in table.values:
            found[name] = level.to_series()
    return as_table(found) if found else None
