import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import rulecast as rc
from rulecast.rules.storage import dumps, load, loads, save
from tests.upkeep.cases import KINDS, fitted, loans, newer

DRIFT = {"debt": 0, "senior": 4}  # One cause goes, and another comes.
BOOK = "if debt > 16 then bad\nif age <= 25 then bad\notherwise good"
POINTS = (
    "if debt > 16 then bad, weight 30\nif age <= 25 then bad, weight 30\ndefault good 20, bad 0"
)


def wording(rule):
    return " and ".join(map(str, rule.conditions))


def refreshed(model, *data, **options):
    """Whatever comes of a refresh can be saved, printed and read back."""
    new = rc.refresh(model, *data, **options)
    assert str(loads(dumps(new.model_).encode())) == str(new.model_)
    assert len(rc.read_rules(str(new.model_)).rules) == len(new.rules_)
    record = json.loads(json.dumps(new.changes_.to_dict()))
    assert record["kept"] + record["reweighted"] + record["added"] == len(new.rules_)
    assert all(one.reason in str(new.changes_) for one in new.changes_.rules)
    return new


@pytest.mark.parametrize("kind", KINDS)
def test_with_no_drift_the_model_stays_as_it_is(kind):
    new = refreshed(fitted(kind), *newer(kind))
    assert new.model_ == fitted(kind).model_
    assert "nothing changes" in str(new.changes_)


@pytest.mark.parametrize("kind", KINDS)
def test_after_drift_it_does_as_a_new_fit_does_and_forecasts_that(kind):
    old, data, test = fitted(kind), newer(kind, **DRIFT), newer(kind, seed=2, count=40_000, **DRIFT)
    before, new = dumps(old.model_), refreshed(old, *data)
    stale, fresh = old.score(*test), KINDS[kind]().fit(*data).score(*test)
    assert new.score(*test) - stale >= 0.9 * (fresh - stale) > 0.05
    assert new.forecast_.value == pytest.approx(new.score(*test), abs=0.02)
    assert any("years" in wording(one.rule) for one in new.changes_.added)
    assert any("debt" in wording(one.rule) for one in new.changes_.rules if one.action != "kept")
    assert all(str(one.rule) == str(old.rules_[one.old - 1]) for one in new.changes_.kept)
    assert not rc.audit(new, *newer(kind, seed=3, **DRIFT)).alarm
    assert dumps(old.model_) == before


@pytest.mark.parametrize("kind", KINDS)
def test_a_pinned_rule_stays_word_for_word(kind):
    old, data = fitted(kind), newer(kind, **DRIFT)
    doomed = next(one for one in rc.refresh(old, *data).changes_.rules if one.action != "kept")
    new = refreshed(old, *data, pin=doomed.old)
    assert str(old.rules_[doomed.old - 1]) in map(str, new.rules_)
    assert "Pinned. " in new.changes_.rules[doomed.old - 1].reason


@pytest.mark.parametrize("kind", ["set", "number"])
def test_a_season_moves_the_default_and_no_rule(kind):
    X, y = newer(kind, level=1)
    new = refreshed(fitted(kind), X, y)
    assert list(map(str, new.rules_)) == list(map(str, fitted(kind).rules_))
    predicted = new.predict(X) if kind == "number" else new.predict_proba(X)[:, 0]
    assert predicted.mean() == pytest.approx((y if kind == "number" else y == "bad").mean(), 0.01)


@pytest.mark.parametrize("text", [BOOK, POINTS])
@pytest.mark.parametrize("measured", [True, False])
def test_a_person_s_rules_are_refreshed(text, measured):
    book = rc.measure(rc.read_rules(text), *loans()) if measured else rc.read_rules(text)
    new = refreshed(book, *loans(seed=1, debt=0, senior=4, young=5))
    assert [wording(one.rule) for one in new.changes_.retired] == ["debt > 16"]
    assert "age <= 25" in map(wording, new.rules_)
    assert new.score(*loans(seed=2, debt=0, senior=4, young=5)) > 0.86
    assert text == BOOK or all(rule.weight % 1 == 0 for rule in new.rules_)


