"""`rulecast fit`."""

import sys
from dataclasses import replace
from typing import Annotated, Any

import typer

from rulecast.cli import learning, options
from rulecast.cli.show import print_model
from rulecast.errors import InputError
from rulecast.table.reading import Reading
from rulecast.writing import check_output


@options.reads_table
def command(
    data: options.DataFile,
    target: options.Target,
    output: options.Output = None,
    kind: Annotated[
        str,
        typer.Option(
            "--model", metavar="set|list", help="Rules that vote, or rules tried in order."
        ),
    ] = "set",
    max_rules: learning.MaxRules = None,
    max_conditions: learning.MaxConditions = None,
    max_total_conditions: learning.MaxTotalConditions = None,
    min_coverage: learning.MinCoverage = None,
    criterion: learning.Criterion = None,
    correction: learning.Correction = None,
    ignore: learning.Ignore = None,
    keep: learning.Keep = None,
    monotone: learning.Monotone = None,
    weight: learning.Weight = None,
    groups: learning.Groups = None,
    class_cost: Annotated[
        list[str] | None,
        typer.Option(metavar="LABEL=X", help="Missing this class costs X, not 1. Repeatable."),
    ] = None,
    label: Annotated[
        str | None, typer.Option(metavar="CLASS", help="In a list: the one class to flag.")
    ] = None,
    min_precision: learning.MinPrecision = None,
    alert_budget: learning.AlertBudget = None,
    jobs: options.Jobs = None,
    seed: options.Seed = 0,
    as_json: options.Json = False,
    *,
    reading: Reading,
) -> None:
    """Learn rules from a table, and forecast how each will hold."""
    if kind not in ("set", "list"):
        raise InputError(f"--model is set or list, not {kind!r}")
    if kind == "set" and (label, min_precision, alert_budget) != (None, None, None):
        raise InputError("--label, --min-precision and --alert-budget need --model list")
    check_output(output, data)
    costs = options.numbers_by_name("--class-cost", class_cost)
    training = learning.read_training(data, reading, target, weight, groups, ignore)
    parameters = learning.given(
        max_rules=max_rules,
        max_conditions=max_conditions,
        max_total_conditions=max_total_conditions,
        min_coverage=min_coverage,
        criterion=criterion,
        correction=correction,
        ignore=training.ignored or None,
        keep=keep,
        monotone=monotone,
        class_weight={training.label(word): cost for word, cost in costs.items()} or None,
        label=None if label is None else training.label(label),
        min_precision=min_precision,
        alert_budget=alert_budget,
        n_jobs=jobs,
        random_state=seed,
    )

    from rulecast.models.estimators import RuleListClassifier, RuleSetClassifier
    from rulecast.rules.storage import save

    learner: Any = RuleSetClassifier if kind == "set" else RuleListClassifier
    fitted = learner(**parameters).fit(training.features, training.labels, **training.per_row)
    model = replace(fitted.model_, target=target)
    if output is not None:
        save(model, output)
    print_model(model, as_json)
    if output is not None and sys.stderr.isatty():
        options.say(f"Saved {output}", err=True)
