"""Tables that are ten times a sample, which is made small here, and checks on all their rows."""

import numpy as np
import pandas as pd
import pytest

from rulecast.remote import drawing, storing
from rulecast.search import sample

ROWS = 40_000


def shrink(monkeypatch):
    monkeypatch.setattr(sample, "MOST_ROWS", 2000)
    monkeypatch.setattr(drawing, "PROBE_ROWS", 3000)
    monkeypatch.setattr(storing, "BLOCK_ROWS", 15_000)


def orders(rows=ROWS, seed=0):
    """A broad effect of `amount`, and a pocket of about 100 rows."""
    random = np.random.default_rng(seed)
    frame = pd.DataFrame({"amount": random.lognormal(4, 1, rows).round(2)})
    frame["age"] = np.where(random.random(rows) < 0.1, np.nan, random.random(rows) * 60)
    frame["shop"] = [f"s{one}" for one in random.integers(30, size=rows)]
    chances = np.where(pocket(frame), 0.97, np.where(frame.amount > 100, 0.6, 0.2))
    return frame.assign(status=np.where(random.random(rows) < chances, "bad", "good"))


def pocket(frame):
    return ((frame.shop == "s7") & (frame.age > 55)).to_numpy()


def has_pocket(rules, frame):
    inside, covers = pocket(frame), (rule.covers(frame) for rule in rules)
    return any((one & inside).sum() > 0.8 * (one | inside).sum() for one in covers)


def assert_same_flags(model, held, frame):
    """What a budget has to spare goes to rows that are all as likely, so any of them will do."""
    flags = [one.predict(frame) == "bad" for one in (model, held)]
    if not model.alert_budget:
        assert (flags[0] != flags[1]).mean() < 0.005
        return
    likely = pocket(frame) | (frame.amount > 100).to_numpy()
    for own in flags:
        assert (likely & ~own).mean() < 0.001
        assert own.mean() <= model.alert_budget


def assert_counted_on_all(rules, frame, y, weights=None, ordered=False):
    assert len(rules)
    weights = np.ones(len(frame)) if weights is None else np.asarray(weights)
    left = weights > 0
    for rule in rules:
        rows = rule.covers(frame) & left
        left &= ~(rows & ordered)
        classes = hasattr(rule, "label")
        mean = np.average((y == rule.label if classes else y)[rows], weights=weights[rows])
        assert rule.train.rows == rows.sum()
        assert rule.train.coverage == pytest.approx(weights[rows].sum() / weights.sum())
        assert (rule.train.precision if classes else rule.train.mean) == pytest.approx(mean)


def widths(rules, frame):
    """Of the interval of the broadest rule on `amount`, and of the pocket's."""
    found = []
    for wanted in ((frame.amount > 100).to_numpy(), pocket(frame)):
        rule = max(rules, key=lambda one: abs(np.corrcoef(one.covers(frame), wanted)[0, 1]))
        found.append(np.ptp(rule.forecast.interval))
    return found
