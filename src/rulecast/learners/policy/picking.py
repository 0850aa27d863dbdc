"""The best single condition on some rows, in every lane."""

import numpy as np
from numpy.typing import NDArray

from rulecast.learners.policy.union import Pick
from rulecast.learners.task import Task
from rulecast.search import merit
from rulecast.search.choice import Lists
from rulecast.search.coded import CUT, FEATURE
from rulecast.search.finder import ANY_SIZE, Fence, Finder, Shape
from rulecast.search.lanes import WIDTH, Masks
from rulecast.search.target import Floats, Singles

RIDGE = 2.0
BARRED = 1e12  # A handicap that no score makes up for.


class _TollFinder(Finder):
    table: NDArray[np.float32]

    def _limits(self, label: int, fence: Fence | None) -> NDArray[np.float32]:
        return self.table


class Picker:
    """Its user fills the `channels` as `NET` reads them."""

    def __init__(self, task: Task, label: int, values: Singles, open_rows: Masks) -> None:
        # The values come from a guide that has already passed over what does not last in time.
        sample, threads = task.sample._replace(times=None), task.resources.threads
        self.label, self.everywhere = label, sample.everywhere()
        self.training = sample.folds.training & open_rows
        self.net = _TollFinder(sample, merit.NET, threads)
        self.net.table = np.zeros((1, merit.LIMITS, WIDTH), dtype=np.float32)
        self.newton, self.channels = Finder(sample, merit.NEWTON, threads), self.net.channels
        self.newton.aim_at(values, open_rows, sample.real)
        self.net.folds.testing[:] = self.newton.folds.testing[:] = 0
        self.counts_lists = task.settings.limits.max_total_conditions is not None
        self.lists: Lists = {}
        # The first rule starts from a baseline's score, and then has to earn its place like any.
        others = [column.name != task.baseline.score for column in sample.table.columns]
        self.opening = None if all(others) else np.array(others, np.float32) * np.float32(BARRED)

    def set_toll(self, free: Floats, stiffness: Floats, least: Floats) -> None:
        self.net.table[0, [merit.FREE_WEIGHT, merit.STIFFNESS, merit.LEAST_WEIGHT]] = (
            free,
            stiffness,
            least,
        )

    def paying(self, among: Masks, room: float) -> Pick:
        """The condition whose rows have the most value, less the toll."""
        return self._pick(self.net, among, room)

    def contrasting(self, among: Masks, room: float) -> Pick:
        """The condition whose rows stand out the most from the rest."""
        return self._pick(self.newton, among, room)

    def _pick(self, finder: Finder, among: Masks, room: float) -> Pick:
        # Only the training rows are narrowed, so that the cover tells where it holds on all.
        finder.folds.training[:] = self.training & among
        shape = Shape(1, largest=max(room, 1.0) if self.counts_lists else ANY_SIZE / 2)
        found = finder.grow(self.label, self.everywhere, shape, RIDGE, None, self.opening)
        self.opening, sizes = None, np.ones(WIDTH, np.int64)
        conditions, rankings = found.rules[0, 0], found.rankings
        if len(rankings.sizes):
            places = enumerate(rankings.places.tolist())
            self.lists = {feature: rankings.by_category[at] for feature, at in places if at >= 0}
            owners = rankings.places[conditions[FEATURE]]
            lanes = np.flatnonzero(
                (owners >= 0) & (found.scores[0] > merit.WORST / 2) & self.counts_lists
            )
            sizes[lanes] = rankings.sizes[owners[lanes], conditions[CUT, lanes], lanes].clip(1)
        return Pick(found.scores[0], sizes, found.covers[0], conditions[:, 0])
