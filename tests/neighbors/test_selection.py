import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.neighbors import KNeighborsClassifier

from rulecast.neighbors import complete_cv, select_prototypes, suspect_rows
from rulecast.neighbors.distances import Metric
from rulecast.neighbors.search import Index
from rulecast.neighbors.suspects import _votes
from tests.neighbors import naive


def clouds(rows, gap, seed=0):
    y = np.arange(rows) % 3
    return np.random.default_rng(seed).normal(size=(rows, 2)) + gap * y[:, None], y


def test_flipped_labels_come_first_with_their_true_class():
    X, y = clouds(300, 6)
    noisy = y.copy()
    noisy[:8] = (y[:8] + 1) % 3
    found = suspect_rows(X, noisy, count=8)
    assert sorted(found.rows) == list(range(8))
    assert_array_equal(found.suggested, y[found.rows])
    assert_array_equal(found.label, noisy[found.rows])
    assert len(suspect_rows(X, noisy, count=0).rows) == 0


@pytest.mark.parametrize("grouped", [False, True])
def test_the_votes_behind_suspects_follow_their_definition(grouped):
    random = np.random.default_rng(0)
    X, y = random.integers(6, size=(90, 2)) * 1.0, random.integers(3, size=90)
    groups, weights = np.arange(90) // (1 + 2 * grouped), 0.8 ** np.arange(12)
    index = Index(X, y, Metric(), groups=groups if grouped else None)
    expected = naive.exchanged_votes(naive.squared_distances(X), y, weights, groups)
    assert_allclose(_votes(index, weights, None), expected)


def test_suspects_are_not_just_the_rare_class():
    """A rare class that is nowhere the likeliest is always misclassified, and never the vote."""
    random = np.random.default_rng(0)
    X = random.random((2000, 1))
    y = random.random(2000) < np.where(X[:, 0] > 0.8, 0.4, 0)
    y[stray := np.argsort(X[:, 0])[[100, 500, 900]]] = True
    found = suspect_rows(X, y)
    assert sorted(found.rows[:3]) == sorted(stray)
    assert y[np.argsort(-complete_cv(X, y, 1, 0.1).row_error[:, 0])[:100]].mean() > 0.8
    assert found.label[:100].mean() < 0.6
    assert (found.suggested != found.label)[:3].all()


def test_prototypes_are_few_and_their_error_is_honest():
    X, y = clouds(900, 1.2)
    chosen = select_prototypes(X, y)
    fresh = 1 - KNeighborsClassifier(1).fit(X[chosen.rows], y[chosen.rows]).score(
        *clouds(9000, 1.2, 1)
    )
    own = complete_cv(X, y, 1, 0.8, prototypes=chosen.rows).error[0]
    assert chosen.share < 0.5
    assert own < fresh - 0.05
    assert chosen.error == pytest.approx(fresh, abs=2 * chosen.standard_error)
    assert chosen.error < chosen.error_with_all_rows


def test_no_single_deletion_would_lower_the_error():
    X, y = clouds(60, 1.5)
    rows = select_prototypes(X, y, slack=0).rows

    def error(prototypes):
        return complete_cv(X, y, 1, 0.8, prototypes=prototypes).error[0]

    assert error(rows) < error(np.arange(60))
    assert min(error(rows[rows != row]) for row in rows) > error(rows) - 1e-4


def test_prototypes_ignore_row_order_and_keep_every_class():
    X, y = clouds(200, 2)
    X, y[0] = X.round(), 7
    rows, backward = select_prototypes(X, y).rows, select_prototypes(X[::-1], y[::-1]).rows
    table = np.column_stack([X, y])
    assert sorted(table[rows].tolist()) == sorted(table[::-1][backward].tolist())
    assert 0 in rows
    assert len(select_prototypes(X, y, slack=1).rows) < len(rows)
