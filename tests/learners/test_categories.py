import math

import duckdb
import numpy as np
import pandas as pd
import pytest

import rulecast as rc
from rulecast.models.options import Options
from rulecast.models.outcomes import read_classes
from rulecast.models.training import prepared
from rulecast.rules.conditions import Membership
from rulecast.rules.storage import dumps, loads
from rulecast.search.lanes import empty
from rulecast.search.ranking import MIDDLE, PARTS, Ranker

CLASSIFIERS = rc.RuleSetClassifier, rc.RuleListClassifier


def coded(rows, codes, effect, seed=0, slope=1.0):
    """Every fifth code is risky. Returns the table, its labels, and their log odds."""
    random = np.random.default_rng(seed)
    code, amount = random.integers(codes, size=rows), random.normal(size=rows)
    X = pd.DataFrame({"amount": amount, "post code": [f"<b>'{one}" for one in code]})
    odds = effect * ((code % 5 == 0) - 0.5) + slope * (amount > 0)
    return X, odds + random.logistic(size=rows) > 0, odds


def lists_of(rules):
    return [part for rule in rules for part in rule.conditions if isinstance(part, Membership)]


def size_of(rules):
    extra = sum(math.ceil(len(part.categories) / 4) - 1 for part in lists_of(rules))
    return extra + sum(len(rule.conditions) for rule in rules)


@pytest.fixture(scope="module")
def fitted():
    X, y, _ = coded(6000, 400, 4)
    X.loc[::50, "post code"] = None
    return rc.RuleSetClassifier(max_rules=4).fit(X, y), X, y


def test_a_random_code_makes_no_rule():
    for seed in range(8):
        X, y, odds = coded(600, 900, 0, seed, slope=2)
        found = [kind(class_weight="balanced").fit(X, y).rules_ for kind in CLASSIFIERS]
        found += [rc.find_rules(X, y), rc.RuleSetRegressor().fit(X, odds + y).rules_]
        assert all(found)
        assert not any(map(lists_of, found))


def test_a_code_that_names_the_group_makes_no_rule():
    X, y, _ = coded(300, 10**6, 0, slope=3)
    X, y = X.loc[X.index.repeat(8)], y.repeat(8)
    model = rc.RuleSetClassifier(keep="post code").fit(X, y, groups=X.index)
    assert model.rules_
    assert not lists_of(model.rules_)


def test_a_code_whose_rows_are_alike_for_a_day_makes_no_rule():
    random = np.random.default_rng(0)
    X, _, odds = coded(6000, 10, 0, slope=2)
    X["day"], visit = np.arange(6000) // 100, np.arange(6000) // 10
    X["post code"] = [f"c{one}" for one in random.integers(300, size=600)[visit]]
    y = odds + 3 * random.normal(size=600)[visit] + random.logistic(size=6000) > 1
    model = rc.RuleSetClassifier(time="day").fit(X, y)
    assert model.rules_
    assert not lists_of(model.rules_)


@pytest.mark.parametrize("kind", CLASSIFIERS)
def test_an_effect_across_many_codes_is_learned_and_forecast(kind):
    X, y, odds = coded(40_000, 1000, 4, slope=0)
    model = kind().fit(X[:10_000], y[:10_000])
    X, y, best = X[10_000:], y[10_000:], np.mean((odds > 0)[10_000:] == y[10_000:])
    assert model.score(X, y) > best - 0.015
    assert model.forecast_.accuracy == pytest.approx(model.score(X, y), abs=0.015)
    own = next(step for step in model.path_ if step.rules == len(model.rules_))
    assert own.conditions == size_of(model.rules_) > 45


@pytest.mark.parametrize("numeric", [False, True])
def test_the_forecast_of_a_list_owes_nothing_to_its_luck(numeric):
    X, y, _ = coded(60_000, 2000, 2.5, slope=0)
    side = {"direction": "high"} if numeric else {"label": True}
    values = y + X.amount.to_numpy() / 100 if numeric else y
    rule = rc.find_rules(X[:10_000], values[:10_000], **side)[0]
    truth = y[10_000:][rule.covers(X[10_000:])].mean()
    assert rule.train.value > truth + 0.1
    assert rule.forecast.value == pytest.approx(truth, abs=0.03)


@pytest.mark.parametrize("most", [1, 7, 30])
def test_a_list_counts_against_the_total_and_is_one_test_of_a_rule(most):
    X, y, _ = coded(8000, 200, 4)
    options = {"max_total_conditions": most, "max_conditions": 2}
    found = [kind(**options).fit(X, y).rules_ for kind in CLASSIFIERS]
    for rules in (*found, rc.find_rules(X, y, **options)):
        assert 0 < size_of(rules) <= most
        assert max(len(rule.conditions) for rule in rules) <= 2
    assert most == 1 or any(part.name for part in lists_of(found[0]))


def test_a_printed_list_covers_as_much_as_is_asked():
    X, y, _ = coded(3000, 600, 4)
    rules = rc.RuleSetClassifier(min_coverage=0.85, max_rules=3).fit(X, y).rules_
    assert min(rule.train.coverage for rule in rules) >= 0.85


