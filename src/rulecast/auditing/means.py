"""A model of a number on newer rows: each rule's mean, and how surprising it is."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from rulecast.applying.labels import amounts
from rulecast.auditing.grouping import (
    Batch,
    Groups,
    Observed,
    Results,
    distinct_firings,
    group_rows,
    with_whole,
)
from rulecast.auditing.surprise import Numbers
from rulecast.errors import InputError
from rulecast.rules.conditions import Mask
from rulecast.rules.intervals import QUANTILE
from rulecast.rules.rule import MeanRule
from rulecast.rules.rule_sum import RuleSum

LARGE_MOVE = 0.3  # In standard deviations: a rule that moved this far has not shown that it holds.


class Moments(NamedTuple):
    """Sums by period, and by all the rows and then each rule's.

    The powers are of the target less a centre, so that a large common part costs no digits.
    """

    groups: Groups
    covered: Numbers
    powers: Numbers  # The 0th, which counts the labelled rows, to the 3rd.
    errors: Numbers  # By period alone: the squares of the model's.


def sum_moments(model: RuleSum, batch: Batch, centres: Sequence[float]) -> Moments:
    """`centres` has one for all the rows, and then one for each rule."""

    def question(results: Results) -> tuple[list[str], list[str]]:
        target, sums = _target(results), []
        for flag, centre in zip(["1", *results.rules], centres, strict=True):
            gap = f"({target} - CAST('{float(centre)!r}' AS DOUBLE))"
            sums += [flag, f"CASE WHEN {target} IS NULL THEN 0 ELSE {flag} END"]
            sums += [" * ".join([flag, *[gap] * power]) for power in (1, 2, 3)]
        return [], [*sums, f"POWER({target} - {results.prediction}, 2)"]

    groups = group_rows(model, batch, question)
    if table := groups.table:
        target = amounts(model, groups.labels, table.rows)
        known, sums = ~np.isnan(target), []
        covers: list[Any] = [slice(None), *map(np.flatnonzero, model.fired(table).T)]
        for among, centre in zip(covers, centres, strict=True):
            gap = np.where(known[among], target[among] - centre, 0)
            parts = (groups.sizes[among], known[among], gap, gap * gap, gap * gap * gap)
            sums += [groups.by_period(part, among) for part in parts]
        sums.append(groups.by_period(np.where(known, target - model.scores(table), 0) ** 2))
    else:
        sums = [groups.by_period(column) for column in groups.sums.T]
    totals = with_whole(np.transpose(sums), batch)
    if not np.isfinite(totals).all():
        raise InputError("the target holds an infinite value, or one too large to sum")
    covered, *powers = totals[:, :-1].reshape(len(totals), -1, 5).transpose(2, 0, 1)
    return Moments(groups, covered, np.array(powers), totals[:, -1])


def observe_means(model: RuleSum, batch: Batch, tolerance: float, loose: bool) -> Observed:
    """`loose` rules make no model, so they have no error."""
    overall = model.default[0] if model.mean is None else model.mean
    centres = [overall, *(one.forecast.mean if one.forecast else overall for one in model.rules)]
    groups, covered, (known, gaps, squares, _), errors = sum_moments(model, batch, centres)
    fits: list[dict[str, float | None]] = []
    for count, gap, square, error in zip(
        known[:, 0], gaps[:, 0], squares[:, 0], errors, strict=True
    ):
        judged = count and model.calibrated and not loose
        spread = square - gap * gap / count if judged else 0
        rmse = float(np.sqrt(error / count)) if judged else None
        fits.append(
            {"rmse": rmse, "r2": float(1 - error / spread) if spread > 1e-12 * square else None}
        )
    p_values, near = np.full(known.shape, np.nan), np.ones(known.shape, np.bool_)
    for index, rule in enumerate(model.rules, 1):
        sums = known[:, index], gaps[:, index], squares[:, index]
        p_values[:, index], near[:, index] = _tested(rule, *sums, tolerance, loose)
    rows, counts = covered.astype(np.int64), known.astype(np.int64)
    by_rule: Any = [part[:, 1:] for part in (rows, counts, gaps + known * centres, p_values, near)]
    return Observed(groups, rows[:, 0], counts[:, 0], fits, *by_rule)


def _tested(
    rule: MeanRule, rows: Numbers, gaps: Numbers, squares: Numbers, tolerance: float, loose: bool
) -> tuple[Any, Any]:
    """By period: the p-value of the mean against the forecast, and whether it is near.

    On a skewed target, the sample that missed the tail has both the lower mean and a variance
    that is far too low. So both samples are given the larger variance, and that of the new rows is
    taken about the forecast, where one huge value raises it as much as it does the gap.
    """
    if rule.forecast is None:
        return np.nan, True
    mean, (low, high) = rule.forecast.mean, rule.forecast.mean_interval
    count, trained = np.maximum(rows, 1), max(rule.train.rows if rule.train else 1, 1)
    gap = gaps / count
    excess = np.maximum(np.abs(gap) - tolerance * abs(mean), 0)
    doubt = np.where(gap > 0, high - mean, mean - low) / ndtri(QUANTILE)
    usual = trained * ((high - low) / 2 / ndtri(QUANTILE)) ** 2
    # The second term is far above rounding, and far below any real difference.
    variance = np.maximum(usual, squares / count) + (1e-12 * mean) ** 2 + 1e-300
    score = excess / np.sqrt(np.maximum(doubt**2, variance / trained) + variance / count)
    p_value = 2 * ndtr(-score)
    if loose and rule.direction:  # A segment that has grown more extreme still does its job.
        worse = gap < 0 if rule.direction == "high" else gap > 0
        p_value, excess = np.where(worse, p_value / 2, 1), excess * worse
    near = excess <= LARGE_MOVE * np.sqrt(usual) + 1e-12 * abs(mean)
    return np.where(rows > 0, p_value, np.nan), near


def amounts_by_firing(model: RuleSum, batch: Batch) -> tuple[Mask, Numbers, Numbers]:
    """Each way in which the rules fire, its labelled rows, and the sum of their targets."""

    def question(results: Results) -> tuple[list[str], list[str]]:
        target = _target(results)
        return results.rules, [f"CASE WHEN {target} IS NULL THEN 0 ELSE 1 END", target]

    groups = group_rows(model, batch, question)
    if table := groups.table:
        target = amounts(model, groups.labels, table.rows)
        fired, sums = model.fired(table), (~np.isnan(target), np.nan_to_num(target))
    else:
        fired, sums = np.array(groups.keys).reshape(-1, len(groups.sizes)).T, tuple(groups.sums.T)
    ways, places = distinct_firings(fired)
    rows, totals = (np.bincount(places, part).astype(np.float64) for part in sums)
    return ways, rows, totals


def _target(results: Results) -> str:
    if results.label is None:
        return "CAST(NULL AS DOUBLE)"
    number = f"CAST({results.label} AS DOUBLE)"
    return f"(CASE WHEN isnan({number}) THEN NULL ELSE {number} END)"
