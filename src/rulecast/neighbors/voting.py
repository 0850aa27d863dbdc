"""The vote of the k nearest rows on a new one."""

import numpy as np

from rulecast.compiling import kernel
from rulecast.neighbors.checks import Floats, Integers, Ties
from rulecast.neighbors.search import Index, Neighborhoods, Sites


def class_shares(
    index: Index, queries: Floats, k: int, ties: Ties = "average", n_jobs: int | None = None
) -> Floats:
    """Each class's share of k votes. Rows tied for the last places split those places evenly."""
    sites = index.voters(k, ties)[0]
    shares = np.empty((len(queries), index.labels.max() + 1))

    def vote(block: Neighborhoods) -> tuple[Integers, Floats]:
        block = index.break_ties(block, k, ties)
        return block.queries, _count_votes(block.sites, block.ranks, sites, k, shares.shape[1])

    for rows, block_shares in index.map(vote, queries, k, n_jobs):
        shares[rows] = block_shares
    return shares


@kernel
def _count_votes(
    neighbors: Integers, ranks: Integers, sites: Sites, k: int, classes: int
) -> Floats:
    start, label, count = sites
    shares = np.zeros((len(neighbors), classes))
    for query in range(len(neighbors)):
        near = tied = first = last = 0
        while near + tied < k:
            near, tied, first = near + tied, 0, last
            while last < neighbors.shape[1] and ranks[query, last] == ranks[query, first]:
                site = neighbors[query, last]
                for entry in range(start[site], start[site + 1]):
                    tied += count[entry]
                last += 1
        for place in range(last):  # Whole numbers until the end, so that a draw is exact.
            site = neighbors[query, place]
            for entry in range(start[site], start[site + 1]):
                shares[query, label[entry]] += count[entry] * (tied if place < first else k - near)
        for column in range(classes):
            shares[query, column] /= tied * k
    return shares
