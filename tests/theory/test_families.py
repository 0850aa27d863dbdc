"""Bounds, exact values and sampled values against brute force."""

import itertools
from fractions import Fraction

import numpy as np
import pytest
from scipy.stats import hypergeom

from rulecast.errors import InputError
from rulecast.theory import (
    CRITERIA,
    Conjunctions,
    ErrorMatrix,
    MonotoneChain,
    MonotoneLattice,
    Sets,
    UnimodalChain,
    informativeness,
)
from tests.theory import naive

TYPES = ["all", "misses", "false_alarms"]


def cases(count):
    """Conjunctions and arbitrary matrices in turn, each with its error sets."""
    for seed in range(count):
        X, y, signs, train = naive.sample(seed // 2, most=8)
        if seed % 2:
            random = np.random.default_rng(seed)
            family = ErrorMatrix(random.random((12, len(y))) < random.random(len(y)), y)
            yield family, naive.as_sets(family.errors), y, train
        else:
            yield Conjunctions(X, y, signs), naive.conjunction_errors(X, y, signs), y, train


def tie_broken(name):
    return lambda p, n, P, N: (informativeness(CRITERIA[name], *map(float, (p, n, P, N))), p - n)


def assert_same(result, weights):
    levels, tails = naive.tails(weights, *result.sizes)
    assert result.weight(levels) == pytest.approx(tails, abs=1e-11)
    assert result.eof_formula == pytest.approx(naive.means(weights, *result.sizes)[0], abs=1e-11)


def assert_bounds(bound, weights):
    levels, tails = naive.tails(weights, *bound.sizes)
    overfitting, ccv = naive.means(weights, *bound.sizes)
    assert (bound.probability(levels) >= tails - 1e-11).all()
    assert bound.expected_overfitting >= overfitting - 1e-11
    assert bound.ccv >= ccv - 1e-11
    for eta in (0.05, 0.5):
        assert tails[levels > bound.epsilon(eta) + 1e-9].max(initial=0) <= eta + 1e-11


def test_the_graph_matches_its_definitions():
    for _, sets, y, _ in cases(40):
        family = ErrorMatrix(naive.as_matrix(sets, len(y)), y)
        hasse = naive.hasse(sets)
        edges = {(a, b) for a, b in hasse if len(sets[b] - sets[a]) == 1}
        assert sorted(map(tuple, family.hasse_edges.tolist())) == sorted(hasse)
        assert set(map(tuple, family.edges.tolist())) == edges
        assert naive.as_sets(family.generating) == [naive.generating(sets, a) for a in sets]
        assert naive.as_sets(family.forbidding) == [naive.forbidding(sets, a) for a in sets]
        for index, wrong in enumerate(sets):
            assert family.lower_connectivity[index] == sum(b == index for _, b in edges)
            assert index in family.layer(len(wrong))


def test_bounds_are_the_printed_sums():
    for family, sets, y, train in cases(60):
        for errors, bound in zip(TYPES, family.bounds_for(train, TYPES), strict=True):
            assert_same(bound, naive.bound(sets, len(y), train, naive.counted_objects(y, errors)))


@pytest.mark.parametrize("ties", ["pessimistic", "optimistic", "random", "worst"])
def test_exact_values_for_every_criterion(ties):
    options = zip(cases(60), itertools.cycle(CRITERIA), itertools.cycle(TYPES))
    for (family, sets, y, train), criterion, errors in options:
        counted = naive.counted_objects(y, errors)
        weights = naive.exact(sets, y, train, counted, ties, tie_broken(criterion))
        result = family.exact(train, errors, criterion=criterion, ties=ties)
        assert_same(result, weights)
        means = naive.means(weights, *result.sizes)
        assert (result.expected_overfitting, result.ccv) == pytest.approx(means, abs=1e-11)


@pytest.mark.parametrize("criterion", CRITERIA)
def test_no_bound_lies_below_the_exact_value(criterion):
    for (family, sets, y, train), errors in zip(cases(60), itertools.cycle(TYPES)):
        counted = naive.counted_objects(y, errors)
        for ties in ("worst", "pessimistic"):
            weights = naive.exact(sets, y, train, counted, ties, tie_broken(criterion))
            for layers in ("auto", 1, 2, 4):
                bound = family.bounds(train, errors, criterion=criterion, layers=layers)
                assert_bounds(bound, weights)
            if errors == "all":
                assert_bounds(family.vc_bounds(train), weights)


def test_a_truncated_bound_holds_where_its_remainder_is_not_trivial():
    partial = 0
    for seed in range(0, 120, 3):
        X, y, signs, train = naive.sample(seed, most=15)
        family = Conjunctions(X, y, signs)
        exact = family.exact(train, ties="worst")
        levels = exact.deviations.values
        for layers in range(1, 9):
            bound = family.bounds(train, layers=layers)
            partial += 1e-6 < bound.remainder < 0.5
            assert (bound.probability(levels) >= exact.probability(levels) - 1e-11).all()
            assert bound.expected_overfitting >= exact.expected_overfitting - 1e-11
    assert partial > 20


def test_the_lowest_layers_alone_are_in_eof_formula_and_the_rest_in_the_remainder():
    family = MonotoneChain(40, 3, 12).to_matrix()
    lowest = ErrorMatrix(family.errors[:4])
    truncated, whole = family.bounds(20, layers=3), family.bounds(20)
    assert truncated.layers == 3
    assert truncated.weight(-1) - truncated.remainder == pytest.approx(1 - 20 * 19 * 18 / 59280)
    assert truncated.eof_formula == pytest.approx(lowest.bounds(20, layers=3).eof_formula)
    assert truncated.eof_formula < whole.eof_formula


@pytest.mark.parametrize("ties", ["pessimistic", "optimistic", "random", "worst"])
def test_sampled_splits_agree_with_all_splits(ties):
    options = zip(cases(12), itertools.cycle(["accuracy", "gain"]), itertools.cycle(TYPES))
    for (family, _, _, train), criterion, errors in options:
        exact = family.exact(train, errors, criterion=criterion, ties=ties)
        sampled = family.simulate(train, errors, criterion=criterion, ties=ties, splits=5000)
        assert abs(sampled.ccv - exact.ccv) <= 4.5 * sampled.ccv_se + 1e-12
        gap = abs(sampled.expected_overfitting - exact.expected_overfitting)
        assert gap <= 4.5 * sampled.expected_overfitting_se + 1e-12


def test_sampling_over_many_words_and_its_standard_errors():
    model = MonotoneChain(300, 30, 150)
    family = ErrorMatrix(model.to_matrix().errors, np.arange(300) % 3 == 0)
    runs = [family.simulate(150, splits=200, random_state=seed) for seed in range(40)]
    exact = model.closed_form(150)
    for figures in (
        [(run.ccv - exact.ccv) / run.ccv_se for run in runs],
        [
            (run.probability(0.02) - exact.probability(0.02)) / run.probability_se(0.02)
            for run in runs
        ],
    ):
        assert abs(np.mean(figures)) < 0.6
        assert 0.7 < np.std(figures) < 1.4
    total, misses, alarms = family.simulate_for(150, TYPES, splits=200)
    assert total.ccv == runs[0].ccv == pytest.approx(misses.ccv + alarms.ccv)


@pytest.mark.parametrize(
    "model",
    [
        MonotoneChain(9, 2, 2),
        MonotoneChain(9, 0, 9),
        UnimodalChain(10, 2, 4),
        UnimodalChain(9, 1, 3),
        MonotoneLattice(10, 2, 4, 2),
        MonotoneLattice(10, 1, 3, 3),
    ],
)
def test_closed_forms(model):
    sets, everything = naive.as_sets(model.to_matrix().errors), frozenset(range(model.length))
    for train in range(1, model.length):
        if model.length - train > model.height and not isinstance(model, MonotoneChain):
            with pytest.raises(InputError, match="height of at least the test size"):
                model.closed_form(train)
        else:
            weights = naive.exact(sets, [0] * model.length, train, everything, "pessimistic")
            assert_same(model.closed_form(train), weights)


def test_the_simple_sets_of_a_chain_give_its_exact_values():
    y = [1, 0, 1, 0, 0, 1, 0, 1]
    family = ErrorMatrix(MonotoneChain(8, 2, 4).to_matrix().errors, y)
    sets = [Sets(t, [t] if t < 4 else [], range(t)) for t in range(5)]
    for errors in TYPES:
        counted = naive.counted_objects(y, errors)
        weights = naive.exact(naive.as_sets(family.errors), y, 3, counted, "pessimistic")
        result = family.from_sets(sets, 3, errors)
        assert_same(result, weights)
        assert result.ccv == pytest.approx(naive.means(weights, 3, 5)[1])
    with pytest.raises(InputError, match="describe no learner"):
        family.from_sets(sets[1:], 3)
    for bad in ([(0, [1], [1])], [(0, [8], [])], [(5, [], [])], []):
        with pytest.raises(InputError):
            family.from_sets(bad, 3)


def test_general_sets_with_negative_coefficients_and_errors_in_a_generating_set():
    # The learner picks classifier 0 if objects 0 and 1 are both in training, and else 1.
    family = ErrorMatrix([[1, 0, 1, 0, 0, 0], [0, 1, 0, 1, 1, 0]])
    result = family.from_sets([(0, {0, 1}, ()), (1, (), ()), (1, {0, 1}, (), -1.0)], 3)
    weights = {}
    for part in itertools.combinations(range(6), 3):
        wrong = family.errors[0 if part[:2] == (0, 1) else 1]
        outcome = (int(wrong[list(part)].sum()), int(np.delete(wrong, part).sum()))
        weights[outcome] = weights.get(outcome, 0) + Fraction(1, 20)
    assert_same(result, weights)
    means = naive.means(weights, 3, 3)
    assert (result.expected_overfitting, result.ccv) == pytest.approx(means)


@pytest.mark.parametrize("train", [50_000, 90_000, 33_331])
def test_one_classifier_on_a_hundred_thousand_objects(train):
    bound, test = ErrorMatrix([np.arange(100_000) < 20_000]).bounds(train), 100_000 - train
    wrong = train // 5 - np.array([0, 100, 200, 300])
    found = bound.probability((20_000 - wrong) / test - wrong / train)
    assert found == pytest.approx(hypergeom.cdf(wrong, 100_000, 20_000, train), rel=1e-8)
    assert bound.ccv == pytest.approx(0.2, rel=1e-8)


def test_too_many_splits_point_to_simulate():
    for length in (40, 100_000):
        with pytest.raises(InputError, match="use simulate"):
            ErrorMatrix(np.eye(2, length)).exact(0.5)
    assert ErrorMatrix(np.eye(2, 400)).exact(399).ccv == pytest.approx(2 / 400)


def test_train_size_is_a_count_or_a_share():
    family = ErrorMatrix(np.eye(2, 100))
    assert [family.bounds(size).sizes for size in (1, 0.29, 0.555)] == [(1, 99), (29, 71), (55, 45)]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda family: family.bounds(4), "empty"),
        (lambda family: family.bounds(1.0), "share between 0 and 1"),
        (lambda family: family.bounds(2, "type I"), "errors must be one of"),
        (lambda family: family.bounds(2, "misses"), "pass positive="),
        (lambda family: family.bounds(2, layers=0), "layers"),
        (lambda family: family.bounds(2, criterion="lift"), "criterion must be one of"),
        (lambda family: family.bounds(2).epsilon(5), "eta must lie"),
        (lambda family: family.exact(2, ties="first"), "ties must be one of"),
        (lambda family: family.simulate(2, splits=1), "splits must be"),
        (lambda family: ErrorMatrix([[0, 2]]), "only 0 and 1"),
        (lambda family: ErrorMatrix([[0, 1], [1]]), "rows of one length"),
        (lambda family: MonotoneLattice(5, 2, 2, 2), "needs 6 objects"),
    ],
)
def test_bad_input_names_its_cause(call, message):
    with pytest.raises(InputError, match=message):
        call(ErrorMatrix(np.eye(4)))


def test_the_order_statistic_fails_no_more_often_than_it_says():
    family = ErrorMatrix(np.random.default_rng(0).random((30, 16)) < 0.3)
    exact = family.exact(7)
    # Just short of a step of Q, the bound is at its most likely to fail.
    eta = exact.probability(exact.epsilon(0.2)) - 1e-6
    drawn = [family.simulate(7, splits=60, random_state=seed) for seed in range(600)]
    failed = np.mean([one.proven_epsilon(eta, 0.1) < exact.epsilon(eta) for one in drawn])
    assert 0.02 < failed < 0.12
    assert exact.proven_epsilon(eta) == exact.epsilon(eta)
    assert drawn[0].proven_epsilon(0.05) == 1
