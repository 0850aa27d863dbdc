import datetime as dt
import gzip
import signal
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from rulecast.errors import InputError
from rulecast.table import files, lazy
from rulecast.table.files import read_table
from rulecast.table.frames import as_table
from rulecast.table.io import fetching
from rulecast.table.io.open_table import open_table
from rulecast.table.reading import Reading
from rulecast.table.schema import Column
from tests.table.cells import cells, contents, kinds

CLEAN = """zip,income,opened,city,owner
007,1234.5,2024-01-31,Zürich,true
120,,2024-02-01,,false
450,-0.25,,São Paulo,true
"""
EXPECTED = {
    "zip": ["007", "120", "450"],
    "income": [1234.5, None, -0.25],
    "opened": ["2024-01-31", "2024-02-01", None],
    "city": ["Zürich", None, "São Paulo"],
    "owner": ["true", "false", "true"],
}
TYPED = EXPECTED | {
    "opened": [dt.date(2024, 1, 31), dt.date(2024, 2, 1), None],
    "owner": [True, False, True],
}
GERMAN = CLEAN.replace(",", ";").replace(".", ",").replace("1234", "1.234")
SAVED = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "semicolons": GERMAN,
    "declared delimiter": "sep=;\n" + GERMAN,
    "windows": b"\xef\xbb\xbf" + CLEAN.replace("\n", "\r\n").encode(),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 2),
    "old mac": CLEAN.replace("\n", "\r"),
    "utf-16": CLEAN.encode("utf-16"),
    "gzip": gzip.compress(CLEAN.encode()),
    "title": "Loans, by city\n\n" + CLEAN,
    "padded title": "Loans;;;;\r\n;;;;\r\n" + GERMAN.replace("\n", "\r\n"),
    "wide title": "Report:,Loans,by,city,\n" + CLEAN,
    "title on two lines": '"Loans\nby city",,,,\n' + CLEAN,
    "empty rows": CLEAN.replace("false\n", "false\n\n,,,,\n  \n") + ",,,,\n",
    "empty column": CLEAN.replace("\n", ",\n"),
    "spaces": CLEAN.replace(",", " ,\xa0"),
    "missing words": CLEAN.replace(",,", ",N/A,"),
}


@pytest.fixture
def read(tmp_path):
    def read(content, columns=None, **options):
        path = tmp_path / "it's [1]*.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_table(path, columns, Reading(**options))

    return read


def one_column(*words, delimiter=","):
    return f"a{delimiter}b\n" + "".join(f'"{word}"{delimiter}x\n' for word in words)


@pytest.mark.parametrize("form", SAVED)
def test_files_as_people_save_them(read, form):
    table = read(SAVED[form])
    assert contents(table) == EXPECTED
    assert kinds(table) == ["category", "number", "date", "category", "boolean"]


def test_long_columns_of_text_are_coded_as_short_ones(read, monkeypatch):
    words = ["b", "", "Z", "é", "😀", "\uffee", "b", "a'"] * 3
    short = read(one_column(*words)), read(one_column("", ""), text=("a",))
    monkeypatch.setattr(fetching, "FEW_ROWS", 0)
    long = read(one_column(*words)), read(one_column("", ""), text=("a",))
    assert [(one.columns, contents(one)) for one in long] == [
        (one.columns, contents(one)) for one in short
    ]
    assert contents(read(CLEAN)) == EXPECTED


