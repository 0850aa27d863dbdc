"""One row gets one answer: a table of every type, in every format and spelling, by every route."""

import csv
import sqlite3
import warnings
from contextlib import closing
from decimal import Decimal

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import rulecast as rc
from rulecast.table.files import read_table
from rulecast.table.reading import Reading

ROWS = 600
GRADES = ["none", "mild", "fair", "bad", "dire"]
MISSING = ("score=-999", "closed=9999-12-31")


def generated(seed):
    """The table, and labels to which every column matters."""
    draw = np.random.default_rng(seed)
    levels = {}

    def levelled(name, values):
        levels[name] = draw.integers(0, len(values), ROWS)
        levels[name] = levels[name], len(values)
        return pd.Series(values).iloc[levels[name][0]].reset_index(drop=True)

    days = pd.date_range("1965-01-01", periods=300, freq="73D")
    columns = {
        "income": pd.array(np.arange(1000, 9000, 7), "Int64"),
        "huge": pd.array(2**53 + np.arange(10), "Int64"),
        "balance": np.arange(-3000, 3000, 12.25),
        "ratio": np.arange(1, 10, dtype=np.float32) / np.float32(10),
        "price": [Decimal(cents) / 100 for cents in range(105, 300_000, 1501)],
        "used": np.arange(4.5, 99),
        "score": np.arange(450, 850),
        "owner": pd.array([False, True]),
        "insured": ["no", "yes"],
        "job": ["clerk", 'O\'Neil; "x"', "Zürich", "=1+1"],
        "zip": ["007", "012", "120", "450"],
        "grade": pd.Categorical(GRADES, GRADES, ordered=True),
        "born": days,
        "closed": days,
        "seen": pd.date_range("2024-03-30", periods=200, freq="17min", tz="Europe/Berlin"),
        "wait": pd.to_timedelta(np.arange(6, 1500, 6), "h"),
        "month": pd.period_range("2020-01", periods=30, freq="M"),
    }
    frame = pd.DataFrame({name: levelled(name, values) for name, values in columns.items()})
    votes = sum(
        level >= draw.integers(0.4 * size, 0.6 * size + 1).clip(1, size - 1)
        for level, size in levels.values()
    )
    for name in frame.columns.drop(["score", "closed"]):
        frame[name] = frame[name].mask(draw.random(ROWS) < 0.03)
    frame.loc[draw.random(ROWS) < 0.1, "score"] = -999
    frame["closed"] = frame.closed.dt.as_unit("us").mask(
        draw.random(ROWS) < 0.1, pd.Timestamp("9999-12-31")
    )
    return frame, np.where(votes > np.median(votes), "bad", "good")


def spelled(frame, marks, day, blank):
    """As a person's spreadsheet shows it. `marks` are the thousands' and the decimal."""

    def number(form):
        return lambda value: form.format(value).translate(str.maketrans(",.", marks))

    forms = {
        "income": number("{:,.0f}"),
        "balance": number("{:,.2f}"),
        "ratio": number("{:.1f}"),
        "price": number("€{:,.2f}"),
        "used": number("{:.1f}%"),
        "score": number("{:.1f}"),
        "wait": lambda value: number("{}")(value) if isinstance(value, float) else str(value),
        "owner": lambda value: str(value).upper(),
        "insured": " {} ".format,
        "born": lambda value: value.strftime(day),
        "seen": lambda value: value.tz_convert("UTC").strftime(f"{day} %H:%M"),
    }
    return pd.DataFrame(
        {
            name: [blank if pd.isna(cell) else forms.get(name, str)(cell) for cell in frame[name]]
            for name in frame
        }
    )


def starts(month):
    return month.dt.start_time if isinstance(month.dtype, pd.PeriodDtype) else month


def for_a_sheet(frame):
    return frame.assign(
        huge=frame.huge.astype("string"),
        ratio=frame.ratio.astype(float),
        price=frame.price.astype(float),
        seen=frame.seen.dt.tz_convert(None),
        month=starts(frame.month),
    )


def workbook(frame, path):
    options = {"options": {"strings_to_formulas": False}}
    for_a_sheet(frame).to_excel(path, index=False, engine="xlsxwriter", engine_kwargs=options)


def text(separator, *spelling, **options):
    def write(frame, path):
        cells = spelled(frame, *spelling) if spelling else frame
        cells.to_csv(path, sep=separator, index=False, **options)

    return write


WRITERS = {
    "plain.csv": text(","),
    "packed.csv.gz": text(","),
    "packed.zip": text(",", compression="zip"),
    "american.csv": text(",", ",.", "%m/%d/%Y", "N/A"),
    "german.csv": text(";", ".,", "%d.%m.%Y", "", encoding="utf-8-sig"),
    "french.tsv": text("\t", "\xa0,", "%d/%m/%Y", "?", encoding="utf-16"),
    "british.txt": text("|", ",.", "%d-%b-%Y", "NULL"),
    "typed.parquet": lambda frame, path: frame.to_parquet(path),
    "typed.feather": lambda frame, path: frame.to_feather(path),
    "words.parquet": lambda frame, path: spelled(frame, ",.", "%Y-%m-%d", None).to_parquet(path),
    "words.jsonl": lambda frame, path: spelled(frame, ",.", "%Y-%m-%d", None).to_json(
        path, orient="records", lines=True
    ),
    "sheet.xlsx": workbook,
}
TRAININGS = ["frame", "typed.parquet", "plain.csv", "american.csv", "german.csv", "sheet.xlsx"]


