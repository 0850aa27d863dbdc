"""A model of classes on newer rows: each rule's hits, and how surprising they are."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulecast.applying.labels import label_codes
from rulecast.auditing.grouping import (
    Batch,
    Groups,
    Observed,
    Results,
    distinct_firings,
    group_rows,
    with_whole,
)
from rulecast.auditing.periods import Integers
from rulecast.auditing.surprise import Numbers, at_most, belief_from_interval
from rulecast.errors import InputError
from rulecast.rules.conditions import Mask
from rulecast.rules.model import ClassModel
from rulecast.rules.rule import Rule
from rulecast.table.words import some_of

LARGE_FALL = 0.15  # A rule that fell this far has not shown that it holds, even if by chance.


class _Labelled(NamedTuple):
    groups: Groups
    labels: NDArray[np.intp]  # As `label_codes` gives them.
    predicted: NDArray[np.intp]
    fired: NDArray[Any]  # Groups by rules: how many rows.


def observe_precisions(
    model: ClassModel, batch: Batch, tolerance: float = 0.0, loose: bool = False
) -> tuple[Observed, Integers]:
    """Also the rows of each class, and last, those of labels that are no class.

    `loose` rules make no model, so they have no accuracy.
    """
    groups, labels, predicted, fired = _labelled(model, batch, by_rule=False)
    known = labels >= 0
    by_class = np.bincount(labels[known], groups.sizes[known], len(model.classes) + 1)
    if by_class[-1] and not by_class[:-1].any() and len(model.classes) > 1:
        raise InputError(f"no label is one of the model's classes, {some_of(model.classes)}")

    def totals(among: Any, weights: NDArray[Any], wanted: Any) -> NDArray[Any]:
        """By period: all the weights, those with a label, and those with the wanted label."""
        parts = (1, known[among], labels[among] == wanted)
        sums = [groups.by_period(weights[among] * part, among) for part in parts]
        return with_whole(np.transpose(sums), batch).T.astype(np.int64)

    rows, labelled, correct = totals(slice(None), groups.sizes, predicted)
    by_rule = np.zeros((3, len(rows), len(model.rules)), dtype=np.int64)
    for index, (code, own) in enumerate(zip(model.rule_codes, fired.T, strict=True)):
        by_rule[..., index] = totals(np.flatnonzero(own), own, code)
    covered, seen, hits = by_rule
    # A class that no row has, beside labels that are no class, is a stand-in such as "other".
    comparable = not loose and (by_class[:-1].all() or not by_class[-1])
    least = [one.forecast.precision - LARGE_FALL if one.forecast else 0 for one in model.rules]
    strangers = f"Rows whose label is no class of the model count as misses: {by_class[-1]:,.0f}."
    observed = Observed(
        groups,
        rows,
        labelled,
        [
            {"accuracy": float(right / count) if comparable and count else None}
            for right, count in zip(correct, labelled, strict=True)
        ],
        covered,
        seen,
        hits,
        _p_values(model.rules, hits, seen, tolerance),
        hits > seen * least,
        (strangers,) if by_class[-1] and not loose else (),
    )
    return observed, by_class.astype(np.int64)


def classes_by_firing(model: ClassModel, batch: Batch) -> tuple[Mask, Integers]:
    """Each way in which the rules fire on the labelled rows, and its rows by class.

    The last class stands for labels that are none of the model's.
    """
    groups, labels, _, fired = _labelled(model, batch, by_rule=True)
    known = labels >= 0
    ways, places = distinct_firings(fired[known])
    counts = np.zeros((len(ways), len(model.classes) + 1), np.int64)
    np.add.at(counts, (places, labels[known]), groups.sizes[known])
    return ways, counts


def _labelled(model: ClassModel, batch: Batch, by_rule: bool) -> _Labelled:
    def question(results: Results) -> tuple[list[str], list[str]]:
        label = [results.label] if results.label else []
        return [results.prediction, *label, *(results.rules if by_rule else ())], results.rules

    groups = group_rows(model, batch, question)
    labels = label_codes(model, groups.labels, len(groups.sizes))
    if table := groups.table:
        return _Labelled(groups, labels, model.predict_codes(table), model.fired(table))
    codes = {label: code for code, label in enumerate(model.classes)}
    return _Labelled(groups, labels, np.array([codes[one] for one in groups.keys[0]]), groups.sums)


def _p_values(rules: Sequence[Rule], hits: Any, rows: Any, tolerance: float) -> Numbers:
    stated = [
        (rule.forecast.precision, rule.forecast.precision_interval[0]) if rule.forecast else (0, 0)
        for rule in rules
    ]
    share, low = np.array(stated, dtype=np.float64).reshape(-1, 2).T
    # However narrow its interval, a forecast is no surer than the rows behind it allow.
    seen = np.array([rule.train.rows if rule.train else np.inf for rule in rules], np.float64)
    belief = belief_from_interval(
        np.maximum(share - tolerance, 0), np.maximum(low - tolerance, 0), seen
    )
    tested = np.array([rule.forecast is not None for rule in rules], np.bool_) & (rows > 0)
    return np.where(tested, at_most(hits, rows, belief), np.nan)
