"""Rules as text that a person can read and a program can read back.

    text       = {rule} [default] {order}
    order      = "order" name "(" value {"," value} ")"         ranked categories, from the lowest
    rule       = [COUNT "."] "if" ("always" | condition {"and" condition})
                 "then" value ["," ("weight" score | chances)]
    default    = "default" value score {"," value score} [costs]    in a set: every class, in order
               | "otherwise" value ["," chances]                    in a list
    score      = NUMBER ["(" "measured" NUMBER ")"]
    costs      = "costs" value NUMBER {"," value NUMBER}
    chances    = "probability" NUMBER ["(" value NUMBER {"," value NUMBER} ")"]
    condition  = test | "(" test "or" "missing" ")" | name "is" ["not"] "missing"
    test       = name ("<=" | "<" | ">=" | ">") bound
               | bound ("<" | "<=") name ("<=" | "<") bound
               | name "is" ["not"] value
               | name ["not"] "in" "(" value {"," value} ")"
    bound      = NUMBER | "inf" | "-inf" | 2024-01-31 | 2024-01-31T09:30:00[.000000]
               | value                                          of a column of ranked categories
    name       = WORD | STRING
    value      = WORD | STRING | NUMBER | "true" | "false"      NUMBER only as a class

A WORD matches `WORD` and is not among `KEYWORDS`; other text is a JSON STRING. Outside a STRING,
`#` and `|` hide the rest of the line, and a line break is a space. A test without "or missing"
is false on a missing value. Classes that `chances` leaves out share the rest evenly.
"""

import json
import math
import re
from collections.abc import Iterable, Sequence

import numpy as np
from rich.cells import cell_len

from rulecast.printing import printable
from rulecast.rules.conditions import Absence, Condition, Membership, Threshold
from rulecast.rules.figures import Block, counted, figure_blocks, percent, span
from rulecast.rules.model import UNCALIBRATED, Model
from rulecast.rules.rule import Rule
from rulecast.table.schema import Label

WORD = re.compile(r"[^\W\d]\w*(?:[.-]\w+)*")
KEYWORDS = frozenset(
    {"always", "and", "default", "else", "false", "if", "in", "inf", "is", "missing", "nan"}
    | {"not", "null", "or", "otherwise", "then", "true", "weight"}
)
_RULE_WIDTH = 56
_CLASSES_SHOWN = 12
_RIVALS_SHOWN = 4  # The other classes whose probabilities a list's rule prints.


def quote(text: str) -> str:
    """A name or a category: bare if it is one plain word, and a JSON string if not."""
    if WORD.fullmatch(text) and text.lower() not in KEYWORDS:
        return text
    return printable(json.dumps(text, ensure_ascii=False))


def describe_label(label: Label) -> str:
    if isinstance(label, str):
        return quote(label)
    return str(bool(label)).lower() if isinstance(label, bool | np.bool_) else _number(label)


def describe_condition(condition: Condition) -> str:
    """Such as `owner is yes`, `(age <= 35 or missing)` or `income is missing`."""
    name = quote(condition.column.name)
    if isinstance(condition, Absence):
        return f"{name} is missing" if condition.missing else f"{name} is not missing"
    if isinstance(condition, Threshold):
        return _or_missing(f"{name} {condition.operator} {_bound(condition)}", condition.missing)
    if side := _side(condition):
        return _or_missing(f"{name} {side}", condition.missing)
    words = ", ".join(
        map(str if condition.column.kind == "boolean" else quote, condition.categories)
    )
    if len(condition.categories) == 1:
        test = f"{name} is not {words}" if condition.negated else f"{name} is {words}"
    else:
        test = f"{name} not in ({words})" if condition.negated else f"{name} in ({words})"
    return _or_missing(test, condition.missing)


