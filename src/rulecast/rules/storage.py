"""The model file: JSON, format 2. Loading checks every field and runs no code."""

import math
import operator
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta

from rulecast.errors import InputError
from rulecast.rules.conditions import Absence, Condition, Membership, Threshold
from rulecast.rules.migration import from_format_1
from rulecast.rules.model import AccuracyForecast, Model, Step
from rulecast.rules.rule import Figures, Forecast, Rule
from rulecast.table.frames import MAX_COLUMNS
from rulecast.table.schema import Column, Kind, Label, Notation, Tick
from rulecast.table.target import MAX_CLASSES
from rulecast.table.words import BOOLEANS
from rulecast.writing import PathLike, write_text

FORMAT = 2
MAX_BYTES = 256 * 2**20
MAX_RULES = 100_000
MAX_CONDITIONS = 1_000  # In one rule.
MAX_SCORE = 1e12
MAX_NESTING = 8  # Of `parameters`; all else has a fixed shape.

Share = Annotated[float, Meta(ge=0, le=1)]
Score = Annotated[float, Meta(ge=-MAX_SCORE, le=MAX_SCORE)]
Cost = Annotated[float, Meta(ge=1e-300, le=1e300)]
Count = Annotated[int, Meta(ge=0, le=2**62)]

# Days and microseconds from the year 1 to the year 9999, and integers that NumPy can hold.
_WHOLE_RANGES = {
    "date": range(-719_162, 2_932_897),
    "datetime": range(-719_162 * 86_400_000_000, 2_932_897 * 86_400_000_000),
    "integer": range(-(2**63) - 1, 2**64 + 1),
}


class _Part(msgspec.Struct, forbid_unknown_fields=True, omit_defaults=True):
    """The file's own shapes, so that the classes in memory can change while a format does not."""


class _Notation(_Part):
    missing: tuple[str, ...] = ()
    decimal: Literal[".", ","] | None = None
    date_order: Literal["dmy", "mdy"] | None = None
    unit: Literal["%", "$", "€", "£", "¥", "₹"] | None = None
    formatted: bool = False
    tick: Tick | None = None


class _Column(_Part):
    name: str
    kind: Kind
    position: Annotated[int, Meta(ge=0, le=2 * MAX_COLUMNS)]
    categories: tuple[str, ...] = ()
    partial: bool = False
    ranked: bool = False
    notation: _Notation | None = None
    span: tuple[float, float] | None = None


class _Threshold(_Part, tag="threshold"):
    column: str
    operator: Literal["<=", ">", "<", ">="]
    value: int | float | Literal["inf", "-inf"]
    missing: bool


class _Membership(_Part, tag="membership"):
    column: str
    categories: Annotated[tuple[str, ...], Meta(min_length=1)]
    negated: bool
    missing: bool


class _Absence(_Part, tag="absence"):
    column: str
    missing: bool


class _Figures(_Part):
    precision: Share
    coverage: Share
    rows: Count


class _Forecast(_Part):
    precision: Share
    coverage: Share
    precision_interval: tuple[Share, Share]


class _Accuracy(_Part):
    accuracy: Share
    interval: tuple[Share, Share]


class _Rule(_Part):
    conditions: Annotated[
        tuple[_Threshold | _Membership | _Absence, ...], Meta(max_length=MAX_CONDITIONS)
    ]
    label: Label
    weight: Score | None = None
    probabilities: tuple[Share, ...] | None = None
    train: _Figures | None = None
    forecast: _Forecast | None = None
    base_rate: Share | None = None
    p_value: Share | None = None
    measured_weight: Score | None = None


class _Step(_Part):
    rules: Count
    conditions: Count
    forecast: _Accuracy | None
    default: tuple[Score, ...]
    weights: tuple[Score, ...] = ()
    otherwise: Label | None = None


