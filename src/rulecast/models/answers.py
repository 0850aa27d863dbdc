"""The probabilities that a rule list answers with."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from rulecast.models.training import Training
from rulecast.rules.rule import Rule
from rulecast.search.tally import Tally

LEAD = 1.01  # The least odds of a rule's own class against any other.


def with_answers(
    training: Training, rules: Sequence[Rule], tallies: Sequence[Tally]
) -> tuple[list[Rule], list[tuple[float, ...]]]:
    """The rules with their probabilities, and the default after none, one, two... of them.

    A rule gives its own class the forecast precision, and shares the rest as in training. Class
    weights then apply. Where that would not make the rule's class the likeliest, it is raised.
    """
    examples, settings = training.examples, training.settings
    prior = examples.base_rates * examples.weights.mean() + 1e-9  # One row's worth.
    left = examples.base_rates * examples.weights.sum()
    ceilings = np.ones(len(prior))
    answered, defaults = [], []
    for index in range(len(rules) + 1):
        default = _normal((np.maximum(left, 0) + prior) * examples.costs)
        if settings.flags_only:
            rival = np.delete(default, settings.label).max()
            default[settings.label] = min(default[settings.label], rival / LEAD)
        for label in np.flatnonzero(_normal(default) > ceilings).tolist():
            default = _with_share(default, label, ceilings[label])
        defaults.append(tuple(_normal(default).tolist()))
        if index == len(rules):
            break
        rule, covered = rules[index], tallies[index].by_class
        assert rule.forecast
        label = training.labels.index(rule.label)
        precision = np.clip(rule.forecast.precision, 1e-4, 1 - 1e-4)
        answer = _normal(_with_share(covered + prior, label, precision) * examples.costs)
        answer = _with_share(answer, label, min(answer[label], ceilings[label]))
        answer[label] = max(answer[label], LEAD * np.delete(answer, label).max())
        answer = _normal(answer)
        if settings.directions.any():  # Monotone odds need each rule to be no surer than the last.
            ceilings[label] = answer[label]
        answered.append(replace(rule, probabilities=tuple(answer.tolist())))
        left = left - covered
    return answered, defaults


def _normal(odds: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.asarray(odds / odds.sum())


def _with_share(odds: NDArray[np.float64], label: int, share: float) -> NDArray[np.float64]:
    """Probabilities that give `label` this share, and the others the rest in proportion."""
    others = np.where(np.arange(len(odds)) == label, 0, odds)
    return np.where(np.arange(len(odds)) == label, share, (1 - share) * _normal(others))
