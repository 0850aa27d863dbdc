"""predict, explain, audit, sql and rules."""

import csv
import datetime as dt
import json
import os
from pathlib import Path

import duckdb
import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from rulecast.applying import queries
from rulecast.rules.storage import load, save
from tests.forms.examples import RULE_SET
from tests.work import cases
from tests.work.test_audit import MODEL, rows

NEW = """id,age,net income,job,owner,opened,note
007,30,,clerk,false,2024-01-01,=1+1
8,50,12.50,pilot,true,2024-06-01,"a,""b"" <r>"
,,,,,,
12345678901234567890,25,3,pilot,false,2023-01-01,<r><t>x</t></r>
"""
IDS = ["007", "8", None, "12345678901234567890"]
LABELS = ["bad", "good", "bad", "bad"]


@pytest.fixture(autouse=True)
def files(rulecast):
    save(RULE_SET, "model.json")
    Path("new.csv").write_text(NEW)


def read(path, delimiter=","):
    with open(path, newline="") as stream:
        return list(csv.reader(stream, delimiter=delimiter))


@pytest.mark.parametrize(("name", "delimiter"), [("out.csv", ","), ("out.tsv", "\t")])
def test_predict_carries_every_cell_through_in_order(rulecast, name, delimiter):
    ran = rulecast(f"predict model.json new.csv -o {name} --verbatim")
    written = read(name, delimiter)
    assert [row[:7] for row in written] == read("new.csv")
    assert written[0][7:] == ["prediction", "probability_bad", "probability_good"]
    assert [row[7] for row in written[1:]] == LABELS
    assert "job has a category unseen in training in 2 rows" in ran.err


def test_predict_to_parquet_types_only_what_loses_nothing(rulecast):
    ran = rulecast("predict model.json new.csv -o out.parquet --json")
    assert json.loads(ran.out) == {"output": "out.parquet", "rows": 4, "unseen": {"job": 2}}
    table = pq.read_table("out.parquet").to_pydict()
    assert (table["id"], table["age"], table["prediction"]) == (IDS, [30, 50, None, 25], LABELS)
    assert (table["net income"][1], table["opened"][0]) == (12.5, dt.date(2024, 1, 1))


def test_text_stays_text_in_a_workbook(rulecast):
    assert rulecast("predict model.json new.csv -o out.xlsx").status == 0
    sheet = openpyxl.load_workbook("out.xlsx").active
    assert [cell.value for cell in sheet["A"]][1:] == IDS
    assert (sheet["G2"].value, sheet["G2"].data_type) == ("=1+1", "s")
    assert (sheet["G5"].value, sheet["B2"].value) == ("<r><t>x</t></r>", 30)


def test_predict_prints_without_an_output(rulecast):
    lines = rulecast("predict model.json new.csv --keep id --rules").out.splitlines()
    assert lines[0] == "id,prediction,probability_bad,probability_good,rule_1,rule_2,rule_3"
    assert lines[1].endswith(",1,0,1")
    found = json.loads(rulecast("predict model.json new.csv --bare --json").out)
    assert [row["prediction"] for row in found] == LABELS


def test_scoring_a_scored_file_keeps_both_answers(rulecast):
    rulecast("predict model.json new.csv -o once.csv")
    rulecast("predict model.json once.csv -o twice.csv")
    assert read("twice.csv")[0][7::3] == ["input_prediction", "prediction"]


@pytest.mark.parametrize("seed", range(10))
def test_predict_on_a_folder_agrees_with_the_naive_scorer(rulecast, seed):
    model, table = cases.model(seed, rules=3 * seed), cases.table(seed)
    save(model, "model.json")
    Path("parts").mkdir()
    for part in range(3):
        pq.write_table(table.slice(100 * part, 100), f"parts/{part}.parquet")
    assert rulecast("predict model.json parts -o out.parquet --keep id --rules").status == 0
    found = [tuple(row.values()) for row in pq.read_table("out.parquet").to_pylist()]
    assert found == sorted(found)
    cases.assert_agrees(model, table, found)


def test_rows_too_wide_for_the_usual_memory_are_still_written(rulecast, monkeypatch):
    monkeypatch.setattr("rulecast.table.io.exporting.MEMORY", "2MB")
    assert rulecast("predict model.json new.csv -o out.csv").status == 0
    assert [row[7] for row in read("out.csv")[1:]] == LABELS


def test_a_long_list_of_categories_does_not_reorder_a_large_file(rulecast):
    Path("rules.txt").write_text("if a in (k1, k2, k3, k4, k5, k6, k7) then x otherwise y")
    rulecast("rules rules.txt -o model.json")
    table = duckdb.sql("SELECT range AS id, 'k' || range % 11 AS a FROM range(1_000_000)")
    table.write_parquet("large.parquet")
    rulecast("predict model.json large.parquet -o out.parquet --keep id")
    assert pq.read_table("out.parquet")["id"].equals(pq.read_table("large.parquet")["id"])


