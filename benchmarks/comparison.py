"""How often do the 90% intervals of `rulecast.compare` hold the true difference?

    python -m benchmarks.comparison

Each row has a normal risk, which sets its chance of being a hit. Two models flag the rows whose
noisy view of that risk is highest. Flagging a hit saves a lognormal amount, and flagging another
row loses a twentieth of one. The truth comes from a population of four million rows.
"""

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit

import rulecast as rc

FIGURES = ("flagged", "precision", "recall", "gain")
POPULATION, TRIALS = 4_000_000, 300
SETTINGS = [(0.2, 2000, 1.0), (0.02, 5000, 1.0), (0.002, 5000, 1.0), (0.02, 5000, 1.5)]
PAIRS = {"unlike": "b > 1.5", "alike": "a + 0.1 * b > 1.7", "one rule more": "a > 1.6\nb > 2.6"}


def population(rate, rows=POPULATION, spread=1.0):
    draw = np.random.default_rng(0)
    risk, *noise = draw.normal(size=(3, rows))
    offset = brentq(lambda shift: expit(2 * risk[:200_000] + shift).mean() - rate, -20, 5)
    hit = draw.random(rows) < expit(2 * risk + offset)
    amount = draw.lognormal(7, spread, rows)
    X = {"a": 0.6 * risk + 0.8 * noise[0], "b": 0.8 * risk + 0.6 * noise[1]}
    return X, hit, np.where(hit, amount, -amount / 20)


def coverage(table, new, rows, trials=TRIALS):
    """For each figure, the share of intervals that hold."""
    X, hit, gain = table
    old, new = rc.read_rules("a > 1.6"), rc.read_rules(new)
    before, after = (rc.from_model(model).predict(X) for model in (old, new))
    change = after.astype(int) - before
    truth = (
        change.mean(),
        hit[after].mean() - hit[before].mean(),
        change[hit].mean(),
        rows * (change * gain).mean(),
    )
    draw, held = np.random.default_rng(1), {name: [] for name in FIGURES}
    for _ in range(trials):
        at = draw.integers(len(hit), size=rows)
        sample = {name: values[at] for name, values in X.items()}
        found = rc.compare(old, new, sample, hit[at], label=True, gain=gain[at])
        for name, true in zip(FIGURES, truth, strict=True):
            if figure := getattr(found, name):
                held[name].append(figure.interval[0] <= true <= figure.interval[1])
    return {name: np.mean(own) for name, own in held.items()}


def main():
    print(f"| hits | rows | σ | models | {' | '.join(FIGURES)} |\n|{'---|' * 8}")
    for rate, rows, spread in SETTINGS:
        table = population(rate, spread=spread)
        for name, new in PAIRS.items():
            shares = " | ".join(f"{one:.0%}" for one in coverage(table, new, rows).values())
            print(f"| {rate:.1%} | {rows:,} | {spread} | {name} | {shares} |", flush=True)


if __name__ == "__main__":
    main()
