"""Speed beside the peers, in one run: the geometric mean, over a folder's tables, of their time
over ours. Each fit starts from a raw data frame, with compiled code warm, and is the best of three
unless it takes over a second.
"""

import argparse
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

import rulecast as rc
from benchmarks import peers
from benchmarks.tables import load, markdown, name_of, table_paths

PEERS = "lightgbm", "boomer", "pysubgroup", "sparse", "ripper", "rulefit", "list"
RIPPER_ROWS = 19_500  # On larger tables it takes minutes.


def seconds(work, *arguments, **options):
    times = []
    while len(times) < 3 and sum(times) < 1:
        start = time.perf_counter()
        work(*arguments, **options)
        times.append(time.perf_counter() - start)
    return min(times)


def pairs(X, y, threads, wanted):
    """Each comparison's name, our time and the peer's."""
    ours = seconds(rc.RuleSetClassifier(n_jobs=threads).fit, X, y)
    label = pd.Series(y).value_counts().idxmin()
    if "lightgbm" in wanted:
        theirs = seconds(peers.lightgbm_cross_validated, X, y, threads)
        yield "LightGBM, 5-fold cross-validation", ours, theirs
    if "boomer" in wanted:
        yield "BOOMER, default", ours, seconds(peers.boomer, X, y, threads)
    if threads > 1:  # The others have no threads.
        return
    if "pysubgroup" in wanted:
        finding = seconds(rc.find_rules, X, y, label, max_conditions=3, beam_width=10)
        theirs = seconds(peers.subgroups, X, y, label, 3, 10)
        yield "pysubgroup, against find_rules", finding, theirs
    if "sparse" in wanted and len(set(y)) == 2:
        short = seconds(rc.RuleSetClassifier(max_total_conditions=7, n_jobs=1).fit, X, y)
        theirs = min(seconds(peer, X, y, 7) for peer in (peers.fastsparse, peers.lickety))
        yield "The faster of FastSparse and LicketySPLIT, at 7 conditions", short, theirs
    if "list" in wanted:
        yield "Our default list", ours, seconds(rc.RuleListClassifier(n_jobs=1).fit, X, y)
    if "ripper" in wanted and len(y) <= RIPPER_ROWS:
        yield "RIPPER", ours, seconds(peers.ripper, X, y)
    if "rulefit" in wanted and len(set(y)) == 2:
        yield "RuleFit", ours, seconds(peers.rulefit, X, y)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--peers", nargs="+", choices=PEERS, default=PEERS)
    parser.add_argument("--csv", help="a file for every table's times")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    tables = {name_of(path): load(path) for path in table_paths(arguments.folder)}
    smallest = min(tables.values(), key=lambda table: table[0].size)
    list(pairs(*smallest, 1, arguments.peers))  # Imports and compiles.
    for table in tables.values():  # Some kernels serve only large tables, or many categories.
        rc.RuleSetClassifier().fit(*table)
    rows = []
    for threads in arguments.threads:
        with threadpool_limits(threads):
            for name, (X, y) in tables.items():
                rows += [(name, threads, *pair) for pair in pairs(X, y, threads, arguments.peers)]
    times = pd.DataFrame(rows, columns=["table", "threads", "peer", "ours", "theirs"])
    if arguments.csv:
        times.to_csv(arguments.csv, index=False)

    def mean(values):
        return np.exp(np.log(values).mean())

    times = times.assign(
        ratio=times.theirs / times.ours, ours=times.ours * 1e3, theirs=times.theirs * 1e3
    )
    summary = times.groupby(["peer", "threads"], sort=False).agg(
        **{
            "tables": ("ratio", "size"),
            "ours, ms": ("ours", mean),
            "theirs, ms": ("theirs", mean),
            "ratio": ("ratio", mean),
            "worst table's": ("ratio", "min"),
        }
    )
    print(markdown(summary.reset_index(), 1))


if __name__ == "__main__":
    main()
