"""The best distinct rules for one class: one wide beam, ranked by predicted informativeness."""

import numpy as np
from numpy.typing import NDArray

from rulecast.compiling import kernel
from rulecast.search.chance import RIDGE, Shuffler
from rulecast.search.corrections import Corrector
from rulecast.search.decoding import Decoder
from rulecast.search.finder import Finder, Settings, Shape, choose
from rulecast.search.growth import WORST
from rulecast.search.lanes import Masks
from rulecast.search.outcome import Outcome, counts, found_of, trial_of
from rulecast.search.sample import Sample
from rulecast.search.significance import p_values

MOST_OVERLAP = 0.6  # Rows in both rules, as a share of the rows in either.


def rank(sample: Sample, settings: Settings, shuffler: Shuffler, max_p_value: float) -> Outcome:
    """The distinct candidates that are richer in the class than the table is, best first.

    They end with the last whose p-value is within `max_p_value`.
    """
    label = settings.label
    finder, corrector = Finder(sample, settings, shuffler.threads), Corrector(sample, settings)
    everywhere, longest, width = finder.everywhere, settings.max_conditions, settings.beam_width
    finder.aim_at(sample.labels == label, everywhere)
    candidates = finder.grow(
        label, everywhere, Shape(longest, width), RIDGE, budget=settings.alert_budget
    )
    worth = corrector.predict(label, candidates, everywhere, RIDGE)
    useful = (candidates.scores > WORST / 2) & finder.enriched(candidates, majority=False)
    worth = np.where(useful, worth, np.float32(WORST))
    # Each lane ranks its own, so the lanes' rules of one rank are reruns of each other.
    order = np.argsort(-worth, axis=0, kind="stable")
    ranks = _distinct(candidates.covers, order[: np.count_nonzero(useful[:, 0]), 0].copy())
    if not len(ranks):
        return Outcome([], [], [])
    ranked = np.where(order.argsort(axis=0) == ranks[:, None, None], worth, np.float32(WORST))
    choices = [choose(label, candidates, own, worth) for own in ranked]
    totals = counts(sample, everywhere)
    trials = [trial_of(sample, choice, totals) for choice in choices]

    # The test has one statistic whatever the criterion, since many saturate on tiny rules.
    size, hits, rows, positives = np.array([trial.weights[:, 0, 0] for trial in trials], float).T
    rate = positives / rows
    scores = (hits - rate * size) ** 2 / (rate * (1 - rate) * size * (1 - size / rows) + RIDGE)
    chances = p_values(shuffler, label, scores, longest, width).tolist()
    while chances and chances[-1] > max_p_value:
        chances.pop()
    decoder, found = Decoder(sample), []
    for choice, chance in zip(choices, chances, strict=False):
        shares = corrector.shares(label, choice.conditions, everywhere)
        found.append(found_of(decoder, choice, shares, p_value=chance))
    return Outcome(found, [], trials)


@kernel
def _distinct(covers: Masks, places: NDArray[np.intp]) -> NDArray[np.intp]:
    """The ranks of lane 0's rules that overlap little with each better one that is kept."""
    kept, count = np.empty(len(places), dtype=np.intp), 0
    for rank in range(len(places)):
        own = covers[places[rank]]
        for earlier in kept[:count]:
            other, both, either = covers[places[earlier]], np.int32(0), np.int32(0)
            for row in range(len(own)):
                both = np.int32(both + (own[row] & other[row] & 1))
                either = np.int32(either + ((own[row] | other[row]) & 1))
            if both > MOST_OVERLAP * either:
                break
        else:
            kept[count], count = rank, count + 1
    return kept[:count]