def test_nan_is_missing_although_parquet_statistics_leave_it_out(rulecast):
    Path("rules.txt").write_text("if (x > 100 or missing) then 1 otherwise 0")
    pq.write_table(pa.table({"x": [1.0, float("nan"), 2.0]}), "nan.parquet")
    rulecast("rules rules.txt -o model.json")
    found = json.loads(rulecast("predict model.json nan.parquet --bare --json").out)
    assert [row["prediction"] for row in found] == [0, 1, 0]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("predict model.json new.csv -o new.csv", "also an input"),
        ("predict model.json new.csv -o model.json", "also an input"),
        ("predict model.json new.csv -o out.docx", "end its name in"),
        ("predict model.json new.csv -o old.csv --keep idd", "did you mean 'id'"),
        ("predict model.json old.csv", "no column 'age'"),
        ("predict model.json bad.csv -o old.csv", "it holds 'thirty'"),
        ("predict new.csv new.csv", "not a model file"),
        ("explain model.json new.csv --row 5", "no row 5"),
        ("explain model.json new.csv --where id", "COLUMN=VALUE"),
        ("audit model.json new.csv --by month", "no column 'month'"),
        ("audit model.json new.csv --target note", "no label is one of"),
        ("sql model.json --dialect access", "No SQL dialect"),
        ("rules new.csv -o old.csv", "new.csv: line 1"),
    ],
)
def test_bad_input_is_one_line_and_damages_nothing(rulecast, line, message):
    Path("old.csv").write_text("a,b\n1,2\n")
    Path("bad.csv").write_text(NEW.replace(",30,", ",thirty,"))
    before = {path: path.read_bytes() for path in Path().iterdir()}
    ran = rulecast(line)
    assert (ran.status, ran.err.count("\n")) == (1, 1)
    assert message.lower() in ran.err.lower()
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_explain_finds_rows_by_number_or_by_id(rulecast):
    assert rulecast("explain model.json new.csv --where id=007").out.startswith("Row 1: bad")
    found = json.loads(rulecast("explain model.json new.csv --row 2 --row 4 --json").out)
    assert [(row["row"], row["prediction"]) for row in found] == [(2, "good"), (4, "bad")]
    for row in found:
        added = zip(*(part["added"] for part in row["parts"]), strict=True)
        assert list(map(sum, added)) == pytest.approx(row["scores"])
    assert "first 2 rows" in rulecast("explain model.json new.csv --limit 2").err


def test_audit_exits_with_3_on_an_alarm(rulecast):
    assert json.loads(rulecast("audit model.json new.csv --json").out)["unseen"] == {"job": 2}
    save(MODEL, "model.json")
    rows().to_csv("steady.csv", index=False)
    rows(high=(300, 200)).assign(region=["[red]\x1b", "b"] * 500).to_csv("fallen.csv", index=False)
    assert rulecast("audit model.json steady.csv").status == 0
    ran = rulecast("audit model.json fallen.csv --by region")
    assert ran.status == 3
    assert "[red]\\u001b" in ran.out


def test_sql_runs(rulecast):
    query = rulecast("sql model.json --table new").out
    assert json.loads(rulecast("sql model.json --table new --json").out)["sql"] == query.strip()
    with duckdb.connect() as connection:
        connection.execute("""CREATE TABLE "new" AS FROM read_csv('new.csv')""")
        assert [row[0] for row in connection.execute(query).fetchall()] == LABELS


def test_show_then_rules_gives_the_model_back(rulecast):
    Path("rules.txt").write_text(rulecast("show model.json").out)
    assert rulecast("rules rules.txt --like model.json -o back.json").status == 0
    assert load("back.json") == RULE_SET


def test_a_team_s_sql_rules_are_measured_and_audited(rulecast):
    rows().to_csv("past.csv", index=False)
    rows(high=(300, 200)).to_csv("now.csv", index=False)
    Path("rules.sql").write_text("x > 0\n")
    ran = rulecast("rules rules.sql --data past.csv --target y --label bad -o own.json")
    assert "otherwise good" in ran.out
    assert load("own.json").rules[0].train.precision == 0.8
    assert rulecast("audit own.json now.csv").status == 3


@pytest.mark.parametrize("kind", ["set", "list"])
def test_many_rules_are_scored_in_memory_with_the_same_result(tmp_path, monkeypatch, kind):
    model = cases.model(3, rules=12, classes=("bad", "good"), kind=kind)
    pq.write_table(cases.table(3, rows=200), source := tmp_path / "rows.parquet")

    def scored():
        result = queries.score(model, source, "out.parquet", rules=True, reasons=2)
        return result, pq.read_table("out.parquet").to_pandas()

    by_query, expected = scored()
    monkeypatch.setattr(queries, "MANY_RULES", 0)
    monkeypatch.setattr(queries, "apply", None)
    in_memory, found = scored()
    assert in_memory == by_query
    pd.testing.assert_frame_equal(found, expected)


@pytest.mark.parametrize("aim", ["--target status --label bad", "--target price --direction high"])
def test_found_rules_are_saved_with_their_forecasts(rulecast, aim):
    data = Path(__file__).parents[2] / "examples" / "loans.csv"
    found = json.loads(rulecast(f"find {data} {aim} --max-rules 3 --json -o found.json").out)
    saved = json.loads(Path("found.json").read_text())
    assert [one["forecast"] for one in saved["rules"]] == [
        one["forecast"] for one in found["rules"]
    ]
    assert rulecast(f"audit found.json {data}").status == 0
    rows = json.loads(rulecast(f"predict found.json {data} --bare --rules --json").out)
    fired = [any(row[f"rule_{number}"] for number in (1, 2, 3)) for row in rows]
    if "status" in aim:
        assert [row["prediction"] == "bad" for row in rows] == fired
    else:
        assert len({row["prediction"] for row, on in zip(rows, fired, strict=True) if not on}) == 1


def test_found_rules_remember_their_groups_and_need_one_read_of_a_pipe(rulecast):
    random = np.random.default_rng(0)
    shop, a = np.arange(600) // 6, random.random(600).round(2)
    rows = pd.DataFrame({"shop": shop, "a": a, "y": a + random.random(100)[shop] > 1.2})
    reader, writer = os.pipe()
    with open(writer, "w") as stream:
        rows.to_csv(stream, index=False)
    with open(reader):
        rulecast(f"find /dev/fd/{reader} -t y --groups shop -o found.json")
    dependence = json.loads(Path("found.json").read_text())["dependence"]
    assert (dependence["groups"], dependence["groups_column"]) == (100, "shop")
