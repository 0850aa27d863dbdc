"""What a whole list will do for each class, which follows from the forecasts of its lines."""

from collections.abc import Sequence
from typing import cast

import numpy as np

from rulecast.learners.rule_list.answers import Default
from rulecast.rules.model import AccuracyForecast
from rulecast.rules.rule import Forecast, Rule
from rulecast.targets.classes import Classes
from rulecast.targets.detection import Census, Outlook


def forecast_of(
    target: Classes,
    census: Census,
    evidence: float,
    rules: Sequence[Rule],
    default: Default,
    whole: bool,
    lateness: float = 0.0,
) -> AccuracyForecast:
    """From the lines' forecasts alone, less a `lateness` in accuracy."""
    outlook = outlook_of(target, rules, default)
    accuracy = np.dot(outlook.shares, outlook.precisions).repeat(3) - lateness
    return census.completed(target.forecast(accuracy, evidence), outlook, whole)


def outlook_of(target: Classes, rules: Sequence[Rule], default: Default) -> Outlook:
    """For the list of these rules, and then the default."""
    coverages = [cast(Forecast, rule.forecast).coverage for rule in rules]
    coverages.append(max(1 - sum(coverages), 0))
    labels = [*(target.names.index(rule.label) for rule in rules), default.decision]
    # Lines by classes: their chances, and the shares of all rows that are of the class, and not.
    chances = np.array([*(rule.probabilities for rule in rules), default.probabilities])
    cases, others = np.array(coverages)[:, None] * [chances, 1 - chances]
    shares = np.bincount(labels, coverages, target.labels)
    hits = np.bincount(labels, cases[np.arange(len(labels)), labels], target.labels)
    # By how much the pairs of a case and another row are ranked right, net.
    net = [
        own @ np.sign(chance[:, None] - chance) @ rest
        for chance, own, rest in zip(chances.T, cases.T, others.T, strict=True)
    ]
    areas = 0.5 + net / np.maximum(2 * cases.sum(axis=0) * others.sum(axis=0), 1e-300)
    precisions = hits / np.maximum(shares, 1e-300)
    return Outlook(shares.clip(0, 1).tolist(), precisions.tolist(), areas.tolist())
