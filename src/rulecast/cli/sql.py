"""`rulecast sql`: a model as a query."""

import sys
from typing import Annotated, Any

import typer

from rulecast.cli.options import Json, ModelFile, Output, say, say_json
from rulecast.cli.reasons import gives_reasons
from rulecast.writing import check_output, write_text


@gives_reasons
def command(
    model: ModelFile,
    table: Annotated[str, typer.Option(metavar="NAME", help="The table to score.")] = "data",
    dialect: Annotated[
        str, typer.Option(metavar="NAME", help="duckdb, sqlite, postgres, spark, or another.")
    ] = "duckdb",
    keep: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMN", help="Select this column, and no others. Repeatable."),
    ] = None,
    output: Output = None,
    json: Json = False,
    *,
    reasons: Any,
) -> None:
    """Print a SELECT that gives each row's prediction, probabilities and fired rules."""
    from rulecast.rules.storage import load
    from rulecast.sql.query import to_sql

    check_output(output, model)
    query = to_sql(load(model), table, dialect, keep or None, reasons)
    if output:
        write_text(output, query + "\n")
    if json:
        say_json({"dialect": dialect, "table": table, "sql": query})
    elif sys.stdout.isatty() and not output:
        say(query)
    elif not output:  # Escaping a tab in a category would change the query.
        sys.stdout.buffer.write(query.encode() + b"\n")
