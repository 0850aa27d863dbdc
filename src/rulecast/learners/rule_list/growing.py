"""Lists of growing size, and the size at which one more condition no longer buys enough.

Every lane builds lists of its own, so the lanes' held-out rows judge the whole procedure.
"""

from collections.abc import Callable

import numpy as np

from rulecast.learners.rule_list.editing import Editor, Offer
from rulecast.learners.rule_list.lines import Line, sizes_of
from rulecast.learners.turns import Rota, Stopping
from rulecast.search.folds import covered_sums

RULES_PER_CLASS = 40
GROWTH = 1.4  # Of the conditions, from one round to the next.
STALLED, STALLS = 1.1, 3  # So many rounds may grow by less, as all do at a limit.
# What a condition must buy on held-out rows: a share of the errors that no rule at all would make,
# divided among the classes beyond the first, and at least a share of one row.
PRICE, LEAST_PRICE = 0.002, 0.1
TRIAL = 0.25  # The share of that price for which a condition is tried.
DEMAND = 0.5  # A condition stays if it earns this share of what those of the newest rule did.
SLACK = 0.5  # Of the `Rota`.
PATIENCE = 8  # The search ends at so many conditions past the best list.


class Grower:
    """A round adds rules, even past a limit, revises the whole list, and prunes it to the limit."""

    def __init__(self, editor: Editor) -> None:
        self.editor, settings, self.classes = editor, editor.settings, editor.classes
        self.most_rules = settings.limits.max_rules or RULES_PER_CLASS * self.classes
        self.most, self.weight = settings.limits.left(0), float(editor.sample.weights.sum())
        self.first_errors = self._errors()
        price = max(PRICE * self.first_errors / (self.classes - 1), LEAST_PRICE)
        self.trial = TRIAL * price
        self.stopping = Stopping(settings.correction.checked, price / self.weight, 0.0)
        labels = range(self.classes) if settings.only is None else [settings.only]
        # A new first rule takes rows from the others, which could then break a limit.
        places = (False,) if editor.fence else (False, True)
        self.kinds = [(label, first) for first in places for label in labels]
        self.rota = Rota(len(self.kinds), SLACK)
        self.lists: list[list[Line]] = []  # After each round, from the empty one on.
        self._record()

    def play(self, progress: Callable[[float], None]) -> None:
        editor, stalls = self.editor, 0
        while stalls < STALLS and self._size() < self._size(self.stopping.best) + PATIENCE:
            before = self._size()
            if not (newest := self._extend(GROWTH * before)):
                break
            editor.revise(max(self.trial, DEMAND * newest.merit), self.most)
            if editor.prune(self.most_rules, self.most):
                editor.revise(self.trial, self.most)
            if self._size() <= STALLED * before:  # The same kind of rule would only come again.
                stalls += 1
                self.rota.merits[self.kinds.index((newest.line.label, newest.first))] = -np.inf
            self._record()
            progress(1 - self._errors() / (self.first_errors + 1e-9))

    @property
    def best(self) -> int:
        """The place of the default list. A pattern in the table need not change a prediction."""
        best, losses = self.stopping.best, self.stopping.losses
        return best if losses[best] < losses[0] else 0

    def _extend(self, goal: float) -> Offer | None:
        """Add rules up to about so many conditions, and return the last."""
        editor, kinds, newest = self.editor, self.kinds, None
        spent: set[int] = set()  # A kind with nothing to offer waits for the list to be revised.

        def search(at: int) -> Offer:
            if (offer := editor.offer(*kinds[at], self.trial)).merit == -np.inf:
                spent.add(at)
            return offer

        for _ in range(self.most_rules):
            possible = [at for at, kind in enumerate(kinds) if editor.lines or self._opens(*kind)]
            if not (offers := self.rota.next([at for at in possible if at not in spent], search)):
                break
            editor.take(newest := offers[0])
            size, rules = self._size(), np.count_nonzero([one.counts[0, 0] for one in editor.lines])
            if size >= goal or size > self.most or rules > self.most_rules:
                break
        return newest

    def _opens(self, label: int, first: bool) -> bool:
        """A list starts from the commonest class, whose rules must beat the highest base rate."""
        return not first and (label != self.editor.default[0] or self.editor.fence is not None)

    def _size(self, place: int | None = None) -> float:
        """The lanes' mean conditions: now, or in an earlier list."""
        return float(sizes_of(self.editor.lines if place is None else self.lists[place]).mean())

    def _errors(self) -> float:
        """Lane 0's in training, as the guide sees them."""
        return self.weight - float(self.editor.worth[:, 0].sum())

    def _record(self) -> None:
        """The loss is the share of their held-out rows that the reruns get wrong, by the guide."""
        editor, sample = self.editor, self.editor.sample
        right, weight = (
            covered_sums(channel, editor.everywhere[None], *sample.folds)[0, 1, 0, 1:].sum()
            for channel in (editor.worth[:, None], sample.weights[:, None, None])
        )
        self.lists.append(editor.lines)
        self.stopping.add(float(1 - right / (weight + 1e-30)), self._size())
