"""Each row shares one vote among the thresholds beside its value, or gives it to its category.

`owners` marks the hits of a list's rules: 1 for those of the first, 2 for the second's, and 0 for
other rows. Entry j of a result leaves out the rows marked j, but entry 0 counts every row.
"""

import math

import numpy as np
from numpy.typing import NDArray

from rulecast.compiling import inner, kernel

Numbers = NDArray[np.float64]
Owners = NDArray[np.int32]

# The share of a vote that goes to the nearest threshold of 1, 2, 3... significant digits.
BY_DIGITS = np.array([0.0, 0.22, 0.33, 0.27, 0.1, 0.04, 0.02, 0.01, *[0.00125] * 8])
FROM_DIGITS = np.cumsum(BY_DIGITS[::-1])[::-1].copy()  # The share of so many digits or more.
MOST_DIGITS = len(BY_DIGITS) - 1
TENS = np.array([float(10**power) for power in range(23)])  # Those that a float holds exactly.
LARGEST = 1e15
SPREAD_FROM, SPREAD = 3, 4  # From 3 digits on, the 4 nearest share it, or many would get none.
FINER_UNITS = 2  # Finer ones hold too few rows to be worth counting.
USUAL_OPERATOR = 0.9  # Of the weight that needs no row. The other operator gets no vote.
ZERO, NEGATIVE, NEXT_MAGNITUDE = 0.25, 0.15, 0.6


def hit_owners(
    covers: NDArray[np.uint8],
    labels: NDArray[np.int64],
    wanted: NDArray[np.int64],
    voters: NDArray[np.int64],
) -> Owners:
    """`covers` hold a bit for each row and do not overlap. `wanted` is each one's class."""
    owners = np.zeros(len(labels), dtype=np.int32)
    for rule, (cover, label) in enumerate(zip(covers, wanted, strict=True), 1):
        covered = np.unpackbits(cover, count=len(labels), bitorder="little").view(np.bool_)
        owners[(covered & (labels == label)).nonzero()] = rule
    return owners if len(voters) == len(labels) else owners[voters]


@kernel
def threshold_costs(
    numbers: Numbers,
    owners: Owners,
    value: float,
    below: bool,
    closed: bool,
    weights: tuple[float, float, float],
    costs: Numbers,
) -> None:
    """Turn `costs` from zeros into minus the log weight of a cut at `value`.

    The condition holds `below` the cut or above it, and `value` itself is below a `closed` one.
    `weights` are those of one row's vote, of the code by digits, and of any value at all.
    """
    vote, by_digits, least = weights
    count, power = _decimal(value)
    total, is_usual = 0.0, closed != _is_open(value)
    coded = 0.0 if math.isnan(count) else _digit_code(count, power)
    unvoted = (by_digits * coded + least) * (USUAL_OPERATOR if is_usual else 1 - USUAL_OPERATOR)
    if is_usual and not math.isnan(count):
        # The voters are the rows that the condition turns away, and that lie within reach.
        cut, step = _cut(count, power), 1.0 if below else -1.0
        for unit in range(power, max(min(power, 0) - FINER_UNITS - 1, -len(TENS)), -1):
            digits = _digits(min(abs(count), abs(count + step)))
            if digits > MOST_DIGITS:
                break
            # A whole number has no use for fractions, and gives their share to the unit 1.
            whole = FROM_DIGITS[digits] if unit == 0 else BY_DIGITS[digits] * (unit > 0)
            reach = 1 if digits < SPREAD_FROM else SPREAD
            # The voters' own number of digits must be the one that they are counted at.
            far = min(max(abs(count + step * reach), np.floor(TENS[digits] / 10)), TENS[digits])
            other = _cut(math.copysign(far, count + step / 2), unit)
            low, high = min(cut, other), max(cut, other)
            shares = BY_DIGITS[digits] / reach, whole / reach
            total += _add_votes(numbers, owners, low, high, shares, costs)
            count *= 10
    costs[0] = 0.0
    for rule in range(len(costs)):
        costs[rule] = -math.log(vote * max(total - costs[rule], 0.0) + unvoted)


