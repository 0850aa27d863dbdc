"""Columns of many categories, ranked by their effect, so that a threshold makes a list of them.

Among thousands of codes, some fit any labels. So no training row has a say in its own rank: the
groups of rows are dealt into parts, and a row's category is ranked by the other parts. Every sum
in the search then tells what a list does on rows that did not choose it, and so do a rule's weight
and its forecast. Each lane ranks on its own training rows, or on its own shuffled labels.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulecast.compiling import inner, kernel
from rulecast.rules.conditions import MOST_MEMBERS
from rulecast.search.lanes import WIDTH, LaneArray, Masks, empty
from rulecast.search.vectors import above, larger, load, magnitude, spread, store, where
from rulecast.table.binning import LEVELS, category_codes, has_many
from rulecast.table.schema import Column, Table

MIDDLE = LEVELS // 2  # The level of a category that has no effect, or has not been seen.
PARTS = 16
# A list is offered where its score, which is near χ², beats that of the luckiest category by this
# margin, and pays for each condition that it prints.
MARGIN, PRICE = 8.0, 0.25

Levels = NDArray[np.uint8]
Indices = NDArray[np.intp]


class Rankings(NamedTuple):
    """For each feature of many categories. Its condition at cut c holds for the levels above c."""

    places: NDArray[np.int64]  # Each feature's index in what follows, or -1 if it offers no list.
    levels: Levels  # Rows by lanes.
    sizes: LaneArray  # Cuts by lanes: the conditions that a list counts as, or inf if not offered.
    by_category: Levels  # Lane 0's, by all its rows. Indexed by `category_codes`.


class _Cells(NamedTuple):
    """The rows of one category and part make a cell."""

    of_row: Indices
    categories: Indices  # Each cell's.
    size: int  # The number of categories.


class Ranker:
    """It takes a `Sample`'s table, order and groups, and the rows that each lane trains on."""

    def __init__(self, table: Table, order: Indices, groups: Indices, training: Masks) -> None:
        self.training, self.features = training, len(table.columns)
        self.cells = {
            feature: _cells(table, column, order, groups)
            for feature, column in enumerate(table.columns)
            if has_many(column)
        }
        self.most = max((cells.size for cells in self.cells.values()), default=0)
        self.nothing = self._blank()

    def rank(self, channels: LaneArray, training: Masks, counted: bool, fine: bool) -> Rankings:
        """By the first channel's surplus. The `training` rows may have been thinned.

        Channels that are `counted` hold positive and negative weight, not gradient and curvature.
        A `fine` ranking offers lists of all sizes, for a search that has limits to meet.
        """
        if not self.cells:
            return self.nothing
        found = self._blank()
        for place, (feature, cells) in enumerate(self.cells.items()):
            by_cell, by_category = _sums(cells, channels, training, counted)
            noise, jump, ridge = _variation(cells, by_cell, by_category)
            crossed, whole = _levels(cells, by_cell, by_category, ridge)
            sums, members = _by_level(by_cell, crossed, whole)
            sizes = _sizes(members)
            bars = 2 * math.log(cells.size) + MARGIN + PRICE * sizes
            found.sizes[place] = np.where(_earned(sums, noise, jump, bars, fine), sizes, np.inf)
            if np.isfinite(found.sizes[place]).any():
                found.places[feature] = place
                found.by_category[place, : cells.size] = whole[:, 0]
                _fill_rows(cells, crossed, whole, self.training, found.levels[place])
        return found

    def _blank(self) -> Rankings:
        count = len(self.cells)
        levels = np.empty((count, len(self.training), WIDTH), np.uint8)
        by_category = np.full((count, self.most), MIDDLE, np.uint8)
        return Rankings(np.full(self.features, -1), levels, empty(count, LEVELS - 1), by_category)


