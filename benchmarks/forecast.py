"""How near the forecast comes to a rule's true precision.

From each table of 4,000 rows or more, draw 150, 400 and 1,200 training rows several times, and
take the other rows as the truth. Rules count if they cover at least 30 of those. The hold-out is
an extra 30% of the training size, Laplace-smoothed; its error is the mean over all that the other
rows make up. Smaller tables with a rare class join the
"rare class" rows only.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

import rulecast as rc
from benchmarks.tables import load, markdown, name_of, table_paths

SIZES = (150, 400, 1200)
LEARNERS = ("set", "list", "find_rules")
NOISE_COLUMNS = 200
FINDINGS = 4  # So many times the draws for `find_rules`, which gives few rules, of one class.


def large_tables(folder, least=4000):
    """Each as its name, its features, its labels, and whether it counts as having a rare class."""
    for path in table_paths(folder) + table_paths(Path(folder) / "weak-signal"):
        X, y = load(path)
        shares = pd.Series(y).value_counts(normalize=True)
        rare = path.parent.name == "weak-signal" or (len(shares) == 2 and shares.min() < 0.1)
        if len(y) >= least or (rare and len(y) >= 3000):
            yield name_of(path), X, y, rare


def draw(rows, size, seed):
    order = np.random.default_rng([seed, size]).permutation(rows)
    return order[:size], order[size:]


def learn(learner, X, y, seed=0, **options):
    """The rules, and the model if they make one. `find_rules` takes the classes in turn."""
    if learner == "find_rules":
        classes = np.unique(y)
        return rc.find_rules(X, y, label=classes[seed % len(classes)], **options), None
    model = (rc.RuleSetClassifier if learner == "set" else rc.RuleListClassifier)(**options)
    return model.fit(X, y).rules_, model


def covers(learner, rules, X):
    """The rows that each rule's figures speak of."""
    waiting = np.True_
    for rule in rules:
        covered = rule.covers(X) & waiting
        waiting = waiting & ~covered if learner == "list" else waiting
        yield covered


def trial(X, y, size, seed, learners=LEARNERS):
    train, rest = draw(len(y), size, seed)
    X_rest, y_rest, held = X.iloc[rest], y[rest], int(0.3 * size)
    starts = np.arange(0, len(rest), held)
    for learner in learners:
        rules, model = learn(learner, X.iloc[train], y[train], seed)
        common = {"learner": learner, "size": size}
        if model:
            truth, (low, high) = model.score(X_rest, y_rest), model.forecast_.interval
            error = model.forecast_.accuracy - truth
            yield common | {"of": "model", "error": error, "holds": low <= truth <= high}
        for rule, covered in zip(rules, covers(learner, rules, X_rest), strict=True):
            if covered.sum() >= 30:
                hits = covered & (y_rest == rule.label)
                truth, (low, high) = hits.sum() / covered.sum(), rule.forecast.precision_interval
                right, rows = (np.add.reduceat(one, starts, dtype=int) for one in (hits, covered))
                misses = ((right + 1) / (rows + 2) - truth)[: len(rest) // held]
                yield common | {
                    "of": "rule",
                    "truth": truth,
                    "error": rule.forecast.precision - truth,
                    "training": rule.train.precision - truth,
                    "hold_out": np.abs(misses).mean(),
                    "hold_out_bias": misses.mean(),
                    "holds": low <= truth <= high,
                    "coverage": rule.forecast.coverage - covered.mean(),
                    "small": rule.train.rows < 30,
                }


def table_trials(X, y, rare, draws):
    noise = np.random.default_rng(0).normal(size=(len(y), NOISE_COLUMNS))
    widened = pd.concat([X, pd.DataFrame(noise).add_prefix("noise_")], axis=1)
    facts = {"rare": rare, "large": len(y) >= 4000, "many": len(set(y)) > 10}
    return [
        row | facts | {"wide": table is widened}
        for table, count in ((X, draws), (widened, max(draws // 4, 1)))
        for size in SIZES
        for seed in range(FINDINGS * count)
        for row in trial(table, y, size, seed, LEARNERS if seed < count else ["find_rules"])
    ]


def by_size(rows, column, form):
    return " / ".join(format(value, form) for value in rows.groupby("size")[column].mean())


def rule_table(rules):
    plain = rules[~rules.wide]
    parts = {
        "all": plain[plain.large],
        "rare class": plain[plain.rare],
        "many classes": plain[plain.many],
        "200 noise columns": rules[rules.wide & rules.large],
        "under 30 rows": plain[plain.large & plain.small.astype(bool)],
    }
    for learner in LEARNERS:
        for name, part in parts.items():
            if len(rows := part[part.learner == learner]):
                error, training, held = rows[["error", "training", "hold_out"]].abs().mean()
                yield {
                    "learner": learner,
                    "tables": name,
                    "rules": len(rows),
                    "error": error,
                    "training's": training,
                    "hold-out's": held,
                    "÷ training's": f"{error / training:.2f}",
                    "÷ hold-out's": f"{error / held:.2f}",
                    "bias": by_size(rows, "error", "+.3f"),
                    "training's bias": by_size(rows, "training", "+.3f"),
                    "hold-out's bias": by_size(rows, "hold_out_bias", "+.3f"),
                    "interval holds": by_size(rows, "holds", ".0%"),
                }


def plot(rules, file):
    from matplotlib.figure import Figure

    figure = Figure(figsize=(8, 4.1), layout="constrained")
    rules = rules[~rules.wide & rules.large]
    titles = {"training": "Training precision", "error": "Forecast precision"}
    for axis, (column, title) in zip(figure.subplots(1, 2), titles.items(), strict=True):
        stated = rules.truth + rules[column]
        means = pd.DataFrame({"stated": stated, "truth": rules.truth}).groupby(stated // 0.1).mean()
        axis.plot(stated, rules.truth, ".", markersize=1.5, alpha=0.2)
        axis.plot([0, 1], [0, 1], color="0.3", linewidth=0.8)
        axis.plot(means.stated, means.truth, "o-", color="C3", markersize=3, label="Mean")
        axis.set(xlabel=title, ylabel="True precision", aspect=1)
        axis.legend(loc="upper left")
    figure.savefig(file, dpi=100)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--draws", type=int, default=20)
    parser.add_argument("--jobs", type=int, default=-1)
    parser.add_argument("--plot", help="a PNG file for stated against true precision")
    arguments = parser.parse_args()
    tables = large_tables(arguments.folder)
    work = (delayed(table_trials)(X, y, rare, arguments.draws) for _, X, y, rare in tables)
    results = pd.DataFrame([row for rows in Parallel(arguments.jobs)(work) for row in rows])
    results["holds"] = results.holds.astype(float)
    rules, models = results[results.of == "rule"], results[results.of == "model"]
    print(
        "Mean absolute errors; then, at", " / ".join(map(str, SIZES)), "rows, bias and intervals.\n"
    )
    print(markdown(pd.DataFrame(rule_table(rules))), "\n")
    whole = [
        {
            "learner": learner,
            "accuracy's bias": by_size(rows, "error", "+.3f"),
            "its interval holds": by_size(rows, "holds", ".0%"),
            "coverage's bias": by_size(rules[rules.learner == learner], "coverage", "+.4f"),
        }
        for learner, rows in models[~models.wide & models.large].groupby("learner", sort=False)
    ]
    print(markdown(pd.DataFrame(whole)))
    if arguments.plot:
        plot(rules, arguments.plot)


if __name__ == "__main__":
    main()
