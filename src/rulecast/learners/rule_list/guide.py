"""Soft labels for a rule list, from a rule set that is fitted first.

A list never revisits a rule, so noise in the labels misleads it for good. A set averages that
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
from rulecast.search.merit import NEWTON
from rulecast.search.sample import Sample
from rulecast.search.target import Singles
from rulecast.targets.softmax import Softmax

LEAST_ROWS = 3_000  # A smaller sample is filled up with made-up rows.
MOST_COPIES = 12
SWAPPED = 0.3  # The share of a made-up row's cells that come from other rows.
SHARPNESS = 2.0  # Squared shares keep the list from spending rules far from the boundary.


class Guide(NamedTuple):
    sample: Sample  # Made-up rows follow the real ones, and have no `real` weight.
    shares: Singles  # Rows by classes by lanes, or by 1: how far each row is of each class.
    noise: float = 1.0  # From 0, where the set is sure of every row, to 1, where it knows nothing.
    opinions: Singles | None = None


def plain_guide(sample: Sample) -> Guide:
    """The labels as they are."""
    shares = np.eye(sample.target.labels, dtype=np.float32)[sample.target.strata]
    return Guide(sample, shares[:, :, None])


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
    booster = Booster(filled, free, verdict, task.resources)
    booster.play()
    assert isinstance(booster.vote, Softmax)
    shares = booster.vote.shares()
    own = shares[:, :rows, 0]
    noise = (1 - np.square(own).sum(axis=0).mean()) / (1 - np.square(own.mean(axis=1)).sum())
    shares **= SHARPNESS
    shares /= shares.sum(axis=0)
    filled = filled._replace(weights=sample.weights[origins] * np.float32(rows / len(origins)))
    opinions = booster.vote.opinions()
    return Guide(filled, shares.swapaxes(0, 1).copy(), float(max(noise, 0.01)), opinions)
