"""A list or a policy that was learned on a sample, carried on with all the rows.

Its thresholds move to their best places, it gains the rules that the sample was too small to show,
and it loses those that were luck. Then it is forecast, and tightened until that meets the limits.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, cast

import numpy as np

from rulecast.learners.figures import Measured, measured_as_given, measured_unchecked
from rulecast.learners.limits import CLEARANCE
from rulecast.learners.rule_list.whole.adding import LEAST_PRICE, Adder
from rulecast.learners.rule_list.whole.drafts import DraftLine, ListDraft
from rulecast.learners.rule_list.whole.goals import Objective
from rulecast.learners.rule_list.whole.revising import Prices, Reviser
from rulecast.learners.task import Task
from rulecast.rules.conditions import bulk_of
from rulecast.rules.rule import Rule
from rulecast.search.questions import SQUARES, WEIGHT
from rulecast.search.tally import tally
from rulecast.search.target import Floats

MOST_ROUNDS, MOST_TRIES = 4, 4
LEAST_GAIN = 0.1  # A round that gains less than this share of all that the rounds have is the last.
BATCHES = 3  # Of offers in a round, where a limit on the whole list can turn one away.
SQUEEZED = 2  # Lines that a batch may add to a full list.
CAUTION = 1.05  # The search aims so many times as far inside a limit as the last forecast lay.


class Finished(NamedTuple):
    draft: ListDraft
    found: list[Measured]
    lucks: Floats  # Of each line of its own: the value that its thresholds owe to noise.


class ListFinisher(ABC):
    """`census` and `evidence` say how many independent rows stand behind its forecasts."""

    def __init__(self, task: Task, goal: Objective, rules: Sequence[Rule]) -> None:
        """The `rules` are the sample's, from the baseline's on."""
        self.task, self.goal, self.limits = task, goal, task.settings.limits
        self.checked, given = task.settings.correction.checked, len(task.baseline.rules)
        self.above = measured_as_given(task, task.baseline.rules)
        self.start = goal.drafted([self._line(rule, at < given) for at, rule in enumerate(rules)])
        self.lateness = 0.0  # What the reruns say that time takes off a precision.
        self.census, self.evidence = task.census(), float(task.sample.real.sum())
        rows, inflation = goal.weight * goal.weight / goal.counts[:, SQUARES].sum(), 1.0
        if task.examples.groups is not None:
            (every,) = tally(
                task.examples, [self.census.label], [()], False, task.resources.threads
            )
            inflation = max(rows * goal.target.tilt(every.label, every.mean) / every.evidence, 1.0)
        if task.sample.times is None:  # In time, the forecast still rests on the reruns.
            self.evidence = rows / inflation
            label = self.census.label  # Its rows may be the light ones, and each still counts.
            tilt = goal.target.tilt(label, self.census.rates[label])
            scale = self.evidence * max(tilt, 1) / goal.weight
            self.census.count(goal.counts[:, WEIGHT] * scale, goal.counts[:, SQUARES] * scale**2)
        terms = self.terms()._replace(inflation=inflation)
        price = max(terms.chi_square * (rows / inflation) ** 0.5, LEAST_PRICE)
        terms = terms._replace(chi_square=price)
        self.reviser = Reviser(goal, terms if self.checked else Prices(*terms[:2], 0, 0, 0))

    @abstractmethod
    def terms(self) -> Prices:
        """With the χ² in roots of the rows."""

    @abstractmethod
    def faults(self, found: Sequence[Measured]) -> Iterable[int]:
        """The places of the rules that must go."""

    def meets_aim(self, stated: Finished) -> bool:
        return not set(self.faults(stated.found))

    def cautious(self, stated: Finished) -> ListDraft:
        """The search learns how far the forecasts lie below its own figures."""
        (draft, found, _), sure = stated, bool(self.limits.min_precision)
        lines = list(draft.lines)
        for at in draft.own:
            rule, bar = cast(Any, found[at].rule), self.goal.bars[lines[at].label]
            judged = self.limits.sure_of(rule) if sure else rule.forecast.precision
            gap = draft.hits[at] / (draft.weights[at] + 1e-300) - judged
            errors = CAUTION * gap * math.sqrt(draft.evidence[at] / (bar * (1 - bar) + 1e-9))
            lines[at] = lines[at]._replace(clearance=errors if sure else max(errors, CLEARANCE))
        return draft._replace(lines=tuple(lines))

    def play(self) -> Finished:
        goal, revised, draft = self.goal, self.reviser.revised, self.start
        if self.limits.min_precision or self.limits.min_recall:
            draft = self.cautious(self.as_drafted())
        if self.checked and not self.limits.min_precision:  # Else luck could mend what luck made.
            draft = self._without(draft, {at for at in draft.own if not goal.sound(draft, at)})
        stated = self._stated(self._grown(revised(draft)))
        for _ in range(MOST_TRIES):
            if self.meets_aim(stated):
                break
            stated = self._stated(revised(self.cautious(stated)))
        while faulty := set(self.faults(stated.found)):  # The rules below them get other rows.
            stated = self._stated(revised(self._without(stated.draft, faulty)))
        return stated

    def _without(self, draft: ListDraft, places: set[int]) -> ListDraft:
        return self.goal.drafted([one for at, one in enumerate(draft.lines) if at not in places])

    def as_drafted(self) -> Finished:
        return self._stated(self.start, np.zeros(len(self.start.own)))

    def _line(self, rule: Rule, given: bool) -> DraftLine:
        assert rule.train
        assert rule.forecast
        label, theory = self.goal.target.names.index(rule.label), rule.theory_precision
        listing = not given and max(map(bulk_of, rule.conditions), default=0) > 1
        flattery = listing * max(rule.train.precision - rule.forecast.precision, 0)
        return DraftLine(
            label, rule.conditions, given, listing or theory is not None, flattery, theory
        )

    def _grown(self, draft: ListDraft) -> ListDraft:
        adder, gained, filled, least = Adder(self.task, self.reviser), 0.0, False, 0.0
        for turn in range(MOST_ROUNDS):
            # Pockets stand out from broad rules only once a full budget has raised the level.
            newly = not filled and (filled := self.reviser.is_full(draft))
            adder.search(draft, newly or least > 0 or not turn, least)
            draft, gain = self._extended(draft, adder)
            gained += gain
            # A budget stays unspent where every offer is too broad for it. A purer one is narrower.
            unspent = self.limits.budgeted and not self.reviser.is_full(draft)
            if unspent and (least := adder.too_broad(draft)) > adder.level:
                continue
            least = 0.0
            # Only a limit on the whole list makes a second search differ from a fruitless first.
            if gain <= LEAST_GAIN * gained and (turn or not (draft.own and self.goal.shared)):
                break
        return draft

    def _extended(self, draft: ListDraft, adder: Adder) -> tuple[ListDraft, float]:
        """With the offers that still pay once the list has made way for them; and the gain."""
        reviser, terms, gained = self.reviser, self.reviser.terms, 0.0
        for _ in range(BATCHES if self.goal.shared else 1):
            room = min(terms.most_rules - len(draft.own), (terms.most_conditions - draft.size) / 2)
            most = 1 if self.limits.budgeted else int(max(room, SQUEEZED))
            if (longer := adder.extended(draft, most)) is draft:
                break
            toll, longer = reviser.toll, reviser.revised(longer)
            if (gain := reviser.worth(longer) - reviser.worth(draft)) > 0:
                draft, gained = longer, gained + gain
            else:
                reviser.toll = toll
        return draft, gained

    def _inflations(self, draft: ListDraft) -> Floats:
        """Of each own line's variance. One large group says nothing of the lines that miss it."""
        examples, threads = self.task.examples, self.task.resources.threads
        if examples.groups is None or not draft.own:
            return np.ones(len(draft.own))
        labels, rules = zip(*(line[:2] for line in draft.lines), strict=True)
        tallies, tilt = tally(examples, labels, rules, True, threads), examples.target.tilt
        evidence = [one.evidence / tilt(one.label, one.mean) + 1e-300 for one in tallies]
        return np.asarray(np.maximum(draft.evidence / evidence, 1)[draft.own.start :])

    def _stated(self, draft: ListDraft, lucks: Floats | None = None) -> Finished:
        lucks = self.reviser.lucks(draft, self._inflations(draft)) if lucks is None else lucks
        lines, above = draft.lines[draft.own.start :], [one.tally for one in self.above]
        flattery = self.goal.in_precision(draft, lucks) + [line.flattery for line in lines]
        rules = [(line.label, line.conditions) for line in lines]
        found = measured_unchecked(self.task, rules, above, flattery, self.lateness)
        found = [
            Measured(replace(cast(Rule, rule), theory_precision=line.theory), counted)
            for line, (rule, counted) in zip(lines, found, strict=True)
        ]
        return Finished(draft, [*self.above, *found], lucks)
