"""Soft labels for a rule list, from a rule set that is fitted first.

A list never revisits a rule, so noise in the labels misleads it for good. A set averages that
noise away, and can label made-up rows too, which show the list where the set's boundary lies.
Each lane is guided by its own set, so no lane learns from the labels that it holds out.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulecast.search.boosting import vote_shares
from rulecast.search.chance import Verdict
from rulecast.search.finder import Settings
from rulecast.search.growth import NEWTON
from rulecast.search.lanes import WIDTH
from rulecast.search.outcome import Opinions, Progress, held_out_opinions
from rulecast.search.sample import Sample
from rulecast.threads import Threads

LEAST_ROWS = 3_000  # A smaller sample is filled up with made-up rows.
MOST_COPIES = 12
SWAPPED = 0.3  # The share of a made-up row's cells that come from other rows.
SHARPNESS = 2.0  # Squared shares keep the list from spending rules far from the boundary.


class Guide(NamedTuple):
    sample: Sample  # Made-up rows follow the real ones, and have no `real` weight.
    shares: NDArray[np.float32]  # Classes by rows by lanes: how far each row is of each class.
    noise: float = 1.0  # From 0, where the set is sure of every row, to 1, where it knows nothing.
    opinions: Opinions = None


def plain_guide(sample: Sample) -> Guide:
    """The labels as they are."""
    is_of_class = sample.labels == np.arange(sample.classes)[:, None]
    return Guide(sample, np.repeat(is_of_class[:, :, None], WIDTH, axis=2).astype(np.float32))


def smooth_guide(
    sample: Sample,
    settings: Settings,
    verdict: Verdict,
    random: np.random.Generator,
    threads: Threads,
    progress: Progress,
) -> Guide:
    rows, features = len(sample.labels), len(sample.bins.codes)
    origins = np.arange(max(rows, min(LEAST_ROWS, MOST_COPIES * rows))) % rows
    codes = sample.bins.codes.take(origins, axis=1)
    swapped = random.random((features, len(origins) - rows), dtype=np.float32) < SWAPPED
    codes[:, rows:][swapped] = codes[:, random.integers(rows, size=swapped.shape[1])][swapped]
    is_real = np.arange(len(origins)) < rows
    filled = sample._replace(
        bins=sample.bins._replace(codes=codes),
        labels=sample.labels[origins],
        weights=sample.weights[origins] * is_real,
        real=sample.real[origins] * is_real,
        groups=sample.groups[origins],
        training=sample.training[origins],
    )
    free = Settings(
        NEWTON, "resample", settings.max_conditions, settings.directions, settings.label
    )
    shares = vote_shares(filled, free, verdict, threads, progress)
    own = shares[:, :rows, 0]
    noise = (1 - np.square(own).sum(axis=0).mean()) / (1 - np.square(own.mean(axis=1)).sum())
    opinions = held_out_opinions(filled, shares)
    shares **= SHARPNESS
    shares /= shares.sum(axis=0)
    weights = sample.weights[origins] * np.float32(rows / len(origins))
    return Guide(filled._replace(weights=weights), shares, float(max(noise, 0.01)), opinions)
