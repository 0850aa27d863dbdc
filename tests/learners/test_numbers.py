import doctest
import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import lsq_linear
from sklearn.metrics import root_mean_squared_error
from sklearn.utils.estimator_checks import parametrize_with_checks

import rulecast as rc
from rulecast.learners.rule_set.newton import newton_steps
from rulecast.models import discovery, estimators
from rulecast.search import sample
from rulecast.search.folds import dealt
from rulecast.search.lanes import empty
from rulecast.targets.numbers import Numbers
from tests.learners.cases import columns_of, loans, size
from tests.learners.test_estimators import RESAMPLING

learners = pytest.mark.parametrize("learner", ["set", "high", "low"])


def costs(rows=600, seed=0, skewed=False):
    X, _ = loans(rows, seed)
    level = 0.5 * X.debt + 0.8 * X.late + 0.7 * ((X.home == "rent") & (X.age < 40))
    noisy = level.to_numpy() + np.random.default_rng([seed, 1]).normal(size=rows)
    return X, np.exp(noisy) if skewed else 100 + 20 * noisy


def rules_of(learner, X, y, sample_weight=None, groups=None, **options):
    per_row = {"sample_weight": sample_weight, "groups": groups}
    if learner == "set":
        return rc.RuleSetRegressor(**options).fit(X, y, **per_row).rules_
    return rc.find_rules(X, y, direction=learner, **per_row, **options)


@parametrize_with_checks([rc.RuleSetRegressor()], expected_failed_checks=lambda _: RESAMPLING)
def test_scikit_learn(estimator, check):
    check(estimator)


@pytest.mark.parametrize("module", [estimators, discovery])
def test_the_examples_in_docstrings(module):
    failed, tried = doctest.testmod(module)
    assert failed == 0 < tried


def test_refitting_reaches_each_lanes_penalised_optimum_and_judges_it_on_held_out_rows():
    random = np.random.default_rng(0)
    covers, labels = random.integers(2**16, size=(6, 90)), random.integers(2, size=6)
    signs, weights = 2 * labels - 1, np.ones(90, np.float32)
    target = Numbers(signs @ (covers & 1) + random.normal(size=90), np.ones(90))
    folds = dealt(target.strata, np.arange(90), random)
    vote = target.vote(weights, weights, folds, 6)
    vote.pool.covers[2:], vote.pool.labels[2:] = covers, labels
    channels, entries = empty(90, 2), np.array([1, *range(2, 8)])
    for _ in range(20):
        vote.fill_channels(1, True, -1, channels, folds)
        # The ridge is of three rows, at the first variance of a quarter.
        vote.move(entries, newton_steps(channels, folds.training, vote.pool, entries, 12.0, 3.0)[0])
    loss = 0
    for lane in range(16):
        rows = folds.training >> lane & 1 == 1
        design = np.column_stack([np.ones(90), (covers >> lane & 1).T * signs])
        stacked = np.vstack([design[rows], 3**0.5 * np.eye(7)[1:]])
        wanted = np.append(target.capped[rows], np.zeros(6))
        best = lsq_linear(stacked, wanted, ([-np.inf] + [0] * 6, np.inf)).x
        assert vote.pool.weights[2:, lane] == pytest.approx(best[1:], abs=1e-3)
        loss += np.square(target.capped - design @ best)[~rows].sum()
    assert vote.assess()[0] == pytest.approx(loss, rel=1e-3)


@learners
@pytest.mark.parametrize("skewed", [False, True])
def test_forecasts_of_means_hold(learner, skewed):
    X_new, y_new = costs(20_000, 999, skewed)
    measured = []
    for seed in range(50):
        for rule in rules_of(learner, *costs(300, seed, skewed))[:8]:
            truth, (low, high) = y_new[rule.covers(X_new)].mean(), rule.forecast.mean_interval
            errors = abs(rule.forecast.mean - truth), abs(rule.train.mean - truth)
            measured.append([*errors, low <= truth <= high, high - rule.forecast.mean, high - low])
    error, training_error, held, above, width = np.mean(measured, axis=0)
    assert error < training_error
    assert 0.84 < held < 0.98
    assert (above > 0.55 * width) == skewed


