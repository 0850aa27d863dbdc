import json

import duckdb
import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
import sqlglot

import rulecast as rc
from rulecast.rules.storage import dumps, loads
from rulecast.sql.dialects import DIALECTS
from rulecast.sql.query import to_sql
from rulecast.table import files
from rulecast.table.frames import as_table
from tests.books import formulas
from tests.cli.conftest import rulecast  # noqa: F401

pytestmark = pytest.mark.filterwarnings("ignore:The probabilities are not measured")

BOOK = """
-- Personal loans: decline rules
LET surplus = income - expenses - amount / term

CASE
  WHEN amount / NULLIF(income, 0) > 0.4 THEN 'bad'   -- affordability
  WHEN debt > 2 * income
       AND home <> 'owner'
       THEN 'bad'
  WHEN term = 60 AND (
         surplus < 12 * 150
      OR CAST(debt AS DOUBLE) / amount BETWEEN 1 AND 3
  ) THEN 'bad'
  WHEN term NOT IN (36, 60) AND applied - opened < 90 THEN 'bad'
  ELSE 'good'
END AS decision
"""


def loans(rows=3000):
    draw = np.random.default_rng(0)
    opened = pd.Timestamp("2023-01-01") + pd.to_timedelta(draw.integers(0, 300, rows), "D")
    X = pd.DataFrame(
        {
            "amount": draw.integers(1, 30, rows) * 1000,
            "income": draw.integers(0, 90, rows) * 1000,
            "expenses": draw.integers(5, 40, rows) * 1000,
            "debt": np.where(draw.random(rows) < 0.05, np.nan, draw.integers(0, 90, rows) * 1000),
            "term": draw.choice([24, 36, 60], rows),
            "home": draw.choice(["owner", "rent"], rows),
            "opened": opened,
            "applied": opened + pd.to_timedelta(draw.integers(0, 400, rows), "D"),
        }
    )
    risk = np.where(X.amount > 0.4 * X.income, 0.8, 0.05)
    return X, np.where(draw.random(rows) < risk, "bad", "good")


def fired(model, X):
    return model.fired(as_table(X, model.used_columns, model.named)).tolist()


@pytest.mark.parametrize("seed", range(8))
def test_every_route_computes_formulas_to_the_bit(seed, tmp_path):
    model, table, flags = formulas.book(seed)
    assert loads(dumps(model).encode()) == model
    assert rc.read_rules(str(model), like=model) == model
    assert fired(model, table) == flags
    assert fired(model, table.take(list(range(120)) * 5)) == flags * 5
    assert model.rules[0].covers(table).tolist() == [row[0] for row in flags]
    pq.write_table(table, tmp_path / "in.parquet")
    rc.score(model, tmp_path / "in.parquet", tmp_path / "out.parquet", keep=[], rules=True)
    assert pd.read_parquet(tmp_path / "out.parquet").iloc[:, 3:].to_numpy().tolist() == flags


def test_a_rule_book_decides_as_its_sql_does():
    X, y = loans()
    model = rc.read_rules(BOOK, X, y)
    case = BOOK[BOOK.index("CASE") :].replace("surplus", "(income - expenses - amount / term)")
    rows = duckdb.from_df(X).project("* REPLACE (opened::DATE AS opened, applied::DATE AS applied)")
    truth = [one for (one,) in rows.project(case).fetchall()]
    assert rc.from_model(model).predict(X).tolist() == truth
    assert [" and ".join(map(str, rule.conditions)) for rule in model.rules] == [
        "amount / income > 0.4",
        "debt > 2 * income and home is not owner",
        "term = 60 and surplus < 1800",
        "term = 60 and debt / amount >= 1 and debt / amount <= 3",
        "term not in (36, 60) and applied - opened < 90",
    ]
    assert f"divides by 0, or overflows, in {(X.income == 0).sum()} rows" in model.notes[-1]
    assert rc.from_model(rc.read_rules(str(model), X)).predict(X).tolist() == truth


@pytest.mark.parametrize("dialect", DIALECTS)
def test_each_dialect_is_written(dialect):
    sqlglot.parse_one(to_sql(rc.read_rules(BOOK, loans(50)[0]), dialect=dialect), dialect)


