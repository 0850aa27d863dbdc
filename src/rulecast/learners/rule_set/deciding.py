"""Where a set of rules on classes draws its line, and the forecast of what it then decides."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulecast.learners.aims import unmet
from rulecast.learners.curve import Curve
from rulecast.learners.rule_set.replay import replayed, scores_at
from rulecast.learners.task import Task
from rulecast.rules.detection import Flags
from rulecast.rules.intervals import REACH
from rulecast.rules.model import Step
from rulecast.search.choice import Choice
from rulecast.search.lanes import WIDTH
from rulecast.search.pool import Pool, Stage
from rulecast.search.target import Floats
from rulecast.targets.costs import stated_costs
from rulecast.targets.detection import Census

MOST_POINTS = 100  # Cut-offs that are weighed against `min_precision`.


class Decided(NamedTuple):
    path: list[Step]
    trade_off: tuple[Flags, ...]
    notes: tuple[str, ...]


def decided(
    task: Task, pool: Pool, rules: Sequence[Choice], stages: Sequence[Stage], path: Sequence[Step]
) -> Decided:
    """The path with its whole forecasts and, under an aim, the costs that set each cut-off."""
    sample, census, aimed = task.sample, task.census(), task.settings.aimed
    target, checked = sample.target, task.settings.correction.checked
    leans = np.add([one.moved for one in stages], np.log(target.costs))[:, :, None]
    leans, points, notes = leans.repeat(WIDTH, axis=2), list[Flags](), tuple[str, ...]()
    path, curve = list(path), None
    for index, stage in enumerate(stages):
        if aimed or (index == len(stages) - 1 and census.leading and checked):
            curve = Curve(sample, census, _margins(task, pool, rules, stage, census.label))
        if curve and aimed:
            picks, nearest = _cut_off(task, census, curve)
            cuts = curve.thresholds(picks)
            leans[index] -= np.log(target.costs)[:, None]
            leans[index, census.label] -= cuts
            costs = np.exp(-cuts[0].clip(-300, 300) * (np.arange(target.labels) == census.label))
            path[index] = replace(path[index], costs=stated_costs(costs) or (1.0,) * len(costs))
            points.append(curve.flags(picks))
            notes = unmet(task.settings.limits, points[-1], nearest)
    if not checked:
        return Decided(path, (), notes)
    evidence = float(sample.real.sum())
    for index, (outlook, accuracies) in enumerate(replayed(sample, pool, stages, leans)):
        forecast = target.forecast(accuracies, evidence)
        forecast = census.completed(forecast, outlook, index == len(path) - 1)
        forecast = replace(forecast, **vars(points[index])) if aimed else forecast
        path[index] = replace(path[index], forecast=forecast)
    return Decided(path, curve.trade_off() if curve else (), notes)


def _margins(task: Task, pool: Pool, rules: Sequence[Choice], stage: Stage, label: int) -> Floats:
    """Rows by lanes: the label's score over its best rival's. Lane 0's are as the model prints."""
    labels = task.sample.target.labels
    scores = scores_at(pool, stage, labels) + np.array(stage.moved)[:, None, None]
    printed = np.array(stage.default)[:, None].repeat(scores.shape[1], axis=1)
    for rule, weight in zip((rules[at] for at in stage.members), stage.weights, strict=True):
        printed[rule.label] += weight * (rule.cover & 1)
    scores[:, :, 0] = printed
    rival = reduce(np.maximum, (scores[other] for other in range(labels) if other != label))
    return np.asarray(scores[label] - rival).round(4)


def _cut_off(task: Task, census: Census, curve: Curve) -> tuple[NDArray[np.intp], Flags | None]:
    """Each lane's cut-off for the aim and, where none will do, the point that comes nearest."""
    limits, sample = task.settings.limits, task.sample
    budget = min(limits.alert_budget, 1.0)
    if sample.table.rows < task.examples.rows:  # It is to hold on the rows not drawn too.
        budget -= 2 * REACH * (budget * (1 - budget) / max(census.other_rows)) ** 0.5
    flagged, _ = curve.forecast(curve.picks[curve.shares[0] <= max(budget, 0)])
    allowed = np.flatnonzero(flagged <= max(budget, 0))[1:].tolist()
    if limits.min_precision and allowed:
        spaced = allowed[:: -1 - len(allowed) // MOST_POINTS][::-1]
        lows = {at: curve.point(at).least("precision") for at in spaced}
        if not (allowed := [at for at in spaced if lows[at] >= limits.min_precision]):
            return curve.picks[0], curve.point(max(lows, key=lows.__getitem__))
    last = max(allowed, default=0)
    if limits.min_recall and allowed:
        at = bisect_left(allowed, limits.min_recall, key=lambda at: curve.point(at).least("recall"))
        last = allowed[min(at, len(allowed) - 1)]
        if 1 < last == len(curve.picks) - 1:
            return curve.picks[last], curve.point(last - 1)
    elif limits.gainful and allowed:
        # Each lane finds its own best, so that the forecast covers the choice.
        pairs = zip(curve.sums, curve.picks[last], strict=True)
        picks = np.array([sums[: most + 1, 0, 2].argmax() for sums, most in pairs])
        picks = picks if picks[0] in (0, *allowed) else curve.picks[last]
        return picks if (curve.flags(picks).gain or 0) > 0 else curve.picks[0], None
    too_coarse = not last and len(curve.picks) > 2
    return curve.picks[last], curve.flags(curve.picks[1]) if too_coarse else None
