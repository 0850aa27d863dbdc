"""Reads SQL WHERE clauses, a rule in each, with SQL's own treatment of NULL."""

import datetime as dt
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain, product
from math import prod
from typing import Any

import sqlglot
from sqlglot import TokenType, exp
from sqlglot.errors import ParseError, SqlglotError

from rulecast.parse.drafts import (
    MAX_ALTERNATIVES,
    Definition,
    Draft,
    DraftCondition,
    DraftRule,
    Operator,
    Place,
    Value,
)
from rulecast.parse.formulas import (
    Side,
    arithmetic,
    comparison,
    negative,
    sides_compared,
    unmatched,
)
from rulecast.sql.dialects import COMPARISONS
from rulecast.table.schema import Sign
from rulecast.table.words import number_in

Alternatives = list[tuple[DraftCondition, ...]]

_SIGNS: dict[type, Any] = {node: sign for sign, node in COMPARISONS.items()}
_SIGNS |= {exp.EQ: "in", exp.NEQ: "not in"}
_PAIRS: list[tuple[Operator, Operator]] = [
    ("<=", ">"),
    ("<", ">="),
    ("in", "not in"),
    ("missing", "not missing"),
]
_OPPOSITES = {one: other for pair in _PAIRS for one, other in (pair, pair[::-1])}
_PARSERS = (exp.Date, exp.DateStrToDate, exp.StrToDate, exp.StrToTime, exp.TsOrDsToDate)
_ARITHMETIC: dict[type, Sign] = {exp.Add: "+", exp.Sub: "-", exp.Mul: "*", exp.Div: "/"}
_JOINERS = (TokenType.AND, TokenType.OR, TokenType.THEN)
_FRAMES = ([TokenType.CASE], [TokenType.END], [TokenType.END, TokenType.ALIAS])


def read_clauses(text: str, dialect: str) -> Draft:
    """Rules of the form `[WHERE] condition [THEN class]`, and perhaps a last `ELSE class`.

    `LET name = formula` names a formula.
    """
    draft, engine = Draft(), sqlglot.Dialect.get_or_raise(dialect)
    for number, lines in _statements(text, engine).items():
        place, statement = Place(number), "\n".join(lines)
        with _as_sql(statement, place):
            _read_statement(statement, place, engine, draft)
    return draft


@contextmanager
def _as_sql(text: str, place: Place) -> Iterator[None]:
    try:
        yield
    except ParseError as error:
        near = (error.errors[0].get("highlight") if error.errors else None) or text
        raise place.error(f"this is not a SQL condition, near {near[:40]!r}") from None
    except SqlglotError:
        raise place.error("this is not a SQL condition: is a quote left open?") from None
    except RecursionError:
        raise place.error("the brackets are nested too deeply") from None


def _statements(text: str, engine: Any) -> dict[int, list[str]]:
    """The lines of each rule, by the number of its first.

    A rule goes on where a bracket is open, and where AND, OR or THEN stands at the line break.
    """
    statements: dict[int, list[str]] = {}
    first, brackets, unfinished = 0, 0, False
    for number, line in enumerate(text.split("\n"), start=1):
        with _as_sql(line, Place(number)):
            tokens = [] if line.lstrip().startswith("#") else engine.tokenize(line)
        kinds = [token.token_type for token in tokens if token.token_type != TokenType.SEMICOLON]
        if not kinds or kinds[:2] in _FRAMES:  # A CASE around the rules says nothing more.
            continue
        if not (first and (unfinished or kinds[0] in _JOINERS)):
            first, brackets = number, 0
        lines = statements.setdefault(first, [])
        lines += [*[""] * (number - first - len(lines)), line]
        brackets += kinds.count(TokenType.L_PAREN) - kinds.count(TokenType.R_PAREN)
        unfinished = brackets > 0 or kinds[-1] in _JOINERS
    return statements


