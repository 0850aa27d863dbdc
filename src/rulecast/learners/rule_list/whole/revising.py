"""A list's lines, changed for as long as that pays, and kept within the limits.

One pass gives every line's moves, each as if the others stayed. So a second pass counts the list
again, and has the last word.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from rulecast.learners.rule_list.whole.drafts import DraftLine, ListDraft
from rulecast.learners.rule_list.whole.goals import WALL, Objective
from rulecast.learners.rule_list.whole.moves import Move, Moves, moves_of
from rulecast.search.target import Floats

STAY = 0.5  # The share of its dues that a condition must earn to stay.
SURELY = 4.0  # The standard errors by which the best of all places must beat a `least_level`.
DISPLACED = 0.25  # The share of a full budget that a new line is first taken to need.
MOST_TURNS = 8
HALVINGS = 24  # Of the search for a toll.


class Prices(NamedTuple):
    """What the conditions cost, and how many there may be."""

    most_rules: float
    most_conditions: float
    gain: float  # A condition earns its place by so much value,
    chi_square: float  # or by less, if it is this sure.
    doubt: float = 1.0  # The share of its luck that a threshold must gain, to move.
    inflation: float = 1.0  # Of a variance, by groups.


class Reviser:
    def __init__(self, goal: Objective, terms: Prices) -> None:
        self.goal, self.terms = goal, terms
        self.toll = goal.price  # What the last row that fits in is worth.
        self._known: dict[DraftLine, Moves] = {}

    def level(self, draft: ListDraft) -> float:
        """What a row must be worth, to be taken in."""
        return max(self.toll, self.goal.least_level(draft))

    def entry(self, draft: ListDraft) -> float:
        """What a new line's rows must be worth. In a full budget, they push out others."""
        room, full = self.goal.room * (1 - DISPLACED), self.is_full(draft)
        return max(self.level(draft), self._toll(draft, self._moves(draft), room) if full else 0)

    def is_full(self, draft: ListDraft) -> bool:
        return bool(draft.own) and self.goal.total(draft).imag > self.goal.room * (1 - DISPLACED)

    def due(self, conditions: Any, weight: Any) -> Any:
        """What so many conditions must earn, if they decide the fate of so much weight."""
        variance = self.goal.variance(self.toll) * self.terms.inflation
        sure = np.sqrt(conditions * self.terms.chi_square * variance * weight)
        return np.minimum(conditions * self.terms.gain, sure) + conditions * 1e-3

    def worth(self, draft: ListDraft) -> float:
        return float(self.goal.worth(self.goal.total(draft), self.toll)) - self._costs(draft)

    def _net(self, draft: ListDraft) -> float:
        """Its worth if the toll stood in for the limits on the whole."""
        total = self.goal.total(draft)
        return float(total.real - self.toll * total.imag - self._costs(draft))

    def _costs(self, draft: ListDraft) -> float:
        return draft.spent + self.goal.faults(draft) * WALL**2 * self.goal.rows.count

    def revised(self, draft: ListDraft) -> ListDraft:
        self._known = {}
        start = best = draft = self._pruned(draft)
        for _ in range(MOST_TURNS):
            if (moved := self._together(draft)) is draft:
                break
            draft = self._filled(moved)
            if self.goal.shared and self.worth(draft) <= self.worth(best):
                break
            best = draft
        # At any toll a line of even worth stays whole or goes, where a part of it might fit in.
        drafts = (best, start) if self.goal.total(start).imag > self.goal.room else (best,)
        return max(map(self._filled, drafts), key=self.worth)

    def lucks(self, draft: ListDraft, inflations: Floats) -> Floats:
        """For each line of its own: the value that its thresholds owe to noise."""
        level, moves = self.level(draft), self._moves(draft)
        for own, inflation in zip(moves, inflations, strict=True):
            own.weigh(level, self.goal.variance(level) * inflation)
        return np.array([one.lucks.sum() for one in moves])

    def _moves(self, draft: ListDraft) -> list[Moves]:
        """Those of a line are asked for again once it has changed, or a line that it depends on."""
        goal, lines = self.goal, draft.lines
        if goal.shared and set(self._known) != set(lines[draft.own.start :]):
            self._known = {}
        for label in goal.labels:
            own = [at for at in draft.own if lines[at].label == label]
            if own := [at for at in own if lines[at] not in self._known]:
                comb = goal.aim(draft, label, (), 0.0, 1.0)
                stakes = (goal.stake(draft, label, at, at + 1) for at in own)
                for one in comb.run(
                    map(moves_of, [comb] * len(own), (lines[at] for at in own), stakes)
                ):
                    self._weigh(draft, one)
                    self._known[one.line] = one
        return [self._known[lines[at]] for at in draft.own]

    def _weigh(self, draft: ListDraft, moves: Moves) -> None:
        level = self.level(draft)
        moves.weigh(level, self.goal.variance(level) * self.terms.inflation)

    def _handicaps(self, draft: ListDraft, moves: Sequence[Moves]) -> list[Floats]:
        """For each move of each line. One that breaks the line's own limits has no end of it."""
        found, level = [], self.goal.least_level(draft)
        for place, own in zip(draft.own, moves, strict=True):
            handicaps = own.handicaps(lambda *size: STAY * self.due(*size), self.terms.doubt)
            if level:
                added = own.changes.imag.clip(0)
                error = np.sqrt(added * self.goal.variance(level) * self.terms.inflation)
                handicaps += np.maximum((level - self.toll) * added + SURELY * error, 0)
            sound = self.goal.sound(draft, place, own.changes)
            sound[1] = True
            found.append(np.where(sound, handicaps, np.inf))
        return found

    def _together(self, draft: ListDraft) -> ListDraft:
        """Each line makes its best move, at the toll that keeps them all within the limits."""
        moves = self._moves(draft)
        if self.goal.shared and moves:
            self.toll = self._toll(draft, moves, self.goal.room)
            for own in moves:
                self._weigh(draft, own)
            self.toll = self._toll(draft, moves, self.goal.room)
        pairs = zip(moves, self._handicaps(draft, moves), strict=True)
        best = {own.line: own.best(_at(own, self.toll) - handicaps) for own, handicaps in pairs}
        chosen = sorted(
            ((old, new) for old, new in best.items() if new), key=lambda one: -one[1].score
        )
        return self._made(draft, chosen, self._net)

    def _toll(self, draft: ListDraft, moves: Sequence[Moves], room: float) -> float:
        """The highest that meets a need, or else the least; and then high enough for the room."""
        goal, handicaps, total = self.goal, self._handicaps(draft, moves), self.goal.total(draft)

        def after(toll: float) -> complex:
            pairs = zip(moves, handicaps, strict=True)
            return complex(
                total + sum(one.changes[np.argmax(_at(one, toll) - own)] for one, own in pairs)
            )

        def too_low(toll: float) -> bool:
            reached = after(toll)
            return reached.imag > room or reached.real >= goal.need > 0

        low, high = goal.price, goal.price + 1
        if too_low(low):
            while too_low(high) and high < WALL:
                high *= 2
            for _ in range(HALVINGS):
                middle = (low + high) / 2
                low, high = (middle, high) if too_low(middle) else (low, middle)
        return high if after(low).imag > room else low

    def _filled(self, draft: ListDraft) -> ListDraft:
        """A toll meets a limit only roughly. One move at a time does the rest."""
        for _ in range(MOST_TURNS * self.goal.shared):
            moves, total = self._moves(draft), self.goal.total(draft)
            now, offers = self.goal.worth(total, self.toll), []
            for own, handicaps in zip(moves, self._handicaps(draft, moves), strict=True):
                scores = self.goal.worth(total + own.changes, self.toll) - now - handicaps
                if move := own.best(scores):
                    offers.append((move.score - scores[0], own.line, move))
            before = draft
            for _, line, move in sorted(offers, key=lambda one: -one[0]):
                if (draft := self._made(draft, [(line, move)], self.worth)) is not before:
                    break
            else:
                break
        return draft

    def _pruned(self, draft: ListDraft) -> ListDraft:
        """Take out what earns the least for its size, until the list is small enough."""
        terms = self.terms
        while (crowded := len(draft.own) > terms.most_rules) or draft.size > terms.most_conditions:
            moves, offers = self._moves(draft), []
            for own, handicaps in zip(moves, self._handicaps(draft, moves), strict=True):
                count, scores = 2 if crowded else len(own.saved), np.full(len(own.changes), -np.inf)
                scores[1:count] = _at(own, self.toll)[1:count] / (
                    1 if crowded else own.saved[1:count]
                )
                offers.append((own.line, own.best(np.where(handicaps < np.inf, scores, -np.inf))))
            weakest = max(
                ((line, move) for line, move in offers if move), key=lambda one: one[1].score
            )
            draft = self._after(draft, [weakest])
        return draft

    def _made(
        self,
        draft: ListDraft,
        moves: Sequence[tuple[DraftLine, Move]],
        worth: Callable[[ListDraft], float],
    ) -> ListDraft:
        """Moves can get in each other's way. Then each half of them is tried alone."""
        if not moves:
            return draft
        promised = sum(move.score for _, move in moves) if len(moves) > 1 else 0.0
        if worth(moved := self._after(draft, moves)) - worth(draft) > max(promised / 2, 0):
            return moved
        if half := len(moves) // 2:
            return self._made(self._made(draft, moves[:half], worth), moves[half:], worth)
        return draft

    def _after(self, draft: ListDraft, moves: Sequence[tuple[DraftLine, Move]]) -> ListDraft:
        lines: list[DraftLine | None] = list(draft.lines)
        for line, move in moves:
            lines[draft.lines.index(line)] = move.line
            if not self.goal.shared:
                self._known.pop(line, None)
        saved = sum(STAY * self.due(move.saved, abs(move.change.imag)) for _, move in moves)
        return self.goal.drafted(list(dict.fromkeys(filter(None, lines))), draft.spent - saved)


def _at(moves: Moves, toll: float) -> Floats:
    return np.asarray(moves.changes.real - toll * moves.changes.imag)
