import json
import pickle
from itertools import product

import duckdb
import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.utils.estimator_checks import parametrize_with_checks
from typer.testing import CliRunner

import rulecast as rc
from rulecast.cli import app
from rulecast.learners.rule_set.pointing import whole_points
from rulecast.rules.storage import dumps, loads
from rulecast.targets.risks import lines
from tests.learners.test_estimators import RESAMPLING

OWN = """
    if age >= 65 then 2 points
    if vomiting is 1 and ward is not a then 1 point
    if pulse < 60 then -1 point
    predict ill from 2 points, otherwise well
"""
TABLE = "total 0 or less: risk 5% total 1 to 2: risk 30% total 3: risk 61.5%"


def patients(rows=2000, seed=0):
    random = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "age": random.integers(20, 90, rows),
            "vomiting": (random.random(rows) < 0.3) * 1,
            "pulse": random.normal(75, 12, rows).round(1),
            "ward": random.choice([*"abc"], rows),
        }
    )
    chances = expit(2 * (X["age"] > 64) + X["vomiting"] - (X["pulse"] < 70) - 2).to_numpy()
    X.loc[random.random(rows) < 0.05, "pulse"] = np.nan
    return X, np.where(random.random(rows) < chances, "ill", "well"), chances


@pytest.fixture(scope="module")
def card():
    return rc.ScorecardClassifier().fit(*patients()[:2])


def band_of(card, X):
    return np.searchsorted([one.total for one in card.risks_], card.total_points(X), "right") - 1


@parametrize_with_checks([rc.ScorecardClassifier()], expected_failed_checks=lambda _: RESAMPLING)
def test_scikit_learn(estimator, check):
    check(estimator)


def test_it_finds_the_points_of_a_true_card():
    found = rc.ScorecardClassifier(max_rules=3).fit(*patients(20_000)[:2])
    points = {item.conditions[0].column.name: item.points for item in found.rules_}
    assert points == {"age": 2, "vomiting": 1, "pulse": 1}
    assert str(found.rules_[0]) == "if age > 64 then 2 points"


def test_adding_by_hand_gives_its_answers(card):
    X = patients(500, 1)[0]
    assert all(item.size == 1 and item.points in range(1, 6) for item in card.rules_)
    totals = sum(item.points * item.covers(X) for item in card.rules_)
    assert card.total_points(X).tolist() == totals.tolist()
    assert ((card.predict(X) == "ill") == (totals >= card.cut_off_)).all()
    risks = [band.risk for band in card.risks_]
    assert risks == sorted(risks)
    assert card.predict_proba(X)[:, 0].tolist() == [risks[at] for at in band_of(card, X)]
    assert ((card.predict(X) == "ill") == (card.predict_proba(X)[:, 0] >= 0.5)).all()


@pytest.mark.parametrize("how", ["fitted", "measured", "grouped"])
def test_the_intervals_hold_the_true_risks(how):
    fresh, _, chances = patients(40_000, 99)
    fresh["noise"], held = np.random.default_rng(99).random(len(fresh)), []
    for seed in range(20):
        X, y, _ = patients(600, seed)
        if how == "measured":
            found = rc.from_model(rc.measure(rc.read_rules(OWN), X, y))
        elif how == "fitted":
            found = rc.ScorecardClassifier().fit(X, y)
        else:  # Five visits of each patient tell no more than one.
            visits = np.arange(3000) // 5
            X = X.iloc[visits].assign(noise=np.random.default_rng(seed).random(3000))
            found = rc.ScorecardClassifier().fit(X, y[visits], groups=visits)
        truths = pd.Series(chances).groupby(band_of(found, fresh)).mean()
        for place, truth in truths.items():
            low, high = found.risks_[place].interval
            held.append(low <= truth <= high)
    assert 0.84 < np.mean(held) < 0.985


@pytest.mark.parametrize("which", ["fitted", "smaller", "empty", "written", "bare"])
def test_every_route_agrees(card, which):
    model = {
        "fitted": card,
        "smaller": card.smaller(2),
        "empty": card.smaller(0),
        "written": rc.from_model(rc.read_rules(OWN + TABLE)),
        "bare": rc.from_model(rc.read_rules(OWN)),
    }[which]
    data = patients(400, 2)[0]
    table = model._table(data)
    predicted, chances = model.predict(data).tolist(), model.model_.probabilities(table).tolist()
    text = str(model.rules_)
    assert loads(dumps(model.model_).encode()) == model.model_
    assert rc.read_rules(text, like=model).risks == model.risks_
    for copy in (rc.from_model(rc.read_rules(text)), pickle.loads(pickle.dumps(model))):
        assert copy.predict(data).tolist() == predicted
        assert copy.model_.probabilities(copy._table(data)).tolist() == chances
    scored = duckdb.sql(model.to_sql(reasons=2)).df()
    assert scored["prediction"].tolist() == predicted
    assert scored[["probability_ill", "probability_well"]].to_numpy().tolist() == chances
    assert scored["total_points"].tolist() == model.total_points(data).tolist()
    reasons = model.predict(data, reasons=2)["reason_1"]
    assert scored["reason_1"].fillna("").tolist() == [one or "" for one in reasons]
    assert [bool(one) for one in reasons] == [one == "ill" for one in predicted]


