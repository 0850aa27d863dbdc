"""What each rule adds to its model, and which rules could go without a loss."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from copy import deepcopy
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rulecast.rules.conditions import Mask
from rulecast.rules.model import ClassModel
from rulecast.rules.rule_list import RuleList
from rulecast.rules.rule_set import RuleSet, winners

Places = NDArray[np.intp]


class Switchboard(ABC):
    """A model's flags on groups of rows, with any of its rules switched off.

    `covers` is rules by groups. The other rules keep their weights.
    """

    def __init__(self, model: ClassModel, covers: Mask, flagged: Collection[int]) -> None:
        self._covers = covers
        self._is_flag = np.isin(np.arange(len(model.classes)), list(flagged))

    def without(self, rule: int) -> tuple[Places, Mask]:
        """The groups that the rule covers, and their flags once it is off."""
        groups = np.flatnonzero(self._covers[rule])
        return groups, self._is_flag[self._predicted(rule, groups)]

    def retired(self, order: Sequence[int], needed: Mask, allowed: Mask) -> list[int]:
        """The rules that can go together, tried in that order.

        The groups that are `needed` must keep their flag, and only the `allowed` ones may have one.
        Two rules that cover for each other can each be spared alone, but not both.
        """
        board, gone = deepcopy(self, {id(self._covers): self._covers}), []
        for rule in order:
            groups, flags = board.without(rule)
            if not np.where(flags, ~allowed[groups], needed[groups]).any():
                board._switch_off(rule, groups)
                gone.append(rule)
        return sorted(gone)

    @abstractmethod
    def _predicted(self, rule: int, groups: Places) -> Any:
        """The classes of the rule's groups, if it too were off."""

    @abstractmethod
    def _switch_off(self, rule: int, groups: Places) -> None: ...


class _Votes(Switchboard):
    def __init__(self, model: RuleSet, covers: Mask, flagged: Collection[int]) -> None:
        super().__init__(model, covers, flagged)
        self._points = points = model.decision_points
        self._totals = np.repeat(np.array(points.default)[:, None], covers.shape[1], axis=1)
        for owner, weight, covered in zip(points.owners, points.weights, covers, strict=True):
            self._totals[owner] += covered * weight

    def _predicted(self, rule: int, groups: Places) -> Any:
        totals = self._totals.take(groups, axis=1)
        totals[self._points.owners[rule]] -= self._points.weights[rule]
        return winners(totals)

    def _switch_off(self, rule: int, groups: Places) -> None:
        self._totals[self._points.owners[rule], groups] -= self._points.weights[rule]


class _Lines(Switchboard):
    def __init__(self, model: RuleList, covers: Mask, flagged: Collection[int]) -> None:
        super().__init__(model, covers, flagged)
        self._decided = np.array([model.classes.index(one) for one in model.decisions])
        self._on = np.ones(len(covers), np.bool_)
        self._deciders = self._first(0, np.arange(covers.shape[1]))

    def _first(self, start: int, groups: Places) -> Places:
        """Each group's first rule from `start` on, or the number of rules."""
        holds = self._covers[start:, groups] & self._on[start:, None]
        return np.asarray(start + np.vstack([holds, np.ones(len(groups), np.bool_)]).argmax(axis=0))

    def _passed_on(self, rule: int, groups: Places) -> Places:
        deciders = self._deciders[groups]
        own = deciders == rule
        deciders[own] = self._first(rule + 1, groups[own])
        return deciders

    def _predicted(self, rule: int, groups: Places) -> Any:
        return self._decided[self._passed_on(rule, groups)]

    def _switch_off(self, rule: int, groups: Places) -> None:
        self._deciders[groups], self._on[rule] = self._passed_on(rule, groups), False


def switchboard(model: Any, covers: Mask, flagged: Collection[int]) -> Switchboard:
    return (_Lines if model.ordered else _Votes)(model, covers, flagged)
