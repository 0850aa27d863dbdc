"""How often an audit raises an alarm with no drift, and how often it finds a 15-point drop.

python -m benchmarks.audit DATA_FOLDER [REPEATS]
"""

import sys
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy.stats import binom

from benchmarks.tables import load, markdown, table_paths
from rulecast import RuleListClassifier, RuleSetClassifier
from rulecast.auditing.audit import audit
from rulecast.table.frames import as_table

TRAINING_ROWS = (150, 400, 1200, 3000)
AUDITED_ROWS = (500, 5000)  # Or as many as are left.
DROP = 0.15
BANDS = {"30 to 99": 30, "100 to 299": 100, "300 to 999": 300, "1,000 or more": 1000}


def naive_alarm(result):
    """A binomial test of each rule against its training precision, at 5%."""
    return any(
        binom.cdf(one.hits, one.labelled, one.rule.train.precision) < 0.05 for one in result.rules
    )


def dropped(model, table, y, result, draw):
    """Spoil a random rule's labels so that its precision falls by DROP, and audit again."""
    able = [one for one in result.rules if one.labelled >= 30 and one.precision > DROP]
    if not able:
        return {}
    one = able[draw.integers(len(able))]
    hits = model.fired(table)[:, one.number - 1] & (y == one.rule.label)
    spoiled = y.copy()
    other = next(label for label in model.classes if label != one.rule.label)
    spoiled[hits & (draw.random(len(y)) < DROP / one.precision)] = other
    verdict = audit(model, table, spoiled).rules[one.number - 1].verdict
    return {"covered": one.labelled, "found": verdict == "degraded"}


def trials(path, repeats):
    X, y = load(path)
    records, draw = [], np.random.default_rng(0)
    learners = (RuleSetClassifier, RuleListClassifier)
    for size, learner, _ in product(TRAINING_ROWS, learners, range(repeats * (len(y) >= 4000))):
        train, rest = np.split(draw.permutation(len(y)), [size])
        model = learner(n_jobs=1).fit(X.iloc[train], y[train]).model_
        for rows in (rest[:count] for count in AUDITED_ROWS if model.rules):
            table = as_table(X.iloc[rows], model.columns)
            result = audit(model, table, y[rows])
            records.append(
                {
                    "size": size,
                    "any alarm": result.alarm,
                    "by 12 periods": audit(model, table, y[rows], by=rows.argsort() % 12).alarm,
                    "without labels": audit(replace(model, target=None), table).alarm,
                    "against training precision": naive_alarm(result),
                    **dropped(model, table, y[rows], result, draw),
                }
            )
    return records


def main(folder, repeats=5):
    paths = table_paths(folder) + table_paths(Path(folder, "weak-signal"))
    found = Parallel(n_jobs=-1)(delayed(trials)(path, int(repeats)) for path in paths)
    records = pd.DataFrame([record for own in found for record in own])
    alarms = records.drop(columns=["size", "covered", "found"])
    groups = [*alarms.groupby(records["size"]), ("all", alarms)]
    rates = [{"training rows": size, "audits": len(own), **own.mean()} for size, own in groups]
    print(markdown(pd.DataFrame(rates)), end="\n\n")

    drops = records.dropna().astype({"found": bool})
    bands = pd.cut(drops["covered"], [*BANDS.values(), np.inf], right=False, labels=list(BANDS))
    power = drops.pivot_table("found", "size", bands, observed=True)
    print(markdown(power.rename_axis("training rows").reset_index(), digits=2))


if __name__ == "__main__":
    main(*sys.argv[1:])
