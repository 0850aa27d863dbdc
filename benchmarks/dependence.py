"""Forecasts on rows that depend on each other: copies, customers, series and dated tables."""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.signal import lfilter

import rulecast as rc
from benchmarks.tables import load, markdown, name_of, table_paths

LEARNERS = ("set", "list", "find", "regressor")
FEATURES, NEW_ROWS = 6, 20_000


def framed(values):
    return pd.DataFrame(values, columns=[f"x{place}" for place in range(values.shape[1])])


def outcome(X, signal, noise):
    """A number. The classifiers learn whether it is above 0.3."""
    return signal * ((X.x0 > 0.3) + 0.5 * X.x1 + ((X.x2 > 0) & (X.x3 > 0)) - 0.6) + noise


def independent(random, rows, signal):
    X = framed(random.normal(size=(rows, FEATURES)))
    return X, outcome(X, signal, random.normal(size=rows)).to_numpy()


def copies(random, signal):
    """600 rows, each three times."""
    (X, y), rows = independent(random, 600, signal), random.permutation(1800) // 3
    return (X.iloc[rows], y[rows]), independent(random, NEW_ROWS, signal)


def oversampled(random, signal):
    """800 rows, of which those of one class stand three times."""

    def draw(count):
        X, y = independent(random, count, signal)
        rows = random.permutation(np.arange(count).repeat(np.where(y > 0.3, 3, 1)))
        return X.iloc[rows], y[rows]

    return draw(800), draw(NEW_ROWS)


def joined(random, signal):
    """The copies again, each with a column of its own, as from a table of several rows for each."""

    def draw(count):
        (X, y), rows = independent(random, count, signal), random.permutation(3 * count) // 3
        return X.iloc[rows].assign(amount=random.normal(size=len(rows))), y[rows]

    return draw(600), draw(NEW_ROWS)


