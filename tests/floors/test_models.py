"""The floor as a user meets it: on fitted rules, in files, after edits, and as a limit."""

import json
import math
import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import rulecast as rc
from benchmarks.floor import simulated, simulation, true_precision
from benchmarks.forecast import LEARNERS, learn
from rulecast.cli import app
from rulecast.errors import InputError
from rulecast.report.page import render
from rulecast.rules.captions import floor_blocks
from rulecast.rules.conditions import Threshold
from tests.floors import naive

X, Y = simulated(900, 2.5, np.random.default_rng(0))


def floors_of(rules):
    return [rule.guaranteed_precision for rule in rules]


def plain(rule):
    def condition(one):
        if isinstance(one, Threshold):
            return one.column.name, one.operator, one.value, one.missing
        return one.column.name, "not in" if one.negated else "in", one.categories, one.missing

    return list(map(condition, rule.conditions)), rule.label


def run(*words):
    return CliRunner().invoke(app, list(map(str, words)))


@pytest.mark.parametrize("learner", LEARNERS)
def test_fitted_floors_match_the_reference_and_pay_for_columns_left_out(learner):
    wider = X.assign(row=np.arange(len(X)), late=Y)
    rules = learn(learner, wider, Y, max_rules=3, ignore=["late"])[0]
    rows = wider.astype(object).where(wider.notna(), None).to_dict("records")
    pairs = list(map(plain, rules))
    expected = [
        naive.floor(rows, Y, pair, pairs[:index] if learner == "list" else None)
        for index, pair in enumerate(pairs)
    ]
    assert len(expected) == 3
    assert floors_of(rules) == pytest.approx(expected, abs=5e-4)


def test_no_floor_lies_above_an_exact_truth():
    found = pd.DataFrame(simulation(400, 4))
    assert found.groupby(["table", "learner"]).ngroups >= 8
    assert found["gap"].min() > 0 > found["plain gap"].min()


def test_the_exact_truth_is_that_of_many_new_rows():
    new, labels = simulated(200_000, 2.5, np.random.default_rng(1))
    first, second = rc.RuleListClassifier(max_rules=2).fit(X, Y).rules_
    seen = np.mean(labels[second.covers(new) & ~first.covers(new)] == second.label)
    assert true_precision(second, [first], 2.5) == pytest.approx(seen, abs=0.01)


