"""All that a fit finds out about its rows, and the sentences that tell the user."""

from collections.abc import Collection
from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np

from rulecast.dependence.copies import find_twins
from rulecast.dependence.dates import find_time, given_times, left_behind, may_move
from rulecast.dependence.joins import joined_columns
from rulecast.dependence.keys import repeating_keys
from rulecast.dependence.series import is_series
from rulecast.errors import InputError
from rulecast.rules.dependence import Dependence
from rulecast.search.sample import Examples, likeness
from rulecast.table.codes import Codes, numbered
from rulecast.table.schema import Column, Table
from rulecast.table.words import some_of

NO_GROUPS = "To take the rows as independent, pass groups=False (--no-groups)."
NO_TIME = "pass time=False (--no-time)"
FORWARD = "rules were checked on later rows, and the forecasts are for the next period"
ALIKE = 0.1  # Twins that raise the variance of a mean by a smaller share change nothing.
JOINED = 0.75  # Those that differ in some columns may be trials of one design, and must add more.


class Wishes(NamedTuple):
    """What the user said of the rows. None leaves it to the fit, and False says there is none."""

    groups: Codes | Literal[False] | None
    groups_column: str | None
    time: str | Literal[False] | None
    keep: Collection[str]  # Columns that stay features, whatever they look like.


class Findings(NamedTuple):
    examples: Examples  # Less the columns that only say how its rows depend on each other.
    dependence: Dependence
    notes: dict[str, str]  # By the column that each speaks of, or else by its subject.


def examine(
    examples: Examples, whole: Table, identifiers: Collection[str], wishes: Wishes
) -> Findings:
    """`whole` also holds the columns that rules may not use, such as the `identifiers`."""
    found = Findings(examples, Dependence(), {})
    usable = examples.table.columns  # A user who gives one column wants rules on it.
    keep = {*wishes.keep, *(one.name for one in usable if len(usable) == 1)}
    free = [one for one in whole.columns if one.name not in keep]
    if isinstance(wishes.groups, np.ndarray):
        found = _grouped(found, wishes.groups, wishes.groups_column)
    elif wishes.groups is None:
        found = _with_key(
            found, whole, [one for one in free if one.name != wishes.time], identifiers
        )
    if wishes.time is not False:
        found = _with_time(
            found, whole, [one for one in free if one.name not in found.notes], wishes
        )
    if wishes.groups is not False:
        found = _with_twins(found)
    if wishes.groups is None and not found.dependence.groups:
        found = _with_join(found, keep)
    if wishes.time is not False and found.examples.times is None:
        found = _with_open_dates(found, keep)
        if wishes.groups is not False:
            found = _with_series(found)
    return found


def key_sentence(name: str, groups: int) -> str:
    return (
        f"Column {name!r} looks like an ID that repeats: no rule uses it, and each of its"
        f" {groups:,} groups was held out whole. {NO_GROUPS}"
    )


def copies_sentence(copies: int) -> str:
    return (
        f"{copies:,} rows are copies of others: each was held out with its original, and adds no"
        f" evidence. {NO_GROUPS}"
    )


def join_sentence(groups: int, shared: list[str] | None) -> str:
    return (
        f"The rows fall into {groups:,} groups that are equal in"
        f" {some_of(shared) if shared else 'every column'}, as after a join, and each was held out"
        f" whole. {NO_GROUPS}"
    )


def _grouped(found: Findings, groups: Codes, name: str | None = None) -> Findings:
    count = int(np.count_nonzero(np.bincount(groups)))
    if count == len(groups):
        return found
    dependence = replace(found.dependence, groups=count, groups_column=name)
    return Findings(found.examples._replace(groups=groups), dependence, found.notes)


def without(found: Findings, names: Collection[str]) -> Findings:
    table = found.examples.table
    kept = [place for place, one in enumerate(table.columns) if one.name not in names]
    if not kept:
        raise InputError(" ".join(["no column is left to make rules from.", *found.notes.values()]))
    table = replace(table, columns=tuple(table.columns[place] for place in kept))
    directions = found.examples.directions.take(kept, axis=1)
    return found._replace(examples=found.examples._replace(table=table, directions=directions))


def _with_key(
    found: Findings, whole: Table, columns: list[Column], identifiers: Collection[str]
) -> Findings:
    """Of several IDs, the one whose rows' outcomes are most alike."""
    target, weights = found.examples.target, found.examples.weights
    if not (keys := list(repeating_keys(whole, columns, identifiers))):
        return found
    name, groups = max(keys, key=lambda key: target.scatter(weights, key[1]))
    found.notes[name] = key_sentence(name, groups.max() + 1)
    return without(_grouped(found, groups, name), [name])


