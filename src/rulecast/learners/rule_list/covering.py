"""Each rule of a list is learned on the rows that no earlier one covers.

Every lane builds a whole list of its own, so the lanes' held-out rows judge the whole procedure.
"""

import numpy as np

from rulecast.learners.resources import Resources
from rulecast.learners.rule_list.guide import Guide, plain_guide
from rulecast.learners.task import Settings
from rulecast.learners.turns import Rota, Stopping
from rulecast.search.choice import Choice, choose
from rulecast.search.decoding import reads_better_reversed
from rulecast.search.finder import Finder, Shape
from rulecast.search.folds import covered_sums
from rulecast.search.lanes import WIDTH, Masks
from rulecast.search.merit import WORST
from rulecast.search.pool import Stage
from rulecast.search.target import Floats, Singles

RULES_PER_CLASS = 40
# Rows at the base rates that smooth a rule's answer, and the tolerance in stopping. Real labels
# make the held-out loss much noisier than a guide's do.
GUIDED, UNGUIDED = (0.5, 0.0), (6.0, 0.05)
# Both of these fade with the root of the guide's noise, since exact labels reward exact rules.
PRICE = 0.5  # What a condition must take off the held-out loss.
BREADTH = 1.3  # The m of the m-estimate, in roots of the open rows.
FLOOR_BREADTH = 30.0  # Each rule lowers the floors of those after it, so few and broad are best.
LENGTH_COST = 0.025  # The share of its score that a condition costs,
PLENTY = 500  # which fades past so many rows.
SLACK = 0.03  # Of the `Rota`.
PATIENCE = 6
LEAST_HITS = 1.5  # Real rows of its class stand behind each rule, and not made-up ones alone.


class Coverer:
    def __init__(self, guide: Guide, settings: Settings, resources: Resources) -> None:
        self.sample = sample = guide.sample
        self.shares, self.settings = guide.shares, settings
        self.classes, self.progress = sample.target.labels, resources.progress
        self.finder = Finder(sample, settings.criterion, resources.threads)
        self.correction = settings.correction(sample, settings.criterion)
        self.rota, self.open = Rota(self.classes, SLACK), sample.everywhere()
        # Each class's weight in each row: by the real labels, and by the guide.
        self.real = plain_guide(sample).shares * sample.real[:, None, None]
        self.guided = guide.shares * sample.weights[:, None, None]
        self.left, self.guided_left = self._counts(self.open)
        self.totals = self.left.sum(axis=1) + 1e-9
        self.prior = self.guided_left[0] / (self.guided_left[0].sum(axis=0) + 1e-9)
        self.decided = np.zeros(3)  # As `_assess` gives, summed over the rules so far.
        self.choices: list[Choice] = []
        self.stages: list[Stage] = []
        self.prior_rows, tolerance = UNGUIDED if guide.opinions is None else GUIDED
        self.breadth = BREADTH * guide.noise**0.5
        if settings.limits.guaranteed:
            self.breadth = FLOOR_BREADTH
        self.length_cost = LENGTH_COST * min(1.0, PLENTY / float(self.totals[0, 0])) ** 0.5
        self.least_hits = LEAST_HITS * sample.real[sample.real > 0].min()
        self.size = 0
        price = PRICE * sample.scrutiny * guide.noise**0.5
        self.stopping = Stopping(settings.correction.checked, price, tolerance)
        self._record()

    def play(self) -> None:
        """Add the best rule of any class, until there is none, or no use in going on."""
        settings, sample = self.settings, self.sample
        for _ in range(settings.limits.max_rules or RULES_PER_CLASS * self.classes):
            present = np.bincount(sample.target.strata, sample.real * (self.open & 1)) > 0
            tired = self.stopping.waited >= PATIENCE + self.classes
            if tired or not self._room() or present.sum() < 2:
                break
            if self.classes == 2:  # A rule for one changes much for the other.
                self.rota = Rota(2, SLACK)
            labels = [k for k in np.flatnonzero(present).tolist() if settings.only in (None, k)]
            if not (choices := self.rota.next(labels, self._search)):
                break
            self._take(self._better_worded(*choices[:2]))
            self.progress(1 - self.left[0, :, 0].sum() / self.totals[0, 0])

    def _room(self) -> int:
        return self.settings.limits.room(len(self.choices), self.size)

    def _search(self, label: int) -> Choice:
        limits, finder = self.settings.limits, self.finder
        finder.aim_at(self.shares[:, label], self.open)
        ridge = self.breadth * float(self.guided_left[0, :, 0].sum()) ** 0.5 + 1
        shape = Shape(self._room(), self.settings.beam_width, largest=limits.left(self.size))
        found = finder.grow(label, self.open, shape, ridge, limits.fence())
        worth = self.correction.predict(label, found, self.open, ridge)
        worth = (worth - np.abs(worth) * self.length_cost * found.lengths[:, None]).astype(
            np.float32
        )
        hits = covered_sums(self.real[:, label, None].copy(), found.covers, *self.sample.folds)
        useful = finder.enriched(found, least=0.5)
        worth = np.where(useful & (hits[:, 0, 0] >= self.least_hits), worth, np.float32(WORST))
        return choose(label, found, self.open, worth, worth)

    def _better_worded(self, choice: Choice, other: Choice | None = None) -> Choice:
        """Where two classes' rules split the open rows cleanly between them, either will do."""
        if other is None or not reads_better_reversed(self.sample, choice):
            return choice
        real, own = self.sample.real > 0, self.sample.target.strata == choice.label
        clean = np.array_equal(choice.cover & real, self.open & real & own)
        overlap = (choice.cover ^ other.cover ^ self.open) & real
        return other if clean and not overlap.any() else choice

    def _take(self, choice: Choice) -> None:
        self.choices.append(choice)
        self.size += choice.size(self.sample.bins)
        real, guided = self._counts(choice.cover)
        self.decided += self._assess(guided, real[:, choice.label])
        self.open = self.open & ~choice.cover
        self.left = np.maximum(self.left - real, 0)
        self.guided_left = np.maximum(self.guided_left - guided, 0)
        self._record()

    def _counts(self, cover: Masks) -> list[Singles]:
        """Real and guided, each by training and held-out rows, by classes, by lanes."""
        kinds = self.real, self.guided
        return [covered_sums(weights, cover[None], *self.sample.folds)[0] for weights in kinds]

    def _chances(self, guided: Singles) -> Singles:
        smoothed = guided[0] + self.prior_rows * self.prior + 1e-9
        return np.asarray(smoothed / smoothed.sum(axis=0))

    def _assess(self, guided: Singles, right: Singles) -> Floats:
        """Over the reruns: the held-out Brier loss, and right answers held out and in training."""
        chances = self._chances(guided)
        loss = guided[1] * (np.square(chances).sum(axis=0) - 2 * chances + 1)
        return np.array([loss[:, 1:].sum(), right[1, 1:].sum(), right[0, 1:].sum()])

    def _record(self) -> None:
        chances = self._chances(self.guided_left)
        right = self.left[:, chances.argmax(axis=0), np.arange(WIDTH)]
        loss, held, trained = self.decided + self._assess(self.guided_left, right)
        trained_rows, held_rows = self.totals[:, 1:].sum(axis=1)
        self.stopping.add(loss, self.size)
        accuracies = np.array([held / held_rows, trained / trained_rows])
        self.stages.append(Stage(len(self.choices), accuracies))
