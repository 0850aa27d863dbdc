"""What flagging each row is worth, by rule sets that are fitted first, each lane by its own."""

import math
from typing import Any, NamedTuple

import numpy as np

from rulecast.learners.limits import Limits
from rulecast.learners.rule_set.boosting import Booster
from rulecast.learners.task import Settings, Task
from rulecast.search.chance import Verdict
from rulecast.search.corrections import Resampled
from rulecast.search.lanes import WIDTH
from rulecast.search.merit import NEWTON
from rulecast.search.sample import Sample
from rulecast.search.target import Floats, Singles
from rulecast.targets.classes import Classes
from rulecast.targets.numbers import Numbers

REAL_SHARE = 0.1  # Of a row's own outcome in its value: it tells apart rows that the sets tie.
LEAST_AMOUNTS = 30  # With fewer rows of a kind, its gain is taken to be its mean.


class Worth(NamedTuple):
    values: (
        Singles  # Rows by lanes: the chance of the class, or the gain in units of a typical one.
    )
    chances: Singles  # The same, of the class, by the set alone.
    opinions: Singles | None  # As `measured` takes them.


def guide_for(task: Task, label: int, verdict: Verdict, gains: Floats | None) -> Worth:
    sample, target = task.sample, task.sample.target
    cases = target.values(label)
    gains = None if gains is None else gains / (np.abs(gains).mean() or 1)
    real = (cases if gains is None else gains)[:, None].repeat(WIDTH, axis=1)
    if not task.settings.guided:
        return Worth(real.astype(np.float32), cases[:, None].repeat(WIDTH, axis=1), None)
    rate = np.average(cases, weights=sample.real)
    two = Classes(np.arange(2), cases.astype(np.int64), np.array([1 - rate, rate]), np.ones(2))
    directions = sample.directions[label] * np.array([[-1], [1]], np.int8)
    plain = sample._replace(target=two, weights=sample.real, directions=directions)
    vote = _fitted(task, plain, verdict)
    values = chances = vote.shares()[1]
    opinions = np.broadcast_to(vote.opinions()[1], (target.labels, len(cases)))
    if gains is not None:
        free = plain._replace(directions=0 * directions)
        won, lost = (_amounts(task, free, gains, rows) for rows in (cases > 0, cases == 0))
        values = values * won + (1 - values) * lost
    values = (1 - REAL_SHARE) * values + REAL_SHARE * real
    return Worth(values.astype(np.float32), chances, opinions)


def _amounts(task: Task, sample: Sample, gains: Floats, rows: Any) -> Any:
    """Each row's gain if it were of the kind of these rows, which is less noisy than its own."""
    mean = np.average(gains[rows], weights=sample.real[rows]) if rows.any() else 0.0
    if rows.sum() < LEAST_AMOUNTS or not np.ptp(gains[rows]):
        return mean
    # The other rows weigh nothing. They borrow amounts, so that the true ones do not look stray.
    weights = sample.real * rows
    amounts = Numbers(
        np.where(rows, gains, np.resize(gains[rows], len(rows))), weights.astype(float)
    )
    unchecked = Verdict(True, np.zeros(len(sample.bins.codes), np.float32))
    vote = _fitted(task, sample._replace(target=amounts, weights=weights, real=weights), unchecked)
    return amounts.centre + amounts.scale * (amounts.capped[:, None] - vote.state.residuals)


def _fitted(task: Task, sample: Sample, verdict: Verdict) -> Any:
    free = Settings(NEWTON, Resampled, Limits(task.settings.limits.max_conditions))
    booster = Booster(sample, free, verdict, task.resources)
    booster.play(math.inf)  # The loss on rare cases is too noisy to say when to stop.
    return booster.vote
