"""Tables that keep every case and few of the other rows, with weights that make up for it."""

import numpy as np
import pandas as pd
import pytest

import rulecast as rc
from rulecast.search import sample


def payments(rows, seed, strong=5.5):
    random = np.random.default_rng(seed)
    X = pd.DataFrame(random.random((rows, 4)), columns=list("abcd"))
    odds = -5 + strong * ((X.a > 0.9) & (X.b > 0.8)) + 4.5 * ((X.c > 0.9) & (X.d < 0.1)) + X.d
    chances = 1 / (1 + np.exp(-odds.to_numpy()))
    return X, random.random(rows) < chances, chances


def thinned(rows, seed, **options):
    X, y, _ = payments(rows, seed, **options)
    kept = y | (np.random.default_rng(seed + 500).random(rows) < 0.05)
    return X[kept], y[kept], np.where(y, 1, 20)[kept]


@pytest.mark.parametrize("aim", [{}, {"alert_budget": 0.03, "label": True}])
def test_the_intervals_of_a_list_s_rules_hold(aim):
    (new, _, chances), held = payments(200_000, 999), []
    for seed in range(25):
        left = np.ones(len(new), bool)
        for rule in rc.RuleListClassifier(**aim).fit(*thinned(20_000, seed)).rules_:
            own, (low, high) = rule.covers(new) & left, rule.forecast.interval
            held.append(low <= np.where(rule.label, chances, 1 - chances)[own].mean() <= high)
            left &= ~own
    assert len(held) > 25
    assert np.mean(held) > 0.82


def test_a_policy_on_all_rows_counts_every_case(monkeypatch):
    monkeypatch.setattr(sample, "MOST_ROWS", 4000)
    (new, _, chances), errors = payments(400_000, 999, strong=3), []
    for seed in range(6):
        model = rc.RuleListClassifier(alert_budget=0.03, label=True)
        forecast = model.fit(*thinned(150_000, seed, strong=3)).forecast_
        errors.append(forecast.recall - chances[model.predict(new)].sum() / chances.sum())
        assert np.ptp(forecast.recall_interval) < 0.05  # There are about 3,000 cases.
    assert abs(np.mean(errors)) < 0.015


def test_a_card_s_risks_hold():
    random, held = np.random.default_rng(0), []
    for _ in range(20):
        X = pd.DataFrame(random.random((20_000, 4)) < 0.2, columns=list("abcd")).astype(int)
        chances = 1 / (1 + np.exp(5.5 - 2 * X.sum(axis=1).to_numpy()))
        y = random.random(len(X)) < chances
        kept = y | (random.random(len(X)) < 0.05)
        card = rc.ScorecardClassifier().fit(X[kept], y[kept], np.where(y, 1, 20)[kept])
        risks = card.predict_proba(X)[:, 1]
        for band in card.model_.risks:
            if band.risk > 0.3 and (own := np.isclose(risks, band.risk)).any():
                held.append(band.interval[0] <= chances[own].mean() <= band.interval[1])
    assert len(held) > 25
    assert np.mean(held) > 0.8
