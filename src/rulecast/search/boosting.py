"""The rule set: rules added in rounds, each aimed at what the vote so far gets wrong.

Every lane builds a whole set of its own, so the lanes' held-out rows judge the whole procedure.
"""

import threading
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulecast.rules.conditions import Absence, Condition
from rulecast.search.chance import WIDE_BEAM, Verdict
from rulecast.search.corrections import Corrector
from rulecast.search.decoding import decode
from rulecast.search.finder import LANES, Candidates, Choice, Finder, Settings, choose
from rulecast.search.growth import NEGATED, NEWTON, WORST
from rulecast.search.lanes import EVERY_LANE, WIDTH, zeros
from rulecast.search.outcome import (
    Found,
    Outcome,
    Progress,
    Stage,
    Trial,
    best_stage,
    counts,
    trial_of,
)
from rulecast.search.sample import Map, Sample, channel_sums
from rulecast.search.voting import Vote, assess, fill_channels, refit

RULES_PER_CLASS = 20
RIDGE = 8.0  # On pure noise; it fades with the held-out loss, as rules explain the labels.
FADING = 0.6
LEAST_RIDGE = 0.05
CONDITION_COST = 0.75  # In units of the score, which is near χ².
LENGTH_POWER = 0.3  # A long rule must also gain in proportion, or strong signals get long rules.
LEAST_GAIN = 1.0
HANDICAP = 0.5
NEAR_BEST = 0.7  # A round takes each class's rule that scores this share of the best.
PRICE, TOLERANCE = 0.15, 0.005
PATIENCE = 12  # Rounds, for two classes, without a better held-out loss.
EASINGS = (0.4, 0.15)


class Offer(NamedTuple):
    merit: float
    choice: Choice


def boost(
    sample: Sample, settings: Settings, verdict: Verdict | None, map: Map, progress: Progress
) -> Outcome:
    """Learn a rule set. A `verdict` that no rule is reliable gives the set of none."""
    booster = _Booster(sample, settings, verdict)
    if verdict is None or verdict.reliable:
        booster.play(map, progress)
    return booster.outcome()


def vote_shares(
    sample: Sample, settings: Settings, verdict: Verdict, map: Map, progress: Progress
) -> NDArray[np.float32]:
    """Classes by rows by lanes: the probabilities that each lane's rule set gives."""
    booster = _Booster(sample, settings, verdict)
    booster.play(map, progress)
    return booster.vote.odds.reshape(sample.classes, -1, WIDTH) / booster.vote.total


