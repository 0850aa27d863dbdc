"""Why a model gave each row its answer."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any, overload

import numpy as np
from numpy.typing import NDArray

from rulecast.rules import scoring
from rulecast.rules.figures import percent, span
from rulecast.rules.grid import grid
from rulecast.rules.model import Model
from rulecast.rules.rule import Rule
from rulecast.rules.text import describe_conditions, describe_label, quote
from rulecast.table.frames import as_table
from rulecast.table.schema import Column, Label, Table

ROWS_SHOWN = 10
CLASSES_SHOWN = 5
UNSEEN, UNNAMED = "(unseen category)", "(another category)"


@dataclass(frozen=True)
class Part:
    """What a rule, or the default if `rule` is None, added to the classes' scores."""

    number: int | None
    rule: Rule | None
    added: dict[Label, float]


@dataclass(frozen=True, repr=False)
class RowExplanation:
    """One row's answer. For each class, what the `parts` added sums to its score.

    In a list one part decides alone, and the scores are the logarithms of its probabilities.
    """

    row: int
    prediction: Label
    probabilities: dict[Label, float]
    scores: dict[Label, float]
    parts: tuple[Part, ...]
    values: dict[str, Any]  # The row's cells, in the columns that its fired rules read.
    kind: str
    costs: dict[Label, float]  # A set's, if it has any: it predicts by score plus log cost.
    calibrated: bool  # As in `Model`.

    def to_dict(self) -> dict[str, Any]:
        """JSON values. Its keys must be text, so classes are listed once and numbers follow."""
        parts = [
            {
                "number": part.number,
                "rule": _conditions(part),
                "label": part.rule and part.rule.label,
                "added": [part.added.get(label, 0.0) for label in self.scores],
                "forecast": part.rule and part.rule.forecast and asdict(part.rule.forecast),
            }
            for part in self.parts
        ]
        return {
            "row": self.row,
            "prediction": self.prediction,
            "classes": list(self.scores),
            "probabilities": list(self.probabilities.values()),
            "scores": list(self.scores.values()),
            "costs": list(self.costs.values()),
            "calibrated": self.calibrated,
            "parts": parts,
            "values": self.values,
        }

    def __repr__(self) -> str:
        lines = [f"Row {self.row}: {describe_label(self.prediction)}, {self._chance()}"]
        ranked = sorted(self.scores, key=lambda one: (one != self.prediction, -self.scores[one]))
        ranked = ranked[:CLASSES_SHOWN]
        shown = [label for label in self.scores if label in ranked and self.kind == "set"]
        table = [["rule", *map(describe_label, shown), "precision", "90% interval", ""]]
        for part in self.parts:
            added = [f"{part.added[label]:+.10g}" if label in part.added else "" for label in shown]
            forecast = part.rule.forecast if part.rule else None
            stated = ["", ""]
            if forecast:
                stated = [percent(forecast.precision), span(forecast.precision_interval)]
            text = "no rule holds" if self.kind == "list" else ""
            if part.rule:
                text = f"if {_conditions(part)} then {describe_label(part.rule.label)}"
            table.append([str(part.number or "default"), *added, *stated, text])
        if shown:
            table.append(["score", *(f"{self.scores[label]:+.10g}" for label in shown), "", "", ""])
        if self.costs:
            logarithms = (f"{math.log(self.costs[label]):+.3f}" for label in shown)
            table.append(["log cost", *logarithms, "", "", "the highest sum of the two wins"])
        lines += [f"  {line}" for line in grid(table, ">" * (len(shown) + 3) + "<")]
        cells = [f"{quote(name)} is {_shown(value)}" for name, value in self.values.items()]
        return "\n".join([*lines, *([f"  where {', '.join(cells)}"] if cells else [])])

    def _chance(self) -> str:
        chance = self.probabilities[self.prediction]
        if not self.calibrated:
            return f"with probability {percent(chance)}, which is not a measured chance"
        if chance:
            return f"with probability {percent(chance)}"
        # A stand-in such as "other", which no row has.
        ranked = sorted(self.probabilities.items(), key=lambda pair: -pair[1])[:CLASSES_SHOWN]
        shares = (f"{describe_label(label)} {percent(share)}" for label, share in ranked if share)
        return f"with probabilities {', '.join(shares)}"


