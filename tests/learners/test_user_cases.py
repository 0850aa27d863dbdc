import numpy as np
import pandas as pd
import pytest

import rulecast as rc
from benchmarks.forecast import covers
from tests.learners.cases import LEARNERS, MODELS, columns_of, loans, rules_of

learners = pytest.mark.parametrize("learner", LEARNERS)
models = pytest.mark.parametrize("Model", MODELS)


def with_noise(**columns):
    X = pd.DataFrame(columns)
    return X.assign(b=np.random.default_rng(9).normal(size=len(X)))


@learners
def test_shuffled_labels_give_no_rule_and_say_why(learner):
    X, y = loans(300)
    runs = [rules_of(learner, X, np.random.default_rng(seed).permutation(y)) for seed in range(40)]
    empty = [rules for rules in runs if not rules]
    assert len(empty) >= 36
    assert "labels are shuffled" in str(empty[0])


@models
def test_no_rule_predicts_the_base_rates(Model):
    X, y = loans(300)
    model = Model().fit(X[["noise"]], y)
    assert not model.rules_
    assert model.predict_proba(X)[:, 0] == pytest.approx(np.mean(y == "bad"), abs=0.005)


@models
@pytest.mark.parametrize("rows", [200, 5000])
@pytest.mark.parametrize("cut", [0, 0.37, -1.2])
def test_a_hard_cut_off_is_one_short_rule(Model, rows, cut):
    X = with_noise(a=np.random.default_rng(rows).normal(size=rows))
    model = Model().fit(X, X.a > cut)
    ((condition,),) = [rule.conditions for rule in model.rules_]
    assert model.score(X, X.a > cut) == 1
    assert condition.value == pytest.approx(cut, abs=0.05)
    assert len(repr(condition.value)) <= 6


@learners
@pytest.mark.parametrize("share", [0.2, 0.5, 0.7])
@pytest.mark.parametrize("values", [np.arange(400) % 37 / 4, np.array(list("xyzw") * 100)])
def test_a_missing_value_can_be_the_rule(learner, share, values):
    missing = np.random.default_rng(0).random(400) < share
    options = {"label": True} if learner == "find" else {}
    rules = rules_of(learner, with_noise(a=pd.Series(values).mask(missing)), missing, **options)
    assert "if a is missing then" in str(rules[0])
    assert len(rules) == 1 or learner == "find"


