"""Policies and cut-offs meet their aims, and what they forecast is true."""

import json
from functools import cache
from itertools import product

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import rulecast as rc
from rulecast.learners.aims import unmet
from rulecast.learners.limits import Limits
from rulecast.rules.detection import Flags
from rulecast.rules.storage import dumps, loads
from tests.learners import naive
from tests.learners.cases import size

Set, List = rc.RuleSetClassifier, rc.RuleListClassifier
both = pytest.mark.parametrize("Model", [Set, List])


def draw(rows, seed=0):
    """Rows, labels and each row's true chance. About 5% are cases, in two segments and a slope."""
    random = np.random.default_rng(seed)
    X = pd.DataFrame(random.random((rows, 5)).round(3), columns=list("abcde"))
    odds = -5.2 + 3 * (X.a > 0.8) * (X.b > 0.6) + 2.5 * (X.c < 0.1) + 2 * X.d
    chances = (1 / (1 + np.exp(-odds))).to_numpy()
    return X, random.random(rows) < chances, chances


X, y, _ = draw(5000)
NEW, NEW_Y, CHANCES = draw(40_000, 99)


def gain_of(X, y):
    return y * 1000 * X.e.to_numpy() - 50


@cache
def fitted(Model, gain=False, **aim):
    return Model(**aim).fit(X, y, gain=gain_of(X, y) if gain else None)


def truths(model):
    flagged = model.predict(NEW)
    hits = CHANCES @ flagged
    return {
        "flagged": flagged.mean(),
        "precision": hits / flagged.sum(),
        "recall": hits / CHANCES.sum(),
        "specificity": (1 - CHANCES) @ ~flagged / (1 - CHANCES).sum(),
        "unflagged_rate": CHANCES[~flagged].mean(),
        "gain": np.mean(flagged * gain_of(NEW, CHANCES)),
        "auc": roc_auc_score(NEW_Y, model.predict_proba(NEW)[:, 1]),
    }


@pytest.mark.parametrize("budget", [0.02, 0.1, 0.3])
@pytest.mark.parametrize(("Model", "least"), [(Set, 0.6), (List, 0.9)])
def test_a_budget_is_kept_and_spent_nearly_as_the_truth_would(Model, least, budget):
    model = fitted(Model, alert_budget=budget)
    assert least * budget < model.predict(X).mean() <= budget
    assert model.forecast_.flagged <= budget
    best = np.sort(CHANCES)[-model.predict(NEW).sum() :].sum() / CHANCES.sum()
    assert truths(model)["recall"] > 0.85 * best
    for count in range(len(model.rules_)):
        assert model.smaller(count).predict(X).mean() <= budget
    assert Model is Set or size(model.rules_) <= 12


@both
def test_the_forecasts_hold_over_many_draws(Model):
    held, ratios = [], []
    for seed in range(12):
        X, y, _ = draw(2500, seed)
        model = Model(alert_budget=0.1).fit(X, y, gain=gain_of(X, y))
        truth, stated = truths(model), vars(model.forecast_)
        ends = {name: stated[f"{name}_interval"] for name in truth}
        held.append([low <= truth[name] <= high for name, (low, high) in ends.items()])
        ratios.append([stated[name] / truth[name] for name in truth])
    assert np.mean(held, axis=0).min() >= 0.65
    assert 0.8 < np.mean(held) < 0.99
    np.testing.assert_allclose(np.mean(ratios, axis=0), 1, atol=0.12)


@both
def test_a_recall_is_met_with_few_flags(Model):
    model = fitted(Model, min_recall=0.7)
    truth = truths(model)
    assert model.forecast_.recall_interval[0] >= 0.7
    assert truth["recall"] >= 0.7
    caught = np.cumsum(np.sort(CHANCES)[::-1]) / CHANCES.sum()
    assert truth["flagged"] < 1.3 * np.mean(caught < truth["recall"])


@both
def test_a_precision_is_met_with_most_of_the_catch(Model):
    model = fitted(Model, label=True, min_precision=0.15)
    assert model.forecast_.precision_interval[0] >= 0.15
    assert truths(model)["precision"] > 0.15
    assert truths(model)["recall"] > 0.55
    assert Model is Set or min(one.forecast.interval[0] for one in model.rules_) >= 0.15


def with_signs(seed, rows=4000):
    """Eight rare signs, of which six raise the chance. Rows with none make one large cell."""
    random = np.random.default_rng(seed)
    signs = random.random((rows, 8)) < 0.12
    return signs, random.random(rows) < 0.01 + signs[:, :6] @ [0.2, 0.15, 0.1, 0.06, 0.05, 0.05]


