"""The one result type: weights on deviations and test errors, be they exact, sampled or a bound."""

import math
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, Literal, NamedTuple, get_args

import numpy as np
from numpy.typing import ArrayLike, NDArray

from rulecast.errors import InputError

Integers = NDArray[np.int64]
Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]
ErrorType = Literal["all", "misses", "false_alarms"]
ROUNDING = 1e-13


def check_option(name: str, value: object, options: Any) -> None:
    """Refuse a value that is not in the Literal type `options`."""
    if value not in get_args(options):
        listed = ", ".join(map(repr, get_args(options)))
        raise InputError(f"{name} must be one of {listed}, not {value!r}")


def check_count(name: str, value: object, least: int = 1) -> None:
    """Refuse anything but a whole number of at least `least`."""
    if not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{name} must be a whole number, {least} or more, not {value!r}")


def as_mask(name: str, values: ArrayLike, dimensions: int) -> Mask:
    """Zeros and ones as booleans."""
    try:
        array = np.asarray(values)
    except ValueError as error:
        raise InputError(f"{name} must have rows of one length") from error
    if array.ndim != dimensions or array.size == 0:
        raise InputError(f"{name} must be a non-empty {dimensions}-D array, not {array.shape}")
    if array.dtype != np.bool_ and not ((array == 0) | (array == 1)).all():
        raise InputError(f"{name} must hold only 0 and 1, or False and True")
    return array.astype(np.bool_)


class Sizes(NamedTuple):
    """The lengths of a split's two parts, l and k."""

    train: int
    test: int

    @classmethod
    def of(cls, train_size: float, length: int) -> "Sizes":
        """`train_size` is a count if an int, and a share (rounded down) if a float."""
        if isinstance(train_size, Integral):
            train = int(train_size)
        elif isinstance(train_size, Real) and 0 < train_size < 1:
            train = math.floor(train_size * length * (1 + ROUNDING))
        else:
            raise InputError(
                f"train_size must be a count, or a share between 0 and 1, not {train_size!r}"
            )
        if not 0 < train < length:
            raise InputError(
                f"train_size={train_size} leaves one part of the {length} objects empty"
            )
        return cls(train, length - train)


class Distribution(NamedTuple):
    """Weights on ascending values. A bound's weights add up to more than 1."""

    values: Floats
    weights: Floats

    @classmethod
    def of(cls, numerators: Integers, denominator: int, weights: Floats) -> "Distribution":
        """Add up the weights of equal fractions."""
        distinct, index = np.unique(numerators, return_inverse=True)
        return cls(distinct / denominator, np.bincount(index, weights).astype(np.float64))

    def tails(self) -> Floats:
        """The weight at or above each value, then a zero."""
        return np.append(np.cumsum(self.weights[::-1])[::-1], 0.0)

    def top_mean(self) -> float:
        """The mean over the top unit of weight: the plain mean, if the weights add up to 1."""
        return float(self.values @ -np.diff(np.minimum(self.tails(), 1.0)))

    def variance(self) -> float:
        return float((self.values - self.top_mean()) ** 2 @ self.weights)


