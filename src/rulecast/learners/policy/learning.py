"""The policy, from its guide to the model: a list whose new rules all flag one class."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from rulecast.display.numbers import counted, percent
from rulecast.learners.aims import unmet
from rulecast.learners.assembly import assemble
from rulecast.learners.curve import Curve
from rulecast.learners.figures import Measured
from rulecast.learners.policy.aiming import Aimer
from rulecast.learners.policy.guide import guide_for
from rulecast.learners.policy.improving import Improver
from rulecast.learners.policy.proposals import Proposal, Proposer
from rulecast.learners.policy.whole import PolicyFinisher
from rulecast.learners.rule_list.answers import with_answers
from rulecast.learners.rule_list.outlook import forecast_of
from rulecast.learners.task import Task
from rulecast.rules.detection import Flags
from rulecast.rules.model import Model, Step
from rulecast.rules.rule import Rule
from rulecast.rules.rule_list import RuleList
from rulecast.search.corrections import Resampled
from rulecast.targets.classes import Classes
from rulecast.targets.detection import Census

DEFAULT_LIFT = 3.0


def with_default_aim(task: Task) -> Task:
    """A list for a rare class gets an aim: one made for accuracy would flag no row, or every row.

    The class is `label`, or of two, the one that costs more to miss.
    """
    settings, costs, census = task.settings, task.sample.target.costs, task.census()
    rate, cost = census.rates[census.label], costs[census.label]
    named = settings.only is not None or (len(costs) == 2 and cost > costs.min())
    if settings.aimed or not (named and census.leading and rate):
        return task
    others = (costs @ census.rates - cost * rate) / (1 - rate)
    chance = others / (others + cost) if np.ptp(costs) else DEFAULT_LIFT * rate
    limits = replace(settings.limits, least_chance=float(chance))
    return task._replace(settings=settings._replace(limits=limits, only=census.label))


def learn_policy(task: Task) -> Model:
    if (correction := task.settings.correction).checked and correction is not Resampled:
        note = (
            f'The correction "{correction.name}" is for one rule, so reruns made these forecasts.'
        )
        settings = task.settings._replace(correction=Resampled)
        task = task._replace(settings=settings, notes=(*task.notes, note))
    task = task.to_comb()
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
    rate, evidence, points = census.rates[census.label], float(sample.real.sum()), None
    if task.combed and aimer.budget > 0 and not (limits.min_recall and aimer.recalls(aimer.empty)):
        finisher = PolicyFinisher(aimer, proposal)
        last, own = finisher.proposal(proposal)
        # The search of all rows can fall short of a recall that the sample's has reached.
        if not limits.min_recall or aimer.choice([last, proposal]) is last:
            proposal, points, census, evidence = last, own, finisher.census, finisher.evidence
        reliable = reliable or len(proposal.found) > len(proposer.given)
        del finisher
    if not (proposal.found or limits.strict) and (
        limits.min_recall or 0 < limits.least_chance < rate
    ):  # With no rule to tell the rows apart, the aim is for all of them.
        proposal = proposal._replace(whole=census.point(1, rate))
    if points is None:
        shorter = range(len(proposal.found))
        points = [proposer.flags(proposal.found[:at], proposal.flagged[at]) for at in shorter]
    points[len(proposal.found) :] = [proposal.whole]
    rules, path = _listed(task, census, evidence, proposal.found, points)
    notes = _notes(task, aimer, proposal, points) if reliable or limits.min_recall else ()
    shown = curve.trade_off() if verdict.reliable and task.settings.guided else ()
    make = partial(
        RuleList, otherwise=path[-1].otherwise, trade_off=shown, **sample.target.fields()
    )
    return assemble(task, reliable, rules, path, make, notes)


def _listed(
    task: Task, census: Census, evidence: float, found: list[Measured], points: list[Flags]
) -> tuple[list[Rule], list[Step]]:
    """`points` are the forecasts of none, one, two... of the rules."""
    target, path = task.examples.target, []
    assert isinstance(target, Classes)
    rules, defaults = with_answers(task, target, found)
    if not rules and points[-1].flagged:
        defaults = [defaults[0]._replace(decision=census.label)]
    for count, (default, flags) in enumerate(zip(defaults, points, strict=True)):
        forecast: Any = None
        if task.settings.correction.checked:
            whole = count == len(rules)
            forecast = forecast_of(target, census, evidence, rules[:count], default, whole)
            forecast = replace(forecast, **vars(flags))
        size, last = sum(rule.size for rule in rules[:count]), defaults[count]
        path.append(
            Step(count, size, forecast, last.probabilities, (), target.names[last.decision])
        )
    return rules, path


def _notes(task: Task, aimer: Aimer, proposal: Proposal, points: list[Flags]) -> tuple[str, ...]:
    limits, given, nearest = task.settings.limits, len(task.baseline.rules), None
    tried = [one for one in aimer.tries if one.new]
    if tried and limits.min_precision and not proposal.found:
        best = max(tried, key=lambda one: one.new[0].rule.forecast.interval[0])  # type: ignore[union-attr]
        nearest = aimer.proposer.flags(best.new[:1], best.flagged[0])
    notes = unmet(limits, proposal.whole, nearest)
    if limits.least_chance and proposal.found:
        why = f"{DEFAULT_LIFT:g} times the base rate"
        if np.ptp(task.sample.target.costs):
            why = "where the class costs break even"
        notes += (
            f"It flags rows whose chance is above about {percent(limits.least_chance)}, which is"
            f" {why}. For another aim, set alert_budget, min_recall, min_precision or gain.",
        )
    if given:
        own = points[given]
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
