"""Each learner's parameters and their defaults. A command can fit without scikit-learn."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

from rulecast.rules.model import Model
from rulecast.table.schema import Label

Columns = Iterable[str | int] | None


@dataclass(kw_only=True, eq=False, repr=False)
class Parameters:
    max_rules: int | None = None
    max_conditions: int = 5
    max_total_conditions: int | None = None
    min_coverage: float = 0.0
    correction: str = "resample"
    derived: Mapping[str, str] | None = None
    ignore: Columns = None
    keep: Columns = None
    time: str | int | None = None
    missing: Any = None
    monotone: Mapping[str | int, int] | None = None
    n_jobs: int | None = None
    random_state: Any = 0
    progress: bool = True


@dataclass(kw_only=True, eq=False, repr=False)
class ClassParameters(Parameters):
    criterion: str = "newton"
    class_weight: Mapping[Label, float] | str | None = None
    label: Label | None = None
    alert_budget: float | None = None
    min_recall: float | None = None
    min_precision: float | None = None


@dataclass(kw_only=True, eq=False, repr=False)
class ListParameters(ClassParameters):
    guaranteed: bool = False
    criterion: str = "m_estimate"
    beam_width: int = 2
    guided: bool = True


@dataclass(kw_only=True, eq=False, repr=False)
class CardParameters(ClassParameters):
    max_rules: int | None = 7
    max_conditions: ClassVar[int] = 1  # type: ignore[misc]  # It is no parameter here.


_BY_KIND = {
    "set": ClassParameters,
    "list": ListParameters,
    "scorecard": CardParameters,
    "sum": Parameters,
}


def with_defaults(kind: str, given: Mapping[str, Any]) -> dict[str, Any]:
    """What `get_params` gives for that kind's estimator."""
    return dict(sorted(vars(_BY_KIND[kind](**given)).items()))


def parameters_of(model: Model) -> dict[str, Any]:
    """Those that a model remembers, and the defaults of the rest."""
    known = with_defaults(model.kind, {})
    saved = {name: value for name, value in model.parameters.items() if name in known}
    # JSON keys are text, so mappings are kept as pairs.
    saved |= {
        name: dict(saved[name])
        for name in ("class_weight", "derived", "monotone", "missing")
        if isinstance(saved.get(name), list) and all(isinstance(one, list) for one in saved[name])
    }
    return known | saved
