"""A learner fitted on some rows and measured on others."""

import math
from typing import Any

import numpy as np
from sklearn.model_selection import StratifiedKFold

from rulecast.errors import InputError
from rulecast.models.estimators import RuleListClassifier, RuleSetClassifier
from rulecast.studies.records import Record
from rulecast.studies.tables import Labelled

LEARNERS = {"set": RuleSetClassifier, "list": RuleListClassifier}


def fit(model: str, train: Labelled, **parameters: Any) -> Any:
    """A "set" or a "list" on one thread, with default parameters but for those given."""
    return LEARNERS[model](n_jobs=1, progress=False, **parameters).fit(train.X, train.y)


def measure(fitted: Any, test: Labelled) -> Record:
    """Errors in %, and size. Each rule's forecast counts by the held-out rows that it speaks of."""
    reached = np.ones(len(test.y), np.bool_)
    rows, surplus = 0, []  # For each rule: the hits that were forecast, less the real ones.
    theory = []  # The same, of the theory's own figure.
    for rule in fitted.rules_:
        covered = rule.covers(test.X) & reached
        if fitted.kind == "list":
            reached &= ~covered
        rows += int(covered.sum())
        hits = test.y[covered] == rule.label
        surplus.append(np.sum(rule.forecast.precision - hits))
        theory.append(
            math.nan if rule.theory_precision is None else np.sum(rule.theory_precision - hits)
        )
    scale = 100 / rows if rows else math.nan
    return {
        "error": 100 * float(np.mean(fitted.predict(test.X) != test.y)),
        "rules": len(fitted.rules_),
        "conditions": sum(rule.size for rule in fitted.rules_),
        "forecast_error": scale * float(np.abs(surplus).sum()),
        "forecast_bias": scale * float(np.sum(surplus)),
        "theory_error": scale * float(np.abs(theory).sum()),
        "theory_bias": scale * float(np.sum(theory)),
    }


def folds_of(table: Labelled, count: int, seed: int) -> list[tuple[Labelled, Labelled]]:
    """Stratified folds, as training and test parts."""
    if np.bincount(table.y).min() < count:
        raise InputError(f"the table {table.name!r} needs {count} rows of each class, one a fold")
    splitter = StratifiedKFold(count, shuffle=True, random_state=seed)
    return [
        (table.take(train), table.take(test)) for train, test in splitter.split(table.y, table.y)
    ]
