"""`rulecast show`."""

import json
from typing import TYPE_CHECKING, Annotated

import typer

from rulecast.cli import learning, options
from rulecast.errors import InputError
from rulecast.writing import check_output

if TYPE_CHECKING:
    from rulecast.rules.model import Model


def command(
    model_file: options.ModelFile,
    path: Annotated[
        bool, typer.Option("--path", help="List the fit's models: size against forecast.")
    ] = False,
    max_rules: learning.MaxRules = None,
    max_total_conditions: learning.MaxTotalConditions = None,
    output: options.ModelOutput = None,
    as_json: options.Json = False,
) -> None:
    """Print a saved model, or take one of another size from it.

    With --max-rules or --max-total-conditions it prints the largest model of the same fit that is
    within them, which --output saves.
    """
    from rulecast.rules.storage import load, save

    shrink = (max_rules, max_total_conditions) != (None, None)
    if output is not None and not shrink:
        raise InputError(
            "--output saves a smaller model: add --max-rules or --max-total-conditions"
        )
    check_output(output, model_file)
    model = load(model_file)
    if (path or shrink) and not model.path:
        raise InputError(f"{model_file} holds no smaller models: only a fitted model does")
    if shrink:
        model = model.smaller(max_rules=max_rules, max_conditions=max_total_conditions)
    if output is not None:
        save(model, output)
    if not path:
        print_model(model, as_json)
    elif as_json:
        steps = (vars(step).items() for step in model.path)
        options.say_json([{key: one for key, one in step if key != "members"} for step in steps])
    else:
        options.say(model.describe_path())


def print_model(model: "Model", as_json: bool) -> None:
    """As text or, in JSON, as its file, which is thus a model file too."""
    from rulecast.rules.storage import dumps

    if as_json:
        options.say_json(json.loads(dumps(model)))
    else:
        options.say(model)
