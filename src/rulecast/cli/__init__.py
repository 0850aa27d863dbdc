"""The command line: arguments in, calls down, printing out."""

import atexit
import gc
import os
import sys
import warnings
from importlib import import_module
from typing import Annotated, NoReturn

import typer

from rulecast.cli.help import COMMANDS, SectionedCommand, SectionedGroup
from rulecast.cli.options import say
from rulecast.errors import InputError
from rulecast.printing import printable

_INTERRUPTED = 130

app = typer.Typer(
    cls=SectionedGroup,
    epilog="Start with: rulecast fit DATA --target COLUMN -o model.json",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,  # Plain help starts quicker, and nothing is read as markup.
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        say(f"rulecast {version('rulecast')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Short if-then rules from a table, each with a forecast of how it will hold on new data."""


for _section in COMMANDS.values():
    for _name in _section:
        app.command(_name, cls=SectionedCommand)(import_module(f"rulecast.cli.{_name}").command)


def main() -> None:
    """Run a command. Bad input ends it with one line and a non-zero exit."""
    # Imports make many lasting objects. Searching them for garbage, again and again and
    # once more at exit, would take a good part of a short command's time.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    warnings.formatwarning = lambda message, *_, **__: printable(f"Warning: {message}") + "\n"
    try:
        app(prog_name="rulecast")
    except InputError as error:
        _fail(str(error))
    except OSError as error:
        cause = error.strerror or str(error)
        _fail(f"{os.fsdecode(error.filename)}: {cause}" if error.filename else cause)
    except MemoryError:
        _fail("out of memory")
    except SystemExit as stop:
        if stop.code == _INTERRUPTED:  # Typer's answer to Ctrl-C.
            _fail("interrupted", _INTERRUPTED)
        raise
    except Exception as error:
        if _comes_of_interrupt(error):
            _fail("interrupted", _INTERRUPTED)
        raise


def _comes_of_interrupt(error: BaseException | None) -> bool:
    """Compiled code reports Ctrl-C as the cause, at some remove, of an error of its own."""
    while error is not None and not isinstance(error, KeyboardInterrupt):
        error = error.__cause__ or error.__context__
    return error is not None


def _fail(message: str, status: int = 1) -> NoReturn:
    say("Error: " + " ".join(message.splitlines()), err=True)
    sys.exit(status)
