"""Some rows, with the labels, periods, weights and groups that the user or the model names."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from rulecast.applying.labels import cells_by_row, given_or_target
from rulecast.counting.beliefs import Numbers
from rulecast.counting.periods import Every
from rulecast.errors import InputError, about_column
from rulecast.rules.model import Model
from rulecast.table.cells import Cells
from rulecast.table.conforming import conform
from rulecast.table.reading import Reading
from rulecast.table.schema import Column

PER_ROW = ("y", "by", "weights", "groups", "time", "gain")


class Batch(NamedTuple):
    """The fields in `PER_ROW` are columns of `X` by name or, in memory, one value for each row.

    None stands for the model's own column, if `X` has it, and False for none. The periods are
    the exception: for those of the model's time, `by` is True.
    """

    X: Any
    y: Any = None
    by: Any = None
    every: Every = "month"
    reading: Reading | None = None
    weights: Any = None
    groups: Any = None
    time: Any = None
    gain: Any = False

    def completed(self, model: Model, names: Sequence[str]) -> "Batch":
        """With the model's own columns filled in. From here on, None means none."""
        own = {
            "weights": model.weights_column,
            "groups": model.dependence.groups_column,
            "time": model.dependence.time_column,
            "gain": model.gain_column,
        }
        filled = {"y": given_or_target(model, self.y, names)}
        for field, name in own.items():
            if (given := getattr(self, field)) is None or given is False:
                filled[field] = name if given is None and name in names else None
        if isinstance(self.by, bool):
            filled["by"] = own["time"] if self.by and own["time"] in names else None
        return self._replace(**filled)

    @property
    def given(self) -> dict[str, Any]:
        """Of a completed batch: the fields in `PER_ROW` that it has."""
        return {one: getattr(self, one) for one in PER_ROW if getattr(self, one) is not None}

    @property
    def names(self) -> list[str]:
        """The columns of `X` that are set aside for them."""
        return [one for one in self.given.values() if isinstance(one, str)]

    def require_names(self) -> None:
        if len(self.names) < len(self.given):
            raise InputError(
                "for a file or a Spark DataFrame, give the labels, periods, weights and groups by"
                " name"
            )

    def cells(self, rows: int) -> dict[str, Cells]:
        """What is `given`, for a table in memory."""
        found = {
            field: cells_by_row(self.X, one, rows, field.replace("weights", "sample_weight"))
            for field, one in self.given.items()
        }
        return {field: cells for field, cells in found.items() if cells is not None}


def read_amounts(cells: Cells, what: str) -> Numbers:
    """Cells as numbers, with NaN for a missing one."""
    with about_column(what):
        data, missing = conform(cells, Column(what, "number", 0))
    return np.where(False if missing is None else missing, np.nan, data.astype(np.float64))


def read_weights(cells: Cells | None, rows: int) -> Numbers:
    weights = np.ones(rows) if cells is None else read_amounts(cells, "sample_weight")
    require_weights(np.count_nonzero(~(np.isfinite(weights) & (weights >= 0))), weights.sum(), rows)
    return weights


def require_weights(faulty: Any, total: float, rows: int) -> None:
    if faulty or (rows and not total > 0):
        raise InputError(f"the weights must be {rows:,} finite numbers, none below 0 and not all 0")