def _read_statement(line: str, place: Place, engine: Any, draft: Draft) -> None:
    tokens = engine.tokenize(line)
    if tokens and tokens[-1].token_type == TokenType.SEMICOLON:
        tokens.pop()
    if tokens[0].token_type == TokenType.CASE and tokens[1].token_type == TokenType.WHEN:
        tokens.pop(0)
    if tokens[-1].token_type == TokenType.END and len(tokens) > 2:
        tokens.pop()
    kinds = [token.token_type for token in tokens]

    def parsed(start: int, stop: int) -> Any:
        found = (
            engine.parser().parse_into(exp.Condition, tokens[start:stop], line)
            if start < stop
            else []
        )
        if len(found) != 1 or found[0] is None:
            raise place.error("expected one condition, then perhaps THEN and a class")
        return found[0]

    def label(start: int) -> Any:
        node = parsed(start, len(tokens))
        value = node.name if isinstance(node, exp.Column) else _value(node, place)
        return str(value) if isinstance(value, dt.date) else value

    if tokens[0].text.upper() == "LET" and kinds[2:3] == [TokenType.EQ]:
        formula = _side(parsed(3, len(tokens)), place)
        draft.definitions.append(Definition(place, tokens[1].text, formula))
        return
    if draft.otherwise is not None:
        raise place.error("nothing may follow the ELSE line")
    draft.end = place
    if kinds[0] == TokenType.ELSE:
        draft.otherwise = label(1)
        return
    start = int(kinds[0] in (TokenType.WHERE, TokenType.WHEN))
    labelled = TokenType.THEN in kinds and TokenType.CASE not in kinds
    stop = kinds.index(TokenType.THEN) if labelled else len(tokens)
    alternatives = _alternatives(parsed(start, stop), False, place)
    draft.rules.append(DraftRule(place, alternatives, label(stop + 1) if labelled else None))


def _alternatives(node: Any, negated: bool, place: Place) -> Alternatives:
    """An OR of ANDs. NOT is pushed down to the comparisons, where NULL makes either sign fail."""
    if isinstance(node, exp.Paren | exp.Not):
        return _alternatives(node.this, negated != isinstance(node, exp.Not), place)
    if isinstance(node, exp.Between) and not node.args.get("symmetric"):
        low = exp.GTE(this=node.this, expression=node.args["low"])
        node = exp.And(this=low, expression=exp.LTE(this=node.this, expression=node.args["high"]))
    if isinstance(node, exp.Is) and isinstance(node.expression, exp.Boolean):
        # Unlike `=`, IS is never NULL: its negation holds on a missing value.
        test = _comparison(exp.EQ(this=node.this, expression=node.expression), place)
        negated ^= bool(node.args.get("negate"))
        return [(test._replace(operator="not in", or_missing=True) if negated else test,)]
    if not isinstance(node, exp.And | exp.Or):
        test = _comparison(node, place)
        return [(test._replace(operator=_OPPOSITES[test.operator]) if negated else test,)]
    parts = [_alternatives(part, negated, place) for part in node.flatten()]
    if isinstance(node, exp.Or) != negated:
        found = _merged(list(chain(*parts)))
        count = len(found)
    else:
        count = prod(map(len, parts))
        found = [tuple(chain(*one)) for one in product(*parts)] if count <= MAX_ALTERNATIVES else []
    if count > MAX_ALTERNATIVES:
        raise place.error(f"its ORs would make more than {MAX_ALTERNATIVES} rules")
    return found


def _merged(alternatives: Alternatives) -> Alternatives:
    """`a = 1 OR a = 2` is one comparison, and so is `a < 1 OR a IS NULL`."""
    merged: Alternatives = []
    lone: dict[object, int] = {}  # Where each column's first lone comparison is.
    for tests in alternatives:
        if len(tests) == 1 and (name := (tests[0].name, tests[0].formula)) in lone:
            first, second = sorted(
                (merged[lone[name]][0], tests[0]), key=lambda one: not one.values
            )
            if first.values and second.operator == "missing":
                merged[lone[name]] = (first._replace(or_missing=True),)
                continue
            if first.operator == second.operator == "in":
                values, missing = (
                    first.values + second.values,
                    first.or_missing or second.or_missing,
                )
                merged[lone[name]] = (first._replace(values=values, or_missing=missing),)
                continue
        elif len(tests) == 1:
            lone[tests[0].name, tests[0].formula] = len(merged)
        merged.append(tests)
    return merged


