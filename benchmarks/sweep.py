"""CPU seconds and peak memory of each public function and command, on tables of every shape.

python -m benchmarks.sweep [--shapes tall wide] [--only predict audit] [--folder KEEP_HERE]
"""

import argparse
import contextlib
import os
import resource
import signal
import sys
import tempfile
import time
import traceback
import uuid
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import rulecast as rc
from benchmarks.tables import markdown
from rulecast import cli, neighbors
from rulecast.cli.audit import ALARM
from rulecast.table.files import read_table

FITTED_ROWS, FITTED_COLUMNS = 5_000, 30
NEIGHBOR_ROWS = 5_000


def table(rows, columns=10, classes=2, categories=9, identified=False):
    """Normal columns, a category and a date, of which a few set the class `y`."""
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.normal(size=(rows, columns)).round(4)).add_prefix("x")
    shop = random.zipf(1.1, rows) % categories
    odds = X.x0 + X.x1 * X.x2 + (X.x3 > 1) + np.sin(shop) + random.logistic(size=rows) / classes
    more = {
        "shop": pd.Series(shop).astype(str).radd("s"),
        "day": np.datetime64("2024-01-01") + random.integers(366, size=rows),
        "y": pd.qcut(odds, classes, labels=False).astype(str).radd("c"),
    }
    if identified:
        more = {"key": [str(uuid.UUID(bytes=random.bytes(16))) for _ in range(rows)], **more}
    return pd.concat([X, pd.DataFrame(more)], axis=1)


def written_rules(count, seed):
    random = np.random.default_rng(seed)

    def rule(place):
        tests = (f"x{at} > {random.normal():.3f}" for at in random.choice(10, 3, replace=False))
        return f"if {' and '.join(tests)} then c{place % 2}, weight {random.random() / 9:.3f}"

    return "\n".join([*map(rule, range(count)), "default c0 0, c1 0"])


# Each table, and how many rules are written for it. With none, its models are fitted.
SHAPES = {
    "small": ({"rows": 300}, 0),
    "tall": ({"rows": 1_000_000, "identified": True}, 0),
    "wide": ({"rows": 300, "columns": 5_000}, 0),
    "classes": ({"rows": 10_000, "classes": 100}, 0),
    "categories": ({"rows": 50_000, "categories": 10_000}, 0),
    "rules": ({"rows": 10_000}, 2_000),
}


def prepare(shape):
    """In the working folder: the table, two models of it, and the first as text."""
    size, rules = SHAPES[shape]
    frame = table(**size)
    frame.to_csv("data.csv", index=False)
    frame.to_parquet("data.parquet")
    X, y = frame.drop(columns="y")[:FITTED_ROWS], frame.y[:FITTED_ROWS]
    unused = [name for name in X.columns[FITTED_COLUMNS:] if name.startswith("x")]
    for seed, name in enumerate(("old", "new")):
        if rules:
            model = rc.from_model(
                rc.measure(rc.read_rules(written_rules(rules, seed), X), frame, "y")
            )
        else:
            model = rc.RuleSetClassifier(ignore=unused).fit(X[seed::2], y[seed::2])
        model.save(f"{name}.json")
    Path("rules.txt").write_text(str(rc.load("old.json").model_))


