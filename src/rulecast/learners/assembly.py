"""A finished model, from its rules and the stages that led to it."""

from collections.abc import Callable, Sequence
from itertools import accumulate

from rulecast.learners.notes import NO_SIGNAL, notes_on, why_none
from rulecast.learners.task import Task
from rulecast.rules.model import Model, Step
from rulecast.rules.rule import AnyRule
from rulecast.rules.spans import as_in_rules, with_spans
from rulecast.search.pool import Stage


def path_of(task: Task, rules: Sequence[AnyRule], stages: Sequence[Stage]) -> list[Step]:
    """Of several stages with the same rules, the last has the best weights."""
    sizes = [0, *accumulate(len(rule.conditions) for rule in rules)]
    target, evidence = task.sample.target, float(task.sample.real.sum())
    checked = task.settings.correction.checked
    return [
        Step(
            stage.rules,
            sizes[stage.rules],
            target.forecast(stage.performance, evidence) if checked else None,
            stage.default,
            stage.weights,
        )
        for stage in {stage.rules: stage for stage in stages}.values()
    ]


def assemble(
    task: Task,
    reliable: bool,
    rules: Sequence[AnyRule],
    path: Sequence[Step],
    make: Callable[..., Model],
) -> Model:
    """`make` takes the fields that every model has, and knows the others."""
    notes, table = notes_on(task, rules), task.examples.table
    if not rules:
        notes = (why_none(task) if reliable else NO_SIGNAL, *notes)
    rules = with_spans(rules, task.sample.table)
    return make(
        columns=as_in_rules(task.columns, rules),
        default=path[-1].default,
        rules=tuple(rules),
        rows=table.rows,
        named=table.named,
        correction=task.settings.correction.name,
        forecast=path[-1].forecast,
        path=tuple(path),
        notes=notes,
    )
