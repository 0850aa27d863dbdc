"""Model files of each format, beside what the release that wrote them predicted."""

import json
from pathlib import Path

import duckdb
import numpy as np
import pyarrow as pa
import pytest

import rulecast as rc
from rulecast.rules.storage import dumps, loads

FILES = sorted(Path(__file__).parent.glob("format-*/*-*.json"))
BENT = {"cost-set", "balanced-set", "alert-list", "own-list", "own-set", "mislabelled-list"}


@pytest.mark.filterwarnings("ignore:The probabilities are not measured")
@pytest.mark.parametrize("path", FILES, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_a_file_predicts_as_it_did(path):
    recorded = json.loads(path.with_name("expected.json").read_text())
    rows, expected, loaded = recorded["rows"], recorded[path.stem], rc.load(path)
    for model in (loaded, rc.from_model(loads(dumps(loaded.model_).encode()))):
        assert model.predict(rows).tolist() == expected["predict"]
        for method in ("predict_proba", "decision_function"):
            np.testing.assert_allclose(getattr(model, method)(rows), expected[method], rtol=1e-14)
    connection = duckdb.connect()
    connection.register("data", pa.table(rows))
    found = connection.sql(loaded.to_sql(keep=[])).fetchall()
    assert [row[0] for row in found] == expected["predict"]
    shares = [row[1 : 1 + len(loaded.classes_)] for row in found]
    np.testing.assert_allclose(shares, expected["predict_proba"], rtol=1e-12)
    printed = rc.from_model(rc.read_rules(str(loaded.rules_)))
    assert printed.predict(rows).tolist() == expected["predict"]


@pytest.mark.parametrize("path", FILES, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_the_bent_probabilities_of_format_1_are_marked(path):
    bent = path.parent.name == "format-1" and path.stem in BENT
    assert rc.load(path).model_.calibrated != bent


def test_a_file_of_a_number_predicts_as_it_did():
    folder = Path(__file__).parent / "format-2"
    recorded = json.loads((folder / "expected.json").read_text())
    assert rc.load(folder / "sum.json").predict(recorded["rows"]).tolist() == recorded["sum"]


def test_a_rule_that_predicted_another_class_than_its_label_says_so():
    model = rc.load(Path(__file__).parent / "format-1" / "mislabelled-list.json").model_
    assert model.decisions == ("good", "bad", "bad")
    assert "Rule 1 predicts 'good'" in model.notes[-1]
