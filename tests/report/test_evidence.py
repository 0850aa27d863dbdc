from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from rulecast.errors import InputError
from rulecast.report import calibration
from rulecast.report import evidence as module
from rulecast.report.evidence import gather_evidence
from tests.forms.examples import as_list
from tests.report.cases import model_with, rows


def slow_answers(model, X, count):
    """Which rules each row meets, and its probabilities under the first `count`, row by row."""
    met, probabilities = [], []
    for debt, age in zip(X["debt"], X["age"], strict=True):
        met.append(
            [
                debt > rule.conditions[0].value
                and all(age <= other.value for other in rule.conditions[1:])
                for rule in model.rules
            ]
        )
        scores = dict(zip(model.classes, model.default, strict=True))
        for rule, holds in zip(model.rules[:count], met[-1], strict=False):
            scores[rule.label] += rule.weight * holds
        odds = np.exp(list(scores.values()))
        probabilities.append(odds / odds.sum())
    return np.array(met), np.array(probabilities)


@pytest.mark.parametrize("classes", [("bad", "good"), ("a", "b", "c")])
def test_the_totals_match_a_count_row_by_row(monkeypatch, classes):
    monkeypatch.setattr(calibration, "BLOCK_ROWS", 250)
    model, (X, y) = model_with(12, classes), rows(900, seed=1, classes=classes)
    found = gather_evidence(model, X, y)

    met, probabilities = slow_answers(model, X, 12)
    for first, second in [(0, 1), (3, 7), (11, 2)]:
        both, either = met[:, first] & met[:, second], met[:, first] | met[:, second]
        assert found.overlap.similarity[first, second] == pytest.approx(both.sum() / either.sum())
    assert found.overlap.depths == pytest.approx(np.bincount(met.sum(axis=1)) / 900)
    for size in (0, 1, 12):
        predicted = np.take(classes, slow_answers(model, X, size)[1].argmax(axis=1))
        assert found.accuracies[size] == pytest.approx(np.mean(predicted == y))

    if len(classes) == 2:
        chances, happened = probabilities[:, 0], y == "bad"
    else:
        chances, happened = probabilities.max(axis=1), predicted == y
    groups = found.calibration
    members = np.split(np.argsort(chances), groups.rows.cumsum()[:-1])
    assert 2 < len(members) <= 10
    assert groups.predicted == pytest.approx([chances[one].mean() for one in members])
    assert groups.observed == pytest.approx([happened[one].mean() for one in members])
    assert (groups.low < groups.high).all()


def test_the_risky_rows_of_a_rare_class_keep_a_group_of_their_own():
    chances = np.concatenate([np.linspace(0, 0.002, 9980), np.linspace(0.5, 0.9, 20)])
    model = model_with(0)
    object.__setattr__(model, "probabilities", lambda table: np.c_[chances, 1 - chances])
    assert gather_evidence(model, *rows(10_000)).calibration.predicted[-1] >= 0.5


def test_training_rows_are_known_by_their_counts_in_any_order():
    model, (X, y) = model_with(3), rows()
    found = gather_evidence(model, {name: cells[::-1] for name, cells in X.items()}, y[::-1])
    assert (found.training, found.audit) == (True, None)
    assert gather_evidence(model, X).training
    assert gather_evidence(model_with(0), X, y).training
    assert not gather_evidence(model_with(0), *rows(risk=0.5)).training
    assert not gather_evidence(model, *rows(seed=1)).training
    assert gather_evidence(model, *rows(risk=0.3)).audit.alarm  # The same features, new labels.
    assert gather_evidence(model, X, y, training=False).audit


def test_a_weight_counts_as_so_many_rows():
    model, (X, y) = model_with(3), rows()
    weights = np.arange(600) % 3
    weighted = gather_evidence(model, X, y, training=True, sample_weight=weights)
    copies = {name: cells.repeat(weights) for name, cells in X.items()}
    repeated = gather_evidence(model, copies, y.repeat(weights))
    assert weighted.calibration.observed == pytest.approx(repeated.calibration.observed)
    assert weighted.overlap.together == pytest.approx(repeated.overlap.together)
    assert weighted.accuracies == pytest.approx(repeated.accuracies)
    newer = gather_evidence(model, X, y, training=False, sample_weight=weights)
    assert newer.audit.accuracy == pytest.approx(repeated.accuracies[3])
    with pytest.raises(InputError, match="600 finite numbers"):
        gather_evidence(model, X, y, training=True, sample_weight=-weights)


def test_a_list_overlaps_by_its_conditions_and_not_its_order():
    model, (X, y) = model_with(3), rows(seed=1)
    rules = tuple(replace(rule, weight=None, probabilities=(0.6, 0.4)) for rule in model.rules)
    ordered = as_list(model, rules=rules, default=(0.1, 0.9), path=())
    expected = gather_evidence(model, X, y).overlap.together
    assert gather_evidence(ordered, X, y).overlap.together == pytest.approx(expected)


@pytest.mark.parametrize("classes", [("bad", "good"), (1, 2), (False, True)])
@pytest.mark.parametrize("ending", ["csv", "parquet"])
def test_a_file_with_some_labels_missing_gives_what_its_table_does(tmp_path, classes, ending):
    model, (X, y) = model_with(3, classes), rows(seed=1, classes=classes)
    frame = pd.DataFrame(X | {"status": [None] * 100 + y[100:].tolist()})
    getattr(frame, f"to_{ending}")(path := tmp_path / f"new.{ending}", index=False)
    from_file, from_frame = gather_evidence(model, path), gather_evidence(model, frame)
    assert from_file.calibration.rows.sum() == 500
    assert from_file.calibration.observed == pytest.approx(from_frame.calibration.observed)
    assert from_file.accuracies == from_frame.accuracies
    assert from_file.accuracies[3] == pytest.approx(from_file.audit.accuracy)


def test_a_large_file_is_audited_whole_and_sampled_throughout(tmp_path, monkeypatch):
    monkeypatch.setattr(module, "MOST_FILE_ROWS", 2000)
    X, y = rows(10_000, seed=1)
    pd.DataFrame(X | {"status": y}).sort_values("debt").to_csv(path := tmp_path / "new.csv")
    found = gather_evidence(model_with(1), path)
    assert found.audit.rows == 10_000
    assert 1800 < found.drawn < 2200
    assert found.overlap.depths == pytest.approx([0.7, 0.3], abs=0.04)
    assert found.calibration.observed == pytest.approx([0.1, 0.8], abs=0.05)
