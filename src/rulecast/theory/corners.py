"""Classes of equivalent conjunctions, and their u and q, with no error matrix and no graph.

Each feature is ranked from 1, so that a rule covers the objects at or below its corner. A class
has one tight corner, the coordinate-wise maximum of the objects covered; its core is that of the
positives covered. A point's ranks share one integer, each in a field topped by a guard bit, so
comparing or joining two points takes a few instructions in any dimension.
"""

from typing import NamedTuple

import numpy as np

from rulecast.compiling import kernel
from rulecast.theory.bits import Words
from rulecast.theory.measure import Integers, Mask

CORNER, CORE, POSITIVES, NEGATIVES = range(4)  # The columns of a table of corners.


class PointGrid(NamedTuple):
    """Distinct points, with the objects of each class in them; one row per axis, sorted by it."""

    points: Integers
    positives: Integers
    negatives: Integers
    starts: Integers  # starts[axis, rank] points have at most this rank.
    width: int
    guards: int


def highest_rank(dimension: int) -> int:
    """The most values that a feature may have."""
    return (1 << max(63 // dimension - 1, 0)) - 1


def pack(ranks: Integers) -> Integers:
    """One integer for each column of `ranks`, whose rows are axes."""
    return np.asarray((1 << (63 // len(ranks) * np.arange(len(ranks)))) @ ranks)


def unpack(points: Integers, dimension: int) -> Integers:
    return (points >> (63 // dimension * np.arange(dimension))[:, None]) & highest_rank(dimension)


def make_grid(
    points: Integers, positives: Integers, negatives: Integers, dimension: int
) -> PointGrid:
    ranks, width = unpack(points, dimension), 63 // dimension
    order = np.argsort(ranks, axis=1, kind="stable")
    size = ranks.max() + 1
    starts = np.array([np.bincount(axis, minlength=size).cumsum() for axis in ranks])
    guards = sum(1 << (width * axis + width - 1) for axis in range(dimension))
    return PointGrid(points[order], positives[order], negatives[order], starts, width, guards)


@kernel
def _inside(point: int, corner: int, guards: int) -> bool:
    return ((corner | guards) - point) & guards == guards


@kernel
def _join(first: int, second: int, guards: int, width: int) -> int:
    larger = ((first | guards) - second) & guards
    larger -= larger >> (width - 1)
    return (first & larger) | (second & ~larger)


@kernel
def _fields(guards: int, width: int, axis: int) -> tuple[int, int, int]:
    """The bits of the ranks before an axis, on it, and on all axes."""
    everything = guards - (guards >> (width - 1))
    return (
        everything & ((1 << (width * axis)) - 1),
        ((1 << (width - 1)) - 1) << (width * axis),
        everything,
    )


@kernel
def extend(grid: PointGrid, prefixes: Integers, axis: int) -> Integers:
    """The tight corners up to `axis` that begin with the given tight corners of the axes before."""
    points, positives, negatives = grid.points[axis], grid.positives[axis], grid.negatives[axis]
    guards, width = grid.guards, grid.width
    before, field, everything = _fields(guards, width, axis)
    corners = np.empty((len(prefixes) * min(len(points), grid.starts.shape[1]), 4), np.int64)
    found = 0
    for prefix in prefixes:
        slab = prefix | (everything ^ before)
        corner = core = p = n = last = 0
        for i in range(len(points)):
            if not _inside(points[i], slab, guards):
                continue
            corner = _join(corner, points[i], guards, width)
            core = _join(core, points[i] if positives[i] else 0, guards, width)
            p, n = p + positives[i], n + negatives[i]
            if corner & before == prefix:
                found += corner & field != last  # A tied point replaces the corner before it.
                last = corner & field
                at = found - 1
                corners[at, CORNER], corners[at, CORE] = prefix | last, core
                corners[at, POSITIVES], corners[at, NEGATIVES] = p, n
    return corners[:found]


@kernel
def describe(grid: PointGrid, corners: Integers, ceiling: int) -> Integers:
    """m′, m″, q′, q″ and u of each corner, from the points next to its faces.

    q″ counts the negatives covered outside the core. q′ counts the uncovered positives that the
    core can take in with no new negative. u counts the positives alone on a face, and the
    negatives that the corner can take in alone.
    """
    points, positives, negatives, starts, width, guards = grid
    dimension, all_positives = len(points), positives[0].sum()
    rules = np.zeros((len(corners), 5), np.int64)
    wanted, blockers, close = np.empty((3, points.shape[1] + 1, 2), np.int64)
    alone = np.empty(dimension, np.int64)
    for rule in range(len(corners)):
        corner, core = corners[rule, CORNER], corners[rule, CORE]
        rules[rule, 0] = all_positives - corners[rule, POSITIVES]
        rules[rule, 1] = corners[rule, NEGATIVES]
        if rules[rule, 0] + rules[rule, 1] > ceiling:
            continue

        # Push each face outwards: `near` stops short of any point, `far` of a negative.
        near = far = _fields(guards, width, 0)[2]
        upper = faces = shed = 0
        for axis in range(dimension):
            before, field, _ = _fields(guards, width, axis)
            unit, rank = 1 << (width * axis), (corner & field) >> (width * axis)
            outside = np.uint64(starts[axis, rank])
            first = objects = wrong = 0
            blocked = False
            for i in range(outside, np.uint64(points.shape[1])):
                point = points[axis, i]
                if blocked and (point & field != first or objects > 1):
                    break
                if not _inside(point, corner | field, guards):
                    continue
                if first == 0:
                    first = point & field
                    near = near & ~field | (first - unit)
                if point & field == first:
                    objects += positives[axis, i] + negatives[axis, i]
                    wrong += negatives[axis, i]
                if not blocked and negatives[axis, i] and _inside(point, core | field, guards):
                    blocked = True
                    far = far & ~field | ((point & field) - unit)
            upper += objects == 1 and wrong == 1

            objects = right = 0
            for i in range(np.uint64(starts[axis, max(rank - 1, 0)]), outside):
                if _inside(points[axis, i], corner, guards):
                    objects += positives[axis, i] + negatives[axis, i]
                    right, alone[faces] = positives[axis, i], points[axis, i]
                    if objects > 1:
                        break
            if objects == 1 and right == 1:
                same = 0
                while alone[same] != alone[faces]:
                    same += 1
                faces += same == faces

            # Each point is counted on the first axis along which it leaves the smaller box.
            box = core & before | corner & ~before
            for i in range(np.uint64(starts[axis, (core & field) >> (width * axis)]), outside):
                shed += negatives[axis, i] * _inside(points[axis, i], box, guards)

        wants = blocks = closes = 0
        for axis in range(dimension):
            before, field, _ = _fields(guards, width, axis)
            box = corner & before | far & ~before
            start = starts[axis, (corner & field) >> (width * axis)]
            stop = starts[axis, min((far & field) >> (width * axis), starts.shape[1] - 1)]
            for i in range(np.uint64(start), np.uint64(stop)):
                point, p, n = points[axis, i], positives[axis, i], negatives[axis, i]
                if not _inside(point, box, guards):
                    continue
                if n:
                    blockers[blocks, 0] = point
                    blocks += 1
                else:
                    wanted[wants, 0], wanted[wants, 1] = point, p
                    wants += 1
                if _inside(point, near, guards):
                    close[closes, 0], close[closes, 1] = point, n == 1 and p == 0
                    closes += 1

        gained = 0
        for j in range(wants):
            if _at_most(0, blockers, blocks, _join(core, wanted[j, 0], guards, width), guards):
                gained += wanted[j, 1]
        for j in range(closes):
            if close[j, 1]:
                upper += _at_most(
                    1, close, closes, _join(corner, close[j, 0], guards, width), guards
                )
        rules[rule, 2], rules[rule, 3], rules[rule, 4] = gained, shed, upper + faces
    return rules


@kernel
def _at_most(allowed: int, points: Integers, count: int, corner: int, guards: int) -> bool:
    """Whether no more than `allowed` of the first `count` points lie within a corner."""
    for i in range(count):
        allowed -= _inside(points[i, 0], corner, guards)
        if allowed < 0:
            return False
    return True


def object_grid(ranks: Integers, positive: Mask, bits: Integers) -> PointGrid:
    """A grid for `error_sets`: a point per object, with its bit in place of `negatives`."""
    return make_grid(pack(ranks), positive.astype(np.int64), bits, len(ranks))


@kernel
def error_sets(objects: PointGrid, corners: Integers, misses: Words) -> Words:
    """Each rule's errors. `misses` are those of the empty rule.

    From one rule to the next, only the objects between their thresholds are looked at.
    """
    points, positive, bits, starts, width, guards = objects
    rows, row = np.empty((len(corners), len(misses)), np.uint64), misses.copy()
    previous = 0
    for rule in range(len(corners)):
        corner = corners[rule]
        for axis in range(len(points)):
            field = _fields(guards, width, axis)[1]
            old = starts[axis, (previous & field) >> (width * axis)]
            new = starts[axis, (corner & field) >> (width * axis)]
            for i in range(min(old, new), max(old, new)):
                word, shift = bits[axis, i] >> 6, np.uint64(bits[axis, i] & 63)
                wrong = np.uint64(_inside(points[axis, i], corner, guards) != positive[axis, i])
                row[word] = row[word] & ~(np.uint64(1) << shift) | (wrong << shift)
        for word in range(len(row)):
            rows[rule, word] = row[word]
        previous = corner
    return rows
