"""Refit the constants of search/forecast.py, on other draws than benchmarks.forecast judges by.

All but `spread` minimise the forecast's absolute error, with each learner on each table counting
alike. `spread` is then the least at which 90% of each learner's intervals hold.
"""

import argparse
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
from scipy.optimize import minimize

from benchmarks.forecast import LEARNERS, SIZES, covers, draw, large_tables, learn
from benchmarks.tables import markdown
from rulecast.search.forecast import FITTED, Constants, forecast_rules
from rulecast.table.frames import as_table

FIRST_SEED = 1000


def fits(folder, draws):
    """For each fit: what its forecast was given, and the truth about its rules."""
    for name, X, y, _ in large_tables(folder):
        table = as_table(X)
        for size, seed in ((size, FIRST_SEED + k) for size in SIZES for k in range(draws)):
            train, rest = draw(len(y), size, seed)
            new, y_new = table.take(rest), y[rest]
            for learner in LEARNERS:
                with patch(
                    "rulecast.search.corrections.forecast_rules", wraps=forecast_rules
                ) as spy:
                    rules, _ = learn(learner, table.take(train), y[train], seed)
                if not rules:
                    continue
                given = spy.call_args_list[0].args
                target, trials = given
                places = {
                    wording(one, target.names[one.label]): place
                    for place, one in enumerate(trials.tallies)
                }
                pairs = zip(rules, covers(learner, rules, new), strict=True)
                cell = learner, name, size
                truths = [
                    (*cell, places[wording(rule, rule.label)], np.mean(y_new[rows] == rule.label))
                    for rule, rows in pairs
                    if rows.sum() >= 30
                ]
                yield given, truths


def wording(rule, label):
    return label, *map(str, rule.conditions)


def judged(records, constants):
    rows = []
    for given, truths in records:
        forecasts = forecast_rules(*given, constants)
        for *cell, place, truth in truths:
            value, (low, high), _ = forecasts[place][0]
            rows.append((*cell, abs(value - truth), low <= truth <= high))
    return pd.DataFrame(rows, columns=["learner", "table", "size", "error", "holds"])


def log_error(results):
    return np.log(results.groupby(["learner", "table"]).error.mean()).mean()


def refit(records):
    def loss(logarithms):
        return log_error(judged(records, Constants(*np.exp(logarithms))))

    options = {"xatol": 0.05, "fatol": 1e-4, "maxfev": 150}
    start = np.log(FITTED[:-1])
    options["initial_simplex"] = np.vstack([start, start + 0.4 * np.eye(len(start))])
    best = Constants(*np.exp(minimize(loss, start, method="Nelder-Mead", options=options).x))
    for spread in np.arange(1, 3, 0.05):
        best = best._replace(spread=spread)
        if judged(records, best).groupby("learner").holds.mean().min() >= 0.9:
            break
    return best


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--draws", type=int, default=12)
    arguments = parser.parse_args()
    records, rows = list(fits(arguments.folder, arguments.draws)), []
    for name, constants in (("in use", FITTED), ("refitted", refit(records))):
        results = judged(records, constants)
        figures = {"error": np.exp(log_error(results)), "holds": results.holds.mean()}
        rows.append({"constants": name, **constants._asdict(), **figures})
    print(markdown(pd.DataFrame(rows), 4))


if __name__ == "__main__":
    main()
