import json

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from typer.testing import CliRunner

from rulecast.cli import app
from rulecast.errors import InputError
from rulecast.report.theory_plots import plot_graph, plot_layers, plot_probability
from rulecast.theory import Conjunctions, ErrorMatrix

ROWS = np.arange(60)
TABLE = pd.DataFrame(
    {
        "age": np.random.default_rng(0).permutation(60),
        "opened": pd.date_range("2024-01-01", periods=60),
        "serial": 2**60 + ROWS,
        "owner": np.where(ROWS % 2, "yes", "no"),
        "debt, net": np.where(ROWS % 5, ROWS / 2, np.nan),
        "region": np.array(["north", "south", "east"])[ROWS % 3],
    }
)


@pytest.fixture
def bound(tmp_path):
    def run(bad, features, *more):
        TABLE.assign(y=np.where(bad, "bad", "good")).to_csv(tmp_path / "t.csv", index=False)
        words = [str(tmp_path / "t.csv"), "--target", "y", "--label", "bad", "--features", features]
        return CliRunner().invoke(app, ["bound", *words, *more], catch_exceptions=False).stdout

    return run


@pytest.mark.parametrize(
    ("bad", "features", "rule"),
    [
        ((ROWS >= 10) & (ROWS % 2 == 0), "opened, owner", "opened >= 2024-01-11 and owner is no"),
        (ROWS > 20, "serial,age", f"serial >= {2**60 + 21}"),
        (ROWS % 3 == 0, "region=north", "region is north"),
        (ROWS % 3 > 0, "region=north", "region is not north"),
        (ROWS % 5 > 0, "debt, net", '"debt, net" is not missing'),
        ((ROWS % 5 > 0) & (ROWS < 30), "debt, net", '"debt, net" <= 14.5'),
    ],
)
def test_rules_are_in_the_columns_own_terms(bound, bad, features, rule):
    summary = json.loads(bound(bad, features, "--json"))
    assert summary["rule"] == f"if {rule} then bad"
    assert (summary["covered_positives"], summary["covered_negatives"]) == (bad.sum(), 0)


def test_figures_are_those_of_the_library(bound):
    bad = (TABLE.age < 30) ^ (ROWS % 7 == 0)
    options = "--signs <= --confidence 0.9 --train-size 40 --criterion gain --max-thresholds 20"
    summary = json.loads(bound(bad, "age", *options.split(), "--splits=50", "--seed=3", "--json"))
    family = Conjunctions(TABLE.age, bad, ["<="], max_thresholds=20)
    assert summary["bound"]["misses"]["epsilon"] == family.bounds(40, "misses").epsilon(0.1)
    sampled = family.simulate(40, criterion="gain", splits=50, random_state=3)
    assert summary["sampled"]["all"]["ccv"] == sampled.ccv


def test_the_text_states_its_assumptions_and_the_plot_is_written(bound, tmp_path):
    text = bound(ROWS == 30, "debt, net", "--plot", str(tmp_path / "plot.svg"))
    for phrase in ("never bad", "In at least 95% of splits", "greedy", "missing in 12 rows"):
        assert phrase in text
    assert "Layer profile" in (tmp_path / "plot.svg").read_text("utf-8")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["region"], "3 categories.*'region=east'"),
        (["region=west"], "no category 'west'"),
        (["age=3"], "has no categories"),
        (["agee"], "agee"),
        (["age,y"], "cannot be a feature"),
        (["age", "--confidence", "95"], "between 0 and 1"),
        (["age", "--plot", "plot.txt"], "must end in"),
    ],
)
def test_bad_input_names_its_cause(bound, words, message):
    with pytest.raises(InputError, match=message):
        bound(ROWS < 30, *words)


def test_plots_draw_the_familys_own_figures():
    family = ErrorMatrix([[0, 0, 0, 0], [1, 0, 0, 0], [0, 1, 0, 0], [1, 0, 1, 1]])
    graph, layers, probability = Figure().subplots(1, 3)
    plot_graph(graph, family, hasse=True)
    plot_layers(layers, family)
    plot_probability(probability, {"exact": family.exact(2)})
    assert [len(lines.get_segments()) for lines in graph.collections[:2]] == [1, 2]
    assert layers.lines[0].get_xydata().tolist() == [[0, 1], [1, 2], [3, 1]]
    eps, share = probability.lines[0].get_data()
    assert np.array_equal(share, family.exact(2).probability(eps))


def test_the_order_statistic_is_printed_or_said_to_need_more_splits(bound):
    bad = (TABLE.age < 30) ^ (ROWS % 7 == 0)
    summary = json.loads(bound(bad, "age,opened", "--failure=0.01", "--json"))
    family = Conjunctions(np.column_stack([TABLE.age, ROWS]), bad)
    for errors, figures in summary["order_statistic"].items():
        assert figures["epsilon"] == family.simulate(0.5, errors, ties="worst").proven_epsilon(
            0.05, 0.01
        )
        assert summary["sampled"][errors]["epsilon"] <= figures["epsilon"]
        assert figures["epsilon"] < summary["bound"][errors]["epsilon"]
    assert "with a 0.1% chance to fail" in bound(bad, "age")
    assert "sample more --splits" in bound(bad, "age", "--splits=100")
    with pytest.raises(InputError, match="--failure"):
        bound(bad, "age", "--failure=0")
