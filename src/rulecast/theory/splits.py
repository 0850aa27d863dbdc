"""Run the learner itself on many splits at once, and record how it overfits."""

import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulecast.compiling import kernel
from rulecast.theory.bits import BitLayout, Words
from rulecast.theory.criteria import ACCURACY, criterion_code, informativeness
from rulecast.theory.measure import (
    Distribution,
    ErrorType,
    Floats,
    Integers,
    Mask,
    Overfitting,
    Sizes,
    check_option,
)
from rulecast.theory.weights import COUNTED

Ties = Literal["pessimistic", "optimistic", "random", "worst"]
Criterion = str | Callable[[Any, Any, Any, Any], Any]
Rows = Iterable[tuple[Words, Integers]]  # Error sets, and their places in the family's order.
Outcomes = tuple[Integers, Integers, Floats]  # Training errors, test errors and their weights.
CUSTOM = -1
TILE = 64  # Splits that are checked together for a rule that might win.
SPREAD = 16  # A loser rules out its false alarms for this many counts of misses, from its own.


class Learner(NamedTuple):
    """A criterion and a way to break its ties, as the kernel takes them."""

    code: int
    counted: tuple[int, int]
    taste: tuple[int, int, int]  # What a test error, a counted test and training error are worth.
    random: bool


class Choices(NamedTuple):
    """The best rule so far on each split."""

    score: Floats
    errors: Integers  # All its training errors, which order rules as n - p does.
    taste: Integers
    place: Integers
    tied: Integers
    outcomes: Integers  # Its misses and false alarms, by part (training, test), split and type.
    allowed: NDArray[np.int32]  # By misses and split: more false alarms are known to lose.


