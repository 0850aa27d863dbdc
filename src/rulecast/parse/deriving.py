"""The derived columns that a fit is given, by name and formula."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from rulecast.display.formulas import describe_column
from rulecast.display.names import WORD
from rulecast.display.numbers import counted
from rulecast.errors import InputError
from rulecast.parse.grammar import read_formula
from rulecast.parse.matching import Schema
from rulecast.rules.spans import with_span
from rulecast.table.arithmetic import uncomputable_rows, with_derived, with_sources
from rulecast.table.schema import Column, Table

_WORDS = re.compile(rf'"(?:[^"\\]|\\.)*"|(?<![\w.])({WORD.pattern})')


def derive(table: Table, formulas: Any) -> Table:
    """The table with a column for each name in `formulas`, after its own."""
    texts = isinstance(formulas, Mapping) and [*formulas, *formulas.values()]
    if texts is False or not all(isinstance(text, str) and text.strip() for text in texts):
        raise InputError(f"derived must map each name to a formula as text, not {formulas!r}")
    schema, columns = Schema(table.columns, growing=False), []
    for name, text in formulas.items():
        try:
            column = schema.define(name, read_formula(_spaced(text, schema)))
        except InputError as error:
            cause = re.sub(r"^line \d+(, column \d+)?: ", "", str(error))
            raise InputError(f"in the formula of {name!r}: {cause}") from None
        # Its sources may be left out of the search, after which their range is not known.
        spanned = with_sources(column.formula or 0.0, lambda source: with_span(source, table))
        columns.append(replace(column, formula=spanned))
    notes = (*table.notes, *uncomputable_notes(columns, table))
    return replace(with_derived(table, columns), notes=notes)


def _spaced(text: str, schema: Schema) -> str:
    """Here a hyphen is a minus, unless the table has a column of the whole name."""

    def spaced(match: re.Match[str]) -> str:
        whole = not match[1] or match[1] in schema.columns or match[1] in schema.derived
        return match[0] if whole else match[0].replace("-", " - ")

    return _WORDS.sub(spaced, text)


def uncomputable_notes(derived: Sequence[Column], table: Table) -> list[str]:
    """A sentence for each column that is missing in rows where its inputs are not."""
    return [
        f"{describe_column(column)} divides by 0, or overflows, in {counted(rows, 'row')}."
        " There it counts as missing."
        for column in derived
        if (rows := uncomputable_rows(column, table))
    ]
