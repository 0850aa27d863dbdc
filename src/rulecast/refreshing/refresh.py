"""Keep the rules that hold, retire those that do not, and add what surely gains."""

import numbers
from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import replace
from typing import TYPE_CHECKING, Any, cast

from rulecast.applying.sources import model_of
from rulecast.auditing.audit import audit_batch
from rulecast.auditing.findings import RuleAudit
from rulecast.auditing.result import Audit
from rulecast.counting.batch import Batch
from rulecast.counting.drawing import Drawn, draw
from rulecast.display.numbers import counted
from rulecast.errors import InputError
from rulecast.models.learning import FIXED, LEARNERS, plain_value
from rulecast.models.measuring import measure
from rulecast.models.options import Options
from rulecast.models.training import prepared
from rulecast.refreshing.all_rows import on_all_rows
from rulecast.refreshing.changes import Changes, changes_between
from rulecast.refreshing.forecasting import with_forecasts
from rulecast.refreshing.material import Material, gather
from rulecast.refreshing.mending import Mended, mend
from rulecast.refreshing.plans import Diagnosis, Revision
from rulecast.refreshing.policies import AIMS, is_policy, mend_policy, policy_settings
from rulecast.rules.inputs import inputs_of, on_columns
from rulecast.rules.intervals import share_interval
from rulecast.rules.lists import with_names
from rulecast.rules.model import Model
from rulecast.rules.rule import Rule
from rulecast.rules.spans import as_in_rules, with_spans
from rulecast.table.engines import is_lazy, is_spark, spooled
from rulecast.table.reading import Reading

if TYPE_CHECKING:
    from rulecast.models.estimators import Estimator

MOST_ROWS = 200_000  # On which a plan is chosen. The audit before, and the counts after, read all.
LEAST_ROWS = 100
USELESS_LIFT = (
    2.0  # A rule with no forecast is spent if its lift may be 1, and is surely below this.
)


def refresh(
    model: Any,
    X: Any,
    y: Any = None,
    *,
    pin: int | Iterable[int] = (),
    sample_weight: Any = None,
    groups: Any = None,
    gain: Any = None,
    reading: Reading | None = None,
    **settings: Any,
) -> "Estimator":
    """Bring a model up to date with as few changes as will do.

    Parameters
    ----------
    model : estimator or Model
        A fitted model, or rules that a person wrote. It is not changed.
    X : table, path or lazy frame
        The rows that the new model should suit: the newer ones, with or without the old.
    y : str or array-like, optional
        The target, as in `audit`.
    pin : int or list of int, optional
        The numbers, from 1, of rules to keep whatever the rows say.
    sample_weight, groups, gain : str or array-like, optional
        As in `fit`, and given as `y` is. By default, the model's own columns.
    reading : Reading, optional
        How to read a file.
    **settings
        Parameters of the estimator, such as `alert_budget` or `n_jobs`. By default, the model's.

    Returns
    -------
    estimator
        Fitted. Its `changes_` prints the difference, with the reasons, and lists the rules that
        are `kept`, `reweighted`, `retired` and `added`.
    """
    from rulecast.models.estimators import from_model  # The command does without scikit-learn.

    per_row = {"y": y, "sample_weight": sample_weight, "groups": groups, "gain": gain}
    by_name = all(isinstance(one, str | bool | None) for one in per_row.values())
    if by_name and is_lazy(X) and not is_spark(X):
        with spooled(X) as path:
            return refresh(model, path, pin=pin, reading=reading, **per_row, **settings)
    batch = Batch(X, y, False, reading=reading, weights=sample_weight, groups=groups, gain=gain)
    new, changes = refreshed(model_of(model), batch, pin, settings)
    estimator: Any = from_model(new)
    estimator.changes_ = changes
    return cast("Estimator", estimator)


def refreshed(
    old: Model, batch: Batch, pin: int | Iterable[int], settings: dict[str, Any]
) -> tuple[Model, Changes]:
    """What `refresh` does, on plain models."""
    pinned = _places(pin, len(old.rules))
    found = audit_batch(old, batch._replace(gain=False))
    if not found.labelled:
        raise InputError("a refresh needs labels: name the target column")
    start = old
    if not old.calibrated or not all(rule.forecast for rule in old.rules):
        start = measure(old, batch.X, batch.y, groups=False, time=False, reading=batch.reading)
    whole = draw(start, batch, MOST_ROWS, wide=True)
    drawn = whole.at_most(MOST_ROWS)
    rows = gather(start, drawn, settings)
    if batch.groups is False:
        rows = replace(rows, groups=False)
    diagnosis = _diagnosis(found, pinned, bool(settings.keys() & set(AIMS)))
    if rows.overspent_by(rows.model):
        diagnosis = diagnosis._replace(drifted=True, overspent=True)
    revision, pockets = Revision(old, tuple(range(len(old.rules)))), 0
    if found.labelled >= LEAST_ROWS:
        if is_policy(rows.model, rows.parameters):
            rows = _with_implied_aim(rows)
        mended, new = _revised(rows, whole, diagnosis)
        if new:
            model = _finished(new.model, rows, drawn, settings | {"refreshed": bool(mended.reruns)})
            pockets = len(new.origins) - len(mended.revision.origins)
            revision = new._replace(model=model)
    changes = changes_between(old, revision, found, diagnosis, pockets)
    return revision.model if changes.changed else start, changes