class _File(_Part):
    format: int
    kind: Literal["set", "list"]
    target: str | None
    classes: Annotated[tuple[Label, ...], Meta(min_length=1, max_length=MAX_CLASSES)]
    base_rates: tuple[Share, ...]
    rows: Count
    correction: str
    forecast: _Accuracy | None
    default: tuple[Score, ...]
    rules: Annotated[tuple[_Rule, ...], Meta(max_length=MAX_RULES)]
    named: bool
    columns: Annotated[tuple[_Column, ...], Meta(max_length=MAX_COLUMNS)]
    notes: tuple[str, ...]
    parameters: dict[str, Any]
    path: Annotated[tuple[_Step, ...], Meta(max_length=MAX_RULES + 1)]
    costs: tuple[Cost, ...] = ()
    measured_default: tuple[Score, ...] = ()
    otherwise: Label | None = None
    calibrated: bool = True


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
        raise InputError(f"cannot load {path}: {error}") from None


def dumps(model: Model) -> str:
    """A model as JSON, with one rule, column or step on each line."""
    fields: dict[str, Any] = {
        name: getattr(model, name, FORMAT) for name in _File.__struct_fields__
    }
    fields["rules"] = [rule_record(rule) for rule in model.rules]
    fields["columns"] = [_column_record(column) for column in model.columns]
    encode = msgspec.json.Encoder(enc_hook=operator.methodcaller("tolist")).encode
    lines = []
    for name, value in fields.items():
        if name in ("rules", "columns", "notes", "path") and value:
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
    _require(len(content) <= MAX_BYTES, f"it is larger than the limit of {MAX_BYTES >> 20} MB")
    content = content.removeprefix(b"\xef\xbb\xbf")  # Some editors add a byte-order mark.
    try:
        version = msgspec.json.decode(content, type=_Version).format
        _require(version <= FORMAT, f"it has format {version}, and needs a newer rulecast")
        _require(version >= 1, f"there is no format {version}")
        file = msgspec.json.decode(content, type=_File)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise InputError(f"it is damaged, or not a model file ({error})") from None
    _check(file)
    return from_format_1(_model(file)) if version == 1 else _model(file)


def rule_record(rule: Rule) -> dict[str, Any]:
    """A rule as the file holds it, in plain dicts and lists."""
    record = {name: value for name, value in vars(rule).items() if value is not None}
    return record | {"conditions": [_condition_record(part) for part in rule.conditions]}


def _column_record(column: Column) -> _Column:
    notation = None if column.notation == Notation() else _Notation(**vars(column.notation))
    return msgspec.structs.replace(_Column(**vars(column)), notation=notation)


def _condition_record(condition: Condition) -> dict[str, Any]:
    record = {"type": type(condition).__name__.lower(), **vars(condition)}
    record["column"] = condition.column.name
    if isinstance(condition, Threshold) and math.isinf(condition.value):
        record["value"] = str(float(condition.value))
    return record


def _require(holds: object, fault: str) -> None:
    if not holds:
        raise InputError(fault)


def _distinct(items: Sequence[object]) -> bool:
    return len(set(items)) == len(items)


def _nested_within(value: object, depth: int) -> bool:
    if not isinstance(value, dict | list):
        return True
    items = value.values() if isinstance(value, dict) else value
    return depth > 0 and all(_nested_within(item, depth - 1) for item in items)


