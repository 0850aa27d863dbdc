"""Operations on lanes.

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

from rulecast.compiling import inner
from rulecast.search.lanes import BITS, WIDTH, LaneArray, Lanes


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


@inner
def put(array: LaneArray, row: int, mask: int, value: Lanes) -> None:
    """As `store`, in the lanes of a mask alone."""
    store(array, row, where(mask, value, load(array, row)))


@inner
def magnitude(value: Lanes) -> Lanes:
    return larger(value, 0.0 - value)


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
