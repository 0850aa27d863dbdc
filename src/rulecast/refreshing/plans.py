"""The ways to bring a model up to date, and the choice among them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rulecast.counting.beliefs import Numbers
from rulecast.rules.model import Model

SURE = 2.0  # In standard errors: by how much the best plan must beat the least one.
WORTHWHILE = 0.03  # If nothing is broken, by this share of its value too, as a change has a cost.
ENOUGH = 0.95  # A plan of fewer changes will do if it has this share of the best one's gain,
CLOSE = 0.5  # or lies within so many standard errors of it.


class Diagnosis(NamedTuple):
    """What the audit and the user say of the old rules, by their places."""

    drifted: bool  # If not, the rules stay as they are, and may only be added to.
    broken: bool  # Whether more has changed than the level or the coverage.
    pinned: frozenset[int]
    degraded: frozenset[int]
    spent: frozenset[int]  # Those of them that have lost most of their edge, or all their rows.
    swayed: frozenset[int]  # Those that have moved with the level.
    overspent: bool = False  # Whether they flag more than the alert budget allows.

    def fixed(self, place: int) -> bool:
        return place in self.pinned or not self.drifted


class Revision(NamedTuple):
    """A model that could take the old one's place."""

    model: Model
    origins: tuple[int | None, ...]  # Each rule's place in the old model, if it has one.

    def changes(self, old: Model) -> int:
        """The rules that are retired, added or reweighted: each costs an approval."""
        pairs = zip(self.model.rules, self.origins, strict=True)
        same = sum(at is not None and rule.weight == old.rules[at].weight for rule, at in pairs)
        return len(old.rules) + self.origins.count(None) - same


def matched(model: Model, old: Model) -> Revision:
    """A new fit, whose rules may happen to be old ones."""

    def wording(rule: object) -> object:
        return frozenset(map(str, rule.conditions)), getattr(rule, "label", None)  # type: ignore[attr-defined]

    places = {wording(rule): place for place, rule in enumerate(old.rules)}
    return Revision(model, tuple(places.pop(wording(rule), None) for rule in model.rules))


def error_of(gaps: Numbers, clusters: Numbers) -> float:
    """The standard error of the sum of the rows' gaps between two plans."""
    return float(np.linalg.norm(np.bincount(clusters, gaps - gaps.mean())))


def choose(
    values: Sequence[float],
    by_row: Numbers,
    changes: Sequence[int],
    clusters: Numbers,
    broken: bool,
) -> int:
    """The plan of fewest changes that is about as good as the best, if that surely beats the first.

    `by_row` has each row's part in each plan's value, from which the noise in a difference is
    taken. Rows of one cluster err together.
    """

    def error(first: int, second: int) -> float:
        return error_of(by_row[first] - by_row[second], clusters)

    gains = np.subtract(values, values[0])
    least = 0.0 if broken else WORTHWHILE * abs(values[0])
    sure = [at for at, gain in enumerate(gains) if gain > least + SURE * error(at, 0)]
    if not sure:
        return 0
    best = max(sure, key=gains.__getitem__)
    slack = [max((1 - ENOUGH) * gains[best], CLOSE * error(at, best)) for at in range(len(gains))]
    return min(
        (at for at in sure if gains[best] - gains[at] <= slack[at]),
        key=changes.__getitem__,
    )
