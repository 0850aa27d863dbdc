"""Kinds of input that users bring, each through the command line."""

import json
import shlex
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from rulecast.rules.storage import load

ROWS = 400
KINDS = pytest.mark.parametrize("kind", ["set", "list"])


@pytest.fixture
def table():
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"a": random.normal(size=ROWS), "b": random.normal(size=ROWS)})
    return frame.assign(y=np.where(frame["a"] > 0, "bad", "good"))


@pytest.fixture
def noisy(table):
    noise = np.random.default_rng(1).normal(size=ROWS)
    return table.assign(y=np.where(table["a"] + table["b"] + noise > 1, "bad", "good"))


@pytest.fixture
def fit(rulecast):
    def fit(frame, options="", data="data.csv"):
        if frame is not None:
            frame.to_csv(data, index=False)
        ran = rulecast(f"fit {data} -t y -o model.json {options}")
        assert ran.status == 0, ran.err
        return load("model.json"), ran.out

    return fit


@pytest.fixture
def predict(rulecast):
    def predict(frame=None, data="data.csv", model="model.json"):
        if frame is not None:
            frame.to_csv(data := "new.csv", index=False)
        ran = rulecast(f"predict {model} {data} --bare --json")
        assert ran.status == 0, ran.err
        return [row["prediction"] for row in json.loads(ran.out)]

    return predict


@pytest.fixture
def predict_in_sql(rulecast):
    def predict(data):
        with duckdb.connect() as connection:
            connection.sql(f"CREATE TABLE data AS FROM '{data}'")
            found = connection.sql(rulecast("sql model.json").out).project("prediction")
            return [label for (label,) in found.fetchall()]

    return predict


def labelled(bad, **columns):
    return pd.DataFrame(columns).assign(y=np.where(bad, "bad", "good"))


def used(model):
    return {part.column.name for rule in model.rules for part in rule.conditions}


@KINDS
def test_shuffled_labels_give_no_rule(fit, table, kind):
    shuffled = table.assign(y=np.random.default_rng(1).permutation(table["y"]))
    model, printed = fit(shuffled, f"--model {kind}")
    assert model.rules == ()
    assert f"bad {(table['y'] == 'bad').mean():.1%}" in printed
    assert "shuffled" in printed


@pytest.mark.parametrize("command", ["find", "fit --model list"])
def test_an_empty_result_names_the_constraint(rulecast, noisy, command):
    noisy.to_csv("data.csv", index=False)
    line = f"{command} data.csv -t y --label bad --min-precision 0.999 --json"
    found = json.loads(rulecast(line).out)
    assert found["rules"] == []
    assert "precision" in " ".join(found["notes"])


@KINDS
def test_one_threshold_is_one_short_rule(fit, table, kind):
    (rule,) = fit(table, f"--model {kind}")[0].rules
    (condition,) = rule.conditions
    assert (condition.column.name, condition.value) == ("a", 0)


@KINDS
def test_the_label_is_a_missing_value(fit, table, kind):
    gone = table["b"] > 0.5
    assert (
        "if a is missing then bad"
        in fit(labelled(gone, a=table["a"].mask(gone)), f"--model {kind}")[1]
    )


@pytest.mark.parametrize(
    "values",
    [
        np.array([1, 2, 3, 4]),
        np.float32(0.1) + np.arange(4, dtype=np.float32) * np.spacing(np.float32(0.1)),
        2**53 + np.arange(4),
        np.array([-np.inf, 1e308, np.inf, np.inf]),
        np.array([-np.inf, -np.inf, -1e308, np.inf]),
    ],
    ids=["on the threshold", "float32", "above 2^53", "inf", "-inf"],
)
def test_every_form_covers_the_same_rows(rulecast, fit, predict, predict_in_sql, values):
    labels = ["good", "good", "bad", "bad"] * 50
    pq.write_table(pa.table({"a": np.tile(values, 50), "y": labels}), "data.parquet")
    Path("rules.txt").write_text(fit(None, data="data.parquet")[1], encoding="utf-8")
    rulecast("rules rules.txt -o text.json")
    assert predict(data="data.parquet") == labels
    assert predict(data="data.parquet", model="text.json") == labels
    assert predict_in_sql("data.parquet") == labels


