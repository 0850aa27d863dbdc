"""`rulecast neighbors`."""

from typing import Annotated, Literal

import typer

from rulecast.cli import options
from rulecast.table.reading import Reading
from rulecast.writing import atomic_path


@options.reads_table
def command(
    data: options.DataFile,
    target: options.Target,
    max_k: Annotated[
        int | None, typer.Option(metavar="K", min=1, help="Try k from 1 to this; 30 by default.")
    ] = None,
    train_size: options.TrainSize = 0.9,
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
    plot: options.Plot = None,
    jobs: options.Jobs = None,
    seed: Annotated[
        int, typer.Option(min=0, help="Picks the rows to diagnose in a large table.")
    ] = 0,
    as_json: options.Json = False,
    *,
    reading: Reading,
) -> None:
    """The best k for nearest neighbours, its error over all splits, and suspect rows."""
    options.check_plot(plot, data)

    from rulecast.table.files import read_table
    from rulecast.table.target import labels_of, without

    table = read_table(data, reading=reading, unused=ignore or ())
    for note in table.notes:
        options.say(note, err=True)
    features, labels = without(table, target), labels_of(table, target)

    from rulecast.neighbors import analyze
    from rulecast.neighbors.text import describe

    analysis = analyze(
        features,
        labels,
        None if max_k is None else range(1, max_k + 1),
        options.count_or_share(train_size),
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
