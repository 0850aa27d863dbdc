"""How far a mean over rows may lie from the truth. Rows of one group count as one draw.

Both figures take rows, or groups, to err independently. Neighbours do not, so they run low.
"""

import numpy as np

from rulecast.neighbors.checks import Floats, Integers

DRAWS = 2000


def standard_error(values: Floats, groups: Integers | None) -> float:
    """That of the mean of a value for each row."""
    return float(np.linalg.norm(_shares(values[:, None], groups)))


def optimism(row_error: Floats, groups: Integers | None) -> float:
    """How much the lowest mean of these columns is flattered by being the lowest.

    It is a bootstrap, in its normal approximation.
    """
    shares = _shares(row_error, groups)
    values, vectors = np.linalg.eigh(shares.T @ shares)
    root = vectors * np.sqrt(values.clip(0)) @ vectors.T
    noise = np.random.default_rng(0).standard_normal((DRAWS, len(root))) @ root
    noise = np.vstack([noise, -noise])  # In pairs, so that a clear winner has no optimism.
    luck = noise[np.arange(len(noise)), (row_error.mean(axis=0) + noise).argmin(axis=1)]
    return max(0.0, -float(luck.mean()))


def _shares(values: Floats, groups: Integers | None) -> Floats:
    """What each row, or group, adds to the deviation of the means."""
    shares = (values - values.mean(axis=0)) / len(values)
    if groups is not None:
        places = np.unique(groups, return_inverse=True)[1]
        shares = np.column_stack([np.bincount(places, column) for column in shares.T])
    scaled: Floats = shares * np.sqrt(len(shares) / max(len(shares) - 1, 1))
    return scaled
