"""Figures for rules that a person wrote or edited, from labelled rows."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, cast

from rulecast.applying.sources import is_path, is_spark, model_of
from rulecast.counting.batch import Batch
from rulecast.counting.beliefs import belief_from_rows, interval
from rulecast.counting.counts import ALL, ClassCounts, NumberCounts
from rulecast.counting.firings import amounts_by_firing, classes_by_firing
from rulecast.errors import InputError
from rulecast.models.calibrating import calibrated, weighted
from rulecast.parse.reader import mention_test, read_rules
from rulecast.rules.intervals import mean_interval
from rulecast.rules.model import ClassModel, Model
from rulecast.rules.rule import Figures, Forecast, MeanFigures, MeanForecast
from rulecast.rules.rule_sum import RuleSum
from rulecast.rules.scorecard import Scorecard
from rulecast.table.files import read_table
from rulecast.table.frames import as_table
from rulecast.table.reading import Reading
from rulecast.table.schema import Table
from rulecast.table.target import labels_of, notation_of, without

_NO_LABELS = "measuring rules needs labels: name the target column"


def measure(
    model: Any,
    X: Any,
    y: Any = None,
    *,
    groups: Any = None,
    time: Any = None,
    reading: Reading | None = None,
) -> Model:
    """Give figures and true probabilities to rules that a person wrote or edited.

    The predictions stay as they were written. No search is allowed for, so the rows must be ones
    that played no part in choosing the rules.

    Parameters
    ----------
    model : estimator or Model
        Usually the result of `read_rules`.
    X : table, path or Spark DataFrame
        The rows to measure on.
    y : str or array-like, optional
        The target, as in `audit`.
    groups : str, array-like or False, optional
        As in `RuleSetClassifier.fit`, or a column's name. The intervals allow for them.
    time : str or False, optional
        As in `RuleSetClassifier`. A file is read whole to look for groups and time, unless both
        are False. The rows of a Spark DataFrame are taken as independent.
    reading : Reading, optional
        How to read a file.

    Returns
    -------
    Model
        With a forecast for each rule that had none, and measured probabilities.
    """
    given, batch = model_of(model), Batch(X, y, reading=reading)
    plain = measured_on(given, batch)
    fresh = [
        at for at, rule in enumerate(given.rules) if not rule.forecast and plain.rules[at].forecast
    ]
    risks = isinstance(given, Scorecard) and not given.calibrated
    if (fresh or risks) and not (groups is False and time is False):
        plain = _on_dependent_rows(plain, fresh, risks, batch, groups, time)
    return replace(plain, target=y) if isinstance(y, str) else plain


def measured_on(model: Model, batch: Batch) -> Model:
    """As `measure`, with no look for groups or time."""
    if isinstance(model, ClassModel):
        return _measured_classes(model, batch)
    return _measured_number(cast(RuleSum, model), batch)


def _on_dependent_rows(
    model: Model, fresh: list[int], risks: bool, batch: Batch, groups: Any, time: Any
) -> Model:
    from rulecast.models.dependent import allowing_for_dependence  # It brings in Numba.

    X, asked = batch.X, any(one is not None and one is not False for one in (groups, time))
    if is_spark(X):
        if asked:
            raise InputError("groups and time need a file or a table in memory, and not Spark")
        return model
    try:
        named = [one for one in (batch.y, groups, time) if isinstance(one, str)]
        kept = [*named, *(one.name for one in model.used_columns)]
        X = read_table(X, reading=batch.reading, kept=kept) if is_path(X) else X
        return allowing_for_dependence(model, fresh, risks, X, batch.y, groups, time)
    except InputError as error:  # Such as a column that no rule uses, and that cannot be read.
        if asked:
            raise
        return replace(model, notes=(*model.notes, f"The rows were taken as independent: {error}."))


def _measured_classes(model: ClassModel, batch: Batch) -> Model:
    counts = ClassCounts(model, batch)
    if not (labelled := int(counts.labelled[0])):
        raise InputError(_NO_LABELS)
    rates = [float(counts.rate(ALL, code).value[0]) for code in range(len(model.classes))]
    rules = list(model.rules)
    for cover, (rule, code) in enumerate(zip(model.rules, model.rule_codes, strict=True), 1):
        if rule.forecast is None and (seen := counts.rate(cover, code).whole()).rows:
            low, high = map(float, interval(belief_from_rows(seen.value, seen.evidence)))
            smoothed = (seen.value * seen.evidence + 0.5) / (seen.evidence + 1)
            share = seen.weight / counts.rate(ALL, code).whole().weight
            rules[cover - 1] = replace(
                rule,
                train=Figures(seen.value, share, int(seen.rows)),
                forecast=Forecast(smoothed, counts.coverage(cover).whole().value, (low, high)),
                base_rate=rates[code],
            )
    if not model.rows:
        model = replace(model, rows=labelled, base_rates=tuple(rates))
    model = replace(model, rules=tuple(rules), notes=_noted(model, rules, labelled))
    return model if model.calibrated else calibrated(model, *classes_by_firing(model, batch))


def _measured_number(model: RuleSum, batch: Batch) -> Model:
    # The first pass finds the means, and the second the moments about them.
    centres = [0.0] * (1 + len(model.rules))
    for _ in range(2):
        counts = NumberCounts(model, batch, [*centres, 0.0], highest=3)
        means = [counts.mean(cover).whole() for cover in range(len(centres))]
        centres = [one.value if one.rows else 0.0 for one in means]
    if not (labelled := int((overall := means[ALL]).rows)):
        raise InputError(_NO_LABELS)
    rules = list(model.rules)
    for cover, (rule, seen) in enumerate(zip(model.rules, means[1:], strict=True), 1):
        if rule.forecast is None and seen.rows > 1:  # One row shows no spread.
            moments = seen.value, seen.variance, counts.third_moment(cover), seen.evidence
            low, high = map(float, mean_interval(*moments))
            coverage = counts.coverage(cover).whole().value
            rules[cover - 1] = replace(
                rule,
                train=MeanFigures(seen.value, seen.weight / overall.weight, int(seen.rows)),
                forecast=MeanForecast(seen.value, coverage, (low, high)),
                base_mean=overall.value,
            )
    if not model.rows:
        model = replace(model, rows=labelled, mean=overall.value, deviation=overall.variance**0.5)
    model = replace(model, rules=tuple(rules), notes=_noted(model, rules, labelled))
    return model if model.calibrated else weighted(model, *amounts_by_firing(model, batch))


def _noted(model: Model, rules: Sequence[object], labelled: int) -> tuple[str, ...]:
    """The model's notes, and one that names the rules that have just been measured."""
    new = [str(at + 1) for at, rule in enumerate(rules) if rule is not model.rules[at]]
    which = "All rules" if len(new) == len(rules) else f"Rules {', '.join(new)}"
    note = (
        f"{which}: measured on {labelled:,} rows. The forecast flatters a rule if those rows"
        " helped to choose it."
    )
    return (*model.notes, note) if new else model.notes


