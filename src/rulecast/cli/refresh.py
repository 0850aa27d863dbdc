"""`rulecast refresh`: bring a model up to date with as few changes as will do."""

from typing import Annotated, Any

import typer

from rulecast.cli import learning, options
from rulecast.cli.audit import NewTarget, weighs_rows
from rulecast.table.reading import Reading
from rulecast.writing import check_output


@options.reads_table
@weighs_rows
def command(
    model: options.ModelFile,
    data: options.DataFile,
    output: options.ModelOutput = None,
    target: NewTarget = None,
    pin: Annotated[
        list[int] | None,
        typer.Option(
            metavar="RULE", help="Keep the rule of this number, come what may. Repeatable."
        ),
    ] = None,
    gain: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="The gains, if not the model's own.")
    ] = None,
    alert_budget: learning.AlertBudget = None,
    min_precision: learning.MinPrecision = None,
    min_recall: Annotated[
        float | None, typer.Option(metavar="SHARE", help="The least share of the cases to catch.")
    ] = None,
    jobs: options.Jobs = None,
    as_json: options.Json = False,
    *,
    per_row: dict[str, Any],
    reading: Reading,
) -> None:
    """Keep the rules that hold, retire those that do not, and add what surely gains.

    It prints the difference, with the reasons. --output saves the new model. An aim takes the place
    of the model's own.
    """
    check_output(output, data, model)

    from rulecast.counting.batch import Batch
    from rulecast.refreshing.refresh import refreshed
    from rulecast.rules.storage import load, save

    aims = {"alert_budget": alert_budget, "min_precision": min_precision, "min_recall": min_recall}
    given = {name: value for name, value in (aims | {"n_jobs": jobs}).items() if value is not None}
    weights, groups = per_row.get("sample_weight"), per_row.get("groups")
    batch = Batch(data, target, False, reading=reading, weights=weights, groups=groups, gain=gain)
    new, changes = refreshed(load(model), batch, pin or (), given)
    if output is not None:
        save(new, output)
    if as_json:
        options.say_json(changes.to_dict())
        return
    options.say(changes)
    if output is None and changes.changed:
        options.say("\nNothing was saved: add --output FILE.")
