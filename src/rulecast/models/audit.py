"""Do a model's rules hold on newer data as was forecast?"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from rulecast.errors import InputError
from rulecast.models.counting import Counts, count
from rulecast.models.findings import Audit, Period, RuleAudit
from rulecast.models.periods import Every
from rulecast.models.sources import model_of
from rulecast.models.surprise import (
    Numbers,
    at_most,
    belief_from_interval,
    belief_from_rows,
    holm,
)
from rulecast.rules.model import Model
from rulecast.rules.rule import Rule
from rulecast.table.reading import Reading

MIN_ROWS = 30  # With fewer, a rule that raises no alarm has not shown that it holds.
LARGE_FALL = 0.15  # Nor has one that fell this far, even if chance could explain it.
PRECISION_SHARE = 0.8  # Of the false alarms allowed, where there are labels; coverage has the rest.
COVERAGE_SLACK = 0.1  # Coverage may move by a tenth of the smaller side, covered or not.


def audit(
    model: Any,
    X: Any,
    y: Any = None,
    *,
    by: Any = None,
    every: Every = "month",
    alpha: float = 0.05,
    tolerance: float = 0.0,
    reading: Reading | None = None,
) -> Audit:
    """Test each rule's precision and coverage on `X` against its forecast.

    `model` is an estimator, a plain model, or the result of `find_rules`. `X` is a table, a path
    or a Spark DataFrame. `y` and `by` are columns of `X` by name or, for a table in memory, one
    value for each row; a missing label has not arrived yet. Dates in `by` are grouped by `every`.
    `alpha` is the chance of any false alarm in the whole audit. A precision may fall short of its
    forecast by `tolerance` before that counts against the rule.
    """
    if not 0 < alpha < 1 or not 0 <= tolerance < 1:
        raise InputError("alpha must lie between 0 and 1, and tolerance be at least 0 and below 1")
    loose = (
        isinstance(model, Sequence)
        and not isinstance(model, str)
        and not getattr(model, "model", None)
    )
    plain = _as_model(model) if loose else model_of(model)
    counts = count(plain, X, y, by, every, reading)

    def with_total(array: Any) -> Any:
        total = array.sum(axis=0, keepdims=True)
        return total if by is None else np.concatenate([total, array])

    rows, labelled, correct = map(with_total, (counts.rows, counts.labelled, counts.correct))
    covered, known, hits = map(with_total, (counts.covered, counts.covered_labelled, counts.hits))
    falls = holm(_precision_p_values(plain.rules, hits, known, tolerance))
    shifts = holm(_coverage_p_values(plain, covered, rows[:, None]))
    if not np.isnan(falls).all():
        falls = np.minimum(falls / PRECISION_SHARE, 1)
        shifts = np.minimum(shifts / (1 - PRECISION_SHARE), 1)

    # A class that no row has, beside labels that are no class, is a stand-in such as "other".
    comparable = not loose and (counts.by_class[:-1].all() or not counts.by_class[-1])

    def judged(period: int, index: int) -> RuleAudit:
        rule, at = (model if loose else plain.rules)[index], (period, index)
        least = (rule.forecast.precision - LARGE_FALL) * known[at] if rule.forecast else 0
        shown = known[at] >= MIN_ROWS and hits[at] > least
        verdict = _verdict(rule, falls[at] <= alpha, shown, "degraded")
        return RuleAudit(
            number=index + 1,
            rule=rule,
            covered=int(covered[at]),
            labelled=int(known[at]),
            hits=int(hits[at]),
            precision=_ratio(hits[at], known[at]),
            coverage=float(covered[at] / rows[period]),
            verdict=verdict if labelled[period] else "no labels",
            coverage_verdict=_verdict(
                rule, shifts[at] <= alpha, rows[period] >= MIN_ROWS, "shifted"
            ),
            p_value=None if np.isnan(falls[at]) else float(falls[at]),
            coverage_p_value=None if np.isnan(shifts[at]) else float(shifts[at]),
        )

    whole, *periods = (
        Period(
            name=name,
            rows=int(rows[period]),
            labelled=int(labelled[period]),
            accuracy=_ratio(correct[period], labelled[period]) if comparable else None,
            rules=tuple(judged(period, index) for index in range(len(plain.rules))),
        )
        for period, name in enumerate(["all", *counts.periods][: len(rows)])
    )
    return Audit(
        **vars(whole),
        periods=tuple(periods),
        forecast=plain.forecast,
        unseen=counts.unseen,
        alpha=alpha,
        notes=_notes(plain, counts, loose),
    )


def _as_model(rules: Sequence[Rule]) -> Model:
    """Rules that each stand alone, as a set whose votes mean nothing."""
    if not rules:
        raise InputError("there is no rule to audit")
    if any(rule.probabilities for rule in rules):
        raise InputError(
            "a list's rule is forecast on the rows that reach it, so it cannot be audited alone:"
            " audit the model, or model.smaller(max_rules)"
        )
    columns = tuple({part.column: 0 for rule in rules for part in rule.conditions})
    classes = tuple(dict.fromkeys(rule.label for rule in rules))
    return Model(
        kind="set",
        columns=columns,
        classes=classes,
        default=(0.0,) * len(classes),
        rules=tuple(
            rule if rule.weight is not None else replace(rule, weight=0.0) for rule in rules
        ),
        base_rates=(0.0,) * len(classes),
        rows=0,
        named=any(column.name != f"x{column.position}" for column in columns),
        correction=getattr(rules, "correction", "resample"),
    )


def _precision_p_values(rules: Sequence[Rule], hits: Any, rows: Any, tolerance: float) -> Numbers:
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
    return np.where(_forecast(rules) & (rows > 0), at_most(hits, rows, belief), np.nan)


def _coverage_p_values(model: Model, covered: Any, rows: Any) -> Numbers:
    """Two-sided: a rule that covers far more than was forecast is as telling as one that stops."""
    share = np.array([rule.forecast.coverage if rule.forecast else 0.0 for rule in model.rules])
    # The search chose the rule's edges on these rows, so they count for half.
    evidence = np.array([_rows_behind(rule, model) / 2 for rule in model.rules])
    slack = COVERAGE_SLACK * np.minimum(share, 1 - share)
    fewer = at_most(covered, rows, belief_from_rows(share - slack, evidence))
    more = at_most(rows - covered, rows, belief_from_rows(1 - share - slack, evidence))
    return np.where(_forecast(model.rules), np.minimum(2 * np.minimum(fewer, more), 1), np.nan)


def _rows_behind(rule: Rule, model: Model) -> float:
    return (
        rule.train.rows / rule.train.coverage if rule.train and rule.train.coverage else model.rows
    )


def _forecast(rules: Sequence[Rule]) -> Any:
    return np.array([rule.forecast is not None for rule in rules], dtype=np.bool_)


def _verdict(rule: Rule, alarming: bool, shown: bool, alarm: str) -> str:
    if rule.forecast is None:
        return "no forecast"
    if alarming:
        return alarm
    return "holds" if shown else "too few rows"


def _ratio(part: int, whole: int) -> float | None:
    return float(part / whole) if whole else None


def _notes(model: Model, counts: Counts, loose: bool) -> tuple[str, ...]:
    notes = list(counts.notes)
    if not counts.labelled.any():
        notes.append("No row has a label, so only coverage is audited.")
    if counts.by_class[-1] and not loose:
        notes.append(
            f"Rows whose label is no class of the model count as misses: {counts.by_class[-1]:,}."
        )
    if model.correction == "none":
        notes.append(
            "The model holds uncorrected training figures in place of forecasts, so its rules can"
            " look degraded where nothing has changed."
        )
    if not _forecast(model.rules).all():
        notes.append("A rule with no forecast cannot raise an alarm: measure it first.")
    return tuple(notes)
