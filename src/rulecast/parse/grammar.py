"""Reads rules as they are printed.

    text       = {let} {rule} [default] {let | order | codes | list}
    let        = "let" name "=" formula
    list       = "list" name "(" value {"," value} ")"              for rules to call by name
    codes      = "missing" name "(" STRING {"," STRING} ")"         codes for a missing value
    order      = "order" name "(" value {"," value} ")"             ranked categories, lowest first
    rule       = [COUNT "."] "if" ("always" | condition {"and" condition})
                 "then" (value ["," ("weight" score | chances)] | points)
    default    = "default" ["score:"] each(score) [costs]            in a set: every class, in order
               | "default" NUMBER                                   for a number; a rule's value is
                                                                    then the amount that it adds
               | "otherwise" value ["," chances]                    in a list
               | "predict" value "from" points "," "otherwise" value {band}    on a scorecard
    points     = NUMBER ("point" | "points")
    band       = "total" WHOLE ["to" WHOLE | "or more" | "or less"] ":" "risk" NUMBER "%"
    score      = NUMBER ["(" "measured" NUMBER ")"]
    costs      = "costs" each(NUMBER)
    chances    = "probability" NUMBER ["(" each(NUMBER) ")"]
    each(x)    = (x "for class" value | value x) {"," each(x)}
    condition  = test | "(" test "or" "missing" ")" | formula "is" ["not"] "missing"
    test       = side ("<=" | "<" | ">=" | ">" | "=" | "<>" | "!=") side
               | side ("<" | "<=") side ("<=" | "<") side
               | formula "is" ["not"] value
               | formula ["not"] "in" ("(" value {"," value} ")" | name)
    side       = formula | bound
    formula    = names and NUMBERs, joined by + - * / and brackets
    bound      = NUMBER | "inf" | "-inf" | 2024-01-31 | 2024-01-31T09:30:00[.000000]
               | value                                          of a column of ranked categories
    name       = WORD | STRING
    value      = WORD | STRING | NUMBER | "true" | "false"      NUMBER only as a class

A WORD matches `names.WORD` and is no keyword; other text is a JSON STRING. Outside a STRING,
`#` and `|` hide the rest of the line, and a line break is a space. A test without "or missing"
is false on a missing value. Classes that `chances` leaves out share the rest evenly. A WORD may
hold a hyphen, so a minus between two names needs a space.
"""

import datetime as dt
import json
import re
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any

from lark import Lark, Token, Tree, UnexpectedInput

from rulecast.display.names import WORD, quote
from rulecast.errors import InputError
from rulecast.parse.drafts import (
    Chances,
    Definition,
    Draft,
    DraftBand,
    DraftCondition,
    DraftRule,
    Listing,
    Place,
    Score,
)
from rulecast.parse.formulas import (
    Side,
    arithmetic,
    comparison,
    negative,
    sides_compared,
    unmatched,
)
from rulecast.table.arithmetic import MAX_OPERANDS
from rulecast.table.schema import Column
from rulecast.table.words import number_in

