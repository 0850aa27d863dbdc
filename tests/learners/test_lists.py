from itertools import pairwise, product

import numpy as np
import pandas as pd
import pytest

import rulecast as rc
from tests.learners.cases import columns_of, loans, size

List = rc.RuleListClassifier


def best_of_two_conditions(X, y):
    """The training accuracy of the best list of up to two conditions, on columns of 0 and 1."""
    tests = [X[:, column] == value for column in range(X.shape[1]) for value in (0, 1)]
    right = [np.mean((one & other) == y) for one, other in product(tests, repeat=2)]
    return max(max(right), 1 - min(right))


@pytest.mark.parametrize("seed", range(5))
def test_a_small_list_is_as_accurate_as_the_best_of_its_size(seed):
    random = np.random.default_rng(seed)
    X = (random.random((800, 6)) < random.uniform(0.3, 0.7, 6)).astype(int)
    y = (X - X.mean(axis=0)) @ random.normal(0, 3, 6) + random.logistic(size=800) > 1
    model = List(max_total_conditions=2, correction="none").fit(X, y)
    assert model.score(X, y) >= best_of_two_conditions(X, y) - 0.005


@pytest.mark.parametrize("most", [1, 3, 7, None])
def test_every_list_on_the_path_changes_decisions_with_rules_that_are_true_alone(most):
    X, y = loans(1500)
    model = List(max_total_conditions=most).fit(X, y)
    assert 0 < size(model.rules_) <= (most or 25)
    for step in model.path_[1:]:
        other = model.smaller(step.rules)
        assert size(other.rules_) == step.conditions <= (most or 100)
        assert other.rules_[-1].label != other.model_.otherwise
        assert all(rule.forecast.precision > rule.base_rate for rule in other.rules_)


def test_the_path_goes_on_past_the_default_and_forecasts_each_list():
    model, new = List().fit(*loans(2000)), loans(20_000, seed=1)
    assert model.path_[0].rules == 0
    assert model.path_[-1].conditions > size(model.rules_)
    assert all(a.rules < b.rules and a.conditions < b.conditions for a, b in pairwise(model.path_))
    for step in model.path_:
        assert model.smaller(step.rules).score(*new) == pytest.approx(
            step.forecast.accuracy, abs=0.03
        )


def test_one_step_among_noise_columns_takes_one_or_two_conditions():
    short = 0
    for seed in range(10):
        random = np.random.default_rng(seed)
        X = pd.DataFrame(random.normal(size=(1000, 6))).add_prefix("x")
        rules = List().fit(X, random.random(1000) < np.where(X.x0 > 0.3, 0.8, 0.2)).rules_
        short += size(rules) <= 2 and columns_of(rules) == {"x0"}
    assert short >= 9


def test_a_hundred_classes_of_eight_rows_are_told_apart():
    y = np.arange(100).repeat(8)
    X = np.column_stack([y // 10, y % 10]) + np.random.default_rng(0).uniform(0, 0.5, (800, 2))
    assert List().fit(X, y).score(X, y) >= 0.95


def test_a_class_that_is_nowhere_the_likeliest_gets_no_rule_but_advice():
    random = np.random.default_rng(0)
    X = random.normal(size=(3000, 3))
    y = random.random(3000) < np.where(X[:, 0] > 0, 0.2, 0.02)
    rules = List().fit(X, y).rules_
    assert not rules
    assert "class_weight" in rules.notes[0]
    assert List(class_weight="balanced").fit(X, y).rules_


def test_a_precision_that_only_the_commonest_class_can_reach_still_gives_rules():
    X, y = loans(2000, shift=2)
    rules = List(min_precision=0.92).fit(X, y).rules_
    assert sum(rule.train.coverage for rule in rules) > 0.3
    assert min(rule.forecast.precision_interval[0] for rule in rules) >= 0.92
