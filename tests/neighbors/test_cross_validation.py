import json
from fractions import Fraction
from itertools import combinations
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import pairwise_distances
from sklearn.neighbors import KNeighborsClassifier

from rulecast.errors import InputError
from rulecast.neighbors import complete_cv, learning_curve
from tests.neighbors import naive

VECTORS = json.loads(Path(__file__).with_name("vectors.json").read_text())["vectors"]


def close(actual, expected):
    assert_allclose(actual, expected, rtol=0, atol=1e-10)


def numbers(fractions):
    return [float(Fraction(text)) for text in fractions]


@pytest.mark.parametrize("case", VECTORS, ids=lambda case: case["name"])
def test_exact_vectors(case):
    X, y, k, size, expected = (case[key] for key in ("X", "y", "k", "l", "expected"))
    options = {"ties": case["ties"], "prototypes": case.get("prototypes")}
    result = complete_cv(X, y, k, size, **options)
    close(result.error, numbers([expected["ccv"]]))
    close(result.row_error[:, 0], numbers(expected["per_object"]))
    every_k = complete_cv(X, y, range(1, size + 1), size, **options)
    close(every_k.error, numbers(expected["all_k"].values()))
    curve = learning_curve(X, y, k, **options)
    assert curve.train_sizes.tolist() == list(map(int, expected["learning_curve"]))
    close(curve.error[:, 0], numbers(expected["learning_curve"].values()))
    if "M" in case:
        cut = complete_cv(X, y, k, size, depth=case["M"], **options)
        close([*cut.error, *(cut.error + cut.truncation)], numbers(expected["truncated"]))


@pytest.mark.parametrize("seed", range(40))
def test_every_split_by_brute_force(seed):
    random = np.random.default_rng(seed)
    rows = random.integers(4, 9)
    X = random.integers(random.choice([2, 3, 30]), size=(rows, 2))
    y = random.permutation([0, 1, *random.integers(2 + seed % 3, size=rows - 2)])
    size, ties = int(random.integers(1, rows)), ["average", "index"][seed % 4 == 0]
    prototypes = random.permutation(rows)[:4] if seed % 5 == 0 else None
    k = random.permutation(size)[:3] + 1
    result = complete_cv(X, y, k, size, ties, prototypes=prototypes)
    distances = naive.squared_distances(X)
    expected = np.transpose([naive.row_errors(distances, y, n, size, ties, prototypes) for n in k])
    close(result.row_error, expected)
    close(result.error, expected.mean(axis=0))
    close(result.class_error, [expected[y == label].mean(axis=0) for label in result.classes])


@pytest.mark.parametrize(
    ("metric", "parameters", "k"),
    [("euclidean", None, 4), ("manhattan", None, 3), ("cosine", None, 2), ("minkowski", 3, 1)],
)
def test_scikit_learn_fitted_on_every_split(metric, parameters, k):
    X, y = np.random.default_rng(k).normal(size=(8, 3)), np.arange(8) % 3
    model = KNeighborsClassifier(k, metric=metric, p=parameters or 2)
    errors = [
        1 - model.fit(X[train], y[train]).score(np.delete(X, train, 0), np.delete(y, train))
        for train in map(list, combinations(range(8), 6))
    ]
    parameters = parameters and {"p": parameters}
    close(complete_cv(X, y, k, 6, metric=metric, metric_params=parameters).error, np.mean(errors))


@pytest.mark.parametrize(
    ("rows", "levels", "k", "size"),
    [(300, 10_000, 9, 100), (300, 6, 30, 270), (5000, 3, 200, 500), (1600, 2, 750, 1500)],
)
def test_two_classes_on_larger_tables(rows, levels, k, size):
    random = np.random.default_rng(0)
    X, y = random.integers(levels, size=(rows, 2)), random.integers(2, size=rows)
    result = complete_cv(X, y, [1, k], size)
    distances = ((X - X[0]) ** 2).sum(axis=1)
    close(result.row_error[0, 1], naive.two_class_row_error(distances, y, 0, k, size))


def test_three_classes_on_a_larger_table():
    random = np.random.default_rng(0)
    y = random.integers(3, size=400)
    X = random.normal(size=(400, 3)) + y[:, None]
    result, distances = complete_cv(X, y), naive.squared_distances(X)
    for row in range(6):
        for k in (4, 17, 30):
            expected = naive.three_class_row_error(distances[row], y, row, k, 360)
            close(result.row_error[row, k - 1], expected)


@pytest.mark.parametrize("classes", [2, 5, 300])
def test_order_of_rows_and_columns_and_unit_do_not_matter(classes):
    random = np.random.default_rng(1)
    X, y = random.integers(4, size=(900, 4)) * 0.1, random.permutation(900) % classes
    order = random.permutation(900)
    result = complete_cv(X, y, [1, 2, 7])
    assert_array_equal(complete_cv(X[order], y[order], [1, 2, 7], n_jobs=2).error, result.error)
    close(
        complete_cv(X[order, ::-1] * 7 + 3, y[order], [1, 2, 7]).row_error, result.row_error[order]
    )


