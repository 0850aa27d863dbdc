import numpy as np
import pytest

import rulecast as rc
from benchmarks import constants
from benchmarks.forecast import covers
from rulecast.search.forecast import FITTED, drawn_to_own
from rulecast.targets.classes import Classes
from tests.learners.cases import LEARNERS, MODELS, loans, rules_of


@pytest.mark.parametrize("learner", LEARNERS)
def test_forecasts_are_unbiased_where_training_precision_flatters(learner):
    X_new, y_new = loans(10_000, seed=999)
    measured = []
    for seed in range(90):
        rules = rules_of(learner, *loans(200, seed))
        for rule, rows in zip(rules, covers(learner, rules, X_new), strict=True):
            truth = np.mean(y_new[rows] == rule.label)
            low, high = rule.forecast.precision_interval
            errors = [rule.forecast.precision - truth, rule.train.precision - truth]
            measured.append([*errors, low <= truth <= high, rule.forecast.coverage - rows.mean()])
    bias, flattery, held, coverage = np.mean(measured, axis=0)
    error, training_error, *_ = np.abs(measured).mean(axis=0)
    assert abs(bias) < 0.025 < 0.04 < flattery
    assert error < 0.85 * training_error
    assert 0.84 < held < 0.98
    assert abs(coverage) < 0.02


def test_more_columns_to_search_mean_a_larger_correction():
    def correction(X, y):
        rules = rules_of("find", X, y, max_p_value=1)
        return np.mean([rule.train.precision - rule.forecast.precision for rule in rules[:3]])

    X, y = loans(250)
    noise = np.random.default_rng(0).normal(size=(150, 250))
    wide = X.assign(**{f"noise {index}": column for index, column in enumerate(noise[:90])})
    assert correction(wide, y) > 1.3 * correction(X, y)


def test_an_accuracy_near_zero_is_not_corrected_below_it():
    """Sample weights and class weights that pull apart can leave next to nothing right."""
    target = Classes(np.arange(2), np.arange(2), np.full(2, 0.5), np.ones(2))
    assert target.forecast(np.array([1e-5, 0.1, 0.0]), evidence=50).accuracy == 0


def test_a_list_with_class_weights_forecasts_its_own_accuracy():
    new, errors = loans(10_000, seed=999, shift=4), []
    for seed in range(8):
        model = rc.RuleListClassifier(class_weight="balanced").fit(*loans(1500, seed, shift=4))
        errors.append(model.forecast_.accuracy - model.score(*new))
    assert np.abs(errors).mean() < 0.018


@pytest.mark.parametrize(
    ("own", "held", "trained", "rows", "expected"),
    [(0.74, 0.76, 0.765, 50_000, 0.736), (0.88, 0.8, 0.9, 300, 0.8), (0.3, 0, 0.5, 3, 0)],
)
def test_a_set_answers_for_its_own_misses_but_not_for_noise(own, held, trained, rows, expected):
    assert max(drawn_to_own(held, trained, own, 0.25 / rows), 0) == pytest.approx(
        expected, abs=0.002
    )


@pytest.mark.parametrize("Model", MODELS)
@pytest.mark.parametrize("classes", [2, 4, 10])
def test_a_tie_between_classes_is_right_for_one_of_them(Model, classes):
    X, y = np.random.default_rng(0).random((1000, 3)), np.arange(1000) % classes
    empty, full = Model().fit(X, y), Model().fit(X + y[:, None] / 2, y)
    assert not empty.rules_
    assert empty.forecast_.accuracy == pytest.approx(1 / classes, abs=0.005)
    assert full.path_[0].forecast.accuracy == pytest.approx(1 / classes, abs=0.005)


def test_the_benchmark_that_refits_the_constants_replays_each_learners_forecasts(tmp_path):
    X, y = loans(4000)
    X.assign(outcome=y).to_csv(tmp_path / "loans.csv.gz", index=False)
    records = list(constants.fits(tmp_path, draws=1))
    fitted, smothered = (
        constants.judged(records, one) for one in (FITTED, FITTED._replace(prior_rows=300))
    )
    assert set(fitted.learner) == {"set", "list", "find_rules"}
    assert fitted.error.mean() < 0.07 < smothered.error.mean()


@pytest.mark.parametrize("missed", [0, 0.03, 0.1])
def test_the_interval_of_an_auc_near_one_holds_and_is_narrow(missed):
    """One rule covers a rare class, but for the share of it that is `missed`."""
    random, held, lows = np.random.default_rng(0), [], []
    for _ in range(60):
        flag = random.random(1000) < 0.02 * (1 - missed)
        y = flag | (random.random(1000) < 0.02 * missed / 0.98)
        low, high = rc.RuleSetClassifier().fit(flag[:, None], y).forecast_.auc_interval
        held.append(low <= 1 - missed / 2 <= high)
        lows.append(low)
    assert np.mean(held) > 0.8
    assert 0.92 - missed < np.mean(lows) < 0.96