def test_a_code_page_must_be_named(read):
    with pytest.raises(InputError, match="--encoding"):
        read(CLEAN.encode("cp1252"))
    assert contents(read(CLEAN.encode("cp1252"), encoding="cp1252")) == EXPECTED


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        (["1,234.5", "$7", "(3)", "−2", "1e3"], [1234.5, 7, -3, -2, 1000]),
        (["1.234,50-", "12-", "3,25", "0,5−"], [-1234.5, -12, 3.25, -0.5]),
        (["(1.234)", "2.345"], [-1.234, 2.345]),
        (["−1.234", "2.345"], [-1.234, 2.345]),
        *(([word, "3"], [word, "3"]) for word in ("(12", "12)", "(-12)", "--3", "-3-")),
        (["1 234,5", "1.234", "#DIV/0!"], [1234.5, 1234, None]),
        (["1,234", "1,234,567"], [1234, 1234567]),
        (["1.234", "2.5", "-inf"], [1.234, 2.5, float("-inf")]),
        (["12%", "1.5 %", "-"], [12, 1.5, None]),
        ([2**53 + 1, "NULL"], [2**53 + 1, None]),
        ([2**64 - 1, "", 3], [2**64 - 1, None, 3]),
        (["1" * 30, "2"], ["1" * 30, "2"]),
        (["01/02/2024", "31/01/2024"], ["2024-02-01", "2024-01-31"]),
        (["1/2/24", "1/31/24"], ["2024-01-02", "2024-01-31"]),
        (["01.02.2024", "2024/03/04"], ["2024-02-01", "2024-03-04"]),
        (["5-Jan-24", "March 7, 2024"], ["2024-01-05", "2024-03-07"]),
        (["Dec-2015", "march 2016", "MAY/2016"], ["2015-12-01", "2016-03-01", "2016-05-01"]),
        (["Dec-15", "Mars 2016"], ["Dec-15", "Mars 2016"]),
        (["1/31/2024 9:05 PM"], ["2024-01-31T21:05:00.000000"]),
        (["2024-01-31T09:00:00+02:00"], ["2024-01-31T07:00:00.000000"]),
        (["NA", "EU", ""], ["NA", "EU", None]),
        (["NA", "none", "some"], [None, "none", "some"]),
        (["2", "4", "more"], ["2", "4", "more"]),
    ],
)
def test_spellings(read, words, expected):
    assert cells(read(one_column(*words)), "a") == expected


@pytest.mark.parametrize(
    ("words", "message", "option", "first"),
    [
        (["1,234"], "--decimal", {"decimal": "."}, 1234),
        (["1,234"], "--decimal", {"decimal": ","}, 1.234),
        (["01/02/2024"], "--date-order", {"date_order": "mdy"}, "2024-01-02"),
        (["n.d.", *range(30)], "'n.d.' among", {"missing": ("n.d.",)}, None),
        (["1.5", "2,5"], "mixes decimal marks", {"text": ("a",)}, "1.5"),
        (["$1", "€2"], "mixes units", {"text": ("a",)}, "$1"),
        (["13/1/2024", "1/13/2024"], "day-first", {"text": ("a",)}, "13/1/2024"),
        (["13/1/55"], "century", {"text": ("a",)}, "13/1/55"),
        (["kg", *[0, 1] * 5], "'kg' among", {"missing": ("kg",)}, None),
        ([*range(90), *map("<{}".format, range(8))], "'<0' among", {"text": ("a",)}, "0"),
    ],
)
def test_doubt_is_an_error_that_an_option_settles(read, words, message, option, first):
    with pytest.raises(InputError, match=f"column 'a': .*{message}"):
        read(one_column(*words))
    assert cells(read(one_column(*words), **option), "a")[0] == first


@pytest.mark.parametrize("columns", [None, [Column("n", "number", 1)]])
@pytest.mark.parametrize("total", ["Total;4,0;y", " SUM ;9;"])
def test_a_row_of_totals_is_refused_with_or_without_a_model(read, columns, total):
    rows = "loss;n;b\nsome;1,5;x\nnone;2,5;y\n"
    with pytest.raises(InputError, match=r"column 'loss': .*sum of the others"):
        read(f"{rows}{total}\n;;\n", columns)
    assert read(f"{rows}{total}\n", columns, text=("loss",)).rows == 3
    assert read(f"{rows}total;3,5;x\n", columns).rows == 3


def test_a_large_file_with_missing_words_keeps_its_order(tmp_path):
    rows, padding = np.arange(200_000), "x" * 400  # Enough bytes for several threads.
    with (tmp_path / "a.csv").open("w") as file:
        file.write("n,word,padding\n")
        file.writelines(
            f"{row if row % 7 else 'NA'},w{row % 9},{padding}\n" for row in rows.tolist()
        )
    columns = [Column("n", "integer", 0), Column("word", "category", 1, ("w0",))]
    (data, missing), (words, _) = read_table(tmp_path / "a.csv", columns).values.values()
    assert np.array_equal(words, rows % 9 > 0)
    assert np.array_equal(missing, rows % 7 == 0)
    assert np.array_equal(data[~missing], rows[~missing])


def test_other_columns_settle_a_doubt(read):
    table = read("a;b;c;d\n1.234;0,5;01/02/2024;01/13/2024\n")
    assert (cells(table, "a"), cells(table, "c")) == ([1234], ["2024-01-02"])


def test_a_number_can_stand_for_missing(read):
    assert cells(read(one_column(1, -999), missing=("-999",)), "a") == [1, None]


