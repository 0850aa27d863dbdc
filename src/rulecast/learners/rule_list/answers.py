"""What a rule list answers with: each class's chance under each rule, and where none holds."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple, cast

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import isotonic_regression

from rulecast.learners.figures import Measured
from rulecast.learners.task import Task
from rulecast.rules.rule import Rule
from rulecast.search.target import Floats
from rulecast.targets.classes import Classes


class Default(NamedTuple):
    """For the rows that no rule covers: each class's chance, and the class to predict."""

    probabilities: tuple[float, ...]
    decision: int


def with_answers(
    task: Task, target: Classes, found: Sequence[Measured]
) -> tuple[list[Rule], list[Default]]:
    """The rules with their probabilities, and the default after none, one, two... of them.

    A rule gives its own class the forecast precision, and shares the rest as in training. Costs
    and limits change no probability: they chose the rules, and choose the default's class.
    """
    examples, settings = task.examples, task.settings
    rules = [cast(Rule, rule) for rule, _ in found]
    total = examples.weights.sum()
    prior = target.base_rates * examples.weights.mean() + 1e-9  # One row's worth.
    left, owed = target.base_rates * total, np.zeros(len(prior))
    answers, sizes, defaults = [], [], [_normal(left + prior)]
    for rule, (_, counted) in zip(rules, found, strict=True):
        assert rule.forecast
        precision = np.clip(rule.forecast.precision, 1e-6, 1 - 1e-6)
        label = target.names.index(rule.label)
        answers.append(_with_share(counted.by_stratum + prior, label, precision))
        sizes.append(counted.by_stratum.sum())
        # The cases that a rule caught by luck will turn up among the rows that it leaves.
        before, left = left.sum(), np.maximum(left - counted.by_stratum, 0)
        owed += counted.by_stratum - answers[-1] * sizes[-1]
        if not settings.aimed:  # Where rules decide for all classes, their luck spreads over all.
            owed *= left.sum() / max(before, 1e-300)
        defaults.append(_normal(np.maximum(left + owed, left / 2) + prior))
    if examples.directions.any():
        label = target.labels - 1 if settings.only is None else settings.only
        raising = np.array([rule.label == target.names[label] for rule in rules], bool)
        sizes.append(left.sum() + prior.sum())
        answers, defaults = _monotone(answers, defaults, sizes, raising, label)
    worth = target.costs.copy()
    if settings.aimed:
        worth[settings.only] = 0
    return (
        [
            replace(rule, probabilities=tuple(answer.tolist()))
            for rule, answer in zip(rules, answers, strict=True)
        ],
        [Default(tuple(one.tolist()), int(np.argmax(one * worth))) for one in defaults],
    )


def _monotone(
    answers: list[Floats],
    defaults: list[Floats],
    sizes: Sequence[float],
    raising: NDArray[np.bool_],
    label: int,
) -> tuple[list[Floats], list[Floats]]:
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


def _normal(odds: Floats) -> Floats:
    return np.asarray(odds / odds.sum())


def _with_share(odds: Floats, label: int, share: float) -> Floats:
    """Probabilities that give `label` this share, and the others the rest in proportion."""
    others = np.where(np.arange(len(odds)) == label, 0, odds)
    return np.where(np.arange(len(odds)) == label, share, (1 - share) * _normal(others))
