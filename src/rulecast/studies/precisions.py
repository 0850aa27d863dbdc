"""What can be promised, at 95%, of the precision of the best rule on half of a table."""

import math
from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from rulecast.floors.precision import Counted, floors
from rulecast.models.guarantee import conditions_of
from rulecast.rules.conditions import Condition, Threshold
from rulecast.rules.coverage import all_hold
from rulecast.search.decoding import shortest
from rulecast.studies.records import Record, mean
from rulecast.studies.tables import Labelled
from rulecast.table.schema import Table
from rulecast.theory import Conjunctions, predicted_informativeness
from rulecast.theory.columns import feature_of

PRECISIONS = ("precision", "floor", "(4.7)")
RISK = 0.025  # For each of the two types of error.


class Search(NamedTuple):
    """The rules with these signs on these features of a table."""

    table: Labelled
    names: Sequence[str]
    signs: Sequence[str]

    def family(self) -> Conjunctions:
        ranks = [feature_of(self.table.X, name).ranks for name in self.names]
        return Conjunctions(np.column_stack(ranks), self.table.y, self.signs, n_jobs=1)


def precisions(search: Search | None, splits: int, random: np.random.Generator) -> Record:
    """Means over splits: the precision on the other half, the proven floor, and the thesis's.

    Unlike the floor, (4.7) is told the other half: it takes the whole table's bounds, and δ.
    """
    if search is None:
        return dict.fromkeys(PRECISIONS, math.nan)
    table, found = search.table, []
    features = [feature_of(table.X, name) for name in search.names]
    ranks, half = np.column_stack([one.ranks for one in features]), len(table.y) // 2
    bounds = search.family().bounds_for(half, ["misses", "false_alarms"])
    misses, false_alarms = (bound.epsilon(RISK) for bound in bounds)
    for _ in range(splits):
        train, test = np.split(random.permutation(len(table.y)), [half])
        seen = table.take(train)
        rule = Conjunctions(ranks[train], seen.y, search.signs, n_jobs=1).best()
        conditions = tuple(_rounded(one, seen.X) for one in conditions_of(rule, features))
        if not rule.p or not (covered := all_hold(conditions, table.X)[test]).any():
            continue
        cover = np.packbits(rule.covers(ranks[train]), bitorder="little")
        counted = Counted(conditions, 1, rule.p + rule.n, rule.p, cover)
        (floor,) = floors(seen.X, seen.y, len(seen.X.columns), [counted], ordered=False)
        counts = rule.p, rule.n, seen.y.sum(), half - seen.y.sum()
        delta = seen.y.mean() - table.y[test].mean()
        thesis = predicted_informativeness(
            *counts, (misses, false_alarms), "precision", delta=delta
        )
        found.append((table.y[test][covered].mean(), floor, thesis))
    return dict(zip(PRECISIONS, map(mean, np.reshape(found, (-1, 3)).T), strict=True))


def _rounded(condition: Condition, table: Table) -> Condition:
    """With the roundest threshold that covers the same rows, as a fit's are: digits cost."""
    if not isinstance(condition, Threshold):
        return condition
    values = np.unique(table.values[condition.column.name].present())
    upward = condition.operator == ">="
    place = np.searchsorted(values, condition.value) - upward
    if not 0 <= place < len(values) - 1:
        return condition
    value, below = shortest(condition.column, *values[place : place + 2].tolist())
    above: Literal[">", ">="] = ">" if below == "<=" else ">="
    return Threshold(condition.column, above if upward else below, value)
