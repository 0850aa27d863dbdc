"""Short if-then rules from a table, each with a forecast of how it will hold on new data."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from rulecast.errors import DataWarning, InputError

if TYPE_CHECKING:
    from rulecast.applying.queries import score
    from rulecast.auditing.audit import audit
    from rulecast.comparing.compare import compare
    from rulecast.models.discovery import find_rules
    from rulecast.models.estimators import (
        RuleListClassifier,
        RuleSetClassifier,
        RuleSetRegressor,
        ScorecardClassifier,
        from_model,
        load,
    )
    from rulecast.models.measuring import measure
    from rulecast.parse.reader import read_rules
    from rulecast.refreshing.refresh import refresh
    from rulecast.report.page import write_report
    from rulecast.rules.reasons import Reasons

__all__ = [
    "DataWarning",
    "InputError",
    "Reasons",
    "RuleListClassifier",
    "RuleSetClassifier",
    "RuleSetRegressor",
    "ScorecardClassifier",
    "audit",
    "compare",
    "find_rules",
    "from_model",
    "load",
    "measure",
    "read_rules",
    "refresh",
    "score",
    "write_report",
]

# Each is imported on first use, so that the command line starts at once.
_HOMES = {
    "Reasons": "rules.reasons",
    "RuleListClassifier": "models.estimators",
    "RuleSetClassifier": "models.estimators",
    "RuleSetRegressor": "models.estimators",
    "ScorecardClassifier": "models.estimators",
    "audit": "auditing.audit",
    "compare": "comparing.compare",
    "find_rules": "models.discovery",
    "from_model": "models.estimators",
    "load": "models.estimators",
    "measure": "models.measuring",
    "read_rules": "parse.reader",
    "refresh": "refreshing.refresh",
    "score": "applying.queries",
    "write_report": "report.page",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'rulecast' has no attribute {name!r}")
    return getattr(import_module(f"rulecast.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
