"""Numeric targets: R², size and speed beside LightGBM; forecasts; and shuffled targets.

It takes a folder of gzipped CSV tables whose last column is the number.
"""

import argparse
import time
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import r2_score, root_mean_squared_error
from sklearn.model_selection import cross_val_score

import rulecast as rc
from benchmarks.forecast import draw
from benchmarks.peers import for_lightgbm
from benchmarks.tables import load, markdown, name_of, table_paths

GENTLE = {
    "num_leaves": 8,
    "min_child_samples": 20,
    "colsample_bytree": 0.6,
    "learning_rate": 0.05,
    "n_estimators": 200,
}
LEARNERS = ("set", "high", "low")


def lightgbm(**options):
    from lightgbm import LGBMRegressor

    return LGBMRegressor(n_jobs=1, verbose=-1, **options)


def learn(learner, X, y):
    if learner != "set":
        return rc.find_rules(X, y, direction=learner), None
    model = rc.RuleSetRegressor().fit(X, y)
    return model.rules_, model


def cpu_seconds(work, *arguments):
    start = time.process_time()
    work(*arguments)
    return time.process_time() - start


def accuracy(tables, draws):
    """Trained on a random 60%, at most 2,000 rows. The speed is against LightGBM with 5 folds."""
    rows = []
    for name, X, y in tables:
        coded = for_lightgbm(X)
        for seed in range(draws):
            train, rest = draw(len(y), min(int(0.6 * len(y)), 2000), seed)
            model, row = rc.RuleSetRegressor(), {"table": name}
            ours = cpu_seconds(model.fit, X.iloc[train], y[train])
            row["R²"] = model.score(X.iloc[rest], y[rest])
            for peer, options in (("gentle LightGBM", GENTLE), ("default LightGBM", {})):
                fitted = lightgbm(**options).fit(coded.iloc[train], y[train])
                row[peer] = fitted.score(coded.iloc[rest], y[rest])
            theirs = cpu_seconds(cross_val_score, lightgbm(), coded.iloc[train], y[train])
            size = sum(rule.size for rule in model.rules_)
            rows.append(row | {"conditions": size, "CPU s": ours, "speed": theirs / ours})
    table = pd.DataFrame(rows).groupby("table").mean()
    speed = np.exp(np.log(table.speed).mean())
    overall = {**table.mean(), "conditions": table.conditions.median(), "speed": speed}
    table.loc["mean; median conditions"] = overall
    return table.reset_index()


def trials(tables, draws):
    for name, X, y in tables:
        for size, seed in ((size, seed) for size in (400, 2000) for seed in range(4 * draws)):
            if len(y) < 2.5 * size:  # The other rows would be too few to tell the truth.
                continue
            train, rest = draw(len(y), size, seed)
            X_rest, y_rest = X.iloc[rest], y[rest]
            for learner in LEARNERS:
                rules, model = learn(learner, X.iloc[train], y[train])
                common = {"table": name, "rows": size}
                for rule in rules:
                    if len(covered := y_rest[rule.covers(X_rest)]) >= 30:
                        truth, (low, high) = covered.mean(), rule.forecast.mean_interval
                        yield common | {
                            "figure": f"a rule's mean, {learner}",
                            "holds": low <= truth <= high,
                            "too low": truth > high,
                            "error": abs(rule.forecast.mean - truth) / y.std(),
                            "training's error": abs(rule.train.mean - truth) / y.std(),
                        }
                for figure, metric in (("r2", r2_score), ("rmse", root_mean_squared_error)):
                    if model:
                        truth = metric(y_rest, model.predict(X_rest))
                        low, high = getattr(model.forecast_, f"{figure}_interval")
                        verdict = {"holds": low <= truth <= high, "too low": truth > high}
                        yield common | {"figure": figure} | verdict


def forecasts(tables, draws):
    """The other rows are the truth. Errors are mean absolute, in the target's deviations."""
    results = pd.DataFrame(trials(tables, draws))
    summary = results.drop(columns="table").groupby(["figure", "rows"]).mean()
    by_table = results.groupby(["figure", "rows", "table"]).holds.mean().groupby(["figure", "rows"])
    summary["holds, worst table"], summary["best"] = by_table.min(), by_table.max()
    return summary.reset_index()


def shuffled(tables, draws):
    """The share of runs with no rule, on shuffled targets of 400 and 2,000 rows."""
    rows = []
    for _, X, y in tables:
        for size, seed in ((size, seed) for size in (400, 2000) for seed in range(4 * draws)):
            train, _ = draw(len(y), size, seed)
            numbers = np.random.default_rng(seed).permutation(y[train])
            rows += [(one, not learn(one, X.iloc[train], numbers)[0]) for one in LEARNERS]
    runs = pd.DataFrame(rows, columns=["learner", "none"]).groupby("learner", sort=False)["none"]
    return runs.agg(runs="size", **{"no rule": "mean"}).reset_index()


def main():
    parts = {part.__name__: part for part in (accuracy, forecasts, shuffled)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("parts", nargs="*", help=f"of {', '.join(parts)}; all by default")
    parser.add_argument("--draws", type=int, default=5)
    arguments = parser.parse_args()
    tables = [(name_of(path), *load(path)) for path in table_paths(arguments.folder)]
    rc.RuleSetRegressor().fit(*tables[0][1:])  # Compiles.
    for name in arguments.parts or parts:
        print(parts[name].__doc__, markdown(parts[name](tables, arguments.draws)), "", sep="\n\n")


if __name__ == "__main__":
    main()
