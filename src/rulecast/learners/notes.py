"""What the user should hear of a fit: why it has no rule, and what looks wrong with the table."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from rulecast.learners.limits import Limits
from rulecast.learners.subgroups import purest, ranked
from rulecast.learners.task import Settings, Task
from rulecast.rules.intervals import equal_rows
from rulecast.rules.rule import AnyRule
from rulecast.search.merit import NEWTON
from rulecast.search.sample import Sample
from rulecast.table.codes import first_rows, numbered, places_in
from rulecast.table.schema import Table
from rulecast.table.screening import likely_codes, likely_leaks

NO_SIGNAL = (
    "No reliable rule: the same search finds rules as good when the labels are shuffled, so any"
    " rule here could be luck."
)
LOPSIDED = 0.01  # Weights that leave less than this share of the evidence get a note.
SUSPECTS = 3  # A column that gives the label away shows in the first rules.


def why_none(task: Task, max_p_value: float = 1.0) -> str:
    """Search again without the user's limits, to name the one that stands in the way."""
    settings, limits = task.settings, task.settings.limits
    criterion = settings.correction.scored_by(NEWTON)
    free = Settings(criterion, settings.correction, Limits(limits.max_conditions), settings.only)
    limited = limits.fence() or limits.max_total_conditions
    found = (purest if limits.min_precision else ranked)(task, free, max_p_value) if limited else []
    if limits.min_precision:  # The nearest miss.
        found.sort(key=lambda one: -one.rule.forecast.interval[0] if one.rule.forecast else 0)
    for best, _ in found[:1]:
        if limit := limits.broken_by(best):
            return f"No rule meets the limits. The best candidate ({best}) is ruled out by {limit}."
    return NO_SIGNAL if max_p_value < 1 else "No rule does better on new rows than none."


def notes_on(task: Task, rules: Sequence[AnyRule]) -> tuple[str, ...]:
    table, (witnesses, strata) = task.sample.table, _witnesses(task.sample)
    used = {condition.column.name for rule in rules[:SUSPECTS] for condition in rule.conditions}
    # A second leak is in no rule, since the first has left it nothing to explain.
    leaks = likely_leaks(witnesses, strata, used) and likely_leaks(witnesses, strata)
    named = {condition.column.name for rule in rules for condition in rule.conditions}
    notes = (*task.notes, *leaks.values(), *likely_codes(table, named).values(), *_on_weights(task))
    if task.combed:
        notes += (f"The search read all the rows; its reruns drew {table.rows:,}.",)
    elif task.sampled:
        notes += (f"The search drew {table.rows:,} rows; the rules' figures are on all.",)
    return notes


def _on_weights(task: Task) -> list[str]:
    weights = task.examples.weights / task.examples.weights.max()
    if (worth := equal_rows(weights)) >= LOPSIDED * len(weights):
        return []
    return [
        f"The weights are so unequal that the {task.examples.rows:,} rows tell as much as"
        f" {worth:,.0f} equal ones. The heaviest has {1 / weights.sum():.0%} of all weight."
    ]


def _witnesses(sample: Sample) -> tuple[Table, NDArray[np.int64]]:
    """The rows that can show a leak, and their strata. Those of one group only echo each other."""
    strata = sample.target.strata
    if not sample.grouped:
        return sample.table, strata[places_in(sample.order)]
    first = first_rows(numbered(sample.groups * (strata.max() + 1) + strata))
    return sample.table.take(sample.order[first]), strata[first]
