"""A training table's columns as the model will remember them: typed, ranked, and less codes."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from rulecast.errors import InputError, about_column
from rulecast.table.cells import Cells, from_ranks, from_words, spread, text_of
from rulecast.table.conforming import read_words, without_codes
from rulecast.table.forms import may_be_value
from rulecast.table.schema import Column, Table, Values
from rulecast.table.words import SPACES, folded, is_blank, is_code, no_such_column, some_of

Codes = Mapping[str, tuple[str, ...]]
_WORDS_TRIED = 8  # Enough to pass over nearly all real text at no cost.


def codes_by_column(missing: Any, names: Sequence[str]) -> dict[str, tuple[str, ...]]:
    """Each column's codes for a missing value, from codes for all, "NAME=CODE", or a mapping."""
    if missing is None:
        return {}
    known, pairs = set(names), list[tuple[Sequence[str], str]]()
    if isinstance(missing, Mapping):
        if absent := [str(name) for name in missing if str(name) not in known]:
            raise InputError(no_such_column(absent, names))
        pairs = [([str(name)], code) for name in missing for code in _listed(missing[name])]
    else:
        for code in _listed(missing):
            name, sign, own = code.partition("=")
            pairs.append(([name], own) if sign and name in known else (names, code))
    found: dict[str, tuple[str, ...]] = {}
    for owners, code in pairs:
        for name in owners:
            found[name] = (*found.get(name, ()), code.strip(SPACES))
    return found


def _listed(codes: Any) -> list[str]:
    one = isinstance(codes, str) or not isinstance(codes, Iterable)
    return list(map(text_of, [codes] if one else codes))


def described(
    table: Table,
    codes: Codes,
    untyped: Collection[str] = (),
    orders: Mapping[str, Sequence[str]] | None = None,
    seen: Mapping[str, Collection[str]] | None = None,
) -> Table:
    """The table with its `codes` missing, its `orders` in force, and its `untyped` text typed.

    A code that matches nothing gets a note, unless a reader has `seen` it in a column already.
    """
    orders, notes = orders or {}, list(table.notes)
    columns: dict[str, Column] = {}
    conversions: dict[str, Callable[[Values], Values]] = {}
    for column in table.columns:
        name, own = column.name, codes.get(column.name, ())
        typing = name in untyped and _may_hold_values(column.categories, own)
        # A file cannot tell blank text from a missing value, so neither may a frame.
        blank = any(not word.strip(SPACES) for word in column.categories[:_WORDS_TRIED])
        if own or typing or blank or name in orders:
            with about_column(name):
                columns[name], conversions[name] = _changed(
                    column, own, orders.get(name), notes if typing else None
                )
    notes += _unmatched(table, codes, seen or {})
    if not columns:
        return table
    changed = tuple(columns.get(column.name, column) for column in table.columns)
    return replace(table.converted(changed, conversions), notes=tuple(notes))


def _changed(
    column: Column, codes: tuple[str, ...], order: Sequence[str] | None, notes: list[str] | None
) -> tuple[Column, Callable[[Values], Values]]:
    """With `notes` to add to, text that holds numbers or dates becomes them."""
    if column.kind != "category":
        codes = _with_values(codes, column)
        column = replace(column, notation=replace(column.notation, missing=codes))
        return column, lambda values: without_codes(Cells(column.kind, values), codes)

    def is_value(word: str) -> bool:
        return bool(word.strip(SPACES)) and not is_code(word, codes)

    words = [word if is_value(word) else None for word in column.categories]
    if order is not None or column.ranked:
        ranks = list(filter(is_value, order or column.categories))
        if strangers := set(words) - {*ranks, None}:
            raise InputError(f"its order lacks {some_of(sorted(map(str, strangers)))}")
        distinct = from_ranks(words, ranks)
    else:
        distinct = from_words(words)
    if notes is not None and not distinct.ranked:
        try:
            typed = read_words([word or "" for word in words])
            # Codes such as 401.1 and 401.10 differ, though they spell one number.
            spellings = {word.strip(SPACES) for word in words if word and not is_blank(word)}
            merged = typed.kind == "number" and len(np.unique(typed.values.present())) < len(
                spellings
            )
            if typed.kind != "category" and not merged:
                codes = _with_values(codes, typed.column(column.name, 0))
                distinct = typed._replace(values=without_codes(typed, codes))
        except InputError as doubt:
            notes.append(f"Column {column.name!r} is used as categories, since {doubt}.")
    distinct = distinct._replace(notation=replace(distinct.notation, missing=codes))
    return distinct.column(column.name, column.position), lambda one: spread(distinct, *one).values


def _with_values(codes: tuple[str, ...], column: Column) -> tuple[str, ...]:
    """Codes in a column's own notation, such as 31/12/9999, and beside each its plain spelling."""
    plain = []
    for code in filter(may_be_value, codes) if column.notation.formatted else ():
        with suppress(InputError):  # A code for all columns may be of another kind.
            cells = read_words([code], column)
            value = cells.values.data.item()
            unit = {"date": "D", "datetime": "us"}.get(cells.kind)
            plain.append(str(np.array(value, f"datetime64[{unit}]")) if unit else text_of(value))
    return tuple(dict.fromkeys([*codes, *plain]))


def _may_hold_values(categories: Sequence[str], codes: Sequence[str]) -> bool:
    """Whole numbers as text may be codes, unless it is the user's code that made them text."""

    def values(words: Sequence[str]) -> Iterable[str]:
        return (
            word.strip(SPACES) for word in words if not (is_blank(word) or is_code(word, codes))
        )

    if not all(map(may_be_value, values(categories[:: 1 + len(categories) // _WORDS_TRIED]))):
        return False
    worded = any(is_code(word, codes) and not may_be_value(word) for word in categories if codes)
    return any(worded or not word.lstrip("+-").isdigit() for word in values(categories))


def _unmatched(table: Table, codes: Codes, seen: Mapping[str, Collection[str]]) -> Iterator[str]:
    for code in dict.fromkeys(code for own in codes.values() for code in own):
        owners = [one for one in table.columns if code in codes.get(one.name, ())]
        held = (
            folded(code) in seen.get(one.name, ()) or _holds(table, one, code) for one in owners
        )
        sentence = f"The code for a missing value {code!r} matches no cell"
        if len(owners) < len(table.columns):
            lacking = (one for one, holds in zip(owners, held, strict=True) if not holds)
            yield from (f"{sentence} in column {one.name!r}." for one in lacking)
        elif not any(held):
            yield f"{sentence}."


def _holds(table: Table, column: Column, code: str) -> bool:
    if not column.ordered:
        return any(is_code(word, [code]) for word in column.categories)
    values = table.values[column.name]
    coded = without_codes(Cells(column.kind, values), [code]).missing
    before = 0 if values.missing is None else np.count_nonzero(values.missing)
    return coded is not None and bool(np.count_nonzero(coded) > before)
