import subprocess
import sys
import weakref
from dataclasses import replace

import numpy as np
import pytest

from rulecast.rules import coverage
from rulecast.rules.conditions import Threshold
from rulecast.rules.explanation import explain
from rulecast.rules.rule import Rule
from rulecast.rules.rule_set import RuleSet
from rulecast.table.frames import as_table
from rulecast.table.schema import Column
from tests.forms.examples import RULE_LIST, RULE_SET
from tests.work import cases

APPLICANT = {"age": 30, "net income": None, "job": "clerk", "owner": False, "opened": None}


def results(model, table):
    labels = [model.classes[code] for code in model.predict_codes(table)]
    parts = zip(labels, model.probabilities(table), model.fired(table), strict=True)
    return [(row, label, *shares, *fired) for row, (label, shares, fired) in enumerate(parts)]


@pytest.mark.parametrize("seed", range(20))
def test_scoring_matches_the_naive_scorer(seed):
    model, table = cases.model(seed, rules=seed), cases.table(seed)
    cases.assert_agrees(model, table, results(model, as_table(table, model.columns)))


@pytest.mark.parametrize("seed", range(20))
def test_a_few_rows_are_scored_as_many_are(seed):
    model = cases.model(seed, rules=5 * seed)
    table = as_table(cases.table(seed), model.columns)
    assert table.rows > coverage.STACKED_ROWS
    for function in (model.scores, model.fired):
        whole = function(table)
        for rows in (slice(0), slice(1), slice(1, 1 + coverage.STACKED_ROWS)):
            assert np.array_equal(function(table.take(rows)), whole[rows])


@pytest.mark.parametrize("dtype", [np.int64, np.uint64, np.float32])
def test_thresholds_on_one_column_each_stay_exact(dtype):
    column = Column("x0", "integer", 0)
    limits = (-(2**63) - 1, -1, 0.5, 2**53, 2**53 + 1, 2**63, 2**64)
    rules = tuple(Rule((Threshold(column, "<=", limit),), "a", 1.0) for limit in limits)
    model = RuleSet((column,), ("a", "b"), (0.0, 0.0), rules, (0.5, 0.5), 10)
    X = np.array([[0], [2**53 + 1], [2**53 + 2], [2**63 - 1]]).astype(dtype)
    expected = [rule.covers(X).tolist() for rule in rules]
    assert model.fired(as_table(X)).T.tolist() == expected


def test_what_is_remembered_of_a_model_goes_with_it():
    model = replace(RULE_LIST)
    remembered = weakref.ref(model.answers)
    assert remembered() is model.answers
    del model
    assert remembered() is None


def test_a_tie_goes_to_the_first_class_although_floats_would_differ():
    assert 0.1 + 0.2 > 0.3
    rules = (Rule((), "b", 0.1), Rule((), "b", 0.2))
    model = RuleSet((), ("a", "b"), (0.3, 0.0), rules, (0.5, 0.5), 10)
    table = as_table(np.zeros((1, 1)))
    assert model.predict_codes(table).tolist() == [0]
    assert model.probabilities(table).tolist() == [[0.5, 0.5]]


@pytest.mark.parametrize("kind", ["set", "list"])
def test_a_row_gets_the_same_bits_in_any_batch(kind):
    X = np.random.default_rng(0).random((2 * coverage.BLOCK_ROWS + 5, 4))
    X[::7, 1] = np.nan
    model = cases.model(0, rules=300, classes=tuple(range(26)), kind=kind)
    columns = tuple(Column(f"x{place}", "number", place) for place in range(4))
    rules = [
        replace(rule, conditions=(Threshold(columns[at % 4], "<=", at / 1000, at % 50 == 1),))
        for at, rule in enumerate(model.rules)
    ]
    model, table = replace(model, columns=columns, rules=tuple(rules)), as_table(X)
    for function in (model.probabilities, model.scores, model.predict_codes, model.fired):
        whole = function(table)
        for row in (0, 7, coverage.BLOCK_ROWS - 1, coverage.BLOCK_ROWS, len(X) - 1):
            assert np.array_equal(function(table.take(slice(row, row + 1)))[0], whole[row])


@pytest.mark.parametrize("seed", range(10))
def test_an_explanation_sums_to_the_score_and_gives_the_same_answer(seed):
    model, table = cases.model(seed), cases.table(seed, rows=60)
    explanation = explain(model, table)
    for index, (label, shares, fired) in enumerate(cases.expected(model, table)):
        row = explanation[index]
        assert (row.prediction, list(row.probabilities.values())) == (label, pytest.approx(shares))
        numbers = [part.number for part in row.parts if part.rule]
        assert numbers == [place + 1 for place, on in enumerate(fired) if on]
        for one, score in row.scores.items():
            assert sum(part.added.get(one, 0) for part in row.parts) == pytest.approx(score)
        added = sum(part.added[part.rule.label] for part in row.parts if part.rule)
        assert explanation.contributions[index].sum() == pytest.approx(added)
        assert str(row).startswith(f"Row {index}: ")


def test_an_explanation_shows_weights_forecasts_and_cells():
    text = str(explain(RULE_SET, [APPLICANT]))
    for piece in ("bad, with", "+1.204", "58% to 80%", "+3.204", '"net income" is missing'):
        assert piece in text
    assert "no rule holds" in str(explain(RULE_LIST, [APPLICANT | {"age": 70}]))
    assert "and 15 more rows" in str(explain(RULE_SET, [APPLICANT] * 25))


def test_using_a_model_imports_neither_numba_nor_scikit_learn():
    modules = "auditing.audit applying.lookup models.measuring applying.queries sql.query"
    code = "".join(f"import rulecast.{name};" for name in modules.split())
    code += "import sys; assert not {'numba', 'sklearn', 'pandas', 'pyspark'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