_BAND = (
    r"total\s+([+-]?\d{1,9})(?:\s+to\s+([+-]?\d{1,9})|\s+or\s+(more|less))?\s*:"
    r"\s*risk\s+(\d+(?:\.\d+)?(?:e-\d+)?)\s*%"
)
_GRAMMAR = rf"""
start: let* ((rule | item)+ _last? | _last) (let | order | codes | list)*
_last: default costs? | otherwise | origin | card
let: LET _name EQUAL sum
codes: "missing"i _name "(" _cell ("," _cell)* ")"
list: LIST _name "(" _cell ("," _cell)* ")"
order: ORDER _name "(" _cell ("," _cell)* ")"
rule: (NUMBER ".")? "if"i conditions "then"i _value ["," ("weight"i score | chances)]
item: (NUMBER ".")? "if"i conditions "then"i POINTS
card: PREDICT _value FROM POINTS "," "otherwise"i _value BAND*
conditions: "always"i | _condition ("and"i _condition)*
default: "default"i _SCORE? scored ("," scored)*
scored: _value score | score _FOR_CLASS _value -> scored_for
origin: "default"i NUMBER
costs: COSTS _by_class
otherwise: "otherwise"i _value ["," chances]
score: NUMBER ["(" MEASURED NUMBER ")"]
chances: PROBABILITY NUMBER ("(" _by_class ")")?
_by_class: numbered ("," numbered)*
numbered: _value NUMBER | NUMBER _FOR_CLASS _value -> numbered_for
_condition: _test | or_missing | missing
or_missing: "(" _test "or"i "missing"i ")"
missing: sum "is"i [NOT] "missing"i
_test: threshold | interval | membership | listed
threshold: sum (BELOW | ABOVE | EQUAL | UNEQUAL) sum
interval: sum BELOW sum BELOW sum
membership: sum "is"i [NOT] _cell | sum [NOT] "in"i "(" _cell ("," _cell)* ")"
listed: sum [NOT] "in"i _name
?sum: product | sum SIGN product -> operation
?product: factor | product TIMES factor -> operation
?factor: _cell | "(" sum ")" | SIGN factor -> signed
_name: WORD | STRING | COSTS | FROM | LET | LIST | MEASURED | ORDER | PREDICT | PROBABILITY
_value: _name | NUMBER | TRUE | FALSE
_cell: _value | MOMENT | INF

_SCORE.2: "score:"i
_FOR_CLASS.2: /for\s+class\b/i
BAND.2: /{_BAND}/i
POINTS.2: /[+-]?[0-9]+(\.[0-9]+)?\s+points?\b/i
COSTS: "costs"i
FROM: "from"i
PREDICT: "predict"i
LET: "let"i
LIST: "list"i
MEASURED: "measured"i
ORDER: "order"i
PROBABILITY: "probability"i
NOT: "not"i
TRUE: "true"i
FALSE: "false"i
INF: "inf"i
SIGN.-1: /[+-]/
TIMES: /[*\/]/
EQUAL: /==?/
UNEQUAL.2: /<>|!=/
BELOW: /<=?/
ABOVE: />=?/
MOMENT.2: /\d{{4}}-\d\d-\d\d(T\d\d:\d\d(:\d\d(\.\d{{1,6}})?)?)?(?![\w.:+-])/
NUMBER: /([+-]?([0-9]+(\.[0-9]+)?|\.[0-9]+)([eE][+-]?[0-9]+)?|[+-]inf)(?!\w|\.\d)/
WORD: /{WORD.pattern}/
STRING: /"(?:[^"\\\n]|\\.)*"/
%ignore /\s+/
%ignore /[#|][^\n]*/
"""
_OPENING = re.compile(
    r"(?:\s|[#|][^\n]*+|let\s[^\n]*+)*+"
    r"(?:(?:\d+\s*\.\s*)?if\s|(?:default|otherwise|predict)\s++(?![<>=!*/]|[+-]\s|(?:is|in|not)\b))",
    re.IGNORECASE,
)
_EXPECTED = {
    "$END": "the end",
    "ABOVE": "'>'",
    "BAND": "a line such as 'total 2: risk 5%'",
    "BELOW": "'<='",
    "COMMA": "','",
    "DOT": "'.'",
    "EQUAL": "'='",
    "UNEQUAL": "'<>'",
    "LPAR": "'('",
    "MOMENT": "a date",
    "NUMBER": "a number",
    "POINTS": "points, as in '2 points'",
    "RPAR": "')'",
    "STRING": '"text in quotes"',
    "WORD": "a word",
    "_FOR_CLASS": "'for class'",
    "_SCORE": "'score:'",
}
_SOFT_KEYWORDS = {"COSTS", "FROM", "LET", "LIST", "MEASURED", "ORDER", "PREDICT", "PROBABILITY"}
_NAMES = {"WORD", "STRING", *_SOFT_KEYWORDS}
_OPERATORS = {"=": "in", "==": "in", "<>": "not in", "!=": "not in"}