def _check(file: _File) -> None:
    """All that the types do not say, but for the conditions, which `_condition` checks."""
    _require(_distinct(file.classes), "a class is listed twice")
    _require(
        len({isinstance(one, str) for one in file.classes}) == 1, "classes mix text and numbers"
    )
    _require(len(file.base_rates) == len(file.classes), "base_rates needs one value for each class")
    _require(_nested_within(file.parameters, MAX_NESTING), "parameters are nested too deeply")
    _require(_distinct([column.name for column in file.columns]), "two columns share a name")
    _require(_distinct([column.position for column in file.columns]), "two columns share a place")
    for column in file.columns:
        expected = {"boolean": BOOLEANS, "category": column.categories}.get(column.kind, ())
        sound = column.categories == expected and _distinct(expected)
        _require(sound, f"column {column.name!r} has the wrong categories")
        sound = column.kind == "category" or not column.ranked
        _require(sound, f"column {column.name!r} is ranked, but holds no categories")

    def check_answer(numbers: Sequence[float] | None, what: str) -> None:
        _require(len(numbers or ()) == len(file.classes), f"{what} needs one value for each class")
        if file.kind == "list" and numbers:
            sound = min(numbers) >= 0 and abs(sum(numbers) - 1) <= 1e-3 * len(numbers)
            _require(sound, f"{what} must be probabilities that sum to 1")

    check_answer(file.default, "default")
    for name in ("costs", "measured_default"):
        if numbers := getattr(file, name):
            _require(file.kind == "set", f"a list has no {name}")
            check_answer(numbers, name)
    for last in (file.otherwise, *(step.otherwise for step in file.path)):
        sound = last is None or (file.kind == "list" and last in file.classes)
        _require(sound, f"otherwise names no class of a list: {last!r}")
    intervals = [file.forecast.interval] if file.forecast else []
    for number, rule in enumerate(file.rules, 1):
        _require(rule.label in file.classes, f"rule {number} names no class: {rule.label!r}")
        sound = (rule.measured_weight is not None) == bool(file.measured_default)
        _require(sound, f"rule {number}: measured_weight goes with measured_default")
        if file.kind == "set":
            sound = rule.weight is not None and rule.probabilities is None
            _require(sound, f"rule {number} of a set needs a weight, and no probabilities")
        else:
            check_answer(rule.probabilities, f"the answer of rule {number}")
        intervals += [rule.forecast.precision_interval] if rule.forecast else []
    for step in file.path:
        check_answer(step.default, "a default in the path")
        weights = step.rules if file.kind == "set" else 0
        _require(len(step.weights) == weights, "a step of the path has the wrong number of weights")
        _require(step.rules <= len(file.rules), "a step of the path has more rules than the model")
        intervals += [step.forecast.interval] if step.forecast else []
    _require(all(low <= high for low, high in intervals), "an interval ends before it starts")


def _made(kind: Callable[..., Any], part: _Part | None, **changes: Any) -> Any:
    """The class in memory that has the same fields as a part of the file."""
    return None if part is None else kind(**msgspec.structs.asdict(part) | changes)


def _model(file: _File) -> Model:
    own = {label: label for label in file.classes}  # 1 and 1.0 are one class.
    columns = {
        column.name: _made(Column, column, notation=_made(Notation, column.notation or _Notation()))
        for column in file.columns
    }
    rules = tuple(
        _made(
            Rule,
            rule,
            conditions=tuple(_condition(part, columns, number) for part in rule.conditions),
            label=own[rule.label],
            train=_made(Figures, rule.train),
            forecast=_made(Forecast, rule.forecast),
        )
        for number, rule in enumerate(file.rules, 1)
    )
    fields: dict[str, Any] = msgspec.structs.asdict(file) | {
        "otherwise": None if file.otherwise is None else own[file.otherwise],
        "columns": tuple(columns.values()),
        "rules": rules,
        "forecast": _made(AccuracyForecast, file.forecast),
        "path": tuple(
            _made(Step, step, forecast=_made(AccuracyForecast, step.forecast)) for step in file.path
        ),
    }
    del fields["format"]
    return Model(**fields)


def _condition(
    part: _Threshold | _Membership | _Absence, columns: dict[str, Column], number: int
) -> Condition:
    _require(part.column in columns, f"rule {number} names no column: {part.column!r}")
    column = columns[part.column]
    if isinstance(part, _Absence):
        return Absence(column, part.missing)
    where = f"rule {number}, column {column.name!r}"
    if isinstance(part, _Membership):
        known = all(category in column.categories for category in part.categories)
        _require(known, f"{where}: a category is not among the column's")
        return Membership(column, part.categories, part.negated, part.missing)
    _require(column.ordered, f"{where}: categories have no thresholds")
    value = float(part.value) if isinstance(part.value, str) else part.value
    if isinstance(value, int) or column.kind in ("date", "datetime"):
        limits = _WHOLE_RANGES.get(column.kind, _WHOLE_RANGES["integer"])
        sound = limits.start <= value < limits.stop and value == int(value)
        _require(sound, f"{where}: the threshold is out of range")
    return Threshold(column, part.operator, value, part.missing)
