"""The scorecard: a set of one-condition rules, with each lane's weights rounded to points."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from rulecast.errors import InputError
from rulecast.learners.assembly import assemble, step_of
from rulecast.learners.figures import Measured, measured, measured_unchecked
from rulecast.learners.risk_table import risks_on
from rulecast.learners.rule_set.boosting import Booster
from rulecast.learners.rule_set.deciding import Decided, decided
from rulecast.learners.rule_set.learning import in_order, rising, to_finish
from rulecast.learners.rule_set.pointing import pointed
from rulecast.learners.rule_set.whole import finished
from rulecast.learners.task import Settings, Task
from rulecast.rules.model import AccuracyForecast, Model, Step
from rulecast.rules.risks import Band
from rulecast.rules.scorecard import Item, Scorecard, default_for, extent_of
from rulecast.search.blocks import Among
from rulecast.search.chance import Verdict
from rulecast.search.choice import Choice
from rulecast.search.coded import NEGATED
from rulecast.search.decoding import opposite, printed_share
from rulecast.search.lanes import WIDTH, Masks
from rulecast.search.pool import Pool, Stage, empty_pool
from rulecast.search.target import Floats
from rulecast.targets.classes import Classes

TOLERANCE = 0.002  # The card is the smallest whose held-out AUC is so near the best.
SPARE_FLAGS = 0.1  # For a recall, it grows until it clears all but this part of the most rows.
OPENINGS = 0.6, 0.7, 0.8, 0.9
LEAST_SLOPE = 0.01  # So that the line tells the totals apart.


def learn_scorecard(task: Task) -> Model:
    target, verdict = cast(Classes, task.sample.target), task.verdict()
    if target.labels != 2:
        raise InputError(
            f"Only binary classification is supported by a scorecard, and the target has"
            f" {target.labels} classes. Make it one class against the rest, or fit a rule set"
        )
    card = _card(to_finish(task), verdict)
    # A recall is met by leaving the lowest totals alone. If those hold too many cases, an item
    # that covers most rows sets the safest ones apart, though it adds little to the AUC.
    for opening in OPENINGS if verdict.reliable and _rules_out(task) else ():
        if _flagged(card.forecast) < 1:
            break
        if _flagged((wider := _card(task, verdict, opening)).forecast) < 1:
            card = wider
    return card


def _rules_out(task: Task) -> bool:
    """Whether the aim is a recall alone, so that the fewer rows are flagged, the better."""
    limits = task.settings.limits
    return limits.min_recall > 0 and not limits.strict and task.settings.correction.checked


def _flagged(forecast: Any) -> float:
    return float(forecast.flagged)


def _card(task: Task, verdict: Verdict, opening: float = 0.0) -> Model:
    """`opening` is the least share of the rows that the first item covers."""
    target, limits = cast(Classes, task.sample.target), task.settings.limits.without_aims()
    label = task.census().label
    # A long list of categories counts as several items.
    most = min(filter(None, (limits.max_rules, limits.max_total_conditions)), default=None)
    settings = task.settings._replace(limits=replace(limits, max_total_conditions=most))
    # With one condition to a rule, a longer set to learn from takes time and adds nothing.
    booster = Booster(task.sample, settings, verdict, task.resources)
    if opening:
        booster.open_with(label, max(opening, limits.min_coverage))
    booster.play()
    choices, stages, count = booster.ledger.stages(range(booster.stopping.stages))
    stages = [one for one, after in pairwise(stages) if one.rules != after.rules] + stages[-1:]
    maker = _Maker(task, booster.vote.pool, [_toward(task, label, one) for one in choices], stages)
    found = measured(task, booster.correction, maker.choices, count)
    path, trade_off, notes = maker.cards(found)
    last = maker.on_all_rows(found, settings) if task.combed else None
    # The finish heeds the loss alone, and may drop the items that clear rows for a recall.
    if last and not (
        _rules_out(task) and _flagged(last.path[0].forecast) > _flagged(path[-1].forecast)
    ):
        path, trade_off, notes = last._replace(path=[*path, *last.path])
    path = rising(path[::-1], -1)[::-1]
    pairs = zip(path[-1].members, path[-1].weights, strict=True)
    items = [replace(item, weight=points) for item, points in pairs]
    own: dict[str, Any] = {
        "label": target.names[label],
        "risks": path[-1].risks,
        "trade_off": trade_off,
    }
    make = partial(Scorecard, **own, **target.fields())
    return assemble(task, verdict.reliable or bool(items), items, path, make, notes)


def _toward(task: Task, label: int, choice: Choice) -> tuple[Choice, int]:
    """The item for the card's class, and the sign of its points, which is + if it may be."""
    if choice.label == label:
        return choice, 1
    conditions = choice.conditions.copy()
    conditions[:, NEGATED] ^= 1
    other = choice._replace(label=label, conditions=conditions, cover=~choice.cover)
    least = task.settings.limits.min_coverage
    if least and printed_share(task.sample, other) < least:
        return choice._replace(label=label), -1
    return other, 1


