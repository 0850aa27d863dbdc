"""What `fit` and `find` share: their options, and reading a table to learn from."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, NamedTuple

import typer

from rulecast.cli.options import Jobs, Seed, gathering, numbers_by_name
from rulecast.errors import InputError
from rulecast.table.reading import Reading

if TYPE_CHECKING:
    from rulecast.table.schema import Notation, Table

Task = Literal["number", "classes"]
# The options that speak of classes, by the learners' names.
FOR_CLASSES = {
    "label": "--label",
    "class_weight": "--class-cost",
    "min_precision": "--min-precision",
}

MaxRules = Annotated[int | None, typer.Option(metavar="N", help="The most rules in the model.")]
MaxConditions = Annotated[
    int | None, typer.Option(metavar="N", help="The most conditions in one rule.")
]
MaxTotalConditions = Annotated[
    int | None, typer.Option(metavar="N", help="The most conditions in all rules together.")
]
MinCoverage = Annotated[
    float | None, typer.Option(metavar="SHARE", help="The least share of rows that a rule covers.")
]
MinPrecision = Annotated[
    float | None,
    typer.Option(
        metavar="SHARE",
        help="The least precision of each rule; in a set or a scorecard, of all its flags.",
    ),
]
Guaranteed = Annotated[
    bool | None, typer.Option("--guaranteed", help="Judge --min-precision on the proven floor.")
]
AlertBudget = Annotated[
    float | None,
    typer.Option(
        metavar="SHARE", help="Flag at most this share of the rows, and catch as many as possible."
    ),
]
Criterion = Annotated[
    str | None,
    typer.Option(metavar="NAME", help="How to score a rule, such as newton, gain or wracc."),
]
Correction = Annotated[
    str | None,
    typer.Option(
        metavar="NAME",
        help="How to correct scores: resample (the default), bound, expected or none.",
    ),
]
BeamWidth = Annotated[
    int | None, typer.Option(metavar="N", help="How many rules of each length the search keeps.")
]
Derive = Annotated[
    list[str] | None,
    typer.Option(
        metavar="NAME=EXPRESSION", help="One more column, such as load=debt/income. Repeatable."
    ),
]
Ignore = Annotated[
    list[str] | None,
    typer.Option(metavar="COLUMN", help="Make no rule on this column. Repeatable."),
]
Keep = Annotated[
    list[str] | None,
    typer.Option(
        metavar="COLUMN",
        help="Use this column, though it looks like an ID, a time or a code. Repeatable.",
    ),
]
Monotone = Annotated[
    list[str] | None,
    typer.Option(
        metavar="COLUMN=+1|-1",
        help="Higher values only raise (+1) or lower (-1) the odds or the number. Repeatable.",
    ),
]
Weight = Annotated[str | None, typer.Option(metavar="COLUMN", help="The weight of each row.")]
Groups = Annotated[
    str | None,
    typer.Option(
        metavar="COLUMN",
        help="Rows that belong together, such as one customer's. By default, an ID that repeats.",
    ),
]
NoGroups = Annotated[
    bool | None,
    typer.Option("--no-groups", help="Take the rows as independent: look for no copies or IDs."),
]
Time = Annotated[
    str | None,
    typer.Option(
        metavar="COLUMN",
        help="Each row's date or period, to forecast the next one. By default, it is detected.",
    ),
]
NoTime = Annotated[
    bool | None, typer.Option("--no-time", help="Take no column, nor the rows' order, as time.")
]
ClassName = Annotated[
    str | None, typer.Option(metavar="CLASS", help="The one class to make rules for, or to flag.")
]


def column_or_none(name: str, column: str | None, none: bool | None) -> str | Literal[False] | None:
    """The value of `groups` or `time`, from its pair of options."""
    if none and column is not None:
        raise InputError(f"give --{name} or --no-{name}, not both")
    return False if none else column


def _settings(
    label: ClassName = None,
    max_rules: MaxRules = None,
    max_conditions: MaxConditions = None,
    max_total_conditions: MaxTotalConditions = None,
    min_coverage: MinCoverage = None,
    min_precision: MinPrecision = None,
    guaranteed: Guaranteed = None,
    alert_budget: AlertBudget = None,
    criterion: Criterion = None,
    correction: Correction = None,
    beam_width: BeamWidth = None,
    derive: Derive = None,
    ignore: Ignore = None,
    keep: Keep = None,
    monotone: Monotone = None,
    weight: Weight = None,
    groups: Groups = None,
    no_groups: NoGroups = None,
    time: Time = None,
    no_time: NoTime = None,
    jobs: Jobs = None,
    seed: Seed = 0,
) -> dict[str, Any]:
    """The options that the user set, under the learners' names. The rest keep their defaults."""
    settings = {name: value for name, value in locals().items() if value is not None}
    if monotone:
        directions = numbers_by_name("--monotone", monotone)
        if not set(directions.values()) <= {1, -1}:
            raise InputError("--monotone takes COLUMN=+1 or COLUMN=-1")
        settings["monotone"] = {name: int(sign) for name, sign in directions.items()}
    for name in ("groups", "time"):
        if settings.pop(f"no_{name}", False):
            settings[name] = column_or_none(name, settings.get(name), True)
    if derive:
        pairs = [option.partition("=") for option in derive]
        settings["derive"] = {name.strip(): formula for name, _, formula in pairs if formula}
        if len(settings["derive"]) < len(derive):
            raise InputError("--derive takes NAME=EXPRESSION, with a new name each time")
    renamed = {"derive": "derived", "jobs": "n_jobs", "seed": "random_state"}
    return {renamed.get(name, name): value for name, value in settings.items()}


