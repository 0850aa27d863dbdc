"""The rule set: rules added in turn, each aimed at what the vote so far gets wrong.

Every lane builds a whole set of its own, so the lanes' held-out rows judge the whole procedure.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulecast.compiling import kernel
from rulecast.search.chance import WIDE_BEAM, Verdict
from rulecast.search.corrections import Corrector
from rulecast.search.finder import Choice, Finder, Scores, Settings, Shape, choose
from rulecast.search.growth import NEWTON, WORST, Candidates
from rulecast.search.lanes import WIDTH, above, load, store, where
from rulecast.search.layout import Layout, Shards
from rulecast.search.ledger import Ledger
from rulecast.search.outcome import Outcome, Progress, Stopping, held_out_opinions
from rulecast.search.sample import Sample
from rulecast.search.voting import assess, fill_channels, first_vote, gain, refit
from rulecast.threads import Threads

TURNS_PER_CLASS = 22
MOST_RULES = 5_000  # Whatever `max_rules` says: room for them is set aside at the start.
RIDGE = 10.0  # On pure noise. It fades with the held-out loss, as rules explain the labels,
FADING, LEAST_RIDGE = 0.8, 0.05  # by this power, to this floor.
EASINGS = (0.4, 0.15)
# A condition must earn its place: by this much (scores are near χ²), and in proportion too, or
# strong signals would get long rules.
CONDITION_COST, LENGTH_POWER = 0.75, 0.3
PLENTY = 1_000  # Past so many rows the power fades, since the number of rules is what runs out.
LEAST_GAIN = 1.0
HANDICAP = 0.5  # The share of a feature's score on shuffled labels that counts against it.
NEAR_BEST = 0.7  # A class's rule is taken if it has this share of the best class's last merit.
REFITTED = 6  # The rules of its class whose weights are revisited after each new one.
THINNED_ROWS = 2_000
# From this size on two classes are searched at once, with or without threads to do it. The second
# rule is then one turn out of date, and is taken only if this share of its merit is left.
PAIRED_CELLS, STILL_LEFT = 150_000, 0.3
STAGE_TURNS = 0.2  # The fewest from stage to stage, per class: a stage reads every class's odds.
PRICE, TOLERANCE, PATIENCE = 0.15, 0.01, 12


def boost(
    sample: Sample,
    settings: Settings,
    verdict: Verdict | None,
    threads: Threads,
    progress: Progress,
) -> Outcome:
    """Learn a rule set. A `verdict` that no rule is reliable gives the set of none."""
    booster = _Booster(sample, settings, verdict, threads)
    if verdict is None or verdict.reliable:
        booster.play(progress)
    odds, opinions = booster.vote.odds.reshape(sample.classes, -1, WIDTH), None
    # A vote that a limit cut short knows too little of the rows to be worth asking.
    if verdict and verdict.reliable and not (settings.max_rules or settings.max_total_conditions):
        opinions = held_out_opinions(sample, odds)
    return booster.ledger.outcome(booster.stopping.best, booster.corrector, opinions)


def vote_shares(
    sample: Sample, settings: Settings, verdict: Verdict, threads: Threads, progress: Progress
) -> NDArray[np.float32]:
    """Classes by rows by lanes: the probabilities that each lane's rule set gives."""
    booster = _Booster(sample, settings, verdict, threads)
    booster.play(progress)
    return booster.vote.odds.reshape(sample.classes, -1, WIDTH) / booster.vote.total


class _Search(NamedTuple):
    taken: int  # The turns taken when it began.
    finder: Finder
    result: Callable[[], Candidates]


