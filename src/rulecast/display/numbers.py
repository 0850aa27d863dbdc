"""Numbers as a person reads them."""

import math
from collections.abc import Iterable

import numpy as np

LEAST_DIGITS, MOST_DIGITS = 3, 15
WIDE = 0.03  # An interval so wide has a standard error of about a point, so tenths are noise.


def is_fine(share: float, doubt: float) -> bool:
    """Whether a tenth of a point is worth printing, given the width of the share's interval."""
    return doubt < WIDE or 0 < share < 0.01 or 0.99 < share < 1


def percent(share: float, doubt: float = 0.0) -> str:
    """One decimal if it `is_fine`, and never 0% or 100% for a share that is neither."""
    if not is_fine(share, doubt):
        return f"{share:.0%}"
    if 0 < share < 0.0005:
        return "<0.1%"
    return ">99.9%" if 0.9995 <= share < 1 else f"{share:.1%}"


def percent_down(share: float) -> str:
    """Rounded down, so that a lower bound is still one."""
    return f"{math.floor(1000 * share) / 10:.1f}%"


def span(interval: Iterable[float]) -> str:
    return " to ".join(map(percent, interval))


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def exact(value: float) -> str:
    """The fewest digits that read back as the same number."""
    if isinstance(value, int | np.integer):
        return str(int(value))
    return repr(float(value) + 0.0).removesuffix(".0")


def signed(value: float) -> str:
    return f"{'+' * (value >= 0)}{exact(value)}"


def chance(share: float) -> str:
    """Four decimals, or as many as give three digits of a rare outcome's chance."""
    rarer = min(share, 1 - share)
    return exact(round(share, max(4, 2 - _magnitude(rarer)) if rarer > 0 else 0))


def amount(value: float, doubt: float = math.inf) -> str:
    """A quantity of any scale, to three digits, or as many as show two of its `doubt`."""
    size = abs(value) or (doubt if doubt < math.inf else 0)
    if not 0 < size < math.inf:
        return exact(value)
    first = _magnitude(size)
    last = first + 1 - LEAST_DIGITS
    if 0 < doubt < math.inf:
        last = max(min(last, _magnitude(doubt) - 1), first + 1 - MOST_DIGITS)
    if -5 < first < 12:
        return f"{value:,.{max(-last, 0)}f}"
    return f"{value:.{first - last}e}" if value else "0"


def _magnitude(size: float) -> int:
    return math.floor(math.log10(size))
