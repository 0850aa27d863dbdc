"""Tayanov's (2009) figures: how likely a row of another class is to displace a row's own.

For one row, r is its t-th distance within its class, t = k // 2 + 1, and the replacement
probability is ε = P(a distance to another class ≤ r). Some figures bound ε and some estimate it.
None is a bound on the classifier's error: for that error, use `complete_cv`.
"""

from dataclasses import dataclass, field
from numbers import Integral
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import bdtr, ndtr, softmax

from rulecast.errors import InputError
from rulecast.neighbors.checks import (
    Booleans,
    Floats,
    Integers,
    check_choice,
    check_groups,
    check_k,
    check_rows,
    check_table,
)
from rulecast.neighbors.densities import Shapes, describe, log_unreplaced
from rulecast.neighbors.distances import Metric, distance_blocks, shuffled_rows

DISTANCE_BUDGET = 500_000_000  # Enough for every row of a table of 22,000.


@dataclass(frozen=True)
class Figure:
    """A value of ε for each row, and what may be said of it.

    Attributes
    ----------
    values : ndarray
        ε for each row.
    kind : {"bound", "estimate", "reference"}
        What the values are.
    of : {"empirical", "kernel"} or None
        The distribution whose ε a bound bounds.
    assumption : str or None
        What it rests on.
    held : ndarray of bool
        Where the assumption held. Elsewhere a bound is none.
    """

    values: Floats = field(repr=False)
    kind: Literal["bound", "estimate", "reference"]
    of: Literal["empirical", "kernel"] | None
    assumption: str | None
    held: Booleans = field(repr=False)


