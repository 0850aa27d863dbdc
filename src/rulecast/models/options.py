"""A learner's parameters as one object, each checked once."""

import numbers
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from rulecast.errors import InputError
from rulecast.search.coded import LONGEST_RULE
from rulecast.search.corrections import CORRECTIONS
from rulecast.search.merit import NEWTON
from rulecast.table.schema import Label
from rulecast.targets.numbers import DIRECTIONS
from rulecast.theory.criteria import CRITERIA

WIDEST_BEAM = 200
ALL_CRITERIA = {"newton": NEWTON, **CRITERIA}


@dataclass(frozen=True, kw_only=True)
class Options:
    """As the estimators and `find_rules` describe them. One that a learner lacks has no effect."""

    max_rules: int | None = None
    max_conditions: int = 5
    max_total_conditions: int | None = None
    min_coverage: float | None = None
    min_precision: float | None = None
    guaranteed: bool = False
    alert_budget: float | None = None
    min_recall: float | None = None
    max_p_value: float = 1.0
    label: Label | None = None
    direction: str | None = None
    criterion: str = "newton"
    correction: str = "resample"
    beam_width: int | None = None
    guided: bool = False
    class_weight: Mapping[Label, float] | str | None = None
    derived: Mapping[str, str] | None = None
    ignore: Iterable[str | int] | None = None
    keep: Iterable[str | int] | None = None
    time: str | int | None = None  # Or False.
    missing: Any = None
    monotone: Mapping[str | int, int] | None = None
    n_jobs: int | None = None
    random_state: Any = 0
    progress: bool = False

    def __post_init__(self) -> None:
        for name in ("max_rules", "max_total_conditions"):
            self._require(name, "a whole number of 1 or more", _is_count, optional=True)
        self._require("max_conditions", *_counts_to(LONGEST_RULE))
        self._require("beam_width", *_counts_to(WIDEST_BEAM), optional=True)
        for name in ("min_coverage", "min_precision", "min_recall", "alert_budget", "max_p_value"):
            self._require(name, "a share from 0 to 1", _is_share, optional=name != "max_p_value")
        self._require("alert_budget", "above 0", bool, optional=True)
        self._require("guaranteed", "True or False", (True, False).__contains__)
        if self.guaranteed and not self.min_precision:
            raise InputError("guaranteed needs min_precision, the floor that each rule must reach")
        self._require("min_recall", "below 1, which no sample can show", lambda one: one < 1, True)
        self._require("criterion", *_one_of(ALL_CRITERIA))
        self._require("correction", *_one_of(CORRECTIONS))
        self._require("direction", *_one_of(DIRECTIONS), optional=True)
        self._require("n_jobs", "a count of threads, or -1 for all", _is_jobs, optional=True)
        self._require("time", "a column's name or position, or False", _is_time, optional=True)
        if self.monotone and not (
            isinstance(self.monotone, Mapping)
            and all(sign in (1, 0, -1) for sign in self.monotone.values())
        ):
            raise InputError(f"monotone must map columns to +1 or -1, not {self.monotone!r}")

    def _require(self, name: str, wanted: str, test: Any, optional: bool = False) -> None:
        value = getattr(self, name)
        if not ((optional and value is None) or test(value)):
            raise InputError(f"{name} must be {wanted}, not {value!r}")

    def random(self) -> np.random.Generator:
        """Spawned, so that the draws do not follow data that was made with the same seed."""
        seed = self.random_state
        seed = seed.randint(2**31) if isinstance(seed, np.random.RandomState) else seed
        try:
            if isinstance(seed, int):  # The same, without making the parent.
                return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(0,)))
            return np.random.default_rng(seed).spawn(1)[0]
        except (TypeError, ValueError):
            raise InputError(f"random_state must be a seed of 0 or more, not {seed!r}") from None


def _is_count(value: Any) -> bool:
    return isinstance(value, numbers.Integral) and not isinstance(value, bool) and int(value) >= 1


def _is_time(value: Any) -> bool:
    return isinstance(value, str | numbers.Integral) and value is not True


def _is_jobs(value: Any) -> bool:
    return isinstance(value, numbers.Integral) and value != 0


def _is_share(value: Any) -> bool:
    return isinstance(value, numbers.Real) and 0 <= float(value) <= 1


def _counts_to(most: int) -> tuple[str, Any]:
    return f"a whole number from 1 to {most:,}", lambda value: _is_count(value) and value <= most


def _one_of(names: Iterable[str]) -> tuple[str, Any]:
    return f"one of {', '.join(names)}", list(names).__contains__
