import re
from dataclasses import replace

import matplotlib
import pytest
from matplotlib.figure import Figure

from rulecast.errors import InputError
from rulecast.models.measuring import read_and_measure
from rulecast.report import rule_plots
from rulecast.report.evidence import gather_evidence
from rulecast.report.page import write_report
from rulecast.search import chance, folds, lanes
from tests.report.cases import MARKUP, Page, awkward, model_with, rows


@pytest.fixture
def report(tmp_path):
    def write(model, *data, **options):
        write_report(model, tmp_path / "report.html", *data, **options)
        return Page(tmp_path / "report.html")

    return write


def test_newer_rows_give_every_part_and_the_alarms_come_first(report):
    model, (X, y) = model_with(3), rows(3000, seed=1)
    y[model.rules[2].covers(X) & (X["age"] > 25)] = "good"
    page = report(model, X, y, by=["early", "late"] * 1500, tolerance=0.01)
    first = model.rules[0]
    assert f"{first.shown(first.train.precision)} {first.train.coverage:.0%}" in page["rules"]
    assert first.span(first.forecast.precision_interval) in page["rules"]
    assert len(page.plots) == 6
    assert "Audit: Alarm" in page["summary"]
    assert "newer rows" in page["calibration"]
    assert "Degraded: rules 1 , 3 ." in page["audit"]
    assert re.findall(r"(\d) if debt", page["audit"]) == ["1", "3", "2"]
    assert "late Degraded" in page["audit"]
    assert "up to 1 percentage point was" in page["method"]


def test_training_rows_are_said_to_flatter_and_are_not_audited(report):
    page = report(model_with(3), *rows())
    assert "which flatter" in page["calibration"]
    assert "which flatter" in page["coverage"]
    assert "Not run" in page["audit"]
    assert "newer rows" not in page["calibration"] + page["coverage"]


def test_what_needs_rows_or_labels_is_named_as_absent(report):
    page = report(model_with(3))
    assert len(page.plots) == 3
    assert "Overlap is not shown" in page["coverage"]
    page = report(model_with(3), rows(seed=1)[0])
    assert "Not shown" in page["calibration"]
    assert "no row has a label" in page["summary"]


def test_a_rule_below_its_base_rate_is_marked_and_explained(report):
    assert "†" not in report(model_with(1))["rules"]
    assert re.search(r"age <= 37 † .* corrects the other rules", report(model_with(2))["rules"])


def test_a_model_of_no_rule_says_why(report):
    page = report(replace(model_with(0), notes=("No reliable rule.",)), *rows(seed=1))
    assert "No reliable rule." in page["summary"]
    assert "has no rule" in page["rules"]
    assert "Reruns" not in page["method"]
    assert "The rows that no rule covers" in page["audit"]


def test_uncorrected_figures_are_not_called_forecasts(report):
    model = model_with(3)
    path = tuple(replace(step, forecast=None) for step in model.path)
    page = report(replace(model, correction="none", forecast=None, path=path), *rows())
    assert "No forecast was made" in page["summary"]
    assert "forecast" not in page["rules"] + page["forecasts"] + page["limits"]
    assert "shuffled" not in page["method"]


def test_rules_by_hand_claim_no_search(report):
    model = read_and_measure("if debt > 0.7 then bad\nif age < 30 then bad\notherwise good")
    page = report(model, *rows())
    assert "by hand" in page["method"]
    assert "100.0%" not in page["rules"]
    assert "Reruns" not in page["method"]
    assert "no forecast" in page["audit"]
    assert "Nothing to test" in page["summary"]


def test_the_method_gives_the_searchs_own_numbers(report):
    method = report(model_with(1))["method"]
    assert f"up to {chance.RUNS - 1} times" in method
    assert f"about {100 * (chance.MOST_AS_GOOD + 1) / chance.RUNS:.0f} times in 100" in method
    assert f"{lanes.WIDTH - 1} more times" in method
    assert folds.FOLDS == 5


def test_words_stay_words_and_nothing_is_fetched(report):
    model, X, y = awkward()
    page = report(replace(model, notes=(MARKUP + "\u202e",)), X, y, by=y)
    assert MARKUP + "\\u202e" in page["summary"]
    assert MARKUP in page["audit"]
    assert "script" not in dict(page.tags)
    addresses = [one[key] for _, one in page.tags for key in ("src", "href") if key in one]
    assert all(address.startswith(("#", "data:")) for address in addresses)


def test_the_page_holds_no_row(report, tmp_path):
    model, X, y = awkward()
    report(model, {name: [*cells[1:], "Secret Name"] for name, cells in X.items()}, y)
    assert "Secret Name" not in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_the_same_bytes_whatever_the_users_plot_style(tmp_path):
    write_report(model_with(2), tmp_path / "first.html")
    with matplotlib.rc_context({"axes.facecolor": "black"}):
        write_report(model_with(2), tmp_path / "second.html")
        assert matplotlib.rcParams["axes.facecolor"] == "black"
    assert (tmp_path / "first.html").read_bytes() == (tmp_path / "second.html").read_bytes()


def test_bad_input_leaves_the_old_report(tmp_path):
    (path := tmp_path / "report.html").write_text("old")
    with pytest.raises(InputError, match="'age'"):
        write_report(model_with(3), path, {"debt": [0.5]})
    with pytest.raises(InputError, match="y needs the rows"):
        write_report(model_with(3), path, y=["bad"])
    assert path.read_text() == "old"


def drawn(plot, *arguments):
    axis = Figure().subplots()
    plot(axis, *arguments)
    return axis, {line.get_label().split(",")[0]: line for line in axis.lines}


@pytest.mark.parametrize("count", [3, 40])
def test_the_precision_plot_draws_the_models_figures(count):
    model = model_with(count)
    evidence = gather_evidence(model, *rows(seed=1))
    axis, lines = drawn(rule_plots.plot_precision, model, evidence)
    trained = lines["training"].get_ydata() if count == 3 else lines["forecast"].get_xdata()
    assert list(trained) == [rule.train.precision for rule in model.rules]
    assert list(lines["forecast"].get_ydata()) == [rule.forecast.precision for rule in model.rules]
    assert list(lines["newer rows"].get_ydata()) == [one.precision for one in evidence.audit.rules]
    intervals = [tuple(ends[:, 1]) for ends in axis.collections[0].get_segments()]
    assert intervals == [rule.forecast.precision_interval for rule in model.rules]


def test_the_other_plots_draw_theirs():
    model = model_with(3)
    evidence = gather_evidence(model, *rows(seed=1))
    bars = drawn(rule_plots.plot_coverage, model)[0].patches
    assert [bar.get_height() for bar in bars] == [rule.forecast.coverage for rule in model.rules]
    bars = drawn(rule_plots.plot_rules_per_row, evidence)[0].patches
    assert [bar.get_height() for bar in bars] == list(evidence.overlap.depths)
    (image,) = drawn(rule_plots.plot_overlap, evidence)[0].images
    assert image.get_array()[0, 2] == evidence.overlap.similarity[0, 2]
    line = drawn(rule_plots.plot_calibration, evidence)[1]["newer rows"]
    assert list(line.get_xdata()) == list(evidence.calibration.predicted)
    assert list(line.get_ydata()) == list(evidence.calibration.observed)
    line = drawn(rule_plots.plot_accuracy_by_size, model)[1]["forecast"]
    assert list(line.get_ydata()) == [step.forecast.accuracy for step in model.path]
    with pytest.raises(InputError, match="no rule"):
        drawn(rule_plots.plot_precision, model_with(0))
