import datetime as dt
import json
from dataclasses import replace

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from scipy.stats import beta, betabinom

from rulecast.auditing.audit import audit
from rulecast.auditing.surprise import at_most, holm
from rulecast.counting import grouping
from rulecast.counting.beliefs import belief_from_interval, belief_from_rows
from rulecast.errors import InputError
from rulecast.rules.conditions import Threshold
from rulecast.rules.listing import Rules
from rulecast.rules.rule import Figures, Forecast, Rule
from rulecast.rules.rule_set import RuleSet
from rulecast.table.schema import Column
from tests.work import cases

X = Column("x", "number", 0)
FIGURES = {"train": Figures(0.85, 0.5, 500), "forecast": Forecast(0.8, 0.5, (0.77, 0.83))}
HIGH = Rule((Threshold(X, ">", 0),), "bad", 1.0, **FIGURES)
LOW = Rule((Threshold(X, "<=", 0),), "good", 1.0, **FIGURES)
MODEL = RuleSet((X,), ("bad", "good"), (0, 0), (HIGH, LOW), (0.5, 0.5), 1000, target="y")


def rows(high=(400, 100), low=(400, 100)):
    """Each rule's hits and misses."""
    counts = [*high, *low]
    labels = np.repeat(["bad", "good", "good", "bad"], counts)
    return pd.DataFrame({"x": np.repeat([1, 1, -1, -1], counts), "y": labels})


def verdicts(result):
    return [one.verdict for one in result.rules]


def test_tail_chances_match_the_beta_binomial():
    draw = np.random.default_rng(0)
    trials = np.rint(np.exp(draw.uniform(0, 7, 1000)))
    share = draw.choice([0, 0.01, 0.5, 0.9, 1], 1000)
    belief = belief_from_rows(share, np.exp(draw.uniform(0, 8, 1000)))
    count = np.floor(trials * np.clip(share - draw.random(1000) ** 3 / 2, 0, 1))
    exact = betabinom.cdf(count, trials, *belief)
    assert at_most(count, trials, belief) == pytest.approx(exact, rel=0.1, abs=1e-7)


def test_a_belief_starts_where_the_interval_does():
    share, low = np.array([0.8, 1.0, 0.03, 0.5]), np.array([0.7, 0.9, 0.01, 0.499])
    assert beta.ppf(0.05, *belief_from_interval(share, low)) == pytest.approx(low, abs=1e-5)


def test_holm():
    found = holm(np.array([[0.04, np.nan], [0.01, 0.03]]))
    np.testing.assert_allclose(found, [[0.06, np.nan], [0.03, 0.06]])


def test_the_three_verdicts():
    steady, fallen = audit(MODEL, rows()), audit(MODEL, rows(high=(325, 175)))
    assert (verdicts(steady), steady.alarm, steady.accuracy) == (["holds", "holds"], False, 0.8)
    assert (verdicts(fallen), fallen.alarm) == (["degraded", "holds"], True)
    assert "Alarm. Degraded: rule 1." in str(fallen)
    assert verdicts(audit(MODEL, rows((6, 4), (0, 10)))) == ["too few rows", "degraded"]
    assert verdicts(audit(MODEL, rows((20, 11), (24, 7)), alpha=0.01)) == ["too few rows", "holds"]


def test_the_same_fall_is_no_alarm_among_many_rules():
    data = rows(high=(355, 145))
    assert audit(MODEL, data).alarm
    assert not audit(replace(MODEL, rules=(HIGH, *[LOW] * 100)), data).alarm
    assert not audit(MODEL, data, alpha=0.001).alarm
    assert not audit(MODEL, data, tolerance=0.08).alarm


def test_a_forecast_is_no_surer_than_its_training_rows():
    data = rows(high=(325, 175))
    assert not audit(replace(MODEL, rules=(replace(HIGH, train=Figures(1, 0.5, 10)),)), data).alarm


def test_false_alarms_are_rare_when_the_forecasts_are_right():
    draw, alarms = np.random.default_rng(0), 0
    for _ in range(200):
        covered = draw.binomial(2000, 0.5) * np.array([1, -1]) + [0, 2000]
        hits = draw.binomial(covered, draw.normal(0.8, 0.03 / 1.645, 2))
        alarms += audit(MODEL, rows(*zip(hits, covered - hits, strict=True)), tolerance=0).alarm
    assert alarms <= 14


@pytest.mark.parametrize("high", [(160, 40), (800, 200)])
def test_without_labels_coverage_is_audited(high):
    assert not audit(MODEL, rows()[["x"]]).alarm
    result = audit(MODEL, rows(high)[["x"]])
    assert (verdicts(result), result.alarm) == (["no labels"] * 2, True)
    assert result.rules[0].coverage_verdict == "shifted"
    assert "only coverage" in str(result)


def test_a_bad_month_is_found_although_the_total_holds():
    months = [rows().assign(day=pd.Timestamp(2024, month, 9)) for month in range(1, 13)]
    months[4] = rows(high=(300, 200)).assign(day=pd.Timestamp(2024, 5, 31, 23))
    months[11]["y"] = None
    result = audit(MODEL, pd.concat(months), by="day")
    assert (verdicts(result), result.alarm) == (["holds", "holds"], True)
    assert [period.name for period in result.periods if period.alarm] == ["2024-05"]
    assert verdicts(result.periods[11]) == ["no labels"] * 2
    assert json.loads(json.dumps(result.to_dict()))["periods"][4]["rules"][0]["precision"] == 0.6


