"""Subgroups of a large table: the sample's, moved to fit all the rows, and those that it missed."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from rulecast.learners.figures import Measured, measured_unchecked
from rulecast.learners.task import Task
from rulecast.rules.conditions import Membership
from rulecast.search.combing import LEVEL, PATIENCE, Comb
from rulecast.search.grid import Bits, Conjunction
from rulecast.search.merit import NEWTON
from rulecast.search.offers import RIDGE
from rulecast.search.sample import evidence_of

PRICE = 4.0  # The χ² that a condition must add, to stay in a rule.
MOST_GROWN = 10  # Unless more rules are asked for.


def on_all_rows(
    task: Task, label: int, found: Sequence[Measured], max_p_value: float, most_overlap: float
) -> list[Measured]:
    """The best first. By another criterion than Newton's, the new ones come last."""
    comb, limits = _aimed(task, label), task.settings.limits
    newton = task.settings.criterion == NEWTON
    least = -math.log(max(max_p_value, 1e-300))
    known = {one.rule.conditions: one for one in found}
    chances: dict[Conjunction, float | None] = {}
    for place, (rule, _) in enumerate(found):
        listing = any(isinstance(one, Membership) and one.name for one in rule.conditions)
        moves = newton and not (listing or limits.fence()) and place < (limits.max_rules or np.inf)
        if task.sample.independent and comb.surprise(label, rule.conditions) < least:
            continue  # It was the sample's luck.
        own = comb.tuned(label, rule.conditions, PRICE, True) if moves else rule.conditions
        if own != rule.conditions and comb.chance(label, own) > LEVEL:
            own = rule.conditions  # The move may be luck too.
        chances.setdefault(own, rule.p_value)

    failures = 0
    leads = comb.leads([label], (), limits.max_conditions, True)
    for lead in leads[: max(limits.max_rules or 0, MOST_GROWN)]:
        own = comb.grown(lead, limits.max_conditions, PRICE)
        if (chance := comb.chance(label, own)) <= min(LEVEL, max_p_value):
            chances.setdefault(comb.printed(comb.tuned(label, own, 0.0, True)), chance)
        elif (failures := failures + 1) == PATIENCE:
            break

    covers = {
        own: known[own].tally.cover if own in known else comb.grid.cover(own) for own in chances
    }
    ranked = sorted(chances, key=lambda own: -_score(comb, covers[own])) if newton else chances
    kept: list[Conjunction] = []
    for own in ranked:
        if all(_overlap(covers[own], covers[other]) <= most_overlap for other in kept):
            kept.append(own)
    new = [own for own in kept if own not in known]
    for own, one in zip(new, measured_unchecked(task, [(label, own) for own in new]), strict=True):
        known[own] = one._replace(rule=replace(one.rule, p_value=chances[own]))
    return [known[own] for own in kept]


def _aimed(task: Task, label: int) -> Comb:
    comb = Comb(task.examples, task.sample, task.resources.threads)
    weights, values = evidence_of(task.examples), task.examples.target.values(label)
    values = values - np.float32(np.average(values, weights=weights.astype(float)))
    variance = np.average(values * values, weights=weights.astype(float))
    comb.slopes.real, comb.slopes.imag = values * weights * comb.sign(label), variance * weights
    comb.curvature, comb.jump = comb.slopes.imag.sum(dtype=float) + 1e-30, float(weights.mean())
    return comb


def _score(comb: Comb, cover: Bits) -> float:
    total = comb.total(comb.grid.rows(cover))
    return total.real**2 / (total.imag * (1 - total.imag / comb.curvature) + RIDGE)


def _overlap(first: Bits, second: Bits) -> float:
    both, either = (np.bitwise_count(one).sum() for one in (first & second, first | second))
    return float(both / max(either, 1))
