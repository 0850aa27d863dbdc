"""An engine's rows as blocks, which are coded once and then answer each pass."""

import io
import pickle
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from rulecast.dependence.names import words_of
from rulecast.errors import InputError, about_column
from rulecast.remote.drawing import Fetched, require_sound
from rulecast.remote.engine import LAST, Engine, Parts
from rulecast.search.blocks import Block, Facts, Loss
from rulecast.search.grid import Grid
from rulecast.search.passes import AllRows, Elsewhere, Question
from rulecast.search.sample import Examples, blocks_of, surprises
from rulecast.search.swings import Calendar
from rulecast.search.target import Floats, Target
from rulecast.table.arithmetic import sources_of, values_of
from rulecast.table.binning import as_floats
from rulecast.table.codes import codes_of
from rulecast.table.frames import as_table
from rulecast.table.schema import Column, Table
from rulecast.table.target import amounts_of, labels_of, weights_of
from rulecast.threads import ALONE

BLOCK_ROWS, BLOCK_CELLS = 2**18, 2**22  # A block has no more of either.
CODES, FACTS = "codes", LAST


def outcomes_of(table: Table, roles: Mapping[str, str], known: Target) -> tuple[Target, Floats]:
    """Some rows' outcomes, in the terms of the `known` ones; and their weights."""
    require_sound(table, roles)
    name = roles["y"]
    _, first, places = np.unique(table.values[name].data, return_index=True, return_inverse=True)
    alone = replace(table, columns=tuple(one for one in table.columns if one.name == name))
    with about_column(name):
        target: Any = known.of(labels_of(alone.take(first), name)).take(places)
    if "gain" in roles:
        target.gains = amounts_of(table, roles["gain"], "gain")
    weighted = roles.get("sample_weight")
    return target, weights_of(table, weighted) if weighted else np.ones(table.rows)


class Clock(NamedTuple):
    """It puts a row into the spans of time of the sample's next row in time."""

    columns: tuple[Column, ...]  # The time's, and any month's beside a year. With none, the ID.
    moments: Floats = np.zeros(0)  # The sample's, ascending,
    spans: NDArray[np.uint8] = np.zeros(0, np.uint8)  # and theirs, as `Facts` has them.

    def moments_of(self, table: Table, ids: NDArray[np.int64]) -> Floats:
        if not self.columns:
            return ids.astype(np.float64)
        time, *months = (values_of(column, table) for column in self.columns)
        moments = np.where(False if time.missing is None else time.missing, -np.inf, time.data)
        return moments + sum(np.nan_to_num(as_floats(one), nan=-1) / 100 for one in months)

    def spans_of(self, table: Table, ids: NDArray[np.int64]) -> NDArray[np.uint8]:
        return self.spans.take(
            self.moments.searchsorted(self.moments_of(table, ids)), 1, mode="clip"
        )


@dataclass(frozen=True)
class Coder:
    """It reads each block as the sample was read."""

    grid: Grid
    columns: tuple[Column, ...]  # Those whose own cells a pass may ask for.
    roles: Mapping[str, Column]
    target: Target  # Of no rows.
    units: tuple[float, float]  # The weight and the evidence of a row whose given weight is 1.
    clock: Clock | None

    @property
    def inputs(self) -> list[Column]:
        columns = *self.columns, *(self.clock.columns if self.clock else ())
        return list({one.name: one for own in columns for one in sources_of(own)}.values())

    def __call__(self, rows: pa.Table) -> Parts:
        try:
            return self._parts(rows)
        except InputError as error:  # An engine would bury it.
            return {FACTS: pickle.dumps(str(error))}

    def _parts(self, rows: pa.Table) -> Parts:
        roles = {role: column.name for role, column in self.roles.items()}
        names = [one.name for one in (*self.inputs, *self.roles.values())]
        given = {name: rows.column(at) for at, name in enumerate(names)}
        table, ids = as_table(given, self.inputs, True), rows["id"].to_numpy()
        outcomes = as_table(given, list(self.roles.values()), True)
        target, weights = outcomes_of(outcomes, roles, self.target)
        evidence = (weights * self.units[1] * target.costs[target.strata]).astype(np.float32)
        groups = rows["own_group"].to_numpy() if "own_group" in rows.column_names else None
        spans = self.clock.spans_of(table, ids) if self.clock else None
        facts = Facts(target, weights * self.units[0], evidence, groups, spans, ids)
        values = {column.name: values_of(column, table) for column in self.columns}
        parts: dict[str, Any] = {_part(name): own for name, own in values.items()}
        parts[CODES] = self.grid.coded(Table(self.columns, values, table.rows), ALONE)
        return {name: pickle.dumps(one, 5) for name, one in (parts | {FACTS: facts}).items()}


