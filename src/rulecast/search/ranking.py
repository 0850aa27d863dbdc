"""The best distinct rules for one class: one wide beam, ranked by predicted informativeness."""

import numpy as np

from rulecast.search.chance import RIDGE, Shuffler, p_values
from rulecast.search.corrections import Corrector
from rulecast.search.finder import Finder, Settings, choose
from rulecast.search.growth import WORST, Shape
from rulecast.search.outcome import Outcome, counts, found_of, trial_of
from rulecast.search.sample import Sample

MOST_OVERLAP = 0.6  # Rows in both rules, as a share of the rows in either.


def rank(sample: Sample, settings: Settings, shuffler: Shuffler) -> Outcome:
    """The distinct candidates that are richer in the class than the table is, best first."""
    label = settings.label
    finder, corrector = Finder(sample, settings), Corrector(sample, settings)
    everywhere, longest, width = finder.everywhere, settings.max_conditions, settings.beam_width
    finder.aim_at((sample.labels == label)[:, None], everywhere)
    candidates = finder.grow(
        label, everywhere, Shape(longest, width), RIDGE, budget=settings.alert_budget
    )
    worth = corrector.predict(label, candidates, everywhere, RIDGE)
    useful = (candidates.scores > WORST / 2) & finder.enriched(candidates, majority=False)
    # Each lane ranks its own, so the lanes' rules of one rank are reruns of each other.
    order = np.argsort(-np.where(useful, worth, -np.inf), axis=0, kind="stable")
    valid = np.take_along_axis(useful, order, axis=0)

    totals = counts(sample, everywhere)
    kept = np.empty((0, len(everywhere)), dtype=np.bool_)
    found = []
    for picks, lanes in zip(order[valid[:, 0]], valid[valid[:, 0]], strict=True):
        covered = (candidates.covers[picks[0]] & 1).astype(np.bool_)
        both, either = (
            np.count_nonzero(kept & covered, axis=1),
            np.count_nonzero(kept | covered, axis=1),
        )
        if not (both > MOST_OVERLAP * either).any():
            kept = np.vstack([kept, covered])
            taken = (np.arange(len(worth))[:, None] == picks) & lanes
            choice = choose(label, candidates, np.where(taken, worth, np.float32(WORST)), worth)
            shares = corrector.shares(label, choice.conditions, everywhere)
            found.append(found_of(sample, choice, trial_of(sample, choice, totals), shares))

    # The test has one statistic whatever the criterion, since many saturate on tiny rules.
    weights, positive = sample.weights, sample.labels == label
    rate = weights[positive].sum() / weights.sum()
    surplus, size = kept @ (weights * (positive - rate)), kept @ weights
    scores = surplus**2 / (rate * (1 - rate) * size * (1 - size / weights.sum()) + RIDGE)
    chances = p_values(shuffler, label, scores, longest, width).tolist()
    found = [rule._replace(p_value=chance) for rule, chance in zip(found, chances, strict=True)]
    return Outcome(found, [], [rule.trial for rule in found])