class SplitTrial:
    """One learner on one sample."""

    def __init__(
        self, layout: BitLayout, sizes: Sizes, errors: ErrorType, criterion: Criterion, ties: Ties
    ) -> None:
        check_option("ties", ties, Ties)
        tastes = {
            "pessimistic": (1, 0, 0),
            "optimistic": (-1, 0, 0),
            "random": (0, 0, 0),
            "worst": (0, sizes.train, -sizes.test),
        }
        self.layout, self.sizes, self.criterion = layout, sizes, criterion
        code = CUSTOM if callable(criterion) else criterion_code(criterion)
        self.learner = Learner(code, COUNTED[errors], tastes[ties], ties == "random")
        self.block = int(np.clip((1 << 25) // sum(sizes), 1, 2048))

    def exact(self, rows: Rows) -> Overfitting:
        """All splits. Random ties are averaged, not drawn."""
        rows, table = list(rows), np.zeros((self.sizes.train + 1, self.sizes.test + 1))
        for splits in self._all_splits():
            choices = self._choose(rows, splits, np.zeros(len(splits), np.uint64))
            if self.learner.random:
                self._offer(rows, splits, np.zeros(0, np.uint64), choices, table)
            else:
                np.add.at(table, tuple(choices.outcomes @ self.learner.counted), 1.0)
        train, test = np.nonzero(table)
        return self._result((train, test, table[train, test]), None, None)

    def sample(
        self,
        rows: Callable[[], Rows],
        errors: Sequence[ErrorType],
        count: int,
        random: np.random.Generator,
        layers: int | None,
    ) -> list[Overfitting]:
        """`count` splits, drawn independently, and what they show for each type of error."""
        first, blocks = np.arange(sum(self.sizes)) < self.sizes.train, []
        for start in range(0, count, self.block):
            size = min(self.block, count - start)
            splits = random.permuted(np.tile(first, (size, 1)), axis=1)
            salts = random.integers(1 << 63, size=size, dtype=np.uint64)
            blocks.append(self._choose(rows(), splits, salts).outcomes)
        outcomes = np.concatenate(blocks, axis=1)
        return [
            self._result((train, test, np.ones(count)), layers, count)
            for train, test in (outcomes @ COUNTED[counted] for counted in errors)
        ]

    def _all_splits(self) -> Iterator[Mask]:
        length, fewer = sum(self.sizes), min(self.sizes)
        subsets = itertools.combinations(range(length), fewer)
        while block := list(itertools.islice(subsets, self.block)):
            members = np.fromiter(itertools.chain.from_iterable(block), np.int64)
            splits = np.zeros((len(block), length), np.bool_)
            np.put_along_axis(splits, members.reshape(-1, fewer), True, axis=1)
            yield splits if fewer == self.sizes.train else ~splits

    def _choose(self, rows: Rows, splits: Mask, salts: Words) -> Choices:
        count = len(splits)
        errors, taste, place, tied = np.full((4, count), sum(self.sizes) + 1)
        outcomes = np.zeros((2, count, 2), np.int64)
        most_misses = min(self.sizes.train, 64 * self.layout.positive_words)
        depth = most_misses + SPREAD if self.learner.code > ACCURACY else 0
        allowed = np.full((depth, count), self.sizes.train, np.int32)
        choices = Choices(np.full(count, -math.inf), errors, taste, place, tied, outcomes, allowed)
        self._offer(rows, splits, salts, choices, np.zeros((0, 0)))
        return choices

    def _offer(
        self, rows: Rows, splits: Mask, salts: Words, choices: Choices, table: Floats
    ) -> None:
        packed = self.layout.pack(splits)
        positives, negatives = self.layout.count(packed)
        lanes = (np.ascontiguousarray(packed.T), positives, negatives, salts)
        words = self.layout.positive_words
        # A custom criterion is scored by NumPy, with every pair of rule and split in memory.
        size = max(1, (1 << 21) // packed.size) if callable(self.criterion) else 1 << 14
        serial = 0
        for errors, places in rows:
            for start in range(0, len(errors), size):
                part = errors[start : start + size]
                scores: Floats = np.zeros((0, 0))
                if callable(self.criterion):
                    misses, alarms = self.layout.count(part[:, None] & packed)
                    scores = np.empty(misses.shape)
                    scores[:] = self.criterion(positives - misses, alarms, positives, negatives)
                    np.nan_to_num(scores, copy=False, nan=-math.inf)
                order = places[start : start + size]
                if self.learner.random:
                    order = np.arange(serial, serial + len(part))
                serial += len(part)
                _offer_rules(part, order, words, lanes, self.learner, scores, choices, table)

    def _result(self, outcomes: Outcomes, layers: int | None, splits: int | None) -> Overfitting:
        train, test, counts = outcomes
        numerators = test * self.sizes.train - train * self.sizes.test
        deviations = Distribution.of(numerators, math.prod(self.sizes), counts)
        test_rates = Distribution.of(test, self.sizes.test, counts)
        for weights in (deviations.weights, test_rates.weights):
            weights /= counts.sum()
        kind: Literal["exact", "sampled"] = "sampled" if splits else "exact"
        mean = deviations.top_mean()
        return Overfitting(kind, self.sizes, deviations, test_rates, mean, layers, splits=splits)


@kernel
def _offer_rules(
    rows: Words,
    places: Integers,
    positive_words: int,
    lanes: tuple[Words, Integers, Integers, Words],
    learner: Learner,
    scores: Floats,
    choices: Choices,
    table: Floats,
) -> None:
    """Offer each rule to every split. Given a `table`, share each split among its tied winners.

    Only the words in which a rule differs from the one before are recounted.
    """
    splits, positives, negatives, salts = lanes
    code, count = learner.code, len(positives)
    best_score, best_errors, best_taste, best_place, tied, outcomes, allowed = choices
    misses, alarms = np.zeros(count, np.int64), np.zeros(count, np.int64)
    previous = np.zeros(rows.shape[1], np.uint64)
    all_misses = all_alarms = 0
    for rule in range(len(rows)):
        for word in range(rows.shape[1]):
            new, old = rows[rule, word], previous[word]
            if new != old:
                previous[word] = new
                if word < positive_words:
                    all_misses += _recount(misses, splits[word], new, old)
                else:
                    all_alarms += _recount(alarms, splits[word], new, old)
        counted = learner.counted[0] * all_misses + learner.counted[1] * all_alarms
        for tile in range(0, count, TILE):
            end = min(tile + TILE, count)
            margin = 0 if code == CUSTOM else -1
            if code == ACCURACY:
                for lane in range(np.uint64(tile), np.uint64(end)):
                    margin = max(margin, best_errors[lane] - misses[lane] - alarms[lane])
            elif code != CUSTOM:
                for lane in range(np.uint64(tile), np.uint64(end)):
                    margin = max(margin, allowed[np.uint64(misses[lane]), lane] - alarms[lane])
            if margin < 0:
                continue
            for split in range(np.uint64(tile), np.uint64(end)):
                missed, alarmed = misses[split], alarms[split]
                score, errors = 0.0, missed + alarmed
                if code == CUSTOM:
                    score, errors = scores[rule, split], 0
                elif code != ACCURACY:
                    if alarmed > allowed[missed, split]:
                        continue
                    first, second = float(positives[split]), float(negatives[split])
                    score = informativeness(code, first - missed, float(alarmed), first, second)
                level = score == best_score[split]
                if score < best_score[split] or (level and errors > best_errors[split]):
                    for worse in range(missed, min(missed + SPREAD, len(allowed))):
                        allowed[worse, split] = min(allowed[worse, split], alarmed - 1)
                    continue
                train = learner.counted[0] * missed + learner.counted[1] * alarmed
                if table.size:
                    table[train, counted - train] += 1.0 / tied[split]
                    continue
                taste = learner.taste[0] * (all_misses + all_alarms - missed - alarmed)
                taste += learner.taste[1] * (counted - train) + learner.taste[2] * train
                place = _shuffle(places[rule], salts[split]) if learner.random else places[rule]
                if level and errors == best_errors[split]:
                    tied[split] += 1
                    if (taste, -place) <= (best_taste[split], -best_place[split]):
                        continue
                else:
                    tied[split] = 1
                best_score[split], best_errors[split] = score, errors
                best_taste[split], best_place[split] = taste, place
                outcomes[0, split, 0], outcomes[1, split, 0] = missed, all_misses - missed
                outcomes[0, split, 1], outcomes[1, split, 1] = alarmed, all_alarms - alarmed


@kernel
def _recount(counts: Integers, splits: Words, new: np.uint64, old: np.uint64) -> int:
    for split in range(len(counts)):
        counts[split] += _ones(new & splits[split]) - _ones(old & splits[split])
    return _ones(new) - _ones(old)


@kernel
def _ones(word: np.uint64) -> int:
    """The compiler knows this idiom, and emits one popcount instruction."""
    pairs, nibbles = np.uint64(0x5555555555555555), np.uint64(0x3333333333333333)
    word = word - ((word >> np.uint64(1)) & pairs)
    word = (word & nibbles) + ((word >> np.uint64(2)) & nibbles)
    word = (word + (word >> np.uint64(4))) & np.uint64(0x0F0F0F0F0F0F0F0F)
    return np.int64((word * np.uint64(0x0101010101010101)) >> np.uint64(56))  # type: ignore[return-value]


@kernel
def _shuffle(serial: int, salt: np.uint64) -> int:
    """A rule's place in a random order that is each split's own (the SplitMix64 mixer)."""
    mixed = salt + np.uint64(serial) * np.uint64(0x9E3779B97F4A7C15)
    mixed = (mixed ^ (mixed >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    mixed = (mixed ^ (mixed >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.int64(mixed >> np.uint64(1))  # type: ignore[return-value]