def test_the_forecasts_of_error_and_r2_hold():
    new, held = costs(20_000, 999), []
    for seed in range(60):
        model = rc.RuleSetRegressor().fit(*costs(400, seed))
        forecast, rmse = model.forecast_, root_mean_squared_error(new[1], model.predict(new[0]))
        (low, high), (least, most) = forecast.rmse_interval, forecast.r2_interval
        held.append([low < rmse < high, least < model.score(*new) < most, high / low, forecast.r2])
    *shares, ratio, r2 = np.mean(held, axis=0)
    assert min(shares) > 0.83
    assert ratio < 1.2
    assert 0.2 < r2 < 0.3


@learners
@pytest.mark.parametrize("skewed", [False, True])
def test_shuffled_numbers_give_no_rule(learner, skewed):
    X, y = costs(300, skewed=skewed)
    runs = [rules_of(learner, X, np.random.default_rng(seed).permutation(y)) for seed in range(40)]
    assert sum(map(bool, runs)) <= 4


@learners
@pytest.mark.parametrize("noise", [0, 1])
def test_one_huge_value_makes_no_rule(learner, noise):
    found = 0
    for seed in range(20):
        X, y = loans(300, seed)[0], noise * np.random.default_rng([seed, 1]).normal(size=300)
        y[X.debt.argmax()] = -1e9 if learner == "low" else 1e9
        rules = rules_of(learner, X, y)
        found += bool(rules)
        assert "1e+09, far from all its other values" in " ".join(rules.notes)
    assert found <= 2 * noise


def test_one_huge_value_spoils_no_prediction_and_widens_the_forecast():
    (X, y), new = costs(), costs(5000, seed=1)
    plain = rc.RuleSetRegressor().fit(X, y)
    model = rc.RuleSetRegressor().fit(X, np.append(1e12, y[1:]))
    assert model.score(*new) == pytest.approx(plain.score(*new), abs=0.03)
    low, high = model.forecast_.r2_interval
    assert low <= 0 < model.score(*new) < high


@pytest.mark.parametrize(("low", "step"), [(10, 30), (1e9, -2), (0, 3e-200), (-5e40, 1e41)])
def test_a_step_is_one_rule_in_the_targets_units(low, step):
    X, _ = loans()
    model = rc.RuleSetRegressor().fit(X, low + step * (X.age > 55).astype(float))
    (rule,) = model.rules_
    assert str(*rule.conditions) == "age > 55"
    assert rule.weight == pytest.approx(step, rel=0.01, abs=0)
    assert model.model_.default[0] == pytest.approx(low, abs=abs(step) / 100, rel=0)


@learners
def test_figures_are_weighted_means_of_the_true_values(learner):
    X, y = costs(1500, skewed=True)
    weights, y[0] = np.append(1, np.random.default_rng(0).integers(4, size=1499)), 1e5
    rules = rules_of(learner, X, y, sample_weight=weights)
    assert rules
    for rule in rules:
        rows = rule.covers(X)
        assert rule.train.mean == pytest.approx(np.average(y[rows], weights=weights[rows]))
        assert rule.base_mean == pytest.approx(np.average(y, weights=weights))


@learners
def test_limits_hold(learner):
    rules = rules_of(learner, *costs(1500), max_total_conditions=4, min_coverage=0.2)
    assert 0 < size(rules) <= 4
    assert min(rule.train.coverage for rule in rules) >= 0.2


@pytest.mark.parametrize(("direction", "side"), [("high", ">"), ("low", "<")])
def test_segments_lie_on_their_side_and_monotone_speaks_of_the_number(direction, side):
    X, y = costs(1500)
    rules = rc.find_rules(X, y, direction=direction, monotone={"debt": 1}, alert_budget=0.3)
    assert {
        part.operator[0] for rule in rules for part in rule.conditions if "debt" in str(part)
    } == {side}
    assert {(rule.direction, rule.forecast.mean > y.mean()) for rule in rules} == {
        (direction, side == ">")
    }
    assert np.any([rule.covers(X) for rule in rules], axis=0).mean() <= 0.3