@pytest.mark.parametrize(
    "values",
    [
        np.float32(np.arange(200) % 20 / 10),
        2**60 + np.arange(200) % 20,
        np.uint64(2**63) + np.arange(200, dtype=np.uint64) % np.uint64(20),
        np.append(2**60 + np.arange(195) % 20, [0] * 5),
        np.repeat([-np.inf, -1, 0, 1, np.inf], 40),
        np.repeat([-np.inf, np.inf], 100),
        np.datetime64("2024-01-01") + np.arange(200) % 50,
        np.datetime64("2024-01-01T00:00:00") + np.arange(200) % 50 * 977,
    ],
)
def test_awkward_values_are_cut_exactly(values):
    for cut in np.unique(values)[:-1][[-1, len(np.unique(values)) // 2 - 1]]:
        X, y = with_noise(a=values), values > cut
        if y.sum() >= 40:
            assert rc.RuleSetClassifier().fit(X, y).score(X, y) == 1


def test_conditions_are_in_the_tables_own_terms():
    random = np.random.default_rng(0)
    owner, day = random.choice(["yes", "no"], 300), random.integers(60, size=300)
    X = pd.DataFrame({"owner": owner, "since": np.datetime64("2024-01-01") + day})
    assert "owner is yes" in str(rc.find_rules(X, owner == "yes", True)[0])
    assert "since > 2024-01-31" in str(rc.find_rules(X, day > 30, True)[0])


def test_two_thresholds_on_a_column_print_as_one_interval():
    X = with_noise(age=np.arange(600) % 60)
    assert "20 < age <= 35" in str(rc.find_rules(X, X.age.between(21, 35), True)[0])


def test_an_interaction_with_no_main_effect_is_found():
    X = pd.DataFrame(np.random.default_rng(0).integers(2, size=(400, 6)), columns=list("abcdef"))
    assert rc.RuleSetClassifier().fit(X, X.a ^ X.b).score(X, X.a ^ X.b) == 1


@learners
def test_an_id_is_left_out_and_can_be_put_back(learner):
    X, y = loans(300)
    order = np.argsort(y)
    X, y = X.iloc[order].assign(row=np.arange(300)), y[order]
    rules = rules_of(learner, X, y)
    assert "row" not in columns_of(rules)
    assert "'row' looks like" in str(rules)
    assert "row" in columns_of(rules_of(learner, X, y, keep=["row"]))


def test_the_values_of_unused_columns_stay_out_of_the_file(tmp_path):
    X, y = loans(300)
    X = X.assign(email=[f"person{row}@example.org" for row in range(300)])
    rc.RuleSetClassifier(ignore="home").fit(X, y).save(tmp_path / "model.json")
    text = (tmp_path / "model.json").read_text()
    assert "example.org" not in text
    assert "parents" not in text


@learners
def test_a_leak_is_named(learner):
    X, y = loans(300)
    assert "'outcome' alone gives the label away" in " ".join(
        rules_of(learner, X.assign(outcome=y), y).notes
    )


@learners
def test_groups_keep_repeated_rows_from_making_rules_of_noise(learner):
    found = np.zeros(2)
    for seed in range(30):
        random = np.random.default_rng(seed)
        people = np.arange(60).repeat(8)
        X, y = random.normal(size=(60, 5))[people], random.integers(2, size=60)[people]
        found += [bool(rules_of(learner, X, y, groups=groups)) for groups in (False, people)]
    assert found[0] >= 27
    assert found[1] <= 3


def test_groups_widen_the_interval_to_that_of_the_distinct_rows():
    X, y = loans(300)
    people = np.arange(300).repeat(6)
    tables = [(X, y, None), (X.iloc[people], y[people], people), (X.iloc[people], y[people], False)]
    distinct, grouped, naive = (
        np.ptp(rc.find_rules(X, y, groups=groups, max_conditions=1)[0].forecast.precision_interval)
        for X, y, groups in tables
    )
    assert grouped == pytest.approx(distinct, rel=0.2)
    assert naive < 0.6 * distinct


@models
def test_degenerate_columns_and_a_class_of_one_row(Model):
    X, y = loans(300)
    X, y[0] = X[["debt"]].assign(constant=1, empty=np.nan, blank=None, word="same"), "odd"
    model = Model().fit(X, y)
    assert columns_of(model.rules_) == {"debt"}
    assert np.allclose(model.predict_proba(X).sum(axis=1), 1)
    assert not Model().fit(X[["constant", "empty"]], y).rules_
    assert list(Model().fit([[0], [1]], ["a", "b"]).classes_) == ["a", "b"]


def test_300_classes():
    y = np.arange(1800) % 300
    X = pd.DataFrame({"shelf": y // 20, "slot": y % 20})
    assert rc.RuleSetClassifier(max_rules=400).fit(X, y).score(X, y) > 0.5


@pytest.mark.parametrize(
    ("rows", "y", "cause"),
    [
        (50, ["a"] * 50, "one class"),
        (0, [], "no rows"),
        (50, ["a", None] * 25, "missing in 25"),
        (50, np.linspace(0, 1, 50), "continuous"),
        (50, [0, 1] * 20, "y has 40 rows"),
    ],
)
def test_a_bad_target_is_named(rows, y, cause):
    with pytest.raises(rc.InputError, match=cause):
        rc.RuleSetClassifier().fit(np.zeros((rows, 2)), y)


@learners
def test_figures_honour_sample_weights(learner):
    X, y = loans()
    weights = np.random.default_rng(0).integers(4, size=len(y))
    rules = rules_of(learner, X, y, sample_weight=weights)
    assert rules
    for rule, rows in zip(rules, covers(learner, rules, X), strict=True):
        hits = np.average(y[rows] == rule.label, weights=weights[rows])
        assert rule.train.precision == pytest.approx(hits)
        assert rule.train.coverage == pytest.approx(np.average(rows, weights=weights))


@models
def test_class_weights_move_predictions_but_not_the_printed_precision(Model):
    X, y = loans()
    plain, costly = Model().fit(X, y), Model(class_weight={"bad": 6}).fit(X, y)
    assert np.mean(costly.predict(X) == "bad") > np.mean(plain.predict(X) == "bad") + 0.15
    rule = costly.rules_[0]
    assert rule.train.precision == pytest.approx(np.mean(y[rule.covers(X)] == rule.label))


@models
def test_a_row_gets_one_answer_however_it_is_asked_for(Model):
    X, y = loans()
    model = Model().fit(X, y)
    expected = model.predict_proba(X)
    assert np.array_equal(model.predict_proba(X.iloc[::-1, ::-1].assign(extra=1)), expected[::-1])
    assert np.array_equal(model.predict_proba(X.iloc[[7]]), expected[[7]])
    assert model.predict(X.assign(home="boat")).shape == y.shape
    with pytest.raises(rc.InputError, match="debt"):
        model.predict(X.drop(columns="debt"))


@learners
def test_weights_that_follow_the_class_do_not_make_rules_of_noise(learner):
    found = 0
    for seed in range(20):
        random = np.random.default_rng(seed)
        X, y = random.normal(size=(800, 6)), random.random(800) < 0.05
        found += bool(rules_of(learner, X, y, sample_weight=np.where(y, 19, 1)))
    assert found <= 2
