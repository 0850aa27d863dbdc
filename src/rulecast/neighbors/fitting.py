"""From a user's table and options to a model, with the error to expect of it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, get_args

from numpy.typing import NDArray

from rulecast.errors import InputError
from rulecast.neighbors.checks import Integers, Ties, check_choice, check_k, check_train_size
from rulecast.neighbors.choosing import Ballot, Distance, Selection, choose_distance
from rulecast.neighbors.cross_validation import TOLERANCE, CompleteCV, cross_validate, largest_k
from rulecast.neighbors.distances import Metric
from rulecast.neighbors.encoding import Encoding, Scaling
from rulecast.neighbors.features import Features, read_features
from rulecast.neighbors.grouping import Grouping, find_groups
from rulecast.neighbors.model import NeighborsModel
from rulecast.neighbors.search import Index
from rulecast.table.frames import require_same_order
from rulecast.table.schema import Table
from rulecast.table.screening import likely_leaks

AnyScaling = Literal["auto", "standard", "rank", "none"]
GROUP_TOLERANCE = 1e-5  # Each further digit takes in one more whole group of neighbours.


@dataclass(frozen=True)
class Request:
    """The options that `analyze`, `suspect_rows` and the classifier share."""

    k: int | Iterable[int] | None = None
    train_size: float = 0.9
    ties: Ties = "average"
    metric: Metric = Metric()  # noqa: RUF009 - It is frozen.
    scaling: AnyScaling = "auto"
    weigh_columns: bool = True
    ignore: Sequence[str] = ()
    keep: Sequence[str] = ()
    random_state: int = 0
    n_jobs: int | None = None


@dataclass(frozen=True)
class Prepared:
    """A table with its distance chosen."""

    table: Table
    width: int  # The columns that it came with.
    grouping: Grouping
    selection: Selection
    ballot: Ballot
    train_size: int
    index: Index
    notes: list[str]


def prepare(X: Any, labels: Integers, groups: Any, request: Request) -> Prepared:
    """Read the table, find its groups, and choose its distance."""
    check_choice(request.scaling, "scaling", get_args(AnyScaling))
    check_choice(request.ties, "ties", get_args(Ties))
    require_same_order(X, groups=groups)
    features = read_features(X, request.ignore, request.keep)
    if len(labels) != features.whole.rows:
        raise InputError(f"X has {features.whole.rows} rows but y has {len(labels)} labels.")
    first = _first_encoding(features, request.scaling)
    grouping = find_groups(features, labels, groups, request.keep)
    notes = [note for name, note in features.notes.items() if name != grouping.column]
    if grouping.column in features.used:
        used = tuple(name for name in features.used if name != grouping.column)
        first = _first_encoding(features := features._replace(used=used), request.scaling)
    plain = [name for name in features.used if name not in features.vectors]
    notes += [*grouping.notes, *likely_leaks(features.whole, labels, plain).values()]

    table, metric, groups = features.table(), request.metric, grouping.groups
    index = Index(first.points(table), labels, metric, groups=groups)
    size = check_train_size(request.train_size, index.units, groups is not None)
    k = check_k(request.k, largest_k(index, size))
    ballot = Ballot(k, size / index.units, request.ties, metric, request.n_jobs)
    encodings = [first, *_rivals(table, first)] if request.scaling == "auto" else [first]
    selection = choose_distance(
        table,
        labels,
        groups,
        encodings,
        request.weigh_columns,
        ballot,
        not table.named,
        request.random_state,
    )
    if (distance := selection.distances[0]).name != Distance(first).name:
        index = Index(distance.points(table), labels, metric, groups=groups)
    width = len(features.whole.columns)
    return Prepared(table, width, grouping, selection, ballot, size, index, notes)


def _first_encoding(features: Features, scaling: AnyScaling) -> Encoding:
    """An array may have been prepared for kNN, so it starts as it is."""
    usual: Scaling = "standard" if features.whole.named else "none"
    encoding = Encoding(features.table(), usual if scaling == "auto" else scaling)
    if not encoding.names:
        cause = "no column is left that varies, so all rows are at the same distance."
        raise InputError(" ".join([cause, *features.notes.values()]))
    return encoding


def _rivals(table: Table, first: Encoding) -> list[Encoding]:
    """The other scalings, where they could order the neighbours otherwise."""
    varying = set(first.names)
    numbers = [
        table.values[one.name] for one in table.columns if one.ordered and one.name in varying
    ]
    wanted = {
        "standard": len(numbers) > 1,
        "rank": any(values.data.ndim == 1 for values in numbers),
        "none": len(numbers) > 1,
    }
    others = [one for one in get_args(Scaling) if wanted[one] and one != first.scaling]
    return [Encoding(table, scaling) for scaling in others]


def fit_model(
    prepared: Prepared, classes: NDArray[Any], target: object = None
) -> tuple[NeighborsModel, CompleteCV]:
    """The model with the best k, and the error of each k."""
    table, selection, ballot, index = (
        prepared.table,
        prepared.selection,
        prepared.ballot,
        prepared.index,
    )
    tolerance, size = TOLERANCE if index.groups is None else GROUP_TOLERANCE, prepared.train_size
    cv = cross_validate(
        index, classes, ballot.k, size, ballot.ties, tolerance, n_jobs=ballot.n_jobs
    )
    distance = selection.distances[0]
    varying = set(distance.encoding.names)
    model = NeighborsModel(
        replace(table, columns=tuple(one for one in table.columns if one.name in varying)),
        prepared.width,
        target if isinstance(target, str) else None,
        classes,
        index.labels,
        distance,
        ballot.metric,
        cv.best_k,
        ballot.ties,
        float(min(cv.best_error + max(cv.optimism, selection.optimism), 1)),
    )
    return model, cv
