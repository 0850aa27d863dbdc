"""`rulecast find`."""

from typing import Annotated, Any, Literal

import typer

from rulecast.cli import learning, options
from rulecast.table.reading import Reading


@options.reads_table
@learning.learns
def command(
    data: options.DataFile,
    target: options.Target,
    direction: Annotated[
        Literal["high", "low"] | None,
        typer.Option(help="For a numeric target: the segments where it is high, or low."),
    ] = None,
    max_p_value: Annotated[
        float | None, typer.Option(metavar="P", help="Leave out rules with a higher p-value.")
    ] = None,
    as_json: options.Json = False,
    *,
    settings: dict[str, Any],
    reading: Reading,
) -> None:
    """Find the best distinct rules for one class, or where a number is high or low."""
    if max_p_value is not None:
        settings["max_p_value"] = max_p_value
    if direction:
        settings["direction"] = direction
    advice = "add --direction high or --direction low for a quantity, or the --label of a class"
    features, labels, per_row, parameters, *_ = learning.read_training(
        data, reading, target, settings, "number" if direction else None, advice
    )

    from rulecast.models.discovery import find_rules
    from rulecast.rules.inputs import derived_in
    from rulecast.rules.storage import derived_record, rule_record

    rules = find_rules(features, labels, **per_row, **parameters)
    if as_json:
        records = [{"text": str(rule), **rule_record(rule), "lift": rule.lift} for rule in rules]
        columns = derived_in(part for rule in rules for part in rule.conditions)
        derived = list(map(derived_record, columns.values()))
        options.say_json(
            {"correction": rules.correction, "rules": records, "notes": rules.notes}
            | ({"derived": derived} if derived else {})
        )
    else:
        options.say(rules)
