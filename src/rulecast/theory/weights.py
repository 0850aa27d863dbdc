"""The hypergeometric sum behind every formula: Theorems 3.1 to 3.6, 4.2 and 4.3.

A term is a classifier with some objects held in the training part and some in the test part.
The other objects are free, so the number of its free errors in training is hypergeometric.
"""

import math
from functools import lru_cache
from typing import Literal

import numpy as np

from rulecast.compiling import kernel
from rulecast.theory.measure import Distribution, ErrorType, Floats, Integers, Overfitting, Sizes

# The columns of a table of rules: m′, m″, q′, q″ and u.
MISSES, FALSE_ALARMS, INFERIOR_MISSES, INFERIOR_FALSE_ALARMS, UPPER = range(5)
# Whether misses, and whether false alarms, count towards each type of error.
COUNTED: dict[ErrorType, tuple[int, int]] = {
    "all": (1, 1),
    "misses": (1, 0),
    "false_alarms": (0, 1),
}
NEGLIGIBLE = 1e-22  # Lighter tails are not followed: their weight goes to the remainder.
MOST_STEPS = 1 << 21  # With more deviations than this between 0 and 1, they are rounded up.


class Sum:
    """Adds up terms. Its memory does not grow with their number."""

    def __init__(self, sizes: Sizes) -> None:
        self.sizes = sizes
        self.remainder = 0.0
        self._formula = 0.0
        # In units of gcd(l, k)/(l·k), every deviation is a whole number.
        self._units = math.lcm(*sizes)
        self._step = -(-self._units // MOST_STEPS)
        self._deviations = np.zeros(2 * -(-self._units // self._step) + 1)
        self._tests = np.zeros(sizes.test + 1)

    def add(self, terms: Integers, coefficients: Floats) -> None:
        """A term's columns: errors, objects held in training, errors among them, then the same
        two for the test part."""
        block = max(1, 20_000_000 // math.isqrt(sum(self.sizes)))  # Ctrl-C works between blocks.
        for start in range(0, len(terms), block):
            formula, dropped = _spread(
                terms[start : start + block],
                coefficients[start : start + block],
                log_factorials(sum(self.sizes)),
                self._step,
                self._deviations,
                self._tests,
            )
            self._formula += formula
            self.remainder += dropped

    def add_rules(self, rules: Integers, errors: ErrorType, ceiling: int) -> None:
        """The splitting-connectivity terms of the rules that make at most `ceiling` errors."""
        self.add(*_distinct_terms(rules, *COUNTED[errors], ceiling))

    def result(self, kind: Literal["exact", "bound"], layers: int | None = None) -> Overfitting:
        remainder = self.remainder if kind == "bound" else 0.0
        self._deviations[-1] += remainder
        self._tests[-1] += remainder
        steps, errors = np.flatnonzero(self._deviations > 0), np.flatnonzero(self._tests > 0)
        deviations = (steps - len(self._deviations) // 2) * self._step / self._units
        return Overfitting(
            kind,
            self.sizes,
            Distribution(np.minimum(deviations, 1.0), self._deviations[steps]),
            Distribution(errors / self.sizes.test, self._tests[errors]),
            self._formula,
            layers,
            remainder,
        )


def upper_layers_risk(profile: Integers, sizes: Sizes, ceiling: int) -> float:
    """A bound on the chance that error minimisation picks a rule with over `ceiling` errors.

    For any t, either the best rule makes more than t training errors, or that rule at most t.
    """
    count = int(profile[ceiling + 1 :].sum())
    if count == 0:
        return 0.0
    best = _training_errors(int(np.flatnonzero(profile)[0]), sizes)
    unlucky = np.append(np.cumsum(best[:0:-1])[::-1], 0.0)
    lucky = np.cumsum(_training_errors(ceiling + 1, sizes))
    return min(1.0, float((unlucky + count * lucky).min()))


def _training_errors(errors: int, sizes: Sizes) -> Floats:
    """The chance of each number of training errors, 0 to l."""
    length, logs = sum(sizes), log_factorials(sum(sizes))
    wrong = np.arange(max(0, errors - sizes.test), min(errors, sizes.train) + 1)
    right = sizes.train - wrong
    chances = np.zeros(sizes.train + 1)
    chances[wrong] = np.exp(
        (logs[errors] - logs[wrong] - logs[errors - wrong])
        + (logs[length - errors] - logs[right] - logs[length - errors - right])
        - (logs[length] - logs[sizes.train] - logs[sizes.test])
    )
    return chances


@lru_cache(maxsize=4)
def log_factorials(length: int) -> Floats:
    """log n! for n from 0 to `length`. C(L, L/2) itself overflows near L = 1,030."""
    return np.fromiter(map(math.lgamma, range(1, length + 2)), np.float64, length + 1)


@kernel
def _distinct_terms(
    rules: Integers, misses: int, false_alarms: int, ceiling: int
) -> tuple[Integers, Floats]:
    """Each distinct (m*, u, q, q*) once, with its count, through a hash table."""
    size = 64
    while size < 1.5 * len(rules):
        size *= 2
    table = np.zeros(size, np.int32)  # A term's number, counted from 1.
    terms, counts = np.empty((len(rules), 5), np.int64), np.empty(len(rules))
    found = 0
    for i in range(len(rules)):
        if rules[i, MISSES] + rules[i, FALSE_ALARMS] > ceiling:
            continue
        errors = misses * rules[i, MISSES] + false_alarms * rules[i, FALSE_ALARMS]
        first, second = rules[i, INFERIOR_MISSES], rules[i, INFERIOR_FALSE_ALARMS]
        upper, inferior = rules[i, UPPER], first + second
        counted = misses * first + false_alarms * second
        slot = errors * 2654435761 + upper * 2246822519 + inferior * 3266489917
        slot = (slot + counted * 668265263) >> 9
        while True:
            slot &= size - 1
            at = table[slot] - 1
            if at < 0:
                terms[found, 0], terms[found, 1], terms[found, 2] = errors, upper, 0
                terms[found, 3], terms[found, 4], counts[found] = inferior, counted, 1.0
                found += 1
                table[slot] = found
                break
            differs = (terms[at, 0] ^ errors) | (terms[at, 1] ^ upper)
            if differs | (terms[at, 3] ^ inferior) | (terms[at, 4] ^ counted) == 0:
                counts[at] += 1.0
                break
            slot += 1
    return terms[:found], counts[:found]


@kernel
def _spread(
    terms: Integers,
    coefficients: Floats,
    logs: Floats,
    step: int,
    deviations: Floats,
    tests: Floats,
) -> tuple[float, float]:
    """Add each term's weights to both tables. Returns Σ w·d, and a bound on the weight left out."""
    length, test = len(logs) - 1, len(tests) - 1
    train, centre = length - test, len(deviations) // 2
    per_test, per_train = train // math.gcd(train, test), test // math.gcd(train, test)
    log_splits = _log_choose(logs, length, train)
    formula = dropped = 0.0
    for i in range(len(terms)):
        errors, held_errors = terms[i, 0], terms[i, 2]
        free, drawn = length - terms[i, 1] - terms[i, 3], train - terms[i, 1]
        if not 0 <= drawn <= free:
            continue
        wrong = errors - held_errors - terms[i, 4]
        right = free - wrong
        mean = held_errors + wrong * drawn / max(free, 1)
        whole = coefficients[i] * math.exp(_log_choose(logs, free, drawn) - log_splits)
        formula += whole * ((errors - mean) / test - mean / train)

        # Walk outwards from the mode: the weights only fall, and ever faster.
        mode = (wrong + 1) * (drawn + 1) // (free + 2)
        log_peak = _log_choose(logs, wrong, mode) + _log_choose(logs, right, drawn - mode)
        peak = coefficients[i] * math.exp(log_peak - log_splits)
        if abs(peak) < NEGLIGIBLE:
            dropped += abs(whole)
            continue
        for direction in (1, -1):
            # The 2×2 table of free objects. A step moves one from each of two cells to the others.
            a, b, c, d = wrong - mode, drawn - mode, mode, right - drawn + mode
            if direction < 0:
                a, b, c, d = c, d, a, b
            weight, in_test = peak, errors - held_errors - mode
            units = in_test * per_test - (errors - in_test) * per_train
            for moved in range(min(a, b) + 1):
                if moved > 0 or direction > 0:
                    rounded = units if step == 1 else -(-units // step)
                    deviations[np.uint64(centre + rounded)] += weight
                    tests[np.uint64(in_test)] += weight
                ratio = ((a - moved) * (b - moved)) / ((c + moved + 1) * (d + moved + 1))
                weight *= ratio
                if abs(weight) < NEGLIGIBLE:
                    dropped += abs(weight) / (1.0 - ratio)
                    break
                in_test -= direction
                units -= direction * (per_test + per_train)
    return formula, dropped


@kernel
def _log_choose(logs: Floats, count: int, taken: int) -> float:
    return float(logs[count] - logs[taken] - logs[count - taken])
