"""An audit of a numeric target: its alarms with no drift, and how often it finds a real move.

python -m benchmarks.audit_numbers NUMERIC_FOLDER [REPEATS]
"""

import sys
from itertools import product

import numpy as np
import pandas as pd

from benchmarks.tables import load, markdown, table_paths
from rulecast import RuleSetRegressor, audit, find_rules

TRAINING_ROWS = (200, 1000)
AUDITED_ROWS = (200, 3000)  # Or as many as are left.
MOVE = 0.5  # In standard deviations of the rule's rows.
SKEWED = {
    "lognormal": lambda draw, rows: draw.lognormal(0, 1.5, rows),
    "Pareto": lambda draw, rows: draw.pareto(2, rows),
    "rare losses": lambda draw, rows: (draw.random(rows) < 0.05) * draw.lognormal(0, 1, rows),
}


def simulated(noise, draw, rows=10_000):
    X = pd.DataFrame(draw.random((rows, 6))).add_prefix("x")
    return X, noise(draw, rows) * (1 + 5 * (X.x0 > 0.7) + 3 * (X.x1 < 0.4)).to_numpy()


def trials(X, y, repeats, draw):
    for size, _ in product(TRAINING_ROWS, range(repeats)):
        train, rest = np.split(draw.permutation(len(y)), [size])
        model = RuleSetRegressor().fit(X.iloc[train], y[train])
        segments = find_rules(X.iloc[train], y[train], direction="high")
        for rows in (rest[:count] for count in AUDITED_ROWS if len(rest) >= 200 and model.rules_):
            table, target = X.iloc[rows], y[rows].astype(float)
            number = draw.integers(len(model.rules_))
            covered = model.rules_[number].covers(table)
            found = np.nan
            if covered.sum() >= 100:
                moved = target + covered * draw.choice([-MOVE, MOVE]) * target[covered].std()
                found = audit(model, table, moved).rules[number].verdict == "degraded"
            yield {
                "any alarm": audit(model, table, target).alarm,
                "by 12 periods": audit(model, table, target, by=rows.argsort() % 12).alarm,
                "segments": audit(segments, table, target).alarm if segments else np.nan,
                "move found": found,
            }


def main(folder, repeats=5):
    draw, lines = np.random.default_rng(0), []
    tables = {name: [simulated(noise, draw) for _ in range(4)] for name, noise in SKEWED.items()}
    for name, own in {"real tables": map(load, table_paths(folder)), **tables}.items():
        found = pd.DataFrame(one for X, y in own for one in trials(X, y, int(repeats), draw))
        lines.append({"target": name, "audits": len(found), **found.astype(float).mean()})
    print(markdown(pd.DataFrame(lines)))


if __name__ == "__main__":
    main(*sys.argv[1:])
