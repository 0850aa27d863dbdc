"""The sample that an engine draws: by lot, with rare classes whole, and with some witnesses.

A *witness* is a row that shows what the lot might miss: an end of a column's range, a rare category
or a stray outcome. With those, the sample's columns are typed as the whole table's would be.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rulecast.dependence.names import PERSON, names_a_code, words_of
from rulecast.errors import InputError
from rulecast.remote.engine import Engine
from rulecast.search.sample import chances_of, sample_size
from rulecast.search.target import Floats
from rulecast.table.schema import Table
from rulecast.table.target import MAX_CLASSES, encode_numbers, labels_of, task_of, weights_of
from rulecast.table.words import no_such_column
from rulecast.targets.numbers import STRAYS

SAMPLES = 2  # A set is drafted on one sample and judged on another.
PROBE_ROWS = 20_000
VOTERS = 0.2  # The share of the sample that is drawn with no regard to its class.
MOST_WORDS = 50_000  # Of a column whose every category has a witness.
LOTS = 2**40


@dataclass(frozen=True)
class Origin:
    """The rows that have weight, and the columns that give `y` and its kin, by their roles."""

    engine: Engine
    roles: Mapping[str, str]
    labelled: bool = False  # Whether to pass over the rows that have no outcome.

    def cell(self, name: str) -> str:
        if name not in self.engine.names:
            raise InputError(no_such_column([name], self.engine.names))
        return f"c{self.engine.names.index(name)}"

    @property
    def weight(self) -> str:
        name = self.roles.get("sample_weight")
        return f"TRY_CAST({self.cell(name)} AS DOUBLE)" if name else "1e0"

    @property
    def rows(self) -> str:
        """The SQL that stands after FROM."""
        tests = [f"CAST({self.cell(self.roles['y'])} AS STRING) <> 'NaN'"] * self.labelled
        if "sample_weight" in self.roles:
            tests.append(f"{self.weight} IS DISTINCT FROM 0")
        view = self.engine.view
        return f"(SELECT * FROM {view} WHERE {' AND '.join(tests)})" if tests else view

    def ask(self, query: str) -> list[NDArray[Any]]:
        return [column.to_numpy() for column in self.engine.ask(query).columns]

    def figures(self, *aggregates: str, rows: str = "") -> list[Any]:
        found = self.engine.ask(f"SELECT {', '.join(aggregates)} FROM {rows or self.rows}")
        return [column[0].as_py() for column in found.columns]

    def probe(self, order: Sequence[str] = (), where: str = "true") -> Table:
        """The first rows in some order, as they lie in the table."""
        first = f"ORDER BY {', '.join([*order, 'id'])} LIMIT {PROBE_ROWS}"
        rows = f"SELECT * FROM {self.rows} WHERE {where} {first}"
        return self.engine.table(f"SELECT * FROM ({rows}) ORDER BY id")


@dataclass(frozen=True)
class Fetched:
    source: Origin
    table: Table  # With all of the user's columns.
    where: str  # The SQL that is true of its rows.
    ids: NDArray[np.int64]
    stands_for: Floats  # How many rows each does.
    voters: NDArray[np.intp]  # Those that were drawn with no regard to what they hold.
    head: Table  # The first rows of the whole table.
    rows: int  # How many it has,
    weightless: int  # beside these.

    def of_rows(self, cell: str) -> NDArray[Any]:
        """What some SQL gives for each row of the sample."""
        rows = f"{self.source.rows} WHERE {self.where}"
        return self.source.ask(f"SELECT {cell} FROM {rows} ORDER BY id")[0]


def draw(
    source: Origin, numeric: bool | None, ignored: Collection[Any], seed: int
) -> Fetched | Table:
    """The sample, or the table itself if that is no larger.

    `numeric` says whether the target is a number, if that is known.
    """
    engine, roles = source.engine, source.roles
    (given,) = source.figures("count(*)", rows=engine.view)
    if not given:
        raise InputError("the table has no rows")
    whole = f"SELECT * FROM {source.rows if source.labelled else engine.view} ORDER BY id"
    if given <= (least_size := SAMPLES * sample_size(0)):
        return engine.table(whole)
    target = source.cell(roles["y"])
    if not (rows := source.figures("count(*)")[0] if source.rows != engine.view else given):
        raise InputError("every sample weight is zero")
    head = source.probe()  # A column that no query could take is refused here, by name.
    numeric = _checked(head, roles, numeric)
    words = _words(source)
    unused = {*ignored, *roles.values(), *(one for one in words if PERSON.fullmatch(words_of(one)))}
    categories = [
        count for name, count in words.items() if name not in unused and count < rows / 10
    ]
    # Many categories call for a larger sample, but never for the whole table.
    size = max(min(SAMPLES * sample_size(max(categories, default=0)), rows // 2), least_size)

    stratum, lot = "0" if numeric else engine.hash([target]), engine.hash([f"id + {seed}"])
    strata, counts, means = _strata(source, stratum)
    if len(strata) > MAX_CLASSES:
        raise InputError(
            f"the target has over {MAX_CLASSES:,} distinct values, which is the limit of classes."
            " For a number, use RuleSetRegressor"
        )
    lot, least = f"({lot} & {LOTS - 1})", round(VOTERS * size / rows * LOTS)
    bars = np.maximum(chances_of(counts, size).astype(float) * LOTS, least).astype(np.int64)
    hefts = [_heft(source, mean) for mean in means.tolist()]
    cases = " ".join(map("WHEN {} THEN {} * {}".format, strata, bars, hefts))
    bar = f"CASE {stratum} {cases} END"
    drawn = f"{lot} < {bar}"
    listed = [source.cell(name) for name, count in words.items() if count <= MOST_WORDS]
    witnesses = {*_ends(source), *_unseen(source, listed, drawn)}
    witnesses |= set(_strays(source, target)) if numeric else set()
    where = f"({drawn} OR id IN ({', '.join(map(str, [-1, *witnesses]))}))"
    chosen = f"FROM {source.rows} WHERE {where} ORDER BY id"
    ids, lots, own, odds = source.ask(f"SELECT id, {lot}, {stratum}, {bar} {chosen}")
    sure, own = np.isin(ids, list(witnesses)) | (odds >= LOTS), strata.searchsorted(own)
    left = counts - np.bincount(own, sure, len(counts))
    raised = bars[own] / odds
    by_lot = np.bincount(own, raised * ~sure, len(counts))
    stands_for = np.where(sure, 1, raised * (left / by_lot.clip(1e-9))[own])
    table, voters = engine.table(f"SELECT * {chosen}"), np.flatnonzero(lots < least)
    require_sound(table, roles)
    weightless = (given - rows) * ("sample_weight" in roles)
    return Fetched(source, table, where, ids, stands_for, voters, head, rows, weightless)


def require_sound(table: Table, roles: Mapping[str, str]) -> None:
    """For some rows of a table, of which the usual errors would count and number only these."""
    for role, what in {"y": "target", "sample_weight": "weight", "gain": "gain"}.items():
        if role in roles and table.values[roles[role]].missing is not None:
            raise InputError(
                f"the {what} {roles[role]!r} is missing in some rows: remove those or fill them in"
            )
    if (name := roles.get("sample_weight")) and not weights_of(table, name).all():
        raise InputError(f"the weight {name!r} is text: cast it to a number")


def _checked(head: Table, roles: Mapping[str, str], numeric: bool | None) -> bool:
    """Whether the target is a number."""
    require_sound(head, roles)
    labels = labels_of(head, roles["y"])
    if numeric:
        encode_numbers(labels)
    return task_of(labels) == "number" if numeric is None else numeric


def _words(source: Origin) -> dict[str, int]:
    """About how many values each column has that may be categories."""
    engine = source.engine
    pairs = zip(engine.names, engine.is_text, strict=True)
    names = [name for name, text in pairs if text or names_a_code(name)]
    counts = [f"approx_count_distinct({source.cell(name)})" for name in names]
    return dict(zip(names, source.figures(*counts) if names else (), strict=True))


def _strata(source: Origin, stratum: str) -> list[NDArray[Any]]:
    """Each with its count of rows, and their mean weight."""
    rows = f"(SELECT {stratum} AS stratum, {source.weight} AS weight FROM {source.rows})"
    groups = f"GROUP BY stratum ORDER BY stratum LIMIT {MAX_CLASSES + 1}"
    return source.ask(f"SELECT stratum, count(*), avg(weight) FROM {rows} {groups}")


def _heft(source: Origin, mean: float) -> str:
    """How many times likelier a row is for its weight, as in memory. A bad one is refused later."""
    return f"greatest({source.weight} / {mean:.17e}, 1e0)" if 0 < mean < np.inf else "1e0"


def _ends(source: Origin) -> list[int]:
    """The first row that holds the least value of each column, and the greatest."""
    cells = [f"c{place}" for place, text in enumerate(source.engine.is_text) if not text]
    pairs = [(cell, end) for cell in cells for end in ("min", "max")]
    ends = ", ".join(f"{end}({cell}) AS {end}_{cell}" for cell, end in pairs)
    firsts = [f"min(CASE WHEN {cell} = {end}_{cell} THEN id END)" for cell, end in pairs]
    rows = f"{source.rows} CROSS JOIN (SELECT {ends} FROM {source.rows})"
    return [one for one in source.figures(*firsts, rows=rows) if one is not None] if cells else []


def _unseen(source: Origin, cells: Sequence[str], drawn: str) -> Iterator[int]:
    """The first row of each category that the lot missed."""
    rows = f"(SELECT *, CASE WHEN {drawn} THEN 1 ELSE 0 END AS drawn FROM {source.rows})"
    for start in range(0, len(cells), 32):  # Spark takes no more than 64.
        sets = ", ".join(f"({cell})" for cell in cells[start : start + 32])
        query = f"SELECT min(id) FROM {rows} GROUP BY GROUPING SETS ({sets}) HAVING max(drawn) = 0"
        yield from source.ask(query)[0].tolist()


def _strays(source: Origin, target: str) -> Iterator[int]:
    """The rows by which `Numbers` tells whether the farthest outcomes are strays."""
    for way in ("ASC", "DESC"):
        first = f"ORDER BY TRY_CAST({target} AS DOUBLE) {way} NULLS LAST, id LIMIT {STRAYS + 1}"
        yield from source.ask(f"SELECT id FROM {source.rows} {first}")[0].tolist()
