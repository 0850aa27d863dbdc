"""`rulecast fit`."""

from dataclasses import replace
from typing import Annotated, Any

import typer

from rulecast.cli import learning, options
from rulecast.cli.show import print_model
from rulecast.errors import InputError
from rulecast.table.reading import Reading
from rulecast.writing import check_output


@options.reads_table
@learning.learns
def command(
    data: options.DataFile,
    target: options.Target,
    output: options.Output = None,
    kind: Annotated[
        str,
        typer.Option(
            "--model", metavar="set|list", help="Rules that vote, or rules tried in order."
        ),
    ] = "set",
    class_cost: Annotated[
        list[str] | None,
        typer.Option(metavar="LABEL=X", help="Missing this class costs X, not 1. Repeatable."),
    ] = None,
    as_json: options.Json = False,
    *,
    settings: dict[str, Any],
    reading: Reading,
) -> None:
    """Learn rules from a table, and forecast how each will hold."""
    if kind not in ("set", "list"):
        raise InputError(f"--model is set or list, not {kind!r}")
    for name in ("label", "min_precision", "alert_budget", "beam_width"):
        if kind == "set" and name in settings:
            raise InputError(f"--{name.replace('_', '-')} needs --model list")
    check_output(output, data)
    settings["class_weight"] = options.numbers_by_name("--class-cost", class_cost)
    features, labels, per_row, parameters = learning.read_training(data, reading, target, settings)

    from rulecast.models.estimators import RuleListClassifier, RuleSetClassifier
    from rulecast.rules.storage import save

    learner: Any = RuleSetClassifier if kind == "set" else RuleListClassifier
    model = replace(learner(**parameters).fit(features, labels, **per_row).model_, target=target)
    if output is not None:
        save(model, output)
    print_model(model, as_json)