def test_no_type_rests_on_the_first_rows(read):
    table = read("a,b\n" + "1,1\n" * 30_000 + "1.5,01\n")
    assert (cells(table, "a")[-1], cells(table, "b")[-1]) == (1.5, "01")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        ("a,b\n", "no rows"),
        ("a,b\n1,2\n3,4\n5,6,7\n", "line 4 has more cells"),
        ("a,b\n1,2\n3,4\n5\n", "line 4 has fewer cells"),
        (b"\x89PNG\x00\x01\xff", "cannot read"),
        (b"PK\x03\x04 torn", "not a workbook"),
        pytest.param("a" * 5_000_000, "limit of 4 MB", id="one long line"),
        pytest.param("a,b\n1,2\n3," + "x" * 5_000_000 + "\n", "line 3 is longer", id="a long line"),
        (b"PAR1 torn", "cannot read"),
        (gzip.compress(CLEAN.encode())[:-20], "cannot read"),
    ],
)
def test_broken_files(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


def test_ctrl_c_passes_through_an_open_file_and_its_handler_is_put_back(tmp_path):
    (tmp_path / "a.csv").write_text(CLEAN, encoding="utf-8")
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt), open_table(tmp_path / "a.csv"):
        signal.raise_signal(signal.SIGINT)
    assert signal.signal(signal.SIGINT, before) is signal.default_int_handler
    with ThreadPoolExecutor(1) as pool:  # Only the main thread may set a handler.
        assert pool.submit(read_table, tmp_path / "a.csv").result().rows == 3


def test_a_url_is_a_local_path_and_no_extension_is_fetched(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "s3:").mkdir()
    (tmp_path / "s3:" / "a.csv").write_text(CLEAN, encoding="utf-8")
    with open_table("s3://a.csv") as file:
        assert file.count() == 3
        setting = "SELECT current_setting('autoinstall_known_extensions')"
        assert file.connection.sql(setting).fetchall() == [(False,)]


def test_the_model_decides_and_every_row_is_kept(read):
    columns = [
        Column("code", "category", 0, (" b", "1", "NA")),
        Column("n", "integer", 1),
        Column("owner", "boolean", 2, ("false", "true")),
    ]
    table = read('n,junk,code,owner\n007,x,1,Yes\n,,,\n"1,234",,NA,0\n2,,b,\n3,,01,\n', columns)
    assert contents(table) == {
        "code": ["1", None, "NA", " b", "<unseen>"],
        "n": [7, None, 1234, 2, 3],
        "owner": ["true", None, "false", None, None],
    }
    assert cells(read("n\n1\n\n2\n", columns[1:2]), "n") == [1, None, 2]
    assert read("n\n1\n2\n", []).rows == 2
    with pytest.raises(InputError, match="column 'n': it holds 'many'"):
        read("n,b\nmany,1\n", columns[1:2])


def test_a_relation_leaves_other_columns_untouched(tmp_path):
    (tmp_path / "a.csv").write_text("id;n\n 007 ;1,5\nNA;\n")
    with open_table(tmp_path / "a.csv") as file:
        cells = {"id": file.untouched("id"), **file.expressions([Column("n", "number", 0)])}
        assert file.select(cells).fetchall() == [(" 007 ", 1.5), ("NA", None)]


def test_a_workbook(tmp_path):
    book = openpyxl.Workbook()
    for row in [["Loans"], [], list(TYPED), *zip(*TYPED.values(), strict=True)]:
        book.active.append(row)
    book.save(tmp_path / "a.xlsx")
    assert contents(read_table(tmp_path / "a.xlsx")) == EXPECTED
    other = book.create_sheet("other")
    other.append(["a\nb", "c"])
    other.append([1.234, "0,5"])
    book.save(tmp_path / "a.xlsx")
    with pytest.raises(InputError, match="--sheet"):
        read_table(tmp_path / "a.xlsx")
    table = read_table(tmp_path / "a.xlsx", reading=Reading(sheet="other"))
    assert contents(table) == {"a\nb": [1.234], "c": [0.5]}


@pytest.mark.parametrize("lazy_cells", [0, files.LAZY_CELLS])
def test_parquet_reads_as_its_frame_does(tmp_path, monkeypatch, lazy_cells):
    monkeypatch.setattr(files, "LAZY_CELLS", lazy_cells)
    frame = pa.table(
        TYPED
        | {
            "long": [2**63 - 1, None, 0],
            "single": pa.array([0.1, float("nan"), None], pa.float32()),
            "price": [Decimal("0.10"), None, Decimal("2.50")],
            "seen": pa.array([1_000, None, 2_000], pa.timestamp("ms", "Asia/Tokyo")),
        }
    )
    pq.write_table(frame, tmp_path / "a.parquet")
    expected = as_table(frame)
    assert read_table(tmp_path / "a.parquet").columns == expected.columns
    assert contents(read_table(tmp_path / "a.parquet")) == contents(expected)
    assert contents(read_table(tmp_path / "a.parquet", expected.columns)) == contents(expected)


