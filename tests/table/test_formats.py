import bz2
import datetime as dt
import gzip
import io
import json
import lzma
import pickle
import subprocess
import sys
import zipfile

import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyreadstat
import pytest
import xlsxwriter

from rulecast.errors import InputError
from rulecast.table.files import read_table
from rulecast.table.io.open_table import open_table
from rulecast.table.reading import Reading
from rulecast.table.schema import Column
from tests.table.cells import contents

CELLS = {"age": [30, 41, 52], "rate": [0.5, None, -1.25], "job": ["cook", "a b", "cook"]}
FRAME = pd.DataFrame(CELLS)
CSV = FRAME.to_csv(index=False).encode()
ARFF = """% Loans
@RELATION loans
@attribute age numeric
@attribute 'rate' real
@attribute job{cook,'a b'}
@DATA
30,0.5,cook
% A remark
41, ?, 'a b'
52,-1.25,"cook"
"""


def zipped(members):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def as_json(orient, **options):
    return FRAME.to_json(orient=orient, **options).encode()


WRITERS = {
    "JSON lines": as_json("records", lines=True),
    "JSON lines, gzipped": gzip.compress(as_json("records", lines=True)),
    "JSON array": as_json("records", indent=2),
    "JSON objects": "\n".join(
        json.dumps(row, indent=1) for row in json.loads(as_json("records"))
    ).encode(),
    "JSON in UTF-16": as_json("records").decode().encode("utf-16"),
    "JSON by column": as_json("columns"),
    "JSON, split": as_json("split", indent=1),
    "JSON with a schema": as_json("table", index=False),
    "JSON lists": json.dumps(CELLS).encode(),
    "bzip2": bz2.compress(CSV),
    "xz": lzma.compress(CSV),
    "zstd": pa.compress(CSV, "zstd", asbytes=True),
    "lz4": pa.compress(CSV, "lz4", asbytes=True),
    "zip": zipped({"d/": "", "d/a.csv": CSV, "__MACOSX/d/._a.csv": "x", "README.txt": "x"}),
    "zipped Parquet": zipped({"a": FRAME.to_parquet()}),
    "ARFF": ARFF.encode(),
    "spaces": b'  age   rate job\n30 0.5\tcook \n41 NA "a b"\n 52 -1.25 cook\n',
    "Feather": FRAME.to_feather,
    "ORC": FRAME.to_orc,
    "Arrow from Polars": pl.DataFrame(CELLS).write_ipc,
    "Arrow stream": pl.DataFrame(CELLS).write_ipc_stream,
    "Stata 114": lambda path: FRAME.to_stata(path, write_index=False),
    "Stata 118": lambda path: FRAME.to_stata(path, write_index=False, version=118),
    "SPSS": lambda path: pyreadstat.write_sav(FRAME, path, compress=True),
    "SAS transport": lambda path: pyreadstat.write_xport(FRAME, path),
}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "data"


@pytest.fixture
def opened(path):
    def opened(content=None, **options):
        if content is not None:
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
        with open_table(path, Reading(**options)) as file:
            columns = map(list, zip(*file.raw.fetchall(), strict=True))
            return dict(zip(file.names, columns, strict=True)), file.declared

    return opened


