"""A user's table, labels and options, checked once and put into the search's terms."""

import numbers
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulecast.errors import InputError
from rulecast.search.corrections import CORRECTIONS
from rulecast.search.finder import Settings
from rulecast.search.growth import NEWTON
from rulecast.search.sample import FOLDS, Examples, variances
from rulecast.table.frames import as_table, require_same_order
from rulecast.table.schema import Column, Label, Table
from rulecast.table.screening import empty_columns, identifier_columns, numbers_as_text
from rulecast.table.target import encode_groups, encode_target
from rulecast.table.words import no_such_column, some_of
from rulecast.theory.criteria import CRITERIA

LONGEST_RULE = 32
WIDEST_BEAM = 200
ALL_CRITERIA = {"newton": NEWTON, **CRITERIA}


class Training(NamedTuple):
    examples: Examples  # Its table holds the columns that rules may use.
    settings: Settings
    columns: tuple[Column, ...]  # All of them.
    classes: NDArray[Any]
    notes: tuple[str, ...]

    @property
    def labels(self) -> list[Label]:
        return list(self.classes.tolist())


def prepare(
    X: Any, y: Any, sample_weight: Any, groups: Any, options: Mapping[str, Any]
) -> Training:
    """`options` are a learner's parameters; those that it lacks have no effect."""
    _check_options(options)
    require_same_order(X, y=y, sample_weight=sample_weight, groups=groups)
    table = as_table(X, missing=options["missing"])
    classes, labels = encode_target(y)
    weights = _weights(sample_weight, table.rows)
    groups = None if groups is None else encode_groups(groups)
    for name, values in (("y", labels), ("groups", groups)):
        if values is not None and len(values) != table.rows:
            raise InputError(f"{name} has {len(values):,} rows, but the table has {table.rows:,}")
    if groups is not None and groups.max() + 1 < FOLDS:
        raise InputError(
            f"there are {groups.max() + 1} groups, and a forecast needs {FOLDS} or more"
        )

    usable, notes = _usable(table, options)
    if sample_weight is not None and not weights.all():
        rows = np.flatnonzero(weights)
        usable, labels, weights = usable.take(rows), labels[rows], weights[rows]
        groups = None if groups is None else groups[rows]
        if labels.min() == labels.max():
            raise InputError("the rows of nonzero sample weight hold one class: rules need two")
    names = classes.tolist()
    totals = np.bincount(labels, weights, len(names))
    costs = _costs(options.get("class_weight"), names, totals)
    examples = Examples(
        usable,
        labels,
        weights,
        costs,
        groups,
        variances(labels, weights, groups),
        totals / totals.sum(),
    )
    # The values of a column that is left out, such as people's names, stay out of the model.
    used = {column.name for column in usable.columns}
    columns = tuple(
        column
        if column.name in used or column.kind != "category"
        else replace(column, categories=(), ranked=False)
        for column in table.columns
    )
    return Training(
        examples, _settings(options, table, usable, names, totals), columns, classes, notes
    )


def _check_options(options: Mapping[str, Any]) -> None:
    for name, most in (
        ("max_rules", None),
        ("max_total_conditions", None),
        ("max_conditions", LONGEST_RULE),
        ("beam_width", WIDEST_BEAM),
    ):
        value = options.get(name, 1)
        whole = isinstance(value, numbers.Integral) and not isinstance(value, bool)
        if not ((value is None and not most) or (whole and 1 <= value <= (most or value))):
            span = f"from 1 to {most:,}" if most else "of 1 or more"
            raise InputError(f"{name} must be a whole number {span}, not {value!r}")
    for name in ("min_coverage", "min_precision", "alert_budget", "max_p_value"):
        value = options.get(name, 0)
        if (value is not None or name == "max_p_value") and not (
            isinstance(value, numbers.Real) and 0 <= float(value) <= 1
        ):
            raise InputError(f"{name} must be a share from 0 to 1, not {value!r}")
    for name, known in (("criterion", list(ALL_CRITERIA)), ("correction", list(CORRECTIONS))):
        if options[name] not in known:
            raise InputError(f"{name} must be one of {', '.join(known)}, not {options[name]!r}")


def _weights(sample_weight: Any, rows: int) -> NDArray[np.float64]:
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


