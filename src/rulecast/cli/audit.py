"""`rulecast audit`: do the rules hold on newer data?"""

from typing import Annotated, Any

import typer

from rulecast.cli.options import DataFile, Json, ModelFile, gathering, reads_table, say, say_json
from rulecast.errors import InputError
from rulecast.table.reading import Reading

ALARM = 3  # The exit status. Bad input gives 1, and a bad option 2.

NewTarget = Annotated[
    str | None,
    typer.Option(
        "--target", "-t", metavar="COLUMN", help="The outcomes, if not the model's own target."
    ),
]


def _row_columns(
    weight: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="The weights, if not the model's own.")
    ] = None,
    no_weight: Annotated[bool, typer.Option("--no-weight", help="Count each row once.")] = False,
    groups: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="The groups, if not the model's own.")
    ] = None,
    no_groups: Annotated[
        bool, typer.Option("--no-groups", help="Take the rows as independent.")
    ] = False,
) -> dict[str, Any]:
    """The `sample_weight` and `groups` that the user set."""
    for name, column, refused in (("weight", weight, no_weight), ("groups", groups, no_groups)):
        if column is not None and refused:
            raise InputError(f"give --{name} or --no-{name}, not both")
    given = {"sample_weight": not no_weight and weight, "groups": not no_groups and groups}
    return {name: value for name, value in given.items() if value is not None}


# For the commands that take a model and newer rows.
weighs_rows = gathering("per_row", _row_columns)


@reads_table
@weighs_rows
def command(
    model: ModelFile,
    data: DataFile,
    target: NewTarget = None,
    by: Annotated[
        str | None,
        typer.Option(
            metavar="COLUMN", help="Also audit each period or group. By default, the model's time."
        ),
    ] = None,
    every: Annotated[
        str, typer.Option(metavar="day|week|month|quarter|year", help="The period, for dates.")
    ] = "month",
    alpha: Annotated[
        float, typer.Option(metavar="CHANCE", help="The chance of any false alarm.")
    ] = 0.05,
    tolerance: Annotated[
        float,
        typer.Option(
            metavar="SHARE",
            help="A fall this small is no alarm: 0.02 is 2 points of precision, or 2% of a mean.",
        ),
    ] = 0.0,
    json: Json = False,
    *,
    per_row: dict[str, Any],
    reading: Reading,
) -> None:
    """Test the model, each rule, and the rows that no rule covers against their forecasts.

    Exits with 3 if any forecast has failed. Without labels, coverage alone is tested.
    DATA may also be a folder of Parquet files, and larger than memory.
    """
    from rulecast.auditing.audit import audit
    from rulecast.rules.storage import load

    options: dict[str, Any] = {"by": by, "every": every, "alpha": alpha, "tolerance": tolerance}
    result = audit(load(model), data, target, reading=reading, **options, **per_row)
    if json:
        say_json(result.to_dict())
    else:
        say(result)
    if result.alarm:
        raise typer.Exit(ALARM)
