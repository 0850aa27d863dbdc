"""Loans whose risk is known, and can be made to drift."""

from functools import cache

import numpy as np
import pandas as pd
from scipy.special import expit

import rulecast as rc

KINDS = {
    "set": rc.RuleSetClassifier,
    "list": rc.RuleListClassifier,
    "policy": lambda: rc.RuleListClassifier(label="bad", alert_budget=0.3),
    "card": rc.ScorecardClassifier,
    "number": rc.RuleSetRegressor,
}


def loans(count=4000, seed=0, debt=3.0, young=3.0, senior=0.0, level=0.0, number=False):
    """Each of `debt`, `young` and `senior` is what one segment adds to the log odds."""
    draw = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "debt": draw.integers(0, 20, count),
            "age": draw.integers(18, 78, count),
            "years": draw.integers(0, 20, count),
            "home": draw.choice(["own", "rent"], count),
        }
    )
    odds = level - 2 + debt * (X.debt > 16) + young * (X.age <= 25) + senior * (X.years > 16)
    if number:
        return X, (10 + odds + draw.normal(size=count)).rename("y")
    return X, pd.Series(np.where(draw.random(count) < expit(odds), "bad", "good"), name="y")


@cache
def fitted(kind):
    return KINDS[kind]().fit(*loans(number=kind == "number"))


def newer(kind, **changes):
    return loans(**{"seed": 1, "number": kind == "number"} | changes)
