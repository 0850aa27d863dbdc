"""What a list is worth: by its right answers, or by what it flags.

A line has a *stake* in the rows whose fate it changes. On each of those it wins a *value*, and
pays a *toll* for the row's weight. Both are scaled so that a weight counts independent rows, and
they travel as one complex number, like the slopes of any loss.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from copy import copy
from typing import Any, NamedTuple, cast

import numpy as np

from rulecast.learners.rule_list.whole.drafts import Amounts, CountsByLine, DraftLine, ListDraft
from rulecast.learners.task import Task
from rulecast.search.blocks import Among, Block, Loss, Slopes, Spared, Unless
from rulecast.search.combing import Comb
from rulecast.search.grid import Conjunction
from rulecast.search.passes import AllRows
from rulecast.search.questions import SQUARES, WEIGHT, Counts
from rulecast.search.target import Floats
from rulecast.targets.classes import Classes

WALL = 1e3  # What a unit of weight costs beyond a limit.
LEAST_VARIANCE = 1e-4
OWN_LUCK = 0.6  # Of what a line wins by luck. The rest flatters the rows that it leaves.


class Contest(NamedTuple):
    """A row is worth 1 if it is of the `label`, and -1 if it is of the class that it has now."""

    label: int
    rivals: tuple[tuple[Conjunction, int], ...]  # The lines for other classes, and those classes.
    default: int

    def slopes(self, block: Block) -> Slopes:
        slopes, facts = np.empty(block.size, np.complex64), block.facts
        lost = np.zeros(block.size // 8 + bool(block.size % 8), np.uint8)
        for conditions, label in (((), self.default), *self.rivals[::-1]):
            if ("class", label) not in block.memory:
                own = np.packbits(facts.target.strata == label, bitorder="little")
                block.memory["class", label] = own
            cover = block.whole(conditions)
            lost = lost & ~cover | cover & block.memory["class", label]
        loss = np.unpackbits(lost, count=block.size, bitorder="little") * facts.evidence
        win = (facts.target.strata == self.label) * facts.evidence
        slopes.real, slopes.imag = win - loss, np.maximum(win, loss)
        return slopes


class Catch(NamedTuple):
    """A row is worth 1 if it is of the `label`; or else, given a `unit`, its gain."""

    label: int
    sign: int
    scale: float
    unit: float | None

    def slopes(self, block: Block) -> Slopes:
        slopes, target = np.empty(block.size, np.complex64), cast(Any, block.facts.target)
        slopes.imag = block.facts.weights * self.scale
        values = target.strata == self.label if self.unit is None else target.gains / self.unit
        slopes.real = values * slopes.imag * self.sign
        return slopes


class Objective(ABC):
    """A goal has limits on the whole list, and on each line."""

    price = 0.0  # The least toll.
    room, need = math.inf, -math.inf  # The most weight, and the least value.
    shared = False  # Whether the lines draw on one of those, so that each depends on all.

    def __init__(self, task: Task, rows: AllRows) -> None:
        self.rows, self.limits, only = rows, task.settings.limits, task.settings.only
        self.comb, self.target = (
            Comb(rows, task.sample.directions, not self.limits.gainful),
            cast(Classes, task.sample.target),
        )
        self.labels = range(self.target.labels) if only is None else [only]
        (self.counts,) = rows.summed([Counts(Among())])
        self.weight, squares = self.counts[:, [WEIGHT, SQUARES]].sum(axis=0).tolist()
        self.scale = self.weight / squares
        # For each class: what a line's precision must clear.
        self.bars = np.maximum(self.target.base_rates, self.limits.min_precision)

    def drafted(self, lines: Sequence[DraftLine], spent: float = 0.0) -> ListDraft:
        (counts,) = self.rows.summed([CountsByLine(tuple(line.conditions for line in lines))])
        return ListDraft(tuple(lines), counts, spent)

    def aim(
        self, draft: ListDraft, label: int, unless: Unless, level: float, weight: float
    ) -> Comb:
        """A comb for rows that are worth more than a `level`, among so much `weight`."""
        comb = copy(self.comb)
        total = complex(comb.sign(label) * level * weight, weight)
        comb.aim(self.loss(draft, label), unless, total, self.variance(level))
        return comb

    def sound(self, draft: ListDraft, place: int, changes: Any = 0j) -> Any:
        """Whether a line meets its own limits, after each of some changes to its stake."""
        weight = draft.weights[place] + np.imag(changes) / self.scale
        line = draft.lines[place]
        hits, bar = self.hits(draft, place, changes), self.bars[line.label]
        rows = weight * draft.evidence[place] / (draft.weights[place] + 1e-300)
        share, heft = hits / np.maximum(weight, 1e-300), self.target.heft
        rows = rows * heft(line.label, np.clip(share, 0, 1)) / heft(line.label, 1 - bar)
        surplus = share - bar
        sure = surplus * np.sqrt(np.maximum(rows, 0)) > line.clearance * np.sqrt(bar * (1 - bar))
        return sure & (weight >= self.limits.min_coverage * self.weight)

    def faults(self, draft: ListDraft) -> int:
        return sum(not self.sound(draft, place) for place in draft.own)

    def worth(self, totals: Any, toll: float) -> Any:
        """Of a list whose rows have these sums. Value past the `need` only earns its toll."""
        value, weight = np.real(totals), np.imag(totals)
        net = value - self.price * weight if self.need < 0 else -toll * weight
        return net - WALL * (
            np.maximum(self.need - value, 0) + WALL * np.maximum(weight - self.room, 0)
        )

    def hits(self, draft: ListDraft, place: int, changes: Any) -> Any:
        """The weight of a line's class. Where its stake does not tell, its precision stays."""
        added = np.imag(changes) / self.scale
        return draft.hits[place] * (1 + added / (draft.weights[place] + 1e-300))

    def least_level(self, draft: ListDraft) -> float:
        """What rows must be worth, for a line to take more of them."""
        return 0.0

    @abstractmethod
    def total(self, draft: ListDraft) -> complex:
        """The sums of the whole list."""

    @abstractmethod
    def loss(self, draft: ListDraft, label: int) -> Loss: ...

    @abstractmethod
    def stake(self, draft: ListDraft, label: int, above: int, below: int) -> Unless:
        """For a line that has the lines up to `above` over it, and those from `below` under it."""

    @abstractmethod
    def in_precision(self, draft: ListDraft, values: Floats) -> Floats:
        """What so much value adds to the precision of each line of its own."""

    @abstractmethod
    def variance(self, level: float) -> float:
        """Of the values of rows that are worth a `level` on average."""


