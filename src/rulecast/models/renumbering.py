"""A guard against `cross_val_predict`, which renumbers the classes behind an estimator's back."""

import inspect
from collections.abc import Mapping
from typing import Any

from rulecast.errors import InputError


def refuse_renumbered_classes(parameters: Mapping[str, Any]) -> None:
    """Raise if `label` or `class_weight` is about to name another class than the user meant.

    For probabilities, `cross_val_predict` fits on 0, 1, 2 in place of the classes. A fit cannot
    tell those from true classes, so the only place to see it is the call that clones us.
    """
    weights = parameters.get("class_weight")
    named = [parameters.get("label"), *(weights if isinstance(weights, Mapping) else ())]
    frame = inspect.currentframe() if named != [None] else None
    while frame and frame.f_code.co_name != "cross_val_predict":
        frame = frame.f_back
    for encoder in frame.f_locals.values() if frame else ():
        classes = encoder.classes_.tolist() if type(encoder).__name__ == "LabelEncoder" else []
        for label in named:
            if label in classes and label != classes.index(label):
                raise InputError(
                    f"cross_val_predict renumbers the classes, and {label!r} would no longer name"
                    " the one that you mean. Number the classes from 0 yourself"
                )
