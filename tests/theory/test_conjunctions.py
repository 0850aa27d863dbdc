import itertools

import numpy as np
import pytest

from rulecast.errors import InputError
from rulecast.theory import CRITERIA, Conjunctions, conjunctions, informativeness
from tests.theory import naive


def structure(family, ceiling):
    return sorted(map(tuple, np.concatenate(list(family._rules(ceiling))).tolist()))


def noisy(length, dimension, noise=0.2, seed=0):
    random = np.random.default_rng(seed)
    X = random.random((length, dimension))
    return X, (0.5 ** (1 / dimension) > X).all(axis=1) ^ (random.random(length) < noise)


def test_classes_and_their_u_and_q_match_the_definitions():
    for seed in range(240):
        X, y, signs, _ = naive.sample(seed, most=12)
        if seed % 5 == 0:
            X = np.where(np.random.default_rng(seed).random(X.shape) < 0.2, np.nan, X)
        family, errors = Conjunctions(X, y, signs), naive.conjunction_errors(X, y, signs)
        assert naive.as_sets(family.to_matrix().errors) == errors
        positives, wanted = naive.counted_objects(y, "misses"), []
        for a in errors:
            barred = naive.forbidding(errors, a)
            parts = (a & positives, a - positives, barred & positives, barred - positives)
            wanted.append((*map(len, parts), len(naive.generating(errors, a))))
        assert structure(family, len(y)) == sorted(wanted), seed


@pytest.mark.parametrize("n_jobs", [None, 2])
def test_longer_samples_in_many_blocks_match_the_error_matrix(monkeypatch, n_jobs):
    monkeypatch.setattr(conjunctions, "BLOCK", 1000)
    for seed in range(24 if n_jobs is None else 4):
        X, y, signs, _ = naive.sample(seed, most=[300, 90, 40, 25][seed % 4])
        family = Conjunctions(X, y, signs, n_jobs=n_jobs)
        matrix = family.to_matrix()
        assert np.array_equal(family.profile, matrix.profile)
        for ceiling in (len(y), family.fewest_errors + 4):
            assert structure(family, ceiling) == structure(matrix, ceiling), seed


def test_the_best_rule_is_best_and_covers_what_it_says():
    for seed, criterion in zip(range(60), itertools.cycle(CRITERIA)):
        X, y, _, _ = naive.sample(seed)
        rule, scores = Conjunctions(X, y).best(criterion), []
        for signs in itertools.product(["<=", ">="], repeat=X.shape[1]):
            for covered in naive.as_matrix(naive.conjunction_errors(X, y, signs), len(y)) ^ y:
                counts = (covered & y).sum(), (covered & ~y).sum(), y.sum(), (~y).sum()
                scores.append(informativeness(CRITERIA[criterion], *map(float, counts)))
        assert rule.score == max(scores)
        assert ((rule.covers(X) & y).sum(), (rule.covers(X) & ~y).sum()) == (rule.p, rule.n)


def test_a_needless_condition_is_dropped_and_large_integers_stay_exact():
    X = np.column_stack([2**60 + np.arange(6), [3, 1, 2, 3, 1, 2]])
    rule = Conjunctions(X, [0, 0, 0, 1, 1, 1]).best()
    assert (rule.signs[0], rule.thresholds) == (">=", (2**60 + 3, None))


def test_open_signs_bound_the_learner_that_chooses_them():
    for seed in range(20):
        X, y, _, train = naive.sample(seed, most=8)
        family = Conjunctions(X, y)
        directions = itertools.product(["<=", ">="], repeat=X.shape[1])
        union = {a for signs in directions for a in naive.conjunction_errors(X, y, signs)}
        weights = naive.exact(list(union), y, train, frozenset(range(len(y))), "worst")
        levels, truth = naive.tails(weights, train, len(y) - train)
        assert family.exact(train).probability(levels) == pytest.approx(truth)
        for layers in ("all", 2):
            assert (family.bounds(train, layers=layers).probability(levels) >= truth - 1e-12).all()


def test_max_thresholds_keeps_a_subfamily_whatever_the_labels():
    X, y = noisy(30, 2)
    covers = [
        set(
            naive.as_sets(
                Conjunctions(X, labels, ["<=", ">="], **limit).to_matrix().errors ^ labels
            )
        )
        for labels, limit in [(y, {"max_thresholds": 4}), (~y, {"max_thresholds": 4}), (y, {})]
    ]
    assert covers[0] == covers[1] < covers[2]
    assert 10 < len(covers[0]) <= 17


def test_a_large_family_chooses_its_layers_and_stays_a_bound():
    family = Conjunctions(*noisy(1000, 2), ["<=", "<="])
    bound, sampled = family.bounds(0.5), family.simulate(0.5, splits=200)
    assert bound.layers == sampled.layers == family.needed_layers(0.5) < 400
    assert 0 < bound.remainder < 1.1e-9
    assert sampled.epsilon(0.05) < bound.epsilon(0.05) <= family.vc_bounds(0.5).epsilon(0.05)
    whole = family.simulate(0.5, splits=200, layers="all")
    assert whole.expected_overfitting == sampled.expected_overfitting


@pytest.mark.parametrize("train", [50_000, 33_331])
def test_a_hundred_thousand_separable_objects(train):
    # The two branches of this unimodal chain give (3.18) a total weight of 2 + (l/L)² - 2·l/L.
    x = np.arange(100_000)
    bound = Conjunctions(x, x < 40_000, ["<="]).bounds(train)
    share = train / len(x)
    assert bound.weight(-1) == pytest.approx(2 + share**2 - 2 * share, rel=1e-4)
    assert 0 < bound.epsilon(0.05) < 2e-4


def test_a_family_past_the_limit_is_refused_with_advice_that_works():
    X, y = noisy(5000, 4)
    with pytest.raises(InputError, match=r"fewer features or rows, or max_thresholds=37"):
        Conjunctions(X, y, ["<="] * 4)
    assert Conjunctions(X, y, ["<="] * 4, max_thresholds=37).length == 5000


@pytest.mark.parametrize(
    ("X", "y", "signs", "message"),
    [
        ([1, 2, 3], [0, 1, 2], ["<="], "only 0 and 1"),
        ([1, 2, 3], [0, 1], ["<="], "3 objects but 2 labels"),
        ([1, 2, 3], [0, 1, 1], ["<"], "a sign must be one of"),
        ([1, 2, 3], [0, 1, 1], ["<=", "<="], "1 features"),
        (["a", "b"], [0, 1], ["<="], "must hold numbers"),
        ([1], [1], ["<="], "at least two objects"),
        ([], [], ["<="], "a row per object"),
    ],
)
def test_bad_input_names_its_cause(X, y, signs, message):
    with pytest.raises(InputError, match=message):
        Conjunctions(X, y, signs)
