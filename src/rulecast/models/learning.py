"""From a checked table to a finished model: search, measure, forecast, assemble."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from rulecast.models.answers import Default, with_answers
from rulecast.models.costs import stated_costs, without_costs
from rulecast.models.reporting import (
    NO_SIGNAL,
    alerts,
    broken_limit,
    measured_rules,
    notes_on,
    why_none,
)
from rulecast.models.running import Run, running
from rulecast.models.training import Training, prepare
from rulecast.rules.model import AccuracyForecast, ClassModel, Step
from rulecast.rules.rule import Rule
from rulecast.rules.rule_list import RuleList
from rulecast.rules.rule_set import RuleSet
from rulecast.rules.spans import as_in_rules, with_spans
from rulecast.search.boosting import boost
from rulecast.search.chance import Shuffler, Verdict, test_for_rules
from rulecast.search.covering import cover
from rulecast.search.finder import Settings
from rulecast.search.forecast import forecast_accuracy
from rulecast.search.guide import plain_guide, smooth_guide
from rulecast.search.outcome import Stage
from rulecast.search.sample import Sample, draw_sample
from rulecast.search.tally import Tally

ATTEMPTS = 3  # At a list whose every rule meets the limits, each more cautious than the last.

Kind = TypeVar("Kind", RuleSet, RuleList)


def learn(
    kind: str, X: Any, y: Any, sample_weight: Any, groups: Any, options: Mapping[str, Any]
) -> tuple[ClassModel, NDArray[Any]]:
    """A "set" or a "list", and its classes in the target's own type."""
    training = prepare(X, y, sample_weight, groups, options)
    with running(options) as run:
        model = (learn_set if kind == "set" else learn_list)(training, run)
    name = getattr(y, "name", None)
    parameters = {option: _plain(value) for option, value in options.items()}
    model = replace(
        model, target=name if isinstance(name, str) and name else None, parameters=parameters
    )
    return model, training.classes


def _plain(value: Any) -> Any:
    """A parameter as JSON can hold it. A mapping becomes pairs, whose keys keep their type."""
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, str | int | float):
        return value
    if isinstance(value, Iterable):
        return [_plain(part) for part in (value.items() if isinstance(value, Mapping) else value)]
    return None


def learn_set(training: Training, run: Run) -> RuleSet:
    sample, verdict = begin(training, run)
    outcome = boost(sample, training.settings, verdict, run.threads, run.progress)
    rules, _ = measured_rules(training, outcome, False, run)
    stages, costs = outcome.stages, stated_costs(training.examples.costs)
    if costs:
        stages = without_costs(sample, outcome.found, stages)
    return replace(_assemble(RuleSet, training, sample, verdict, rules, stages, run), costs=costs)


def learn_list(training: Training, run: Run) -> RuleList:
    sample, verdict = begin(training, run)
    settings, reliable = training.settings, verdict is None or verdict.reliable
    if verdict and reliable and settings.guided:
        guide = smooth_guide(sample, settings, verdict, run.random, run.threads, run.progress)
    else:
        guide = plain_guide(sample)
    attempts = []
    for caution in range(ATTEMPTS):
        outcome = cover(
            guide, replace(settings, caution=caution), reliable, run.threads, run.progress
        )
        rules, tallies = measured_rules(training, outcome, True, run)
        count = _within_limits(rules, settings)
        hits = sum(one.precision * one.coverage for one in tallies[:count])
        attempts.append((hits, rules[:count], tallies, outcome.stages[: count + 1]))
        if count == len(rules):
            break
    _, rules, tallies, stages = max(attempts, key=lambda attempt: attempt[0])
    rules, defaults = with_answers(training, rules, tallies)
    if settings.flags_only or np.ptp(training.examples.costs):
        stages = _anchored(training, stages, tallies, defaults)
    model = _assemble(RuleList, training, sample, verdict, rules, stages, run)
    path = tuple(
        replace(step, default=one.probabilities, otherwise=model.classes[one.decision])
        for step, one in zip(model.path, defaults, strict=True)
    )
    return replace(model, default=path[-1].default, otherwise=path[-1].otherwise, path=path)


def _anchored(
    training: Training,
    stages: Sequence[Stage],
    tallies: Sequence[Tally],
    defaults: Sequence[Default],
) -> list[Stage]:
    """The reruns' accuracies, moved to start from the list's own on its training rows.

    A list that does not aim at accuracy differs much in it from its reruns. Their gap carries over.
    """
    left, right, total = training.examples.base_rates, 0.0, training.examples.weights.sum()
    anchored = []
    for index, stage in enumerate(stages):
        if index:
            counted = tallies[index - 1]
            left, right = (
                left - counted.by_class / total,
                right + counted.precision * counted.coverage,
            )
        own = float(right + left[defaults[index].decision])
        held = max(own - (stage.trained_accuracy - stage.held_accuracy), 0.0)
        anchored.append(stage._replace(held_accuracy=held, trained_accuracy=own))
    return anchored


def _within_limits(rules: Sequence[Rule], settings: Settings) -> int:
    """How many rules a list keeps. Each depends on those before, so the first to fail ends it."""
    flagged = 0.0
    for count, rule in enumerate(rules):
        flagged += alerts(rule) * (settings.alert_budget < 1)
        # An alert must surely beat the base rate, or scraps of rules would fill up the budget.
        least = rule.forecast.precision_interval[0] if rule.forecast else 0.0
        useless = settings.flags_only and least <= (rule.base_rate or 0)
        if useless or broken_limit(rule, settings) or flagged > settings.alert_budget:
            return count
    return len(rules)


def begin(training: Training, run: Run) -> tuple[Sample, Verdict | None]:
    """The rows to search and, unless there is no correction, whether they hold any rule."""
    settings = training.settings
    corrected = settings.correction != "none"
    sample = draw_sample(training.examples, run.random, run.threads, split=corrected)
    if not corrected:
        return sample, None
    labels = [settings.only] if settings.only is not None else np.unique(sample.labels).tolist()
    return sample, test_for_rules(
        Shuffler(sample, settings, run.random, run.threads), labels, settings.max_conditions
    )


def _assemble(
    kind: type[Kind],
    training: Training,
    sample: Sample,
    verdict: Verdict | None,
    rules: Sequence[Rule],
    stages: Sequence[Stage],
    run: Run,
) -> Kind:
    sizes = np.cumsum([0, *(len(rule.conditions) for rule in rules)]).tolist()
    evidence = float(sample.real.sum())
    steps = {  # Of several stages with the same rules, the last has the best weights.
        stage.rules: Step(
            stage.rules,
            sizes[stage.rules],
            verdict and forecast_accuracy(stage, stages[0], evidence),
            stage.default,
            stage.weights,
        )
        for stage in stages
    }
    notes: tuple[str, ...] = notes_on(training, sample, rules)
    if not rules:
        cause = NO_SIGNAL if verdict and not verdict.reliable else why_none(training, sample, run)
        notes = (cause, *notes)
    whole, rules = steps[len(rules)], with_spans(rules, sample.table)
    return kind(
        as_in_rules(training.columns, rules),
        tuple(training.labels),
        whole.default,
        tuple(rules),
        tuple(training.examples.base_rates.tolist()),
        training.examples.table.rows,
        named=training.examples.table.named,
        correction=training.settings.correction,
        forecast=cast(AccuracyForecast | None, whole.forecast),
        path=tuple(steps.values()),
        notes=notes,
    )
