"""How often a row loses the vote of its k nearest training rows, over all splits.

Everything here computes P(k, m): the chance of a wrong vote when the voters are the row's m-th
neighbour and k - 1 drawn at random from those before it. It does not depend on the training size.
The smallest label wins a tied vote. Equally distant neighbours come in a random order.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import comb

from rulecast.compiling import kernel
from rulecast.neighbors.checks import Floats, Integers
from rulecast.neighbors.search import Sites

# Rows of a tally. Each class met so far has a column, the tested row's own class first.
NEAR, TIED, YIELDS = 0, 1, 2  # Nearer than the current tie; in it; 1 if own class loses a draw.


class Schedule(NamedTuple):
    """What is the same for every tested row. Row m of a table is for the step to m + 1 rows."""

    k: Integers  # Rising.
    bands: Integers  # The range of places in `k` that need this step.
    weights: Floats
    # For two classes, by whether the own class yields a draw: the ways to draw the own votes, and
    # the rival's; 1 over all ways; and the two terms of the chance that a voter is a rival.
    pivots: Floats


class Tested(NamedTuple):
    """Rows to test. One entry stands for `copies` rows that have the same fate."""

    query: Integers  # Its line in the neighbourhoods.
    label: Integers
    site: Integers  # The site that it must be taken out of, or -1.
    copies: Integers


def make_schedule(k: Integers, depths: Integers, weights: Floats) -> Schedule:
    seen = np.arange(depths.max())
    bands = np.column_stack([np.searchsorted(depths, seen + 1), np.searchsorted(k, seen + 2)])
    seen = seen[comb(seen, np.minimum(k[-1], seen // 2)) < 1e300][:, None]
    inverse = 1 / np.maximum(comb(seen, k - 1), 1)
    step = 1 / np.maximum(seen - k + 1, 1)
    pivots = [
        [comb(seen, needed - 1), comb(seen, k - needed), inverse, step, (k - needed) * step]
        for needed in ((k + 1) // 2, k // 2 + 1)
    ]
    return Schedule(k, bands, weights, np.array(pivots))


@kernel
def vote_errors(
    neighbors: Integers,
    ranks: Integers,
    sites: Sites,
    tested: Tested,
    schedule: Schedule,
    classes: int,
) -> tuple[Floats, Floats]:
    """Each tested row's error for each k, and the sum of P(k, m) over the rows."""
    k, bands, weights, pivots = schedule
    start, site_label, site_count = sites
    depth, size, voters = len(bands), k[-1] + 1, k.astype(np.float64)
    errors = np.zeros((len(tested.query), len(k)))
    profile = np.zeros((depth, len(k)))
    losses = np.zeros((depth, len(k)))  # P(k, m).
    running = np.zeros(len(k))  # G(k, m): the error of k drawn at random from the first m.
    column_of = np.full(classes, -1)
    label_of = np.empty(classes, np.int64)
    tally = np.zeros((3, classes), np.int64)
    binomials = np.zeros((classes + 1, 2, size))
    space = np.zeros((3, size, size))

    for row in range(len(errors)):
        query, own = tested.query[row], tested.label[row]
        column_of[own], label_of[0], met = 0, own, 1
        seen = place = 0
        while seen < depth and place < neighbors.shape[1]:
            tied, rank = 0, ranks[query, place]
            while place < neighbors.shape[1] and ranks[query, place] == rank:
                site = neighbors[query, place]
                for entry in range(start[site], start[site + 1]):
                    label, count = site_label[entry], site_count[entry]
                    if column_of[label] < 0:
                        column_of[label], label_of[met] = met, label
                        tally[YIELDS, met] = label < own
                        met += 1
                    if label == own and site == tested.site[row]:
                        count -= 1
                    tally[TIED, column_of[label]] += count
                    tied += count
                place += 1
            end = min(seen + tied, depth)

            if tied == 1 and met <= 2 and seen < pivots.shape[2]:
                # One rival class. The newcomer matters only if the other k - 1 voters leave the
                # own class one vote short, so P is G moved by a share of that chance.
                friends, rival = tally[NEAR, 0], 1 - tally[TIED, 0]
                yields = tally[YIELDS, met - 1]
                low, high, rivals = bands[seen, 0], bands[seen, 1], seen - friends
                if low < high and k[high - 1] > seen:  # All who were seen vote.
                    high -= 1
                    losses[seen, high] = friends + 1 - rival < (k[high] + 1 + yields) // 2
                for index in range(np.uint64(low), np.uint64(high)):
                    short = pivots[yields, 0, friends, index] * pivots[yields, 2, seen, index]
                    short *= pivots[yields, 1, rivals, index]
                    usual = rivals * pivots[yields, 3, seen, index] - pivots[yields, 4, seen, index]
                    losses[seen, index] = running[index] + short * (rival - usual)
            elif tied:
                _count_losses(tally, met, seen, tied, k, bands, running, binomials, space, losses)

            for step in range(seen, end):
                share, copies = 1 / (step + 1), float(tested.copies[row])
                # Unsigned indices spare the test for a negative one, which bars vector code.
                for index in range(np.uint64(bands[step, 0]), np.uint64(bands[step, 1])):
                    loss = losses[step, index]
                    running[index] += voters[index] * share * (loss - running[index])
                    errors[row, index] += weights[step, index] * loss
                    profile[step, index] += copies * loss
            for column in range(met):
                tally[NEAR, column] += tally[TIED, column]
                tally[TIED, column] = 0
            seen = end

        for step in range(seen, depth):  # The prototypes ran out: no vote, so an error.
            for index in range(bands[step, 0], bands[step, 1]):
                errors[row, index] += weights[step, index]
                profile[step, index] += tested.copies[row]
        for column in range(met):
            column_of[label_of[column]] = -1
            tally[NEAR, column] = 0
        for index in range(len(k)):
            running[index] = 0
    return errors, profile


