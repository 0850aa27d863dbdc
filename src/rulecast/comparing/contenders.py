"""The two models of a comparison, and the classes that count as flags and as hits."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rulecast.applying.sources import model_of
from rulecast.errors import InputError
from rulecast.parse.reader import read_rules
from rulecast.rules import storage
from rulecast.rules.flagging import flagged_classes
from rulecast.rules.listing import Rules
from rulecast.rules.model import ClassModel, Model
from rulecast.table.cells import Cells, text_of
from rulecast.table.conforming import conform
from rulecast.table.schema import Column, Label
from rulecast.table.words import BOOLEANS, some_of


def contender(
    given: Any, table: Callable[[Any], Any], label: Label | None, dialect: str
) -> ClassModel:
    """A model from an estimator, a model file, a rules file or rules as text.

    `table` takes rules, and gives the rows by which their names are checked.
    """
    if isinstance(given, str) and os.path.isfile(given):
        given = Path(given)
    if isinstance(given, Rules) and not given.model:
        given = str(given)
    model: Model
    if isinstance(given, os.PathLike) and _holds_json(given):
        model = storage.load(given)
    elif isinstance(given, str) and not given.strip().count(" ") and given.endswith(_FILES):
        raise InputError(f"there is no file {given}")
    elif isinstance(given, str | os.PathLike | list | tuple):
        model = read_rules(given, table(given), label=label, dialect=dialect)
    else:
        model = model_of(given)
    if not isinstance(model, ClassModel):
        raise InputError(
            "a comparison is of the rows that are flagged, and one model is of a number"
        )
    return model


_FILES = (".json", ".sql", ".txt")


def _holds_json(path: os.PathLike[str]) -> bool:
    with Path(path).open("rb") as stream:
        return stream.read(4096).removeprefix(b"\xef\xbb\xbf").lstrip().startswith(b"{")


def flagged_by_informed(models: Sequence[ClassModel]) -> list[Label]:
    """The classes that are flagged by the models that have seen labels, or been told one."""
    informed = [model for model in models[::-1] if model.rows or "label" in model.parameters]
    return [one for model in informed for one in flagged_classes(model)]


def sought_class(
    models: Sequence[ClassModel], label: Label | None, labels: Cells | None, rows: NDArray[Any]
) -> Label | None:
    """The `label`; or the class that a model has been fitted to flag; or else the rarest label."""
    counts = _counts(labels, rows)
    classes = [one for model in models for one in model.classes]
    flagged = flagged_by_informed(models)
    if not counts:
        return next(iter(flagged), None) if label is None else _among(label, classes, label)
    shared = [one for one in counts if _among(one, classes) is not None]
    if label is not None:
        found = _among(label, [*counts, *(classes if shared else ())])
        if found is None:
            raise InputError(
                f"no row has the label {label!r}; the labels are {some_of(list(counts))}"
            )
        return found
    if len(counts) > 2 and not shared:
        raise InputError(f"name the label that counts as a hit, one of {some_of(list(counts))}")
    if flagged and shared:
        return flagged[0]
    return min(shared or counts, key=lambda one: (counts[one], text_of(one)))


def flags_of(model: ClassModel, sought: Label | None) -> tuple[Label, ...]:
    """A rule book may say "decline" where the labels say "bad"."""
    return flagged_classes(model, None if sought is None else _among(sought, model.classes))


def outcomes(labels: Cells | None, sought: Label | None, groups: int) -> NDArray[np.intp]:
    """For each group: 1 for a hit, 0 for any other label, and -1 for none."""
    if labels is None or sought is None:
        return np.full(groups, -1)
    column = Column("y", "category", 0, (text_of(sought),))
    if isinstance(sought, bool):
        column = Column("y", "boolean", 0, BOOLEANS)
    codes, missing = conform(labels, column)
    hits = codes == column.categories.index(text_of(sought))
    return np.where(False if missing is None else missing, -1, hits.astype(np.intp))


def _among(label: Label, classes: Sequence[Label], default: Label | None = None) -> Label | None:
    """A class in its own type: a command line gives 1 as text."""
    return next((one for one in classes if text_of(label) in (text_of(one), str(one))), default)


def _counts(labels: Cells | None, rows: NDArray[Any]) -> dict[Label, int]:
    if labels is None:
        return {}
    missing = labels.values.missing
    values, places = np.unique(labels.values.present(), return_inverse=True)
    sizes = np.bincount(places, rows if missing is None else rows[~missing], len(values))
    named: list[Any] = values.tolist()
    if labels.kind in ("boolean", "category"):
        named = [bool(one) if labels.kind == "boolean" else labels.categories[one] for one in named]
    return dict(zip(named, sizes.astype(int).tolist(), strict=True))