def test_nan_and_null_predict_alike(fit, predict):
    numbers = np.arange(ROWS) % 20
    fit(labelled(numbers < 8, n=pd.Series(numbers, dtype="Int64").mask(numbers < 3)))
    for cells in ([None, 5, 15], [None, 5.0, 15.0], [np.nan, 5.0, 15.0]):
        pq.write_table(pa.table({"n": cells}), "new.parquet")
        assert predict(data="new.parquet") == ["bad", "bad", "good"]


@pytest.mark.parametrize(
    ("values", "conditions"),
    [
        (["yes", "no", "no"], "owner is yes"),
        (["council", "private", "none"], "owner is council"),
        ([True, False, False], "owner is true"),
        (["2024-01-01", "2024-01-02", "2024-01-03"], "owner <= 2024-01-01"),
    ],
)
def test_columns_are_printed_in_their_own_terms(fit, values, conditions):
    frame = labelled([True, False, False] * 80, owner=values * 80)
    assert f"if {conditions} then bad" in fit(frame, "--model list --label bad")[1]


@pytest.mark.parametrize("name", ["net income", 'it\'s "x"', "R&D <b>", "select", "доход 收入"])
def test_odd_column_names(rulecast, fit, predict, predict_in_sql, table, name):
    frame, labels = table.rename(columns={"a": name}), list(table["y"])
    model, printed = fit(frame)
    Path("rules.txt").write_text(printed, encoding="utf-8")
    rulecast("rules rules.txt -o text.json")
    assert used(model) == {name}
    assert predict() == predict(model="text.json") == predict_in_sql("data.csv") == labels
    assert rulecast("explain model.json data.csv").status == 0
    assert rulecast("audit model.json data.csv").status == 0
    assert name not in used(fit(frame, f"--ignore {shlex.quote(name)}")[0])


def test_columns_are_matched_by_name(rulecast, fit, predict, noisy):
    fit(noisy)
    assert predict(noisy.assign(extra="x")[["extra", "b", "a"]]) == predict()
    noisy.drop(columns="b").to_csv("new.csv", index=False)
    ran = rulecast("predict model.json new.csv")
    assert (ran.status, ran.out) == (1, "")
    assert "no column 'b'" in ran.err


def test_an_unseen_category(rulecast, fit, predict, predict_in_sql):
    frame = labelled([True, False, False] * 80, job=["clerk", "cook", "nurse"] * 80)
    fit(frame, "--model list --label bad")
    new = pd.DataFrame({"job": ["pilot", "clerk", "diver"]})
    assert predict(new) == predict_in_sql("new.csv") == ["good", "bad", "good"]
    assert "unseen in training in 2 rows" in rulecast("predict model.json new.csv").err
    assert "unseen in training in 2 rows" in rulecast("audit model.json new.csv").out


@pytest.mark.parametrize("measured", ["", "--like model.json"])
def test_rules_made_without_data_call_no_category_unseen(rulecast, measured):
    Path("rules.sql").write_text("job = 'clerk'")
    Path("new.csv").write_text("job\nclerk\ncook\n")
    rulecast("rules rules.sql -o model.json")
    assert rulecast(f"rules rules.sql {measured} -o own.json").status == 0
    for command in ("predict", "audit", "explain"):
        ran = rulecast(f"{command} own.json new.csv")
        assert ran.status == 0
        assert "unseen" not in ran.out + ran.err


@pytest.mark.parametrize("ids", [range(ROWS), [f"C{row:04}" for row in range(ROWS)]])
def test_an_id_in_a_sorted_file_is_left_out(fit, noisy, ids):
    frame = noisy.sort_values("y").assign(row=ids)
    model, printed = fit(frame)
    assert "row" not in used(model)
    assert "'row' looks like" in printed
    assert "left out" not in fit(frame, "--keep row")[1]


def test_a_leak_is_named(fit, noisy):
    notes = fit(noisy.assign(written_off=noisy["y"] == "bad"))[0].notes
    assert any("'written_off'" in note and "leak" in note for note in notes)


def test_groups_stay_on_one_side(fit, table):
    customers = table.head(40).assign(y=["bad", "good"] * 20, customer=range(40))
    repeated = pd.concat([customers] * 10)
    # Each customer can be learned by heart.
    assert fit(repeated, "--ignore customer --no-groups")[0].rules
    assert not fit(repeated, "--groups customer")[0].rules


