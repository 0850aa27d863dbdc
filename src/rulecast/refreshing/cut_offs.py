"""Where a mended set draws its line, so as to meet the aim that it was fitted for."""

from dataclasses import replace
from typing import Any, cast

import numpy as np

from rulecast.counting.beliefs import belief_from_rows, interval
from rulecast.learners.task import Task
from rulecast.refreshing.material import Material
from rulecast.rules.rule_set import RuleSet
from rulecast.rules.scorecard import Scorecard, default_for
from rulecast.targets.classes import Classes
from rulecast.targets.costs import stated_costs

# Mended weights have been fitted to these rows, so the rows count for less in an interval.
CAUTION = 0.5


def aimed(model: RuleSet, rows: Material, task: Task) -> RuleSet:
    """With the costs, or the cut-off, that flag the task's class as the aim asks."""
    target, label = cast(Classes, task.examples.target), cast(int, task.settings.only)
    code = model.classes.index(target.names[label])
    aims, scores = rows.parameters, model.scores(rows.table)
    margins = (scores[:, code] - np.delete(scores, code, axis=1).max(axis=1)).round(4)
    levels, places = np.unique(-margins, return_inverse=True)

    def from_top(values: Any) -> Any:
        return np.concatenate([[0], np.bincount(places, rows.weights * values).cumsum()])

    flagged, hits = from_top(1), from_top(rows.outcomes == code)
    allowed = flagged <= (aims["alert_budget"] or 1) * flagged[-1]
    if aims["min_precision"]:
        # Weights count the evidence at the base rate, and a false alarm may weigh more.
        shares = hits / np.maximum(flagged, 1e-300)
        usual, own = (target.heft(label, 1 - one) for one in (target.base_rates[label], shares))
        belief = belief_from_rows(shares, CAUTION * flagged * usual / own)
        allowed[1:] &= interval(belief)[0][1:] >= aims["min_precision"]
    choices = np.flatnonzero(allowed)
    count = choices[-1]
    if aims["min_recall"]:
        lows = interval(belief_from_rows(hits / (hits[-1] or 1), CAUTION * hits[-1]))[0]
        count = choices[lows[choices] >= aims["min_recall"]].min(initial=count)
    elif rows.gains is not None:
        count = choices[from_top(rows.gains)[choices].argmax()]
    edges = np.concatenate([[levels[0] - 1], levels, [levels[-1] + 1]])
    if isinstance(model, Scorecard):
        return replace(model, default=default_for(round(model.cut_off - 0.5 - edges[count]), code))
    lean = np.clip(edges[count : count + 2].mean(), -300, 300)
    return replace(model, costs=stated_costs(np.exp(lean * (np.arange(scores.shape[1]) == code))))
