import numpy as np
import pytest

import rulecast as rc
from benchmarks.forecast import covers
from rulecast.theory import CRITERIA
from tests.learners.cases import LEARNERS, MODELS, columns_of, loans, rules_of, size

learners = pytest.mark.parametrize("learner", LEARNERS)
X, y = loans(1200)


@learners
@pytest.mark.parametrize(
    ("option", "limit", "measure"),
    [
        ("max_rules", 2, len),
        ("max_conditions", 1, lambda rules: max(len(rule.conditions) for rule in rules)),
        ("max_total_conditions", 4, size),
        ("min_coverage", -0.25, lambda rules: -min(rule.train.coverage for rule in rules)),
    ],
)
def test_a_limit_holds_and_binds(learner, option, limit, measure):
    limited = rules_of(learner, X, y, **{option: abs(limit)})
    assert limited
    assert measure(limited) <= limit < measure(rules_of(learner, X, y))


@learners
def test_ignore(learner):
    assert "debt" in columns_of(rules_of(learner, X, y))
    assert "debt" not in columns_of(rules_of(learner, X, y, ignore=["debt"]))


@pytest.mark.parametrize("Model", MODELS)
@pytest.mark.parametrize("seed", range(3))
def test_monotone(Model, seed):
    X, _ = loans(800, seed)
    wave = 2 * np.sin(2 * X.debt)  # Deep enough to change the likeliest class.
    y = wave + X.debt / 2 + X.late + np.random.default_rng(seed).normal(size=800) > 0

    def least_step(model):
        grid = [model.predict_proba(X.assign(debt=debt))[:, 1] for debt in np.arange(-3, 3, 0.1)]
        return np.diff(grid, axis=0).min()

    constrained = Model(monotone={"debt": 1}).fit(X, y)
    assert "debt" in columns_of(constrained.rules_)
    assert least_step(constrained) > -1e-12
    assert least_step(constrained.smaller(1000)) > -1e-12
    assert least_step(Model().fit(X, y).smaller(1000)) < -0.05


@pytest.mark.parametrize("learner", ["list", "find"])
def test_min_precision_is_judged_on_the_forecast(learner):
    rules = rules_of(learner, X, y, label="bad", min_precision=0.8)
    X_new, y_new = loans(20_000, seed=1)
    assert rules
    for rule, rows in zip(rules, covers(learner, rules, X_new), strict=True):
        assert rule.forecast.precision_interval[0] >= 0.8
        assert np.mean(y_new[rows] == "bad") >= 0.78
    free = rules_of(learner, X, y, label="bad")
    assert min(rule.forecast.precision for rule in free) < 0.8


@pytest.mark.parametrize("learner", ["list", "find"])
@pytest.mark.parametrize("shift", [0, 4])
def test_an_alert_budget_is_used_and_kept(learner, shift):
    X, y = loans(2500, shift=shift)
    rules = rules_of(learner, X, y, alert_budget=0.08)
    flagged = np.any([rule.covers(X) for rule in rules], axis=0)
    assert {rule.label for rule in rules} == {"bad"}
    assert 0.05 < flagged.mean() <= 0.08
    assert np.mean(y[flagged] == "bad") > 2 * np.mean(y == "bad")


def test_a_list_predicts_no_more_alerts_than_its_budget_even_of_the_commoner_class():
    model = rc.RuleListClassifier(label="good", alert_budget=0.2).fit(X, y)
    assert 0.1 < np.mean(model.predict(X) == "good") <= 0.2


@pytest.mark.parametrize("learner", ["list", "find"])
def test_an_empty_result_names_the_limit(learner):
    rules = rules_of(learner, X, y, label="bad", min_precision=0.995)
    assert not rules
    assert "min_precision=0.995" in rules.notes[0]


