"""Do a model's rules hold on newer data as was forecast?"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, cast

from rulecast.applying.sources import model_of
from rulecast.auditing.checks import Checks, check_classes, check_numbers
from rulecast.auditing.result import Audit
from rulecast.auditing.segments import worst_segment
from rulecast.auditing.verdicts import Judge
from rulecast.counting.batch import Batch
from rulecast.counting.periods import Every, TooManyError
from rulecast.display.names import quote
from rulecast.errors import InputError
from rulecast.rules.flagging import flagged_classes
from rulecast.rules.inputs import inputs_of
from rulecast.rules.model import ClassModel, Model
from rulecast.rules.rule import MeanRule
from rulecast.rules.rule_set import RuleSet
from rulecast.rules.rule_sum import RuleSum
from rulecast.table.reading import Reading
from rulecast.table.schema import Label

MOST_LEVELS = 5  # Of more classes, only the base rates that have moved are shown.


def audit(
    model: Any,
    X: Any,
    y: Any = None,
    *,
    by: Any = None,
    every: Every = "month",
    sample_weight: Any = None,
    groups: Any = None,
    alpha: float = 0.05,
    tolerance: float = 0.0,
    reading: Reading | None = None,
) -> Audit:
    """Test a model, each of its rules, and the rows that no rule covers against their forecasts.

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
        Periods or groups to audit each on its own as well, given as `y` is. By default, the model's
        time column. False for none.
    every : {"day", "week", "month", "quarter", "year"}, default="month"
        How dates in `by` are grouped.
    sample_weight, groups : str or array-like, optional
        As in `fit`, and given as `y` is. By default, the model's own columns. False for none.
    alpha : float, default=0.05
        The chance of any false alarm in the whole audit.
    tolerance : float, default=0.0
        How far a precision, accuracy or recall may fall, or by what share of itself a mean or an
        RMSE may move, before that counts as a failure.
    reading : Reading, optional
        How to read a file.

    Returns
    -------
    Audit
        It prints as a table. `alarm` says whether any forecast has failed, `tested` whether
        there were rows enough to tell, and `segment` where the new errors lie.
    """
    loose = (
        isinstance(model, Sequence)
        and not isinstance(model, str)
        and not getattr(model, "model", None)
    )
    plain = _as_model(model) if loose else model_of(model)
    batch = Batch(X, y, by, every, reading, sample_weight, groups)
    found = audit_batch(plain, batch, alpha, tolerance, loose)
    return found if loose else with_segment(plain, batch, found)


def audit_batch(
    model: Model, batch: Batch, alpha: float = 0.05, tolerance: float = 0.0, loose: bool = False
) -> Audit:
    """An audit with no search for a segment. `loose` rules each stand alone."""
    if not 0 < alpha < 1 or not 0 <= tolerance < 1:
        raise InputError("alpha must lie between 0 and 1, and tolerance be at least 0 and below 1")

    def checked(batch: Batch) -> Checks:
        if isinstance(model, ClassModel):
            return check_classes(model, batch, tolerance, loose)
        return check_numbers(cast(RuleSum, model), batch, tolerance, loose)

    try:
        checks = checked(batch._replace(by=True) if batch.by is None else batch)
    except TooManyError:
        if batch.by is not None:
            raise
        checks = checked(batch)  # The model's time is a number of too many values.
    judge, levels = Judge(checks, alpha), _levels_shown(model, loose)
    names = ["all", *checks.counts.period_names]
    whole, *periods = (judge.period(at, name, levels) for at, name in enumerate(names))
    return Audit(
        **vars(whole),
        periods=tuple(periods),
        forecast=model.forecast,
        unseen=checks.counts.groups.unseen,
        alpha=alpha,
        notes=_notes(model, batch, checks),
    )


def with_segment(model: Model, batch: Batch, found: Audit) -> Audit:
    """Where outcomes have failed their forecast, over all rows or in some periods, say where."""
    failed = [
        period
        for period in (found, *found.failed_periods)
        if {"degraded", "level moved"} & set(period.verdicts)
    ]
    if not failed or not model.calibrated:
        return found
    periods = tuple(one.name for one in failed if one is not found)
    if 2 * len(periods) > len(found.periods) and failed[0] is found:
        periods = ()
    if periods and batch.by is None:
        batch = batch._replace(by=True)
    segment = worst_segment(model, batch, periods)
    if segment and segment.local:  # What looked like a season lies in one segment.
        blamed = tuple(one.with_no_excuse() for one in found.periods)
        found = replace(found.with_no_excuse(), periods=blamed)
    return replace(found, segment=segment)


def _levels_shown(model: Model, loose: bool) -> Sequence[Label | None]:
    if not isinstance(model, ClassModel):
        return [None]
    if len(model.classes) == 2 and not loose:
        label = model.forecast.label if model.forecast else None
        return flagged_classes(model, label)
    return model.classes if len(model.classes) <= MOST_LEVELS else ()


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


def _notes(model: Model, asked: Batch, checks: Checks) -> tuple[str, ...]:
    counts, batch = checks.counts, checks.counts.groups.batch
    notes = [*counts.groups.notes, *checks.notes]
    for given, sentence in (
        (batch.weights, "The rows are weighted by {}."),
        (batch.groups, "Rows that share {} are taken to be alike."),
    ):
        notes += [sentence.format(quote(given))] if isinstance(given, str) else []
    if model.weighted and batch.weights is None and asked.weights is None:
        column = f" {quote(model.weights_column)}" if model.weights_column else ""
        notes.append(
            f"The forecasts are for weighted rows, and these have no weights{column}, so each"
            " counts once. If they need any, give sample_weight (--weight)."
        )
    if counts.repeats > 1 and counts.groups.clusters is None:
        notes.append(
            f"The training rows came in groups of about {counts.repeats:.3g}, and these are taken"
            " to do so too. For a sharper test, give groups (--groups), or groups=False"
            " (--no-groups)."
        )
    if counts.groups.timeless:
        notes.append(
            f"The forecasts are for all of {quote(getattr(batch.by, 'name', batch.by))} together,"
            " so each of its values is shown, and not tested."
        )
    if not counts.labelled.any():
        notes.append("No row has a label, so only coverage is audited.")
    if model.correction == "none":
        notes.append(
            "The model holds uncorrected training figures in place of forecasts, so its rules can"
            " look degraded where nothing has changed."
        )
    if not all(rule.forecast for rule in model.rules):
        notes.append("A rule with no forecast cannot raise an alarm: measure it first.")
    return tuple(notes)
