"""A scorecard's table from total to risk."""

from collections.abc import Sequence
from dataclasses import dataclass

from rulecast.display.grid import grid
from rulecast.display.numbers import exact, percent
from rulecast.rules.rule import Interval

DECIMALS = 12  # Enough for any written risk, and too few for a float's rounding error.


@dataclass(frozen=True)
class Band:
    """The chance of a card's class, from `total` points up to the next band.

    The 90% `interval` is for the true rate on new rows. `share` is of the training rows.
    """

    total: int
    risk: float
    interval: Interval | None = None
    share: float | None = None


def band_cells(bands: Sequence[Band], lowest: int, highest: int) -> list[list[str]]:
    """For each band: its totals, its risk, its interval and its share, on a card of this range."""
    rows: list[list[str]] = []
    for band, following in zip(bands, [*bands[1:], None], strict=False):
        totals = str(band.total)
        if following and following.total > band.total + 1:
            totals += f" to {following.total - 1}"
        elif not following and band.total < highest:
            totals += " or more"
        elif not rows and lowest < band.total:
            totals += " or less"
        low, high = band.interval or (0, 0)
        ends = f"{percent(low, high - low)} to {percent(high, high - low)}" if band.interval else ""
        share = "" if band.share is None else percent(band.share, 1)
        rows.append([totals, f"{exact(round(100 * band.risk, DECIMALS))}%", ends, share])
    return rows


def band_lines(bands: Sequence[Band], lowest: int, highest: int) -> list[str]:
    """The table as a card's text holds it."""
    cells = band_cells(bands, lowest, highest)
    rows = [[f"total {totals}:", "risk", risk, "|", *rest] for totals, risk, *rest in cells]
    if not any(band.interval for band in bands):
        return grid([row[:3] for row in rows], "<<>")
    return grid([["", "", "", "|", "90% interval", "share of rows"], *rows], "<<><>>")
