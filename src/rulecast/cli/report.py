"""`rulecast report`."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from rulecast.cli import options
from rulecast.cli.audit import NewTarget, weighs_rows
from rulecast.errors import InputError
from rulecast.table.reading import Reading
from rulecast.writing import check_output


@options.reads_table
@weighs_rows
def command(
    model: options.ModelFile,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="FILE", help="The HTML file to write.")
    ],
    data: Annotated[
        Path | None,
        typer.Argument(metavar="DATA", help="Rows, for overlap, calibration and the audit."),
    ] = None,
    target: NewTarget = None,
    rows: Annotated[
        Literal["training", "newer"] | None,
        typer.Option(help="What DATA holds. By default, it is detected."),
    ] = None,
    against: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Compare with this model, or these rules, on DATA."),
    ] = None,
    by: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="Also audit each period or group.")
    ] = None,
    every: Annotated[
        str | None, typer.Option(metavar="PERIOD", help="day, week, month, quarter or year.")
    ] = None,
    alpha: Annotated[
        float | None,
        typer.Option(metavar="CHANCE", help="The chance of any false alarm; 0.05 by default."),
    ] = None,
    tolerance: Annotated[
        float | None,
        typer.Option(metavar="SHARE", help="A fall this small is no alarm, as in `audit`."),
    ] = None,
    as_json: options.Json = False,
    *,
    per_row: dict[str, Any],
    reading: Reading,
) -> None:
    """Write a model's report: one HTML file, for a reviewer.

    With DATA it adds overlap and calibration and, unless those are the training rows, the audit.
    """
    settings: dict[str, Any] = {"by": by, "every": every, "alpha": alpha, "tolerance": tolerance}
    settings |= {"against": against, **per_row}
    given: dict[str, Any] = {name: value for name, value in settings.items() if value is not None}
    if data is not None:
        given |= {"training": rows and rows == "training", "reading": reading}
    elif given or target or rows:
        raise InputError("--target, --rows, --against and the audit's options need DATA")
    check_output(output, model, against)

    from rulecast.report.page import write_report
    from rulecast.rules.storage import load

    evidence = write_report(load(model), output, data, target, **given)
    kind = evidence and ("training" if evidence.training else "newer")
    alarm = evidence.audit.alarm if evidence and evidence.audit else None
    if as_json:
        options.say_json({"output": str(output), "rows": kind, "alarm": alarm})
    elif evidence is None:
        options.say(f"Wrote {output}. Give DATA to add overlap, calibration and the audit.")
    else:
        verdict = "so no audit"
        if audit := evidence.audit:
            verdict = "and an alarm" if audit.alarm else f"and {audit.headline.lower()}"
        options.say(f"Wrote {output}: {evidence.rows:,} {kind} rows, {verdict}.")