@pytest.mark.parametrize(
    ("written", "printed"),
    [
        ("a>b", "a > b"),
        ("a+1<=b*2", "a + 1 <= b * 2"),
        ("a -1 > 2", "a - 1 > 2"),
        ("5 < -a", "-1 * a > 5"),
        ("a - (b - c) > 1 / 4", "a - (b - c) > 0.25"),
        ("((a + b) / c > 1 or missing)", "((a + b) / c > 1 or missing)"),
        ("0 < a / b <= 1", "0 < a / b <= 1"),
        ("a < b < c", "b > a and b < c"),
        ("a is 60", "a = 60"),
        ("a != 60", "a <> 60"),
        ("a in (60, 36)", "a in (36, 60)"),
        ("job = cook", "job is cook"),
        ("a / b is not missing", "a / b is not missing"),
    ],
)
def test_text_reads_back_with_no_table(written, printed):
    model = rc.read_rules(f"if {written} then bad, weight 1 default bad -1, good 0")
    assert str(model.rules[0]) == f"if {printed} then bad, weight 1"
    assert rc.read_rules(str(model)).rules[0].phrases() == model.rules[0].phrases()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("amount / 0 > 1", "line 1: the formula divides by zero"),
        ("term > 1\n AND amount / incom > 1", "line 2, column 6: .*did you mean 'income'"),
        ("amount + home > 1", "'home' holds categories"),
        ("opened * 2 > 1", "a date cannot be multiplied"),
        ("opened > amount", "subtract one date from another"),
        ("amount % 2 = 1", "cannot use amount % 2"),
        ("COALESCE(debt, 0) > 1", "cannot use COALESCE"),
        ("amount + 'a' > 1", "arithmetic takes columns and numbers"),
        ("amount * 1e200 > 1", "a constant in a formula"),
        (f"amount * {10**400} > 1", "line 1"),
        ("if debt-income > 1 then bad", "spaces around the minus"),
        ("LET debt = amount / 2\ndebt > 1", "there is a column 'debt' already"),
        ("let x = x + 1\nif x > 1 then bad", "no column 'x'"),
        pytest.param(f"if {' + '.join(['debt'] * 5000)} > 1 then bad", "limit of 50", id="long"),
    ],
)
def test_an_error_names_the_cause(text, message):
    with pytest.raises(rc.InputError, match=message):
        rc.read_rules(text, loans(50)[0], label="bad")


def test_a_new_formula_loses_its_rules_figures():
    X, y = loans()
    model = rc.measure(rc.read_rules("let r = amount / income\nif r > 1 then bad", X, y), X, y)
    edited = rc.read_rules(str(model).replace("= amount", "= debt"), like=model)
    assert model.rules[0].forecast
    assert not edited.rules[0].forecast


@pytest.mark.parametrize(
    "formula",
    [
        "__import__('os')",
        {"sign": "**", "left": "amount", "right": 2},
        {"sign": "/", "left": "amount", "right": 0},
        {"sign": "/", "left": "amount", "right": "home"},
        {"sign": "/", "left": "amount", "right": "amount / income"},
        {"sign": "/", "left": 1, "right": 2},
    ],
)
def test_a_damaged_formula_is_refused(formula):
    file = json.loads(dumps(rc.read_rules("amount / income > 1", loans(50)[0])))
    file["derived"][0]["formula"] = formula
    with pytest.raises(rc.InputError):
        loads(json.dumps(file).encode())


@pytest.mark.parametrize("learner", [rc.RuleSetClassifier, rc.RuleListClassifier])
def test_a_fit_takes_derived_columns(learner, tmp_path):
    X, y = loans()
    X = X.assign(income=X.income.mask(X.index % 50 == 0, -999))
    options = {"ignore": ["amount"], "missing": [-999], "monotone": {"load": -1}}
    model = learner(derived={"load": "amount/income", "left": "income-debt"}, **options).fit(X, y)
    assert model.rules_[0].conditions[0].column.name == "load"
    assert list(model.feature_names_in_) == list(X)
    assert model.score(X, y) > 0.85
    model.save(tmp_path / "model.json")
    loaded = rc.load(tmp_path / "model.json")
    assert (loaded.model_, loaded.derived) == (model.model_, model.derived)
    assert rc.read_rules(str(model.rules_), like=model) == model.model_
    for form in (loaded, rc.from_model(rc.read_rules(str(model.rules_)))):
        assert (form.predict(X) == model.predict(X)).all()
    queried = duckdb.from_df(X).query("data", model.to_sql()).df()
    assert (queried.prediction == model.predict(X)).all()
    audited = rc.audit(model, X, y)
    assert [one.covered for one in audited.rules] == [rule.train.rows for rule in model.rules_]
    rc.write_report(model, tmp_path / "report.html", X, y)
    assert "load = amount / income" in (tmp_path / "report.html").read_text()


def test_found_rules_carry_their_formulas():
    X, y = loans()
    found = rc.find_rules(X.iloc[:, :2].to_numpy(), y, "bad", derived={"load": "x0 / x1"})
    assert "let load = x0 / x1" in str(found)
    rows = X.iloc[:, :2].to_numpy()
    assert rc.audit(found, rows, y).rules[0].covered == found[0].covers(rows).sum()
    assert found[0].covers(rows).sum() == found[0].train.rows


def test_a_file_that_stays_on_disk_gives_the_same_model(rulecast, monkeypatch):  # noqa: F811
    X, y = loans()
    X.assign(y=y).to_parquet("loans.parquet")
    command = "fit loans.parquet -t y --derive load=amount/income --ignore amount -o model.json"
    held = rulecast(command)
    assert "if load" in held.out
    monkeypatch.setattr(files, "LAZY_CELLS", 0)
    assert rulecast(command) == held
    rows = json.loads(rulecast("explain model.json loans.parquet --json").out)
    assert any(row["values"].get("load") for row in rows)
    assert "no column 'wage'" in rulecast("find loans.parquet -t y --derive a=debt/wage").err
    assert "cannot read 'log(debt)'" in rulecast("fit loans.parquet -t y --derive a=log(debt)").err
    found = rulecast("find loans.parquet -t y --derive load=amount/income --json").out
    assert json.loads(found)["derived"][0]["formula"]["right"] == "income"
    assert "NAME=EXPRESSION" in rulecast("fit loans.parquet -t y --derive debt/income").err
