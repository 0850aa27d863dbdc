"""Defaults and weights as whole numbers.

Their sums are exact in any order, so NumPy and every SQL engine see the same totals and ties.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rulecast.rules.coverage import STACKED_ROWS, Coverage
from rulecast.table.schema import Table


@dataclass(frozen=True)
class Points:
    """The defaults and weights times `scale`. `owners` is the default that each weight adds to."""

    default: list[int]
    weights: list[int]
    owners: list[int]
    scale: float

    @property
    def narrow(self) -> bool:
        """Whether every sum, and every difference of sums, fits 32 bits."""
        return sum(map(abs, self.default + self.weights)) < 2**31

    @cached_property
    def _arrays(self) -> tuple[NDArray[Any], ...]:
        integer = np.int32 if self.narrow else np.int64
        default, weights = np.array(self.default, integer), np.array(self.weights, integer)
        return default, weights, np.array(self.owners, np.intp)

    def totals(self, coverage: Coverage, table: Table) -> Iterator[tuple[slice, NDArray[Any]]]:
        """For each block of rows, defaults by rows: the sums of the points that hold."""
        default, weights, owners = self._arrays
        for rows, block in coverage.blocks(table):
            totals = np.repeat(default[:, None], block.rows, axis=1)
            if block.rows <= STACKED_ROWS:
                rules, places = np.nonzero(coverage.matrix(block))
                np.add.at(totals, (owners[rules], places), weights[rules])
            else:
                for owner, weight, covered in zip(
                    owners, weights, coverage.each(block), strict=True
                ):
                    totals[owner] += covered * weight
            yield rows, totals


def as_points(
    default: Sequence[float], weights: Sequence[float | None], owners: list[int], decimals: int
) -> Points:
    """Scale by the least power of ten that loses nothing, up to so many `decimals`."""
    numbers = np.array([*default, *weights], dtype=np.float64)
    size = np.abs(numbers).sum() or 1.0
    most = min(decimals, int(np.floor(np.log10(2.0**53) - np.log10(size))))
    scales = np.array([[float(f"1e{power}")] for power in range(min(0, most), most + 1)])
    exact = (np.rint(numbers * scales) / scales == numbers).all(axis=1)
    scale = scales[exact.argmax() if exact.any() else -1].item()
    whole = np.rint(numbers * scale).astype(np.int64).tolist()
    return Points(whole[: len(default)], whole[len(default) :], owners, scale)
