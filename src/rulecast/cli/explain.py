"""`rulecast explain`: why rows of a file got their answers."""

from typing import Annotated, Any

import typer

from rulecast.cli.options import DataFile, Json, ModelFile, reads_table, say, say_json
from rulecast.cli.reasons import gives_reasons
from rulecast.table.reading import Reading


@reads_table
@gives_reasons
def command(
    model: ModelFile,
    data: DataFile,
    row: Annotated[
        list[int] | None,
        typer.Option(
            min=1, metavar="N", help="A row, counted from 1 below the header. Repeatable."
        ),
    ] = None,
    where: Annotated[
        str | None, typer.Option(metavar="COLUMN=VALUE", help="The rows with this cell, as an ID.")
    ] = None,
    limit: Annotated[
        int, typer.Option(min=1, metavar="N", help="The most rows to explain, without --row.")
    ] = 10,
    json: Json = False,
    *,
    reasons: Any,
    reading: Reading,
) -> None:
    """Show the rules that fired on a row, what each added, and the reasons for a flag."""
    from rulecast.applying.lookup import explain_rows
    from rulecast.rules.storage import load

    rows, more = explain_rows(load(model), data, row or (), where, limit, reading, reasons)
    if json:
        say_json([one.to_dict() for one in rows])
    else:
        say("\n\n".join(map(repr, rows)))
    if more:
        say(f"These are the first {limit:,} rows: see --row, --where and --limit.", err=True)
