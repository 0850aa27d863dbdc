"""What each rule adds to its model, and which rules could go without a loss."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rulecast.rules.conditions import Mask, Membership
from rulecast.rules.model import ClassModel
from rulecast.table.schema import Column, Table, Values
from rulecast.table.words import BOOLEANS


class Switchboard:
    """A model's flags on groups of rows, with any of its rules switched off.

    `covers` is rules by groups. The other rules keep their weights.
    """

    def __init__(self, model: ClassModel, covers: Mask, flagged: Collection[int]) -> None:
        # Each rule reads a switch of its own, so the model decides just as it always does.
        switches = [Column(str(at), "boolean", at, BOOLEANS) for at in range(len(model.rules))]
        rules = [
            replace(rule, conditions=(Membership(switch, ("true",)),))
            for rule, switch in zip(model.rules, switches, strict=True)
        ]
        self._model = replace(model, columns=tuple(switches), rules=tuple(rules))
        self._covers, self._flagged = covers, list(flagged)

    def without(self, rule: int, gone: Sequence[int] = ()) -> tuple[NDArray[np.intp], Mask]:
        """The groups that the rule covers, and their flags once it and the `gone` rules are off."""
        groups = np.flatnonzero(self._covers[rule])
        covers = self._covers[:, groups]
        covers[[rule, *gone]] = False
        values: Any = {str(at): Values(own.view(np.uint8), None) for at, own in enumerate(covers)}
        predicted = self._model.predict_codes(Table(self._model.columns, values, len(groups)))
        return groups, np.isin(predicted, self._flagged)

    def retired(self, order: Sequence[int], needed: Mask, allowed: Mask) -> list[int]:
        """The rules that can go together, tried in that order.

        The groups that are `needed` must keep their flag, and only the `allowed` ones may have one.
        Two rules that cover for each other can each be spared alone, but not both.
        """
        gone: list[int] = []
        for rule in order:
            groups, flags = self.without(rule, gone)
            if not np.where(flags, ~allowed[groups], needed[groups]).any():
                gone.append(rule)
        return sorted(gone)
