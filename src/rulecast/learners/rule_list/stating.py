"""Lane 0's lists as the user sees them: measured on all the rows, and forecast."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import cast

import numpy as np

from rulecast.learners.assembly import step_of
from rulecast.learners.figures import Measured, measured
from rulecast.learners.rule_list.answers import Default, with_answers
from rulecast.learners.rule_list.editing import Editor
from rulecast.learners.rule_list.guide import Guide
from rulecast.learners.rule_list.lines import Line, reaching
from rulecast.learners.rule_list.outlook import outlook_of
from rulecast.learners.task import Task
from rulecast.rules.model import Step
from rulecast.rules.rule import AnyRule, Rule
from rulecast.search.choice import Choice
from rulecast.search.coded import NEGATED
from rulecast.search.decoding import reads_better_reversed
from rulecast.search.lanes import LANES
from rulecast.search.pool import Stage
from rulecast.search.target import Floats
from rulecast.targets.classes import Classes


def path_of(
    task: Task, editor: Editor, guide: Guide, lists: Sequence[list[Line]], best: int
) -> tuple[Sequence[AnyRule], Step, list[Step]]:
    """The best list's rules and its step, and the path: steps that each outgrow the last."""
    own = _step(task, editor, guide, lists[best], True)
    path = [replace(own, members=())]
    for lines in reversed(lists[:best]):
        if _rules(lines) < path[0].rules:
            step = _step(task, editor, guide, lines, False)
            path[:0] = [step] * _outgrows(path[0], step)
    for lines in lists[best + 1 :] if own.rules and not task.combed else ():
        if _rules(lines) > path[-1].rules:
            step = _step(task, editor, guide, lines, False)
            path += [step] * _outgrows(step, path[-1])
    return own.members, own, path


def leading_to(last: Step, steps: Sequence[Step]) -> list[Step]:
    """A path that ends with another list than the sample's."""
    return [*(step for step in steps if _outgrows(last, step)), replace(last, members=())]


def _rules(lines: Sequence[Line]) -> int:
    return sum(line.counts[0, 0] > 0 for line in lines)


def _outgrows(step: Step, other: Step) -> bool:
    return step.rules > other.rules and step.conditions > other.conditions


def _step(task: Task, editor: Editor, guide: Guide, lines: list[Line], whole: bool) -> Step:
    target = task.examples.target
    assert isinstance(target, Classes)
    while True:  # Where a rule goes, those below it get other rows.
        places, choices = _choices(editor, lines)
        found = measured(
            task, editor.correction, choices, len(choices), ordered=True, opinions=guide.opinions
        )
        rules, defaults = with_answers(task, target, found)
        if not (faulty := {places[at] for at in faults_of(task, rules, defaults[-1])}):
            break
        lines = [line for place, line in enumerate(lines) if place not in faulty]
    last, lines = defaults[-1], lines if rules else []  # The reruns' rules say nothing of none.
    performance = np.append(_reruns(editor, lines), _own_accuracy(task, found, last))
    step = step_of(task, rules, Stage(len(rules), performance, last.probabilities))
    outlook = outlook_of(target, rules, last)
    forecast = step.forecast and task.census().completed(step.forecast, outlook, whole)
    otherwise = target.names[last.decision]
    return replace(step, forecast=forecast, otherwise=otherwise, members=tuple(rules))


def _choices(editor: Editor, lines: Sequence[Line]) -> tuple[list[int], list[Choice]]:
    """The places of the lines that lane 0 has, and their rules."""
    places = [at for at, line in enumerate(lines) if line.counts[0, 0]]
    reach = reaching(lines, editor.everywhere)
    choices = [lines[at].choice(reach[at]) for at in places]
    if choices:
        choices[0] = choices[0]._replace(among=editor.everywhere)
        last, free = choices[-1], editor.settings.only is None and not editor.fence
        # The last rule and the default can change places.
        if (
            free
            and len(choices) == 1
            and not last.lists
            and reads_better_reversed(editor.sample, last)
        ):
            conditions = last.conditions.copy()
            conditions[0, NEGATED] ^= 1
            choices[-1] = last._replace(
                label=1 - last.label, conditions=conditions, cover=last.among & ~last.cover
            )
    return places, choices


def faults_of(task: Task, rules: Sequence[Rule], last: Default) -> Iterator[int]:
    """The rules that break a limit, are not true when read alone, or change no decision."""
    size, target = 0, cast(Classes, task.examples.target)
    limits, otherwise = task.settings.limits, target.names[last.decision]
    needed = max((place for place, rule in enumerate(rules) if rule.label != otherwise), default=-1)
    for place, rule in enumerate(rules):
        assert rule.forecast
        poor = rule.forecast.precision <= target.base_rates[target.names.index(rule.label)]
        idle = place > needed and not limits.min_precision  # There, a rule vouches for its rows.
        if poor or idle or limits.broken_by(rule, size):
            yield place
        else:
            size += rule.size


def _reruns(editor: Editor, lines: Sequence[Line]) -> Floats:
    """Their accuracy on the held-out rows, and on the training rows."""
    *reach, left = reaching(lines, editor.everywhere)
    right = np.array([editor.counted(k, left)[:, 1] for k in range(editor.classes)])
    right = right[(right[:, 0] * editor.sample.target.costs[:, None]).argmax(axis=0), :, LANES].T
    for line, rows in zip(lines, reach, strict=True):
        right += editor.counted(line.label, line.cover & rows)[:, 1]
    return np.asarray(right[::-1, 1:].sum(axis=1) / editor.totals[0, ::-1, 0, 1:].sum(axis=1))


def _own_accuracy(task: Task, found: Sequence[Measured], last: Default) -> float:
    """On the training rows."""
    taken = sum(counted.by_stratum[last.decision] for _, counted in found)
    base_rate = cast(Classes, task.examples.target).base_rates[last.decision]
    left = base_rate - taken / task.examples.weights.sum()
    return float(left + sum(counted.mean * counted.coverage for _, counted in found))
