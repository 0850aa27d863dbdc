"""The best distinct rules for one label: one wide beam, ranked by predicted informativeness."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from rulecast.compiling import kernel
from rulecast.learners.figures import Measured, measured
from rulecast.learners.limits import Limits, alerts
from rulecast.learners.pockets import on_all_rows
from rulecast.learners.task import Settings, Task
from rulecast.rules.lists import with_names
from rulecast.rules.rule import AnyRule
from rulecast.search.chance import RIDGE
from rulecast.search.choice import choose
from rulecast.search.finder import Finder, Shape
from rulecast.search.lanes import Masks
from rulecast.search.merit import WORST
from rulecast.search.significance import rule_p_values
from rulecast.search.target import Floats
from rulecast.theory.criteria import M_ESTIMATE

MOST_OVERLAP = 0.6  # Rows in both rules, as a share of the rows in either.
BREADTH = 1.3  # The m of the m-estimate, in roots of the rows.


def subgroups(task: Task, max_p_value: float) -> list[AnyRule]:
    """The best rules that meet every limit, alone and together."""
    settings, weights = task.settings, task.examples.weights
    found = ranked(task, settings, max_p_value)
    if task.combed:
        found = on_all_rows(task, _label(task), found, max_p_value, MOST_OVERLAP)
    kept = _within_limits(found, settings.limits, weights)
    if not kept and settings.limits.min_precision:
        kept = _within_limits(purest(task, settings, max_p_value), settings.limits, weights)
    if all(rule.size == len(rule.conditions) for rule in kept):
        return kept
    renamed = with_names([rule.conditions for rule in kept])  # So that no number is skipped.
    return [replace(rule, conditions=own) for rule, own in zip(kept, renamed, strict=True)]


def purest(task: Task, settings: Settings, max_p_value: float) -> list[Measured]:
    """As `ranked`, by precision. Most criteria stop a rule's growth before it is at its purest."""
    ridge = BREADTH * float(task.sample.real.sum()) ** 0.5
    return ranked(task, settings._replace(criterion=M_ESTIMATE), max_p_value, ridge)


def ranked(
    task: Task, settings: Settings, max_p_value: float, ridge: float = RIDGE
) -> list[Measured]:
    """The distinct rules whose mean is above the table's, and unlikely to be so by chance."""
    sample, label, everywhere = task.sample, _label(task), task.sample.everywhere()
    finder = Finder(sample, settings.criterion, task.resources.threads)
    correction = settings.correction(sample, settings.criterion)
    limits = settings.limits
    shape = Shape(limits.max_conditions, settings.beam_width, largest=limits.left(0))
    finder.aim_at(sample.target.values(label), everywhere)
    candidates = finder.grow(label, everywhere, shape, ridge, limits.fence())
    useful = finder.enriched(candidates)
    worth = correction.predict(label, candidates, everywhere, ridge)
    worth = np.where(useful, worth, np.float32(WORST))
    # Each lane ranks its own, so the lanes' rules of one rank are reruns of each other.
    order = np.argsort(-worth, axis=0, kind="stable")
    ranks = _distinct(candidates.covers, order[: np.count_nonzero(useful[:, 0]), 0].copy())
    if not len(ranks):
        return []
    by_rank = np.where(order.argsort(axis=0) == ranks[:, None, None], worth, np.float32(WORST))
    choices = [choose(label, candidates, everywhere, own, worth) for own in by_rank]

    # The test has one statistic whatever the criterion, since many saturate on tiny rules.
    chances = rule_p_values(task.shuffler, label, choices, shape.longest, shape.width)
    passing = np.flatnonzero(chances <= max_p_value)
    if not (task.combed or limits.fence() or limits.max_total_conditions):
        passing = passing[: limits.max_rules]  # No rule can drop out and make room for a later one.
    count = int(passing.max(initial=-1)) + 1
    found = zip(measured(task, correction, choices, count), chances.tolist(), strict=False)
    return [
        Measured(replace(rule, p_value=chance), counted)
        for (rule, counted), chance in found
        if chance <= max_p_value
    ]


def _label(task: Task) -> int:
    return task.sample.target.labels - 1 if task.settings.only is None else task.settings.only


def _within_limits(found: Sequence[Measured], limits: Limits, weights: Floats) -> list[AnyRule]:
    kept: list[AnyRule] = []
    union, excess, conditions = np.zeros(1, dtype=np.uint8), 0.0, 0
    for rule, counted in found:
        others = 0.0  # The share of rows that the kept rules alone flag.
        if limits.budgeted:
            rows = np.unpackbits(union & ~counted.cover, count=len(weights), bitorder="little")
            others = weights @ rows / weights.sum()
        if limits.room(len(kept), 0) and not limits.broken_by(rule, conditions, others + excess):
            kept.append(rule)
            union, conditions = union | counted.cover, conditions + rule.size
            excess += alerts(rule) - counted.coverage  # Where the forecast is for more.
    return kept


@kernel
def _distinct(covers: Masks, places: NDArray[np.intp]) -> NDArray[np.intp]:
    """The ranks of lane 0's rules that overlap little with each better one that is kept."""
    kept, count = np.empty(len(places), dtype=np.intp), 0
    for rank in range(len(places)):
        own = covers[places[rank]]
        for earlier in kept[:count]:
            other, both, either = covers[places[earlier]], np.int32(0), np.int32(0)
            for row in range(len(own)):
                both = np.int32(both + (own[row] & other[row] & 1))
                either = np.int32(either + ((own[row] | other[row]) & 1))
            if both > MOST_OVERLAP * either:
                break
        else:
            kept[count], count = rank, count + 1
    return kept[:count]
