"""Rows in time."""

import numpy as np
import pandas as pd
import pytest

import rulecast as rc
from benchmarks.dependence import LEARNERS, drifting, independent, learn, measured, panel, series
from rulecast.rules.dependence import Dependence
from rulecast.search.folds import forward
from rulecast.search.swings import Calendar, Swing, by_span

learners = pytest.mark.parametrize("learner", LEARNERS)
ROWS = 600
DAYS = pd.Timestamp("2020-01-01") + pd.to_timedelta(np.arange(ROWS), "D")
MIXED = np.random.default_rng(0).permutation(ROWS)


def table(**columns):
    X, y = independent(np.random.default_rng(1), ROWS, 1)
    return X.assign(**columns), y > 0.3


def used(rules):
    return {part.column.name for rule in rules for part in rule.conditions}


@pytest.mark.parametrize(
    ("name", "values", "is_time"),
    [
        ("applied_on", DAYS[MIXED], True),
        ("OrderDate", DAYS[MIXED], True),
        ("timestamp", 1_600_000_000 + 977 * MIXED, True),
        ("anything", DAYS, True),
        ("anything", DAYS[::-1], True),
        ("year", DAYS.year * 3 + DAYS.month // 5 - 4060, True),
        ("quarter", DAYS.to_period("Q").strftime("%Y Q%q"), True),
        ("app_month", (DAYS.year * 100 + DAYS.month)[MIXED], True),
        ("month", DAYS.strftime("%Y-%m")[MIXED], True),
        ("created_at", 1_600_000_000 + 977 * MIXED, True),
        ("period", MIXED // 50, True),
        ("period", 12 * (1 + MIXED % 6), False),
        ("year", 2000 + MIXED % 20, False),
        ("month", DAYS.month, False),
        ("date_of_birth", DAYS, False),
        ("dob", DAYS[MIXED], False),
        ("signup_date", DAYS[MIXED], False),
        ("age", np.arange(ROWS) // 10, False),
    ],
)
def test_time_is_known_by_its_order_or_its_name(name, values, is_time):
    X, y = table(**{name: values})
    model = rc.RuleSetClassifier(max_rules=1).fit(X, y).model_
    assert model.dependence == (
        Dependence(in_time=True, time_column=name) if is_time else Dependence()
    )
    assert ("time=False" in " ".join(model.notes)) == is_time
    assert ("in the next period" in str(model)) == is_time
    for overruled in ({"time": False}, {"keep": [name]}):
        assert not rc.RuleSetClassifier(max_rules=1, **overruled).fit(X, y).model_.dependence


@learners
def test_no_rule_shuts_out_later_rows(learner):
    X, y = table(date=DAYS, shipped=DAYS + pd.to_timedelta(MIXED % 9, "D"), born=DAYS[MIXED])
    X["meter"] = np.cumsum(MIXED / 7)
    y = (MIXED < 200) | (X.index > 200) & (X.index < 300)
    rules = learn(learner, X, y * 1.0 if learner == "regressor" else y)[0]
    assert "born" in used(rules)
    assert not used(rules) & {"date", "shipped", "meter"}


@pytest.mark.parametrize("learner", ["set", "list", "regressor"])
def test_with_no_time_a_date_gets_no_upper_limit(learner):
    X, _ = table(opened=DAYS[MIXED])
    y = (MIXED > 100) & (X.x0 > -1)
    rules = learn(learner, X, y * 1.0 if learner == "regressor" else y)[0]
    parts = [part for rule in rules for part in rule.conditions if part.column.name == "opened"]
    assert {part.operator for part in parts} <= {">", ">="}
    assert parts


def test_a_named_time_is_stored_and_makes_the_order_of_rows_idle(tmp_path):
    X, y = table(wave=np.arange(ROWS) // 7)
    X = X.rename(columns={"wave": "w"})
    model = rc.RuleSetClassifier(time="w").fit(X, y)
    assert str(rc.RuleSetClassifier(time=6).fit(X.iloc[MIXED], y[MIXED]).rules_) == str(
        model.rules_
    )
    assert model.rules_[0].guaranteed_precision is None
    assert "time" in model.rules_[0].why_no_floor
    model.save(tmp_path / "model.json")
    loaded = rc.load(tmp_path / "model.json")
    assert loaded.model_.dependence == Dependence(in_time=True, time_column="w")
    assert loaded.time == "w"


@pytest.mark.parametrize(
    ("time", "words"),
    [("town", "holds categories"), ("half", "3 or more"), ("no", "no column"), (True, "time must")],
)
def test_a_time_that_will_not_do(time, words):
    X, y = table(town=np.array(["a", "b", "c"])[MIXED % 3], half=MIXED % 2)
    with pytest.raises(rc.InputError, match=words):
        rc.RuleSetClassifier(time=time).fit(X, y)


@pytest.mark.parametrize("distinct", [3, 7, 500])
@pytest.mark.parametrize("people", [500, 40])
def test_reruns_are_tested_on_later_rows_of_other_groups(distinct, people):
    random = np.random.default_rng(0)
    times, groups = random.permutation(500) % distinct, np.arange(500) % people
    folds = forward(times, groups, random)
    assert (folds.training & 1).all()
    for lane in range(1, 16):
        trained, tested = (masks >> lane & 1 == 1 for masks in folds)
        assert times[trained].max() < times[tested].min()
        assert not set(groups[trained]) & set(groups[tested])


@pytest.mark.parametrize("learner", ["set", "find"])
@pytest.mark.parametrize("groups", [None, np.arange(2000) // 7, np.arange(2000) // 50])
def test_slow_series_make_no_rules_of_noise(learner, groups):
    ruled = np.zeros(2)
    for seed in range(10):
        (X, y), _ = series(np.random.default_rng(seed), 0)
        rules = learn(learner, X, y > 0, groups)[0]
        assert "their order was taken as time" in " ".join(rules.notes)
        ruled += bool(rules), bool(learn(learner, X, y > 0, False, max_rules=1)[0])
    assert ruled[0] <= 1
    assert ruled[1] == 10


@pytest.mark.parametrize("keys", [["y"], ["x0"], ["kind"], ["kind", "x1"], ["y", "x0"]])
def test_a_sorted_file_is_no_series(keys):
    X, y = table(kind=MIXED % 3)
    X = X.assign(size=X.x4 / 3 + X.kind % 2 * 2, twin=X.x0 + X.x5 / 9, y=y | (X.kind == 1))
    fits = [
        rc.RuleSetClassifier().fit(one.drop(columns="y"), one.y) for one in (X, X.sort_values(keys))
    ]
    assert str(fits[0].rules_) == str(fits[1].rules_)
    assert not fits[1].model_.dependence


@learners
@pytest.mark.parametrize("case", [drifting, panel])
def test_forecasts_hold_in_the_next_period(learner, case):
    pairs = [case(np.random.default_rng(seed), 1) for seed in range(5)]
    trials = [[(X, y if learner == "regressor" else y > 0.3) for X, y in one] for one in pairs]
    figures = measured(learner, trials, 100, max_rules=6)
    assert figures["rules' hold"] >= 0.75
    assert figures["never fire"] == 0


def test_a_rule_that_holds_in_every_period_comes_first():
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.random((4000, 2)) < 0.3, columns=["steady", "once"])
    X["t"] = np.arange(4000) // 4
    y = random.random(4000) < 0.1 + 0.12 * X.steady + 0.75 * (X.once & X.t.between(170, 420))
    first = [
        rc.find_rules(X, y, max_conditions=1, time=time, ignore=["t"])[0] for time in ("t", False)
    ]
    assert [used([rule]) for rule in first] == [{"steady"}, {"once"}]


def test_a_swing_gives_students_interval_for_a_new_period():
    means = np.array([1.0, 4.0, 2.0, 7.0])
    swing = Swing(by_span(means.repeat(30), Calendar.of(np.ones(120), np.arange(120))), False)
    assert swing.reach(drift=1, heed=0) == pytest.approx(
        2.3534 * means.std(ddof=1) * 1.25**0.5, 1e-4
    )


@pytest.mark.parametrize(("name", "time"), [(None, None), ("day", None), ("day", "day")])
def test_time_may_be_the_index(name, time):
    X, y = table()
    model = rc.RuleSetClassifier(max_rules=1, time=time).fit(X.set_index(DAYS.rename(name)), y)
    assert model.model_.dependence == Dependence(in_time=True, time_column=name or "index")


def test_a_file_that_is_listed_by_region_is_no_series():
    random, region = np.random.default_rng(0), np.arange(2000) // 50
    X, y = independent(random, 2000, 1)
    level = random.normal(size=40)[region]
    X["x4"], X["x5"] = level + 0.2 * X.x4, level + 0.3 * X.x5
    assert not rc.RuleSetClassifier(max_rules=1).fit(X, y + level > 0).model_.dependence.in_time


def test_a_numbers_interval_reaches_as_far_as_its_tail_swung():
    random, period = np.random.default_rng(0), np.arange(8000) // 2000
    X = pd.DataFrame({"a": random.random(8000) < 0.1, "date": pd.date_range("2000", periods=8000)})
    y = 100.0 * (random.random(8000) < X.a * np.array([0.02, 0.2, 0.05, 0.15])[period])
    (rule,) = rc.find_rules(X, y, direction="high")
    low, high = rule.forecast.interval
    assert high - low > np.ptp(y[X.a].groupby(period[X.a]).mean()) > 10


def test_a_year_and_a_month_make_one_time():
    X, y = table(year=DAYS.year[MIXED], month=DAYS.month[MIXED])
    joined = X.assign(year=X.year * 100 + X.month)
    model = rc.RuleSetClassifier().fit(X, y)
    assert model.model_.dependence == Dependence(in_time=True, time_column="year")
    assert model.forecast_ == rc.RuleSetClassifier(time="year").fit(joined, y).forecast_
