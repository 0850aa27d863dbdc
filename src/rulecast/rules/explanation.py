"""Why a model gave each row its answer."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, overload

import numpy as np
from numpy.typing import NDArray

from rulecast.display.grid import grid
from rulecast.display.names import describe_label, quote
from rulecast.display.numbers import exact, percent, signed
from rulecast.printing import printable
from rulecast.rules.conditions import describe_conditions
from rulecast.rules.model import ClassModel, Model
from rulecast.rules.reasons import Reasons, plan_reasons
from rulecast.rules.rule import AnyRule, MeanRule, Rule
from rulecast.rules.scorecard import Scorecard, describe_points
from rulecast.table.arithmetic import sources_of, values_of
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


@dataclass(frozen=True)
class Term:
    """What a rule, or the default if `rule` is None, added to a predicted number."""

    number: int | None
    rule: MeanRule | None
    added: float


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
    values: dict[
        str, Any
    ]  # The row's cells, in the columns that its fired rules and its reasons read.
    ordered: bool  # As in `Model`, like `calibrated`.
    costs: dict[Label, float]  # A set's, if it has any: it predicts by score plus log cost.
    calibrated: bool
    reasons: tuple[str, ...] = ()  # Why it is flagged, the strongest first; none if it is not.

    def to_dict(self) -> dict[str, Any]:
        """JSON values. Its keys must be text, so classes are listed once and numbers follow."""
        parts = [
            _record(part)
            | {
                "label": part.rule and part.rule.label,
                "added": [part.added.get(label, 0.0) for label in self.scores],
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
            "reasons": list(self.reasons),
            "parts": parts,
            "values": self.values,
        }

    def __repr__(self) -> str:
        lines = [f"Row {self.row}: {describe_label(self.prediction)}, {self._chance()}"]
        lines += [f"  {line}" for line in self._table()]
        reasons = (f"  reason {at}: {printable(text)}" for at, text in enumerate(self.reasons, 1))
        return "\n".join([*lines, *_where(self.values), *reasons])

    def _table(self) -> list[str]:
        ranked = sorted(self.scores, key=lambda one: (one != self.prediction, -self.scores[one]))
        ranked = ranked[:CLASSES_SHOWN]
        shown = [label for label in self.scores if label in ranked and not self.ordered]
        table = [["rule", *map(describe_label, shown), "precision", "90% interval", ""]]
        for part in self.parts:
            added = [f"{part.added[label]:+.10g}" if label in part.added else "" for label in shown]
            text = "no rule holds" if self.ordered else ""
            if part.rule:
                text = f"if {_conditions(part.rule)} then {describe_label(part.rule.label)}"
            table.append([str(part.number or "default"), *added, *_forecast(part.rule), text])
        if shown:
            table.append(["score", *(f"{self.scores[label]:+.10g}" for label in shown), "", "", ""])
        if self.costs:
            logarithms = (f"{math.log(self.costs[label]):+.3f}" for label in shown)
            table.append(["log cost", *logarithms, "", "", "the highest sum of the two wins"])
        return grid(table, ">" * (len(shown) + 3) + "<")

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


@dataclass(frozen=True, repr=False, kw_only=True)
class CardExplanation(RowExplanation):
    """A scorecard's answer: its `label` if the `total` reaches the `cut_off`."""

    label: Label
    total: int
    cut_off: int

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | {"total": self.total, "cut_off": self.cut_off}

    def _table(self) -> list[str]:
        table = [["item", "points", "precision", "90% interval", ""]]
        for part in self.parts:
            if item := part.rule:
                points, text = exact(part.added[self.label]), f"if {_conditions(item)}"
                table.append([str(part.number), points, *_forecast(item), text])
        line = f"{describe_label(self.label)} from {describe_points(self.cut_off)}"
        return grid([*table, ["total", str(self.total), "", "", line]], ">>>><")


@dataclass(frozen=True, repr=False)
class SumExplanation:
    """One row's predicted number, which is the sum of what the `parts` added."""

    row: int
    prediction: float
    parts: tuple[Term, ...]
    values: dict[str, Any]  # The row's cells, in the columns that its fired rules read.

    def to_dict(self) -> dict[str, Any]:
        """JSON values."""
        parts = [_record(part) | {"added": part.added} for part in self.parts]
        return vars(self) | {"parts": parts}

    def __repr__(self) -> str:
        table = [["rule", "adds", "mean", "90% interval", ""]]
        for part in self.parts:
            text = f"if {_conditions(part.rule)}" if part.rule else ""
            table.append(
                [str(part.number or "default"), signed(part.added), *_forecast(part.rule), text]
            )
        lines = [f"  {line}" for line in grid(table, ">>>><")]
        return "\n".join(
            [f"Row {self.row}: {exact(self.prediction)}", *lines, *_where(self.values)]
        )


