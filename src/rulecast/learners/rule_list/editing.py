"""Changes to a whole list, in every lane at once.

A row is worth the guide's share of the class that the list gives it. So the gain of any change is
a plain sum over the rows that move from one line to another, and one scan finds the best.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from rulecast.learners.resources import Resources
from rulecast.learners.rule_list.guide import Guide
from rulecast.learners.rule_list.lines import Counts, Line, Marks, counts_of, reaching, sizes_of
from rulecast.learners.rule_list.revising import Stakes, revised
from rulecast.learners.rule_list.worth import (
    class_sums,
    contrast,
    fill_default,
    fill_gains,
    overwrite,
)
from rulecast.learners.task import Settings
from rulecast.search.beam import Candidates, scratch
from rulecast.search.coded import FIELDS
from rulecast.search.finder import Finder, Shape
from rulecast.search.folds import covered_sums
from rulecast.search.lanes import LANES, WIDTH, Masks, empty
from rulecast.search.merit import WORST
from rulecast.search.target import Singles

BREADTH = 1.5  # The m of the m-estimate, in roots of the class's weight that is to be won.
FLOOR_BREADTH = 45.0  # Each rule lowers the floors of those after it, so few and broad are best.
LEAST_HITS = 1.5  # Real rows of its class stand behind each rule, and not made-up ones alone.


class Offer(NamedTuple):
    merit: float  # The lanes' mean gain for each condition, or -inf if no lane has a rule.
    line: Line
    first: bool  # Whether it goes above all the lines, or below them.


class Editor:
    """It holds the `lines`, the rows `left` to the `default` class, and each row's `worth`."""

    def __init__(self, guide: Guide, settings: Settings, resources: Resources) -> None:
        self.sample = sample = guide.sample
        self.settings, self.values, self.bins = settings, guide.values, sample.bins
        self.classes = sample.target.labels
        # Under a `min_precision`, the aim is to cover rows. So the default is no class, but a bar.
        if bar := min(settings.limits.min_precision, 0.5):
            self.values = np.vstack([self.values, bar * self.values.sum(axis=0, keepdims=True)])
        self.fence, self.longest = settings.limits.fence(), settings.limits.room(0, 0)
        self.finder = Finder(sample, settings.criterion, resources.threads)
        self.correction = settings.correction(sample, settings.criterion)
        self.breadth = FLOOR_BREADTH if settings.limits.guaranteed else BREADTH
        self.least_hits = LEAST_HITS * sample.real[sample.real > 0].min()
        rows, self.everywhere = len(sample.real), sample.everywhere()
        self.work, self.channels, self.spare = scratch(rows), empty(1, rows, 2), empty(3, rows)
        # For each class, the channels of the real rows: their weight, and that of the class.
        self.real = [
            np.column_stack([sample.real, sample.real * sample.target.values(label)])[:, :, None]
            for label in range(self.classes)
        ]
        self.totals = np.array([self.counted(k, self.everywhere) for k in range(self.classes)])
        self.worth = empty(rows)
        self.lines: list[Line] = []
        self._leave(self.everywhere)

    def counted(self, label: int, cover: Masks) -> Singles:
        """Training and held-out rows, by their real weight and that of a class, by lanes."""
        return np.asarray(covered_sums(self.real[label], cover[None], *self.sample.folds)[0])

    def offer(self, label: int, first: bool, price: float) -> Offer:
        """Each lane's new rule of most gain for each condition, if that is above the price."""
        finder, training = self.finder, self.sample.folds.training
        reach, ahead = self.everywhere, self.worth
        start: Singles | float = 0.0
        if not first:  # Below a last rule for the default's class, the next class takes over.
            reach, ahead, default = self.left, self.spare[2], self._default(but=label)
            fill_default(ahead, self.values, default, reach)
            start = self.left_worth[default, LANES] - self.left_worth[self.default, LANES]
        shares, weights = self.spare[:2]
        among, stake = contrast(self.values[label], ahead, reach, training, shares, weights)
        among, ridge = among if first else reach, self.breadth * stake**0.5 + 1
        finder.aim_at(shares, among, weights)
        shape = Shape(self.longest, self.settings.beam_width, largest=self.settings.limits.left(0))
        found = finder.grow(label, among, shape, ridge, self.fence)
        won, weight = finder.covered(found)
        trust = self.correction.predict(label, found, among, ridge) / (found.scores + 1e-30)
        line, merits = self._picked(label, found, 2 * won - weight + start, trust, price)
        line = self._screened(line, reach)
        return Offer(float(merits @ (line.counts[0] > 0)) / WIDTH or -math.inf, line, first)

    def _picked(
        self, label: int, found: Candidates, gains: Singles, trust: Singles, price: float
    ) -> tuple[Line, Singles]:
        """Each lane's best candidate, and its gain for each condition, as far as it is trusted."""
        filled = np.arange(self.longest)[:, None] < found.lengths[:, None, None]
        filled = filled & (found.scores > WORST / 2)[:, None]
        slots = found.rules.reshape(-1, FIELDS, WIDTH), filled.reshape(-1, WIDTH)
        sizes = counts_of(found.rankings, *slots).reshape(filled.shape).sum(axis=1)
        merits = np.where(sizes > 0, gains / np.maximum(sizes, 1), 0)
        merits *= (merits > price) * trust.clip(1e-3, 1)
        picks = merits.argmax(axis=0)
        merits, conditions = merits[picks, LANES], found.rules[picks, :, :, LANES]
        kept = filled[picks, :, LANES].T & (merits > 0)
        line = Line.of(self.bins, label, found.rankings, conditions.transpose(1, 2, 0), kept)
        return line, merits

    def take(self, offer: Offer) -> None:
        line, lines = offer.line, self.lines
        self.lines = [line, *lines] if offer.first else [*lines, line]
        moved = line.cover if offer.first else line.cover & self.left
        overwrite(self.worth, self.values[line.label], moved)
        self._leave(self.left & ~line.cover)

    def revise(self, price: float, most: float) -> None:
        """Choose each condition again, and add none past `most`. What is below `price` goes."""
        lines, sample = list(self.lines), self.sample
        room = np.maximum(most - sizes_of(lines), 0).astype(np.int64)
        for place, reach, rows in self._upwards(lines):
            line = lines[place]
            stakes = Stakes(self.channels, rows, sample.directions[line.label], price, room)
            found = revised(
                self.bins, line.rankings, line.conditions, line.counts, stakes, self.work
            )
            new = Line.of(self.bins, line.label, line.rankings, *found)
            if self.fence:  # The scan knows of no limit, so a lane that breaks one steps back.
                back = (new.counts[0] > 0) & ~self._sound(new, reach)
                conditions = np.where(back, line.conditions, new.conditions)
                filled = np.where(back, line.counts, new.counts) > 0
                new = Line.of(self.bins, line.label, line.rankings, conditions, filled)
            lines[place], room = new, room + (line.counts - new.counts).sum(axis=0)
        self._set(lines)

    def prune(self, most_rules: float, most: float) -> bool:
        """Take out the conditions and rules that earn the least, until the limits are met."""
        lines, slots = list(self.lines), np.arange(self.longest)[:, None]
        while True:
            crowded = sum((line.counts[0] > 0 for line in lines), 0 * LANES) > most_rules
            if not (going := crowded | (sizes_of(lines) > most)).any():
                break
            losses = np.empty((len(lines), self.longest + 1, WIDTH))
            for place, _, rows in self._upwards(lines):
                losses[place] = self._losses(lines[place], rows, crowded)
            places, picks = np.divmod(losses.reshape(-1, WIDTH).argmin(axis=0), self.longest + 1)
            emptied = ((picks == slots) | (picks == self.longest)) & going
            for place in set(places[going].tolist()):
                lines[place] = lines[place].keeping(self.bins, ~(emptied & (places == place)))
        pruned = (sizes_of(lines) < sizes_of(self.lines)).any()
        if pruned:
            self._set(lines)
        return bool(pruned)

    def _losses(self, line: Line, rows: Masks, crowded: Marks) -> Singles:
        """By lanes: the loss for each condition saved, without each slot and without the rule."""
        covers = np.vstack([line.rests(self.bins), line.cover])
        gains = covered_sums(self.channels[0], covers, rows, 0 * rows)[:, 0, 0]
        spare = ((line.counts > 0).sum(axis=0) > 1) & ~crowded & (self.fence is None)
        saved = np.vstack([line.counts * spare, line.counts.sum(axis=0)])
        lost = np.vstack([gains[-1] - gains[:-1], gains[-1]])
        return np.where(saved > 0, lost / np.where(crowded, 1, np.maximum(saved, 1)), np.inf)

    def _upwards(self, lines: list[Line]) -> Iterator[tuple[int, Masks, Masks]]:
        """From the last line up: its place, the rows that reach it, and those of its `Stakes`.

        It fills the channels for each. The caller may replace the line that it is at.
        """
        reach, below, sample = reaching(lines, self.everywhere), self.spare[2], self.sample
        fill_default(below, self.values, self.default, self.everywhere)
        for place in reversed(range(len(lines))):
            own, rows = self.values[lines[place].label], reach[place] & sample.folds.training
            yield place, reach[place], fill_gains(own, below, sample.weights, rows, self.channels)
            overwrite(below, own, lines[place].cover)

    def _sound(self, line: Line, reach: Masks) -> Marks:
        """Whether its real training rows are above the base rate, and meet the limits."""
        weight, hits = self.counted(line.label, line.cover & reach)[0]
        everything, cases = self.totals[line.label, 0]
        sound = (hits >= self.least_hits) & (hits * everything > cases * weight)
        if fence := self.fence:
            least = fence.least_precision
            margin = fence.clearance * np.sqrt(least * (1 - least) * weight)
            sound &= (weight >= fence.least_coverage * everything) & (
                hits >= least * weight + margin
            )
        return np.asarray(sound)

    def _screened(self, line: Line, reach: Masks) -> Line:
        sound = self._sound(line, reach)
        return line if sound[line.counts[0] > 0].all() else line.keeping(self.bins, sound)

    def _set(self, lines: list[Line]) -> None:
        """Make these the list, less the rules that are not sound."""
        self.lines, left = [], self.everywhere
        for given in lines:
            if (line := self._screened(given, left)).counts.any():
                self.lines.append(line)
                overwrite(self.worth, self.values[line.label], line.cover & left)
                left = left & ~line.cover
        self._leave(left)

    def _leave(self, left: Masks) -> None:
        """Give the rows that no rule covers their best class."""
        self.left, self.left_worth = (
            left,
            class_sums(self.values, left & self.sample.folds.training),
        )
        self.default = self._default()
        fill_default(self.worth, self.values, self.default, left)

    def _default(self, but: int | None = None) -> Counts:
        if len(self.values) > self.classes:
            return np.full(WIDTH, self.classes)
        worth = self.left_worth.copy()
        worth[[label for label in (but, self.settings.only) if label is not None]] = -1
        return np.asarray(worth.argmax(axis=0))
