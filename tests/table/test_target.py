import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from rulecast.errors import InputError
from rulecast.table import target
from rulecast.table.frames import as_table


@pytest.mark.parametrize("make", [list, np.array, pd.Series, pd.Categorical, pl.Series, pa.array])
@pytest.mark.parametrize("pair", [(2, 10), ("10", "2"), (False, True), (0.0, 1.0)])
def test_labels_keep_their_type(make, pair):
    classes, codes = target.encode_target(make([pair[1], pair[0], pair[1]]))
    assert [(type(one), one) for one in classes.tolist()] == [(type(one), one) for one in pair]
    assert codes.tolist() == [1, 0, 1]


def test_many_classes_and_a_class_of_one_row():
    classes, _ = target.encode_target([*np.arange(600) % 300, 999])
    assert len(classes) == 301


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (None, "y is None"),
        ([], "no rows"),
        (["a", "a"], "one class, 'a'"),
        (["a", None, "b"], "missing in 1 of 3 rows, first in row 2"),
        ([0, np.nan, 1], "missing"),
        ([0.5, 1.5], "continuous"),
        ([0, np.inf], "continuous"),
        (np.arange(100) * 7, "looks continuous"),
        ([f"n{n}" for n in range(100)], "classes must repeat"),
        (np.ones((3, 2)), "1d array"),
    ],
)
def test_bad_targets(y, message):
    with pytest.raises(InputError, match=message):
        target.encode_target(y)


def test_columns_as_labels_groups_and_weights():
    table = as_table({"n": [3, 1, 3, 0], "s": ["01", "x", "x", "x"], "g": ["b", None, None, "b"]})
    assert target.labels_of(table, "n").tolist() == [3, 1, 3, 0]
    assert target.labels_of(table, "s").tolist() == ["01", "x", "x", "x"]
    assert target.groups_of(table, "g").tolist() == [0, 1, 2, 0]
    with pytest.raises(InputError, match="one value for each row"):
        target.encode_groups(pd.DataFrame({"g": [1, 2]}))
    assert target.weights_of(table, "n").tolist() == [3, 1, 3, 0]
    assert [(one.name, one.position) for one in target.without(table, "n", "s").columns] == [
        ("g", 0)
    ]
    with pytest.raises(InputError, match="finite numbers"):
        target.weights_of(table, "s")
    with pytest.raises(InputError, match="no column 'nope'"):
        target.labels_of(table, "nope")


def test_a_word_names_a_class():
    assert target.class_named("1", [0.0, 1.0]) == 1
    assert target.class_named("true", [False, True]) is True
    with pytest.raises(InputError, match="no class 'c'; it has 'a', 'b'"):
        target.class_named("c", ["a", "b"])


@pytest.mark.parametrize("pair", [("bad", "BAD"), ("bad", "bad."), ("r\xe9el", "re\u0301el")])
def test_two_spellings_of_a_class_are_refused(pair):
    with pytest.raises(InputError, match="spell them alike"):
        target.labels_of(as_table({"y": ["good", *pair]}), "y")
    assert target.labels_of(as_table({"y": ["AA", "Aa"]}), "y").tolist() == ["AA", "Aa"]
