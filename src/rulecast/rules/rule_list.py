"""Rules that are tried in order."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from rulecast.display.names import by_class, describe_label
from rulecast.display.numbers import chance, percent
from rulecast.rules.conditions import Mask
from rulecast.rules.model import ClassModel, Numbers, Step
from rulecast.rules.rule import Rule
from rulecast.table.schema import Label, Table

LEAD = 0.01  # Of a decision over a likelier class, in `decision_scores`.
RIVALS_SHOWN = 4  # The other classes whose probabilities a rule prints.


@dataclass(frozen=True)
class RuleList(ClassModel):
    """The first rule that holds predicts its label, and gives the probabilities.

    Rows that no rule covers get the class `otherwise`, and the probabilities in `default`.
    """

    kind = "list"
    title = "Rule list"
    ordered = True

    otherwise: Label | None = None  # None stands for the likeliest class of `default`.

    @property
    def decisions(self) -> tuple[Label, ...]:
        """What it predicts by each rule, and then where no rule holds."""
        last = self.otherwise
        if last is None:
            last = self.classes[self.default.index(max(self.default))]
        return (*(rule.label for rule in self.rules), last)

    @cached_property
    def answers(self) -> Numbers:
        """The probabilities: a row for each rule, then the default's."""
        return np.array([*(rule.probabilities for rule in self.rules), self.default], np.float64)

    @cached_property
    def _decided(self) -> NDArray[np.intp]:
        return np.array([*self.rule_codes, self.classes.index(self.decisions[-1])], np.intp)

    def deciders(self, table: Table) -> NDArray[np.intp]:
        """Each row's first rule that holds, or the number of rules where none does."""
        result = np.empty(table.rows, dtype=np.intp)
        for rows, block in self.coverage.blocks(table):
            waiting = np.ones(block.rows, dtype=np.bool_)
            passed = np.zeros(block.rows, dtype=np.min_scalar_type(len(self.rules)))
            for covered in self.coverage.each(block):
                waiting &= ~covered
                passed += waiting.view(np.uint8)
            result[rows] = passed
        return result

    def _logarithms(self) -> Numbers:
        return np.log(np.maximum(self.answers, np.finfo(np.float64).tiny))

    def fired(self, table: Table) -> Mask:
        return np.equal.outer(self.deciders(table), np.arange(len(self.rules)))

    def scores(self, table: Table) -> Numbers:
        """Rows by classes: the logarithms of the probabilities."""
        return self._logarithms().take(self.deciders(table), axis=0)

    def contributions(self, table: Table) -> Numbers:
        return np.where(self.fired(table), self.scores(table)[:, self.rule_codes], 0.0)

    def decision_scores(self, table: Table) -> Numbers:
        # All the lines that predict one class raise it alike, so that they keep their order.
        scores, decided = self._logarithms(), self._decided
        own = (np.arange(len(decided)), decided)
        behind = (scores.max(axis=1) - scores[own] + LEAD) * (scores.argmax(axis=1) != decided)
        lifts = np.zeros(len(self.classes))
        np.maximum.at(lifts, decided, behind)
        scores[own] += lifts[decided]
        return scores.take(self.deciders(table), axis=0)

    def probabilities(self, table: Table) -> Numbers:
        return self.answers.take(self.deciders(table), axis=0)

    def predict_codes(self, table: Table) -> NDArray[np.intp]:
        return self._decided.take(self.deciders(table))

    def _at(self, step: Step) -> Self:
        rules: Any = step.members or self.rules[: step.rules]
        return replace(self, rules=rules, otherwise=step.otherwise)

    def _phrases(self, rule: Rule) -> list[str]:
        *conditions, then = rule.phrases()
        own, *rivals = self.chances(rule.label, rule.probabilities or ())
        return [*conditions, then + own, *rivals]

    def chances(self, label: Label, shares: Sequence[float], last: bool = False) -> list[str]:
        """Such as `, probability 0.7` and `(b 0.2, c 0.1)`. The `last` line names every class."""
        if (own := shares[self.classes.index(label)]) == 1:
            return [""]
        most = None if last else RIVALS_SHOWN * (len(shares) > 2)
        others = [code for code, one in enumerate(self.classes) if one != label]
        shown = sorted(sorted(others, key=lambda code: -shares[code])[:most])
        rivals = by_class([self.classes[at] for at in shown], [chance(shares[at]) for at in shown])
        return [f", probability {chance(own)}", *([f"({rivals})"] if rivals else [])]

    def answer_columns(self) -> dict[str, list[str]]:
        own = self.answers[np.arange(len(self.rules)), self.rule_codes].tolist()
        # A rule that was never measured answers 100%, which is no figure.
        shares = ["" if share == 1 else percent(share) for share in own]
        return super().answer_columns() | {"probability": shares}

    def last_lines(self) -> list[str]:
        label = self.decisions[-1]
        chances = " ".join(self.chances(label, self.default, last=True))
        return [f"otherwise {describe_label(label)}{chances}"]

    def how_it_answers(self) -> list[str]:
        order = "The first rule that holds decides. Its figures are for the rows that reach it."
        return [order] if self.rules else []