@pytest.mark.parametrize("most_picked", [0, 2, lazy.MOST_PICKED])
def test_rows_taken_from_disk_are_typed_as_the_whole_file(tmp_path, monkeypatch, most_picked):
    monkeypatch.setattr(files, "LAZY_CELLS", 0)
    monkeypatch.setattr(lazy, "MOST_PICKED", most_picked)
    midnights = [dt.datetime(2024, 1, day) for day in range(1, 6)]
    frame = pa.table(
        {
            "city": [None, "Oslo", "Bern", "Oslo", None, "Agra"],
            "seen": [*midnights, dt.datetime(2024, 1, 6, 12)],
            "opened": [None, *midnights],
            "owner": [None, True, False, None, None, True],
            "count": [None, 1, 2, 3, None, 5],
            "empty": pa.array([None] * 6, pa.string()),
        }
    )
    for start in (0, 3):
        pq.write_table(frame[start : start + 3], tmp_path / f"{start}.parquet", row_group_size=2)
    table, expected = read_table(tmp_path), as_table(frame)
    assert contents(table) == contents(expected)
    for rows in (np.array([4, 0]), np.array([5, 1, 1, -3]), np.arange(6) > 0, slice(1, 4)):
        taken = table.take(rows)
        assert taken.columns == expected.columns
        assert contents(taken) == contents(expected.take(rows))
        assert contents(taken.take(np.array([1]))) == contents(expected.take(rows).take([1]))
    assert table.take(np.zeros(6, np.bool_)).rows == 0


@pytest.mark.parametrize(("digits", "scale"), [(9, 2), (18, 4), (38, 10), (38, 30)])
def test_a_decimal_becomes_the_nearest_double(tmp_path, digits, scale):
    random = np.random.default_rng(0)
    decimals = [
        Decimal(f"{sign}{''.join(map(str, random.integers(0, 10, length)))}e-{scale}")
        for length in range(1, digits + 1)
        for sign in "+-" * 20
    ]
    column = pa.array(decimals, pa.decimal128(digits, scale))
    pq.write_table(pa.table({"a": column}), tmp_path / "a.parquet")
    assert contents(read_table(tmp_path / "a.parquet")) == {"a": list(map(float, decimals))}


def test_a_parquet_folder_of_other_types_than_the_models(tmp_path):
    for year in (2023, 2024):
        (tmp_path / f"year={year}").mkdir()
        part = pa.table({"zip": [7.0], "n": ["1.5"], "owner": [1]})
        pq.write_table(part, tmp_path / f"year={year}" / "part.parquet")
    columns = [
        Column("zip", "category", 0, ("007",)),
        Column("n", "number", 1),
        Column("owner", "boolean", 2, ("false", "true")),
    ]
    assert contents(read_table(tmp_path, [*columns, Column("year", "integer", 3)])) == {
        "zip": ["007", "007"],
        "n": [1.5, 1.5],
        "owner": ["true", "true"],
        "year": [2023, 2024],
    }
    with pytest.raises(InputError, match="fitted on dates"):
        read_table(tmp_path, [Column("zip", "date", 0)])


def test_a_parquet_folder_leaves_out_what_its_writer_left_behind(tmp_path):
    folder = tmp_path / ".loans"
    places = ["_year=1", "_year=2", "_temporary/0/_year=1", "_year=2/.ipynb_checkpoints"]
    for number, place in enumerate(places):
        (folder / place).mkdir(parents=True)
        pq.write_table(pa.table({"x": [number]}), folder / place / "part.parquet")
    assert contents(read_table(folder)) == {"x": [0, 1], "_year": [1, 2]}
    (folder / "_delta_log").mkdir()
    with pytest.raises(InputError, match="Delta table"):
        read_table(folder)


def test_the_name_of_a_folder_above_never_replaces_a_column(tmp_path):
    folder = tmp_path / "x=7" / "data"
    (folder / "year=1").mkdir(parents=True)
    pq.write_table(pa.table({"x": [1, 2]}), folder / "year=1" / "part.parquet")
    assert contents(read_table(folder / "year=1")) == {"x": [1, 2]}
    assert contents(read_table(folder)) == {"x": [1, 2], "year": [1, 1]}