@pytest.mark.parametrize("form", WRITERS)
def test_every_format_gives_the_same_table_or_is_refused_if_torn(path, form):
    (WRITERS[form] if callable(WRITERS[form]) else lambda to: to.write_bytes(WRITERS[form]))(path)
    assert contents(read_table(path)) == CELLS
    if form not in ("ARFF", "spaces"):
        path.write_bytes(path.read_bytes()[: path.stat().st_size // 2 - 1])
        with pytest.raises(InputError, match="cannot read"):
            read_table(path)


def test_arff_declares_its_categories(path):
    path.write_text("@relation r\n@attribute a {1,2}\n@attribute b real\n@data\n1\t1\n2\t2\n")
    assert contents(read_table(path)) == {"a": ["1", "2"], "b": [1, 2]}


def test_json_keeps_its_text_and_its_keys(opened):
    cells, _ = opened(
        '{"x": 1, "X": "007", "day": "2024-01-31", "a/b": {"c": 1}, "n": 18446744073709551615}\n'
        '{"X": "8", "x": -2, "late": true}\n'
    )
    assert cells == {
        "x": [1, -2],
        "X": ["007", "8"],
        "day": ["2024-01-31", None],
        "a/b": ['{"c":1}', None],
        "n": [2**64 - 1, None],
        "late": [None, True],
    }
    assert opened('{"x": 1, "tags": [2]}\n')[0] == {"x": [1], "tags": ["[2]"]}


def test_feather_keeps_categories_of_any_type(path, opened):
    pd.DataFrame({"stars": pd.Categorical([1, 3], [3, 2, 1], ordered=True)}).to_feather(path)
    cells, declared = opened()
    assert (cells, declared.orders) == ({"stars": ["1", "3"]}, {"stars": ("3", "2", "1")})
    pl.Series("risk", ["high"], pl.Enum(["low", "high"])).to_frame().write_ipc(path)
    assert opened()[1].orders == {"risk": ("low", "high")}


def test_the_bands_of_a_cut_in_feather(path):
    pd.DataFrame({"band": pd.cut([1], [0, 2, 4], right=False)}).to_feather(path)
    # Where pandas has taught Arrow its types, neither can read such a file.
    program = f"""from rulecast.table.io.open_table import open_table
with open_table({str(path)!r}) as file: print(file.declared.orders["band"])"""
    assert (
        subprocess.check_output([sys.executable, "-c", program]).strip() == b"('[0, 2)', '[2, 4)')"
    )


def test_spss_labels_missing_values_and_dates(path, opened, monkeypatch):
    days = [dt.date(2024, 1, 31), None, dt.date(1950, 2, 1)]
    columns = {"risk": [3, 1, 9], "sex": [1, 2, 7], "age": [30, 40, 90], "born": days}
    pyreadstat.write_sav(
        pd.DataFrame(columns),
        path,
        variable_value_labels={
            "risk": {3: "high", 1: "low", 2: "some", 9: "refused"},
            "sex": {1: "m", 2: "f"},
            "age": {90: "90 or more"},
        },
        variable_measure={"risk": "ordinal", "sex": "nominal"},
        missing_ranges={"risk": [9]},
    )
    cells, declared = opened()
    assert cells == columns | {"risk": ["high", "low", None], "sex": ["m", "f", "7"]}
    assert declared.orders == {"risk": ("low", "some", "high", "refused")}
    assert "'90 = 90 or more'" in declared.notes[0]
    monkeypatch.setitem(sys.modules, "pyreadstat", None)
    with pytest.raises(InputError, match=r"SPSS.*rulecast\[stats\]"):
        opened()


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (zipped({"a.csv": CSV, "b.csv": CSV}), {}, "zip archive of 'a.csv', 'b.csv'"),
        (pickle.dumps(CELLS), {}, "a Python pickle"),
        (gzip.compress(b"RDX3\nX\n\0"), {}, "an R data file"),
        (b"\x07\0\x01\xd8\xff\xfe\0\0\x99" * 9, {}, "binary or damaged"),
        (b"a,b\n\0\0\0\xff", {"encoding": "cp1252"}, "binary or damaged"),
        (b"a,b\n\x81,1\n", {"encoding": "cp1252"}, "not cp1252 text, but"),
        ("[[1, 2], [3, 4]]", {}, "an object for each row"),
        ('// Loans\n{"a": 1}\n', {}, "Malformed JSON"),
        (ARFF + "1,2", {}, "3 attributes, but has the row '1,2'"),
        (ARFF + "{0 1}", {}, "sparse ARFF"),
        (CSV, {"header": 9}, "row 9 is empty"),
        (CSV, {"footer": 3}, "no rows above"),
    ],
)
def test_the_true_cause_is_named(opened, content, options, message):
    with pytest.raises(InputError, match=message) as caught:
        opened(content, **options)
    assert "--encoding" not in str(caught.value)


BODY = "".join(f"{row},{20 + row * 7 % 30},{'bad' if row % 3 else 'good'}\n" for row in range(12))


