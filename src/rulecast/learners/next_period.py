"""Forecasts for the next period: each interval takes in how much its figure moved between periods.

The next period is taken as one more draw like the earlier ones, so it gets Student's interval for a
new observation. A share is first put on the arcsine scale, where its noise is the same throughout.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product
from typing import Any, Literal, TypeVar

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtrit

from rulecast.rules.detection import ClassForecast, Flags
from rulecast.rules.intervals import QUANTILE
from rulecast.rules.model import AccuracyForecast, ClassModel, ErrorForecast, Model
from rulecast.rules.rule import Interval
from rulecast.search.corrections import Forecasts
from rulecast.search.lanes import Masks
from rulecast.search.periods import PERIODS, spans
from rulecast.search.sample import Examples, Sample
from rulecast.search.tally import covered_rows
from rulecast.search.target import Floats, Tally
from rulecast.targets.classes import Classes
from rulecast.targets.numbers import Numbers

MOST_ROWS = 20_000  # On which each model of the path is scored.
SIDES: tuple[Literal["left", "right"], ...] = "left", "right"

Figures = TypeVar("Figures", Flags, ClassForecast)


def rules_in_next_period(
    examples: Examples, tallies: Sequence[Tally], forecasts: Forecasts
) -> Forecasts:
    if examples.times is None:
        return forecasts
    periods, target, found = spans(examples.times, PERIODS), examples.target, []
    for counted, (estimate, coverage) in zip(tallies, forecasts, strict=True):
        rows, share = covered_rows(counted.cover, len(periods)), isinstance(target, Classes)
        reach = _reach(
            target.values(counted.label)[rows], examples.weights[rows], periods[rows], share
        )
        interval = _widened(estimate.value, estimate.interval, reach, share)
        found.append((estimate._replace(interval=interval), coverage))
    return found


def model_in_next_period(model: Model, examples: Examples) -> Model:
    if examples.times is None or model.forecast is None:
        return model
    rows = np.argsort(examples.times, kind="stable")[:: 1 + len(examples.times) // MOST_ROWS]
    table = replace(examples.table, columns=model.used_columns)
    part, periods = examples._replace(table=table).take(rows), spans(examples.times, PERIODS)[rows]
    path = tuple(
        replace(step, forecast=_forecast(model.smaller(step.rules), part, periods))
        for step in model.path
    )
    return replace(model, path=path, forecast=path[-1].forecast)


def _forecast(model: Model, examples: Examples, periods: NDArray[np.intp]) -> Any:
    table, target, weights = examples[:3]
    old = model.forecast
    if isinstance(model, ClassModel):
        assert isinstance(old, AccuracyForecast)
        return _class_forecast(old, model, examples, periods)
    assert isinstance(old, ErrorForecast)
    assert isinstance(target, Numbers)
    errors = np.square(target.capped - (model.scores(table) - target.centre) / target.scale)
    means = np.bincount(periods, weights * target.capped) / np.bincount(periods, weights).clip(
        1e-30
    )
    distances = np.square(target.capped - means[periods])
    errors, distances = (
        one / (np.average(one, weights=weights) + 1e-30) for one in (errors, distances)
    )
    # Both are in shares of their means, and so stand for logarithms.
    rmse = _by_factor(old.rmse, old.rmse_interval, _reach(errors, weights, periods, False) / 2)
    bottom, top = old.r2_interval
    reach = _reach(errors - distances, weights, periods, False)
    low, high = _by_factor(1 - old.r2, (1 - top, 1 - bottom), reach)
    return replace(old, rmse_interval=rmse, r2_interval=(1 - high, 1 - low))


def flags_in_next_period(flags: Flags, sample: Sample, label: int, flagged: Masks) -> Flags:
    """For a model's aim, which must be met by the wider intervals. Lane 0 says what is flagged."""
    if sample.times is None:
        return flags
    rows = sample.target.strata == label, sample.real.astype(float), spans(sample.times, PERIODS)
    return _flags(flags, flagged & 1 > 0, *rows, getattr(sample.target, "gains", None))


