"""`rulecast fit`."""

import warnings
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import typer

from rulecast.cli import learning, options
from rulecast.cli.show import print_model
from rulecast.errors import InputError
from rulecast.table.reading import Reading
from rulecast.writing import check_output

FOR_LISTS = "guaranteed", "beam_width", "baseline"


@options.reads_table
@learning.learns
def command(
    data: options.DataFile,
    target: options.Target,
    output: options.ModelOutput = None,
    kind: Annotated[
        str | None,
        typer.Option(
            "--model",
            metavar="set|list|scorecard",
            help="Rules that vote, rules tried in order, or points to add up."
            " By default a set, or a list if another option calls for one.",
        ),
    ] = None,
    task: Annotated[
        learning.Task | None,
        typer.Option(help="What the target is. By default, fractions mean a number."),
    ] = None,
    class_cost: Annotated[
        list[str] | None,
        typer.Option(metavar="LABEL=X", help="Missing this class costs X, not 1. Repeatable."),
    ] = None,
    min_recall: Annotated[
        float | None,
        typer.Option(
            metavar="SHARE", help="Flag the fewest rows that catch this share of the class."
        ),
    ] = None,
    gain: Annotated[
        str | None,
        typer.Option(
            metavar="COLUMN", help="The money that flagging each row wins or loses, to maximise."
        ),
    ] = None,
    baseline: Annotated[
        str | None,
        typer.Option(
            metavar="FILE|COLUMN", help="Add to these rules, or start from this column of scores."
        ),
    ] = None,
    report: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also write the report, as HTML.")
    ] = None,
    as_json: options.Json = False,
    *,
    settings: dict[str, Any],
    reading: Reading,
) -> None:
    """Learn rules from a table, and forecast how each will hold."""
    aims = {"min_recall": min_recall, "gain": gain, "baseline": baseline}
    settings |= {name: value for name, value in aims.items() if value is not None}
    aimed = settings.keys() & {"alert_budget", "min_recall", "min_precision", "gain"}
    if kind is None:  # A set's one cut-off cannot heed each row's gain.
        listed = settings.keys() & {*FOR_LISTS, "gain"} or ("label" in settings and not aimed)
        kind = "list" if listed else "set"
    if kind not in ("set", "list", "scorecard"):
        raise InputError(f"--model is set, list or scorecard, not {kind!r}")
    for name in FOR_LISTS:
        if kind != "list" and name in settings:
            raise InputError(f"--{name.replace('_', '-')} needs --model list")
    if kind == "scorecard" and settings.pop("max_conditions", 1) != 1:
        raise InputError("a scorecard's items have one condition each: leave out --max-conditions")
    if kind == "set" and "label" in settings and not aimed:
        raise InputError("--label needs --model list, or an aim such as --alert-budget")
    check_output(output, data)
    if report is not None:
        from rulecast.report.page import check_report_path, write_report

        check_report_path(report, data)
        if output is not None and report.resolve() == output.resolve():
            raise InputError(f"--report and --output both name {output}")
    if class_cost:
        settings["class_weight"] = options.numbers_by_name("--class-cost", class_cost)
    advice = "add --task number or --task classes"
    features, labels, per_row, parameters, task, notation = learning.read_training(
        data, reading, target, settings, task, advice
    )
    for name in ("criterion", "alert_budget", "min_recall", "gain") if task == "number" else ():
        if name in settings:
            raise InputError(
                f"--{name.replace('_', '-')} is for classes, and {target!r} is a number"
            )
    if task == "number" and kind != "set":
        raise InputError(f"--model {kind} is for classes, and {target!r} is a number")
    if parameters.pop("baseline", None) is not None:
        per_row["baseline"] = _baseline(str(baseline), features, output)

    from rulecast.models.learning import learn
    from rulecast.models.parameters import with_defaults
    from rulecast.rules.storage import save

    kind = "sum" if task == "number" else kind
    weights, groups = per_row.pop("sample_weight", None), per_row.pop("groups", None)
    parameters = with_defaults(kind, parameters)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*RuleSetRegressor")  # The user has said which.
        model, _ = learn(kind, features, labels, weights, groups, parameters, **per_row)
    if task == "number":
        model = replace(model, notation=notation)
    model = replace(learning.with_columns(model, target, settings), gain_column=gain)
    if output is not None:
        save(model, output)
    print_model(model, as_json)
    if report is not None:
        write_report(model, report, features, labels, training=True, sample_weight=weights)


def _baseline(name: str, features: Any, output: Path | None) -> Any:
    """A column's name, a saved model, or a file of rules."""
    from rulecast.rules.storage import load

    if any(column.name == name for column in features.columns):
        return name
    if not Path(name).is_file():
        raise InputError(f"--baseline {name} is neither a column nor a file")
    check_output(output, name)
    return load(name) if Path(name).suffix.lower() == ".json" else Path(name)