class Deciding(Objective):
    """The most right answers, with the classes' costs counted."""

    def __init__(self, task: Task, rows: AllRows) -> None:
        super().__init__(task, rows)
        self.scale = rows.evidence / self.weight
        self.worths = (
            self.target.costs * rows.evidence / (self.target.costs @ self.counts[:, WEIGHT])
        )

    def default(self, draft: ListDraft) -> int:
        return int(np.argmax(draft.counts[-1, :, WEIGHT] * self.worths))

    def total(self, draft: ListDraft) -> complex:
        right = self.worths[[line.label for line in draft.lines]] @ draft.hits
        return complex(right + np.max(draft.counts[-1, :, WEIGHT] * self.worths))

    def loss(self, draft: ListDraft, label: int) -> Loss:
        if self.target.labels == 2:  # One loss serves both, by the comb's sign.
            return Contest(1, (), 0)
        rivals = ((own, other) for other, own, *_ in draft.lines if other != label)
        return Contest(label, tuple(rivals), self.default(draft))

    def stake(self, draft: ListDraft, label: int, above: int, below: int) -> Unless:
        later = [*draft.lines[below:], DraftLine(self.default(draft), ())]
        while later and later[-1].label != label:
            later.pop()
        own = (one.conditions if one.label == label else Spared(one.conditions) for one in later)
        return (*_rules(draft.lines[:above]), *own)

    def in_precision(self, draft: ListDraft, values: Floats) -> Floats:
        worths = self.worths[[line.label for line in draft.lines]] * draft.weights
        return np.asarray(OWN_LUCK * values / (worths[draft.own.start :] + 1e-300))

    def variance(self, level: float) -> float:
        return 1.0


