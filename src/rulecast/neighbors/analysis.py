"""What kNN can do on a raw table: all that `rulecast neighbors` reports."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rulecast.errors import InputError
from rulecast.neighbors import storage
from rulecast.neighbors.checks import Floats, Integers, Ties
from rulecast.neighbors.cross_validation import CompleteCV, LearningCurve, cross_validate
from rulecast.neighbors.diagnostics import Diagnostics, distance_diagnostics, formula_4
from rulecast.neighbors.distances import Metric, distance_blocks
from rulecast.neighbors.fitting import AnyScaling, Prepared, Request, fit_model, prepare
from rulecast.neighbors.growth import NOTICEABLE, MoreData, growth
from rulecast.neighbors.luck import standard_error
from rulecast.neighbors.model import NeighborsModel
from rulecast.neighbors.search import Index, count_classes
from rulecast.neighbors.suspects import Suspects, advisers, rank_suspects
from rulecast.table.frames import require_same_order
from rulecast.table.target import encode_target
from rulecast.writing import PathLike

DIAGNOSED_ROWS = 2000
DIAGNOSED_DISTANCES = 40_000_000  # A long table has fewer rows diagnosed, down to a quarter.


@dataclass(frozen=True)
class Duplicates:
    """Rows that repeat another in every column that is used."""

    repeats: int  # Rows beyond the first with the same values and the same label.
    conflicts: int  # Rows whose values also appear under another label.
    error_without: float | None  # The best k's error once the repeats are dropped.
    flatter: bool
    near_copies: int = 0  # Rows that nearly repeat another, and so were held out with it.


@dataclass(frozen=True)
class Analysis:
    """The results of `analyze`.

    Attributes
    ----------
    model : NeighborsModel
        The model whose error is stated, with its `k` and its columns' `weights`.
    cv : CompleteCV
        The error of each k, under the chosen distance.
    distances_tried : dict
        The lowest error of each scaling, with and without weights, on up to 3,000 rows.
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
        The table as it was encoded and weighted.
    labels : ndarray of int
        Each row's class.
    metric : Metric
        The distance in use.
    """

    model: NeighborsModel
    cv: CompleteCV
    distances_tried: dict[str, float]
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

    @property
    def error(self) -> float:
        """The error to expect on new rows, with the choice of distance and k allowed for."""
        return self.model.error

    @property
    def _units(self) -> Integers:
        return np.arange(len(self.labels)) if self.cv.groups is None else self.cv.groups

    def save(self, path: PathLike) -> None:
        """Write the model as JSON, for `load` and `rulecast predict`. It holds the training rows.

        Parameters
        ----------
        path : str or path
            The file to write.
        """
        storage.save(self.model, path)

    def class_probabilities(self, rows: Integers | None = None) -> Floats:
        """The paper's formula (4), with each row judged by those outside its group.

        Parameters
        ----------
        rows : ndarray of int, optional
            Counted from 0. By default, all.

        Returns
        -------
        ndarray
            Rows by classes.
        """
        rows = np.arange(len(self.labels)) if rows is None else np.asarray(rows)
        return formula_4(self.points, rows, self.points, self.labels, self.metric, self._units)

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
        return distances[own & (self._units != self._units[row])], distances[~own]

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
            "groups": None if cv.groups is None else int(cv.groups.max()) + 1,
            "train_size": cv.train_size,
            "metric": self.metric.name,
            "scaling": self.model.distance.encoding.scaling,
            "weights": None if self.model.distance.weights is None else self.model.weights,
            "distances_tried": self.distances_tried,
            "encoding": self.encoding,
            "notes": self.notes,
            "best_k": cv.best_k,
            "expected_error": self.error,
            "error": cv.best_error,
            "optimism": self.error - cv.best_error,
            "sampling_error": float(cv.sampling_error[np.argmax(cv.k == cv.best_k)]),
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
                class_probabilities=self.class_probabilities(suspects.rows),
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
    groups: Any = None,
    scaling: AnyScaling = "auto",
    weigh_columns: bool = True,
    metric: str = "euclidean",
    ignore: Sequence[str] = (),
    keep: Sequence[str] = (),
    suspects: int = 10,
    random_state: int = 0,
    n_jobs: int | None = None,
) -> Analysis:
    """Choose a distance and k for a frame or an array, and find what stands behind their error.

    Parameters
    ----------
    X : table
        Columns of any type.
    y : array-like of shape (rows,)
        Their classes. A tied vote goes to the smallest.
    k : int or iterable of int, optional
        One or more numbers of neighbours. None means 1 to 30, as far as the training size allows.
    train_size : int or float, default=0.9
        The training rows, or groups: a count if an int, and a share if a float.
    ties : {"average", "index"}, default="average"
        Average over every order of equally distant rows, or take the lower index first.
    groups : array-like of shape (rows,) or False, optional
        Rows of one group stay on one side of every split. By default, groups are looked for.
    scaling, weigh_columns
        As in `NeighborsClassifierCV`.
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
        The model, its error, and the rest of the report.
    """
    if (distance := Metric(metric)).takes_arrays:
        raise InputError(f"the metric {metric!r} does not apply to a scaled and encoded table")
    require_same_order(X, y=y)
    classes, labels = encode_target(y)
    request = Request(
        k, train_size, ties, distance, scaling, weigh_columns, ignore, keep, random_state, n_jobs
    )
    prepared = prepare(X, labels.astype(np.int64), groups, request)
    model, cv = fit_model(prepared, classes, getattr(y, "name", None))
    index = prepared.index
    points = index.places[index.place_of_row]
    more_data, curve, compactness = growth(index, cv, ties, random_state, n_jobs)
    return Analysis(
        model=model,
        cv=cv,
        distances_tried=prepared.selection.errors,
        standard_error=standard_error(cv.best_row_error, cv.groups),
        baseline_error=float(1 - np.bincount(labels).max() / len(labels)),
        more_data=more_data,
        duplicates=_duplicates(prepared, cv),
        suspects=rank_suspects(advisers(prepared), classes, count=suspects, n_jobs=n_jobs),
        diagnostics=distance_diagnostics(
            points,
            labels,
            cv.best_k,
            groups=cv.groups,
            metric=metric,
            max_rows=min(
                max(DIAGNOSED_DISTANCES // len(points), DIAGNOSED_ROWS // 4), DIAGNOSED_ROWS
            ),
            random_state=random_state,
        ),
        curve=curve,
        compactness=compactness,
        encoding=model.distance.encoding.notes(),
        notes=prepared.notes,
        points=points,
        labels=index.labels,
        metric=distance,
    )


def _duplicates(prepared: Prepared, cv: CompleteCV) -> Duplicates:
    index, ballot, near = prepared.index, prepared.ballot, prepared.grouping.near_copies
    rows = len(index.labels)
    conflicts = int(index.sizes[np.diff(index.sites.start) > 1].sum())
    first = np.unique(count_classes(index.site_of_row, index.labels)[1], return_index=True)[1]
    if len(first) == rows or index.groups is not None:
        return Duplicates(rows - len(first), conflicts, None, False, near)
    first.sort()  # Under the ties "index", the order of the rows counts.
    once = Index(index.places[index.place_of_row[first]], index.labels[first], index.metric)
    size = max(cv.train_size * len(first) // rows, 1)
    k = cv.k.clip(max=size)
    error = cross_validate(once, cv.classes, k, size, ballot.ties, n_jobs=ballot.n_jobs).best_error
    return Duplicates(rows - len(first), conflicts, error, error > cv.best_error + NOTICEABLE)


def _records(**columns: NDArray[Any]) -> list[dict[str, Any]]:
    lists = (column.tolist() for column in columns.values())
    return [dict(zip(columns, row, strict=True)) for row in zip(*lists, strict=True)]
