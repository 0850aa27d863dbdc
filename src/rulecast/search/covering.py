"""The rule list: each rule is learned on the rows that no earlier one covers.

Every lane builds a whole list of its own, so the lanes' held-out rows judge the whole procedure.
"""

import numpy as np
from numpy.typing import NDArray

from rulecast.compiling import kernel
from rulecast.search.corrections import Corrector
from rulecast.search.decoding import Decoder, reads_better_reversed
from rulecast.search.finder import Choice, Finder, Settings, Shape, choose
from rulecast.search.growth import WORST, Candidates
from rulecast.search.guide import Guide
from rulecast.search.lanes import WIDTH, LaneArray, Masks, load, store, where
from rulecast.search.outcome import (
    HITS,
    Found,
    Outcome,
    Progress,
    Stage,
    Stopping,
    Trial,
    counts,
    found_of,
    trial_of,
)
from rulecast.threads import Threads

RULES_PER_CLASS = 40
# Rows at the base rates that smooth a rule's answer, and the tolerance in stopping. Real labels
# make the held-out loss much noisier than a guide's do.
GUIDED, UNGUIDED = (0.5, 0.0), (6.0, 0.05)
# Both of these fade with the root of the guide's noise, since exact labels reward exact rules.
PRICE = 0.5  # What a condition must take off the held-out loss.
BREADTH = 1.3  # The m of the m-estimate, in roots of the open rows.
LENGTH_COST = 0.025  # The share of its score that a condition costs,
PLENTY = 500  # which fades past so many rows.
NEARLY = 0.03  # A fresh rule this near the best stale merit is taken without searching further.
PATIENCE = 6
LEAST_HITS = 1.5


def cover(
    guide: Guide, settings: Settings, reliable: bool, threads: Threads, progress: Progress
) -> Outcome:
    """Learn a rule list or, where no rule is `reliable`, the list of none."""
    coverer = _Coverer(guide, settings, threads)
    while reliable and coverer.add_rule():
        progress(1 - coverer.left[0, :, 0].sum() / coverer.totals[0, 0])
    return coverer.outcome()