def describe_conditions(conditions: Sequence[Condition]) -> list[str]:
    """A phrase for each condition, with two thresholds on a column as one: `20 < age <= 35`."""
    phrases, waiting = [], list(conditions)
    while waiting:
        first = waiting.pop(0)
        others = [other for other in waiting if isinstance(other, Threshold)]
        if isinstance(first, Threshold) and (
            opposite := [
                other
                for other in others
                if other.column.name == first.column.name and other.operator[0] != first.operator[0]
            ]
        ):
            waiting.remove(opposite[0])
            high, low = sorted((first, opposite[0]), key=lambda part: part.operator)
            above = f"{_bound(low)} {low.operator.replace('>', '<')}"
            test = f"{above} {quote(low.column.name)} {high.operator} {_bound(high)}"
            phrases.append(_or_missing(test, low.missing and high.missing))
        else:
            phrases.append(describe_condition(first))
    return phrases


def describe_rule(rule: Rule) -> str:
    """One line, such as `if 20 < age <= 35 and owner is no then bad, weight 0.8`."""
    return " ".join(_clauses(rule))


def describe_default(model: Model) -> str:
    """What a model starts from, or says of the rows that no rule covers."""
    if model.kind == "list":
        label = model.decisions[-1]
        chances = describe_chances(model, label, model.default, len(model.classes))
        return f"otherwise {describe_label(label)}{chances}"
    measured = model.measured_default or [None] * len(model.classes)
    default = f"default {_by_class(model.classes, map(_score, model.default, measured))}"
    if not model.costs:
        return default
    return f"{default}\ncosts {_by_class(model.classes, map(_number, model.costs))}"


def describe_chances(
    model: Model, label: Label, shares: Sequence[float] | None, rivals: int | None = None
) -> str:
    """Such as `, probability 0.7 (b 0.2, c 0.1)`. Nothing, where a list states no probability."""
    if shares is None or (own := shares[model.classes.index(label)]) == 1:
        return ""
    if rivals is None:
        rivals = _RIVALS_SHOWN if len(shares) > 2 else 0
    others = [code for code, one in enumerate(model.classes) if one != label]
    shown = sorted(sorted(others, key=lambda code: -shares[code])[:rivals])
    rest = _by_class([model.classes[code] for code in shown], [_share(shares[at]) for at in shown])
    return f", probability {_share(own)}{f' ({rest})' if rest else ''}"


def describe_model(model: Model) -> str:
    """A whole model, with its figures. All but the rules and the default are comments."""
    table = _table(model.rules, figure_blocks(model.rules, model.correction), model)
    below = [*model_legend(model), *model.notes]
    return _paragraphs(
        _comments(summary(model)),
        [*table, describe_default(model), *orders(model.rules)],
        _comments(below),
    )


def describe_rules(
    rules: Sequence[Rule], notes: Sequence[str] = (), correction: str = "resample"
) -> str:
    """Rules that each stand alone, as `find_rules` gives them."""
    table = _table(rules, figure_blocks(rules, correction))
    below = [*legend(rules, correction), *notes]
    return _paragraphs(_comments(rules_summary(rules)), [*table, *orders(rules)], _comments(below))


def orders(rules: Sequence[Rule]) -> list[str]:
    """A line for each ranked column of the rules, without which `grade >= C` could not be read."""
    parts = (part for rule in rules for part in rule.conditions if part.column.ranked)
    ranked = {part.column.name: part.column.categories for part in parts}
    return [f"order {quote(name)} ({', '.join(map(quote, ranked[name]))})" for name in ranked]


def describe_path(model: Model) -> str:
    """The smaller models of the same fit: size against accuracy."""
    kind = "training" if model.correction == "none" else "forecast"
    lines = [f"rules  conditions  {kind} accuracy    90% interval"]
    for step in model.path:
        figures = " " * 35
        if step.forecast:
            interval = span(step.forecast.interval)
            figures = f"{percent(step.forecast.accuracy):>19}{interval:>16}"
        mark = "  <- this model" if step.rules == len(model.rules) else ""
        lines.append(f"{step.rules:>5}{step.conditions:>12}{figures}{mark}".rstrip())
    return "\n".join(lines)


