"""A run of float32 that a kernel keeps in registers.

The compiler vectorises a loop only through memory, so a sum of many rows would store and reload its total each time.
"""

from typing import Any

from llvmlite import ir
from numba import extending, types

from retrieval.kernels import intrinsic

WIDTH = 64  # four of the widest registers: enough independent sums to hide the latency of each
_VECTOR, _INDICES = ir.VectorType(ir.FloatType(), WIDTH), ir.VectorType(ir.IntType(32), WIDTH)


class _VectorType(types.Type):
    pass


@extending.register_model(_VectorType)
class _VectorModel(extending.models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _VECTOR)


_vector = _VectorType("vector")


def _pointer(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, args[0]).data
    return builder.bitcast(builder.gep(data, [args[1]]), _VECTOR.as_pointer())


@intrinsic
def zero_vector(_: Any) -> Any:
    return _vector(), lambda *_: _VECTOR(None)


@intrinsic
def read_vector(_: Any, array: Any, first: Any) -> Any:
    """WIDTH items of a contiguous float32 array, counted as if it were flat. Nothing checks the bounds."""
    return _vector(array, types.int64), lambda *call: call[1].load(_pointer(*call), align=4)


@intrinsic
def write_vector(_: Any, array: Any, first: Any, values: Any) -> Any:
    """The reverse of `read_vector`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _pointer(context, builder, signature, args), align=4)

    return types.void(array, types.int64, _vector), emit


@intrinsic
def add_scaled(_: Any, total: Any, weight: Any, values: Any) -> Any:
    """total + weight * values."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        first = builder.insert_element(_VECTOR(None), args[1], _INDICES.element(0))
        weights = builder.shuffle_vector(first, first, _INDICES(None))
        return builder.fadd(args[0], builder.fmul(weights, args[2], flags=["contract"]), flags=["contract"])

    return _vector(_vector, types.float32, _vector), emit
