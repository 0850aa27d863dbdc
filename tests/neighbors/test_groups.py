import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.model_selection import GroupShuffleSplit, cross_val_score
from sklearn.neighbors import KNeighborsClassifier

from rulecast.errors import InputError
from rulecast.neighbors import NeighborsClassifierCV, analyze, complete_cv, suspect_rows
from rulecast.neighbors.text import describe
from tests.neighbors import naive


def customers(count=300, copies=3, noise=0.02, columns=6, seed=0):
    """Labels that are pure chance, but that each customer's rows share."""
    random = np.random.default_rng(seed)
    ids = np.repeat(np.arange(count), copies)
    X = random.normal(size=(count, columns))[ids] + random.normal(0, noise, (len(ids), columns))
    return pd.DataFrame(X).add_prefix("c"), random.integers(2, size=count)[ids], ids


@pytest.mark.parametrize("seed", range(12))
def test_few_splits_are_all_listed(seed):
    random = np.random.default_rng(seed)
    groups, y = random.permutation(18) % 7, random.permutation(18) % (2 + seed % 2)
    X, ties = random.normal(size=(18, 2)), "index" if seed % 3 else "average"
    X = X.round() if ties == "index" else X
    size, kept = 2 + seed % 5, range(0, 18, 2) if seed > 8 else None
    found = complete_cv(X, y, [1, 2, 4], size, ties, groups=groups, prototypes=kept)
    for k, errors in zip(found.k, found.row_error.T, strict=True):
        expected = naive.group_row_errors(
            naive.squared_distances(X), y, groups, k, size, ties, kept
        )
        assert_allclose(errors, expected, atol=1e-9)
    assert_allclose(found.sampling_error, 0, atol=1e-12)


def test_the_order_of_tied_rows_is_sampled():
    random = np.random.default_rng(0)
    X, y, groups = random.integers(3, size=(20, 2)), np.arange(20) % 3, random.permutation(20) % 6
    found = complete_cv(X, y, [1, 3], 3, groups=groups)
    for place, k in enumerate(found.k):
        expected = naive.group_row_errors(naive.squared_distances(X), y, groups, k, 3).mean()
        assert abs(found.error[place] - expected) < 4 * found.sampling_error[place] < 0.01


def test_among_many_splits_one_neighbor_is_exact_and_more_are_sampled():
    X, y, ids = customers(200, noise=0)
    found = complete_cv(X, y, [1, 9], groups=ids)
    once = complete_cv(X[::3], y[::3], [1, 3])
    assert found.error[0] == pytest.approx(once.error[0], abs=1e-9)
    assert found.sampling_error[0] < 1e-12
    assert abs(found.error[1] - once.error[1]) < 4 * found.sampling_error[1] < 0.004


def test_large_groups_are_searched_past():
    X, y, ids = customers(24, 80, noise=0.1, columns=3)
    splits = GroupShuffleSplit(300, train_size=12, random_state=0)
    sampled = (
        1 - cross_val_score(KNeighborsClassifier(3), X.values, y, groups=ids, cv=splits).mean()
    )
    assert complete_cv(X, y, 3, 12, groups=ids).error[0] == pytest.approx(sampled, abs=0.025)


@pytest.mark.parametrize("way", ["given", "id", "near-copies", "copies", "embedding"])
def test_customers_with_random_labels_are_not_learned(way):
    X, y, ids = customers(noise={"copies": 0, "given": 0.2, "id": 0.2}.get(way, 0.02))
    if way == "embedding":
        X = pd.DataFrame({"text": list(X.to_numpy())})
    X = X.assign(customer_id=ids) if way == "id" else X
    found = analyze(X, y, range(1, 6), groups=ids if way == "given" else None)
    assert found.error == pytest.approx(0.5, abs=0.07)
    assert found.summary()["groups"] == pytest.approx(300, abs=3)
    assert found.standard_error > 0.02
    assert "customer_id" not in found.model.weights
    assert ("groups=False" in " ".join(found.notes)) == (way != "given")
    assert "Duplicates: none" not in describe(found.summary())
    assert NeighborsClassifierCV(1).fit(X, y, groups=False).error_ < 0.1


@pytest.mark.parametrize("shape", ["line", "plane", "curve", "cells", "coarse"])
def test_independent_rows_get_no_groups(shape):
    random = np.random.default_rng(0)
    t, cells = random.random(1500), random.integers(3, size=(1500, 6))
    X = {
        "line": t[:, None],
        "plane": random.normal(size=(1500, 2)),
        "curve": np.sin(t[:, None] * np.arange(1, 7)),
        "cells": pd.DataFrame(np.array(list("abc"))[cells]).add_prefix("c").assign(t=t),
        "coarse": cells[:, :4],
    }[shape]
    model = NeighborsClassifierCV(1, weigh_columns=False).fit(X, cells[:, 0] > t * 2)
    assert model.cv_results_.groups is None


def test_huddles_whose_labels_differ_are_no_copies():
    X, _, _ = customers()
    y = np.random.default_rng(1).random(len(X)) < 0.5 + 0.3 * np.tanh(X["c0"])
    assert NeighborsClassifierCV(1, weigh_columns=False).fit(X, y).cv_results_.groups is None


def test_copies_of_a_wrong_label_do_not_vouch_for_each_other():
    X, _, ids = customers(100, 12, columns=3)
    y = (X["c0"].groupby(ids).transform("mean") > 0).to_numpy(copy=True)
    wrong = ids == ids[X["c0"].argmax()]
    y[wrong] = False
    assert wrong[suspect_rows(X, y, count=12, groups=ids).rows].all()
    assert not wrong[suspect_rows(X, y, count=12, groups=False).rows].all()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"groups": [0, 1]}, "groups has 2"),
        ({"groups": np.zeros(30)}, "one group"),
        ({"groups": "customer"}, "one value for each row"),
        ({"train_size": 10}, "10 groups"),
        ({"k": 7, "train_size": 2}, "above the training size, 6 rows"),
        ({"depth": 40}, "depth cannot"),
    ],
)
def test_bad_groups_are_named(options, cause):
    X, y, ids = customers(10)
    with pytest.raises(InputError, match=cause):
        complete_cv(X, y, **{"groups": ids} | options)
