"""One rule, fitted to all the rows: its length, and the places of its thresholds.

All of a rule's conditions are judged in one pass, each given the others as they stand.
"""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from rulecast.rules.conditions import Absence, Condition, Threshold
from rulecast.search.combing import Comb, Lead, joined
from rulecast.search.decoding import as_flag, placed
from rulecast.search.grid import MISSING, OTHER, Conjunction
from rulecast.search.passes import Question, Search
from rulecast.search.questions import STEPS, Lift, Profile, Sums, Zoom
from rulecast.table.schema import Table, Values

BROAD = 16  # A rule's next condition is proposed on one of so many parts of the table.
LEEWAY = 3.0  # The χ² that a threshold may give up, to stay where it is or to be a round number.
MOST_ZOOMS = 4


class _Move(NamedTuple):
    """A condition at its best on the grid."""

    condition: Condition
    gain: float  # Over the rule without it.
    sums: Sums  # The histogram of its feature, among the rows of the rule's other conditions.
    code: int | None = None  # Where a threshold cuts.


def grown(comb: Comb, lead: Lead, longest: int, price: float) -> Search[Conjunction]:
    """The lead with its cuts at their best, and the conditions that earn their `price`."""
    label, conditions = lead.label, lead.conditions
    tuner, before, owed = _Tuner(comb, label), conditions, 0.0
    for _ in range(longest + 1):
        longer = [comb.thinned(conditions, BROAD)] * (len(conditions) < longest)
        moves, total, wide = yield from tuner.moves(conditions, longer)
        if owed and moves[-1].gain < owed:
            break
        before, owed = _paying(moves, price), 0.0
        if len(before) < len(conditions):
            conditions = before
            continue
        if not wide:
            break
        sums = comb.levelled(*wide)
        score, condition = comb.best(label, sums)
        gain = (score - comb.scores(label, sums[0].sum())[0]) * total.imag
        owed = max(price, comb.grid.cost(condition))
        conditions = joined(before, condition)
        if gain <= owed * sums[0].imag.sum() or len(conditions) == len(before):
            break
    return before


def tuned(
    comb: Comb, label: int, conditions: Conjunction, price: float, weight: float = 0.0
) -> Search[Conjunction]:
    """Each threshold at its best place among all values, less the conditions not worth `price`.

    A rule that is in the comb's loss already has its `weight` there.
    """
    tuner = _Tuner(comb, label, Lift(comb.among(conditions), weight))
    while True:
        moves, *_ = yield from tuner.moves(conditions, [])
        weakest = min(range(len(moves)), key=lambda at: moves[at].gain)
        if len(moves) == 1 or moves[weakest].gain >= price:
            break
        conditions = _without(conditions, weakest)
    found = list(conditions)
    cuts = [at for at, move in enumerate(moves) if move.code is not None]
    zooms = {at: tuner.zoom(conditions, at, moves[at]) for at in cuts}
    for _ in range(MOST_ZOOMS):
        if not zooms:
            break
        asked, zooms = zooms, {}
        for at, answer in zip(asked, (yield list(asked.values())), strict=True):
            found[at], closer = tuner.placed(conditions[at], moves[at], asked[at], *answer)
            zooms |= {at: closer} if closer else {}
    return tuple(map(_plainly, found, moves))


def printed(comb: Comb, conditions: Conjunction, table: Table) -> Conjunction:
    """With `is 1` for a flag."""

    def flagged(part: Condition) -> Condition:
        at = comb.grid.first[part.column.name]
        free = len(comb.grid.features[at].marks) <= 2 and not comb.directions[:, at].any()
        return as_flag(part, table) if free else part

    return tuple(map(flagged, conditions))