def test_monotone():
    X, y = costs(1500)
    model = rc.RuleSetRegressor(monotone={"debt": 1}).fit(X, y + 30 * np.sin(3 * X.debt))
    grid = [model.predict(X.assign(debt=debt)) for debt in np.arange(-2, 2, 0.1)]
    assert "debt" in columns_of(model.rules_)
    assert np.diff(grid, axis=0).min() >= 0


@learners
def test_groups_keep_repeated_rows_from_making_rules_of_noise(learner):
    found, people = np.zeros(2), np.arange(60).repeat(8)
    for seed in range(10):
        random = np.random.default_rng(seed)
        X, y = random.normal(size=(60, 5))[people], random.normal(size=60)[people]
        found += [bool(rules_of(learner, X, y, groups=groups)) for groups in (False, people)]
    assert found[0] >= 9
    assert found[1] <= 2


def test_the_order_of_rows_threads_and_saving_change_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr("rulecast.search.finder.SHARED_CELLS", 0)
    (X, y), order = costs(), np.random.default_rng(0).permutation(600)
    model = rc.RuleSetRegressor().fit(X, pd.Series(y, name="cost"))
    other = rc.RuleSetRegressor(n_jobs=2).fit(X.iloc[order], y[order])
    assert list(map(str, other.rules_)) == list(map(str, model.rules_))
    model.save(tmp_path / "model.json")
    for copy in (rc.load(tmp_path / "model.json"), pickle.loads(pickle.dumps(model))):
        assert copy.model_ == model.model_
        assert np.array_equal(copy.predict(X), model.predict(X))


def test_a_large_table_and_its_smaller_models_hold_their_forecasts(monkeypatch):
    monkeypatch.setattr(sample, "MOST_ROWS", 3000)
    (X, y), new = costs(12_000), costs(20_000, seed=1)
    model = rc.RuleSetRegressor().fit(X, y)
    assert model.rules_[0].train.mean == pytest.approx(y[model.rules_[0].covers(X)].mean())
    for small in (model, model.smaller(max_rules=2), model.smaller(max_rules=0)):
        assert small.score(*new) == pytest.approx(small.forecast_.r2, abs=0.04)


@pytest.mark.parametrize("y", [[7.5], [320.8, 25.9, 0.2, 1.7, 3.1], [2.0] * 30])
def test_a_tiny_or_constant_target_gives_its_mean_and_ordered_intervals(y):
    model = rc.RuleSetRegressor().fit(np.zeros((len(y), 1)), y)
    assert model.predict([[0]]) == pytest.approx(np.mean(y), rel=1e-3)
    forecast = model.forecast_
    assert forecast.rmse_interval[0] <= forecast.rmse <= forecast.rmse_interval[1]
    assert forecast.r2_interval[0] <= forecast.r2 <= forecast.r2_interval[1]


def test_find_rules_tells_a_number_from_classes_or_asks():
    X, y = costs()
    assert rc.find_rules(X, y)[0].direction == "high"
    with pytest.raises(rc.InputError, match='direction="high"'):
        rc.find_rules(X, y.round())


def test_a_copy_of_the_target_is_named_as_a_leak():
    X, y = costs()
    assert "'total' alone gives" in " ".join(rules_of("set", X.assign(total=1.2 * y), y).notes)


@pytest.mark.parametrize(
    ("y", "options", "cause"),
    [
        (["a", "b"] * 25, {}, "must hold numbers"),
        ([1.5, np.nan] * 25, {}, "missing in 25"),
        ([1.5, np.inf] * 25, {}, "infinity"),
        ([1.5] * 40, {}, "y has 40 rows"),
        ([*range(49), 1e80], {}, "check its ends"),
        (range(50), {"direction": "up"}, "direction must be one of low, high"),
        (range(50), {"min_precision": 0.5}, "min_precision=0.5 needs a target of classes"),
        (range(50), {"correction": "bound"}, "correction='bound' needs a target of classes"),
    ],
)
def test_bad_input_is_named(y, options, cause):
    with pytest.raises(rc.InputError, match=cause):
        rc.find_rules(np.zeros((50, 2)), list(y), **{"direction": "high"} | options)
