"""Measured forecasts, made again where the rows are copies, come in groups, or lie in time."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, cast

import numpy as np

from rulecast.applying.labels import amounts, given_or_target, label_codes, labels_in_memory
from rulecast.applying.new_rows import table_for
from rulecast.dependence.finding import NO_GROUPS, NO_TIME
from rulecast.dependence.labels import row_labels
from rulecast.learners.next_period import rules_in_next_period
from rulecast.learners.risk_table import risks_on
from rulecast.learners.task import Baseline
from rulecast.models.options import Options
from rulecast.models.training import examined
from rulecast.rules.dependence import Dependence
from rulecast.rules.model import ClassModel, Model
from rulecast.rules.rule_sum import RuleSum
from rulecast.rules.scorecard import Scorecard
from rulecast.search.tally import counted
from rulecast.search.target import Floats, Target
from rulecast.table.frames import as_table, require_same_order
from rulecast.table.target import groups_of, weights_of, without
from rulecast.targets.classes import Classes
from rulecast.targets.numbers import DIRECTIONS, Numbers
from rulecast.threads import ALONE


def allowing_for_dependence(
    model: Model, fresh: Sequence[int], risks: bool, X: Any, y: Any, groups: Any, time: Any
) -> Model:
    """The rules at the places `fresh` have just been measured, as if on independent rows.

    So have a scorecard's `risks`, if that is true.
    """
    require_same_order(X, groups=groups)
    table = as_table(X)
    y = given_or_target(model, y, list(table.values))
    aside = [name for name in (y, model.target) if isinstance(name, str) and name in table.values]
    weights = np.ones(table.rows)
    if (column := model.weights_column) and column in table.values:
        aside.append(column)
        weights = weights_of(table, column)
    target, labels, weights = _outcomes(model, labels_in_memory(model, X, y, table.rows), weights)
    features = without(table, *set(aside))
    if isinstance(groups, str):
        groups = groups_of(table, groups)
    options = Options(time=time)
    examples, dependence, _ = examined(
        features, row_labels(X, table), target, weights, groups, options, None, Baseline()
    )
    if not dependence:
        return model
    used = table_for(model, X, aside)
    if risks and isinstance(model, Scorecard):
        bands = risks_on(examples, model.code, model.totals(used)[weights > 0], model.extent[0])
        model = replace(
            model, risks=bands, path=tuple(replace(one, risks=bands) for one in model.path)
        )
    if not fresh:
        return model
    fired = model.fired(used)[weights > 0][:, fresh]
    covers = np.packbits(fired.T, axis=1, bitorder="little").copy()
    conditions = [model.rules[place].conditions for place in fresh]
    tallies = counted(examples, [labels[place] for place in fresh], conditions, covers, ALONE)
    neutral = target.neutral[0] * target.smoothing
    means = (
        (one.mean * one.evidence + neutral) / (one.evidence + target.smoothing) for one in tallies
    )
    forecasts = [
        (target.estimate(one, mean, one.evidence), one.coverage)
        for one, mean in zip(tallies, means, strict=True)
    ]
    forecasts = rules_in_next_period(examples, tallies, forecasts)
    rules: list[Any] = list(model.rules)
    for place, one, forecast in zip(fresh, tallies, forecasts, strict=True):
        rules[place] = replace(rules[place], forecast=target.rule(one, *forecast).forecast)
    return replace(
        model,
        rules=tuple(rules),
        notes=(*model.notes, *_sentences(dependence)),
        dependence=dependence if len(fresh) == len(rules) else model.dependence,
    )


def _outcomes(model: Model, cells: Any, weights: Floats) -> tuple[Target, list[int], Floats]:
    """The target on the labelled rows, each rule's label, and the weights, 0 for other rows."""
    if isinstance(model, ClassModel):
        codes, count = label_codes(model, cells, 0), len(model.classes) + 1
        weights = weights * (codes >= 0) / weights.max()
        known = codes[weights > 0].astype(np.int64)
        shares = np.bincount(known, weights[weights > 0], count) / weights.sum()
        target = Classes(np.arange(count), known, shares, np.ones(count))
        return target, list(model.rule_codes), weights
    values, labels = amounts(cast(RuleSum, model), cells, 0), [DIRECTIONS.index("high")]
    weights = weights * ~np.isnan(values) / weights.max()
    return Numbers(values[weights > 0], weights[weights > 0]), labels * len(model.rules), weights


def _sentences(found: Dependence) -> list[str]:
    sentences = []
    if found.groups or found.copies:
        by = f" by {found.groups_column!r}" if found.groups_column else ""
        what = f"{found.groups:,} groups{by}" if found.groups else f"{found.copies:,} copies"
        sentences.append(f"The intervals allow for {what} among the rows. {NO_GROUPS}")
    if found.in_time:
        by = repr(found.time_column) if found.time_column else "the order of the rows"
        sentences.append(
            f"The forecasts are for the next period, by {by}. If that is not time, {NO_TIME}."
        )
    return sentences
