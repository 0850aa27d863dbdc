"""How often an audit raises an alarm with no drift, and how often it sees and names a real one.

python -m benchmarks.audit DATA_FOLDER [REPEATS]
"""

import sys
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

import rulecast as rc
from benchmarks.tables import load, markdown, name_of, table_paths
from rulecast import RuleListClassifier, RuleSetClassifier
from rulecast.auditing.audit import audit_batch
from rulecast.counting.batch import Batch

TRAINING_ROWS, AUDITED_ROWS = (400, 3000), 2000
FALL, DROP = 0.05, 0.15  # In a model's accuracy, and in one rule's precision.
LEARNERS = {
    "set": RuleSetClassifier,
    "list": RuleListClassifier,
    "policy": partial(RuleListClassifier, alert_budget=0.1),
}


def audit(model, X, y=None, **options):
    """The search for a segment raises no alarm, so it is left out."""
    return audit_batch(model, Batch(X, y, **options))


def flipped(model, y, among, share, draw):
    """The labels, with this share of those `among` them changed to another class."""
    rows = draw.choice(np.flatnonzero(among), min(round(share * len(y)), among.sum()), False)
    codes = pd.Index(model.classes).get_indexer(y[rows]) + 1
    changed = y.copy()
    changed[rows] = np.array(model.classes, y.dtype)[codes % len(model.classes)]
    return changed


def drifts(model, fitted, X, y, draw):
    """Whether each kind of drift is seen, and is called by its name."""
    right, found = fitted.predict(X) == y, {}
    found["accuracy falls 5 points"] = audit(model, X, flipped(model, y, right, FALL, draw)).alarm
    steady = audit(model, X, y)
    if able := [one for one in steady.rules if one.labelled >= 100 and one.precision > DROP]:
        one = able[draw.integers(len(able))]
        covered = fitted.explain(X).fired[:, one.number - 1]
        spoiled = flipped(model, y, covered & (y == one.rule.label), DROP * covered.mean(), draw)
        verdict = audit(model, X, spoiled).rules[one.number - 1].verdict
        found["a rule falls 15 points"] = verdict in ("degraded", "level moved")
        found["called the level"] = verdict == "level moved"
    if len(model.classes) == 2:  # A season in which the commoner class is a third as frequent.
        kept = (y != model.classes[np.argmax(model.base_rates)]) | (draw.random(len(y)) < 1 / 3)
        found["a season is called decay"] = "degraded" in rc.audit(model, X[kept], y[kept]).verdicts
    return found


def on_table(path, repeats, draw):
    X, y = load(path)
    for size, kind, _ in product(TRAINING_ROWS, LEARNERS, range(repeats)):
        if len(y) < size + AUDITED_ROWS or (kind == "policy" and len(set(y)) > 2):
            continue
        train, new = np.split(draw.permutation(len(y))[: size + AUDITED_ROWS], [size])
        fit = partial(LEARNERS[kind](progress=False, time=False).fit, X.iloc[train], y[train])
        fitted, rows, labels = fit(), X.iloc[new], y[new]
        model = fitted.model_
        record = {
            "plain": audit(model, rows, labels).alarm,
            "12 periods": audit(model, rows, labels, by=new.argsort() % 12).alarm,
            "no labels": audit(model, rows).alarm,
            **(drifts(model, fitted, rows, labels, draw) if size == 3000 else {}),
        }
        # Weights that differ by class, as after undersampling, and from row to row.
        weights = draw.lognormal(0, 0.7, len(y)) * np.where(y == y[0], 5, 1)
        weighted = fit(sample_weight=weights[train]).model_
        record["weights"] = audit(weighted, rows, labels, weights=weights[new]).alarm
        yield {"table": name_of(path), "training rows": size, "model": kind, **record}


def dependent_rows(draw, clusters, size, dated):
    """Customers who have their own features and risk, or days that have their own risk."""
    own = np.repeat(np.arange(clusters), size)
    X = draw.normal(size=(len(own), 5))
    if not dated:
        X = 0.3 * X + draw.normal(size=(clusters, 5))[own]
    luck = draw.normal(0, 0.5 if dated else 2, clusters)[own]
    y = draw.random(len(X)) < expit(2 * (X[:, 0] > 0.5) + X[:, 1] - 1.5 + luck)
    X = pd.DataFrame(X.round(2)).add_prefix("x")
    return X.assign(day=np.datetime64("2024-01-01") + own) if dated else X.assign(customer=own), y


def on_dependent_rows(repeats, draw):
    for kind, _ in product(LEARNERS, range(5 * repeats)):
        learner, record = partial(LEARNERS[kind], progress=False), {"model": kind}
        size = int(draw.choice([5, 20, 50]))
        (X, y), new = (dependent_rows(draw, 3000 // size, size, False) for _ in range(2))
        model = learner().fit(X.drop(columns="customer"), y, groups=X["customer"]).model_
        record["groups"] = audit(model, *new).alarm
        record["groups not given"] = audit(model, new[0].drop(columns="customer"), new[1]).alarm
        (X, y), new = (dependent_rows(draw, days, 15, True) for days in (360, 180))
        record["days, by month"] = audit(learner(time="day").fit(X, y).model_, *new).alarm
        yield record


def shares(records, by, columns):
    groups = [*records.groupby(by), ("all", records)]
    lines = [
        {by: name, "audits": len(own), **own[columns].astype(float).mean()} for name, own in groups
    ]
    return markdown(pd.DataFrame(lines)) + "\n"


def main(folder, repeats=5):
    draw, repeats = np.random.default_rng(0), int(repeats)
    paths = [
        path for part in ("", "weak-signal", "rare") for path in table_paths(Path(folder, part))
    ]
    records = pd.DataFrame(one for path in paths for one in on_table(path, repeats, draw))
    steady = ["plain", "12 periods", "no labels", "weights"]
    print(shares(records, "model", steady))
    print(shares(records, "training rows", steady))
    dependent = pd.DataFrame(on_dependent_rows(repeats, draw))
    print(shares(dependent, "model", dependent.columns[1:]))
    drifted = [one for one in records.columns[3:] if one not in steady]
    print(shares(records[records["training rows"] == 3000], "model", drifted))


if __name__ == "__main__":
    main(*sys.argv[1:])