class _Tuner:
    def __init__(self, comb: Comb, label: int, lift: Lift | None = None) -> None:
        self.comb, self.label, self.lift = comb, label, lift or Lift()
        self._refund: float | None = None  # The step by which the default makes up for the lift.

    def moves(
        self, conditions: Conjunction, also: list[Any]
    ) -> Search[tuple[list[_Move], complex, list[Any]]]:
        """Each condition's move, the rule's total, and the answers to what is asked `also`."""
        comb, count = self.comb, len(conditions)
        features = [comb.grid.first[one.column.name] for one in conditions]
        asked: list[Question] = [
            Profile(comb.among(_without(conditions, at)), feature, self.lift)
            for at, feature in enumerate(features)
        ]
        answers = yield [*asked, Profile(comb.among(conditions), 0, self.lift), *also]
        if self._refund is None:
            share = comb.levelled(answers[count].sum()).imag / comb.curvature
            self._refund = self.lift.weight * share
        *profiles, own = map(self._levelled, answers[: count + 1])
        moves = [self._move(*one, own.sum()) for one in zip(conditions, profiles, strict=True)]
        return moves, own.sum(), answers[count + 1 :]

    def zoom(self, conditions: Conjunction, place: int, move: _Move) -> Zoom:
        """On the codes around a threshold's best cut."""
        assert move.code is not None
        column, among = conditions[place].column, self.comb.among(_without(conditions, place))
        marks = self.comb.grid.feature_of(column).marks
        first, last = max(move.code - 1, 0), min(move.code + 2, OTHER)
        low, high = marks.take([first - 1, last], mode="clip").tolist()
        return Zoom(among, column, (first, last), low, high, self.lift)

    def placed(
        self, condition: Any, move: _Move, zoom: Zoom, steps: Sums, ends: Any
    ) -> tuple[Condition, Zoom | None]:
        """The threshold, and a closer look if a better place may lie within the steps beside it."""
        held, above = np.flatnonzero(ends.low <= ends.high), condition.operator[0] == ">"
        if len(held) < 2:
            return condition, None
        lows, highs = ends.low[held], ends.high[held]
        lower = move.sums[: zoom.codes[0]].sum() + self._levelled(steps[held]).cumsum()[:-1]
        scores = self._beside(condition, move.sums, lower)
        best = int(scores.argmax())
        worse = np.flatnonzero(scores < scores[best] - LEEWAY)
        low = int(worse[worse < best].max(initial=-1)) + 1
        high = int(worse[worse > best].min(initial=len(scores)))
        coded = replace(condition, operator=">" if above else "<=")
        found, closer = placed(coded, highs.item(low), lows.item(high)), None
        around = lows.item(low), highs.item(high)
        coarse = around != (highs.item(low), lows.item(high)) and high - low < STEPS / 100
        if coarse and np.isfinite(around).all():
            closer = replace(zoom, low=around[0], high=around[1])
        beside = condition.covers(Values(np.array([highs[low], lows[high]]), None))
        # A mark is a row's value, and no round number.
        is_mark = condition.value in self.comb.grid.feature_of(zoom.column).marks
        return condition if beside[0] != beside[1] and not is_mark else found, closer

    def _levelled(self, sums: Sums) -> Sums:
        sums = self.comb.levelled(sums)
        return np.asarray(sums - self._refund * sums.imag)

    def _move(self, condition: Condition, sums: Sums, total: complex) -> _Move:
        score, without = self.comb.scores(self.label, [total, sums.sum()])
        feature = self.comb.grid.feature_of(condition.column)
        if not isinstance(condition, Threshold) or not len(feature.marks):
            return _Move(condition, score - without, sums)
        scores = self._beside(condition, sums, sums[: len(feature.marks)].cumsum())
        if scores[code := int(scores.argmax())] <= 0:
            return _Move(condition, -without, sums)
        moved = feature.cut(code, condition.operator[0] == ">", condition.missing)
        return _Move(moved, scores[code] - without, sums, code)

    def _beside(self, condition: Threshold, sums: Sums, lower: Sums) -> Any:
        """The rule's scores, for cuts that have these sums below them."""
        inside = sums[:MISSING].sum() - lower if condition.operator[0] == ">" else lower
        return self.comb.scores(self.label, inside + sums[MISSING] * condition.missing)


def _paying(moves: list[_Move], price: float) -> Conjunction:
    """Only the weakest may go, since two may each be needless while the other stays."""
    weakest = min(moves, key=lambda one: one.gain)
    stays = len(moves) == 1 or weakest.gain >= price
    return tuple(one.condition for one in moves if stays or one is not weakest)


def _without(conditions: Conjunction, place: int) -> Conjunction:
    return (*conditions[:place], *conditions[place + 1 :])


def _plainly(condition: Condition, move: _Move) -> Condition:
    """With no "or missing" that lets no row in, and no threshold that only keeps those out."""
    if not isinstance(condition, Threshold):
        return condition
    if not move.sums[MISSING].imag:
        return replace(condition, missing=False)
    if move.code is None or condition.operator[0] == ">" or condition.missing:
        return condition
    return (
        condition if move.sums[move.code + 1 : MISSING].any() else Absence(condition.column, False)
    )
