"""The rule list, from its guide to the model."""

from dataclasses import replace
from functools import partial
from itertools import takewhile

import numpy as np

from rulecast.learners.assembly import assemble, step_of
from rulecast.learners.figures import measured
from rulecast.learners.rule_list.answers import with_answers
from rulecast.learners.rule_list.covering import Coverer
from rulecast.learners.rule_list.guide import plain_guide, smooth_guide
from rulecast.learners.rule_list.outlook import outlooks
from rulecast.learners.task import Task
from rulecast.rules.model import Model
from rulecast.rules.rule_list import RuleList
from rulecast.search.corrections import Resampled
from rulecast.search.pool import Stage
from rulecast.targets.classes import Classes


def learn_list(task: Task) -> Model:
    target, settings, verdict = task.examples.target, task.settings, task.verdict()
    assert isinstance(target, Classes)
    guided = verdict.reliable and settings.guided and settings.correction is Resampled
    guide = smooth_guide(task, verdict) if guided else plain_guide(task.sample)
    coverer = Coverer(guide, settings, task.resources)
    if verdict.reliable:
        coverer.play()
    best, choices = coverer.stopping.best, coverer.choices
    found = measured(task, coverer.correction, choices, best, ordered=True, opinions=guide.opinions)
    # Each rule depends on those before, so the first to break a limit ends the list.
    found = list(takewhile(lambda one: not settings.limits.broken_by(one.rule), found))
    rules, defaults = with_answers(task, target, found)
    total, right, left, path = task.examples.weights.sum(), 0.0, target.base_rates, []
    census, lines = task.census(), outlooks(target, rules, defaults)
    for stage, last, outlook in zip(coverer.stages, defaults, lines, strict=False):
        if stage.rules:
            counted = found[stage.rules - 1].tally
            right, left = right + counted.mean * counted.coverage, left - counted.by_stratum / total
        performance = np.append(stage.performance, right + left[last.decision])  # With its own.
        step = step_of(task, rules, Stage(stage.rules, performance, last.probabilities))
        whole = stage.rules == len(rules)
        forecast = step.forecast and census.completed(step.forecast, outlook, whole)
        path.append(replace(step, forecast=forecast, otherwise=target.names[last.decision]))
    make = partial(RuleList, otherwise=path[-1].otherwise, **target.fields())
    return assemble(task, verdict.reliable, rules, path, make)
