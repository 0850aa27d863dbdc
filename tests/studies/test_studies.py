"""Each study at its quick size."""

import csv
import json

import numpy as np
import pandas as pd
import pytest
from joblib import parallel_config
from typer.testing import CliRunner

from rulecast.cli import app
from rulecast.errors import InputError
from rulecast.studies import STUDIES, make_conjunction, run_study
from rulecast.studies.records import field, percent_interval, where
from rulecast.studies.study_run import StudyRun
from rulecast.studies.thesis import Repeats


def write_table(path, rows=60):
    X, y = make_conjunction(rows, random_state=0)
    table = pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "empty": np.nan})
    table["region"] = np.resize(["north", "south", "east", None], rows)
    table.assign(outcome=np.where(y, "bad", "good")).to_csv(path, index=False)


@pytest.fixture
def data(tmp_path):
    (folder := tmp_path / "data").mkdir()
    write_table(folder / "heart.csv.gz")
    return folder


def study(*words):
    return CliRunner().invoke(app, ["study", *map(str, words)], catch_exceptions=False)


def test_the_full_size_has_the_thesis_counts():
    assert Repeats.of(StudyRun("scatter", False, None, 0, None, False)) == (10, 4, 100)


def test_scatter_covers_each_noise_level_position_and_control():
    result = run_study("scatter", quick=True)
    kinds = {(one["noise"], one["position"], one["source"]) for one in result.records}
    assert len(kinds) == 27
    clean = where(result.records, noise=0.0, source="zero", criterion="gain")
    assert (field(clean, "mean_observable") > 0.95).all()  # A perfect rule gains a whole bit.
    assert (field(clean, "mean_hidden") < field(clean, "mean_observable")).all()


def test_correlation_draws_four_figures_with_both_forms_of_eof():
    result = run_study("correlation", quick=True)
    assert list(result.figures) == ["figure-2", "figure-3", "figure-5", "figure-6"]
    titles = [axis.get_title() for axis in result.figures["figure-6"].axes[:3]]
    assert titles == [
        "EOF, whole sum\n3 features, 10% boundary noise",
        "EOF, 10 layers\n3 features, 10% boundary noise",
        "EOF, 5 layers\n3 features, 10% boundary noise",
    ]
    for one in result.details["correlation-bands"]:
        assert one["undefined"] or -1 <= one["low"] <= one["median"] <= one["high"] <= 1


def test_the_bound_lies_above_the_sampled_median_at_each_length():
    records = run_study("length", quick=True).records
    assert (field(records, "Q") > field(records, "sampled median")).all()


def test_the_bounds_hold_and_the_chains_is_exact(data):
    result = run_study("tightness", data, quick=True)
    assert result.summary[-1]["family"] == "heart"
    assert not field(result.summary, "violations").any()
    assert (field(result.records, "SC") <= field(result.records, "VC") + 1e-8).all()
    chain = where(result.records, family="monotone chain")
    assert field(chain, "true") == pytest.approx(field(chain, "SC"))
    assert (field(result.summary, "true 95%") <= field(result.summary, "order 95%")).all()
    clean = where(result.summary, family="2 features, no noise")[0]
    assert 0 < clean["floor"] < clean["precision"]


def test_learners_compares_every_correction_on_both_kinds_of_data(data):
    result = run_study("learners", data, quick=True)
    assert list(result.figures) == ["learners-synthetic", "learners-real"]
    assert len(result.summary) == 2 * (6 + 6)
    cut, corrected = (where(result.records, correction=name) for name in ("none, cut", "resample"))
    assert (field(cut, "rules") <= field(corrected, "rules")).all()
    assert field(where(result.records, correction="none"), "forecast_bias").mean() > 0


def test_published_sets_each_table_beside_its_best_error(data):
    result = run_study("published", data, quick=True)
    (row,) = result.summary
    assert (row["best published"], row["by"]) == (19.3, "WV + SC")
    assert row["error"] == field(where(result.records, variant="default"), "error").mean()
    assert 0 <= row["low"] < row["error"] < row["high"] <= 100


@pytest.mark.parametrize("errors", [[0, 0, 0], [0, 40], [100, 90], [5, 0, 10, 0]])
def test_an_interval_for_an_error_holds_only_errors(errors):
    centre, low, high = percent_interval(errors, 1 / (len(errors) - 1), 60)
    assert 0 <= low <= centre < high <= 100


def test_the_seed_alone_decides_the_result():
    alone = run_study("eof", quick=True).records
    with parallel_config("threading"):
        assert run_study("eof", quick=True, n_jobs=2).records == alone
    assert run_study("eof", quick=True, random_state=1).records != alone


def test_the_command_writes_what_it_lists(tmp_path):
    answer = json.loads(study("eof", "--quick", "--json", "-o", tmp_path / "new" / "out").stdout)
    records, summary, figure = answer["files"]
    assert pd.read_csv(summary).Q.tolist() == pytest.approx(field(answer["summary"], "Q"))
    assert len(pd.read_csv(records)) == 5 * 2 * 3 * 2
    with open(figure, "rb") as picture:
        assert picture.read(4) == b"\x89PNG"
    assert all(name in study("--help").stdout for name in STUDIES)


def test_a_tables_name_stays_text(data, tmp_path):
    (data / "heart.csv.gz").rename(data / "=$^$.csv.gz")
    assert "| =$^$ " in study("tightness", data, "--quick", "-o", tmp_path).stdout
    with (tmp_path / "tightness-summary.csv").open() as stream:
        assert list(csv.reader(stream))[-1][0] == "'=$^$"


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("everything", "no study 'everything'; there are scatter"),
        ("eof data", "takes no folder"),
        ("eof -j 0", "n_jobs"),
        ("eof -o data/heart.csv.gz/out", "is not a folder"),
        ("published", "australian.csv.gz"),
        ("learners nowhere", "there is no folder nowhere"),
        ("learners .", "must end in .csv.gz"),
    ],
)
def test_bad_input_is_refused_and_nothing_is_written(data, monkeypatch, words, message):
    monkeypatch.chdir(data.parent)
    with pytest.raises(InputError, match=message):
        study(*words.split())
    assert list(data.parent.iterdir()) == [data]


def test_a_table_that_cannot_serve_is_named(data):
    write_table(data / "heart.csv.gz", rows=12)
    with pytest.raises(InputError, match="'heart' needs 10 rows of each class"):
        run_study("published", data)
    write_table(data / "heart.csv.gz", rows=1001)
    with pytest.raises(InputError, match="no table with two classes and at most 1,000 rows"):
        run_study("tightness", data)
