"""Codes that are stored as numbers."""

import numpy as np
import pandas as pd
import pytest

import rulecast as rc


def table(name, rows=3000):
    random = np.random.default_rng(0)
    code = random.integers(100, size=rows)
    X = pd.DataFrame({name: 10_000 + code, "x": random.normal(size=rows)})
    return X, (random.random(100) < 0.3)[code]


@pytest.mark.parametrize("name", ["zip", "PostCode", "merchant_code"])
@pytest.mark.parametrize("dtype", [int, float])
def test_codes_are_learned_as_a_list(name, dtype, tmp_path):
    X, y = table(name)
    rc.RuleListClassifier().fit(X.astype({name: dtype}), y).save(tmp_path / "model.json")
    model = rc.load(tmp_path / "model.json")
    assert len(model.rules_) == 1
    assert model.score(X, y) == model.score(X.astype(float), y) == 1
    assert "looks like codes" in " ".join(model.rules_.notes)


@pytest.mark.parametrize(
    ("name", "rows", "options"),
    [
        ("income", 3000, {}),
        ("zip", 500, {}),
        ("zip", 3000, {"keep": ["zip"]}),
        ("zip", 3000, {"monotone": {"zip": 1}}),
        ("zip", 3000, {"derived": {"area": "zip / 100"}}),
    ],
)
def test_other_numbers_stay_numbers(name, rows, options):
    model = rc.RuleSetClassifier(max_rules=1, **options).fit(*table(name, rows)).model_
    assert model.columns[0].kind == "integer"
