"""A sequence of rules that shows itself as a table."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import overload

from rulecast.display.sheet import Sheet
from rulecast.rules.captions import (
    base_rates,
    column_lines,
    count_of,
    figure_blocks,
    floor_blocks,
    floor_legend,
    legend,
)
from rulecast.rules.dependence import Dependence
from rulecast.rules.model import Model
from rulecast.rules.rule import AnyRule, Rule, SomeRule


class Rules(Sequence[SomeRule]):
    """Rules, perhaps none, with notes such as why there are none.

    With the `model` that they make up, they print as that model, with its default and its
    notes. Where there is no model to say, `correction` tells how the forecasts were made, and
    `dependence` what they allow for.
    """

    def __init__(
        self,
        rules: Iterable[SomeRule],
        notes: Iterable[str] = (),
        model: Model | None = None,
        correction: str = "resample",
        dependence: Dependence | None = None,
    ) -> None:
        self._rules = tuple(rules)
        self.notes = tuple(dict.fromkeys((*(model.notes if model else ()), *notes)))
        self.model = model and replace(model, rules=self._rules, notes=self.notes)
        self.correction = model.correction if model else correction
        self.dependence = model.dependence if model else dependence or Dependence()

    @overload
    def __getitem__(self, index: int) -> SomeRule: ...
    @overload
    def __getitem__(self, index: slice) -> "Rules[SomeRule]": ...
    def __getitem__(self, index: int | slice) -> "SomeRule | Rules[SomeRule]":
        if isinstance(index, slice):
            return Rules(self._rules[index], correction=self.correction, dependence=self.dependence)
        return self._rules[index]

    def __len__(self) -> int:
        return len(self._rules)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Rules | list | tuple) and self._rules == tuple(other)

    def __repr__(self) -> str:
        return str(self.model) if self.model else self._sheet().text()

    def _repr_html_(self) -> str:
        return self.model._repr_html_() if self.model else self._sheet().html()

    def _sheet(self) -> Sheet:
        rules = self._rules
        floors = floor_legend(rules) if rules and isinstance(rules[0], Rule) else []
        return Sheet(
            [count_of(len(rules), "rule").capitalize(), *_bases(rules)],
            [rule.phrases() for rule in rules],
            [*figure_blocks(rules, self.correction), *floor_blocks(rules)],
            column_lines(rules),
            [*legend(rules, self.correction), *floors, *self.notes],
        )


def _bases(rules: Sequence[AnyRule]) -> list[str]:
    """What the rules' lifts are measured against."""
    known = [(rule, rule.base) for rule in rules if rule.base is not None]
    if rates := {rule.label: base for rule, base in known if isinstance(rule, Rule)}:
        return [base_rates(rates)]
    return [f"Overall mean: {rule.shown(base)}" for rule, base in known[:1]]