@pytest.mark.parametrize("ties", ["average", "index"])
@pytest.mark.parametrize(
    "make",
    [
        lambda random: random.normal(size=(700, 5)),
        lambda random: random.integers(3, size=(700, 6)),
        lambda random: random.normal(size=(60, 2000)),
        lambda random: np.eye(300),
        lambda random: random.normal(size=(700, 2)) + 1e7 * random.integers(2, size=(700, 1)),
        lambda random: random.normal(size=(700, 2)) * 1e-60,
    ],
    ids=["plain", "tied", "wide", "all tied", "far clusters", "tiny"],
)
def test_search_agrees_with_precomputed_distances(make, ties):
    random = np.random.default_rng(2)
    X = make(random)
    y = random.integers(3, size=len(X))
    distances = pairwise_distances(X, metric="sqeuclidean")
    expected = complete_cv(distances, y, [1, 6], ties=ties, metric="precomputed")
    close(complete_cv(X, y, [1, 6], ties=ties).row_error, expected.row_error)


def test_a_tree_searches_long_narrow_tables():
    random = np.random.default_rng(3)
    X, y = random.integers(60_000, size=(25_000, 1)), random.integers(2, size=25_000)
    padded = np.pad(X, [(0, 0), (0, 3)])
    close(complete_cv(X, y, 1).row_error, complete_cv(padded, y, 1).row_error)


def test_truncation_brackets_the_exact_value():
    random = np.random.default_rng(4)
    X, y = random.normal(size=(120, 2)), random.integers(4, size=120)
    exact = complete_cv(X, y, range(1, 9), 0.3, tolerance=0)
    cut = complete_cv(X, y, range(1, 9), 0.3, tolerance=0.01)
    assert not exact.truncation.any()
    assert (cut.depth < exact.depth).all()
    assert (cut.truncation <= 0.01).all()
    assert (cut.error < exact.error).all()
    assert (exact.row_error <= cut.row_error + cut.truncation + 1e-12).all()


def test_profile_of_one_neighbor_is_the_compactness_profile():
    random = np.random.default_rng(5)
    X, y = random.normal(size=(50, 2)), random.integers(3, size=50)
    neighbors = np.argsort(naive.squared_distances(X), axis=1)[:, 1:21]
    close(complete_cv(X, y, 1, depth=20).profile[:, 0], (y[neighbors] != y[:, None]).mean(axis=0))


def test_learning_curve_at_chosen_sizes():
    random = np.random.default_rng(6)
    X, y = random.normal(size=(200, 2)), random.integers(3, size=200)
    curve = learning_curve(X, y, [5, 1], [3, 0.5, 199])
    assert np.isnan(curve.error[0, 0])
    close(curve.error[0, 1], complete_cv(X, y, 1, 3).error[0])
    close(curve.error[1:], [complete_cv(X, y, [5, 1], size).error for size in (100, 199)])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"k": 6}, "k=6 is above the training size, 5"),
        ({"k": 0}, "whole numbers"),
        ({"k": [1.5]}, "whole numbers"),
        ({"k": []}, "whole numbers"),
        ({"train_size": 6}, "train_size=6 is out of range"),
        ({"train_size": 1.0}, "out of range"),
        ({"train_size": 0.01}, "out of range"),
        ({"X": [[0], [1], [np.nan], [3], [4], [5]]}, "NaN in row 2, column 0"),
        ({"X": [[0], [1], [np.inf], [3], [4], [5]]}, "infinity in row 2"),
        ({"X": [["a"]] * 6}, "table of numbers"),
        ({"X": np.empty((0, 2)), "y": []}, "0 sample"),
        ({"y": [1] * 6}, "only one class"),
        ({"y": [0, 1]}, "6 rows but y has 2"),
        ({"y": [0, 1, 0, 1, 0, np.nan]}, "missing labels"),
        ({"y": ["a", "b", "a", "b", "a", None]}, "missing labels"),
        ({"y": np.linspace(0, 1, 6)}, "continuous"),
        ({"ties": "first"}, "ties must be one of"),
        ({"metric": "nearby"}, "metric must be one of"),
        ({"metric": "precomputed"}, "square"),
        ({"prototypes": [9]}, "row numbers below 6"),
        ({"depth": 1, "k": 2}, "depth"),
        ({"tolerance": -1}, "tolerance"),
    ],
)
def test_bad_input_is_named(change, message):
    with pytest.raises(InputError, match=message):
        complete_cv(**{"X": np.arange(6)[:, None], "y": [0, 1] * 3, **change})


def test_optimism_takes_back_part_of_picking_the_best_k_on_noise():
    random = np.random.default_rng(7)
    results = [
        complete_cv(random.random((100, 5)), random.integers(2, size=100)) for _ in range(40)
    ]
    assert np.mean([result.best_error for result in results]) < 0.46
    corrected = np.mean([result.best_error + result.optimism for result in results])
    assert 0.46 < corrected < 0.5  # The true error is 0.5.
    assert complete_cv(random.random((100, 5)), np.arange(100) % 2, 3).optimism < 1e-15


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("metric", ["minkowski", "p"])
def test_the_power_of_a_metric_is_heeded(metric):
    random = np.random.default_rng(0)
    X, y = random.normal(size=(60, 4)), random.integers(2, size=60)
    expected = complete_cv(X, y, [1, 3], metric="manhattan").error
    close(complete_cv(X, y, [1, 3], metric=metric, metric_params={"p": 1}).error, expected)
