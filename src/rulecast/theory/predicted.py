"""Predicted informativeness: a rule's criterion after its counts are corrected for overfitting."""

import itertools
import math
from collections.abc import Iterable, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from rulecast.errors import InputError
from rulecast.theory.conjunctions import Conjunction, Conjunctions, as_features
from rulecast.theory.corners import highest_rank
from rulecast.theory.criteria import criterion_code, informativeness
from rulecast.theory.family import Family, Layers
from rulecast.theory.measure import ErrorType, as_mask, check_count, check_option

Correction = Literal["bound", "expected", "resample", "none"]
MOST_ROWS = 8192
MOST_CELLS = 4096


class Corrections(NamedTuple):
    """How much the rates of misses and false alarms rise on new objects, as shares of all.

    Attributes
    ----------
    misses : float
        The rise in positives that the rule does not cover.
    false_alarms : float
        The rise in negatives that it covers.
    """

    misses: float
    false_alarms: float


class RankedSubset(NamedTuple):
    """Some features, their best rule, and what its criterion is predicted to be on new objects.

    Attributes
    ----------
    features : tuple of int
        The column numbers.
    rule : Conjunction
        The best rule on them.
    corrections : Corrections
        Those of its family.
    predicted : float
        The criterion to expect.
    """

    features: tuple[int, ...]
    rule: Conjunction
    corrections: Corrections
    predicted: float


def corrections(
    family: Family,
    train_size: float = 0.5,
    correction: Correction = "bound",
    *,
    eta: float = 0.5,
    criterion: str = "accuracy",
    layers: Layers = "auto",
) -> Corrections:
    """A family's two corrections.

    "bound" gives ε′(η) and ε″(η), for (4.7), (4.11) and (4.12). "expected" gives (4.8) and (4.9)
    for (4.10), each clipped between 0 and the valid bound on EOF. "resample" gives the means
    over sampled splits.

    Parameters
    ----------
    family : Family
        The rules that the learner chooses among.
    train_size : int or float, default=0.5
        The training objects: a count if an int, and a share if a float.
    correction : {"bound", "expected", "resample", "none"}, default="bound"
        As above. "none" gives zeros.
    eta : float, default=0.5
        η, for "bound".
    criterion : str, default="accuracy"
        What the learner maximises: a name in `CRITERIA`.
    layers : int, "auto" or "all", default="auto"
        How many of the lowest layers to use. "auto" takes all of a small family, and
        `needed_layers` of a large one.

    Returns
    -------
    Corrections
        For misses and for false alarms.
    """
    check_option("correction", correction, Correction)
    if correction == "none":
        return Corrections(0.0, 0.0)
    types: list[ErrorType] = ["misses", "false_alarms"]
    if correction == "resample":
        sampled = family.simulate_for(
            train_size, types, criterion=criterion, ties="random", layers=layers
        )
        return Corrections(*(result.expected_overfitting for result in sampled))
    bounds = family.bounds_for(train_size, types, criterion=criterion, layers=layers)
    if correction == "bound":
        return Corrections(*(bound.epsilon(eta) for bound in bounds))
    return Corrections(
        *(max(0.0, min(bound.eof_formula, bound.expected_overfitting)) for bound in bounds)
    )


def predicted_informativeness(
    p: float,
    n: float,
    positives: float,
    negatives: float,
    corrections: tuple[float, float],
    criterion: str = "accuracy",
    *,
    test_size: float | None = None,
    delta: float = 0.0,
) -> float:
    """The criterion expected on new objects.

    This is (4.7), (4.10), (4.11) or (4.12), depending on where the corrections come from. Predicted
    counts are clipped to those that can occur.

    Parameters
    ----------
    p : float
        The positives that the rule covers, among the objects that chose it.
    n : float
        The negatives that it covers.
    positives : float
        All the positives.
    negatives : float
        All the negatives.
    corrections : tuple of float
        For misses and for false alarms.
    criterion : str, default="accuracy"
        What the learner maximises: a name in `CRITERIA`.
    test_size : float, optional
        The number of new objects; by default, as many as were seen.
    delta : float, default=0.0
        The share of positives among the objects seen, less their share among the new ones.

    Returns
    -------
    float
        The criterion's value.
    """
    length = positives + negatives
    if not (0 <= p <= positives and 0 <= n <= negatives and length > 0):
        raise InputError(f"no rule covers {p} of {positives} positives and {n} of {negatives}")
    size = length if test_size is None else test_size
    if not size > 0:
        raise InputError(f"test_size must be a positive count, not {test_size}")
    share = min(max(positives / length - delta, 0.0), 1.0)
    right = min(max(p / length - corrections[0] - delta, 0.0), share)
    wrong = min(max(n / length + corrections[1], 0.0), 1.0 - share)
    counts = (float(size * part) for part in (right, wrong, share, 1.0 - share))
    return informativeness(criterion_code(criterion), *counts)


