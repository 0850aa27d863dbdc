"""Plots of nearest neighbours. Each draws on the matplotlib axis that it is given."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from rulecast.errors import InputError
from rulecast.neighbors import Analysis, CompleteCV, Diagnostics, LearningCurve
from rulecast.neighbors.checks import Floats
from rulecast.neighbors.densities import STEPS, density


def plot_error_by_k(axis: Axes, result: CompleteCV) -> None:
    order = np.argsort(result.k)
    axis.plot(result.k[order], result.error[order], marker=".")
    axis.plot(result.best_k, result.best_error, "o", label=f"best: k = {result.best_k}")
    _label(axis, "Error over all splits", "k", "error")
    axis.legend()


def plot_learning_curve(axis: Axes, curve: LearningCurve) -> None:
    """A line for each k, and a band for what truncation may have left out."""
    order = np.argsort(curve.train_sizes)
    sizes, errors, truncations = (
        curve.train_sizes[order],
        curve.error[order],
        curve.truncation[order],
    )
    for k, error, truncation in zip(curve.k, errors.T, truncations.T, strict=True):
        axis.plot(sizes, error, label=f"k = {k}")
        axis.fill_between(sizes, error, error + truncation, alpha=0.2)
    _label(axis, "Learning curve", "training rows", "error")
    axis.legend()


def plot_compactness(axis: Axes, profile: Floats) -> None:
    """`profile` is `complete_cv(X, y, k=1, depth=...).profile[:, 0]`."""
    axis.plot(np.arange(1, len(profile) + 1), profile)
    _label(axis, "Compactness profile", "m", "m-th neighbour is of another class")


def plot_distance_densities(
    axis: Axes, diagnostics: Diagnostics, row: int, own: Floats, foreign: Floats
) -> None:
    """One row's distances to its own class and to the others, with its radius and bounds."""
    if row not in diagnostics.rows:
        raise InputError(f"Row {row} is not among the rows that were diagnosed.")
    place = np.searchsorted(diagnostics.rows, row)
    bandwidth, radius = float(diagnostics.bandwidth[place]), diagnostics.radius[place]
    for sample, name, color in ((own, "own class", "C0"), (foreign, "other classes", "C1")):
        if len(sample) and bandwidth > 1e-4 * np.ptp(sample):
            first, _, heights = density(np.ascontiguousarray(sample), bandwidth)
            grid = first + np.arange(len(heights)) * bandwidth / STEPS
            axis.plot(grid, heights, color, label=name)
        else:  # Too narrow for a curve.
            axis.vlines(np.unique(sample), 0, 1, color, label=name)
    axis.axvline(diagnostics.mode[place], color="C1", linestyle=":", label="mode")
    if np.isfinite(radius):
        axis.axvline(radius, color="black", linestyle="--", label="radius r")
    for name in ("chebyshev", "cantelli", "gauss", "mirrored", "kernel"):
        figure = diagnostics.figures[name]
        kind = figure.kind if figure.held[place] else "assumption fails"
        axis.plot([], [], " ", label=f"{name} {figure.values[place]:.3g} ({kind})")
    farthest = np.quantile(np.concatenate([own, foreign]), 0.99)
    axis.set(xlabel="distance", ylabel="density", xlim=(0, 1.3 * farthest or 1), ylim=(0, None))
    axis.set_title("Distances from one row, and its ε")
    axis.legend(fontsize="small", loc="upper right")


def overview(analysis: Analysis) -> Figure:
    """All four plots. The densities are those of the row with the median margin."""
    figure = Figure(figsize=(11, 8), layout="constrained")
    by_k, curve, compactness, densities = np.ravel(figure.subplots(2, 2))
    plot_error_by_k(by_k, analysis.cv)
    plot_learning_curve(curve, analysis.curve)
    plot_compactness(compactness, analysis.compactness)
    diagnostics = analysis.diagnostics
    row = int(diagnostics.rows[np.argsort(diagnostics.margin)[len(diagnostics.rows) // 2]])
    plot_distance_densities(densities, diagnostics, row, *analysis.distances(row))
    return figure


def _label(axis: Axes, title: str, across: str, up: str) -> None:
    axis.set(title=title, xlabel=across, ylabel=up)
    axis.xaxis.set_major_locator(MaxNLocator("auto", integer=True))
    axis.yaxis.set_major_formatter(PercentFormatter(1))
