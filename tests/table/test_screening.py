import numpy as np
import pytest

from rulecast.table.frames import as_table
from rulecast.table.screening import identifier_columns, likely_leaks, numbers_as_text


@pytest.mark.parametrize("rows", [60, 500, 30_000])
def test_identifiers_are_told_from_measurements(rows):
    random = np.random.default_rng(0)
    identifiers = {
        "a": np.arange(rows),
        "b": random.permutation(rows) + 1000.0,
        "c": np.sort(random.choice(2 * rows, rows, replace=False)),
        "d": np.arange(rows) * 1000 + 10**9,
        "e": [f"C-{row}" for row in range(rows)],
        "account_id": random.integers(0, 2**60, rows),
        "CustomerID": np.arange(rows) // 2,
    }
    measurements = {
        "height": np.sort(random.normal(170, 10, rows)),
        "salary": np.sort(random.lognormal(11, 0.5, rows).astype(int)),
        "bytes": np.sort(random.integers(0, 10**12, rows)),
        "age": random.integers(18, 90, rows),
        "paid": random.integers(0, 10**9, rows),
        "region_id": random.integers(0, 9, rows),
        "city": random.choice(list("abcdefghijklmnopqrstuvwxyz"), rows),
        "day": np.arange(rows).astype("datetime64[D]"),
        "empty": np.full(rows, np.nan),
    }
    found = identifier_columns(as_table(identifiers | measurements))
    assert list(found) == list(identifiers)
    assert "'a'" in found["a"]


@pytest.mark.parametrize(("rows", "classes"), [(300, 2), (300, 4), (30_000, 2)])
def test_leaks_are_told_from_strong_features(rows, classes):
    random = np.random.default_rng(0)
    y = random.integers(0, classes, rows)
    leaks = {
        "word": np.array(list("dacb"))[y],
        "code": y + classes * random.integers(0, 3, rows),
        "amount": random.random(rows) - y,
        "closed": np.where(y == 0, np.nan, y),
    }
    honest = {
        "strong": y + random.normal(0, 0.4, rows),
        "unique": [f"u{row}" for row in range(rows)],
        "constant": np.ones(rows),
        "empty": np.full(rows, np.nan),
    }
    table = as_table(leaks | honest)
    assert list(likely_leaks(table, y)) == list(leaks)
    assert list(likely_leaks(table, y, ["word", "strong"])) == ["word"]


def test_a_rare_class_is_not_given_away_by_every_column():
    y = (np.arange(50_000) % 1000 == 0).astype(int)
    table = as_table({"noise": np.arange(50_000) % 7, "flag": y})
    assert list(likely_leaks(table, y)) == ["flag"]


def test_numbers_held_as_text_are_named():
    table = as_table({"a": ["1.5", "2", "3", "n.d."], "zip": ["01", "12", "13", "14"]})
    (sentence,) = numbers_as_text(table).values()
    assert "'a'" in sentence
    assert "'n.d.'" in sentence


def test_an_infinity_far_below_whole_numbers_is_no_id():
    assert identifier_columns(as_table({"x": np.append(np.arange(3000) ** 2, np.inf)})) == {}
