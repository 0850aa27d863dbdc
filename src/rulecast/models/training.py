"""A user's table, outcomes and options, checked once and made into a learner's task."""

import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import compress
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from rulecast.dependence.finding import Wishes, examine
from rulecast.dependence.labels import row_labels
from rulecast.dependence.names import names_a_code
from rulecast.dependence.numerals import with_codes_as_categories
from rulecast.errors import InputError
from rulecast.floors.assumptions import why_no_floor
from rulecast.learners.limits import Limits
from rulecast.learners.resources import resources
from rulecast.learners.task import Baseline, Settings, Task
from rulecast.models.baselines import read_baseline, read_gains
from rulecast.models.options import ALL_CRITERIA, Options
from rulecast.parse.deriving import derive
from rulecast.rules.dependence import Dependence
from rulecast.search.chance import Shuffler
from rulecast.search.corrections import CORRECTIONS
from rulecast.search.folds import FOLDS
from rulecast.search.sample import Examples, draw_sample
from rulecast.search.target import Floats, Target
from rulecast.table.frames import as_table, require_same_order
from rulecast.table.schema import Table
from rulecast.table.screening import empty_columns, identifier_columns, left_out, numbers_as_text
from rulecast.table.target import encode_groups
from rulecast.table.words import no_such_column
from rulecast.targets.classes import Classes, usual_weights
from rulecast.targets.numbers import Numbers

if TYPE_CHECKING:  # Most fits need not wait for Arrow to be imported.
    from rulecast.remote.drawing import Fetched

TargetReader = Callable[[Any, Floats, Options, bool], tuple[Target, int | None]]


@contextmanager
def prepared(
    X: Any,
    y: Any,
    sample_weight: Any,
    groups: Any,
    options: Options,
    read_target: TargetReader,
    one_label: bool = False,
    gain: Any = None,
    baseline: Any = None,
    drawn: "Fetched | None" = None,
) -> Iterator[Task]:
    """The task, for as long as its threads run. The rows may be some that an engine has `drawn`."""
    require_same_order(X, y=y, sample_weight=sample_weight, groups=groups, gain=gain)
    table = as_table(X, missing=options.missing)
    table = table if options.derived is None else derive(table, options.derived)
    weights = given = _weights(sample_weight, table.rows)
    if drawn:
        weights, given = weights * drawn.stands_for, np.append(given, [0] * (drawn.weightless > 0))
    one_label |= any(aim is not None for aim in (options.alert_budget, options.min_recall, gain))
    target, only = read_target(y, weights, options, one_label or baseline is not None)
    settings, start = _settings(options, only, gain is not None), Baseline()
    if isinstance(target, Classes):
        target.usual = usual_weights(target, given[given > 0])
    if isinstance(target, Classes) and only is not None:
        if settings.aimed and not target.base_rates[only]:
            raise InputError(
                f"no row of nonzero sample weight is of the class {target.names[only]!r}"
            )
        if gain is not None:
            target.gains = read_gains(gain, table.rows)[weights > 0]
        if baseline is not None and not settings.aimed:
            raise InputError(
                "baseline needs an aim: alert_budget, min_recall, min_precision or gain"
            )
        if baseline is not None:
            require_same_order(X, baseline=baseline)
            table, start = read_baseline(baseline, table, target, only)
    table = with_codes_as_categories(table, _as_they_are(table, options, start))
    examples, dependence, notes = examined(
        table, row_labels(X, table), target, weights, groups, options, only, start, drawn
    )
    if (no_floor := why_no_floor(given, dependence)) and options.guaranteed:
        raise InputError(f"guaranteed needs a proven floor, and there is none. {no_floor}")
    used = {column.name for column in examples.table.columns}
    columns = tuple(one if one.name in used else left_out(one) for one in table.columns)
    with resources(options.random(), options.n_jobs, options.progress) as held:
        sample = draw_sample(examples, held.random, held.threads, settings.correction.checked)
        shuffler = Shuffler(sample, held.random, held.threads)
        notes = (*notes, *target.notes)
        yield Task(
            examples, sample, shuffler, settings, columns, notes, held, no_floor, dependence, start
        )


def _as_they_are(table: Table, options: Options, baseline: Baseline) -> set[str]:
    """The columns that the user has spoken of, and so keep their type."""
    named = options.keep, options.ignore, options.monotone
    time = _names(table, options.time) if type(options.time) is int else [str(options.time)]
    formulas = " ".join((options.derived or {}).values()).casefold()
    inputs = (one.name for one in table.columns if one.name.casefold() in formulas)
    spoken_of = (name for one in named for name in _names(table, one))
    return {*spoken_of, *time, *inputs, *baseline.columns}


def examined(
    table: Table,
    labels: Table | None,
    target: Target,
    weights: Floats,
    groups: Any,
    options: Options,
    only: int | None,
    baseline: Baseline,
    drawn: "Fetched | None" = None,
) -> tuple[Examples, Dependence, tuple[str, ...]]:
    """The rows that have weight, with the columns that rules may use; and what to tell the user.

    The rows' `labels` are no features, but may say whose each row is, or when it happened.
    """
    name, notes = getattr(groups, "name", None), table.notes
    usable, identifiers = _usable(table, options, baseline)
    as_text = (note for own, note in numbers_as_text(usable).items() if not names_a_code(own))
    strange = (*as_text, *empty_columns(usable))
    directions = _directions(options, table, usable, target, only)
    keep, unwanted = _names(table, options.keep), set(_names(table, options.ignore))
    if labels is not None:
        columns, values = table.columns + labels.columns, {**table.values, **labels.values}
        table = replace(table, columns=columns, values=values)
    if groups is not None and groups is not False:
        groups = _groups(groups, table.rows)[weights > 0]
    wishes = Wishes(
        groups,
        name if isinstance(name, str) else None,
        False if options.time is False else next(iter(_names(table, options.time)), None),
        [*keep, *baseline.columns],
    )
    if not weights.all():
        table = table.take(np.flatnonzero(weights))
        usable, weights = replace(table, columns=usable.columns), weights[weights > 0]
    ignored = [one for one in table.columns if one.name in unwanted]
    ignored += labels.columns if labels else ()
    keys = {*identifiers, *identifier_columns(replace(table, columns=tuple(ignored)))}
    examples = Examples(usable, target, weights, None, directions)
    if drawn:
        from rulecast.remote.tracing import on_engine

        found = on_engine(drawn, examples, table, keys, wishes, options.missing)
    else:
        found = examine(examples, table, keys, wishes)
    return (
        found.examples,
        found.dependence,
        (*notes, *(identifiers | found.notes).values(), *strange),
    )


