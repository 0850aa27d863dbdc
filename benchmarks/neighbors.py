"""Nearest neighbours: python -m benchmarks.neighbors DATA_FOLDER [PART ...]

The parts are choice, suspects, estimates, speed, scale and whole.
Times are CPU seconds on one thread, with the kernels already compiled.
"""

import resource
import sys
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.model_selection import (
    GridSearchCV,
    RepeatedStratifiedKFold,
    StratifiedKFold,
    cross_val_predict,
)
from sklearn.neighbors import KNeighborsClassifier, NearestNeighbors
from threadpoolctl import threadpool_limits

from benchmarks.tables import load, markdown, name_of, table_paths
from rulecast import neighbors
from rulecast.neighbors.encoding import Encoding
from rulecast.table.frames import as_table

K = range(1, 31)
AS_IT_IS = {"scaling": "none", "weigh_columns": False}


def points(path, rows=None):
    X, y = raw_rows(path, rows)
    table = as_table(X)
    return Encoding(table, "standard").points(table), y


def seconds(function, *arguments, repeats=1):
    times = []
    for _ in range(repeats):
        start = time.process_time()
        function(*arguments)
        times.append(time.process_time() - start)
    return float(np.median(times))


def grid_search(X, y):
    GridSearchCV(KNeighborsClassifier(), {"n_neighbors": K}, cv=5).fit(X, y)


def one_search_per_fold(X, y, folds):
    """What a careful user writes: the votes of every k from one search in each fold."""
    errors = []
    for train, test in folds.split(X, y):
        search = NearestNeighbors(n_neighbors=max(K), algorithm="brute").fit(X[train])
        labels = y[train][search.kneighbors(X[test], return_distance=False)]
        votes = np.eye(y.max() + 1, dtype=np.int8)[labels].cumsum(axis=1, dtype=np.int8)
        errors.append((votes.argmax(axis=2) != y[test, None]).mean(axis=0))
    return np.mean(errors, axis=0)


def speed(folder):
    repeated = RepeatedStratifiedKFold(n_splits=10, n_repeats=10, random_state=0)
    peers = {
        "GridSearchCV, 5 folds": grid_search,
        "Loop, 5 folds": partial(one_search_per_fold, folds=StratifiedKFold(5)),
        "Loop, 10x10 folds": partial(one_search_per_fold, folds=repeated),
    }
    for name, rows in (("spambase", 2000), ("magic", 2000), ("magic", None), ("letter", None)):
        X, y = points(Path(folder, f"{name}.csv.gz"), rows)
        neighbors.complete_cv(X[:200], y[:200])
        ours = seconds(neighbors.complete_cv, X, y, K, repeats=5)
        line = {"Table": name, "Rows": len(y), "Columns": X.shape[1]}
        line |= {"Classes": y.max() + 1, "`complete_cv`": ours}
        for peer, function in peers.items():
            theirs = seconds(function, X, y)
            line[peer] = f"{theirs:.2f} ({theirs / ours:.1f}x)"
        yield line


SHAPES = {  # Rows, columns, classes, and the values that a column takes if they are few.
    "Long": (200_000, 20, 2, None),
    "Narrow": (200_000, 2, 2, None),
    "Wide": (2000, 5000, 2, None),
    "Many classes": (20_000, 10, 300, None),
    "Duplicates": (200_000, 4, 2, 5),
    "Duplicates, many classes": (20_000, 3, 26, 10),
}


