"""What `fit` and `find` share: their options, and reading a table to learn from."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

import typer

from rulecast.cli.options import numbers_by_name
from rulecast.errors import InputError
from rulecast.table.reading import Reading

if TYPE_CHECKING:
    from rulecast.table.schema import Label, Table


MaxRules = Annotated[int | None, typer.Option(metavar="N", help="The most rules.")]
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
    float | None, typer.Option(metavar="SHARE", help="The least forecast precision of a rule.")
]
AlertBudget = Annotated[
    float | None, typer.Option(metavar="SHARE", help="The largest share of rows to flag.")
]
Criterion = Annotated[str | None, typer.Option(metavar="NAME", help="What makes a rule good.")]
Correction = Annotated[
    str | None,
    typer.Option(
        metavar="NAME", help="How to forecast: resample (the default), bound, expected or none."
    ),
]
Ignore = Annotated[
    list[str] | None, typer.Option(metavar="COLUMN", help="Make no rule on it. Repeatable.")
]
Keep = Annotated[
    list[str] | None,
    typer.Option(metavar="COLUMN", help="Use it though it looks like an ID. Repeatable."),
]
Monotone = Annotated[
    list[str] | None,
    typer.Option(
        metavar="COLUMN=+1|-1",
        help="Higher values only raise, or only lower, the odds. Repeatable.",
    ),
]
Weight = Annotated[str | None, typer.Option(metavar="COLUMN", help="The weight of each row.")]
Groups = Annotated[
    str | None,
    typer.Option(metavar="COLUMN", help="Rows that belong together, such as one customer's."),
]


class Training(NamedTuple):
    features: "Table"
    labels: Any
    per_row: dict[str, Any]  # `sample_weight` and `groups`, where they were asked for.
    ignored: list[str]

    def label(self, word: str) -> "Label":
        """The class that a word on the command line names."""
        from rulecast.table.target import class_named, encode_target

        return class_named(word, encode_target(self.labels)[0].tolist())


def read_training(
    data: Path,
    reading: Reading,
    target: str,
    weight: str | None,
    groups: str | None,
    ignore: Sequence[str] | None,
) -> Training:
    from rulecast.table.files import read_table
    from rulecast.table.target import groups_of, labels_of, weights_of, without

    if target in (weight, groups):
        raise InputError(f"the target {target!r} cannot also give the weights or the groups")
    ignored = [name for name in ignore or () if name not in (target, weight, groups)]
    table = read_table(data, reading=reading, unused=ignored)
    labels, per_row = labels_of(table, target), dict[str, Any]()
    if weight is not None:
        per_row["sample_weight"] = weights_of(table, weight)
    if groups is not None:
        per_row["groups"] = groups_of(table, groups)
    return Training(without(table, target, weight, groups), labels, per_row, ignored)


def given(**options: Any) -> dict[str, Any]:
    """The options that the user set, as the learners take them. The rest keep their defaults."""
    directions = numbers_by_name("--monotone", options.pop("monotone"))
    if not set(directions.values()) <= {1, -1}:
        raise InputError("--monotone takes COLUMN=+1 or COLUMN=-1")
    options["monotone"] = {name: int(sign) for name, sign in directions.items()} or None
    return {name: value for name, value in options.items() if value is not None}
