"""`rulecast find`."""

from typing import Annotated, Any

import typer

from rulecast.cli import learning, options
from rulecast.table.reading import Reading


@options.reads_table
@learning.learns
def command(
    data: options.DataFile,
    target: options.Target,
    max_p_value: Annotated[
        float | None, typer.Option(metavar="P", help="Leave out rules with a higher p-value.")
    ] = None,
    as_json: options.Json = False,
    *,
    settings: dict[str, Any],
    reading: Reading,
) -> None:
    """Find the best distinct rules for one class; no model."""
    if max_p_value is not None:
        settings["max_p_value"] = max_p_value
    features, labels, per_row, parameters = learning.read_training(data, reading, target, settings)

    from rulecast.models.discovery import find_rules
    from rulecast.rules.storage import rule_record

    rules = find_rules(features, labels, **per_row, **parameters)
    if as_json:
        records = [{"text": str(rule), **rule_record(rule), "lift": rule.lift} for rule in rules]
        options.say_json({"correction": rules.correction, "rules": records, "notes": rules.notes})
    else:
        options.say(rules)
