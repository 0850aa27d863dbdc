import multiprocessing
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from joblib import Parallel, delayed
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils.estimator_checks import parametrize_with_checks

import rulecast as rc
from rulecast.search import sample
from tests.learners.cases import MODELS, loans, size

RESAMPLING = {
    "check_sample_weight_equivalence_on_dense_data": "A weighted row stays on one side of each"
    " sampled split and counts as one row of evidence; its repeats would fall on both sides."
}
models = pytest.mark.parametrize("Model", MODELS)


@parametrize_with_checks([Model() for Model in MODELS], expected_failed_checks=lambda _: RESAMPLING)
def test_scikit_learn(estimator, check):
    check(estimator)


@models
def test_it_predicts_new_rows_about_as_it_forecasts(Model):
    model = Model().fit(*loans(1500))
    accuracy = model.score(*loans(20_000, seed=1))
    low, high = model.forecast_.interval
    assert accuracy > 0.74
    assert low < accuracy < high < low + 0.06


@models
def test_saving_and_pickling_keep_everything(Model, tmp_path):
    X, y = loans()
    model = Model(class_weight={"bad": 2}, monotone={"debt": -1}, ignore=["noise"]).fit(X, y)
    model.save(tmp_path / "model.json")
    for copy in (rc.load(tmp_path / "model.json"), pickle.loads(pickle.dumps(model))):
        assert copy.model_ == model.model_
        assert copy.get_params() == model.get_params()
        assert np.array_equal(copy.predict_proba(X), model.predict_proba(X))


@models
def test_the_frame_library_and_the_order_of_rows_change_nothing(Model):
    X, y = loans()
    order = np.random.default_rng(0).permutation(len(y))
    expected = [str(rule) for rule in Model().fit(X, y).rules_]
    assert expected
    for frame in (X.iloc[order], pl.from_pandas(X.iloc[order]), pa.table(X.iloc[order])):
        assert [str(rule) for rule in Model().fit(frame, y[order]).rules_] == expected


@models
def test_rescaling_a_column_changes_no_covered_row(Model):
    X, y = loans()
    rescaled = X.assign(debt=np.exp(X.debt), income=np.log(X.income), age=X.age**3)
    first, second = Model().fit(X, y).rules_, Model().fit(rescaled, y).rules_
    assert [rule.covers(X).tolist() for rule in first] == [
        rule.covers(rescaled).tolist() for rule in second
    ]


@models
@pytest.mark.parametrize("correction", ["resample", "none"])
@pytest.mark.parametrize("classes", [2, 4])
def test_threads_change_nothing(Model, correction, classes, monkeypatch):
    monkeypatch.setattr("rulecast.search.finder.SHARED_CELLS", 0)
    X, y = loans(20_000)
    y = y if classes == 2 else y + np.where(X["debt"] > 0, " high", " low")
    one, two, five = (
        Model(n_jobs=jobs, max_rules=6, correction=correction).fit(X, y) for jobs in (1, 2, 5)
    )
    assert one.rules_ == two.rules_ == five.rules_
    assert len(one.rules_) > 2


def fitted_rules(seed):
    return list(rc.RuleSetClassifier(n_jobs=2, max_rules=3).fit(*loans(9000, seed)).rules_)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_it_fits_in_process_pools_and_after_a_fork():
    expected = fitted_rules(0)
    assert Parallel(2)(delayed(fitted_rules)(0) for _ in range(2)) == [expected] * 2
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(fitted_rules, [0]).get(60) == expected


def test_pipelines_and_grid_search():
    pipeline = make_pipeline(FunctionTransformer(), rc.RuleSetClassifier())
    search = GridSearchCV(pipeline, {"rulesetclassifier__max_rules": [1, 8]}, cv=3).fit(*loans(900))
    assert search.best_params_ == {"rulesetclassifier__max_rules": 8}


@models
def test_the_path_gives_smaller_models_that_hold_their_forecasts(Model):
    model = Model().fit(*loans(1500))
    new = loans(20_000, seed=1)
    sizes = [step.rules for step in model.path_]
    assert sizes == sorted({0, len(model.rules_), *sizes})
    for limit in (0, 4, 10, 1000):
        small = model.smaller(max_total_conditions=limit)
        assert size(small.rules_) == small.path_[-1].conditions <= limit
        assert small.score(*new) == pytest.approx(small.forecast_.accuracy, abs=0.05)


@models
def test_a_large_table_is_searched_in_part_and_measured_whole(Model, monkeypatch):
    monkeypatch.setattr(sample, "MOST_ROWS", 1500)
    X, y = loans(120_000, shift=3)
    model = Model().fit(X, y)
    rule = model.rules_[0]
    assert rule.train.rows == rule.covers(X).sum()
    rule = max(model.rules_, key=lambda one: one.train.rows)  # A small one has more luck.
    assert rule.forecast.precision == pytest.approx(rule.train.precision, abs=0.02)
    assert model.predict_proba(X)[:, 0].mean() == pytest.approx(np.mean(y == "bad"), abs=0.02)
    assert "its reruns drew" in str(model.rules_)


def test_a_fitted_model_shows_its_rules_in_a_notebook():
    model = rc.RuleSetClassifier()
    with pytest.raises(NotFittedError):
        model.predict([[1]])
    X, y = loans()
    assert "debt" not in model._repr_mimebundle_()["text/html"]
    page = model.fit(X.rename(columns={"debt": "<b>debt"}), pd.Series(y))._repr_mimebundle_()
    assert "&lt;b&gt;debt" in page["text/html"]


def test_a_long_fit_shows_a_bar_on_a_terminal(monkeypatch, capsys):
    monkeypatch.setattr("rulecast.learners.resources.QUIET_SECONDS", 0)
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    for progress in (True, False):
        rc.RuleSetClassifier(progress=progress).fit(*loans())
        assert ("Searching for rules" in capsys.readouterr().err) == progress
