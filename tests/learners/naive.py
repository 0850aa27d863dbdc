"""Slow references, which import nothing from the package."""

from itertools import combinations


def best_catch(signs, cases, budget):
    """The most cases that two rules of up to two conditions catch, of all that keep the budget."""
    tests = [*signs.T, *~signs.T]
    rules = [one & other for one, other in combinations(tests, 2)] + tests
    unions = (one | other for one, other in combinations(rules, 2))
    return max(cases[flagged].sum() for flagged in unions if flagged.mean() <= budget)