class Explanation(Sequence[RowExplanation]):
    """A `RowExplanation` for each row, made when asked for, and the same facts as arrays."""

    def __init__(self, model: Model, table: Table, rows: Sequence[int] | None = None) -> None:
        self.model, self._table = model, table
        self._rows = range(table.rows) if rows is None else rows  # What each row is called.
        self.fired = scoring.fired(model, table)  # Rows by rules.
        self.scores = scoring.scores(model, table)  # Rows by classes.

    @property
    def contributions(self) -> NDArray[np.float64]:
        """Rows by rules: what each added to the score of its own class."""
        if self.model.kind == "set":
            return np.where(self.fired, [rule.weight or 0.0 for rule in self.model.rules], 0.0)
        own = [self.model.classes.index(rule.label) for rule in self.model.rules]
        return np.where(self.fired, self.scores[:, own], 0.0)

    @overload
    def __getitem__(self, index: int) -> RowExplanation: ...
    @overload
    def __getitem__(self, index: slice) -> "Explanation": ...
    def __getitem__(self, index: int | slice) -> "RowExplanation | Explanation":
        model = self.model
        if isinstance(index, slice):
            return Explanation(model, self._table.take(index), self._rows[index])
        scores = dict(zip(model.classes, self.scores[index].tolist(), strict=True))
        acting = {int(at) + 1: model.rules[at] for at in np.flatnonzero(self.fired[index])}
        if model.kind == "set":
            parts = [Part(None, None, dict(zip(model.classes, model.default, strict=True)))]
            parts += [
                Part(at, rule, {rule.label: rule.weight or 0.0}) for at, rule in acting.items()
            ]
        else:
            number, rule = next(iter(acting.items()), (None, None))
            parts = [Part(number, rule, scores)]
        row = self._table.take(np.array([index]))
        shares = scoring.probabilities(model, row)[0].tolist()
        read = [condition.column for rule in acting.values() for condition in rule.conditions]
        return RowExplanation(
            row=self._rows[index],
            prediction=model.classes[scoring.predict_codes(model, row)[0]],
            probabilities=dict(zip(model.classes, shares, strict=True)),
            scores=scores,
            parts=tuple(parts),
            values={column.name: self._cell(column, index) for column in read},
            kind=model.kind,
            costs=dict(zip(model.classes, model.costs, strict=False)),
            calibrated=model.calibrated,
        )

    def __len__(self) -> int:
        return self._table.rows

    def __repr__(self) -> str:
        rest = [f"... and {len(self) - ROWS_SHOWN:,} more rows"] if len(self) > ROWS_SHOWN else []
        return "\n\n".join([*map(repr, self[:ROWS_SHOWN]), *rest])

    def _cell(self, column: Column, row: int) -> Any:
        data, missing = self._table.values[column.name]
        if missing is not None and missing[row]:
            return None
        value = data[row].item()
        if column.kind in ("date", "datetime"):
            return np.datetime64(value, "D" if column.kind == "date" else "us").item()
        if column.kind == "boolean" and value < 2:
            return bool(value)
        other = UNNAMED if column.partial else UNSEEN
        return value if column.ordered else (*column.categories, other)[value]


def explain(model: Model, X: Any) -> Explanation:
    """For each row: the rules that fired, what each added, and the forecast behind each."""
    return Explanation(model, as_table(X, scoring.used_columns(model), model.named))


def _conditions(part: Part) -> str:
    if part.rule is None:
        return "default"
    return " and ".join(describe_conditions(part.rule.conditions)) or "always"


def _shown(value: Any) -> str:
    if value is None or value is UNSEEN or value is UNNAMED:
        return value or "missing"
    return describe_label(value) if isinstance(value, Label) else str(value)