@inner
def _add_votes(
    numbers: Numbers,
    owners: Owners,
    low: float,
    high: float,
    shares: tuple[float, float],
    by_owner: Numbers,
) -> float:
    """The votes from (low, high], where a fraction gives the first share and a whole the second."""
    inside = wholes = 0
    for row in range(len(numbers)):  # With no branch, so that many rows go at once.
        within = (low < numbers[row]) & (numbers[row] <= high)
        inside += within
        wholes += within & (numbers[row] == np.floor(numbers[row]))
    total = (inside - wholes) * shares[0] + wholes * shares[1]
    for row in range(len(numbers) if total and len(by_owner) > 1 else 0):
        if (low < numbers[row]) & (numbers[row] <= high):
            by_owner[owners[row]] += shares[int(numbers[row] == np.floor(numbers[row]))]
    return total


@inner
def _decimal(value: float) -> tuple[float, int]:
    """The value as a count of the largest power of ten that divides it; NaN if it is too long."""
    if value == 0:
        return 0.0, 0
    if abs(value) < LARGEST:
        for power in range(MOST_DIGITS - 1, -len(TENS), -1):
            count = np.rint(_scaled(value, -power))
            if abs(count) < LARGEST and _scaled(count, power) == value:
                return count, power
    return np.nan, 0


@inner
def _scaled(count: float, power: int) -> float:
    return count * TENS[power] if power >= 0 else count / TENS[-power]  # type: ignore[no-any-return]


@inner
def _is_open(value: float) -> bool:
    """Whether rules usually cut just below this value: a fraction that float32 rounds up."""
    return bool(value != np.floor(value) and value < np.float64(np.float32(value)))


@inner
def _cut(count: float, power: int) -> float:
    """The largest float below the usual cut at a decimal."""
    value = _scaled(count, power)
    return float(np.nextafter(value, -np.inf)) if _is_open(value) else value


@inner
def _digits(count: float) -> int:
    digits = 0
    while count >= TENS[digits]:
        digits += 1
    return digits


@inner
def _digit_code(count: float, power: int) -> float:
    """A weight that needs no row: by a decimal's sign, its magnitude and its digits."""
    if count == 0:
        return ZERO
    digits = _digits(abs(count))
    sign = NEGATIVE if count < 0 else 1 - NEGATIVE
    # Magnitudes fall off on both sides of 10.
    magnitude = (1 - NEXT_MAGNITUDE) / 2 * NEXT_MAGNITUDE ** (abs(power + digits - 1.5) - 0.5)
    return float((1 - ZERO) * sign * magnitude * BY_DIGITS[digits] / (9 * TENS[digits - 1]))


@kernel
def category_costs(
    codes: Numbers,
    owners: Owners,
    members: NDArray[np.int64],
    totals: NDArray[np.int64],
    vote: float,
    spellings: Numbers,
    result: Numbers,
) -> None:
    """Add to `result` minus the log of the product of the members' shares of the votes.

    `totals` has each category's rows. A member that only hits hold gets one vote, and that hit is
    counted below the costs, to be set aside. One that no row holds has its cost in `spellings`.
    """
    rules = result.shape[1]
    hits = np.empty(len(totals) * rules, dtype=np.int64)
    for place in range(len(hits)):
        hits[place] = 0
    for row in range(len(codes) if rules > 1 else 0):
        if owners[row] and not math.isnan(codes[row]):
            hits[int(codes[row]) * rules + owners[row]] += 1
    for slot in range(len(members)):
        total = totals[members[slot]]
        for rule in range(rules):
            left = total - hits[members[slot] * rules + rule]
            result[0, rule] += -math.log(vote * max(left, 1)) if total else spellings[slot]
            result[1, rule] += left == 0 < total
