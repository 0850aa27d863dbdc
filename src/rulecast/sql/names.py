"""The names of the columns that a query adds."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from rulecast.rules.model import Model
from rulecast.rules.scorecard import Scorecard
from rulecast.table.schema import Column, Label

MAX_NAME_BYTES = 56  # PostgreSQL cuts names at 63 bytes; the rest is room to tell them apart.


class Outline(NamedTuple):
    """All that names depend on, for a model that is not made of rules."""

    columns: Sequence[Column]
    classes: Sequence[Label]
    rules: tuple[()] = ()


class Names:
    """The names of the columns that a query adds, kept apart from `taken` and from each other."""

    def __init__(
        self, model: Model | Outline, taken: Iterable[str] = (), reasons: Iterable[str] = ()
    ) -> None:
        self._taken = {name.lower() for name in taken}
        self.prediction = self.new("prediction")
        self._taken |= {column.name.lower() for column in model.columns}
        self.probabilities = [self.new(f"probability_{label}") for label in model.classes]
        self.totals = [self.new("total_points")] if isinstance(model, Scorecard) else []
        self.reasons = [self.new(name) for name in reasons]
        self.rules = [self.new(f"rule_{number}") for number in range(1, len(model.rules) + 1)]

    def new(self, name: str) -> str:
        """`name`, or `name_2` and so on if it is taken. Most engines ignore case."""
        stem = name = name.encode()[:MAX_NAME_BYTES].decode(errors="ignore").replace("${", "$_{")
        count = 1
        while name.lower() in self._taken:
            count += 1
            name = f"{stem}_{count}"
        self._taken.add(name.lower())
        return name
