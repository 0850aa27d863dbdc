"""Plots of the theory. Each draws on the matplotlib axis that it is given."""

from collections.abc import Mapping

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from rulecast.theory import Conjunctions, ErrorMatrix, Family, Overfitting

MOST_NODES = 150  # In the overview's graph, unless the lowest layer alone has more.


def plot_graph(axis: Axes, family: ErrorMatrix, hasse: bool = False) -> None:
    """The splitting-connectivity graph, by layer. `hasse` adds the longer edges, dashed."""
    layers, edges = family.error_counts, family.hasse_edges
    across = np.zeros(len(layers))
    for errors in np.unique(layers):
        members = family.layer(errors)
        # Setting each node over the mean of its parents spares most crossings.
        pull = np.bincount(edges[:, 1], across[edges[:, 0]], len(layers))[members]
        parents = np.bincount(edges[:, 1], minlength=len(layers))[members]
        order = np.argsort(pull / np.maximum(parents, 1), kind="stable")
        across[members[order]] = np.arange(len(members)) - (len(members) - 1) / 2
    points = np.column_stack([across, layers])
    if hasse:
        longer = edges[layers[edges[:, 1]] > layers[edges[:, 0]] + 1]
        axis.add_collection(LineCollection(list(points[longer]), colors="0.8", linestyles="--"))
    axis.add_collection(LineCollection(list(points[family.edges]), colors="0.55", linewidths=0.8))
    axis.scatter(across, layers, s=18, zorder=2)
    axis.set(title="Splitting-connectivity graph", ylabel="errors", xticks=[])
    axis.yaxis.set_major_locator(MaxNLocator("auto", integer=True))


def plot_layers(axis: Axes, family: Family, layers: int | None = None) -> None:
    """The number of classifiers in each layer, with a line after the lowest `layers`."""
    occupied = np.flatnonzero(family.profile)
    axis.plot(occupied, family.profile[occupied], ".", markersize=4)
    if layers is not None:
        axis.axvline(family.fewest_errors + layers - 0.5, color="0.5", label="end of those kept")
        axis.legend()
    axis.set(title="Layer profile", xlabel="errors", ylabel="classifiers", yscale="log")
    axis.xaxis.set_major_locator(MaxNLocator("auto", integer=True))


def plot_probability(axis: Axes, results: Mapping[str, Overfitting]) -> None:
    """Q(ε) for each named result. A sampled one has a band of two standard errors."""
    end = max(0.01, 1.1 * max(result.epsilon(0.001) for result in results.values()))
    eps = np.linspace(0, min(end, 1.0), 600)
    for name, result in results.items():
        share, margin = result.probability(eps), 2 * result.probability_se(eps)
        (line,) = axis.plot(eps, share, label=name)
        if result.splits:
            low, high = np.clip([share - margin, share + margin], 0, 1)
            axis.fill_between(eps, low, high, color=line.get_color(), alpha=0.2, linewidth=0)
    axis.set(title="Probability of overfitting", xlabel="ε", ylabel="Q(ε)", ylim=(-0.02, 1.02))
    axis.legend(loc="upper center", bbox_to_anchor=(0.5, -0.15), frameon=False)


def overview(family: Conjunctions, bound: Overfitting, sampled: Overfitting) -> Figure:
    """All three plots, for all errors. The graph shows the lowest layers."""
    figure = Figure(figsize=(13, 4.5), layout="constrained")
    graph, profile, probability = np.ravel(figure.subplots(1, 3))
    nodes = family.profile[family.fewest_errors :].cumsum()
    plot_graph(graph, family.to_matrix(max(1, int((nodes <= MOST_NODES).sum()))))
    plot_layers(profile, family, bound.layers)
    results = {
        "sampled splits": sampled,
        "splitting-connectivity bound": bound,
        "Vapnik-Chervonenkis bound": family.vc_bounds(bound.sizes.train),
    }
    plot_probability(probability, results)
    return figure
