"""A weight for each column, under which rows lie nearest to others of their class.

The error over all splits is a step function of the weights. This minimises a smooth stand-in, that
of neighbourhood components analysis: each row draws one neighbour, with chances exp(-distance²).
"""

import numpy as np
from scipy.optimize import minimize

from rulecast.neighbors.checks import Floats, Integers

MOST_ROWS, FEWEST_ROWS = 1500, 300
MOST_PRODUCTS = 300_000_000  # Rows squared, times coordinates: a wide table lends fewer rows.
# The ridge on the logarithms of the squared weights, which draws them towards equal ones, is this
# over the root of the rows.
RIDGE = 60
STRAY = 0.02  # Added to each row's chance of its own class, so that no wrong label steers it all.
STEPS = 12
ROWS_AT_ONCE = 96  # Few enough for their chances to stay in the processor's cache.


def learn_weights(points: Floats, owners: Integers, labels: Integers, units: Integers) -> Floats:
    """From the first rows; the largest weight is 1. Rows of one unit are not each other's choice.

    `owners` holds the column behind each coordinate.
    """
    rows = int(np.clip(np.sqrt(MOST_PRODUCTS / len(owners)), FEWEST_ROWS, MOST_ROWS))
    labels, units = labels[:rows], units[:rows]
    centered = (points[:rows] - points[:rows].mean(axis=0)).astype(np.float32)
    squares, columns = centered**2, owners.max() + 1
    if not squares.any() or (units == units[0]).all():
        return np.ones(columns)
    alike, barred = labels[:, None] == labels, units[:, None] == units
    ridge = RIDGE / np.sqrt(len(labels))

    def loss(logarithms: Floats) -> tuple[float, Floats]:
        """The last entry is a factor on all columns, which the ridge leaves free."""
        own = logarithms[:-1]
        factors = np.exp(own + logarithms[-1]).astype(np.float32)[owners]
        value, slopes, lengths = (
            float(ridge * own @ own / 2),
            np.zeros(len(owners)),
            squares @ factors,
        )
        for start in range(0, len(labels), ROWS_AT_ONCE):
            part = slice(start, start + ROWS_AT_ONCE)
            chances = (centered[part] * (2 * factors)) @ centered.T  # A row's own square cancels.
            chances -= lengths
            np.copyto(chances, -np.inf, where=barred[part])
            chances -= chances.max(axis=1, keepdims=True)
            np.exp(np.maximum(chances, -40, out=chances), out=chances)  # Subnormals are slow.
            pulls, totals = chances * alike[part], chances.sum(axis=1)
            right = pulls.sum(axis=1) / totals
            pulls -= np.multiply(chances, right[:, None], out=chances)
            scales = 1 / (totals * (right + STRAY))
            slopes += scales @ pulls @ squares - 2 * scales @ (pulls @ centered * centered[part])
            value -= float(np.log(right + STRAY).sum(dtype=np.float64))
        gradient = np.bincount(owners, slopes * factors)
        return value / len(labels), np.append(gradient + ridge * own, gradient.sum()) / len(labels)

    factor = np.log(8 / squares.mean(axis=0, dtype=np.float64).sum())
    found = minimize(
        loss,
        np.append(np.zeros(columns), factor),
        jac=True,
        method="L-BFGS-B",
        bounds=[*[(-8, 8)] * columns, (factor - 5, factor + 6)],
        options={"maxiter": STEPS, "maxfun": STEPS + 4},
    ).x[:-1]
    weights: Floats = np.exp((found - found.max()) / 2)
    # Two digits: all that the rows support, and few enough to print the model as it is.
    return np.array([float(f"{weight:.2g}") for weight in weights])
