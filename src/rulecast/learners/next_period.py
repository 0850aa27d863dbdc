"""Forecasts for the next period: each takes in how its figure moved over the training rows."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product
from typing import Any, Literal, TypeVar

import numpy as np
from numpy.typing import NDArray

from rulecast.rules.detection import ClassForecast, Flags
from rulecast.rules.model import AccuracyForecast, ClassModel, ErrorForecast, Model
from rulecast.rules.rule import Interval
from rulecast.search.corrections import Forecasts
from rulecast.search.lanes import Masks
from rulecast.search.sample import Examples, Sample
from rulecast.search.swings import Calendar, Swing, by_span, drift_of, widened
from rulecast.search.tally import covered_rows
from rulecast.search.target import Floats, Tally
from rulecast.targets.classes import Classes
from rulecast.targets.numbers import Numbers

MOST_ROWS = 20_000  # On which each model of the path is scored.
RECENCY = 0.5  # How far a rule's forecast moves toward its latest period.
# The heed paid to short spans. A whole model has been fitted to its periods, and varies too little.
FOR_RULES, FOR_MODELS = 0.15, 0.4
SIDES: tuple[Literal["left", "right"], ...] = "left", "right"

Figures = TypeVar("Figures", Flags, ClassForecast)


def less_drift(sums: Floats) -> Floats:
    """The sums of `Trials`, had all held-out rows kept the mean of their training rows.

    What is left of a rule's shortfall is then its own luck, and not a better or a worse season.
    """
    (weight, total, _), (held_weight, held_total, _) = sums[:, 1].transpose(1, 2, 0, 3)
    drift = held_total / (held_weight + 1e-9) - total / (weight + 1e-9)
    levelled = sums.copy()
    levelled[:, 0, 1, 1] -= sums[:, 0, 1, 0] * drift
    return levelled


def rules_in_next_period(
    examples: Examples, tallies: Sequence[Tally], forecasts: Forecasts
) -> Forecasts:
    if examples.times is None:
        return forecasts
    calendar, target = Calendar.of(examples.weights, examples.times), examples.target
    share, swings, found = isinstance(target, Classes), [], []
    for one in tallies:
        rows = covered_rows(one.cover, examples.table.rows)
        own = one.by_span
        own = by_span(target.in_full(one.label)[rows], calendar.take(rows)) if own is None else own
        swings.append(Swing(own, share))
    overall = Swing(by_span(target.in_full(tallies[0].label), calendar), share)
    drift = max(drift_of(swings), drift_of([overall]))
    for swing, (estimate, coverage) in zip(swings, forecasts, strict=True):
        reach, shift = swing.reach(drift, FOR_RULES), RECENCY * drift * swing.long.latest
        value, interval = widened(estimate.value, estimate.interval, reach, share, shift)
        found.append((estimate._replace(value=value, interval=interval), coverage))
    return found


def model_in_next_period(model: Model, examples: Examples) -> Model:
    """The reruns have scored it on later rows already, so only its intervals change."""
    if examples.times is None or model.forecast is None:
        return model
    rows = np.argsort(examples.times, kind="stable")[:: 1 + len(examples.times) // MOST_ROWS]
    calendar = Calendar.of(examples.weights, examples.times).take(rows)
    rules = (*model.rules, *(rule for step in model.path for rule in step.members))
    table = replace(examples.table, columns=replace(model, rules=rules).used_columns)
    part, path = examples._replace(table=table).take(rows), []
    for step in model.path:
        small = model.smaller(step.rules)
        if isinstance(small, ClassModel):
            forecast: Any = _for_classes(small, part, calendar)
        else:
            forecast = _for_numbers(small, part, calendar)
        path.append(replace(step, forecast=forecast))
    own = (step.forecast for step in path if step.rules == len(model.rules))
    return replace(model, path=tuple(path), forecast=next(own))


def _reach(values: NDArray[Any], calendar: Calendar, share: bool) -> float:
    swing = Swing(by_span(values, calendar), share)
    return swing.reach(drift_of([swing]), FOR_MODELS)


def _for_numbers(model: Model, examples: Examples, calendar: Calendar) -> ErrorForecast:
    old, target, (weights, periods, _) = model.forecast, examples.target, calendar
    assert isinstance(old, ErrorForecast)
    assert isinstance(target, Numbers)
    predicted = (model.scores(examples.table) - target.centre) / target.scale
    means = np.bincount(periods, weights * target.capped) / (np.bincount(periods, weights) + 1e-30)
    # As shares of their means, the squares swing about as their logarithms do.
    errors, distances = (
        squares / (np.average(squares, weights=weights) + 1e-30)
        for squares in np.square([target.capped - predicted, target.capped - means[periods]])
    )
    rmse = _by_factor(old.rmse, old.rmse_interval, _reach(errors, calendar, False) / 2)
    (bottom, top), reach = old.r2_interval, _reach(errors - distances, calendar, False)
    low, high = _by_factor(1 - old.r2, (1 - top, 1 - bottom), reach)
    return replace(old, rmse_interval=rmse, r2_interval=(1 - high, 1 - low))


def flags_in_next_period(flags: Flags, sample: Sample, label: int, flagged: Masks) -> Flags:
    """For a model's aim, which must be met by the wider intervals. Lane 0 says what is flagged."""
    if sample.times is None:
        return flags
    rows = sample.target.strata == label, Calendar.of(sample.real.astype(float), sample.times)
    return _flags(flags, flagged & 1 > 0, *rows, getattr(sample.target, "gains", None))