def test_an_explanation_adds_the_points():
    row = {"age": [70], "vomiting": [1], "ward": ["b"], "pulse": [80]}
    (found,) = rc.from_model(rc.read_rules(OWN + TABLE)).explain(row)
    assert (found.total, found.probabilities["ill"]) == (3, 0.615)
    assert "total 3 ill from 2 points" in " ".join(str(found).split())
    assert found.reasons[0] == "age is at least 65"


def test_an_edit_keeps_the_risks_only_if_they_stay_true(card):
    text = str(card.rules_)
    moved = rc.read_rules(text.replace(f"from {card.cut_off_} ", "from 1 "), like=card)
    assert (moved.cut_off, moved.calibrated, moved.forecast) == (1, True, None)
    assert moved.risks == card.risks_
    first = card.rules_[0]
    edited = rc.read_rules(text.replace(f"then {first.points} ", "then 9 ", 1), like=card)
    assert not edited.calibrated
    measured = rc.measure(edited, *patients(seed=3)[:2])
    assert (measured.calibrated, measured.cut_off) == (True, card.cut_off_)
    assert measured.risks[-1].total == card.risks_[-1].total + 9 - first.points


def test_a_card_of_many_totals_is_measured_in_bands():
    X, y, _ = patients(4000)
    items = [f"if age > {30 + 9 * at} then {10 + at} points" for at in range(5)]
    items += [f"if pulse > {60 + 7 * at} then {1 + at} points" for at in range(5)]
    items += ["if vomiting is 1 then 23 points", "predict ill from 60 points, otherwise well"]
    measured = rc.from_model(rc.measure(rc.read_rules(items), X, y))
    assert 10 < len(measured.risks_) <= 40 < len(set(measured.total_points(X)))
    assert measured.predict_proba(X)[:, 0].mean() == pytest.approx((y == "ill").mean(), abs=0.01)


def test_aims_and_costs_move_the_cut_off():
    X, y, _ = patients(4000)
    fresh, truth, _ = patients(20_000, 5)

    def flags(rows=fresh, gain=None, **aim):
        return rc.ScorecardClassifier(**aim).fit(X, y, gain=gain).predict(rows) == "ill"

    ill = truth == "ill"
    assert 0.03 < flags(X, alert_budget=0.12).mean() <= 0.12
    assert not flags(alert_budget=1e-4).any()
    assert 0.85 <= flags(min_recall=0.85)[ill].mean() < 1
    assert ill[flags(min_precision=0.6)].mean() >= 0.6
    by_gain, by_cost = flags(gain=np.where(y == "ill", 4, -1)), flags(class_weight={"ill": 4})
    assert np.mean(by_gain == by_cost) > 0.85
    assert by_cost.mean() > flags().mean() + 0.1


def test_limits_and_the_label_hold():
    X, y, _ = patients()
    found = rc.ScorecardClassifier(label="well", min_coverage=0.4, monotone={"age": -1}).fit(X, y)
    assert found.model_.label == "well"
    assert min(item.train.coverage for item in found.rules_) >= 0.4
    assert (found.total_points(X.assign(age=X["age"] + 9)) <= found.total_points(X)).all()


def test_noise_gives_no_item_and_three_classes_an_error():
    X, y, _ = patients()
    empty = rc.ScorecardClassifier().fit(X, np.random.default_rng(0).permutation(y))
    assert (len(empty.rules_), set(empty.predict(X))) == (0, {"well"})
    assert empty.risks_[0].risk == round((y == "ill").mean(), 2)
    with pytest.raises(rc.InputError, match="3 classes"):
        rc.ScorecardClassifier().fit(X, X["ward"])


def test_items_that_rank_no_better_are_left_off():
    random, sizes = np.random.default_rng(0), []
    for _ in range(45):
        X = random.normal(size=(2000, 6))
        y = random.random(2000) < np.where(X[:, 0] > 0.5, 0.7, 0.1)
        sizes.append(len(rc.ScorecardClassifier().fit(X, y).rules_))
    assert np.median(sizes) <= 3