def _with_time(found: Findings, whole: Table, columns: list[Column], wishes: Wishes) -> Findings:
    if wishes.time is not None:
        column = next(one for one in whole.columns if one.name == wishes.time)
        times = given_times(whole, column)
        sentence = f"Column {column.name!r} orders the rows: {FORWARD}."
    elif guess := find_time(whole, columns, found.examples.groups):
        column, times = guess
        sentence = (
            f"Column {column.name!r} looks like the time of each row: no rule uses it, {FORWARD}."
            f" To use it as a feature, {NO_TIME}."
        )
    else:
        return found
    table, name = found.examples.table, column.name
    others = [one for one in table.columns if one.name not in (name, *wishes.keep)]
    found.notes[name] = sentence
    if passing := left_behind(table, others, times):
        found.notes[passing[0]] = (
            f"No rule uses {some_of(passing)}, whose values later rows leave behind. To use such a"
            " column, name it in keep (--keep)."
        )
    dependence = replace(found.dependence, in_time=True, time_column=name)
    found = Findings(found.examples._replace(times=times), dependence, found.notes)
    return without(found, [name, *passing])


def _with_twins(found: Findings) -> Findings:
    """Rows of two groups, or of two times, are no twins."""
    examples = found.examples
    table, target, outcomes = examples.table, examples.target, examples.target.keys()
    apart = [one for one in (examples.groups, examples.times) if one is not None]
    if (twins := find_twins(table, apart, outcomes, target.strata)) is None:
        return found
    count = int(twins.groups.max()) + 1
    if twins.copies:
        found.notes[" copies"] = copies_sentence(table.rows - count)
        groups = twins.groups if examples.groups is None else examples.groups
        examples = examples._replace(groups=groups, copies=twins.groups)
        return Findings(examples, replace(found.dependence, copies=table.rows - count), found.notes)
    added, mates = _added_variance(examples, twins.groups), table.rows / count - 1
    if examples.groups is not None or added < ALIKE * max(mates, 1):
        return found
    found.notes[" twins"] = join_sentence(count, None)
    return _grouped(found, twins.groups)


def _with_join(found: Findings, keep: Collection[str]) -> Findings:
    """Rows that repeat one record, such as a customer's, beside a time or a few columns more."""
    examples = found.examples
    table, target = examples.table, examples.target
    joined = joined_columns(table)
    shared = joined or table.columns  # Copies may differ in their time alone.
    if len(shared) == len(table.columns) and examples.times is None:
        return found
    if any(one.name in keep for one in shared):  # Then new rows bring the same records again.
        return found
    twins = find_twins(replace(table, columns=shared), [], target.keys(), target.strata)
    if twins is None or not (joined or twins.copies):
        return found
    originals = examples.originals()  # Copies stay in one group, and must not pass for a likeness.
    groups = numbered(twins.groups[originals])
    if _added_variance(examples.take(originals), groups) < JOINED:
        return found
    groups = groups if examples.copies is None else groups[examples.copies]
    found.notes[" join"] = join_sentence(groups.max() + 1, [one.name for one in shared])
    return _grouped(found, groups)


def _added_variance(examples: Examples, groups: Codes) -> float:
    """The share by which these groups raise the variance of a mean."""
    mates = len(groups) / (groups.max() + 1) - 1
    return float(likeness(examples.target, examples.weights, groups) * mates)


def _with_series(found: Findings) -> Findings:
    examples = found.examples
    if not is_series(examples.table, examples.target.keys(), examples.groups):
        return found
    found.notes[" series"] = (
        f"Neighbouring rows are alike, so their order was taken as time: {FORWARD}. If it is not"
        f" time, {NO_TIME}."
    )
    times = np.arange(examples.table.rows)
    if examples.copies is not None:  # A copy is as old as its original.
        times = numbered(examples.originals())[examples.copies]
    dependence = replace(found.dependence, in_time=True)
    return Findings(examples._replace(times=times), dependence, found.notes)


def _with_open_dates(found: Findings, keep: Collection[str]) -> Findings:
    table = found.examples.table
    moving = [one.name not in keep and may_move(table, one) for one in table.columns]
    if not any(moving):
        return found
    return found._replace(examples=found.examples._replace(open_ended=np.array(moving)))
