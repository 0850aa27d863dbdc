"""What a rule list answers with: each class's chance under each rule, and where none holds."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import isotonic_regression

from rulecast.models.training import Training
from rulecast.rules.rule import Rule
from rulecast.search.tally import Tally

Numbers = NDArray[np.float64]


class Default(NamedTuple):
    """For the rows that no rule covers: each class's chance, and the class to predict."""

    probabilities: tuple[float, ...]
    decision: int


def with_answers(
    training: Training, rules: Sequence[Rule], tallies: Sequence[Tally]
) -> tuple[list[Rule], list[Default]]:
    """The rules with their probabilities, and the default after none, one, two... of them.

    A rule gives its own class the forecast precision, and shares the rest as in training. Costs
    and limits change no probability: they chose the rules, and choose the default's class.
    """
    examples, settings = training.examples, training.settings
    total = examples.weights.sum()
    prior = examples.base_rates * examples.weights.mean() + 1e-9  # One row's worth.
    left, owed = examples.base_rates * total, np.zeros(len(prior))
    answers, sizes, defaults = [], [], [_normal(left + prior)]
    for rule, counted in zip(rules, tallies, strict=False):
        assert rule.forecast
        precision = np.clip(rule.forecast.precision, 1e-6, 1 - 1e-6)
        label = training.labels.index(rule.label)
        answers.append(_with_share(counted.by_class + prior, label, precision))
        sizes.append(counted.by_class.sum())
        # The cases that a rule caught by luck will turn up among the rows that it leaves.
        before, left = left.sum(), np.maximum(left - counted.by_class, 0)
        owed *= left.sum() / max(before, 1e-300)
        owed += (counted.by_class - answers[-1] * sizes[-1]) * left.sum() / max(before, 1e-300)
        defaults.append(_normal(np.maximum(left + owed, left / 2) + prior))
    if settings.directions.any():
        raising = np.array([rule.label == training.labels[settings.label] for rule in rules], bool)
        sizes.append(left.sum() + prior.sum())
        answers, defaults = _monotone(answers, defaults, sizes, raising, settings.label)
    worth = examples.costs.copy()
    if settings.flags_only:
        worth[settings.label] = 0
    return (
        [
            replace(rule, probabilities=tuple(answer.tolist()))
            for rule, answer in zip(rules, answers, strict=True)
        ],
        [Default(tuple(one.tolist()), int(np.argmax(one * worth))) for one in defaults],
    )


def _monotone(
    answers: list[Numbers],
    defaults: list[Numbers],
    sizes: Sequence[float],
    raising: NDArray[np.bool_],
    label: int,
) -> tuple[list[Numbers], list[Numbers]]:
    """Pool answers until a rule for `label` is above all later ones, and any other below them."""
    chain = [*np.flatnonzero(raising), len(answers), *np.flatnonzero(~raising)[::-1]]
    shares = np.array([one[label] for one in (*answers, defaults[-1])])
    weights = np.maximum(sizes, 1e-300)[chain]
    shares[chain] = isotonic_regression(shares[chain], weights=weights, increasing=False).x
    held = []
    for count, default in enumerate(defaults):
        low = shares[:count][~raising[:count]].max(initial=0)
        high = shares[:count][raising[:count]].min(initial=1)
        share = shares[-1] if count == len(answers) else np.clip(default[label], low, high)
        held.append(_with_share(default, label, share))
    return [_with_share(one, label, shares[at]) for at, one in enumerate(answers)], held


def _normal(odds: Numbers) -> Numbers:
    return np.asarray(odds / odds.sum())


def _with_share(odds: Numbers, label: int, share: float) -> Numbers:
    """Probabilities that give `label` this share, and the others the rest in proportion."""
    others = np.where(np.arange(len(odds)) == label, 0, odds)
    return np.where(np.arange(len(odds)) == label, share, (1 - share) * _normal(others))