Lists = dict[str, tuple[Any, ...]]


def is_printed(text: str) -> bool:
    """Whether a text opens as printed rules do, rather than as SQL."""
    return _OPENING.match(text) is not None


def read_printed(text: str) -> Draft:
    try:
        tree = _parser().parse(text, "start")
    except UnexpectedInput as error:
        raise _explained(error, text) from None
    draft = Draft()
    lists = _lists(tree)
    for part in tree.children:
        if part.data == "list":
            continue
        if part.data == "let":
            _, name, _, formula = part.children
            draft.definitions.append(Definition(_place(name), _value(name), _side(formula)))
            continue
        if part.data in ("order", "codes"):
            name, *words = part.children[part.data == "order" :]
            listing = Listing(_place(name), _value(name), tuple(map(_value, words)))
            (draft.orders if part.data == "order" else draft.codes).append(listing)
            continue
        draft.end = Place(part.meta.line)
        if part.data == "rule":
            *_, conditions, label, answer = part.children
            tests = _tests(conditions, lists)
            weight = _score(answer) if answer and answer.data == "score" else None
            chances = None if weight else _chances(answer)
            draft.rules.append(DraftRule(draft.end, [tests], _value(label), weight, chances))
        elif part.data == "item":
            *_, conditions, points = part.children
            tests = _tests(conditions, lists)
            draft.rules.append(DraftRule(draft.end, [tests], points=float(points.split()[0])))
        elif part.data == "card":
            _, label, _, points, other, *bands = part.children
            draft.cut_off = _value(label), _value(other), float(points.split()[0])
            draft.bands = list(map(_band, bands))
        elif part.data == "default":
            draft.default = _by_class(part.children, _score)
        elif part.data == "origin":
            draft.origin = float(part.children[0])
        elif part.data == "costs":
            draft.costs = _by_class(part.children[1:], float)
        else:
            draft.otherwise, draft.chances = _value(part.children[0]), _chances(part.children[1])
    return draft


def _tests(conditions: Any, lists: Lists) -> tuple[DraftCondition, ...]:
    return tuple(test for one in conditions.children for test in _comparisons(one, lists))


def _band(token: Token) -> DraftBand:
    ((first, last, side, percent),) = re.findall(_BAND, token, re.IGNORECASE)
    end = None if side.lower() == "more" else int(last or first)
    return DraftBand(_place(token), int(first), end, float(percent))


def _lists(tree: Any) -> Lists:
    lists: Lists = {}
    for _, name, *words in (part.children for part in tree.children if part.data == "list"):
        if _value(name) in lists:
            raise _place(name).error(f"there is a list {_value(name)!r} already")
        lists[_value(name)] = tuple(map(_value, words))
    return lists


def read_formula(text: str) -> Side:
    """Arithmetic alone."""
    try:
        tree = _parser().parse(text, "sum")
    except UnexpectedInput:
        raise InputError(
            f"cannot read {text[:60]!r}: join columns and numbers by +, -, *, / and brackets, and"
            " put a name that is not one plain word in double quotes"
        ) from None
    return _side(tree)


class _Signs:
    """In arithmetic, the sign of a number that follows an operand is an operator: `a -1`."""

    always_accept = ()

    def process(self, tokens: Iterator[Token]) -> Iterator[Token]:
        arithmetic = after_operand = False
        for token in tokens:
            if arithmetic and after_operand and token.type == "NUMBER" and token[0] in "+-":
                yield token.update("SIGN", token[0])
                token = token.update(value=token[1:])
            arithmetic |= token.type in ("IF", "EQUAL")
            arithmetic &= token.type not in ("THEN", "DEFAULT", "OTHERWISE")
            after_operand = token.type in (*_NAMES, "NUMBER", "RPAR")
            yield token


def _by_class(parts: list[Any], read: Callable[[Any], Any]) -> list[tuple[Any, Any]]:
    pairs = (part.children[:: -1 if part.data.endswith("_for") else 1] for part in parts)
    return [(_value(label), read(number)) for label, number in pairs]


