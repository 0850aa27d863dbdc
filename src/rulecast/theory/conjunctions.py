"""The family (4.1): one threshold on each of a few features of a real sample."""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any, Literal, NamedTuple, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from rulecast.errors import InputError
from rulecast.theory import corners
from rulecast.theory.corners import CORNER, NEGATIVES, POSITIVES
from rulecast.theory.criteria import criterion_code, score_rules
from rulecast.theory.family import Family
from rulecast.theory.matrix import ErrorMatrix
from rulecast.theory.measure import Integers, Mask, as_mask, check_count, check_option
from rulecast.theory.plane import describe_plane
from rulecast.theory.splits import Rows

Sign = Literal["<=", ">=", "any"]
Result = TypeVar("Result")
MOST_RULES = 200_000_000
MOST_STEPS = 20_000_000_000  # Points visited while enumerating.
MOST_DIRECTIONS = 256
MOST_MATRIX_CELLS = 500_000_000
BLOCK = 1 << 19  # Points visited in one call of a kernel.


class Conjunction(NamedTuple):
    """A rule that covers p positives and n negatives of its sample.

    A threshold of None puts no condition on its feature. Where p + n is 0 the rule covers nothing.

    Attributes
    ----------
    signs : tuple of str
        "<=" or ">=" for each feature.
    thresholds : tuple
        One for each feature.
    p : int
        The positives covered.
    n : int
        The negatives covered.
    score : float
        The criterion's value.
    """

    signs: tuple[str, ...]
    thresholds: tuple[Any, ...]
    p: int
    n: int
    score: float

    def covers(self, X: ArrayLike) -> Mask:
        """Find the objects that meet every condition.

        Parameters
        ----------
        X : array-like of shape (objects, features)
            The sample.

        Returns
        -------
        ndarray of bool
            One value for each object.
        """
        table = as_features(X)
        covered = np.full(len(table), self.p + self.n > 0)
        for column, sign, threshold in zip(table.T, self.signs, self.thresholds, strict=True):
            if threshold is not None:
                covered &= column <= threshold if sign == "<=" else column >= threshold
        return covered


