"""What a whole list will do for each class, which follows from the forecasts of its lines."""

from collections.abc import Iterator, Sequence

import numpy as np

from rulecast.learners.rule_list.answers import Default
from rulecast.rules.rule import Rule
from rulecast.search.target import Floats
from rulecast.targets.classes import Classes
from rulecast.targets.detection import Outlook


def outlooks(
    target: Classes, rules: Sequence[Rule], defaults: Sequence[Default]
) -> Iterator[Outlook]:
    """For the list of none, one, two... of the rules."""
    # Lines by classes: their chances, and the shares of all rows that are of the class, and not.
    chances, cases, others = np.zeros((3, len(rules) + 1, target.labels))
    shares, hits, lead = np.zeros((3, target.labels))

    def with_line(at: int, answer: Sequence[float], coverage: float) -> Floats:
        """By how much a line's pairs of rows with the lines above are ranked right, net."""
        chances[at] = answer
        cases[at], others[at] = coverage * chances[at], coverage * (1 - chances[at])
        pairs = cases[at] * others[:at] - others[at] * cases[:at]
        return np.asarray((np.sign(chances[at] - chances[:at]) * pairs).sum(axis=0))

    for count, (answer, decision) in enumerate(defaults):
        if count:
            rule = rules[count - 1]
            assert rule.forecast
            assert rule.probabilities
            label, coverage = target.names.index(rule.label), rule.forecast.coverage
            lead += with_line(count - 1, rule.probabilities, coverage)
            shares[label] += coverage
            hits[label] += cases[count - 1, label]
        rest = (np.arange(target.labels) == decision) * max(1 - shares.sum(), 0)
        net = lead + with_line(count, answer, rest[decision])
        pairs = cases[: count + 1].sum(axis=0) * others[: count + 1].sum(axis=0)
        precisions = (hits + rest * answer) / np.maximum(shares + rest, 1e-300)
        areas = 0.5 + net / np.maximum(2 * pairs, 1e-300)
        yield Outlook((shares + rest).clip(0, 1).tolist(), precisions.tolist(), areas.tolist())
