import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from rulecast.rules.storage import load


@pytest.fixture(autouse=True)
def _loans(tmp_path):
    random = np.random.default_rng(1)
    table = pd.DataFrame(
        {"age": random.integers(18, 70, 400), "owner": random.choice(["yes", "no"], 400)}
    )
    table["bad"] = ((table["age"] <= 30) & (table["owner"] == "no")).astype(int)
    table = table.sort_values("bad").assign(row=range(400), w=2, customer=np.arange(400) % 90)
    table.to_csv(tmp_path / "loans.csv", index=False, sep=";")


def used(model):
    return {part.column.name for rule in model.rules for part in rule.conditions}


@pytest.mark.parametrize("kind", ["set", "list"])
def test_fit_saves_what_it_prints(rulecast, kind):
    fitted = rulecast(f"fit loans.csv -t bad --model {kind} --weight w --groups customer -o m.json")
    model = load("m.json")
    assert (fitted.status, model.kind, model.target, model.classes) == (0, kind, "bad", (0, 1))
    assert [column.name for column in model.columns] == ["age", "owner", "row"]
    assert used(model) == {"age", "owner"}
    assert "'row' looks like" in fitted.out
    assert rulecast("show m.json").out == fitted.out


def test_options_reach_the_learner(rulecast):
    rulecast(
        "fit loans.csv -t bad --keep row --ignore age --class-cost 1=3 --max-rules 1 -o m.json"
    )
    model = load("m.json")
    assert (used(model), len(model.rules)) == ({"row"}, 1)
    assert model.parameters["class_weight"] == [[1, 3]]


def test_show_saves_a_smaller_model(rulecast):
    loans = Path(__file__).parents[2] / "examples" / "loans.csv"
    Path("real.csv").write_bytes(loans.read_bytes())
    rulecast("fit real.csv -t status -o m.json")
    assert "this model" in rulecast("show m.json --path").out
    rulecast("show m.json --max-total-conditions 6 -o small.json")
    small, whole = load("small.json"), load("m.json")
    assert 0 < sum(len(rule.conditions) for rule in small.rules) <= 6
    assert len(small.rules) < len(whole.rules)


def test_find(rulecast):
    best = json.loads(rulecast("find loans.csv -t bad --label 1 --json").out)["rules"][0]
    assert (best["label"], best["train"]["precision"]) == (1, 1)
    assert best["text"] in " ".join(rulecast("find loans.csv -t bad --label 1").out.split())


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("fit nope.csv -t bad", "nope.csv: No such file"),
        ("fit loans.csv -t Bad", "did you mean 'bad'"),
        ("fit loans.csv -t w", "one class"),
        ("fit loans.csv -t row", "--task number"),
        ("fit loans.csv -t row --task classes", "continuous"),
        ("fit loans.csv -t bad -o loans.csv", "also an input"),
        ("fit loans.csv -t bad --ignore nope", "no column 'nope'"),
        ("fit loans.csv -t bad --class-cost 2=1", "no class '2'"),
        ("fit loans.csv -t bad --class-cost 2", "NAME=NUMBER"),
        ("fit loans.csv -t bad --monotone age=2", "+1"),
        ("fit loans.csv -t bad --model set --label 1", "--model list"),
        ("fit loans.csv -t bad --correction nope", "correction"),
        ("fit loans.csv -t bad --encoding nope", "unknown encoding"),
        ("find loans.csv -t bad --max-p-value 2", "max_p_value"),
        ("find loans.csv -t bad --beam-width 0", "beam_width"),
        ("show loans.csv", "not a model file"),
    ],
)
def test_bad_input_is_one_line(rulecast, line, cause):
    status, out, err = rulecast(line)
    assert (status, out, err.count("\n")) == (1, "", 1)
    assert cause in err


@pytest.mark.parametrize(
    ("options", "kind"),
    [
        ("--label 1", "list"),
        ("--gain w", "list"),
        ("--baseline age --alert-budget 0.2", "list"),
        ("--label 1 --alert-budget 0.2", "set"),
        ("--gain w --model set", "set"),
    ],
)
def test_the_options_choose_the_kind_of_model(rulecast, options, kind):
    assert rulecast(f"fit loans.csv -t bad {options}").out.startswith(f"# Rule {kind} for bad")
