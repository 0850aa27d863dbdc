"""The figures that stand beside rules, and the sentences that say how to read them."""

import json
import math
from collections.abc import Mapping, Sequence

from rulecast.display.formulas import bare_formula, describe_formula
from rulecast.display.names import by_class, quote
from rulecast.display.numbers import WIDE, counted, percent, percent_down
from rulecast.display.sheet import SheetBlock, filled
from rulecast.rules.inputs import derived_in, inputs_of
from rulecast.rules.intervals import REACH
from rulecast.rules.lists import list_lines
from rulecast.rules.rule import AnyRule
from rulecast.table.schema import Label

_CLASSES_SHOWN = 12
_FLOOR = "With 95% confidence, all the rules are at least as precise on new rows as their floors."
_NOT_FITTED = "The rule was written or edited by hand, or comes from a format 1 file."


def figure_blocks(rules: Sequence[AnyRule], correction: str) -> list[SheetBlock]:
    """The figures that at least one of the rules has."""
    if not rules:
        return []
    figure = rules[0].figure
    training = {
        figure: [one.shown(one.train.value) if one.train else "" for one in rules],
        "coverage": [_coverage(one, one.train.coverage) if one.train else "" for one in rules],
    }
    forecast = {
        figure: [one.shown(one.forecast.value) if one.forecast else "" for one in rules],
        "90% interval": [one.span(one.forecast.interval) if one.forecast else "" for one in rules],
        "coverage": [
            _coverage(one, one.forecast.coverage) if one.forecast else "" for one in rules
        ],
    }
    if all(rule.stands_alone for rule in rules):
        forecast["lift"] = list(map(_lift, rules))
    chance = {"p-value": ["" if rule.p_value is None else f"{rule.p_value:.2g}" for rule in rules]}
    blocks = [
        SheetBlock("training", training),
        SheetBlock("forecast", forecast),
        SheetBlock("", chance),
    ]
    theory = [
        "" if one.theory_precision is None else percent(one.theory_precision) for one in rules
    ]
    blocks.insert(2, SheetBlock("theory", {figure: theory}))
    if correction == "none":
        blocks[:2] = [SheetBlock("training, uncorrected", forecast | training)]
    return filled([SheetBlock("", {"importance": importances(rules)}), *blocks])


def importances(rules: Sequence[AnyRule]) -> list[str]:
    shares = (rule.importance for rule in rules)
    return ["" if one is None else "<1%" if 0 < one < 0.005 else f"{one:.0%}" for one in shares]


def _coverage(rule: AnyRule, share: float) -> str:
    if not (rule.train and rule.train.rows):
        return percent(share)
    seen = rule.train.coverage
    return percent(share, 2 * REACH * seen * math.sqrt(max(1 - seen, 0) / rule.train.rows))


def _lift(rule: AnyRule) -> str:
    if rule.lift is None or not rule.base:
        return ""
    return f"{rule.lift:.{2 if rule.doubt / abs(rule.base) < 10 * WIDE else 1}f}"


def floor_blocks(rules: Sequence[AnyRule]) -> list[SheetBlock]:
    floors = [rule.guaranteed_precision for rule in rules]
    cells = ["" if one is None else percent_down(one) for one in floors]
    return filled([SheetBlock("proven", {"floor": cells})])


def floor_legend(rules: Sequence[AnyRule]) -> list[str]:
    """What the floors mean, and why any rule has none."""
    lacking: dict[str, list[str]] = {}
    for number, rule in enumerate(rules, 1):
        if rule.guaranteed_precision is None:
            lacking.setdefault(rule.why_no_floor or _NOT_FITTED, []).append(str(number))
    lines = [_FLOOR] if any(rule.guaranteed_precision is not None for rule in rules) else []
    for why, numbers in lacking.items():
        which = f" for rule{'s' * (len(numbers) > 1)} {', '.join(numbers)}"
        lines.append(f"There is no proven floor{which * (len(numbers) < len(rules))}. {why}")
    return lines


def legend(rules: Sequence[AnyRule], correction: str) -> list[str]:
    """The sentences below the rules."""
    if not rules:
        return []
    lines = ['A comparison is false on a missing value unless it says "or missing".']
    if any(part.column.formula for rule in rules for part in rule.conditions):
        lines.append("A formula is missing where one of its columns is, or where it divides by 0.")
    if any(rule.forecast for rule in rules):
        if correction == "none":
            lines.append(
                "No forecast was made: these uncorrected training figures flatter the rules."
            )
        elif any(rule.theory_precision is not None for rule in rules):
            lines.append(
                f"The correction {json.dumps(correction)} chose the rules, and gives the precision"
                " under theory. That is no bound: go by the forecast."
            )
        elif correction != "resample":
            lines.append(f"The forecasts use the correction {json.dumps(correction)}.")
    if rules[0].importance is not None:
        lines.append("Importance is a rule's share of how far all the rules move the score.")
    if any(rule.p_value is not None for rule in rules):
        lift = f"Lift is {rules[0].figure} over the {rules[0].base_name}."
        lines.append(f"{lift} The p-value allows for the search.")
    return lines


def column_lines(rules: Sequence[AnyRule]) -> list[str]:
    """The formulas, orders, lists and codes for a missing value on which rules rest."""
    columns = inputs_of(part for rule in rules for part in rule.conditions)
    listings = [
        f"{word} {quote(name)} ({', '.join(map(quote, values))})"
        for name, column in columns.items()
        for word, values in (
            ("order", column.categories * column.ranked),
            ("missing", column.notation.missing),
        )
        if values
    ]
    return [*formulas(rules), *listings, *list_lines(rules)]


def formulas(rules: Sequence[AnyRule]) -> list[str]:
    """A line for each derived column that has a name."""
    return [
        f"let {quote(name)} = {describe_formula(column.formula)}"
        for name, column in derived_in(part for rule in rules for part in rule.conditions).items()
        if column.formula and not bare_formula(column)
    ]


def base_rates(rates: Mapping[Label, float]) -> str:
    shown = list(rates)
    if len(shown) > _CLASSES_SHOWN:
        shown = sorted(shown, key=lambda label: -rates[label])[:_CLASSES_SHOWN]
    text = by_class(shown, (percent(rates[label]) for label in shown))
    rest = f", and {len(rates) - len(shown)} more" if len(rates) > len(shown) else ""
    return f"Base rate{'s' * (len(rates) > 1)}: {text}{rest}"


def count_of(number: int, noun: str) -> str:
    return counted(number, noun) if number else f"no {noun}s"
