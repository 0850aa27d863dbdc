"""The thesis's samples and corrections, and its Algorithm 4.1."""

import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulecast.studies.records import Records, mean, pearson
from rulecast.studies.study_run import StudyRun
from rulecast.studies.synthetic import make_conjunction
from rulecast.theory import Conjunctions, Corrections, corrections, predicted_informativeness
from rulecast.theory.measure import ErrorType, Floats

TYPES: tuple[ErrorType, ...] = ("misses", "false_alarms")
ZERO = Corrections(0.0, 0.0)
LARGEST_RANDOM = 0.25  # About the largest correction that Q gives at these lengths.

Q, WHOLE, LOWEST, FEWEST = "Q", "EOF, whole sum", "EOF, 10 layers", "EOF, 5 layers"
LAYERS = {FEWEST: 5, LOWEST: 10, "EOF, 20 layers": 20}


class Repeats(NamedTuple):
    supersamples: int
    subsamples: int
    draws: int

    @classmethod
    def of(cls, run: StudyRun) -> "Repeats":
        return cls(2, 2, 10) if run.quick else cls(10, 4, 100)


class Draw(NamedTuple):
    X: Floats
    y: NDArray[Any]

    def family(self) -> Conjunctions:
        return Conjunctions(self.X, self.y, ["<="] * self.X.shape[1], n_jobs=1)

    def halves(self, random: np.random.Generator) -> list["Draw"]:
        parts = np.array_split(random.permutation(len(self.y)), 2)
        return [Draw(self.X[rows], self.y[rows]) for rows in parts]


class Setting(NamedTuple):
    """The inputs of Algorithm 4.2. The defaults are those of most of the thesis's figures."""

    length: int
    noise: float = 0.1
    position: str = "boundary"
    dimension: int = 2

    def draw(self, random: np.random.Generator) -> Draw:
        return Draw(
            *make_conjunction(
                self.length,
                self.dimension,
                noise=self.noise,
                position=self.position,
                random_state=random,
            )
        )

    def describe(self) -> str:
        noise = f"{self.noise:.0%} {self.position} noise" if self.noise else "no noise"
        return f"{self.dimension} features, {noise}"


def printed_corrections(family: Conjunctions) -> dict[str, Corrections]:
    """The medians from the bounds on Q, and (4.8) and (4.9) as printed: not clipped."""
    found = {Q: corrections(family, 0.5, "bound")}
    for method, layers in (*LAYERS.items(), (WHOLE, None)):
        bounds = family.bounds_for(0.5, TYPES, layers=layers or "all")
        found[method] = Corrections(*(bound.eof_formula for bound in bounds))
    return found


def compare_criteria(
    setting: Setting,
    supersample: int,
    counts: Repeats,
    criteria: Sequence[str],
    random: np.random.Generator,
) -> Records:
    """Steps 8 to 25 of Algorithm 4.1, for one supersample.

    Each subsample gives a record for each method, criterion and source of the observable
    corrections: the subsample, as in the thesis, or a control that knows nothing about the data.
    """
    whole = setting.draw(random)
    unobservable = printed_corrections(whole.family())
    records = []
    for subsample in range(counts.subsamples):
        observable = printed_corrections(whole.halves(random)[0].family())
        controls = {"zero": ZERO, "random": Corrections(*random.uniform(0, LARGEST_RANDOM, 2))}
        seen, hidden = np.hstack([_best_counts(whole, random) for _ in range(counts.draws)])
        labels = setting._asdict() | {"supersample": supersample, "subsample": subsample}
        for method, criterion in itertools.product(unobservable, criteria):
            target = _predicted(seen, unobservable[method], criterion)
            actual = _predicted(hidden, ZERO, criterion)
            for source, shifts in ({"subsample": observable[method]} | controls).items():
                values = _predicted(seen, shifts, criterion)
                clipped = _clipped(seen, shifts) | _clipped(seen, unobservable[method])
                measured = {
                    "method": method,
                    "criterion": criterion,
                    "source": source,
                    "correlation": pearson(values, target),
                    "clipped": mean(clipped),
                    "mean_observable": mean(values),
                    "mean_unobservable": mean(target),
                    "mean_hidden": mean(actual),
                    "first_observable": float(values[0]),
                    "first_unobservable": float(target[0]),
                }
                records.append(labels | measured)
    return records


def _best_counts(whole: Draw, random: np.random.Generator) -> NDArray[np.int64]:
    """(p, n, P, N) of every rule with the fewest errors on a half: there, and on the other."""
    halves = whole.halves(random)
    rules = halves[0].family().best_rules()
    counts = []
    for X, y in halves:
        covered = np.array([rule.covers(X) for rule in rules])
        rows = covered @ y, covered @ (1 - y), y.sum(), (1 - y).sum()
        counts.append(np.column_stack(np.broadcast_arrays(*rows)))
    return np.array(counts)


def _predicted(counts: NDArray[np.int64], shifts: Corrections, criterion: str) -> Floats:
    return np.array(
        [predicted_informativeness(p, n, P, N, shifts, criterion) for p, n, P, N in counts.tolist()]
    )


def _clipped(counts: NDArray[np.int64], shifts: Corrections) -> NDArray[np.bool_]:
    """Where a correction pushes p below 0 or n above N, so that the criterion no longer sees it."""
    p, n, P, N = counts.T
    return np.asarray((p < shifts.misses * (P + N)) | (N - n < shifts.false_alarms * (P + N)))
