"""Reads rules as they are printed.

    text       = {rule} [default] {order | codes}
    codes      = "missing" name "(" STRING {"," STRING} ")"         codes for a missing value
    order      = "order" name "(" value {"," value} ")"             ranked categories, lowest first
    rule       = [COUNT "."] "if" ("always" | condition {"and" condition})
                 "then" value ["," ("weight" score | chances)]
    default    = "default" value score {"," value score} [costs]    in a set: every class, in order
               | "default" NUMBER                                   for a number; a rule's value is
                                                                    then the amount that it adds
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

A WORD matches `names.WORD` and is no keyword; other text is a JSON STRING. Outside a STRING,
`#` and `|` hide the rest of the line, and a line break is a space. A test without "or missing"
is false on a missing value. Classes that `chances` leaves out share the rest evenly.
"""

import datetime as dt
import json
import re
from collections.abc import Callable
from functools import cache
from typing import Any

from lark import Lark, Token, Tree, UnexpectedInput

from rulecast.display.names import WORD
from rulecast.parse.drafts import (
    Chances,
    Comparison,
    Draft,
    DraftRule,
    Listing,
    Operator,
    Place,
    Score,
)
from rulecast.table.words import number_in

_GRAMMAR = rf"""
start: rule* (default costs? | otherwise | origin)? (order | codes)*
codes: "missing"i _name "(" _cell ("," _cell)* ")"
order: ORDER _name "(" _cell ("," _cell)* ")"
rule: (NUMBER ".")? "if"i conditions "then"i _value ["," ("weight"i score | chances)]
conditions: "always"i | _condition ("and"i _condition)*
default: "default"i _value score ("," _value score)*
origin: "default"i NUMBER
costs: COSTS _by_class
otherwise: "otherwise"i _value ["," chances]
score: NUMBER ["(" MEASURED NUMBER ")"]
chances: PROBABILITY NUMBER ("(" _by_class ")")?
_by_class: _value NUMBER ("," _value NUMBER)*
_condition: _test | or_missing | missing
or_missing: "(" _test "or"i "missing"i ")"
missing: _name "is"i [NOT] "missing"i
_test: threshold | interval | membership
threshold: _name (BELOW | ABOVE) (_bound | _name)
interval: _bound BELOW _name BELOW _bound
membership: _name "is"i [NOT] _cell | _name [NOT] "in"i "(" _cell ("," _cell)* ")"
_bound: NUMBER | INF | MOMENT
_name: WORD | STRING | COSTS | MEASURED | ORDER | PROBABILITY
_value: _name | NUMBER | TRUE | FALSE
_cell: _value | MOMENT

COSTS: "costs"i
MEASURED: "measured"i
ORDER: "order"i
PROBABILITY: "probability"i
NOT: "not"i
TRUE: "true"i
FALSE: "false"i
INF: "inf"i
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
    r"(?:\s|[#|][^\n]*+)*+(?:(?:\d+\s*\.\s*)?if\s|(?:default|otherwise)\s++(?![<>=!]|(?:is|in|not)\b))",
    re.IGNORECASE,
)
_EXPECTED = {
    "$END": "the end",
    "ABOVE": "'>'",
    "BELOW": "'<='",
    "COMMA": "','",
    "DOT": "'.'",
    "LPAR": "'('",
    "MOMENT": "a date",
    "NUMBER": "a number",
    "RPAR": "')'",
    "STRING": '"text in quotes"',
    "WORD": "a word",
}


def is_printed(text: str) -> bool:
    """Whether a text opens as printed rules do, rather than as SQL."""
    return _OPENING.match(text) is not None


def read_printed(text: str) -> Draft:
    try:
        tree = _parser().parse(text)
    except UnexpectedInput as error:
        raise _explained(error, text) from None
    draft = Draft()
    for part in tree.children:
        if part.data in ("order", "codes"):
            name, *words = part.children[part.data == "order" :]
            listing = Listing(_place(name), _value(name), tuple(map(_value, words)))
            (draft.orders if part.data == "order" else draft.codes).append(listing)
            continue
        draft.end = Place(part.meta.line)
        if part.data == "rule":
            *_, conditions, label, answer = part.children
            tests = tuple(test for one in conditions.children for test in _comparisons(one))
            weight = _score(answer) if answer and answer.data == "score" else None
            chances = None if weight else _chances(answer)
            draft.rules.append(DraftRule(draft.end, [tests], _value(label), weight, chances))
        elif part.data == "default":
            draft.default = _by_class(part.children, _score)
        elif part.data == "origin":
            draft.origin = float(part.children[0])
        elif part.data == "costs":
            draft.costs = _by_class(part.children[1:], float)
        else:
            draft.otherwise, draft.chances = _value(part.children[0]), _chances(part.children[1])
    return draft


def _by_class(parts: list[Any], read: Callable[[Any], Any]) -> list[tuple[Any, Any]]:
    return list(zip(map(_value, parts[::2]), map(read, parts[1::2]), strict=True))


def _score(tree: Any) -> Score:
    written, *_, measured = tree.children
    return Score(float(written), None if measured is None else float(measured))


def _chances(tree: Any) -> Chances | None:
    return tree and Chances(float(tree.children[1]), _by_class(tree.children[2:], float))


@cache
def _parser() -> Any:
    return Lark(_GRAMMAR, parser="lalr", lexer="basic", propagate_positions=True)


def _explained(error: Any, text: str) -> Exception:
    place = Place(error.line, error.column)
    if not hasattr(error, "token"):
        word = text[error.pos_in_stream :].split(maxsplit=1)[0][:40]
        return place.error(f"cannot read {word!r}; put a name or a category in double quotes")
    found = "the end" if error.token.type == "$END" else repr(str(error.token)[:40])
    # These are keywords in one place alone, so that they remain plain words everywhere else.
    names = error.accepts - (
        {"COSTS", "MEASURED", "ORDER", "PROBABILITY"} if "WORD" in error.accepts else set()
    )
    expected = sorted(_EXPECTED.get(name, repr(name.lower())) for name in names)
    return place.error(f"expected {' or '.join(expected)}, found {found}")


def _comparisons(tree: Tree[Any]) -> list[Comparison]:
    parts: list[Any] = tree.children
    if tree.data == "or_missing":
        return [test._replace(or_missing=True) for test in _comparisons(parts[0])]
    name = parts[2 if tree.data == "interval" else 0]

    def test(operator: Any, *values: Token) -> Comparison:
        sign: Operator = operator[:]  # A plain string, not a token.
        return Comparison(_place(name), _value(name), sign, tuple(map(_value, values)))

    match tree.data:
        case "missing":
            return [test("not missing" if parts[1] else "missing")]
        case "membership":
            return [test("not in" if parts[1] else "in", *parts[2:])]
        case "threshold":
            return [test(parts[1], parts[2])]
    return [test(parts[1].replace("<", ">"), parts[0]), test(parts[3], parts[4])]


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


def _place(token: Token) -> Place:
    return Place(token.line or 1, token.column)