def test_an_audit_sees_an_item_that_has_stopped_holding(card):
    X, y, _ = patients(4000, 7)
    assert not rc.audit(card, X, y).alarm
    assert rc.audit(card, X, np.where(X["age"] > 64, "well", y)).alarm


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("2 points\n", "1.5 points\n", "line 2: points must be a whole number"),
        ("then 2 points", "then ill", "line 2: an item ends with its points"),
        ("otherwise well", "otherwise ill", "two different classes"),
        ("total 3", "total 5", "must start where those above it end"),
        ("61.5%", "615%", "between 0% and 100%"),
        (OWN.splitlines()[-1] + "\n" + TABLE, "", "points need a last line"),
    ],
)
def test_a_faulty_card_is_refused(old, new, message):
    with pytest.raises(rc.InputError, match=message):
        rc.read_rules((OWN + TABLE).replace(old, new, 1))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda file: file["rules"][0].update(weight=0.5), "whole number"),
        (lambda file: file["risks"].reverse(), "must rise"),
        (lambda file: file.update(default=[1, 2]), "cut-off"),
        (lambda file: file.update(label="dead"), "two classes"),
    ],
)
def test_a_damaged_file_is_refused(card, change, message):
    change(file := json.loads(dumps(card.model_)))
    with pytest.raises(rc.InputError, match=message):
        loads(json.dumps(file).encode())


def test_the_command_fits_the_same_card(card, tmp_path):
    X, y, _ = patients()
    X.assign(state=y).to_csv(data := tmp_path / "ward.csv", index=False)
    words = ["fit", str(data), "--target", "state", "--model", "scorecard"]
    printed = CliRunner().invoke(app, words).stdout
    assert list(map(str, rc.read_rules(printed).rules)) == list(map(str, card.rules_))
    card.save(saved := tmp_path / "card.json")
    CliRunner().invoke(app, ["predict", str(saved), str(data), "-o", str(tmp_path / "out.csv")])
    assert (pd.read_csv(tmp_path / "out.csv")["total_points"] == card.total_points(X)).all()
    assert CliRunner().invoke(app, [*words, "--max-conditions", "2"]).exit_code


@pytest.mark.parametrize("seed", range(5))
def test_the_points_follow_the_weights_nearly_as_well_as_any(seed):
    random = np.random.default_rng(seed)
    holds, weights = random.random((400, 3)) < [0.2, 0.5, 0.4], random.uniform(0.2, 2, 3)
    (points,) = whole_points(np.cov(holds.T)[None], weights[None])
    fits = {
        own: np.corrcoef(holds @ own, holds @ weights)[0, 1] ** 2
        for own in product(range(6), repeat=3)
        if any(own)
    }
    assert fits[tuple(points)] > max(fits.values()) - 0.015


def test_items_that_split_the_rows_alike_share_their_points():
    first, second = np.random.default_rng(0).random((2, 400)) < 0.5
    covariances = np.cov([first, second, ~first])[None]
    assert whole_points(covariances, np.array([[1.0, 1.0, -1.0]])).tolist() == [[2, 1, 0]]


def test_the_line_is_a_logistic_regression():
    totals, rows, cases = np.array([[0, 1, 3, 7], [900, 500, 300, 200], [40, 60, 90, 170]], float)
    weights = np.r_[cases, rows - cases]
    fit = LogisticRegression(C=1e9).fit(np.tile(totals, 2)[:, None], np.arange(8) < 4, weights)
    expected = [fit.intercept_[0], fit.coef_[0, 0]]
    assert lines(totals[None], rows[None], cases[None])[0] == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize("seed", range(3))
def test_a_card_for_a_recall_sets_the_safest_rows_apart(seed):
    """The strongest items leave half of the rows at a total of 0, and too many cases with them."""

    def patients(rows):
        X = {name: draw.integers(0, 100, rows) for name in ("age", "marker", "noise")}
        risk = 0.015 + 0.03 * (X["age"] > 25) + 0.25 * (X["age"] > 80) + 0.2 * (X["marker"] > 85)
        return X, draw.random(rows) < risk

    draw = np.random.default_rng(seed)
    card = rc.ScorecardClassifier(min_recall=0.9, max_rules=4).fit(*patients(3000))
    X, y = patients(20_000)
    flagged = card.predict(X)
    assert flagged.mean() < 0.9
    assert flagged[y].mean() >= 0.9
    assert card.forecast_.flagged == pytest.approx(flagged.mean(), abs=0.03)
