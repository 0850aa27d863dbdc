"""Rules that add up, mended: every change to a weight must earn its price, or is taken back.

All the old rules and all the candidates are fitted together. Then the least sure change is undone,
and the others are adjusted by the loss's curvature, until each one that is left is sure.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.special import softmax

from rulecast.counting.beliefs import Numbers
from rulecast.refreshing.material import Material
from rulecast.refreshing.plans import Diagnosis, Revision
from rulecast.refreshing.scales import Scale
from rulecast.rules.conditions import Mask
from rulecast.rules.rule import AnyRule

RIDGE = 2.0  # On a weight's distance from the old one, in log odds or in RMSEs.
FAINT = 1e-3  # On the defaults.
USEFUL = 4.0  # The χ² that a rule in doubt needs to stay.
SECOND_THOUGHTS = 8  # How many times an undone change may be taken up again.
STEPS, SETTLED, LONGEST_STEP = 30, 1e-3, 2.0  # Of Newton's method.
STRETCH = 1024  # So many rows stay in the cache.


def mended_votes(
    rows: Material, candidates: list[AnyRule], diagnosis: Diagnosis, prices: Sequence[float]
) -> list[Revision]:
    """One for each price of a change, in units of χ². Weights count the rows' evidence."""
    vote = _Pool(rows, candidates, diagnosis)
    free = ~vote.fixed
    full = vote.settled(vote.old.copy(), free)
    return [vote.revision(vote.pruned(*full, free.copy(), price)) for price in prices]


class _Slopes(NamedTuple):
    slope: Numbers
    curvature: Numbers  # The free entries' rows alone, since a long model has few of them.
    diagonal: Numbers  # Of the whole curvature.
    noise: float  # The unit of the variances.


