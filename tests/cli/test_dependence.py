import json
from pathlib import Path

import numpy as np
import pytest

from benchmarks.dependence import panel


@pytest.fixture
def found(rulecast):
    (X, y), _ = panel(np.random.default_rng(0), 1)
    X.assign(y=np.where(y > 0.3, "bad", "good"), w=X.date.dt.month).to_csv("a.csv", index=False)

    def run(options):
        rulecast(f"fit a.csv -t y -o m.json --max-rules 1 {options}")
        stored = json.loads(Path("m.json").read_text())["dependence"]
        return stored["groups_column"], stored["time_column"]

    return run


@pytest.mark.parametrize(
    ("options", "columns"),
    [
        ("", ("customer_id", "date")),
        ("--ignore date --ignore customer_id", ("customer_id", "date")),
        ("--time w --ignore w", ("customer_id", "w")),
        ("--groups date --time date", ("date", "date")),
        ("--no-time", ("customer_id", None)),
        ("--no-groups", (None, "date")),
    ],
)
def test_what_was_found_is_stored(found, options, columns):
    assert found(options) == columns


def test_find_takes_the_options_and_refuses_both(rulecast, found):
    assert "'w' orders the rows" in rulecast("find a.csv -t y --time w").out
    assert "not both" in rulecast("find a.csv -t y --time w --no-time").err
    assert "cannot also give" in rulecast("find a.csv -t y --time y").err
