"""A finished model, from its rules and the stages that led to it."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from rulecast.learners.aims import aimless
from rulecast.learners.next_period import model_in_next_period
from rulecast.learners.notes import NO_SIGNAL, notes_on, why_none
from rulecast.learners.task import Task
from rulecast.rules.model import Model, Step
from rulecast.rules.rule import AnyRule
from rulecast.rules.spans import as_in_rules, with_spans
from rulecast.search.pool import Stage


def step_of(task: Task, rules: Sequence[AnyRule], stage: Stage) -> Step:
    size, forecast = sum(rule.size for rule in rules[: stage.rules]), None
    if task.settings.correction.checked:
        forecast = task.sample.target.forecast(stage.performance, float(task.sample.real.sum()))
    return Step(stage.rules, size, forecast, stage.default, stage.weights)


def assemble(
    task: Task,
    reliable: bool,
    rules: Sequence[Any],
    path: list[Step],
    make: Callable[..., Model],
    remarks: tuple[str, ...] = (),
) -> Model:
    """`make` takes the fields that every model has, and knows the others.

    The model is the step of the `path` that has as many rules. The `remarks` say how an aim was
    met. Where there are any, they explain a lack of rules too.
    """
    notes, table = notes_on(task, rules), task.examples.table
    own = next(step for step in path if step.rules == len(rules))
    if not rules and not (reliable and remarks):
        remarks = (why_none(task) if reliable else NO_SIGNAL, *remarks)
    elif not task.settings.aimed:
        remarks = remarks or aimless(own.forecast)
    distinct = {id(rule): rule for step in path for rule in step.members}
    spanned = with_spans([*rules, *distinct.values()], task.sample.table)
    rules, members = spanned[: len(rules)], dict(zip(distinct, spanned[len(rules) :], strict=True))
    path = [replace(one, members=tuple(members[id(rule)] for rule in one.members)) for one in path]
    model = make(
        columns=as_in_rules(task.columns, spanned),
        default=own.default,
        rules=tuple(rules),
        rows=task.examples.rows,
        named=table.named,
        correction=task.settings.correction.name,
        forecast=own.forecast,
        path=tuple(path),
        notes=(*remarks, *notes),
        dependence=task.dependence,
    )
    return model_in_next_period(model, task.examples)
