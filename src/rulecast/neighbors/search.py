"""The nearest labelled rows of each query, with every tie complete, a block at a time.

Equal rows are searched once, as one *site* that holds a count of each class.
"""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

import numpy as np
from joblib import Parallel, delayed
from scipy.spatial import KDTree
from sklearn.neighbors import NearestNeighbors

from rulecast.compiling import kernel
from rulecast.neighbors.checks import Floats, Integers, Ties
from rulecast.neighbors.distances import Metric, check_distances, distinct_rows
from rulecast.neighbors.screening import Screen

Result = TypeVar("Result")

BLOCK_NEIGHBORS = 1 << 16  # Caps the memory of a block, and the wait for Ctrl-C.
LEAF_POINTS = 48


class Sites(NamedTuple):
    """Site s holds `size[i]` rows of class `label[i]`, for i from `start[s]` to `start[s + 1]`."""

    start: Integers
    label: Integers
    size: Integers


class Neighborhoods(NamedTuple):
    """For each of some queries, sites from the nearest on. Tied sites share a rank."""

    queries: Integers
    sites: Integers
    ranks: Integers


def count_classes(places: Integers, labels: Integers) -> tuple[Sites, Integers]:
    """The class counts at each place, and the entry of those counts that each row falls in."""
    classes = labels.max() + 1
    keys, entries, counts = np.unique(
        places * classes + labels, return_inverse=True, return_counts=True
    )
    start = np.searchsorted(keys // classes, np.arange(places.max() + 2))
    return Sites(start, keys % classes, counts), entries


class Index:
    """The rows of X, or those among them that are `kept`, ready to be searched."""

    def __init__(
        self,
        X: Floats,
        labels: Integers,
        metric: Metric,
        kept: Integers | None = None,
        groups: Integers | None = None,
    ) -> None:
        self.metric = metric
        self.labels, self.classes = labels, int(labels.max()) + 1
        first, self.place_of_row = (
            (np.arange(len(X)),) * 2 if metric.precomputed else distinct_rows(X)
        )
        self.places = X if metric.precomputed else X[first]  # Every distinct row, kept or not.
        kept = np.arange(len(X)) if kept is None else np.unique(kept)
        self.place_of_site, sites = np.unique(self.place_of_row[kept], return_inverse=True)
        self.site_of_row = np.full(len(X), -1)
        self.site_of_row[kept] = sites
        self.sites = count_classes(sites, labels[kept])[0]
        self.sizes = np.bincount(sites)
        self.members = kept[np.argsort(sites, kind="stable")]  # Rows, by site and then by number.
        self.member_start = np.concatenate([[0], np.cumsum(self.sizes)])
        self.groups = None if groups is None else self._by_content(groups)
        self.units = len(X) if self.groups is None else int(self.groups.max()) + 1

    def kinds(self) -> Integers:
        """Each row's class, plus its group times the number of classes."""
        return self.labels if self.groups is None else self.labels + self.classes * self.groups

    def _by_content(self, groups: Integers) -> Integers:
        """Groups numbered by what they hold, so that sampled splits ignore the order of rows."""
        cells = count_classes(self.place_of_row, self.labels)[1]
        groups = np.unique(groups, return_inverse=True)[1]
        marks = np.random.default_rng(0).integers(2**32, size=len(cells))[cells]
        ranks: Integers = np.argsort(np.argsort(np.bincount(groups, marks), kind="stable"))
        return ranks[groups]

    def map(
        self,
        function: Callable[[Neighborhoods], Result],
        queries: Floats,
        depth: int,
        n_jobs: int | None = None,
    ) -> Iterator[Result]:
        """Apply `function` to neighbourhoods that hold at least `depth` rows, or all of them."""
        depth = min(depth, len(self.members))
        count = depth + 8 + depth // 16  # A few more, to show where the last tie ends.

        def work(chosen: Integers) -> list[Result]:
            return [function(block) for block in self._search(queries, chosen, depth, count)]

        # Queries that follow their neighbours find the tree's leaves still in the cache.
        order = KDTree(queries, LEAF_POINTS).indices if self._by_tree else np.arange(len(queries))
        blocks = _blocks(order, count)
        parallel = Parallel(n_jobs, require="sharedmem", return_as="generator")
        for results in parallel(map(delayed(work), blocks)):
            yield from results

    def first_rows(self, block: Neighborhoods, depth: int) -> Integers:
        """The `depth` nearest rows of each query, the lower row number first in a tie."""
        rows = np.empty((len(block.queries), min(depth, len(self.members))), np.int64)
        _fill_first_rows(block.sites, block.ranks, self.member_start, self.members, rows)
        return rows

    def voters(self, depth: int, ties: Ties) -> tuple[Sites, Integers]:
        """The sites that `break_ties` refers to, and each row's own, or -1 if it has no vote."""
        if ties == "average":
            return self.sites, self.site_of_row
        rows = np.arange(len(self.labels))
        earlier_copies = np.arange(len(self.members)) - self.member_start[:-1].repeat(self.sizes)
        votes = np.isin(rows, self.members[earlier_copies < depth])
        return count_classes(rows, self.labels)[0], np.where(votes, rows, -1)

    def break_ties(self, block: Neighborhoods, depth: int, ties: Ties) -> Neighborhoods:
        """Under "index", every row becomes a site with a rank of its own."""
        if ties == "average":
            return block
        rows = self.first_rows(block, depth)
        return Neighborhoods(block.queries, rows, np.tile(np.arange(rows.shape[1]), (len(rows), 1)))

    def _search(
        self, queries: Floats, chosen: Integers, depth: int, count: int, again: bool = False
    ) -> Iterator[Neighborhoods]:
        count = min(count, len(self.sizes))
        sites, distances, floors = self._nearest(queries[chosen], count, again)
        if count == len(self.sizes):
            floors[:] = np.inf
        ranks = np.zeros_like(sites)
        reach = self.metric.tied_up_to(distances)
        complete = _rank(distances, reach, sites, self.sizes, depth, ranks) < floors
        if complete.all():
            yield Neighborhoods(chosen, sites, ranks)
            return
        if count == len(self.sizes):
            check_distances(distances)
        if complete.any():
            yield Neighborhoods(chosen[complete], sites[complete], ranks[complete])
        for block in _blocks(chosen[~complete], 3 * count):
            yield from self._search(queries, block, depth, 3 * count, again=True)

    def _nearest(self, queries: Floats, count: int, again: bool) -> tuple[Integers, Floats, Floats]:
        """Sorted sites, their distances, and a floor under the distances of all other sites."""
        if self.metric.euclidean and not self._by_tree:
            fine = again or queries.shape[1] > 1000  # Rounding grows with the columns.
            return (self._fine_screen if fine else self._screen).nearest(queries, count)
        if self._by_tree:
            tree, order = self._tree
            distances, sites = tree.query(queries, range(1, count + 1))
            sites = order[sites.clip(max=len(order) - 1)]  # Past the end where squares overflow.
        elif self.metric.precomputed:
            distances = queries[:, self.place_of_site]
            sites = np.argpartition(distances, count - 1, axis=1)[:, :count]
            order = np.argsort(np.take_along_axis(distances, sites, axis=1), axis=1)
            sites = np.take_along_axis(sites, order, axis=1)
            distances = np.take_along_axis(distances, sites, axis=1)
        else:
            distances, sites = self._library_search.kneighbors(queries, count)
        return sites, check_distances(distances), distances[:, -1].copy()

    @property
    def _by_tree(self) -> bool:
        """A tree wins only with many rows for the number of columns."""
        many_rows = np.log(len(self.sizes) / 2000) >= 0.44 * self.places.shape[1]
        return self.metric.euclidean and bool(many_rows)

    @cached_property
    def _screen(self) -> Screen:
        return Screen(self.places[self.place_of_site], np.float32)

    @cached_property
    def _fine_screen(self) -> Screen:
        return Screen(self.places[self.place_of_site], np.float64)

    @cached_property
    def _tree(self) -> tuple[Any, Integers]:
        """Built twice, so that the points of a leaf lie together in memory; and their sites."""
        points = self.places[self.place_of_site]
        order = KDTree(points, LEAF_POINTS).indices
        return KDTree(points[order], LEAF_POINTS), order

    @cached_property
    def _library_search(self) -> Any:
        parameters = dict(self.metric.parameters or {})
        power = None if "p" in parameters else 2  # scikit-learn warns of a power given twice.
        search = NearestNeighbors(metric=self.metric.name, p=power, metric_params=parameters)
        return search.fit(self.places[self.place_of_site])


def _blocks(queries: Integers, count: int) -> list[Integers]:
    step = max(16, BLOCK_NEIGHBORS // count)
    return [queries[start : start + step] for start in range(0, len(queries), step)]


@kernel
def _rank(
    distances: Floats, reach: Floats, sites: Integers, sizes: Integers, depth: int, ranks: Integers
) -> Floats:
    """Number the ties until they hold `depth` rows. Return how far the last one reaches."""
    reached = np.empty(len(sites))
    for query in range(len(sites)):
        rank, rows, limit = 0, 0, reach[query, 0]
        for place in range(sites.shape[1]):
            if distances[query, place] > limit:
                rank += 1
                if rows < depth:
                    limit = reach[query, place]
            ranks[query, place] = rank
            rows += sizes[sites[query, place]]
        reached[query] = limit
    return reached


@kernel
def _fill_first_rows(
    sites: Integers, ranks: Integers, start: Integers, members: Integers, rows: Integers
) -> None:
    depth = rows.shape[1]
    for query in range(len(rows)):
        filled = tie_start = 0
        for place in range(sites.shape[1]):
            if place and ranks[query, place] != ranks[query, place - 1]:
                tie_start = filled
                if filled == depth:
                    break
            site = sites[query, place]
            for row in members[start[site] : start[site + 1]]:
                if filled == depth and row > rows[query, depth - 1]:
                    break
                filled = min(filled + 1, depth)
                slot = filled - 1
                while slot > tie_start and rows[query, slot - 1] > row:
                    rows[query, slot] = rows[query, slot - 1]
                    slot -= 1
                rows[query, slot] = row
