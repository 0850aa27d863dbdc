"""Copies and repeated IDs."""

import numpy as np
import pandas as pd
import pytest

import rulecast as rc
from benchmarks.dependence import LEARNERS, customers, independent, learn, measured
from rulecast.rules.dependence import Dependence

learners = pytest.mark.parametrize("learner", LEARNERS)


def found(X, y, groups=None, **options):
    model = rc.RuleSetClassifier(max_rules=1, **options).fit(X, y, groups=groups)
    return model.model_.dependence


def aimed(learner, y):
    return y if learner == "regressor" else y > 0.3


@learners
def test_copies_give_the_rules_and_forecasts_of_the_distinct_rows(learner):
    random = np.random.default_rng(0)
    X, y = independent(random, 400, 1)
    rows, y = random.permutation(1200) // 3, aimed(learner, y)
    once, thrice = learn(learner, X, y)[0], learn(learner, X.iloc[rows], y[rows])[0]
    assert list(map(str, thrice)) == list(map(str, once))
    for one, other in zip(once, thrice, strict=True):
        assert other.forecast.interval == pytest.approx(one.forecast.interval, abs=1e-3)
        assert other.train.rows == 3 * one.train.rows
    assert "800 rows are copies" in " ".join(thrice.notes)
    assert "groups=False" in " ".join(thrice.notes)


def repeated(random, kind):
    coarse = random.integers(3, size=(400, 5))
    fine, y = random.normal(size=(400, 5)), random.random(400) < 0.4
    if kind == "a rare class":
        y = np.arange(400) < 20
        return fine, y, np.append(np.arange(400), random.integers(20, size=360))
    if kind == "a coarse table":
        return coarse, y, np.arange(1200) // 3
    return np.column_stack([coarse, fine[:, 0]]), y, random.integers(400, size=1200)


@pytest.mark.parametrize("kind", ["a rare class", "a coarse table", "a bootstrap"])
def test_copies_make_no_rules_of_noise(kind):
    ruled = np.zeros(2)
    for seed in range(10):
        X, y, rows = repeated(np.random.default_rng(seed), kind)
        assert found(X[rows], y[rows]).copies == len(rows) - len(set(rows))
        fits = (rc.RuleSetClassifier().fit(X[rows], y[rows], groups=one) for one in (None, False))
        ruled += [bool(fit.rules_) for fit in fits]
    assert ruled[0] <= 1
    assert ruled[1] >= 8


def test_copies_are_found_in_a_large_table():
    random = np.random.default_rng(0)
    X, y, rows = random.normal(size=(9000, 3)), random.random(9000) < 0.5, np.arange(27_000) % 9000
    assert found(X[rows], y[rows]) == Dependence(copies=18_000)


@pytest.mark.parametrize("rows", [300, 3000, 15_000])
@pytest.mark.parametrize("noise", [0, 0.2])
@pytest.mark.parametrize("dummies", [False, True])
def test_rows_that_are_equal_by_chance_count_in_full(rows, noise, dummies):
    random = np.random.default_rng(rows)
    X = pd.DataFrame(random.choice(list("abcd"), (rows, 4), p=[0.5, 0.3, 0.1, 0.1])).add_prefix("x")
    y = (X.x0 == "a") ^ (random.random(rows) < noise)
    assert not found(pd.get_dummies(X) if dummies else X, y)


def test_a_default_record_is_no_set_of_copies():
    random = np.random.default_rng(0)
    X, y = random.normal(size=(1000, 4)), random.random(1000) < 0.5
    X[:300] = 0
    assert not found(X, y)
    rows = np.append(np.arange(1000), np.arange(300, 1000))
    assert found(X[rows], y[rows]).copies == 700


def test_rows_that_share_their_columns_but_not_their_outcome_are_groups():
    random, who = np.random.default_rng(0), np.arange(1200) % 150
    y = random.normal(size=150)[who] + 0.6 * random.normal(size=1200) > 0
    assert found(random.normal(size=(150, 4))[who], y) == Dependence(groups=150)


