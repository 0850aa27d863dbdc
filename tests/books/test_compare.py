import json
from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import rulecast as rc
from benchmarks import comparison
from rulecast.comparing import paired, tallies
from rulecast.rules.dependence import Dependence
from tests.books.test_derived import BOOK, loans
from tests.cli.conftest import rulecast  # noqa: F401
from tests.work import cases

pytestmark = pytest.mark.filterwarnings("ignore")


def labelled(seed):
    """Two models of bad and good, and rows of which some lack a label or a gain."""
    old, new = (cases.model(seed + more, 6 + 29 * more, ("bad", "good")) for more in (0, 1))
    draw, table = np.random.default_rng(seed), cases.table(seed, rows=200)
    y = draw.choice(["bad", "good", None], 200, p=[0.2, 0.7, 0.1]).tolist()
    gain = draw.choice([-2.5, 0, 8, 64, None], 200).tolist()
    return old, new, table.append_column("y", pa.array(y)).append_column("gain", pa.array(gain))


def flags(model, table, gone=()):
    rules = tuple(rule for at, rule in enumerate(model.rules, 1) if at not in gone)
    return np.array([row[0] == "bad" for row in cases.expected(replace(model, rules=rules), table)])


@pytest.mark.parametrize("seed", range(4))
def test_the_counts_are_those_of_a_naive_scorer(seed):
    old, new, table = labelled(seed)
    found = rc.compare(old, new, table, "y", label="bad", gain="gain")
    before, after, frame = flags(old, table), flags(new, table), table.to_pandas()
    hit, known, gain = (frame.y == "bad").to_numpy(), frame.y.notna().to_numpy(), frame.gain

    def counted(rows):
        return rows.sum(), (rows & known).sum(), (rows & hit).sum(), gain[rows].sum()

    assert tuple(vars(found.swapped_in).values()) == counted(after & ~before)
    assert tuple(vars(found.swapped_out).values()) == counted(before & ~after)
    assert found.swaps.tolist() == (after.astype(int) - before).tolist()
    assert found.flagged.difference == pytest.approx(after.mean() - before.mean())
    assert found.recall.new == pytest.approx(after[hit].mean())
    assert found.precision.old == pytest.approx(hit[before & known].mean())
    assert found.gain.difference == gain[after].sum() - gain[before].sum()
    for one in found.old_rules:
        without = flags(old, table, [one.number])
        assert tuple(vars(one.unique).values()) == counted(before & ~without)
        assert tuple(vars(one.cleared).values()) == counted(without & ~before)
    left = flags(new, table, found.retired["new"])
    both = left | flags(old, table, found.retired["old"])
    assert found.retired["new"]
    assert (left == after)[hit | ~known].all()
    assert (both == (before | after))[hit | ~known].all()
    assert not (both & ~before & ~after).any()


@pytest.mark.parametrize("seed", range(2))
def test_a_file_gives_what_memory_does(seed, tmp_path):
    old, new, table = labelled(seed)
    pq.write_table(table, path := tmp_path / "rows.parquet")
    options = {"label": "bad", "gain": "gain"}
    found = rc.compare(old, new, table, "y", **options)
    assert rc.compare(old, new, path, "y", output=tmp_path / "swaps.parquet", **options) == found
    swaps = pq.read_table(tmp_path / "swaps.parquet")
    assert swaps["id"].to_pylist() == np.flatnonzero(found.swaps).tolist()
    assert swaps["swap"].to_pylist() == ["in" if one > 0 else "out" for one in found.swaps if one]


def test_too_many_combinations_cost_only_the_rules_tables(tmp_path, monkeypatch):
    old, new, table = labelled(0)
    pq.write_table(table, path := tmp_path / "rows.parquet")
    monkeypatch.setattr(tallies, "MAX_GROUPS", 20)
    found = rc.compare(old, new, path, "y", label="bad")
    assert found.recall == rc.compare(old, new, table, "y", label="bad").recall
    assert (found.new_rules, "too many combinations" in str(found)) == ((), True)


def test_which_rules_are_retired():
    X, y = {"n": [1, 2, 3, 4, 5, 6]}, [1, 1, 0, None, 1, 0]
    old = "n = 1\nn = 1\nn = 2\nn = 3\nn = 4\nn = 5"
    found = rc.compare(old, "n >= 2 AND n < 3\nn = 5\nn = 6", X, y, label=1)
    # One of two twins; one that the new model covers; one with no hit. Not one that has no label.
    assert found.retired == {"old": [2, 3, 4], "new": [3]}
    assert [one.twin for one in found.old_rules] == [None] * 5 + [2]
    assert rc.compare(old, "n = 2", X).retired == {"old": [2], "new": []}


