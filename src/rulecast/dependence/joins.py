"""The columns that a join repeats, where no ID says whose record each row holds.

Two rows that share a fine value, such as an income, mostly hold the same record. So they agree in
that record's other columns far more often than any two rows do, and in the rest no more often.
"""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from rulecast.compiling import kernel
from rulecast.dependence.names import names_a_code
from rulecast.table.binning import as_floats
from rulecast.table.codes import Codes, numbered, order_of, places_in
from rulecast.table.lazy import head_of
from rulecast.table.schema import Column, Table

Floats = NDArray[np.float64]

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
    distinct = 1 + (ordered[:, 1:] != ordered[:, :-1]).sum(axis=1)
    rows, varied = cells.shape[1], distinct > 1
    half = np.count_nonzero(varied) / 2
    repeating = np.flatnonzero((rows - distinct >= LEAST_PAIRS) & (distinct * MOST_ROWS >= rows))
    if not len(repeating):
        return ()
    finest = repeating[np.argsort(-distinct[repeating], kind="stable")[:FINE_COLUMNS]]
    by_row, kappas = np.ascontiguousarray(cells.T), np.empty(len(cells))
    for fine in finest.tolist():
        order = _by_value(_shuffled(rows), cells[fine])
        # Two records may share one value by chance, so the finest column that follows it joins in.
        _agreements(by_row, order, fine, fine, kappas)
        if np.count_nonzero(following := kappas > FOLLOWING) <= half:
            continue
        following[fine] = False
        second = int(np.argmax(distinct * following))
        _agreements(by_row, _by_value(order, cells[second]), fine, second, kappas)
        shared = kappas > AGREEMENT
        if shared.sum() > half and _own(cells[shared], cells[fine]) >= LEAST_COLUMNS:
            return tuple(one for one, kept in zip(columns, shared | ~varied, strict=True) if kept)
    return ()


def _by_value(order: Codes, cells: Floats) -> Codes:
    """The rows sorted by their cells, and as they were where those are equal."""
    return order[order_of(numbered(cells[order]))]


@lru_cache(1)
def _shuffled(rows: int) -> Codes:
    """Neighbours in a file may be alike for other reasons than a join."""
    return places_in(np.random.default_rng(0).permutation(rows))


@kernel
def _agreements(cells: Floats, order: Codes, key: int, also: int, kappas: Floats) -> None:
    """Fill in each column's Cohen's kappa, over neighbours in `order` that are equal in both keys.

    `cells` is rows by columns.
    """
    tied, pairs = np.empty(len(order), dtype=np.int64), 0
    for place in range(len(order) - 1):
        one, other = order[place], order[place + 1]
        tied[pairs] = place
        pairs += (cells[one, key] == cells[other, key]) & (cells[one, also] == cells[other, also])
    by_chance = np.empty(len(kappas))
    for column in range(len(kappas)):
        kappas[column] = by_chance[column] = 0.0
    for pair in range(pairs):
        far = tied[pair - pairs // 2 + pairs * (pair < pairs // 2)]
        one, other, stranger = order[tied[pair]], order[tied[pair] + 1], order[far + 1]
        for column in range(len(kappas)):
            kappas[column] += cells[one, column] == cells[other, column]
            by_chance[column] += cells[one, column] == cells[stranger, column]
    for column in range(len(kappas)):
        chance = by_chance[column] / pairs
        kappas[column] = (kappas[column] / pairs - chance) / (1 - chance + 1e-9)


def _own(cells: Floats, fine: Floats) -> int:
    """How many columns there are, if the fine one's logarithm, bands and the like count as it."""
    ordered = cells[:, np.argsort(fine)]
    rises, falls = ordered[:, 1:] > ordered[:, :-1], ordered[:, 1:] < ordered[:, :-1]
    return 1 + int(np.count_nonzero(rises.any(axis=1) & falls.any(axis=1)))
