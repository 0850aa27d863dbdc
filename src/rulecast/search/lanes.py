"""Sixteen float32 values that move as one: a lane for each split of the rows.

Lane 0 trains on every row and the others on sampled splits, so one pass of vector arithmetic
runs the search and all its reruns. A *mask* is an integer with one bit per lane.

Each function's Python body says what it means, and runs where the JIT is off. Numba compiles a
call to the LLVM instructions registered below it, because its own vectoriser does not find them.
"""

import operator
from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable
from numpy.typing import NDArray

from rulecast.compiling import inner

WIDTH = 16
EVERY_LANE = 2**WIDTH - 1
BITS = 1 << np.arange(WIDTH)

Lanes = Any  # One value per lane.
LaneArray = NDArray[np.float32]  # C-ordered, with one `Lanes` in each row.
Masks = NDArray[np.uint16]


def load(array: LaneArray, row: int) -> Lanes:
    return array.reshape(-1, WIDTH)[row].copy()


def store(array: LaneArray, row: int, value: Lanes) -> None:
    array.reshape(-1, WIDTH)[row] = value


def spread(value: float) -> Lanes:
    """The same number in every lane."""
    return np.full(WIDTH, value, dtype=np.float32)


def single(value: Lanes, lane: int) -> Any:
    return value[lane]


def total(value: Lanes) -> Any:
    """The sum over the lanes, in their order."""
    return np.cumsum(value)[-1]


def above(left: Lanes, right: Lanes) -> Any:
    """The mask of the lanes where left > right."""
    return np.uint16((left > right) @ BITS)


def where(mask: Any, chosen: Lanes, otherwise: Lanes) -> Lanes:
    return np.asarray(np.where(int(mask) & BITS, chosen, otherwise), dtype=np.float32)


def larger(left: Lanes, right: Lanes) -> Lanes:
    return np.maximum(left, right).astype(np.float32)


def add_pair(array: LaneArray, pair: int, first: float, second: float) -> None:
    """Add to two neighbouring numbers, counted in pairs from the array's start."""
    array.reshape(-1, 2)[pair] += first, second


def unzip(array: LaneArray, row: int) -> None:
    """Turn two rows of pairs into a row of their first numbers and one of their second."""
    array[row : row + 2] = array[row : row + 2].reshape(WIDTH, 2).T.copy()


def list_lanes(array: NDArray[np.uint32], count: int, first: int, mask: int) -> int:
    """After `count` items, append `first` plus each lane in the mask. Returns the new count."""
    lanes = np.flatnonzero(int(mask) & BITS)
    array[count : count + len(lanes)] = first + lanes
    return count + len(lanes)


def empty(rows: int) -> LaneArray:
    """A lane array aligned to cache lines, since a straddling load costs double."""
    spare = np.empty((rows + 1) * WIDTH, dtype=np.float32)
    start = -spare.ctypes.data % (4 * WIDTH) // 4
    return spare[start : start + rows * WIDTH].reshape(rows, WIDTH)


@inner
def fetch(array: NDArray[np.float32], row: int) -> Lanes:
    """As `load`, from an array that may have one column for all the lanes."""
    return load(array, row) if array.shape[1] > 1 else spread(array[row, 0])


@inner
def magnitude(value: Lanes) -> Lanes:
    return larger(value, 0.0 - value)


@inner
def pooled(value: Lanes, sharded: bool) -> Lanes:
    """A sum over the rows, from each lane's sum over its own."""
    return spread(total(value)) if sharded else value


class _LanesType(types.Type):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__(name="Lanes")