def test_the_commands_take_rule_books_and_models(rulecast, tmp_path):  # noqa: F811
    X, y = loans()
    X.assign(y=y).to_csv("loans.csv", index=False)
    X.to_csv("unlabelled.csv", index=False)
    (tmp_path / "book.sql").write_text(BOOK.replace("'bad'", "'decline'").replace("good", "accept"))
    rulecast("fit loans.csv -t y --derive load=amount/income -o new.json")
    found = json.loads(rulecast("compare book.sql new.json loans.csv --json").out)
    assert (found["label"], found["flags"]) == ("bad", [["decline"], ["bad"]])
    assert found["precision"]["interval"][0] > 0
    assert found["swapped_out"]["rate"] < 0.1
    in_memory = rc.compare("book.sql", "new.json", pd.read_csv("loans.csv"))
    assert found == json.loads(json.dumps(in_memory.to_dict()))
    alone = rulecast("compare book.sql new.json unlabelled.csv").out
    assert "swapped in" in alone
    assert "share flagged" in alone
    assert "hit" not in alone
    for options, cause in [
        ("--label ugly", "no row has the label 'ugly'"),
        ("-t z", "no column 'z'"),
        ("--gain home", "column 'home'"),
        ("-o loans.csv", "loans.csv"),
    ]:
        ran = rulecast(f"compare book.sql new.json loans.csv {options}")
        assert (ran.status, cause in ran.err) == (1, True)


def test_found_rules_and_a_model_with_no_rule():
    X, y = loans(500)
    found, none = rc.find_rules(X, y, "bad"), rc.read_rules("otherwise good", X, y)
    compared = rc.compare(none, found, X, y, label="bad")
    assert compared.swapped_in.rows == np.any([rule.covers(X) for rule in found], axis=0).sum()
    assert (compared.precision, compared.recall.old) == (None, 0)
    assert "recall" in str(compared)
    with pytest.raises(rc.InputError, match="of a number"):
        rc.compare("if debt > 1 then +2 default 0", none, X, y)


@pytest.mark.parametrize(("rate", "most"), [(0.2, 0.98), (0.004, 1)])
def test_intervals_hold_the_true_differences(rate, most, monkeypatch):
    monkeypatch.setattr(paired, "DRAWS", 1000)
    table = comparison.population(rate, 400_000)
    held = comparison.coverage(table, comparison.PAIRS["unlike"], 2000, trials=150)
    assert all(0.82 <= share <= most for share in held.values()), held


def test_a_model_names_the_column_of_gains(tmp_path):
    old, new, table = labelled(0)
    named = replace(new, gain_column="gain")
    pq.write_table(table, tmp_path / "rows.parquet")
    expected = rc.compare(old, new, table, "y", gain="gain").gain
    assert expected
    for rows in table, tmp_path / "rows.parquet":
        assert rc.compare(old, named, rows, "y").gain == expected
    assert rc.compare(old, named, table.drop_columns("gain"), "y").gain is None


def test_a_book_that_names_no_class_takes_the_one_that_the_other_model_flags():
    X = {"age": [20, 30, 40, 50], "debt": [9, 1, 8, 2]}
    new = rc.read_rules("debt > 5", label="bad")
    found = rc.compare("age < 35", new, X, ["bad", "good", "bad", "good"])
    assert "if age < 35 then bad" in str(found)
    assert found.swaps.tolist() == [0, -1, 1, 0]


def customers(seed, count=150, each=12):
    """A customer's rows share their features, their label and their gain."""
    draw = np.random.default_rng(seed)
    a, b = draw.random((2, count))
    y = draw.random(count) < (a + b) / 2
    table = pd.DataFrame({"a": a, "b": b, "y": y, "gain": np.where(y, 3.0, -1.0)})
    return table.loc[table.index.repeat(each)].reset_index(names="customer")


def test_intervals_allow_for_groups_that_a_model_knows_of(tmp_path):
    old, new = (rc.read_rules(f"{name} > 0.5", customers(0), label=True) for name in "ab")
    known = replace(new, dependence=Dependence(groups=150, groups_column="customer"))
    names, held = ("flagged", "precision", "recall", "gain"), {None: [], False: []}
    for seed in range(100):
        for groups, own in held.items():
            found = rc.compare(old, known, customers(seed), "y", gain="gain", groups=groups)
            own.append([np.prod(getattr(found, one).interval) <= 0 for one in names])  # No change.
    assert (abs(np.mean(held[None], axis=0) - 0.9) < 0.08).all()
    assert np.mean(held[False]) < 0.6

    customers(1).to_csv(tmp_path / "rows.csv", index=False)
    unnamed = replace(new, rows=1800, dependence=Dependence(groups=150))
    first, *others = (
        rc.compare(old, model, data, "y", gain="gain")
        for model, data in [
            (known, customers(1)),
            (known, tmp_path / "rows.csv"),
            (unnamed, customers(1)),
        ]
    )
    for other, name in product(others, names):
        assert getattr(other, name).interval == pytest.approx(getattr(first, name).interval, 0.1)


def test_many_rules_take_a_short_file_into_memory_with_the_same_result(tmp_path, monkeypatch):
    rows = customers(1)
    rows.assign(y=rows.y.where(rows.index % 7 > 0)).to_csv(path := tmp_path / "a.csv", index=False)
    old, new = (rc.read_rules(text, rows, label=True) for text in ("a > 0.5\nb > 0.9", "b > 0.5"))

    def compared():
        return repr(rc.compare(old, new, path, "y", gain="gain", groups="customer"))

    expected = compared()
    monkeypatch.setattr("rulecast.comparing.compare.MANY_RULES", 0)
    monkeypatch.setattr(tallies, "apply", None)
    assert compared() == expected
