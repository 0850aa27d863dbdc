"""A model that was mended on a sample, taken to all the rows.

Its rules are counted on those. A set or a sum also gains the pockets that the sample hid.
"""

from dataclasses import replace
from typing import Any

from rulecast.learners.figures import measured_unchecked
from rulecast.learners.rule_set.finishing import Finisher
from rulecast.learners.rule_set.weighing import Voter
from rulecast.learners.task import Task
from rulecast.refreshing.forecasting import NO_FLOOR
from rulecast.refreshing.material import Material
from rulecast.refreshing.plans import Revision
from rulecast.rules.model import Model
from rulecast.search.tally import tally
from rulecast.table.cells import text_of
from rulecast.targets.classes import DECIMALS

FEW_ROWS = 200  # A rule that the sample has more rows of was the sample's to judge.


def on_all_rows(revision: Revision, rows: Material, task: Task, changed: bool) -> Revision | None:
    """None, if the model has not `changed` and there is no pocket.

    `rows` are the sample, and the `task` has all the rows.
    """
    model = revision.model
    labels = _labels(model, task)
    pockets = _pockets(model, labels, task, rows) if model.kind in ("set", "sum") else []
    if not (changed or pockets):
        return None
    rules = (*_recounted(model, labels, task), *pockets)
    own = next(step for step in model.path if step.rules == len(model.rules))
    own = replace(
        own,
        rules=len(rules),
        conditions=own.conditions + sum(rule.size for rule in pockets),
        weights=(*own.weights, *(rule.weight for rule in pockets)),
        members=rules if own.members else (),
    )
    path = [step for step in model.path if step.rules < len(model.rules)]
    path += [own, *(step for step in model.path if step.rules > len(model.rules) and not pockets)]
    model = replace(model, rules=rules, path=tuple(path), rows=task.examples.rows)
    if model.classes:
        target: Any = task.examples.target
        rates = dict(zip(map(text_of, target.names), target.base_rates.tolist(), strict=True))
        model = replace(model, base_rates=tuple(rates[text_of(one)] for one in model.classes))
    if task.dependence:
        model = replace(model, dependence=task.dependence)
    return Revision(model, (*revision.origins, *[None] * len(pockets)))


def _labels(model: Model, task: Task) -> list[int]:
    """Each rule's, in the target's terms."""
    rules: Any = model.rules
    if not model.classes:
        return [int(rule.weight > 0) for rule in rules]
    names = list(map(text_of, task.examples.target.names))  # type: ignore[attr-defined]
    return [names.index(text_of(rule.label)) for rule in rules]


def _recounted(model: Model, labels: list[int], task: Task) -> list[Any]:
    """The forecasts stay, since a list's answers and a policy's aim rest on them."""
    if not model.rules:
        return []
    target, conditions = task.examples.target, [rule.conditions for rule in model.rules]
    tallies = tally(task.examples, labels, conditions, model.ordered, task.resources.threads)
    counted = (target.rule(one, target.estimate(one, one.mean, 1.0), 0.0) for one in tallies)
    rules: Any = model.rules
    rules = [replace(rule, train=own.train) for rule, own in zip(rules, counted, strict=True)]
    if model.classes and not task.settings.limits.guaranteed:  # The sample's rows were unequal.
        return [replace(rule, guaranteed_precision=None, why_no_floor=NO_FLOOR) for rule in rules]
    return list(rules)


def _pockets(model: Any, labels: list[int], task: Task, rows: Material) -> list[Any]:
    """The small rules of a set that goes on from the model, as a fit's would from its draft."""
    target: Any = task.examples.target
    if task.settings.aimed or not task.to_comb().combed:
        return []
    if model.classes:
        classes = dict(zip(map(text_of, model.classes), model.classes, strict=True))
        scores = dict(zip(classes, model.default, strict=True))
        default, unit = [scores[text_of(name)] for name in target.names], 1.0
    else:
        default, unit = [0.0, (model.default[0] - target.centre) / target.scale], target.scale
    old = [
        Voter(
            label,
            rule.conditions,
            rule.weight if model.classes else abs(rule.weight) / unit,
            flipped=(),
        )
        for label, rule in zip(labels, model.rules, strict=True)
    ]
    finisher = Finisher(task, task.all_rows(), default, old)
    finisher.play()
    new = [one for one in finisher.voters if one not in old]
    found = measured_unchecked(task, [(one.label, one.conditions) for one in new], voting=True)
    limits, size, pockets = task.settings.limits, sum(one.size for one in model.rules), list[Any]()
    for voter, (rule, counted) in sorted(
        zip(new, found, strict=True), key=lambda one: -one[0].worth
    ):
        small = counted.rows * rows.table.rows < FEW_ROWS * task.examples.rows
        if (
            small
            and limits.room(len(old) + len(pockets), size)
            and not limits.broken_by(rule, size)
        ):
            if model.classes:
                weight = round(voter.weight * finisher.comb.sign(voter.label), DECIMALS)
                own: Any = {"label": classes[text_of(target.names[voter.label])], "weight": weight}
                own |= {"guaranteed_precision": None, "why_no_floor": NO_FLOOR}
            else:
                own = {"direction": None, "weight": round(voter.weight * unit, target.decimals)}
            pockets.append(replace(rule, **own))
            size += rule.size
    return rows.usable(pockets)
