"""Rows of one group or of one day may be alike, and so are worth fewer independent ones."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from rulecast.counting.averages import Averager
from rulecast.counting.beliefs import Numbers
from rulecast.counting.counts import repeats_in_training
from rulecast.counting.periods import Integers
from rulecast.display.names import quote
from rulecast.rules.model import Model


class Likeness(NamedTuple):
    """`source` gives each row's cluster. Without one, each row is worth one in `repeats`."""

    source: Any = None  # A column's name or, in memory, a value for each row.
    by_day: bool = False
    repeats: float = 1.0

    @classmethod
    def of(cls, models: Sequence[Model], groups: Any, names: Sequence[str]) -> "Likeness":
        """As in an audit: the `groups` given, or else what either model knows."""
        if groups is not None:
            return cls(None if groups is False else groups)
        known = [model.dependence for model in models[::-1]]
        for name in (one.groups_column for one in known if one.groups_column in names):
            return cls(name)
        for name in (one.time_column for one in known if one.time_column in names):
            return cls(name, by_day=True)
        return cls(repeats=max(map(repeats_in_training, models)))

    def notes(self) -> list[str]:
        if isinstance(self.source, str):
            return [f"Rows that share {quote(self.source)} are taken to be alike."]
        note = (
            f"The training rows came in groups of about {self.repeats:.3g}, and these are taken to"
            " do so too. For sharper intervals, give groups (--groups), or groups=False"
            " (--no-groups)."
        )
        return [note] * (self.repeats > 1)

    def inflation(
        self, clusters: Integers | None, rows: Numbers, sums: Numbers, squares: Numbers
    ) -> float:
        """How many times a mean's variance is that of independent rows, from totals by cell."""
        if clusters is None or not rows.any():
            return self.repeats
        averager = Averager(np.zeros_like(clusters), 0, clusters, self.by_day, self.repeats)
        mean = averager.mean(np.array([[rows, sums, squares]] * 3, np.float64)).whole()
        return float(mean.rows / mean.evidence)