learns = gathering("settings", _settings)


class TrainingFile(NamedTuple):
    features: "Table"
    labels: Any
    per_row: dict[str, Any]  # Such as `sample_weight` and `groups`, where they were asked for.
    parameters: dict[str, Any]
    task: Task
    notation: "Notation"  # The target's.


def read_training(
    data: Path,
    reading: Reading,
    target: str,
    settings: Mapping[str, Any],
    task: Task | None,
    advice: str,
) -> TrainingFile:
    """Read the file, and put its columns and classes in place of the names in `settings`.

    Without a `task` the target's values tell it. Where they cannot, the error gives the `advice`.
    """
    from rulecast.table.target import (
        amounts_of,
        class_named,
        encode_target,
        groups_of,
        labels_of,
        notation_of,
        task_of,
        weights_of,
        without,
    )

    parameters = dict(settings)
    weight, groups = parameters.pop("weight", None), parameters.pop("groups", None)
    gain, time = parameters.pop("gain", None), parameters.get("time")
    if target in (weight, groups, time, gain):
        raise InputError(
            f"the target {target!r} cannot also give the weights, groups, time or gain"
        )
    apart = target, weight, groups, gain
    ignore = [name for name in parameters.pop("ignore", ()) if name not in apart]
    formulas = " ".join(parameters.get("derived", {}).values()).casefold()
    unused = [name for name in ignore if name != time and name.casefold() not in formulas]
    kept = [*filter(None, (*apart, time)), *parameters.get("keep", ())]
    table = read_training_table(data, reading, unused, kept)
    labels, per_row = labels_of(table, target), dict[str, Any]()
    if task is None and {"label", "class_weight"} & set(parameters):
        task = task_of(labels) or "classes"
    if (task := task or task_of(labels)) is None:
        raise InputError(
            f"the target {target!r} holds {len(set(labels.tolist())):,} different whole numbers,"
            f" which may be a quantity or classes: {advice}"
        )
    if task == "number":
        for name in FOR_CLASSES.keys() & parameters.keys():
            raise InputError(f"{FOR_CLASSES[name]} is for classes, and {target!r} is a number")
    classes = encode_target(labels)[0].tolist() if task == "classes" else []
    if weight is not None:
        per_row["sample_weight"] = weights_of(table, weight)
    if groups is not None:
        per_row["groups"] = groups and groups_of(table, groups)
    if gain is not None:
        per_row["gain"] = amounts_of(table, gain, "gain")
    if ignore:
        parameters["ignore"] = ignore
    if "label" in parameters:
        parameters["label"] = class_named(parameters["label"], classes)
    if costs := parameters.pop("class_weight", None):
        parameters["class_weight"] = {class_named(word, classes): costs[word] for word in costs}
    features = without(table, target, weight, gain, None if groups == time else groups or None)
    return TrainingFile(features, labels, per_row, parameters, task, notation_of(table, target))


def read_training_table(
    data: Path, reading: Reading, unused: list[str], kept: list[str] | None = None
) -> "Table":
    """An unused column may still say how the rows depend on each other, if it can be read."""
    from rulecast.dependence.names import may_tell
    from rulecast.table.files import read_table

    telling = [name for name in unused if may_tell(name)]
    try:
        return read_table(
            data, reading=reading, unused=[n for n in unused if n not in telling], kept=kept
        )
    except InputError:
        if not telling:
            raise
        return read_table(data, reading=reading, unused=unused, kept=kept)


def with_columns(model: Any, target: str, settings: dict[str, Any]) -> Any:
    """The model, with the names of the columns that its fit was given as bare values."""
    dependence = model.dependence
    if settings.get("groups") and dependence.groups:
        dependence = replace(dependence, groups_column=settings["groups"])
    return replace(
        model, target=target, weights_column=settings.get("weight"), dependence=dependence
    )