def measure_shape(name):
    rows, columns, classes, values = SHAPES[name]
    random = np.random.default_rng(0)
    y = random.integers(classes, size=rows)
    X = random.normal(size=(rows, columns))
    X[:, :10] += random.normal(size=(classes, min(columns, 10)))[y]
    if values:
        X = np.floor((X.argsort(axis=0).argsort(axis=0) / rows) * values)
    line = {"Shape": name, "Rows": rows, "Columns": columns, "Classes": classes}
    with threadpool_limits(1):
        for function in (neighbors.complete_cv, neighbors.distance_diagnostics):
            function(X[:100], y[:100])
            line[f"`{function.__name__}`"] = seconds(function, X, y)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return {**line, "Peak MB": peak // (2**20 if sys.platform == "darwin" else 2**10)}


def scale(folder):
    """Synthetic tables, each in a process of its own so that the peak memory is its own."""
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        return list(pool.map(measure_shape, SHAPES))


def whole(folder):
    """All that the command works out, on a long synthetic table."""
    random = np.random.default_rng(0)
    X = random.normal(size=(50_000, 6))
    y = X[:, 0] + X[:, 1] * X[:, 2] + random.normal(size=len(X)) > 0
    neighbors.analyze(X[:500], y[:500])
    return [{"Rows": len(X), "Columns": X.shape[1], "`analyze`": seconds(neighbors.analyze, X, y)}]


def estimates_on_fold(X, y, X_test, y_test):
    def error(model):
        return 1 - model.score(X_test, y_test)

    tuned = neighbors.NeighborsClassifierCV(**AS_IT_IS).fit(X, y, groups=False)
    risks = neighbors.distance_diagnostics(X, y).summary()["figures"]
    chosen = neighbors.select_prototypes(X, y)
    formula = neighbors.class_probabilities(X, y, X_test).argmax(axis=1)
    return {
        "1-NN: true": error(KNeighborsClassifier(1).fit(X, y)),
        "1-NN: all splits": tuned.cv_results_.error[0],
        "Risk: kernel": risks["kernel"]["risk"],
        "Risk: chosen": risks["chosen"]["risk"],
        "Risk: Cantelli": risks["cantelli"]["risk"],
        "Best k": error(tuned),
        "Density ratio": error(neighbors.DensityRatioClassifier().fit(X, y)),
        "Formula (4)": np.mean(formula != y_test),
        "Prototypes: true": error(KNeighborsClassifier(1).fit(X[chosen.rows], y[chosen.rows])),
        "Prototypes: stated": chosen.error,
        "Prototypes: kept": chosen.share,
    }


def estimates(folder):
    """Each estimate from the training folds, beside the error on the fold that was held out."""
    lines = {}
    for path in table_paths(folder):
        X, y = points(path, 3000)
        folds = StratifiedKFold(5, shuffle=True, random_state=0).split(X, y)
        results = [estimates_on_fold(X[train], y[train], X[test], y[test]) for train, test in folds]
        lines[name_of(path)] = pd.DataFrame(results).mean()
    return with_mean(lines)


def with_mean(lines):
    table = pd.DataFrame(lines).T
    table.loc["**Mean**"] = table.mean()
    return table.reset_index(names="Table")


def raw_rows(path, rows):
    X, y = load(path)
    chosen = np.random.default_rng(0).permutation(len(y))[:rows]
    return X.iloc[chosen], np.unique(y[chosen], return_inverse=True)[1]


def choice(folder):
    """The default model on raw rows, beside standard scaling with equal weights."""
    lines = {}
    for path in table_paths(folder):
        (X, y), results = raw_rows(path, 3000), []
        folds = RepeatedStratifiedKFold(
            n_splits=5, n_repeats=1 + 2 * (len(y) < 500), random_state=0
        )
        for train, test in folds.split(X, y):
            plain = neighbors.NeighborsClassifierCV(scaling="standard", weigh_columns=False)
            plain.fit(X.iloc[train], y[train])
            chosen = neighbors.NeighborsClassifierCV().fit(X.iloc[train], y[train])
            results.append(
                {
                    "Standard, equal weights": 1 - plain.score(X.iloc[test], y[test]),
                    "Default": 1 - chosen.score(X.iloc[test], y[test]),
                    "Default: stated": chosen.error_,
                    "Default: over all splits": 1 - chosen.best_score_,
                }
            )
        lines[name_of(path)] = pd.DataFrame(results).mean()
    return with_mean(lines)


def suspects(folder):
    """With 5% of the labels changed, the share of changed ones among as many suspects."""
    from cleanlab.rank import get_label_quality_scores
    from lightgbm import LGBMClassifier

    lines = {}
    for path in table_paths(folder):
        (X, y), results = raw_rows(path, 3000), []
        encoded, classes = points(path, 3000)[0], y.max() + 1
        for seed in range(np.clip(3000 // len(y), 1, 8)):
            random = np.random.default_rng(seed + 1)  # Seed 0 shuffled the rows.
            flipped = random.permutation(len(y)) < round(0.05 * len(y))
            noisy = (y + flipped * random.integers(1, classes, len(y))) % classes
            boosted = LGBMClassifier(n_jobs=1, verbose=-1)
            chances = cross_val_predict(boosted, encoded, noisy, method="predict_proba")
            quality = partial(get_label_quality_scores, noisy, chances)
            orders = {
                "`suspect_rows`": neighbors.suspect_rows(X, noisy).rows,
                "LightGBM": chances[np.arange(len(y)), noisy].argsort(),
                "cleanlab: margin": quality(method="normalized_margin").argsort(),
                "cleanlab: adjusted": quality(adjust_pred_probs=True).argsort(),
            }
            results.append(
                {name: flipped[rows[: flipped.sum()]].mean() for name, rows in orders.items()}
            )
        lines[name_of(path)] = pd.DataFrame(results).mean()
    return with_mean(lines)


if __name__ == "__main__":
    warnings.filterwarnings("ignore", message=".*is empty in all")
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    parts = {part.__name__: part for part in (choice, suspects, estimates, speed, scale, whole)}
    with threadpool_limits(1):
        for part in sys.argv[2:] or parts:
            print(markdown(pd.DataFrame(parts[part](sys.argv[1]))), end="\n\n", flush=True)
