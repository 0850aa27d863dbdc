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
    task: Annotated[
        learning.Task | None,
        typer.Option(help="What the target is. By default, fractions mean a number."),
    ] = None,
    class_cost: Annotated[
        list[str] | None,
        typer.Option(metavar="LABEL=X", help="Missing this class costs X, not 1. Repeatable."),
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
    if kind not in ("set", "list"):
        raise InputError(f"--model is set or list, not {kind!r}")
    for name in ("label", "min_precision", "guaranteed", "alert_budget", "beam_width"):
        if kind == "set" and name in settings:
            raise InputError(f"--{name.replace('_', '-')} needs --model list")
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
    if task == "number" and (kind == "list" or "criterion" in parameters):
        option = "--model list" if kind == "list" else "--criterion"
        raise InputError(f"{option} is for classes, and {target!r} is a number")

    from rulecast.models.estimators import RuleListClassifier, RuleSetClassifier, RuleSetRegressor
    from rulecast.rules.storage import save

    if task == "number":
        fitted = RuleSetRegressor(**parameters).fit(features, labels, **per_row)
        model: Any = replace(fitted.model_, notation=notation)
    else:
        learner: Any = RuleSetClassifier if kind == "set" else RuleListClassifier
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*RuleSetRegressor")  # The user has said which.
            model = learner(**parameters).fit(features, labels, **per_row).model_
    model = replace(model, target=target)
    if settings.get("groups") and model.dependence.groups:
        dependence = replace(model.dependence, groups_column=settings["groups"])
        model = replace(model, dependence=dependence)
    if output is not None:
        save(model, output)
    print_model(model, as_json)
    if report is not None:
        weights = per_row.get("sample_weight")
        write_report(model, report, features, labels, training=True, sample_weight=weights)