def customers(random, signal):
    """300 customers with 8 rows each. Four features and most of the noise are the customer's."""

    def draw(count):
        who = random.permutation(8 * count) // 8
        values = random.normal(size=(count, FEATURES))[who]
        values[:, [1, 5]] = random.normal(size=(len(who), 2))
        X = framed(values).assign(customer_id=who + 1000)
        noise = 0.9 * random.normal(size=count)[who] + 0.45 * random.normal(size=len(who))
        return X, outcome(X, signal, noise).to_numpy()

    return draw(300), draw(NEW_ROWS // 4)


def _slow(random, rows, columns):
    steps = random.normal(size=(rows + 500, columns)) * (1 - 0.98**2) ** 0.5
    return lfilter([1], [1, -0.98], steps, axis=0)[500:]


def series(random, signal):
    """2,000 steps of AR(1) series at 0.98, with no column for time. The truth is the next 500."""
    X = framed(_slow(random, 2500, FEATURES))
    y = outcome(X, 1.5 * signal, _slow(random, 2500, 1)[:, 0]).to_numpy()
    return (X[:2000], y[:2000]), (X[2000:], y[2000:])


def steady(random, signal):
    """1,500 independent rows that have a date."""
    (X, y), (later, truth) = (independent(random, rows, signal) for rows in (1500, NEW_ROWS))
    days = pd.Timestamp("2020-01-01") + pd.to_timedelta(random.integers(700, size=1500), "D")
    return (X.assign(date=days), y), (later.assign(date=days.max()), truth)


def drifting(random, signal):
    """Ten rows a day for 800 days, whose level wanders. The truth is the next 200 days."""
    (X, y), days = independent(random, 10_000, signal), np.arange(10_000) // 10
    X = X.assign(date=pd.Timestamp("2020-01-01") + pd.to_timedelta(days, "D"))
    y = y + 0.5 * _slow(random, 1000, 1)[days, 0]
    return (X[:8000], y[:8000]), (X[8000:], y[8000:])


def panel(random, signal):
    """The customers again, each with a row in every month. The truth is new ones, 3 months on."""
    level = 0.3 * random.normal(size=15)

    def draw(count, months):
        who, month = np.divmod(np.arange(count * len(months)), len(months))
        values = random.normal(size=(count, FEATURES))[who]
        values[:, [1, 5]] = random.normal(size=(len(who), 2))
        date = pd.date_range("2020-01", periods=15, freq="MS")[months[month]]
        X = framed(values).assign(customer_id=who + 1000, date=date)
        noise = 0.8 * random.normal(size=count)[who] + 0.5 * random.normal(size=len(who))
        return X, outcome(X, signal, noise + level[months[month]]).to_numpy()

    return draw(300, np.arange(12)), draw(NEW_ROWS // 3, np.arange(12, 15))


CASES = {
    case.__name__: case
    for case in (copies, oversampled, joined, customers, series, steady, drifting, panel)
}


def learn(name, X, y, groups=None, **options):
    """The rules, and their model if they have one."""
    if name == "find":
        return rc.find_rules(X, y, groups=groups, **options), None
    kind = {"set": rc.RuleSetClassifier, "list": rc.RuleListClassifier}.get(name)
    model = (kind or rc.RuleSetRegressor)(**options).fit(X, y, groups=groups)
    return model.rules_, model


def judged(name, rules, X, y, least):
    """For each rule: its forecast, interval and truth, which is NaN on fewer than `least` rows."""
    left = np.ones(len(y), bool)
    for rule in rules:
        rows = rule.covers(X) & left
        left &= ~rows | (name != "list")
        values = y[rows] if name == "regressor" else y[rows] == rule.label
        truth = values.mean() if rows.sum() >= least else np.nan
        yield rule.forecast.value, *rule.forecast.interval, truth, not rule.covers(X).any()


def summary(figures, prefix):
    value, low, high, truth = np.array(figures, float).reshape(-1, len(figures[0])).T[:4]
    value, low, high, truth = (one[~np.isnan(truth)] for one in (value, low, high, truth))
    score = high - low + 20 * (np.maximum(low - truth, 0) + np.maximum(truth - high, 0))
    held = (low <= truth) & (truth <= high)
    found = {"hold": held.mean(), "bias": (value - truth).mean(), "score": score.mean()}
    return {f"{prefix} {name}": figure for name, figure in found.items()}


def measured(name, trials, least, **options):
    """Over pairs of a training table and its truth."""
    rules_seen, models_seen, empty = [], [], []
    for (X, y), (later, truth) in trials:
        rules, model = learn(name, X, y, **options)
        empty.append(not rules)
        rules_seen += judged(name, rules, later, truth, least)
        if model:
            forecast = model.forecast_
            models_seen.append((forecast.value, *forecast.interval, model.score(later, truth)))
    row = {"no rule": np.mean(empty), "rules": len(rules_seen) / len(empty)}
    if rules_seen:
        row |= summary(rules_seen, "rules'") | {"never fire": np.mean([r[4] for r in rules_seen])}
    if models_seen:
        row |= summary(models_seen, "model's") | {"true": np.mean([m[3] for m in models_seen])}
    return row


def simulated(case, name, runs, **options):
    def trials(signal):
        for seed in range(runs):
            pair = CASES[case](np.random.default_rng([seed, signal]), signal)
            yield [(X, y if name == "regressor" else y > 0.3) for X, y in pair]

    quiet = np.mean([not learn(name, *train, **options)[0] for train, _ in trials(0)])
    return {"no rule in noise": quiet} | measured(name, trials(1), 100, **options)


def dated(path, name, **options):
    """Twelve equal blocks: train on four in a row, and take the next as the truth."""
    X, y = load(path)
    X, ends = X.assign(date=pd.to_datetime(X.date)), np.linspace(0, len(y), 13).astype(int)
    y = (y == "yes") * 1.0 if name == "regressor" else y
    if name == "find":
        options["label"] = "yes"
    trials = (
        [(X[start:stop], y[start:stop]) for start, stop in (ends[[at, at + 4]], ends[at + 4 :][:2])]
        for at in range(8)
    )
    return measured(name, trials, 200, **options)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dated", type=Path, help="a folder of tables sorted by their `date`")
    parser.add_argument("--cases", nargs="*", default=CASES, choices=CASES)
    parser.add_argument("--learners", nargs="+", default=LEARNERS, choices=LEARNERS)
    parser.add_argument("--runs", type=int, default=60)
    parser.add_argument("--blind", action="store_true", help="take the rows as independent")
    arguments = parser.parse_args()
    options = {"groups": False, "time": False} if arguments.blind else {}
    rows = [
        {"table": case, "learner": name} | simulated(case, name, arguments.runs, **options)
        for case in arguments.cases
        for name in arguments.learners
    ]
    rows += [
        {"table": name_of(path), "learner": name} | dated(path, name, **options)
        for path in (table_paths(arguments.dated) if arguments.dated else ())
        for name in arguments.learners
    ]
    print(markdown(pd.DataFrame(rows)))


if __name__ == "__main__":
    main()