def _flags(
    old: Figures,
    flagged: NDArray[np.bool_],
    cases: NDArray[np.bool_],
    calendar: Calendar,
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
            reach = _reach(values, calendar._replace(weights=calendar.weights * rows), share)
            changes[f"{name}_interval"] = widened(getattr(old, name), ends, reach, share)[1]
    return replace(old, **changes)


def _for_classes(model: ClassModel, examples: Examples, calendar: Calendar) -> AccuracyForecast:
    old, table = model.forecast, examples.table
    codes, truth = model.predict_codes(table), examples.target.strata
    assert old

    def of_class(figures: Any) -> Any:
        code = model.classes.index(figures.label)
        return _flags(figures, codes == code, truth == code, calendar)

    new: AccuracyForecast = old if old.aimed else of_class(old)
    reach = _reach(codes == truth, calendar, True)
    new = replace(new, interval=widened(old.accuracy, old.interval, reach, True)[1])
    if old.auc is not None and old.auc_interval and model.rules:
        reach = _reach(*_placements(model.probabilities(table), truth, calendar), True)
        new = replace(new, auc_interval=widened(old.auc, old.auc_interval, reach, True)[1])
    return replace(new, by_class=tuple(map(of_class, old.by_class)))


def _placements(
    chances: Floats, truth: NDArray[np.int64], calendar: Calendar
) -> tuple[Floats, Calendar]:
    """For each row, the share of its period's rows of other classes that it ranks above.

    With weights that make the classes equal, their mean is the AUC.
    """
    weights, periods, _ = calendar
    shares, even = np.zeros(len(truth)), np.zeros(len(truth))
    for period, code in product(np.unique(periods), np.unique(truth)):
        own, rest = (periods == period) & (truth == code), (periods == period) & (truth != code)
        if own.any() and rest.any():
            others = np.sort(chances[rest, code])
            below = sum(np.searchsorted(others, chances[own, code], side) for side in SIDES)
            shares[own], even[own] = below / (2 * len(others)), weights[own] / weights[own].sum()
    return shares[even > 0], calendar._replace(weights=even).take(even > 0)


def _by_factor(value: float, interval: Interval, reach: float) -> Interval:
    centre, low, high = np.log(np.maximum([value, *interval], 1e-300)).tolist()
    low, high = np.exp(widened(centre, (low, high), reach, False)[1]).tolist()
    return min(low, interval[0]), max(high, interval[1])