@kernel
def _count_losses(
    tally: Integers,
    met: int,
    seen: int,
    tied: int,
    k: Integers,
    bands: Integers,
    running: Floats,
    binomials: Floats,
    space: Floats,
    losses: Floats,
) -> None:
    """Fill `losses` for the ranks of one tie, or one neighbour, with any number of classes."""
    end = min(seen + tied, len(bands))
    if bands[seen, 0] >= bands[end - 1, 1]:
        return
    fewest, most = k[bands[seen, 0]], k[bands[end - 1, 1] - 1]
    own, strongest = tally[NEAR, 0] + tally[TIED, 0], 0
    for column in range(1, met):
        strongest = max(strongest, tally[NEAR, column] + tally[TIED, column])
    if own == 0 or strongest == 0 or abs(own - strongest) > seen + tied - fewest:
        for step in range(seen, end):  # The lead is more than all who stay away could change.
            for index in range(bands[step, 0], bands[step, 1]):
                losses[step, index] = own < strongest
        return

    if tied == 1:  # Cheaper as a difference of G, which needs one variable and not two.
        for column in range(met):
            tally[NEAR, column] += tally[TIED, column]
            tally[TIED, column] = 0
        _win_chances(tally, met, seen + 1, 0, fewest, most, binomials, space)
        for index in range(bands[seen, 0], bands[seen, 1]):
            change = 1 - space[2, 0, k[index]] - running[index]
            losses[seen, index] = running[index] + change * (seen + 1) / k[index]
        return

    _win_chances(tally, met, seen, tied, fewest, most, binomials, space)
    for step in range(seen, end):
        # Draw the other voters one by one. space[0, 0, j] is the chance that j are from the tie.
        earlier, drawn = step - seen, 0
        space[0, 0, 0] = 1
        for index in range(bands[step, 0], bands[step, 1]):
            while drawn < k[index] - 1:
                carried, share = 0.0, 1 / (step - drawn)
                for j in range(max(0, drawn - seen), min(drawn, earlier) + 1):
                    chance = space[0, 0, j] * share
                    space[0, 0, j] = carried + chance * (seen - drawn + j)
                    carried = chance * (earlier - j)
                space[0, 0, min(drawn, earlier) + 1] = carried
                drawn += 1
            loss = 1.0
            for j in range(max(0, drawn - seen), min(drawn, earlier) + 1):
                loss -= space[0, 0, j] * space[2, j + 1, drawn - j]
            losses[step, index] = loss


