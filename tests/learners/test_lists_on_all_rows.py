"""Lists, policies and scorecards of tables that are larger than the sample, which is made small."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import rulecast as rc
from rulecast.learners.task import Task
from rulecast.search import sample
from rulecast.search.chance import Verdict
from tests.learners.test_all_rows import POCKETS, ROWS, shops

List = rc.RuleListClassifier


@pytest.fixture(autouse=True)
def small_sample(monkeypatch):
    monkeypatch.setattr(sample, "MOST_ROWS", 2000)


@cache
def graded(seed, rows=ROWS):
    """A table, its labels, and their true chances: two slopes, a corner and a pocket."""
    random = np.random.default_rng(seed)
    X = pd.DataFrame(random.random((rows, 4)), columns=list("abcd"))
    odds = 3 * X.a - 2 * X.b + 2 * (X.c > 0.7) * (X.d < 0.4) + 6 * (X.b > 0.96) * (X.a < 0.06) - 2
    chances = expit(odds.to_numpy())
    return X, random.random(rows) < chances, chances


def near(interval, truth):
    """Within about three standard errors, where the interval has 1.6."""
    return abs(np.mean(interval) - truth) < np.ptp(interval)


@pytest.mark.parametrize("aim", [{}, {"min_precision": 0.8, "label": True}])
@pytest.mark.parametrize("name", POCKETS)
def test_a_pocket_is_found(name, aim):
    X, random = shops(0)
    inside = POCKETS[name](X).to_numpy()
    model = List(**aim).fit(X, random.random(ROWS) < np.where(inside, 0.97, 0.3))
    (rule,), flagged = model.rules_, model.predict(X)
    assert (flagged & inside).sum() > 0.85 * (flagged | inside).sum()
    assert rule.forecast.precision < rule.train.precision
    assert "read all the rows" in str(model.rules_)


@pytest.mark.parametrize("aim", [{}, {"alert_budget": 0.05}, {"min_precision": 0.5}])
@pytest.mark.parametrize("kind", ["even", "rare", "weights", "groups"])
def test_noise_gains_no_rule(kind, aim, monkeypatch):
    # The sample's own test lets 3% of noise through, and is not what is tested here.
    monkeypatch.setattr(Task, "verdict", lambda task: Verdict(False, np.zeros(5, np.float32)))
    X, random = shops(2)
    given, y = {}, random.random(ROWS) < (0.003 if kind == "rare" else 0.48)
    if kind == "weights":
        given["sample_weight"] = np.where(X.a > 0.97, 30, 1)
    elif kind == "groups":
        groups = given["groups"] = random.integers(600, size=ROWS)
        X["a"], y = random.random(600)[groups], random.random(ROWS) < random.random(600)[groups]
    assert not List(**aim).fit(X, y, **given).rules_


@pytest.mark.parametrize(
    ("options", "chance"),
    [({}, 0.5), ({"class_weight": {True: 0.25}}, 0.8), ({"correction": "none"}, 0.5)],
)
def test_a_threshold_lies_where_the_costs_break_even(options, chance):
    X, random = shops(3)
    chances = np.select([X.a > 0.8137, X.a > 0.4321], [0.97, 0.65], 0.1)
    model = List(max_total_conditions=1, **options).fit(X, random.random(ROWS) < chances)
    assert (model.predict(X) != (chances > chance)).mean() < 0.001


@pytest.mark.parametrize("aim", [{}, {"alert_budget": 0.1}])
@pytest.mark.parametrize(
    "limit",
    [{"max_rules": 2}, {"max_total_conditions": 5}, {"max_conditions": 1}, {"min_coverage": 0.04}],
)
def test_limits_hold(limit, aim):
    rules = List(**limit, **aim).fit(*graded(5)[:2]).rules_
    assert 0 < len(rules) <= limit.get("max_rules", 40)
    assert sum(rule.size for rule in rules) <= limit.get("max_total_conditions", 200)
    assert max(rule.size for rule in rules) <= limit.get("max_conditions", 5)
    assert min(rule.train.coverage for rule in rules) >= limit.get("min_coverage", 0)


@pytest.mark.parametrize("aim", [{}, {"alert_budget": 0.1}])
def test_directions_hold_against_a_pocket(aim):
    X, y, _ = graded(5)
    model = List(monotone={"a": 1, "b": -1}, **aim).fit(X, y)
    chances = [model.predict_proba(one)[:, 1] for one in (X, X.assign(a=X.a + 0.1, b=X.b - 0.1))]
    assert (chances[1] >= chances[0]).all()
    assert (chances[1] > chances[0]).any()


@pytest.mark.parametrize(
    "aim", [{}, {"alert_budget": 0.1}, {"min_recall": 0.7}, {"min_precision": 0.7, "label": True}]
)
def test_aims_are_met_and_forecasts_hold(aim):
    (X, y, _), (new, _, chances) = graded(6), graded(7, 400_000)
    model, left = List(**aim).fit(X, y), np.ones(len(new), bool)
    for rule in model.rules_:
        own = rule.covers(new) & left
        left &= ~own
        precision = np.mean((chances if rule.label else 1 - chances)[own])
        assert near(rule.forecast.interval, precision)
        assert precision >= aim.get("min_precision", 0)
    flagged, forecast = model.predict(new), model.forecast_
    assert near(forecast.interval, np.where(flagged, chances, 1 - chances).mean())
    assert np.ptp(forecast.interval) < 0.01  # The sample alone would give 0.03.
    assert near(forecast.precision_interval, chances[flagged].mean())
    assert near(forecast.recall_interval, recall := chances[flagged].sum() / chances.sum())
    assert recall >= aim.get("min_recall", 0)
    if budget := aim.get("alert_budget"):
        assert 0.98 * budget < model.predict(X).mean() <= budget


def test_a_gain_is_forecast():
    (X, y, _), (new, _, chances) = graded(6), graded(7, 400_000)
    model = List(label=True).fit(X, y, gain=y * 40 * X.d - 8)
    gains = (chances * 40 * new.d - 8).to_numpy()
    assert near(model.forecast_.gain_interval, gain := np.mean(gains * model.predict(new)))
    assert gain > 0.8 * gains.clip(0).mean()  # Of what any model could gain.


def test_all_rows_beat_the_sample(monkeypatch):
    new, _, chances = graded(7, 400_000)

    def excess(seed):
        wrong = List().fit(*graded(seed)[:2]).predict(new) != (chances > 0.5)
        return np.mean(wrong * np.abs(2 * chances - 1))

    whole = sum(map(excess, (5, 6, 8)))  # With 6 a rule goes last, and those below must change.
    monkeypatch.setattr(Task, "to_comb", lambda task: task)
    assert whole < 0.7 * sum(map(excess, (5, 6, 8)))


def test_several_classes():
    X, random = shops(4)
    truth = np.select([POCKETS["two tails"](X), X.c > 0.6137], [2, 1], 0)
    y = np.where(random.random(ROWS) < 0.3, random.integers(3, size=ROWS), truth)
    model = List().fit(X, y)
    assert (model.predict(X) != truth).sum() < 30
    assert model.rules_ == List(n_jobs=2).fit(X, y).rules_
