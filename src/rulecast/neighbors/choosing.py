"""The scaling and the weights of the columns, chosen by the error over all splits.

Weights are learned from the labels, so each row is judged under weights that its fold did not
shape. What remains is the luck of taking the lowest error, which is estimated and added.
"""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from rulecast.neighbors.checks import Floats, Integers, Ties
from rulecast.neighbors.cross_validation import cross_validate, largest_k
from rulecast.neighbors.distances import Metric, shuffled_rows
from rulecast.neighbors.encoding import Encoding
from rulecast.neighbors.luck import optimism, standard_error
from rulecast.neighbors.search import Index
from rulecast.neighbors.weighting import learn_weights
from rulecast.table.schema import Table

JUDGED_ROWS = 3000  # A larger table chooses on a sample.
FEWEST_UNITS = 20  # Fewer rows cannot tell one distance from another.
FOLDS = 5
TOLERANCE = 1e-4
TESTS = 100_000  # Of rows by sampled splits, where there are groups.


class Distance(NamedTuple):
    """An encoding, and a weight for each of its columns."""

    encoding: Encoding
    weights: Floats | None = None

    def points(self, table: Table) -> Floats:
        points = self.encoding.points(table)
        return points if self.weights is None else points * self.weights[self.encoding.owners]

    @property
    def name(self) -> str:
        return self.encoding.scaling + ("" if self.weights is None else ", weighted")


class Ballot(NamedTuple):
    """What is asked of kNN, whatever its distance."""

    k: Integers
    share: float  # Of the rows, or groups, that are for training.
    ties: Ties
    metric: Metric
    n_jobs: int | None


class Selection(NamedTuple):
    distances: list[Distance]  # The chosen one first.
    errors: dict[str, float]  # The lowest over k, by name, on the rows judged.
    optimism: float  # How much the whole choice, k included, flatters the table's lowest error.


def choose_distance(
    table: Table,
    labels: Integers,
    groups: Integers | None,
    encodings: Sequence[Encoding],
    weighted: bool,
    ballot: Ballot,
    trusted: bool,
    random_state: int,
) -> Selection:
    """The first encoding gives way to a gain of one standard error, or of two if `trusted`."""
    first = Distance(encodings[0])
    weighted &= len(first.encoding.names) > 1
    order = shuffled_rows(first.points(table), labels, ballot.metric, random_state)[:JUDGED_ROWS]
    units = _by_appearance(order if groups is None else groups[order])
    if units.max() + 1 < (FEWEST_UNITS if groups is None else FOLDS) or not (
        weighted or encodings[1:]
    ):
        return Selection([first], {}, 0.0)
    judge = _Judge(labels[order], units, groups is not None, np.argsort(order), ballot)
    distances, errors = zip(*_tried(table.take(order), encodings, weighted, judge), strict=True)
    lowest = np.array([error.mean(axis=0).min() for error in errors])
    best = _pick(errors, units, 2 if trusted else 1)
    chosen, rivals = distances[best], errors if best or not trusted else errors[:1]
    honest = lowest[best] + optimism(np.hstack(rivals), units)
    own = errors[best] if chosen.weights is None else judge.errors(chosen.points(table.take(order)))
    flattered = (honest - own.mean(axis=0).min()) * len(order) / table.rows
    named = {one.name: float(error) for one, error in zip(distances, lowest, strict=True)}
    return Selection([chosen, *(one for one in distances if one is not chosen)], named, flattered)


def _pick(errors: Sequence[Floats], units: Integers, doubt: float) -> int:
    """Each distance is judged by its best third of the k, since one k alone is mostly luck."""
    rows = [
        one[:, np.argsort(one.mean(axis=0))[: -(-one.shape[1] // 3)]].mean(axis=1) for one in errors
    ]
    costs = np.array([own.mean() + doubt * standard_error(own - rows[0], units) for own in rows])
    return int(np.argmax(costs <= costs.min() + 1e-9))


class _Judge(NamedTuple):
    """Rows in a random order. `original` puts them back in the table's, by which ties may break."""

    labels: Integers
    units: Integers
    grouped: bool
    original: Integers
    ballot: Ballot

    def errors(self, points: Floats, tested: Any = slice(None)) -> Floats:
        """The error of some rows for each k."""
        k, share, ties, metric, n_jobs = self.ballot
        order, count = self.original, self.units.max() + 1
        groups = self.units[order] if self.grouped else None
        index = Index(points[order], self.labels[order], metric, groups=groups)
        size = int(np.clip(round(share * count), 1, count - 1))
        return cross_validate(
            index,
            np.arange(index.classes),
            np.unique(k.clip(max=largest_k(index, size))),
            size,
            ties,
            TOLERANCE,
            n_jobs=n_jobs,
            tested=np.argsort(order)[tested],
            tests=TESTS,
        ).row_error


def _tried(
    table: Table, encodings: Sequence[Encoding], weighted: bool, judge: _Judge
) -> Iterator[tuple[Distance, Floats]]:
    """Each distance, with each row's error for each k."""
    labels, units = judge.labels, judge.units
    for encoding in encodings:
        points, owners = encoding.points(table), encoding.owners
        yield Distance(encoding), (plain := judge.errors(points))
        if not weighted or (encoding.scaling == "none" and encodings[1:]):
            continue  # Weights are a scaling too, and are learned best from an even start.
        errors = np.empty_like(plain)
        for fold in range(FOLDS):
            held = units % FOLDS == fold
            weights = learn_weights(points[~held], owners, labels[~held], units[~held])
            errors[held] = judge.errors(points * weights[owners], held)
        yield Distance(encoding, learn_weights(points, owners, labels, units)), errors


def _by_appearance(codes: Integers) -> Integers:
    _, first, places = np.unique(codes, return_index=True, return_inverse=True)
    ranks: Integers = np.argsort(np.argsort(first))[places]
    return ranks