def _weights(sample_weight: Any, rows: int) -> Floats:
    if sample_weight is None:
        return np.ones(rows)
    try:
        weights = np.array(sample_weight, dtype=np.float64)
    except (TypeError, ValueError):
        raise InputError("sample_weight must hold numbers") from None
    if weights.shape not in ((), (rows,)):
        raise InputError(
            f"sample_weight has shape {weights.shape}, but the table has {rows:,} rows"
        )
    if not (np.isfinite(weights) & (weights >= 0)).all():
        raise InputError("sample_weight must hold finite numbers, none below 0")
    if not weights.any():
        raise InputError("every sample weight is zero")
    return np.asarray(np.ones(rows) * (weights / weights.max()))


def _groups(groups: Any, rows: int) -> NDArray[np.intp]:
    if isinstance(groups, str):
        raise InputError(f"groups takes a value for each row, such as X[{groups!r}], not a name")
    codes = encode_groups(groups)
    if len(codes) != rows:
        raise InputError(f"groups has {len(codes):,} rows, but the table has {rows:,}")
    if (count := codes.max() + 1) < FOLDS:
        raise InputError(f"there are {count} groups, and a forecast needs {FOLDS} or more")
    return codes


def _names(table: Table, wanted: str | int | Iterable[str | int] | None) -> list[str]:
    """The names of columns that are given by name, by position or by a mask."""
    names = [column.name for column in table.columns]
    listed = [wanted] if isinstance(wanted, str | int) else [] if wanted is None else list(wanted)
    if any(isinstance(one, bool | np.bool_) for one in listed):
        given = sum(not column.formula for column in table.columns)
        if len(listed) != given or not all(isinstance(one, bool | np.bool_) for one in listed):
            raise InputError(f"a mask needs True or False for each of the {given:,} columns")
        return list(compress(names, listed))
    known = set(names)
    found = [
        names[one]
        if isinstance(one, int | np.integer) and str(one) not in known and 0 <= one < len(names)
        else str(one)
        for one in listed
    ]
    if absent := [name for name in found if name not in known]:
        raise InputError(no_such_column(absent, names))
    return found


def _usable(table: Table, options: Options, baseline: Baseline) -> tuple[Table, dict[str, str]]:
    """The table less the ignored columns and the IDs, and a sentence on each ID."""

    def without(table: Table, names: Iterable[str]) -> Table:
        unwanted = set(names)
        return replace(
            table, columns=tuple(one for one in table.columns if one.name not in unwanted)
        )

    keep, allowed = _names(table, options.keep), without(table, _names(table, options.ignore))
    if ignored := sorted(baseline.columns.intersection(_names(table, options.ignore))):
        raise InputError(f"the baseline reads {ignored[0]!r}, so it cannot be ignored")
    identifiers = identifier_columns(
        without(allowed, [*keep, *baseline.columns, *(options.derived or ())])
    )
    usable = without(allowed, identifiers)
    if not usable.columns:
        raise InputError(" ".join(["no column is left to make rules from.", *identifiers.values()]))
    return usable, identifiers


def _directions(
    options: Options, table: Table, usable: Table, target: Target, only: int | None
) -> NDArray[np.int8]:
    """`monotone` speaks of one class, or of a high number, and so in reverse of the others."""
    monotone, labels = options.monotone or {}, target.labels
    if monotone and labels > 2 and only is None:
        raise InputError("monotone needs two classes, or the one `label` that it speaks of")
    signs = dict(zip(_names(table, monotone), monotone.values(), strict=True))
    for column in table.columns:
        if signs.get(column.name) and not (column.ordered or column.ranked):
            raise InputError(
                f"monotone needs an ordered column, but {column.name!r} holds categories."
                " To give them an order, use an ordered categorical, or --order"
            )
    spoken_of = labels - 1 if only is None or isinstance(target, Numbers) else only
    own = [signs.get(column.name, 0) for column in usable.columns]
    return np.outer(np.where(np.arange(labels) == spoken_of, 1, -1), own).astype(np.int8)


def _settings(options: Options, only: int | None, gains: bool) -> Settings:
    budget, correction = options.alert_budget, CORRECTIONS[options.correction]
    limits = Limits(
        int(options.max_conditions),
        options.max_rules,
        options.max_total_conditions,
        options.min_coverage or 0.0,
        options.min_precision or 0.0,
        budget or math.inf,
        bool(options.guaranteed),
        options.min_recall or 0.0,
        gains and not options.min_recall,
    )
    width = int(options.beam_width or correction.beam_width)
    guided = bool(options.guided) and correction.checked
    criterion = correction.scored_by(ALL_CRITERIA[options.criterion])
    return Settings(criterion, correction, limits, only, width, guided)
