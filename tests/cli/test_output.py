import csv
import json
import subprocess
import sys
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import rulecast as rc
from rulecast.table.guarding import guarded, unguarded

FORMULAS = ["=1+1", "@SUM(A1)", "+A1", "-1+1", " =1", "\t=1", "-2+3|cmd!A0", "＝1", "+1\n+A1"]
HARMLESS = ["-5", "+1.5e-3", "-1.234,5 €", "-inf", "-", "+1 (555) 010-0199", "@zoë_1", "a=b", "'x"]


@pytest.fixture
def model(rulecast):
    Path("rules.txt").write_text('if x > 0 then "=bad"\notherwise good\n')
    assert rulecast("rules rules.txt -o model.json").status == 0
    return rc.load("model.json")


def rows(name):
    with open(name, newline="", encoding="utf-8") as text:
        return list(csv.reader(text, delimiter="\t" if name.endswith("tsv") else ","))


@pytest.mark.parametrize("name", ["out.csv", "out.tsv"])
def test_formulas_stay_text_and_are_counted(rulecast, model, name):
    words = FORMULAS + HARMLESS
    table = pa.table({"=note": [*words, None], "x": [-1.0] * len(words) + [1]})
    pq.write_table(table, "new.parquet")
    ran = rulecast(f"predict model.json new.parquet -o {name}")
    written = [f"'{word}" for word in FORMULAS] + HARMLESS
    assert [row[0] for row in rows(name)] == ["'=note", *written, ""]
    assert rows(name)[-1][2] == "'=bad"
    assert f"before {len(FORMULAS) + 2} cells" in ran.err
    assert (list(map(guarded, words)), list(map(unguarded, written))) == (written, words)
    assert rc.score(model, "new.parquet", name).guarded == len(FORMULAS) + 2
    assert "before" not in rulecast(f"predict model.json new.parquet -o {name} --verbatim").err
    assert [row[0] for row in rows(name)] == ["=note", *words, ""]


def test_json_has_no_nan(model):
    odd = [float("nan"), float("-inf"), -1.5]
    nested = [{"word": 'NaN "Infinity\\', "numbers": odd}, None, None]
    pq.write_table(pa.table({"x": odd, "nested": nested}), "new.parquet")
    rc.score(model, "new.parquet", "out.json")
    found = json.loads(Path("out.json").read_text(), parse_constant=pytest.fail)
    assert [row["x"] for row in found] == [None, None, -1.5]
    assert found[0]["nested"] == nested[0] | {"numbers": [None, None, -1.5]}


def test_ctrl_c_during_the_first_imports():
    program = """
import runpy, signal, sys
signal.signal(signal.SIGINT, signal.default_int_handler)
sys.addaudithook(lambda event, args: event == "import" and args[0] == "typer"
                 and signal.raise_signal(signal.SIGINT))
runpy.run_module("rulecast", run_name="__main__")"""
    ran = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (ran.returncode, ran.stderr) == (130, "Error: interrupted\n")
