"""The figures of a mended model: of its rules from all rows, and of the whole from its reruns."""

from dataclasses import replace
from typing import Any

import numpy as np

from rulecast.counting.beliefs import Numbers
from rulecast.learners.next_period import model_in_next_period, rules_in_next_period
from rulecast.learners.task import Task
from rulecast.refreshing.material import Material
from rulecast.refreshing.mending import Mended
from rulecast.rules.intervals import mean_interval
from rulecast.rules.model import AccuracyForecast, ClassModel, ErrorForecast, Model, Step
from rulecast.rules.rule_list import RuleList
from rulecast.search.tally import tally
from rulecast.targets.detection import Outlook, area_under_roc
from rulecast.threads import ALONE

NO_FLOOR = "The rule was measured by a refresh, which proves no floor."
SEARCHED = 0.7  # The doubt in the search's luck makes rows count for this much in an interval.
FIGURES = ("train", "forecast", "base_rate", "base_mean", "guaranteed_precision")


def with_forecasts(mended: Mended, rows: Material, task: Task) -> Model:
    model, target = mended.revision.model, task.examples.target
    task = task._replace(examples=task.examples._replace(table=rows.table))
    model = replace(model, rules=tuple(_measured_rules(mended, rows, task)))
    if isinstance(model, ClassModel):
        rates = np.bincount(rows.outcomes, rows.weights, len(model.classes)) / rows.weights.sum()
        forecast: Any = _class_forecast(mended, rows, task)
        model = replace(model, base_rates=tuple(rates.tolist()), trade_off=())
    else:
        forecast = _error_forecast(mended, rows, SEARCHED * float(task.sample.real.sum()))
        model = replace(model, mean=target.mean, deviation=target.deviation)  # type: ignore[attr-defined,call-arg]
    step = Step(
        len(model.rules),
        sum(rule.size for rule in model.rules),
        forecast,
        model.default,
        () if model.ordered else tuple(rule.weight or 0.0 for rule in model.rules),
        getattr(model, "otherwise", None),
        getattr(model, "costs", ()),
        risks=getattr(model, "risks", ()),
    )
    model = replace(model, forecast=forecast, path=(step,), correction="resample")
    return model_in_next_period(model, task.examples)


def _label_of(rule: Any, task: Task) -> int | None:
    """In the target's terms: its class if any row has it, or the side that it moves a number to."""
    if (names := getattr(task.examples.target, "names", None)) is None:
        return int(rule.weight > 0)
    return names.index(rule.label) if rule.label in names else None


def _measured_rules(mended: Mended, rows: Material, task: Task) -> list[Any]:
    (model, origins), examples, target = mended.revision, task.examples, task.examples.target
    if not model.rules:
        return []
    labels, luck = [_label_of(rule, task) for rule in model.rules], _luck(mended, rows, task)
    conditions = [rule.conditions for rule in model.rules]
    tallies = tally(examples, [one or 0 for one in labels], conditions, model.ordered, ALONE)
    forecasts = []
    for one, origin in zip(tallies, origins, strict=True):
        # One row like all the others speaks for a rule that has none.
        usual = np.average(target.values(one.label), weights=examples.weights)
        mean, evidence = (one.mean * one.evidence + usual) / (one.evidence + 1), one.evidence
        if origin is None:
            mean -= luck * np.sqrt(max(one.moments[1] - one.mean**2, 0) / max(evidence, 1))
            evidence *= SEARCHED
        forecasts.append((target.estimate(one, float(mean), evidence), one.coverage))
    forecasts, rules = rules_in_next_period(examples, tallies, forecasts), []
    for rule, label, one, forecast in zip(model.rules, labels, tallies, forecasts, strict=True):
        counted = vars(target.rule(one, *forecast))
        figures = {name: counted[name] for name in FIGURES if name in counted}
        figures |= {"why_no_floor": NO_FLOOR} if model.classes else {}
        measured: Any = replace(rule, **figures)
        if isinstance(model, RuleList) and label is not None:
            measured = _answering(measured, model.classes.index(measured.label))
        rules.append(rule if label is None else measured)
    return rules


