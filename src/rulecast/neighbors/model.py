"""A fitted kNN model: its training rows, and how to measure new ones against them."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rulecast.applying.new_rows import warn_of_novelties
from rulecast.errors import InputError
from rulecast.neighbors.checks import Floats, Integers, Ties
from rulecast.neighbors.choosing import Distance
from rulecast.neighbors.distances import Metric
from rulecast.neighbors.features import new_rows
from rulecast.neighbors.search import Index
from rulecast.neighbors.voting import class_shares
from rulecast.table.frames import by_position, frame_of
from rulecast.table.schema import Table

ROWS_AT_ONCE = 50_000  # One-hot columns make points many times the size of their table.


@dataclass(frozen=True, eq=False)
class NeighborsModel:
    """`error` is the one to expect on new rows, with all that the fit chose allowed for."""

    table: Table = field(repr=False)  # The columns that the distance reads.
    width: int  # The columns that training had in all.
    target: str | None
    classes: NDArray[Any]
    labels: Integers = field(repr=False)
    distance: Distance = field(repr=False)
    metric: Metric
    k: int
    ties: Ties
    error: float

    @property
    def weights(self) -> dict[str, float]:
        """By column, the heaviest first."""
        names, weights = self.distance.encoding.names, self.distance.weights
        pairs = zip(names, [1.0] * len(names) if weights is None else weights.tolist(), strict=True)
        return dict(sorted(pairs, key=lambda pair: -pair[1]))

    @cached_property
    def index(self) -> Index:
        return Index(self.distance.points(self.table), self.labels, self.metric)

    def require_width(self, names: list[str] | None, width: int) -> None:
        """Where columns go by their order alone, one more or fewer may have moved the others."""
        if width != self.width and by_position(self.table.columns, names, self.table.named):
            raise InputError(
                f"X has {width} features, but NeighborsClassifierCV is expecting {self.width}"
                " features as input. They are matched by position, since one side has no names"
            )

    def read(self, X: Any) -> Table:
        """New rows in memory."""
        frame = frame_of(X)
        self.require_width(frame.names, frame.shape[1])
        warn_of_novelties(table := new_rows(self.table, frame))
        return table

    def shares(self, table: Table, n_jobs: int | None = None) -> Floats:
        """Each class's share of the k votes, for rows from `new_rows`."""
        shares = np.empty((table.rows, len(self.classes)))
        for start in range(0, table.rows, ROWS_AT_ONCE):
            part = slice(start, start + ROWS_AT_ONCE)
            values = {name: one.take(part) for name, one in table.values.items()}
            points = self.distance.points(Table((), values, len(shares[part])))
            shares[part] = class_shares(self.index, points, self.k, self.ties, n_jobs)
        return shares
