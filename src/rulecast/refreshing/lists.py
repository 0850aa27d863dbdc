"""A list, mended: failed rules are taken out, and new ones put in where they gain most."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, cast

import numpy as np
from scipy.special import gammaln

from rulecast.counting.beliefs import Numbers, belief_from_rows, interval
from rulecast.refreshing.material import Material
from rulecast.refreshing.plans import Diagnosis, Revision
from rulecast.rules.rule import AnyRule, Rule
from rulecast.rules.rule_list import RuleList

PRIOR_ROWS = 2.0  # At the base rates, in each line.
ROUNDS = 2  # Of taking out and putting in.
STARVED = 0.1  # A rule that is left this share of its rows has given way to those above it.


def mended_lists(
    rows: Material,
    candidates: list[AnyRule],
    diagnosis: Diagnosis,
    prices: Sequence[float],
    costs: Numbers,
) -> list[Revision]:
    """One for each price of a new rule, in units of χ². Weights count the rows' evidence."""
    editor, found = _Editor(rows, candidates, diagnosis, costs), []
    for price in prices:
        lines = list(range(len(rows.model.rules)))
        for _ in range(ROUNDS):
            lines = editor.extended(editor.thinned(lines), price)
        found.append(editor.revision(editor.thinned(lines)))
    return found


class _Editor:
    """A list is its `lines`: places among the old rules, and then the candidates."""

    def __init__(
        self, rows: Material, candidates: list[AnyRule], diagnosis: Diagnosis, costs: Numbers
    ) -> None:
        self.rows, self.model, self.diagnosis = rows, cast(RuleList, rows.model), diagnosis
        self.old, self.costs = len(self.model.rules), costs
        # An old rule's conditions may now speak for another class.
        again = self.model.rules if diagnosis.drifted else ()
        self.rules: list[Any] = [*self.model.rules, *candidates, *again]
        self.covers = rows.covers(self.rules)
        self.sizes = np.array([one.size for one in self.rules])
        self.outcomes = np.eye(len(costs))[rows.outcomes] * rows.weights[:, None]
        self.prior = PRIOR_ROWS * (self.outcomes.sum(axis=0) + 0.5) / (rows.weights.sum() + 1)
        self.at_first = self._counts(list(range(self.old))).sum(axis=1)
        only = rows.parameters["label"]
        self.only = None if only is None else self.model.classes.index(only)

    def _deciders(self, lines: list[int]) -> Any:
        return np.vstack([self.covers[lines], np.ones(len(self.outcomes), bool)]).argmax(axis=0)

    def _counts(self, lines: list[int]) -> Numbers:
        """Lines by classes, with the default last."""
        counts = np.zeros((len(lines) + 1, len(self.costs)))
        np.add.at(counts, (self._deciders(lines), self.rows.outcomes), self.rows.weights)
        return counts

    def _worth(self, counts: Numbers) -> Any:
        """Twice the log of the chance of a line's labels, whatever its true probabilities."""
        counts, prior = np.maximum(counts, 0), self.prior
        own = (gammaln(counts + prior) - gammaln(prior)).sum(axis=-1)
        return 2 * (own - gammaln(counts.sum(axis=-1) + prior.sum()) + gammaln(prior.sum()))

    def _best(self, counts: Any) -> Any:
        return (counts * self.costs).argmax(axis=-1)

    def extended(self, lines: list[int], price: float) -> list[int]:
        limits = self.rows.parameters
        while len(self.rules) > self.old and len(lines) < (limits["max_rules"] or np.inf):
            deciders, counts, new = (
                self._deciders(lines),
                self._counts(lines),
                slice(self.old, None),
            )
            members = (np.flatnonzero(deciders == line) for line in range(len(counts)))
            # Lines by candidates by classes: what each takes from each line, and from there on.
            taken = np.array([self.covers[new][:, own] @ self.outcomes[own] for own in members])
            left = self._worth(counts[:, None] - taken) - self._worth(counts)[:, None]
            taken, left = (one[::-1].cumsum(axis=0)[::-1] for one in (taken, left))
            gains = self._worth(taken) + left - price * np.sqrt(self.sizes[new])
            room = (limits["max_total_conditions"] or np.inf) - self.sizes[lines].sum()
            allowed = taken.sum(axis=2) > limits["min_coverage"] * counts.sum()
            allowed &= (self.sizes[new] <= room) & ~np.isin(np.arange(len(self.rules)), lines)[new]
            if limits["min_precision"]:
                hits, sizes = taken.max(axis=2), taken.sum(axis=2) + 1e-9
                allowed &= (
                    interval(belief_from_rows(hits / sizes, sizes / 2))[0]
                    >= limits["min_precision"]
                )
            if self.only is not None:
                allowed &= self._best(taken) == self.only
            # No rule goes above a pinned one, whose rows it would take.
            pins = [at for at, line in enumerate(lines) if line in self.diagnosis.pinned]
            allowed[: max(pins, default=-1) + 1] = False
            # Of equal places, the last disturbs the fewest rules.
            gains = np.where(allowed, gains, -np.inf)[::-1].round(6)
            place, candidate = np.unravel_index(gains.argmax(), gains.shape)
            if gains[place, candidate] <= 0:
                break
            at = len(lines) - int(place)
            lines = [*lines[:at], self.old + int(candidate), *lines[at:]]
        return lines

    def thinned(self, lines: list[int]) -> list[int]:
        for line in lines[::-1]:
            if line < self.old and self.diagnosis.fixed(line):
                continue
            counts, others = self._counts(lines), [one for one in lines if one != line]
            own = counts[lines.index(line)]
            if line < self.old:
                doubted = line in self.diagnosis.degraded | self.diagnosis.swayed
                if self._turned(line, own, 0.0 if doubted else 1.0) or self._imprecise(line, own):
                    lines = others
                    continue
                if (
                    line not in self.diagnosis.degraded
                    and own.sum() >= STARVED * self.at_first[line]
                ):
                    continue
            if self._worth(self._counts(others)).sum() >= self._worth(counts).sum() - 1e-9:
                lines = others
        return lines

    def _turned(self, line: int, counts: Numbers, errors: float) -> bool:
        """Whether its class was the best decision, and now lags by so many standard errors.

        A person's decision may never have been the best.
        """
        decided, best = self.model.classes.index(self.model.decisions[line]), self._best(counts)
        worth, pair = counts * self.costs, [best, decided]
        lags = worth[best] - worth[decided] > errors * np.sqrt(worth[pair] @ self.costs[pair])
        return bool(lags and self._best(self.model.answers[line]) == decided)

    def _imprecise(self, line: int, counts: Numbers) -> bool:
        """Whether it is surely below `min_precision`."""
        share = counts[self.model.rule_codes[line]] / (counts.sum() or 1)
        top = interval(belief_from_rows(share, counts.sum()))[1]
        return bool(top < (self.rows.parameters["min_precision"] or 0))

    def revision(self, lines: list[int]) -> Revision:
        model, counts = self.model, self._counts(lines)
        *answers, default = (counts + self.prior) / (counts + self.prior).sum(axis=1, keepdims=True)
        rules = [
            Rule(
                self.rules[line].conditions,
                self.rules[line].label if line < self.old else model.classes[self._best(answer)],
                probabilities=tuple(answer.tolist()),
            )
            for line, answer in zip(lines, answers, strict=True)
        ]
        turned = self._turned(-1, counts[-1], 0.0)
        last = model.classes[self._best(default)] if turned else model.decisions[-1]
        model = replace(model, rules=tuple(rules), default=tuple(default.tolist()), otherwise=last)
        return Revision(model, tuple(line if line < self.old else None for line in lines))
