"""Where, among all of a row's neighbours, its k-th nearest training row falls."""

import numpy as np

from rulecast.neighbors.checks import Floats, Integers


class RankLaw:
    """w(m) = C(m-1, k-1) C(n-m, l-k) / C(n, l), for n other rows of which l are for training."""

    def __init__(self, rows: int, train_size: int, k: Integers) -> None:
        self.k = k
        others = rows - 1
        # Index by the test rows passed on the way, m - k. Ratios of successive terms keep the
        # digits that differences of log-factorials would lose on a large table.
        drawn = np.arange(k.max())
        none_passed = np.cumsum(np.log((train_size - drawn) / (others - drawn)))[k - 1]
        passed = np.arange(others - train_size)[:, None]
        ratios = (k + passed) / (passed + 1) * (others - train_size - passed)
        ratios = ratios / np.maximum(others - k - passed, 1)
        self._chances = np.exp(np.cumsum(np.vstack([none_passed, np.log(ratios)]), axis=0))
        self._chances /= self._chances.sum(axis=0)
        tails = np.cumsum(self._chances[::-1], axis=0)[::-1]
        self._tails = np.vstack([tails, np.zeros(len(k))])

    def depths(self, tolerance: float) -> Integers:
        """For each k, the fewest neighbours that leave out at most `tolerance`."""
        if tolerance == 0:  # Tails that underflow are not empty.
            return self.k + len(self._chances) - 1
        depths: Integers = self.k + np.maximum((self._tails > tolerance).sum(axis=0) - 1, 0)
        return depths

    def weights(self, depths: Integers) -> Floats:
        """w(m) in row m - 1, a column for each k, and 0 past that k's depth."""
        ranks = np.arange(1, depths.max() + 1)[:, None]
        passed = ranks - self.k
        possible = (passed >= 0) & (passed < len(self._chances)) & (ranks <= depths)
        chances = np.take_along_axis(self._chances, np.where(possible, passed, 0), axis=0)
        return np.where(possible, chances, 0.0)

    def left_out(self, depths: Integers) -> Floats:
        """For each k, the share of splits with fewer than k training rows within its depth."""
        passed = np.clip(depths - self.k + 1, 0, len(self._chances))
        tails: Floats = self._tails[passed, np.arange(len(self.k))]
        return tails
