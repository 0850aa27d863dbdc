"""Policies on tables with a rare class, against a LightGBM score and against their own forecasts.

    python -m benchmarks.policy FOLDER [--draws 10] [--parts budget recall precision gain]

Each draw trains on a random half of a table, at most 5,000 rows, and tests on the rest. Since a
test set is noisy too, intervals are judged on *known truths*: the table's rows with labels drawn
afresh from a LightGBM model of the whole table, whose chances are then the truth.
"""

import argparse
import time
from functools import cache

import lightgbm
import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import cross_val_predict

import rulecast as rc
from benchmarks.tables import load, markdown, name_of, table_paths

BUDGETS = (0.02, 0.05, 0.2)
FIGURES = ("flagged", "precision", "recall", "specificity", "unflagged_rate", "gain", "auc")
LEARNERS = {"policy": rc.RuleListClassifier, "set": rc.RuleSetClassifier}
MOST_ROWS, MOST_TESTED = 5_000, 30_000


def reference():
    return lightgbm.LGBMClassifier(
        num_leaves=8,
        min_child_samples=40,
        colsample_bytree=0.6,
        learning_rate=0.03,
        n_estimators=150,
        n_jobs=1,
        verbose=-1,
    )


@cache
def table(path):
    """The rows, the same for LightGBM, the labels, and the chances that serve as a known truth."""
    X, y = load(path)
    coded = X.astype(dict.fromkeys(X.select_dtypes(exclude=["number", "bool"]), "category"))
    coded.columns, y = range(X.shape[1]), y == "yes"
    return X, coded, y, reference().fit(coded, y).predict_proba(coded)[:, 1]


