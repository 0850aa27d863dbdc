import random
from dataclasses import replace

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from rulecast.errors import InputError
from rulecast.models.measuring import measure, read_and_measure
from rulecast.parse.reader import read_rules
from rulecast.rules.listing import Rules
from rulecast.rules.storage import dumps, loads
from rulecast.sql.query import to_sql
from rulecast.table.frames import as_table
from tests.forms.examples import RULE_LIST, RULE_SET
from tests.work import cases
from tests.work.test_sql import in_duckdb

PEOPLE = pd.DataFrame({"age": [20, 30, 40, 50] * 25, "job": ["clerk", "cook"] * 50})
STATUS = ["bad", "bad", "good", "good"] * 25


def predict(model, X):
    table = as_table(X, model.used_columns, model.named)
    return [model.classes[code] for code in model.predict_codes(table)]


@pytest.mark.parametrize("seed", range(18))
def test_text_json_sql_and_predict_agree(seed):
    model, table = cases.model(seed), cases.table(seed, rows=100)
    text, truth = str(model), [row[0] for row in cases.expected(model, table)]
    assert read_rules(text, like=model) == model
    for form in (model, read_rules(text), read_rules(text, table)):
        form = loads(dumps(form).encode())
        assert predict(form, table) == truth
        assert [row[1] for row in sorted(in_duckdb(to_sql(form, keep=["id"]), table))] == truth


def test_an_edited_rule_loses_its_forecast_and_the_others_keep_theirs():
    text = str(RULE_SET)
    edited = read_rules(text.replace("<= 35", "<= 36"), like=RULE_SET)
    assert (edited.rules[0].forecast, edited.rules[0].train, edited.forecast) == (None,) * 3
    assert edited.rules[1:] == RULE_SET.rules[1:]
    reweighted = read_rules(text.replace("1.204", "2"), like=RULE_SET)
    assert reweighted.rules[0] == replace(RULE_SET.rules[0], weight=2.0)
    assert reweighted.forecast is None


def test_in_a_list_an_edit_also_clears_the_rules_below():
    rule = "if 20 < age <= 35 and owner is false then bad\n"
    below = read_rules(f"{rule}if age > 60 then bad otherwise good", like=RULE_LIST)
    above = read_rules(f"if age > 60 then bad\n{rule}otherwise good", like=RULE_LIST)
    assert below.rules[0] == RULE_LIST.rules[0]
    assert [rule.forecast for rule in above.rules] == [None, None]


def test_rules_that_stand_alone_become_a_list():
    text = str(Rules([replace(RULE_SET.rules[0], weight=None)]))
    rows = {"age": [30, 60], "owner": [False, False]}
    assert predict(read_rules(text), rows) == ["bad", "other"]
    assert predict(read_rules(text, like=RULE_SET), rows) == ["bad", "good"]


def test_rules_from_an_array_find_their_columns_by_place():
    assert predict(read_rules("if x2 > 0 then 1 otherwise 0"), np.eye(3)) == [0, 0, 1]


def clause(draw, depth):
    if depth and draw.random() < 0.8:
        left, right = clause(draw, depth - 1), clause(draw, depth - 1)
        return f"{draw.choice(['', 'NOT '])}({left} {draw.choice(['AND', 'OR'])} {right})"
    n, sign = draw.randint(-1, 2), draw.choice(["<", "<=", ">", ">=", "=", "<>"])
    tests = f"""n {sign} {n}|{n}.5 {sign} N|n IS NULL|n IS NOT NULL|n NOT BETWEEN {n} AND 1
        |n IN ({n}, 2)|"my word" = 'it''s'|"my word" NOT IN ('a', 'b')|"my word" = 'a'|ok|NOT ok
        |"my word" IS NULL|ok IS NOT TRUE|ok = FALSE|day {sign} DATE '2024-01-02'
        |day >= '2024-01-02'|day {sign} TIMESTAMP '2024-01-02 09:00:00'"""
    return draw.choice(tests.split("|")).strip()


def test_where_clauses_cover_the_rows_that_duckdb_selects():
    table = duckdb.sql("""
        FROM unnest([-1, 0, 1, 2, NULL]) a(n), unnest(['a', 'b', 'it''s', NULL]) b("my word"),
            unnest([true, false, NULL]) c(ok),
            unnest(['2024-01-01', '2024-01-02', '2024-01-03', NULL]::DATE[]) d(day)""")
    table, draw = pa.table(table), random.Random(0)
    for _ in range(150):
        text = clause(draw, 2)
        truth = duckdb.from_arrow(table).project(f"coalesce({text}, false)").fetchall()
        assert predict(read_rules(text, table), table) == [one for (one,) in truth], text
        assert predict(read_rules(text.replace(" N", " n")), table) == [one for (one,) in truth], (
            text
        )


def test_sql_lines_with_classes_comments_and_another_dialect():
    text = "-- ours\n# too\nWHEN `age` < 25 THEN 'bad'\n\nwhere job = 'cook' then good;\nELSE 'bad'"
    assert predict(read_rules(text, dialect="mysql"), PEOPLE[:3]) == ["bad", "good", "bad"]


