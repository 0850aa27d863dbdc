"""Arithmetic on columns, written so that it reads back as it was."""

from collections.abc import Callable

from rulecast.display.names import quote
from rulecast.display.numbers import exact
from rulecast.table.arithmetic import SUMS
from rulecast.table.schema import Column, Formula, Operand


def describe_formula(operand: Operand, name: Callable[[str], str] = quote) -> str:
    """With the fewest brackets that keep the order of the steps, on which rounding depends."""
    if not isinstance(operand, Formula):
        return name(operand.name) if isinstance(operand, Column) else exact(operand)
    left, right = (describe_formula(side, name) for side in (operand.left, operand.right))
    left = f"({left})" if _binding(operand.left) < _binding(operand) else left
    right = f"({right})" if _binding(operand.right) <= _binding(operand) else right
    return f"{left} {operand.sign} {right}"


def _binding(operand: Operand) -> int:
    return int(operand.sign not in SUMS) if isinstance(operand, Formula) else 2


def bare_formula(column: Column) -> Formula | None:
    """The formula of a column that was written out in a rule, and so has no name of its own."""
    bare = column.formula and column.name == describe_formula(column.formula)
    return column.formula if bare else None


def describe_column(column: Column) -> str:
    return column.name if bare_formula(column) else quote(column.name)
