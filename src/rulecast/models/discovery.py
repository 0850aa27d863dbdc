"""`find_rules`: the best distinct rules for one class, with no model around them."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from rulecast.models.reporting import alerts, broken_limit, measured_rules, notes_on, why_none
from rulecast.models.running import running
from rulecast.models.training import prepare
from rulecast.rules.listing import Rules
from rulecast.rules.rule import Rule
from rulecast.rules.spans import with_spans
from rulecast.search.chance import Shuffler
from rulecast.search.finder import Settings
from rulecast.search.ranking import rank
from rulecast.search.sample import draw_sample
from rulecast.search.tally import Tally
from rulecast.table.schema import Label


def find_rules(
    X: Any,
    y: Any,
    label: Label | None = None,
    *,
    sample_weight: Any = None,
    groups: Any = None,
    max_rules: int | None = 10,
    max_conditions: int = 3,
    max_total_conditions: int | None = None,
    min_coverage: float = 0.0,
    min_precision: float | None = None,
    alert_budget: float | None = None,
    max_p_value: float = 0.05,
    criterion: str = "newton",
    correction: str = "resample",
    beam_width: int = 10,
    ignore: Iterable[str | int] | None = None,
    keep: Iterable[str | int] | None = None,
    missing: Any = None,
    monotone: Mapping[str | int, int] | None = None,
    n_jobs: int | None = None,
    random_state: Any = 0,
) -> Rules[Rule]:
    """The best rules for `label` (by default, the rarest class), by predicted informativeness.

    No two share more than 60% of their rows. Each has a forecast, a `lift`, and a `p_value`: the
    chance that the same search finds as strong a rule in shuffled labels. Rules above
    `max_p_value` are left out. `alert_budget` limits the rows that the rules cover together. The
    other parameters are those of `RuleListClassifier`.
    """
    options = dict(locals())
    training = prepare(X, y, sample_weight, groups, options)
    settings = training.settings
    with running(options) as run:
        sample = draw_sample(training.examples, run.random, run.threads, correction != "none")
        outcome = rank(
            sample, settings, Shuffler(sample, settings, run.random, run.threads), max_p_value
        )
        measured = zip(*measured_rules(training, outcome, False, run), strict=True)
        significant = [pair for pair in measured if (pair[0].p_value or 0) <= max_p_value]
        rules = _within_limits(significant, settings, training.examples.weights)
        notes = notes_on(training, sample, rules)
        if not rules:
            notes = (why_none(training, sample, run, max_p_value), *notes)
    return Rules(with_spans(rules, sample.table), notes, correction=correction)


def _within_limits(
    measured: Sequence[tuple[Rule, Tally]], settings: Settings, weights: Any
) -> list[Rule]:
    """The best rules that meet every limit, alone and together."""
    kept: list[Rule] = []
    flagged, excess = np.zeros(1, dtype=np.uint8), 0.0
    room = settings.max_total_conditions or np.inf
    for rule, counted in measured:
        if len(kept) == settings.max_rules:
            break
        if broken_limit(rule, settings) or len(rule.conditions) > room:
            continue
        if settings.alert_budget < 1:
            covered = np.unpackbits(flagged | counted.cover, count=len(weights), bitorder="little")
            added = alerts(rule) - counted.coverage  # Where the forecast is for more.
            if weights @ covered / weights.sum() + excess + added > settings.alert_budget:
                continue
            flagged, excess = flagged | counted.cover, excess + added
        kept.append(rule)
        room -= len(rule.conditions)
    return kept
