"""A union of rules, put in order as a list, and forecast as a whole and rule by rule."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple, cast

import numpy as np

from rulecast.learners.figures import Measured, measured, measured_as_given
from rulecast.learners.limits import alerts
from rulecast.learners.next_period import flags_in_next_period
from rulecast.learners.policy.guide import Worth
from rulecast.learners.policy.union import Union
from rulecast.learners.task import Task
from rulecast.rules.coverage import all_hold
from rulecast.rules.detection import Flags
from rulecast.rules.rule import AnyRule, Forecast, Rule
from rulecast.search.choice import Choice, Lists
from rulecast.search.coded import FEATURE
from rulecast.search.folds import covered_sums
from rulecast.search.lanes import EVERY_LANE, WIDTH, Masks, mask_of
from rulecast.search.merit import NEWTON
from rulecast.search.sample import Sample
from rulecast.search.target import Floats, Singles, Tally
from rulecast.table.schema import Label
from rulecast.targets.detection import reckoned
from rulecast.targets.gains import forecast_gain

HEED = 0.45  # The most that the guide's opinion weighs in the forecast.
STABLE = 0.05  # It weighs half as much where the square of the overfit is this part of the noise.
MISSED = 5.0  # The standard errors from its opinion at which half of the gap is taken as real.
TURNS = np.linspace(-np.pi / 2, np.pi / 2, 721)  # On the arcsine scale.


class Proposal(NamedTuple):
    found: list[Measured]  # The baseline's rules, and then the new ones that meet the limits.
    flagged: list[
        Masks
    ]  # The rows that each lane flags where lane 0 has none, one, two... of them.
    whole: Flags
    alerts: float  # The share flagged: in training or by the forecast, whichever is more.
    new: list[Measured]  # With those that break a limit.
    sound: bool  # Whether none does.


class Proposer:
    def __init__(self, task: Task, guide: Worth) -> None:
        self.task, self.guide, self.census = task, guide, task.census()
        self.sample = sample = task.sample
        self.label, self.name = self.census.label, self.census.names[self.census.label]
        self.correction = task.settings.correction(sample, NEWTON)
        self.given = measured_as_given(task, task.baseline.rules)
        self.before, self.open = flagged_by(sample, task.baseline.rules, self.name)
        # An alert must surely beat the base rate, or scraps of rules would fill up a budget.
        limits = task.settings.limits
        filling = limits.budgeted or limits.least_chance > self.census.rates[self.label]
        self.filling = filling and not (limits.min_recall or limits.gainful)
        self.weights = np.empty((len(sample.real), 2, WIDTH), np.float32)
        self.weights[:, 0] = sample.real[:, None]
        self.weights[:, 1] = self.weights[:, 0] * guide.values
        self.totals = self._sums([sample.everywhere()])[0]

    def propose(self, union: Union | None, lists: Lists) -> Proposal:
        choices = self._in_order(union, lists) if union else []
        count = sum(bool(choice.lengths[0]) for choice in choices)
        opinions = self._opinions(choices[:count])
        new = measured(
            self.task,
            self.correction,
            choices,
            count,
            ordered=True,
            opinions=opinions,
            above=[one.tally for one in self.given],
        )
        flagged = np.bitwise_or.accumulate([0 * self.open, *(one.cover for one in choices)])
        if new and self.correction.checked:
            new = self._reconciled(new, flagged[-1], opinions)
        alone = count == 1 and not self.given
        kept = next((at for at, one in enumerate(new) if self.fails(one, alone)), count)
        weights = self._sums(flagged)[:, 0, 0] / self.totals[0, 0]
        steps = []
        for step in range(1, kept + 1):  # A rerun stands in by its first rules that flag as much.
            picks = np.abs(weights - weights[step, 0]).argmin(axis=0) if step < count else -1
            steps.append(self.before[-1] | _picked(flagged, picks))
        found, masks = [*self.given, *new[:kept]], [*self.before, *steps]
        whole = self.flags(found, masks[-1])
        return Proposal(found, masks, whole, self.spent(found), new, kept == count)

    def spent(self, found: Sequence[Measured]) -> float:
        return float(sum(alerts(rule) for rule, _ in self._flagging(found)))

    def flags(self, found: Sequence[Measured], flagged: Masks) -> Flags:
        """The forecast of some rules together."""
        share, precision = together([rule.forecast for rule, _ in self._flagging(found)])
        gain = forecast_gain(self.sample, getattr(self.sample.target, "gains", None), flagged)
        return flags_in_next_period(
            self.census.point(share, precision, **gain), self.sample, self.label, flagged
        )

    def _flagging(self, found: Sequence[Measured]) -> list[Any]:
        return [one for one in found if one.tally.label == self.label]

    def fails(self, measured: Measured, alone: bool) -> bool:
        rule, limits = measured.rule, self.task.settings.limits
        assert rule.forecast
        # For a lone one, the test against shuffled labels has vouched.
        least = rule.forecast.value if alone else self._least(rule.forecast, measured.tally)
        useless = self.filling and least <= (rule.base or 0)
        return useless or bool(replace(limits, alert_budget=math.inf).broken_by(rule))

    def _least(self, forecast: Any, tally: Tally) -> float:
        """In time, an interval also holds the swings of the base rate, which take no lift away."""
        if self.sample.times is None:
            return float(forecast.interval[0])
        return self.sample.target.estimate(tally, forecast.value, tally.evidence).interval[0]

    def _sums(self, covers: Any) -> Floats:
        return self.sample.sums(self.label, np.asarray(covers))[:, :, :2].astype(float)

    def _in_order(self, union: Union, lists: Lists) -> list[Choice]:
        """Each lane puts next the rule whose rows, of those that are left, have the most value."""
        choices, among, waiting = [], self.open, union.present
        lengths, lanes = union.filled.sum(axis=1), np.arange(WIDTH)
        while waiting.any():
            sums = covered_sums(self.weights, union.covers & among, *self.sample.folds)[:, 0]
            picks = np.where(waiting, sums[:, 1] / (sums[:, 0] + 1e-9), -np.inf).argmax(axis=0)
            active, first = np.asarray(waiting.any(axis=0)), picks[0]
            cover = _picked(union.covers, picks) & among & mask_of(active)
            conditions = union.conditions[first, union.filled[first, :, 0]]
            own = {one: lists[one] for one in conditions[:, FEATURE].tolist() if one in lists}
            choices.append(
                Choice(
                    self.label, 0.0, conditions, lengths[picks, lanes] * active, cover, among, own
                )
            )
            among, waiting[picks, lanes] = among & ~cover, False
        return choices

    def _opinions(self, choices: Sequence[Choice]) -> Singles | None:
        """The guide's, but for a rule so far above them that the guide must have missed it."""
        if self.guide.opinions is None:
            return None
        real, values = self.sample.real, self.sample.target.values(self.label)
        opinions = _calibrated(self.guide.opinions[self.label], values, real)
        for choice in choices:
            rows = np.flatnonzero(choice.cover & 1)
            means = [np.average(one[rows], weights=real[rows]) for one in (opinions, values)]
            errors = 2 * np.ptp(np.arcsin(np.sqrt(np.minimum(means, 1)))) * real[rows].sum() ** 0.5
            opinions[rows] += (values[rows] - opinions[rows]) * errors**4 / (errors**4 + MISSED**4)
        return np.broadcast_to(opinions, self.guide.opinions.shape)

    def _reconciled(
        self, new: list[Measured], flagged: Masks, opinions: Singles | None
    ) -> list[Measured]:
        """The rules' forecasts, moved alike until they add up to that of the whole.

        The reruns say more of the whole than of any rule, since they seldom find the same rules.
        """
        share = sum(counted.coverage for _, counted in new)
        parts = np.array([counted.coverage for _, counted in new]) / share
        spent, precision = self._whole(
            flagged, opinions, share, parts @ [one.mean for _, one in new]
        )
        forecasts: list[Any] = [rule.forecast for rule, _ in new]
        angles = np.arcsin(np.sqrt([[one.precision, *one.interval] for one in forecasts]))
        means = np.sin((angles[:, 0] + TURNS[:, None]).clip(0, np.pi / 2)) ** 2 @ parts
        turn = np.interp(np.clip(precision, 1e-9, 1 - 1e-9), means, TURNS)
        # Upward they move only so far that the purest keeps the doubt that its few rows leave.
        turn = min(turn, (np.pi / 2 - angles[:, 0].max()) / 4)
        moved = np.where(angles == np.pi / 2, 1, np.sin((angles + turn).clip(0, np.pi / 2)) ** 2)
        figures = zip(moved.tolist(), (parts * spent).tolist(), strict=True)
        forecasts = [Forecast(value, part, (low, high)) for (value, low, high), part in figures]
        pairs = zip(new, forecasts, strict=True)
        return [
            Measured(replace(cast(Rule, rule), forecast=own), one) for (rule, one), own in pairs
        ]

    def _whole(
        self, flagged: Masks, opinions: Singles | None, share: float, precision: float
    ) -> tuple[float, float]:
        """The reruns' forecast, drawn toward the guide's opinion as far as they overfit."""
        sums, sample = self._sums([flagged])[0], self.sample
        spent, value = reckoned(sums, self.totals, share, precision)
        if opinions is None or sample.times is not None:
            return spent, value
        rows = sample.real * (flagged & 1)
        opinion = np.average(opinions[self.label], weights=rows + 1e-30)
        pooled = sums[..., 1:].sum(axis=-1)
        trained, held = pooled[:, 1] / (pooled[:, 0] + 1e-9)
        overfit, noise = max(trained - held, 0) ** 2, value * (1 - value) / (rows.sum() + 1)
        heed = HEED * overfit / (overfit + STABLE * noise + 1e-300)
        return spent, value + heed * (opinion - value)


