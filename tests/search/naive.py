"""Slow references for the search. Nothing here comes from the package."""

from itertools import combinations

import numpy as np


def conditions(codes, size, ordered):
    """Every condition on one feature, as a mask. The code `size` is a missing value."""
    missing = codes == size
    if ordered:
        sides = [(codes < cut) | extra for cut in range(size + 1) for extra in (False, missing)]
    else:
        present = range(size + missing.any())
        sets = [chosen for count in range(1, 5) for chosen in combinations(present, count)]
        sides = [np.isin(codes, chosen) for chosen in sets]
    return [mask for side in sides for mask in (side, ~side) if mask.any() and not mask.all()]


def holds(codes, condition):
    feature, cut, negated, *members = condition
    return ((codes[feature] <= cut) | np.isin(codes[feature], members)) != negated


def newton(covered, y, ridge):
    rate = y.mean()
    gradient = (y - rate)[covered].sum()
    stiffness = rate * (1 - rate) * covered.sum() * (1 - covered.mean())
    return gradient * abs(gradient) / (stiffness + ridge)


def roots(covered, y):
    return np.sqrt((covered & y).sum()) - np.sqrt((covered & ~y).sum())


def softmax_weights(covers, rule_labels, labels, classes, ridge, default_ridge):
    """The defaults, then the weights of 0 or more, of least penalised log loss."""
    from scipy.optimize import minimize
    from scipy.special import logsumexp

    def loss(values):
        defaults, weights = values[:classes], values[classes:]
        scores = defaults + (covers.T * weights) @ np.eye(classes)[rule_labels]
        fit = (logsumexp(scores, axis=1) - scores[np.arange(len(labels)), labels]).sum()
        return fit + (ridge * weights @ weights + default_ridge * defaults @ defaults) / 2

    bounds = [(None, None)] * classes + [(0, None)] * len(covers)
    return minimize(loss, np.zeros(len(bounds)), bounds=bounds, tol=1e-12).x
