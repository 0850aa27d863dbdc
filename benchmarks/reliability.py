"""Shuffled labels, `min_precision`, Harrell's bootstrap, and agreement across seeds."""

import argparse
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd

import rulecast as rc
from benchmarks.forecast import LEARNERS, SIZES, covers, draw, large_tables, learn
from benchmarks.tables import load, markdown, table_paths


def shuffled(folder):
    """20 shuffles of each table, cut to 2,000 rows."""
    rows = []
    for X, y in map(load, table_paths(folder)):
        for seed in range(20):
            train, _ = draw(len(y), 2000, seed)
            labels = np.random.default_rng(seed).permutation(y[train])
            rows += [
                {"learner": name, "empty": not learn(name, X.iloc[train], labels, seed)[0]}
                for name in LEARNERS
            ]
    shares = pd.DataFrame(rows).groupby("learner", sort=False)["empty"]
    return shares.agg(runs="size", **{"no rule": "mean"}).reset_index()


def precise(folder):
    """Rules returned under min_precision=0.8, on the draws of the forecast benchmark."""
    rows = []
    for _, X, y, _ in large_tables(folder):
        for size, seed in ((size, seed) for size in SIZES for seed in range(6)):
            train, rest = draw(len(y), size, seed)
            for name in LEARNERS[1:]:
                rules, _ = learn(name, X.iloc[train], y[train], seed, min_precision=0.8)
                for rule, covered in zip(rules, covers(name, rules, X.iloc[rest]), strict=True):
                    truth = np.mean(y[rest][covered] == rule.label)
                    rows.append({"learner": name, "reached": truth >= 0.8})
    shares = pd.DataFrame(rows).groupby("learner", sort=False)["reached"]
    return shares.agg(rules="size", **{"truly reach 0.8": "mean"}).reset_index()


def harrell(folder):
    """Training precision less its mean optimism over 20 refits on bootstrap samples."""

    def precision(rule, X, y):
        return np.mean(y[rule.covers(X)] == rule.label)

    rows = []
    for _, X, y, _ in large_tables(folder):
        for size, seed in ((size, seed) for size in SIZES for seed in range(3)):
            train, rest = draw(len(y), size, seed)
            X_train, y_train, X_rest = X.iloc[train], y[train], X.iloc[rest]
            if not (rules := rc.RuleSetClassifier().fit(X_train, y_train).rules_):
                continue
            gaps = []
            for again in np.random.default_rng(seed).integers(size, size=(20, size)):
                drawn = X_train.iloc[again], y_train[again]
                refit = rc.RuleSetClassifier().fit(*drawn, groups=False).rules_
                gaps += [one.train.precision - precision(one, X_train, y_train) for one in refit]
            for rule in rules:
                if rule.covers(X_rest).sum() >= 30:
                    truth = precision(rule, X_rest, y[rest])
                    corrected = rule.train.precision - np.mean(gaps)
                    rows.append((size, rule.forecast.precision - truth, corrected - truth))
    errors = pd.DataFrame(rows, columns=["rows", "forecast", "Harrell"]).groupby("rows")
    absolute = errors.agg(lambda values: values.abs().mean()).add_suffix(" error")
    return absolute.join(errors.mean().add_suffix(" bias")).reset_index()


def seeds(folder):
    """Five seeds on each table, cut to 5,000 rows. Rules match if they share 80% of their rows."""
    rows = []
    for X, y in map(load, table_paths(folder)):
        train, _ = draw(len(y), 5000, 0)
        X, y = X.iloc[train], y[train]
        for name in LEARNERS:
            fits = []
            for seed in range(5):
                rules, model = learn(name, X, y, random_state=seed)
                masks = np.array([rule.covers(X) for rule in rules], float).reshape(-1, len(y))
                fits.append((masks, model and model.predict(X)))
            for (first, predicted), (second, again) in combinations(fits, 2):
                both = first @ second.T
                overlap = both / (first.sum(axis=1)[:, None] + second.sum(axis=1) - both)
                matched = overlap.max(axis=1, initial=0) >= 0.8
                same = np.nan if predicted is None else np.mean(predicted == again)
                if len(matched):
                    rows.append((name, matched[:5].mean(), matched.mean(), same))
    columns = ["learner", "first five rules matched", "all rules matched", "same predictions"]
    return pd.DataFrame(rows, columns=columns).groupby("learner", sort=False).mean().reset_index()


def main():
    parts = {part.__name__: part for part in (shuffled, precise, harrell, seeds)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("parts", nargs="*", help=f"of {', '.join(parts)}; all by default")
    arguments = parser.parse_args()
    for name in arguments.parts or parts:
        print(parts[name].__doc__, markdown(parts[name](arguments.folder)), "", sep="\n\n")


if __name__ == "__main__":
    main()
