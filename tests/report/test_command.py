import hashlib
import json
from pathlib import Path

import pandas as pd
import pytest

from rulecast.rules import storage
from tests.report.cases import Page, model_with, rows


def save_rows(name, **options):
    X, y = rows(**options)
    pd.DataFrame(X | {"status": y, "worth": 1 + X["age"] % 3}).to_csv(name, index=False)


@pytest.mark.parametrize("options", ["", "--model list --weight worth"])
def test_a_fit_and_a_later_report_both_know_the_training_rows(rulecast, options):
    save_rows("old.csv")
    ran = rulecast(f"fit old.csv -t status -o model.json --report fit.html --json {options}")
    assert storage.loads(ran.out.encode()).rules
    page = Page(Path("fit.html"))
    assert "which flatter" in page["calibration"]
    assert hashlib.sha256(Path("model.json").read_bytes()).hexdigest() in page["record"]
    ran = rulecast("report model.json old.csv -o later.html")
    assert ran.out == "Wrote later.html: 600 training rows, so no audit.\n"


def test_an_alarm_is_reported_and_is_no_failure(rulecast):
    storage.save(model_with(1), "model.json")
    save_rows("new.csv", seed=1, risk=0.3)
    ran = rulecast("report model.json new.csv -o report.html --json --alpha 0.01")
    assert ran.status == 0
    assert json.loads(ran.out) == {"output": "report.html", "rows": "newer", "alarm": True}
    assert "at most 1.0%" in Page(Path("report.html"))["method"]
    assert "so no audit" in rulecast("report model.json new.csv -o r.html --rows training").out


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("report model.json -o model.json", "also an input"),
        ("report model.json new.csv -o new.csv", "also an input"),
        ("report model.json -o new.csv", "must end in .html"),
        ("report model.json -o report.html --by month", "need DATA"),
        ("report model.json new.csv -o report.html -t outcome", "'outcome'"),
        ("fit new.csv -t status -o other.json --report nowhere/report.html", "no folder"),
        ("fit new.csv -t status -o same.html --report same.html", "both name"),
    ],
)
def test_bad_input_is_named_and_nothing_is_written(rulecast, line, cause):
    storage.save(model_with(1), "model.json")
    save_rows("new.csv")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    ran = rulecast(line)
    assert ran.status == 1
    assert cause in ran.err
    assert {path: path.read_bytes() for path in Path().iterdir()} == before