def fitted(training, frame, y, folder):
    model = rc.RuleSetClassifier(
        time=False, max_conditions=1, max_rules=60, correction="none", keep=["huge"]
    )
    if training == "frame":
        return model.set_params(missing=MISSING).fit(frame, y)
    WRITERS[training](frame, folder / training)
    reading = Reading(missing=MISSING, order={"grade": GRADES})
    return model.fit(read_table(folder / training, reading=reading), y)


def by_command(model, path):
    scored = path.with_name("scored.parquet")
    rc.score(model, path, scored, keep=[])
    return pd.read_parquet(scored).probability_bad


def by_duckdb(model, source):
    with duckdb.connect() as connection:
        connection.execute(f"SET TimeZone = 'Asia/Tokyo'; CREATE TABLE data AS FROM {source}")
        return [row[1] for row in connection.execute(model.to_sql(keep=[])).fetchall()]


def by_sqlite(model, path):
    """As its own `.import` stores a CSV file: all text."""
    with (
        path.open(encoding="utf-8-sig", newline="") as file,
        closing(sqlite3.connect("")) as database,
    ):
        names, *rows = csv.reader(file, delimiter=";" if "german" in path.name else ",")
        database.execute(f"CREATE TABLE data ({', '.join(f'{name} TEXT' for name in names)})")
        database.executemany(f"INSERT INTO data VALUES ({', '.join('?' * len(names))})", rows)
        return [row[1] for row in database.execute(model.to_sql(dialect="sqlite", keep=[]))]


def routes(model, frame, folder, training):
    def in_memory(table):
        return lambda: model.predict_proba(table())[:, 0]

    folder.mkdir()
    for name, write in WRITERS.items():
        write(frame, folder / name)
        yield name, lambda name=name: by_command(model, folder / name)
    typed, exact = folder / "typed.parquet", {"huge": "Int64"}
    yield "pandas", in_memory(lambda: frame)
    yield "arrow", in_memory(lambda: pa.table(frame))
    yield "polars", in_memory(lambda: pl.from_pandas(frame.assign(month=starts(frame.month))))
    yield "records", in_memory(lambda: frame.to_dict("records"))
    yield "read_table", in_memory(lambda: read_table(typed))
    yield "read_parquet", in_memory(lambda: pd.read_parquet(typed))
    yield (
        "read_excel",
        in_memory(lambda: pd.read_excel(folder / "sheet.xlsx", engine="calamine", dtype=exact)),
    )
    for name in ("plain.csv", "american.csv"):
        yield (
            f"read_csv {name}",
            in_memory(lambda name=name: pd.read_csv(folder / name, dtype=exact)),
        )
    yield "as text", in_memory(lambda: pd.read_csv(folder / "german.csv", sep=";", dtype=str))
    yield "duckdb", lambda: by_duckdb(model, f"'{typed}'")
    # A query reads text as training spelled it.
    own = folder / training
    if training.endswith(".csv"):
        yield "duckdb on text", lambda: by_duckdb(model, f"read_csv('{own}', all_varchar = true)")
        yield "sqlite", lambda: by_sqlite(model, own)


def outcomes(model, frame, folder, training, expected):
    """The routes that refuse, by name. Any that gives another answer fails the test."""
    refused = {}
    for name, route in routes(model, frame, folder, training):
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", rc.DataWarning)
                found = route()
        except (rc.InputError, duckdb.Error) as error:
            refused[name] = str(error)
        else:
            np.testing.assert_allclose(found, expected, rtol=1e-9, err_msg=name)
    return refused


@pytest.mark.parametrize(("seed", "training"), list(enumerate(TRAININGS)))
def test_every_route_gives_the_same_answer_or_names_the_cause(seed, training, tmp_path):
    frame, y = generated(seed)
    if training.endswith((".csv", ".xlsx")):  # These have no type for a duration or a period.
        frame = frame.assign(wait=frame.wait / pd.Timedelta(days=1), month=starts(frame.month))
    fitted(training, frame, y, tmp_path).save(tmp_path / "model.json")
    model = rc.load(tmp_path / "model.json")
    assert [column.name for column in model.model_.used_columns] == list(frame)
    expected = model.predict_proba(frame)[:, 0]
    assert np.mean(np.where(expected > 0.5, "bad", "good") == y) > 0.85
    # A frame of text has no delimiter and no habits, so it may be in another country's spelling.
    refused = outcomes(model, frame, tmp_path / "all", training, expected)
    assert refused.keys() <= {"as text", "read_csv american.csv"}, refused
    assert all("column 'income'" in cause for cause in refused.values())

    # One row has no neighbours to settle a doubt, so it may be refused; but never misread.
    row = [np.random.default_rng(seed).integers(ROWS)]
    refused = outcomes(
        model, frame.iloc[row].reset_index(drop=True), tmp_path / "one", training, expected[row]
    )
    assert all("column '" in cause for cause in refused.values()), refused
    assert len(refused) < 6