@pytest.mark.parametrize(
    "learner", [rc.RuleSetClassifier, rc.RuleListClassifier, rc.ScorecardClassifier]
)
@pytest.mark.parametrize(
    "limits", [{"max_rules": 2}, {"alert_budget": 0.2}, {"min_recall": 0.6}, {"min_precision": 0.6}]
)
def test_limits_and_aims_still_hold(learner, limits):
    new = refreshed(learner(**limits).fit(*loans()), *loans(seed=1, **DRIFT))
    X, y = loans(40_000, seed=2, **DRIFT)
    flagged, cases = new.predict(X) == "bad", y == "bad"
    assert len(new.rules_) <= limits.get("max_rules", 99)
    assert flagged.mean() <= limits.get("alert_budget", 1) + 0.01
    assert flagged[cases].mean() >= limits.get("min_recall", 0.3)
    assert cases[flagged].mean() >= limits.get("min_precision", 0.5)
    assert any("years" in wording(rule) for rule in new.rules_)


def test_arrays_three_classes_and_a_new_category():
    def table(seed, homes):
        X, y = loans(seed=seed)
        X["home"] = np.random.default_rng(seed).choice(homes, len(X))
        return X, y.where(X.home != "boat", "bad").where(X.years > 2, "late")

    for learner in (rc.RuleSetClassifier, rc.RuleListClassifier):
        old, (X, y) = learner().fit(*table(0, ["own", "rent"])), table(1, ["own", "rent", "boat"])
        boats = X[(X.home == "boat") & (X.years > 2)]
        assert (refreshed(old, X, y).predict(boats) == "bad").mean() > 0.95
    (X, y), (later, z) = loans(), loans(seed=1, **DRIFT)
    old = rc.RuleSetClassifier(ignore=[1]).fit(X.to_numpy()[:, :3].astype(int), y == "bad")
    new = refreshed(old, later.to_numpy()[:, :3].astype(int), z == "bad")
    assert {part.column.name for rule in new.rules_ for part in rule.conditions} <= {"x0", "x2"}
    assert new.predict([[0, 50, 19], [19, 50, 0]]).tolist() == [True, False]


