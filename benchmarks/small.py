"""Small models: accuracy and AUC at 3, 7 and 15 conditions, on a folder's two-class tables.

The folds are those of `benchmarks.accuracy`. The peers' figures come from its small-peers.csv.
"""

import argparse
from pathlib import Path

import pandas as pd

import rulecast as rc
from benchmarks.accuracy import measure
from benchmarks.tables import load, markdown, name_of, table_paths

BUDGETS = 3, 7, 15
LEARNERS = {"set": rc.RuleSetClassifier, "list": rc.RuleListClassifier}


def run(folder, learners):
    for path in table_paths(folder):
        X, y = load(path)
        for budget in BUDGETS if len(set(y)) == 2 else ():
            for name in learners:
                found = measure(LEARNERS[name](max_total_conditions=budget), X, y)
                yield {"dataset": name_of(path), "peer": name, "budget": budget, **found}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--learners", nargs="+", default=list(LEARNERS), choices=LEARNERS)
    arguments = parser.parse_args()
    results = pd.DataFrame(run(arguments.folder, arguments.learners))
    if (file := arguments.folder / "small-peers.csv").exists():
        results = pd.concat([results, pd.read_csv(file).query("budget > 0")])
    tables = results.groupby(["peer", "budget"]).dataset.transform("size")
    whole = results[tables == tables.max()]  # Some peers ran on a few tables only.
    means = whole.pivot_table(["auc", "accuracy"], "peer", "budget", sort=False)
    means.columns = [f"{figure} at {budget}" for figure, budget in means.columns]
    print(markdown(means.reset_index()))


if __name__ == "__main__":
    main()
