"""The policy, from its guide to the model: a list whose new rules all flag one class."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from rulecast.display.numbers import counted, percent
from rulecast.learners.aims import unmet
from rulecast.learners.assembly import assemble
from rulecast.learners.curve import Curve
from rulecast.learners.policy.aiming import Aimer
from rulecast.learners.policy.guide import guide_for
from rulecast.learners.policy.improving import Improver
from rulecast.learners.policy.proposals import Proposal, Proposer
from rulecast.learners.rule_list.answers import with_answers
from rulecast.learners.rule_list.outlook import outlooks
from rulecast.learners.task import Task
from rulecast.rules.model import Model, Step
from rulecast.rules.rule import Rule
from rulecast.rules.rule_list import RuleList
from rulecast.search.corrections import Resampled
from rulecast.targets.classes import Classes

DEFAULT_LIFT = 3.0


def with_default_aim(task: Task) -> Task:
    """A list for a rare `label` gets an aim, since one that is made for accuracy would be empty."""
    settings, costs = task.settings, task.sample.target.costs
    if settings.only is None or settings.aimed or np.ptp(costs) or not task.census().leading:
        return task
    limits = replace(settings.limits, least_lift=DEFAULT_LIFT)
    return task._replace(settings=settings._replace(limits=limits))


def learn_policy(task: Task) -> Model:
    if (correction := task.settings.correction).checked and correction is not Resampled:
        note = (
            f'The correction "{correction.name}" is for one rule, so reruns made these forecasts.'
        )
        settings = task.settings._replace(correction=Resampled)
        task = task._replace(settings=settings, notes=(*task.notes, note))
    sample, limits, census = task.sample, task.settings.limits, task.census()
    assert isinstance(sample.target, Classes)
    verdict = task.verdict()
    guide = guide_for(task, census.label, verdict, sample.target.gains if limits.gainful else None)
    proposer, curve = Proposer(task, guide), Curve(sample, census, guide.chances)
    improver = Improver(task, census.label, guide.values, proposer.open)
    aimer = Aimer(proposer, improver, curve)
    # The amounts can make some rows worth flagging even where nothing tells the classes apart.
    reliable = verdict.reliable or limits.gainful
    proposal = aimer.best() if reliable else aimer.empty
    rules, path = _listed(task, proposer, proposal)
    shown = curve.trade_off() if verdict.reliable and task.settings.guided else ()
    make = partial(
        RuleList, otherwise=path[-1].otherwise, trade_off=shown, **sample.target.fields()
    )
    return assemble(
        task, reliable, rules, path, make, _notes(task, aimer, proposal) if reliable else ()
    )


def _listed(task: Task, proposer: Proposer, proposal: Proposal) -> tuple[list[Rule], list[Step]]:
    target, census = task.examples.target, proposer.census
    assert isinstance(target, Classes)
    rules, defaults = with_answers(task, target, proposal.found)
    path, evidence = [], float(task.sample.real.sum())
    for count, outlook in enumerate(outlooks(target, rules, defaults)):
        forecast: Any = None
        if task.settings.correction.checked:
            accuracy = np.dot(outlook.shares, outlook.precisions).repeat(3)
            forecast = census.completed(
                target.forecast(accuracy, evidence), outlook, count == len(rules)
            )
            forecast = replace(
                forecast, **vars(proposer.flags(proposal.found[:count], proposal.flagged[count]))
            )
        size, last = sum(rule.size for rule in rules[:count]), defaults[count]
        path.append(
            Step(count, size, forecast, last.probabilities, (), target.names[last.decision])
        )
    return rules, path


def _notes(task: Task, aimer: Aimer, proposal: Proposal) -> tuple[str, ...]:
    limits, given, nearest = task.settings.limits, len(task.baseline.rules), None
    if (
        not proposal.found
        and limits.strict
        and not limits.gainful
        and (tried := [one for one in aimer.tries if one.new])
    ):
        best = max(tried, key=lambda one: one.new[0].rule.forecast.interval[0])  # type: ignore[union-attr]
        nearest = aimer.proposer.flags(best.new[:1], best.flagged[0])
    notes = unmet(limits, proposal.whole, nearest)
    if limits.least_lift and proposal.found:
        notes += (
            f"No aim was given, so it flags rows whose chance is about {limits.least_lift:g} times"
            " the base rate or more. Or set alert_budget, min_recall, min_precision or gain.",
        )
    if given:
        own = aimer.empty.whole
        adds = "No further rule meets the aim."
        if len(proposal.found) > given:
            further = (proposal.whole.recall or 0) - (own.recall or 0)
            adds = f"The new rules catch a further {percent(further)}."
        elif aimer.budget <= 0:
            adds = (
                f"That leaves nothing of alert_budget={limits.alert_budget:g}, which counts it too."
            )
        notes += (
            f"The list starts with the baseline's {counted(given, 'rule')}, whose figures allow"
            f" for no search. Alone, the baseline flags {own.shown('flagged')[0]} of the rows, with"
            f" a recall of {own.shown('recall')[0]}. {adds}",
        )
    return notes
