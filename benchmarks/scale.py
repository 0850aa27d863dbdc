"""Large and unusual inputs, start-up, and the histogram kernel beside the memory's bandwidth."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.datasets import make_blobs
from sklearn.metrics import roc_auc_score

import rulecast as rc
from benchmarks import peers
from benchmarks.speed import seconds
from benchmarks.tables import markdown

LOANS = Path(__file__).parent.parent / "examples" / "loans.csv"


def synthetic(rows, columns, seed=0):
    """Normal columns, of which ten set the odds, alone and in pairs."""
    random = np.random.default_rng(seed)
    X = random.normal(size=(rows, columns))
    odds = X[:, :6] @ np.linspace(1, 0.3, 6) + 2 * (X[:, 6] > 0.5) * (X[:, 7] < 0)
    return X, (odds + X[:, 8] * X[:, 9] + random.logistic(size=rows) > 0).astype(int)


def peak_megabytes(work, *arguments):
    """What NumPy and Numba allocate."""
    tracemalloc.start()
    work(*arguments)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return round(peak / 1e6)


def million():
    """1,000,000 × 50 (400 MB), beside default LightGBM."""
    (X, y), new = synthetic(1_000_000, 50), synthetic(100_000, 50, seed=1)
    for jobs in (1, 2):
        model = rc.RuleSetClassifier(n_jobs=jobs)
        ours = min(seconds(model.fit, X, y) for _ in range(3))
        theirs = seconds(peers.lightgbm, X, y, jobs)
        peer = peers.lightgbm(X, y, jobs)
        predicting = seconds(model.predict, X), seconds(peer.predict, X)
        yield {
            "threads": jobs,
            "fit, s": ours,
            "LightGBM's": theirs,
            "fit ratio": theirs / ours,
            "peak, MB": peak_megabytes(model.fit, X, y),
            "predict, s": predicting[0],
            "predict ratio": predicting[1] / predicting[0],
            "accuracy": model.score(*new),
            "LightGBM's accuracy": peer.score(*new),
        }


def with_pocket(seed, precision):
    """1,000,000 rows at a base rate of 30%, but for about 200: `shop is s7 and a > 0.98`."""
    random = np.random.default_rng(seed)
    X = pd.DataFrame(random.random((1_000_000, 6)), columns=list("abcdef"))
    shops = random.integers(100, size=len(X))
    X["shop"] = pd.Categorical.from_codes(shops, [f"s{one}" for one in range(100)])
    inside = (shops == 7) & (X.a.to_numpy() > 0.98)
    return X, random.random(len(X)) < np.where(inside, precision, 0.3), inside


def pockets(runs=10):
    """How often a pocket of 200 rows in 1,000,000 is found, and how many rules come beside it."""
    learners = {"set": lambda *table: rc.RuleSetClassifier().fit(*table).rules_}
    for precision in (0.95, 0.7, 0.3):
        for name, learn in (learners | {"find_rules": rc.find_rules}).items():
            found = others = 0
            for seed in range(runs):
                X, y, inside = with_pocket(seed, precision)
                covers = [rule.covers(X) for rule in learn(X, y)]
                hit = any((one & inside).sum() > 0.8 * (one | inside).sum() for one in covers)
                found, others = found + hit, others + len(covers) - hit
            yield {"precision": precision, "by": name, "found": found, "other rules": others}


def detailed(rows, seed):
    """Twenty uniform columns. A wave, a product and sixty small boxes set the odds."""
    shape, random = np.random.default_rng(0), np.random.default_rng(seed)
    X = random.random((rows, 20))
    odds = 0.6 * np.sin(12 * X[:, 0]) + 4 * (X[:, 1] - 0.5) * (X[:, 2] - 0.5)
    for _ in range(60):
        columns, corner = shape.choice(20, 2, replace=False), shape.random(2) * 0.8
        inside = ((X[:, columns] > corner) & (X[:, columns] < corner + 0.2)).all(axis=1)
        odds += shape.normal(0, 0.7) * inside
    return X, (odds + random.logistic(size=rows) > 0).astype(int)


def detail():
    """AUC on new rows of a table with fine structure, as the training rows grow tenfold."""
    new, labels = detailed(200_000, 2)
    for rows in (50_000, 500_000):
        table, row = detailed(rows, 1), {"rows": rows}
        for name, model in {
            "default": rc.RuleSetClassifier().fit(*table),
            "max_rules=300": rc.RuleSetClassifier(max_rules=300).fit(*table),
            "LightGBM": peers.lightgbm(*table, 1),
        }.items():
            row[name] = roc_auc_score(labels, model.predict_proba(new)[:, 1])
        yield row


def finished(runs=10):
    """Forecasts of a set that was finished on all the rows, less what 2,000,000 new ones show."""
    for name, draw in {"smooth": partial(synthetic, columns=20), "fine": detailed}.items():
        new, labels = draw(2_000_000, seed=runs)
        new = np.asfortranarray(new)
        for rows in (70_000, 200_000):
            whole, rules = [], []
            for seed in range(runs):
                model = rc.RuleSetClassifier(random_state=seed)
                forecast = model.fit(*draw(rows, seed=seed)).forecast_
                auc = roc_auc_score(labels, model.predict_proba(new)[:, 1])
                whole.append(_miss(forecast.auc, forecast.auc_interval, auc))
                for rule in model.rules_:
                    precision = np.mean(labels[rule.covers(new)] == rule.label)
                    rules.append(_miss(rule.forecast.precision, rule.forecast.interval, precision))
            figures = *np.mean(whole, axis=0), *np.mean(rules, axis=0)
            names = "AUC's error", "its interval holds", "precisions' error", "theirs hold"
            yield {"table": name, "rows": f"{rows:,}", **dict(zip(names, figures, strict=True))}


def _miss(value, interval, truth):
    return value - truth, interval[0] <= truth <= interval[1]


def threads():
    """Two threads against one. Two separate fits at once show what the machine allows."""
    X, y = make_blobs(50_000, 20, centers=10, cluster_std=8, random_state=0)
    tables = {
        "{:,} × {:,}".format(*shape): synthetic(*shape)
        for shape in [(1_000_000, 50), (200_000, 50), (20_000, 500), (20_000, 20)]
    }
    for name, table in (tables | {"50,000 × 20, 10 classes": (X, y)}).items():
        one, two, other = (rc.RuleSetClassifier(n_jobs=jobs) for jobs in (1, 2, 1))
        runs = [  # In turns, since the machine's speed drifts.
            [seconds(fit_at_once, models, *table) for models in ([one], [two], [one, other])]
            for _ in range(5)
        ]
        alone, shared, separate = np.min(runs, axis=0)
        yield {
            "table": name,
            "one thread, s": alone,
            "two, s": shared,
            "ratio": alone / shared,
            "two separate fits' ratio": 2 * alone / separate,
            "same model": one.rules_ == two.rules_,
        }


def fit_at_once(models, X, y):
    with ThreadPoolExecutor(len(models)) as pool:
        list(pool.map(lambda model: model.fit(X, y), models))


def growth():
    """The default fit, as rows and columns grow tenfold."""
    for shape in [(10**power, 20) for power in (3, 4, 5, 6)] + [(10_000, 200), (10_000, 2000)]:
        fit, table = rc.RuleSetClassifier().fit, synthetic(*shape)
        figures = {"seconds": seconds(fit, *table), "peak, MB": peak_megabytes(fit, *table)}
        yield {"rows × columns": "{:,} × {:,}".format(*shape), **figures}


def command(*arguments, **environment):
    """Wall seconds, and the peak resident megabytes."""
    start = time.perf_counter()
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    child = subprocess.Popen(
        [sys.executable, *map(str, arguments)], env=os.environ | environment, **quiet
    )
    _, status, usage = os.wait4(child.pid, 0)
    assert status == 0, arguments
    return time.perf_counter() - start, round(usage.ru_maxrss / 1e3)


def startup():
    """Whole commands on examples/loans.csv, beside `python -c "import sklearn.ensemble"`."""
    unit = min(command("-c", "import sklearn.ensemble")[0] for _ in range(5))
    with tempfile.TemporaryDirectory() as folder:
        model, cache = Path(folder) / "model.json", {"NUMBA_CACHE_DIR": folder}
        fit = ("fit", LOANS, "--target", "status", "-o", model)
        for name, arguments, runs in [
            ("--help", ("--help",), 5),
            ("fit, first run", fit, 1),
            ("fit", fit, 5),
            ("predict", ("predict", model, LOANS, "-o", Path(folder) / "scored.csv"), 5),
            ("show", ("show", model), 5),
            ("sql", ("sql", model), 5),
        ]:
            best = min(command("-m", "rulecast", *arguments, **cache)[0] for _ in range(runs))
            yield {"command": name, "seconds": best, "÷ the import": best / unit}


def parquet():
    """`rulecast fit` on Parquet files of 20,000,000 × 50."""
    number = "round(random(), 3)"
    mixed = [
        number,
        "'kind ' || (random() * 30)::INT",
        "CASE WHEN random() > 0.1 THEN DATE '2020-01-01' + (random() * 999)::INT END",
        "TIMESTAMP '2020-01-01' + to_seconds((random() * 1e8)::INT)",
        "CASE WHEN random() > 0.1 THEN (random() * 500)::DECIMAL(9, 2) END",
        "random() < 0.3",
        "(random() * 99)::INT",
    ]
    for name, kinds in (("numbers", [number]), ("text, dates, decimals and nulls too", mixed)):
        cells = [number] * 3 + [kinds[index % len(kinds)] for index in range(47)]
        columns = ", ".join(f"{cell} AS c{index}" for index, cell in enumerate(cells))
        label = "(c0 + c1 * c2 + random() > 1.3)::INT AS y"
        with tempfile.TemporaryDirectory() as folder:
            file = Path(folder) / "large.parquet"
            rows = f"SELECT *, {label} FROM (SELECT {columns} FROM range(20000000))"
            # In a process of its own, since a child starts from its parent's peak memory.
            command("-c", f"import duckdb; duckdb.sql({f'COPY ({rows}) TO {str(file)!r}'!r})")
            elapsed, peak = command("-m", "rulecast", "fit", file, "--target", "y")
            yield {"columns": name, "seconds": elapsed, "peak, MB": peak}


def cluster():
    """Ten-fold cross-validation through joblib, on a local Dask cluster of two processes."""
    from dask.distributed import Client
    from joblib import parallel_config
    from sklearn.model_selection import cross_val_score

    work = rc.RuleSetClassifier(), *synthetic(20_000, 20)
    alone = cross_val_score(*work, cv=10)
    with Client(n_workers=2, threads_per_worker=1, dashboard_address=None), parallel_config("dask"):
        same = np.array_equal(cross_val_score(*work, cv=10, n_jobs=-1), alone)
        spread = seconds(cross_val_score, *work, cv=10, n_jobs=-1)
    yield {"alone, s": seconds(cross_val_score, *work, cv=10), "on Dask, s": spread, "same": same}


def bandwidth():
    """One histogram pass over 50,000 × 48, beside a NumPy copy of 400 MB."""
    from rulecast.models.options import Options
    from rulecast.models.outcomes import read_classes
    from rulecast.models.training import prepared
    from rulecast.search.finder import Finder, Shape

    X, y = synthetic(50_000, 48)
    with prepared(X, y, None, None, Options(), read_classes) as task:
        finder, everywhere = Finder(task.sample, task.settings.criterion), task.sample.everywhere()
    finder.aim_at(task.sample.target.values(1), everywhere)
    elapsed = seconds(finder.grow, 1, everywhere, Shape(1), 1.0)
    source, target = np.ones(50_000_000), np.ones(50_000_000)
    # For each cell it reads a code, an eighth of its row's 128 bytes, and updates 128 in the cache.
    yield {
        "ns per cell": elapsed / X.size * 1e9,
        "streamed, GB/s": 17 * X.size / elapsed / 1e9,
        "updated in cache, GB/s": 128 * X.size / elapsed / 1e9,
        "memory, GB/s": 2 * source.nbytes / seconds(np.copyto, target, source) / 1e9,
    }


def main():
    every = (
        million,
        pockets,
        detail,
        finished,
        threads,
        growth,
        startup,
        parquet,
        cluster,
        bandwidth,
    )
    parts = {part.__name__: part for part in every}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"of {', '.join(parts)}; all by default")
    names = parser.parse_args().parts or parts
    rc.RuleListClassifier().fit(*synthetic(200, 10))  # Compiles.
    for name in names:
        print(
            parts[name].__doc__, markdown(pd.DataFrame(parts[name]())), "", sep="\n\n", flush=True
        )


if __name__ == "__main__":
    main()
