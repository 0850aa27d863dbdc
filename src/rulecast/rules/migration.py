"""Models from earlier formats, put into today's terms so that they predict as they did."""

from dataclasses import replace

import numpy as np

from rulecast.errors import InputError
from rulecast.rules.model import ClassModel, Model
from rulecast.rules.rule import Rule


def from_format_1(model: Model) -> ClassModel:
    """Format 1 always predicted the likeliest class, and bent its probabilities to that end."""
    if not isinstance(model, ClassModel):
        raise InputError("format 1 holds no model of a number")
    rules, notes = list(model.rules), list(model.notes)
    bent = not model.path or bool(model.parameters.get("class_weight"))
    for index, rule in enumerate(model.rules):
        if rule.probabilities is None:
            continue
        own = rule.probabilities[model.classes.index(rule.label)]
        bent |= rule.forecast is None or own > rule.forecast.precision + 0.01
        likeliest = model.classes[int(np.argmax(rule.probabilities))]
        if likeliest != rule.label:
            rules[index] = Rule(rule.conditions, likeliest, probabilities=rule.probabilities)
            notes.append(
                f"Rule {index + 1} predicts {likeliest!r}, its likeliest class. The file labels it"
                f" {rule.label!r}, so any figures there are not for this prediction."
            )
    return replace(model, rules=tuple(rules), notes=tuple(notes), calibrated=not bent)