class _Maker:
    """Turns the stages of a vote into cards, and into a pool of their own that can be replayed."""

    def __init__(
        self, task: Task, voted: Pool, turned: Sequence[tuple[Choice, int]], stages: Sequence[Stage]
    ) -> None:
        """`turned` holds the items as `_toward` gives them."""
        self.task, self.voted, self.stages = task, voted, stages
        self.sample, self.census = task.sample, task.census()
        self.label = self.census.label
        self.choices, self.signs = [one for one, _ in turned], [one for _, one in turned]
        self.entries = [
            2 + np.flatnonzero(cast(Floats, stage.pooled)[2:].any(axis=1)) for stage in stages
        ]
        self.pool = empty_pool(2, len(self.sample.real), sum(map(len, self.entries)))
        self.areas: list[float] = []
        self.amongs: list[Among] = []  # On an engine: the rows of each item of a finished card.
        self.taken = stages[0]  # The card's own stage, once there is one.
        self.pool.labels[2:], self.filled = self.label, 2

    def cards(self, found: Sequence[Measured], last: bool = False) -> Decided:
        """The stages up to the one that is taken, as steps of the path."""
        items = [Item(**vars(one.rule)) for one in found]
        holds = np.zeros((len(found), self.task.examples.table.rows), np.uint8)
        for row, one, choice in zip(holds, found, self.choices, strict=False):
            row[:] = np.unpackbits(one.tally.cover, count=len(row), bitorder="little")
            if choice.lists:  # As it was searched, no row had a say in its own category's place.
                row[self.sample.drawn[self.sample.order]] = choice.cover & 1
        stages, steps = [], []
        self.amongs = [one.tally.among for one in found if last and one.tally.among]
        for voted, entries in zip(self.stages, self.entries, strict=True):
            stage, step = self._card(voted, entries, items, holds)
            stages.append(stage)
            steps.append(step)
        if self.task.settings.correction.checked and (areas := np.array(self.areas[1:])).size:
            size = 2 + int(np.argmax(areas >= areas.max() - TOLERANCE))
            if _rules_out(self.task):
                longer = stages[size - 1 :], steps[size - 1 :]
                path = decided(self.task, self.pool, self.choices, *longer).path
                shares = np.array([_flagged(step.forecast) for step in path])
                size += int(np.argmax(shares <= shares.min() + SPARE_FLAGS * (1 - shares.min())))
            stages, steps = stages[:size], steps[:size]
        self.taken = stages[-1]
        path, trade_off, notes = decided(self.task, self.pool, self.choices, stages, steps)
        path = list(map(self._with_area, map(self._with_cut_off, path, stages), self.areas))
        return Decided(path, trade_off, notes)

    def on_all_rows(self, found: Sequence[Measured], settings: Settings) -> Decided | None:
        """The card that was taken, finished as a set is but no longer, and rounded again."""
        task, stage, label, limits = self.task, self.taken, self.label, settings.limits
        if size := sum(found[at].rule.size for at in stage.members):
            limits = replace(limits, max_total_conditions=size)
        # To a set, an item with negative points is a rule for the other class.
        stage = stage._replace(weights=tuple(map(abs, stage.weights)))
        rules = [
            Measured(rule, counted._replace(label=label if sign > 0 else 1 - label))
            for (rule, counted), sign in zip(found, self.signs, strict=False)
        ]
        as_set = task._replace(settings=settings._replace(limits=limits))
        if not (ending := finished(as_set, task.sample, self.pool, self.choices, stage, rules)):
            return None
        # Only the reruns know the luck of a list of categories, so such an item stays as it is.
        listing = {
            one.rule.conditions: (one, choice.lists)
            for one, choice in zip(found, self.choices, strict=False)
            if choice.lists
        }
        turned, items = [], []
        for choice, rule in zip(ending.choices, ending.rules, strict=True):
            own, lists = rule.conditions, listing.get(rule.conditions, (None, {}))[1]
            assert rule.train
            if (
                choice.label != label
                and not lists
                and 1 - rule.train.coverage >= limits.min_coverage
            ):
                own = (opposite(own[0], task.examples.table),)
                choice = choice._replace(label=label, cover=~choice.cover)
            turned.append(
                (choice._replace(label=label, lists=lists), 1 if choice.label == label else -1)
            )
            items.append((label, own))
        found = [
            listing.get(one.rule.conditions, [one])[0]
            for one in measured_unchecked(task, items, voting=True)
        ]
        return _Maker(task, ending.pool, turned, [ending.stage]).cards(found, True)

    def _card(
        self, stage: Stage, entries: NDArray[np.intp], items: list[Item], holds: NDArray[np.uint8]
    ) -> tuple[Stage, Step]:
        covers, weights = self._lanes(stage, entries)
        points, intercepts, slopes, kept, area = pointed(self.sample, self.label, covers, weights)
        self.areas.append(area)
        members = [place for place, own in zip(stage.members, points[:, 0], strict=False) if own]
        own = points[points[:, 0] != 0, 0]
        lowest, _ = extent_of(own.tolist())
        there = tuple(
            (self.amongs[at], one)
            for at, one in zip(members, own.tolist(), strict=True)
            if self.amongs
        )
        risks = risks_on(self.task.examples, self.label, own @ holds[members], lowest, kept, there)
        # Lane 0 decides by its table, so its line is made to cross where that does.
        costs, slopes[0] = self.sample.target.costs, max(slopes[0], LEAST_SLOPE)
        lean = math.log(costs[self.label] / costs[1 - self.label])
        intercepts[0] = -lean - slopes[0] * (self._even(risks, own) - 0.5)
        start, self.filled = self.filled, self.filled + len(covers)
        pooled = np.zeros((self.filled, WIDTH), np.float32)
        pooled[self.label], pooled[start:] = intercepts, points * slopes
        self.pool.covers[start : self.filled] = covers
        default = tuple((intercepts[0] * (np.arange(2) == self.label)).tolist())
        line = default, tuple((own * slopes[0]).tolist())
        stage = Stage(len(own), stage.performance, *line, pooled, (0, 0), tuple(members))
        chosen = [items[place] for place in members]
        step = replace(step_of(self.task, chosen, stage), risks=risks)
        return stage, in_order(replace(step, weights=tuple(own.astype(float).tolist())), chosen)

    def _lanes(self, stage: Stage, entries: NDArray[np.intp]) -> tuple[Masks, Floats]:
        """The covers of a stage's rules, and what each adds for the label. Lane 0 is as printed."""
        signs = np.where(self.voted.labels[entries] == self.label, 1.0, -1.0)
        covers = self.voted.covers[entries] & ~np.uint16(1)
        weights = cast(Floats, stage.pooled)[entries] * signs[:, None]
        weights[:, 0] = 0
        for slot, (place, weight) in enumerate(zip(stage.members, stage.weights, strict=True)):
            covers[slot] |= self.choices[place].cover & 1
            weights[slot, 0] = weight * self.signs[place]
        return covers, weights

    def _even(self, risks: Sequence[Band], points: NDArray[np.int64]) -> int:
        """The least total at which the label is the better guess. Of equals, the first class is."""
        costs = self.sample.target.costs
        for band in risks:
            lead = band.risk * costs[self.label] - (1 - band.risk) * costs[1 - self.label]
            if lead > 0 or (lead == 0 and self.label == 0):
                return band.total
        return extent_of(points.tolist())[1] + 1

    def _with_area(self, step: Step, area: float) -> Step:
        if not (step.rules and isinstance(step.forecast, AccuracyForecast)):
            return step
        auc, interval = self.census.auc([area, area])
        return replace(step, forecast=replace(step.forecast, auc=auc, auc_interval=interval))

    def _with_cut_off(self, step: Step, stage: Stage) -> Step:
        """The total at which the stage's line, with the costs that an aim has set, turns over."""
        costs = step.costs or self.sample.target.costs
        lead = stage.default[self.label] + math.log(costs[self.label] / costs[1 - self.label])
        lowest, highest = extent_of([int(one) for one in step.weights])
        slope = sum(map(abs, stage.weights)) / (highest - lowest) if step.rules else LEAST_SLOPE
        cut_off = min(max(math.floor(-lead / slope) + 1, lowest), highest + 1)
        if step.costs and cut_off > step.risks[-1].total:  # The aim allows no training row.
            cut_off = highest + 1
        return replace(step, default=default_for(cut_off, self.label), costs=())
