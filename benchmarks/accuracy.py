"""Accuracy, AUC, size and time of the learners, beside the peers in the folder's peers.csv.

Each figure is the mean over StratifiedKFold(5, shuffle=True, random_state=0), or its first fold
for a table of over 5,000 rows, on one thread.
"""

import argparse
import time
from pathlib import Path

import pandas as pd
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedKFold

import rulecast as rc
from benchmarks.tables import load, markdown, name_of, table_paths

AT_RIPPERS_SIZE = "set, at RIPPER's size"


def folds(y):
    splits = list(StratifiedKFold(5, shuffle=True, random_state=0).split(y, y))
    return splits[:1] if len(y) > 5000 else splits


def scores(model, X, y):
    chances = model.predict_proba(X)
    chances = chances[:, 1] if chances.shape[1] == 2 else chances
    return {
        "accuracy": model.score(X, y),
        "auc": roc_auc_score(y, chances, multi_class="ovr"),
        "n_conditions": sum(rule.size for rule in model.rules_),
    }


def measure(model, X, y):
    """The model's figures, and under "largest", those of the last model on its path."""
    rows, largest = [], []
    for train, test in folds(y):
        start = time.process_time()
        model.fit(X.iloc[train], y[train])
        seconds = time.process_time() - start
        labels = [rule.label for rule in model.rules_]
        most = max(map(labels.count, labels), default=0)
        rows.append(
            scores(model, X.iloc[test], y[test]) | {"per_class": most, "fit_cpu_s": seconds}
        )
        largest.append(scores(model.smaller(), X.iloc[test], y[test]))
    table, ends = pd.DataFrame(rows), pd.DataFrame(largest).mean().to_dict()
    return table.mean().to_dict() | {"per_class": table.per_class.max(), "largest": ends}


def run(folder, peers):
    ripper = peers[peers.peer == "ripper"].set_index("dataset").n_conditions
    paths = table_paths(folder)
    rc.RuleListClassifier().fit(*load(paths[-1]))  # Compiles.
    for path in paths:
        name, (X, y) = name_of(path), load(path)
        models = {"set": rc.RuleSetClassifier(), "list": rc.RuleListClassifier()}
        if name in ripper:
            models[AT_RIPPERS_SIZE] = rc.RuleSetClassifier(max_total_conditions=round(ripper[name]))
        for peer, model in models.items():
            found = measure(model, X, y)
            largest = found.pop("largest")
            yield {"dataset": name, "peer": peer, **found}
            if peer == "set":
                yield {"dataset": name, "peer": "set, largest on its path", **largest}


def summarise(results):
    return (
        results.groupby("peer")
        .agg(
            tables=("accuracy", "size"),
            accuracy=("accuracy", "mean"),
            AUC=("auc", "mean"),
            median_conditions=("n_conditions", "median"),
        )
        .sort_values("accuracy", ascending=False)
    )


def plot(summary, file):
    from matplotlib.figure import Figure

    figure = Figure(figsize=(7, 4.2), layout="constrained")
    axis = figure.subplots()
    for name, row in summary.iterrows():
        if pd.isna(row.median_conditions):
            axis.axhline(row.accuracy, color="0.6", linestyle=":")
            axis.text(8, row.accuracy, name, color="0.4", va="bottom", fontsize=8)
        elif row.accuracy > 0.75:
            ours = name.startswith(("set", "list"))
            colour = "C3" if ours else "C0"
            axis.plot(row.median_conditions, row.accuracy, "o", color=colour)
            text = f"rulecast {name}" if ours else name
            if row.tables < summary.tables.max():
                text += f" ({row.tables:.0f} tables)"
            place = {"xytext": (5, -3), "textcoords": "offset points"}
            axis.annotate(text, (row.median_conditions, row.accuracy), fontsize=8, **place)
    axis.set(xscale="log", xlim=(7, 12000), xlabel="Median conditions", ylabel="Mean accuracy")
    figure.savefig(file, dpi=110)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--plot", help="a PNG file for accuracy against conditions")
    arguments = parser.parse_args()
    file = arguments.folder / "peers.csv"
    empty = pd.DataFrame(columns=["dataset", "peer", "n_conditions"])
    peers = pd.read_csv(file) if file.exists() else empty
    ours = pd.DataFrame(run(arguments.folder, peers))
    results = pd.concat([ours, peers[peers.dataset.isin(ours.dataset)]]) if len(peers) else ours

    by_table = ours[ours.peer == "set"].set_index("dataset").drop(columns=["peer", "per_class"])
    by_table.columns = ["set", "AUC", "conditions", "CPU s"]
    by_table["conditions"] = by_table.conditions.round().astype(int)
    others = results.pivot(index="dataset", columns="peer", values="accuracy")
    by_table = by_table.join(others.filter(["list", "lightgbm", "random_forest", "tree_tuned"]))
    summary = summarise(results)
    print(markdown(by_table.reset_index()), markdown(summary.reset_index(), 4), sep="\n\n")
    print(f"\nMost rules for one class in a set: {ours[ours.peer == 'set'].per_class.max():.0f}")
    if arguments.plot:
        plot(summary, arguments.plot)


if __name__ == "__main__":
    main()
