"""Tables that are larger than the sample, which is made small here."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

import rulecast as rc
from rulecast.learners.pockets import aim_at
from rulecast.learners.rule_set.finishing import Finisher
from rulecast.learners.rule_set.weighing import Voter
from rulecast.learners.task import Task
from rulecast.models.options import Options
from rulecast.models.outcomes import read_classes
from rulecast.models.training import prepared
from rulecast.rules.conditions import Threshold
from rulecast.rules.coverage import all_hold
from rulecast.search import sample
from rulecast.search.blocks import Among, Block, Facts
from rulecast.search.chance import Verdict
from rulecast.search.combing import Comb
from rulecast.search.firings import Newton
from rulecast.search.grid import Grid
from rulecast.search.passes import AllRows
from rulecast.search.questions import GAIN, Counts, Histograms, Total
from rulecast.search.tuning import grown
from rulecast.table.frames import as_table
from rulecast.threads import ALONE

ROWS = 60_000


@pytest.fixture(autouse=True)
def small_sample(monkeypatch):
    monkeypatch.setattr(sample, "MOST_ROWS", 2000)


def shops(seed, count=30):
    random = np.random.default_rng(seed)
    X = pd.DataFrame(random.random((ROWS, 4)), columns=list("abcd"))
    X["shop"] = pd.Categorical([f"s{one}" for one in random.integers(count, size=ROWS)])
    return X, random


def covers(model, X):
    return model.model_.coverage.matrix(as_table(X, model.model_.used_columns))


POCKETS = {
    "a category and a tail": lambda X: (X.shop == "s7") & (X.a > 0.95),
    "two tails": lambda X: (X.b < 0.04) & (X.a > 0.96),
    "a category and a band": lambda X: (X.shop == "s7") & X.c.between(0.5, 0.56),
}


@pytest.mark.parametrize("name", POCKETS)
def test_a_pocket_is_found(name):
    X, random = shops(0)
    inside = POCKETS[name](X).to_numpy()
    y = random.random(ROWS) < np.where(inside, 0.95, 0.3)
    model, found = rc.RuleSetClassifier().fit(X, y), rc.find_rules(X, y)
    (covered,) = covers(model, X)
    assert (covered & inside).sum() > 0.85 * (covered | inside).sum()
    assert list(map(str, found[0].conditions)) == list(map(str, model.rules_[0].conditions))
    assert found[0].p_value < 1e-4
    assert found[0].forecast.precision < found[0].train.precision
    assert model.predict(X)[inside].mean() > 0.9
    assert "read all the rows" in str(found)


def test_a_pocket_of_a_number_among_hundreds_of_categories(monkeypatch):
    monkeypatch.setattr(sample, "ROWS_PER_CATEGORY", 1)
    X, random = shops(1, count=300)
    inside = ((X.shop == "s99") & (X.a > 0.6)).to_numpy()
    y = random.normal(size=ROWS) - 2 * inside
    assert rc.RuleSetRegressor().fit(X, y).predict(X)[inside].mean() == pytest.approx(-2, abs=0.4)
    assert "shop is s99" in str(rc.find_rules(X, y, direction="low")[0])


@pytest.mark.parametrize("kind", ["even", "rare", "long tail", "spread", "weights", "groups"])
def test_noise_gains_no_rule(kind, monkeypatch):
    # The sample's own test lets 3% of noise through, and is not what is tested here.
    monkeypatch.setattr(Task, "verdict", lambda task: Verdict(False, np.zeros(5, np.float32)))
    X, random = shops(2)
    given = {}
    y = random.random(ROWS) < (0.003 if kind == "rare" else 0.4)
    if kind == "long tail":
        y = random.lognormal(0, 1.5, ROWS)
    elif kind == "spread":
        y = random.normal(size=ROWS) * np.where(X.a > 0.97, 6, 1)
    elif kind == "weights":
        given["sample_weight"] = np.where(X.a > 0.97, 30, 1)
    elif kind == "groups":
        groups = given["groups"] = random.integers(600, size=ROWS)
        X["a"], y = random.random(600)[groups], random.random(ROWS) < random.random(600)[groups]
    learner = rc.RuleSetClassifier if y.dtype == bool else rc.RuleSetRegressor
    assert not learner().fit(X, y, **given).rules_
    assert not rc.find_rules(X, y, **given)


def test_thresholds_and_weights_come_from_all_rows():
    X, random = shops(3)
    odds = 3 * (X.a > 0.6137) - 2 * (X.b <= 0.25) - 1
    y = odds + random.logistic(size=ROWS) > 0
    model = rc.RuleSetClassifier().fit(X, y)
    cuts = {part.column.name: part.value for rule in model.rules_ for part in rule.conditions}
    assert cuts == pytest.approx({"a": 0.6137, "b": 0.25}, abs=3e-4)
    exact = LogisticRegression(C=1).fit(fired := covers(model, X).T, y)
    assert model.predict_proba(X) == pytest.approx(exact.predict_proba(fired), abs=0.003)


def test_many_rows_earn_more_rules_than_a_sample_may_have():
    random = np.random.default_rng(9)
    X = pd.DataFrame(random.random((ROWS, 30))).add_prefix("x")
    rules = (
        rc.RuleSetClassifier()
        .fit(X, (X > 0.97) @ np.full(30, 2) + random.logistic(size=ROWS) > 3)
        .rules_
    )
    assert sorted(part.column.name for rule in rules for part in rule.conditions) == sorted(X)


def test_a_subgroup_has_the_p_value_of_all_rows_and_no_idle_condition():
    X, random = shops(10)
    y = random.random(ROWS) < np.where((X.a > 0.5) & (X.b > 0.002), 0.6, 0.3)
    best = rc.find_rules(X, y)[0]
    assert list(map(str, best.conditions)) == ["a > 0.5"]
    assert best.p_value < 1e-200


def test_sums_stay_exact_past_the_reach_of_single_floats():
    rows = 2**24 + 1001
    table = as_table(np.zeros((1, 1)))
    facts = Facts(None, np.broadcast_to(1.0, rows), None)
    block = Block(Grid(table, table), np.zeros((1, rows), np.uint8), None, facts)
    block.slopes = np.full(rows, 1 + 1j, np.complex64)
    assert Histograms(Among())(block).sum() == Total(Among())(block) == rows + rows * 1j
    assert Newton((Among(),), True)(block).tolist() == [[rows], [rows]]


def test_weights_of_several_classes_match_a_plain_fit():
    X, random = shops(4)
    scores = np.array([2 * (X.a > 0.5), 1.5 * (X.b > 0.7), 0 * X.a]).T
    y = (scores + random.gumbel(size=scores.shape)).argmax(axis=1)
    truth = np.exp(scores) / np.exp(scores).sum(axis=1, keepdims=True)
    assert np.abs(rc.RuleSetClassifier().fit(X, y).predict_proba(X) - truth).mean() < 0.004


@pytest.mark.parametrize(
    "limit",
    [{"max_rules": 3}, {"max_total_conditions": 5}, {"max_conditions": 1}, {"min_coverage": 0.1}],
)
def test_limits_hold(limit):
    X, random = shops(5)
    odds = 2 * X.a - X.b + X.c * X.d + 5 * POCKETS["two tails"](X)
    rules = rc.RuleSetClassifier(**limit).fit(X, odds + random.logistic(size=ROWS) > 1).rules_
    assert 0 < len(rules) <= limit.get("max_rules", 40)
    assert sum(rule.size for rule in rules) <= limit.get("max_total_conditions", 200)
    assert max(rule.size for rule in rules) <= limit.get("max_conditions", 5)
    assert min(rule.train.coverage for rule in rules) >= limit.get("min_coverage", 0)


def test_a_direction_holds_against_a_pocket():
    X, random = shops(6)
    y = random.random(ROWS) < np.where(POCKETS["two tails"](X), 0.95, 0.3)
    assert not rc.RuleSetClassifier(monotone={"b": 1}).fit(X, y).rules_


def test_threads_change_nothing():
    X, random = shops(7)
    y = X.a * X.b + random.normal(size=ROWS) / 3
    one, two = (rc.RuleSetRegressor(n_jobs=jobs).fit(X, y) for jobs in (1, 2))
    assert one.rules_ == two.rules_


def test_the_grid_covers_what_a_condition_does():
    random = np.random.default_rng(0)
    cells = np.where(random.random(5001) < 0.1, np.nan, random.normal(size=5001).round(2))
    table = as_table({"a": cells.astype(np.float32)})
    grid, facts = Grid(table, table.take(slice(400))), Facts(None, cells, None)
    block = Block(grid, grid.coded(table, ALONE), table.values.get, facts)
    for value in (-9.0, 0.4, 0.123, 9.0, *grid.features[0].marks[[0, 70, -1]].tolist()):
        for operator in ("<", "<=", ">", ">="):
            for missing in (False, True):
                part = Threshold(table.columns[0], operator, value, missing)
                wanted = np.flatnonzero(part.covers(table.values["a"]))
                assert np.array_equal(block.rows(Among((part,))), wanted)


@pytest.mark.parametrize("groups", [0, 3000])
def test_the_forecast_is_of_the_finished_model(groups):
    def draw(rows, count, seed):
        random = np.random.default_rng(seed)
        X, own = random.normal(size=(rows, 6)), random.integers(count, size=rows)
        X[:, 0] = random.normal(size=count)[own]
        odds = X[:, :3] @ [1, 0.7, 0.4] + X[:, 3] * X[:, 4] + random.normal(size=count)[own]
        return X, odds + random.logistic(size=rows) > 0, own

    new, labels, _ = draw(300_000, 3_000_000, 98)
    errors = []
    for seed in range(20):
        X, y, own = draw(20_000, groups or 500_000, seed)
        model = rc.RuleSetClassifier().fit(X, y, groups=own if groups else False)
        errors.append(model.forecast_.auc - roc_auc_score(labels, model.predict_proba(new)[:, 1]))
    assert np.mean(errors) == pytest.approx(0, abs=0.01)


def test_the_forecast_holds_where_the_sample_is_most_of_the_rows(monkeypatch):
    def draw(rows, seed):
        random = np.random.default_rng(seed)
        X = random.normal(size=(rows, 12))
        return X, X.sum(axis=1) / 4 + X[:, 0] * X[:, 1] + random.logistic(size=rows) > 0

    monkeypatch.setattr(sample, "MOST_ROWS", 50_000)
    (new, labels), errors = draw(500_000, 98), []
    for seed in range(4):
        model = rc.RuleSetClassifier().fit(*draw(52_000, seed))
        errors.append(model.forecast_.auc - roc_auc_score(labels, model.predict_proba(new)[:, 1]))
    assert np.mean(errors) == pytest.approx(0, abs=0.004)


def test_a_rare_marker_that_is_one_or_missing():
    X, random = shops(0)
    X["marker"] = np.where(random.random(ROWS) < 0.001, 1.0, np.nan)
    y = X.marker.notna() | (random.random(ROWS) < 0.1)
    (rule,) = rc.RuleSetClassifier().fit(X, y).rules_
    assert list(map(str, rule.conditions)) == ["marker is not missing"]


def test_a_search_among_the_rows_that_rules_leave():
    X, random = shops(8)
    pocket, taken = POCKETS["a category and a tail"](X), X.b > 0.5
    y = random.random(ROWS) < np.where(pocket & ~taken, 0.95, np.where(taken, 0.8, 0.3))
    gains = random.normal(size=ROWS)
    with prepared(X, y, None, None, Options(), read_classes, gain=gains) as task:
        comb = Comb(task.all_rows(), task.sample.directions)
    aim_at(comb, 1, [(Threshold(task.columns[1], ">", 0.5),)])
    leads = comb.leads([1], (), 3, True)[:3]
    rules = comb.run(grown(comb, lead, 3, 10.0) for lead in leads)
    assert rules == AllRows.run(
        comb.rows, (grown(comb, lead, 3, 10.0) for lead in leads), comb.loss
    )
    inside = all_hold(rules[0], task.examples.table) & ~taken.to_numpy()
    assert (inside & pocket).sum() > 0.8 * (inside | (pocket & ~taken)).sum()
    (counts,) = comb.rows.summed([Counts(comb.among(rules[0]))])
    assert counts[:, 0].tolist() == np.bincount(y[inside], minlength=2).tolist()
    assert counts[:, GAIN] == pytest.approx(np.bincount(y[inside], gains[inside], 2))


def test_sums_by_firings_are_those_of_a_matrix():
    random = np.random.default_rng(0)
    table = as_table(random.random((1003, 19)))
    grid, facts = Grid(table, table), Facts(None, np.ones(table.rows), None)
    block = Block(grid, grid.coded(table, ALONE), table.values.get, facts)
    block.slopes = (random.normal(size=1003) + 1j * random.random(1003)).astype(np.complex64)
    rules = [(Threshold(column, ">", 0.6),) for column in table.columns]
    fired = np.array([all_hold(rule, table) for rule in rules], float)
    sums = Newton(tuple(map(Among, rules)), True)(block)
    assert sums[0] == pytest.approx(fired @ block.slopes.real)
    assert sums[1:] == pytest.approx(fired * block.slopes.imag @ fired.T)


def test_two_dozen_cases_of_a_rare_class_make_a_pocket(monkeypatch):
    monkeypatch.setattr(Task, "verdict", lambda task: Verdict(False, np.zeros(5, np.float32)))
    X, random = shops(3)
    inside = POCKETS["a category and a tail"](X).to_numpy()
    y = random.random(ROWS) < np.where(inside, 0.25, 0.0005)
    (covered,) = covers(rc.RuleSetClassifier().fit(X, y), X)
    assert (covered & inside).sum() > 0.7 * (covered | inside).sum()


@pytest.mark.parametrize("seed", range(4))
def test_two_rules_that_offset_each_other_become_one(seed):
    X, random = shops(seed)
    inside = ((X.a > 0.7) & (X.b > 0.5)).to_numpy()
    y = random.random(ROWS) < np.where(inside, 0.9, 0.3)
    with prepared(X, y, None, None, Options(), read_classes) as task:
        broad, but = Threshold(task.columns[0], ">", 0.7), Threshold(task.columns[1], "<=", 0.5)
        pair = [Voter(1, (broad,), 3.0), Voter(0, (broad, but), 3.0)]
        finisher = Finisher(task, task.all_rows(), [0.0, -0.85], pair)
        finisher.play()
    (voter,) = finisher.voters
    assert (all_hold(voter.conditions, task.examples.table) == inside).mean() > 0.999
    assert voter.weight == pytest.approx(np.log(0.9 / 0.1 * 0.7 / 0.3), abs=0.15)
