"""`rulecast bound`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer

from rulecast.cli import options
from rulecast.errors import InputError
from rulecast.table.reading import Reading
from rulecast.writing import atomic_path

_FOR_A_TABLE = "For a table, give --target, --label and --features"


@options.reads_table
def command(
    context: typer.Context,
    data: Annotated[
        Path, typer.Argument(metavar="MODEL|DATA", help="A model file from `fit`, or a table.")
    ],
    target: Annotated[
        str | None,
        typer.Option("--target", "-t", metavar="COLUMN", help="The column that holds the class."),
    ] = None,
    label: Annotated[
        str | None, typer.Option(metavar="CLASS", help="The class that the rule is for.")
    ] = None,
    features: Annotated[
        list[str] | None,
        typer.Option(
            metavar="A,B",
            help="Numbers, dates or two-valued columns; COLUMN=VALUE for one category of many.",
        ),
    ] = None,
    signs: Annotated[
        str | None,
        typer.Option(metavar="<=,>=", help="Each feature's direction; by default, any."),
    ] = None,
    confidence: Annotated[float, typer.Option(help="The share of splits covered.")] = 0.95,
    failure: Annotated[
        float,
        typer.Option(
            metavar="CHANCE", help="The chance that sampling the splits gives a false bound."
        ),
    ] = 0.001,
    train_size: options.TrainSize = 0.5,
    criterion: Annotated[
        str, typer.Option(metavar="NAME", help="What makes a rule best, such as gain or fisher.")
    ] = "accuracy",
    max_thresholds: Annotated[
        int | None,
        typer.Option(metavar="N", min=1, help="Keep this many quantiles of each feature."),
    ] = None,
    splits: Annotated[int, typer.Option(metavar="N", min=2, help="Splits to sample.")] = 1000,
    plot: options.Plot = None,
    jobs: options.Jobs = None,
    seed: options.Seed = 0,
    as_json: options.Json = False,
    *,
    reading: Reading,
) -> None:
    """Print the proven floors of a model's rules, or bound a search on a table.

    With 95% confidence, all of a MODEL's rules are at least as precise on new rows as their
    floors. With DATA, --target, --label and --features, it prints the best rule on those
    features, and a guarantee on how much that search overfits.
    """
    if target is None or label is None or features is None:
        for option in context.command.params:
            source = context.get_parameter_source(option.name or "")
            if option.name not in ("data", "as_json") and source and source.name != "DEFAULT":
                raise InputError(f"{_FOR_A_TABLE}. A model takes no {option.opts[0]}")
        _print_floors(data, as_json)
        return
    options.check_plot(plot, data)
    if not 0 < confidence < 1:
        raise InputError(f"--confidence must lie between 0 and 1, such as 0.95, not {confidence:g}")
    if not 0 < failure < 1:
        raise InputError(f"--failure must lie between 0 and 1, such as 0.001, not {failure:g}")

    from rulecast.models.guarantee import guarantee
    from rulecast.report.guarantee_text import describe
    from rulecast.table.files import read_table

    table = read_table(data, reading=reading)
    for note in table.notes:
        options.say(note, err=True)
    found = guarantee(
        table,
        target,
        label,
        [name for word in features for name in _split(word, list(table.values))],
        signs=None if signs is None else [sign.strip() for sign in signs.split(",")],
        confidence=confidence,
        failure=failure,
        train_size=options.count_or_share(train_size),
        criterion=criterion,
        max_thresholds=max_thresholds,
        splits=splits,
        n_jobs=jobs,
        random_state=seed,
    )
    if as_json:
        options.say_json(found.summary)
    else:
        options.say(describe(found.summary))
    if plot is not None:
        from rulecast.report.theory_plots import overview

        with atomic_path(plot) as draft:
            overview(found.family, found.bound, found.sampled).savefig(draft)


def _print_floors(model_file: Path, as_json: bool) -> None:
    from rulecast.rules.captions import floor_legend
    from rulecast.rules.storage import load

    try:
        model = load(model_file)
    except InputError as error:
        raise InputError(f"{error}. {_FOR_A_TABLE}") from None
    if as_json:
        rules = [
            {"text": str(rule), "guaranteed_precision": rule.guaranteed_precision}
            for rule in model.rules
        ]
        options.say_json({"confidence": 0.95, "rules": rules, "notes": floor_legend(model.rules)})
    else:
        options.say(model.describe_floors())


def _split(word: str, columns: Sequence[str]) -> list[str]:
    """Names between commas, unless the whole word is a column's name."""
    names = [word] if word in columns else word.split(",")
    return [name if name in columns else name.strip() for name in names]
