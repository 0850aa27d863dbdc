"""Any family of classifiers, given by the objects on which each one errs."""

from collections.abc import Collection, Iterable, Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from rulecast.compiling import kernel
from rulecast.errors import InputError
from rulecast.theory.bits import Words
from rulecast.theory.family import Family
from rulecast.theory.measure import ErrorType, Integers, Mask, Overfitting, as_mask
from rulecast.theory.splits import Rows
from rulecast.theory.weights import COUNTED, Sum

MOST_CLASSIFIERS = 500_000  # The graph compares every pair.


class Sets(NamedTuple):
    """One term of (3.8): objects that must be in training, and objects that must not.

    Attributes
    ----------
    classifier : int
        Its row in the error matrix.
    generating : collection of int
        The objects that must be in training.
    forbidding : collection of int
        The objects that must not.
    coefficient : float
        The term's factor.
    """

    classifier: int
    generating: Collection[int]
    forbidding: Collection[int]
    coefficient: float = 1.0


class ErrorMatrix(Family):
    """A family given by each classifier's errors on each object.

    Parameters
    ----------
    errors : array-like of shape (classifiers, objects)
        1 marks an error. A repeated row is dropped, as the theory requires: the attribute `errors`
        holds the rows kept, in the order given.
    positive : array-like of bool, optional
        Marks the objects of the rule's class, on which an error is a miss.
    """

    def __init__(self, errors: ArrayLike, positive: ArrayLike | None = None) -> None:
        matrix = as_mask("errors", errors, 2)
        super().__init__(
            matrix.shape[1], None if positive is None else as_mask("positive", positive, 1)
        )
        packed = self._layout.pack(matrix)
        whole_rows = packed.view(f"V{8 * packed.shape[1]}").ravel()
        kept = np.sort(np.unique(whole_rows, return_index=True)[1])
        self.errors: Mask = matrix[kept]
        self._packed = packed[kept]
        self.error_counts: Integers = np.add(*self._layout.count(self._packed))

    @cached_property
    def profile(self) -> Integers:
        """How many classifiers make each number of errors."""
        return np.bincount(self.error_counts, minlength=self.length + 1)

    def layer(self, errors: int) -> Integers:
        """The classifiers that make this many errors.

        Parameters
        ----------
        errors : int
            The number of errors.

        Returns
        -------
        ndarray of int
            Their rows in the matrix.
        """
        return np.flatnonzero(self.error_counts == errors)

    @property
    def generating(self) -> Mask:
        """(3.16): the objects on which a classifier's upper neighbours add their one error."""
        return self._layout.unpack(self._sets[0])

    @property
    def forbidding(self) -> Mask:
        """(3.17): a classifier's errors that some strictly better classifier does not make."""
        return self._layout.unpack(self._sets[1])

    @property
    def upper_connectivity(self) -> Integers:
        """u, the number of edges that leave each classifier."""
        return np.asarray(np.add(*self._layout.count(self._sets[0])))

    @property
    def lower_connectivity(self) -> Integers:
        """The number of edges that enter each classifier."""
        return self._sets[2]

    @property
    def inferiority(self) -> Integers:
        """q, the size of each forbidding set."""
        return np.asarray(np.add(*self._layout.count(self._sets[1])))

    @property
    def edges(self) -> Integers:
        """The splitting-connectivity graph: pairs (a, b) where b adds one error to those of a."""
        lower, upper = self.error_counts[self.hasse_edges].T
        return np.compress(upper == lower + 1, self.hasse_edges, axis=0)

    @cached_property
    def hasse_edges(self) -> Integers:
        """The Hasse diagram: pairs (a, b) with a < b and no classifier between them."""
        order, blocks = self._by_layer()
        rows = self._packed[order]
        pairs = [pair for block in blocks for pair in _covers(rows, *block)]
        return order[np.array(pairs, np.int64).reshape(-1, 2)]

    def from_sets(
        self, sets: Iterable[Sets], train_size: float, errors: ErrorType = "all"
    ) -> Overfitting:
        """Exact values for a learner that `sets` describe: Theorems 3.1 to 3.4.

        The simple form (3.5) has one entry per classifier; the general form (3.8) any number,
        with coefficients. Classifiers and objects are numbered as in `self.errors`.

        Parameters
        ----------
        sets : iterable of Sets
            When the learner chooses each classifier.
        train_size : int or float
            The training objects: a count if an int, and a share if a float.
        errors : {"all", "misses", "false_alarms"}, default="all"
            The type of error to count.

        Returns
        -------
        Overfitting
            Exact values.
        """
        total = Sum(self._sizes(train_size, [errors], "accuracy"))
        counted = np.ones(self.length, np.bool_)
        if self.positive is not None:
            counted = np.where(self.positive, *COUNTED[errors]) > 0
        entries = [Sets(*entry) for entry in sets]
        terms = np.array([self._term(entry, counted) for entry in entries], np.int64)
        total.add(terms, np.array([entry.coefficient for entry in entries], np.float64))
        result = total.result("exact")
        mass = result.deviations.weights.sum()
        if not abs(mass - 1) < 1e-8:
            raise InputError(
                f"the sets give the classifiers a total probability of {mass:.6g}, not 1, "
                "so they describe no learner"
            )
        return result

    def _term(self, entry: Sets, counted: Mask) -> tuple[int, ...]:
        generating, forbidding = set(entry.generating), set(entry.forbidding)
        if entry.classifier not in range(len(self.errors)):
            raise InputError(f"there is no classifier {entry.classifier} among {self.size}")
        numbers = all(
            not isinstance(member, bool | np.bool_) and member in range(self.length)
            for member in generating | forbidding
        )
        if generating & forbidding or not numbers:
            raise InputError(
                f"the sets of classifier {entry.classifier} must be disjoint, and hold "
                f"object numbers from 0 to {self.length - 1}"
            )
        wrong = self.errors[entry.classifier] & counted
        in_train, in_test = wrong[list(generating)].sum(), wrong[list(forbidding)].sum()
        return wrong.sum(), len(generating), in_train, len(forbidding), in_test

    def _by_layer(self) -> tuple[Integers, list[tuple[int, int]]]:
        """The classifiers by rising errors, and ranges of them that take under a second each."""
        size = self.size
        if size > MOST_CLASSIFIERS:
            raise InputError(
                f"the graph of {size:,} classifiers is past the limit of {MOST_CLASSIFIERS:,}: "
                "use simulate(), or Conjunctions if they are threshold rules"
            )
        step = max(1, 200_000_000 // size)
        blocks = [(start, min(start + step, size)) for start in range(0, size, step)]
        return np.argsort(self.error_counts, kind="stable"), blocks

    @cached_property
    def _sets(self) -> tuple[Words, Words, Integers]:
        order, blocks = self._by_layer()
        rows, counts = self._packed[order], self.error_counts[order]
        found = np.zeros_like(rows), np.zeros_like(rows), np.zeros_like(counts)
        for start, stop in blocks:
            _compare(rows, counts, start, stop, *found)
        back = np.argsort(order)
        return found[0][back], found[1][back], found[2][back]

    def _rules(self, ceiling: int) -> Iterator[Integers]:
        count = self._layout.count
        rules = np.column_stack(
            [*count(self._packed), *count(self._sets[1]), self.upper_connectivity]
        )
        rules[self.error_counts > ceiling, 2:] = 0
        yield rules

    def _rows(self, ceiling: int) -> Rows:
        kept = np.flatnonzero(self.error_counts <= ceiling)
        return [(self._packed[kept], kept)]


@kernel
def _within(rows: Words, inner: int, outer: int) -> bool:
    for word in range(rows.shape[1]):  # noqa: SIM110  Numba compiles no generator expression.
        if rows[inner, word] & ~rows[outer, word]:
            return False
    return True


@kernel
def _compare(
    rows: Words,
    counts: Integers,
    start: int,
    stop: int,
    generating: Words,
    forbidding: Words,
    lower: Integers,
) -> None:
    """Compare some classifiers with all in the layers below. Rows are sorted by layer."""
    for worse in range(start, stop):
        for better in range(worse):
            if counts[better] == counts[worse]:
                break
            if not _within(rows, better, worse):
                continue
            adjacent = counts[better] + 1 == counts[worse]
            lower[worse] += adjacent
            for word in range(rows.shape[1]):
                extra = rows[worse, word] ^ rows[better, word]
                forbidding[worse, word] |= extra
                if adjacent:
                    generating[better, word] |= extra


@kernel
def _covers(rows: Words, start: int, stop: int) -> list[tuple[int, int]]:
    """Going down the layers, a better classifier is an edge unless it lies below an earlier one."""
    edges = [(start, stop)][:0]  # Empty, but of a type that Numba can see.
    for worse in range(start, stop):
        first = len(edges)
        for better in range(worse - 1, -1, -1):
            if _within(rows, better, worse):
                for edge in range(first, len(edges)):
                    if _within(rows, better, edges[edge][0]):
                        break
                else:
                    edges.append((better, worse))
    return edges