def test_the_search_comes_near_the_best_of_all_policies():
    options = {"max_rules": 2, "max_conditions": 2, "correction": "none"}
    ratios = []
    for seed, budget in product(range(4), (0.05, 0.15, 0.4)):
        random = np.random.default_rng(seed)
        signs = random.random((1500, 6)) < random.uniform(0.1, 0.5, 6)
        cases = random.random(len(signs)) < 0.02 * np.exp(signs @ random.uniform(0, 1.3, 6))
        model = List(label=True, alert_budget=budget, **options)
        # As a gain, since a plain budget leaves out rules that may not beat the base rate.
        flagged = model.fit(signs, cases, gain=1.0 * cases).predict(signs)
        ratios.append(cases[flagged].sum() / naive.best_catch(signs, cases, budget))
    assert 0.75 < min(ratios) <= max(ratios) <= 1
    assert np.mean(ratios) > 0.93


def test_a_high_recall_takes_each_sign_as_a_rule():
    signs, hurt = with_signs(0)
    flagged = List(min_recall=0.87).fit(signs, hurt).predict(signs)
    assert np.mean(flagged == signs[:, :6].any(axis=1)) > 0.9


def test_a_recall_out_of_reach_gives_a_policy_that_is_of_use():
    signs, hurt = with_signs(0)
    model = List(min_recall=0.99).fit(signs, hurt)
    assert "cannot be met without flagging nearly every row" in model.rules_.notes[0]
    assert model.forecast_.recall_interval[0] > model.forecast_.flagged + 0.1


@both
def test_with_no_signal_only_flagging_every_row_meets_a_recall(Model):
    model = Model(min_recall=0.9).fit(X, np.random.default_rng(1).permutation(y))
    assert model.predict(X).all()
    assert model.forecast_.recall == 1
    assert "only by flagging every row" in " ".join(model.rules_.notes)


def test_a_common_class_is_cleared_at_a_high_precision():
    model = List(label=False, min_precision=0.97).fit(*with_signs(0))
    signs, hurt = with_signs(1, 40_000)
    cleared = ~model.predict(signs)
    assert cleared.mean() > 0.45
    assert hurt[cleared].mean() < 0.03


@pytest.mark.parametrize("label", [None, True])
def test_a_list_with_class_costs_flags_the_rows_that_pay(label):
    model = List(label=label, class_weight={True: 30}, max_rules=5).fit(X, y)
    worth = 30 * CHANCES - (1 - CHANCES)
    assert worth @ model.predict(NEW) > 0.95 * worth[worth > 0].sum() > worth.sum()
    assert not model.model_.decisions[-1]


def test_a_gain_heeds_the_amounts():
    model, best = fitted(List, gain=True), np.maximum(gain_of(NEW, CHANCES), 0).mean()
    assert truths(model)["gain"] > 0.85 * best
    assert truths(model)["gain"] > truths(fitted(Set, gain=True))["gain"] > 0
    assert fitted(List, gain=True, alert_budget=0.03).predict(X).mean() <= 0.03


@both
@pytest.mark.parametrize(
    ("aim", "words", "flags"),
    [
        ({"min_precision": 0.9, "label": True}, "The nearest choice flags", False),
        ({"min_recall": 0.9, "alert_budget": 0.1}, "This model is the nearest: it flags", True),
    ],
)
def test_an_aim_that_cannot_be_met_names_the_nearest_point(Model, aim, words, flags):
    model = fitted(Model, **aim)
    assert "cannot be met" in model.rules_.notes[0]
    assert words in model.rules_.notes[0]
    assert model.predict(X).any() == flags


@both
def test_where_every_flag_loses_nothing_is_flagged(Model):
    model = Model().fit(X, y, gain=y - 2.0)
    assert not model.predict(X).any()
    assert "gain more than it loses" in model.rules_.notes[0]


def test_noise_gives_no_policy():
    model = List(alert_budget=0.1).fit(X, np.random.default_rng(1).permutation(y))
    assert not model.predict(X).any()
    assert "shuffled" in model.rules_.notes[0]


def test_a_policy_adds_up():
    model = fitted(List, alert_budget=0.1)
    whole, parts = model.forecast_, [rule.forecast for rule in model.rules_]
    assert whole.flagged == pytest.approx(sum(one.coverage for one in parts))
    assert whole.recall * y.mean() == pytest.approx(
        sum(one.coverage * one.precision for one in parts)
    )
    assert model.model_.default[1] == pytest.approx(whole.unflagged_rate, rel=0.03)


@both
def test_a_policy_is_saved_whole_and_leads_with_its_flags(Model):
    model = fitted(Model, gain=True, alert_budget=0.1).model_
    assert loads(dumps(model).encode()) == model
    assert json.loads(dumps(model))["forecast"]["recall"] == model.forecast.recall
    text, path = str(model), model.describe_path()
    assert text.index("recall") < text.index("gain per row") < text.index("accuracy")
    assert "accuracy" not in path
    assert "Flagged against caught" in path
    recalls = [point.recall for point in model.trade_off]
    assert len(recalls) > 3
    assert recalls == sorted(recalls)


