"""An estimator's fit: from the user's input to a model that remembers its parameters."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from rulecast.learners.policy.learning import learn_policy, with_default_aim
from rulecast.learners.rule_list.learning import learn_list
from rulecast.learners.rule_set.learning import learn_set
from rulecast.learners.rule_set.scorecard import learn_scorecard
from rulecast.models.lazy_input import opened
from rulecast.models.options import Options
from rulecast.models.outcomes import read_classes, read_numbers
from rulecast.models.training import prepared

# For each kind of model: its learner, and how it reads its target.
LEARNERS = {
    "set": (learn_set, read_classes),
    "list": (learn_list, read_classes),
    "scorecard": (learn_scorecard, read_classes),
    "sum": (learn_set, read_numbers),
}
FIXED: dict[str, dict[str, Any]] = {"scorecard": {"max_conditions": 1}}


def learn(
    kind: str,
    X: Any,
    y: Any,
    sample_weight: Any,
    groups: Any,
    parameters: Mapping[str, Any],
    **aims: Any,
) -> tuple[Any, Any]:
    """The model, and its classes, if it has any, in the type of `y`."""
    fit, read_target = LEARNERS[kind]
    options = Options(**parameters, **FIXED.get(kind, {}))
    cut = (
        kind != "list" and options.min_precision is not None
    )  # A set has one cut-off, for one class.
    per_row = {"y": y, "sample_weight": sample_weight, "groups": groups, **aims}
    with (
        opened(X, options, kind == "sum", **per_row) as (X, given),
        prepared(X, options=options, read_target=read_target, one_label=cut, **given) as task,
    ):
        if kind == "list":
            task = with_default_aim(task)
        model = (learn_policy if kind == "list" and task.settings.aimed else fit)(task)
    elsewhere = task.examples.elsewhere
    model = replace(
        model,
        target=_name_of(given["y"]),
        parameters={option: plain_value(value) for option, value in parameters.items()},
        weighted=elsewhere.weighted if elsewhere else bool(np.ptp(task.examples.weights)),
        weights_column=_name_of(given["sample_weight"]),
        gain_column=_name_of(given.get("gain")),
    )
    return model, getattr(task.examples.target, "classes", None)


def _name_of(values: Any) -> str | None:
    name = getattr(values, "name", None)
    return name if isinstance(name, str) and name else None


def plain_value(value: Any) -> Any:
    """A parameter as JSON can hold it. A mapping becomes pairs, whose keys keep their type."""
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, str | int | float):
        return value
    if isinstance(value, Iterable):
        return [
            plain_value(part) for part in (value.items() if isinstance(value, Mapping) else value)
        ]
    return None
