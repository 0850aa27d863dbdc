"""What it costs to name a condition: minus the logarithm of its weight.

On any table, the weights of all conditions on one column add up to 1 at most, over every way of
reading the column. So its type, which the rows decide, is paid for too.
"""

import math
from functools import lru_cache

import numpy as np

from rulecast.floors.votes import Numbers, Owners, category_costs, threshold_costs
from rulecast.rules.conditions import Absence, Condition, Equality, Membership, Threshold
from rulecast.table.cells import MICROSECONDS_PER_DAY
from rulecast.table.forms import may_be_value
from rulecast.table.schema import Column, Table, Values
from rulecast.table.words import BOOLEANS, folded

# A column's weight.
VOTED, BY_DIGITS, DATES, TIMES, ABSENCES = 0.85, 0.09, 0.02, 0.01, 0.02
OTHER_VALUES, OTHER_BOOLEANS = 0.004, 0.004

AS_VALUE = 0.9  # A cell that can be a number, boolean or rank gives the rest of its vote as text.
USUAL_READING = 0.97  # Against a decimal comma, or NA as a category.
OR_MISSING = 0.13
BY_SPELLING = 0.001  # Of the votes for categories.
SETS = {False: (0.4, 0.1, 0.06, 0.06), True: (0.12, 0.07, 0.05, 0.04)}  # By negation and size.
LONGER_SETS = 0.05  # For each negation.
VALUES = 2.0**66  # There are no more floats and 64-bit integers than this.
MIDDLE_DAY, DAYS_APART = 12_784, 10_000.0  # Dates fall off on both sides of the year 2005.
TIME_UNITS = {  # In microseconds.
    MICROSECONDS_PER_DAY: 0.5,
    3_600_000_000: 0.25,
    60_000_000: 0.125,
    1_000_000: 0.1,
    1_000: 0.015,
    1: 0.01,
}
# Past the first number of rows, votes on thresholds gain too little to be worth reading a column
# again, and only the second number vote on categories.
ALL_VOTE, DRAWN_VOTERS = 50_000, 20_000
KEPT_COLUMNS = 128


class Prior:
    """The costs of conditions on a table that was given with so many `columns`."""

    def __init__(self, table: Table, columns: int) -> None:
        self.columns, self.all_vote = columns, table.rows <= ALL_VOTE
        if self.all_vote:
            self.voters = np.arange(table.rows)
        else:  # An unusual seed: with the one that made a user's table, the draws would follow it.
            random = np.random.default_rng(0xF100D)
            self.voters = np.sort(random.choice(table.rows, DRAWN_VOTERS, replace=False))
        rows = slice(None) if self.all_vote else self.voters
        self._numbers = lru_cache(KEPT_COLUMNS)(
            lambda name: _numbers(table.values[name].take(rows))
        )
        self._totals = lru_cache(KEPT_COLUMNS)(
            lambda name, count: np.bincount(table.values[name].take(rows).present(), None, count)
        )

    def costs(self, condition: Condition, owners: Owners, rules: int) -> Numbers:
        """Costs, and then hits to set aside: when every row votes, and without each rule's hits."""
        result, column = np.zeros((2, rules + 1)), condition.column
        if isinstance(condition, Absence):
            # Either way round, under each of three lists of the words that mean missing.
            return _with_cost(result, ABSENCES / 6 / self.columns)
        weight = (OR_MISSING if condition.missing else 1 - OR_MISSING) / self.columns
        if isinstance(condition, Membership):
            return self._membership(condition, owners, weight, result)
        if isinstance(condition, Equality):
            assert condition.is_flag  # No search makes another.
            condition = Threshold(column, ">" if condition.values[0] else "<=", 0)
        if column.kind in ("date", "datetime"):
            # Four operators, and two orders of day and month.
            result[0] = _moment_cost(condition) - math.log(weight / 8)
            return result
        weight *= _reading(column.notation.decimal != ",") / 2
        if condition.value == 0 and condition.operator in ("<=", ">"):
            weight /= 2  # `<= 0` shares its weight and voters with `is 0`, and `> 0` with `is 1`.
        votes = weight * VOTED * AS_VALUE / len(self.voters)
        threshold_costs(
            self._numbers(column.name) if self.all_vote else result[1, :0],
            owners,
            float(condition.value),
            condition.operator in ("<=", "<"),
            condition.operator in ("<=", ">"),
            (votes, weight * BY_DIGITS, weight * OTHER_VALUES / VALUES),
            result[0],
        )
        return result

    def _membership(
        self, condition: Membership, owners: Owners, weight: float, result: Numbers
    ) -> Numbers:
        column, words = condition.column, set(condition.categories)
        members = [code for code, word in enumerate(column.categories) if word in words]
        size, count = len(members), len(column.categories)
        weight *= VOTED
        is_run = size < count and (members[-1] == size - 1 or members[0] == count - size)
        if column.ranked and is_run and not condition.negated:
            return _with_cost(result, weight * AS_VALUE / (2 * (count - 1)))
        if column.kind == "boolean":
            if size > 1 or condition.negated:
                return _with_cost(result, weight * OTHER_BOOLEANS / 4)
            weight *= AS_VALUE
        else:
            weight *= _set_weight(size, condition.negated) * _reading("NA" not in column.categories)
            if column.ranked or any(map(_is_value, words)):
                weight *= 1 - AS_VALUE
        spellings = np.array([_spelling_cost(column, code) for code in members])
        vote = (1 - BY_SPELLING) / len(self.voters)
        codes, totals = self._numbers(column.name), self._totals(column.name, count)
        category_costs(codes, owners, np.array(members), totals, vote, spellings, result)
        result[0] -= math.log(weight) + math.lgamma(size + 1)  # The members come in any order.
        return result


def needs_no_hits(condition: Condition) -> bool:
    """Whether a rule's own condition has one cost, whichever of the rows it covers are hits.

    A threshold's voters are turned away, and so are those of `not in`. Of `is`, all that the rule
    covers are voters.
    """
    if not isinstance(condition, Membership) or condition.negated:
        return True
    return len(condition.categories) == 1 and not condition.missing


def _numbers(values: Values) -> Numbers:
    data, missing = values
    numbers = data.astype(np.float64)
    if missing is not None:
        numbers[missing] = np.nan
    return numbers


def _with_cost(result: Numbers, weight: float) -> Numbers:
    result[0] = -math.log(weight)
    return result


def _reading(usual: bool) -> float:
    return USUAL_READING if usual else 1 - USUAL_READING


def _set_weight(size: int, negated: bool) -> float:
    short = SETS[negated]
    return short[size - 1] if size <= len(short) else LONGER_SETS * len(short) / size / (size - 1)


@lru_cache(1024)
def _is_value(word: str) -> bool:
    return may_be_value(word.strip()) or folded(word) in BOOLEANS


def _spelling_cost(column: Column, code: int) -> float:
    """A byte, or the end of the word, is one of 257 signs."""
    size = len(column.categories[code].encode(errors="surrogatepass"))
    return (size + 1) * math.log(257) - math.log(BY_SPELLING)


def _moment_cost(condition: Threshold) -> float:
    day, weight = int(condition.value), DATES
    if condition.column.kind == "datetime":
        day, time = divmod(int(condition.value), MICROSECONDS_PER_DAY)
        unit = next(unit for unit in TIME_UNITS if time % unit == 0)
        weight = TIMES * TIME_UNITS[unit] * unit / MICROSECONDS_PER_DAY
    return abs(day - MIDDLE_DAY) / DAYS_APART - math.log(weight * math.tanh(0.5 / DAYS_APART))
