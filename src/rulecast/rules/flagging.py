"""Which of a model's classes are the ones acted on: a decline, an alert, a referral."""

from rulecast.rules.model import ClassModel
from rulecast.rules.rule_list import RuleList
from rulecast.rules.scorecard import Scorecard
from rulecast.table.schema import Label
from rulecast.table.target import class_named


def flagged_classes(model: ClassModel, label: Label | None = None) -> tuple[Label, ...]:
    """The `label`, or the one that the model was made for, or else all but the usual class.

    The usual class is the cheapest to miss; of those the commonest; and of those the default.
    The rarest comes first.
    """
    if label is None and isinstance(model, Scorecard):
        label = model.label
    if label is None and model.parameters.get("label") in model.classes:
        label = model.parameters["label"]
    if label in model.classes:
        return (model.classes[model.classes.index(label)],)
    if label is not None:
        return (class_named(str(label), model.classes),)
    default = model.classes[model.default.index(max(model.default))]
    default = model.decisions[-1] if isinstance(model, RuleList) else default
    costs = getattr(model, "costs", ()) or (1.0,) * len(model.classes)

    def unusual(code: int) -> tuple[float, float, bool]:
        other = model.classes[code] != default
        # A default that no row has, such as "other", stands for all the labels that are no class.
        return costs[code], -(model.base_rates[code] or float(not other)), other

    _, *rest = sorted(range(len(model.classes)), key=unusual)
    return tuple(model.classes[code] for code in reversed(rest))
