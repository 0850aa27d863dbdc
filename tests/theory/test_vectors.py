"""Every figure of vectors.json, which holds exact fractions and its own conventions."""

import json
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest

from rulecast.theory import Conjunctions, ErrorMatrix

CASES = json.loads(Path(__file__).with_name("vectors.json").read_text("utf-8"))["vectors"]
BLOCKS = {"total": "all", "I": "misses", "II": "false_alarms"}


def impurity(a, b):
    return a * b / np.maximum(a + b, 1)


# The vectors use the raw criteria: unsigned, and with no tie-breaking by p - n.
RAW = {
    "accuracy": "accuracy",
    "laplace": lambda p, n, P, N: (p + 1) / (p + n + 2),
    "precision": lambda p, n, P, N: p / np.maximum(p + n, 1),
    "wracc": lambda p, n, P, N: p * N - n * P,
    "gini": lambda p, n, P, N: np.round(-impurity(p, n) - impurity(P - p, N - n), 12),
}
each_case = pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])


def matrix_of(case):
    return ErrorMatrix([list(map(int, row)) for row in case["errors"]], case.get("y"))


@each_case
def test_structure(case):
    family = matrix_of(case)
    assert family.error_counts.tolist() == case["m"]
    assert family.upper_connectivity.tolist() == case["u"]
    assert family.inferiority.tolist() == case["q"]
    if "y" in case:
        assert (family.forbidding & family.positive).sum(axis=1).tolist() == case["q_I"]
    if "X" in case:
        rules = Conjunctions(case["X"], case["y"], case["signs"])
        assert np.array_equal(rules.to_matrix().errors, family.errors)


@each_case
def test_figures(case):
    families = [matrix_of(case)]
    if "X" in case:
        families.append(Conjunctions(case["X"], case["y"], case["signs"]))
    eps, criterion = float(Fraction(case["eps"])), RAW[case["criterion"]]
    for family in families:
        for block in BLOCKS.keys() & case.keys():
            bound = family.bounds(case["l"], BLOCKS[block])
            exact = family.exact(case["l"], BLOCKS[block], criterion=criterion)
            worst = family.exact(case["l"], BLOCKS[block], criterion=criterion, ties="worst")
            found = {
                "Q": exact.probability(eps),
                "CCV": exact.ccv,
                "EOF": exact.expected_overfitting,
                "Q_worst": worst.probability(eps),
                "EOF_worst": worst.expected_overfitting,
                "bound_Q": bound.weight(eps),
                "thesis_EOF": bound.eof_formula,
                "bound_EOF_pos": bound.deviations.values.clip(0) @ bound.deviations.weights,
                "bound_EOF_top": bound.expected_overfitting,
                "bound_CCV": bound.test_rates.values @ bound.test_rates.weights,
                "eps_median": bound.epsilon(0.5),
            }
            wanted = {name: float(Fraction(value)) for name, value in case[block].items()}
            assert found == pytest.approx(wanted, abs=1e-10)
            assert bound.weight(-1) == pytest.approx(float(Fraction(case["sum_P"])), abs=1e-10)
            assert bound.probability(eps) == pytest.approx(min(1, wanted["bound_Q"]), abs=1e-10)
