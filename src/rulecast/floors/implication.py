"""What one condition settles about another on the same column, for every possible row."""

from rulecast.rules.conditions import Condition, Equality, Membership, Threshold


def settles(known: Condition, other: Condition) -> bool | None:
    """Whether `other` holds wherever `known` does (True), or nowhere (False); else None."""
    if known == other:
        return True
    for holds in (True, False):
        if (not known.missing or other.missing == holds) and _for_values(known, other, holds):
            return holds
    return None


def _for_values(known: Condition, other: Condition, holds: bool) -> bool:
    if isinstance(known, Threshold) and isinstance(other, Threshold):
        below = known.operator in ("<=", "<")
        if (below == (other.operator in ("<=", "<"))) != holds:
            return False
        return _cut(known) <= _cut(other) if below else _cut(known) >= _cut(other)
    if isinstance(known, Membership | Equality) and isinstance(other, Membership | Equality):
        own, named = _named(known), _named(other)
        if other.negated == holds:
            return named <= own if known.negated else own.isdisjoint(named)
        return not known.negated and own <= named
    return False


def _named(condition: Membership | Equality) -> set[object]:
    return set(condition.categories if isinstance(condition, Membership) else condition.values)


def _cut(condition: Threshold) -> tuple[float, bool]:
    """`<` and `>=` cut just below their value, and the others just above."""
    return condition.value, condition.operator in ("<=", ">")
