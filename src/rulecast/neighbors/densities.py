"""Gaussian kernel estimates of a sample of distances, with Silverman's bandwidth."""

import math
from typing import NamedTuple

import numpy as np

from rulecast.compiling import kernel
from rulecast.neighbors.checks import Floats, Integers
from rulecast.neighbors.distances import TIE_TOLERANCE

STEPS = 8  # Grid points per bandwidth.
REACH = 8  # Bandwidths beyond which a kernel holds less than 1e-15.


class Shapes(NamedTuple):
    """Each row's distances to other classes, and their kernel estimate."""

    mean: Floats
    deviation: Floats
    bandwidth: Floats
    empirical_cdf: Floats
    kernel_cdf: Floats
    mode: Floats
    modes: Floats
    left_modes: Floats  # Lesser modes to the left of the highest.
    left_mass: Floats
    left_deviation: Floats  # The root mean square distance to the mode, within the left part.


@kernel
def describe(distances: Floats, own: Integers, labels: Integers, radii: Floats) -> Floats:
    """The fields of `Shapes` for each row of distances, with the CDFs taken at its radius."""
    fields = np.zeros((len(distances), 10))
    foreign = np.empty(len(labels) + 1)
    for row in range(len(distances)):
        count = 0
        for other in range(len(labels)):
            foreign[count] = distances[row, other]
            count += labels[other] != own[row]
        sample = foreign[:count]
        total = squares = within = smooth = 0.0
        for distance in sample:
            total += distance - sample[0]
            squares += (distance - sample[0]) ** 2
        mean, deviation, bandwidth = _spread(sample[0], float(count), total, squares)
        for distance in sample:
            within += distance <= radii[row]
            smooth += _kernel_cdf(radii[row] - distance, bandwidth)
        shape = (mean, 1.0, 0.0, 0.5, 0.0) if bandwidth == 0 else _shape(sample, bandwidth)
        values = (mean, deviation, bandwidth, within / count, smooth / count, *shape)
        for field, value in enumerate(values):
            fields[row, field] = value
    return fields


@kernel
def log_unreplaced(distances: Floats, labels: Integers, classes: int) -> Floats:
    """(N - s_c) ln(1 - ε_c) for each query and class, from rising distances and their labels."""
    logs = np.full((len(distances), classes), -np.inf)
    for query in range(len(distances)):
        sample, best = distances[query], -np.inf
        while sample[-1] == np.inf:  # Rows that have no say.
            sample = sample[:-1]
        sums = np.zeros((3, classes + 1))  # Powers 0, 1 and 2 by class, and then in all.
        radii = np.full(classes, np.inf)
        for other in range(len(sample)):
            label = labels[query, other]
            radii[label] = min(radii[label], sample[other])
            for column in (label, classes):
                sums[0, column] += 1
                sums[1, column] += sample[other] - sample[0]
                sums[2, column] += (sample[other] - sample[0]) ** 2
        for turn in range(classes):  # The likeliest class goes first, to cut the others short.
            label = (labels[query, 0] + turn) % classes
            count = sums[0, classes] - sums[0, label]
            if count == 0:
                logs[query, label] = 0
            elif radii[label] < np.inf:
                total, squares = sums[1, -1] - sums[1, label], sums[2, -1] - sums[2, label]
                bandwidth = _spread(sample[0], count, total, squares)[2]
                nearer = 0.0
                for other in range(len(sample)):
                    if labels[query, other] != label:
                        mass = _kernel_cdf(radii[label] - sample[other], bandwidth)
                        nearer += mass
                        if mass == 0 or nearer > 40 - best:
                            break
                if nearer <= 40 - best:  # Or its share is below exp(-40) of another's.
                    logs[query, label] = count * math.log1p(-min(nearer / count, 1 - 1e-16))
                    best = max(best, logs[query, label])
    return logs


@kernel
def density(sample: Floats, bandwidth: float) -> tuple[float, Floats, Floats]:
    """A grid's first point, the sample's mass at each point, and the density there."""
    step, margin = bandwidth / STEPS, STEPS * REACH
    low = high = sample[0]
    for distance in sample:
        low, high = min(low, distance), max(high, distance)
    first, scale, unit = low - margin * step, 1 / step, 1 / len(sample)
    masses = np.zeros(int((high - low) * scale) + 2 * margin + 2)
    for distance in sample:  # Each distance is shared between its two grid points.
        position = (distance - low) * scale
        point = int(position)
        masses[margin + point] += (point + 1 - position) * unit
        masses[margin + point + 1] += (position - point) * unit
    heights = np.zeros(len(masses))
    for shift in range(2 * margin + 1):
        height = math.exp(-0.5 * ((shift - margin) / STEPS) ** 2) / math.sqrt(2 * math.pi)
        moved, inner = heights[shift:], masses[margin:]
        for point in range(len(masses) - 2 * margin):
            moved[point] += inner[point] * (height / bandwidth)
    return first, masses, heights


@kernel
def _spread(
    origin: float, count: float, total: float, squares: float
) -> tuple[float, float, float]:
    """The mean, the standard deviation and the bandwidth, from sums of distances less `origin`."""
    mean = origin + total / count
    deviation = math.sqrt(max(squares / count - (total / count) ** 2, 0.0))
    if count == 1 or deviation <= TIE_TOLERANCE * mean:
        return mean, 0.0, 0.0
    return mean, deviation, deviation * math.sqrt(count / (count - 1)) * (0.75 * count) ** -0.2


@kernel
def _kernel_cdf(gap: float, bandwidth: float) -> float:
    if abs(gap) >= REACH * bandwidth:
        return 1.0 if gap >= 0 else 0.0
    return 0.5 * math.erfc(-gap / (bandwidth * math.sqrt(2)))


@kernel
def _shape(sample: Floats, bandwidth: float) -> tuple[float, float, float, float, float]:
    """The mode, the number of modes, those to its left, and the left part's mass and deviation."""
    first, masses, heights = density(sample, bandwidth)
    peak = modes = left_modes = 0
    for point in range(1, len(heights) - 1):
        # A real mode holds at least one distance's kernel. Lower ones are where kernels are cut.
        real = heights[point] * bandwidth * len(sample) > 0.1
        if real and heights[point - 1] < heights[point] >= heights[point + 1]:
            if heights[point] > heights[peak] * (1 + 1e-9):
                peak, left_modes = point, modes
            modes += 1
    before, top, after = heights[peak - 1], heights[peak], heights[peak + 1]
    center = peak + 0.5 * (before - after) / (before - 2 * top + after)  # A parabola's vertex.
    mass = moment = 0.0
    for point in range(len(masses)):
        if masses[point]:
            z = (center - point) / STEPS
            left = 0.5 * math.erfc(-z / math.sqrt(2))
            mass += masses[point] * left
            bell = math.exp(-0.5 * z * z) / math.sqrt(2 * math.pi)
            moment += masses[point] * ((z * z + 1) * left + z * bell)
    mode = first + center * bandwidth / STEPS
    return mode, float(modes), float(left_modes), mass, bandwidth * math.sqrt(moment / mass)