class Explanation(Sequence[RowExplanation | SumExplanation]):
    """An explanation for each row, made when asked for, and the same facts as arrays."""

    def __init__(
        self,
        model: Model,
        table: Table,
        rows: Sequence[int] | None = None,
        reasons: int | Reasons | None = None,
    ) -> None:
        self.model, self._table, self._asked = model, table, reasons
        self._plan = plan_reasons(model, reasons or Reasons()) if reasons or model.classes else None
        self._rows = range(table.rows) if rows is None else rows  # What each row is called.
        self.fired = model.fired(table)  # Rows by rules.
        self.scores = model.scores(table)  # Rows by classes; for a number, the predictions.

    @property
    def contributions(self) -> NDArray[np.float64]:
        """Rows by rules: what each added to the score of its own class, or to the number."""
        return self.model.contributions(self._table)

    @overload
    def __getitem__(self, index: int) -> RowExplanation | SumExplanation: ...
    @overload
    def __getitem__(self, index: slice) -> "Explanation": ...
    def __getitem__(self, index: int | slice) -> "RowExplanation | SumExplanation | Explanation":
        model = self.model
        if isinstance(index, slice):
            return Explanation(model, self._table.take(index), self._rows[index], self._asked)
        acting: dict[int, Any] = {
            int(at) + 1: model.rules[at] for at in np.flatnonzero(self.fired[index])
        }
        read = [condition.column for rule in acting.values() for condition in rule.conditions]
        row = self._table.take(np.array([index]))
        causes = self._plan.causes_of(row) if self._plan else []
        read += [condition.column for cause in causes for condition in cause.when]
        values = {one.name: _cell(one, row) for own in read for one in (own, *sources_of(own))}
        if isinstance(model, ClassModel):
            reasons = tuple(cause.text for cause in causes)
            return replace(self._classes(model, index, acting, values), reasons=reasons)
        terms = [Term(None, None, *model.default)]
        terms += [Term(at, rule, rule.weight) for at, rule in acting.items()]
        return SumExplanation(self._rows[index], self.scores[index].item(), tuple(terms), values)

    def _classes(
        self, model: ClassModel, index: int, acting: dict[int, Rule], values: dict[str, Any]
    ) -> RowExplanation:
        def by_class(numbers: Any) -> dict[Label, float]:
            return dict(zip(model.classes, map(float, numbers), strict=False))

        scores, row = by_class(self.scores[index]), self._table.take(np.array([index]))
        if model.ordered:
            number, rule = next(iter(acting.items()), (None, None))
            parts = [Part(number, rule, scores)]
        else:
            parts = [Part(None, None, by_class(model.default))]
            parts += [Part(at, one, {one.label: one.weight or 0.0}) for at, one in acting.items()]
        found = RowExplanation(
            row=self._rows[index],
            prediction=model.classes[model.predict_codes(row)[0]],
            probabilities=by_class(model.probabilities(row)[0]),
            scores=scores,
            parts=tuple(parts),
            values=values,
            ordered=model.ordered,
            costs=by_class(getattr(model, "costs", ())),
            calibrated=model.calibrated,
        )
        if not isinstance(model, Scorecard):
            return found
        total = int(scores[model.label])
        return CardExplanation(**vars(found), label=model.label, total=total, cut_off=model.cut_off)

    def __len__(self) -> int:
        return self._table.rows

    def __repr__(self) -> str:
        rest = [f"... and {len(self) - ROWS_SHOWN:,} more rows"] if len(self) > ROWS_SHOWN else []
        return "\n\n".join([*map(repr, self[:ROWS_SHOWN]), *rest])


def _cell(column: Column, row: Table) -> Any:
    data, missing = values_of(column, row)
    if missing is not None and missing[0]:
        return None
    value = data[0].item()
    if column.kind in ("date", "datetime"):
        return np.datetime64(value, "D" if column.kind == "date" else "us").item()
    if column.kind == "boolean" and value < 2:
        return bool(value)
    other = UNNAMED if column.partial else UNSEEN
    return value if column.ordered else (*column.categories, other)[value]


def explain(model: Model, X: Any, reasons: int | Reasons | None = None) -> Explanation:
    """For each row: the rules that fired, what each added, and the forecast behind each."""
    return Explanation(model, as_table(X, model.used_columns, model.named), reasons=reasons)


def _record(part: Part | Term) -> dict[str, Any]:
    rule = part.rule
    return {
        "number": part.number,
        "rule": _conditions(rule) if rule else "default",
        "forecast": rule and rule.forecast and asdict(rule.forecast),
    }


def _conditions(rule: AnyRule) -> str:
    return " and ".join(describe_conditions(rule.conditions)) or "always"


def _forecast(rule: AnyRule | None) -> tuple[str, str]:
    if rule is None or rule.forecast is None:
        return "", ""
    return rule.shown(rule.forecast.value), rule.span(rule.forecast.interval)


def _where(values: dict[str, Any]) -> list[str]:
    cells = [f"{quote(name)} is {_shown(value)}" for name, value in values.items()]
    return [f"  where {', '.join(cells)}"] if cells else []


def _shown(value: Any) -> str:
    if value is None or value is UNSEEN or value is UNNAMED:
        return value or "missing"
    return describe_label(value) if isinstance(value, Label) else str(value)
