import numpy as np
import pytest
from scipy.stats import ks_2samp

from rulecast.errors import InputError
from rulecast.studies import make_conjunction


def flipped(rows, features=2, **options):
    X, y, corner = make_conjunction(rows, features, return_corner=True, **options)
    return X, y, corner, y != (X[:, :features] < corner).all(axis=1)


def distance(point, corner):
    if (point < corner).all():
        return min(corner - point)
    return np.sqrt(((point - np.minimum(point, corner)) ** 2).sum())


@pytest.mark.parametrize("position", ["boundary", "uniform", "peripheral", 0.5])
@pytest.mark.parametrize(
    ("rows", "features", "noise"),
    [(2, 1, 0), (3, 1, 1), (61, 3, 0.5), (100, 2, 0.05), (1000, 40, 0.1), (30_000, 2, 0.1)],
)
def test_the_stated_share_is_flipped_and_classes_stay_balanced(rows, features, noise, position):
    X, y, _, wrong = flipped(rows, features, noise=noise, position=position, random_state=rows)
    assert X.shape == (rows, features)
    assert ((X >= 0) & (X <= 1)).all()
    assert wrong.sum() == round(noise * rows)
    assert abs(y.sum() - rows / 2) <= 1


def test_each_class_is_uniform_over_its_region():
    X, y, corner, _ = flipped(6000, 3, noise=0, random_state=1)
    cube = np.random.default_rng(2).random((100_000, 3))
    inside = (cube < corner).all(axis=1)
    for ours, plain in ((X[y == 1], cube[inside]), (X[y == 0], cube[~inside])):
        for view in (*np.eye(3), np.ones(3)):
            assert ks_2samp(ours @ view, plain @ view).pvalue > 0.001


@pytest.mark.parametrize(
    ("position", "ratio"), [("boundary", 0.95), ("uniform", 1), ("peripheral", 1.05)]
)
def test_a_flip_is_drawn_with_weight_lambda_to_the_rank(position, ratio):
    surplus = []
    for seed in range(400):
        X, y, corner, wrong = flipped(40, noise=0.05, position=position, random_state=seed)
        ranks = np.argsort(np.argsort([distance(point, corner) for point in X]))
        for members in (y != wrong, y == wrong):  # Each class has one flip.
            expected = np.average(ranks[members], weights=float(ratio) ** ranks[members])
            surplus.append(ranks[members & wrong].item() - expected)
    assert abs(np.mean(surplus)) < 3 * np.std(surplus) / np.sqrt(len(surplus)) < 1.5


def test_rows_are_shuffled_seeded_and_may_have_irrelevant_features():
    X, y = make_conjunction(2000, 2, n_irrelevant=3, random_state=0)
    again = make_conjunction(2000, 2, n_irrelevant=3, random_state=np.random.default_rng(0))
    assert X.shape == (2000, 5)
    assert np.array_equal(X, again[0])
    assert np.array_equal(y, again[1])
    for column in (*X[:, 2:].T, np.arange(2000)):
        assert abs(np.corrcoef(column, y)[0, 1]) < 0.08


@pytest.mark.parametrize(
    "bad",
    [
        {"n_samples": 1},
        {"n_features": 0},
        {"n_irrelevant": -1},
        {"noise": 10},
        {"noise": float("nan")},
        {"position": "edge"},
        {"position": 0},
    ],
)
def test_bad_arguments_are_named(bad):
    with pytest.raises(InputError, match=next(iter(bad))):
        make_conjunction(**bad)
