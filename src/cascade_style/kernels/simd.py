"""A vector of `WIDTH` floats as a numba value, which LLVM keeps in a few SIMD registers.

numba's own vectoriser cannot hold a block of accumulators in registers, and a matrix product needs that.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import binding, ir
from numba import config, types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

_FEATURES = binding.get_host_cpu_features().flatten() if config.CPU_FEATURES is None else config.CPU_FEATURES
WIDTH = 64 if "+avx512f" in _FEATURES else 16
"""Six such vectors fill three quarters of the registers, on AVX-512, AVX2 and NEON alike."""

PAIRS = "+avx2" in _FEATURES
"""Whether one instruction multiplies twice as many 16-bit integers as floats."""

_FLOATS = ir.VectorType(ir.FloatType(), WIDTH)
_INDEX = ir.IntType(32)
_INTEGERS = ir.VectorType(_INDEX, WIDTH)
_ROUNDER = 1.5 * 2**23
"""A float that this is added to holds its nearest integer in its lowest bits."""


class _Vector(types.Type):
    def __init__(self) -> None:
        super().__init__(name="Vector")


@register_model(_Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _FLOATS)


_VECTOR = _Vector()


def _address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, values[0]).data
    return builder.bitcast(builder.gep(data, [values[1]]), _FLOATS.as_pointer())


def _load(_: Any, array: Any, at: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, signature, values), align=4, typ=_FLOATS)

    return _VECTOR(array, types.intp), emit


def _store(_: Any, array: Any, at: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _address(context, builder, signature, values), align=4)

    return types.void(array, types.intp, _VECTOR), emit


def _repeat(builder: Any, value: Any) -> Any:
    first = builder.insert_element(_FLOATS(ir.Undefined), value, _INDEX(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_INDEX, WIDTH)(None))


def _splat(_: Any, value: Any) -> Any:
    return _VECTOR(types.float32), lambda context, builder, signature, values: _repeat(builder, values[0])


def _spread(_: Any, array: Any, at: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = builder.bitcast(_address(context, builder, signature, values), ir.FloatType().as_pointer())
        return _repeat(builder, builder.load(address, typ=ir.FloatType()))

    return _VECTOR(array, types.intp), emit


def _where_greater(_: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", *values[:2]), *values[2:])

    return _VECTOR(a, b, then, otherwise), emit


def _total(_: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind = ir.FunctionType(ir.FloatType(), [ir.FloatType(), _FLOATS])
        reduce = cgutils.get_or_insert_function(builder.module, kind, f"llvm.vector.reduce.fadd.v{WIDTH}f32")
        return builder.call(reduce, [ir.FloatType()(0), values[0]], fastmath=("reassoc",))

    return types.float32(vector), emit


def _larger(_: Any, peak: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        old, new = (builder.bitcast(value, _INTEGERS) for value in values)
        new = builder.and_(new, _INTEGERS([2**31 - 1] * WIDTH))
        return builder.bitcast(builder.select(builder.icmp_signed(">", new, old), new, old), _FLOATS)

    return _VECTOR(peak, vector), emit


def _largest(_: Any, peak: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind, name = ir.FunctionType(_INDEX, [_INTEGERS]), f"llvm.vector.reduce.smax.v{WIDTH}i32"
        reduce = cgutils.get_or_insert_function(builder.module, kind, name)
        return builder.bitcast(builder.call(reduce, [builder.bitcast(values[0], _INTEGERS)]), ir.FloatType())

    return types.float32(peak), emit


def _store_short(_: Any, array: Any, at: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        shorts = ir.VectorType(ir.IntType(16), WIDTH)
        rounded = builder.bitcast(builder.fadd(values[2], _FLOATS([_ROUNDER] * WIDTH), flags=("contract",)), _INTEGERS)
        address = builder.bitcast(_address(context, builder, signature, values), shorts.as_pointer())
        builder.store(builder.trunc(rounded, shorts), address, align=4)

    return types.void(array, types.intp, _VECTOR), emit


def _add_pairs(_: Any, sums: Any, a: Any, b: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        lanes, name = (16, "avx512.pmaddw.d.512") if "+avx512bw" in _FEATURES else (8, "avx2.pmadd.wd")
        shorts, result = ir.VectorType(ir.IntType(16), 2 * lanes), ir.VectorType(_INDEX, lanes)
        call = cgutils.get_or_insert_function(builder.module, ir.FunctionType(result, [shorts] * 2), f"llvm.x86.{name}")

        def picked(x: Any, y: Any, start: int, count: int) -> Any:
            return builder.shuffle_vector(x, y, ir.VectorType(_INDEX, count)(list(range(start, start + count))))

        parts = [
            builder.call(call, [builder.bitcast(picked(x, x, start, lanes), shorts) for x in values[1:]])
            for start in range(0, WIDTH, lanes)
        ]
        while len(parts) > 1:
            parts = [picked(x, y, 0, 2 * x.type.count) for x, y in zip(parts[::2], parts[1::2], strict=True)]
        return builder.bitcast(builder.add(builder.bitcast(values[0], _INTEGERS), parts[0]), _FLOATS)

    return _VECTOR(sums, a, b), emit


def _from_integers(_: Any, sums: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.sitofp(builder.bitcast(values[0], _INTEGERS), _FLOATS)

    return _VECTOR(sums), emit


def _define(symbol: Callable[[Any, Any], Any], instruction: str) -> None:
    def typed(_: Any, a: Any, b: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            return getattr(builder, instruction)(*values, flags=("contract",))  # Lets a * b + c fuse.

        return _VECTOR(a, b), emit

    apply = intrinsic(typed)
    overload(symbol)(lambda a, b: (lambda a, b: apply(a, b)) if a == b == _VECTOR else None)


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")

load = intrinsic(_load)
"""`load(array, at)`: the vector that starts at `array[at]`. Like the rest, it does not check bounds."""
store = intrinsic(_store)
"""`store(array, at, vector)`."""
splat = intrinsic(_splat)
"""`splat(number)`: that number in every lane."""
spread = intrinsic(_spread)
"""`spread(array, at)`: `array[at]` in every lane."""
where_greater = intrinsic(_where_greater)
"""`where_greater(a, b, then, otherwise)`, lane by lane."""
total = intrinsic(_total)
"""`total(vector)`: the sum of its lanes."""
larger = intrinsic(_larger)
"""`larger(peak, vector)`: in each lane, the peak or the vector's magnitude. NaN is the largest of all."""
largest = intrinsic(_largest)
"""`largest(peak)`: the largest of its lanes."""
store_short = intrinsic(_store_short)
"""`store_short(array, at, vector)`: round it to 16-bit integers, and store two in the place of each float."""
add_pairs = intrinsic(_add_pairs)
"""`add_pairs(sums, a, b)`: to each lane's 32-bit integer, add the dot product of two such pairs."""
from_integers = intrinsic(_from_integers)
"""`from_integers(sums)`: those integers as floats."""
