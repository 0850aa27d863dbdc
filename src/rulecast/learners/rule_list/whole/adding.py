"""The lines that a sample was too small to show."""

from collections.abc import Iterable, Sequence
from itertools import chain, compress, starmap
from typing import Any, NamedTuple

import numpy as np

from rulecast.learners.rule_list.whole.drafts import DraftLine, ListDraft
from rulecast.learners.rule_list.whole.moves import signed
from rulecast.learners.rule_list.whole.revising import Reviser
from rulecast.learners.task import Task
from rulecast.search.blocks import Among, Unless
from rulecast.search.combing import LEVEL, Comb, Lead
from rulecast.search.grid import Conjunction
from rulecast.search.passes import Search
from rulecast.search.questions import Histograms, Sums, Total
from rulecast.search.tuning import grown, printed, tuned

MOST_GROWN = 8  # For each class and place, in one round; and as many from narrow stems.
BEAM, DEPTH = 12, 3  # Of the search for stems.
PARTS = 64  # A stem is judged on one of so many parts of the table.
LEAST_PRICE = 4.0  # The χ² that a condition must add, as a rule grows.


class Entrant(NamedTuple):
    line: DraftLine
    first: bool  # Whether it goes above the list's own lines, or below them.

    @property
    def key(self) -> Any:
        return self.line.label, frozenset(self.line.conditions), self.first