class _Pool:
    """Its entries are the defaults, then the old rules, then the candidates."""

    def __init__(self, rows: Material, candidates: list[AnyRule], diagnosis: Diagnosis) -> None:
        self.rows, model, self.scale = rows, rows.model, Scale(rows)
        self.scores, count = max(len(model.classes), 1), len(model.rules)
        rules: list[Any] = [*model.rules, *candidates]
        owners = [model.classes.index(one.label) if model.classes else 0 for one in rules]
        covers, seen, kept = rows.covers(rules), set(), []
        for at, (cover, owner) in enumerate(zip(covers, owners, strict=True)):
            if at < count or (cover.any() and (cover.tobytes(), owner) not in seen):
                seen.add((cover.tobytes(), owner))
                kept.append(at)
        self.rules = [rules[at] for at in kept]
        self._merge(np.vstack([np.ones((self.scores, rows.table.rows), bool), covers[kept]]))
        self.owners = np.array([*range(self.scores), *(owners[at] for at in kept)])
        places = np.arange(len(self.owners)) - self.scores
        self.is_rule, self.is_new = places >= 0, places >= count
        self.old = np.concatenate([self.scale.numbers, np.zeros(len(kept) - count)])
        self.fixed = np.isin(places, [at for at in range(count) if diagnosis.fixed(at)])
        self.doubted = np.isin(places, list(diagnosis.degraded)) & ~self.fixed
        signs = [-1 if (one.weight or 0) < 0 else 1 for one in self.rules]
        self.signs = np.array([1] * self.scores + signs)
        self.sizes = np.array([0] * self.scores + [one.size for one in self.rules])

    def _merge(self, covers: Mask) -> None:
        """Rows that meet the same rules count as one, with their total weight and mean outcome."""
        rows, packed = self.rows, np.ascontiguousarray(np.packbits(covers, axis=0).T)
        keys = packed.view(f"V{packed.shape[1]}").ravel()
        _, first, own = np.unique(keys, return_index=True, return_inverse=True)
        self.covers, self.masses = covers.take(first, axis=1), np.bincount(own, rows.weights)
        if self.scores == 1:
            outcomes = [rows.outcomes / self.scale.unit]
        else:
            outcomes = [rows.outcomes == score for score in range(self.scores)]
        sums = np.array([np.bincount(own, rows.weights * one) for one in outcomes])
        self.means = sums / self.masses.clip(1e-300)
        self.scatter = float(rows.weights @ (outcomes[0] - self.means[0, own]) ** 2)

    def _slopes(self, weights: Numbers, free: Mask, among: Mask) -> _Slopes:
        """The likelihood's, `among` some entries, which include the `free` ones."""
        owners, masses, own_free = self.owners[among], self.masses, free[among]
        votes = weights * (self.owners == np.arange(self.scores)[:, None])
        slope, diagonal, squares = np.zeros(len(owners)), np.zeros(len(owners)), self.scatter
        curvature, alike = np.zeros((free.sum(), len(owners))), owners[own_free, None] == owners
        for start in range(0, len(masses), STRETCH):
            own = slice(start, start + STRETCH)
            covers = self.covers[:, own].astype(float)
            scores, fired = votes @ covers, covers[among]
            fitted = scores if self.scores == 1 else softmax(scores, axis=0)
            errors = self.means[:, own] - fitted
            spread = masses[own] * (
                np.ones_like(fitted) if self.scores == 1 else fitted * (1 - fitted)
            )
            slope += (errors * masses[own] @ fired.T)[owners, np.arange(len(owners))]
            diagonal += (spread @ fired.T)[owners, np.arange(len(owners))]
            squares += errors[0] ** 2 @ masses[own]
            if self.scores > 2:
                shared = fired * fitted[owners]
                weighed = shared[own_free] * masses[own]
                curvature += weighed @ fired.T * alike - weighed @ shared.T
            else:
                curvature += fired[own_free] * spread[0] @ fired.T * np.where(alike, 1, -1)
        noise = max(squares / masses.sum(), 1e-12) if self.scores == 1 else 1.0
        ridge = np.where(self.is_rule, RIDGE, FAINT)[among]
        curvature[np.arange(len(curvature)), own_free] += ridge[own_free]
        slope -= ridge * (weights - self.old)[among]
        return _Slopes(slope, curvature, diagonal + ridge, noise)

    def settled(self, weights: Numbers, free: Mask) -> tuple[Numbers, Numbers]:
        """The best weights of the `free` entries, and the covariance of all."""
        weights, covariance = weights.copy(), np.zeros((len(weights), len(weights)))
        for _ in range(STEPS):
            slope, curvature, _, noise = self._slopes(weights, free, free)
            step = (inverse := np.linalg.inv(curvature)) @ slope
            longest = np.abs(step).max()
            weights[free] += step if self.scores == 1 else step / max(longest / LONGEST_STEP, 1)
            if longest < SETTLED:
                break
        covariance[np.ix_(free, free)] = inverse * noise
        return weights, covariance

    def pruned(self, weights: Numbers, covariance: Numbers, free: Mask, price: float) -> Numbers:
        untried = ~self.fixed
        for _ in range(SECOND_THOUGHTS):
            while undo := self._least_sure(weights, covariance, free, price):
                while undo:
                    entry, value = undo
                    # Rounding errors must not move a fixed weight: one off zero counts as a rule.
                    pull = free * covariance[entry] / covariance[entry, entry]
                    weights = weights + pull * (value - weights[entry])
                    covariance = covariance - np.outer(pull, covariance[entry])
                    weights[entry], free[entry] = value, False
                    undo = self._least_sure(weights, covariance, free, price)
                weights, covariance = self.settled(weights, free)
            # A change may have looked needless only beside others that have since been undone.
            waiting, best = untried & ~free & (weights == self.old), weights
            if not (missed := self._missed(weights, free, waiting, price)).any():
                break
            free, untried = free | missed, untried & ~missed
            weights, covariance = self.settled(weights, free)
        return best

    def _missed(self, weights: Numbers, free: Mask, waiting: Mask, price: float) -> Mask:
        """Of the `waiting` entries, the one that would now earn its price best, if any would."""
        if not waiting.any():
            return np.zeros_like(waiting)
        slope, curvature, diagonal, noise = self._slopes(weights, free, np.ones_like(free))
        shared = np.linalg.solve(curvature[:, free], curvature)
        own = np.maximum(diagonal - (curvature * shared).sum(axis=0), FAINT)
        allowed = waiting & (~self.is_new | (slope * self.signs > 0))
        earnings = allowed * slope**2 / (own * noise * self._prices(price))
        return (earnings > 1) & (np.arange(len(free)) == earnings.argmax())  # type: ignore[no-any-return]

    def _prices(self, price: float) -> Numbers:
        return price * np.where(self.is_new, np.sqrt(self.sizes), 1)

    def _least_sure(
        self, weights: Numbers, covariance: Numbers, free: Mask, price: float
    ) -> tuple[int, float] | None:
        """The next entry to fix, and its weight."""
        variance, rules = np.maximum(covariance.diagonal(), 1e-300), free & self.is_rule
        with np.errstate(over="ignore", invalid="ignore"):
            use = self.signs * weights * np.abs(weights) / variance
            change = np.where(self.is_new, use, (weights - self.old) ** 2 / variance)
        present, limits = self.is_rule & (free | (weights != 0)), self.rows.parameters
        crowded = present.sum() > (limits["max_rules"] or np.inf)
        crowded |= self.sizes[present].sum() > (limits["max_total_conditions"] or np.inf)
        prices = self._prices(price)
        # A rule in doubt stays free till last, so that no new rule is kept just to cancel it.
        for among, margins, values in (
            (rules & crowded, np.where(self.is_new, use, use + price), None),
            (rules & ~self.doubted & (change < prices), change / prices, self.old),
            (rules & (use < USEFUL), use, None),
            (rules & self.doubted & (change < USEFUL), change, self.old),
        ):
            if among.any():
                entry = int(np.flatnonzero(among)[margins[among].argmin()])
                return entry, 0.0 if values is None else float(values[entry])
        return None

    def revision(self, weights: Numbers) -> Revision:
        defaults, own = np.split(weights, [self.scores])
        unchanged = own == self.old[self.scores :]
        count = len(self.rows.model.rules)
        kept = [
            (at if at < count else None, rule, None if unchanged[at] else float(own[at]))
            for at, rule in enumerate(self.rules)
            if own[at] or (at < count and unchanged[at])
        ]
        rules = [(at, self.scale.rule(rule, weight)) for at, rule, weight in kept]
        rules = [
            (at, rule) for at, rule in rules if rule.weight or (at is not None and unchanged[at])
        ]
        model = self.scale.model(defaults, tuple(rule for _, rule in rules))
        return Revision(model, tuple(at for at, _ in rules))
