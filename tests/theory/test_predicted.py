import numpy as np
import pytest

from rulecast.errors import InputError
from rulecast.theory import (
    Conjunctions,
    corrections,
    count_corrections,
    predicted_informativeness,
    rank_subsets,
)
from tests.theory import naive


def test_a_small_family_gets_the_formulas_themselves():
    for seed in range(40):
        X, y, signs, _ = naive.sample(seed, most=8)
        sets, train = naive.conjunction_errors(X, y, signs), len(y) // 2
        medians = count_corrections(X, y, signs, "bound", "gain")
        means = count_corrections(X, y, signs, "expected", "gain")
        for errors, median, mean in zip(["misses", "false_alarms"], medians, means, strict=True):
            weights = naive.bound(sets, len(y), train, naive.counted_objects(y, errors))
            levels, tails = naive.tails(weights, train, len(y) - train)
            assert median == pytest.approx(max(0, levels[tails > 0.5 + 1e-12].max()))
            valid = Conjunctions(X, y, signs).bounds(train, errors).expected_overfitting
            formula = naive.means(weights, train, len(y) - train)[0]
            assert mean == pytest.approx(max(0, min(formula, valid)), abs=1e-12)


@pytest.mark.parametrize("dimension", [1, 3, 8])
@pytest.mark.parametrize("criterion", ["accuracy", "fisher"])
def test_corrections_are_repeatable_and_shrink_with_length(dimension, criterion):
    random = np.random.default_rng(0)
    X = random.integers(0, 255, (200_000, dimension), dtype=np.uint8)
    y, signs = (X[:, 0] > 99) ^ (random.random(len(X)) < 0.3), [">="] * dimension
    found = [
        count_corrections(X[:rows], y[:rows], signs, "bound", criterion)
        for rows in (200, 5000, 200_000, 200_000)
    ]
    assert 1 > sum(found[0]) > sum(found[1]) > sum(found[2]) > 0
    assert found[2] == found[3]


def test_degenerate_samples_need_no_correction():
    assert count_corrections([[1]], [True], ["<="], "bound", "gain") == (0, 0)
    assert count_corrections([[1]] * 9, [True] * 9, ["<="], "expected", "gain") == (0, 0)


def test_each_kind_of_correction():
    X, y, signs, _ = naive.sample(1, most=40)
    family = Conjunctions(X, y, signs)
    assert corrections(family, correction="none") == (0, 0)
    assert corrections(family, eta=0.1).misses == family.bounds(0.5, "misses").epsilon(0.1)
    sampled = family.simulate(0.5, "false_alarms", ties="random").expected_overfitting
    assert corrections(family, correction="resample").false_alarms == sampled


def test_predicted_counts_follow_the_formula_and_are_clipped():
    # p = 50·(0.3 - 0.1 - 0.02) = 9 and n = 50·(0.05 + 0.03) = 4.
    found = predicted_informativeness(30, 5, 40, 60, (0.1, 0.03), "sqrt", test_size=50, delta=0.02)
    assert found == pytest.approx(3 - 2)
    assert predicted_informativeness(3, 5, 36, 64, (0.5, 0.9), "sqrt") == pytest.approx(-8)
    with pytest.raises(InputError, match="no rule covers"):
        predicted_informativeness(50, 5, 40, 60, (0, 0))


def test_the_correction_finds_the_true_subset_more_often():
    hits = {"bound": 0, "none": 0}
    for seed in range(10):
        random = np.random.default_rng(seed)
        X = random.random((80, 4))
        y = (X[:, 1] > 0.5) ^ (random.random(80) < 0.2)
        for correction in hits:
            hits[correction] += rank_subsets(X, y, 2, correction)[0].features == (1,)
    assert hits["bound"] >= 8 > 5 >= hits["none"]
    with pytest.raises(InputError, match="columns 0 to 3"):
        rank_subsets(X, y, [(0, 4)])