@learners
@pytest.mark.parametrize("criterion", ["newton", *CRITERIA])
@pytest.mark.parametrize("correction", ["resample", "bound", "expected", "none"])
def test_every_criterion_with_every_correction(learner, criterion, correction):
    X, y = loans(300)
    options = {"criterion": criterion, "correction": correction}
    rules = rules_of(learner, X, y, max_rules=2, max_conditions=2, **options)
    assert columns_of(rules) & {"debt", "late"}
    for rule in rules:
        low, high = rule.forecast.precision_interval
        assert 0 <= low <= rule.forecast.precision <= high <= 1
        if (learner, correction) == ("list", "resample"):  # Its second opinion can be the higher.
            assert rule.train.precision != rule.forecast.precision < rule.train.precision + 0.01
        else:
            assert (rule.forecast.precision < rule.train.precision) == (correction != "none")
        assert (rule.theory_precision is None) == (correction in ("resample", "none"))
        assert (rule.theory_precision or 0) <= rule.train.precision + 1e-6


@pytest.mark.parametrize("correction", ["bound", "expected"])
def test_the_theory_finds_lines_of_three_and_leaves_the_forecast_to_the_reruns(
    correction, tmp_path
):
    boards = np.random.default_rng(0).choice(["x", "o"], (1500, 9))
    won = (boards.reshape(-1, 3, 3) == "x").all(axis=2).any(axis=1)
    model = rc.RuleSetClassifier(correction=correction).fit(boards[:700], won[:700], groups=False)
    assert model.score(boards[700:], won[700:]) > 0.97
    assert all(rule.forecast.precision != rule.train.precision for rule in model.rules_)
    assert all(word in str(model.model_) for word in ("theory", f'"{correction}" chose'))
    model.save(tmp_path / "model.json")
    assert list(rc.load(tmp_path / "model.json").rules_) == list(model.rules_)


def test_the_criterion_sets_how_broad_a_rule_is():
    broad, narrow = (rc.find_rules(X, y, criterion=name)[0].train for name in ("wracc", "laplace"))
    assert broad.coverage > 2 * narrow.coverage
    assert broad.precision < narrow.precision


def test_without_a_correction_noise_gives_rules():
    assert rc.RuleSetClassifier(correction="none").fit(X[["noise"]], y).rules_


def test_found_rules_are_distinct_and_carry_lift_and_p_values():
    rules = rc.find_rules(X, y, "bad", max_p_value=1, max_rules=None)
    masks = np.array([rule.covers(X) for rule in rules], dtype=float)
    both = masks @ masks.T
    overlap = both / (masks.sum(axis=1)[:, None] + masks.sum(axis=1) - both)
    assert np.triu(overlap, 1).max() <= 0.6
    assert rules[0].lift > 1.5
    assert rules[0].p_value < 1e-6 < 0.05 < rules[-1].p_value
    assert len(rules) > len(rc.find_rules(X, y, "bad", beam_width=1, max_p_value=1))


def test_the_seed_and_the_guide_have_an_effect():
    first = rc.RuleListClassifier().fit(X, y).rules_
    assert first == rc.RuleListClassifier().fit(X, y).rules_
    assert first != rc.RuleListClassifier(random_state=1).fit(X, y).rules_
    assert first != rc.RuleListClassifier(guided=False).fit(X, y).rules_


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"max_rules": 0}, "max_rules"),
        ({"max_conditions": 2.5}, "max_conditions"),
        ({"min_coverage": 5}, "min_coverage"),
        ({"criterion": "best"}, "criterion must be one of"),
        ({"correction": None}, "correction must be one of"),
        ({"ignore": ["dept"]}, "dept"),
        ({"ignore": list(X)}, "no column is left"),
        ({"monotone": {"home": 1}}, "'home' holds categories"),
        ({"class_weight": {"awful": 2}}, "no class 'awful'"),
        ({"label": "awful"}, "no class 'awful'"),
        ({"n_jobs": 0}, "n_jobs"),
        ({"random_state": -1}, "random_state"),
    ],
)
def test_a_bad_option_is_named(options, cause):
    with pytest.raises(rc.InputError, match=cause):
        rc.RuleListClassifier(**options).fit(X, y)


def test_a_budget_is_not_filled_with_rules_that_may_be_no_better_than_chance():
    rules = rules_of("list", *loans(1500, shift=3), alert_budget=0.3)
    assert min(rule.forecast.precision_interval[0] - rule.base_rate for rule in rules) > 0


def test_an_empty_column_gives_no_rule():
    options = {"correction": "none", "criterion": "gini", "min_coverage": 0.2}
    assert not rc.RuleSetClassifier(**options).fit(np.full((3, 1), np.nan), [0, 1, 0]).rules_
