"""The sample of a large table on which a refresh plans. As a fit's, it keeps rare classes whole."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rulecast.applying.sources import is_path, is_spark
from rulecast.counting.drawing import Drawn
from rulecast.errors import InputError
from rulecast.learners.task import Task
from rulecast.models.lazy_input import READERS
from rulecast.models.learning import FIXED, LEARNERS
from rulecast.models.options import Options
from rulecast.models.training import prepared
from rulecast.refreshing.material import Material, gather
from rulecast.remote import drawing
from rulecast.remote.local import LocalEngine
from rulecast.remote.spark import spark_engine
from rulecast.rules.model import Model
from rulecast.search.sample import drawn_rows
from rulecast.table.arithmetic import with_derived
from rulecast.table.cells import text_of
from rulecast.table.frames import as_table
from rulecast.table.io.open_table import open_table
from rulecast.table.schema import Table


@contextmanager
def sampled(rows: Material, batch: Drawn, most: int) -> Iterator[tuple[Material, Task]]:
    """At most about `most` rows that stand for all, and a task that has all the labelled ones.

    They are read as `rows` were, which are some of the `batch` at random.
    """
    model, X = rows.model, batch.batch.X
    used = [column.name for column in model.used_columns]
    parameters: Any = rows.parameters | {"keep": [*rows.parameters["keep"], *used]}
    options = Options(**parameters, **FIXED.get(model.kind, {}))
    with ExitStack() as stack:
        if is_path(X) or is_spark(X):
            table, given = _drawn(stack, rows, batch)
        else:
            whole = gather(model, batch, {})
            table, given = whole.table, {"y": whole.y, "sample_weight": whole.weights}
            given |= {"groups": whole.groups, "gain": whole.gains}
        given["groups"] = False if rows.groups is False else given["groups"]
        written = [one for one in model.derived if one.name not in (options.derived or ())]
        given |= {"options": options, "read_target": LEARNERS[model.kind][1]}
        given["one_label"] = options.min_precision is not None
        task = stack.enter_context(prepared(with_derived(table, written), **given))
        everything = replace(
            rows,
            table=table,
            outcomes=_classes(model, task) if model.classes else np.asarray(given["y"]),
            weights=task.examples.weights,
            groups=given["groups"],
            gains=given["gain"],
        )
        if not options.guaranteed:  # A floor needs rows that were all as likely to be drawn.
            places, weights = drawn_rows(task.examples, np.random.default_rng(0), most)
            rows = replace(everything.take(places), weights=weights)
        yield rows, task


def _drawn(stack: ExitStack, rows: Material, batch: Drawn) -> tuple[Table, dict[str, Any]]:
    X, names, columns = batch.batch.X, batch.batch.given, rows.table.columns
    if not rows.model.named:
        raise InputError("the model's columns have no names")
    if is_spark(X):
        engine: Any = stack.enter_context(spark_engine(X))
    else:
        file = stack.enter_context(open_table(X, batch.batch.reading, keep_empty_rows=False))
        folder = stack.enter_context(TemporaryDirectory(prefix="rulecast-"))
        engine = LocalEngine(file, Path(folder) / "blocks", columns)
    fields = {role: role for role in READERS} | {"sample_weight": "weights"}
    roles = {role: names[field] for role, field in fields.items() if field in names}
    source = drawing.Origin(engine, roles, labelled=True)
    drawn = drawing.draw(source, not rows.model.classes, rows.parameters["ignore"], 0)
    table = drawn if isinstance(drawn, Table) else drawn.table
    given = {role: READERS[role](table, roles[role]) if role in roles else None for role in READERS}
    return as_table(table, columns, True), given | {"drawn": None if drawn is table else drawn}


def _classes(model: Model, task: Task) -> NDArray[np.intp]:
    """Each row's, as an index into the model's."""
    target: Any = task.examples.target
    names, own = list(map(text_of, target.names)), list(map(text_of, model.classes))
    if sorted(names) != sorted(own):
        raise InputError("their classes are not the model's")
    return np.array([own.index(name) for name in names])[target.strata]  # type: ignore[no-any-return]