def _places(pin: int | Iterable[int], count: int) -> frozenset[int]:
    listed = list(pin) if isinstance(pin, Iterable) else [pin]
    for one in listed:
        if not isinstance(one, numbers.Integral) or not 1 <= int(one) <= count:
            raise InputError(f"cannot pin {one!r}: give a rule's number, from 1 to {count}")
    return frozenset(int(one) - 1 for one in listed)


def _diagnosis(found: Audit, pinned: frozenset[int], new_aim: bool) -> Diagnosis:
    def places(rules: Iterable[RuleAudit]) -> frozenset[int]:
        return frozenset(one.number - 1 for one in rules)

    spent = places(filter(_is_spent, found.rules))
    degraded = spent | places(one for one in found.rules if one.verdict == "degraded")
    swayed = places(one for one in found.rules if one.verdict == "level moved")
    broken = "degraded" in found.verdicts or bool(spent) or new_aim
    return Diagnosis(found.alarm or broken, broken, pinned, degraded, spent, swayed)


def _is_spent(seen: RuleAudit) -> bool:
    rule, value, base = seen.rule, seen.value or 0.0, seen.base or 0.0
    if seen.coverage_verdict == "shifted" and not seen.covered:
        return True
    if not isinstance(rule, Rule):
        return False
    if rule.forecast:
        halfway = (rule.forecast.value + base) / 2
        return seen.verdict == "degraded" and (value < halfway) == ((rule.weight or 0) >= 0)
    if (rule.weight or 0) < 0:
        return False
    low, high = share_interval(value, seen.labelled)
    return low <= base < 0.5 and high / USELESS_LIFT < base * (1 - high) / (1 - base)


def _with_implied_aim(rows: Material) -> Material:
    model: Any = rows.model
    implied = policy_settings(model, rows.parameters, rows.gains is not None)
    return replace(rows, parameters=rows.parameters | implied | {"correction": "resample"})


def _mended(rows: Material, diagnosis: Diagnosis) -> Mended:
    """With its forecasts."""
    model, policy = rows.model, is_policy(rows.model, rows.parameters)
    options, read_target = (
        Options(**rows.parameters, **FIXED.get(model.kind, {})),
        LEARNERS[model.kind][1],
    )
    given = rows.table, rows.y, rows.weights, rows.groups, options, read_target
    with prepared(*given, options.min_precision is not None, gain=rows.gains) as task:
        mended = (mend_policy if policy else mend)(rows, task, diagnosis)
        new = mended.revision.model
        if mended.reruns:
            new = with_forecasts(mended, rows, task)
            new = replace(new, columns=task.columns, dependence=task.dependence, notes=task.notes)
    return mended._replace(revision=mended.revision._replace(model=new))


def _revised(rows: Material, whole: Drawn, diagnosis: Diagnosis) -> tuple[Mended, Revision | None]:
    """The plan, and the model that it leads to with its number of rows, if anything changes."""
    with ExitStack() as stack:
        task, notes = None, list[str]()
        if whole.rows > MOST_ROWS:
            from rulecast.refreshing.sampling import sampled  # It needs Arrow.

            try:
                rows, task = stack.enter_context(sampled(rows, whole, MOST_ROWS))
                notes = [
                    f"The plan was chosen and forecast on a sample of {rows.table.rows:,} rows."
                ]
            except InputError as error:
                notes = [f"Only the audit read all {whole.rows:,} rows, since {error}."]
        mended = _mended(rows, diagnosis)
        model, changed = mended.revision.model, diagnosis.drifted or not mended.least
        model = replace(model, rows=rows.table.rows, notes=(*model.notes, *notes))
        revision = mended.revision._replace(model=model)
        if task:
            return mended, on_all_rows(revision, rows, task, changed)
        return mended, revision if changed else None


def _finished(new: Model, rows: Material, drawn: Drawn, settings: dict[str, Any]) -> Model:
    """With all that a fit records of its rows and its settings."""
    old = rows.model
    names = {field: getattr(one, "name", one) for field, one in drawn.batch.given.items()}
    names = {field: one for field, one in names.items() if isinstance(one, str)}
    # The ranges by which later rows are judged are now those of these rows.
    inputs = inputs_of(part for rule in new.rules for part in rule.conditions)
    bare = {name: replace(column, span=None) for name, column in inputs.items()}
    conditions = with_names([on_columns(rule.conditions, bare) for rule in new.rules])
    rules = [replace(rule, conditions=own) for rule, own in zip(new.rules, conditions, strict=True)]
    rules = with_spans(rules, rows.table)
    dependence = new.dependence
    if dependence.groups and "groups" in names:
        dependence = replace(dependence, groups_column=names["groups"])
    aims = {name: rows.parameters[name] for name in ("label", *AIMS) if name in rows.parameters}
    note = (
        f"Refreshed on {counted(new.rows, 'row')}. The figures of a kept rule flatter it"
        " a little if some of those rows helped to choose it."
    )
    return replace(
        new,
        rules=tuple(rules),
        columns=as_in_rules(new.columns, rules),
        named=old.named,
        target=names.get("y", old.target),
        parameters=old.parameters
        | {key: plain_value(one) for key, one in (aims | settings).items()},
        notes=(*(one for one in new.notes if "the baseline" not in one), note),
        dependence=dependence,
        weighted=bool(rows.weights.min() < rows.weights.max()),
        weights_column=names.get("weights"),
        gain_column=names.get("gain"),
        **({} if old.classes else {"notation": old.notation}),  # type: ignore[attr-defined]
    )