def summary(model: Model) -> list[str]:
    """The sentences above a model's rules."""
    target = "" if model.target is None else f" for {quote(model.target)}"
    conditions = sum(len(rule.conditions) for rule in model.rules)
    size = f"{_count(len(model.rules), 'rule')}, {_count(conditions, 'condition')}"
    source = f", from {_count(model.rows, 'row')}" if model.rows else ""
    lines = [f"Rule {model.kind}{target}: {size}{source}"]
    if model.rows:
        lines.append(_base_rates(dict(zip(model.classes, model.base_rates, strict=True))))
    if model.forecast:
        what = "Forecast accuracy on new rows"
        if model.correction == "none":
            what = "Training accuracy, uncorrected"
        interval = span(model.forecast.interval)
        lines.append(f"{what}: {percent(model.forecast.accuracy)} (90% interval {interval})")
    return lines


def rules_summary(rules: Sequence[Rule]) -> list[str]:
    """The sentences above rules that belong to no model."""
    rates = {rule.label: rule.base_rate for rule in rules if rule.base_rate is not None}
    return [_count(len(rules), "rule").capitalize(), *([_base_rates(rates)] if rates else [])]


def model_legend(model: Model) -> list[str]:
    """The sentences below a model that say how to read it."""
    caution = [] if model.calibrated else [UNCALIBRATED]
    return [*how_it_decides(model), *legend(model.rules, model.correction), *caution]


def how_it_decides(model: Model) -> list[str]:
    if model.kind == "list":
        order = "The first rule that holds decides. Its figures are for the rows that reach it."
        return [order] if model.rules else []
    lines = []
    if model.rules:
        wins = "." if model.costs else "; the highest wins."
        lines.append(f"A class scores its default plus the weights of its rules that hold{wins}")
    if model.costs:
        lines.append("The highest score plus log cost wins. Costs change no probability.")
    if model.measured_default:
        lines.append("The weights as written decide. The measured ones give the probabilities.")
    if any(rule.train and rule.train.precision < (rule.base_rate or 0) for rule in model.rules):
        lines.append("A rule below its base rate offsets other rules: do not use it alone.")
    return lines


def legend(rules: Sequence[Rule], correction: str) -> list[str]:
    """The sentences below the rules that say how to read them."""
    if not rules:
        return []
    lines = ['A comparison is false on a missing value unless it says "or missing".']
    if any(rule.forecast for rule in rules):
        if correction == "none":
            lines.append(
                "No forecast was made: these uncorrected training figures flatter the rules."
            )
        elif correction != "resample":
            lines.append(f"The forecasts use the correction {json.dumps(correction)}.")
    if any(rule.p_value is not None for rule in rules):
        lines.append("Lift is precision over the base rate. The p-value allows for the search.")
    return lines


def _base_rates(rates: dict[Label, float]) -> str:
    shown = list(rates)
    if len(shown) > _CLASSES_SHOWN:
        shown = sorted(shown, key=lambda label: -rates[label])[:_CLASSES_SHOWN]
    text = ", ".join(f"{describe_label(label)} {percent(rates[label])}" for label in shown)
    rest = f", and {len(rates) - len(shown)} more" if len(rates) > len(shown) else ""
    return f"Base rate{'s' * (len(rates) > 1)}: {text}{rest}"


def _count(number: int, noun: str) -> str:
    return counted(number, noun) if number else f"no {noun}s"


def _number(value: float) -> str:
    """The fewest digits that read back as the same number."""
    if isinstance(value, int | np.integer):
        return str(int(value))
    return repr(float(value) + 0.0).removesuffix(".0")


def _share(share: float) -> str:
    """Four decimals, or as many as give three digits of a rare outcome's chance."""
    rarer = min(share, 1 - share)
    return _number(round(share, max(4, 2 - math.floor(math.log10(rarer))) if rarer > 0 else 0))


