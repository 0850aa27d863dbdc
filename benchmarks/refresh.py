"""How many rules a refresh keeps with no drift, and how much of a new fit's gain it recovers.

python -m benchmarks.refresh DATA_FOLDER [REPEATS]
"""

import sys
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd

import rulecast as rc
from benchmarks.tables import load, markdown, name_of, table_paths

ROWS, TEST_ROWS = 1500, 5000  # For the first fit and for the refresh; or as many as are left.
LEAST_GAIN = 0.01  # Where a new fit gains less, there is nothing to recover.
LEARNERS = {
    "set": rc.RuleSetClassifier,
    "list": rc.RuleListClassifier,
    "policy": partial(rc.RuleListClassifier, alert_budget=0.15),
    "number": rc.RuleSetRegressor,
}


def drifted(kind, how, old, X, y, draw):
    """The outcomes after a new segment appears, or after the broadest rule loses its meaning."""
    changed = y.copy()
    if how == "a rule dies":
        fired = old.explain(X).fired
        covered = fired[:, np.abs(fired.mean(axis=0) - 0.3).argmin()]
        changed[covered] = draw.choice(y[~covered], covered.sum())
        return changed
    numbers = X.select_dtypes("number")
    column = numbers[draw.choice(numbers.columns[numbers.nunique() > 4])]
    covered = (column > column.quantile(0.85)).to_numpy()
    if kind == "number":
        return y + covered * 1.5 * y.std()
    rarest = old.classes_[np.argmin(old.model_.base_rates)]
    changed[covered & (draw.random(len(y)) < 0.9)] = rarest
    return changed


def score(kind, model, X, y):
    """Accuracy or R². For a policy, its recall, cut back by any excess over its budget."""
    if kind != "policy":
        return model.score(X, y)
    flagged = model.predict(X) == model.forecast_.label
    return flagged[y == model.forecast_.label].mean() * min(1, 0.15 / max(flagged.mean(), 1e-9))


def same_rules(old, new):
    """The share of the old rules that the new model has, word for word, with their weights."""
    return np.mean([str(rule) in map(str, new.rules_) for rule in old.rules_])


def trials(path, kinds, repeats, draw):
    X, y = load(path)
    if len(y) < 2 * ROWS + 1000 or not (X.select_dtypes("number").nunique() > 4).any():
        return
    for kind, _ in product(kinds, range(repeats)):
        if kind == "policy" and len(set(y)) > 2:
            continue
        first, second, test = np.split(draw.permutation(len(y)), [ROWS, 2 * ROWS])
        test, learner = test[:TEST_ROWS], partial(LEARNERS[kind], progress=False, time=False)
        if not (old := learner().fit(X.iloc[first], y[first])).rules_:
            continue
        case = {"table": name_of(path), "model": kind}
        for how, rows in {"new rows": second, "old and new": np.r_[first, second[:300]]}.items():
            models = rc.refresh(old, X.iloc[rows], y[rows]), learner().fit(X.iloc[rows], y[rows])
            kept, refit = (same_rules(old, model) for model in models)
            added = len(models[0].changes_.added)
            yield case | {"steady": how, "kept": kept, "added": added, "kept by a new fit": refit}
        for how in ("a new segment", "a rule dies"):
            now = drifted(kind, how, old, X, y, draw)
            given = X.iloc[second], now[second]
            new, refit = rc.refresh(old, *given), learner().fit(*given)
            stale, refreshed, fresh = (
                score(kind, one, X.iloc[test], now[test]) for one in (old, new, refit)
            )
            truth, (low, high) = new.score(X.iloc[test], now[test]), new.forecast_.interval
            yield case | {
                "drift": how,
                "refresh gains": refreshed - stale,
                "new fit gains": fresh - stale,
                "kept": same_rules(old, new),
                "forecast less truth": new.forecast_.value - truth
                if new.changes_.changed
                else None,
                "interval holds": low <= truth <= high if new.changes_.changed else None,
            }


def main(folder, repeats=2):
    draw, repeats = np.random.default_rng(0), int(repeats)
    classes = table_paths(folder) + table_paths(Path(folder, "weak-signal"))
    work = [(path, ["set", "list", "policy"]) for path in classes if name_of(path) != "letter"]
    work += [(path, ["number"]) for path in table_paths(Path(folder, "numeric"))]
    records = pd.DataFrame(one for job in work for one in trials(*job, repeats, draw))
    steady = records.groupby(["model", "steady"])[["kept", "added", "kept by a new fit"]].mean()
    print(markdown(steady.reset_index(), 2), end="\n\n")
    columns = ["refresh gains", "new fit gains", "kept", "forecast less truth", "interval holds"]
    records = records[records["new fit gains"] > LEAST_GAIN].astype(dict.fromkeys(columns, float))
    cases = records.groupby(["model", "drift"])
    drift = cases[columns].mean()
    drift.insert(2, "recovered", drift["refresh gains"] / drift["new fit gains"])
    drift.insert(0, "cases", cases.size())
    print(markdown(drift.reset_index()))


if __name__ == "__main__":
    main(*sys.argv[1:])
