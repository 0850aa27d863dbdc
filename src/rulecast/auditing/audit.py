"""Do a model's rules hold on newer data as was forecast?"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, cast

import numpy as np

from rulecast.applying.sources import model_of
from rulecast.auditing.findings import Audit, Period, RuleAudit
from rulecast.auditing.grouping import Batch, Observed
from rulecast.auditing.means import observe_means
from rulecast.auditing.periods import Every
from rulecast.auditing.precisions import observe_precisions
from rulecast.auditing.surprise import Numbers, at_most, belief_from_rows, holm
from rulecast.errors import InputError
from rulecast.rules.inputs import inputs_of
from rulecast.rules.model import ClassModel, Model
from rulecast.rules.rule import AnyRule, MeanRule
from rulecast.rules.rule_set import RuleSet
from rulecast.rules.rule_sum import RuleSum
from rulecast.table.reading import Reading

MIN_ROWS = 30  # With fewer, a rule that raises no alarm has not shown that it holds.
LABELS_SHARE = 0.8  # Of the false alarms allowed, where there are labels; coverage has the rest.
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
    """Test each rule's precision, or its mean, and its coverage against its forecast.

    Parameters
    ----------
    model : estimator, Model or Rules
        A fitted model, or the result of `find_rules`.
    X : table, path or Spark DataFrame
        The newer rows. A file may be larger than memory.
    y : str or array-like, optional
        The target: a column of `X` by name or, for a table in memory, one value for each row. A
        missing value has not arrived yet. By default, the column that the model was fitted to.
    by : str or array-like, optional
        Periods or groups to audit each on its own as well, given as `y` is.
    every : {"day", "week", "month", "quarter", "year"}, default="month"
        How dates in `by` are grouped.
    alpha : float, default=0.05
        The chance of any false alarm in the whole audit.
    tolerance : float, default=0.0
        How far a precision may fall, or by what share of itself a mean may move, before that
        counts against the rule.
    reading : Reading, optional
        How to read a file.

    Returns
    -------
    Audit
        It prints as a table. `alarm` says whether any rule has failed.
    """
    if not 0 < alpha < 1 or not 0 <= tolerance < 1:
        raise InputError("alpha must lie between 0 and 1, and tolerance be at least 0 and below 1")
    loose = (
        isinstance(model, Sequence)
        and not isinstance(model, str)
        and not getattr(model, "model", None)
    )
    plain = _as_model(model) if loose else model_of(model)
    batch = Batch(X, y, by, every, reading)
    if isinstance(plain, ClassModel):
        seen, _ = observe_precisions(plain, batch, tolerance, loose)
    else:
        seen = observe_means(cast(RuleSum, plain), batch, tolerance, loose)
    falls = holm(seen.p_values)
    shifts = holm(_coverage_p_values(plain, seen.covered, seen.rows[:, None]))
    if not np.isnan(falls).all():
        falls = np.minimum(falls / LABELS_SHARE, 1)
        shifts = np.minimum(shifts / (1 - LABELS_SHARE), 1)

    def judged(period: int, index: int) -> RuleAudit:
        rule, at, rows = (
            (model if loose else plain.rules)[index],
            (period, index),
            seen.rows[period],
        )
        shown = seen.known[at] >= MIN_ROWS and seen.near[at]
        verdict = _verdict(rule, falls[at] <= alpha, shown, "degraded")
        return RuleAudit(
            number=index + 1,
            rule=rule,
            covered=int(seen.covered[at]),
            labelled=int(seen.known[at]),
            total=seen.totals[at].item(),
            coverage=float(seen.covered[at] / rows),
            verdict=verdict if seen.labelled[period] else "no labels",
            coverage_verdict=_verdict(rule, shifts[at] <= alpha, rows >= MIN_ROWS, "shifted"),
            p_value=None if np.isnan(falls[at]) else float(falls[at]),
            coverage_p_value=None if np.isnan(shifts[at]) else float(shifts[at]),
        )

    whole, *periods = (
        Period(
            name=name,
            rows=int(seen.rows[period]),
            labelled=int(seen.labelled[period]),
            fit=seen.fits[period],
            rules=tuple(judged(period, index) for index in range(len(plain.rules))),
        )
        for period, name in enumerate(["all", *seen.groups.period_names][: len(seen.rows)])
    )
    return Audit(
        **vars(whole),
        periods=tuple(periods),
        forecast=plain.forecast,
        unseen=seen.groups.unseen,
        alpha=alpha,
        notes=_notes(plain, seen),
    )


def _as_model(rules: Sequence[Any]) -> Model:
    """Rules that each stand alone, as a model whose weights mean nothing."""
    if not rules:
        raise InputError("there is no rule to audit")
    if len(set(map(type, rules))) > 1:
        raise InputError("rules for classes and rules for a number need an audit each")
    columns = tuple(inputs_of(part for rule in rules for part in rule.conditions).values())
    fields: dict[str, Any] = {
        "columns": columns,
        "rules": tuple(replace(rule, weight=0.0) for rule in rules),
        "rows": 0,
        "named": any(column.name != f"x{column.position}" for column in columns),
        "correction": getattr(rules, "correction", "resample"),
    }
    if isinstance(rules[0], MeanRule):
        return RuleSum(**fields, default=(0.0,))
    if any(rule.probabilities for rule in rules):
        raise InputError(
            "a list's rule is forecast on the rows that reach it, so it cannot be audited alone:"
            " audit the model, or model.smaller(max_rules)"
        )
    classes = tuple(dict.fromkeys(rule.label for rule in rules))
    zeros = (0.0,) * len(classes)
    return RuleSet(**fields, classes=classes, default=zeros, base_rates=zeros)


def _coverage_p_values(model: Model, covered: Any, rows: Any) -> Numbers:
    """Two-sided: a rule that covers far more than was forecast is as telling as one that stops."""
    share = np.array([rule.forecast.coverage if rule.forecast else 0.0 for rule in model.rules])
    # The search chose the rule's edges on these rows, so they count for half.
    evidence = np.array([_rows_behind(rule, model) / 2 for rule in model.rules])
    slack = COVERAGE_SLACK * np.minimum(share, 1 - share)
    fewer = at_most(covered, rows, belief_from_rows(share - slack, evidence))
    more = at_most(rows - covered, rows, belief_from_rows(1 - share - slack, evidence))
    return np.where(_forecast(model.rules), np.minimum(2 * np.minimum(fewer, more), 1), np.nan)


def _rows_behind(rule: AnyRule, model: Model) -> float:
    return (
        rule.train.rows / rule.train.coverage if rule.train and rule.train.coverage else model.rows
    )


def _forecast(rules: Sequence[AnyRule]) -> Any:
    return np.array([rule.forecast is not None for rule in rules], dtype=np.bool_)


def _verdict(rule: AnyRule, alarming: bool, shown: bool, alarm: str) -> str:
    if rule.forecast is None:
        return "no forecast"
    if alarming:
        return alarm
    return "holds" if shown else "too few rows"


def _notes(model: Model, seen: Observed) -> tuple[str, ...]:
    notes = [*seen.groups.notes, *seen.notes]
    if not seen.labelled.any():
        notes.append("No row has a label, so only coverage is audited.")
    if model.correction == "none":
        notes.append(
            "The model holds uncorrected training figures in place of forecasts, so its rules can"
            " look degraded where nothing has changed."
        )
    if not _forecast(model.rules).all():
        notes.append("A rule with no forecast cannot raise an alarm: measure it first.")
    return tuple(notes)