@pytest.mark.parametrize("learner", LEARNERS)
@pytest.mark.parametrize(
    ("given", "word"),
    [
        ({"sample_weight": 1 + Y}, "weights"),
        ({"sample_weight": np.arange(len(Y)) % 9 > 0}, "weights"),
        ({"groups": np.arange(len(Y)) // 2}, "groups"),
    ],
)
def test_rows_that_are_no_independent_draws_get_a_reason(learner, given, word):
    if learner == "find_rules":
        rules = rc.find_rules(X, Y, **given)
    else:
        estimator = rc.RuleSetClassifier() if learner == "set" else rc.RuleListClassifier()
        rules = estimator.fit(X, Y, **given).rules_
        assert word in render(estimator.model_, None).partition("no proven floor.")[2][:80]
    assert set(floors_of(rules)) == {None}
    assert all(word in rule.why_no_floor for rule in rules)
    with pytest.raises(InputError, match=word):
        rc.find_rules(X, Y, min_precision=0.5, guaranteed=True, **given)


def test_equal_weights_lone_groups_and_class_costs_leave_a_floor():
    model = rc.RuleSetClassifier(class_weight={1: 3}, max_rules=3)
    rules = model.fit(X, Y, np.full(len(Y), 2.0), np.arange(len(Y))).rules_
    assert 0.3 < min(floors_of(rules)) <= max(floors_of(rules)) < 1


@pytest.mark.parametrize("learner", ["set", "list"])
def test_floors_last_through_a_file_and_a_cut(learner, tmp_path):
    rules, model = learn(learner, X, Y)
    model.save(tmp_path / "model.json")
    assert None not in floors_of(rules)
    assert floors_of(rc.load(tmp_path / "model.json").rules_) == floors_of(rules)
    cut = floors_of(model.smaller(max_rules=2).rules_)
    assert cut
    assert None not in cut
    assert cut == floors_of(rc.load(tmp_path / "model.json").smaller(max_rules=2).rules_)
    if learner == "set":  # A step has rules of its own. In a set, a rule's floor is its alone.
        floors = {rule.conditions: rule.guaranteed_precision for rule in rules}
        members = [rule for step in model.path_ for rule in step.members]
        shared = [rule for rule in members if rule.conditions in floors]
        assert len(shared) > len(rules)
        assert floors_of(shared) == [floors[rule.conditions] for rule in shared]


@pytest.mark.parametrize(("learner", "kept"), [("set", [0, 2]), ("list", [0])])
def test_an_edit_keeps_only_the_floors_that_still_hold(learner, kept):
    rules, model = learn(learner, X, Y, max_rules=3)
    text = str(rules).replace("\n2. if ", "\n2. if x6 > 0.5 and ")
    edited = rc.read_rules(text, X, Y, like=model)
    expected = [one if at in kept else None for at, one in enumerate(floors_of(rules))]
    assert floors_of(edited.rules) == expected
    assert "no proven floor for rule" in edited.describe_floors()


def test_a_new_code_for_missing_ends_the_floors_of_the_rules_on_its_column():
    rules, model = learn("set", X, Y, max_rules=6)
    edited = rc.read_rules(f'{rules}\nmissing x0 ("0.5")', like=model)
    uses = [any(one.column.name == "x0" for one in rule.conditions) for rule in rules]
    assert [floor is None for floor in floors_of(edited.rules)] == uses
    assert set(uses) == {True, False}


@pytest.mark.parametrize("learner", ["list", "find_rules"])
def test_min_precision_can_be_judged_on_the_floor(learner):
    usual = learn(learner, X, Y, 1, min_precision=0.6)[0]
    proven = learn(learner, X, Y, 1, min_precision=0.6, guaranteed=True)[0]
    assert min(floors_of(usual)) < 0.6 <= min(floors_of(proven))
    assert "floor" in str(proven)


def test_a_floor_out_of_reach_is_named_and_a_lone_option_is_refused():
    found = rc.find_rules(X, Y, min_precision=0.99, guaranteed=True)
    assert not found
    assert "its floor is" in found.notes[0]
    with pytest.raises(InputError, match="needs min_precision"):
        rc.find_rules(X, Y, guaranteed=True)


def test_a_printed_floor_is_rounded_down():
    rule = replace(rc.find_rules(X, Y)[0], guaranteed_precision=0.87699)
    assert floor_blocks([rule])[0].columns == {"floor": ["87.6%"]}


def test_the_commands_show_floors(tmp_path):
    data, path, page = (tmp_path / name for name in ("rows.csv", "model.json", "report.html"))
    X.assign(y=Y).to_csv(data, index=False)
    run("fit", data, "-t", "y", "--max-rules", 3, "-o", path, "--report", page)
    floors = floors_of(rc.load(path).rules_)
    shown = [f"{math.floor(1000 * one) / 10:.1f}%" for one in floors]
    assert re.findall(r"\| +(\S+%)$", run("bound", path).output, re.MULTILINE) == shown
    assert all(f">{cell}<" in page.read_text("utf-8") for cell in shown)
    for command in ("bound", "show"):
        rules = json.loads(run(command, path, "--json").output)["rules"]
        assert [rule["guaranteed_precision"] for rule in rules] == floors
    found = run("find", data, "-t", "y", "--min-precision", 0.6, "--guaranteed", "--json")
    assert min(rule["guaranteed_precision"] for rule in json.loads(found.output)["rules"]) >= 0.6
    assert "takes no --confidence" in str(run("bound", path, "--confidence", 0.99).exception)
    assert "give --target" in str(run("bound", data).exception)