def count_corrections(
    X: ArrayLike, y: ArrayLike, signs: Sequence[str], correction: Correction, criterion: str
) -> tuple[float, float]:
    """The median corrections of (4.12), or those of (4.10), in milliseconds on any sample.

    A rule's predicted counts on L rows are p - L·misses and n + L·false_alarms. Neither is ever
    negative. Large families are coarsened, with no look at the labels:

    - Features keep equally many thresholds, at their quantiles, and at most 4,096 combinations.
    - Of more than 8,192 rows, that many are drawn with a fixed seed. Their corrections are scaled
      by √(8,192/L), as a deviation shrinks.

    Parameters
    ----------
    X : array-like of shape (objects, features)
        The sample.
    y : array-like of shape (objects,)
        1 for the rule's class, and 0 for the rest.
    signs : sequence of {"<=", ">="}
        Each feature's direction.
    correction : {"bound", "expected", "resample", "none"}
        Where the corrections come from; see `corrections`.
    criterion : str
        What the learner maximises: a name in `CRITERIA`.

    Returns
    -------
    tuple of float
        For misses and for false alarms, as shares of all rows.
    """
    table, positive = np.asarray(X), np.asarray(y)
    length = len(table)
    if len(positive) != length:
        raise InputError(f"there are {length} objects but {len(positive)} labels")
    if length < 2:
        return Corrections(0.0, 0.0)
    if length > MOST_ROWS:
        rows = np.sort(np.random.default_rng(0).choice(length, MOST_ROWS, replace=False))
        table, positive = table[rows], positive[rows]
    table = as_features(table)
    family = Conjunctions(table, positive, signs, max_thresholds=_thresholds(table, MOST_CELLS))
    found = corrections(family, 0.5, correction, criterion=criterion)
    return Corrections(*(max(share, 0.0) * math.sqrt(len(table) / length) for share in found))


def rank_subsets(
    X: ArrayLike,
    y: ArrayLike,
    subsets: int | Iterable[Sequence[int]] = 2,
    correction: Correction = "bound",
    criterion: str = "accuracy",
    n_jobs: int | None = None,
) -> list[RankedSubset]:
    """Subsets of features, from the highest predicted informativeness to the lowest.

    Each gets its best rule over all signs and at most 65,536 combinations of thresholds, then
    `count_corrections` for that rule's signs.

    Parameters
    ----------
    X : array-like of shape (objects, features)
        The sample.
    y : array-like of shape (objects,)
        1 for the rule's class, and 0 for the rest.
    subsets : int or iterable of sequences, default=2
        Lists of column numbers, or the size up to which all subsets are tried.
    correction : {"bound", "expected", "resample", "none"}, default="bound"
        Where the corrections come from; see `corrections`.
    criterion : str, default="accuracy"
        What the learner maximises: a name in `CRITERIA`.
    n_jobs : int, optional
        Threads, as in joblib.

    Returns
    -------
    list of RankedSubset
        The best first.
    """
    from joblib import Parallel, delayed  # Slow to import, and the search does without it.

    table, positive = as_features(X), as_mask("y", y, 1)
    columns = range(table.shape[1])
    if not isinstance(subsets, Iterable):
        check_count("subsets", subsets)
        subsets = [
            subset
            for size in range(subsets)
            for subset in itertools.combinations(columns, size + 1)
        ]
    positives = int(positive.sum())

    def rank(features: tuple[int, ...]) -> RankedSubset:
        if not all(feature in columns for feature in features):
            raise InputError(f"X has columns 0 to {columns[-1]}, so it lacks one of {features}")
        part = table[:, features]
        family = Conjunctions(part, positive, max_thresholds=_thresholds(part, 16 * MOST_CELLS))
        rule = family.best(criterion)
        found = Corrections(*count_corrections(part, positive, rule.signs, correction, criterion))
        counts = (rule.p, rule.n, positives, len(table) - positives)
        predicted = predicted_informativeness(*counts, found, criterion)
        return RankedSubset(features, rule, found, predicted)

    ranked = Parallel(n_jobs, prefer="threads")(delayed(rank)(tuple(one)) for one in subsets)
    return sorted(ranked, key=lambda entry: (-entry.predicted, len(entry.features)))


def _thresholds(table: NDArray[Any], cells: int) -> int:
    """The most thresholds per feature, 2 or more, that make at most `cells` combinations."""
    levels = sorted(len(np.unique(column)) for column in table.T)
    left = float(cells)
    for done, level in enumerate(levels):
        share = int(left ** (1 / (len(levels) - done)) + 1e-9)
        if level > share:
            break
        left /= level
    return max(2, min(share, highest_rank(len(levels)) - 1))