def work():
    """Each job by name, on the files that `prepare` wrote."""
    frame, text = pd.read_parquet("data.parquet"), Path("rules.txt").read_text()
    X, y, old, new = frame.drop(columns="y"), frame.y, rc.load("old.json"), rc.load("new.json")
    few, labels = X[:NEIGHBOR_ROWS], y[:NEIGHBOR_ROWS]
    functions = {
        "pandas.read_csv": lambda: pd.read_csv("data.csv"),
        "read a CSV": lambda: read_table("data.csv", kept=["y"]),
        "read Parquet": lambda: read_table("data.parquet", kept=["y"]),
        "predict": lambda: old.predict(X),
        "predict, reasons": lambda: old.predict(X, reasons=3),
        "explain 100": lambda: str(old.explain(X[:100])),
        "audit": lambda: str(rc.audit(old, X, y, by="day")),
        "compare": lambda: str(rc.compare(old, new, X, y)),
        "refresh": lambda: str(rc.refresh(old, X, y).changes_),
        "read_rules": lambda: rc.read_rules(text, like=old),
        "measure": lambda: rc.measure(rc.read_rules(text, X, y), X, y),
        "write_report": lambda: rc.write_report(old, "out.html", X, y),
        "to_sql": lambda: old.to_sql(reasons=3),
        "print": lambda: str(old.rules_),
        "save": lambda: old.save("out.json"),
        "load": lambda: rc.load("old.json"),
        "set": lambda: rc.RuleSetClassifier().fit(X, y),
        "list": lambda: rc.RuleListClassifier().fit(X, y),
        "policy": lambda: rc.RuleListClassifier(label="c1", alert_budget=0.05).fit(X, y),
        "scorecard": lambda: rc.ScorecardClassifier().fit(X, y == "c1"),
        "regressor": lambda: rc.RuleSetRegressor().fit(X.drop(columns="x0"), X.x0 + (y == "c1")),
        "find_rules": lambda: rc.find_rules(X, y, "c1"),
        "neighbors.analyze": lambda: str(neighbors.analyze(few, labels)),
    }
    commands = (
        "predict old.json data.csv -o out.csv",
        "explain old.json data.csv --row 200",
        "audit old.json data.csv --by day",
        "compare old.json new.json data.csv",
        "refresh old.json data.csv",
        "report old.json data.csv -o out.html",
        "rules rules.txt --data data.csv --target y",
        "show old.json",
        "sql old.json",
        "fit data.csv --target y -o out.json",
        "find data.csv --target y --label c1",
    )
    return functions | {f"rulecast {line.split()[0]}": partial(command, line) for line in commands}


def command(line):
    sys.argv[1:] = line.split()
    try:
        cli.main()
    except SystemExit as stop:
        if stop.code not in (0, ALARM):
            raise RuntimeError(f"rulecast {line} failed") from None


def quietly(job):
    with (
        open(os.devnull, "w") as nowhere,
        contextlib.redirect_stdout(nowhere),
        contextlib.redirect_stderr(nowhere),
        warnings.catch_warnings(action="ignore"),
    ):
        job()


def measured(job, limit):
    """CPU seconds, and the megabytes by which the peak grew, in a fork that has `limit` seconds."""
    reader, writer = os.pipe()
    if not (child := os.fork()):
        signal.signal(signal.SIGPROF, signal.SIG_DFL)
        signal.setitimer(signal.ITIMER_PROF, limit or 0)
        start, before = time.process_time(), _peak()
        try:
            quietly(job)
            result = f"{time.process_time() - start:.2f}"
            result += f" ({grown:,.0f} MB)" if (grown := _peak() - before) >= 200 else ""
        except Exception:
            traceback.print_exc()
            result = "failed"
        os.write(writer, result.encode())
        os._exit(0)
    os.close(writer)
    with open(reader) as stream:
        result = stream.read()
    os.waitpid(child, 0)
    return result or f"over {limit}"


def _peak():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


@contextlib.contextmanager
def jobs_on(shape, folder, only):
    (folder / shape).mkdir(parents=True, exist_ok=True)
    with contextlib.chdir(folder / shape):
        if not Path("rules.txt").exists():
            measured(lambda: prepare(shape), None)
        yield {name: job for name, job in work().items() if not only or name in only}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shapes", nargs="+", choices=SHAPES, default=list(SHAPES))
    parser.add_argument("--only", nargs="+", metavar="JOB", help="the jobs to run, by name")
    parser.add_argument("--folder", type=Path, help="keep the tables here, for the next run")
    parser.add_argument("--limit", type=int, default=30, help="the most CPU seconds for a job")
    given, results = parser.parse_args(), {}
    with tempfile.TemporaryDirectory() as scratch:
        folder = (given.folder or Path(scratch)).resolve()
        with jobs_on("small", folder, given.only) as jobs:
            for job in jobs.values():  # So that no time includes imports or compiling.
                quietly(job)
        for shape in given.shapes:
            with jobs_on(shape, folder, given.only) as jobs:
                for name, job in jobs.items():
                    result = results.setdefault(name, {})[shape] = measured(job, given.limit)
                    print(shape, name, result, sep=": ", file=sys.stderr)
    print(markdown(pd.DataFrame(results).T.reset_index(names="job")))


if __name__ == "__main__":
    main()
