"""The options of the commands that give reasons."""

from typing import Annotated, Any

import typer

from rulecast.cli.options import gathering
from rulecast.errors import InputError


def _reasons(
    reasons: Annotated[
        int | None, typer.Option(metavar="N", help="Give up to N reasons for each flagged row.")
    ] = None,
    label: Annotated[
        str | None, typer.Option(metavar="CLASS", help="The prediction that needs reasons.")
    ] = None,
    wording: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMN=WORDS", help="What reasons call a column. Repeatable."),
    ] = None,
) -> Any:
    if reasons is None and label is None and not wording:
        return None
    from rulecast.rules.reasons import Reasons

    pairs = [option.partition("=") for option in wording or ()]
    if not all(words for _, _, words in pairs):
        raise InputError("--wording takes COLUMN=WORDS")
    top = Reasons.top if reasons is None else reasons
    return Reasons(top, label, {name: words for name, _, words in pairs})


gives_reasons = gathering("reasons", _reasons)