@dataclass(frozen=True, eq=False, repr=False)
class Overfitting:
    """How far the test error rate of the learned classifier exceeds its training error rate.

    Where `kind` is "bound", every figure but `eof_formula` is an upper bound.

    Attributes
    ----------
    kind : {"exact", "sampled", "bound"}
        What its figures are.
    sizes : Sizes
        The lengths of a split's two parts.
    deviations : Distribution
        The deviations, and the weight of each.
    test_rates : Distribution
        The test error rates, and the weight of each.
    eof_formula : float
        The sum of weight times deviation: (3.20), (4.8), (4.9) as printed. Not a bound.
    layers : int or None
        How many of the lowest layers were used; None for all.
    remainder : float
        The weight that was not worked out, counted at deviation 1.
    splits : int or None
        How many were sampled.
    """

    kind: Literal["exact", "sampled", "bound"]
    sizes: Sizes
    deviations: Distribution
    test_rates: Distribution
    eof_formula: float
    layers: int | None = None
    remainder: float = 0.0
    splits: int | None = None

    def weight(self, eps: ArrayLike) -> Any:
        """The weight of deviations of `eps` or more: (3.18), (4.3) or (4.4) with no cap.

        Parameters
        ----------
        eps : float or array-like
            Deviations: the test error rate less the training error rate.

        Returns
        -------
        float or ndarray
            One value for each of `eps`.
        """
        level = np.asarray(eps, dtype=np.float64)
        if np.isnan(level).any():
            raise InputError("eps must be a number, not NaN")
        # Deviations lie 1/(l·k) apart, so this slack only lets the float 1/3 mean 1/3.
        first = np.searchsorted(self.deviations.values, level - ROUNDING)
        return _plain(self.deviations.tails()[first])

    def probability(self, eps: ArrayLike) -> Any:
        """Q(ε), the share of splits with a deviation of `eps` or more. Takes an array too.

        Parameters
        ----------
        eps : float or array-like
            Deviations: the test error rate less the training error rate.

        Returns
        -------
        float or ndarray
            One value for each of `eps`.
        """
        return _plain(np.minimum(self.weight(eps), 1.0))

    def epsilon(self, eta: ArrayLike) -> Any:
        """ε(η), the least deviation that is exceeded in at most a share `eta` of splits.

        Parameters
        ----------
        eta : float or array-like
            Shares of the splits.

        Returns
        -------
        float or ndarray
            One value for each of `eta`.
        """
        risk = np.asarray(eta, dtype=np.float64)
        if not ((risk >= 0) & (risk <= 1)).all():
            raise InputError(f"eta must lie between 0 and 1, not {risk}")
        above = self.deviations.tails()[1:]
        return _plain(self.deviations.values[np.searchsorted(-above, -risk * (1 + 10 * ROUNDING))])

    def proven_epsilon(self, eta: float, failure: float = 0.001) -> float:
        """An upper bound on ε(η), over all splits. From sampled ones, it is an order statistic.

        If the true ε(η) lay above the c + 1st largest of n sampled deviations, then at most c of
        them would have reached it, though each does so with a chance above η. So c is the largest
        count at which the binomial chance of that is at most `failure`.

        Parameters
        ----------
        eta : float
            A share of the splits.
        failure : float, default=0.001
            The most chance, over the draw of the splits, that the result is no bound.

        Returns
        -------
        float
            It is 1 if the splits are too few to prove anything, and `epsilon(eta)` if none were
            sampled.
        """
        from scipy.special import bdtr

        plain = float(self.epsilon(eta))
        if not 0 < failure < 1:
            raise InputError(f"failure must lie between 0 and 1, not {failure}")
        if not self.splits:
            return plain
        allowed = np.count_nonzero(bdtr(np.arange(self.splits), self.splits, eta) <= failure) - 1
        # Half a split more, so that no rounding of the shares moves the rank.
        return float(self.epsilon((allowed + 0.5) / self.splits)) if allowed >= 0 else 1.0

    @property
    def expected_overfitting(self) -> float:
        """EOF, the mean deviation."""
        return self.deviations.top_mean()

    @property
    def ccv(self) -> float:
        """Complete cross-validation, the mean test error rate."""
        return self.test_rates.top_mean()

    def probability_se(self, eps: ArrayLike) -> Any:
        """The standard error of `probability`; zero unless splits were sampled.

        Parameters
        ----------
        eps : float or array-like
            Deviations: the test error rate less the training error rate.

        Returns
        -------
        float or ndarray
            One value for each of `eps`.
        """
        share = self.probability(eps)
        return self._standard_error(share * (1 - share))

    @property
    def expected_overfitting_se(self) -> float:
        """The standard error of `expected_overfitting`; zero unless splits were sampled."""
        return float(self._standard_error(self.deviations.variance()))

    @property
    def ccv_se(self) -> float:
        """The standard error of `ccv`; zero unless splits were sampled."""
        return float(self._standard_error(self.test_rates.variance()))

    def _standard_error(self, variance: Any) -> Any:
        return _plain(np.sqrt(variance / (self.splits - 1 if self.splits else math.inf)))

    def __repr__(self) -> str:
        return (
            f"Overfitting({self.kind}, train={self.sizes.train}, test={self.sizes.test}, "
            f"expected_overfitting={self.expected_overfitting:.4g}, ccv={self.ccv:.4g}, "
            f"epsilon(0.05)={self.epsilon(0.05):.4g})"
        )


def _plain(values: Any) -> Any:
    return values if np.ndim(values) else float(values)