def _score(written: float, measured: float | None) -> str:
    return _number(written) + ("" if measured is None else f" (measured {_number(measured)})")


def _by_class(classes: Iterable[Label], numbers: Iterable[str]) -> str:
    pairs = zip(classes, numbers, strict=True)
    return ", ".join(f"{describe_label(label)} {number}" for label, number in pairs)


def _bound(condition: Threshold) -> str:
    if condition.column.kind == "date":
        return str(np.datetime64(int(condition.value), "D"))
    if condition.column.kind == "datetime":
        return str(np.datetime64(int(condition.value), "us")).removesuffix(".000000")
    return _number(condition.value)


def _side(condition: Membership) -> str | None:
    """Such as `>= C`, where these are all of a ranked column's categories from one to an end."""
    own, every = condition.categories, condition.column.categories
    if not condition.column.ranked or condition.negated or len(own) < 2:
        return None
    if own == every[-len(own) :]:
        return f">= {quote(own[0])}"
    return f"<= {quote(own[-1])}" if own == every[: len(own)] else None


def _or_missing(test: str, missing: bool) -> str:
    return f"({test} or missing)" if missing else test


def _clauses(rule: Rule) -> list[str]:
    first, *rest = describe_conditions(rule.conditions) or ["always"]
    weight = "" if rule.weight is None else f", weight {_score(rule.weight, rule.measured_weight)}"
    then = f"then {describe_label(rule.label)}{weight}"
    return [f"if {first}", *(f"and {phrase}" for phrase in rest), then]


def _wrapped(rule: Rule, number: str, model: Model | None) -> list[str]:
    first, *rest = _clauses(rule)
    if model and (chances := describe_chances(model, rule.label, rule.probabilities)):
        own, bracket, rivals = chances.partition(" (")
        rest[-1] += own
        rest += [f"({rivals}"] if bracket else []
    lines = [f"{number} {first}"]
    for clause in rest:
        if cell_len(f"{lines[-1]} {clause}") <= _RULE_WIDTH:
            lines[-1] += f" {clause}"
        else:
            lines.append(f"{' ' * len(number)} {clause}")
    return lines


def _table(rules: Sequence[Rule], blocks: Sequence[Block], model: Model | None = None) -> list[str]:
    """Each rule on a few lines, with its figures beside the first."""
    digits = len(str(len(rules)))
    wrapped = [_wrapped(rule, f"{place:>{digits}}.", model) for place, rule in enumerate(rules, 1)]
    if not blocks:
        return [line for lines in wrapped for line in lines]
    beside = ["".join(parts) for parts in zip(*map(_block_lines, blocks), strict=True)]
    width = min(_RULE_WIDTH, max(cell_len(line) for lines in wrapped for line in lines))
    table = []
    for lines, figures in zip([[""], [""], *wrapped], beside, strict=True):
        # A line too long for the column leaves the figures to one that fits.
        fitting = next((at for at, line in enumerate(lines) if cell_len(line) <= width), 0)
        lines[fitting] += " " * (width - cell_len(lines[fitting])) + figures.rstrip()
        table += lines
    return table


def _block_lines(block: Block) -> list[str]:
    columns = [[heading, *cells] for heading, cells in block.columns.items()]
    aligned = [[cell.rjust(max(map(len, column))) for cell in column] for column in columns]
    lines = ["  ".join(row) for row in zip(*aligned, strict=True)]
    width = max(len(block.title), len(lines[0]))
    return [f" | {line:<{width}}" for line in (block.title, *lines)]


def _comments(sentences: Sequence[str]) -> list[str]:
    return [f"# {line}" for text in sentences for line in printable(text).split("\n")]


def _paragraphs(*paragraphs: Sequence[str]) -> str:
    return "\n\n".join("\n".join(lines) for lines in paragraphs if lines)
