"""Chosen rules, decoded, counted on all rows and forecast."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from rulecast.floors.precision import Counted, floors
from rulecast.learners.next_period import less_drift, rules_in_next_period
from rulecast.learners.task import Task
from rulecast.rules.lists import with_names
from rulecast.rules.rule import AnyRule, Rule
from rulecast.search.choice import Choice
from rulecast.search.corrections import Uncorrected
from rulecast.search.decoding import Decoder
from rulecast.search.forecast import Trials, forecast_unchecked
from rulecast.search.grid import Conjunction
from rulecast.search.lanes import WIDTH
from rulecast.search.sample import Sample
from rulecast.search.tally import as_searched, tally
from rulecast.search.target import Floats, Singles, Tally
from rulecast.targets.classes import Classes


class Measured(NamedTuple):
    rule: AnyRule
    tally: Tally  # Unlike the rule's training figures, it owes nothing to the luck of a list.


def measured(
    task: Task,
    correction: Uncorrected,
    choices: Sequence[Choice],
    count: int,
    *,
    ordered: bool = False,
    opinions: Singles | None = None,
    above: Sequence[Tally] = (),
) -> list[Measured]:
    """Lane 0's first `count` rules. The later choices still tell how much the search flatters.

    Rules that are `ordered` make a list, which goes on from any `above`. If it has `opinions`, it
    was fitted to them.
    """
    if not count:
        return []
    kept, sample = choices[:count], correction.sample
    decoder, labels = Decoder(sample), [choice.label for choice in kept]
    decoded = [decoder.printed(choice, task.examples.table) for choice in kept]
    conjunctions = with_names([*(one.conditions for one in above), *decoded])
    labels = [*(one.label for one in above), *labels]
    listed = tally(task.examples, labels, conjunctions, ordered, task.resources.threads)
    tallies = trained = listed[len(above) :]
    if correction.checked and any(choice.lists for choice in kept):
        tallies = as_searched(task.examples, sample, trained, [choice.cover for choice in kept])
    sums, means = _sums(sample, choices), None
    if opinions is not None and sample.times is None:  # No rerun is tested on the earliest rows.
        rows = ((one.label, sample.real * (one.cover & 1)) for one in kept)
        means = np.array([(own * opinions[label]).sum() / own.sum() for label, own in rows], float)
        # The sets pool many categories in their own way, and so blur the edge of another's list.
        means[[bool(one.lists) for one in kept]] = np.nan
    lengths = np.array([choice.lengths for choice in choices])
    sums = sums if sample.times is None else less_drift(sums)
    trials = Trials(sums, lengths, tallies, means, ordered and means is not None)
    forecasts = rules_in_next_period(task.examples, tallies, correction.forecast(choices, trials))
    pairs = zip(trained, forecasts, strict=True)
    rules = [sample.target.rule(one, *forecast) for one, forecast in pairs]
    if isinstance(task.examples.target, Classes):
        theory = map(correction.theory_precision, kept, tallies)
        rules = _with_floors(task, list(map(_with_theory, rules, theory)), listed, ordered)
    return list(map(Measured, rules, tallies))


def _sums(sample: Sample, choices: Sequence[Choice]) -> Floats:
    """As `Trials` has them. Searches that were open to the same rows share those rows' sums."""
    sums = np.empty((len(choices), 2, 2, 3, WIDTH))
    for label in {one.label for one in choices}:
        own = [at for at, one in enumerate(choices) if one.label == label]
        covers, among = [choices[at].cover for at in own], list[int]()
        for at in own:
            if not among or (choices[at].among != covers[-1]).any():
                covers.append(choices[at].among)
            among.append(len(covers) - 1)
        found = sample.sums(label, np.array(covers))
        sums[own, 0], sums[own, 1] = found[: len(own)], found[among]
    return sums


def measured_unchecked(
    task: Task,
    found: Sequence[tuple[int, Conjunction]],
    above: Sequence[Tally] | None = None,
    lucks: Floats | None = None,
    lateness: float = 0.0,
    voting: bool = False,
) -> list[Measured]:
    """Rules from the search of all the rows, each given as its label and its conditions.

    If they make a list, it goes on from the rules `above`. Their means are known to be too high by
    their `lucks` at least, and by the `lateness` on top. The rules of a set are `voting`.
    """
    if not found:
        return []
    examples, target, ordered = task.examples, task.examples.target, above is not None
    labels, conjunctions = zip(*(one[:2] for one in (*(above or ()), *found)), strict=True)
    named = with_names(conjunctions) if ordered else conjunctions
    listed = tally(examples, labels, named, ordered, task.resources.threads)
    tallies, lucks = listed[-len(found) :], np.zeros(len(found)) if lucks is None else lucks
    bases = {one: np.average(target.values(one), weights=examples.weights) for one in {*labels}}
    forecasts = [
        forecast_unchecked(target, one, float(bases[one.label]), luck, lateness, voting)
        if task.settings.correction.checked
        else (target.estimate(one, one.mean, one.evidence), one.coverage)
        for one, luck in zip(tallies, lucks.tolist(), strict=True)
    ]
    pairs = zip(tallies, rules_in_next_period(examples, tallies, forecasts), strict=True)
    rules = [target.rule(one, *forecast) for one, forecast in pairs]
    if isinstance(target, Classes):
        rules = _with_floors(task, rules, listed, ordered)
    return list(map(Measured, rules, tallies))


def measured_as_given(task: Task, rules: Sequence[Rule]) -> list[Measured]:
    """A list that no search of these rows chose."""
    if not rules:
        return []
    target: Any = task.examples.target
    labels, conjunctions = (
        [target.names.index(one.label) for one in rules],
        [one.conditions for one in rules],
    )
    tallies, found = tally(task.examples, labels, conjunctions, True, task.resources.threads), []
    for one in tallies:  # One row at the base rate speaks for a rule that has none.
        mean = (one.mean * one.evidence + target.base_rates[one.label]) / (one.evidence + 1)
        found.append(
            target.rule(one, target.estimate(one, float(mean), one.evidence), one.coverage)
        )
    return list(map(Measured, _with_floors(task, found, tallies, True), tallies))


def _with_theory(rule: Any, precision: float | None) -> Any:
    return rule if precision is None else replace(rule, theory_precision=precision)


def _with_floors(
    task: Task, rules: list[Any], tallies: list[Tally], ordered: bool
) -> list[AnyRule]:
    if task.why_no_floor:
        return [replace(rule, why_no_floor=task.why_no_floor) for rule in rules]
    counts = [  # Every weight is 1.
        Counted(one.conditions, one.label, one.rows, round(one.by_stratum[one.label]), one.cover)
        for one in tallies
    ]
    table, strata = task.examples.table, task.examples.target.strata
    if task.examples.elsewhere:  # The proof lets only rows vote that were drawn blindly.
        voters = task.examples.elsewhere.voters
        covers = np.unpackbits([one.cover for one in counts], 1, bitorder="little")[:, voters]
        covers = np.packbits(covers, 1, bitorder="little")
        counts = [one._replace(cover=own) for one, own in zip(counts, covers, strict=True)]
        table, strata = table.take(voters), strata[voters]
    proven = floors(table, strata, len(task.columns), counts, ordered)
    found = zip(rules, proven[len(counts) - len(rules) :], strict=True)  # The rules are the last.
    return [replace(rule, guaranteed_precision=floor) for rule, floor in found]
