"""What every family of classifiers can answer: bounds, exact values and sampled values."""

import math
from abc import ABC, abstractmethod
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Literal

import numpy as np

from rulecast.errors import InputError
from rulecast.theory.bits import BitLayout
from rulecast.theory.criteria import criterion_code
from rulecast.theory.measure import (
    ErrorType,
    Integers,
    Mask,
    Overfitting,
    Sizes,
    check_count,
    check_option,
)
from rulecast.theory.splits import Criterion, Rows, SplitTrial, Ties
from rulecast.theory.weights import Sum, upper_layers_risk

Layers = int | Literal["auto", "all"]
SMALL_FAMILY = 200_000  # Up to this many rules, layers="auto" keeps them all.
MOST_SPLITS = 5_000_000
MOST_EXACT_WORK = 10_000_000_000  # Splits × rules × words.


class Family(ABC):
    """Classifiers that differ on a sample of `length` objects.

    Parameters
    ----------
    length : int
        The number of objects.
    positive : ndarray of bool or None
        Marks the objects of the rule's class.
    """

    def __init__(self, length: int, positive: Mask | None) -> None:
        if length < 2:
            raise InputError(f"a sample needs at least two objects to be split, not {length}")
        if positive is not None and len(positive) != length:
            raise InputError(f"there are {length} objects but {len(positive)} labels")
        self.length, self.positive = length, positive

    @property
    @abstractmethod
    def profile(self) -> Integers:
        """How many classifiers lie in each layer: `profile[m]` of them make m errors."""

    @abstractmethod
    def _rules(self, ceiling: int) -> Iterator[Integers]:
        """Tables of m′, m″, q′, q″ and u. Above `ceiling` errors, u and q are left at zero."""

    @abstractmethod
    def _rows(self, ceiling: int) -> Rows:
        """The error sets of the classifiers that make at most `ceiling` errors."""

    def _holds_at_most(self, count: int) -> bool:
        return self.size <= count

    @property
    def size(self) -> int:
        """The number of classifiers."""
        return int(self.profile.sum())

    @property
    def fewest_errors(self) -> int:
        """The lowest layer, m₀."""
        return int(np.flatnonzero(self.profile)[0])

    def bounds(
        self,
        train_size: float,
        errors: ErrorType = "all",
        *,
        criterion: str = "accuracy",
        layers: Layers = "auto",
    ) -> Overfitting:
        """The splitting-connectivity bounds: (3.18), or (4.3) and (4.4) for one type of error.

        They hold over the splits of this sample, under any tie-breaking, for a learner that is
        optimal on the training part within the family. Greedy search and the choice of features
        are not covered. With all layers, they hold for every criterion at once. With fewer, they
        allow for the layers left out in the way that is valid for `criterion`.

        Parameters
        ----------
        train_size : int or float
            The training objects: a count if an int, and a share if a float.
        errors : {"all", "misses", "false_alarms"}, default="all"
            The type of error to count.
        criterion : str, default="accuracy"
            What the learner maximises: a name in `CRITERIA`.
        layers : int, "auto" or "all", default="auto"
            How many of the lowest layers to use. "auto" takes all of a small family, and
            `needed_layers` of a large one.

        Returns
        -------
        Overfitting
            Upper bounds.
        """
        return self.bounds_for(train_size, [errors], criterion=criterion, layers=layers)[0]

    def bounds_for(
        self,
        train_size: float,
        errors: Sequence[ErrorType],
        *,
        criterion: str = "accuracy",
        layers: Layers = "auto",
    ) -> list[Overfitting]:
        """`bounds` for several types of error, from one pass over the family.

        Parameters
        ----------
        train_size : int or float
            The training objects: a count if an int, and a share if a float.
        errors : sequence of str
            The types of error to count, each as in `bounds`.
        criterion : str, default="accuracy"
            What the learner maximises: a name in `CRITERIA`.
        layers : int, "auto" or "all", default="auto"
            How many of the lowest layers to use. "auto" takes all of a small family, and
            `needed_layers` of a large one.

        Returns
        -------
        list of Overfitting
            One for each type of error.
        """
        criterion_code(criterion)
        sizes = self._sizes(train_size, errors, criterion)
        kept, ceiling = self._layers(layers, sizes, criterion)
        # Only error minimisation is known to shun the upper layers. For other criteria their
        # rules stay in the sum with u = q = 0, which only enlarges their terms.
        summed = ceiling if criterion == "accuracy" else self.length
        risk = upper_layers_risk(self.profile, sizes, summed) if summed < self.length else 0.0
        sums = [Sum(sizes) for _ in errors]
        for rules in self._rules(ceiling):
            for total, counted in zip(sums, errors, strict=True):
                total.add_rules(rules, counted, summed)
        for total in sums:
            total.remainder += risk
        return [total.result("bound", kept) for total in sums]

    def vc_bounds(self, train_size: float) -> Overfitting:
        """The Vapnik-Chervonenkis bound, for all errors: (3.18) with u = q = 0 and every rule.

        This is the plain union bound, the sharpest of that theory. It holds for any learner.

        Parameters
        ----------
        train_size : int or float
            The training objects: a count if an int, and a share if a float.

        Returns
        -------
        Overfitting
            Upper bounds.
        """
        total = Sum(Sizes.of(train_size, self.length))
        occupied = np.flatnonzero(self.profile)
        terms = np.zeros((len(occupied), 5), np.int64)
        terms[:, 0] = occupied
        total.add(terms, self.profile[occupied].astype(np.float64))
        return total.result("bound")

    def needed_layers(self, train_size: float, risk: float = 1e-9) -> int:
        """The fewest layers that error minimisation provably leaves with chance `risk` or less.

        Parameters
        ----------
        train_size : int or float
            The training objects: a count if an int, and a share if a float.
        risk : float, default=1e-09
            The chance allowed of learning a classifier above them.

        Returns
        -------
        int
            The number of layers.
        """
        sizes, lowest = Sizes.of(train_size, self.length), self.fewest_errors
        return 1 + bisect_left(
            range(lowest, self.length),
            True,
            key=lambda ceiling: upper_layers_risk(self.profile, sizes, ceiling) <= risk,
        )

    def exact(
        self,
        train_size: float,
        errors: ErrorType = "all",
        *,
        criterion: Criterion = "accuracy",
        ties: Ties = "pessimistic",
    ) -> Overfitting:
        """The true values, from learning on every split.

        Parameters
        ----------
        train_size : int or float
            The training objects: a count if an int, and a share if a float.
        errors : {"all", "misses", "false_alarms"}, default="all"
            The type of error to count.
        criterion : str or callable, default="accuracy"
            A name, whose ties go first to the larger p - n, or any function of the arrays (p, n, P,
            N).
        ties : {"pessimistic", "optimistic", "random", "worst"}, default="pessimistic"
            Ties that remain go to the most test errors or the fewest, and then to the first
            classifier; to each with equal chance; or to the largest deviation in the counted
            `errors`.

        Returns
        -------
        Overfitting
            Exact values.
        """
        sizes = self._sizes(train_size, [errors], criterion)
        trial = SplitTrial(self._layout, sizes, errors, criterion, ties)
        # C(L, l) grows with the smaller part, so this cap spares a number of 30,000 digits.
        splits = math.comb(self.length, min(*sizes, 20))
        if splits > MOST_SPLITS or not self._holds_at_most(
            MOST_EXACT_WORK // (splits * self._layout.words)
        ):
            raise InputError(
                f"{self.length} objects have too many splits into {sizes.train} and {sizes.test} "
                "to learn on them all: use simulate(train_size), which samples splits"
            )
        return trial.exact(self._rows(self.length))

    def simulate(
        self,
        train_size: float,
        errors: ErrorType = "all",
        *,
        criterion: Criterion = "accuracy",
        ties: Ties = "pessimistic",
        splits: int = 1000,
        layers: Layers = "auto",
        random_state: int | np.random.Generator | None = 0,
    ) -> Overfitting:
        """Estimates of `exact` from sampled splits. The learner chooses within `layers`.

        Parameters
        ----------
        train_size : int or float
            The training objects: a count if an int, and a share if a float.
        errors : {"all", "misses", "false_alarms"}, default="all"
            The type of error to count.
        criterion : str or callable, default="accuracy"
            As in `exact`.
        ties : {"pessimistic", "optimistic", "random", "worst"}, default="pessimistic"
            How the learner breaks ties; see `exact`.
        splits : int, default=1000
            How many splits to draw.
        layers : int, "auto" or "all", default="auto"
            How many of the lowest layers to use. "auto" takes all of a small family, and
            `needed_layers` of a large one.
        random_state : int or Generator, default=0
            The seed.

        Returns
        -------
        Overfitting
            Estimates, with standard errors.
        """
        return self.simulate_for(
            train_size,
            [errors],
            criterion=criterion,
            ties=ties,
            splits=splits,
            layers=layers,
            random_state=random_state,
        )[0]

    def simulate_for(
        self,
        train_size: float,
        errors: Sequence[ErrorType],
        *,
        criterion: Criterion = "accuracy",
        ties: Ties = "pessimistic",
        splits: int = 1000,
        layers: Layers = "auto",
        random_state: int | np.random.Generator | None = 0,
    ) -> list[Overfitting]:
        """`simulate` for several types of error, from one run of the learner on each split.

        Parameters
        ----------
        train_size : int or float
            The training objects: a count if an int, and a share if a float.
        errors : sequence of str
            The types of error to count, each as in `bounds`.
        criterion : str or callable, default="accuracy"
            As in `exact`.
        ties : {"pessimistic", "optimistic", "random", "worst"}, default="pessimistic"
            How the learner breaks ties; see `exact`.
        splits : int, default=1000
            How many splits to draw.
        layers : int, "auto" or "all", default="auto"
            How many of the lowest layers to use. "auto" takes all of a small family, and
            `needed_layers` of a large one.
        random_state : int or Generator, default=0
            The seed.

        Returns
        -------
        list of Overfitting
            One for each type of error.
        """
        check_count("splits", splits, least=2)
        if ties == "worst" and len(errors) > 1:
            raise InputError("the worst tie differs by type of error: ask for one type at a time")
        sizes = self._sizes(train_size, errors, criterion)
        trial = SplitTrial(self._layout, sizes, errors[0], criterion, ties)
        kept, ceiling = self._layers(layers, sizes, criterion)
        random = np.random.default_rng(random_state)
        return trial.sample(lambda: self._rows(ceiling), errors, splits, random, kept)

    @cached_property
    def _layout(self) -> BitLayout:
        return BitLayout(
            np.zeros(self.length, np.bool_) if self.positive is None else self.positive
        )

    def _sizes(self, train_size: float, errors: Sequence[ErrorType], criterion: Criterion) -> Sizes:
        for counted in errors:
            check_option("errors", counted, ErrorType)
        if not errors:
            raise InputError("errors must name at least one type of error")
        if self.positive is None and (set(errors) - {"all"} or criterion != "accuracy"):
            raise InputError(
                "error types and criteria need the objects' classes: pass positive= to ErrorMatrix"
            )
        return Sizes.of(train_size, self.length)

    def _layers(self, layers: Layers, sizes: Sizes, criterion: Criterion) -> tuple[int | None, int]:
        """The number of layers to keep (None for all), and the most errors within them."""
        if layers == "auto":
            whole = criterion != "accuracy" or self._holds_at_most(SMALL_FAMILY)
            layers = "all" if whole else self.needed_layers(sizes.train)
        if layers == "all":
            return None, self.length
        check_count("layers, unless 'auto' or 'all',", layers)
        return int(layers), min(self.fewest_errors + int(layers) - 1, self.length)
