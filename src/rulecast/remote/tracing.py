"""How an engine's rows depend on each other.

A thin sample shows the time of its rows, but seldom two rows of one group. So the usual checks also
run on *probes*: the table's first rows, and rows drawn by a hash of their values, which come with
all their twins. The engine then names and counts the groups of the whole table.
"""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from rulecast.dependence import finding
from rulecast.dependence.copies import HUGE
from rulecast.dependence.finding import Findings, Wishes, examine
from rulecast.dependence.joins import joined_columns
from rulecast.dependence.keys import may_be_key, repeating_keys
from rulecast.errors import InputError
from rulecast.remote.drawing import Fetched
from rulecast.remote.storing import outcomes_of, stored
from rulecast.search.sample import Examples
from rulecast.table.arithmetic import sources_of, with_derived
from rulecast.table.codes import codes_of, numbered
from rulecast.table.frames import as_table
from rulecast.table.schema import Column, Table
from rulecast.table.target import groups_of


def on_engine(
    drawn: Fetched,
    examples: Examples,
    whole: Table,
    identifiers: Collection[str],
    wishes: Wishes,
    missing: Any,
) -> Findings:
    """As `examine`, on a sample. Its examples then have all the rows behind them."""
    found, groups = Tracer(drawn, whole, identifiers, missing).traced(examples, wishes)
    time = found.dependence.time_column
    return found._replace(examples=stored(drawn, found.examples, whole, wishes.keep, time, groups))


