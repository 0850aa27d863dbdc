"""Short if-then rules from a table, each with a forecast of how it will hold on new data."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from rulecast.errors import InputError

if TYPE_CHECKING:
    from rulecast.models.estimators import RuleListClassifier, RuleSetClassifier, from_model, load

# Imported on first use, so that the command line starts at once.
_HOMES = {
    "RuleListClassifier": "models.estimators",
    "RuleSetClassifier": "models.estimators",
    "from_model": "models.estimators",
    "load": "models.estimators",
    "find_rules": "models.discovery",
    "audit": "models.audit",
    "score": "models.queries",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'rulecast' has no attribute {name!r}")
    return getattr(import_module(f"rulecast.{_HOMES[name]}"), name)