class _Booster:
    def __init__(self, sample: Sample, settings: Settings, verdict: Verdict | None) -> None:
        self.sample, self.settings, self.verdict = sample, settings, verdict
        classes, rows = sample.classes, len(sample.labels)
        # A rule that is found again takes a turn and strengthens its twin, but is no new rule.
        wanted = settings.max_rules
        self.most_added = RULES_PER_CLASS * classes if wanted is None else 2 * min(wanted, rows)
        self.turns = np.full(classes, RULES_PER_CLASS if wanted is None else self.most_added)
        voters = classes + self.most_added
        self.vote = Vote(
            sample.labels,
            sample.weights,
            sample.training,
            zeros(classes * rows),
            zeros(rows),
            np.arange(voters),
            np.empty((voters, rows), dtype=np.uint16),
            zeros(voters),
        )
        self.vote.rule_covers[:classes] = EVERY_LANE
        self.everywhere = self.vote.rule_covers[0]
        self.totals = counts(sample, self.everywhere)
        self._start_from_base_rates()
        self.corrector = Corrector(sample, settings)
        self.finders = threading.local()
        self.merits = np.full(classes, np.inf)
        self.added, self.ridge, self.unexplained = 0, RIDGE, 1.0
        self.found: list[Found] = []
        self.trials: list[Trial] = []
        self.twins: dict[bytes, int] = {}
        self.owners: list[int] = []  # For each added rule, its place in `found`.
        self.stages: list[Stage] = []
        self.sizes: list[int] = []
        self._record()

    def _start_from_base_rates(self) -> None:
        vote, classes = self.vote, self.sample.classes
        weights = np.bincount(vote.labels, vote.weights, classes) + 0.1
        shares = weights / weights.mean()
        vote.rule_weights[:classes] = np.log(shares)[:, None]
        vote.odds.reshape(classes, -1)[:] = shares[:, None]
        vote.total[:] = shares.sum()
        refit(vote, np.arange(classes), RIDGE)

    def play(self, map: Map, progress: Progress) -> None:
        while self._play_round(map):
            progress(self.added / self.most_added)
        if self._room() == 0 and self.added < self.most_added:
            # The ridge holds weights back for rules to come, but a limit has barred those.
            for easing in EASINGS:
                self.ridge *= easing
                self._refit([*range(self.sample.classes + self.added)] * 3)
                self._record()

    def _play_round(self, map: Map) -> bool:
        """Search the most promising classes, and add their good rules. False when it is over."""
        room = self._room()
        self.merits[self.turns == 0] = -np.inf
        if room == 0 or self.merits.max() == -np.inf:
            return False
        ranked = np.argsort(-self.merits, kind="stable")
        promising = np.sum(self.merits >= min(self.merits.max(), NEAR_BEST * self.merits.max()))
        labels = [label for label in ranked[: max(2, promising)].tolist() if self.turns[label]]
        searched = list(map(lambda label: self._search(label, room), labels))
        offers = [self._judge(label, found) for label, found in zip(labels, searched, strict=True)]
        offers.sort(key=lambda offer: -offer.merit)
        for merit, choice in offers:
            self.merits[choice.label] = merit
        if offers[0].merit == -np.inf:
            return True
        bar = min(offers[0].merit, NEAR_BEST * offers[0].merit)
        taken = [offers[0].choice.label] if self._add(offers[0].choice) else []
        for merit, choice in offers[1:]:
            if merit >= bar and (self.sample.classes > 2 or merit * self._left_of(choice) >= bar):
                taken += [choice.label] * self._add(choice)
        voters = self.vote.rule_labels[: self.sample.classes + self.added]
        stale = np.isin(voters, taken) if self.sample.classes > 2 else voters >= 0
        self._refit(np.roll(np.flatnonzero(stale), -len(taken) if self.sample.classes > 2 else -2))
        self._record()
        return not self._stalled()

    def _room(self) -> int:
        """The most conditions that the next rule may have."""
        settings = self.settings
        if self.added == self.most_added or len(self.found) == settings.max_rules:
            return 0
        if settings.max_total_conditions is None:
            return settings.max_conditions
        used = sum(len(rule.conditions) for rule in self.found)
        return min(settings.max_conditions, settings.max_total_conditions - used)

    def _aimed_finder(self, label: int) -> Finder:
        if not hasattr(self.finders, "own"):
            self.finders.own = Finder(self.sample, self.settings)
        finder: Finder = self.finders.own
        fill_channels(self.vote, label, self.settings.criterion == NEWTON, finder.channels)
        return finder

    def _search(self, label: int, room: int) -> Candidates:
        newton, verdict = self.settings.criterion == NEWTON, self.verdict
        faint = verdict is not None and not verdict.obvious and not self.added
        return self._aimed_finder(label).grow(
            label,
            self.everywhere,
            room,
            max(self.settings.beam_width, WIDE_BEAM if faint else 1),
            self.ridge,
            handicaps=verdict.luck * np.float32(HANDICAP * self.unexplained)
            if verdict and newton
            else None,
            least_gain=LEAST_GAIN if newton else 0.0,
        )

    def _judge(self, label: int, candidates: Candidates) -> Offer:
        scores = candidates.scores
        worth = self.corrector.predict(label, candidates, self.everywhere, self.ridge)
        useful = scores > WORST / 2
        if self.settings.criterion == NEWTON:
            lengths = candidates.lengths[:, None]
            rates = scores / lengths**LENGTH_POWER
            worth = rates - (scores - worth) - CONDITION_COST * lengths
            useful &= scores > 1e-4
        else:  # More missed weight than false: else its weight in the vote would be zero.
            rates = worth
            useful &= candidates.sums[:, 0] > candidates.sums[:, 1]
        picks = np.where(useful, worth, -np.inf).argmax(axis=0)
        valid = useful[picks, LANES]
        merit = float(rates[picks, LANES][valid].mean()) if valid[0] else -np.inf
        return Offer(merit, choose(label, candidates, picks, valid))

    def _left_of(self, choice: Choice) -> float:
        """The share of a rule's gain that the other class's new rule has left to it."""
        if self.settings.criterion != NEWTON:
            return 0.0
        channels, training = self._aimed_finder(choice.label).channels, self.sample.training
        own, whole = channel_sums(channels, np.stack([choice.cover, self.everywhere]), training)
        gains = np.maximum(own[0], 0) ** 2 / (
            own[1] * (1 - own[1] / (whole[1] + 1e-9)) + self.ridge
        )
        return float(gains.sum() / choice.scores.sum())

    def _add(self, choice: Choice) -> bool:
        if len(choice.conditions) > self._room():
            return False
        label, covered = choice.label, (choice.cover & 1).astype(np.bool_)
        if self.sample.classes == 2:  # A rule for one class is the opposite rule for the other.
            key = np.packbits(covered ^ bool(label)).tobytes()
        else:
            key = label.to_bytes(4) + np.packbits(covered).tobytes()
        if key not in self.twins:
            self.twins[key] = len(self.found)
            self.trials.append(trial_of(self.sample, choice, self.totals))
            self.found.append(self._found(choice, self.trials[-1]))
        self.owners.append(self.twins[key])
        voter = self.sample.classes + self.added
        self.vote.rule_labels[voter], self.vote.rule_covers[voter] = label, choice.cover
        self.added += 1
        self.turns[label] -= 1
        self._refit([voter, label] * 2)
        return True

    def _found(self, choice: Choice, trial: Trial) -> Found:
        sample, label = self.sample, choice.label
        conditions = decode(sample, choice.conditions)
        shares = self.corrector.shares(label, choice.conditions, self.everywhere)
        coverage = trial.covered[0, 0] / trial.searched[0, 0]
        if (
            sample.classes == 2
            and len(choice.conditions) == 1
            and 1 - coverage >= self.settings.min_coverage
            and _reads_better_reversed(conditions[0], label, coverage)
        ):
            opposite = choice._replace(label=1 - label, cover=~choice.cover)
            negated = choice.conditions.copy()
            negated[:, NEGATED] ^= 1
            reverse = decode(sample, negated)
            return Found(1 - label, reverse, trial_of(sample, opposite, self.totals), shares)
        return Found(label, conditions, trial, shares)

    def _refit(self, voters: NDArray[np.intp] | list[int]) -> None:
        refit(self.vote, np.asarray(voters, dtype=np.int64), self.ridge)

    def _record(self) -> None:
        """Note the vote as it stands, with each rule's twins merged into it."""
        classes = self.sample.classes
        loss, held, trained = assess(self.vote, self.sample.real)[:, 1:].sum(axis=1).tolist()
        everything = self.totals[:, :, 1:].sum(axis=(1, 2)) + 1e-9
        values = self.vote.rule_weights[: classes + self.added, 0].astype(np.float64)
        default, weights = values[:classes], values[classes:]
        labels = self.vote.rule_labels[classes : classes + self.added]
        owners = np.array(self.owners, dtype=np.intp)
        reverse = labels != np.array([rule.label for rule in self.found])[owners]
        default += np.bincount(labels, weights * reverse, classes)
        merged = np.bincount(owners, weights, len(self.found))
        self.stages.append(
            Stage(len(merged), loss, held / everything[1], trained / everything[0], default, merged)
        )
        self.sizes.append(sum(len(rule.conditions) for rule in self.found))
        if self.settings.correction != "none":
            self.unexplained = min(1.0, loss / (self.stages[0].loss + 1e-9))
        self.ridge = RIDGE * self.unexplained**FADING + LEAST_RIDGE

    def _best_stage(self) -> int:
        if self.settings.correction == "none":
            return len(self.stages) - 1
        return best_stage(self.stages, self.sizes, PRICE, TOLERANCE)

    def _stalled(self) -> bool:
        return len(self.stages) - 1 - self._best_stage() >= PATIENCE

    def outcome(self) -> Outcome:
        best = max(self._best_stage(), min(1, len(self.stages) - 1))
        stages = self.stages[: best + 1]
        return Outcome(self.found[: stages[-1].rules], stages, self.trials)


def _reads_better_reversed(condition: Condition, label: int, coverage: float) -> bool:
    """One condition splits the rows in two, and either side can be the rule: take the smaller."""
    if isinstance(condition, Absence):
        return not condition.missing
    return bool(coverage > (0.6 if label == 1 else 0.4))