def _costs(
    class_weight: Any, classes: Sequence[Label], totals: NDArray[Any]
) -> NDArray[np.float64]:
    if class_weight is None:
        return np.ones(len(classes))
    if isinstance(class_weight, Mapping):
        costs = np.ones(len(classes))
        for label, cost in class_weight.items():
            if not (isinstance(cost, numbers.Real) and 0 < float(cost) < np.inf):
                raise InputError(f"the class weight of {label!r} must be above 0, not {cost!r}")
            costs[_class_index(label, classes)] = cost
    elif class_weight == "balanced":
        costs = 1 / np.where(totals > 0, totals, totals.max())
    else:
        raise InputError(f'class_weight must be a dict or "balanced", not {class_weight!r}')
    return np.asarray(costs / np.average(costs, weights=totals))


def _class_index(label: Any, classes: Sequence[Label]) -> int:
    if label not in classes:
        raise InputError(f"the target has no class {label!r}; it has {some_of(classes)}")
    return classes.index(label)


def _names(table: Table, wanted: str | int | Iterable[str | int] | None) -> list[str]:
    """The names of columns that are given by name, by position or by a mask."""
    names = [column.name for column in table.columns]
    listed = [wanted] if isinstance(wanted, str | int) else [] if wanted is None else list(wanted)
    if any(isinstance(one, bool | np.bool_) for one in listed):
        if len(listed) != len(names) or not all(isinstance(one, bool | np.bool_) for one in listed):
            raise InputError(f"a mask needs True or False for each of the {len(names):,} columns")
        return list(compress(names, listed))
    found = [
        names[one]
        if isinstance(one, int | np.integer) and str(one) not in names and 0 <= one < len(names)
        else str(one)
        for one in listed
    ]
    if absent := [name for name in found if name not in names]:
        raise InputError(no_such_column(absent, names))
    return found


def _usable(table: Table, options: Mapping[str, Any]) -> tuple[Table, tuple[str, ...]]:
    """The table less the ignored columns and the IDs, and what the user should hear of it."""

    def without(table: Table, names: Iterable[str]) -> Table:
        unwanted = set(names)
        return replace(
            table, columns=tuple(one for one in table.columns if one.name not in unwanted)
        )

    keep, allowed = _names(table, options["keep"]), without(table, _names(table, options["ignore"]))
    identifiers = identifier_columns(without(allowed, keep))
    usable = without(allowed, identifiers)
    if not usable.columns:
        raise InputError(" ".join(["no column is left to make rules from.", *identifiers.values()]))
    strange = (*identifiers.values(), *numbers_as_text(usable).values(), *empty_columns(usable))
    return usable, (*table.notes, *strange)


def _settings(
    options: Mapping[str, Any],
    table: Table,
    usable: Table,
    classes: Sequence[Label],
    totals: NDArray[Any],
) -> Settings:
    budget, only = options.get("alert_budget"), options.get("label")
    if only is not None:
        only = _class_index(only, classes)
    elif budget is not None or "max_p_value" in options:
        only = int(np.where(totals > 0, totals, np.inf)[::-1].argmin())
        only = len(classes) - 1 - only  # The rarest class; of equals, the last.
    if budget == 0:
        raise InputError("alert_budget must be above 0")
    monotone = options["monotone"] or {}
    if not isinstance(monotone, Mapping) or any(
        sign not in (1, 0, -1) for sign in monotone.values()
    ):
        raise InputError(f"monotone must map columns to +1 or -1, not {monotone!r}")
    if monotone and len(classes) > 2 and only is None:
        raise InputError("monotone needs two classes, or the one `label` that it speaks of")
    signs = dict(zip(_names(table, monotone), monotone.values(), strict=True))
    for column in table.columns:
        if signs.get(column.name) and not (column.ordered or column.ranked):
            raise InputError(
                f"monotone needs an ordered column, but {column.name!r} holds categories."
                " To give them an order, use an ordered categorical, or --order"
            )
    theoretical = options["correction"] in ("bound", "expected")
    return Settings(
        criterion=ALL_CRITERIA[options["criterion"]],
        correction=options["correction"],
        max_conditions=int(options["max_conditions"]),
        directions=np.array(
            [signs.get(column.name, 0) for column in usable.columns], dtype=np.int8
        ),
        label=len(classes) - 1 if only is None else only,
        only=only,
        max_rules=options["max_rules"],
        max_total_conditions=options["max_total_conditions"],
        min_coverage=options["min_coverage"] or 0.0,
        min_precision=options.get("min_precision") or 0.0,
        alert_budget=1.0 if budget is None else budget,
        guided=bool(options.get("guided")) and options["correction"] == "resample",
        # The theory corrects for given features, so it needs several sets of them to choose among.
        beam_width=int(options.get("beam_width", 2 if theoretical else 1)),
    )
