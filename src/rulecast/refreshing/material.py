"""The labelled rows that a refresh works on, and fits to them under the old model's settings."""

import warnings
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rulecast.applying.labels import amounts, label_codes
from rulecast.counting.batch import read_amounts
from rulecast.counting.beliefs import Numbers
from rulecast.counting.drawing import Drawn
from rulecast.errors import InputError
from rulecast.models.learning import FIXED, learn
from rulecast.models.parameters import parameters_of, with_defaults
from rulecast.rules.conditions import Mask
from rulecast.rules.coverage import Coverage
from rulecast.rules.inputs import inputs_of, on_columns
from rulecast.rules.intervals import equal_rows, share_interval
from rulecast.rules.model import ClassModel, Model
from rulecast.rules.rule import AnyRule, Rule
from rulecast.rules.rule_list import RuleList
from rulecast.rules.rule_sum import RuleSum
from rulecast.rules.scorecard import Item, Scorecard
from rulecast.table.frames import as_table
from rulecast.table.schema import Table
from rulecast.table.target import encode_groups

OVERDRAFT = 0.1  # A budget may be passed by this share of it before a change is worth its cost.
MOST_CORRECTIONS = 8  # The rules that are searched for on the old model's errors.


@dataclass(frozen=True)
class Material:
    model: Model  # The old one, on the table's columns.
    parameters: dict[str, Any]  # Its estimator's, with columns by name.
    table: Table
    outcomes: NDArray[Any]  # Each row's class, as an index into the model's, or its number.
    weights: Numbers
    groups: Any  # As `fit` takes them.
    gains: Numbers | None

    @property
    def y(self) -> NDArray[Any]:
        return np.array(self.model.classes)[self.outcomes] if self.model.classes else self.outcomes

    def take(self, rows: NDArray[Any]) -> "Material":
        return replace(
            self,
            table=self.table.take(rows),
            outcomes=self.outcomes[rows],
            weights=self.weights[rows],
            groups=self.groups[rows] if isinstance(self.groups, np.ndarray) else self.groups,
            gains=None if self.gains is None else self.gains[rows],
        )

    def read_for(self, model: Model) -> Table:
        return as_table(self.table, model.used_columns, named=True)

    def covers(self, rules: list[Any]) -> Mask:
        """Rules by rows, whatever their order."""
        return Coverage([rule.conditions for rule in rules]).matrix(self.table)

    def overspent_by(self, model: Any) -> bool:
        """Whether a model surely flags more of these rows than the alert budget allows."""
        budget, label = self.parameters.get("alert_budget"), getattr(model.forecast, "label", None)
        if not budget or label is None:
            return False
        flagged = model.predict_codes(self.read_for(model)) == model.classes.index(label)
        evidence = equal_rows(self.weights)
        least, _ = share_interval(float(np.average(flagged, weights=self.weights)), evidence)
        return bool(least > budget * (1 + OVERDRAFT))

    def fit(self, baseline: Any = None, **changes: Any) -> Model:
        """A new model of the old one's kind."""
        aims = {"gain": self.gains, "baseline": baseline} if self.model.classes else {}
        return self._fitted(self.model.kind, self.parameters | changes, self.y, **aims)

    def usable(self, rules: Iterable[AnyRule]) -> list[AnyRule]:
        """A fit's rules, on this table's columns. It may have read one in another way, as codes."""
        own = {column.name: column for column in self.table.columns}
        return [
            replace(rule, conditions=on_columns(rule.conditions, own))
            for rule in rules
            if all(own[name].kind == one.kind for name, one in inputs_of(rule.conditions).items())
        ]

    def corrections(self) -> list[Any]:
        """Rules on the old model's errors."""
        model, known = self.model, with_defaults("sum", {})
        if len(model.classes) > 2:
            return []
        shared = {name: value for name, value in self.parameters.items() if name in known}
        shared |= {"max_rules": MOST_CORRECTIONS, "correction": "resample"}
        shared |= FIXED.get(model.kind, {})
        if not isinstance(model, ClassModel):
            errors = self.outcomes - model.scores(self.table)
            return list(self._fitted("sum", shared, errors).rules)
        # This is the class that `monotone` speaks of.
        label = getattr(model, "label", self.parameters.get("label"))
        code = model.classes.index(max(model.classes) if label is None else label)
        errors = (self.outcomes == code) - model.probabilities(self.table)[:, code]
        found = self._fitted("sum", shared, errors).rules
        codes = (code if (one.weight or 0) > 0 else 1 - code for one in found)
        pairs = zip(found, (model.classes[one] for one in codes), strict=True)
        if isinstance(model, Scorecard):
            signs = {model.label: 1.0, model.other: -1.0}
            return [Item(one.conditions, model.label, signs[label]) for one, label in pairs]
        return [Rule(one.conditions, label) for one, label in pairs]

    def _fitted(self, kind: str, parameters: dict[str, Any], y: NDArray[Any], **aims: Any) -> Model:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # Its notes say what matters.
            given = self.table, y, self.weights, self.groups, with_defaults(kind, parameters)
            return learn(kind, *given, **aims)[0]  # type: ignore[no-any-return]


def gather(model: Model, rows: Drawn, changes: Mapping[str, Any]) -> Material:
    """The rows that have a weight and one of the model's classes, or a number."""
    if (labels := rows.cells.get("y")) is None:
        raise InputError("a refresh needs labels: name the target column")
    if isinstance(model, RuleSum):
        outcomes: Any = amounts(model, labels, rows.table.rows)
        known = ~np.isnan(outcomes)
    else:
        outcomes, count = label_codes(model, labels, rows.table.rows), len(model.classes)
        last = model.classes.index(model.decisions[-1]) if isinstance(model, RuleList) else None
        if last is not None and not (outcomes == last).any():  # A stand-in, such as "other".
            outcomes = np.where(outcomes == count, last, outcomes)
        known = (outcomes >= 0) & (outcomes < count)
    groups, gains = rows.cells.get("groups"), rows.cells.get("gain")
    if gains is None and getattr(model.forecast, "gain", None) is not None:
        raise InputError("the model was fitted to gains, so a refresh needs them too: give gain")
    known &= rows.weights > 0
    if not known.any():
        raise InputError("no row has a label")
    return Material(
        rows.read_by(model),
        _parameters(model, rows.table, changes),
        rows.table,
        outcomes,
        rows.weights,
        groups and encode_groups(groups),
        gains and read_amounts(gains, "gain"),
    ).take(known)


def _parameters(model: Model, table: Table, changes: Mapping[str, Any]) -> dict[str, Any]:
    parameters = parameters_of(model)
    if unknown := sorted(changes.keys() - parameters.keys()):
        raise InputError(f"{unknown[0]} is no setting of this kind of model")
    present = {column.name for column in table.columns} | set(parameters["derived"] or ())
    # The table may lack columns that no rule uses, which moves the others.
    for name in ("ignore", "keep"):
        parameters[name] = [one for one in model.names_in(parameters[name]) if one in present]
    parameters["keep"] += [one.name for one in model.used_columns]
    parameters["keep"] = [one for one in parameters["keep"] if one not in parameters["ignore"]]
    signs = (parameters["monotone"] or {}).items()
    monotone = {name: sign for one, sign in signs for name in model.names_in(one)}
    parameters["monotone"] = {one: monotone[one] for one in monotone if one in present} or None
    if (time := model.dependence.time_column) is not None:
        parameters["time"] = time if time in present else None
    # The columns already know their codes for a missing value.
    return dict(parameters | {"missing": None, "progress": False} | dict(changes))