def _score(tree: Any) -> Score:
    written, *_, measured = tree.children
    return Score(float(written), None if measured is None else float(measured))


def _chances(tree: Any) -> Chances | None:
    return tree and Chances(float(tree.children[1]), _by_class(tree.children[2:], float))


@cache
def _parser() -> Any:
    options: dict[str, Any] = {"start": ["start", "sum"], "postlex": _Signs()}
    return Lark(_GRAMMAR, parser="lalr", lexer="basic", propagate_positions=True, **options)


def _explained(error: Any, text: str) -> Exception:
    place = Place(error.line, error.column)
    if not hasattr(error, "token"):
        word = text[error.pos_in_stream :].split(maxsplit=1)[0][:40]
        return place.error(f"cannot read {word!r}; put a name or a category in double quotes")
    found = "the end" if error.token.type == "$END" else repr(str(error.token)[:40])
    # These are keywords in one place alone, so that they remain plain words everywhere else.
    names = error.accepts - (_SOFT_KEYWORDS if "WORD" in error.accepts else set())
    names -= {"SIGN", "TIMES"}  # Arithmetic could go on after most things, and is seldom meant.
    expected = sorted(_EXPECTED.get(name, repr(name.lower())) for name in names)
    return place.error(f"expected {' or '.join(expected)}, found {found}")


def _comparisons(tree: Tree[Any], lists: Lists) -> list[DraftCondition]:
    parts: list[Any] = tree.children
    if tree.data == "or_missing":
        return [test._replace(or_missing=True) for test in _comparisons(parts[0], lists)]
    subject = parts[2 if tree.data == "interval" else 0]
    place, left = _place(subject), _side(subject)

    def test(sign: str, other: Any) -> DraftCondition:
        operator: Any = _OPERATORS.get(sign, sign[:])  # A plain string, not a token.
        right = _side(other)
        if isinstance(right, Column) and isinstance(left, Column):
            return comparison(place, left, operator, right.name)._replace(doubtful=True)
        return sides_compared(place, left, operator, right)

    match tree.data:
        case "missing":
            return [comparison(place, left, "not missing" if parts[1] else "missing")]
        case "membership":
            return [
                comparison(place, left, "not in" if parts[1] else "in", *map(_value, parts[2:]))
            ]
        case "listed":
            if (name := _value(parts[2])) not in lists:
                raise _place(parts[2]).error(
                    f"there is no list {name!r}: add a last line such as"
                    f" `list {quote(name)} (a, b)`, or put the values in brackets"
                )
            listed = comparison(place, left, "not in" if parts[1] else "in", *lists[name])
            return [listed._replace(list_name=name)]
        case "threshold":
            return [test(parts[1], parts[2])]
    return [test(parts[1].replace("<", ">"), parts[0]), test(parts[3], parts[4])]


def _side(part: Any, depth: int = 0) -> Side:
    if isinstance(part, Token):
        return unmatched(_value(part)) if part.type in _NAMES else _value(part)
    place = _place(part)
    if depth > MAX_OPERANDS:
        raise place.error(f"the formula is past the limit of {MAX_OPERANDS} columns and constants")
    *left, sign, right = part.children
    right = _side(right, depth + 1)
    if left:
        return arithmetic(sign[:], _side(left[0], depth + 1), right, place)
    return negative(right, place) if sign == "-" else right


def _value(token: Token) -> Any:
    try:
        match token.type:
            case "STRING":
                return json.loads(token).encode().decode()  # Refuses half a surrogate pair.
            case "NUMBER" | "INF":
                return number_in(token, codes=True)
            case "MOMENT":
                return (dt.datetime if "T" in token else dt.date).fromisoformat(token)
            case "TRUE" | "FALSE":
                return token.type == "TRUE"
    except ValueError:
        raise _place(token).error(f"cannot read {token[:40]}") from None
    return str(token)


def _place(part: Token | Tree[Any]) -> Place:
    where = part if isinstance(part, Token) else part.meta
    return Place(where.line or 1, where.column)
