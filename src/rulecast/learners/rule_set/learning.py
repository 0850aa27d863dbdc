"""The rule set, from its searches to the model."""

import math
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from typing import Any

from rulecast.learners.assembly import assemble, step_of
from rulecast.learners.figures import measured
from rulecast.learners.limits import Limits
from rulecast.learners.rule_set.boosting import Booster
from rulecast.learners.rule_set.condensing import Condenser
from rulecast.learners.rule_set.deciding import Decided, decided
from rulecast.learners.rule_set.ledger import RULES_PER_LABEL
from rulecast.learners.rule_set.whole import finished, for_a_draft
from rulecast.learners.task import Task
from rulecast.rules.lists import with_names
from rulecast.rules.model import Model, Step
from rulecast.rules.rule import Rule
from rulecast.search.choice import Choice
from rulecast.search.corrections import Resampled, Uncorrected
from rulecast.search.merit import NEWTON
from rulecast.search.pool import Pool, Stage
from rulecast.search.sample import Sample
from rulecast.search.target import Singles
from rulecast.targets.classes import Classes

# The rules for each label in the set that the short one learns from. Under a limit it has one for
# each condition allowed. Fewer than the least are timid, and would pull the forecasts down.
LEAST_LONG, LONG = 7, 2 * RULES_PER_LABEL
NEARLY = 2 / 3
MOST_OF_THE_CATCH = 0.8  # Under a budget: of the best recall on the path.
SPACING = 1.4  # Past the model, each step of the path has so many times the rules of the last.


def learn_set(task: Task) -> Model:
    judge, task = task.sample, for_a_draft(to_finish(task))
    usual = task.settings.criterion == NEWTON and task.settings.correction is Resampled
    limits, target, verdict = task.settings.limits, task.sample.target, task.verdict()
    settings = task.settings._replace(limits=limits.without_aims())  # Those set the cut-off alone.
    if usual:
        wanted = limits.max_rules if (limits.max_rules or 0) > LONG * target.labels else None
        free = Limits(limits.max_conditions, wanted, min_coverage=limits.min_coverage)
        size = min(max(limits.max_total_conditions or LONG, LEAST_LONG), LONG)
        long = Booster(task.sample, settings._replace(limits=free), verdict, task.resources, size)
        long.play()
        generous = limits.sized or task.settings.aimed
        learner: Booster | Condenser = Condenser(long, settings.limits, generous)
    else:  # Another criterion or correction is there to choose the rules, so they stay its own.
        learner = long = Booster(task.sample, settings, verdict, task.resources)
    learner.play()
    # A vote that a limit cut short knows too little of the rows to be worth asking.
    opinions = None if limits.sized and learner is long else long.vote.opinions()
    own = _steps(task, long, learner, range(learner.stopping.best + 1), opinions, judge)
    last = _last_sound(own.path)
    if learner is not long and not task.combed and last < len(own.path) - 1:
        own = _steps(task, long, learner, range(last + 1), opinions)
    path = rising(own.path[::-1], -1)[::-1]
    model = path[-1]
    if isinstance(learner, Condenser) and not limits.sized and model.rules and not task.combed:
        stages = _larger(long, learner)
        larger = _steps(task, long, long, stages, opinions).path
        path[-1:] = rising([model, *larger], 1)
        if limits.budgeted and (finer := _fine_enough(model, path)) is not model:
            # The trade-off and the notes are those of the last stage that is asked for.
            at = [step is finer for step in (*own.path, *larger)].index(True)
            beyond = at - len(own.path)
            source, stage = (learner, at) if beyond < 0 else (long, stages[beyond])
            own, model = _steps(task, long, source, [stage], opinions), finer
    pairs = zip(model.members, model.weights, strict=True)
    rules = [replace(rule, weight=weight) for rule, weight in pairs]
    reliable = verdict.reliable or bool(rules)
    if not isinstance(target, Classes):
        return assemble(task, reliable, rules, path, target.rule_set)
    make = partial(target.rule_set, trade_off=own.trade_off, costs=model.costs)
    return assemble(task, reliable, rules, path, make, own.notes)


