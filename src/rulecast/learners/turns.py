"""Whose turn it is, and when to stop, for the learners that add one rule at a time."""

import math
from collections.abc import Callable, Iterable
from typing import Protocol, TypeVar


class _Rated(Protocol):
    @property
    def merit(self) -> float: ...


Rated = TypeVar("Rated", bound=_Rated)


class Rota:
    """A rule changes little for the other labels, so their last merits tell which to search.

    A new rule is good enough if its merit is within the share `slack` of the best of those.
    """

    def __init__(self, labels: int, slack: float) -> None:
        self.merits, self.slack = [math.inf] * labels, slack

    def next(self, labels: Iterable[int], search: Callable[[int], Rated]) -> list[Rated]:
        """The new rules that it took to find a good enough one, which is first. Or none."""
        waiting, choices = list(labels), list[Rated]()
        while waiting:
            label = max(waiting, key=self.merits.__getitem__)
            top = self.merits[label]
            if choices and choices[0].merit >= min(top * (1 - self.slack), top * (1 + self.slack)):
                break
            waiting.remove(label)
            choice = search(label)
            self.merits[label] = _coarse(choice.merit)
            if choice.merit > -math.inf:
                choices = sorted([*choices, choice], key=lambda one: -_coarse(one.merit))
        return choices


def _coarse(merit: float) -> float:
    """Of two labels, opposite rules are equally good, and rounding errors must not choose."""
    return float(f"{merit:.4g}")


class Stopping:
    """Follows the held-out loss from stage to stage, with a price on each condition.

    The curve is noisy and flat near its least, and stopping early costs more than stopping late,
    so the best stage is the last within `tolerance` of the least. Unless `checked`, it is the last.
    """

    def __init__(self, checked: bool, price: float, tolerance: float) -> None:
        self.price, self.tolerance = price, tolerance if checked else math.inf
        self.least, self.best, self.stages = math.inf, 0, 0
        self.checked, self.idle = checked, 0  # The stages since the least.
        self.losses: list[float] = []

    def add(self, loss: float, conditions: float) -> None:
        self.losses.append(loss)
        cost = loss + self.price * conditions
        self.idle = self.idle + 1 if cost >= self.least and self.checked else 0
        self.least = min(self.least, cost)
        # The test for any rule has passed, so the first is taken in any case.
        if cost - self.least <= self.tolerance * (abs(self.least) + 1e-9) or self.stages == 1:
            self.best = self.stages
        self.stages += 1

    @property
    def unexplained(self) -> float:
        """The share of the first loss that is left."""
        return min(1.0, self.losses[-1] / self.losses[0]) if self.losses[0] else 1.0
