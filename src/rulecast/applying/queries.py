"""Predictions as a query, run where the data lies: files through DuckDB, or Spark."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from itertools import compress
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from rulecast.applying.new_rows import require_width
from rulecast.applying.sources import (
    MANY_RULES,
    Applied,
    FileSource,
    Source,
    apply,
    is_path,
    is_spark,
    model_of,
    quoted,
)
from rulecast.applying.spark import SparkSource
from rulecast.errors import InputError
from rulecast.rules.model import Model
from rulecast.rules.reasons import Plan, Reasons, plan_reasons
from rulecast.sql.names import Names
from rulecast.table.database import FIRST_ROWS
from rulecast.table.frames import require_distinct
from rulecast.table.io.exporting import ending_of, export, has_types
from rulecast.table.io.open_table import open_table
from rulecast.table.io.table_file import TableFile
from rulecast.table.novelty import Novelty, novelties, novelty_notes, unseen_counts
from rulecast.table.reading import Reading
from rulecast.table.schema import Column, Table
from rulecast.table.words import no_such_column
from rulecast.writing import PathLike, check_output

HELD_CELLS = 30_000_000


class Scored(msgspec.Struct, frozen=True, omit_defaults=True):
    """What was written.

    `unseen` counts, by column, the rows with a category new to the model. `guarded` counts the
    cells that got an apostrophe, so that no spreadsheet runs them. `notes` are on the input.
    """

    output: str
    rows: int
    unseen: dict[str, int]
    guarded: int = 0
    notes: tuple[str, ...] = ()


def score(
    model: Any,
    source: Any,
    output: PathLike | None = None,
    *,
    keep: Sequence[str] | None = None,
    rules: bool = False,
    reasons: int | Reasons | None = None,
    verbatim: bool = False,
    reading: Reading | None = None,
) -> Any:
    """Add `prediction`, and any `probability_CLASS`, to each row, streaming.

    Parameters
    ----------
    model : estimator or Model
        A fitted model.
    source : path or Spark DataFrame
        A file, a folder of Parquet files, or a DataFrame.
    output : path, optional
        The file to write the rows to, in order. A DataFrame takes none.
    keep : sequence of str, optional
        The columns to carry through; by default, all.
    rules : bool, default=False
        Whether to add a column `rule_N` for each rule, 1 where it fired.
    reasons : int or Reasons, optional
        How many columns `reason_N` to add, which say why a row is flagged.
    verbatim : bool, default=False
        In CSV and TSV, text that a spreadsheet would run as a formula gets an apostrophe, unless
        this is true.
    reading : Reading, optional
        How to read a file.

    Returns
    -------
    Scored or Spark DataFrame
        What was written, or a lazy DataFrame.
    """
    model, keep = model_of(model), [keep] if isinstance(keep, str) else keep
    plan = plan_reasons(model, reasons) if reasons else None
    if model.caution:
        warnings.warn(model.caution, stacklevel=2)
    if is_spark(source):
        if output is not None:
            raise InputError("a Spark DataFrame takes no output: use the result's own `write`")
        spark = SparkSource(source)
        require_width(model, spark.names, len(spark.names))
        places = _places(spark, keep)
        applied = apply(model, spark, {f"kept_{place}": f"c{place}" for place in places}, plan)
        names = _output_names(applied.names, spark, places, rules)
        return spark.select(applied.frame, list(names)).toDF(*names.values())
    if not is_path(source):
        raise InputError("`score` takes a path or a Spark DataFrame; for other tables, `predict`")
    if output is None:
        raise InputError("name the file that the predictions go to")
    check_output(output, source)
    ending_of(output)  # Refuse a name that says no format before the file is read.
    with open_table(source, reading) as file:
        table = FileSource(file)
        require_width(model, file.names, len(file.names))
        if len(model.rules) > MANY_RULES and _fits_in_memory(model, file, rules):
            return _scored_in_memory(model, file, output, keep, rules, plan, verbatim)
        places = _places(table, keep)
        applied = apply(model, table, _carried(file, places, model.columns, output), plan)
        names = _output_names(applied.names, table, places, rules)
        shown = [f"{sql} AS {quoted(name, table.dialect)}" for sql, name in names.items()]
        found = _novelties(table, applied)
        scored = table.select(applied.frame, shown)
        rows, guarded = export(file.connection, scored, output, verbatim=verbatim)
    notes = (*file.declared.notes, *novelty_notes(found, rows))
    return Scored(str(output), rows, unseen_counts(found), guarded, notes)


def _fits_in_memory(model: Model, file: TableFile, rules: bool) -> bool:
    width = len(model.used_columns) + len(model.classes) + 1 + rules * len(model.rules)
    return file.rows_at_most * width <= HELD_CELLS or file.count() * width <= HELD_CELLS


def _scored_in_memory(
    model: Any,
    file: TableFile,
    output: PathLike,
    keep: Sequence[str] | None,
    rules: bool,
    plan: Plan | None,
    verbatim: bool,
) -> Scored:
    table = file.read(model.used_columns, model.named)
    names = Names(replace(model, columns=()), reasons=plan.names if plan else ())
    if model.classes:
        labels = np.array(model.classes)[model.predict_codes(table)]
        answers = [labels, *model.probabilities(table).T]
    else:
        answers = [model.scores(table)]
    answers += [model.totals(table)] if names.totals else []
    answers += plan.columns(table).values() if plan else []
    answers += list(model.fired(table).T.astype(np.int32)) if rules else []
    return with_answers(file, table, model.columns, names, answers, output, keep, verbatim, rules)


def with_answers(
    file: TableFile,
    table: Table,
    columns: Sequence[Column],
    names: Names,
    answers: Sequence[NDArray[Any]],
    output: PathLike,
    keep: Sequence[str] | None,
    verbatim: bool,
    rules: bool = False,
) -> Scored:
    """Write a file's rows as `score` does, with `answers` that were worked out on the `table`."""
    import pyarrow

    source = FileSource(file)
    places = _places(source, keep)
    arrays = [
        pyarrow.array(one, pyarrow.string() if one.dtype == object else None) for one in answers
    ]
    file.connection.register("answers", pyarrow.table(arrays, _added(names, rules)))
    file.select(_carried(file, places, columns, output) or {"kept": "NULL"}).create_view("kept")
    pairs = _output_names(names, source, places, rules).items()
    shown = ", ".join(f"{sql} AS {quoted(name, source.dialect)}" for sql, name in pairs)
    joined = file.connection.sql(f"SELECT {shown} FROM kept POSITIONAL JOIN answers")
    rows, guarded = export(file.connection, joined, output, verbatim=verbatim)
    found = novelties(table)
    notes = (*table.notes, *novelty_notes(found, rows))
    return Scored(str(output), rows, unseen_counts(found), guarded, notes)


