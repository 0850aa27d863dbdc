import datetime as dt
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse

from rulecast.errors import InputError
from rulecast.table.frames import as_table
from rulecast.table.novelty import novelties, unseen_counts
from rulecast.table.schema import Column
from tests.table.cells import cells, contents, kinds

PARIS = dt.timezone(dt.timedelta(hours=1))
GIVEN = {
    "count": [2**53 + 1, None, -3],
    "rate": [0.5, None, np.inf],
    "city": ["Oslo", None, "Bern"],
    "owner": [True, None, False],
    "opened": [dt.date(2024, 1, 31), None, dt.date(1960, 5, 1)],
    "seen": [dt.datetime(2024, 1, 1, 9, tzinfo=PARIS), None, dt.datetime(2024, 1, 2, tzinfo=PARIS)],
    "price": [Decimal("1.10"), None, Decimal("2.25")],
    "wait": [dt.timedelta(hours=12), None, dt.timedelta(days=2)],
}
EXPECTED = GIVEN | {
    "owner": ["true", None, "false"],
    "opened": ["2024-01-31", None, "1960-05-01"],
    "seen": ["2024-01-01T08:00:00.000000", None, "2024-01-01T23:00:00.000000"],
    "price": [1.1, None, 2.25],
    "wait": [0.5, None, 2.0],
}
ARROW = pa.table(GIVEN)
LIBRARIES = {
    "dict": lambda: GIVEN,
    "records": lambda: ARROW.to_pylist(),
    "arrow": lambda: ARROW,
    "arrow batch": lambda: ARROW.to_batches()[0],
    "polars": lambda: pl.DataFrame(GIVEN),
    "lazy polars": lambda: pl.LazyFrame(GIVEN),
    "pandas objects": lambda: pd.DataFrame(GIVEN, dtype=object),
    "pandas nullable": lambda: pd.DataFrame({name: pd.array(GIVEN[name]) for name in GIVEN}),
    "pandas on arrow": lambda: ARROW.to_pandas(types_mapper=pd.ArrowDtype),
}


@pytest.mark.parametrize("library", LIBRARIES)
def test_every_library_gives_the_same_table(library):
    table = as_table(LIBRARIES[library]())
    assert contents(table) == EXPECTED
    assert table.columns == as_table(GIVEN).columns
    assert contents(as_table(LIBRARIES[library](), table.columns[::-1])) == EXPECTED


def test_kinds():
    expected = ["integer", "number", "category", "boolean", "date", "datetime", "number", "number"]
    assert kinds(as_table(GIVEN)) == expected


@pytest.mark.parametrize(
    "series",
    [
        pd.Categorical(["b", None, "a"], categories=["z", "b", "a"]),
        pl.Series(["b", None, "a"], dtype=pl.Categorical),
        pa.array(["b", None, "a"]).dictionary_encode(),
        np.array(["b", np.nan, "a"], dtype=object),
        np.array(["b", pd.NA, "a"], dtype=object),
    ],
)
def test_categories_are_those_in_use_sorted(series):
    table = as_table({"c": series})
    assert table.columns[0].categories == ("a", "b")
    assert cells(table, "c") == ["b", None, "a"]


@pytest.mark.parametrize("library", [pd.DataFrame, pl.from_pandas, pa.table])
def test_an_ordered_type_keeps_its_order_and_its_unused_categories(library):
    frame = pd.DataFrame({"c": pd.Categorical(["a", None, "b"], ["z", "b", "a"], ordered=True)})
    if library is pl.from_pandas:
        frame = frame.astype(object).where(frame.notna(), None)
        table = as_table(library(frame).cast(pl.Enum(["z", "b", "a"])))
    else:
        table = as_table(library(frame))
    assert (table.columns[0].categories, table.columns[0].ranked) == (("z", "b", "a"), True)
    assert cells(table, "c") == ["a", None, "b"]


def test_nan_and_null_are_both_missing():
    assert cells(as_table(pl.DataFrame({"a": [1.0, None, np.nan]})), "a") == [1, None, None]


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int16])
def test_an_array_is_not_copied(dtype):
    array = np.arange(6, dtype=dtype).reshape(3, 2)
    table = as_table(array)
    assert not table.named
    assert all(np.shares_memory(data, array) for data, _ in table.values.values())


def test_a_frames_numbers_are_not_copied():
    frame = pd.DataFrame({"rate": [0.5, np.nan], "city": ["Oslo", "Bern"], "count": [1, 2]})
    values = as_table(frame).values
    assert all(np.shares_memory(values[name].data, frame[name]) for name in ("rate", "count"))


def test_the_plain_types_of_pandas():
    given = {name: GIVEN[name] for name in ("rate", "city", "seen", "wait")}
    frame = pd.DataFrame(given).assign(opened=pd.to_datetime(GIVEN["opened"]))
    expected = {name: EXPECTED[name] for name in frame}
    assert contents(as_table(frame)) == expected
    assert contents(as_table({name: frame[name] for name in frame})) == expected
    assert contents(as_table({name: frame[name].array for name in frame})) == expected


def test_missing_values_in_arrays():
    assert contents(as_table(np.array([[1, np.nan], [2, 3]]))) == {"x0": [1, 2], "x1": [None, 3]}
    assert cells(as_table(np.ma.array([[1.0], [2.0]], mask=[[1], [0]])), "x0") == [None, 2]
    moments = np.array([["2024-01-01"], ["NaT"]], dtype="datetime64[ns]")
    assert cells(as_table(moments), "x0") == ["2024-01-01", None]


