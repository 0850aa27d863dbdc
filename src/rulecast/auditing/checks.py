"""Every test of an audit, each over all periods, before their number is allowed for."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from rulecast.auditing import claims
from rulecast.auditing.claims import Claim, Surprise
from rulecast.auditing.rest import rest_of
from rulecast.counting.averages import Average
from rulecast.counting.batch import Batch
from rulecast.counting.beliefs import rows_behind
from rulecast.counting.counts import ALL, REST, BatchCounts, ClassCounts, NumberCounts
from rulecast.rules.intervals import REACH, share_interval
from rulecast.rules.model import AccuracyForecast, ClassModel, Model
from rulecast.rules.rule import AnyRule, MeanRule, Rule
from rulecast.rules.rule_sum import RuleSum
from rulecast.table.schema import Label


class Check(NamedTuple):
    """One figure against its forecast. Each array has an entry for each period."""

    seen: Average
    claim: Claim | None
    surprise: Surprise
    follows_level: Any = False


class RuleCheck(NamedTuple):
    rule: AnyRule
    figure: Check  # Its precision or its mean.
    coverage: Check
    level: Label | None  # The key of its base among the `levels`.


class Checks(NamedTuple):
    counts: BatchCounts
    rules: list[RuleCheck]
    rest: RuleCheck | None
    figures: dict[str, Check]  # The whole model's, the most telling first.
    levels: dict[Label | None, Check]  # Each class's base rate, or under None the overall mean.
    fits: dict[str, Any]
    notes: tuple[str, ...] = ()


def check_classes(model: ClassModel, batch: Batch, tolerance: float, loose: bool) -> Checks:
    """`loose` rules make no model, so they have no whole and no rest."""
    counts = ClassCounts(model, batch)
    evidence = _training_evidence(model, counts)
    bases = dict(zip(model.classes, model.base_rates, strict=True)) if model.rows else {}
    bases |= {one.label: one.base_rate for one in model.rules if loose and one.base_rate}
    levels: dict[Label | None, Check] = {}
    for code, label in enumerate(model.classes):
        seen, base = counts.rate(ALL, code), bases.get(label)
        levels[label] = Check(seen, None, claims.untested(seen))
        if base is not None and evidence:
            claim = Claim(base, share_interval(base, evidence), evidence)
            levels[label] = Check(seen, claim, claims.shift(base, evidence, seen, slack=0))

    def checked(cover: int, rule: Rule) -> RuleCheck:
        seen = counts.rate(cover, model.classes.index(rule.label))
        figure = Check(seen, None, claims.untested(seen))
        if rule.forecast:
            # However narrow its interval, a forecast is no surer than the rows behind it allow.
            rows = rule.train.rows if rule.train else np.inf
            claim = Claim(rule.forecast.value, rule.forecast.interval, rows)
            follows = _follows(claim, rule.forecast.coverage, seen, levels[rule.label], True)
            # An item of negative points speaks against its class, and so fails by rising.
            test = claims.rise if (rule.weight or 0) < 0 else claims.fall
            figure = Check(seen, claim, test(claim, seen, tolerance), follows)
        coverage = _coverage(rule, cover, counts, model, evidence)
        return RuleCheck(_alone(rule) if loose else rule, figure, coverage, rule.label)

    # A class that no row has, beside labels that are no class, is a stand-in such as "other".
    *by_class, strangers = counts.by_class
    whole = not loose and (all(by_class) or not strangers)
    rest: Any = whole and rest_of(model, counts.coverage(REST).whole().value, evidence)
    accuracy = counts.share(counts.labels == counts.predicted, counts.known)
    misses = f"Rows whose label is no class of the model count as misses: {strangers:,.0f}."
    forecast = model.forecast if whole else None
    return Checks(
        counts,
        [checked(cover, rule) for cover, rule in enumerate(model.rules, 1)],
        checked(REST, rest) if rest else None,
        dict(_figures(model, forecast, counts, accuracy, levels, tolerance)) if forecast else {},
        levels,
        {"accuracy": np.where(whole, accuracy.value, np.nan)},
        (misses,) if strangers and not loose else (),
    )


def _figures(
    model: ClassModel,
    forecast: AccuracyForecast,
    counts: ClassCounts,
    accuracy: Average,
    levels: dict[Label | None, Check],
    tolerance: float,
) -> Iterator[tuple[str, Check]]:
    follows: Any = False

    def stated(key: str) -> Claim | None:
        value = getattr(forecast, key)
        return None if value is None else Claim(value, getattr(forecast, f"{key}_interval"))

    def checked(claim: Claim, seen: Average) -> Check:
        claim = claim._replace(rows=model.rows)
        return Check(seen, claim, claims.fall(claim, seen, tolerance), follows)

    if forecast.label in model.classes and (share := stated("flagged")):
        code, level = model.classes.index(forecast.label), levels[forecast.label]
        flagged, cases = counts.predicted == code, counts.labels == code
        inside, outside = (counts.share(cases, counts.known & one) for one in (flagged, ~flagged))
        precision, missed = stated("precision"), stated("unflagged_rate")
        # More cases cost accuracy among the rows that are not flagged, and fewer among the others.
        above = missed and _follows(missed, 1 - share.value, outside, level, True)
        below = precision and _follows(precision, share.value, inside, level, True)
        risen = level.seen.value > (level.claim.value if level.claim else 0)
        follows = np.where(risen, *(False if one is None else one for one in (above, below)))
        if forecast.leading:
            if recall := stated("recall"):
                # A season changes how many cases there are, and hardly which share is caught.
                caught = checked(recall, counts.share(flagged, cases))
                yield "recall", caught._replace(follows_level=follows & caught.surprise.near)
            if precision:
                yield "precision", checked(precision, inside)
            seen = counts.share(flagged, np.ones_like(flagged))
            rows = min(float(rows_behind(share.value, share.interval[0])), model.rows)
            yield "flagged", Check(seen, share, claims.shift(share.value, rows, seen))
    yield "accuracy", checked(Claim(forecast.accuracy, forecast.interval), accuracy)


def check_numbers(model: RuleSum, batch: Batch, tolerance: float, loose: bool) -> Checks:
    """As `check_classes`."""
    base = next((one.base_mean for one in model.rules), None) if loose else model.mean
    centre = model.default[0] if base is None else base
    centres = [one.forecast.mean if one.forecast else centre for one in model.rules]
    counts = NumberCounts(model, batch, [centre, *centres, model.default[0]])
    evidence, overall = _training_evidence(model, counts), counts.mean(ALL)
    level = Check(overall, None, claims.untested(overall))
    if base is not None and evidence:
        deviation = model.deviation or np.nan_to_num(overall.whole().variance) ** 0.5
        reach = REACH * deviation / evidence**0.5
        claim = Claim(base, (base - reach, base + reach), evidence)
        level = Check(overall, claim, claims.move(claim, overall, 0.0))

    def checked(cover: int, rule: MeanRule) -> RuleCheck:
        seen = counts.mean(cover)
        figure = Check(seen, None, claims.untested(seen))
        if rule.forecast:
            rows = rule.train.rows if rule.train else 1
            claim = Claim(rule.forecast.value, rule.forecast.interval, rows)
            # A segment that has grown more extreme still does its job.
            worse = {"high": -1, "low": 1}.get(rule.direction or "", 0) * loose
            follows = _follows(claim, rule.forecast.coverage, seen, level, False)
            figure = Check(seen, claim, claims.move(claim, seen, tolerance, worse), follows)
        coverage = _coverage(rule, cover, counts, model, evidence)
        return RuleCheck(_alone(rule) if loose else rule, figure, coverage, None)

    whole, errors, figures = model.calibrated and not loose, counts.squared_error(), {}
    rest: Any = whole and rest_of(model, counts.coverage(REST).whole().value, evidence)
    if whole and (forecast := model.forecast):
        low, high = forecast.rmse_interval
        claim = Claim(forecast.rmse**2, (low**2, high**2), evidence)
        squared = (1 + tolerance) ** 2 - 1
        follows = (overall.value - centre) ** 2 >= (errors.value - claim.value) / 2
        figures["rmse"] = Check(errors, claim, claims.move(claim, errors, squared, 1), follows)
    varies = overall.variance > 1e-12 * (overall.value - centre) ** 2
    fits = {
        "rmse": np.where(whole, np.sqrt(errors.value), np.nan),
        "r2": 1 - errors.value / np.where(varies & whole, overall.variance, np.nan),
    }
    rules = [checked(cover, rule) for cover, rule in enumerate(model.rules, 1)]
    return Checks(
        counts, rules, checked(REST, rest) if rest else None, figures, {None: level}, fits
    )


def _alone(rule: AnyRule) -> AnyRule:
    return replace(rule, weight=None)


def _follows(claim: Claim, coverage: float, seen: Average, level: Check, share: bool) -> Any:
    if level.claim is None:
        return False
    return claims.follows_level(claim, coverage, level.claim, seen, level.seen, share)


def _coverage(
    rule: AnyRule, cover: int, counts: BatchCounts, model: Model, evidence: float
) -> Check:
    seen = counts.coverage(cover)
    if rule.forecast is None or cover == REST:
        return Check(seen, None, claims.untested(seen))
    # A rule may have been measured on other rows than the model was.
    scale = _rows_behind(rule, model) / (model.rows or _rows_behind(rule, model) or 1)
    worth = seen.evidence[0] / max(counts.rows[0], 1)
    rows = min(evidence * scale, worth * _rows_behind(rule, model))
    # The search chose the rule's edges on those rows, so they count for half.
    share = rule.forecast.coverage
    return Check(seen, Claim(share, (share, share)), claims.shift(share, rows / 2, seen))


def _rows_behind(rule: AnyRule, model: Model) -> float:
    if rule.train and rule.train.coverage and not model.weighted:
        return rule.train.rows / rule.train.coverage
    return model.rows


def _training_evidence(model: Model, counts: BatchCounts) -> float:
    """The independent rows that the training rows were worth, by the least hopeful account."""
    rows = model.rows or max((_rows_behind(rule, model) for rule in model.rules), default=0)
    bounds = [model.dependence.groups or rows - model.dependence.copies]
    if model.weighted or counts.groups.batch.weights is not None:
        bounds.append(rows * counts.coverage(ALL).evidence[0] / counts.rows[0])
    forecast = model.forecast
    if isinstance(forecast, AccuracyForecast) and (model.weighted or model.dependence):
        bounds.append(float(rows_behind(forecast.accuracy, forecast.interval[0])))
    return float(min(bounds))
