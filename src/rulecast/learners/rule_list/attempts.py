"""The rule list, from its guide to the model: tried again where its rules break a limit."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from rulecast.learners.assembly import assemble, step_of
from rulecast.learners.figures import Measured, measured
from rulecast.learners.limits import alerts
from rulecast.learners.rule_list.answers import with_answers
from rulecast.learners.rule_list.covering import Coverer
from rulecast.learners.rule_list.guide import plain_guide, smooth_guide
from rulecast.learners.task import Settings, Task
from rulecast.rules.model import Model
from rulecast.rules.rule_list import RuleList
from rulecast.search.chance import Verdict
from rulecast.search.pool import Stage
from rulecast.targets.classes import Classes

ATTEMPTS = 3  # At a list whose every rule meets the limits, each more cautious than the last.


def learn_list(task: Task) -> Model:
    target = task.examples.target
    assert isinstance(target, Classes)
    verdict = task.verdict()
    found, stages = _best_attempt(task, verdict)
    rules, defaults = with_answers(task, target, found)
    total, right, left, path = task.examples.weights.sum(), 0.0, target.base_rates, []
    for stage, last in zip(stages, defaults, strict=True):
        if stage.rules:
            counted = found[stage.rules - 1].tally
            right, left = right + counted.mean * counted.coverage, left - counted.by_stratum / total
        performance = np.append(stage.performance, right + left[last.decision])  # With its own.
        step = step_of(task, rules, Stage(stage.rules, performance, last.probabilities))
        path.append(replace(step, otherwise=target.names[last.decision]))
    make = partial(RuleList, otherwise=path[-1].otherwise, **target.fields())
    return assemble(task, verdict.reliable, rules, path, make)


def _best_attempt(task: Task, verdict: Verdict) -> tuple[list[Measured], list[Stage]]:
    settings, reliable, attempts = task.settings, verdict.reliable, []
    guide = (
        smooth_guide(task, verdict) if reliable and settings.guided else plain_guide(task.sample)
    )
    for caution in range(ATTEMPTS):
        coverer = Coverer(guide, settings, caution, task.resources)
        if reliable:
            coverer.play()
        best, choices = coverer.stopping.best, coverer.choices
        found = measured(
            task, coverer.correction, choices, best, ordered=True, opinions=guide.opinions
        )
        count = _within_limits(found, settings)
        attempts.append((found[:count], coverer.stages[: count + 1]))
        if count == best:
            break
    return max(attempts, key=lambda attempt: sum(one.mean * one.coverage for _, one in attempt[0]))


def _within_limits(found: Sequence[Measured], settings: Settings) -> int:
    """How many rules a list keeps. Each depends on those before, so the first to fail ends it."""
    flagged = 0.0
    for count, (rule, _) in enumerate(found):
        # An alert must surely beat the base rate, or scraps of rules would fill up the budget.
        least = rule.forecast.interval[0] if rule.forecast else 0.0
        useless = settings.flags_only and least <= (rule.base or 0)
        if useless or settings.limits.broken_by(rule, flagged=flagged):
            return count
        flagged += alerts(rule)
    return len(found)
