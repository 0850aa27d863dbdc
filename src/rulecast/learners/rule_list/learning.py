"""The rule list, from its guide to the model."""

from collections.abc import Sequence
from functools import partial

from rulecast.learners.assembly import assemble
from rulecast.learners.rule_list.editing import Editor
from rulecast.learners.rule_list.growing import Grower
from rulecast.learners.rule_list.guide import plain_guide, smooth_guide
from rulecast.learners.rule_list.stating import leading_to, path_of
from rulecast.learners.rule_list.whole.lists import finished
from rulecast.learners.rule_set.whole import for_a_draft
from rulecast.learners.task import Task
from rulecast.rules.model import Model, Step
from rulecast.rules.rule import AnyRule
from rulecast.rules.rule_list import RuleList
from rulecast.search.chance import Verdict
from rulecast.search.corrections import Resampled
from rulecast.targets.classes import Classes

NO_DECISION = (
    "The table holds a pattern, but no rule that changes a prediction does better on new rows than"
    " none. To flag a class that is seldom the likeliest, set class_weight or an aim: alert_budget,"
    " min_recall, min_precision or gain. For probabilities alone, fit a rule set."
)


def learn_list(task: Task) -> Model:
    given = task.to_comb()
    task = for_a_draft(given)
    target, settings, verdict = task.examples.target, task.settings, task.verdict()
    assert isinstance(target, Classes)
    rules, own, path = _drafted(task, verdict)
    reliable = verdict.reliable
    if task.combed:
        task = given
        drafts, own = [*path[:-1], own], finished(task, own)
        rules, path = own.members, leading_to(own, drafts)
        reliable = reliable or bool(rules) or given.verdict().reliable
    make = partial(RuleList, otherwise=own.otherwise, **target.fields())
    idle = not rules and reliable and not settings.limits.fence()
    return assemble(task, reliable, rules, path, make, (NO_DECISION,) * idle)


def _drafted(task: Task, verdict: Verdict) -> tuple[Sequence[AnyRule], Step, list[Step]]:
    settings = task.settings
    guided = verdict.reliable and settings.guided and settings.correction is Resampled
    guide = smooth_guide(task, verdict) if guided else plain_guide(task.sample)
    grower = Grower(Editor(guide, settings, task.resources))
    if verdict.reliable:
        grower.play(task.resources.progress)
    return path_of(task, grower.editor, guide, grower.lists, grower.best)
