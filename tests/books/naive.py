"""Arithmetic on one row, in plain Python. A formula is a name, a number or (sign, left, right)."""

import datetime as dt
import operator

SIGNS = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv}


def bounded(number):
    if number is None or not abs(number) <= 1e100:
        return None
    return 0.0 if abs(number) < 1e-100 else number


def value(formula, row):
    if isinstance(formula, str):
        cell = row[formula]
        cell = (cell - dt.date(1970, 1, 1)).days if isinstance(cell, dt.date) else cell
        return bounded(None if cell is None else float(cell))
    if not isinstance(formula, tuple):
        return float(formula)
    sign, left, right = formula[0], value(formula[1], row), value(formula[2], row)
    if left is None or right is None or (sign == "/" and right == 0):
        return None
    result = SIGNS[sign](left, right)
    return result if sign in "+-" else bounded(result)


def text(formula):
    if isinstance(formula, tuple):
        return f"({text(formula[1])} {formula[0]} {text(formula[2])})"
    return f'"{formula}"' if isinstance(formula, str) else repr(formula)
