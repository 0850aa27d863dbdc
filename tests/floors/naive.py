"""The floor of docs/floor.md, row by row and in exact decimals. Nothing here is fast.

A row is a dict. A condition is (column, operator, value, or_missing), where the value of "in" and
"not in" is a tuple of words. A rule is (conditions, label).
"""

import math
import operator
import struct
from decimal import Decimal
from functools import cache
from itertools import product

BY_DIGITS = [0, 0.22, 0.33, 0.27, 0.1, 0.04, 0.02, 0.01] + [0.00125] * 8
LENGTHS = [0.005, 0.32, 0.3, 0.21, 0.08, 0.04]
SETS = {"in": [0.4, 0.1, 0.06, 0.06], "not in": [0.12, 0.07, 0.05, 0.04]}
TESTS = {
    "<=": operator.le,
    "<": operator.lt,
    ">": operator.gt,
    ">=": operator.ge,
    "in": lambda cell, words: cell in words,
    "not in": lambda cell, words: cell not in words,
}


def tail(hits, rows, p):
    return sum(math.comb(rows, k) * p**k * (1 - p) ** (rows - k) for k in range(hits, rows + 1))


def least_precision(hits, rows, level):
    low, high = 0.0, 1.0
    for _ in range(20 * (hits > 1)):
        p = (low + high) / 2
        low, high = (p, high) if tail(hits, rows, p) <= level * p else (low, p)
    return low


def holds(condition, cell):
    _, test, value, or_missing = condition
    return or_missing if cell is None else TESTS[test](cell, value)


def usual_operator(value, below):
    rounds_up = value % 1 and value < struct.unpack("f", struct.pack("f", value))[0]
    return ("<" if below else ">=") if rounds_up else ("<=" if below else ">")


@cache
def ballot(cell, below):
    """(threshold, unit's power, share): the nearest thresholds of each unit that turn it away."""
    is_whole, found = cell % 1 == 0, []
    first = Decimal(cell).adjusted()
    for power in range(max(first, 0) + 1, -1 if is_whole else first - 15, -1):
        near = math.floor(Decimal(repr(float(cell))).scaleb(-power))
        values = {count: float(Decimal(count).scaleb(power)) for count in range(near - 1, near + 3)}
        under = max(
            count
            for count, value in values.items()
            if not TESTS[usual_operator(value, True)](cell, value)
        )
        inner = min(abs(under), abs(under + 1))
        digits = len(str(inner)) if inner else 0
        if digits < len(BY_DIGITS):
            share = sum(BY_DIGITS[digits:]) if is_whole and not power else BY_DIGITS[digits]
            reach = 4 if digits >= 3 else 1
            for step in range(reach):
                count = under - step if below else under + 1 + step
                # A threshold takes no votes from beyond a power of ten.
                if reach == 1 or len(str(abs(2 * count + (1 if below else -1)) // 2)) == digits:
                    found.append((float(Decimal(count).scaleb(power)), power, share / reach))
    return found


def threshold_weight(test, value, voters, rows):
    sign, digits, power = Decimal(repr(float(value))).normalize().as_tuple()
    below, size = test in ("<", "<="), len(digits)
    votes = sum(
        share
        for cell in voters
        if cell is not None
        for threshold, unit, share in ballot(cell, below)
        if threshold == value and min(power, 0) - 2 <= unit <= power
    )
    magnitude = 0.2 * 0.6 ** (power + size - 2 if power + size > 1 else 1 - power - size)
    coded = 0.75 * (0.15 if sign else 0.85) * magnitude * BY_DIGITS[size] / (9 * 10 ** (size - 1))
    unvoted = 0.09 * (coded if value else 0.25)
    if test != usual_operator(value, below):
        return 0.1 * unvoted / 2
    return (0.85 * 0.9 * votes / rows + 0.9 * unvoted) / 2


def weight(condition, voters, table):
    """A condition's weight, and the hits that it sets aside."""
    column, test, value, or_missing = condition
    cells = [row[column] for row in voters]
    share = (0.13 if or_missing else 0.87) * 0.97 / len(table[0])
    if test not in SETS:
        share /= 2 if value == 0 and test in ("<=", ">") else 1  # Half is for `is 0` or `is 1`.
        return share * threshold_weight(test, value, cells, len(table)), 0
    size = len(value)
    share *= 0.85 * (SETS[test][size - 1] if size < 5 else 0.2 / size / (size - 1))
    votes = math.prod(0.999 * max(cells.count(word), 1) / len(table) for word in value)
    return share * math.factorial(size) * votes, sum(word not in cells for word in value)


def can_differ(known, other):
    """The values that `other` takes where `known` holds, over cells of every telling kind."""
    if known[1] in SETS:
        cells = [*known[2], *other[2], "unseen"]
    else:
        cells = [value + step for value, step in product((known[2], other[2]), (-1e-6, 0, 1e-6))]
    return {holds(other, cell) for cell in (*cells, None) if holds(known, cell)}


def floor(table, labels, rule, earlier=None):
    """`earlier` is None in a set."""
    own, label = rule

    def covers(conditions, row):
        return all(holds(one, row[one[0]]) for one in conditions)

    covered = [
        covers(own, row) and not any(covers(other, row) for other, _ in earlier or ())
        for row in table
    ]
    is_hit = [inside and one == label for inside, one in zip(covered, labels, strict=True)]
    voters = [row for row, hit in zip(table, is_hit, strict=True) if not hit]
    in_the_way = set()
    for other, _ in earlier or ():
        values = [
            (one, can_differ(mine, one)) for one in other for mine in own if mine[0] == one[0]
        ]
        if all(seen != {False} for _, seen in values):
            in_the_way.add(frozenset(other) - {one for one, seen in values if seen == {True}})
    count, spent = len(in_the_way), 0
    total = 1 if earlier is None else math.factorial(count) / (count + 1) / (count + 2)
    for conditions in (set(own), *in_the_way):
        total *= LENGTHS[len(conditions)] * math.factorial(len(conditions))
        for one in conditions:
            is_plain = one in own and one[1] == "in" and len(one[2]) == 1 and not one[3]
            share, aside = weight(one, table if is_plain else voters, table)
            total, spent = total * share, spent + aside
    return least_precision(sum(is_hit) - spent, sum(covered) - spent, total / 21)
