"""Seeded rule books full of arithmetic, on cells that are hard on it, and their right answers."""

import datetime as dt
import math
import operator
import random

import pyarrow as pa

from rulecast.parse.reader import read_rules
from tests.books import naive

DAYS = [dt.date(1950, 1, 1), dt.date(2024, 2, 28), dt.date(2024, 3, 31)]
POOLS = {
    "a": (pa.float64(), [0.1, 0.2, 0.3, -2.5, 0.0, -0.0, 1e99, 1e300, 1e-99, 1e-300, math.nan]),
    "net pay": (pa.float32(), [0.1, 0.5, 3.0, 0.0]),
    "n": (pa.int64(), [0, 1, 2, 7, -3, 2**62, 2**53 + 1]),
    "m": (pa.int64(), [0, 2, 7, 2**31 - 1]),
    "ok": (pa.bool_(), [False, True]),
    "opened": (pa.date32(), DAYS),
    "closed": (pa.date32(), DAYS),
}
TESTS = {"<": operator.lt, ">=": operator.ge, "=": operator.eq, "<>": operator.ne}


def table(seed, rows=120):
    draw = random.Random(seed)
    cells = {
        name: pa.array(draw.choices([*pool * 3, None], k=rows), kind)
        for name, (kind, pool) in POOLS.items()
    }
    return pa.table({**cells, "id": range(rows)})


def formula(draw, depth):
    if not depth:
        return draw.choice(["a", "a", "net pay", "n", "n", "m", "ok", ("-", "closed", "opened")])
    other = draw.choice([2, -0.1, 1e99, formula(draw, 0), formula(draw, depth - 1)])
    return (draw.choice("+-*/"), *draw.sample([formula(draw, depth - 1), other], 2))


def book(seed, rules=10):
    """A set, a table, and each row's flags. Each bound is a value that a row has, to the bit."""
    draw, rows, lines, flags = random.Random(seed), table(seed), [], []
    while len(lines) < rules:
        own, sign = formula(draw, draw.randint(1, 3)), draw.choice(list(TESTS))
        values = [naive.value(own, row) for row in rows.to_pylist()]
        if (bound := draw.choice(values)) is None:
            lines.append(f"{naive.text(own)} is missing")
            flags.append([value is None for value in values])
        else:
            lines.append(f"{naive.text(own)} {sign} {bound!r}")
            flags.append([value is not None and TESTS[sign](value, bound) for value in values])
    lines += [f"n in (7, {2**53})", "opened <> 2024-02-28"]
    flags.append([cell == 7 for cell in rows["n"].to_pylist()])
    flags.append([cell not in (None, DAYS[1]) for cell in rows["opened"].to_pylist()])
    text = "".join(f"if {line} then bad, weight 1\n" for line in lines) + "default bad 0, good 4"
    return read_rules(text, rows), rows, [list(row) for row in zip(*flags, strict=True)]