_LANES = _LanesType()
_VECTOR = ir.VectorType(ir.FloatType(), WIDTH)
_INTEGERS = ir.VectorType(cgutils.int32_t, WIDTH)
_FLAGS = ir.VectorType(ir.IntType(1), WIDTH)
register_model(_LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def _compile(function: Any, result: Any, parameters: tuple[Any, ...], emit: Any) -> None:
    """Have Numba turn `function` into `emit(builder, *arguments)`. Numbers fill every lane."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        arguments = []
        for expected, kind, value in zip(parameters, signature.args, values, strict=True):
            if expected is types.Array:
                value = context.make_array(kind)(context, builder, value).data
            elif expected is types.Integer:
                value = context.cast(builder, value, kind, types.int64)
            elif expected is types.Float:
                value = context.cast(builder, value, kind, types.float32)
            elif kind != _LANES:
                value = _broadcast(builder, context.cast(builder, value, kind, types.float32))
            arguments.append(value)
        emitted = emit(builder, *arguments)
        return context.get_dummy_value() if result is types.none else emitted

    def typer(*kinds: Any) -> Any:
        is_operator = function.__module__ == "_operator"
        return None if is_operator and _LANES not in kinds else result

    fixed: dict[int, Callable[..., Any]] = {  # Numba refuses a typer with *arguments.
        1: lambda a: typer(a),
        2: lambda a, b: typer(a, b),
        3: lambda a, b, c: typer(a, b, c),
        4: lambda a, b, c, d: typer(a, b, c, d),
    }
    type_callable(function)(lambda _: fixed[len(parameters)])
    if function.__module__ == "_operator":
        for other in (_LanesType, types.Number, types.Boolean):
            lower_builtin(function, _LanesType, other)(lower)
        lower_builtin(function, types.Number, _LanesType)(lower)
    else:
        lower_builtin(function, *[types.Any] * len(parameters))(lower)


def _broadcast(builder: Any, number: Any) -> Any:
    first = builder.insert_element(
        ir.VectorType(number.type, WIDTH)(ir.Undefined), number, cgutils.int32_t(0)
    )
    return builder.shuffle_vector(first, first, _INTEGERS(None))


def _address(builder: Any, data: Any, row: Any) -> Any:
    return builder.bitcast(
        builder.gep(data, [builder.mul(row, row.type(WIDTH))]), _VECTOR.as_pointer()
    )


def _load(builder: Any, data: Any, row: Any) -> Any:
    return builder.load(_address(builder, data, row), align=4)


def _store(builder: Any, data: Any, row: Any, value: Any) -> Any:
    return builder.store(value, _address(builder, data, row), align=4)


def _above(builder: Any, left: Any, right: Any) -> Any:
    return builder.bitcast(builder.fcmp_ordered(">", left, right), ir.IntType(WIDTH))


def _where(builder: Any, mask: Any, chosen: Any, otherwise: Any) -> Any:
    flags = builder.bitcast(builder.trunc(mask, ir.IntType(WIDTH)), _FLAGS)
    return builder.select(flags, chosen, otherwise)


def _larger(builder: Any, left: Any, right: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", left, right), left, right)


def _total(builder: Any, value: Any) -> Any:
    return reduce(
        builder.fadd,
        (builder.extract_element(value, cgutils.int32_t(lane)) for lane in range(WIDTH)),
    )


def _add_pair(builder: Any, data: Any, pair: Any, first: Any, second: Any) -> Any:
    kind = ir.VectorType(ir.FloatType(), 2)
    address = builder.gep(builder.bitcast(data, kind.as_pointer()), [pair])
    both = builder.insert_element(kind(ir.Undefined), first, cgutils.int32_t(0))
    both = builder.insert_element(both, second, cgutils.int32_t(1))
    return builder.store(builder.fadd(builder.load(address, align=4), both), address, align=4)


def _unzip(builder: Any, data: Any, row: Any) -> None:
    rows = row, builder.add(row, row.type(1))
    low, high = (_load(builder, data, one) for one in rows)
    for offset, one in enumerate(rows):
        picks = _INTEGERS(list(range(offset, 2 * WIDTH, 2)))
        _store(builder, data, one, builder.shuffle_vector(low, high, picks))


def _list_lanes(builder: Any, data: Any, count: Any, first: Any, mask: Any) -> Any:
    mask, address = builder.trunc(mask, ir.IntType(WIDTH)), builder.gep(data, [count])
    firsts = _broadcast(builder, builder.trunc(first, cgutils.int32_t))
    arguments = (
        builder.add(firsts, _INTEGERS(list(range(WIDTH)))),
        address,
        builder.bitcast(mask, _FLAGS),
    )
    kind = ir.FunctionType(ir.VoidType(), [one.type for one in arguments])
    name = f"llvm.masked.compressstore.v{WIDTH}i32"
    builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments)
    return builder.add(count, builder.zext(builder.ctpop(mask), count.type))


_compile(add_pair, types.none, (types.Array, types.Integer, types.Float, types.Float), _add_pair)
_compile(unzip, types.none, (types.Array, types.Integer), _unzip)
_compile(list_lanes, types.int64, (types.Array, *[types.Integer] * 3), _list_lanes)
_compile(single, types.float32, (_LANES, types.Integer), ir.IRBuilder.extract_element)
_compile(total, types.float32, (_LANES,), _total)
_compile(larger, _LANES, (_LANES, _LANES), _larger)
_compile(load, _LANES, (types.Array, types.Integer), _load)
_compile(store, types.none, (types.Array, types.Integer, _LANES), _store)
_compile(spread, _LANES, (_LANES,), lambda _, value: value)
_compile(above, types.uint16, (_LANES, _LANES), _above)
_compile(where, _LANES, (types.Integer, _LANES, _LANES), _where)
for _operators, _instruction in (
    ((operator.add, operator.iadd), ir.IRBuilder.fadd),
    ((operator.sub, operator.isub), ir.IRBuilder.fsub),
    ((operator.mul, operator.imul), ir.IRBuilder.fmul),
    ((operator.truediv,), ir.IRBuilder.fdiv),
):
    for _operator in _operators:
        _compile(_operator, _LANES, (_LANES, _LANES), _instruction)