def _added(names: Names, rules: bool) -> list[str]:
    answers = [names.prediction, *names.probabilities, *names.totals, *names.reasons]
    return [*answers, *(names.rules if rules else ())]


def _carried(
    file: TableFile, places: Sequence[int], columns: Sequence[Column], output: PathLike
) -> dict[str, str]:
    """The SQL of each column that is carried through, by a name of the query's own."""
    carried = {place: f"c{place}" for place in places}
    if has_types(output) and file.delimiter:
        carried = _plain_numbers(file, places, columns)
    return {f"kept_{place}": sql for place, sql in carried.items()}


def _novelties(source: Source, applied: Applied) -> list[Novelty]:
    """The first rows clear most columns of numbers, and so spare them a pass over the file."""

    def count(part: Applied) -> list[Novelty]:
        ((_, *totals),) = source.totals(part.frame, [], part.sums, 1)
        return part.novelties(totals)

    first = count(replace(applied, frame=applied.frame.limit(FIRST_ROWS)))
    unclear = [
        one.column
        for one in first
        if not one.inside or one.column.kind == "category" or one.column.binary
    ]
    counted = {column: applied.counted[column] for column in unclear}
    return count(replace(applied, counted=counted)) if unclear else []


def _places(source: Source, keep: Sequence[str] | None) -> list[int]:
    if keep is None:
        return list(range(len(source.names)))
    if absent := [name for name in keep if name not in source.names]:
        raise InputError(no_such_column(absent, source.names))
    require_distinct(source.names, keep)
    return [source.names.index(name) for name in dict.fromkeys(keep)]


def _output_names(
    names: Names, source: Source, places: Sequence[int], rules: bool
) -> dict[str, str]:
    """Each result's SQL and name. An input column gives way to a result of the same name."""
    added = _added(names, rules)
    taken, found = {name.lower() for name in added}, {}
    for place in places:
        name = source.names[place]
        found[f"kept_{place}"] = names.new(f"input_{name}") if name.lower() in taken else name
    return found | {quoted(name, source.dialect): name for name in added}


def _plain_numbers(
    file: TableFile, places: Sequence[int], columns: Sequence[Column]
) -> dict[int, str]:
    """Text columns for a format that has types: numbers and dates where that changes no cell."""
    numeric = {column.name for column in columns if column.kind in ("number", "integer")}
    found = {place: f"c{place}" for place in places}
    if not places:
        return found
    kinds = ("BIGINT", "DATE", "DOUBLE")
    tests = [f"TRY_CAST(cell AS {kind})::VARCHAR IN (cell, cell || '.0')" for kind in kinds]
    tests.append(rf"regexp_full_match(cell, '-?(0|[1-9]\d{{0,14}})\.\d+') OR {tests[-1]}")
    file.raw.project(", ".join(found.values())).create_view("carried")
    lossless = ", ".join(f"bool_and(coalesce({test}, false))" for test in tests)
    cells = "(UNPIVOT carried ON * INTO NAME place VALUE cell)"
    query = f"SELECT place[2:]::INTEGER, {lossless} FROM {cells} GROUP BY place"
    for place, *fitting, amounts in file.connection.execute(query).fetchall():
        fitting[-1] |= amounts and file.names[place] in numeric  # 12.50 is the amount 12.5.
        if kind := next(compress(kinds, fitting), None):
            found[place] = f"c{place}::{kind}"
    return found
