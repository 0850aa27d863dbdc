"""What is said of found rules: their figures, the limits that they break, and the notes."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from rulecast.models.running import Run
from rulecast.models.training import Training
from rulecast.rules.rule import Figures, Rule
from rulecast.search.chance import Shuffler
from rulecast.search.finder import Settings
from rulecast.search.forecast import forecast_rules
from rulecast.search.growth import NEWTON
from rulecast.search.outcome import Outcome
from rulecast.search.ranking import rank
from rulecast.search.sample import Sample
from rulecast.search.tally import Tally, tally
from rulecast.table.screening import likely_codes, likely_leaks

NO_SIGNAL = (
    "No reliable rule: the same search finds rules as good when the labels are shuffled, so any"
    " rule here could be luck."
)
SUSPECTS = 3  # A column that gives the label away shows in the first rules.


def measured_rules(
    training: Training, outcome: Outcome, ordered: bool, run: Run
) -> tuple[list[Rule], list[Tally]]:
    """Each found rule with its training figures and its forecast."""
    tallies = tally(training.examples, outcome.found, ordered, run.threads)
    forecasts = forecast_rules(outcome, tallies, training.settings.correction, ordered)
    labels, base_rates = training.labels, training.examples.base_rates.tolist()
    rules = [
        Rule(
            found.conditions,
            labels[found.label],
            weight=found.weight,
            train=Figures(counted.precision, counted.coverage, counted.rows),
            forecast=forecast,
            base_rate=base_rates[found.label],
            p_value=found.p_value,
        )
        for found, counted, forecast in zip(outcome.found, tallies, forecasts, strict=True)
    ]
    return rules, tallies


def alerts(rule: Rule) -> float:
    """The share of rows that a rule flags: in training or by its forecast, whichever is more."""
    return max(part.coverage for part in (rule.train, rule.forecast) if part)


def broken_limit(rule: Rule, settings: Settings) -> str | None:
    """The first limit that a rule breaks on its own, in words."""
    assert rule.train
    assert rule.forecast
    coverage, (low, high) = rule.train.coverage, rule.forecast.precision_interval
    if coverage < settings.min_coverage * (1 - 1e-6):
        return f"min_coverage={settings.min_coverage:g}: it covers {coverage:.1%} of the rows"
    if alerts(rule) > settings.alert_budget:
        return f"alert_budget={settings.alert_budget:g}: it flags {alerts(rule):.1%} of the rows"
    if low < settings.min_precision:
        return f"min_precision={settings.min_precision:g}: its forecast is {low:.1%} to {high:.1%}"
    return None


def why_none(training: Training, sample: Sample, run: Run, max_p_value: float = 1.0) -> str:
    """Search again without the user's limits, to name the one that stands in the way."""
    settings = training.settings
    free = replace(settings.unlimited(), criterion=NEWTON, beam_width=1)
    outcome = rank(sample, free, Shuffler(sample, free, run.random, run.threads), max_p_value)
    rules, _ = measured_rules(training, outcome._replace(found=outcome.found[:1]), False, run)
    if rules and (rules[0].p_value or 0) <= max_p_value:
        best = rules[0]
        limit = broken_limit(best, settings)
        if not limit and len(best.conditions) > (settings.max_total_conditions or np.inf):
            limit = f"max_total_conditions={settings.max_total_conditions}"
        if limit:
            return f"No rule meets the limits. The best candidate ({best}) is ruled out by {limit}."
    return NO_SIGNAL if max_p_value < 1 else "No rule does better on new rows than none."


def notes_on(training: Training, sample: Sample, rules: Sequence[Rule]) -> tuple[str, ...]:
    labels = np.empty_like(sample.labels)
    labels[sample.order] = sample.labels
    used = {condition.column.name for rule in rules[:SUSPECTS] for condition in rule.conditions}
    # A second leak is in no rule, since the first has left it nothing to explain.
    leaks = likely_leaks(sample.table, labels, used) and likely_leaks(sample.table, labels)
    named = {condition.column.name for rule in rules for condition in rule.conditions}
    notes = (*training.notes, *leaks.values(), *likely_codes(sample.table, named).values())
    if sample.table.rows < training.examples.table.rows:
        notes += (f"The search drew {sample.table.rows:,} rows; the rules' figures are on all.",)
    return notes
