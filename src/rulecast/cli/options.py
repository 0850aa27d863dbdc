"""Options and printing that the commands share."""

import csv
import functools
import inspect
import json
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Annotated, Any, cast

import typer

from rulecast.errors import InputError
from rulecast.printing import printable
from rulecast.table.reading import Reading
from rulecast.writing import check_output

Command = Callable[..., None]


def _check_jobs(jobs: int | None) -> int | None:
    if jobs == 0:
        raise typer.BadParameter("give a count of 1 or more, or -1 for all")
    return jobs


DataFile = Annotated[
    Path,
    typer.Argument(
        metavar="DATA",
        help="A table: CSV or other text, Parquet, a workbook, JSON, Feather, ORC, ARFF, Stata,"
        " SAS or SPSS, perhaps compressed or zipped.",
    ),
]
ModelFile = Annotated[Path, typer.Argument(metavar="MODEL", help="A model file from `fit`.")]
Target = Annotated[
    str, typer.Option("--target", "-t", metavar="COLUMN", help="The column to predict.")
]
Output = Annotated[
    Path | None, typer.Option("--output", "-o", metavar="FILE", help="The file to write.")
]
ModelOutput = Annotated[
    Path | None, typer.Option("--output", "-o", metavar="FILE", help="Save the model, as JSON.")
]
Json = Annotated[bool, typer.Option("--json", help="Print JSON in place of text.")]
Jobs = Annotated[
    int | None,
    typer.Option(
        "--jobs", "-j", metavar="N", callback=_check_jobs, help="Threads to use; -1 for all."
    ),
]
Seed = Annotated[
    int, typer.Option("--seed", metavar="N", min=0, help="The seed of the random splits.")
]
Plot = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Draw the plots: a .png, .svg or .pdf.")
]
TrainSize = Annotated[
    float, typer.Option(metavar="SIZE", help="Training rows: a share below 1, or a count.")
]


def check_plot(plot: Path | None, data: Path) -> None:
    """Refuse a `Plot` that could not be written, before any work is done."""
    check_output(plot, data)
    if plot is not None and plot.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise InputError(f"cannot draw {plot}: its name must end in .png, .svg or .pdf")


def count_or_share(size: float) -> int | float:
    """A `TrainSize` as the library takes it: an int is a count, and a float a share."""
    return int(size) if size >= 1 and size.is_integer() else size


def say(text: object, *, err: bool = False) -> None:
    """Print as plain text: no markup is read, and control codes are shown, not obeyed."""
    stream = sys.stderr if err else sys.stdout
    encoding = stream.encoding or "utf-8"
    print(printable(str(text)).encode(encoding, "backslashreplace").decode(encoding), file=stream)


def say_json(value: Any) -> None:
    """Print dicts, lists, dataclasses and NumPy values as JSON. NaN and infinities become null."""
    import msgspec

    plain = json.loads(msgspec.json.encode(value, enc_hook=lambda array: array.tolist()))
    print(json.dumps(plain, indent=2))


def numbers_by_name(option: str, pairs: Sequence[str] | None) -> dict[str, float]:
    """The values of a repeated option of the form NAME=NUMBER."""
    found = {}
    for pair in pairs or ():
        name, sign, number = pair.rpartition("=")
        try:
            found[name] = float(number if sign else "")
        except ValueError:
            raise InputError(f"{option} takes NAME=NUMBER, not {pair!r}") from None
    return found


def _reading(
    encoding: Annotated[
        str | None, typer.Option(metavar="NAME", help="The file's encoding, such as cp1252.")
    ] = None,
    decimal: Annotated[
        str | None, typer.Option(metavar=".|,", help="The decimal mark, if 1,234 is ambiguous.")
    ] = None,
    date_order: Annotated[
        str | None, typer.Option(metavar="dmy|mdy", help="The order, if 01/02/2024 is ambiguous.")
    ] = None,
    sheet: Annotated[
        str | None, typer.Option(metavar="NAME", help="The sheet of a workbook.")
    ] = None,
    delimiter: Annotated[
        str | None,
        typer.Option(metavar="CHARACTER", help="The character between cells; or tab, or space."),
    ] = None,
    header: Annotated[
        str | None, typer.Option(metavar="ROW|none", help="The row that holds the names, from 1.")
    ] = None,
    footer: Annotated[
        int | None, typer.Option(metavar="ROWS", help="How many rows to leave out at the end.")
    ] = None,
    missing: Annotated[
        list[str] | None,
        typer.Option(
            metavar="[COLUMN=]CODE", help="A word or number that stands for missing. Repeatable."
        ),
    ] = None,
    text: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMN", help="A column to read as categories. Repeatable."),
    ] = None,
    order: Annotated[
        list[str] | None,
        typer.Option(
            metavar="COLUMN=A,B,C", help="A column's categories, lowest first. Repeatable."
        ),
    ] = None,
) -> Reading:
    return Reading(
        encoding=encoding,
        decimal=decimal,
        date_order=date_order,
        sheet=sheet,
        delimiter={"tab": "\t", "\\t": "\t", "space": " "}.get(delimiter or "", delimiter),
        header=cast(Any, int(header) if header and header.isdecimal() else header),
        footer=footer,
        missing=tuple(missing or ()),
        text=tuple(text or ()),
        order=dict(map(_order, order or ())),
    )


def _order(option: str) -> tuple[str, list[str]]:
    name, _, categories = option.partition("=")
    if not categories:
        raise InputError(f"--order takes COLUMN=LOWEST,...,HIGHEST, not {option!r}")
    return name, next(csv.reader([categories], skipinitialspace=True))


def gathering(name: str, gather: Callable[..., Any]) -> Callable[[Command], Command]:
    """A decorator: a command gets the options of `gather`, and its result as parameter `name`."""
    added = inspect.signature(gather).parameters

    def decorate(command: Command) -> Command:
        own = [one for one in inspect.signature(command).parameters.values() if one.name != name]
        parameters = [*own, *(one.replace(kind=one.KEYWORD_ONLY) for one in added.values())]

        @functools.wraps(command)
        def with_options(**arguments: Any) -> None:
            gathered = gather(**{option: arguments.pop(option) for option in added})
            command(**arguments, **{name: gathered})

        with_options.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        with_options.__annotations__ = {one.name: one.annotation for one in parameters}
        return with_options

    return decorate


# For a command that declares `*, reading: Reading` and passes it to `read_table` or `open_table`.
reads_table = gathering("reading", _reading)
