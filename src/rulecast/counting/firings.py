"""Labelled rows, summed by the way in which the rules fire on them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from rulecast.applying.labels import amounts, label_codes
from rulecast.counting.batch import Batch
from rulecast.counting.beliefs import Numbers
from rulecast.counting.grouping import Groups, Results, group_rows, number_in
from rulecast.counting.periods import Integers
from rulecast.rules.conditions import Mask
from rulecast.rules.model import ClassModel, Model
from rulecast.rules.rule_sum import RuleSum


def classes_by_firing(model: ClassModel, batch: Batch) -> tuple[Mask, Integers]:
    """Each way in which the rules fire, and its rows by class.

    The last class stands for labels that are none of the model's. Weights are scaled so that a
    row of the lightest class counts once.
    """

    def question(results: Results) -> tuple[list[str], list[str]]:
        return [*results.rules, results.label or "NULL"], ["1", results.weight or "1"]

    groups = group_rows(model, batch._replace(groups=False, time=False), question)
    labels = label_codes(model, groups.labels, len(groups.periods))
    sums = np.c_[np.ones(len(labels)), _weights(groups)] if groups.table else groups.sums
    known = labels >= 0
    ways, places = _distinct(_fired(model, groups)[known])
    totals = np.zeros((len(ways), len(model.classes) + 1, 2))
    np.add.at(totals, (places, labels[known]), sums[known])
    rows, weight = totals.sum(axis=0).T
    lightest = (weight[weight > 0] / rows[weight > 0]).min(initial=np.inf)
    return ways, np.rint(totals[..., 1] / lightest).astype(np.int64)


def amounts_by_firing(model: RuleSum, batch: Batch) -> tuple[Mask, Numbers, Numbers]:
    """Each way in which the rules fire, its labelled weight, and the sum of its targets."""

    def question(results: Results) -> tuple[list[str], list[str]]:
        target, weight = number_in(results), results.weight or "1"
        labelled = f"CASE WHEN {target} IS NULL THEN 0 ELSE {weight} END"
        return results.rules, [labelled, f"{weight} * {target}"]

    groups = group_rows(model, batch._replace(groups=False, time=False), question)
    sums = groups.sums.T
    if table := groups.table:
        target = amounts(model, groups.labels, table.rows)
        sums = np.array([~np.isnan(target), np.nan_to_num(target)]) * _weights(groups)
    ways, places = _distinct(_fired(model, groups))
    weight, totals = (np.bincount(places, part).astype(np.float64) for part in sums)
    lightest = weight[weight > 0].min(initial=1)
    return ways, weight / lightest, totals / lightest


def _weights(groups: Groups) -> Numbers:
    return np.ones(len(groups.periods)) if groups.weights is None else groups.weights


def _fired(model: Model, groups: Groups) -> NDArray[Any]:
    """Groups by rules."""
    if groups.table:
        return model.fired(groups.table)
    return np.array(groups.keys[: len(model.rules)]).reshape(-1, len(groups.periods)).T


def _distinct(fired: NDArray[Any]) -> tuple[Mask, NDArray[np.intp]]:
    """Each way in which the rules fire, and each group's place among those."""
    packed = np.ascontiguousarray(np.packbits(fired > 0, axis=1))
    # Whole rows of bytes sort many times sooner than `np.unique` does along an axis.
    keys = packed.view(f"V{packed.shape[1]}").ravel() if packed.size else np.zeros(len(packed))
    _, first, places = np.unique(keys, return_index=True, return_inverse=True)
    return fired[first] > 0, places
