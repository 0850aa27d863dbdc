"""`corners.describe` for one or two features, in near-constant time for each rule.

Points have a column and a row. For each column threshold, one sweep up the rows meets every
tight corner, and carries along what the rules share.
"""

import numpy as np

from rulecast.compiling import kernel
from rulecast.theory.measure import Integers

BEYOND = 1 << 62


@kernel
def describe_plane(cells: Integers, start: int, stop: int, ceiling: int) -> Integers:
    """m′, m″, q′, q″ and u for the column thresholds from `start` up to `stop`; 0 covers nothing.

    The rows of `cells` are column, row, positives and negatives, sorted by row and then column.
    """
    columns, rows, positives, negatives = cells[0], cells[1], cells[2], cells[3]
    count, all_positives = len(columns), positives.sum()
    rules, found = np.empty(((stop - start) * rows[-1], 5), np.int64), 0
    for edge in range(start, stop):
        if edge == 0:
            rules[0, 0], rules[0, 1], rules[0, 3] = all_positives, 0, 0
            rules[0, 2] = _free_above(cells, 0, 1, BEYOND) if all_positives <= ceiling else 0
            rules[0, 4] = _single_above(cells, 0, 0, BEYOND) if all_positives <= ceiling else 0
            found = 1
            continue
        p = n = row_p = row_n = side_p = side_n = side_row = 0
        # To the right of the edge: the nearest point's column and contents; the nearest negative.
        nearest, nearest_p, nearest_n, wall = BEYOND, 0, 0, BEYOND
        # The core: its column, the points up to its row, and the wall at that row.
        core_edge, core_end, core_wall = 1, 0, BEYOND
        # The positives that it can take in: level with it, up to the corner's row, and above.
        beside = between = above = 0
        core_n = counted = 0  # `core_n` and `beside` are up to date for `counted` points.
        stale, counted_edge, counted_wall = True, 1, BEYOND
        for i in range(count):
            column, here_p, here_n = columns[i], positives[i], negatives[i]
            if column <= edge:
                row_p, row_n = row_p + here_p, row_n + here_n
                above -= here_p
                stale |= here_n > 0
                if here_p and column > core_edge:
                    core_edge, stale = column, True
                if column == edge:
                    side_p, side_n, side_row = side_p + here_p, side_n + here_n, rows[i]
            elif column < wall or column == nearest:
                if here_n:
                    wall = min(wall, column)
                elif column < wall:
                    between, above = between + here_p, above - here_p
                if column < nearest:
                    nearest, nearest_p, nearest_n = column, 0, 0
                if column == nearest:
                    nearest_p, nearest_n = nearest_p + here_p, nearest_n + here_n
            if row_p + row_n == 0 or (i + 1 < count and rows[i + 1] == rows[i]):
                continue

            p, n = p + row_p, n + row_n
            if row_p:
                core_end, core_wall, between = i + 1, wall, 0
            top_alone = row_p == 1 and row_n == 0
            row_p = row_n = 0
            if side_p + side_n == 0:  # Not tight: a lower column threshold covers the same.
                continue
            gained = shed = upper = 0
            if all_positives - p + n <= ceiling:
                if core_edge != counted_edge or core_wall != counted_wall:
                    core_n = beside = counted = 0
                    counted_edge, counted_wall = core_edge, core_wall
                for j in range(np.uint64(counted), np.uint64(core_end)):
                    core_n += negatives[j] if columns[j] <= core_edge else 0
                    beside += positives[j] if (edge < columns[j]) & (columns[j] < core_wall) else 0
                counted = core_end
                if stale:
                    above, stale = _free_above(cells, i + 1, core_edge, wall), False
                gained, shed = beside + between + above, n - core_n
                side_alone = side_p == 1 and side_n == 0 and not (top_alone and side_row == rows[i])
                upper = int(top_alone) + int(side_alone) + int(nearest_p == 0 and nearest_n == 1)
                upper += _single_above(cells, i + 1, edge, nearest)
            rules[found, 0], rules[found, 1] = all_positives - p, n
            rules[found, 2], rules[found, 3], rules[found, 4] = gained, shed, upper
            found += 1
    return rules[:found]


@kernel
def _free_above(cells: Integers, start: int, core_edge: int, wall: int) -> int:
    """The positives from `start` on that the core can take in with no new negative."""
    free = in_row = row = 0
    for i in range(np.uint64(start), np.uint64(cells.shape[1])):
        if cells[1, i] != row:
            free, in_row, row = free + in_row, 0, cells[1, i]
        wall = min(wall, cells[0, i] if cells[3, i] else BEYOND)
        if wall <= core_edge:
            return free
        in_row += cells[2, i] if cells[0, i] < wall else 0
    return free + in_row


@kernel
def _single_above(cells: Integers, start: int, edge: int, nearest: int) -> int:
    """The negatives from `start` on that the corner can take in alone."""
    singles, count = 0, np.uint64(cells.shape[1])
    for i in range(np.uint64(start), count):
        column = cells[0, i]
        if column < nearest:
            single = cells[2, i] == 0 and cells[3, i] == 1
            if column <= edge:
                after = np.uint64(i + np.uint64(1))
                shared = (
                    after < count and cells[1, after] == cells[1, i] and cells[0, after] <= edge
                )
                return singles + int(single and not shared)
            singles, nearest = singles + int(single), column
    return singles