def _flags(
    old: Figures,
    flagged: NDArray[np.bool_],
    cases: NDArray[np.bool_],
    weights: Floats,
    periods: NDArray[np.intp],
    gains: Floats | None = None,
) -> Figures:
    """Whichever of the figures of `Flags` it has. Each is a mean of some values over some rows."""
    every, changes = np.ones_like(cases), dict[str, Any]()
    means: dict[str, tuple[Any, Any]] = {
        "flagged": (flagged, every),
        "recall": (flagged, cases),
        "precision": (cases, flagged),
        "specificity": (~flagged, ~cases),
        "unflagged_rate": (cases, ~flagged),
        "gain": (flagged * (0 if gains is None else gains), every),
    }
    for name, (values, rows) in means.items():
        ends, share = getattr(old, f"{name}_interval", None), name != "gain"
        if ends and ends[0] < ends[1] and rows.any():
            reach = _reach(values[rows], weights[rows], periods[rows], share)
            changes[f"{name}_interval"] = _widened(getattr(old, name), ends, reach, share)
    return replace(old, **changes)


def _class_forecast(
    old: AccuracyForecast, model: ClassModel, examples: Examples, periods: NDArray[np.intp]
) -> AccuracyForecast:
    table, target, weights = examples[:3]
    codes, truth = model.predict_codes(table), target.strata

    def of_class(figures: Any) -> Any:
        code = model.classes.index(figures.label)
        return _flags(figures, codes == code, truth == code, weights, periods)

    new: AccuracyForecast = old if old.aimed else of_class(old)
    reach = _reach(codes == truth, weights, periods, True)
    new = replace(new, interval=_widened(old.accuracy, old.interval, reach, True))
    if old.auc is not None and old.auc_interval and model.rules:
        reach = _reach(*_placements(model.probabilities(table), truth, weights, periods), True)
        new = replace(new, auc_interval=_widened(old.auc, old.auc_interval, reach, True))
    return replace(new, by_class=tuple(map(of_class, old.by_class)))


def _placements(
    chances: Floats, truth: NDArray[np.int64], weights: Floats, periods: NDArray[np.intp]
) -> tuple[Floats, Floats, NDArray[np.intp]]:
    """For each row, the share of its period's rows of other classes that it ranks above.

    With weights that make the classes equal, their mean is the AUC.
    """
    shares, even = np.zeros(len(truth)), np.zeros(len(truth))
    for period, code in product(np.unique(periods), np.unique(truth)):
        own, rest = (periods == period) & (truth == code), (periods == period) & (truth != code)
        if own.any() and rest.any():
            others = np.sort(chances[rest, code])
            below = sum(np.searchsorted(others, chances[own, code], side) for side in SIDES)
            shares[own], even[own] = below / (2 * len(others)), weights[own] / weights[own].sum()
    return shares[even > 0], even[even > 0], periods[even > 0]


def _reach(values: NDArray[Any], weights: Floats, periods: NDArray[np.intp], share: bool) -> float:
    """How far the next period's mean may lie from that of all, beyond the noise of sampling."""
    sizes, totals, squares = (
        np.bincount(periods, one) for one in (weights, weights * values, weights**2)
    )
    held = sizes > 0
    if (count := np.count_nonzero(held)) < 2:
        return np.pi / 2 if share else 2 * float(np.std(values))
    means, rows = totals[held] / sizes[held], sizes[held] ** 2 / squares[held]
    if share:
        means, noise = (
            np.arcsin(np.sqrt((means * rows + 3 / 8) / (rows + 3 / 4))),
            0.25 / (rows + 0.5),
        )
    else:
        noise = np.average(np.square(values - totals.sum() / sizes.sum()), weights=weights) / rows
    spread = 0.0
    for _ in range(3):  # A period of few rows counts for less, as far as noise is what moves it.
        trust = 1 / (noise + spread + 1e-12)
        gaps = means - np.average(means, weights=trust)
        spread = max(np.average(gaps**2 * count / (count - 1) - noise, weights=trust), 0)
    return float(stdtrit(count - 1, QUANTILE) * np.sqrt(spread * (1 + 1 / count)))


def _widened(value: float, interval: Interval, reach: float, share: bool) -> Interval:
    points = np.array([value, *interval])
    centre, low, high = np.arcsin(np.sqrt(points.clip(0, 1))) if share else points
    ends = np.array(
        [centre - np.hypot(centre - low, reach), centre + np.hypot(high - centre, reach)]
    )
    low, high = (np.sin(ends.clip(0, np.pi / 2)) ** 2 if share else ends).tolist()
    return min(low, interval[0]), max(high, interval[1])


def _by_factor(value: float, interval: Interval, reach: float) -> Interval:
    centre, low, high = np.log(np.maximum([value, *interval], 1e-300)).tolist()
    low, high = np.exp(_widened(centre, (low, high), reach, False)).tolist()
    return min(low, interval[0]), max(high, interval[1])
