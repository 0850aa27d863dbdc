"""`rulecast find`."""

from typing import Annotated

import typer

from rulecast.cli import learning, options
from rulecast.table.reading import Reading


@options.reads_table
def command(
    data: options.DataFile,
    target: options.Target,
    label: Annotated[
        str | None, typer.Option(metavar="CLASS", help="The class to find rules for.")
    ] = None,
    max_rules: learning.MaxRules = None,
    max_conditions: learning.MaxConditions = None,
    max_total_conditions: learning.MaxTotalConditions = None,
    min_coverage: learning.MinCoverage = None,
    min_precision: learning.MinPrecision = None,
    alert_budget: learning.AlertBudget = None,
    criterion: learning.Criterion = None,
    correction: learning.Correction = None,
    ignore: learning.Ignore = None,
    keep: learning.Keep = None,
    monotone: learning.Monotone = None,
    weight: learning.Weight = None,
    groups: learning.Groups = None,
    jobs: options.Jobs = None,
    seed: options.Seed = 0,
    as_json: options.Json = False,
    *,
    reading: Reading,
) -> None:
    """Find the best distinct rules for one class; no model."""
    training = learning.read_training(data, reading, target, weight, groups, ignore)
    parameters = learning.given(
        label=None if label is None else training.label(label),
        max_rules=max_rules,
        max_conditions=max_conditions,
        max_total_conditions=max_total_conditions,
        min_coverage=min_coverage,
        min_precision=min_precision,
        alert_budget=alert_budget,
        criterion=criterion,
        correction=correction,
        ignore=training.ignored or None,
        keep=keep,
        monotone=monotone,
        n_jobs=jobs,
        random_state=seed,
    )

    from rulecast.models.discovery import find_rules
    from rulecast.rules.storage import rule_record

    rules = find_rules(training.features, training.labels, **training.per_row, **parameters)
    if as_json:
        records = [{"text": str(rule), **rule_record(rule), "lift": rule.lift} for rule in rules]
        options.say_json({"correction": rules.correction, "rules": records, "notes": rules.notes})
    else:
        options.say(rules)
