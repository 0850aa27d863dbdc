"""A policy, or a book of rules that flag: the learner adds to more and more of the old rules."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import compress
from typing import Any, cast

import numpy as np

from rulecast.counting.beliefs import Numbers
from rulecast.learners.policy.learning import with_default_aim
from rulecast.learners.task import Task
from rulecast.refreshing.material import Material
from rulecast.refreshing.mending import Mended, clusters_of
from rulecast.refreshing.plans import SURE, Diagnosis, Revision, choose, error_of, matched
from rulecast.rules.coverage import Coverage
from rulecast.rules.flagging import flagged_classes
from rulecast.rules.model import Model
from rulecast.rules.rule_list import RuleList

AIMS = ("alert_budget", "min_recall", "min_precision")
SCARCE = ("alert_budget", "min_recall", "max_rules", "max_total_conditions")
MOST_CUTS = 6  # How many numbers of old rules to keep are tried.
ALIKE = 0.8  # Two rules are near copies if they share so much of the rows that either covers.
EVEN = 0.5  # A book with no aim takes no new rule that is less precise than this, or than itself.


def is_policy(model: Model, parameters: dict[str, Any]) -> bool:
    """With `min_precision` and no `label`, a fitted list still has rules for every class."""
    if not isinstance(model, RuleList):
        return False
    if not model.path:
        return len(model.classes) == 2 and len(set(model.decisions[-2:])) == 2
    precise = parameters["min_precision"] and parameters["label"] is not None
    aims = parameters["alert_budget"], parameters["min_recall"], precise
    return any(aims) or bool(model.forecast and model.forecast.aimed)


def policy_settings(model: RuleList, parameters: dict[str, Any], gains: bool) -> dict[str, Any]:
    """The class that it flags and, for a person's book that states no aim, the one it implies."""
    if model.path:
        named = parameters["label"], model.forecast and model.forecast.label
        return {
            "label": next((one for one in named if one is not None), *flagged_classes(model)[:1])
        }
    label = model.rules[-1].label
    own = [one.forecast for one in model.rules if one.label == label and one.forecast]
    if gains or any(map(parameters.get, AIMS)):
        return {"label": label}
    flagged = sum(one.coverage for one in own)
    precision = sum(one.coverage * one.precision for one in own) / flagged if flagged else EVEN
    return {"label": label, "min_precision": float(f"{min(precision, EVEN):.2g}") or EVEN}


def mend_policy(rows: Material, task: Task, diagnosis: Diagnosis) -> Mended:
    task = with_default_aim(task)
    code = rows.model.classes.index(task.census().names[task.census().label])
    plans = [plan for kept in _keeps(rows, diagnosis, code) for plan in _built_on(rows, kept)]
    plans.sort(key=lambda one: one.changes(rows.model))
    if diagnosis.drifted:  # Otherwise the old rules stand, and the learner adds within the aim.
        plans = [one for one in plans if _meets_aim(one.model, rows)] or plans[-1:]
    price = task.settings.limits.least_chance / task.census().rates[task.census().label]
    valued, clusters = [_value(one.model, rows, code, price) for one in plans], clusters_of(task)

    def needless(at: int) -> bool:
        """Whether it has near copies of sound rules, and does not surely beat keeping one."""
        copied, own = _copied(plans[at], rows, diagnosis), valued[at][1]
        return any(
            copied & {*other.origins}
            and {*plans[at].origins} <= {None, *other.origins}
            and (own - parts).sum() <= SURE * error_of(own - parts, clusters)
            for other, (_, parts) in zip(plans, valued, strict=True)
        )

    left = [at for at in range(len(plans)) if not needless(at)]
    values, by_row = zip(*(valued[at] for at in left), strict=True)
    changes = [plans[at].changes(rows.model) for at in left]
    at = left[choose(values, np.array(by_row), changes, clusters, diagnosis.broken)]
    return Mended(plans[at], [], at == 0)