def flagged_by(sample: Sample, rules: Sequence[AnyRule], label: Label) -> tuple[list[Masks], Masks]:
    """The rows that none, one, two... of a list's rules flag, and those that they all leave."""
    left, flagged = sample.everywhere(), [0 * sample.everywhere()]
    for rule in rules:
        cover = all_hold(rule.conditions, sample.table)[sample.order] * np.uint16(EVERY_LANE)
        flagged.append(flagged[-1] | cover & left * (cast(Rule, rule).label == label))
        left = left & ~cover
    return flagged, left


def _calibrated(opinions: Singles, values: Singles, real: Singles) -> Singles:
    """Where the signal is weak, a guide's chances spread further than the outcomes bear out."""
    rate = np.average(values, weights=real)
    gaps = opinions * rate / np.average(opinions, weights=real) - rate
    slope = np.clip((real * gaps) @ values / ((real * gaps) @ gaps + 1e-30), 0, 1)
    return np.asarray(np.minimum(rate + slope * gaps, 1), np.float32)


def _picked(covers: Masks, picks: Any) -> Masks:
    """Each lane's bit from the cover that it picks."""
    chosen = np.arange(len(covers))[:, None] == np.broadcast_to(picks, WIDTH) % len(covers)
    return np.asarray(np.bitwise_or.reduce(covers & mask_of(chosen)[:, None]))


def together(figures: Sequence[Any]) -> tuple[float, float]:
    """The coverage and the precision of rules that share no row."""
    share = sum(one.coverage for one in figures)
    return min(share, 1.0), sum(one.coverage * one.precision for one in figures) / (share or 1)
