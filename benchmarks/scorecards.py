"""Scorecards: their AUC and speed beside FasterRisk, and their forecasts against a known truth.

`peer` takes the two-class tables and the folds of `benchmarks.accuracy`, and FasterRisk's AUC from
small-peers.csv. If fasterrisk is installed, it also times both on each table's first fold.
"""

import argparse
import time
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.metrics import roc_auc_score

import rulecast as rc
from benchmarks.accuracy import folds, measure
from benchmarks.tables import load, markdown, name_of, table_paths

SIZES = 3, 7
TESTS = 40  # That FasterRisk chooses among: it takes no raw table.
POPULATION = 60_000
LEAST_ROWS = 300  # Of a real table's other rows, for their rate to count as a band's truth.
ODDS = {
    "additive": lambda x: x[:, :4] @ [1.2, 0.8, -0.6, 0.5] - 1,
    "interaction": lambda x: 2.5 * ((x[:, 0] > 0) & (x[:, 1] > -0.5)) + 0.7 * x[:, 2] - 2,
    "weak": lambda x: x[:, :3] @ [0.45, 0.3, 0.2] - 0.5,
    "rare": lambda x: x[:, :3] @ [1.0, 0.7, 0.5] - 3.6,
}
REAL = "adult", "magic", "weak-signal/lending_club", "weak-signal/smoke_ban"


def faster_risk_seconds(X, y, items):
    """With its default settings, on the tests that boosted stumps use most. That is not timed."""
    from fasterrisk.fasterrisk import RiskScoreOptimizer
    from sklearn.ensemble import GradientBoostingClassifier

    cells = pd.get_dummies(X).astype(float)
    cells, signs = cells.fillna(cells.median()).fillna(0).to_numpy(), np.where(y == y[0], 1.0, -1.0)
    boosted = GradientBoostingClassifier(max_depth=1, learning_rate=0.5, random_state=0)
    stumps = (one.tree_ for (one,) in boosted.fit(cells[:3000], signs[:3000]).estimators_)
    tests = list(dict.fromkeys((one.feature[0], one.threshold[0]) for one in stumps))[:TESTS]
    binary = np.column_stack([cells[:, column] <= value for column, value in tests]).astype(float)
    start = time.process_time()
    RiskScoreOptimizer(binary, signs, k=items).optimize()
    return time.process_time() - start


def beside_the_peer(folder, most_rows):
    peer = pd.read_csv(folder / "small-peers.csv").query("peer == 'fasterrisk'")
    for path in table_paths(folder):
        X, y = load(path)
        for items in SIZES if len(set(y)) == 2 else ():
            card = rc.ScorecardClassifier(max_rules=items).fit(X, y)  # Compiles.
            own = measure(card, X, y)
            theirs = peer[(peer.dataset == name_of(path)) & (peer.budget == items)].iloc[0]
            row = {"items": items, "AUC": own["auc"], "FasterRisk's": theirs.auc}
            row["speed-up, by the file"] = theirs.cpu_seconds / own["fit_cpu_s"]
            if find_spec("fasterrisk") and len(y) <= most_rows:
                train = np.random.default_rng(0).permutation(next(iter(folds(y)))[0])
                seconds = faster_risk_seconds(X.iloc[train], y[train], items)
                row["speed-up, side by side"] = seconds / own["fit_cpu_s"]
            yield row


def judged(card, X, chances, least_rows=1):
    """A card's forecasts, against each row's true chance of its class."""
    starts = [band.total for band in card.risks_[1:]]
    places = np.searchsorted(starts, card.total_points(X), side="right")
    bands = [
        (band.interval[0] <= truth <= band.interval[1], band.risk - truth, np.ptp(band.interval))
        for place, band in enumerate(card.risks_)
        if (places == place).sum() >= least_rows
        for truth in [chances[places == place].mean()]
    ]
    holds, errors, widths = np.array(bands).T
    both = np.r_[chances, 1 - chances]
    auc = roc_auc_score(np.arange(len(both)) < len(X), np.tile(places, 2), sample_weight=both)
    low, high = card.forecast_.auc_interval
    items = [
        item.forecast.interval[0] <= chances[item.covers(X)].mean() <= item.forecast.interval[1]
        for item in card.rules_
    ]
    return {
        "risks held": holds.mean(),
        "width": widths.mean(),
        "error": np.abs(errors).mean(),
        "top risk too high by": errors[-1],
        "items held": np.mean(items) if items else np.nan,
        "AUC held": float(low - 1e-9 <= auc <= high + 1e-9),
    }


def against_the_truth(folder, draws):
    random = np.random.default_rng(0)
    card = rc.ScorecardClassifier(label=True)
    for name, odds in ODDS.items():
        fresh = random.normal(size=(POPULATION, 12))
        for rows in (300, 1500, 10_000):
            for _ in range(draws):
                X = random.normal(size=(rows, 12))
                card.fit(X, random.random(rows) < expit(odds(X)))
                yield {"table": name, "rows": rows} | judged(card, fresh, expit(odds(fresh)))
    for name in REAL:
        X, y = load(folder / f"{name}.csv.gz")
        y = y == pd.Series(y).value_counts().idxmin()
        for _ in range(draws):
            train, test = np.split(random.permutation(len(y)), [1000])
            card.fit(X.iloc[train], y[train])
            found = judged(card, X.iloc[test], y[test].astype(float), LEAST_ROWS)
            yield {"table": name.rpartition("/")[2], "rows": 1000} | found


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["peer", "truth"])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--draws", type=int, default=20)
    parser.add_argument("--most-rows", type=int, default=5000, help="to time FasterRisk on")
    arguments = parser.parse_args()
    if arguments.what == "peer":
        results = pd.DataFrame(beside_the_peer(arguments.folder, arguments.most_rows))
        ratios = [name for name in results if name.startswith("speed-up")]
        results[ratios] = np.log(results[ratios])
        means = results.groupby("items").mean()
        means[ratios] = np.exp(means[ratios])
    else:
        results = pd.DataFrame(against_the_truth(arguments.folder, arguments.draws))
        means = results.groupby(["table", "rows"], sort=False).mean()
        means.loc[("all", ""), :] = means.mean()
    print(markdown(means.reset_index()))


if __name__ == "__main__":
    main()
