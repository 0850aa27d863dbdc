"""`rulecast find`."""

from dataclasses import replace
from typing import Annotated, Any, Literal

import typer

from rulecast.cli import learning, options
from rulecast.table.reading import Reading
from rulecast.writing import check_output


@options.reads_table
@learning.learns
def command(
    data: options.DataFile,
    target: options.Target,
    output: options.ModelOutput = None,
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
    """Find the best distinct rules for one class, or where a number is high or low.

    They can be saved as a set that flags a row where any holds or, for a number, as a sum.
    """
    check_output(output, data)
    if max_p_value is not None:
        settings["max_p_value"] = max_p_value
    if direction:
        settings["direction"] = direction
    advice = "add --direction high or --direction low for a quantity, or the --label of a class"
    features, labels, per_row, parameters, _, notation = learning.read_training(
        data, reading, target, settings, "number" if direction else None, advice
    )

    from rulecast.models.discovery import find_rules
    from rulecast.rules.inputs import derived_in
    from rulecast.rules.storage import derived_record, rule_record, save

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
    if output is not None:
        from rulecast.counting.batch import Batch
        from rulecast.models.found import as_model
        from rulecast.models.measuring import measured_on

        batch = Batch(features, labels, weights=per_row.get("sample_weight"))
        model = measured_on(as_model(rules, features.columns, labels), batch)
        own: dict[str, Any] = {} if model.classes else {"notation": notation}
        model = replace(model, weighted="weight" in settings, **own)
        save(learning.with_columns(model, target, settings), output)