class Conjunctions(Family):
    """All rules `x₁ <= θ₁ and x₂ >= θ₂ and …` that differ on the sample, with the empty rule.

    Parameters
    ----------
    X : array-like of shape (objects, features)
        The sample. NaN meets no condition: only a rule that ignores the feature covers it.
    y : array-like of shape (objects,)
        1 for the rule's class, and 0 for the rest.
    signs : sequence of {"<=", ">=", "any"}, optional
        Each feature's direction. "any", the default for all, lets the learner choose: the
        directions are then added up, so a rule that two of them share counts twice, and a bound is
        still a bound.
    max_thresholds : int, optional
        Keep this many thresholds of each feature, at its quantiles and with no look at `y`. Every
        result is then about that smaller family.
    n_jobs : int, optional
        Threads, as in joblib.
    """

    def __init__(
        self,
        X: ArrayLike,
        y: ArrayLike,
        signs: Sequence[str] | None = None,
        *,
        max_thresholds: int | None = None,
        n_jobs: int | None = None,
    ) -> None:
        table, positive = as_features(X), as_mask("y", y, 1)
        super().__init__(len(table), positive)
        self.signs = ("any",) * table.shape[1] if signs is None else tuple(signs)
        if len(self.signs) != table.shape[1]:
            raise InputError(f"X has {table.shape[1]} features but there are signs {self.signs}")
        for sign in self.signs:
            check_option("a sign", sign, Sign)
        if max_thresholds is not None:
            check_count("max_thresholds", max_thresholds)
        if 2 ** self.signs.count("any") > MOST_DIRECTIONS:
            raise InputError("the signs of more than 8 features are open: give signs, or use fewer")
        self.n_jobs = n_jobs
        choices = [
            [_Axis.of(column, way, max_thresholds) for way in ("<=", ">=") if sign in (way, "any")]
            for column, sign in zip(table.T, self.signs, strict=True)
        ]
        directions = list(itertools.product(*choices))
        self._combinations = len(directions) * (
            math.prod(len(axis.thresholds) for axis in directions[0]) + 1
        )
        self._orthants = list(self._within_limits(directions, positive))

    def _within_limits(
        self, directions: list[tuple["_Axis", ...]], positive: Mask
    ) -> Iterator["_Orthant"]:
        """The parts of the family, or a refusal as soon as they add up to too much."""
        most = corners.highest_rank(len(self.signs))
        enough = min(int((MOST_RULES / 100 / len(directions)) ** (1 / len(self.signs))), most - 1)
        advice = f"Use fewer features or rows, or max_thresholds={max(enough, 2)}"
        rules = steps = 0.0
        for axes in directions:
            if max(len(axis.thresholds) for axis in axes) > most:
                raise InputError(f"each of {len(axes)} features may have {most} values. {advice}")
            part = _Orthant(axes, positive)
            if self._combinations > 10 * BLOCK:
                rules, steps = np.add((rules, steps), part.estimate())
            if rules > MOST_RULES or steps > MOST_STEPS:
                raise InputError(
                    f"this family is past the limit of {MOST_RULES:,} rules, found in "
                    f"{MOST_STEPS:,} steps. {advice}"
                )
            yield part

    def _holds_at_most(self, count: int) -> bool:
        return self._combinations <= count or self.size <= count

    @cached_property
    def profile(self) -> Integers:
        """How many classifiers make each number of errors."""
        profile = np.zeros(self.length + 1, np.int64)
        for errors in self._map(lambda part, block: part.errors(part.corners(block))):
            profile += np.bincount(errors, minlength=self.length + 1)
        return profile

    def best(self, criterion: str = "accuracy") -> Conjunction:
        """The best rule on the whole sample. Ties go to the larger p - n, then to fewer terms.

        Parameters
        ----------
        criterion : str, default="accuracy"
            What the learner maximises: a name in `CRITERIA`.

        Returns
        -------
        Conjunction
            The rule.
        """
        return min(self.best_rules(criterion), key=lambda rule: -rule.thresholds.count(None))

    def best_rules(self, criterion: str = "accuracy") -> list[Conjunction]:
        """Every rule that is best by the criterion and then by p - n.

        Parameters
        ----------
        criterion : str, default="accuracy"
            What the learner maximises: a name in `CRITERIA`.

        Returns
        -------
        list of Conjunction
            The rules.
        """
        code = criterion_code(criterion)

        def winners(part: _Orthant, block: slice) -> tuple[tuple[float, int], _Orthant, Integers]:
            found = part.corners(block)
            p, n = found[:, POSITIVES], found[:, NEGATIVES]
            scores = score_rules(code, p, n, part.positives, self.length - part.positives)
            top = scores == scores.max()
            margin = (p - n)[top].max()
            return (scores.max(), margin), part, found[top & (p - n == margin)]

        blocks = list(self._map(winners))
        best = max(merit for merit, _, _ in blocks)
        return [
            part.rule(corner, float(best[0]))
            for merit, part, found in blocks
            if merit == best
            for corner in found
        ]

    def to_matrix(self, layers: int | None = None) -> ErrorMatrix:
        """The family, or its lowest layers, as an error matrix with the best rule first.

        Parameters
        ----------
        layers : int, optional
            How many of the lowest layers to take; by default, all.

        Returns
        -------
        ErrorMatrix
            A row for each rule.
        """
        ceiling = self.length
        if layers is not None:
            check_count("layers", layers)
            ceiling = self.fewest_errors + layers - 1
        count = int(self.profile[: ceiling + 1].sum())
        if count * self.length > MOST_MATRIX_CELLS:
            raise InputError(f"a matrix of {count:,} rules is too large: ask for fewer layers")
        rows, places = map(np.concatenate, zip(*self._rows(ceiling), strict=True))
        errors = self._layout.unpack(rows[np.argsort(places, kind="stable")])
        return ErrorMatrix(errors, self.positive)

    def _map(self, work: Callable[["_Orthant", slice], Result]) -> Iterator[Result]:
        """Do `work` on each block of the family, in order."""
        blocks = [(part, block) for part in self._orthants for block in part.blocks()]
        if len(blocks) == 1:
            return iter([work(*blocks[0])])
        from joblib import Parallel, delayed  # Slow to import, and small families do without it.

        # Batches keep threads from piling up results faster than they are used.
        parallel = Parallel(self.n_jobs, prefer="threads")
        return itertools.chain.from_iterable(
            parallel(delayed(work)(*block) for block in blocks[start : start + 8])
            for start in range(0, len(blocks), 8)
        )

    def _rules(self, ceiling: int) -> Iterator[Integers]:
        return self._map(lambda part, block: part.describe(block, ceiling))

    def _rows(self, ceiling: int) -> Rows:
        layout = self._layout
        size = max(1, (1 << 21) // layout.words)
        for part in self._orthants:
            objects = corners.object_grid(part.ranks, part.positive, layout.bits)
            misses = layout.pack(part.positive[None])[0]
            for block in part.blocks():
                found = part.corners(block)
                errors = part.errors(found)
                kept, errors = found[errors <= ceiling, CORNER], errors[errors <= ceiling]
                for start in range(0, len(kept), size):
                    rows = corners.error_sets(objects, kept[start : start + size], misses)
                    # Rules are ordered by their errors, then by those on the first 32 objects.
                    places = errors[start : start + size] << 32
                    yield rows, places | layout.leading(rows, 32)


def as_features(X: ArrayLike) -> NDArray[Any]:
    """Numbers, with one row per object. A flat array is one feature."""
    table = np.asarray(X)
    if table.dtype.kind == "O":
        with suppress(TypeError, ValueError):
            table = table.astype(np.float64)
    if table.dtype.kind not in "biuf":
        raise InputError(f"X must hold numbers, with NaN for a missing one, not {table.dtype}")
    if table.ndim not in (1, 2) or table.size == 0:
        raise InputError(f"X must have a row per object and a column per feature: {table.shape}")
    return table.reshape(len(table), -1)


class _Axis(NamedTuple):
    """A feature ranked so that its condition reads `rank <= threshold`."""

    sign: str
    ranks: Integers
    thresholds: NDArray[Any]  # The value for each rank, from rank 1.

    @classmethod
    def of(cls, column: NDArray[Any], sign: str, most: int | None) -> "_Axis":
        values, index = np.unique(column, return_inverse=True)
        known = len(values) - bool(values[-1] != values[-1])  # NaN sorts last, and stays last.
        if sign == ">=":
            values[:known] = values[:known][::-1]
            index = np.where(index < known, known - 1 - index, index)
        if most is not None and known > most:
            counts = np.bincount(index)[:known]
            # A value's middle row picks its bin, so a very common value keeps a bin to itself.
            bins = np.full(len(values), most)
            bins[:known] = (2 * counts.cumsum() - counts) * most // (2 * counts.sum())
            last = np.append(bins[1:] != bins[:-1], True)
            values, index = values[last], (last.cumsum() - last)[index]
        return cls(sign, index + 1, values)


class _Orthant:
    """The rules with one direction for each feature."""

    def __init__(self, axes: Sequence[_Axis], positive: Mask) -> None:
        self.axes, self.positive, self.positives = axes, positive, int(positive.sum())
        # The last axis is swept, at no cost for its thresholds: it takes the feature with most.
        self.order = sorted(range(len(axes)), key=lambda axis: len(axes[axis].thresholds))
        self.ranks = np.array([axes[axis].ranks for axis in self.order])
        self.points, index = np.unique(corners.pack(self.ranks), return_inverse=True)
        inside = np.bincount(index[positive], minlength=len(self.points))
        self.counts = inside, np.bincount(index) - inside

    @cached_property
    def grid(self) -> corners.PointGrid:
        return corners.make_grid(self.points, *self.counts, len(self.axes))

    @cached_property
    def prefixes(self) -> Integers:
        """The tight corners of all axes but the last."""
        if len(self.axes) == 2:  # Each threshold of a single feature is tight.
            return np.arange(1, self.ranks[0].max() + 1)
        prefixes = np.zeros(1, np.int64)
        for axis in range(len(self.axes) - 1):
            parts = [
                corners.extend(self.grid, prefixes[block], axis)[:, CORNER].copy()
                for block in self._slices(len(prefixes))
            ]
            prefixes = np.concatenate(parts)
        return prefixes

    def estimate(self) -> tuple[float, float]:
        """The number of rules and of steps to find them, from a sample of prefixes on each axis."""
        prefixes, count, steps = np.zeros(1, np.int64), 1.0, 0.0
        random = np.random.default_rng(0)
        for axis in range(len(self.axes)):
            size = min(len(prefixes), 256, max(4, BLOCK // len(self.points)))
            steps += count * len(self.points)
            sample = random.choice(prefixes, size, replace=False)
            prefixes = corners.extend(self.grid, sample, axis)[:, CORNER]
            count *= len(prefixes) / size
        return count, steps

    def blocks(self) -> list[slice]:
        return self._slices(len(self.prefixes))

    def _slices(self, count: int) -> list[slice]:
        step = max(1, BLOCK // len(self.points))
        return [slice(start, min(start + step, count)) for start in range(0, count, step)]

    def corners(self, block: slice) -> Integers:
        """The tight corners of a block. The first block begins with the empty rule."""
        found = corners.extend(self.grid, self.prefixes[block], len(self.axes) - 1)
        return found if block.start else np.concatenate([np.zeros((1, 4), np.int64), found])

    def errors(self, found: Integers) -> Integers:
        return self.positives - found[:, POSITIVES] + found[:, NEGATIVES]

    def describe(self, block: slice, ceiling: int) -> Integers:
        if len(self.axes) > 2:
            return corners.describe(self.grid, self.corners(block), ceiling)
        cells = np.ones((4, len(self.points)), np.int64)  # One feature lies in a single column.
        cells[2 - len(self.axes) : 2] = corners.unpack(self.points, len(self.axes))
        cells[2], cells[3] = self.counts
        first = block.start + 1 if block.start else 0  # Threshold 0 is the empty rule.
        return describe_plane(cells, first, block.stop + 1, ceiling)

    def rule(self, found: Integers, score: float) -> Conjunction:
        """A corner as thresholds, less the conditions that change nothing on the sample."""
        p, n = int(found[POSITIVES]), int(found[NEGATIVES])
        limits = corners.unpack(found[:1], len(self.axes))
        met = self.ranks <= limits
        thresholds: list[Any] = [None] * len(self.axes)
        for axis, feature in enumerate(self.order if p + n else ()):
            if np.delete(met, axis, axis=0).all(axis=0).sum() == p + n:
                met[axis] = True
            else:
                thresholds[feature] = self.axes[feature].thresholds[limits[axis, 0] - 1].item()
        return Conjunction(tuple(axis.sign for axis in self.axes), tuple(thresholds), p, n, score)
