"""What the studies' figures share."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator

from rulecast.studies.records import Records, band, field, grouped


def panels(title: str, rows: int, columns: int, **shared: Any) -> tuple[Figure, Any]:
    """A figure and its axes, always as rows by columns."""
    figure = Figure(figsize=(max(3.5 * columns, 7), 2.9 * rows + 1), layout="constrained")
    figure.suptitle(title)
    return figure, figure.subplots(rows, columns, squeeze=False, **shared)


def add_legend(figure: Figure, columns: int = 4) -> None:
    """One legend below the panels, with each label once."""
    entries = {
        label: handle
        for axis in figure.axes
        for handle, label in zip(*axis.get_legend_handles_labels(), strict=True)
    }
    figure.legend(
        entries.values(), entries, loc="outside lower center", ncols=columns, frameon=False
    )


def plot_band(axis: Axes, records: Records, name: str, style: Mapping[str, Any]) -> None:
    """A field's median and central 95%, against the length of the sample."""
    groups = grouped(records, "length")
    lengths = [length for (length,) in groups]
    middle, low, high = np.transpose([band(field(group, name)) for group in groups.values()])
    axis.plot(lengths, middle, marker=".", **style)
    axis.fill_between(lengths, low, high, color=style["color"], alpha=0.15, linewidth=0)
    axis.set_xscale("log")
    axis.set_xticks(lengths, map(str, lengths), fontsize="small")
    axis.xaxis.set_minor_locator(NullLocator())
