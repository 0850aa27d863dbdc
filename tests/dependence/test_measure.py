"""Written rules, measured on rows that depend on each other."""

import numpy as np
import pytest

import rulecast as rc
from benchmarks.dependence import copies, customers, drifting, panel

BLIND = {"groups": False, "time": False}


def written(X, y):
    if y.dtype == bool:
        return rc.read_rules("x0 > 0.3", X, y, label=True)
    return rc.read_rules("if x0 > 0.3 then +1 default 0", X, y)


@pytest.mark.parametrize("numeric", [False, True])
@pytest.mark.parametrize("case", [copies, customers, drifting])
def test_intervals_hold(case, numeric):
    held = np.zeros(2)
    for seed in range(20):
        pairs = case(np.random.default_rng(seed), 1)
        (X, y), (later, truth) = ((X, y if numeric else y > 0.3) for X, y in pairs)
        for place, options in enumerate(({}, BLIND)):
            low, high = rc.measure(written(X, y), X, y, **options).rules[0].forecast.interval
            held[place] += low <= truth[later.x0 > 0.3].mean() <= high
    assert held[0] >= 15
    assert held[0] > held[1]


def test_a_file_with_unlabelled_rows_and_named_columns(tmp_path):
    (X, y), _ = panel(np.random.default_rng(0), 1)
    y, X = np.where(y > 0.3, "bad", "good"), X.rename(columns={"customer_id": "a", "date": "b"})
    X.assign(y=np.where(X.index % 7, y, None)).to_csv(tmp_path / "rows.csv", index=False)
    model, kept = rc.read_rules("x0 > 0.3", X, y, label="bad"), X.index % 7 > 0
    from_file = rc.measure(model, tmp_path / "rows.csv", "y", groups="a", time="b")
    in_memory = rc.measure(model, X[kept], y[kept], groups=X.a[kept], time="b")
    assert from_file.rules[0].forecast.interval == in_memory.rules[0].forecast.interval
    assert (from_file.dependence.groups, from_file.dependence.time_column) == (300, "b")
    assert "time=False" in from_file.notes[-1]
