import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from typer.testing import CliRunner

from rulecast.cli import app
from rulecast.errors import InputError
from rulecast.neighbors import analyze, class_probabilities, complete_cv, distance_diagnostics
from rulecast.neighbors.encoding import Encoding
from rulecast.report.neighbor_plots import plot_mirrored_density
from rulecast.table.frames import as_table


def encode(table, names):
    table = replace(table, columns=tuple(one for one in table.columns if one.name in names))
    encoding = Encoding(table, "standard")
    return encoding.points(table), encoding.notes()


@pytest.fixture
def table():
    random = np.random.default_rng(0)
    bad = np.arange(200) >= 100
    return pd.DataFrame(
        {
            "id": np.arange(200),
            "income": np.where(random.random(200) < 0.1, np.nan, 1e4 * random.normal(bad)),
            "age": random.normal(bad).round(2),
            "region": random.choice(["north", "south", "east", None], 200),
            "flat": 1,
            "class": np.where(bad, "bad\x1b[2J", "good"),
        }
    )


@pytest.fixture
def run(tmp_path):
    def run(table, *options):
        table.to_csv(tmp_path / "table.csv", index=False)
        arguments = ["neighbors", str(tmp_path / "table.csv"), "--target", "class", *options]
        output = CliRunner().invoke(app, arguments, catch_exceptions=False).stdout
        return json.loads(output) if "--json" in options else output

    return run


def test_report_and_plots(run, table, tmp_path):
    text = run(table, "--plot", str(tmp_path / "plots.svg"))
    for words in ("Best k", "Error to expect", "More data", "Suspect labels", "Duplicates: none"):
        assert words in text
    for words in ("'id' looks like", "constant or empty: 'flat'", "'age', 'income'", "one mode"):
        assert words in text
    assert "\x1b" not in text
    drawn = (tmp_path / "plots.svg").read_text()
    for title in ("Error over all splits", "Learning curve", "Compactness", "cantelli"):
        assert title in drawn
    assert "Right asymmetry" in drawn


def test_class_probabilities_are_written_for_every_row(run, table, tmp_path):
    found = run(table, "--json", "--probabilities", str(tmp_path / "chances.csv"))
    written = pd.read_csv(tmp_path / "chances.csv", index_col="row")
    analysis = analyze(table.drop(columns="class"), table["class"])
    expected = class_probabilities(analysis.points, analysis.labels)
    assert written.iloc[:, 1:].to_numpy() == pytest.approx(expected)
    assert written["label"].tolist() == table["class"].tolist()
    for suspect in found["suspects"]:
        assert suspect["class_probabilities"] == pytest.approx(expected[suspect["row"] - 1])


@pytest.mark.parametrize("sign", [1, -1])
def test_the_mirrored_density_repeats_the_left_part(sign):
    foreign = 20 + sign * np.random.default_rng(0).gamma(3, size=500)
    found = distance_diagnostics(np.r_[0, 1, foreign][:, None], np.arange(502) > 1)
    plot_mirrored_density(axis := Figure().subplots(), found, 0, foreign)
    (grid, heights), (across, mirrored) = (line.get_data() for line in axis.lines[:2])
    assert axis.get_title().startswith("Right" if sign > 0 else "Left")
    nearer = np.minimum(across, 2 * found.mode[0] - across)
    assert mirrored == pytest.approx(np.interp(nearer, grid, heights))
    assert np.trapezoid(mirrored, across) == pytest.approx(1 - found.asymmetry[0], abs=0.01)


def test_order_of_rows_and_columns_does_not_matter(run, table):
    first, second = run(table, "--json"), run(table.iloc[::-1, ::-1], "--json")
    assert first["by_k"] == second["by_k"]
    assert [201 - row["row"] for row in first["suspects"]] == [r["row"] for r in second["suspects"]]


def test_options_take_effect(run, table):
    options = ["--max-k", "3", "--train-size", "50", "--metric", "manhattan", "--suspects", "2"]
    options += ["--scaling", "standard", "--equal-weights"]
    found = run(table, "--json", "--ignore", "income", "--keep", "id", *options)
    points = encode(as_table(table), ["id", "age", "region"])[0]
    expected = complete_cv(points, table["class"], range(1, 4), 50, metric="manhattan").error
    assert [entry["error"] for entry in found["by_k"]] == pytest.approx(expected)
    assert len(found["suspects"]) == 2
    assert "likely leak" in found["notes"][0]


def test_copied_rows_are_reported_with_the_error_they_hide(run, table):
    options = "--json", "--ignore", "id", "--scaling", "standard", "--equal-weights"
    clean, grouped = run(table, *options), run(pd.concat([table] * 3), *options)
    assert grouped["by_k"][0]["error"] == pytest.approx(clean["by_k"][0]["error"], abs=0.005)
    copied = run(pd.concat([table] * 3), *options, "--no-groups")
    assert copied["error"] < 0.05 < clean["error"]
    assert copied["duplicates"]["flatter"]
    assert copied["duplicates"]["repeats"] == 400
    assert copied["duplicates"]["error_without"] == pytest.approx(clean["error"], abs=0.01)


def test_more_data_helps_with_a_pattern_and_not_with_noise():
    random = np.random.default_rng(0)
    X = random.random((600, 2))
    assert analyze(X, (X * 6).astype(int).sum(axis=1) % 2).more_data.helps
    assert not analyze(X, random.integers(2, size=600)).more_data.helps


def test_many_classes_and_a_tiny_table(run):
    y = np.arange(900) % 300
    many = analyze(y[:, None] + np.random.default_rng(0).normal(0, 0.01, (900, 2)), y, range(1, 4))
    assert many.cv.best_k == 1
    assert many.cv.best_error == pytest.approx(89 * 88 / (899 * 898))  # Both classmates are tested.
    assert "Best k: 1" in run(pd.DataFrame({"x": [1.5, 2.5], "class": ["a", "b"]}))


def test_encoding():
    frame = pd.DataFrame({"n": [1e300, -np.inf, -1e300, None], "c": ["a", "b", "a", None]})
    numbers, notes = encode(as_table(frame), ["n"])
    assert numbers.tolist() == [[1, 0], [-1, 0], [-1, 0], [0, 1]]
    assert len(notes) == 3
    categories = encode(as_table(frame), ["c"])[0]
    assert np.linalg.norm(categories - categories[0], axis=1) == pytest.approx([0, 1, 0, 1])
    many = as_table({"c": [f"value {number}" for number in range(150)]})
    assert encode(many, ["c"])[0].shape == (150, 101)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--max-k", "190"], "above the training size"),
        (["--train-size", "1.5"], "out of range"),
        (["--keep", "agee"], "did you mean 'age'"),
        (["--plot", "plots.txt"], "must end in"),
        (["--metric", "precomputed"], "does not apply"),
        (["--ignore", "age", "--ignore", "income", "--ignore", "region"], "no column is left"),
    ],
)
def test_bad_options_are_named(run, table, options, message):
    with pytest.raises(InputError, match=message):
        run(table, *options)


def test_the_error_without_repeats_breaks_ties_as_asked():
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.integers(4, size=(60, 3)), columns=["a", "b", "y"])
    found = analyze(frame[["a", "b"]], frame["y"], 1, 0.5, "index")
    once = frame.drop_duplicates().index
    expected = complete_cv(found.points[once], found.labels[once], 1, 0.5, "index")
    assert found.duplicates.error_without == pytest.approx(expected.best_error)
