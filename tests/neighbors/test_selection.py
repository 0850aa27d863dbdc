import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.neighbors import KNeighborsClassifier

from rulecast.neighbors import complete_cv, select_prototypes, suspect_rows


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
