"""The rule list: each rule is learned on the rows that no earlier one covers.

Every lane builds a whole list of its own, so the lanes' held-out rows judge the whole procedure.
"""

import numpy as np
from numpy.typing import NDArray

from rulecast.search.chance import Verdict
from rulecast.search.corrections import Corrector
from rulecast.search.decoding import decode
from rulecast.search.finder import LANES, Choice, Finder, Settings, choose
from rulecast.search.growth import WORST
from rulecast.search.outcome import Found, Outcome, Progress, Stage, Trial, best_stage, counts, trial_of
from rulecast.search.sample import Sample

RULES_PER_CLASS = 40
RIDGE = 2.0
PRIOR_ROWS = 2.0
PRICE, TOLERANCE = 0.15, 0.005
PATIENCE = 8
SHORTER = 0.0


def cover(sample: Sample, settings: Settings, verdict: Verdict | None, progress: Progress) -> Outcome:
    """Learn a rule list. A `verdict` that no rule is reliable gives the list of none."""
    coverer = _Coverer(sample, settings)
    if verdict is None or verdict.reliable:
        while coverer.add_rule():
            progress(1 - coverer.left[0, :, 0].sum() / coverer.totals[0, 0])
    return coverer.outcome()


class _Coverer:
    def __init__(self, sample: Sample, settings: Settings) -> None:
        self.sample, self.settings = sample, settings
        self.finder, self.corrector = Finder(sample, settings), Corrector(sample, settings)
        self.open = self.finder.everywhere.copy()
        self.left = counts(sample, self.open)
        self.totals = self.left.sum(axis=1)
        self.prior = self.left[0] / (self.totals[0] + 1e-9)
        self.merits = np.full(sample.classes, np.inf)
        if settings.only is not None:
            self.merits[np.arange(sample.classes) != settings.only] = -np.inf
        self.decided = np.zeros(3)  # As `_assess` gives, summed over the rules so far.
        self.found: list[Found] = []
        self.trials: list[Trial] = []
        self.stages: list[Stage] = []
        self.sizes = [0]
        self._record()

    def add_rule(self) -> bool:
        """Add the best rule of any class. False when there is none, or no use in going on."""
        settings, room = self.settings, self.settings.max_conditions
        if settings.max_total_conditions is not None:
            room = min(room, settings.max_total_conditions - self.sizes[-1])
        most = settings.max_rules or RULES_PER_CLASS * self.sample.classes
        present = self.left[0, :, 0] > 0
        if room == 0 or len(self.found) == most or present.sum() < 2:
            return False
        # A rule takes few rows from the other classes, so their last merits remain a good guide.
        choices: dict[int, Choice] = {}
        if self.sample.classes == 2 and settings.only is None:
            self.merits[:] = np.inf
        self.merits[~present] = -np.inf
        while (label := int(self.merits.argmax())) not in choices:
            if self.merits[label] == -np.inf:
                return False
            self.merits[label], choices[label] = self._search(label, room)
        if self.merits[label] == -np.inf:
            return False
        self._take(choices[label])
        return len(self.stages) - 1 - self._best_stage() < PATIENCE + self.sample.classes

    def _search(self, label: int, room: int) -> tuple[float, Choice]:
        sample, settings = self.sample, self.settings
        self.finder.aim_at((sample.labels == label)[:, None], self.open)
        spent = 1 - self.left[0].sum(axis=0) / (self.totals[0] + 1e-9)
        budget = settings.alert_budget - spent if settings.alert_budget < 1 else 1.0
        candidates = self.finder.grow(label, self.open, room, settings.beam_width, RIDGE, budget=budget)
        worth = self.corrector.predict(label, candidates, self.open, RIDGE)
        useful = (candidates.scores > WORST / 2) & self.finder.enriched(candidates, settings.alert_budget == 1)
        worth = worth - SHORTER * np.abs(worth) * candidates.lengths[:, None]
        picks = np.where(useful, worth, -np.inf).argmax(axis=0)
        valid = useful[picks, LANES]
        merit = float(np.median(worth[picks, LANES][valid])) if valid[0] else -np.inf
        return merit, choose(label, candidates, picks, valid)

    def _take(self, choice: Choice) -> None:
        sample = self.sample
        trial = trial_of(sample, choice, self.left)
        shares = self.corrector.shares(choice.label, choice.conditions, self.open)
        self.found.append(Found(choice.label, decode(sample, choice.conditions), trial, shares))
        self.trials.append(trial)
        self.sizes.append(self.sizes[-1] + len(self.found[-1].conditions))
        self.decided += self._assess(counts(sample, choice.cover), choice.label)
        self.open &= ~choice.cover
        self.left = counts(sample, self.open)
        self._record()

    def _assess(self, covered: NDArray[np.float32], label: int | None) -> NDArray[np.float64]:
        """Over the reruns: the held-out Brier loss, and the right answers held out and in training."""
        costs = self.sample.costs[:, None]
        chances = (covered[0] + PRIOR_ROWS * self.prior) * costs
        chances /= chances.sum(axis=0) + 1e-9
        loss = covered[1] * costs * (np.square(chances).sum(axis=0) - 2 * chances + 1)
        if label is None and self.settings.flags_only:
            chances[self.settings.only] = 0
        right = covered[:, chances.argmax(axis=0), LANES] if label is None else covered[:, label]
        return np.array([loss[:, 1:].sum(), right[1, 1:].sum(), right[0, 1:].sum()])

    def _record(self) -> None:
        loss, held, trained = self.decided + self._assess(self.left, None)
        trained_rows, held_rows = self.totals[:, 1:].sum(axis=1) + 1e-9
        default = (self.left[0, :, 0] + PRIOR_ROWS * self.prior[:, 0]).astype(np.float64)
        stage = Stage(len(self.found), loss, held / held_rows, trained / trained_rows, default, np.empty(0))
        self.stages.append(stage)

    def _best_stage(self) -> int:
        if self.settings.correction == "none":
            return len(self.stages) - 1
        return best_stage(self.stages, self.sizes, PRICE, TOLERANCE)

    def outcome(self) -> Outcome:
        best = max(self._best_stage(), min(1, len(self.stages) - 1))
        return Outcome(self.found[:best], self.stages[: best + 1], self.trials)
