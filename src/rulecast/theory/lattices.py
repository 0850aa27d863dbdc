"""Model families whose overfitting has a closed form under pessimistic error minimisation."""

import math

import numpy as np

from rulecast.errors import InputError
from rulecast.theory.matrix import MOST_CLASSIFIERS, ErrorMatrix
from rulecast.theory.measure import Mask, Overfitting, Sizes, check_count
from rulecast.theory.weights import Sum


class MonotoneLattice:
    """One classifier for each way to take up to `height` steps along `dimension` axes.

    The best one errs on `best_errors` of the `length` objects. Each step adds an error on the
    next object of its axis.

    Parameters
    ----------
    length : int
        The number of objects.
    best_errors : int
        The errors of the best classifier.
    height : int
        The most errors that a classifier makes beyond the best one's.
    dimension : int
        The number of axes.
    """

    def __init__(self, length: int, best_errors: int, height: int, dimension: int) -> None:
        _check(length, best_errors, height, dimension)
        self.length, self.best_errors = length, best_errors
        self.height, self.dimension = height, dimension

    def to_matrix(self) -> ErrorMatrix:
        """The family, written out.

        Returns
        -------
        ErrorMatrix
            A row for each classifier.
        """
        count = math.comb(self.height + self.dimension, self.dimension)
        if count > MOST_CLASSIFIERS:
            raise InputError(f"a matrix of {count:,} classifiers is too large: lower the height")
        steps: list[tuple[int, ...]] = [()]
        for _ in range(self.dimension):
            steps = [(*old, new) for old in steps for new in range(self.height - sum(old) + 1)]
        return ErrorMatrix(_errors(self, sorted(steps, key=sum)))

    def closed_form(self, train_size: float) -> Overfitting:
        """The exact values. Beyond a chain, they need a height of at least the test size.

        Parameters
        ----------
        train_size : int or float
            The training objects: a count if an int, and a share if a float.

        Returns
        -------
        Overfitting
            Exact values.
        """
        sizes = Sizes.of(train_size, self.length)
        if self.dimension > 1:
            _check_height(self.height, sizes)
        total, layers = Sum(sizes), range(min(self.height, sizes.test) + 1)
        terms = [
            (self.best_errors + t, self.dimension if t < self.height else 0, 0, t, t)
            for t in layers
        ]
        counts = [float(math.comb(self.dimension + t - 1, t)) for t in layers]
        total.add(np.array(terms, np.int64), np.array(counts))
        return total.result("exact")


class MonotoneChain(MonotoneLattice):
    """`height` + 1 classifiers, each with one more error than the one before.

    Parameters
    ----------
    length : int
        The number of objects.
    best_errors : int
        The errors of the best classifier.
    height : int
        The most errors that a classifier makes beyond the best one's.
    """

    def __init__(self, length: int, best_errors: int, height: int) -> None:
        super().__init__(length, best_errors, height, 1)


class UnimodalChain:
    """Two monotone chains that start from the same best classifier.

    Parameters
    ----------
    length : int
        The number of objects.
    best_errors : int
        The errors of the best classifier.
    height : int
        The most errors that a classifier makes beyond the best one's.
    """

    def __init__(self, length: int, best_errors: int, height: int) -> None:
        _check(length, best_errors, height, 2)
        self.length, self.best_errors, self.height = length, best_errors, height

    def to_matrix(self) -> ErrorMatrix:
        """The family, written out.

        Returns
        -------
        ErrorMatrix
            A row for each classifier.
        """
        branches = [step for t in range(1, self.height + 1) for step in ((t, 0), (0, t))]
        return ErrorMatrix(_errors(self, [(0, 0), *branches]))

    def closed_form(self, train_size: float) -> Overfitting:
        """The exact values. They need a height of at least the test size.

        Parameters
        ----------
        train_size : int or float
            The training objects: a count if an int, and a share if a float.

        Returns
        -------
        Overfitting
            Exact values.
        """
        sizes = Sizes.of(train_size, self.length)
        _check_height(self.height, sizes)
        terms, coefficients = [(self.best_errors, 2, 0, 0, 0)], [1.0]
        for t in range(1, sizes.test + 1):
            # One branch ends at step t, less the splits on which the other goes further or ties.
            # The top of a branch has no next object to hold in training.
            held = int(t < self.height)
            for forbidden, coefficient in ((t, 2.0), (2 * t + 1, -1.0), (2 * t, -1.0)):
                terms.append((self.best_errors + t, held, 0, forbidden, t))
                coefficients.append(coefficient)
        total = Sum(sizes)
        total.add(np.array(terms, np.int64), np.array(coefficients))
        return total.result("exact")


def _errors(family: MonotoneLattice | UnimodalChain, steps: list[tuple[int, ...]]) -> Mask:
    """The axes' objects come first, and the errors that all classifiers share come last."""
    taken = (np.array(steps)[:, :, None] > np.arange(family.height)).reshape(len(steps), -1)
    errors = np.zeros((len(steps), family.length), np.bool_)
    errors[:, : taken.shape[1]] = taken
    errors[:, family.length - family.best_errors :] = True
    return errors


def _check(length: int, best_errors: int, height: int, axes: int) -> None:
    check_count("length", length, least=2)
    check_count("best_errors", best_errors, least=0)
    check_count("height", height)
    check_count("dimension", axes)
    needed = best_errors + axes * height
    if needed > length:
        raise InputError(f"this family needs {needed} objects, but length is {length}")


def _check_height(height: int, sizes: Sizes) -> None:
    if height < sizes.test:
        raise InputError(
            f"the closed form needs a height of at least the test size, {sizes.test}, not "
            f"{height}: use to_matrix().exact() or to_matrix().simulate()"
        )
