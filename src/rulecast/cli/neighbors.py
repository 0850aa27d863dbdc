"""`rulecast neighbors`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Literal

import typer

from rulecast.cli import options
from rulecast.cli.learning import Groups, NoGroups, read_training_table
from rulecast.errors import InputError
from rulecast.table.reading import Reading
from rulecast.writing import atomic_path, check_output


@options.reads_table
def command(
    data: options.DataFile,
    target: options.Target,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output",
            "-o",
            metavar="MODEL",
            help="Save the model for `predict`. The file holds the training rows.",
        ),
    ] = None,
    groups: Groups = None,
    no_groups: NoGroups = None,
    scaling: Annotated[
        Literal["auto", "standard", "rank", "none"],
        typer.Option(help="How to scale numbers; auto tries the other three."),
    ] = "auto",
    equal_weights: Annotated[
        bool, typer.Option("--equal-weights", help="Learn no weights for the columns.")
    ] = False,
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
    probabilities: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Write each row's class probabilities."),
    ] = None,
    plot: options.Plot = None,
    jobs: options.Jobs = None,
    seed: Annotated[
        int, typer.Option(min=0, help="Deals the folds, and samples a large table.")
    ] = 0,
    as_json: options.Json = False,
    *,
    reading: Reading,
) -> None:
    """A nearest-neighbour model, its error over all splits, and suspect rows."""
    options.check_plot(plot, data)
    for path in (output, probabilities):
        check_output(path, data)
    if groups is not None and no_groups:
        raise InputError("give --groups or --no-groups, not both")
    if groups == target:
        raise InputError(f"the target {target!r} cannot also give the groups")

    from rulecast.table.io.exporting import ending_of
    from rulecast.table.target import groups_of, labels_of, without

    if probabilities is not None:
        ending_of(probabilities)
    ignored = [name for name in ignore or () if name not in (groups, target)]
    table = read_training_table(data, reading, ignored)
    for note in table.notes:
        options.say(note, err=True)
    features, labels = without(table, target, groups), labels_of(table, target)

    from rulecast.neighbors import analyze, scoring, storage
    from rulecast.neighbors.text import describe

    analysis = analyze(
        features,
        labels,
        None if max_k is None else range(1, max_k + 1),
        options.count_or_share(train_size),
        ties,
        groups=False if no_groups else None if groups is None else groups_of(table, groups),
        scaling=scaling,
        weigh_columns=not equal_weights,
        metric=metric,
        ignore=ignored,
        keep=keep or (),
        suspects=suspects,
        random_state=seed,
        n_jobs=jobs,
    )
    if as_json:
        options.say_json(analysis.summary())
    else:
        options.say(describe(analysis.summary()))
    if output is not None:
        storage.save(replace(analysis.model, target=target), output)
        options.say(f"Wrote {output}. It holds {storage.holds(analysis.model)}.", err=True)
    if probabilities is not None:
        scoring.write_probabilities(analysis, probabilities)
    if plot is not None:
        from rulecast.report.neighbor_plots import overview

        with atomic_path(plot) as draft:
            overview(analysis).savefig(draft)
