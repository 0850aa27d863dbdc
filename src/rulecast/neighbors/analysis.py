"""What kNN can do on a raw table: all that `rulecast neighbors` reports."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rulecast.errors import InputError
from rulecast.neighbors.checks import Floats, Integers, Ties
from rulecast.neighbors.cross_validation import (
    CompleteCV,
    LearningCurve,
    cross_validate,
    curve_from_profile,
)
from rulecast.neighbors.diagnostics import Diagnostics, distance_diagnostics
from rulecast.neighbors.distances import Metric, distance_blocks
from rulecast.neighbors.encoding import encode
from rulecast.neighbors.search import Index, count_classes
from rulecast.neighbors.splits import RankLaw
from rulecast.neighbors.suspects import Suspects, rank_suspects
from rulecast.table.frames import as_table
from rulecast.table.screening import identifier_columns, likely_leaks, numbers_as_text
from rulecast.table.target import encode_target
from rulecast.table.words import no_such_column

DIAGNOSED_ROWS = 2000
NOTICEABLE = 0.002  # A smaller change of the error is not worth a sentence.


@dataclass(frozen=True)
class MoreData:
    """What the last doubling of the training rows did for the error."""

    half_size: int
    error_at_half: float
    gain: float
    helps: bool  # Whether the gain is noticeable, and over three standard errors.


@dataclass(frozen=True)
class Duplicates:
    """Rows that repeat another in every column that is used."""

    repeats: int  # Rows beyond the first with the same values and the same label.
    conflicts: int  # Rows whose values also appear under another label.
    error_without: float | None  # The best k's error once the repeats are dropped.
    flatter: bool


@dataclass(frozen=True)
class Analysis:
    """The results of `analyze`.

    Attributes
    ----------
    cv : CompleteCV
        The error of each k.
    standard_error : float
        That of the best k's error.
    baseline_error : float
        The error of always naming the commonest class.
    more_data : MoreData
        The gain from half the training rows to all.
    duplicates : Duplicates
        Repeated and conflicting rows.
    suspects : Suspects
        The rows most often misclassified.
    diagnostics : Diagnostics
        What the distances say.
    curve : LearningCurve
        The error by training size.
    compactness : ndarray
        The compactness profile.
    encoding : list of str
        How the columns were encoded.
    notes : list of str
        What the reader should know.
    points : ndarray
        The table as it was encoded.
    labels : ndarray of int
        Each row's class.
    metric : Metric
        The distance in use.
    """

    cv: CompleteCV
    standard_error: float
    baseline_error: float
    more_data: MoreData
    duplicates: Duplicates
    suspects: Suspects = field(repr=False)
    diagnostics: Diagnostics = field(repr=False)
    curve: LearningCurve = field(repr=False)
    compactness: Floats = field(repr=False)
    encoding: list[str] = field(repr=False)
    notes: list[str]
    points: Floats = field(repr=False)
    labels: Integers = field(repr=False)
    metric: Metric = field(repr=False)

    def distances(self, row: int) -> tuple[Floats, Floats]:
        """One row's distances to the rest of its class, and to the other classes.

        Parameters
        ----------
        row : int
            Counted from 0.

        Returns
        -------
        tuple of ndarray
            Those to its own class, and those to the others.
        """
        distances = next(distance_blocks(self.points[[row]], self.points, self.metric))[1][0]
        own = self.labels == self.labels[row]
        return distances[own & (np.arange(len(own)) != row)], distances[~own]

    def summary(self) -> dict[str, Any]:
        """The figures as plain data. Rows are counted from 1, as in a file below its header.

        Returns
        -------
        dict
            JSON values.
        """
        cv, suspects = self.cv, self.suspects
        class_error = cv.class_error[:, np.argmax(cv.k == cv.best_k)]
        return {
            "rows": len(self.labels),
            "train_size": cv.train_size,
            "metric": self.metric.name,
            "encoding": self.encoding,
            "notes": self.notes,
            "best_k": cv.best_k,
            "error": cv.best_error,
            "optimism": cv.optimism,
            "standard_error": self.standard_error,
            "baseline_error": self.baseline_error,
            "truncation": float(cv.truncation.max()),
            "by_k": _records(k=cv.k, error=cv.error),
            "by_class": _records(
                label=cv.classes, rows=np.bincount(self.labels), error=class_error
            ),
            "more_data": asdict(self.more_data),
            "learning_curve": _records(
                train_size=self.curve.train_sizes, error=np.nanmin(self.curve.error, axis=1)
            ),
            "duplicates": asdict(self.duplicates),
            "suspects": _records(
                row=suspects.rows + 1,
                score=suspects.score,
                label=suspects.label,
                suggested=suspects.suggested,
            ),
            "diagnostics": self.diagnostics.summary(),
        }


def analyze(
    X: Any,
    y: Any,
    k: int | Iterable[int] | None = None,
    train_size: float = 0.9,
    ties: Ties = "average",
    *,
    metric: str = "euclidean",
    ignore: Sequence[str] = (),
    keep: Sequence[str] = (),
    suspects: int = 10,
    random_state: int = 0,
    n_jobs: int | None = None,
) -> Analysis:
    """Scale and encode a frame or an array, then find the best k and what stands behind it.

    Parameters
    ----------
    X : table
        Columns of any type.
    y : array-like of shape (rows,)
        Their classes. A tied vote goes to the smallest.
    k : int or iterable of int, optional
        One or more numbers of neighbours. None means 1 to 30, as far as the training size allows.
    train_size : int or float, default=0.9
        The training rows: a count if an int, and a share if a float.
    ties : {"average", "index"}, default="average"
        Average over every order of equally distant rows, or take the lower index first.
    metric : str, default="euclidean"
        As in scikit-learn's `NearestNeighbors`.
    ignore : sequence of str, optional
        Columns to leave out.
    keep : sequence of str, optional
        Columns to use although they look like IDs.
    suspects : int, default=10
        How many rows to list.
    random_state : int, default=0
        The seed.
    n_jobs : int, optional
        Threads, as in joblib.

    Returns
    -------
    Analysis
        It prints as a short report.
    """
    if metric in ("precomputed", "haversine", "mahalanobis", "seuclidean"):
        raise InputError(f"the metric {metric!r} does not apply to a scaled and encoded table")
    distance, table = Metric(metric), as_table(X)
    classes, labels = encode_target(y)
    if len(labels) != table.rows:
        raise InputError(f"X has {table.rows} rows but y has {len(labels)} labels.")
    names = [column.name for column in table.columns]
    if absent := [name for name in (*ignore, *keep) if name not in names]:
        raise InputError(no_such_column(absent, names))
    identifiers = {
        name: note
        for name, note in identifier_columns(table).items()
        if name not in (*keep, *ignore)
    }
    used = [name for name in names if name not in (*ignore, *identifiers)]
    notes = [*identifiers.values(), *likely_leaks(table, labels, used).values()]
    notes += [note for name, note in numbers_as_text(table).items() if name in used]
    points, encoding = encode(table, used)

    index = Index(points, labels.astype(np.int64), distance)
    cv = cross_validate(index, classes, k, train_size, ties, n_jobs=n_jobs)
    half = _at_half_size(index, cv, ties, n_jobs)
    sizes = np.linspace(max(half.train_size // 2, 1), len(points) - 1, 16).astype(np.int64)
    return Analysis(
        cv=cv,
        standard_error=_standard_error(_best_row_error(cv)),
        baseline_error=float(1 - np.bincount(labels).max() / len(labels)),
        more_data=_more_data(cv, half),
        duplicates=_duplicates(index, cv, ties, n_jobs),
        suspects=rank_suspects(index, classes, count=suspects, n_jobs=n_jobs),
        diagnostics=distance_diagnostics(
            points,
            labels,
            cv.best_k,
            metric=metric,
            max_rows=DIAGNOSED_ROWS,
            random_state=random_state,
        ),
        curve=curve_from_profile(half, np.unique(sizes)),
        compactness=half.profile[:, 0],
        encoding=encoding,
        notes=notes,
        points=points,
        labels=index.labels,
        metric=distance,
    )


def _at_half_size(index: Index, cv: CompleteCV, ties: Ties, n_jobs: int | None) -> CompleteCV:
    """Half the training rows, searched deep enough for a curve that starts at a quarter."""
    size = max(cv.train_size // 2, 1)
    # Fewer rows want a smaller k, so a few of those stand beside the best.
    k = np.unique([1, cv.best_k // 4 | 1, cv.best_k // 2 | 1, cv.best_k])
    k = k[k <= size]
    law = RankLaw(len(index.labels), max(size // 2, k[-1]), k)
    depth = max(int(law.depths(1e-4).max()), 50)
    return cross_validate(index, cv.classes, k, size, ties, depth=depth, n_jobs=n_jobs)


def _more_data(cv: CompleteCV, half: CompleteCV) -> MoreData:
    gains = _best_row_error(half) - _best_row_error(cv)
    gain = half.best_error - cv.best_error
    # Three, because choosing k flatters the larger size more: two was passed by pure noise.
    helps = gain > max(NOTICEABLE, 3 * _standard_error(gains))
    return MoreData(half.train_size, half.best_error, gain, helps)


def _duplicates(index: Index, cv: CompleteCV, ties: Ties, n_jobs: int | None) -> Duplicates:
    rows = len(index.labels)
    conflicts = int(index.sizes[np.diff(index.sites.start) > 1].sum())
    first = np.unique(count_classes(index.site_of_row, index.labels)[1], return_index=True)[1]
    if len(first) == rows:
        return Duplicates(0, conflicts, None, False)
    first.sort()  # Under the ties "index", the order of the rows counts.
    once = Index(index.places[index.place_of_row[first]], index.labels[first], index.metric)
    size = max(cv.train_size * len(first) // rows, 1)
    k = cv.k.clip(max=size)
    error = cross_validate(once, cv.classes, k, size, ties, n_jobs=n_jobs).best_error
    return Duplicates(rows - len(first), conflicts, error, error > cv.best_error + NOTICEABLE)


def _best_row_error(cv: CompleteCV) -> Floats:
    return cv.row_error[:, np.argmax(cv.k == cv.best_k)]


def _standard_error(values: Floats) -> float:
    """As if rows erred independently. Neighbours do not, so it runs somewhat low."""
    return float(values.std(ddof=1) / np.sqrt(len(values)))


def _records(**columns: NDArray[Any]) -> list[dict[str, Any]]:
    lists = (column.tolist() for column in columns.values())
    return [dict(zip(columns, row, strict=True)) for row in zip(*lists, strict=True)]