def test_no_row_has_a_say_in_its_own_rank():
    X, y, _ = coded(4000, 100, 3)
    with prepared(X, y, None, None, Options(), read_classes) as task:
        sample = task.sample
    ranker = Ranker(sample.table, sample.order, sample.groups, sample.folds.training)

    def levels(values):
        channels = empty(len(values), 2)
        channels[:, 0], channels[:, 1] = values[:, None], 1
        return ranker.rank(channels, sample.folds.training, False, True).levels[0].astype(int)

    values, words = sample.target.values(1), X["post code"].to_numpy()[sample.order]
    before, held = levels(values), sample.folds.training & 2 == 0
    assert (levels(np.where(held, 1 - values, values))[:, 1] == before[:, 1]).all()
    for row in range(200):
        others = (words == words[row]) & (sample.groups % PARTS != sample.groups[row] % PARTS)
        assert (values[others].mean() - values.mean()) * (before[row, 0] - MIDDLE) >= 0


def test_a_list_is_named_printed_once_and_read_back(fitted):
    model, X, _ = fitted
    text, first = str(model.model_), lists_of(model.rules_)[0]
    assert f'in "{first.name}"' in text
    assert text.count(f'list "{first.name}" (') == 1
    assert f"{size_of(model.rules_)} conditions" in text
    assert loads(dumps(model.model_).encode()) == model.model_
    assert str(loads(dumps(model.model_).encode())) == text
    assert str(rc.read_rules(text, like=model)) == text
    assert (rc.from_model(rc.read_rules(text)).predict(X) == model.predict(X)).all()


def test_an_edited_list_loses_its_figures(fitted):
    model, _, _ = fitted
    text, first = str(model.model_), lists_of(model.rules_[:1])[0]
    edited = rc.read_rules(text.replace(f'"{first.categories[0]}",', "", 1), like=model)
    assert lists_of(edited.rules)[0].categories == first.categories[1:]
    assert edited.rules[0].forecast is None


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("if job in risky then bad", "line 1, column 11: there is no list 'risky'"),
        ("if job in a then bad\nlist a (x)\nlist a (y)", "line 3.*there is a list 'a' already"),
    ],
)
def test_a_wrong_list_is_refused(text, cause):
    with pytest.raises(ValueError, match=cause):
        rc.read_rules(text)


def test_a_list_gives_one_answer_in_python_and_in_sql(fitted):
    model, X, _ = fitted
    X = X.copy()
    X.loc[1::50, "post code"] = "unseen"
    part = lists_of(model.rules_[:1])[0]
    inside, missing = X["post code"].isin(part.categories), X["post code"].isna()
    alone = type(model.rules_[0])((part,), True)
    assert (alone.covers(X) == np.where(missing, part.missing, inside != part.negated)).all()
    scored = duckdb.sql(model.to_sql(table="X")).df()
    assert (scored["prediction"].to_numpy() == model.predict(X)).all()


@pytest.mark.parametrize("stored", [str, int, float])
def test_a_list_of_digits_is_looked_up_in_sql_however_they_are_stored(stored):
    X, y, _ = coded(6000, 400, 4)
    X["post code"] = X["post code"].str[4:].str.zfill(5)
    model = rc.RuleListClassifier().fit(X, y)
    answers, query = model.predict(X), model.to_sql(table="X")
    X["post code"] = X["post code"].astype(stored)
    assert (duckdb.sql(query).df()["prediction"].to_numpy() == answers).all()
    assert query.count("WHEN") < len(lists_of(model.rules_)[0].categories)


def test_the_report_shows_each_list_as_text(fitted, tmp_path):
    model, X, y = fitted
    rc.write_report(model, tmp_path / "page.html", X, y)
    page, first = (tmp_path / "page.html").read_text(), lists_of(model.rules_)[0]
    assert f"{len(first.categories)} categories, counted as" in page
    assert f"&lt;b&gt;&#39;{first.categories[-1][4:]}&#34;" in page
    assert "<b>'" not in page


def test_a_list_of_codes_is_not_forecast_by_a_set_that_pools_them_otherwise():
    errors = []
    for seed in range(4):
        random = np.random.default_rng(seed)
        shares = 1 / np.arange(1, 5001)
        code = random.choice(5000, 70_000, p=shares / shares.sum())
        X = pd.DataFrame(
            {"amount": random.normal(size=len(code)), "shop": np.char.mod("s%d", code)}
        )
        risky = (random.random(5000) < 0.2)[code]
        odds = 3 * risky + 1.5 * (X.amount > 0.3) - 2
        y = (odds + random.logistic(size=len(X)) > 0).to_numpy()
        model, new = rc.RuleListClassifier().fit(X[:20_000], y[:20_000]), X[20_000:]
        left = np.ones(len(new), bool)
        for rule in model.rules_:
            rows = left & rule.covers(new)
            left &= ~rows
            if lists_of([rule]):
                errors.append(rule.forecast.precision - np.mean(y[20_000:][rows] == rule.label))
    assert len(errors) >= 4
    assert abs(np.mean(errors)) < 0.015
