"""Soft labels for a rule list, from a rule set that is fitted first.

Each row of a list hangs on one rule, so noise in the labels misleads it. A set averages that
noise away, and can label made-up rows too, which show the list where the set's boundary lies.
Each lane is guided by its own set, so no lane learns from the labels that it holds out.
"""

from typing import NamedTuple

import numpy as np

from rulecast.learners.limits import Limits
from rulecast.learners.rule_set.boosting import Booster
from rulecast.learners.task import Settings, Task
from rulecast.search.chance import Verdict
from rulecast.search.corrections import Resampled
from rulecast.search.folds import Folds
from rulecast.search.lanes import LaneArray, empty
from rulecast.search.merit import NEWTON
from rulecast.search.sample import Sample
from rulecast.search.target import Singles
from rulecast.targets.softmax import Softmax

LEAST_ROWS = 3_000  # A smaller sample is filled up with made-up rows.
MOST_COPIES = 12
SWAPPED = 0.3  # The share of a made-up row's cells that come from other rows.
SHARPNESS = 2.0  # Squared shares keep the list from spending rules far from the boundary.
OWN = 0.2  # The share of a real row's own label in what the list learns from.


class Guide(NamedTuple):
    sample: Sample  # Made-up rows follow the real ones, and have no `real` weight.
    values: LaneArray  # Classes by rows: the part of each row's weight that is of each class.
    opinions: Singles | None = None


def plain_guide(sample: Sample) -> Guide:
    """The labels as they are."""
    return Guide(sample, _weighted(_labels(sample), sample))


def smooth_guide(task: Task, verdict: Verdict) -> Guide:
    sample, random = task.sample, task.resources.random
    features, rows = sample.bins.codes.shape
    origins = np.arange(max(rows, min(LEAST_ROWS, MOST_COPIES * rows))) % rows
    codes = sample.bins.codes.take(origins, axis=1)
    swapped = random.random((features, len(origins) - rows), dtype=np.float32) < SWAPPED
    codes[:, rows:][swapped] = codes[:, random.integers(rows, size=swapped.shape[1])][swapped]
    is_real = np.arange(len(origins)) < rows
    filled = sample._replace(
        bins=sample.bins._replace(codes=codes),
        target=sample.target.take(origins),
        weights=sample.weights[origins] * is_real,
        real=sample.real[origins] * is_real,
        groups=sample.groups[origins],
        times=None if sample.times is None else sample.times[origins],
        folds=Folds(*(masks[origins] for masks in sample.folds)),
    )
    free = Settings(NEWTON, Resampled, Limits(task.settings.limits.max_conditions))
    unseen = Folds(filled.folds.training * is_real, filled.folds.testing)  # So no scan reads them.
    booster = Booster(filled._replace(folds=unseen), free, verdict, task.resources)
    booster.play()
    assert isinstance(booster.vote, Softmax)
    shares = booster.vote.shares()
    shares **= SHARPNESS
    shares /= shares.sum(axis=0)
    shares[:, :rows] += OWN * (_labels(sample) - shares[:, :rows])
    filled = filled._replace(weights=sample.weights[origins] * np.float32(rows / len(origins)))
    opinions = booster.vote.opinions()
    return Guide(filled, _weighted(shares, filled), opinions)


def _labels(sample: Sample) -> Singles:
    return np.eye(sample.target.labels, dtype=np.float32)[:, sample.target.strata, None]


def _weighted(shares: Singles, sample: Sample) -> LaneArray:
    return np.multiply(shares, sample.weights[:, None], out=empty(*shares.shape[:2]))
