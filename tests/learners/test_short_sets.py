"""A default set is short, each of its rules is true alone, and its path goes on past it."""

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

import rulecast as rc
from rulecast.rules.storage import dumps, loads
from tests.learners.cases import columns_of, loans, rules_of, size


def one_step(seed, rows=1000):
    random = np.random.default_rng(seed)
    X = random.random((rows, 6))
    return X, random.random(rows) < np.where(X[:, 0] > 0.6, 0.6, 0.2)


@pytest.mark.parametrize("Model", [rc.RuleSetClassifier, rc.RuleSetRegressor])
def test_one_step_among_noise_takes_a_condition_or_two(Model):
    fits = [Model().fit(X, 1.0 * y).rules_ for X, y in map(one_step, range(20))]
    assert all("x0" in columns_of(rules[:1]) for rules in fits)
    assert np.mean([size(rules) <= 2 for rules in fits]) >= 0.9


@pytest.mark.parametrize("seed", range(4))
def test_each_rule_is_true_alone_and_matters(seed):
    X, y = loans(1500, seed)
    # `echo` goes with bad loans, but given `debt` it speaks for good ones.
    X["echo"] = X["debt"] + (error := np.random.default_rng(seed).normal(size=len(X)))
    X["debt"] += 0.7 * error
    rules = rc.RuleSetClassifier().fit(X, y).rules_
    assert all(rule.forecast.precision > rule.base_rate for rule in rules)
    assert min(rule.weight for rule in rules) >= 0.1
    importances = [rule.importance for rule in rules]
    assert importances == sorted(importances, reverse=True)
    covers = np.array([rule.covers(X) for rule in rules], float)
    both = covers @ covers.T
    overlaps = both / (both.diagonal() + both.diagonal()[:, None] - both)
    assert np.triu(overlaps, 1).max() < 0.95


def test_the_path_goes_on_past_the_model_and_is_saved():
    X, y = loans(3000)
    new = loans(20_000, seed=1)
    model = rc.RuleSetClassifier().fit(X, y)
    loaded = rc.from_model(loads(dumps(model.model_).encode()))
    assert loaded.model_ == model.model_
    largest = loaded.smaller(max_rules=model.path_[-1].rules)
    assert size(largest.rules_) == model.path_[-1].conditions > 1.5 * size(model.rules_)
    assert largest.score(*new) == pytest.approx(largest.forecast_.accuracy, abs=0.02)
    assert model.score(*new) > largest.score(*new) - 0.01
    assert loaded.smaller(max_rules=len(model.rules_)).rules_ == model.rules_
    for rule in largest.rules_:
        assert rule.train.rows == rule.covers(X).sum()


@pytest.mark.parametrize("budget", [3, 7])
def test_a_budget_is_spent_on_what_ranks_best_and_is_forecast(budget):
    X_new, y_new = loans(40_000, seed=99)
    errors, leads = [], []
    for seed in range(25):
        model, boosted = (
            rc.RuleSetClassifier(max_total_conditions=budget, correction=correction)
            for correction in ("resample", "none")
        )
        own, other = (
            roc_auc_score(y_new, one.fit(*loans(800, seed)).predict_proba(X_new)[:, 1])
            for one in (model, boosted)
        )
        assert model.path_[-1].conditions == size(model.rules_) <= budget
        errors.append(model.forecast_.auc - own)
        leads.append(own - other)
    assert np.mean(leads) > 0
    assert abs(np.mean(errors)) < 0.012


def test_a_pure_rule_on_a_rare_class_is_kept_whole():
    X = np.random.default_rng(0).integers(10, size=(4000, 5))
    y = (X[:, 0] > 7) & (X[:, 1] > 6) & (X[:, 2] < 5)
    model = rc.RuleSetClassifier().fit(X, y)
    assert model.score(X, y) == 1
    assert size(model.rules_) == 3


@pytest.mark.parametrize("columns", [1, 2])
def test_many_small_classes_are_told_apart(columns):
    random, y = np.random.default_rng(0), np.repeat(np.arange(49), 8)
    places = y[:, None] if columns == 1 else np.column_stack(np.divmod(y, 7))
    X = np.column_stack([places + random.random(places.shape) / 2, random.random(len(y))])
    assert rc.RuleSetClassifier().fit(X, y.astype(str)).score(X, y.astype(str)) >= 0.95


@pytest.mark.parametrize("learner", ["set", "list", "find"])
def test_an_exclusive_or_is_found_among_many_columns(learner):
    for seed in range(3):
        random = np.random.default_rng(seed)
        X = random.normal(size=(2000, 50))
        y = (X[:, 7] > 0) ^ (X[:, 31] > 0) ^ (random.random(len(X)) < 0.1)
        first = rules_of(learner, X, y)[0]
        assert {"x7", "x31"} <= columns_of([first])
        assert first.forecast.precision == pytest.approx(0.9, abs=0.05)
