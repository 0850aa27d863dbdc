import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from scipy.special import logsumexp
from sklearn.datasets import load_breast_cancer, load_iris, load_wine
from sklearn.model_selection import KFold, cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import scale
from sklearn.utils.estimator_checks import parametrize_with_checks

from rulecast.errors import InputError
from rulecast.neighbors import DensityRatioClassifier, NeighborsClassifierCV, complete_cv

MODELS = [NeighborsClassifierCV, DensityRatioClassifier]


def blobs(classes=3, rows=120):
    random = np.random.default_rng(0)
    y = np.arange(rows) % classes
    return random.normal(size=(rows, 3)) + y[:, None], y, random.normal(size=(40, 3)) + 1


@parametrize_with_checks([model() for model in MODELS])
def test_scikit_learn_contract(estimator, check):
    check(estimator)


@pytest.mark.parametrize("ties", ["average", "index"])
def test_picks_the_best_k_and_votes_as_scikit_learn(ties):
    X, y, queries = blobs()
    queries[0] = 1e7
    model = NeighborsClassifierCV(ties=ties).fit(X, y)
    error = complete_cv(X, y).error
    assert model.k_ == error.argmin() + 1
    assert model.best_score_ == pytest.approx(1 - error.min())
    peer = KNeighborsClassifier(model.k_, algorithm="kd_tree").fit(X, y)
    assert_allclose(model.predict_proba(queries), peer.predict_proba(queries))


def test_tied_rows_share_the_last_votes():
    X, y = [[0], [1], [1], [-1], [-1], [5]], list("abbbaa")
    assert_allclose(NeighborsClassifierCV(3).fit(X, y).predict_proba([[0]]), [[1 / 2, 1 / 2]])
    by_index = NeighborsClassifierCV(3, ties="index").fit(X, y)
    assert_allclose(by_index.predict_proba([[0]]), [[1 / 3, 2 / 3]])


@pytest.mark.parametrize("model", MODELS)
def test_order_of_rows_and_columns_does_not_matter(model):
    random = np.random.default_rng(1)
    X, y = random.integers(4, size=(300, 3)) * 0.1, random.integers(3, size=300)
    order = random.permutation(300)
    fitted, shuffled = model().fit(X, y), model().fit(X[order, ::-1], y[order])
    assert_allclose(shuffled.predict_proba(X[:, ::-1]), fitted.predict_proba(X), atol=1e-9)
    assert_array_equal(model().fit(X[order], y[order]).predict(X), fitted.predict(X))
    assert fitted.predict(X[:1])[0] == fitted.predict(X)[0]


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("metric", ["euclidean", "cityblock"])
def test_precomputed_distances(model, metric):
    X, y, queries = blobs()
    given = model(metric="precomputed").fit(cdist(X, X, metric), y)
    expected = model(metric=metric).fit(X, y).predict_proba(queries)
    assert_allclose(given.predict_proba(cdist(queries, X, metric)), expected, atol=1e-9)


@pytest.mark.parametrize("theta", [0, 0.7])
@pytest.mark.parametrize("bandwidth", [0.001, 0.5])
def test_density_ratio_follows_its_formula(theta, bandwidth):
    X, y, queries = blobs(rows=100)
    exponents = -0.5 * ((cdist(queries, X) - theta) / bandwidth) ** 2
    expected = np.transpose([logsumexp(exponents[:, y == label], axis=1) for label in range(3)])
    model = DensityRatioClassifier(theta, bandwidth).fit(X, y)
    assert_allclose(model.decision_function(queries), expected, rtol=1e-9, atol=1e-9)


@pytest.mark.parametrize("unit", [1e-9, 1e9])
def test_density_ratio_ignores_the_unit(unit):
    X, y, queries = blobs()
    expected = DensityRatioClassifier(0.3).fit(X, y).decision_function(queries)
    scaled = DensityRatioClassifier(0.3 * unit).fit(X * unit, y)
    assert_allclose(scaled.decision_function(queries * unit), expected, atol=1e-7)


def test_density_ratio_gives_a_draw_to_the_smallest_label():
    for y in ([0, 1], [1, 0]):
        assert DensityRatioClassifier(bandwidth=0.1).fit([[0.1], [0.3]], y).predict([[0.2]]) == [0]


def test_threshold_moves_the_decision():
    X, y, queries = blobs(2)
    ratio = DensityRatioClassifier().fit(X, y).decision_function(queries)
    strict = DensityRatioClassifier(threshold=2).fit(X, y).predict(queries)
    assert_array_equal(strict, ratio > 2)
    assert strict.sum() < np.sum(ratio > 0)
    X, y, queries = blobs(3)
    assert 1 not in DensityRatioClassifier(threshold=[0, 99, 0]).fit(X, y).predict(queries)


@pytest.mark.parametrize("bad", [{"theta": -1}, {"bandwidth": 0}, {"threshold": 1.0}])
def test_bad_parameters_are_named(bad):
    with pytest.raises(InputError, match=next(iter(bad))):
        DensityRatioClassifier(**bad).fit(*blobs()[:2])


def test_density_ratio_is_as_good_as_tuned_neighbors():
    folds, gaps = KFold(5, shuffle=True, random_state=0), []
    for load in (load_iris, load_wine, load_breast_cancer):
        X, y = load(return_X_y=True)
        tuned, ratio = (cross_val_score(model(), scale(X), y, cv=folds).mean() for model in MODELS)
        gaps.append(tuned - ratio)
    assert np.mean(gaps) < 0.01
