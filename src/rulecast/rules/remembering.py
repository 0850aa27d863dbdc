"""What is worked out from a model once, so that a prediction for one row need not repeat it."""

import weakref
from collections.abc import Callable
from functools import wraps
from typing import TypeVar

from rulecast.rules.model import Model

Result = TypeVar("Result")


def once_per_model(function: Callable[[Model], Result]) -> Callable[[Model], Result]:
    """Keep the result while its model lives. By identity: hashing would visit every rule."""
    results: dict[int, Result] = {}

    @wraps(function)
    def remembered(model: Model) -> Result:
        if id(model) not in results:
            results[id(model)] = function(model)
            weakref.finalize(model, results.pop, id(model), None)
        return results[id(model)]

    return remembered
