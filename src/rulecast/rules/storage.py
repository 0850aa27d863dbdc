"""The model file: JSON, format 2. Loading checks every field and runs no code."""

import dataclasses
import math
import operator
import re
from pathlib import Path
from typing import Any

import msgspec

from rulecast.errors import InputError, about_column
from rulecast.rules import records
from rulecast.rules.conditions import Absence, Condition, Equality, Membership, Threshold
from rulecast.rules.inputs import derived_in
from rulecast.rules.migration import from_format_1
from rulecast.rules.model import Model
from rulecast.rules.records import require
from rulecast.rules.rule import AnyRule
from rulecast.table.arithmetic import MAX_OPERANDS, combined, derived_column
from rulecast.table.schema import Column, Formula, Label, Notation, Operand
from rulecast.writing import PathLike, write_text

FORMAT = 2
MAX_BYTES = 256 * 2**20

# These come last, with an item on each line.
_LISTED = ("rules", "risks", "derived", "columns", "notes", "path", "pool", "trade_off")
# Days and microseconds from the year 1 to the year 9999, and integers that NumPy can hold.
_WHOLE_RANGES = {
    "date": range(-719_162, 2_932_897),
    "datetime": range(-719_162 * 86_400_000_000, 2_932_897 * 86_400_000_000),
    "integer": range(-(2**63) - 1, 2**64 + 1),
}


class HoldsNeighbors(InputError):
    """The file is for `rulecast.neighbors` to read."""


class _Version(msgspec.Struct):
    format: int


def save(model: Model, path: PathLike) -> None:
    """Write a model atomically, and only if it would load."""
    write_text(path, dumps(model))


def load(path: PathLike) -> Model:
    """Read a model file. A damaged or newer one is an InputError that names the fault."""
    with Path(path).open("rb") as stream:
        content = stream.read(MAX_BYTES + 1)
    try:
        return loads(content)
    except InputError as error:
        if re.search(rb'"kind"\s*:\s*"neighbors"', content):
            raise HoldsNeighbors(
                f"{path} is a nearest-neighbour model, which has no rules: it is for"
                " `rulecast predict` and `rulecast.neighbors.load`"
            ) from None
        raise InputError(f"cannot load {path}: {error}") from None


def dumps(model: Model) -> str:
    """A model as JSON, with one rule, column or step on each line."""
    known = records.FILES[model.kind].__struct_fields__
    names, listed = (
        [one for one in known if one not in _LISTED],
        [one for one in _LISTED if one in known],
    )
    fields = {"format": FORMAT, "kind": model.kind}
    fields |= {name: getattr(model, name, ()) for name in (*names, *listed) if name != "format"}
    fields["rules"] = [rule_record(rule) for rule in model.rules]
    fields["columns"] = [column_record(column) for column in model.columns]
    pool: dict[AnyRule, int] = {}
    fields["path"] = [
        vars(step) | {"members": [pool.setdefault(rule, len(pool)) for rule in step.members]}
        for step in model.path
    ]
    fields["pool"] = [rule_record(rule) for rule in pool]
    derived = derived_in(part for rule in (*model.rules, *pool) for part in rule.conditions)
    fields["derived"] = [derived_record(column) for column in derived.values()]
    for optional in ("derived", "pool"):
        if not fields[optional]:
            del fields[optional]
    encode = msgspec.json.Encoder(enc_hook=operator.methodcaller("tolist")).encode
    lines = []
    for name, value in fields.items():
        if name in _LISTED and isinstance(value, list | tuple) and value:
            items = b",\n    ".join(map(encode, value)).decode()
            lines.append(f'  "{name}": [\n    {items}\n  ]')
        else:
            lines.append(f'  "{name}": {encode(value).decode()}')
    text = "{\n" + ",\n".join(lines) + "\n}\n"
    try:
        loads(text.encode())
    except InputError as error:
        raise InputError(f"the model cannot be saved: {error}") from None
    return text


def loads(content: bytes) -> Model:
    """The model that this JSON holds."""
    require(len(content) <= MAX_BYTES, f"it is larger than the limit of {MAX_BYTES >> 20} MB")
    version, file = read_format(content, records.File)
    model = _model(file)
    return from_format_1(model) if version == 1 else model


def read_format(content: bytes, shape: Any) -> tuple[int, Any]:
    """A model file's format, and its content as records of this shape."""
    content = content.removeprefix(b"\xef\xbb\xbf")  # Some editors add a byte-order mark.
    try:
        version = msgspec.json.decode(content, type=_Version).format
        require(version <= FORMAT, f"it has format {version}, and needs a newer rulecast")
        require(version >= 1, f"there is no format {version}")
        return version, msgspec.json.decode(content, type=shape)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise InputError(f"it is damaged, or not a model file ({error})") from None


def rule_record(rule: AnyRule) -> dict[str, Any]:
    """A rule as the file holds it, in plain dicts and lists."""
    record = {name: value for name, value in vars(rule).items() if value is not None}
    return record | {"conditions": [_condition_record(part) for part in rule.conditions]}