class Adder:
    """Narrow stems are seldom searched, so each offer is kept until it has been tried."""

    def __init__(self, task: Task, reviser: Reviser) -> None:
        self.reviser, self.goal, self.table = reviser, reviser.goal, task.examples.table
        self.checked, self.longest = (
            task.settings.correction.checked,
            task.settings.limits.room(0, 0),
        )
        self.offers: list[Entrant] = []
        self.level, self._tried = 0.0, set[Any]()

    def search(self, draft: ListDraft, narrow: bool, least: float = 0.0) -> None:
        """The search that has the `narrow` stems also asks more of a line's rows."""
        self.level = max(self.reviser.entry(draft) if narrow else self.reviser.level(draft), least)
        for label in self.goal.labels:
            self._search(draft, label, True, narrow)
            if draft.own and not self.goal.shared:
                self._search(draft, label, False, False)

    def extended(self, draft: ListDraft, most: int) -> ListDraft:
        """With up to so many offers, each time the one that earns the most for its size."""
        goal, longer = self.goal, draft
        offers = [one for one in self.offers if one.key not in self._tried]
        least, level = goal.limits.min_coverage * goal.weight, self.level
        for _ in range(most):
            sums, sizes = self._stakes(longer, offers), np.array([one.line.size for one in offers])
            kept = sums * np.minimum(goal.room / (sums.imag + 1e-9), 1)  # No more of it can stay.
            gains, dues = kept.real - level * kept.imag, self.reviser.due(sizes, kept.imag)
            if not (paying := (gains > dues) & (sums.imag >= least * goal.scale)).any():
                break
            best = int(np.argmax(np.where(paying, gains / sizes, -np.inf)))
            (line, first), lines = offers[best], list(longer.lines)
            lines.insert(draft.own.start if first else len(lines), line)
            longer = longer._replace(lines=tuple(lines), spent=longer.spent + dues[best])
            self._tried.add(offers[best].key)
            offers = list(compress(offers, paying))
        return draft if longer is draft else goal.drafted(longer.lines, longer.spent)

    def too_broad(self, draft: ListDraft) -> float:
        """What a row is worth in the best offer that no budget of this size could hold."""
        sums = self._stakes(draft, self.offers)
        sums = sums[sums.imag > self.goal.room]
        return float(np.max(sums.real / sums.imag, initial=0.0))

    def _stake(self, draft: ListDraft, label: int, first: bool) -> Unless:
        place = draft.own.start if first else len(draft.lines)
        return self.goal.stake(draft, label, place, place)

    def _stakes(self, draft: ListDraft, offers: Sequence[Entrant]) -> Sums:
        sums = np.zeros(len(offers), np.complex128)
        for label in self.goal.labels:
            if own := [at for at, one in enumerate(offers) if one.line.label == label]:
                stakes = {first: self._stake(draft, label, first) for first in (False, True)}
                chosen = (offers[at] for at in own)
                asked = [Total(Among(line.conditions, stakes[first])) for line, first in chosen]
                found = self.goal.rows.summed(asked, self.goal.loss(draft, label))
                sums[own] = signed(self.goal.comb, label, np.array(found))
        return sums

    def _leads(self, comb: Comb, broad: Comb, label: int, sums: Sums, narrow: bool) -> list[Lead]:
        """Few short rules reach the comb's level, so stems are grown to beat the `broad` one."""
        labels, longest, seen = [label], self.longest, set[Conjunction]()
        leads, pockets = comb.starts(labels, sums, longest), list[Lead]()
        beam = _best(broad.starts(labels, sums, 1)) + _best(broad.starts(labels, sums, longest))
        if narrow and longest > 1:
            searches = (comb.extended(labels, one, longest) for one in comb.narrow(labels, sums))
            pockets += chain.from_iterable(comb.run(searches))
        for _ in range(DEPTH):
            stems = [one for one in dict.fromkeys(beam) if len(one) < longest and one not in seen]
            if not stems:
                break
            seen.update(stems)
            answers = comb.rows.summed([comb.thinned(one, PARTS) for one in stems], comb.loss)
            found = [(labels, *one, longest) for one in zip(stems, answers, strict=True)]
            leads += chain.from_iterable(starmap(comb.within, found))
            beam = _best(chain.from_iterable(starmap(broad.within, found)))
        # Broad leads score more, but a small budget has room only for the narrow ones.
        return _promising(leads) + _promising(pockets)

    def _search(self, draft: ListDraft, label: int, first: bool, narrow: bool) -> None:
        goal, stake, sign = self.goal, self._stake(draft, label, first), self.goal.comb.sign(label)
        (sums,) = goal.rows.summed([Histograms(Among((), stake))], goal.loss(draft, label))
        if (total := sums[0].sum()).imag <= 0:
            return
        mean = sign * total.real / total.imag
        level = max(self.level, mean)
        broad, comb = (goal.aim(draft, label, stake, own, total.imag) for own in (mean, level))
        price = max(self.reviser.terms.chi_square, LEAST_PRICE)

        def sure(own: Conjunction) -> Search[bool]:
            """It must beat the level or, if that is less, the best of the rules that it refines."""
            if comb.chance(own, (yield from comb.surprise(label, own))) <= LEVEL:
                return True
            rests = yield [Total(comb.among(rest)) for rest in _rests(own)]
            best = max(sign * one.real / (one.imag + 1e-30) for one in rests)
            judge = goal.aim(draft, label, stake, min(max(best, mean), level), total.imag)
            return judge.chance(own, (yield from judge.surprise(label, own))) <= LEVEL

        def offer(own: Conjunction) -> Search[Conjunction | None]:
            if self.checked and not (yield from sure(own)):
                return None
            return printed(comb, (yield from tuned(comb, label, own, 0.0)), self.table)

        leads = self._leads(comb, broad, label, sums, narrow)
        rules = comb.run(grown(comb, lead, self.longest, price) for lead in leads)
        found = filter(None, comb.run(map(offer, {frozenset(own): own for own in rules}.values())))
        self.offers += [Entrant(DraftLine(label, own), first) for own in dict.fromkeys(found)]


def _best(leads: Iterable[Lead]) -> list[Conjunction]:
    ranked = sorted(leads, key=lambda one: -one.score)
    return [one.conditions for one in ranked[:BEAM] if one.score > LEAST_PRICE]


def _promising(leads: Iterable[Lead]) -> list[Lead]:
    distinct = {frozenset(one.conditions): one for one in leads}.values()
    ranked = sorted(distinct, key=lambda one: -one.score)[:MOST_GROWN]
    return [one for one in ranked if one.score > LEAST_PRICE * _columns(one)]


def _columns(lead: Lead) -> int:
    """A band counts once, since its score has paid for its second end."""
    return len({part.column.name for part in lead.conditions})


def _rests(conditions: Conjunction) -> list[Conjunction]:
    return [(*conditions[:at], *conditions[at + 1 :]) for at in range(len(conditions))]
