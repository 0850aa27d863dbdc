"""Plots of nearest neighbours. Each draws on the matplotlib axis that it is given."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from rulecast.errors import InputError
from rulecast.neighbors import Analysis, CompleteCV, Diagnostics, LearningCurve
from rulecast.neighbors.checks import Floats, Integers
from rulecast.neighbors.densities import STEPS, density


def plot_error_by_k(axis: Axes, result: CompleteCV) -> None:
    order = np.argsort(result.k)
    axis.plot(result.k[order], result.error[order], marker=".")
    axis.plot(result.best_k, result.best_error, "o", label=f"best: k = {result.best_k}")
    _label(axis, "Error over all splits", "k", "error")
    axis.legend()


def plot_learning_curve(axis: Axes, curve: LearningCurve, grouped: bool = False) -> None:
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
    _label(axis, "Learning curve", "training groups" if grouped else "training rows", "error")
    axis.legend()


def plot_compactness(axis: Axes, profile: Floats) -> None:
    """`profile` is `complete_cv(X, y, k=1, depth=...).profile[:, 0]`."""
    axis.plot(np.arange(1, len(profile) + 1), profile)
    _label(axis, "Compactness profile", "m", "m-th neighbour is of another class")


def plot_distance_densities(
    axis: Axes, diagnostics: Diagnostics, row: int, own: Floats, foreign: Floats
) -> None:
    """One row's distances to its own class and to the others, with its radius and bounds."""
    place = _place(diagnostics, row)
    bandwidth = float(diagnostics.bandwidth[place])
    for sample, name, color in ((own, "own class", "C0"), (foreign, "other classes", "C1")):
        if len(sample) and bandwidth > 1e-4 * np.ptp(sample):
            axis.plot(*_density(sample, bandwidth), color, label=name)
        else:  # Too narrow for a curve.
            axis.vlines(np.unique(sample), 0, 1, color, label=name)
    axis.axvline(diagnostics.mode[place], color="C1", linestyle=":", label="mode")
    _mark_bounds(axis, diagnostics, place, ("chebyshev", "cantelli", "gauss", "mirrored", "kernel"))
    farthest = np.quantile(np.concatenate([own, foreign]), 0.99)
    axis.set(xlabel="distance", ylabel="density", xlim=(0, 1.7 * farthest or 1), ylim=(0, None))
    axis.set_title("Distances from one row, and its ε")


def plot_mirrored_density(axis: Axes, diagnostics: Diagnostics, row: int, foreign: Floats) -> None:
    """The paper's figures 1 and 2: one row's distances to other classes, and their left part
    mirrored about the mode. The mirrored curve keeps its height, and so not an area of 1.
    """
    place = _place(diagnostics, row)
    bandwidth, mode = float(diagnostics.bandwidth[place]), diagnostics.mode[place]
    if not bandwidth:
        raise InputError(f"Row {row} is equally far from all rows of other classes.")
    grid, heights = _density(foreign, bandwidth)
    left = grid <= mode
    axis.plot(grid, heights, "C1", label="other classes")
    axis.fill_between(grid[left], heights[left], color="C1", alpha=0.15, linewidth=0)
    mirrored = np.append(grid[left], 2 * mode - grid[left][::-1])
    axis.plot(mirrored, np.append(heights[left], heights[left][::-1]), "C2--", label="mirrored")
    axis.axvline(mode, color="C1", linestyle=":", label="mode")
    _mark_bounds(axis, diagnostics, place, ("gauss", "mirrored"))
    nearest = foreign.min() - 3 * bandwidth
    farthest = max(np.quantile(foreign, 0.995) + 3 * bandwidth, 2 * mode - nearest)
    axis.set(xlabel="distance", ylabel="density", xlim=(0, 1.25 * farthest), ylim=(0, None))
    side = "Right" if diagnostics.asymmetry[place] > 0 else "Left"
    axis.set_title(f"{side} asymmetry, of {diagnostics.asymmetry[place]:+.2f}")


def overview(analysis: Analysis) -> Figure:
    """All six plots. The densities are those of rows with a median margin or asymmetry."""
    figure = Figure(figsize=(11, 11), layout="constrained")
    by_k, curve, compactness, densities, right, left = np.ravel(figure.subplots(3, 2))
    plot_error_by_k(by_k, analysis.cv)
    plot_learning_curve(curve, analysis.curve, analysis.cv.groups is not None)
    plot_compactness(compactness, analysis.compactness)
    found = analysis.diagnostics
    row = _median_row(found.rows, found.margin)
    plot_distance_densities(densities, found, row, *analysis.distances(row))
    for axis, side, leans in (
        (right, "right", found.asymmetry > 0),
        (left, "left", found.asymmetry < 0),
    ):
        if (leans := leans & (found.bandwidth > 0)).any():
            row = _median_row(found.rows[leans], found.asymmetry[leans])
            plot_mirrored_density(axis, found, row, analysis.distances(row)[1])
        else:
            axis.text(0.5, 0.5, f"No row's distances lean {side}.", ha="center")
            axis.set_axis_off()
    return figure


def _median_row(rows: Integers, values: Floats) -> int:
    return int(rows[np.argsort(values)[len(rows) // 2]])


def _place(diagnostics: Diagnostics, row: int) -> int:
    if row not in diagnostics.rows:
        raise InputError(f"Row {row} is not among the rows that were diagnosed.")
    return int(np.searchsorted(diagnostics.rows, row))


def _density(sample: Floats, bandwidth: float) -> tuple[Floats, Floats]:
    first, _, heights = density(np.ascontiguousarray(sample), bandwidth)
    return first + np.arange(len(heights)) * bandwidth / STEPS, heights


def _mark_bounds(axis: Axes, diagnostics: Diagnostics, place: int, names: Sequence[str]) -> None:
    """The row's radius, and a legend that gives these figures of its ε."""
    if np.isfinite(radius := diagnostics.radius[place]):
        axis.axvline(radius, color="black", linestyle="--", label="radius r")
    for name in names:
        figure = diagnostics.figures[name]
        kind = figure.kind if figure.held[place] else "assumption fails"
        axis.plot([], [], " ", label=f"{name} {figure.values[place]:.3g} ({kind})")
    axis.legend(fontsize="small", loc="upper right")


def _label(axis: Axes, title: str, across: str, up: str) -> None:
    axis.set(title=title, xlabel=across, ylabel=up)
    axis.xaxis.set_major_locator(MaxNLocator("auto", integer=True))
    axis.yaxis.set_major_formatter(PercentFormatter(1))
