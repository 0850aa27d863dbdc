"""The smaller models that one fit passed through."""

from dataclasses import replace

from rulecast.errors import InputError
from rulecast.rules.model import Model


def smaller(model: Model, max_rules: int | None = None, max_conditions: int | None = None) -> Model:
    """The largest model of the path with at most so many rules, and conditions in all."""
    steps = tuple(
        step
        for step in model.path
        if (max_rules is None or step.rules <= max_rules)
        and (max_conditions is None or step.conditions <= max_conditions)
    )
    if not steps:
        raise InputError("the model's path holds no model that small")
    step = steps[-1]
    rules = model.rules[: step.rules]
    if model.kind == "set":
        rules = tuple(
            replace(rule, weight=weight) for rule, weight in zip(rules, step.weights, strict=True)
        )
    return replace(
        model,
        rules=rules,
        default=step.default,
        otherwise=step.otherwise,
        forecast=step.forecast,
        path=steps,
    )