def to_finish(task: Task) -> Task:
    """Another criterion, or the theory, is there to choose the rules. So they stay the sample's."""
    settings = task.settings
    own = settings.criterion != NEWTON or settings.correction not in (Resampled, Uncorrected)
    return task if own else task.to_comb()


def _last_sound(steps: list[Step]) -> int:
    """The last step whose rules are all forecast above their base rates, if it is nearly as large.

    The search keeps to such rules, but a forecast can still take away all of a faint rule's lift.
    """
    for place in reversed(range(len(steps))):
        if steps[place].rules < NEARLY * steps[-1].rules:
            break
        if all((rule.lift or 0) > 1 for rule in steps[place].members if isinstance(rule, Rule)):
            return place
    return len(steps) - 1


def _fine_enough(model: Step, path: list[Step]) -> Step:
    """The model or, if its few scores leave much of a budget unspent, a step that catches more."""

    def recall(step: Any) -> float:
        return float(step.forecast.recall or 0)

    enough = MOST_OF_THE_CATCH * max(map(recall, path))
    return next(step for step in (model, *path) if recall(step) >= enough)


def _larger(long: Booster, short: Condenser) -> list[int]:
    """The long set's best stage, after a few of those before it that beat the short set."""
    bar, stages = short.stopping.losses[short.stopping.best], [long.stopping.best]
    while long.stopping.losses[earlier := int(stages[0] / SPACING)] < bar and earlier:
        stages.insert(0, earlier)
    return stages


def _steps(
    task: Task,
    long: Booster,
    learner: Booster | Condenser,
    wanted: Iterable[int],
    opinions: Singles | None,
    judge: Sample | None = None,
) -> Decided:
    """Some of a learner's stages as steps of the path. A `judge` adds one, on all the rows."""
    choices, stages, count = learner.ledger.stages(wanted)
    found = measured(task, long.correction, choices, count, opinions=opinions)
    own = _decided(task, learner.vote.pool, choices[:count], stages, [one.rule for one in found])
    if not (judge and task.combed):
        return own
    if not (ending := finished(task, judge, learner.vote.pool, choices, stages[-1], found)):
        return own
    last = _decided(ending.task, ending.pool, ending.choices, [ending.stage], ending.rules)
    return last._replace(path=[*own.path, *last.path])


def _decided(
    task: Task, pool: Pool, choices: list[Choice], stages: list[Stage], rules: list[Any]
) -> Decided:
    target = task.sample.target
    stages, path = target.stated(stages, choices, task.sample.real), []
    for stage in stages:
        members = [rules[place] for place in stage.members]
        path.append(in_order(step_of(task, members, stage), members))
    if not isinstance(target, Classes):
        return Decided(path, (), ())
    return decided(task, pool, choices, stages, path)


def in_order(step: Step, rules: list[Any]) -> Step:
    """The step with its rules, those that matter most first."""

    def importance(place: int) -> float:
        coverage = rules[place].train.coverage
        return abs(step.weights[place]) * math.sqrt(coverage * (1 - coverage))

    order = sorted(range(step.rules), key=importance, reverse=True)
    members = [rules[place] for place in order]
    if step.conditions > sum(len(rule.conditions) for rule in members):  # It has a long list.
        named = zip(members, with_names([rule.conditions for rule in members]), strict=True)
        members = [replace(rule, conditions=conditions) for rule, conditions in named]
    weights = tuple(step.weights[place] for place in order)
    return replace(step, members=tuple(members), weights=weights)


def rising(steps: list[Step], sign: int) -> list[Step]:
    """The first step, and those that go on from it in rules, and do not turn back in conditions."""
    kept = steps[:1]
    for step in steps[1:]:
        last = kept[-1]
        if sign * (step.rules - last.rules) > 0 <= sign * (step.conditions - last.conditions):
            kept.append(step)
    return kept
