"""What a learner is asked to do, checked, and in the search's own terms."""

from typing import NamedTuple

import numpy as np

from rulecast.learners.limits import Limits
from rulecast.learners.resources import Resources
from rulecast.rules.dependence import Dependence
from rulecast.rules.rule import Rule
from rulecast.search.chance import Shuffler, Verdict, test_for_rules
from rulecast.search.corrections import Uncorrected
from rulecast.search.held import HeldRows
from rulecast.search.passes import AllRows
from rulecast.search.sample import Examples, Sample
from rulecast.table.schema import Column
from rulecast.targets.detection import Census

MOST_BYTES = 4_000_000_000  # That a search of all the rows holds: 1 a cell, and 4 a row and label.


class Settings(NamedTuple):
    criterion: int
    correction: type[Uncorrected]
    limits: Limits
    only: int | None = None  # The one label to make rules for.
    beam_width: int = 1
    guided: bool = False

    @property
    def aimed(self) -> bool:
        """Whether the model is to flag the class `only` for an aim, and not to be accurate."""
        limits = self.limits
        aims = limits.strict, limits.min_recall, limits.gainful, limits.least_chance
        return self.only is not None and any(aims)


class Baseline(NamedTuple):
    """What a policy adds to: rules that stay at its head, or a column of scores to start from."""

    rules: tuple[Rule, ...] = ()
    score: str | None = None

    @property
    def columns(self) -> set[str]:
        names = {part.column.name for rule in self.rules for part in rule.conditions}
        return names if self.score is None else {self.score}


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
    baseline: Baseline = Baseline()
    combed: bool = False  # Whether the learner went on from the sample to all the rows.

    @property
    def sampled(self) -> bool:
        """Whether the sample lacks any row, other than copies."""
        return self.sample.table.rows < self.examples.rows - self.dependence.copies

    def to_comb(self) -> "Task":
        """The task for a learner that can search all the rows."""
        table, target = self.examples[:2]
        held = table.rows * (len(table.columns) + 4 * target.labels)
        affordable = bool(self.examples.elsewhere) or held <= MOST_BYTES
        return self._replace(combed=self.sampled and affordable)

    def all_rows(self) -> AllRows:
        """In memory it takes a byte for each cell, for as long as it is kept."""
        if self.examples.elsewhere:
            return self.examples.elsewhere.rows
        return HeldRows(self.examples, self.sample, self.resources.threads)

    def census(self) -> Census:
        return Census(self.sample, self.settings.only, self.settings.aimed)

    def verdict(self) -> Verdict:
        """Whether the rows hold any rule. With no check on the search, they are taken to."""
        settings, sample = self.settings, self.sample
        if not settings.correction.checked:
            return Verdict(True, np.zeros(len(sample.bins.codes), np.float32))
        labels = range(sample.target.labels) if settings.only is None else [settings.only]
        return test_for_rules(self.shuffler, labels, settings.limits.max_conditions)