def test_a_default_set_that_passes_over_a_rare_class_says_what_to_do():
    model = Set().fit(X[["c", "d"]], y)
    assert not model.predict(X[["c", "d"]]).any()
    assert "flags no row as true" in model.rules_.notes[0]
    assert "alert_budget" in model.rules_.notes[0]
    assert (model.forecast_.recall, model.forecast_.precision) == (0, None)
    balanced = Set().fit(X, X.a + NEW.a[: len(X)] > 1)
    assert not balanced.rules_.notes
    assert not balanced.forecast_.leading


@both
@pytest.mark.parametrize("costs", [None, "balanced"])
def test_every_class_is_forecast(Model, costs):
    def classes(X, seed):
        noise = np.random.default_rng(seed).gumbel(size=(len(X), 3))
        return np.argmax(np.c_[4 * X.a, 3 * X.b + (X.c > 0.5), 3 * X.d - 1] * 1.5 + noise, axis=1)

    model, truth = Model(class_weight=costs).fit(X, classes(X, 1)), classes(NEW, 2)
    for model in (model, model.smaller(4)):  # noqa: B020
        predicted, stated = model.predict(NEW), model.forecast_
        area = roc_auc_score(truth, model.predict_proba(NEW), multi_class="ovr")
        assert stated.auc == pytest.approx(area, abs=0.02)
        for one in stated.by_class:
            own, claimed = truth == one.label, predicted == one.label
            assert one.recall == pytest.approx(claimed[own].mean(), abs=0.07)
            assert one.precision == (
                pytest.approx(own[claimed].mean(), abs=0.07) if claimed.any() else None
            )


BOOKS = {
    "text": "a > 0.8 AND b > 0.6",
    "arithmetic": "a * 10 > 8 AND b > 0.6",
    "model": rc.read_rules("if a > 0.8 and b > 0.6 then true otherwise false"),
    "flags": "old",
}


@pytest.mark.parametrize("book", BOOKS)
def test_a_policy_adds_to_a_rule_book_within_one_budget(book):
    past, new = (rows.assign(old=(rows.a > 0.8) & (rows.b > 0.6)) for rows in (X, NEW))
    model = List(alert_budget=0.15).fit(past, y, baseline=BOOKS[book])
    flagged = model.predict(new)
    assert flagged[new.old].all()
    assert 0.14 < model.predict(past).mean() <= 0.15
    assert np.mean(new.c[flagged & ~new.old] < 0.1) > 0.9
    assert model.forecast_.recall == pytest.approx(CHANCES @ flagged / CHANCES.sum(), abs=0.06)
    assert loads(dumps(model.model_).encode()) == model.model_


def test_a_baseline_keeps_its_exemptions_and_may_leave_no_room():
    book = "if e < 0.5 then false if a > 0.8 then true otherwise false"
    assert not List(alert_budget=0.2).fit(X, y, baseline=book).predict(X)[X.e < 0.5].any()
    full = List(alert_budget=0.05).fit(X, y, baseline=book)
    assert len(full.rules_) == 2
    assert "leaves nothing of alert_budget=0.05" in full.rules_.notes[0]


def test_a_policy_improves_on_a_score():
    def score(X):
        return (X.d + 2 * (X.a > 0.8) * (X.b > 0.6)).rename("score")

    rest = X[["c", "e"]]
    model = List(alert_budget=0.15).fit(rest, y, baseline=score(X))
    assert (
        model.rules_ == List(alert_budget=0.15).fit(rest.join(score(X)), y, baseline="score").rules_
    )
    flagged = model.predict(NEW.join(score(NEW)))
    assert CHANCES @ flagged > 1.15 * CHANCES[score(NEW) > score(NEW).quantile(0.85)].sum()


def test_a_rare_label_alone_gets_its_rule():
    random = np.random.default_rng(0)
    X = random.random((20_000, 6)).round(3)
    y = random.random(len(X)) < np.where((X[:, 0] > 0.9) & (X[:, 1] > 0.85), 0.045, 0.0003)
    for rules in (List(label=True).fit(X, y).rules_, rc.find_rules(X, y, label=True)):
        assert rules[0].lift > 20


def test_a_found_rule_grows_until_it_is_precise_enough():
    random = np.random.default_rng(0)
    signs = random.random((4000, 8)) < 0.13
    hurt = random.random(len(signs)) < 0.008 + signs[:, :5] @ [0.25, 0.2, 0.05, 0.05, 0.05]
    rules = rc.find_rules(signs, hurt, label=False, min_precision=0.98, max_conditions=5)
    assert rules[0].forecast.interval[0] >= 0.98
    assert rules[0].train.coverage > 0.4


