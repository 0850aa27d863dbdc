"""`rulecast study`."""

from pathlib import Path
from typing import Annotated

import typer

from rulecast.cli import options
from rulecast.errors import InputError
from rulecast.writing import check_output


def command(
    name: Annotated[str, typer.Argument(metavar="NAME", help="The study to run.")],
    data: Annotated[
        Path | None,
        typer.Argument(metavar="FOLDER", help="Real tables: .csv.gz files with the class last."),
    ] = None,
    output: Annotated[
        Path,
        typer.Option("--output", "-o", metavar="FOLDER", help="Where the CSV and PNG files go."),
    ] = Path("rulecast-studies"),
    quick: Annotated[bool, typer.Option("--quick", help="A trial size: seconds.")] = False,
    jobs: Annotated[
        int | None, typer.Option("--jobs", "-j", help="Processes to use; -1 for all.")
    ] = None,
    seed: Annotated[int, typer.Option(min=0, help="The seed of the samples and splits.")] = 0,
    as_json: options.Json = False,
) -> None:
    """Rerun an experiment on the theory or the learners.

    \b
    scatter      The observable criterion against the unobservable (Figure 1).
    correlation  Their correlation against length (Figures 2, 3, 5 and 6).
    eof          Corrections from Q against those from EOF (Figure 4).
    length       Corrections against the sample's length.
    tightness    Q(eps) against its bounds. Adds FOLDER's tables.
    learners     The four corrections in the set and the list. Adds FOLDER's tables.
    published    The rule set against the published errors. Needs FOLDER.
    """
    # The folder is made only once there are results, but a bad one is refused before the work.
    nearest = next(place for place in (output, *output.resolve().parents) if place.exists())
    if not nearest.is_dir():
        raise InputError(f"cannot write into {output}: {nearest} is not a folder")
    check_output(nearest / "figure.png")

    from rulecast.studies import run_study

    result = run_study(name, data, quick=quick, n_jobs=jobs, random_state=seed)
    paths = result.save(output)
    if as_json:
        options.say_json({"study": name, "summary": result.summary, "files": [*map(str, paths)]})
    else:
        options.say(f"{result}\n\nWrote to {output}: {', '.join(path.name for path in paths)}")