@pytest.mark.parametrize("make", [list, np.array])
def test_rows_keep_their_numbers_and_their_codes(make):
    table = as_table(make([[1.5, "a", "007"], [2, "b", "12"], ["?", "a", "12"]]))
    assert contents(table) == {"x0": [1.5, 2, None], "x1": list("aba"), "x2": ["007", "12", "12"]}


def test_a_mixed_column_is_categories():
    assert cells(as_table({"a": [1, "x", 2.5, None]}), "a") == ["1", "x", "2.5", None]


def test_names_need_not_be_text():
    assert list(as_table(pd.DataFrame({2024: [1], "b": [2]})).values) == ["2024", "b"]
    assert not as_table(pd.DataFrame(np.eye(2))).named


def test_a_models_columns_are_found_by_name_or_else_by_position():
    named, bare = as_table({"a": [1], "b": [2]}).columns, as_table([[1, 2]]).columns
    frame = pd.DataFrame({"b": [5], "extra": [[]], "a": [6]})
    assert contents(as_table(frame, named)) == {"a": [6], "b": [5]}
    assert contents(as_table([[7, 8]], named[1:])) == {"b": [8]}
    assert contents(as_table(frame, bare[:1])) == {"x0": [5]}
    assert contents(as_table({"x1": [1], "x2": [2]}, bare[1:], named=False)) == {"x1": [2]}
    assert contents(as_table({"x1": [1], "x0": [2]}, bare[1:], named=False)) == {"x1": [1]}
    with pytest.raises(InputError, match="no column 'b'; did you mean 'B'"):
        as_table({"a": [1], "B": [2]}, named)
    with pytest.raises(InputError, match="no column 'x1'"):
        as_table(frame, bare[1:], named=True)
    with pytest.raises(InputError, match="'b' from column 2"):
        as_table([[1]], named)


@pytest.mark.parametrize(
    ("kind", "categories", "given", "expected"),
    [
        ("category", ("a", "b"), ["b", "c", None], ["b", "<unseen>", None]),
        ("category", ("1", "2"), [2.0, np.nan, 3.0], ["2", None, "<unseen>"]),
        ("category", ("007", "x"), [7], ["007"]),
        ("category", ("007", "07"), [7], ["<unseen>"]),
        ("category", ("007",), ["7"], ["<unseen>"]),
        ("category", ("FALSE", "TRUE"), [True], ["TRUE"]),
        ("category", ("a",), [None, None], [None, None]),
        ("boolean", ("false", "true"), [1, 0, 2], ["true", "false", "<unseen>"]),
        ("boolean", ("false", "true"), ["True", "no"], ["true", "false"]),
        ("integer", (), [1.5], [1.5]),
        ("number", (), ["1.5", "NA", None], [1.5, None, None]),
        ("date", (), ["2024-01-31", ""], ["2024-01-31", None]),
        ("date", (), [dt.datetime(1969, 1, 31, 23)], ["1969-01-31"]),
        ("date", (), [np.nan], [None]),
        ("datetime", (), [dt.date(2024, 1, 31)], ["2024-01-31T00:00:00.000000"]),
    ],
)
def test_the_model_decides_the_kind(kind, categories, given, expected):
    column = Column("a", kind, 0, categories)
    for source in ({"a": given}, pd.DataFrame({"a": given}), as_table({"a": given})):
        table = as_table(source, [column])
        assert cells(table, "a") == expected
        assert unseen_counts(novelties(table)).get("a", 0) == expected.count("<unseen>")


@pytest.mark.parametrize(
    ("kind", "given"), [("number", "high"), ("date", 5), ("integer", dt.date(2024, 1, 1))]
)
def test_cells_of_another_kind_are_refused(kind, given):
    with pytest.raises(InputError, match=r"column 'a': it holds .* but the model"):
        as_table({"a": [given]}, [Column("a", kind, 0)])


def test_no_rows_can_be_scored():
    columns = as_table(GIVEN).columns
    for frame in (pl.DataFrame(GIVEN)[:0], ARROW.to_pandas()[:0], ARROW[:0]):
        assert as_table(frame, columns).rows == 0


@pytest.mark.parametrize(
    ("X", "message"),
    [
        (scipy.sparse.dok_array((2, 2)), "sparse"),
        (np.eye(2, dtype=complex), "Complex data not supported"),
        (np.ones(3), "Reshape your data"),
        (pd.Series([1, 2]), "Reshape your data"),
        (np.ones((0, 3)), "no rows"),
        ([], "no rows"),
        (np.ones((3, 0)), r"0 feature\(s\)"),
        ([[1, 2], [3]], "differ in length"),
        ({"a": [1], "b": [1, 2]}, "'b' does not have one value"),
        ({"a": 1}, "put it in a list"),
        (pd.DataFrame([[1, 2]], columns=["a", "a"]), "more than one column is named 'a'"),
        (pd.DataFrame({"a": [{}]}), "column 'a': each cell"),
        (pl.DataFrame({"a": [[1]]}), "column 'a': each cell"),
        ("loans.csv", "got a path"),
        (np.broadcast_to(0.0, (1, 100_001)), "the limit is 100,000"),
    ],
)
def test_what_is_no_table_is_refused(X, message):
    with pytest.raises(InputError, match=message):
        as_table(X)