def _cells(table: Table, column: Column, order: Indices, groups: Indices) -> _Cells:
    codes = category_codes(column, table.values[column.name])[order]
    # Any made-up rows repeat the real ones, in their order.
    keys = np.resize(codes, len(groups)).astype(np.intp) * PARTS + groups % PARTS
    held = np.bincount(keys) > 0
    return _Cells(
        (np.cumsum(held) - 1)[keys], np.flatnonzero(held) // PARTS, len(column.categories) + 1
    )


def _sizes(members: LaneArray) -> LaneArray:
    """The size of the list at each cut, from each level's number of categories.

    A cut above the middle lists the categories to take, and one below it those to leave out.
    """
    listed = np.cumsum(members, axis=0)[:-1]
    listed[MIDDLE:] = members.sum(axis=0) - listed[MIDDLE:]
    return np.where(listed > 0, np.ceil(listed / MOST_MEMBERS), np.inf)


def _earned(
    sums: LaneArray, noise: LaneArray, jump: LaneArray, bars: LaneArray, fine: bool
) -> NDArray[np.bool_]:
    """The cuts whose score clears its bar. Unless `fine`, each must add that to the better ones.

    So the categories fall into a few tiers, whose lists many rules can share.
    """
    running = np.cumsum(np.insert(sums.astype(np.float64), 0, 0, axis=0), axis=0)
    edges, lanes = np.arange(LEVELS + 1)[:, None], np.arange(WIDTH)
    taken = np.zeros((LEVELS + 1, WIDTH), np.bool_)
    taken[[0, -1]] = True
    while True:
        start = running[np.maximum.accumulate(edges * taken)[1:-1], :, lanes]
        ends = np.minimum.accumulate(np.where(taken, edges, LEVELS)[::-1])[::-1]
        tier = running[ends[1:-1], :, lanes] - start
        below = running[1:-1].swapaxes(1, 2) - start
        share = below[..., 1] / (tier[..., 1] + 1e-30)
        surplus = np.maximum(share * tier[..., 0] - below[..., 0], 0)
        # As in Bernstein's inequality, so that a few rows of a rare class do not pass for much.
        variance = np.abs(noise * below[..., 1] * (1 - share)) + surplus * np.abs(jump) / 3
        net = surplus**2 / (variance + 1e-9) - bars
        if fine:
            return np.asarray(net > 0)
        if not (adding := net.max(axis=0) > 0).any():
            return taken[1:-1]
        taken[1 + net.argmax(axis=0), lanes] |= adding


@kernel
def _sums(
    cells: _Cells, channels: LaneArray, training: Masks, counted: bool
) -> tuple[LaneArray, LaneArray]:
    """For each cell, and each category: its mass, after its surplus over the mean of all rows."""
    by_cell = np.zeros((len(cells.categories), 2, WIDTH), dtype=np.float32)
    by_category = np.zeros((cells.size, 2, WIDTH), dtype=np.float32)
    all_first, all_mass = spread(0.0), spread(1e-30)
    for row in range(len(training)):
        first = where(training[row], load(channels, 2 * row), 0.0)
        mass = where(training[row], load(channels, 2 * row + 1), 0.0) + first * counted
        _add(by_cell, cells.of_row[row], first, mass)
        all_first, all_mass = all_first + first, all_mass + mass
    mean = all_first / all_mass
    for cell in range(len(by_cell)):
        mass = load(by_cell, 2 * cell + 1)
        store(by_cell, 2 * cell, load(by_cell, 2 * cell) - mean * mass)
        _add(by_category, cells.categories[cell], load(by_cell, 2 * cell), mass)
    return by_cell, by_category