@pytest.mark.parametrize(
    ("content", "options", "note"),
    [
        (f",X1,Y\nid,age,y\n{BODY}", {}, "the second is the header"),
        (f"X0,X1,Y\nid,age,y\n{BODY}", {"header": 2}, ""),
        (f"id,age,y\n{BODY}\n\nTotal amount funded: 123456\n", {}, "Total amount"),
        (f"id,age,y\n{BODY}Source: the bank, 2024\n(12 rows)", {}, "(12 rows)"),
        (f"id,age,y\n{BODY},,\nConfidential,,\n,,\n", {}, "Confidential"),
        (f"```csv\nid,age,y\n{BODY}```\n", {}, "```"),
        (f"id,age,y\n{BODY}\n66,1,2,3\n", {"footer": 1}, ""),
        (f"id,age,y\n{BODY}".replace(",", ":"), {"delimiter": ":"}, ""),
        (f"id,age,y\n{BODY}", {"sheet": "a"}, "--sheet has no effect"),
    ],
)
def test_margins_are_left_out(opened, content, options, note):
    cells, declared = opened(content, **options)
    assert cells == opened(f"id,age,y\n{BODY}")[0]
    assert [note in one for one in declared.notes] == ([True] if note else [])


@pytest.mark.parametrize("last", ["Ann Lee,,", "Ann,,x", '"Ann\nNote: not a footer",,', "NA,,"])
def test_a_last_row_with_few_cells_is_data(opened, last):
    cells, declared = opened(f"name,age,y\nBo,1,x\nCy,2,x\n\n{last}\n")
    assert (len(cells["name"]), declared.notes) == (3, ())


@pytest.mark.parametrize(
    "body", [BODY, "1.5,7\n2.5,9\n0.5,8\n", "red,C1\nblue,C2\nred,C3\n", "?,1,x\n" + BODY * 2]
)
def test_a_first_row_of_data_is_never_a_header(opened, body):
    body = body.replace("?,1,x", "?,21,bad")
    with pytest.raises(InputError, match=r"row 1 looks like data.*--header none"):
        opened(body)
    assert len(opened(body, header="none")[0]["column0"]) == body.count("\n")
    assert len(next(iter(opened(body, header=1)[0].values()))) == body.count("\n") - 1


@pytest.mark.parametrize("header", ["0,1,2", "0,1,y", "2015,2020,y", "id,7,good"])
def test_numbers_can_be_names(opened, header):
    assert list(opened(f"{header}\n{BODY}")[0]) == header.split(",")


def test_a_name_can_be_one_of_its_columns_words(opened):
    assert list(opened("text,spam\nbuy now,spam\nsee you,ham\n")[0]) == ["text", "spam"]


def test_an_unusual_delimiter_is_pointed_out(path):
    path.write_text("job:y\ncook:bad\n")
    with pytest.raises(InputError, match=r"no column 'job'.*If ':' parts cells"):
        read_table(path, [Column("job", "category", 0)])


def test_two_full_rows_of_names_are_a_doubt(opened):
    with pytest.raises(InputError, match="--header 2"):
        opened(f"X0,X1,Y\nid,age,y\n{BODY}")


def test_repeated_names_are_told_apart_and_never_picked(path, opened):
    assert list(opened("a,a,a.1\n1,1,2\n")[0]) == ["a", "a.2", "a.1"]
    assert opened("a,a\n1,2\n")[0] == {"a.0": ["1"], "a.1": ["2"]}
    with pytest.raises(InputError, match="more than one column named 'a'"):
        read_table(path, [Column("a", "integer", 0)])


def test_a_guarded_name_is_read_back(opened):
    assert list(opened("'=a,'b\n1,2\n")[0]) == ["=a", "'b"]


def test_formulas_with_no_stored_value(path, opened):
    book = openpyxl.Workbook()
    for row in ([], [None, "a", "twice"], [None, 1, 2], [None, 2, "=B4*2"]):
        book.active.append(row)
    book.save(path)
    cells, declared = opened(header=2)
    assert cells == {"a": ["1", "2"], "twice": ["2", None]}
    assert "'twice' has formulas with no stored value" in declared.notes[0]
    for stored, expected in [((), [None, None]), ((None, 2), ["2", "0"])]:
        with xlsxwriter.Workbook(path) as book:
            sheet = book.add_worksheet()
            sheet.write_column(0, 0, ["a", 1, 0])
            sheet.write_column(0, 1, ["twice", None, "=A3*2"])
            sheet.write_formula(1, 1, "=A2*2", *stored)
        cells, declared = opened()
        assert (cells["twice"], len(declared.notes)) == (expected, 0 if stored else 1)
