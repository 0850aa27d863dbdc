"""`rulecast audit`: do the rules hold on newer data?"""

from typing import Annotated, Any

import typer

from rulecast.cli.options import DataFile, Json, ModelFile, reads_table, say, say_json
from rulecast.table.reading import Reading

ALARM = 3  # The exit status. Bad input gives 1, and a bad option 2.


@reads_table
def command(
    model: ModelFile,
    data: DataFile,
    target: Annotated[
        str | None,
        typer.Option("--target", "-t", metavar="COLUMN", help="The labels, if named anew."),
    ] = None,
    by: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="Also audit each period or group.")
    ] = None,
    every: Annotated[
        str, typer.Option(metavar="day|week|month|quarter|year", help="The period, for dates.")
    ] = "month",
    alpha: Annotated[float, typer.Option(help="The chance of any false alarm.")] = 0.05,
    tolerance: Annotated[
        float, typer.Option(help="A fall in precision, or a share of a mean, that is no alarm.")
    ] = 0.0,
    json: Json = False,
    *,
    reading: Reading,
) -> None:
    """Test each rule's precision, or mean, and its coverage against its forecast.

    Exits with 3 if a rule is degraded or its coverage has shifted. Without labels, coverage alone
    is tested. DATA may also be a folder of Parquet files, and larger than memory.
    """
    from rulecast.auditing.audit import audit
    from rulecast.rules.storage import load

    options: dict[str, Any] = {"by": by, "every": every, "alpha": alpha, "tolerance": tolerance}
    result = audit(load(model), data, target, reading=reading, **options)
    if json:
        say_json(result.to_dict())
    else:
        say(result)
    if result.alarm:
        raise typer.Exit(ALARM)
