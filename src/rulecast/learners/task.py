"""What a learner is asked to do, checked, and in the search's own terms."""

from typing import NamedTuple

import numpy as np

from rulecast.learners.limits import Limits
from rulecast.learners.resources import Resources
from rulecast.rules.dependence import Dependence
from rulecast.search.chance import Shuffler, Verdict, test_for_rules
from rulecast.search.corrections import Uncorrected
from rulecast.search.sample import Examples, Sample
from rulecast.table.schema import Column


class Settings(NamedTuple):
    criterion: int
    correction: type[Uncorrected]
    limits: Limits
    only: int | None = None  # The one label to make rules for.
    beam_width: int = 1
    guided: bool = False

    @property
    def flags_only(self) -> bool:
        """Whether only a rule may predict the class `only`, and the default may not."""
        return self.limits.strict and self.only is not None


class Task(NamedTuple):
    examples: Examples  # Its table holds the columns that rules may use.
    sample: Sample
    shuffler: Shuffler
    settings: Settings
    columns: tuple[Column, ...]  # All of them.
    notes: tuple[str, ...]
    resources: Resources
    why_no_floor: str | None
    dependence: Dependence

    def verdict(self) -> Verdict:
        """Whether the rows hold any rule. With no check on the search, they are taken to."""
        settings, sample = self.settings, self.sample
        if not settings.correction.checked:
            return Verdict(True, np.zeros(len(sample.bins.codes), np.float32))
        labels = range(sample.target.labels) if settings.only is None else [settings.only]
        return test_for_rules(self.shuffler, labels, settings.limits.max_conditions)