def read_and_measure(
    text: Any,
    X: Any = None,
    y: Any = None,
    *,
    like: Any = None,
    groups: Any = None,
    time: Any = None,
    reading: Reading | None = None,
    **options: Any,
) -> Model:
    """`read_rules`, then `measure` if there are labels. `X` may be a path, and `y` a name."""
    like = None if like is None else model_of(like)
    if X is None:
        if y is not None:
            raise InputError("labels need the data that they belong to")
        return read_rules(text, like=like, **options)
    if is_path(X):
        mentions, named = mention_test(text), (y, groups, time, like and like.target)
        X = read_table(X, reading=reading, kept=lambda name: name in named or mentions(name))
    table = as_table(X)
    if y is None and like and like.target in table.values:
        y = like.target
    features, labels = table, y
    if isinstance(y, str):
        labels = labels_of(_labelled(table, y), y)
        features = without(table, y)
    model = read_rules(text, features, labels, like=like, **options)
    if isinstance(y, str) and isinstance(model, RuleSum) and not like:
        model = replace(model, notation=notation_of(table, y))
    return model if y is None else measure(model, X, y, groups=groups, time=time)


def _labelled(table: Table, name: str) -> Table:
    missing = table.values[name].missing if name in table.values else None
    return table if missing is None else table.take(~missing)
