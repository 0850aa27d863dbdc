import datetime as dt
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from rulecast.errors import InputError
from rulecast.table.io.open_table import open_table


def opened(path):
    with open_table(path) as file:
        columns = map(list, zip(*file.raw.fetchall(), strict=True))
        return dict(zip(file.names, columns, strict=True)), file.declared


def write(path, **columns):
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table(columns), path)


def test_what_pandas_declares(tmp_path):
    frame = pd.DataFrame(
        {
            "grade": pd.Categorical([None, "a"], ["c", "b", "a"], ordered=True),
            "zip": pd.Categorical(["1", "2"]),
            "wait": pd.to_timedelta([1, 2], unit="s").as_unit("ms"),
            "band": pd.interval_range(0.5, 2.5),
            "half": np.array([0.4, 1], np.float16),
            "x": 1,
            "X": 2,
        },
        index=pd.MultiIndex.from_tuples([(5, 1), (3, 2)], names=["key", None]),
    )
    frame.to_parquet(tmp_path / "a", row_group_size=1)
    cells, declared = opened(tmp_path / "a")
    assert declared.categorical == {"grade", "zip"}
    assert declared.orders == {"grade": ("c", "b", "a")}
    assert (declared.durations, cells["wait"]) == ({"wait": "ms"}, [1000, 2000])
    assert declared.indexes == {"key", "__index_level_1__"}
    assert cells["band"] == list(map(str, frame["band"]))
    assert cells["half"] == frame["half"].tolist()
    assert (cells["x"], cells["X"]) == ([1, 1], [2, 2])
    frame.to_parquet(tmp_path / "a", use_dictionary=False)
    assert opened(tmp_path / "a")[1].orders == {}


def test_what_polars_declares(tmp_path):
    words = ("low", "é;1", "unused", "high")
    frame = pl.DataFrame({"risk": pl.Series(["high", "low"], dtype=pl.Enum(words))})
    frame.with_columns(job=pl.lit("cook", pl.Categorical)).write_parquet(tmp_path / "a")
    declared = opened(tmp_path / "a")[1]
    assert (declared.orders, declared.categorical) == ({"risk": words}, {"risk", "job"})
    frame.with_columns(id=pl.lit(1, pl.Int128)).write_parquet(tmp_path / "a")
    cells, declared = opened(tmp_path / "a")
    assert cells["risk"] == ["high", "low"]
    assert "could not be read" in declared.notes[0]


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_a_period_of_any_frequency_is_its_start(tmp_path):
    lengths = ["Y", "Y-JUN", "Q", "Q-JAN", "M", "2M", "W", "W-WED", "B", "D", "h", "min", "ms"]
    frame = pd.DataFrame(
        {one: pd.period_range("1969-12-24", periods=9, freq=one) for one in lengths}
    )
    frame.to_parquet(tmp_path / "a")
    cells, declared = opened(tmp_path / "a")
    for name in lengths:
        starts = np.array(cells[name], f"datetime64[{declared.periods.get(name, 'D')}]")
        assert (starts == frame[name].dt.start_time.to_numpy()).all(), name


def test_decimals_of_over_38_digits(tmp_path):
    decimals = [Decimal("1.5"), Decimal("-0.1"), None]
    write(tmp_path / "a", amount=pa.array(decimals, pa.decimal256(50, 10)))
    assert opened(tmp_path / "a")[0] == {"amount": [1.5, -0.1, None]}


def test_only_folders_inside_give_columns(tmp_path):
    folder = tmp_path / "above=1" / "k=z" / "t"
    write(folder / "k=a%2Fb" / "n=1" / "day=2024-01-31" / "p.parquet", file_index=[7])
    write(folder / "k=b" / "n=__HIVE_DEFAULT_PARTITION__" / "p.parquet", file_index=[8])
    assert opened(folder)[0] == {
        "file_index": [7, 8],
        "k": ["a/b", "b"],
        "n": [1, None],
        "day": [dt.date(2024, 1, 31), None],
    }


def test_files_of_a_folder_that_disagree(tmp_path):
    def ordered(*words):
        return pa.DictionaryArray.from_arrays([0], words, ordered=True)

    write(tmp_path / "a.parquet", grade=ordered("a", "c"), wait=pa.nulls(1))
    write(
        tmp_path / "b.parquet", grade=ordered("a", "b", "c"), wait=pa.array([1], pa.duration("s"))
    )
    declared = opened(tmp_path)[1]
    assert (declared.orders, declared.durations) == ({"grade": ("a", "b", "c")}, {"wait": "s"})
    write(tmp_path / "c.parquet", grade=ordered("c", "a"), x=[1], X=[2])
    assert opened(tmp_path)[1].orders == {}
    write(tmp_path / "d.parquet", wait=pa.array([1], pa.duration("ms")))
    with pytest.raises(InputError, match="'wait' in different units"):
        opened(tmp_path)
    write(tmp_path / "d.parquet", X=[2], x=[1])
    with pytest.raises(InputError, match="swap the columns 'x', 'X'"):
        opened(tmp_path)


@pytest.mark.parametrize("header", [",a,b", "a,b", "Unnamed: 0,a,b"])
def test_row_labels_in_a_text_file(tmp_path, header):
    (tmp_path / "a").write_text(f"{header}\n1,5,x\n2,5,y\n")
    cells, declared = opened(tmp_path / "a")
    (index,) = declared.indexes
    assert cells == {index: ["1", "2"], "a": ["5", "5"], "b": ["x", "y"]}
