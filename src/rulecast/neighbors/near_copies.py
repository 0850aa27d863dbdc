"""Rows that nearly repeat each other, as one customer's do, though no column says so.

Such rows form a *huddle*: they are far nearer to each other than to any other row. Chance makes
huddles too, above all among few columns, so they count only if there are many more than that.
"""

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from sklearn.neighbors import NearestNeighbors

from rulecast.neighbors.checks import Floats, Integers
from rulecast.neighbors.distances import distinct_rows

GAP = 3  # The next row is so many times as far as the last of a huddle.
LARGEST = 32
PROBED_ROWS = 500
LEAST_SHARE = 0.1  # Of the rows, beyond twice what chance gives.
HUDDLES_PER_CLASS = 5  # With fewer, the huddles are the classes themselves.


def near_copies(points: Floats, owners: Integers, labels: Integers) -> Integers | None:
    """A code for each row, equal within a huddle; or None if they are chance, or flatter nothing.

    Coordinates that have one owner are shuffled together, to see what chance gives.
    """
    first, place_of_row = distinct_rows(points)
    if len(places := points[first]) <= LARGEST:
        return None
    distances = _nearest(places, PROBED_ROWS)[0]
    if (share := np.mean(_mates(distances) > 0)) < LEAST_SHARE:
        return None
    random, shuffled = np.random.default_rng(0), places.copy()
    for owner in np.unique(owners):
        shuffled[:, owners == owner] = random.permutation(places[:, owners == owner])
    shuffled = shuffled[distinct_rows(shuffled)[0]]
    # Shuffling lifts rows off a curve or a sheet, so its dimension is asked for the chance too.
    growth = np.median(distances[:, -1] / distances[:, LARGEST // 2 - 1])
    chance = GAP ** -(1 / max(np.log2(growth), 1e-9))
    if len(shuffled) > LARGEST:
        chance = max(chance, np.mean(_mates(_nearest(shuffled, PROBED_ROWS)[0]) > 0))
    if share < LEAST_SHARE + 2 * chance:
        return None
    distances, neighbors = _nearest(places, len(places))
    mates, own = _mates(distances), labels[first]
    linked, rank = np.nonzero(np.arange(LARGEST) < mates[:, None])
    inside, outside = (own[linked] != own[neighbors[linked, at]] for at in (rank, mates[linked]))
    if 2 * inside.sum() >= outside.sum():  # A mate tells little more than the next row does.
        return None
    huddles = joined(len(places), linked, neighbors[linked, rank])
    sizes = np.bincount(huddles)
    if np.count_nonzero(sizes > 1) < HUDDLES_PER_CLASS * (labels.max() + 1):
        return None
    alone = sizes[huddles[place_of_row]] == 1  # Rows that are merely equal are not judged here.
    return np.where(alone, len(sizes) + np.arange(len(points)), huddles[place_of_row])


def joined(count: int, first: Integers, second: Integers) -> Integers:
    """A code for each of `count` things, equal for those that a chain of these pairs links."""
    links = coo_array((np.ones(len(first), bool), (first, second)), shape=(count, count))
    return np.asarray(connected_components(links, directed=False)[1], np.int64)


def _nearest(places: Floats, count: int) -> tuple[Floats, Integers]:
    """The nearest others of about `count` places, which are in no telling order."""
    centered = places - places.mean(axis=0)
    search = NearestNeighbors(n_neighbors=LARGEST + 1).fit(centered)
    distances, neighbors = search.kneighbors(centered[:: max(len(places) // count, 1)])
    return np.maximum(distances[:, 1:], 1e-7 * distances.max()), neighbors[:, 1:]


def _mates(distances: Floats) -> Integers:
    """How many of each row's nearest share its huddle."""
    gaps = distances[:, 1:] >= GAP * distances[:, :-1]
    return np.where(gaps.any(axis=1), gaps.shape[1] - gaps[:, ::-1].argmax(axis=1), 0)
