"""What changes if a new model takes the place of an old one?"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rulecast.applying.new_rows import describe_unseen
from rulecast.applying.sources import MANY_RULES, FileSource, is_path, is_spark, quoted
from rulecast.applying.spark import SparkSource
from rulecast.comparing import paired
from rulecast.comparing.contenders import (
    contender,
    flagged_by_informed,
    flags_of,
    outcomes,
    sought_class,
)
from rulecast.comparing.findings import Comparison, Rows, RuleCatch
from rulecast.comparing.likeness import Likeness
from rulecast.comparing.retiring import switchboard
from rulecast.comparing.tallies import SIDES, Both, JointTally, held, in_memory
from rulecast.counting.grouping import HELD_FLAGS
from rulecast.errors import InputError
from rulecast.parse.reader import mention_test
from rulecast.rules.captions import formulas
from rulecast.rules.conditions import Mask
from rulecast.rules.model import ClassModel
from rulecast.sql.dialects import constant
from rulecast.sql.names import Names
from rulecast.table.files import read_table
from rulecast.table.frames import frame_of, require_same_order
from rulecast.table.io.exporting import export
from rulecast.table.io.open_table import open_table
from rulecast.table.novelty import novelty_notes, unseen_counts
from rulecast.table.reading import Reading
from rulecast.table.schema import Label
from rulecast.writing import PathLike, check_output

HELD_CELLS = 20_000_000  # To check rules by. Past this, a file's columns are read one at a time.


def compare(
    old: Any,
    new: Any,
    X: Any,
    y: Any = None,
    *,
    label: Label | None = None,
    gain: Any = None,
    groups: Any = None,
    output: PathLike | None = None,
    dialect: str = "duckdb",
    reading: Reading | None = None,
) -> Comparison:
    """Show who a new model swaps in and out, what that changes, and which rules can be retired.

    Parameters
    ----------
    old, new : estimator, Model, Rules, path or str
        Each a fitted model, a model file, or rules as `read_rules` takes them.
    X : table, path or Spark DataFrame
        Rows that played no part in making either model.
    y : str or array-like, optional
        The labels, as in `audit`. Without any, only the flags are compared.
    label : class, optional
        The class that the models should flag. By default the one that they were fitted to flag, or
        else the rarest.
    gain : str or array-like, optional
        The money that flagging each row wins or loses, given as `y` is. By default, the column
        that a model was fitted to as its gain, if `X` has it.
    groups : str or array-like or False, optional
        Rows that may be alike, such as a customer's, given as `y` is. By default the intervals
        allow for the groups, copies or time that either model knows of. False is for none.
    output : path, optional
        If `X` is a file: where to write the swapped rows, with a column `swap`, "in" or "out".
    dialect : str, default="duckdb"
        The dialect of rules in SQL.
    reading : Reading, optional
        How to read a file.

    Returns
    -------
    Comparison
        It prints as tables. `flagged`, `precision`, `recall` and `gain` each hold a `difference`
        and its 90% `interval`.

    Examples
    --------
    >>> import rulecast as rc
    >>> X = {"age": [20, 30, 40, 50], "debt": [9, 1, 8, 2]}
    >>> found = rc.compare("age < 35", "debt > 5", X, [1, 0, 1, 0], label=1)
    >>> found.swaps.tolist(), found.recall.difference
    ([0, -1, 1, 0], 0.5)
    """
    if output is not None and not is_path(X):
        raise InputError("output is for a file's rows; for a table in memory, see `swaps`")
    check_output(output, *(one for one in (X, old, new) if is_path(one)))
    if not is_path(X) and not is_spark(X):
        X = frame_of(X)
        require_same_order(X, y=y, gain=gain, groups=groups)

    def table(rules: Any) -> Any:
        if not is_path(X):
            return None if is_spark(X) else X
        mentions = mention_test(rules)
        return read_table(
            X, reading=reading, unused=lambda name: not mentions(name), held_cells=HELD_CELLS
        )

    models = [contender(one, table, label, dialect) for one in (old, new)]
    if label is None and len(named := set(flagged_by_informed(models))) == 1:
        for side, given in enumerate((old, new)):
            if isinstance(models[side].classes[0], bool):  # As are those of rules that name none.
                models[side] = contender(given, table, min(named), dialect)

    def per_row(names: Sequence[str] | None) -> list[Any]:
        """The labels, the gain and the likeness: as given, or else what a model knows."""
        known = zip(*((model.target, model.gain_column) for model in models[::-1]), strict=True)
        found = (next((name for name in own if name in (names or ())), None) for own in known)
        pairs = zip((y, gain), found, strict=True)
        alike = Likeness.of(models, groups, names or ())
        return [*(own if given is None else given for given, own in pairs), alike]

    if is_spark(X):
        given = per_row(X.columns)
        return _compared(models, Both(models, SparkSource(X), *given).tallies(), label, given[-1])
    if not is_path(X):
        tallies = in_memory(models, X, *(given := per_row(X.names)))
        found = _compared(models, tallies, label, given[-1])
        before, after = _Groups(models, tallies[0], found.label).flags
        return replace(found, swaps=after.astype(np.int8) - before)
    with open_table(X, reading, keep_empty_rows=False) as file:
        labels, gains, alike = per_row(file.names)
        source, rules = FileSource(file), sum(len(model.rules) for model in models)
        if output is None and rules > MANY_RULES and 0 < file.count() * rules <= HELD_FLAGS:
            found = _compared(models, held(models, source, labels, gains, alike), label, alike)
        else:
            both = Both(models, source, labels, gains, alike, whole=output is not None)
            found = _compared(models, both.tallies(), label, alike)
            if output is not None:
                export(file.connection, _swapped_rows(both, found), output)
    return replace(found, notes=(*file.declared.notes, *found.notes))


def _swapped_rows(both: Both, found: Comparison) -> Any:
    old, new = (
        " OR ".join(
            ["false", *(f"{side} = {constant(one, 'duckdb').sql('duckdb')}" for one in own)]
        )
        for side, own in zip(SIDES, found.flags, strict=True)
    )
    swap = quoted(Names(both.models[0], both.source.names).new("swap"), "duckdb")
    kept = [f"c{at} AS {quoted(name, 'duckdb')}" for at, name in enumerate(both.source.names)]
    rows = both.frame.filter(f"({old}) <> ({new})")
    return both.source.select(rows, [*kept, f"IF({new}, 'in', 'out') AS {swap}"])


class _Groups:
    """A tally, once it is known what a flag and a hit are."""

    def __init__(
        self, models: Sequence[ClassModel], tally: JointTally, sought: Label | None
    ) -> None:
        self.rows, self.outcomes = tally.rows, outcomes(tally.labels, sought, len(tally.rows))
        self.codes = [list(map(model.classes.index, flags_of(model, sought))) for model in models]
        self.flags: list[Mask] = list(map(np.isin, tally.predicted, self.codes))
        self.gains = tally.gains
        if self.gains is not None and np.isinf(self.gains).any():
            raise InputError("the gain must hold finite numbers, within ±1e150")

    def counted(self, groups: Any) -> Rows:
        rows, own = self.rows[groups], self.outcomes[groups]
        gain = None if self.gains is None else float(np.nansum(self.gains[0, groups]))
        return Rows(int(rows.sum()), int(rows[own >= 0].sum()), int(rows[own > 0].sum()), gain)

    def cells(self, weights: NDArray[Any]) -> paired.Numbers:
        """The totals by the old flag and the new one."""
        old, new = self.flags
        return np.bincount(2 * old + new, weights, 4).astype(np.float64).reshape(2, 2)

    def differences(self, inflation: Callable[..., float]) -> dict[str, Any]:
        """Each from as many independent rows as its own are worth."""
        (old, new), rows = self.flags, self.rows
        swap, hit, miss = new.astype(float) - old, self.outcomes == 1, self.outcomes == 0

        def shrunk(pull: NDArray[Any], among: NDArray[Any], *parts: Mask) -> list[paired.Numbers]:
            """`pull` is what each row `among` those that count adds to the difference."""
            times = inflation(among, among * pull, among * pull**2)
            return [self.cells(rows * part) / times for part in parts]

        def on_precision(flags: Mask) -> NDArray[Any]:
            flagged = max(rows @ (flags & (hit | miss)), 1)
            return np.asarray(flags * (hit - rows @ (flags & hit) / flagged) / flagged)

        pull = on_precision(new) - on_precision(old)
        return {
            "flagged": paired.share_flagged(*shrunk(swap, rows, rows > 0)),
            "precision": paired.precision(*shrunk(pull, rows * (hit | miss), hit, miss)),
            "recall": paired.share_flagged(*shrunk(swap, rows * hit, hit)),
            "gain": None if self.gains is None else self._gain(self.gains, swap, inflation),
        }

    def _gain(self, gains: Any, swap: Any, inflation: Callable[..., float]) -> Any:
        signs = [np.sign(gains[0]) == sign for sign in (-1, 0, 1)]
        rows, sums, squares = (
            np.stack([self.cells(np.where(own, values, 0)) for own in signs], axis=2)
            for values in (self.rows, *gains)
        )
        swapped = np.nan_to_num(gains) * [swap, swap**2]
        times = inflation(self.rows * ~np.isnan(gains[0]), *swapped)
        return paired.total_gain(rows, sums, squares, times)


def _compared(
    models: Sequence[ClassModel],
    tallies: Sequence[JointTally],
    label: Label | None,
    alike: Likeness,
) -> Comparison:
    if not tallies[0].rows.any():
        raise InputError("the table has no rows")
    sought = sought_class(models, label, tallies[0].labels, tallies[0].rows)
    sides = [_Groups(models, tally, sought) for tally in tallies]
    groups = sides[0]
    (old, new), total = groups.flags, groups.counted(slice(None))
    return Comparison(
        label=sought,
        flags=tuple(flags_of(model, sought) for model in models),
        total=total,
        both=groups.counted(old & new),
        swapped_in=groups.counted(~old & new),
        swapped_out=groups.counted(old & ~new),
        neither=groups.counted(~old & ~new),
        **sides[2].differences(partial(alike.inflation, tallies[2].clusters)),
        old_rules=_catches(models, 0, sides[0], tallies[0].covers),
        new_rules=_catches(models, 1, sides[1], tallies[1].covers),
        notes=(*_notes(models, tallies[:2], total), *alike.notes()),
    )


def _catches(
    models: Sequence[ClassModel], side: int, groups: _Groups, covers: Mask | None
) -> tuple[RuleCatch, ...]:
    if covers is None:
        return ()
    model, own, other = models[side], groups.flags[side], groups.flags[1 - side]
    board, catches = switchboard(model, covers, groups.codes[side]), []
    others = _identities(models[1 - side], groups.codes[1 - side])
    twins = {one: number for number, one in reversed(list(enumerate(others, 1)))}
    for at, identity in enumerate(_identities(model, groups.codes[side])):
        covered, flags = board.without(at)
        parts = (own[covered] & ~flags, ~own[covered] & flags, own[covered] & ~other[covered])
        unique, cleared, swapped = (groups.counted(covered[part]) for part in parts)
        twin = twins.get(identity)
        rows = int(groups.rows[covered].sum())
        catches.append(
            RuleCatch(at + 1, model.rules[at], rows, unique, cleared, swapped, False, twin)
        )
    # A row without a label may be a hit: a declined loan never gets one.
    valued = (
        groups.outcomes != 0
        if groups.gains is None
        else (groups.outcomes != 0) | (groups.gains[0] > 0)
    )
    # An old rule is judged beside the new model, unless it lives on there. The new stands alone.
    beside = other & (side == 0)
    tried = [one for one in catches if side or not one.twin]
    tried.sort(key=lambda one: (one.unique.hits, one.covered, -one.number))
    order = [one.number - 1 for one in tried]
    gone = set(board.retired(order, own & valued & ~beside, own | beside))
    return tuple(replace(one, retire=at in gone) for at, one in enumerate(catches))


def _identities(model: ClassModel, flagged: Sequence[int]) -> list[object]:
    return [
        (frozenset([*map(str, rule.conditions), *formulas([rule])]), code in flagged)
        for rule, code in zip(model.rules, model.rule_codes, strict=True)
    ]


def _notes(
    models: Sequence[ClassModel], tallies: Sequence[JointTally], total: Rows
) -> tuple[str, ...]:
    notes = []
    for side, model, tally in zip(("old", "new"), models, tallies, strict=True):
        notes += describe_unseen(unseen_counts(tally.novelties))
        notes += novelty_notes(tally.novelties, total.rows)
        notes += () if model.rows else model.notes  # What was said of a rule book as it was read.
        if model.path and model.rows == total.rows:
            notes.append(
                f"The {side} model was fitted on just as many rows. If these are they, it looks"
                " better here than it will on new ones."
            )
        if tally.covers is None:
            notes.append(
                f"The {side} model's rules hold in too many combinations to be judged one by one:"
                " for that, compare on fewer rows."
            )
    if 0 < total.labelled < total.rows:
        notes.append("Hits, precision and recall rest on the rows that have a label.")
    return tuple(dict.fromkeys(notes))