class EngineRows(AllRows):
    def __init__(
        self, engine: Engine, grid: Grid, ids: NDArray[np.int64], groups: NDArray[np.int64] | None
    ) -> None:
        """`ids` and `groups` are those of the sample's rows."""
        self.engine, self.grid, self._ids, self._groups = engine, grid, ids, groups

    def summed(self, questions: Sequence[Question], loss: Loss | None = None) -> list[Any]:
        asked = _Noting(stream := io.BytesIO())
        asked.dump((questions, loss))
        answer = _Answer(self.grid, stream.getvalue())
        return list(self.engine.summed([*asked.parts, CODES, FACTS], answer))

    def ids(self, rows: NDArray[np.intp]) -> NDArray[np.int64]:
        return self._ids[rows]

    def groups(self, rows: NDArray[np.intp]) -> NDArray[np.int64] | None:
        return None if self._groups is None else self._groups[rows]


def stored(
    drawn: Fetched,
    examples: Examples,
    whole: Table,
    keep: Collection[str],
    time: str | None,
    groups: str | None,
) -> Examples:
    """The sample's `examples`, with all the rows behind them. `groups` is SQL.

    Passes may ask about the columns to `keep`, whether or not a search may use them.
    """
    source, table, target = drawn.source, examples.table, examples.target
    named = {one.name: one for one in drawn.table.columns}
    roles = {role: named[name] for role, name in source.roles.items() if role != "groups"}
    _, given = outcomes_of(drawn.table, source.roles, target)
    weights = examples.weights / drawn.stands_for
    # As `evidence_of` would have it, on all the rows.
    costly = given * target.costs[target.strata]
    raised = costly * drawn.stands_for
    deviations = raised * surprises(target, raised, costly / raised.sum())
    units = float(weights.max() / given.max()), float(deviations.sum() / (deviations @ costly))
    clock = None if examples.times is None else _clock(examples, whole, time, drawn.ids)
    grid = Grid(table, table)
    kept = {one.name: one for one in whole.columns if one.name in keep}
    kept |= {one.name: one for one in table.columns}
    coder = Coder(grid, tuple(kept.values()), roles, target.take(np.arange(0)), units, clock)
    names = [one.name for one in (*coder.inputs, *roles.values())]
    cells = [f"{source.cell(name)} AS a{place}" for place, name in enumerate(names)]
    cells += ["id", *[f"{groups} AS own_group"] * bool(groups)]
    size = min(BLOCK_ROWS, max(BLOCK_CELLS // len(cells), 4096))
    source.engine.store(f"SELECT {', '.join(cells)} FROM {source.rows}", coder, drawn.rows, size)

    faults, evidence, sums = source.engine.summed([FACTS], _totals)
    if faults:
        raise InputError(min(faults))
    rows = EngineRows(source.engine, grid, drawn.ids, drawn.of_rows(groups) if groups else None)
    rows.count, rows.weight, rows.evidence = drawn.rows, float(sums[:, 0].sum()), evidence
    shares = sums[:, 0] / np.bincount(target.strata, examples.weights, len(sums)).clip(1e-300)
    elsewhere = Elsewhere(rows, drawn.voters, bool(np.ptp(given)), {})
    weights = examples.weights * shares[target.strata]
    return examples._replace(target=target.restated(sums), weights=weights, elsewhere=elsewhere)


def _clock(examples: Examples, whole: Table, time: str | None, ids: NDArray[np.int64]) -> Clock:
    times, columns = examples.times, [one for one in whole.columns if one.name == time]
    assert times is not None
    if time and times.max() > codes_of(whole.values[time]).max():
        columns += [one for one in whole.columns if words_of(one.name) == "month"][:1]
    moments, first = np.unique(Clock(tuple(columns)).moments_of(whole, ids), return_index=True)
    spans = np.array([blocks_of(times), *Calendar.of(examples.weights, times)[1:]], np.uint8)
    return Clock(tuple(columns), moments, spans[:, first])


def _totals(parts: Parts) -> tuple[Counter[str], float, Any]:
    """Any fault; the sum of the evidence; and for each stratum, its weight and its statistics."""
    if isinstance(facts := pickle.loads(parts[FACTS]), str):
        return Counter([facts]), 0.0, 0
    target, weights = facts[:2]
    summed = weights, *target.statistics(weights)
    sums = np.transpose([np.bincount(target.strata, one, len(target.costs)) for one in summed])
    return Counter(), float(facts.evidence.sum(dtype=float)), sums


@dataclass(frozen=True)
class _Answer:
    grid: Grid
    asked: bytes

    def __call__(self, parts: Parts) -> list[Any]:
        values = cache(lambda name: pickle.loads(parts[_part(name)]))
        block = Block(self.grid, pickle.loads(parts[CODES]), values, pickle.loads(parts[FACTS]))
        questions, loss = pickle.loads(self.asked)
        block.aim(loss)
        return [question(block) for question in questions]


class _Noting(pickle.Pickler):
    """It notes the columns that a pass speaks of, since the engine need read no others."""

    def __init__(self, stream: io.BytesIO) -> None:
        super().__init__(stream)
        self.parts: set[str] = set()

    def reducer_override(self, one: Any) -> Any:
        if isinstance(one, Column):
            self.parts.add(_part(one.name))
        return NotImplemented


def _part(name: str) -> str:
    return f"column {name}"