def test_a_null_check_joins_its_comparison():
    (rule,) = read_rules("(age < 25 OR age IS NULL) AND (job = 'a' OR job = 'b')").rules
    assert [part.missing for part in rule.conditions] == [True, False]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no rule"),
        ("if age > 1 then bad\nif agee > 1 then bad", "line 2, column 4: .*did you mean 'age'"),
        ("age > 1\nage > 1 AND agee > 1", "line 2, column 13: .*'agee'"),
        ("if age > 1 bad", "line 1, column 12: expected 'and' or 'then', found 'bad'"),
        ("if age > 1,5 then bad", "line 1, column 11"),
        ("if job is clerc then bad", "no category 'clerc'"),
        ("if job > 3 then bad", "no order"),
        ("if opened > 3 then bad", "not a date"),
        ("if opened > 2024-02-30 then bad", "cannot read 2024-02-30"),
        ("if age > 1 then ugly", "line 1: there is no class 'ugly'"),
        ("if age > 1 then bad, weight 1", "weights need a last line"),
        ("if age > 1 then bad\ndefault bad 0, good 0", "line 1: .*weight"),
        ("if age > 1 then bad, weight 1\ndefault bad 0", "line 2: .*each class"),
        ("if age > 1 then bad, weight 1e99 default bad 0, good 0", "line 1: .*within"),
        ("# Rule list: 1 rule\nif age > 1 then bad", "lost its last line"),
        ("age > 'old'", "holds numbers"),
        ("job LIKE 'c%'", "line 1: cannot use"),
        ("1 + 1 > 2", "expected a column"),
        ("age > 1; DROP TABLE t", "line 1"),
        ("job NOT IN ('clerk', NULL)", "found NULL"),
        ("job = 'open", "quote"),
        ("__import__('os').system('true')", "line 1"),
        pytest.param("(" * 5000 + "age > 1" + ")" * 5000, "line 1", id="deep"),
        pytest.param(" AND ".join(["(age > 1 OR owner)"] * 60), "more than 256", id="wide"),
        pytest.param("x" * 5_000_000, "limit", id="long"),
    ],
)
def test_an_error_names_the_cause_and_the_place(text, message):
    with pytest.raises(InputError, match=message):
        read_rules(text, like=RULE_SET, label="bad")


@pytest.mark.parametrize("model", [RULE_SET, RULE_LIST], ids=["set", "list"])
def test_a_file_that_was_cut_short_is_an_error(model):
    text = str(model)
    last = text.index("\ndefault" if model.kind == "set" else "\notherwise")
    for end in range(last + len("\ndefault bad 0,")):
        with pytest.raises(InputError):
            read_rules(text[: min(end, last + 12)], like=model)


def test_damaged_text_gives_an_error_or_a_model_that_says_what_it_read():
    draw, refused = random.Random(0), 0
    sql = "n BETWEEN 1 AND 2 OR c IN ('a') THEN 'x'\nd > DATE '2024-01-01' THEN 'x'\nELSE 'y'"
    texts = [sql, *(str(cases.model(seed, rules=3)) for seed in range(4))]
    for _ in range(800):
        text = draw.choice(texts)
        at = draw.randrange(len(text))
        junk = "".join(draw.choices("\"'()<>=,.-|#\\\n\0 19e\udc80if", k=draw.randint(0, 2)))
        try:
            model = read_rules(text[:at] + junk + text[at + draw.randint(0, 9) :])
        except InputError:
            refused += 1
        else:
            assert read_rules(str(model), like=model) == model
    assert refused > 200


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_files_as_windows_saves_them(tmp_path, encoding):
    model, path = cases.model(0), tmp_path / "rules.txt"
    path.write_text(str(model), encoding=encoding, newline="\r\n")
    assert read_rules(path, like=model) == model


def test_measuring_gives_figures_and_changes_no_prediction():
    plain = read_rules("age < 45\nage > 99", PEOPLE, STATUS, label="bad")
    measured = measure(plain, PEOPLE, STATUS)
    first, second = measured.rules
    assert (first.train.rows, first.train.precision, first.train.coverage) == (75, 2 / 3, 0.75)
    assert first.forecast.precision_interval == pytest.approx((0.573, 0.750), abs=0.002)
    assert second.forecast is None
    assert predict(measured, PEOPLE) == predict(plain, PEOPLE)
    again = read_and_measure("age < 45\nage > 99", PEOPLE.assign(y=STATUS), "y", label="bad")
    assert again.rules == measured.rules


@pytest.mark.parametrize(
    ("text", "limit"),
    [("a > 1\n" * 100_001, "100,000 lines"), (" AND ".join(["a > 1"] * 1001), "1,000 conditions")],
    ids=["lines", "conditions"],
)
def test_a_text_past_a_limit_is_told_which(text, limit):
    with pytest.raises(InputError, match=f"limit of {limit}"):
        read_rules(text)


def test_written_rules_keep_no_names_that_they_do_not_use():
    X = {"name": [f"person {at}" for at in range(40)], "job": ["a", "b"] * 20, "age": range(40)}
    name, job, _ = read_rules("age > 30", X).columns
    assert (name.categories, job.categories) == ((), ("a", "b"))
    for model in (
        read_rules("name = 'person 7'", X),
        read_rules("name = 'person 7'", like=read_rules("age > 30", X)),
    ):
        assert model.rules[0].covers(X).nonzero()[0].tolist() == [7]
