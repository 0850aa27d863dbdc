"""Algorithm 4.2: a conjunction of thresholds, with noise in its labels."""

import math
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rulecast.errors import InputError
from rulecast.theory.measure import Floats, check_count

POSITIONS = {"boundary": 0.95, "uniform": 1.0, "peripheral": 1.05}


def make_conjunction(
    n_samples: int = 100,
    n_features: int = 2,
    *,
    noise: float = 0.1,
    position: str | float = "uniform",
    n_irrelevant: int = 0,
    return_corner: bool = False,
    random_state: Any = None,
) -> tuple[NDArray[Any], ...]:
    """Points of the unit cube, labelled 1 where every feature lies below a random corner.

    Half are uniform within that box and half outside it. Both classes lose equally many labels
    to the noise, give or take one, so they stay balanced.

    Parameters
    ----------
    n_samples : int, default=100
        The number of rows.
    n_features : int, default=2
        The number of features that the rule reads. They come first.
    noise : float, default=0.1
        The share of labels to flip. None is flipped twice.
    position : {"boundary", "uniform", "peripheral"} or float, default="uniform"
        A name, or any λ > 0. The i-th nearest row to the boundary between the classes, by Euclidean
        distance, is drawn with weight λ**i.
    n_irrelevant : int, default=0
        The number of further features, which say nothing about the label.
    return_corner : bool, default=False
        Whether to return the corner too.
    random_state : int or Generator, optional
        The seed.

    Returns
    -------
    tuple of ndarray
        X, y and, if asked for, the corner. The rows come in random order.
    """
    check_count("n_samples", n_samples, least=2)
    check_count("n_features", n_features)
    check_count("n_irrelevant", n_irrelevant, least=0)
    if not (isinstance(noise, Real) and 0 <= noise <= 1):
        raise InputError(f"noise must be a share between 0 and 1, not {noise!r}")
    ratio = POSITIONS.get(position) if isinstance(position, str) else position
    if not (isinstance(ratio, Real) and 0 < ratio < math.inf):
        names = ", ".join(map(repr, POSITIONS))
        raise InputError(f"position must be {names} or a number above 0, not {position!r}")

    random = np.random.default_rng(random_state)
    corner = random.random(n_features)
    inside = np.arange(n_samples) < n_samples // 2
    X = np.vstack(
        [
            corner * random.random((n_samples // 2, n_features)),
            _outside(corner, n_samples - n_samples // 2, random),
        ]
    )
    gaps = X - corner
    distances = np.where(inside, -gaps.max(axis=1), np.linalg.norm(gaps.clip(min=0), axis=1))
    # The largest of these keys are a draw without replacement, and λ**i cannot overflow.
    keys = distances.argsort().argsort() * math.log(ratio) + random.gumbel(size=n_samples)
    y, flips = inside.astype(np.int64), round(noise * n_samples)
    for members, count in ((inside, flips // 2), (~inside, flips - flips // 2)):
        rows = np.flatnonzero(members)
        y[rows[np.argsort(-keys[rows])[:count]]] ^= 1

    order = random.permutation(n_samples)
    X, y = np.hstack([X[order], random.random((n_samples, n_irrelevant))]), y[order]
    return (X, y, corner) if return_corner else (X, y)


def _outside(corner: Floats, count: int, random: np.random.Generator) -> Floats:
    """Uniform points outside the box. Rejection would stall where it nearly fills the cube."""
    # Cut the outside into slabs, by the first feature that passes the corner.
    volumes = np.cumprod(np.append(1.0, corner[:-1])) * (1 - corner)
    first = random.choice(len(corner), (count, 1), p=volumes / volumes.sum())
    features = np.arange(len(corner))
    return random.uniform(
        np.where(features == first, corner, 0), np.where(features < first, corner, 1)
    )
