"""The changes that one line can make: a threshold moves, a condition goes, or the line does."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulecast.learners.rule_list.whole.drafts import DraftLine
from rulecast.rules.conditions import Threshold, bulk_of
from rulecast.search.blocks import Among, Unless
from rulecast.search.combing import Comb
from rulecast.search.decoding import placed
from rulecast.search.grid import MISSING, OTHER
from rulecast.search.passes import Question, Search
from rulecast.search.questions import STEPS, Ends, Lift, Profile, Sums, Total, Zoom
from rulecast.search.target import Floats

DRAWS = 16  # Of the noise that shows a threshold's luck.
ROUNDING = 0.3  # The share of its luck that a threshold may give up, to be a round number.


class Ladder(NamedTuple):
    """The places for one threshold: the grid's, and finer ones near its own. The lowest first."""

    changes: Sums  # To the line's stake.
    lows: NDArray[Any]  # The values on the two sides of each.
    highs: NDArray[Any]

    def luck(self, toll: float, variance: float) -> float:
        """The noise in the best place's worth: more such noise is added, to see what it wins."""
        if len(self.changes) < 2:
            return 0.0
        steps = np.abs(np.diff(self.changes.imag, prepend=self.changes[0].imag))
        noise = (_noise()[:, : len(steps)] * np.sqrt(steps * variance)).cumsum(axis=1)
        worth, draws = self.changes.real - toll * self.changes.imag, np.arange(DRAWS)
        up, down = (noise[draws, (worth + sign * noise).argmax(axis=1)] for sign in (1, -1))
        return float(np.mean(up - down) / 2)


class Move(NamedTuple):
    line: DraftLine | None  # What it becomes.
    change: complex
    saved: int  # Conditions.
    score: float


class Moves:
    """In order: to stay; to drop the line; to drop each condition; and each ladder's places."""

    def __init__(
        self, line: DraftLine, own: complex, rests: Sums, ladders: dict[int, Ladder]
    ) -> None:
        """`own` sums the line's stake, and `rests` that without each condition, if any may go."""
        self.line, self.ladders = line, ladders
        drops = np.array([0, -own, *(rests - own)])
        self.changes = np.concatenate([drops, *(one.changes for one in ladders.values())])
        self.saved = np.array([0, line.size, *map(bulk_of, line.conditions)][: len(drops)])
        self.lucks = np.zeros(len(ladders))
        self._lengths = [len(one.changes) for one in ladders.values()]

    def weigh(self, toll: float, variance: float) -> None:
        self.lucks = np.array([one.luck(toll, variance) for one in self.ladders.values()])

    def handicaps(self, due: Callable[[Any, Any], Any], doubt: float) -> Floats:
        """A threshold must gain a `doubt` of its luck to move. What goes gives back its `due`."""
        refunds = due(self.saved, np.abs(self.changes[: len(self.saved)].imag))
        return np.concatenate([-refunds, np.repeat(doubt * self.lucks + 1e-6, self._lengths)])

    def best(self, scores: Floats) -> Move | None:
        """None, if that is to stay."""
        best, line = int(scores.argmax()), self.line
        if not best:
            return None
        conditions, start = list(line.conditions), len(self.saved)
        if best < start:
            del conditions[max(best - 2, 0)]
            new = line._replace(conditions=tuple(conditions)) if best > 1 else None
            return Move(new, self.changes[best], self.saved[best], scores[best])
        for (slot, ladder), luck in zip(self.ladders.items(), self.lucks, strict=True):
            own, top = scores[start : start + len(ladder.changes)], best - start
            if top < len(own):
                worse = np.flatnonzero(own < own[top] - ROUNDING * luck)
                low, high = (
                    worse[worse < top].max(initial=-1) + 1,
                    worse[worse > top].min(initial=len(own)),
                )
                old: Any = conditions[slot]
                coded = replace(old, operator=">" if old.operator[0] == ">" else "<=")
                conditions[slot] = placed(coded, ladder.lows.item(low), ladder.highs.item(high - 1))
                break
            start += len(own)
        new = line._replace(conditions=tuple(conditions))
        return None if new == line else Move(new, self.changes[best], 0, scores[best])


def moves_of(comb: Comb, line: DraftLine, stake: Unless) -> Search[Moves]:
    """One pass, with the comb's loss."""
    conditions, grid = line.conditions, comb.grid
    asked: list[Question] = [Total(Among(conditions, stake))]
    zooms = {}
    for slot, part in enumerate(() if line.pinned else conditions):
        rest = Among((*conditions[:slot], *conditions[slot + 1 :]), stake)
        at = grid.first[part.column.name]
        asked.append(Profile(rest, at, Lift()))
        if isinstance(part, Threshold) and len(marks := grid.features[at].marks):
            code = int(marks.searchsorted(part.value))
            first, last = max(code - 1, 0), min(code + 2, OTHER)
            low, high = marks.take([first - 1, last], mode="clip").tolist()
            zooms[slot] = Zoom(rest, part.column, (first, last), low, high, Lift())
    answers = yield [*asked, *zooms.values()]

    own, *profiles = (signed(comb, line.label, one) for one in answers[: len(asked)])
    ladders = {}
    for (slot, zoom), (steps, ends) in zip(zooms.items(), answers[len(asked) :], strict=True):
        part, sums = conditions[slot], profiles[slot]
        assert isinstance(part, Threshold)
        marks = grid.features[grid.first[part.column.name]].marks
        lower, lows, highs = _cuts(marks, sums, zoom.codes, signed(comb, line.label, steps), ends)
        inside = sums[:MISSING].sum() - lower if part.operator[0] == ">" else lower
        ladders[slot] = Ladder(inside + sums[MISSING] * part.missing - own, lows, highs)
    rests = np.array([one.sum() for one in profiles if len(conditions) > 1], np.complex128)
    return Moves(line, own, rests, ladders)


def signed(comb: Comb, label: int, sums: Any) -> Any:
    """Sums of the comb's slopes, as values for a label."""
    return comb.sign(label) * np.real(sums) + 1j * np.imag(sums)


def _cuts(
    marks: NDArray[Any], sums: Sums, zoomed: tuple[int, int], steps: Sums, ends: Ends
) -> tuple[Sums, NDArray[Any], NDArray[Any]]:
    """Between each two bins or steps that hold rows: the sums below, and the values beside it.

    A bin's least value is not known. It is taken to be near the bin below, and yet far enough for
    a round number to fit in.
    """
    gaps = np.diff(marks, append=marks[-1])
    with np.errstate(over="ignore"):
        near = (
            np.nextafter(marks + gaps / 8, np.inf)
            if marks.dtype.kind == "f"
            else marks + gaps // 8 + 1
        )
    first, last = zoomed

    def spliced(coarse: NDArray[Any], fine: NDArray[Any]) -> NDArray[Any]:
        return np.concatenate([coarse[:first], fine, coarse[last + 1 :]])

    sums = spliced(sums[: len(marks) + 1], steps)
    held = sums.imag > 0
    tops = spliced(np.append(marks, marks[-1]), ends.high)[held]
    bottoms = spliced(np.append(marks[0], near), ends.low)[held]
    return sums[held].cumsum()[:-1], tops[:-1], bottoms[1:]


@cache
def _noise() -> Floats:
    return np.random.default_rng(0).normal(size=(DRAWS, STEPS + MISSING))