class Flagging(Objective):
    """The most cases, or the most gain, in the rows that some line covers."""

    shared = True

    def __init__(self, task: Task, rows: AllRows, price: float) -> None:
        super().__init__(task, rows)
        self.price, self.unit, self.spread = price, cast(float | None, None), 1.0
        self.room = min(self.limits.alert_budget, 1.0) * self.weight * self.scale * (1 - 1e-9)
        self.mean = float(self.target.base_rates[self.labels[0]])  # Of the rows' values.
        if self.limits.gainful:
            assert self.target.gains is not None
            self.unit = float(np.abs(self.target.gains).mean()) or 1.0
            (powers,) = rows.summed([Amounts(Among(), self.unit)])
            self.mean, self.spread = powers[:2] / self.weight

    def drafted(self, lines: Sequence[DraftLine], spent: float = 0.0) -> ListDraft:
        """A policy's best lines come first."""
        draft = super().drafted(lines, spent)
        if len(self.labels) > 1:
            return draft
        means = self._values(draft) / (draft.weights + 1e-300)
        order = sorted(draft.own, key=lambda place: -means[place])
        if order == list(draft.own):
            return draft
        return super().drafted([*lines[: draft.own.start], *(lines[at] for at in order)], spent)

    def total(self, draft: ListDraft) -> complex:
        flags = [line.label in self.labels for line in draft.lines]
        return complex((self._values(draft) + 1j * draft.weights) @ flags * self.scale)

    def _values(self, draft: ListDraft) -> Floats:
        return draft.hits if self.unit is None else draft.gains / self.unit

    def least_level(self, draft: ListDraft) -> float:
        """Rows that are no better than the rest would only water a line down."""
        if self.unit is not None or len(self.labels) > 1 or self.need > 0:
            return 0.0
        left = draft.counts[-1, :, WEIGHT]
        return float(left[self.labels[0]] / (left.sum() + 1e-300))

    def loss(self, draft: ListDraft, label: int) -> Loss:
        return Catch(label, self.comb.sign(label), self.scale, self.unit)

    def aim(
        self, draft: ListDraft, label: int, unless: Unless, level: float, weight: float
    ) -> Comb:
        comb = super().aim(draft, label, unless, level, weight)
        if self.unit is None:  # One case of a rare class is many standard deviations.
            comb.jump /= self.variance(level) ** 0.5
        return comb

    def stake(self, draft: ListDraft, label: int, above: int, below: int) -> Unless:
        return _rules([*draft.lines[:above], *draft.lines[below:]])

    def hits(self, draft: ListDraft, place: int, changes: Any) -> Any:
        if self.unit is None:
            return draft.hits[place] + np.real(changes) / self.scale
        return super().hits(draft, place, changes)

    def in_precision(self, draft: ListDraft, values: Floats) -> Floats:
        precisions = (draft.hits / (weights := draft.weights + 1e-300)).clip(0, 1)
        if self.unit is not None:  # As many standard errors.
            weights = weights * np.sqrt(self.spread / (precisions * (1 - precisions) + 1e-9))
        return np.asarray(values / (weights[draft.own.start :] * self.scale))

    def variance(self, level: float) -> float:
        if self.unit:
            return self.spread
        own, usual = (self.target.heft(self.labels[0], one) for one in (1 - level, self.mean))
        return float(max(level * (1 - level), LEAST_VARIANCE) * own / usual)


def _rules(lines: Sequence[DraftLine]) -> tuple[Conjunction, ...]:
    return tuple(line.conditions for line in lines)