class Tracer:
    def __init__(self, drawn: Fetched, whole: Table, identifiers: Collection[str], missing: Any):
        """`whole` and the `identifiers` are as in `examine`."""
        self.drawn, self.source, self.whole = drawn, drawn.source, whole
        self.identifiers, self.missing = identifiers, missing
        self.key = self.source.roles.get("groups")

    def traced(self, examples: Examples, wishes: Wishes) -> tuple[Findings, str | None]:
        """The findings, with the counts of the whole table; and the SQL for each row's group."""
        found = examine(examples, self.whole, self.identifiers, wishes._replace(groups=False))
        if wishes.groups is False:
            return found, None
        if wishes.groups is None:
            self.key = self._key(examples, wishes)
            found = finding.without(found, [self.key]) if self.key else found
        timeless = wishes.time is None and not found.dependence.in_time
        head = self._examined(found, self.drawn.head, wishes, None if timeless else False)
        if head.dependence.in_time:
            found = self._in_time(found, head, wishes)
        time = found.dependence.time_column
        probe = self._examined(found, self._twins(found), wishes, time or False)
        groups = copies = None
        if self.key:
            cell = self.source.cell(self.key)
            groups = f"CASE WHEN {cell} IS NULL THEN id ELSE {self.source.engine.hash([cell])} END"
            count = self._count(groups)
            if wishes.groups is None:
                found.notes[self.key] = finding.key_sentence(self.key, count)
            found = self._grouped(found, groups, count, self.key)
        else:
            found, groups = self._with_join(found, probe, head)
        if not probe.dependence.copies:  # It misses a few rows that were copied many times.
            probe = self._examined(found, self.drawn.table, wishes, time or False)
        if probe.dependence.copies:
            found, copies = self._with_copies(found, probe)
        return found, groups if found.dependence.groups else copies

    def _key(self, examples: Examples, wishes: Wishes) -> str | None:
        """Of the IDs that repeat, the one whose rows' outcomes are most alike."""
        alike: dict[str, float] = {}
        for column in self.whole.columns:
            name, free = column.name, column.name not in (*wishes.keep, wishes.time)
            alone = [one.name for one in examples.table.columns] == [name]
            if alone or not free or column.formula or not may_be_key(column, self.identifiers):
                continue
            cell = self.source.cell(name)
            probe = self.source.probe([self.source.engine.hash([cell])], f"{cell} IS NOT NULL")
            # The sample shows a few large groups, and the probe many small ones.
            for table in (self.drawn.table, probe)[: 1 + bool(probe.rows)]:
                own = [one for one in table.columns if one.name == name]
                for _, groups in repeating_keys(table, own, self.identifiers):
                    target, weights = outcomes_of(table, self.source.roles, examples.target)
                    apart = (weights * weights) @ target.deviations(weights) + 1e-30
                    share = float(target.scatter(weights, groups) / apart)
                    alike[name] = max(share, alike.get(name, 0))
        return max(alike, key=alike.__getitem__, default=None)

    def _examined(self, found: Findings, probe: Table, wishes: Wishes, time: Any) -> Findings:
        """A probe is typed on its own, since it has categories that the sample lacks."""
        examples, names = found.examples, {one.name for one in self.whole.columns}
        target, weights = outcomes_of(probe, self.source.roles, examples.target)
        groups = groups_of(probe, self.key) if self.key else None
        table = replace(probe, columns=tuple(one for one in probe.columns if one.name in names))
        derived = [one for one in self.whole.columns if one.formula]
        table = with_derived(as_table(table, missing=self.missing), derived)
        own = {one.name: one for one in table.columns}
        usable = replace(table, columns=tuple(own[one.name] for one in examples.table.columns))
        part = Examples(usable, target, weights, None, examples.directions)
        # IDs were settled on the whole table, so that none is looked for here.
        keep = [*wishes.keep, *(one.name for one in table.columns if may_be_key(one, ()))]
        return examine(part, table, (), Wishes(groups, None, time, keep))

    def _in_time(self, found: Findings, head: Findings, wishes: Wishes) -> Findings:
        """Only neighbouring rows show a series, or a time that rises within each group."""
        if (name := head.dependence.time_column) is None:
            found.notes[" series"] = head.notes[" series"]
            examples = found.examples._replace(times=np.arange(found.examples.table.rows))
            return Findings(examples, replace(found.dependence, in_time=True), found.notes)
        if not self.key:
            return found
        timed = examine(found.examples, self.whole, (), wishes._replace(groups=False, time=name))
        examples = timed.examples._replace(open_ended=None)
        return Findings(examples, timed.dependence, timed.notes | {name: head.notes[name]})

    def _twins(self, found: Findings) -> Table:
        """Rows that hold some values of the finest columns. The others are left to show their
        neighbours, as in `copies`.
        """
        table = found.examples.table
        columns = [one for one in table.columns if not one.formula]
        spaced = slice(None, None, 1 + table.rows // 1000)
        columns.sort(key=lambda one: -codes_of(table.values[one.name].take(spaced)).max())
        finest = columns[: min((len(columns) + 1) // 2, 16)]
        return self.source.probe([self._hash([one]) for one in finest])

    def _with_join(self, found: Findings, *probes: Findings) -> tuple[Findings, str | None]:
        for probe in probes:
            if probe.dependence.groups:
                table, joined = probe.examples.table, " join" in probe.notes
                shared = (joined and joined_columns(table)) or table.columns
                time = () if joined else self._time(found)
                # Where a record's rows all share its outcome, one that differs is of another.
                own = np.unique([probe.examples.groups, probe.examples.target.keys()], axis=1)
                also = [self.source.roles["y"]] * (own.shape[1] == probe.dependence.groups)
                groups, count = self._sets([*shared, *time], also)
                names = [one.name for one in shared] if joined else None
                found.notes[" join"] = finding.join_sentence(count, names)
                return self._grouped(found, groups, count, None), groups
        return found, None

    def _with_copies(self, found: Findings, probe: Findings) -> tuple[Findings, str]:
        examples, roles, rows = found.examples, self.source.roles, self.drawn.rows
        also = [roles["y"], roles.get("gain"), self.key]
        copies, count = self._sets([*examples.table.columns, *self._time(found)], also)
        probed = probe.examples.table.rows
        if rows / count > 2 * probed / (probed - probe.dependence.copies):
            raise InputError(
                "the table seems to hold each of its rows several times, among rows that are equal"
                " by chance. Drop the repeats, or pass groups=False to take all as independent"
            )
        codes = numbered(self.drawn.of_rows(copies))
        groups = codes if examples.groups is None else examples.groups
        found.notes[" copies"] = finding.copies_sentence(rows - count)
        dependence = replace(found.dependence, copies=rows - count)
        examples = examples._replace(groups=groups, copies=codes)
        return Findings(examples, dependence, found.notes), copies

    def _time(self, found: Findings) -> list[Column]:
        return [one for one in self.whole.columns if one.name == found.dependence.time_column]

    def _hash(self, columns: Iterable[Column], also: Sequence[str | None] = ()) -> str:
        names = [*(one.name for column in columns for one in sources_of(column)), *also]
        return self.source.engine.hash([self.source.cell(name) for name in names if name])

    def _sets(self, columns: list[Column], also: Sequence[str | None] = ()) -> tuple[str, int]:
        """The SQL that is equal where these columns are, and the number of its values."""
        equal, rows = self._hash(columns, also), self.drawn.rows
        count = self._count(equal)
        huge = max(HUGE * rows // count, rows // 100)  # A default record is no group.
        grouped = f"(SELECT {equal} AS own FROM {self.source.rows}) GROUP BY own"
        sets, sizes = self.source.ask(
            f"SELECT own, count(*) FROM {grouped} HAVING count(*) > {huge}"
        )
        if len(sets):
            equal = f"CASE WHEN {equal} IN ({', '.join(map(str, sets))}) THEN id ELSE {equal} END"
        return equal, count + int(sizes.sum()) - len(sets)

    def _count(self, groups: str) -> int:
        return int(self.source.figures(f"count(DISTINCT {groups})")[0])

    def _grouped(self, found: Findings, groups: str, count: int, name: str | None) -> Findings:
        if count == self.drawn.rows:
            return found
        examples = found.examples._replace(groups=numbered(self.drawn.of_rows(groups)))
        dependence = replace(found.dependence, groups=count, groups_column=name)
        return Findings(examples, dependence, found.notes)