@pytest.mark.parametrize(
    ("every", "names"),
    [
        ("day", ["2024-03-31", "2024-04-01"]),
        ("week", ["2024-03-25", "2024-04-01"]),
        ("quarter", ["2024-Q1", "2024-Q2"]),
        ("year", ["2024"]),
    ],
)
def test_periods(every, names):
    days = [dt.date(2024, 4, 1), dt.date(2024, 3, 31), None]
    result = audit(MODEL, {"x": [1, 2, 3]}, by=days, every=every)
    assert [period.name for period in result.periods] == [*names, "missing"]


@pytest.mark.parametrize("seed", range(10))
def test_counts_are_right_in_memory_and_in_files(seed, tmp_path):
    model, table = cases.model(seed), cases.table(seed)
    labels = ([*model.classes, None] * 100)[: len(table)]
    table = table.append_column("y", pa.array(labels))
    result, truth = audit(model, table, "y", by="день"), cases.expected(model, table)
    for index, one in enumerate(result.rules):
        met = [label for label, row in zip(labels, truth, strict=True) if row[2][index]]
        wanted = (len(met), len(met) - met.count(None), met.count(one.rule.label))
        assert (one.covered, one.labelled, one.hits) == wanted
    right = sum(label == row[0] for label, row in zip(labels, truth, strict=True))
    assert result.accuracy == right / (len(labels) - labels.count(None))
    pq.write_table(table, tmp_path / "new.parquet")
    assert audit(model, tmp_path / "new.parquet", "y", by="день") == result
    assert audit(model, pl.from_arrow(table), labels, by="день") == result


@pytest.mark.parametrize("classes", [(0, 1), (0.0, 1.0), (False, True)])
def test_labels_match_however_a_file_spells_them(classes, tmp_path):
    rules = (replace(HIGH, label=classes[1]),)
    (tmp_path / "new.csv").write_text("x,y\n1,1.0\n1,0\n1,1\n1,\n")
    (one,) = audit(replace(MODEL, classes=classes, rules=rules), tmp_path / "new.csv").rules
    assert (one.covered, one.labelled, one.hits) == (4, 3, 2)


def test_rules_that_stand_alone():
    data = rows(high=(325, 175))
    result = audit(Rules([replace(HIGH, weight=None)]), data, data["y"])
    assert (verdicts(result), result.accuracy, result.notes) == (["degraded"], None, ())
    assert "weight" not in str(result)


def test_what_cannot_be_judged_is_said():
    edited = replace(MODEL, rules=(replace(HIGH, forecast=None),), correction="none")
    result = audit(edited, rows(high=(0, 500)).replace("bad", "ugly"))
    assert (verdicts(result), result.alarm) == (["no forecast"], False)
    for piece in ("count as misses: 100", "uncorrected", "measure it first"):
        assert piece in str(result)
    assert "No alarm" in str(audit(replace(MODEL, rules=()), rows()))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"y": "status"}, "no column 'status'"),
        ({"y": ["bad"]}, "one value for each of the 1,000 rows"),
        ({"y": [1] * 1000}, "no label is one of the model's classes"),
        ({"by": "x", "every": "age"}, "not 'age'"),
        ({"alpha": 5}, "alpha"),
    ],
)
def test_bad_input(options, message):
    with pytest.raises(InputError, match=message):
        audit(MODEL, rows(), **options)


def test_dates_held_as_text_are_grouped_into_periods():
    days = np.resize(["2024-01-05", "2024-01-20", "2024-02-01 09:30"], 1000)
    result = audit(MODEL, rows().assign(day=days), by="day")
    assert [(one.name, one.rows) for one in result.periods] == [("2024-01", 667), ("2024-02", 333)]


def test_a_rule_taken_out_of_a_list_is_refused():
    with pytest.raises(InputError, match="rows that reach it"):
        audit([replace(HIGH, weight=None, probabilities=(0.8, 0.2))], rows(), "y")


def test_regions_that_always_differed_raise_no_alarm_but_periods_do(tmp_path):
    parts = [rows(high=(470, 30)).assign(part="north"), rows(high=(330, 170)).assign(part="south")]
    table = pd.concat(parts).assign(region=lambda own: own.part, period=lambda own: own.part)
    table.to_csv(tmp_path / "new.csv", index=False)
    for data in (table, tmp_path / "new.csv"):
        result = audit(MODEL, data, by="region")
        assert (result.headline, verdicts(result.periods[1])) == ("No alarm", ["no forecast"] * 2)
        assert result.periods[1].rules[0].value == 0.66
        assert "is shown, and not tested" in repr(result)
    assert [one.name for one in audit(MODEL, table, by="period").failed_periods] == ["south"]


def test_many_rules_take_a_short_file_into_memory_with_the_same_result(tmp_path, monkeypatch):
    days = pd.date_range("2024-01-01", periods=1000, freq="3h")
    rows().assign(day=days, weight=np.arange(1000) % 3).to_csv(path := tmp_path / "new.csv")
    expected = repr(audit(MODEL, path, by="day", sample_weight="weight"))
    monkeypatch.setattr(grouping, "MANY_RULES", 0)
    with monkeypatch.context() as patch:
        patch.setattr(grouping, "HELD_FLAGS", 500)  # Too long to hold.
        assert repr(audit(MODEL, path, by="day", sample_weight="weight")) == expected
    monkeypatch.setattr(grouping, "apply", None)
    assert repr(audit(MODEL, path, by="day", sample_weight="weight")) == expected
