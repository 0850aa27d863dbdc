"""A target of two or more classes. A row's value is 1 for its own class, and 0 for the others."""

from collections.abc import Sequence
from copy import copy
from operator import sub
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from rulecast.rules.intervals import share_interval
from rulecast.rules.model import AccuracyForecast
from rulecast.rules.rule import Figures, Forecast, Rule
from rulecast.rules.rule_set import RuleSet
from rulecast.search.choice import Choice
from rulecast.search.folds import Folds
from rulecast.search.forecast import drawn_to_own
from rulecast.search.pool import Stage
from rulecast.search.target import Estimate, Floats, Singles, Tally, Target
from rulecast.table.codes import numbered, order_of
from rulecast.table.schema import Label
from rulecast.targets.costs import stated_costs, without_costs
from rulecast.targets.softmax import Softmax

DECIMALS = 2  # Of weights, so that the printed model is the model.
ACCURACY_SPREAD = 1.4  # Its forecast's variance, in units of that of a mean over the rows.


class Classes(Target):
    """A model's performance is its accuracy: the reruns' held out and in training, and its own."""

    neutral = 0.5, 0.5
    gains: Floats | None = None  # What flagging each row wins or loses.
    usual: Floats | None = None  # Each class's median weight, if the weights differ.

    def __init__(
        self, classes: NDArray[Any], codes: NDArray[np.int64], base_rates: Floats, costs: Floats
    ) -> None:
        self.classes, self.strata, self.base_rates, self.costs = classes, codes, base_rates, costs
        self.names: list[Label] = classes.tolist()
        self.labels = len(classes)

    def take(self, rows: NDArray[np.intp]) -> Self:
        part = copy(self)
        part.strata = self.strata[rows]
        part.gains = None if self.gains is None else self.gains[rows]
        return part

    def of(self, outcomes: NDArray[Any]) -> Self:
        part, codes = copy(self), {name: code for code, name in enumerate(self.names)}
        part.strata = np.array([codes[one] for one in outcomes.tolist()], np.int64)
        part.gains = None
        return part

    def restated(self, sums: Floats) -> Self:
        whole = copy(self)
        whole.base_rates = sums[:, 0] / sums[:, 0].sum()
        return whole

    def keys(self) -> NDArray[np.int64]:
        if self.gains is None:
            return self.strata
        return numbered(self.gains) * self.labels + self.strata

    def values(self, label: int) -> Singles:
        return np.asarray(self.strata == label, dtype=np.float32)

    def deviations(self, weights: Floats) -> Floats:
        shares = np.bincount(self.strata, weights) / weights.sum()
        return np.asarray((1 - 2 * shares + shares @ shares)[self.strata])

    def scatter(self, weights: Floats, groups: NDArray[np.intp]) -> float:
        shares = np.bincount(self.strata, weights) / weights.sum()
        places = numbered(groups * self.labels + self.strata)
        cells, sizes = np.bincount(places, weights), np.bincount(groups, weights)
        expected = np.bincount(groups, weights * shares[self.strata])
        return float(cells @ cells + sizes @ (sizes * (shares @ shares) - 2 * expected))

    def statistics(self, weights: Floats) -> list[Floats]:
        return []

    def moments(self, labels: NDArray[np.intp], sums: Floats) -> Floats:
        return np.asarray(sums[np.arange(len(labels)), labels].repeat(3, axis=1))

    def tilt(self, labels: Any, means: Any) -> Any:
        """A share is as sure as its scarcer side, whose rows may be the light or the heavy ones."""
        return self.heft(labels, means) / self.heft(labels, 1 - means)

    def heft(self, labels: Any, means: Any) -> Any:
        """The usual weight of a row, where so much of all weight is of the label."""
        if self.usual is None:
            return 1.0
        own, rates = self.usual[labels], self.base_rates[labels]
        others = (self.usual @ self.base_rates - own * rates) / (1 - rates)
        return means * own + (1 - means) * others

    def estimate(self, tally: Tally, value: float, evidence: float) -> Estimate:
        value = min(max(value, 0.0), 1.0)
        low, high = share_interval(value, evidence)
        exact = tally.mean == 1  # A rule that never erred may be so.
        return Estimate(value, (low, 1.0 if exact else high), evidence)

    def rule(self, tally: Tally, estimate: Estimate, coverage: float) -> Rule:
        # The rows that luck gave to the wrong class would have had the other's weight.
        seen, due = (self.heft(tally.label, 1 - one) for one in (tally.mean, estimate.value))
        coverage = min(float(coverage * seen / due), 1.0)
        return Rule(
            tally.conditions,
            self.names[tally.label],
            train=Figures(tally.mean, tally.coverage, tally.rows),
            forecast=Forecast(estimate.value, coverage, estimate.interval),
            base_rate=float(self.base_rates[tally.label]),
        )

    def vote(self, weights: Singles, real: Singles, folds: Folds, room: int) -> Softmax:
        return Softmax(self.strata, self.costs, weights, real, folds, room)

    def stated(self, stages: list[Stage], rules: list[Choice], real: Singles) -> list[Stage]:
        before = stages
        if np.ptp(self.costs):
            stages = without_costs(stages, rules, self.strata, self.costs, real)
        return [
            one._replace(
                default=_rounded(one.default, min(one.default)),
                weights=_rounded(one.weights),
                moved=tuple(map(sub, one.default, old.default)),
            )
            for one, old in zip(stages, before, strict=True)
        ]

    def forecast(self, performance: Floats, evidence: float) -> AccuracyForecast:
        held, trained, own = performance.tolist()
        accuracy = min(max(drawn_to_own(held, trained, own, 0.25 / evidence), 0.0), 1.0)
        return AccuracyForecast(accuracy, share_interval(accuracy, evidence / ACCURACY_SPREAD))

    def rule_set(self, rules: Sequence[Any], **fields: Any) -> RuleSet:
        costs = fields.pop("costs") or stated_costs(self.costs)
        return RuleSet(rules=tuple(rules), costs=costs, **self.fields(), **fields)

    def fields(self) -> dict[str, Any]:
        """What a model holds of its classes."""
        return {"classes": tuple(self.names), "base_rates": tuple(self.base_rates.tolist())}


def usual_weights(target: Classes, weights: Floats) -> Floats | None:
    """Each class's median, which a few heavy rows cannot move. None, if all weights are equal."""
    if not np.ptp(weights):
        return None
    ends = np.bincount(target.strata, minlength=target.labels).cumsum()[:-1]
    by_class = np.split(weights[order_of(target.strata)], ends)
    return np.array([np.median(one) if len(one) else 1.0 for one in by_class])


def _rounded(scores: Sequence[float], least: float = 0.0) -> tuple[float, ...]:
    return tuple([round((one - least) * 10**DECIMALS) / 10**DECIMALS for one in scores])
