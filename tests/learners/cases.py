import numpy as np
import pandas as pd

import rulecast as rc

MODELS = [rc.RuleSetClassifier, rc.RuleListClassifier]
LEARNERS = ["set", "list", "find"]


def loans(rows=600, seed=0, shift=0.0):
    """A noisy table of mixed types."""
    random = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "income": np.where(random.random(rows) < 0.1, np.nan, random.lognormal(3, 0.5, rows)),
            "debt": random.normal(size=rows),
            "age": random.integers(18, 70, rows),
            "home": random.choice(["own", "rent", "parents", "other"], rows),
            "late": random.random(rows) < 0.25,
            "noise": random.normal(size=rows),
        }
    )
    odds = 1.4 * X.debt + 2 * X.late + 1.5 * ((X.home == "rent") & (X.age < 40)) - (X.income > 25)
    return X, np.where(odds + random.logistic(size=rows) > 1 + shift, "bad", "good")


def rules_of(learner, X, y, sample_weight=None, groups=None, **options):
    per_row = {"sample_weight": sample_weight, "groups": groups}
    if learner == "find":
        return rc.find_rules(X, y, **per_row, **options)
    return MODELS[LEARNERS.index(learner)](**options).fit(X, y, **per_row).rules_


def size(rules):
    return sum(len(rule.conditions) for rule in rules)


def columns_of(rules):
    return {part.column.name for rule in rules for part in rule.conditions}
