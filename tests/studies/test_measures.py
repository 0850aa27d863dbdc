"""The studies' measurements, against slow references and worked cases."""

import math
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.stats import entropy, ttest_1samp

from rulecast.studies.learners import MEASURES, paired_intervals
from rulecast.studies.records import interval, pearson, where
from rulecast.studies.tables import Labelled
from rulecast.studies.thesis import Q, Repeats, Setting, compare_criteria, printed_corrections
from rulecast.studies.trials import folds_of, measure
from rulecast.table.frames import as_table
from tests.theory import naive


def slow_bounds(X, y):
    family = naive.conjunction_errors(X, y, ["<=", "<="])
    for errors in ("misses", "false_alarms"):
        yield naive.bound(family, len(y), len(y) // 2, naive.counted_objects(y, errors))


def slow_medians(X, y):
    tails = [naive.tails(weights, len(y) // 2, len(y) // 2) for weights in slow_bounds(X, y)]
    return [levels[above > 0.5 + 1e-12].max() for levels, above in tails]


def slow_gain(p, n, P, N, misses, false_alarms):
    p = min(max(p - misses * (P + N), 0), P)
    n = min(max(n + false_alarms * (P + N), 0), N)
    parts = [part for part in ([p, n], [P - p, N - n]) if sum(part) > 1e-9]
    left = sum(sum(part) / (P + N) * entropy(part, base=2) for part in parts)
    return np.sign(p * N - n * P) * (entropy([P, N], base=2) - left)


def test_algorithm_4_1_step_by_step():
    setting = Setting(24)
    found = compare_criteria(setting, 0, Repeats(1, 1, 8), ["gain"], np.random.default_rng(3))

    random = np.random.default_rng(3)
    X, y = setting.draw(random)
    observed = random.permutation(24)[:12]
    shifts = {
        "unobservable": slow_medians(X, y),
        "subsample": slow_medians(X[observed], y[observed]),
        "zero": (0, 0),
        "random": random.uniform(0, 0.25, 2),
    }
    values = {name: [] for name in shifts}
    for _ in range(8):
        rows = random.permutation(24)[:12]
        family = naive.conjunction_errors(X[rows], y[rows], ["<=", "<="])
        P = y[rows].sum()
        for wrong in (one for one in family if len(one) == len(family[0])):
            misses = y[rows][list(wrong)].sum()
            for name, pair in shifts.items():
                values[name].append(slow_gain(P - misses, len(wrong) - misses, P, 12 - P, *pair))

    for source in ("subsample", "zero", "random"):
        (record,) = where(found, method=Q, source=source)
        expected = np.corrcoef(values[source], values["unobservable"])[0, 1]
        assert record["correlation"] == pytest.approx(expected)
        assert record["mean_observable"] == pytest.approx(np.mean(values[source]))


def test_the_eof_corrections_are_the_printed_sums():
    sample = Setting(22, noise=0.2).draw(np.random.default_rng(0))
    found = printed_corrections(sample.family())
    expected = [naive.means(weights, 11, 11)[0] for weights in slow_bounds(*sample)]
    assert found["EOF, whole sum"] == pytest.approx(expected)
    assert found["EOF, 5 layers"] != pytest.approx(expected)


def test_intervals_are_students_and_widen_for_folds():
    values = [1.0, 4.0, 2.0, 8.0, 5.0]
    plain = interval([*values, math.nan])
    assert plain[1:] == pytest.approx(ttest_1samp(values, 0).confidence_interval())
    assert interval(values, 1 / 4).high - 4 == pytest.approx(1.5 * (plain.high - 4))
    assert math.isnan(interval([1.0]).low)
    assert math.isnan(pearson(np.ones(3), np.arange(3.0)))


def test_real_tables_are_paired_by_fold_and_pooled_by_table():
    gaps = {"a": (1.0, 3.0), "b": (5.0, 7.0), "c": (0.0, 2.0)}
    records = [
        {"data": "real", "table": table, "model": "set", "correction": correction}
        | dict.fromkeys(MEASURES, 100 * fold + gap * (correction == "resample"))
        for table in gaps
        for fold, gap in enumerate(gaps[table])
        for correction in ("none", "resample", "none, cut")
    ]
    pairs = where(
        paired_intervals(records, 2), correction="resample", baseline="none", measure="error"
    )
    assert [pair["difference"] for pair in pairs] == [3, 2, 6, 1]
    assert pairs[0]["low"] == pytest.approx(ttest_1samp([2, 6, 1], 0).confidence_interval().low)


@pytest.mark.parametrize(("kind", "error", "bias"), [("set", 1 / 6, 0.1), ("list", 0.35, 0.05)])
def test_a_forecast_is_held_to_the_rows_that_it_speaks_of(kind, error, bias):
    def rule(covered, label, precision):
        return SimpleNamespace(
            covers=lambda _: np.array(covered, bool),
            label=label,
            forecast=SimpleNamespace(precision=precision),
            theory_precision=None,
            size=2,
        )

    fitted = SimpleNamespace(
        kind=kind,
        rules_=[rule([1, 1, 0, 0, 0], 1, 0.9), rule([1, 1, 1, 1, 0], 0, 0.7)],
        predict=lambda _: np.array([1, 1, 0, 0, 0]),
    )
    found = measure(fitted, Labelled("", None, np.array([1, 0, 0, 0, 1])))
    assert (found["error"], found["rules"], found["conditions"]) == (40, 2, 4)
    assert found["forecast_error"] == pytest.approx(100 * error)
    assert found["forecast_bias"] == pytest.approx(100 * bias)


def test_folds_test_each_row_once_and_never_train_on_it():
    table = Labelled("t", as_table({"id": np.arange(30)}), np.arange(30) % 2)
    folds = [[set(part.X.values["id"].data) for part in fold] for fold in folds_of(table, 5, 0)]
    assert all(train == set(range(30)) - test for train, test in folds)
    assert sorted(row for _, test in folds for row in test) == list(range(30))