@kernel
def _win_chances(
    tally: Integers,
    met: int,
    near: int,
    tied: int,
    fewest: int,
    most: int,
    binomials: Floats,
    space: Floats,
) -> None:
    """Set space[2, j, i] to the chance of a win with j random tied voters and i random near ones.

    Only for fewest <= i + j <= most. For each number of own votes, the winning subsets are counted
    by a product of one polynomial per class, cut at the votes that this class may have.
    """
    # Scaling each variable keeps the counts within a float's range, and cancels in the end.
    scales = min(1.0, 0.43 * most / max(near, 1)), min(1.0, 0.43 * most / max(tied, 1))
    for column in range(met):
        for side in (NEAR, TIED):
            _fill_binomials(binomials, column, side, tally[side, column], most, scales[side])
    for j in range(min(tied, most) + 1):
        for i in range(most - j + 1):
            space[2, j, i] = 0

    own = tally[NEAR, 0] + tally[TIED, 0]
    pooled_near = pooled_tied = -1
    for votes in range(max(1, fewest - (near + tied - own)), min(own, most) + 1):
        room = most - votes
        # Classes that cannot pass their cap act as one pool.
        free_near = free_tied = possible = 0
        for column in range(1, met):
            count, cap = tally[NEAR, column] + tally[TIED, column], votes - tally[YIELDS, column]
            possible += min(count, cap)
            if min(count, room) <= cap:
                free_near += tally[NEAR, column]
                free_tied += tally[TIED, column]
        if votes + possible < fewest:
            continue
        if free_near != pooled_near or free_tied != pooled_tied:
            _fill_binomials(binomials, met, NEAR, free_near, room, scales[NEAR])
            _fill_binomials(binomials, met, TIED, free_tied, room, scales[TIED])
            pooled_near, pooled_tied = free_near, free_tied
        source, height, width = 0, min(free_tied, room), min(free_near, room)
        for j in range(height + 1):
            for i in range(min(width, room - j) + 1):
                space[0, j, i] = binomials[met, TIED, j] * binomials[met, NEAR, i]

        for column in range(met - 1, -1, -1):  # The own class comes last, and adds to the total.
            has_near, has_tied = tally[NEAR, column], tally[TIED, column]
            cap = votes - tally[YIELDS, column]
            if column and (cap == 0 or min(has_near + has_tied, room) <= cap):
                continue
            target, least, degree = (1 - source, 0, room) if column else (2, votes, most)
            new_height = min(height + min(has_tied, cap), degree)
            new_width = min(width + min(has_near, cap), degree)
            if column:
                for j in range(new_height + 1):
                    for i in range(min(new_width, room - j) + 1):
                        space[target, j, i] = 0
            for b in range(min(has_tied, cap) + 1):
                for a in range(max(0, least - b), min(has_near, cap - b) + 1):
                    factor = binomials[column, NEAR, a] * binomials[column, TIED, b]
                    for j in range(min(height, degree - a - b) + 1):
                        # Unsigned indices spare the test for a negative one.
                        for i in range(np.uint64(min(width, degree - a - b - j) + 1)):
                            space[target, j + b, i + np.uint64(a)] += factor * space[source, j, i]
            source, height, width = target, new_height, new_width

    _fill_binomials(binomials, met, NEAR, near, most, scales[NEAR])
    _fill_binomials(binomials, met, TIED, tied, most, scales[TIED])
    for j in range(min(tied, most) + 1):
        for i in range(max(0, fewest - j), min(near, most - j) + 1):
            space[2, j, i] /= binomials[met, TIED, j] * binomials[met, NEAR, i]


@kernel
def _fill_binomials(
    binomials: Floats, column: int, side: int, count: int, most: int, scale: float
) -> None:
    """C(count, i) * scale**i, for i up to `most`."""
    value = 1.0
    for i in range(min(count, most) + 1):
        binomials[column, side, i] = value
        value *= scale * (count - i) / (i + 1)