@pytest.mark.parametrize("most", [None, 6])
def test_a_policy_lists_categories(most):
    random = np.random.default_rng(0)
    shops = random.integers(400, size=20_000)
    X = pd.DataFrame({"shop": [f"s{one}" for one in shops], "a": random.random(len(shops))})
    y = random.random(len(X)) < np.where(shops < 32, 0.3, 0.01)
    model = List(alert_budget=0.08, max_total_conditions=most).fit(X, y)
    assert model.predict(X).mean() <= 0.08
    assert np.mean(model.predict(X)[shops < 32]) > (0.65 if most else 0.85)
    assert sum(rule.size for rule in model.rules_) <= (most or 99)


@both
def test_in_time_a_recall_is_judged_on_the_wider_interval(Model):
    dated = X.assign(day=np.arange(len(X)))
    drifting = y | (X.e > 0.97) & (dated.day % 2500 < 1250)
    model = Model(min_recall=0.5, time="day").fit(dated, drifting)
    low, high = model.forecast_.recall_interval
    assert low >= 0.5
    plain = Model(min_recall=0.5, time=False).fit(X, drifting).forecast_
    assert np.ptp(model.forecast_.precision_interval) > np.ptp(plain.precision_interval)
    assert high > low + 0.05


@pytest.mark.parametrize(
    "options", [{"correction": "none"}, {"correction": "bound"}, {"guided": False}]
)
def test_the_other_options_keep_the_budget(options):
    assert 0.03 < List(alert_budget=0.1, **options).fit(X, y).predict(X).mean() <= 0.1


def test_the_limits_on_size_hold():
    rules = (
        List(alert_budget=0.2, max_rules=2, max_conditions=2, min_coverage=0.06).fit(X, y).rules_
    )
    assert len(rules) == 2
    assert max(len(rule.conditions) for rule in rules) <= 2
    assert min(rule.train.coverage for rule in rules) >= 0.06


@pytest.mark.parametrize(
    ("options", "given", "cause"),
    [
        ({"min_recall": 1}, {}, "min_recall must be below 1"),
        ({}, {"gain": [1.0, 2.0]}, "gain has 2 rows"),
        ({}, {"gain": np.where(y, np.nan, 1)}, "gain"),
        ({}, {"gain": "e"}, "not a name"),
        ({}, {"baseline": "a"}, "needs an aim"),
        ({"alert_budget": 0.1}, {"baseline": "score"}, "no column"),
        ({"alert_budget": 0.1}, {"baseline": [0.5, 0.2]}, "baseline has 2 rows"),
        ({"alert_budget": 0.1, "ignore": ["a"]}, {"baseline": "a > 0.9"}, "cannot be ignored"),
    ],
)
def test_bad_input_is_named(options, given, cause):
    with pytest.raises(rc.InputError, match=cause):
        List(**options).fit(X, y, **given)


def test_a_base_rate_that_swings_keeps_no_rule_from_a_baseline():
    draw, days = np.random.default_rng(0), np.arange(4000) // 20
    X = {name: draw.integers(0, 100, 4000) for name in ("known", "new")}
    level = np.where((days // 50) % 2, 1.0, 0.08)
    y = draw.random(4000) < level * np.where((X["known"] > 97) | (X["new"] > 95), 0.6, 0.08)
    X["date"] = np.datetime64("2024-01-01") + days
    policy = rc.RuleListClassifier(alert_budget=0.07).fit(X, y, baseline="known > 97")
    assert policy.model_.dependence.time_column == "date"
    assert "new >" in str(policy.rules_[1])


def test_a_gain_that_may_be_a_loss_is_named():
    figures = {"flagged": 0.1, "recall": 0.3, "recall_interval": (0.2, 0.4), "gain": 2.0}
    limits = Limits(4, gainful=True)
    assert "may lose" in unmet(limits, Flags(**figures, gain_interval=(-1.0, 5.0)))[0]
    assert unmet(limits, Flags(**figures, gain_interval=(1.0, 3.0))) == ()


def test_a_set_too_coarse_for_its_budget_gives_way_to_one_that_flags():
    draw = np.random.default_rng(0)
    X = {name: draw.normal(size=3000) for name in "abc"}
    y = draw.random(3000) < np.where(X["a"] > 1, 0.5, 0.08) + 0.04 * (X["b"] > 0)
    model = rc.RuleSetClassifier(alert_budget=0.1).fit(X, y)
    assert model.forecast_.recall >= 0.8 * max(step.forecast.recall for step in model.path_)
    assert 0 < model.predict(X).mean() <= 0.1
