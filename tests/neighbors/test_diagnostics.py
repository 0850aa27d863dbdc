import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from scipy.stats import binom, gaussian_kde, norm

from rulecast.neighbors import class_probabilities, distance_diagnostics


def table(seed=0, rows=90):
    random = np.random.default_rng(seed)
    y = np.arange(rows) % 3
    return random.standard_t(2 + seed, size=(rows, 1 + seed % 5)) + 2 * y[:, None], y


def gauss(ratio):
    return 4 / (9 * ratio**2) if ratio >= 2 / 3**0.5 else min(1, 1 - ratio / 3**0.5)


@pytest.mark.parametrize("k", [1, 4, 5])
def test_each_figure_follows_its_definition(k):
    X, y = table(3)
    found, distances = distance_diagnostics(X, y, k), cdist(X, X)
    for row in range(0, 90, 11):
        foreign = distances[row, y != y[row]]
        radius = np.sort(distances[row, y == y[row]])[k // 2 + 1]
        estimate = gaussian_kde(foreign, "silverman")
        grid = np.linspace(foreign.min() - 8, foreign.max() + 8, 8000)
        heights = estimate(grid) / estimate(grid).sum()
        mode, margin = grid[heights.argmax()], (foreign.mean() - radius) / foreign.std()
        left, squares = heights * (grid < mode), (grid - mode) ** 2
        left_deviation = np.sqrt(left @ squares / left.sum())
        replaced = estimate.integrate_box_1d(-np.inf, radius)
        exact = {
            "chebyshev": 1 / max(margin, 1) ** 2,
            "cantelli": 1 / (1 + max(margin, 0) ** 2),
            "kernel": replaced,
            "empirical": np.mean(foreign <= radius),
            "normal": norm.cdf(-margin),
        }
        gridded = {
            "gauss": gauss((mode - radius) / np.sqrt(heights @ squares)),
            "mirrored": left.sum() * gauss((mode - radius) / left_deviation)
            if radius < mode
            else 1,
        }
        gridded["chosen"] = min(gridded.values())
        for expected, tolerance in ((exact, 1e-9), (gridded, 0.005)):
            actual = {name: found.figures[name].values[row] for name in expected}
            assert actual == pytest.approx(expected, abs=tolerance)
        assert found.margin[row] == pytest.approx(margin)
        assert found.mode[row] == pytest.approx(mode, abs=0.02)
        assert found.asymmetry[row] == pytest.approx(1 - 2 * left.sum(), abs=0.01)
        assert found.modes[row] == np.sum(np.diff(np.sign(np.diff(heights))) < 0)
        stability = binom.cdf(k - k // 2 - 1, len(foreign), replaced)
        assert found.stability()[row] == pytest.approx(stability, abs=1e-8)


@pytest.mark.parametrize("seed", range(10))
def test_bounds_hold_wherever_their_assumptions_do(seed):
    found = distance_diagnostics(*table(seed, 300), k=1 + seed)
    for figure in found.figures.values():
        if figure.kind == "bound":
            assert (figure.values >= found.figures[figure.of].values)[figure.held].all()


def test_a_second_mode_breaks_the_mirrored_bound_and_is_flagged():
    near, far = np.linspace(0.9, 1.1, 100), np.linspace(9.9, 10.1, 900)
    found = distance_diagnostics(np.r_[0, 3, near, far][:, None], [0, 0] + [1] * 1000)
    assert found.modes[0] == 2
    assert not found.figures["gauss"].held[0]
    assert not found.figures["mirrored"].held[0]
    assert found.figures["mirrored"].values[0] < found.figures["kernel"].values[0]


def test_fewer_rows_stay_covered_at_a_higher_stability():
    found = distance_diagnostics(*table(4))
    assert set() < set(found.covered(0.7)) < set(found.covered(0.3))


def test_a_sample_has_the_figures_of_the_whole_and_ignores_row_order():
    X, y = table(2)
    whole, sample = distance_diagnostics(X, y), distance_diagnostics(X, y, max_rows=20)
    assert (whole.sampled, sample.sampled, len(sample.rows)) == (False, True, 20)
    assert_allclose(sample.margin, whole.margin[sample.rows])
    assert_array_equal(
        89 - distance_diagnostics(X[::-1], y[::-1], max_rows=20).rows[::-1], sample.rows
    )


@pytest.mark.filterwarnings("error")
def test_equal_distances_and_a_class_of_one():
    found = distance_diagnostics([[0], [0], [1]], [0, 0, 1])
    assert_array_equal(found.stability(), [1, 1, 0])
    same = distance_diagnostics(np.zeros((4, 1)), [0, 0, 1, 1])
    assert all((figure.values == 1).all() for figure in same.figures.values())


def test_class_probabilities_follow_formula_4():
    X, y = table(1)
    expected = np.empty((10, 3))
    for query, distances in enumerate(cdist(X[:10], X[10:])):
        for label in range(3):
            own = y[10:] == label
            estimate = gaussian_kde(distances[~own], "silverman")
            kept = estimate.integrate_box_1d(distances[own].min(), np.inf)
            expected[query, label] = kept ** np.sum(~own)
    expected /= expected.sum(axis=1, keepdims=True)
    assert_allclose(class_probabilities(X[10:], y[10:], X[:10]), expected, atol=1e-9)
    assert_allclose(class_probabilities(X, y)[:1], class_probabilities(X[1:], y[1:], X[:1]))