@pytest.mark.parametrize("groups", [None, np.arange(900) // 3])
def test_noise_columns_are_not_named_as_leaks(groups):
    random, who = np.random.default_rng(0), np.arange(900) // 3
    X, y = independent(random, 300, 2)
    X, y = X.iloc[who].assign(answer=y[who] > 0.3), y[who] > 0.3
    if groups is not None:
        X["own"] = random.normal(size=900)
    notes = rc.RuleSetClassifier().fit(X, y, groups=groups).rules_.notes
    assert [note.split()[1] for note in notes if "leak" in note] == ["'answer'"]


@pytest.mark.parametrize("name", ["customer_id", "PatientID", "subject", "loan_id"])
@pytest.mark.parametrize("options", ["", "ignore"])
def test_an_id_that_repeats_becomes_the_groups(name, options):
    (X, y), _ = customers(np.random.default_rng(0), 1)
    X, y = X.rename(columns={"customer_id": name}), y > 0.3
    if options and name == "loan_id":
        X[name] = "L" + X[name].astype(str)
    model = rc.RuleSetClassifier(ignore=[name] if options else None).fit(X, y)
    given = rc.RuleSetClassifier().fit(X.drop(columns=name), y, groups=X[name])
    assert model.model_.dependence == Dependence(groups=300, groups_column=name)
    assert list(map(str, model.rules_)) == list(map(str, given.rules_))
    assert model.rules_[0].guaranteed_precision is None
    assert not found(X, y, groups=False)
    assert not found(X, y, keep=[name])


def test_a_shop_that_comes_again_stays_a_feature():
    random = np.random.default_rng(0)
    X = pd.DataFrame({"shop_id": random.integers(30, size=2000), "x": random.normal(size=2000)})
    model = rc.RuleSetClassifier().fit(X, X.shop_id > 20)
    assert not model.model_.dependence
    assert model.score(X, X.shop_id > 20) == 1


@learners
def test_forecasts_hold_for_new_customers(learner):
    pairs = (customers(np.random.default_rng(seed), 1) for seed in range(24))
    figures = measured(learner, ([(X, aimed(learner, y)) for X, y in one] for one in pairs), 100)
    assert figures["rules' hold"] > 0.8
    assert abs(figures.get("model's bias", 0)) < 0.03


@pytest.mark.parametrize("learner", ["set", "list", "find"])
def test_a_feature_that_is_constant_in_each_group_hides_no_rule(learner):
    random = np.random.default_rng(0)
    day = random.integers(60, size=6000)
    X = pd.DataFrame({"weekday": day % 7, "wind": random.normal(size=60)[day]})
    X["late"] = random.random(6000) < 0.4
    y = random.random(6000) < np.where(random.random(60) < 0.25, 0.8, 0.15)[day] + 0.12 * X.late
    costs = {"class_weight": "balanced"} if learner == "list" else {}  # Or no prediction changes.
    rules = learn(learner, X, y, groups=day, **costs)[0]
    assert "late" in {part.column.name for rule in rules for part in rule.conditions}


@pytest.mark.parametrize("extra", ["amount", "loaded_at"])
def test_copies_that_a_join_set_apart_make_no_rules_of_noise(extra):
    ruled = np.zeros(2)
    for seed in range(10):
        random = np.random.default_rng(seed)
        (X, y), rows = independent(random, 400, 0), random.permutation(1200) // 3
        own = random.normal(size=1200) if extra == "amount" else pd.date_range("2020", periods=1200)
        X, y = X.iloc[rows].assign(**{extra: own}), y[rows] > 0.3
        assert found(X, y).groups == 400
        ruled += [bool(learn("set", X, y, groups)[0]) for groups in (None, False)]
    assert ruled[0] <= 1
    assert ruled[1] >= 8


def test_customers_are_found_with_no_id():
    (X, y), _ = customers(np.random.default_rng(0), 1)
    assert found(X.drop(columns="customer_id"), y > 0.3) == Dependence(groups=300)


def test_one_column_in_several_forms_is_no_join():
    random = np.random.default_rng(0)
    income = random.integers(1, 200, size=1500)
    X = pd.DataFrame({"a": income, "b": np.log(income), "c": -(income // 9), "d": income % 1})
    assert not found(X.assign(d=random.normal(size=1500)), income + random.normal(size=1500) > 90)


def test_what_is_known_of_a_postcode_stays_a_feature():
    (X, y), _ = customers(np.random.default_rng(0), 1)
    assert not found(X.rename(columns={"customer_id": "postcode"}), y > 0.3)


def test_an_id_in_the_index_becomes_the_groups():
    (X, y), _ = customers(np.random.default_rng(0), 1)
    dependence = found(X.set_index("customer_id"), y > 0.3, ignore=[False] * 5 + [True])
    assert dependence == Dependence(groups=300, groups_column="customer_id")


def test_groups_by_name_are_refused_with_advice():
    (X, y), _ = customers(np.random.default_rng(0), 1)
    with pytest.raises(rc.InputError, match=r"such as X\['customer_id'\]"):
        found(X, y > 0.3, groups="customer_id")


@pytest.mark.parametrize("values", [4, 150])
def test_copies_of_coarse_rows_are_found_beside_a_time_or_a_column(values):
    random, rows = np.random.default_rng(0), np.arange(1200) % 400
    X, y = pd.DataFrame(random.integers(values, size=(400, 12))), random.random(400) < 0.5
    own = pd.date_range("2020", periods=1200) if values == 4 else random.normal(size=1200)
    assert found(X.iloc[rows].add_prefix("x").assign(own=own), y[rows]).groups == 400
