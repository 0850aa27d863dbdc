"""Long lists of categories, which rules call by name, and which are printed once, below them."""

from collections.abc import Sequence
from dataclasses import replace

from rulecast.display.names import quote
from rulecast.display.numbers import counted
from rulecast.rules.conditions import Condition, Membership, size_of
from rulecast.rules.rule import AnyRule

LINE_WIDTH = 96


def with_names(rules: Sequence[tuple[Condition, ...]]) -> list[tuple[Condition, ...]]:
    """Name each list that counts as several conditions: `postcode_1`, `postcode_2` and so on."""
    by_column: dict[str, dict[tuple[str, ...], str]] = {}

    def named(part: Condition) -> Condition:
        if not isinstance(part, Membership) or part.size == 1:
            return part
        names = by_column.setdefault(part.column.name, {})
        name = names.setdefault(part.categories, f"{part.column.name}_{len(names) + 1}")
        return replace(part, name=name)

    return [tuple(map(named, conditions)) for conditions in rules]


def named_lists(rules: Sequence[AnyRule]) -> list[tuple[str, tuple[str, ...]]]:
    """Each list's name and categories, in order of first use."""
    parts = (part for rule in rules for part in rule.conditions if isinstance(part, Membership))
    return list(dict.fromkeys((part.name, part.categories) for part in parts if part.name))


def describe_list(categories: Sequence[str]) -> str:
    """Such as `200 categories, counted as 50 conditions`."""
    size = counted(size_of(len(categories)), "condition")
    return f"{len(categories):,} categor{'y' if len(categories) == 1 else 'ies'}, counted as {size}"


def list_lines(rules: Sequence[AnyRule]) -> list[str]:
    """The lists, as the rules' text defines them."""
    lines = []
    for name, categories in named_lists(rules):
        lines += [f"list {quote(name)} (  # {describe_list(categories)}", " "]
        for word in map(quote, categories):
            if len(lines[-1]) + len(word) > LINE_WIDTH:
                lines.append(" ")
            lines[-1] += f" {word},"
        lines[-1] = lines[-1].removesuffix(",") + ")"
    return lines
