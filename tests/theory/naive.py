"""Slow references, straight from the definitions. Nothing here imports the package."""

import itertools
from collections import Counter
from fractions import Fraction
from math import comb

import numpy as np


def sample(seed, most=9):
    """A small random sample: 1 to 4 features, with or without ties, noise and a real rule."""
    random = np.random.default_rng(seed)
    length, dimension = int(random.integers(3, most + 1)), seed % 4 + 1
    X = random.integers(0, random.choice([2, 3, 5, 1000]), (length, dimension))
    y = random.random(length) < random.choice([0.15, 0.5, 0.85])
    if seed % 3 == 0:
        y = (np.quantile(X, 0.7, axis=0) >= X).all(axis=1) ^ (random.random(length) < 0.1)
    signs = list(random.choice(["<=", "<=", ">="], dimension))
    return X, y, signs, int(random.integers(1, length))


def conjunction_errors(X, y, signs):
    """The error sets of all distinct conjunctions. NaN meets no condition."""
    covers = {frozenset(range(len(y)))}
    for column, sign in zip(np.asarray(X).T, signs, strict=True):
        halves = [column <= value if sign == "<=" else column >= value for value in set(column)]
        halves = [frozenset(np.flatnonzero(half).tolist()) for half in halves]
        covers |= {cover & half for cover in covers for half in halves}
    positives = frozenset(np.flatnonzero(y).tolist())
    errors = [cover ^ positives for cover in covers | {frozenset()}]
    return sorted(errors, key=lambda wrong: (len(wrong), [i in wrong for i in range(len(y))]))


def as_sets(matrix):
    return [frozenset(np.flatnonzero(row).tolist()) for row in matrix]


def as_matrix(family, length):
    return np.array([[i in wrong for i in range(length)] for wrong in family])


def generating(family, a):
    return {i for b in family if len(b) == len(a) + 1 and a < b for i in b - a}


def forbidding(family, a):
    return {i for b in family if b < a for i in a - b}


def hasse(family):
    return {
        (i, j)
        for (i, a), (j, b) in itertools.permutations(enumerate(family), 2)
        if a < b and not any(a < c < b for c in family)
    }


def counted_objects(y, errors):
    kept = {"all": (0, 1), "misses": (1,), "false_alarms": (0,)}[errors]
    return frozenset(i for i, label in enumerate(y) if label in kept)


def bound(family, length, train, counted):
    """Weights on (training errors, test errors)."""
    weights = Counter()
    for a in family:
        held, barred = len(generating(family, a)), forbidding(family, a)
        wrong = len((a - barred) & counted)
        right = length - held - len(barred) - wrong
        for s in range(min(wrong, train - held) + 1):
            ways = comb(wrong, s) * comb(right, train - held - s)
            weights[s, len(a & counted) - s] += Fraction(ways, comb(length, train))
    return weights


def exact(family, y, train, counted, ties, criterion=lambda p, n, P, N: p - n):
    """Weights on (training errors, test errors), from learning on every split."""
    length, positives, weights = len(y), counted_objects(y, "misses"), Counter()
    for part in map(frozenset, itertools.combinations(range(length), train)):
        P = len(part & positives)
        scores = [
            criterion(P - len(a & part & positives), len(a & part - positives), P, train - P)
            for a in family
        ]
        top = max(scores)
        tied = [a for a, score in zip(family, scores, strict=True) if score == top]
        outcomes = [(len(a & counted & part), len(a & counted - part)) for a in tied]
        if ties != "random":
            merits = {
                "pessimistic": [len(a - part) for a in tied],
                "optimistic": [-len(a - part) for a in tied],
                "worst": [t * train - s * (length - train) for s, t in outcomes],
            }[ties]
            outcomes = [outcomes[merits.index(max(merits))]]
        for outcome in outcomes:
            weights[outcome] += Fraction(1, len(outcomes) * comb(length, train))
    return weights


def tails(weights, train, test):
    """Every deviation that a split can show, and the weight at or above each."""
    pairs = itertools.product(range(train + 1), range(test + 1))
    levels = sorted({t * train - s * test for s, t in pairs})
    above = [
        float(sum(w for (s, t), w in weights.items() if t * train - s * test >= level))
        for level in levels
    ]
    return np.array(levels) / (train * test), np.array(above)


def means(weights, train, test):
    """Σ w·deviation and Σ w·test rate."""
    return (
        float(sum(w * (Fraction(t, test) - Fraction(s, train)) for (s, t), w in weights.items())),
        float(sum(w * Fraction(t, test) for (_, t), w in weights.items())),
    )
