import json
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rulecast.errors import InputError
from rulecast.rules import storage
from rulecast.rules.conditions import Threshold
from rulecast.rules.rule import Rule
from rulecast.rules.storage import dumps, load, loads, save
from rulecast.table.frames import as_table
from tests.forms.examples import AGE, INCOME, RULE_LIST, RULE_SET


@pytest.mark.parametrize("model", [RULE_SET, RULE_LIST])
def test_a_model_comes_back_whole(tmp_path, model):
    save(model, tmp_path / "model.json")
    assert load(tmp_path / "model.json") == model


def test_format_1_still_loads():
    assert load(Path(__file__).with_name("format-1.json")) == RULE_SET


@pytest.mark.parametrize("classes", [(0, 1), (0.0, 1.0), (False, True), ("0", "1")])
def test_labels_keep_their_type(classes):
    model = replace(RULE_SET, classes=classes, rules=(Rule((), classes[1], 1.0),))
    back = loads(dumps(model).encode())
    assert repr((back.classes, back.rules[0].label)) == repr((classes, classes[1]))


@pytest.mark.parametrize(
    ("column", "value"),
    [(AGE, 2**64 - 1), (AGE, np.int64(3)), (INCOME, -np.inf), (INCOME, np.float32(0.1))],
)
def test_thresholds_are_exact(column, value):
    model = replace(RULE_SET, rules=(Rule((Threshold(column, ">", value),), "bad", 1.0),))
    assert loads(dumps(model).encode()).rules[0].conditions[0].value == value


def test_a_model_that_would_not_load_is_not_saved(tmp_path):
    with pytest.raises(InputError, match="cannot be saved"):
        save(replace(RULE_SET, default=(np.nan, 0.0)), tmp_path / "model.json")
    assert not list(tmp_path.iterdir())


def changed(place, value, model=RULE_SET):
    part = document = json.loads(dumps(model))
    for key in place[:-1]:
        part = part[key]
    part[place[-1]] = value
    return json.dumps(document).encode()


@pytest.mark.parametrize(
    ("place", "value", "message"),
    [
        (["format"], 3, "newer rulecast"),
        (["classes", 1], "bad", "listed twice"),
        (["default"], [0], "one value for each class"),
        (["rules", 0, "label"], "ugly", "rule 1 names no class"),
        (["rules", 0, "weight"], None, "needs a weight"),
        (["rules", 0, "wieght"], 1, "unknown field"),
        (["rules", 0, "forecast", "precision"], 1.5, r"rules\[0\].forecast.precision"),
        (["rules", 0, "conditions", 0, "column"], "nope", "names no column"),
        (["rules", 0, "conditions", 0, "column"], "job", "no thresholds"),
        (["rules", 1, "conditions", 0, "categories"], ["nope"], "not among"),
        (["rules", 1, "conditions", 1, "value"], 1e300, "out of range"),
        (["columns", 1, "name"], "age", "share a name"),
        (["forecast", "interval"], [1, 0], "ends before"),
        (["path", 1, "weights"], [], "number of weights"),
        (["parameters"], {"a": [[[[[[[[[1]]]]]]]]]}, "nested"),
    ],
)
def test_a_fault_is_named(place, value, message):
    with pytest.raises(InputError, match=message):
        loads(changed(place, value))


@pytest.mark.parametrize("content", [b"", b"[]", b"a,b", b"\x80\x04", b'{"a":' + b"[" * 100_000])
def test_other_files_are_refused(content):
    with pytest.raises(InputError, match="not a model file"):
        loads(content)


def test_the_size_is_limited(monkeypatch):
    content = dumps(RULE_SET).encode()
    monkeypatch.setattr(storage, "MAX_BYTES", len(content) - 1)
    with pytest.raises(InputError, match="limit"):
        loads(content)


def test_a_file_cut_short_never_loads():
    content = dumps(RULE_SET).encode().rstrip()
    for length in range(len(content)):
        with pytest.raises(InputError):
            loads(content[:length])


def places(part, above=()):
    children = part.items() if isinstance(part, dict) else enumerate(part)
    for key, child in children:
        yield (*above, key)
        if isinstance(child, dict | list):
            yield from places(child, (*above, key))


@settings(derandomize=True, deadline=None, max_examples=400)
@given(
    st.sampled_from([RULE_SET, RULE_LIST]).flatmap(
        lambda model: st.tuples(
            st.sampled_from(list(places(json.loads(dumps(model))))),
            st.sampled_from([None, True, [], {}, "", "inf", "age", "job", "date", "list", 10**400])
            | st.integers()
            | st.floats(),
            st.just(model),
        )
    )
)
def test_a_damaged_file_is_refused_or_is_a_sound_model(damage):
    model = None
    with suppress(InputError):
        model = loads(changed(*damage))
    if model is not None:
        table = as_table({column.name: [None] for column in model.columns}, model.columns)
        assert model.probabilities(table).sum() == pytest.approx(1, abs=0.01)
        assert str(loads(dumps(model).encode())) == str(model)
