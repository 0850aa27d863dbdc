"""A sequence of rules that shows itself as a table."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import overload

from rulecast.rules.model import Model
from rulecast.rules.notebook import model_html, rules_html
from rulecast.rules.rule import Rule
from rulecast.rules.text import describe_model, describe_rules


class Rules(Sequence[Rule]):
    """Rules, perhaps none, with notes such as why there are none.

    With the `model` that they make up, they print as that model, with its default and its
    notes. `correction` tells how the forecasts were made where there is no model to say.
    """

    def __init__(
        self,
        rules: Iterable[Rule],
        notes: Iterable[str] = (),
        model: Model | None = None,
        correction: str = "resample",
    ) -> None:
        self._rules = tuple(rules)
        self.notes = tuple(dict.fromkeys((*(model.notes if model else ()), *notes)))
        self.model = model and replace(model, rules=self._rules, notes=self.notes)
        self.correction = model.correction if model else correction

    @overload
    def __getitem__(self, index: int) -> Rule: ...
    @overload
    def __getitem__(self, index: slice) -> "Rules": ...
    def __getitem__(self, index: int | slice) -> "Rule | Rules":
        if isinstance(index, slice):
            return Rules(self._rules[index], correction=self.correction)
        return self._rules[index]

    def __len__(self) -> int:
        return len(self._rules)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Rules | list | tuple) and self._rules == tuple(other)

    def __repr__(self) -> str:
        if self.model:
            return describe_model(self.model)
        return describe_rules(self._rules, self.notes, self.correction)

    def _repr_html_(self) -> str:
        if self.model:
            return model_html(self.model)
        return rules_html(self._rules, self.notes, self.correction)