class _Coverer:
    def __init__(self, guide: Guide, settings: Settings, threads: Threads) -> None:
        self.sample = sample = guide.sample
        self.shares, self.opinions, self.settings = guide.shares, guide.opinions, settings
        self.finder, self.corrector = Finder(sample, settings, threads), Corrector(sample, settings)
        self.decoder = Decoder(sample)
        self.open = self.finder.everywhere.copy()
        self.left = counts(sample, self.open)  # By the real labels, unlike `guided_left`.
        self.guided_left = self._guided_counts(self.open)
        self.totals = self.left.sum(axis=1)
        self.prior = self.guided_left[0] / (self.guided_left[0].sum(axis=0) + 1e-9)
        self.merits = np.full(sample.classes, np.inf)
        self.decided = np.zeros(3)  # As `_assess` gives, summed over the rules so far.
        self.found: list[Found] = []
        self.trials: list[Trial] = []
        self.stages: list[Stage] = []
        self.prior_rows, tolerance = GUIDED if settings.guided else UNGUIDED
        self.breadth = BREADTH * guide.noise**0.5
        self.length_cost = LENGTH_COST * min(1.0, PLENTY / float(self.totals[0, 0])) ** 0.5
        self.least_hits = LEAST_HITS * sample.real[sample.real > 0].min()
        self.size = 0
        self.stopping = Stopping(settings.correction, PRICE * guide.noise**0.5, tolerance)
        self._record()

    def add_rule(self) -> bool:
        """Add the best rule of any class. False when there is none, or no use in going on."""
        settings, classes, room = self.settings, self.sample.classes, self.settings.room(self.size)
        wanted = self.left[0, :, 0] > 0
        most = settings.max_rules or RULES_PER_CLASS * classes
        if room == 0 or len(self.found) == most or wanted.sum() < 2:
            return False
        if settings.only is not None:
            wanted &= np.arange(classes) == settings.only
        # Among many classes, a rule changes little for the others: their last merits are a guide.
        if classes == 2 or self.merits[wanted].max(initial=-np.inf) == -np.inf:
            self.merits[:] = np.inf
        self.merits[~wanted] = -np.inf
        choices: dict[int, Choice] = {}
        while (top := self.merits.max()) > -np.inf:
            best = max(choices.values(), key=lambda choice: choice.merit, default=None)
            if best and top < np.inf and best.merit >= top - NEARLY * abs(top) * (classes > 2):
                self._take(self._better_worded(best, choices.get(1 - best.label)))
                return settings.flags_only or self.stopping.waited < PATIENCE + classes
            label = int(self.merits.argmax())
            choices[label] = self._search(label, room)
            self.merits[label] = choices[label].merit
        return False

    def _search(self, label: int, room: int) -> Choice:
        settings, finder = self.settings, self.finder
        finder.aim_at(self.shares[label], self.open)
        spent = 1 - self.left[0].sum(axis=0) / (self.totals[0] + 1e-9)
        budget = settings.alert_budget - spent if settings.alert_budget < 1 else 1.0
        ridge = self.breadth * float(self.guided_left[0, :, 0].sum()) ** 0.5 + 1
        candidates = finder.grow(
            label, self.open, Shape(room, settings.beam_width), ridge, budget=budget
        )
        worth = self.corrector.predict(label, candidates, self.open, ridge)
        worth = worth - np.abs(worth) * (self.length_cost * candidates.lengths[:, None]).astype(
            np.float32
        )
        useful = (candidates.scores > WORST / 2) & self._supported(label, candidates)
        useful &= finder.enriched(candidates, majority=settings.alert_budget == 1)
        worth = np.where(useful, worth, np.float32(WORST))
        return choose(label, candidates, worth, worth)

    def _supported(self, label: int, candidates: Candidates) -> NDArray[np.bool_]:
        """Whether real rows of the class stand behind each rule, and not made-up ones alone."""
        hits = np.array([counts(self.sample, cover)[0, label] for cover in candidates.covers])
        return np.asarray(hits >= self.least_hits)

    def _better_worded(self, choice: Choice, other: Choice | None) -> Choice:
        """Where two classes' rules split the open rows cleanly between them, either will do."""
        if (
            other is None
            or other.merit == -np.inf
            or not reads_better_reversed(self.sample, choice)
        ):
            return choice
        real, own = self.sample.real > 0, self.sample.labels == choice.label
        clean = np.array_equal(choice.cover & real, self.open & real & own)
        return (
            other
            if clean and not ((choice.cover ^ other.cover ^ self.open) & real).any()
            else choice
        )

    def _take(self, choice: Choice) -> None:
        sample = self.sample
        trial = trial_of(sample, choice, self.left)
        shares = self.corrector.shares(choice.label, choice.conditions, self.open)
        self.found.append(found_of(self.decoder, choice, shares, self.opinions))
        self.trials.append(trial)
        self.size += len(self.found[-1].conditions)
        guided = self._guided_counts(choice.cover)
        self.decided += self._assess(guided, trial.weights[HITS])
        self.open &= ~choice.cover
        self.left = counts(sample, self.open)
        self.guided_left = np.maximum(self.guided_left - guided, 0)
        self._record()

    def _guided_counts(self, cover: Masks) -> NDArray[np.float32]:
        shares = self.shares.reshape(-1, WIDTH)
        return _share_sums(shares, self.sample.weights, cover, self.sample.training)

    def _chances(self, guided: NDArray[np.float32]) -> NDArray[np.float32]:
        smoothed = guided[0] + self.prior_rows * self.prior + 1e-9
        return np.asarray(smoothed / smoothed.sum(axis=0))

    def _assess(
        self, guided: NDArray[np.float32], right: NDArray[np.float32]
    ) -> NDArray[np.float64]:
        """Over the reruns: the held-out Brier loss, and right answers held out and in training."""
        chances = self._chances(guided)
        loss = guided[1] * (np.square(chances).sum(axis=0) - 2 * chances + 1)
        return np.array([loss[:, 1:].sum(), right[1, 1:].sum(), right[0, 1:].sum()])

    def _record(self) -> None:
        chances = self._chances(self.guided_left)
        if self.settings.flags_only:
            others = np.delete(chances, self.settings.label, axis=0).max(axis=0)
            chances[self.settings.label] = np.minimum(chances[self.settings.label], 0.99 * others)
        right = self.left[:, chances.argmax(axis=0), np.arange(WIDTH)]
        loss, held, trained = self.decided + self._assess(self.guided_left, right)
        trained_rows, held_rows = self.totals[:, 1:].sum(axis=1) + 1e-9
        self.stopping.add(loss, self.size)
        self.stages.append(Stage(len(self.found), held / held_rows, trained / trained_rows))

    def outcome(self) -> Outcome:
        # Alerts are worth raising while they meet their limits, whatever they do to accuracy.
        best = len(self.found) if self.settings.flags_only else self.stopping.best
        return Outcome(self.found[:best], self.stages[: best + 1], self.trials)


@kernel
def _share_sums(
    shares: LaneArray, weights: NDArray[np.float32], cover: Masks, training: Masks
) -> NDArray[np.float32]:
    """As `class_sums`, where each row is shared among the classes."""
    rows = len(cover)
    result = np.zeros((2, len(shares) // rows, WIDTH), dtype=np.float32)
    trained, held = result[0], result[1]
    for row in range(rows):
        inside, outside = cover[row] & training[row], cover[row] & ~training[row]
        for label in range(len(trained) if cover[row] else 0):
            share = load(shares, label * rows + row) * weights[row]
            store(trained, label, load(trained, label) + where(inside, share, 0.0))
            store(held, label, load(held, label) + where(outside, share, 0.0))
    return result
