"""`rulecast rules`: a model from a text file of rules."""

from pathlib import Path
from typing import Annotated, Any

import typer

from rulecast.cli.learning import Groups, NoGroups, NoTime, Time, column_or_none
from rulecast.cli.options import Json, ModelOutput, reads_table, say
from rulecast.table.reading import Reading
from rulecast.writing import check_output


@reads_table
def command(
    rules: Annotated[
        Path,
        typer.Argument(metavar="RULES", help="Rules as `show` prints them, or SQL conditions."),
    ],
    output: ModelOutput = None,
    like: Annotated[
        Path | None, typer.Option(metavar="MODEL", help="The model that RULES was printed from.")
    ] = None,
    data: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A table to check and measure the rules on.")
    ] = None,
    target: Annotated[
        str | None, typer.Option("--target", "-t", metavar="COLUMN", help="The labels in --data.")
    ] = None,
    label: Annotated[
        str | None, typer.Option(metavar="CLASS", help="The class of SQL lines without THEN.")
    ] = None,
    otherwise: Annotated[
        str | None, typer.Option(metavar="CLASS", help="The class where no rule holds.")
    ] = None,
    dialect: Annotated[str, typer.Option(metavar="NAME", help="The SQL's dialect.")] = "duckdb",
    groups: Groups = None,
    no_groups: NoGroups = None,
    time: Time = None,
    no_time: NoTime = None,
    json: Json = False,
    *,
    reading: Reading,
) -> None:
    """Make a model of your own rules, or of a printed model that you have edited."""
    from rulecast.models.measuring import read_and_measure
    from rulecast.rules.storage import dumps, load, save

    check_output(output, rules, like, data)
    options: dict[str, Any] = {"label": label, "otherwise": otherwise, "dialect": dialect}
    options["groups"] = column_or_none("groups", groups, no_groups)
    options["time"] = column_or_none("time", time, no_time)
    original = load(like) if like else None
    model = read_and_measure(rules, data, target, like=original, reading=reading, **options)
    if output:
        save(model, output)
    say(dumps(model).rstrip() if json else str(model))