@pytest.mark.parametrize("kind", ["set", "list --label bad"])
def test_the_command_uses_the_model_s_own_columns(kind, rulecast):
    for name, (X, y) in {"old": loans(), "new": loans(seed=1, **DRIFT)}.items():
        own = {"w": 1 + X.age % 3, "who": X.index // 2, "won": np.where(y == "bad", 3, -2)}
        X.assign(
            y=y, day=pd.Timestamp("2024-01-01") + pd.to_timedelta(X.index // 20, "D"), **own
        ).to_csv(f"{name}.csv", index=False)
    rulecast(
        f"fit old.csv -t y --model {kind} --weight w --groups who --gain won --time day -o old.json"
    )
    ran = rulecast("refresh old.json new.csv -o new.json")
    assert (ran.status, "retired" in ran.out, "years" in ran.out) == (0, True, True)
    model = load("new.json")
    assert (model.weights_column, model.gain_column, model.target) == ("w", "won", "y")
    assert (model.dependence.groups_column, model.dependence.time_column) == ("who", "day")
    assert model.forecast.gain > 0
    assert not json.loads(rulecast("refresh new.json new.csv --json").out)["changed"]
    save(replace(model, gain_column=None), "nameless.json")
    for line, cause in {
        "old.json new.csv -o old.json": "also an input",
        "old.json new.csv --pin 99": "cannot pin 99",
        "nameless.json new.csv": "give gain",
    }.items():
        assert cause in rulecast(f"refresh {line}").err


def test_too_few_rows_change_nothing_and_none_labelled_is_an_error():
    X, y = loans(20, seed=1, **DRIFT)
    assert rc.refresh(fitted("set"), X, y).model_ == fitted("set").model_
    with pytest.raises(rc.InputError, match="needs labels"):
        rc.refresh(fitted("set"), X)
    with pytest.raises(rc.InputError, match="colour is no setting"):
        rc.refresh(fitted("set"), X, y, colour=1)


def test_a_policy_swaps_no_sound_rule_for_a_near_copy():
    X = pd.read_csv(Path(__file__).parents[2] / "examples" / "payments.csv.gz")
    y, month = X.pop("outcome"), X["date"].str[:7]
    old = rc.RuleListClassifier(alert_budget=0.05).fit(X[month < "2024"], y[month < "2024"])
    changes = refreshed(old, X[month == "2024-07"], y[month == "2024-07"]).changes_
    for cause in "electronics", "abroad":
        assert any(cause in wording(one.rule) for one in changes.kept)
    assert any("wallet" in wording(one.rule) for one in changes.added)


def test_a_budget_is_restored_though_no_alarm_rings():
    def table(seed, shifts):
        draw, days = np.random.default_rng(seed), np.arange(8000) // 40
        debt = draw.normal(np.repeat(shifts, 2000))
        bad = draw.random(8000) < 1 / (1 + np.exp(2 - 1.5 * debt))
        return {"debt": debt, "date": np.datetime64("2024-01-01") + days}, bad

    old = rc.RuleListClassifier(alert_budget=0.1).fit(*table(0, [-0.25, 0.25] * 2))
    X, y = table(1, [0.35] * 4)
    assert old.predict(X).mean() > 0.12
    new = refreshed(old, X, y)
    assert not new.changes_.audit.alarm
    assert 0.08 < new.predict(X).mean() <= 0.1
    assert "alert budget" in str(new.changes_)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("most_rows", [3000, 4000])
def test_a_model_with_a_derived_column(kind, most_rows, monkeypatch):
    monkeypatch.setattr("rulecast.refreshing.refresh.MOST_ROWS", most_rows)
    old = KINDS[kind]().set_params(derived={"youth": "78 - age"}, ignore=["age"])
    old.fit(*loans(number=kind == "number"))
    new = refreshed(old, *newer(kind, **DRIFT))
    assert any("youth" in wording(one) for one in new.rules_)
    assert any("years" in wording(one.rule) for one in new.changes_.added)


def test_a_book_with_a_formula():
    book = rc.read_rules("if debt / age > 0.6 then bad\notherwise good", *loans())
    new = refreshed(book, *loans(**DRIFT), pin=1)
    assert "debt / age > 0.6" in map(wording, new.rules_)
    assert any("years" in wording(one.rule) for one in new.changes_.added)


def frauds(seed, column):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(random.random((150_000, 3)), columns=list("abc"))
    return frame.assign(fraud=random.random(len(frame)) < np.where(frame[column] > 0.98, 0.1, 5e-4))


@pytest.mark.parametrize("source", ["frame", "file"])
@pytest.mark.parametrize("aim", [None, 0.025])
def test_a_large_table_s_plan_sees_every_rare_case(source, aim, monkeypatch, tmp_path):
    """A plain sample would hold about ten cases."""
    monkeypatch.setattr("rulecast.refreshing.refresh.MOST_ROWS", 4000)
    before, frame = frauds(0, "a"), frauds(1, "b")
    old = rc.RuleListClassifier(alert_budget=aim) if aim else rc.RuleSetClassifier()
    old.fit(before.drop(columns="fraud"), before.fraud)
    frame.to_parquet(path := tmp_path / "frauds.parquet")
    new = refreshed(old, frame if source == "frame" else path, "fraud")
    chances = new.predict_proba(frame)[:, 1]
    assert chances.mean() == pytest.approx(frame.fraud.mean(), rel=0.08)
    assert chances[frame.b > 0.98].mean() == pytest.approx(0.1, rel=0.25)
    assert not new.model_.weighted