def _answering(rule: Any, code: int) -> Any:
    """A list's rule gives its own class the forecast precision."""
    share, others = np.clip(rule.forecast.precision, 1e-6, 1 - 1e-6), np.array(rule.probabilities)
    others[code] = 0
    shares = others * (1 - share) / others.sum()
    shares[code] = share
    return replace(rule, probabilities=tuple(shares.tolist()))


def _luck(mended: Mended, rows: Material, task: Task) -> float:
    """In standard errors: how much better the reruns' new rules did on the rows that chose them."""
    falls = errors = 0.0
    for held, (model, origins) in mended.reruns:
        fired = model.fired(rows.table)
        for rule, origin, cover in zip(model.rules, origins, fired.T, strict=True):
            seen, unseen = rows.weights * (cover & ~held), rows.weights * (cover & held)
            if origin is None and seen.any() and (label := _label_of(rule, task)) is not None:
                values = task.examples.target.values(label)
                mean = np.average(values, weights=seen)
                variance = np.average((values - mean) ** 2, weights=seen)
                falls += unseen @ (mean - values)
                errors += unseen.sum() * np.sqrt(variance * (seen @ seen)) / seen.sum()
    return max(falls / errors, 0.0) if errors else 0.0


def _held_out(mended: Mended, rows: Material, method: str) -> Any:
    """What the rerun that did not see each row says of it."""
    parts = [getattr(one.model, method)(rows.table.take(held)) for held, one in mended.reruns]
    places = np.concatenate([np.flatnonzero(held) for held, _ in mended.reruns])
    return np.concatenate(parts)[places.argsort()]


def _class_forecast(mended: Mended, rows: Material, task: Task) -> AccuracyForecast:
    predicted, chances = (
        _held_out(mended, rows, one) for one in ("predict_codes", "probabilities")
    )
    census, weights = task.census(), rows.weights / rows.weights.sum()
    shares, precisions, areas = [], [], []
    for code in map(rows.model.classes.index, census.names):
        cases, flagged = weights * (rows.outcomes == code), predicted == code
        shares.append(float(weights @ flagged))
        precisions.append(float(cases @ flagged) / (shares[-1] or 1))
        # Reruns differ a little in their chances, so each is ranked on its own.
        own = [_area(chances[held, code], cases[held], weights[held]) for held, _ in mended.reruns]
        areas.append(float(np.mean(own)))
    accuracy, evidence = weights @ (predicted == rows.outcomes), float(task.sample.real.sum())
    forecast = task.sample.target.forecast(np.repeat(accuracy, 3), evidence)
    forecast = census.completed(forecast, Outlook(shares, precisions, areas), True)
    if rows.gains is None:
        return forecast
    gains = rows.gains * (predicted == rows.model.classes.index(forecast.label))
    gain, low, high = _mean_with_ends(gains, weights, evidence)
    return replace(forecast, gain=gain, gain_interval=(low, high))


def _area(chances: Numbers, cases: Numbers, weights: Numbers) -> float:
    places = np.unique(chances, return_inverse=True)[1]
    sums: Any = [np.bincount(places, one) for one in (cases, weights - cases)]
    return float(area_under_roc(*sums))


def _error_forecast(mended: Mended, rows: Material, evidence: float) -> ErrorForecast:
    squares = (rows.outcomes - _held_out(mended, rows, "scores")) ** 2
    distances = (rows.outcomes - np.average(rows.outcomes, weights=rows.weights)) ** 2
    error, low, high = np.sqrt(np.maximum(_mean_with_ends(squares, rows.weights, evidence), 0))
    spread = np.average(distances, weights=rows.weights) or 1.0
    share = error**2 / spread
    _, below, above = _mean_with_ends(
        (squares - share * distances) / spread, rows.weights, evidence
    )
    ends = float(1 - share - above), float(min(1 - share - below, 1))
    return ErrorForecast(float(error), (float(low), float(high)), float(1 - share), ends)


def _mean_with_ends(values: Numbers, weights: Numbers, evidence: float) -> list[float]:
    mean = np.average(values, weights=weights)
    variance, third = (np.average((values - mean) ** power, weights=weights) for power in (2, 3))
    if variance:  # The rows that vary may be those of which few were drawn.
        evidence = min(
            evidence, variance * weights.sum() ** 2 / (weights**2 @ (values - mean) ** 2)
        )
    return [float(one) for one in (mean, *mean_interval(mean, variance, third, evidence))]