def _comparison(node: Any, place: Place) -> DraftCondition:
    where = _place_of(node, place)

    def test(subject: Any, operator: Operator, *values: Any) -> DraftCondition:
        constants = (_value(one, place) for one in values)
        return comparison(where, _side(subject, place), operator, *constants)

    if type(node) in _SIGNS:
        left, right = _side(node.this, place), _side(node.expression, place)
        return sides_compared(where, left, _SIGNS[type(node)], right)
    if isinstance(node, exp.In) and node.expressions:
        return test(node.this, "in", *node.expressions)
    if isinstance(node, exp.Is) and isinstance(node.expression, exp.Null):
        return test(node.this, "not missing" if node.args.get("negate") else "missing")
    if isinstance(node, exp.Column):
        return test(node, "in", exp.true())
    raise place.error(
        f"cannot use {node.sql()[:60]}: compare columns, or arithmetic on them, by <, =, IN,"
        " BETWEEN or IS NULL"
    )


def _place_of(node: Any, place: Place) -> Place:
    """Where its first column stands."""
    name = node.find(exp.Identifier, bfs=False)
    if not name or "line" not in name.meta:
        return place
    meta = name.meta  # Its `col` is that of the name's end.
    return Place(place.line + meta["line"] - 1, meta["col"] - meta["end"] + meta["start"])


def _side(node: Any, place: Place) -> Side:
    node = node.unnest()
    if isinstance(node, exp.Column) and isinstance(node.this, exp.Identifier):
        return unmatched(node.name)
    if type(node) in _ARITHMETIC:
        left, right = node.this, node.expression.unnest()
        # NULLIF(divisor, 0) here, and a cast to a double below, ask for what is done anyway.
        if isinstance(node, exp.Div) and isinstance(right, exp.Nullif):
            right = right.this if _side(right.expression, place) == 0 else right
        return arithmetic(_ARITHMETIC[type(node)], _side(left, place), _side(right, place), place)
    if isinstance(node, exp.Cast) and node.to.is_type("double", "float"):
        return _side(node.this, place)
    if isinstance(node, exp.Neg):
        return negative(_side(node.this, place), place)
    if node.find(exp.Column):
        raise place.error(f"cannot use {node.sql()[:60]}: arithmetic is +, -, *, / and brackets")
    return _value(node, place)


def _value(node: Any, place: Place) -> Value:
    node = node.unnest()
    if isinstance(node, exp.Boolean):
        return bool(node.this)
    if node.is_string or isinstance(node, exp.National):
        return str(node.name)
    sign, digits = ("-", node.this) if isinstance(node, exp.Neg) else ("", node)
    if isinstance(digits, exp.Literal) and digits.is_number:
        number = number_in(sign + digits.name, codes=True)
        if number is not None:
            return number
    if moment := _moment(node, place):
        return moment
    raise place.error(f"expected a number, 'text' or a date, found {node.sql()[:60]}")


def _moment(node: Any, place: Place) -> dt.datetime | None:
    """A date or time in any of SQL's spellings: a typed literal, a cast, or TO_DATE and its kin."""
    cast = isinstance(node, exp.Cast) and node.to.is_type(*exp.DataType.TEMPORAL_TYPES)
    if not (cast or isinstance(node, _PARSERS)) or not node.this.is_string:
        return None
    text, layout = node.this.name, node.args.get("format")
    # sqlglot gives TIMESTAMP '...' a format with a fraction, which the text need not have.
    own = layout is not None and not layout.name.startswith("%Y-%m-%d")
    try:
        moment = dt.datetime.strptime(text, layout.name) if own else dt.datetime.fromisoformat(text)
    except ValueError:
        wanted = "in the format that it names" if own else "such as 2024-01-31"
        raise place.error(f"{text!r} is not a date {wanted}") from None
    if own and "%y" in layout.name:  # Engines differ on its century.
        raise place.error(f"write the year of {text!r} in four digits")
    return dt.datetime.combine(moment, dt.time()) if cast and node.to.is_type("date") else moment