def _keeps(rows: Material, diagnosis: Diagnosis, code: int) -> Iterator[list[int]]:
    """Places of old rules: first all that are not spent, and then without the weakest in turn."""
    model = cast(RuleList, rows.model)
    places = [at for at in range(len(model.rules)) if at not in diagnosis.spent - diagnosis.pinned]
    values = rows.outcomes == code if rows.gains is None else rows.gains
    covers = model.fired(rows.table).T * rows.weights
    means = covers @ values / np.maximum(covers.sum(axis=1), 1e-300)
    flags = [at for at in places if model.rule_codes[at] == code and not diagnosis.fixed(at)]
    if not any(map(rows.parameters.get, SCARCE)):  # A rule that holds is then in no other's way.
        flags = [at for at in flags if at in diagnosis.degraded | diagnosis.swayed]
    flags.sort(key=means.__getitem__)
    for count in np.unique(np.linspace(0, len(flags), MOST_CUTS).round()):
        kept = [at for at in places if at not in flags[: int(count)]]
        while kept and model.rule_codes[kept[-1]] != code:  # It no longer clears any flag.
            kept.pop()
        yield kept


def _built_on(rows: Material, kept: list[int]) -> Iterator[Revision]:
    """The kept rules alone, and then with one more new rule after another."""
    old, label = cast(RuleList, rows.model), rows.parameters["label"]
    rules = tuple(old.rules[at] for at in kept)
    limits: dict[str, int] = {}
    for name, used in (
        ("max_rules", len(rules)),
        ("max_total_conditions", sum(rule.size for rule in rules)),
    ):
        # The learner counts the new rules alone, and the model's limits are on all.
        limits |= {name: rows.parameters[name] - used} if rows.parameters[name] else {}
    full = any(left < 1 for left in limits.values())
    baseline = replace(old, rules=rules, path=()) if rules else None
    fitted = rows.fit(baseline, label=label, **{name: max(one, 1) for name, one in limits.items()})
    for count in range(len(kept), (len(kept) if full else len(fitted.rules)) + 1):
        model = fitted if count == len(fitted.rules) else fitted.smaller(count)
        new = matched(replace(model, rules=model.rules[len(kept) :]), old).origins
        yield Revision(model, (*kept, *(None if at in kept else at for at in new)))


def _copied(plan: Revision, rows: Material, diagnosis: Diagnosis) -> set[int]:
    """The places of the sound old rules that a plan swaps for near copies."""
    old, new = rows.model.rules, plan.model.rules
    gone = [at for at in range(len(old)) if at not in {*plan.origins, *diagnosis.degraded}]
    added = [at for at, origin in enumerate(plan.origins) if origin is None]
    if not gone or not added:
        return set()
    before = rows.covers([old[at] for at in gone])[:, None]
    after = Coverage([new[at].conditions for at in added]).matrix(rows.read_for(plan.model))
    alike = (before & after).sum(axis=2) > ALIKE * (before | after).sum(axis=2)
    return set(compress(gone, alike.any(axis=1)))


def _meets_aim(model: Any, rows: Material) -> bool:
    """Whether nothing shows that it fails to."""
    aims, forecast = rows.parameters, model.forecast
    tops = [one.forecast.interval[1] for one in model.rules if one.label == aims["label"]]
    return (
        forecast.least("flagged") <= (aims["alert_budget"] or 1)
        and not rows.overspent_by(model)
        and forecast.least("recall") >= (aims["min_recall"] or 0)
        and (min(tops, default=1) >= (aims["min_precision"] or 0) or not rows.model.path)
    )


def _value(model: Any, rows: Material, code: int, price: float) -> tuple[float, Numbers]:
    """What the aim wants most of, by the forecast, and each row's part in it.

    `price` is the lift that a flagged row must have to be worth its flag.
    """
    aims, forecast, weights = rows.parameters, model.forecast, rows.weights / rows.weights.sum()
    flagged = model.predict_codes(rows.read_for(model)) == model.classes.index(aims["label"])
    if aims["min_recall"]:
        return -forecast.flagged, -weights * flagged
    if rows.gains is not None:
        return forecast.gain or 0.0, weights * flagged * rows.gains
    cases = (rows.outcomes == code) / (weights @ (rows.outcomes == code))
    return (forecast.recall or 0.0) - price * forecast.flagged, weights * flagged * (cases - price)