@KINDS
def test_odd_shapes(fit, predict, table, kind):
    for frame in (table[["a", "y"]], table.assign(constant=1, empty=None)):
        assert used(fit(frame, f"--model {kind}")[0]) == {"a"}
    lone = table.assign(y=["rare", *table["y"][1:]])
    assert fit(lone, f"--model {kind}")[0].classes == ("bad", "good", "rare")
    assert predict()[1:] == list(table["y"][1:])


@KINDS
def test_300_classes(fit, predict, kind):
    codes, options = np.arange(1500) % 300, f"--model {kind} --task classes --max-rules 1"
    model, _ = fit(pd.DataFrame({"a": codes, "y": codes}), options)
    assert (len(model.classes), len(model.rules), len(predict())) == (300, 1, 1500)


@pytest.mark.parametrize(
    "command", ["fit --task classes", "find", "neighbors", "bound --label bad --features a"]
)
@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda frame: frame.assign(y="bad"), "one class"),
        (lambda frame: frame.head(0), "no rows"),
        (lambda frame: frame.assign(y=frame["y"].shift()), "'y' is missing in 1 of"),
        (lambda frame: frame.assign(y=frame["b"]), "continuous"),
    ],
)
def test_a_target_that_cannot_be_learned(rulecast, table, command, change, cause):
    if (command, cause) == ("find", "continuous"):  # Without a label, it would find segments.
        command, cause = "find --label 1", "--label is for classes"
    change(table).to_csv("data.csv", index=False)
    ran = rulecast(f"{command} data.csv -t y")
    assert (ran.status, ran.err.count("\n")) == (1, 1)
    assert cause in ran.err


@KINDS
def test_weights_and_costs(fit, predict, noisy, kind):
    bad, flagged = noisy["y"] == "bad", []
    frame = noisy.assign(w=np.where(bad, 6, 1))
    for options in ("--ignore w", "--weight w", "--ignore w --class-cost bad=6"):
        model, _ = fit(frame, f"--model {kind} {options}")
        flagged.append(predict().count("bad"))
    assert min(flagged[1:]) > 1.2 * flagged[0]
    first = model.rules[0]
    assert first.train.precision == pytest.approx(
        (noisy["y"][first.covers(noisy)] == first.label).mean()
    )


@pytest.mark.parametrize(
    ("option", "limit", "measure"),
    [
        ("--max-rules", 1, len),
        ("--max-conditions", 1, lambda rules: max(len(rule.conditions) for rule in rules)),
        ("--max-total-conditions", 2, lambda rules: sum(len(rule.conditions) for rule in rules)),
        ("--min-coverage", -0.4, lambda rules: -min(rule.train.coverage for rule in rules)),
    ],
)
@KINDS
def test_a_limit_holds_and_has_an_effect(fit, noisy, kind, option, limit, measure):
    free, _ = fit(noisy, f"--model {kind}")
    held, _ = fit(noisy, f"--model {kind} {option} {abs(limit)}")
    assert measure(held.rules) <= limit < measure(free.rules)


def test_an_own_rule_on_an_absent_column(rulecast, table):
    table.to_csv("data.csv", index=False)
    Path("rules.txt").write_text("if a > 0 then bad\nif b > 0 and age > 3 then bad\n")
    ran = rulecast("rules rules.txt --data data.csv -t y")
    assert ran.status == 1
    assert "rules.txt: line 2, column 14: the table has no column 'age'" in ran.err


@KINDS
def test_a_row_gets_the_same_answer_alone_or_in_any_order(fit, predict, noisy, kind):
    fit(noisy, f"--model {kind}")
    answers = predict()
    assert predict(noisy[::-1]) == answers[::-1]
    for row in (answers.index("bad"), answers.index("good")):
        assert predict(noisy.iloc[[row]]) == [answers[row]]


def test_neighbors_with_ties_and_repeated_rows(rulecast, noisy):
    frame = pd.concat([noisy.head(60).round()] * 2)
    frame.to_csv("data.csv", index=False)
    frame.sample(frac=1, random_state=0)[["y", "b", "a"]].to_csv("other.csv", index=False)
    first, second = (
        json.loads(rulecast(f"neighbors {name}.csv -t y --max-k 5 --json").out)
        for name in ("data", "other")
    )
    assert first["error"] == pytest.approx(second["error"])
    assert "repeat" in rulecast("neighbors data.csv -t y --max-k 5").out
