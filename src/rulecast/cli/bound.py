"""`rulecast bound`."""

from collections.abc import Sequence
from typing import Annotated

import typer

from rulecast.cli import options
from rulecast.errors import InputError
from rulecast.table.reading import Reading
from rulecast.writing import atomic_path


@options.reads_table
def command(
    data: options.DataFile,
    target: options.Target,
    label: Annotated[str, typer.Option(metavar="CLASS", help="The class that the rule is for.")],
    features: Annotated[
        list[str],
        typer.Option(
            metavar="A,B",
            help="Numbers, dates or two-valued columns; COLUMN=VALUE for one category of many.",
        ),
    ],
    signs: Annotated[
        str | None,
        typer.Option(metavar="<=,>=", help="Each feature's direction; by default, any."),
    ] = None,
    confidence: Annotated[float, typer.Option(help="The share of splits covered.")] = 0.95,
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
    """The best rule on a few features, and a guarantee on how much it overfits."""
    options.check_plot(plot, data)
    if not 0 < confidence < 1:
        raise InputError(f"--confidence must lie between 0 and 1, such as 0.95, not {confidence:g}")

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


def _split(word: str, columns: Sequence[str]) -> list[str]:
    """Names between commas, unless the whole word is a column's name."""
    names = [word] if word in columns else word.split(",")
    return [name if name in columns else name.strip() for name in names]