class _Booster:
    def __init__(
        self, sample: Sample, settings: Settings, verdict: Verdict | None, threads: Threads
    ) -> None:
        self.sample, self.settings, self.verdict, self.threads = sample, settings, verdict, threads
        self.newton = settings.criterion == NEWTON
        self.power = LENGTH_POWER * min(1.0, PLENTY / len(sample.labels)) ** 0.5
        classes, wanted = sample.classes, settings.max_rules
        # A rule that is found again takes a turn and strengthens its twin, but is no new rule.
        self.most_turns = (
            TURNS_PER_CLASS * classes if wanted is None else 2 * min(wanted, MOST_RULES)
        )
        self.turns = [TURNS_PER_CLASS if wanted is None else self.most_turns] * classes
        reruns = settings.correction != "none"
        self.layout = Layout(sample) if reruns else Shards(sample, settings.directions)
        self.vote = first_vote(sample, self.layout, self.most_turns)
        self.real = self.layout.spread(sample.real)
        self.voters: list[list[int]] = [[] for _ in range(classes)]  # Longest unvisited first.
        self.ledger = Ledger(sample, settings, self.layout)
        self.corrector = Corrector(sample, settings)
        self.stopping = Stopping(settings.correction, PRICE, TOLERANCE)
        at_once = 2 if self.newton and self.layout.work >= PAIRED_CELLS else 1
        self.idle = [Finder(sample, settings, threads, self.layout) for _ in range(at_once)]
        self.running: dict[int, _Search] = {}  # By class, oldest first.
        self.merits = [math.inf] * classes  # Of each class's last search.
        # A rare class has little curvature, so the same ridge would hold its rules back far more.
        shares = np.bincount(sample.labels, sample.weights, classes) / sample.weights.sum()
        self.first_ridge = RIDGE * float(4 * np.mean(shares * (1 - shares))) ** 0.5
        self.taken, self.ridge, self.first_loss = 0, self.first_ridge, 0.0
        self._refit([*range(classes)])
        self._record()

    def play(self, progress: Progress) -> None:
        while self._room() and self.stopping.waited < PATIENCE and (choice := self._next()):
            self._add(choice)
            if self.taken - self.recorded >= STAGE_TURNS * self.sample.classes:
                self._record()
            progress(self.taken / self.most_turns)
        if self.taken > self.recorded:
            self._record()
        if self._room() == 0 and self.taken < self.most_turns:
            # The ridge holds weights back for rules to come, but a limit has barred those.
            for easing in EASINGS:
                self.ridge *= easing
                self._refit([*range(self.sample.classes + self.taken)] * 3)
                self._record()

    def _next(self) -> Choice | None:
        """Search the classes of best last merit, until one's new rule is near the best too."""
        merits, choices = self.merits, dict[int, Choice]()
        labels = [k for k, turns in enumerate(self.turns) if turns and not self.ledger.is_full(k)]
        while labels:
            labels.sort(key=merits.__getitem__, reverse=True)
            bar = min(merits[labels[0]], NEAR_BEST * merits[labels[0]])
            near = [label for label in labels if merits[label] >= bar]
            for label in near:
                if label in choices:
                    return choices[label]
            due = near[: len(self.idle) + len(self.running)]
            for label in due:
                if label not in self.running and self.idle:
                    self._start(label, alone=len(due) == 1 and not self.running)
            label = next(iter(self.running))
            search = self.running.pop(label)
            choice = self._judge(label, search.result())
            self.idle.append(search.finder)
            merits[label] = choice.merit
            if choice.merit == -math.inf:
                labels = [other for other in labels if other != label]
            elif search.taken == self.taken or self._still_stands(choice):
                choices[label] = choice
        return None

    def _still_stands(self, choice: Choice) -> bool:
        """Of two classes, one's new rule is often the other's in reverse, and takes its gain."""
        if len(choice.conditions) > self._room():
            return False
        if self.sample.classes > 2:
            return True
        left = gain(self.vote, choice.label, choice.cover, self.ridge)
        return bool(left / choice.lengths[0] ** self.power >= STILL_LEFT * choice.merit)

    def _room(self) -> int:
        """The most conditions that the next rule may have."""
        settings = self.settings
        if self.taken == self.most_turns or len(self.ledger.choices) == settings.max_rules:
            return 0
        return settings.room(self.ledger.size)

    def _start(self, label: int, alone: bool) -> None:
        settings, verdict, finder = self.settings, self.verdict, self.idle.pop()
        half = self.threads._replace(size=max(self.threads.size // 2, 1))
        finder.threads = self.threads if alone else half
        thinned = len(self.sample.labels) > THINNED_ROWS and not settings.min_coverage
        phase = self.taken if thinned else -1
        fill_channels(self.vote, label, self.newton, phase, finder.channels, finder.training)
        # Only a wide beam found anything in the test for rules, so the first search is as wide.
        faint = verdict is not None and not verdict.obvious and not self.taken
        width = max(settings.beam_width, WIDE_BEAM if faint else 1)
        # Both are in units of the Newton score, and mean nothing to another criterion.
        least_gain, handicaps = (LEAST_GAIN, self.handicaps) if self.newton else (0.0, None)
        shape = Shape(self._room(), width, least_gain)
        search = partial(
            finder.grow, label, finder.everywhere, shape, self.ridge, handicaps=handicaps
        )
        self.running[label] = _Search(
            self.taken, finder, search if alone else self.threads.start(search)
        )

    def _judge(self, label: int, candidates: Candidates) -> Choice:
        predicted = self.corrector.predict(label, candidates, self.ledger.everywhere, self.ridge)
        if self.newton:
            return choose(
                label,
                candidates,
                *_priced(candidates.lengths, candidates.scores, predicted, self.power),
            )
        # With no more missed weight than false, its weight in the vote would be zero.
        useful = candidates.sums[:, 0] > candidates.sums[:, 1]
        return choose(label, candidates, np.where(useful, predicted, np.float32(WORST)), predicted)

    def _add(self, choice: Choice) -> None:
        voter, label = self.sample.classes + self.taken, choice.label
        self.vote.rule_labels[voter], self.vote.rule_covers[voter] = label, choice.cover
        self.ledger.enter(choice)
        self.taken += 1
        self.turns[label] -= 1
        queue = [*self.voters[label], voter]
        self.voters[label] = queue[REFITTED:] + queue[:REFITTED]
        self._refit([voter, label, voter, *sorted(queue[:REFITTED]), label])

    def _refit(self, voters: list[int]) -> None:
        refit(self.vote, np.array(voters, dtype=np.int64), self.ridge)

    def _record(self) -> None:
        """Note how the vote stands, as a stage."""
        self.recorded = self.taken
        loss, *right = assess(self.vote, self.real)
        self.ledger.record(right, self.vote.rule_weights[: self.sample.classes + self.taken, 0])
        self.stopping.add(loss, self.ledger.size)
        self.first_loss = self.first_loss or loss
        unexplained = min(1.0, loss / self.first_loss) if self.first_loss else 1.0
        self.ridge = self.first_ridge * unexplained**FADING + LEAST_RIDGE
        self.handicaps = self.verdict and self.verdict.luck * np.float32(HANDICAP * unexplained)


@kernel
def _priced(
    lengths: NDArray[np.int64], scores: Scores, predicted: Scores, power: float
) -> tuple[Scores, Scores]:
    """Each candidate's worth once its length is paid for, and its merit against other classes."""
    worth = np.empty((len(scores), WIDTH), dtype=np.float32)
    merits = np.empty((len(scores), WIDTH), dtype=np.float32)
    for place in range(len(scores)):
        score = load(scores, place)
        merit = score / lengths[place] ** power
        net = merit - (score - load(predicted, place)) - CONDITION_COST * lengths[place]
        store(merits, place, merit)
        store(worth, place, where(above(score, 1e-4), net, WORST))
    return worth, merits