def derived_record(column: Column) -> dict[str, Any]:
    """A derived column as the file holds it."""

    def record(operand: Operand | None) -> Any:
        if isinstance(operand, Formula):
            return {
                "sign": operand.sign,
                "left": record(operand.left),
                "right": record(operand.right),
            }
        return operand.name if isinstance(operand, Column) else operand

    return {"name": column.name, "formula": record(column.formula)}


def column_record(column: Column) -> dict[str, Any]:
    """Less the fields that have their defaults."""
    fields = {name: getattr(column, name) for name in records.ColumnRecord.__struct_fields__}
    record: dict[str, Any] = msgspec.to_builtins(records.ColumnRecord(**fields))
    notation = msgspec.to_builtins(records.NotationRecord(**vars(column.notation)))
    del record["notation"]
    return record | ({} if column.notation == Notation() else {"notation": notation})


def _condition_record(condition: Condition) -> dict[str, Any]:
    record: dict[str, Any] = {"type": type(condition).__name__.lower()}
    record |= {one.name: getattr(condition, one.name) for one in dataclasses.fields(condition)}
    if not record.get("name", True):
        del record["name"]
    record["column"] = condition.column.name
    if isinstance(condition, Threshold):
        record["value"] = _value_record(condition.value)
    if isinstance(condition, Equality):
        record["values"] = list(map(_value_record, condition.values))
    return record


def _value_record(value: int | float) -> int | float | str:
    return str(float(value)) if math.isinf(value) else value


def restored(value: Any, **given: Any) -> Any:
    """Records, checked, as the classes in memory. Fields that are `given` are taken as they are."""
    if isinstance(value, tuple):
        return tuple(map(restored, value))
    if not isinstance(value, records.Record):
        return value
    value.check()
    skipped = (*given, "format", "derived", "pool")
    names = [name for name in value.__struct_fields__ if name not in skipped]
    return value.made(**{name: restored(getattr(value, name)) for name in names}, **given)


def _model(file: records.File) -> Model:
    file.check()
    columns = {column.name: restored(column) for column in file.columns}
    named = columns | {one.name: _derived(one, columns) for one in file.derived}
    classes = {label: label for label in getattr(file, "classes", ())}

    def labels(record: records.Record) -> dict[str, Label]:
        """Each as `classes` spells it, since 1 and 1.0 are one class."""
        found = {name: getattr(record, name, None) for name in ("label", "otherwise")}
        return {name: classes[label] for name, label in found.items() if label is not None}

    rules: list[Any] = [*file.rules, *file.pool]
    for number, rule in enumerate(rules, 1):
        conditions = tuple(_condition(part, named, number) for part in rule.conditions)
        rules[number - 1] = restored(rule, conditions=conditions, **labels(rule))
    own, pool = tuple(rules[: len(file.rules)]), rules[len(file.rules) :]
    path = (restored(step, members=tuple(pool[at] for at in step.members)) for step in file.path)
    parts = {"columns": tuple(columns.values()), "rules": own, "path": tuple(path)}
    model: Model = restored(file, **parts, **labels(file))
    return model


def _derived(record: records.DerivedRecord, columns: dict[str, Column]) -> Column:
    def operand(part: records.FormulaRecord | str | float, depth: int) -> Operand:
        if isinstance(part, records.FormulaRecord):
            require(depth < MAX_OPERANDS, "its formula is nested too deeply")
            return combined(
                part.sign, operand(part.left, depth + 1), operand(part.right, depth + 1)
            )
        require(
            isinstance(part, float) or part in columns, f"its formula names no column: {part!r}"
        )
        return columns[part] if isinstance(part, str) else part

    with about_column(record.name):
        return derived_column(record.name, operand(record.formula, 0))


def _condition(part: records.ConditionRecord, columns: dict[str, Column], number: int) -> Condition:
    require(part.column in columns, f"rule {number} names no column: {part.column!r}")
    column = columns[part.column]
    if isinstance(part, records.AbsenceRecord):
        return Absence(column, part.missing)
    where = f"rule {number}, column {column.name!r}"
    if isinstance(part, records.MembershipRecord):
        known = set(part.categories) <= set(column.categories)
        require(known, f"{where}: a category is not among the column's")
        return Membership(column, part.categories, part.negated, part.missing, part.name)
    require(column.ordered, f"{where}: categories have no thresholds")
    if isinstance(part, records.EqualityRecord):
        values = tuple(_value(value, column, where) for value in part.values)
        return Equality(column, values, part.negated, part.missing)
    return Threshold(column, part.operator, _value(part.value, column, where), part.missing)


def _value(record: records.ValueRecord, column: Column, where: str) -> int | float:
    value = float(record) if isinstance(record, str) else record
    if isinstance(value, int) or column.kind in ("date", "datetime"):
        limits = _WHOLE_RANGES.get(column.kind, _WHOLE_RANGES["integer"])
        sound = limits.start <= value < limits.stop and value == int(value)
        require(sound, f"{where}: the threshold is out of range")
    return value
