"""Rules whose whole points add up to a total, which a table turns into a risk."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from rulecast.display.names import describe_label
from rulecast.rules.captions import count_of
from rulecast.rules.model import Numbers, Step
from rulecast.rules.risks import DECIMALS, Band, band_lines
from rulecast.rules.rule import Rule
from rulecast.rules.rule_set import RuleSet
from rulecast.table.schema import Label, Table

MAX_POINTS = 10_000  # Of an item that a person wrote.


@dataclass(frozen=True)
class Item(Rule):
    """A scorecard's rule. Its weight is a whole number."""

    @property
    def points(self) -> int:
        return int(self.weight or 0)

    def _answer(self) -> str:
        return describe_points(self.points)


def describe_points(points: int) -> str:
    return f"{points} point{'s' * (abs(points) != 1)}"


def extent_of(points: Sequence[int]) -> tuple[int, int]:
    return sum(min(one, 0) for one in points), sum(max(one, 0) for one in points)


def default_for(cut_off: int, code: int) -> tuple[float, ...]:
    """The defaults of two classes at which the one at `code` wins from `cut_off` points on."""
    return (0.0, cut_off - 0.5) if code == 0 else (cut_off - 0.5, 0.0)


@dataclass(frozen=True)
class Scorecard(RuleSet):
    """A set on two classes, whose items all speak of `label`. That class's score is the total.

    The other's is half a point below the `cut_off`. The probabilities are those of `risks`, where
    a total below the first band counts as in it.
    """

    kind = "scorecard"
    title = "Scorecard"

    rules: tuple[Item, ...]
    label: Label = field(kw_only=True)
    risks: tuple[Band, ...] = ()  # A written card may have none.

    @property
    def code(self) -> int:
        """The place of `label` among the classes."""
        return self.classes.index(self.label)

    @property
    def other(self) -> Label:
        return self.classes[1 - self.code]

    @property
    def cut_off(self) -> int:
        """The least total at which it predicts `label`."""
        return math.ceil(self.default[1 - self.code])

    @property
    def extent(self) -> tuple[int, int]:
        """The sums of its negative points and of its positive ones."""
        return extent_of([item.points for item in self.rules])

    @property
    def answers(self) -> tuple[list[int], Numbers]:
        """The totals at which the probabilities change, and those of each stretch, by class."""
        bands = self.risks or (Band(self.cut_off - 1, 0.0), Band(self.cut_off, 1.0))
        shares = np.array([(band.risk, round(1 - band.risk, DECIMALS)) for band in bands])
        return [band.total for band in bands[1:]], shares[:, ::-1] if self.code else shares

    def totals(self, table: Table) -> NDArray[np.int64]:
        """Each row's points."""
        return self.scores(table)[:, self.code].astype(np.int64)

    def probabilities(self, table: Table) -> Numbers:
        starts, shares = self.answers
        return shares.take(np.searchsorted(starts, self.totals(table), side="right"), axis=0)

    def _at(self, step: Step) -> Self:
        return replace(super()._at(step), risks=step.risks)

    def _size(self) -> str:
        return count_of(len(self.rules), "item")

    def answer_columns(self) -> dict[str, list[str]]:
        return {"points": [str(item.points) for item in self.rules]}

    def last_lines(self) -> list[str]:
        label, other = describe_label(self.label), describe_label(self.other)
        decision = f"predict {label} from {describe_points(self.cut_off)}, otherwise {other}"
        return [decision, *([""] * bool(self.risks)), *band_lines(self.risks, *self.extent)]

    def how_it_answers(self) -> list[str]:
        label = describe_label(self.label)
        lines = ["Add up the points of the items that hold."] if self.rules else []
        if self.risks:
            lines.append(f"The risk is the chance of class {label} at that total.")
        if any(item.train for item in self.rules):
            lines.append(f"An item's precision is the share of class {label} among its rows.")
        return lines
