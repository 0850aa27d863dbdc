"""The error of kNN over splits that keep each group of rows on one side.

A row is tested by the splits of the *other* groups. Its nearest training row lies in the first
of those, by distance, that is in training: so k = 1 has the weights of single rows, and is exact.
For a larger k the voters depend on each other, and the splits are listed if few, or else sampled.
"""

from itertools import combinations
from math import comb
from typing import NamedTuple

import numpy as np

from rulecast.compiling import kernel
from rulecast.neighbors.checks import Booleans, Floats, Integers, Ties
from rulecast.neighbors.search import Index, Neighborhoods, Sites, count_classes
from rulecast.neighbors.splits import RankLaw

TESTS = 2_000_000  # Rows times splits. The sampling error falls with both.
FEWEST_SPLITS, MOST_SPLITS = 32, 10_000


class GroupSplits(NamedTuple):
    """The splits to try. A round is all the splits if they are listed, or else one of them."""

    training: Booleans  # Splits by the other groups.
    rounds: int  # Each draws its own order of equally distant rows.
    in_round: int
    weights: Floats  # The chance that the m-th nearest group is the nearest in training.


class GroupErrors(NamedTuple):
    row_error: Floats
    sampling_error: Floats
    truncation: Floats
    depth: int


def group_errors(
    index: Index,
    tested: Integers,
    k: Integers,
    train_size: int,
    ties: Ties,
    tolerance: float,
    n_jobs: int | None,
    tests: int = TESTS,
) -> GroupErrors:
    """For rising k, with `train_size` groups in training."""
    groups, classes = index.groups, index.classes
    assert groups is not None
    law = RankLaw(groups.max() + 1, train_size, np.array([1]))
    reached = law.depths(tolerance)
    wanted = int(np.clip(tests // len(groups), FEWEST_SPLITS, MOST_SPLITS))
    splits = GroupSplits(
        *_splits(int(groups.max()), train_size, wanted), law.weights(reached)[:, 0].copy()
    )
    kinds = index.kinds()
    site_of_row = index.site_of_row if ties == "average" else np.arange(len(groups))
    voting = index.site_of_row >= 0
    sites = count_classes(site_of_row[voting], kinds[voting])[0]
    errors, means = np.empty((len(tested), len(k))), np.zeros((splits.rounds, len(k)))

    def search(waiting: Integers, depth: int) -> Integers:
        """Fill in the errors of some tested rows. Return those that need more neighbours."""
        places, place_of_row = np.unique(index.place_of_row[tested[waiting]], return_inverse=True)
        fates, fate_of_row = count_classes(place_of_row, kinds[tested[waiting]])
        found = np.full((len(fates.size), len(k)), np.nan)
        limit = depth if depth < len(index.members) else len(groups) + 1

        def score(block: Neighborhoods) -> Floats:
            block = index.break_ties(block, depth, ties)
            return _test(block, sites, fates, splits, k, classes, limit, found)

        means[:] += sum(index.map(score, index.places[places], depth, n_jobs))
        errors[waiting] = found[fate_of_row]
        return np.extract(np.isnan(errors[waiting, 0]), waiting)

    waiting, depth = np.arange(len(tested)), 16 + 2 * k[-1] * (groups.max() + 1) // train_size
    while len(waiting := search(waiting, depth)):
        depth *= 3
    spread = (means - means[0]).std(axis=0, ddof=1) / len(tested) / np.sqrt(splits.rounds)
    truncation = np.where(k == 1, law.left_out(reached), 0.0)
    return GroupErrors(errors.clip(0, 1), spread, truncation, min(depth, len(groups) - 1))


def _splits(others: int, train_size: int, wanted: int) -> tuple[Booleans, int, int]:
    """Which of the other groups are in training, the number of rounds, and the splits in each."""
    fewer = min(train_size, others - train_size)
    if fewer < FEWEST_SPLITS and comb(others, fewer) <= wanted:
        listed = np.zeros((comb(others, fewer), others), bool)
        for split, chosen in zip(listed, combinations(range(others), fewer), strict=True):
            split[list(chosen)] = True
        return listed ^ (fewer < train_size), max(wanted // len(listed), 2), len(listed)
    one = np.arange(others) < train_size
    return np.random.default_rng(0).permuted(np.tile(one, (wanted, 1)), axis=1), wanted, 1


@kernel
def _test(
    block: Neighborhoods,
    sites: Sites,
    fates: Sites,
    splits: GroupSplits,
    k: Integers,
    classes: int,
    limit: int,
    errors: Floats,
) -> Floats:
    """Fill `errors` for each fate that `limit` rows settle. Return their sum in each round."""
    training, rounds, in_round, weights = splits
    totals, own_errors = np.zeros((rounds, len(k))), np.zeros((rounds, len(k)))
    votes, wrong = np.zeros(classes, np.int64), np.zeros(k[-1])
    met, turn = np.full(training.shape[1] + 1, -1), 0
    for line, query in enumerate(block.queries):
        label, group, tie_end = _listed(block.sites[line], block.ranks[line], sites, classes, limit)
        state, whole = np.uint64(query + 1), len(label) < limit
        for fate in range(fates.start[query], fates.start[query + 1]):
            own_group, own = divmod(fates.label[fate], classes)
            own_errors[:], settled = 0, True
            for draw in range(rounds * in_round):
                chosen, turn = training[draw % len(training)], turn + 1
                votes[:], wrong[:] = 0, 1
                voters = winner = 0
                passed, nearest = (0 if k[0] == 1 else len(weights)), 0.0
                for place in range(len(label)):
                    tied = tie_end[place] - place
                    if tied > 1:  # Shuffle no more than is read.
                        state = state * np.uint64(6364136223846793005) + np.uint64(1442695040888963)
                        other = place + np.int64(state >> np.uint64(33)) % tied
                        label[place], label[other] = label[other], label[place]
                        group[place], group[other] = group[other], group[place]
                    voter, home = label[place], group[place]
                    if home == own_group:
                        continue
                    if passed < len(weights) and met[home] != turn:
                        nearest += weights[passed] * (voter != own)
                        met[home], passed = turn, passed + 1
                    if voters < len(wrong) and chosen[home - (home > own_group)]:
                        votes[voter] += 1
                        if votes[voter] + (voter < winner) > votes[winner]:
                            winner = voter
                        wrong[voters] = winner != own
                        voters += 1
                    if voters == len(wrong) and passed == len(weights):
                        break
                else:
                    settled = whole  # If the prototypes ran out, there is no vote: an error.
                    nearest += weights[passed:].sum()
                if not settled:
                    break
                wrong[0] = nearest if k[0] == 1 else wrong[0]
                for column in range(len(k)):
                    own_errors[draw // in_round, column] += wrong[k[column] - 1]
            if settled:
                errors[fate] = 0
                for one in range(rounds):
                    for column in range(len(k)):
                        errors[fate, column] += own_errors[one, column] / (rounds * in_round)
                        totals[one, column] += own_errors[one, column] * fates.size[fate] / in_round
    return totals


@kernel
def _listed(
    neighbors: Integers, ranks: Integers, sites: Sites, classes: int, limit: int
) -> tuple[Integers, Integers, Integers]:
    """The class and the group of each row in the ties that hold `limit`, and where its tie ends."""
    start, kind, size = sites
    rows = count = 0
    while count < len(neighbors) and (rows < limit or ranks[count] == ranks[count - 1]):
        for entry in range(start[neighbors[count]], start[neighbors[count] + 1]):
            rows += size[entry]
        count += 1
    listed = np.empty((3, rows), np.int64)
    label, group, tie_end = listed[0], listed[1], listed[2]
    end = rows
    for place in range(count - 1, -1, -1):
        if place + 1 < count and ranks[place] != ranks[place + 1]:
            end = rows
        for entry in range(start[neighbors[place]], start[neighbors[place] + 1]):
            for _ in range(size[entry]):
                rows -= 1
                group[rows], label[rows] = divmod(kind[entry], classes)
                tie_end[rows] = end
    return label, group, tie_end
