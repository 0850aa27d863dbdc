"""What a rule list answers with: each class's chance under each rule, and where none holds."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple, cast

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import isotonic_regression

from rulecast.learners.figures import Measured
from rulecast.learners.task import Task
from rulecast.rules.rule import Forecast, Rule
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
    prior = target.base_rates * total / examples.rows + 1e-9  # One row's worth.
    left, owed = target.base_rates * total, np.zeros(len(prior))
    counts = np.array([counted.by_stratum for _, counted in found]).reshape(-1, len(prior))
    labels = np.array([counted.label for _, counted in found], np.intp)
    precisions = np.array([cast(Forecast, rule.forecast).precision for rule in rules])
    answers = _with_share(counts + prior, labels, precisions.clip(1e-6, 1 - 1e-6))
    sizes, expected = counts.sum(axis=1), [left]
    # The cases that a rule caught by luck will turn up among the rows that it leaves.
    for count, luck in zip(counts, counts - answers * sizes[:, None], strict=True):
        before, left = left.sum(), np.maximum(left - count, 0)
        owed += luck
        if not settings.aimed:  # Where rules decide for all classes, their luck spreads over all.
            owed *= left.sum() / max(before, 1e-300)
        expected.append(np.maximum(left + owed, left / 2))
    defaults = _normal(expected + prior)
    if examples.directions.any():
        label = target.labels - 1 if settings.only is None else settings.only
        sizes = np.append(sizes, left.sum() + prior.sum())
        answers, defaults = _monotone(answers, defaults, sizes, labels == label, label)
    worth = target.costs.copy()
    if settings.aimed:
        worth[settings.only] = 0
    decisions = (defaults * worth).argmax(axis=1).tolist()
    return (
        [
            replace(rule, probabilities=tuple(answer))
            for rule, answer in zip(rules, answers.tolist(), strict=True)
        ],
        list(map(Default, map(tuple, defaults.tolist()), decisions)),
    )


def _monotone(
    answers: Floats, defaults: Floats, sizes: Floats, raising: NDArray[np.bool_], label: int
) -> tuple[Floats, Floats]:
    """Pool answers until a rule for `label` is above all later ones, and any other below them."""
    chain = [*np.flatnonzero(raising), len(answers), *np.flatnonzero(~raising)[::-1]]
    shares = np.append(answers[:, label], defaults[-1, label])
    weights = np.maximum(sizes, 1e-300)[chain]
    shares[chain] = isotonic_regression(shares[chain], weights=weights, increasing=False).x
    held = []
    for count, default in enumerate(defaults):
        low = shares[:count][~raising[:count]].max(initial=0)
        high = shares[:count][raising[:count]].min(initial=1)
        held.append(shares[-1] if count == len(answers) else np.clip(default[label], low, high))
    return _with_share(answers, label, shares[:-1]), _with_share(defaults, label, np.array(held))


def _normal(odds: Floats) -> Floats:
    return np.asarray(odds / odds.sum(axis=1, keepdims=True))


def _with_share(odds: Floats, labels: NDArray[np.intp] | int, shares: Floats) -> Floats:
    """Probabilities that give each line's label its share, and others the rest in proportion."""
    own, shares = np.arange(odds.shape[1]) == np.reshape(labels, (-1, 1)), shares[:, None]
    return np.where(own, shares, (1 - shares) * _normal(np.where(own, 0, odds)))
