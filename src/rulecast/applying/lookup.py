"""Explanations for a few rows of a file of any size."""

from collections.abc import Sequence
from dataclasses import replace

from rulecast.applying.new_rows import require_width
from rulecast.errors import InputError
from rulecast.rules.explanation import Explanation
from rulecast.rules.model import Model
from rulecast.rules.reasons import Reasons
from rulecast.table.database import literal
from rulecast.table.io.open_table import open_table
from rulecast.table.reading import Reading
from rulecast.writing import PathLike


def explain_rows(
    model: Model,
    path: PathLike,
    rows: Sequence[int],
    where: str | None,
    limit: int,
    reading: Reading | None = None,
    reasons: Reasons | None = None,
) -> tuple[Explanation, bool]:
    """The `rows`, counted from 1, or else the first `limit`; and whether more would have matched.

    `where` is of the form COLUMN=VALUE.
    """
    columns, limit = model.used_columns, len(rows) or limit
    with open_table(path, reading) as file:
        require_width(model, file.names, len(file.names))
        tests = [f"number IN ({', '.join(map(str, rows))})" if rows else "true"]
        if where is not None:
            name, sign, value = where.partition("=")
            if not sign:
                raise InputError(f"--where takes COLUMN=VALUE, not {where!r}")
            tests.append(f"trim({file.untouched(name)}::VARCHAR) = {literal(value.strip())}")
        numbered = file.raw.project("*, row_number() OVER () AS number")
        numbered.filter(" AND ".join(tests)).limit(limit + 1).create("chosen")
        chosen = replace(file, raw=file.connection.table("chosen"))
        numbers = [number for (number,) in chosen.raw.project("number").fetchall()]
        if not numbers or set(rows) - set(numbers):
            wanted = f" {min(set(rows) - set(numbers))}" if rows else ""
            raise InputError(f"{path} has no row{wanted}{f' where {where}' if where else ''}")
        table = file.read(columns, model.named, chosen)
    explanation = Explanation(model, table, numbers, reasons)
    return explanation[:limit], len(numbers) > limit
