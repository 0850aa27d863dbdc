"""Speed and memory of the theory: `python -m benchmarks.theory [DATA_FOLDER]`.

Times are CPU seconds on one thread, with compiled kernels. With a folder, it also times
`count_corrections` on each table in it.
"""

import multiprocessing
import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from benchmarks.tables import load, markdown, table_paths
from rulecast.theory import Conjunctions, count_corrections


def sample(length, dimension, noise=0.1):
    """Balanced classes in a cube: one conjunction, with a share of the labels flipped."""
    random = np.random.default_rng(0)
    X = random.random((length, dimension))
    y = (0.5 ** (1 / dimension) > X).all(axis=1) ^ (random.random(length) < noise)
    return X, y, ["<="] * dimension


def seconds(work, repeats=5):
    """The fastest of several runs, after one to warm up."""
    times = []
    for _ in range(repeats + 1):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times[1:])


def direct(data):
    return Conjunctions(*data).bounds(0.5).epsilon(0.05)


def through_matrix(data):
    """The same bound from the error matrix, which compares every pair of rules."""
    return Conjunctions(*data).to_matrix().bounds(0.5).epsilon(0.05)


def numpy_simulation(errors, splits=1000):
    """Pessimistic error minimisation on halves, as one float32 matrix product."""
    length = errors.shape[1]
    halves = np.tile(np.arange(length) < length // 2, (splits, 1))
    train = np.random.default_rng(0).permuted(halves, axis=1).astype(np.float32)
    totals = errors.sum(axis=1)
    wrong = train @ errors.T
    chosen = (wrong - totals / (length + 1)).argmin(axis=1)
    return (totals[chosen] - 2 * wrong[np.arange(splits), chosen]) / (length // 2)


def comparisons(noise):
    small, large = sample(200, 2, noise), sample(1000, 2, noise)
    assert abs(direct(small) - through_matrix(small)) < 1e-12
    family = Conjunctions(*large)
    errors = family.to_matrix(family.bounds(0.5).layers).errors.astype(np.float32)
    simulation = seconds(lambda: numpy_simulation(errors), 2)
    rows = [
        ("`bounds`, L = 200", lambda: direct(small), "`ErrorMatrix.bounds`"),
        ("`bounds`, L = 1,000", lambda: direct(large), "NumPy, 1,000 splits"),
        ("`simulate`, L = 1,000", lambda: Conjunctions(*large).simulate(0.5), "the same"),
    ]
    others = [seconds(lambda: through_matrix(small)), simulation, simulation]
    for (name, work, other), slow in zip(rows, others, strict=True):
        fast = seconds(work, 10)
        yield name, f"{noise:.0%}", 1000 * fast, other, 1000 * slow, round(slow / fast)


def scale(length, dimension, noise):
    """Runs in a process of its own, so that the peak memory is this case's."""
    direct(sample(20, dimension))
    start = time.process_time()
    family = Conjunctions(*sample(length, dimension, noise))
    family.bounds(0.5).epsilon(0.05)
    spent = time.process_time() - start
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024
    return dimension, f"{length:,}", f"{noise:.0%}", f"{family.size:,}", spent, peak


def correction_times(folder):
    """Each table's first 1 to 8 columns as up to 64 bin codes, for its commonest class."""
    tables = [load(path) for path in table_paths(folder)]
    tables.append(sample(2_000_000, 8)[:2])
    times = {dimension: [] for dimension in (1, 2, 3, 4, 8)}
    for X, y in tables:
        ranks = pd.DataFrame(X).iloc[:, :8].rank(pct=True, na_option="bottom").to_numpy()
        codes, positive = (63 * ranks).astype(np.uint8), y == pd.Series(y).mode()[0]
        for dimension, found in times.items():
            part = codes[:, :dimension]
            arguments = part, positive, ["<="] * part.shape[1], "bound", "gain"
            found.append(1000 * seconds(lambda given=arguments: count_corrections(*given), 2))
    return [(dimension, np.median(found), max(found)) for dimension, found in times.items()]


def show(rows, columns):
    print(markdown(pd.DataFrame(rows, columns=columns), digits=2), end="\n\n", flush=True)


def main(folder=None):
    cases = [(100_000, 1, 0.1), (1000, 3, 0.1), (1000, 3, 0.5), (200, 4, 0.1), (200, 4, 0.5)]
    context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, context, max_tasks_per_child=1) as pool:
        rows = list(pool.map(scale, *zip(*cases, strict=True)))
    show(rows, ["Features", "L", "Noise", "Rules", "`bounds`, s", "Peak MB"])
    with threadpool_limits(1):
        rows = [row for noise in (0.1, 0.3) for row in comparisons(noise)]
    show(rows, ["Two features", "Noise", "ms", "Against", "Its ms", "Ratio"])
    if folder:
        show(correction_times(folder), ["Features", "`count_corrections`, median ms", "Slowest ms"])


if __name__ == "__main__":
    main(*sys.argv[1:])
