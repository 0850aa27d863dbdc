"""`rulecast compare`: what changes if a new model takes the place of an old one?"""

from pathlib import Path
from typing import Annotated, Any

import typer

from rulecast.cli.learning import column_or_none
from rulecast.cli.options import DataFile, Json, reads_table, say, say_json
from rulecast.table.reading import Reading


@reads_table
def command(
    old: Annotated[Path, typer.Argument(metavar="OLD", help="A model file, or a file of rules.")],
    new: Annotated[Path, typer.Argument(metavar="NEW", help="The one that would replace it.")],
    data: DataFile,
    target: Annotated[
        str | None,
        typer.Option(
            "--target", "-t", metavar="COLUMN", help="The labels, if no model names them."
        ),
    ] = None,
    label: Annotated[
        str | None, typer.Option(metavar="CLASS", help="The class that should be flagged.")
    ] = None,
    gain: Annotated[
        str | None,
        typer.Option(metavar="COLUMN", help="The money won or lost by flagging each row."),
    ] = None,
    groups: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="The groups, if not a model's own.")
    ] = None,
    no_groups: Annotated[
        bool, typer.Option("--no-groups", help="Take the rows as independent.")
    ] = False,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="Write the swapped rows.")
    ] = None,
    dialect: Annotated[
        str, typer.Option(metavar="NAME", help="The dialect of a file of SQL rules.")
    ] = "duckdb",
    json: Json = False,
    *,
    reading: Reading,
) -> None:
    """Show who is swapped in and out, each rule's unique catch, and the rules that can be retired.

    Without labels, only the flags are compared. DATA may also be a folder of Parquet files.
    """
    from rulecast.comparing.compare import compare

    options: dict[str, Any] = {"label": label, "gain": gain, "output": output, "dialect": dialect}
    options["groups"] = column_or_none("groups", groups, no_groups)
    found = compare(old, new, data, target, reading=reading, **options)
    if json:
        say_json(found.to_dict())
    else:
        say(found)
