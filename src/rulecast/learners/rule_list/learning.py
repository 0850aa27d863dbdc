"""The rule list, from its guide to the model."""

from functools import partial

from rulecast.learners.assembly import assemble
from rulecast.learners.rule_list.editing import Editor
from rulecast.learners.rule_list.growing import Grower
from rulecast.learners.rule_list.guide import plain_guide, smooth_guide
from rulecast.learners.rule_list.stating import path_of
from rulecast.learners.task import Task
from rulecast.rules.model import Model
from rulecast.rules.rule_list import RuleList
from rulecast.search.corrections import Resampled
from rulecast.targets.classes import Classes

NO_DECISION = (
    "The table holds a pattern, but no rule that changes a prediction does better on new rows than"
    " none. To flag a class that is seldom the likeliest, set class_weight or an aim: alert_budget,"
    " min_recall, min_precision or gain. For probabilities alone, fit a rule set."
)


def learn_list(task: Task) -> Model:
    target, settings, verdict = task.examples.target, task.settings, task.verdict()
    assert isinstance(target, Classes)
    guided = verdict.reliable and settings.guided and settings.correction is Resampled
    guide = smooth_guide(task, verdict) if guided else plain_guide(task.sample)
    grower = Grower(Editor(guide, settings, task.resources))
    if verdict.reliable:
        grower.play(task.resources.progress)
    rules, own, path = path_of(task, grower.editor, guide, grower.lists, grower.best)
    make = partial(RuleList, otherwise=own.otherwise, **target.fields())
    idle = not rules and verdict.reliable and not settings.limits.fence()
    return assemble(task, verdict.reliable, rules, path, make, (NO_DECISION,) * idle)
