"""`rulecast neighbors`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from rulecast.cli import options
from rulecast.errors import InputError
from rulecast.table.reading import Reading
from rulecast.writing import atomic_path, check_output


@options.reads_table
def command(
    data: options.DataFile,
    target: options.Target,
    max_k: Annotated[
        int | None, typer.Option(metavar="K", min=1, help="Try k from 1 to this; 30 by default.")
    ] = None,
    train_size: Annotated[
        float, typer.Option(metavar="SIZE", help="Training rows: a share below 1, or a count.")
    ] = 0.9,
    ties: Annotated[
        Literal["average", "index"],
        typer.Option(help="Average over equally distant rows, or take the earlier one."),
    ] = "average",
    metric: Annotated[
        str, typer.Option(metavar="NAME", help="A scikit-learn metric, such as manhattan.")
    ] = "euclidean",
    ignore: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN", help="Leave it out. Repeatable.")
    ] = None,
    keep: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN", help="Use it though it looks like an ID.")
    ] = None,
    suspects: Annotated[
        int, typer.Option(metavar="N", min=0, help="How many suspect rows to list.")
    ] = 10,
    plot: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Draw four plots: a .png, .svg or .pdf.")
    ] = None,
    jobs: options.Jobs = None,
    seed: Annotated[
        int, typer.Option(min=0, help="Picks the rows to diagnose in a large table.")
    ] = 0,
    as_json: options.Json = False,
    *,
    reading: Reading,
) -> None:
    """The best k for nearest neighbours, its error over all splits, and suspect rows."""
    check_output(plot, data)
    if plot is not None and plot.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise InputError(f"cannot draw {plot}: its name must end in .png, .svg or .pdf")

    from rulecast.table.files import read_table
    from rulecast.table.target import labels_of, without

    table = read_table(data, reading=reading, unused=ignore or ())
    features, labels = without(table, target), labels_of(table, target)

    from rulecast.neighbors import analyze
    from rulecast.neighbors.text import describe

    analysis = analyze(
        features,
        labels,
        None if max_k is None else range(1, max_k + 1),
        int(train_size) if train_size > 1 and train_size.is_integer() else train_size,
        ties,
        metric=metric,
        ignore=ignore or (),
        keep=keep or (),
        suspects=suspects,
        random_state=seed,
        n_jobs=jobs,
    )
    if as_json:
        options.say_json(analysis.summary())
    else:
        options.say(describe(analysis.summary()))
    if plot is not None:
        from rulecast.report.neighbor_plots import overview

        with atomic_path(plot) as draft:
            overview(analysis).savefig(draft)
