"""A set, a sum or a list: each plan is made again without each fifth of the rows, and tried on it.

The held-out rows choose among the plans, and give the chosen one its forecast.
"""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulecast.counting.beliefs import Numbers
from rulecast.learners.task import Task
from rulecast.refreshing.cut_offs import aimed
from rulecast.refreshing.lists import mended_lists
from rulecast.refreshing.material import Material
from rulecast.refreshing.plans import Diagnosis, Revision, choose, matched
from rulecast.refreshing.votes import mended_votes
from rulecast.rules.model import ClassModel, Model
from rulecast.rules.rule_set import RuleSet
from rulecast.search.sample import blocks_of, worth_of

FOLDS = 5
PRICES = (1e12, 32.0, 12.0, 5.0, 2.0)  # Of a change, as a χ². The first allows only the least.
LEAST_CHANCE = 1e-6


class Rerun(NamedTuple):
    held: NDArray[np.bool_]  # The rows that it did not see.
    revision: Revision


class Mended(NamedTuple):
    revision: Revision
    reruns: list[Rerun]  # None, for a new fit, which has its own forecasts.
    least: bool  # Whether nothing surely gained.


def mend(rows: Material, task: Task, diagnosis: Diagnosis) -> Mended:
    # From here on, a weight says how many independent rows a row is worth.
    examples, sample, worth = task.examples, task.sample, float(task.sample.real.sum())
    if not task.dependence.copies:
        worth *= worth_of(examples.target, examples.weights) / worth_of(sample.target, sample.real)
    rows = replace(rows, weights=rows.weights * worth / rows.weights.sum())
    clusters = clusters_of(task)
    folds = np.random.default_rng(0).permutation(clusters.max() + 1)[clusters] % FOLDS
    masks = [folds == fold for fold in np.unique(folds)]
    reruns = [_plans(rows.take(~held), task, diagnosis)[0] for held in masks]
    plans, fresh = _plans(rows, task, diagnosis)
    by_row = np.zeros((len(plans), len(folds)))
    for held, own in zip(masks, reruns, strict=True):
        part = rows.take(held)
        by_row[:, held] = [-part.weights * _losses(one.model, part) for one in own]
    changes = [one.changes(rows.model) for one in plans]
    at = choose(by_row.sum(axis=1), by_row, changes, clusters, diagnosis.broken)
    chosen = [Rerun(held, own[at]) for held, own in zip(masks, reruns, strict=True)]
    return Mended(plans[at], [] if plans[at].model is fresh else chosen, at == 0)


def clusters_of(task: Task) -> NDArray[Any]:
    """Equal for the rows that may be alike: those of one group, or of a short span of time."""
    examples = task.examples
    if examples.groups is not None:
        return np.unique(examples.groups, return_inverse=True)[1]
    return np.arange(examples.table.rows) if examples.times is None else blocks_of(examples.times)


def _plans(rows: Material, task: Task, diagnosis: Diagnosis) -> tuple[list[Revision], Model]:
    """From the fewest changes to the most, and a new fit."""
    old, fresh = rows.model, rows.fit()
    corrections, plans = rows.usable(rows.corrections()), list[Revision]()
    # Corrections alone disturb less than a new fit's rules, which are made to replace the old.
    for candidates in (corrections, corrections + rows.usable(fresh.rules)):
        if not old.ordered:
            plans += mended_votes(rows, candidates, diagnosis, PRICES)
        elif rows.parameters["monotone"] or rows.parameters["guaranteed"]:
            # A rule put in could break the order of the chances, and would have no floor.
            plans += [Revision(old, tuple(range(len(old.rules))))]
        else:
            target: Any = task.examples.target
            costs = dict(zip(target.names, target.costs, strict=True))
            own = np.array([costs.get(label, 1.0) for label in old.classes])
            plans += mended_lists(rows, candidates, diagnosis, PRICES, own)
    if isinstance(old, RuleSet) and task.settings.aimed:
        plans = [one._replace(model=aimed(one.model, rows, task)) for one in plans]  # type: ignore[arg-type]
    if diagnosis.drifted and not diagnosis.pinned and old.path:
        plans.append(matched(fresh, old) if fresh.classes == old.classes else plans[-1])
    return plans, fresh


def _losses(model: Model, rows: Material) -> Numbers:
    table = rows.read_for(model)
    if not isinstance(model, ClassModel):
        return np.asarray((rows.outcomes - model.scores(table)) ** 2)
    chances = model.probabilities(table)[np.arange(table.rows), rows.outcomes]
    return np.asarray(-np.log(np.maximum(chances, LEAST_CHANCE)))