def draws(folder, count):
    for path in table_paths(folder):
        rows = len(table(path)[2])
        for seed in range(count):
            random, size = np.random.default_rng(seed), min(MOST_ROWS, rows // 2)
            order = random.permutation(rows)
            yield path, order[:size], order[size : size + MOST_TESTED], random


def timed(work, *arguments, **options):
    start = time.process_time()
    return work(*arguments, **options), time.process_time() - start


def against_lightgbm(folder, count, aims):
    """On the real labels."""
    lines = []
    for path, train, test, _ in draws(folder, count):
        X, coded, y, _ = table(path)
        scores = reference().fit(coded.iloc[train], y[train]).predict_proba(coded.iloc[test])[:, 1]
        caught = np.cumsum(y[test][np.argsort(-scores)]) / y[test].sum()
        if len(lines) % (3 * len(aims)) == 0 or lines[-1]["table"] != name_of(path):
            seconds = timed(cross_val_predict, reference(), coded.iloc[train], y[train])[1]
        for name, limit in aims:
            model = rc.RuleListClassifier(label=True, max_total_conditions=12, **{name: limit})
            own_seconds = timed(model.fit, X.iloc[train], y[train])[1]
            flagged, stated = model.predict(X.iloc[test]), model.forecast_
            recall = flagged[y[test]].mean()
            line = {"table": name_of(path), "aim": f"{name}={limit}", "flagged": flagged.mean()}
            if name == "alert_budget":
                line["catch over LightGBM's"] = recall / caught[int(limit * len(test))]
                line["flagged over budget"] = flagged.mean() / limit
            if name == "min_recall":
                line["met on the test rows"] = recall >= limit
                needed = (np.searchsorted(caught, recall - 1e-9) + 1) / len(test)
                line["flagged over LightGBM's"] = flagged.mean() / needed
            line["forecast precision"] = stated.precision
            line["test precision"] = y[test][flagged].mean() if flagged.any() else None
            line["conditions"] = sum(len(rule.conditions) for rule in model.rules_)
            lines.append(line | {"speed-up": seconds / own_seconds})
    return pd.DataFrame(lines)


def truths(flagged, scores, chances, gains):
    """What a model does on rows whose chances are known."""
    hits, weights = chances @ flagged, np.concatenate([chances, 1 - chances])
    labels = np.arange(len(weights)) < len(chances)
    return {
        "flagged": flagged.mean(),
        "precision": hits / max(flagged.sum(), 1),
        "recall": hits / chances.sum(),
        "specificity": (1 - chances) @ ~flagged / (1 - chances).sum(),
        "unflagged_rate": (chances.sum() - hits) / max((~flagged).sum(), 1),
        "gain": np.mean(gains * flagged),
        "auc": roc_auc_score(labels, np.tile(scores, 2), sample_weight=weights),
    }


def against_truth(folder, count, aims, learner):
    """A line for each figure stated. The training rows are drawn from all, with replacement."""
    lines = []
    for path, train, _, random in draws(folder, count):
        X, _, _, chances = table(path)
        rows = random.integers(len(X), size=len(train))
        y = random.random(len(rows)) < chances[rows]
        # A case wins its stake, and a false alarm costs a fixed sum.
        numbers = X.select_dtypes("number")
        stakes = (
            0.2 + 1.6 * numbers[numbers.nunique().idxmax()].rank(pct=True).fillna(0.5).to_numpy()
        )
        cost = 1.5 * chances.mean()
        gains = chances * stakes - cost
        for name, limit in aims:
            options = {} if name in ("gain", "none") else {name: limit}
            per_row = {"gain": y * stakes[rows] - cost} if name == "gain" else {}
            options |= {"label": True} if name != "none" else {}
            model = LEARNERS[learner](**options).fit(X.iloc[rows], y, **per_row)
            truth = truths(model.predict(X), model.predict_proba(X)[:, 1], chances, gains)
            start = {"table": name_of(path), "aim": name if limit is None else f"{name}={limit}"}
            stated = model.forecast_
            for figure in FIGURES:
                if (ends := getattr(stated, f"{figure}_interval")) and ends[0] < ends[1]:
                    lines.append(
                        judged(start, figure, getattr(stated, figure), ends, truth[figure])
                    )
            if name == "min_recall":
                lines.append(start | {"figure": "aim met", "held": truth["recall"] >= limit})
            if name == "min_precision" and stated.flagged:
                lines.append(start | {"figure": "aim met", "held": truth["precision"] >= limit})
            if name == "gain":
                best = np.maximum(gains, 0).mean()
                lines.append(
                    start | {"figure": "gain, and the best", "stated": truth["gain"], "true": best}
                )
            if learner == "policy" and name != "none":
                for rule, fired in zip(
                    model.rules_, model.model_.fired(model._table(X)).T, strict=True
                ):
                    own, true = rule.forecast, chances[fired].mean()
                    lines.append(
                        judged(start, "a rule's precision", own.precision, own.interval, true)
                    )
    return pd.DataFrame(lines)


def judged(start, figure, value, ends, true):
    return start | {
        "figure": figure,
        "stated": value,
        "true": true,
        "held": ends[0] <= true <= ends[1],
    }


def summary(lines, by):
    groups = lines.astype({"held": float}).groupby(by, sort=False)
    result = groups.agg(
        count=("table", "size"),
        stated=("stated", "mean"),
        true=("true", "mean"),
        held=("held", "mean"),
    )
    return result.assign(ratio=result.stated / result.true).reset_index()


AIMS = {
    "budget": [("alert_budget", budget) for budget in BUDGETS],
    "recall": [("min_recall", 0.9)],
    "precision": [("min_precision", 0.15)],
    "gain": [("gain", None)],
    "none": [("none", None)],
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder")
    parser.add_argument("--draws", type=int, default=10)
    parser.add_argument("--parts", nargs="+", choices=AIMS, default=list(AIMS))
    parser.add_argument("--learners", nargs="*", choices=LEARNERS, default=list(LEARNERS))
    options = parser.parse_args()
    aims = [aim for part in options.parts for aim in AIMS[part]]
    if limits := [aim for aim in aims if aim[1]]:
        lines = against_lightgbm(options.folder, options.draws, limits)
        for by in ("aim", "table"):
            own = lines if by == "aim" else lines[lines.aim.str.startswith("alert")]
            own = own.astype(dict.fromkeys(own.columns[2:], float)).groupby(by, sort=False)
            result = own.mean(numeric_only=True).assign(**{"speed-up": own["speed-up"].median()})
            print(markdown(result.dropna(axis=1, how="all").reset_index()), end="\n\n", flush=True)
    for learner in options.learners:
        lines = against_truth(options.folder, options.draws, aims, learner)
        print(f"The {learner}, against known truths\n")
        for by in (["aim", "figure"], "figure"):
            print(markdown(summary(lines, by)), end="\n\n", flush=True)


if __name__ == "__main__":
    main()
