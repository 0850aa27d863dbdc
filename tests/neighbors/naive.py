"""Slow references that follow the definitions and import nothing from the package."""

from itertools import combinations
from math import comb

import numpy as np
from scipy.stats import hypergeom, multivariate_hypergeom


def squared_distances(X):
    return ((X[:, None] - X[None]) ** 2).sum(axis=2)


def loss(distances, labels, own, k, ties):
    """The chance of a wrong vote, given one row's distances to the training rows."""
    if len(labels) < k:
        return 1.0
    order = np.argsort(distances, kind="stable")
    if ties == "index":
        return float(np.bincount(labels[order[:k]]).argmax() != own)
    last = distances[order[k - 1]]
    near = list(labels[distances < last])
    fills = combinations(labels[distances == last], k - len(near))
    return np.mean([np.bincount([*near, *fill]).argmax() != own for fill in fills])


def row_errors(distances, y, k, train_size, ties="average", prototypes=None):
    """Each row's mean loss over all the splits that test it."""
    errors = []
    for row in range(len(y)):
        losses = []
        for train in combinations(np.delete(np.arange(len(y)), row), train_size):
            voters = [other for other in train if prototypes is None or other in prototypes]
            losses.append(loss(distances[row, voters], y[voters], y[row], k, ties))
        errors.append(np.mean(losses))
    return np.array(errors)


def two_class_row_error(distances, y, row, k, train_size):
    """One row's error with ties averaged, summed over its ties: for tables too large to split."""
    others = np.delete(np.arange(len(y)), row)
    distances, own = distances[others], y[others] == y[row]
    needed = (k + 1) // 2 if y[row] == 0 else k // 2 + 1
    error = 0.0
    for level in np.unique(distances):
        near, tied = distances < level, distances == level
        for i in range(max(0, k - tied.sum()), min(k - 1, near.sum()) + 1):
            chance = hypergeom.pmf(i, len(others), near.sum(), train_size)
            if chance > 1e-16:
                rest = len(others) - near.sum()
                chance *= hypergeom.sf(k - i - 1, rest, tied.sum(), train_size - i)
                votes = np.arange(i + 1)
                first = hypergeom.pmf(votes, near.sum(), own[near].sum(), i) if i else np.ones(1)
                second = hypergeom.cdf(needed - 1 - votes, tied.sum(), own[tied].sum(), k - i)
                error += chance * first @ second
    return error


def three_class_row_error(distances, y, row, k, train_size):
    """One row's error when no distances tie, summed over the votes of each class."""
    labels = y[np.argsort(distances)[1:]]
    others = len(labels)
    votes = np.array([(a, b, k - 1 - a - b) for a in range(k) for b in range(k - a)])
    error = 0.0
    for m in range(k, others - train_size + k + 1):
        weight = comb(m - 1, k - 1) * comb(others - m, train_size - k) / comb(others, train_size)
        counts = np.bincount(labels[: m - 1], minlength=3)
        possible = votes[(votes <= counts).all(axis=1)]
        chances = multivariate_hypergeom.pmf(possible, counts, k - 1)
        wrong = (possible + np.eye(3)[labels[m - 1]]).argmax(axis=1) != y[row]
        error += weight * np.sum(chances * wrong)
    return error


def group_row_errors(distances, y, groups, k, train_size, ties="average", prototypes=None):
    """Each row's mean loss over all the ways to train on `train_size` groups other than its own."""
    errors = []
    for row in range(len(y)):
        losses = []
        for train in combinations(set(groups) - {groups[row]}, train_size):
            voters = [one for one in range(len(y)) if groups[one] in train]
            voters = [one for one in voters if prototypes is None or one in prototypes]
            losses.append(loss(distances[row, voters], y[voters], y[row], k, ties))
        errors.append(np.mean(losses))
    return np.array(errors)


def exchanged_votes(distances, y, weights, groups):
    """Rows by classes: each row gives its m-th neighbour, and takes from it, the m-th weight."""
    votes = np.zeros((len(y), y.max() + 1))
    for row in range(len(y)):
        others = np.flatnonzero(groups != groups[row])
        ordered = np.sort(distances[row, others])
        padded = np.append(weights, np.zeros(len(y)))[: len(others)]
        for other in others:
            weight = padded[ordered == distances[row, other]].mean()
            votes[row, y[other]] += weight
            votes[other, y[row]] += weight
    return votes
