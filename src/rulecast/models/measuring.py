"""Figures for rules that a person wrote or edited, from labelled rows."""

from dataclasses import replace
from typing import Any

import numpy as np

from rulecast.errors import InputError
from rulecast.models.calibrating import calibrated
from rulecast.models.counting import count, firings
from rulecast.models.sources import is_path, model_of
from rulecast.models.surprise import belief_from_rows, interval
from rulecast.rules.model import Model
from rulecast.rules.parsing import read_rules
from rulecast.rules.rule import Figures, Forecast
from rulecast.table.files import read_table
from rulecast.table.frames import as_table
from rulecast.table.reading import Reading
from rulecast.table.schema import Table
from rulecast.table.target import labels_of, without


def measure(model: Any, X: Any, y: Any = None, *, reading: Reading | None = None) -> Model:
    """The model with a forecast for each rule that has none. Its predictions stay as they are.

    Probabilities that were not yet measured chances become so. `X` and `y` are as in `audit`. No
    search is allowed for, so the rows must be ones that played no part in choosing the rules.
    """
    plain = model_of(model)
    counts = count(plain, X, y, reading=reading)
    if not (labelled := int(counts.labelled.sum())):
        raise InputError("measuring rules needs labels: name the target column")
    rates = (counts.by_class[:-1] / labelled).tolist()
    rules, measured = list(plain.rules), []
    for index, rule in enumerate(plain.rules):
        rows, hits = int(counts.covered_labelled[0, index]), int(counts.hits[0, index])
        if rule.forecast is None and rows:
            low, high = interval(belief_from_rows(np.array(hits / rows), rows))
            precision = (hits + 0.5) / (rows + 1)
            coverage = float(counts.covered[0, index] / counts.rows[0])
            rules[index] = replace(
                rule,
                train=Figures(hits / rows, rows / labelled, rows),
                forecast=Forecast(precision, coverage, (float(low), float(high))),
                base_rate=rates[plain.classes.index(rule.label)],
            )
            measured.append(str(index + 1))
    notes = list(plain.notes)
    if measured:
        which = "All rules" if len(measured) == len(rules) else f"Rules {', '.join(measured)}"
        notes.append(
            f"{which}: measured on {labelled:,} rows. The forecast is too high if those rows"
            " helped to choose the rule."
        )
    if not plain.rows:
        plain = replace(plain, rows=labelled, base_rates=tuple(rates))
    target = y if isinstance(y, str) else plain.target
    plain = replace(plain, rules=tuple(rules), notes=tuple(notes), target=target)
    return plain if plain.calibrated else calibrated(plain, *firings(plain, X, y, reading))


def read_and_measure(
    text: Any,
    X: Any = None,
    y: Any = None,
    *,
    like: Any = None,
    reading: Reading | None = None,
    **options: Any,
) -> Model:
    """`read_rules`, then `measure` if there are labels. `X` may be a path, and `y` a name."""
    like = None if like is None else model_of(like)
    if X is None:
        if y is not None:
            raise InputError("labels need the data that they belong to")
        return read_rules(text, like=like, **options)
    table = read_table(X, reading=reading) if is_path(X) else as_table(X)
    if y is None and like and like.target in table.values:
        y = like.target
    features, labels = table, y
    if isinstance(y, str):
        labels = labels_of(_labelled(table, y), y)
        features = without(table, y)
    model = read_rules(text, features, labels, like=like, **options)
    return model if y is None else measure(model, X, y, reading=reading)


def _labelled(table: Table, name: str) -> Table:
    missing = table.values[name].missing if name in table.values else None
    return table if missing is None else table.take(~missing)
