"""Subgroups of a large table: the sample's, moved to fit all the rows, and those that it missed."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from rulecast.learners.figures import Measured, measured_unchecked
from rulecast.learners.task import Task
from rulecast.rules.conditions import Membership
from rulecast.search.blocks import Among, Block, Slopes
from rulecast.search.combing import LEVEL, Comb, Lead
from rulecast.search.grid import Conjunction
from rulecast.search.merit import NEWTON
from rulecast.search.offers import RIDGE
from rulecast.search.passes import Search
from rulecast.search.questions import Overlaps, Squares, Total
from rulecast.search.tuning import grown, printed, tuned
from rulecast.targets.classes import Classes

PRICE, SLIGHT = 4.0, 0.02  # To stay in a rule, a condition must add this χ², and this share of it.
MOST_GROWN = 10  # Unless more rules are asked for.

Chance = tuple[Conjunction, float | None]  # A rule, and its p-value.


class Surplus(NamedTuple):
    """The loss of a model that has no rule: its gradient is each row's value for a label."""

    label: int
    sign: int
    variance: float = 1.0

    def slopes(self, block: Block) -> Slopes:
        slopes, facts = np.empty(block.size, np.complex64), block.facts
        slopes.real = facts.target.values(self.label) * facts.evidence * self.sign
        slopes.imag = facts.evidence * self.variance
        return slopes


def aim_at(comb: Comb, label: int, unless: Sequence[Conjunction] = ()) -> None:
    """At the rows whose value for a label is high, among those that no rule `unless` covers."""
    loss, among = Surplus(label, comb.sign(label)), Among((), tuple(unless))
    total, squares = comb.rows.summed([Total(among), Squares(among)], loss)
    weight = total.imag + 1e-30
    variance = max(squares / weight - (total.real / weight) ** 2, 1e-12)
    comb.aim(loss._replace(variance=variance), unless, complex(total.real, weight * variance))


def on_all_rows(
    task: Task, label: int, found: Sequence[Measured], max_p_value: float, most_overlap: float
) -> list[Measured]:
    """The best first. By another criterion than Newton's, the new ones come last."""
    chances = _combed(task, label, found, max_p_value, most_overlap)
    known = {one.rule.conditions: one for one in found}
    new = [own for own in chances if own not in known]
    known |= zip(new, measured_unchecked(task, [(label, own) for own in new]), strict=True)
    return [
        known[own]._replace(rule=replace(known[own].rule, p_value=chance))
        for own, chance in chances.items()
    ]


def _combed(
    task: Task, label: int, found: Sequence[Measured], max_p_value: float, most_overlap: float
) -> dict[Conjunction, float | None]:
    classes, limits = isinstance(task.sample.target, Classes), task.settings.limits
    comb = Comb(task.all_rows(), task.sample.directions, classes)
    newton, least = task.settings.criterion == NEWTON, -math.log(max(max_p_value, 1e-300))
    aim_at(comb, label)

    def moved(place: int, rule: Any) -> Search[Chance | None]:
        old = rule.conditions
        surprise = yield from comb.surprise(label, old)
        if task.sample.independent and surprise < least:
            return None  # It was the sample's luck.
        listing = any(isinstance(one, Membership) and one.name for one in old)
        if listing or not newton or limits.fence() or place >= (limits.max_rules or math.inf):
            new = old
        else:
            new = yield from tuned(comb, label, old, PRICE + SLIGHT * 2 * surprise)
        if new != old:
            chance = comb.chance(new, (yield from comb.surprise(label, new)))
            if chance <= min(LEVEL, max_p_value):  # Or else the move may be luck too.
                return new, chance
        chance = comb.chance(old, surprise)
        return old, min(chance, rule.p_value) if rule.p_value and chance <= LEVEL else rule.p_value

    def added(lead: Lead) -> Search[Chance | None]:
        own = yield from grown(comb, lead, limits.max_conditions, PRICE)
        surprise = yield from comb.surprise(label, own)
        if (chance := comb.chance(own, surprise)) > min(LEVEL, max_p_value):
            return None
        own = yield from tuned(comb, label, own, SLIGHT * 2 * surprise)
        return printed(comb, own, task.examples.table), chance

    def distinct(searches: Iterable[Search[Chance | None]]) -> list[Conjunction]:
        for own, chance in filter(None, comb.run(searches)):
            chances.setdefault(own, chance)
        return _distinct(comb, list(chances), newton, most_overlap)

    def leads() -> list[Lead]:
        most = max(limits.max_rules or 0, MOST_GROWN)
        return comb.leads([label], (), limits.max_conditions, True)[:most]

    chances: dict[Conjunction, float | None] = {}
    moves = [moved(place, one.rule) for place, one in enumerate(found)]
    kept = distinct([*moves, *map(added, leads())])
    if 0 < len(kept) < (limits.max_rules or math.inf):
        # A strong rule is the best lead within every stem, and so hides what else is there.
        aim_at(comb, label, kept)
        hidden = leads()
        aim_at(comb, label)
        kept = distinct(map(added, hidden))
    return {own: chances[own] for own in kept}


def _distinct(
    comb: Comb, rules: list[Conjunction], by_score: bool, most_overlap: float
) -> list[Conjunction]:
    if not rules:
        return []
    covers = tuple(map(Among, rules))
    both, *totals = comb.rows.summed([Overlaps(covers), *map(Total, covers)], comb.loss)
    sums = comb.levelled(np.array(totals))
    scores = sums.real**2 / (sums.imag * (1 - sums.imag / comb.curvature) + RIDGE)
    either = both.diagonal() + both.diagonal()[:, None] - both
    kept: list[int] = []
    for place in np.argsort(-scores * by_score, kind="stable").tolist():
        if (both[place, kept] <= most_overlap * either[place, kept]).all():
            kept.append(place)
    return [rules[place] for place in kept]