@dataclass(frozen=True)
class Diagnostics:
    """The distances from each of `rows` to the other classes. Every array follows `rows`.

    Attributes
    ----------
    k : int
        The number of neighbours.
    rows : ndarray of int
        The rows described.
    sampled : bool
        Whether `rows` is a sample. Each is still measured against the whole table.
    radius : ndarray
        r; infinite where the class is too small to win a vote.
    foreign : ndarray of int
        The number of rows in other classes.
    margin : ndarray
        The mean less the radius, in deviations.
    mean, deviation : ndarray
        Those of the distances.
    bandwidth, mode, modes : ndarray
        Their kernel estimate's bandwidth, mode and number of modes.
    asymmetry : ndarray
        The mass right of the mode, less the mass left of it.
    uses_mirror : ndarray of bool
        Whether the figure "chosen" is the mirrored bound.
    figures : dict of Figure
        Each way to judge ε, by name.
    """

    k: int
    rows: Integers = field(repr=False)
    sampled: bool
    radius: Floats = field(repr=False)
    foreign: Integers = field(repr=False)
    margin: Floats = field(repr=False)
    mean: Floats = field(repr=False)
    deviation: Floats = field(repr=False)
    bandwidth: Floats = field(repr=False)
    mode: Floats = field(repr=False)
    modes: Integers = field(repr=False)
    asymmetry: Floats = field(repr=False)
    uses_mirror: Booleans = field(repr=False)
    figures: dict[str, Figure] = field(repr=False)

    @property
    def reference_range(self) -> tuple[Floats, Floats]:
        """Formula (3): the normal tail and Gauss's bound. The first is not a lower bound."""
        return self.figures["normal"].values, self.figures["gauss"].values

    def stability(self, figure: str = "kernel") -> Floats:
        """The chance that each row keeps a majority, were the other classes drawn afresh.

        Parameters
        ----------
        figure : str, default="kernel"
            The key in `figures` of the ε to use.

        Returns
        -------
        ndarray
            One value for each of `rows`.
        """
        check_choice(figure, "figure", self.figures)
        allowed = np.minimum(self.k - (self.k // 2 + 1), self.foreign)
        chances = bdtr(allowed, self.foreign, self.figures[figure].values)
        return np.where(np.isfinite(self.radius), chances, 0.0)

    def covered(self, stability: float = 0.95, figure: str = "kernel") -> Integers:
        """The row numbers that stay covered at this stability.

        Parameters
        ----------
        stability : float, default=0.95
            The least chance of keeping a majority.
        figure : str, default="kernel"
            The key in `figures` of the ε to use.

        Returns
        -------
        ndarray of int
            Some of `rows`.
        """
        if not 0 <= stability <= 1:
            raise InputError(f"stability must be between 0 and 1, not {stability}.")
        return self.rows[self.stability(figure) >= stability]

    def summary(self) -> dict[str, Any]:
        """The table's figures, as plain data. A figure's risk is the mean of 1 - stability.

        Returns
        -------
        dict
            JSON values.
        """
        finite = self.margin[np.isfinite(self.margin)]
        return {
            "k": self.k,
            "rows": len(self.rows),
            "sampled": self.sampled,
            "median_margin": float(np.median(finite)) if len(finite) else None,
            "median_mode": float(np.median(self.mode)),
            "median_asymmetry": float(np.median(self.asymmetry)),
            "right_asymmetric": float(np.mean(self.asymmetry > 0)),
            "unimodal": float(np.mean(self.modes == 1)),
            "uses_mirror": float(np.mean(self.uses_mirror)),
            "covered_at_95": len(self.covered(0.95)) / len(self.rows),
            "figures": {
                name: {
                    "kind": figure.kind,
                    "of": figure.of,
                    "assumption": figure.assumption,
                    "held": float(figure.held.mean()),
                    "mean": float(figure.values.mean()),
                    "risk": float(1 - self.stability(name).mean()),
                }
                for name, figure in self.figures.items()
            },
        }


def distance_diagnostics(
    X: ArrayLike,
    y: ArrayLike,
    k: int = 1,
    *,
    groups: Any = None,
    metric: Any = "euclidean",
    metric_params: dict[str, Any] | None = None,
    max_rows: int | None = None,
    random_state: int = 0,
) -> Diagnostics:
    """Margins, bounds and estimates from each row's distances to every row of the other classes.

    Parameters
    ----------
    X : array-like of shape (rows, features)
        The rows, or their distances if `metric` is "precomputed".
    y : array-like of shape (rows,)
        Their classes.
    k : int, default=1
        The number of neighbours.
    groups : array-like of shape (rows,), optional
        A row's radius passes over the others of its group.
    metric : str or callable, default="euclidean"
        As in scikit-learn's `NearestNeighbors`.
    metric_params : dict, optional
        The metric's own arguments.
    max_rows : int, optional
        With more rows, a random sample of this many is described. By default, as many as 500
        million distances allow. They are computed in blocks.
    random_state : int, default=0
        The seed.

    Returns
    -------
    Diagnostics
        The figures of each row.
    """
    distance = Metric(metric, metric_params)
    points, _, labels = check_table(X, y, metric)
    if not isinstance(k, Integral):
        raise InputError(f"k must be one whole number, not {k!r}.")
    check_k(k, len(points) - 1)
    if max_rows is None:
        max_rows = max(1, DISTANCE_BUDGET // len(points))
    if max_rows < 1:
        raise InputError(f"max_rows must be at least 1, not {max_rows}.")
    rows = np.sort(shuffled_rows(points, labels, distance, random_state)[:max_rows])

    members = np.split(np.argsort(labels), np.cumsum(np.bincount(labels)))
    radii, shapes, units = [], [], _units(groups, len(points))
    for block, distances in distance_blocks(points, points, distance, rows):
        radius = np.full(len(block), np.inf)
        for label in np.unique(labels[block]):
            if len(members[label]) > k // 2:
                alike = labels[block] == label
                own = np.take(distances[alike], members[label], axis=1)
                own[units[block[alike], None] == units[members[label]]] = np.inf
                radius[alike] = np.partition(own, k // 2, axis=1)[:, k // 2]
        radii.append(radius)
        shapes.append(describe(distances, labels[block], labels, distance.tied_up_to(radius)))
    foreign = len(labels) - np.bincount(labels)[labels[rows]]
    shape = Shapes(*np.concatenate(shapes).T)
    radius = np.concatenate(radii)
    margin = _ratio(shape.mean - distance.tied_up_to(radius), shape.deviation)
    figures = _figures(shape, margin, distance.tied_up_to(radius))
    return Diagnostics(
        k=int(k),
        rows=rows,
        sampled=len(rows) < len(points),
        radius=radius,
        foreign=foreign,
        margin=margin,
        mean=shape.mean,
        deviation=shape.deviation,
        bandwidth=shape.bandwidth,
        mode=shape.mode,
        modes=shape.modes.astype(np.int64),
        asymmetry=1 - 2 * shape.left_mass,
        uses_mirror=figures["mirrored"].values < figures["gauss"].values,
        figures=figures,
    )


def _units(groups: Any, rows: int) -> Integers:
    """Each row's group, which may be the row alone."""
    codes = check_groups(groups, rows)
    return np.arange(rows) if codes is None else codes


def _figures(shape: Shapes, margin: Floats, radius: Floats) -> dict[str, Figure]:
    always = np.ones(len(margin), bool)
    one_mode, rises = shape.modes == 1, shape.left_modes == 0
    squared = np.maximum(margin, 0) ** 2
    gap = shape.mode - radius
    # The mode is the kernel estimate's, so the variance must be too: the sample's plus h².
    spread = np.sqrt(shape.deviation**2 + shape.bandwidth**2 + (shape.mean - shape.mode) ** 2)
    gauss = _gauss(_ratio(gap, spread))
    mirrored = np.where(gap > 0, shape.left_mass * _gauss(_ratio(gap, shape.left_deviation)), 1.0)
    chosen_held = np.where(mirrored < gauss, rises, one_mode)
    return {
        "chebyshev": Figure(1 / np.maximum(squared, 1), "bound", "empirical", None, always),
        "cantelli": Figure(1 / (1 + squared), "bound", "empirical", None, always),
        "gauss": Figure(gauss, "bound", "kernel", "one mode", one_mode),
        "mirrored": Figure(mirrored, "bound", "kernel", "no lesser mode on the left", rises),
        "chosen": Figure(
            np.minimum(gauss, mirrored), "bound", "kernel", "that of the smaller", chosen_held
        ),
        "kernel": Figure(shape.kernel_cdf, "estimate", None, None, always),
        "empirical": Figure(shape.empirical_cdf, "estimate", None, None, always),
        "normal": Figure(ndtr(-margin), "reference", None, None, always),
    }


def _ratio(gap: Floats, spread: Floats) -> Floats:
    """A gap in units of spread. With no spread, a gap of 0 is as bad as any below it."""
    ratios: Floats = np.where(gap > 0, np.inf, -np.inf)
    np.divide(gap, spread, out=ratios, where=spread > 0)
    return ratios


def _gauss(ratio: Floats) -> Floats:
    """Gauss's inequality with both of its branches, and 1 past the mode."""
    far = 4 / (9 * np.maximum(ratio, 1) ** 2)
    return np.where(ratio >= 2 / 3**0.5, far, np.minimum(1 - ratio / 3**0.5, 1))


def class_probabilities(
    X: ArrayLike,
    y: ArrayLike,
    queries: ArrayLike | None = None,
    *,
    groups: Any = None,
    metric: Any = "euclidean",
    metric_params: dict[str, Any] | None = None,
) -> Floats:
    """Formula (4): each class's probability, from the distances.

    A class's share follows the chance that no row of another class comes nearer than its nearest,
    by the kernel estimate.

    Parameters
    ----------
    X : array-like of shape (rows, features)
        The rows, or their distances if `metric` is "precomputed".
    y : array-like of shape (rows,)
        Their classes.
    queries : array-like, optional
        The rows to judge. By default, each row of `X` is judged by all the others.
    groups : array-like of shape (rows,), optional
        Without `queries`, no row is judged by the others of its group.
    metric : str or callable, default="euclidean"
        As in scikit-learn's `NearestNeighbors`.
    metric_params : dict, optional
        The metric's own arguments.

    Returns
    -------
    ndarray
        A row for each query and a column for each class, in sorted order.
    """
    distance = Metric(metric, metric_params)
    points, _, labels = check_table(X, y, metric)
    asked = points if queries is None else check_rows(queries, metric)
    if asked.shape[1] != points.shape[1]:
        raise InputError(f"The queries have {asked.shape[1]} columns, and X {points.shape[1]}.")
    units = _units(groups, len(points)) if queries is None else None
    return formula_4(asked, np.arange(len(asked)), points, labels, distance, units)


def formula_4(
    queries: Floats,
    chosen: Integers,
    points: Floats,
    labels: Integers,
    metric: Metric,
    units: Integers | None,
) -> Floats:
    """For the chosen queries. Given `units`, they are points, and their own unit has no say."""
    classes = labels.max() + 1
    parts = [np.empty((0, classes))]
    for block, distances in distance_blocks(queries, points, metric, chosen):
        if units is not None:
            distances[units[block, None] == units] = np.inf
        order = np.argsort(distances, axis=1)
        rising = np.take_along_axis(distances, order, axis=1)
        parts.append(softmax(log_unreplaced(rising, labels[order], classes), axis=1))
    return np.concatenate(parts)
