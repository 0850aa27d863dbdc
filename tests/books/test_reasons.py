import io
import json

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
import sqlglot

import rulecast as rc
from rulecast.rules.flagging import flagged_classes
from rulecast.rules.reasons import BY_DEFAULT, plan_reasons
from rulecast.sql.query import to_sql
from rulecast.table.frames import as_table
from tests.books.test_derived import BOOK, loans
from tests.cli.conftest import rulecast  # noqa: F401
from tests.work import cases

pytestmark = pytest.mark.filterwarnings("ignore")

PEOPLE = {
    "income": [90, 20, None, 20, 90],
    "debt": [10, 10, 10, 70, 10],
    "job": ["clerk", "clerk", "clerk", "cook", "pilot"],
}


def reasons(text, **asked):
    model = rc.from_model(rc.read_rules(text, PEOPLE))
    return [list(row.reasons) for row in model.explain(PEOPLE, rc.Reasons(**asked))]


def test_a_set_names_the_condition_that_a_row_fails():
    text = """
        if income > 50 and debt <= 60 then good, weight 3
        if job is clerk then good, weight 2
        if debt > 2 * income then bad, weight 1
        default bad 0, good 0 costs bad 30"""
    assert reasons(text) == [
        [],
        ["income is at most 50"],
        ["income is missing"],
        ["income is at most 50", "job is cook", "debt is above 2 * income"],
        ["job is pilot"],
    ]
    assert reasons(text, top=1, wording={"income": "Pay"})[3] == ["Pay is at most 50"]


def test_rules_on_one_column_make_one_reason_and_add_up():
    text = """
        if job is cook then bad, weight 3
        if income < 50 then bad, weight 2
        if income >= 30 then bad, weight -1.5
        default bad 0, good 1"""
    assert reasons(text)[3] == ["income is below 50", "job is cook"]


def test_a_list_gives_its_deciding_rule_first_and_no_rule_that_could_not_decide():
    text = """
        if job is pilot then good
        if debt / income > 3 then bad
        if job is cook and 10 < debt <= 70 then bad
        if debt < 20 and income > 10 then good
        if income < 30 then bad
        otherwise bad"""
    assert reasons(text, label="bad") == [
        [],
        [],
        ["job is clerk", "income is missing"],
        [
            "debt / income is above 3",
            "job is cook, and debt is above 10 and at most 70",
            "job is cook",
        ],
        [],
    ]


def test_a_row_with_nothing_against_it_is_told_so():
    assert reasons("if debt > 0 then good, weight 1 default bad 5, good 0", label="bad")[0] == [
        BY_DEFAULT
    ]


def test_a_formula_that_has_no_value_says_why():
    text = "if debt / (income - 20) > 0 then good otherwise bad"
    assert reasons(text, label="bad")[1:3] == [
        ["debt / (income - 20) is not computable"],
        ["income is missing"],
    ]


def test_the_flagged_classes():
    X, y = loans(300)
    book = "amount > 9000 THEN 'refer'\namount > 5 THEN 'decline'\nELSE 'accept'"
    assert set(flagged_classes(rc.read_rules(book))) == {"refer", "decline"}
    clearing = rc.read_rules("amount < 9000 THEN 'good'\nELSE 'bad'", X, y)
    assert flagged_classes(rc.measure(clearing, X, y)) == ("bad",)
    assert flagged_classes(rc.measure(rc.read_rules("amount > 5 THEN 'bad'"), X, y)) == ("bad",)
    assert flagged_classes(rc.measure(rc.read_rules("amount > 5", X, y, label="good"), X, y)) == (
        "good",
    )


@pytest.mark.parametrize("seed", range(10))
def test_each_reason_is_true_of_its_row_and_files_agree(seed, tmp_path):
    model, table = cases.model(seed), cases.table(seed, rows=60)
    plan, read = plan_reasons(model, 3), as_table(table, model.used_columns)
    for at, (row, (label, _, _)) in enumerate(
        zip(table.to_pylist(), cases.expected(model, table), strict=True)
    ):
        causes = plan.causes_of(read.take(np.array([at])))
        assert bool(causes) == (label in plan.labels)
        assert all(cases.holds(test, row) for cause in causes for test in cause.when)
        assert len({cause.text for cause in causes}) == len(causes)
    pq.write_table(table, tmp_path / "in.parquet")
    rc.score(model, tmp_path / "in.parquet", tmp_path / "out.parquet", reasons=3)
    scored = pq.read_table(tmp_path / "out.parquet")
    for name, texts in plan.columns(read).items():
        assert scored[name].to_pylist() == texts.tolist()


def test_every_decline_under_costs_has_a_reason_by_every_command(rulecast):  # noqa: F811
    X, y = loans()
    X.assign(y=y).to_csv("loans.csv", index=False)
    rulecast("fit loans.csv -t y --class-cost bad=20 -o model.json")
    options = "--reasons 2 --wording 'income=Yearly income'"
    scored = pd.read_csv(io.StringIO(rulecast(f"predict model.json loans.csv {options}").out))
    assert (scored.reason_1.notna() == (scored.prediction == "bad")).all()
    assert BY_DEFAULT not in set(scored.reason_1)
    assert scored.reason_1.str.startswith("Yearly income is").any()
    rows = json.loads(rulecast(f"explain model.json loans.csv --json {options}").out)
    assert [row["reasons"] for row in rows] == [
        list(row.dropna()) for _, row in scored[["reason_1", "reason_2"]][:10].iterrows()
    ]
    assert "Yearly income is" in rulecast(f"sql model.json {options}").out
    for option, cause in [
        ("--reasons 99", "from 1 to 10"),
        ("--label ugly", "no class 'ugly'"),
        ("--wording incom=Pay", "did you mean 'income'"),
    ]:
        assert cause in rulecast(f"predict model.json loans.csv {option}").err


@pytest.mark.parametrize("dialect", ["bigquery", "oracle", "snowflake", "trino", "tsql"])
def test_other_dialects_are_written(dialect):
    sqlglot.parse_one(
        to_sql(rc.read_rules(BOOK, loans(50)[0]), dialect=dialect, reasons=2), dialect
    )


def test_a_number_has_no_reasons():
    with pytest.raises(rc.InputError, match="predicts a number"):
        to_sql(rc.read_rules("if a > 1 then +2 default 0"), reasons=2)
