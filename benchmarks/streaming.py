"""Time and peak memory of `predict` and `audit` on a large folder, and NumPy's scoring speed.

python -m benchmarks.streaming [MILLIONS_OF_ROWS]
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.tables import markdown

PART_ROWS = 5_000_000
PREPARE = "import sys; from benchmarks.streaming import prepare; prepare(*sys.argv[1:])"


def prepare(folder, millions):
    """Parquet files of ten numbers, a category, a date, an ID and a label, and a model of them."""
    import duckdb

    from rulecast import RuleSetClassifier

    Path(folder, "data").mkdir()
    numbers = ", ".join(f"round(random(), 3) AS n{place}" for place in range(10))
    rows = round(float(millions) * 1e6)
    duckdb.sql("SET enable_progress_bar = false")
    for start in range(0, rows, PART_ROWS):
        duckdb.sql(f"""
            SELECT *, if(n0 * n1 + n2 * n3 + n4 * n5 + n6 * n7 + n8 * n9 + (region < 'r3')::INT / 3
                + random() / 2 > 1.8, 'bad', 'good') AS status
            FROM (
                SELECT id, {numbers}, 'r' || floor(random() * 9)::INT AS region,
                    DATE '2024-01-01' + floor(random() * 366)::INT AS day
                FROM range({start}, {min(start + PART_ROWS, rows)}) t(id))
        """).write_parquet(f"{folder}/data/{start:012}.parquet")
    sample = duckdb.read_parquet(f"{folder}/data/*.parquet").limit(20_000).df()
    X = sample.drop(columns=["id", "day", "status"])
    model = RuleSetClassifier(max_rules=30).fit(X, sample["status"])
    model.save(f"{folder}/model.json")
    print(f"{rows:,} rows, {len(model.rules_)} rules\n")


def measured(line, folder):
    start = time.perf_counter()
    command = [sys.executable, "-m", "rulecast", *line.split()]
    process = subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if os.waitstatus_to_exitcode(status) not in (0, 3):
        raise SystemExit(f"rulecast {line} failed")
    return {
        "command": f"`rulecast {line}`",
        "seconds": time.perf_counter() - start,
        "CPU seconds": usage.ru_utime + usage.ru_stime,
        "peak MB": usage.ru_maxrss // 1024,
    }


def in_memory():
    """A million rows of 50 columns: 40 rules of 3 to 5 conditions against LightGBM's defaults."""
    from lightgbm import LGBMClassifier

    from rulecast import from_model
    from rulecast.parse.reader import read_rules

    draw = np.random.default_rng(0)
    X = draw.random((1_000_000, 50))

    def rule(place):
        columns = draw.choice(50, draw.integers(3, 6), replace=False)
        tests = " and ".join(f"x{column} <= {draw.random():.3f}" for column in columns)
        return f"if {tests} then {place % 2}, weight {draw.random():.3f}"

    text = "\n".join([*map(rule, range(40)), "default 0 0, 1 0"])
    trees = LGBMClassifier(verbose=-1, n_jobs=1).fit(X[:5000], X[:5000, :10].sum(axis=1) > 5)
    for name, model in (("rulecast", from_model(read_rules(text, X[:9]))), ("LightGBM", trees)):
        start = time.process_time()
        model.predict(X)
        yield {"`predict`": name, "CPU seconds": time.process_time() - start}


def main(millions="50"):
    with tempfile.TemporaryDirectory() as folder:
        # In a process of its own, since a child's peak memory starts from its parent's.
        subprocess.run([sys.executable, "-c", PREPARE, folder, millions], check=True)
        lines = (
            "predict model.json data -o out.parquet",
            "predict model.json data -o out.csv --keep id",
            "audit model.json data --target status --by day",
        )
        print(markdown(pd.DataFrame([measured(line, folder) for line in lines]), 1), end="\n\n")
    print(markdown(pd.DataFrame(in_memory()), 2))


if __name__ == "__main__":
    main(*sys.argv[1:])
