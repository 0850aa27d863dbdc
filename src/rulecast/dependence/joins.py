"""The columns that a join repeats, where no ID says whose record each row holds.

Two rows that share a fine value, such as an income, mostly hold the same record. So they agree in
that record's other columns far more often than any two rows do, and in the rest no more often.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from rulecast.dependence.names import names_a_code
from rulecast.table.binning import as_floats
from rulecast.table.lazy import head_of
from rulecast.table.schema import Column, Table

LEAST_PAIRS = 30
LEAST_COLUMNS = 3
FIRST_LOOK = 12  # So many columns clear most tables.
FINE_COLUMNS = 4  # The finest that repeat are tried in turn, since some may be the row's own.
FOLLOWING, AGREEMENT = 0.15, 0.7  # From 0, as any two rows, to 1, always.
MOST_ROWS = 25  # A record that has more rows, on average, is of something that comes again.


def joined_columns(table: Table) -> tuple[Column, ...]:
    """More than half of the columns, if they repeat together; or else none."""
    step = 1 + len(table.columns) // FIRST_LOOK
    if len(table.columns) < LEAST_COLUMNS or (
        step > 1 and not _shared(table, table.columns[::step])
    ):
        return ()
    shared = _shared(table, table.columns)
    # A postcode and what is known of it come again in new rows, so they are features.
    return () if any(names_a_code(one.name) for one in shared) else shared


def _shared(table: Table, columns: Sequence[Column]) -> tuple[Column, ...]:
    cells = np.array([as_floats(head_of(table, one.name)) for one in columns])
    cells[np.isnan(cells)] = -np.inf
    ordered = np.sort(cells, axis=1)
    distinct = 1 + np.count_nonzero(ordered[:, 1:] != ordered[:, :-1], axis=1)
    rows, varied = cells.shape[1], distinct > 1
    repeating = np.flatnonzero((rows - distinct >= LEAST_PAIRS) & (distinct * MOST_ROWS >= rows))
    for fine in repeating[np.argsort(-distinct[repeating], kind="stable")[:FINE_COLUMNS]]:
        # Two records may share one value by chance, so the finest column that follows it joins in.
        following = _agreements(cells, [fine]) > FOLLOWING
        if following.sum() <= varied.sum() / 2:
            continue
        following[fine] = False
        shared = _agreements(cells, [fine, np.argmax(distinct * following)]) > AGREEMENT
        if shared.sum() > varied.sum() / 2 and _own(cells[shared], cells[fine]) >= LEAST_COLUMNS:
            return tuple(one for one, kept in zip(columns, shared | ~varied, strict=True) if kept)
    return ()


def _agreements(cells: NDArray[np.float64], keys: list[np.intp]) -> NDArray[np.float64]:
    """Cohen's kappa in each column, over pairs of rows that are equal in the `keys`."""
    # Shuffled first, since neighbours in a file may be alike for other reasons.
    order = np.lexsort((np.random.default_rng(0).permutation(cells.shape[1]), *cells[keys]))
    ordered = cells[keys][:, order]
    tied = np.flatnonzero((ordered[:, 1:] == ordered[:, :-1]).all(axis=0))
    first, second = cells[:, order[tied]], cells[:, order[tied + 1]]
    by_chance = np.mean(first == np.roll(second, len(tied) // 2, axis=1), axis=1)
    return np.asarray((np.mean(first == second, axis=1) - by_chance) / (1 - by_chance + 1e-9))


def _own(cells: NDArray[np.float64], fine: NDArray[np.float64]) -> int:
    """How many columns there are, if the fine one's logarithm, bands and the like count as it."""
    ordered = cells[:, np.argsort(fine)]
    rises, falls = ordered[:, 1:] > ordered[:, :-1], ordered[:, 1:] < ordered[:, :-1]
    return 1 + int(np.count_nonzero(rises.any(axis=1) & falls.any(axis=1)))
