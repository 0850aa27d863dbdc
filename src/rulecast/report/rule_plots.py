"""Plots of a rule model. Each draws on the matplotlib axis that it is given.

They hold numbers alone: a user's words could be read as mathematics, or be missing from the font.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.ticker import FuncFormatter, MaxNLocator

from rulecast.applying.sources import model_of
from rulecast.counting.beliefs import Numbers
from rulecast.errors import InputError
from rulecast.report import alarms
from rulecast.report.evidence import Evidence
from rulecast.rules.model import Model

FEW_RULES = 30  # Up to here, each rule has a place of its own along the axis.
# Each also has its own marker, for a page printed in grey.
FORECAST, TRAINING, NEWER, FAINT = "#1f5fa8", "#555555", "#d55e00", "#b5b5b5"
ALARM = "#b3261e"
_TRAINING: dict[str, Any] = {"marker": "o", "color": TRAINING, "markerfacecolor": "none"}
_NEWER: dict[str, Any] = {"marker": "x", "color": NEWER}


def plot_precision(axis: Axes, model: Any, evidence: Evidence | None = None) -> None:
    """Training against forecast precision or mean: by rule or, for many rules, as a scatter."""
    model = model_of(model)
    rules = model.rules
    if not any(rule.forecast for rule in rules):
        raise InputError("no rule of this model has figures to plot")
    trained = _numbers(rule.train and rule.train.value for rule in rules)
    forecast = _numbers(rule.forecast and rule.forecast.value for rule in rules)
    low, high = (
        _numbers(rule.forecast and rule.forecast.interval[end] for rule in rules) for end in (0, 1)
    )
    few, uncorrected = len(rules) <= FEW_RULES, model.correction == "none"
    across, size = (np.arange(1.0, len(rules) + 1), 5.0) if few else (trained, 2.5)
    # Side by side, since the three figures of a sound rule would hide one another.
    aside = min(0.25, 0.03 * len(rules)) if few else 0.0
    size = min(size, 80 / len(rules)) if few else size
    name = "uncorrected" if uncorrected else "forecast"
    axis.vlines(across, low, high, FORECAST, alpha=0.3, linewidth=size / 1.5)
    axis.plot(across, forecast, "o", color=FORECAST, ms=size, label=f"{name}, 90% interval")
    if few:
        if not uncorrected:
            axis.plot(across - aside, trained, ls="", ms=size, label="training", **_TRAINING)
        rates = _numbers(rule.base for rule in rules)
        axis.plot(across, rates, "_", color=FAINT, ms=8, mew=2, label=rules[0].base_name, zorder=1)
        _number_rules(axis, model)
    else:
        ends = [np.nanmin(trained), np.nanmax(trained)]
        axis.plot(ends, ends, "--", color=TRAINING, linewidth=1, label="as in training")
        axis.set_xlabel(f"training {rules[0].figure}")
        _mark(axis.xaxis, shares=bool(model.classes))
    if evidence and evidence.audit and evidence.audit.labelled:
        seen = _numbers(one.value for one in evidence.audit.rules)
        marks: dict[str, Any] = _NEWER | {"ms": size, "mew": size / 4, "zorder": 1.5}
        axis.plot(across + aside, seen, ls="", label="newer rows", **marks)
        _ring(axis, across + aside, seen, evidence, "verdict", 2.4 * size)
    _finish(axis, rules[0].figure, shares=bool(model.classes))


def plot_coverage(axis: Axes, model: Any, evidence: Evidence | None = None) -> None:
    """The share of rows that each rule covers or, in a list, decides."""
    model = model_of(model)
    rules, audit = model.rules, evidence and evidence.audit
    numbers, few = np.arange(1, len(rules) + 1), len(rules) <= FEW_RULES
    figures = [rule.forecast for rule in rules]
    if not rules or not (any(figures) or audit):
        raise InputError("no rule of this model has figures to plot")
    if any(figures):
        shares = np.nan_to_num(_numbers(one and one.coverage for one in figures))
        name = "training" if model.correction == "none" else "forecast"
        if few:
            axis.bar(numbers, shares, 0.6, color=FORECAST, alpha=0.45, label=name)
        else:
            edges = np.arange(len(rules) + 1) + 0.5
            axis.stairs(shares, edges, fill=True, color=FORECAST, alpha=0.45, label=name)
    if audit:
        seen = [one.coverage for one in audit.rules]
        axis.plot(numbers, seen, ls="", ms=6 if few else 2, label="newer rows", **_NEWER)
        _ring(axis, numbers, _numbers(seen), evidence, "coverage_verdict", 12 if few else 5)
    _number_rules(axis, model)
    axis.set_ylim(0, 1.05 * axis.dataLim.ymax or 1)
    _finish(axis, "share of rows")


def plot_overlap(axis: Axes, evidence: Evidence) -> None:
    """For each pair of rules: of the rows that meet either, the share that meet both."""
    similarity = evidence.overlap.similarity
    count = len(similarity)
    if count < 2:
        raise InputError("overlap needs two rules or more")
    pairs = np.ma.masked_array(similarity, np.eye(count, dtype=np.bool_))
    edge = count + 0.5
    image = axis.imshow(
        pairs, "Blues", vmin=0, vmax=1, extent=(0.5, edge, edge, 0.5), interpolation="none"
    )
    if count <= 6:
        for row, column in np.argwhere(~pairs.mask):
            share = similarity[row, column]
            color = "white" if share > 0.6 else "black"
            axis.text(column + 1, row + 1, f"{share:.0%}", color=color, ha="center", va="center")
    axis.set(xlabel="rule", ylabel="rule")
    for side in (axis.xaxis, axis.yaxis):
        side.set_major_locator(MaxNLocator("auto", integer=True))
    axis.figure.colorbar(image, ax=axis, format=FuncFormatter(_percent), label="rows in common")


def plot_rules_per_row(axis: Axes, evidence: Evidence) -> None:
    """The shares of rows that meet no rule, one rule, two and so on."""
    depths = evidence.overlap.depths
    color = TRAINING if evidence.training else NEWER
    axis.bar(np.arange(len(depths)), depths, 0.6, color=color, alpha=0.6)
    axis.set_xlabel(f"rules met by a row ({rows_name(evidence)})")
    axis.xaxis.set_major_locator(MaxNLocator("auto", integer=True, min_n_ticks=1))
    _finish(axis, "share of rows")


def plot_calibration(axis: Axes, evidence: Evidence) -> None:
    """Predicted probability against the observed share, in groups of rows."""
    groups = evidence.calibration
    if groups is None:
        raise InputError("calibration needs rows whose labels are the model's classes")
    style, name = _TRAINING if evidence.training else _NEWER, rows_name(evidence)
    ends = [
        min(groups.predicted.min(), groups.low.min()),
        max(groups.predicted.max(), groups.high.max()),
    ]
    if groups.shares:
        ends = [0, min(1.0, 1.05 * ends[1])]
    axis.plot(ends, ends, "--", color=FAINT, linewidth=1, label="perfect")
    axis.vlines(groups.predicted, groups.low, groups.high, style["color"], alpha=0.35, linewidth=3)
    axis.plot(groups.predicted, groups.observed, ls="", label=f"{name}, 90% interval", **style)
    axis.set_xlabel("predicted probability" if groups.shares else "prediction")
    _mark(axis.xaxis, groups.shares)
    _finish(axis, "observed share" if groups.shares else "observed mean", groups.shares)


def plot_accuracy_by_size(axis: Axes, model: Any, evidence: Evidence | None = None) -> None:
    """The accuracy, or R², of the smaller models that the fit passed through."""
    model = model_of(model)
    steps = [(step.rules, step.forecast) for step in model.path if step.forecast]
    seen = evidence.accuracies if evidence else {}
    if not steps and not seen:
        raise InputError("this model holds no forecast accuracy: give evidence from labelled rows")
    if steps:
        sizes, forecasts = zip(*steps, strict=True)
        low, high = zip(*(one.interval for one in forecasts), strict=True)
        axis.fill_between(sizes, low, high, color=FORECAST, alpha=0.15, linewidth=0)
        line = "o-" if len(steps) <= FEW_RULES else "-"
        accuracies = [one.value for one in forecasts]
        axis.plot(sizes, accuracies, line, color=FORECAST, ms=4, label="forecast, 90% interval")
    if evidence and seen:
        style = _TRAINING if evidence.training else _NEWER
        axis.plot(list(seen), list(seen.values()), ls=":", label=rows_name(evidence), **style)
    axis.set_xlabel("rules in the model")
    axis.xaxis.set_major_locator(MaxNLocator("auto", integer=True, min_n_ticks=1))
    _finish(axis, "accuracy" if model.classes else "R²", shares=bool(model.classes))


def plot_trade_off(axis: Axes, model: Any) -> None:
    """The share of a class that is caught, against the share of rows flagged."""
    model = model_of(model)
    forecast: Any = model.forecast
    if getattr(forecast, "recall", None) is None:
        raise InputError("this model holds no forecast of its recall")
    curves: dict[str, Any] = {}
    if points := getattr(model, "trade_off", ()):
        curves["a full rule set" if model.ordered else "other cut-offs"] = points, TRAINING
    if model.ordered:
        curves["its first rules"] = [step.forecast for step in model.path], FORECAST
    right = min(1.0, max(4 * forecast.flagged, 0.25))
    axis.plot([0, 1], [0, 1], "--", color=FAINT, linewidth=1, label="at random")
    for name, (points, color) in curves.items():
        shares = [one.flagged for one in points]
        low, high = zip(*(one.recall_interval for one in points), strict=True)
        axis.fill_between(shares, low, high, color=color, alpha=0.15, linewidth=0)
        axis.plot(shares, [one.recall for one in points], ".-", color=color, label=name)
    axis.plot(
        forecast.flagged, forecast.recall, "D", color=NEWER, label="this model", clip_on=False
    )
    axis.set(xlabel="share of rows flagged", xlim=(0, right), ylim=(0, 1))
    _mark(axis.xaxis, shares=True)
    _finish(axis, "forecast recall, 90% interval")


def rows_name(evidence: Evidence) -> str:
    return "training rows" if evidence.training else "newer rows"


def _ring(
    axis: Axes, across: Any, up: Numbers, evidence: Evidence | None, verdict: str, size: float
) -> None:
    """Around the points of the rules whose `verdict` is an alarm, over all rows or in a period."""
    found = alarms.marks(evidence.audit if evidence else None)
    if places := [
        number - 1 for number, mark in found.items() if number and getattr(mark, verdict)
    ]:
        style: dict[str, Any] = {"color": ALARM, "markerfacecolor": "none", "ms": size}
        axis.plot(across[places], up[places], "o", label="alarm", **style)


def _percent(share: float, place: int) -> str:
    return f"{round(100 * share, 8):g}%"


def _numbers(values: Iterable[Any]) -> Numbers:
    """None becomes NaN, which is not drawn."""
    return np.array(list(values), dtype=np.float64)


def _number_rules(axis: Axes, model: Model) -> None:
    count = len(model.rules)
    axis.set(xlabel="rule", xlim=(0.4, count + 0.6))
    most = 15 if count <= FEW_RULES else 7
    axis.xaxis.set_major_locator(MaxNLocator(most, integer=True, steps=[1, 2, 5], min_n_ticks=1))


def _mark(side: Axis, shares: bool) -> None:
    if shares:
        side.set_major_formatter(FuncFormatter(_percent))


def _finish(axis: Axes, up: str, shares: bool = True) -> None:
    axis.set_ylabel(up)
    axis.yaxis.set_major_locator(MaxNLocator("auto", steps=[1, 2, 5]))
    _mark(axis.yaxis, shares)
    axis.spines[["top", "right"]].set_visible(False)
    axis.grid(axis="y", color="#e8e8e8")
    axis.set_axisbelow(True)
    if axis.get_legend_handles_labels()[0]:  # Above the plot, where it hides no point.
        axis.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=2, frameon=False, borderpad=0)
