"""`rulecast predict`: a model's answer for each row of a file."""

import shutil
import sys
import tempfile
from pathlib import Path
from typing import Annotated, Any

import typer

from rulecast.cli.options import DataFile, Json, ModelFile, Output, reads_table, say, say_json
from rulecast.cli.reasons import gives_reasons
from rulecast.errors import InputError
from rulecast.table.reading import Reading
from rulecast.writing import check_output


@reads_table
@gives_reasons
def command(
    model: ModelFile,
    data: DataFile,
    output: Output = None,
    keep: Annotated[
        list[str] | None,
        typer.Option(
            metavar="COLUMN", help="Carry this column through, and no others. Repeatable."
        ),
    ] = None,
    bare: Annotated[bool, typer.Option("--bare", help="Carry no column through.")] = False,
    rules: Annotated[
        bool, typer.Option("--rules", help="Add a column for each rule: 1 where it fired.")
    ] = False,
    verbatim: Annotated[
        bool, typer.Option("--verbatim", help="Write text such as =1+1 with no apostrophe.")
    ] = False,
    json: Json = False,
    *,
    reasons: Any,
    reading: Reading,
) -> None:
    """Add a prediction, and any probabilities, to each row, in order.

    DATA may also be a folder of Parquet files, and larger than memory. The output's name ends in
    .csv, .tsv, .json, .jsonl, .parquet or .xlsx; without one, the rows are printed.
    """
    from rulecast.applying.new_rows import describe_unseen
    from rulecast.applying.queries import score
    from rulecast.display.numbers import counted
    from rulecast.rules.storage import HoldsNeighbors, load

    check_output(output, model, data)
    with tempfile.TemporaryDirectory(prefix="rulecast-") as folder:
        path = output or Path(folder, "scored.json" if json else "scored.csv")
        kept = keep or ([] if bare else None)
        try:
            loaded = load(model)
        except HoldsNeighbors:
            if rules or reasons:
                raise InputError("--rules and --reasons need rules, and kNN has none") from None
            from rulecast.neighbors import scoring, storage

            scored = scoring.score_file(storage.load(model), data, path, kept, verbatim, reading)
        else:
            scored = score(
                loaded,
                data,
                path,
                keep=kept,
                rules=rules,
                reasons=reasons,
                verbatim=verbatim,
                reading=reading,
            )
        if output is None:
            _print(path)
    if output and json:
        say_json(scored)
        return
    for line in (*scored.notes, *describe_unseen(scored.unseen)):
        say(line, err=True)
    if scored.guarded:
        cells = counted(scored.guarded, "cell")
        say(f"Put ' before {cells} that a spreadsheet would run; --verbatim does not.", err=True)
    if output:
        say(f"Wrote {counted(scored.rows, 'row')} to {output}", err=True)


def _print(path: Path) -> None:
    with path.open("rb") as stream:
        if sys.stdout.isatty():  # A terminal would obey control codes in the cells.
            for line in stream:
                say(line.decode().removesuffix("\n"))
        else:
            shutil.copyfileobj(stream, sys.stdout.buffer)
