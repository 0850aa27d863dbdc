"""Exact Euclidean neighbours at the speed of a single-precision matrix product.

BLAS gives a lower bound on every squared distance. Only the few points that the bounds cannot rule
out are measured exactly.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from rulecast.compiling import kernel
from rulecast.errors import InputError
from rulecast.neighbors.checks import Floats, Integers

TILE_BOUNDS = 1 << 20  # Bounds held at once: few enough to stay in the processor's cache.
NEVER = 1e30  # The bound of a padding point.


class Screen:
    """Points laid out so that one product with a query gives |q|² + |x|² - 2 q·x, less rounding."""

    def __init__(self, points: Floats, precision: type[np.floating[Any]]) -> None:
        self.points = points
        self.precision = precision
        self.center = points.mean(axis=0)
        self.unit = float(np.abs(points - self.center).max()) or 1.0
        if not 1e-140 < self.unit < 1e140:
            raise InputError("The values of X are too large or too small to square: rescale them.")
        moved, norms = self._move(points)
        # Padding fills the last layer of lanes, whatever their number.
        self.factors = np.zeros((len(points) + len(points) // 2, points.shape[1] + 2), precision)
        self.factors[: len(points)] = np.column_stack([-2 * moved, norms, np.ones(len(points))])
        self.factors[len(points) :, -2] = NEVER

    def _move(self, rows: Floats) -> tuple[Floats, Floats]:
        """Rows near the origin, and their squared norms less all that rounding could add."""
        moved = (rows - self.center) / self.unit
        limits = np.finfo(self.precision)
        slack = (2 * rows.shape[1] + 8) * float(limits.eps)
        norms = np.einsum("ij,ij->i", moved, moved) * (1 - slack)
        return moved, norms - float(limits.tiny / limits.eps)

    def nearest(self, queries: Floats, count: int) -> tuple[Integers, Floats, Floats]:
        """About `count` points per query, their distances, and a floor under all the others'.

        Lists are sorted, and padded with infinite distances.
        """
        total = len(self.points)
        # Deal the points into lanes. The count-th smallest of the lanes' minima is a cheap limit
        # that at least `count` points meet, and few more.
        layers = max(1, total // max(4 * count, int(np.sqrt(total * count))))
        lanes = -(-total // layers)
        moved, norms = self._move(queries)
        far = norms > 1e20  # Their products could overflow: zeros rule no point out.
        terms = np.column_stack([moved, np.ones(len(queries)), norms])
        terms = np.where(far[:, None], 0, terms).astype(self.precision)
        neighbors = np.empty((len(queries), min(total, 2 * count)), np.int64)
        limits = np.empty(len(queries))
        step = max(64, queries.shape[1] // 2, TILE_BOUNDS // total)
        space = np.empty((layers, min(step, len(queries)), lanes), self.precision)
        factors = self.factors[: layers * lanes].reshape(layers, lanes, -1)
        width = 0
        for start in range(0, len(queries), step):
            tile = slice(start, start + step)
            minima = np.full((len(terms[tile]), lanes), np.inf, self.precision)
            for layer in range(layers):  # One at a time, while it is still in the cache.
                bounds = np.matmul(terms[tile], factors[layer].T, out=space[layer, : len(minima)])
                np.minimum(minima, bounds, out=minima)
            limits[tile] = np.partition(minima, count - 1, axis=1)[:, count - 1]
            width = max(width, _collect(space, minima, limits[tile], neighbors[tile]))
        neighbors, distances = neighbors[:, :width].copy(), np.full((len(queries), width), np.inf)
        _measure(queries, self.points, neighbors, distances)
        order = np.argsort(distances, axis=1)
        order += np.arange(len(queries))[:, None] * width
        floors = np.sqrt(np.maximum(limits, 0)) * self.unit
        return neighbors.ravel()[order], distances.ravel()[order], floors


@kernel
def _collect(
    bounds: NDArray[Any], minima: NDArray[Any], limits: Floats, neighbors: Integers
) -> int:
    """List the points whose bound meets the limit, then -1. Return the longest list's length."""
    layers, (queries, lanes) = len(bounds), minima.shape
    room = neighbors.shape[1]
    open_lanes = np.empty(lanes + 1, np.uint64)
    found = np.empty(room + layers + 1, np.int64)
    longest = 0
    for query in range(queries):
        limit = limits[query]
        # Both loops write first and keep the entry only on a hit: a branch would be mispredicted.
        opened = 0
        for lane in range(lanes):
            open_lanes[opened] = lane
            opened += minima[query, lane] <= limit
        count = 0
        for lane in open_lanes[:opened]:
            for layer in range(layers):
                found[count] = layer * lanes + lane
                count += bounds[layer, query, lane] <= limit
            if count > room:  # Too many ties to list: promise nothing about the rest.
                count = room
                limits[query] = 0
                break
        for place in range(room):
            neighbors[query, place] = found[place] if place < count else -1
        longest = max(longest, count)
    return longest


@kernel
def _measure(queries: Floats, points: Floats, neighbors: Integers, distances: Floats) -> None:
    width = points.shape[1]
    for query in range(len(queries)):
        for place in range(neighbors.shape[1]):
            point = neighbors[query, place]
            if point >= 0:
                # Four sums at a time, since each addition to one must wait for the last.
                own, other, whole = queries[query], points[point], np.uint64(width - width % 4)
                first = second = third = fourth = 0.0
                for column in range(np.uint64(0), whole, np.uint64(4)):
                    first += (own[column] - other[column]) ** 2
                    second += (own[column + np.uint64(1)] - other[column + np.uint64(1)]) ** 2
                    third += (own[column + np.uint64(2)] - other[column + np.uint64(2)]) ** 2
                    fourth += (own[column + np.uint64(3)] - other[column + np.uint64(3)]) ** 2
                for column in range(whole, np.uint64(width)):
                    first += (own[column] - other[column]) ** 2
                distances[query, place] = np.sqrt((first + second) + (third + fourth))
