"""An audit of a whole model: its figures, the rows outside its rules, and how its rows depend."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import rulecast as rc
from rulecast.counting import grouping
from rulecast.counting.batch import Batch
from rulecast.counting.counts import ALL, ClassCounts
from rulecast.rules.storage import dumps, loads
from tests.upkeep.cases import KINDS, fitted, loans, newer

BOOK = "if debt > 16 then bad\nif age <= 25 then bad\notherwise good"


@pytest.mark.parametrize("kind", KINDS)
def test_a_collapse_outside_the_rules_is_seen_and_its_segment_named(kind, tmp_path):
    steady = rc.audit(fitted(kind), *newer(kind))
    assert (steady.alarm, steady.tested, steady.segment) == (False, True, None)
    X, y = newer(kind, senior=6)
    X.assign(y=y).to_csv(tmp_path / "new.csv", index=False)
    for found in (rc.audit(fitted(kind), X, y), rc.audit(fitted(kind), tmp_path / "new.csv")):
        assert found.figures[-1].alarm
        assert "years > 16" in str(found.segment)
        assert found.segment.observed > found.segment.expected
        assert f"Worst new segment: {found.segment}." in str(found)
        assert json.loads(json.dumps(found.to_dict()))["segment"]["rows"] == found.segment.rows


def test_a_measured_book_is_tested_on_the_rows_that_it_leaves():
    book = rc.measure(rc.read_rules(BOOK), *loans())
    X, y = loans(seed=1, senior=6)
    found, left = rc.audit(book, X, y), (X.debt <= 16) & (X.age > 25)
    assert (found.rest.verdict, found.rest.covered) == ("degraded", left.sum())
    assert found.rest.precision == pytest.approx((y[left] == "good").mean())
    assert "Degraded: the rows that no rule covers." in str(found)
    assert found.segment.local
    assert "years > 16" in str(found.segment)


def test_a_policy_s_figures_are_counted_and_its_flags_need_no_labels():
    policy, (X, y) = fitted("policy"), loans(seed=1)
    flagged = policy.predict(X) == "bad"
    assert {one.key: one.value for one in rc.audit(policy, X, y).figures} == pytest.approx(
        {
            "recall": flagged[y == "bad"].mean(),
            "precision": (y[flagged] == "bad").mean(),
            "flagged": flagged.mean(),
            "accuracy": (policy.predict(X) == y).mean(),
        }
    )
    assert rc.audit(policy, X).headline == "Coverage holds"
    assert "Coverage shifted: share flagged" in str(rc.audit(policy, X.assign(debt=X.debt + 4)))


@pytest.mark.parametrize("kind", KINDS)
def test_a_hard_season_is_told_from_a_rule_that_stopped_working(kind):
    X, y = newer(kind, level=1.0)
    season = rc.audit(fitted(kind), X, y)
    assert "level moved" in season.verdicts
    assert "degraded" not in season.verdicts
    assert season.levels[0].verdict == "moved"
    assert season.levels[0].value == pytest.approx((y if kind == "number" else y == "bad").mean())
    assert "degraded" in rc.audit(fitted(kind), *newer(kind, debt=0)).verdicts


def test_an_item_of_negative_points_fails_by_rising():
    text = "if debt > 16 then 2 points\nif age > 25 then -2 points\n"
    text += "predict bad from 0 points, otherwise good"
    card, (X, y) = rc.measure(rc.read_rules(text), *loans()), loans(seed=1)
    for label, verdict in (("bad", "degraded"), ("good", "holds")):
        assert rc.audit(card, X, y.mask(X.age > 60, label)).rules[1].verdict == verdict


def test_lift_is_over_the_new_base_rate():
    book, (X, y) = rc.measure(rc.read_rules(BOOK), *loans()), loans(seed=1, level=1)
    expected = (y[X.debt > 16] == "bad").mean() / (y == "bad").mean()
    assert rc.audit(book, X, y).rules[0].lift == pytest.approx(expected)


@pytest.mark.parametrize("kind", KINDS)
def test_too_few_rows_are_not_called_no_alarm(kind):
    found = rc.audit(fitted(kind), *newer(kind, count=20))
    assert (found.alarm, found.tested, found.headline) == (False, False, "Too few rows")
    assert "No alarm" not in str(found)


@pytest.mark.parametrize("kind", KINDS)
def test_a_model_s_own_weights_are_used(kind, tmp_path):
    def weighted(seed):
        X, y = newer(kind, seed=seed)
        return X.assign(y=y, w=np.where(y > 10 if kind == "number" else y == "good", 6.0, 1.0))

    old, new = weighted(0), weighted(1)
    model = KINDS[kind]().fit(old.drop(columns=["y", "w"]), old.y, sample_weight=old.w).model_
    model = loads(dumps(model).encode())
    own = rc.audit(model, old)
    assert [one.value for one in own.rules] == pytest.approx([r.train.value for r in model.rules])
    new.to_parquet(tmp_path / "new.parquet")
    assert str(rc.audit(model, tmp_path / "new.parquet")) == str(rc.audit(model, new))
    assert [one.alarm for one in (own, rc.audit(model, new))] == [False, False]
    assert rc.audit(model, new, sample_weight=False).alarm
    assert "have no weights w" in str(rc.audit(model, new.drop(columns="w")))
    new.assign(w=new.w - 2).to_parquet(tmp_path / "new.parquet")
    for data in (new.assign(w=np.nan), tmp_path / "new.parquet"):
        with pytest.raises(rc.InputError, match="none below 0"):
            rc.audit(model, data)


def customers(seed, count=100, size=20):
    draw = np.random.default_rng(seed)
    own = np.repeat(np.arange(count), size)
    debt = draw.integers(0, 20, count)[own]
    bad = draw.random(len(own)) < expit(3 * (debt > 12) - 1.5 + draw.normal(0, 2, count)[own])
    weights = draw.lognormal(0, 0.5, len(own)) * (1 + 2 * bad)
    table = {"debt": debt, "noise": draw.random(len(own)), "who": own, "w": weights}
    return pd.DataFrame(table | {"y": np.where(bad, "bad", "good")})


@pytest.mark.parametrize("options", [{"groups": "who"}, {"groups": "who", "weights": "w"}])
def test_the_evidence_gives_the_true_spread_of_a_share(options):
    model = rc.read_rules("if debt > 12 then bad\notherwise good")
    rates = [
        ClassCounts(model, Batch(customers(seed), "y", **options)).rate(ALL, 0).whole()
        for seed in range(150)
    ]
    stated = np.mean([one.variance / one.evidence for one in rates])
    assert 0.85 < stated / np.var([one.value for one in rates]) < 1.8


def test_a_model_s_own_groups_are_used(tmp_path, monkeypatch):
    old = customers(0, 300)
    model = rc.RuleSetClassifier().fit(old[["debt", "noise"]], old.y, groups=old.who).model_
    samples = [customers(seed, 25, 80) for seed in range(1, 21)]

    def alarms(change=lambda rows: rows, **options):
        plain = replace(model, calibrated=False)  # It needs no search for a segment.
        return sum(rc.audit(plain, change(rows), **options).alarm for rows in samples)

    assert alarms() <= 1 < alarms(groups=False)
    assert alarms(lambda rows: rows.drop(columns="who")[::4]) <= 2
    samples[0].to_csv(path := tmp_path / "new.csv", index=False)
    assert str(rc.audit(model, path)) == str(rc.audit(model, samples[0]))
    whole = ClassCounts(model, Batch(path)).rate(ALL, 0).whole()
    monkeypatch.setattr(grouping, "CLUSTERED_GROUPS", 30)
    thinned = ClassCounts(model, Batch(path)).rate(ALL, 0).whole()
    assert thinned.value == whole.value
    assert whole.evidence / 4 < thinned.evidence < 2 * whole.evidence


def test_a_model_s_own_time_gives_the_periods(tmp_path):
    def dated(seed, start):
        X, y = loans(7300, seed)
        return X.assign(day=np.datetime64(start) + np.arange(7300) // 20, y=y)

    old, new = dated(0, "2022-01-01"), dated(1, "2023-01-01")
    model = rc.RuleListClassifier(time="day").fit(old.drop(columns="y"), old.y)
    assert (len(rc.audit(model, new).periods), rc.audit(model, new).alarm) == (12, False)
    assert rc.audit(model, new, by=False).periods == ()
    new.loc[(new.day >= "2023-12-01") & (new.home == "rent"), "y"] = "bad"
    new.to_csv(tmp_path / "new.csv", index=False)
    for found in (rc.audit(model, new), rc.audit(model, tmp_path / "new.csv")):
        assert [one.name for one in found.failed_periods] == ["2023-12"]
        assert found.segment.periods == ("2023-12",)
        assert "home is" in str(found.segment)


def test_a_time_of_many_values_gives_no_periods():
    X, y = loans()
    X = X.assign(tick=np.arange(len(y)))
    assert rc.audit(rc.RuleSetClassifier(time="tick").fit(X, y), X, y).periods == ()