@kernel
def _variation(cells: _Cells, by_cell: LaneArray, by_category: LaneArray) -> LaneArray:
    """An analysis of variance. It returns, in each lane:

    the noise, which is a surplus's variance for a unit of mass; the jump, which is its third moment
    over its second; and the ridge, which is the noise over the variance of the categories' effects.
    """
    squares, cubes, freedom, total = spread(1e-30), spread(0.0), spread(1e-9), spread(1e-9)
    for cell in range(len(by_cell)):
        category, mass = cells.categories[cell], load(by_cell, 2 * cell + 1)
        share = mass / (load(by_category, 2 * category + 1) + 1e-30)
        stray = load(by_cell, 2 * cell) - share * load(by_category, 2 * category)
        squares, cubes = squares + stray * stray, cubes + stray * stray * stray
        freedom, total = freedom + mass * (1.0 - share), total + mass
    noise, typical = squares / freedom, total / cells.size
    between, by_noise, by_effect = spread(0.0), spread(0.0), spread(1e-30)
    for category in range(cells.size):
        surplus, mass = load(by_category, 2 * category), load(by_category, 2 * category + 1)
        heed = 1.0 / (mass + typical)  # Common categories must not drown the others.
        between += surplus * surplus * heed
        by_noise, by_effect = by_noise + mass * heed, by_effect + mass * mass * heed
    # The effects are taken to vary by at least the error of that estimate.
    excess = larger(between / noise - by_noise, math.sqrt(cells.size))
    result = np.empty((3, WIDTH), dtype=np.float32)
    store(result, 0, noise)
    store(result, 1, cubes / squares)
    store(result, 2, by_effect / excess + 1e-3 * typical)
    return result


@kernel
def _levels(
    cells: _Cells, by_cell: LaneArray, by_category: LaneArray, ridge: LaneArray
) -> tuple[Levels, Levels]:
    """Shrunken effects in even steps: each cell's by the other parts, and each category's."""
    crossed = np.empty((len(by_cell), WIDTH), dtype=np.float32)
    whole = np.empty((cells.size, WIDTH), dtype=np.float32)
    top, added = spread(1e-30), load(ridge, 0)
    for category in range(cells.size):
        effect = load(by_category, 2 * category) / (load(by_category, 2 * category + 1) + added)
        store(whole, category, effect)
        top = larger(top, magnitude(effect))
    for cell in range(len(by_cell)):
        category = cells.categories[cell]
        surplus = load(by_category, 2 * category) - load(by_cell, 2 * cell)
        mass = load(by_category, 2 * category + 1) - load(by_cell, 2 * cell + 1)
        store(crossed, cell, surplus / (mass + added))
    for effects in (crossed, whole):
        for index in range(len(effects)):
            share = larger(load(effects, index) / top, -1.0)
            store(effects, index, where(above(share, 1.0), 1.0, share) * MIDDLE + (MIDDLE + 0.5))
    return crossed.astype(np.uint8), whole.astype(np.uint8)


@kernel
def _by_level(by_cell: LaneArray, crossed: Levels, whole: Levels) -> tuple[LaneArray, LaneArray]:
    """Each level's sums, and its number of categories."""
    sums = np.zeros((LEVELS, 2, WIDTH), dtype=np.float32)
    members = np.zeros((LEVELS, WIDTH), dtype=np.float32)
    for cell in range(len(crossed)):
        for lane in range(WIDTH):
            sums[crossed[cell, lane], 0, lane] += by_cell[cell, 0, lane]
            sums[crossed[cell, lane], 1, lane] += by_cell[cell, 1, lane]
    for category in range(len(whole)):
        for lane in range(WIDTH):
            members[whole[category, lane], lane] += 1
    return sums, members


@kernel
def _fill_rows(
    cells: _Cells, crossed: Levels, whole: Levels, training: Masks, levels: Levels
) -> None:
    """A row that its lane does not train on is ranked as a new row would be."""
    for row in range(len(training)):
        cell = cells.of_row[row]
        category = cells.categories[cell]
        for lane in range(WIDTH):
            own, new = crossed[cell, lane], whole[category, lane]
            levels[row, lane] = own if training[row] >> lane & 1 else new


@inner
def _add(sums: LaneArray, index: int, first: LaneArray, second: LaneArray) -> None:
    store(sums, 2 * index, load(sums, 2 * index) + first)
    store(sums, 2 * index + 1, load(sums, 2 * index + 1) + second)
