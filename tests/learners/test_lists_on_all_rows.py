"""Lists, policies and scorecards of tables that are larger than the sample, which is made small."""

from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import rulecast as rc
from rulecast.learners.task import Task
from rulecast.models.options import Options
from rulecast.models.outcomes import read_classes
from rulecast.models.training import prepared
from rulecast.rules.conditions import Absence, Equality, Membership, Threshold, ranks
from rulecast.search import sample
from rulecast.search.chance import Verdict
from rulecast.search.decoding import opposite
from rulecast.table.frames import as_table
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


@pytest.mark.parametrize("label", [True, False])
def test_a_card_takes_its_items_from_all_rows(label):
    X, random = shops(3)
    X["c"] = X.c.mask(X.d < 0.1)
    odds = 2.4 * (X.a > 0.6137) - 1.6 * (X.b <= 0.25) + 0.8 * (X.c > 0.3713) - 1
    card = rc.ScorecardClassifier(label=label).fit(X, odds + random.logistic(size=ROWS) > 0)
    items = {item.conditions[0].column.name: item for item in card.rules_}
    cuts = {name: item.conditions[0].value for name, item in items.items()}
    assert cuts == pytest.approx({"a": 0.6137, "b": 0.25, "c": 0.3713}, abs=2e-3)
    assert {name: item.points for name, item in items.items()} == {"a": 3, "b": 2, "c": 1}
    assert np.abs(card.predict_proba(X)[:, 1] - expit(odds)).mean() < 0.005
    assert "read all the rows" in str(card.rules_)


@pytest.mark.parametrize("label", [True, False])
def test_a_card_finds_an_item_that_the_sample_is_too_small_for(label):
    X, random = shops(4)
    X["b"] = X.b.mask(X.c < 0.1)
    inside = (X.b > 0.998).to_numpy()
    y = random.random(ROWS) < np.where(inside, 0.9, 0.3)
    (item,) = rc.ScorecardClassifier(label=label).fit(X, y).rules_
    assert item.points > 0
    assert (item.covers(X) != (inside == label)).sum() < 10


def test_a_card_keeps_its_limits():
    X, random = shops(5)
    odds = 2 * X.a - X.b - 3 * (X.c > 0.99) + X.d + 1.5 * (X.d < 0.2) - 2
    options = {"max_rules": 4, "min_coverage": 0.1, "monotone": {"d": 1}}
    card = rc.ScorecardClassifier(**options).fit(X, odds + random.logistic(size=ROWS) > 0)
    assert 1 < len(card.rules_) <= 4
    assert min(item.train.coverage for item in card.rules_) >= 0.1
    assert (card.total_points(X.assign(d=X.d + 0.2)) >= card.total_points(X)).all()


def test_a_card_of_noise_has_no_item(monkeypatch):
    monkeypatch.setattr(Task, "verdict", lambda task: Verdict(False, np.zeros(5, np.float32)))
    X, random = shops(2)
    assert not rc.ScorecardClassifier().fit(X, random.random(ROWS) < 0.4).rules_


def test_the_opposite_of_a_condition_covers_the_other_rows():
    cells = {"x": [0, 1, np.nan, 1], "two": ["a", "b", "b", None], "many": list("abcd")}
    cells["ranked"] = pd.Categorical(["lo", "hi", None, "mid"], ["lo", "mid", "hi"], ordered=True)
    table = as_table(pd.DataFrame(cells))
    x, two, many, ranked = table.columns
    parts = [Threshold(x, operator, 1) for operator in ("<", "<=", ">", ">=")]
    parts += [Equality(x, (1,)), Absence(x), ranks(ranked, ">", 0, False)]
    parts += [Membership(one, ("a",), negated) for one in (two, many) for negated in (False, True)]
    for part in (*parts, *(replace(one, missing=not one.missing) for one in parts)):
        values = table.values[part.column.name]
        assert (opposite(part, table).covers(values) != part.covers(values)).all()


@pytest.mark.parametrize("seed", [0, 3, 9, 19])
def test_a_pure_rule_pushes_a_broad_one_out_of_a_full_budget(seed):
    X, random = shops(seed)
    inside = POCKETS["a category and a tail"](X).to_numpy()
    chances = np.where(inside, 0.99, 0.15 + 0.3 * (X.b > 0.5) + 0.1 * (X.c > 0.5))
    model = List(alert_budget=0.004, label=True).fit(X, random.random(ROWS) < chances)
    assert model.predict(X)[inside].mean() > 0.85
    assert model.predict(X).mean() <= 0.004


def test_the_sample_keeps_each_class_s_share():
    X, y, _ = graded(5)
    with prepared(X, y, X.a.to_numpy(), None, Options(), read_classes) as task:
        weights, drawn = (
            np.bincount(y, X.a),
            np.bincount(task.sample.target.strata, task.sample.real),
        )
    assert drawn / drawn.sum() == pytest.approx(weights / weights.sum(), rel=1e-5)


def test_a_set_with_no_correction_goes_on_to_all_rows():
    X, random = shops(0)
    inside = POCKETS["two tails"](X).to_numpy()
    y = random.random(ROWS) < np.where(inside, 0.97, 0.3)
    flagged = rc.RuleSetClassifier(correction="none").fit(X, y).predict(X)
    assert (flagged & inside).sum() > 0.85 * (flagged | inside).sum()


def test_one_large_group_does_not_mark_down_the_rules_that_miss_it():
    X, random = shops(0)
    groups, y = random.integers(1, 12_000, ROWS), random.random(ROWS) < 0.02 + 0.1 * (X.a > 0.8)
    groups[:200], y[:200], X.loc[:199, "a"] = 0, True, random.random(200) / 2
    model = List(alert_budget=0.03, label=True).fit(X, y, groups=groups)
    assert X.a[model.predict(X)].min() > 0.79
    assert model.forecast_.precision == pytest.approx(0.12, abs=0.02)
