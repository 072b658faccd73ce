"""Short vectors that stay in registers, for the loops that the compiler does not vectorise well by itself.

A vector has the type of the array that it was read from. It takes + - * / & and ^ with another of its type, or with a
scalar on the right. LLVM splits it into the registers of any processor. Widths must be constants, arrays contiguous,
and positions count items as if the array were flat. Nothing checks bounds.
"""

import operator
from collections.abc import Callable
from typing import Any, TypeAlias

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils

from retrieval.jit.instructions import intrinsic, spread

Vector: TypeAlias = Any

_FUSABLE = ["contract"]  # a product and a sum may become one instruction
_with_constants: Callable[..., Callable[..., Any]] = intrinsic(prefer_literal=True)


class _VectorType(types.Type):
    def __init__(self, item: Any, width: int) -> None:
        super().__init__(f"{item}x{width}")
        self.item, self.width = item, width
        self.machine_type = ir.VectorType(ir.FloatType() if item == types.float32 else ir.IntType(item.bitwidth), width)


@extending.register_model(_VectorType)
class _VectorModel(extending.models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, kind.machine_type)


def _pointer(context: Any, builder: Any, kind: Any, array: Any, position: Any, to: Any) -> Any:
    return builder.bitcast(
        builder.gep(context.make_array(kind)(context, builder, array).data, [position]), to.as_pointer()
    )


def _unzip(builder: Any, items: Any) -> list[Any]:
    lanes = ir.VectorType(ir.IntType(32), items.type.count // 2)
    return [builder.shuffle_vector(items, items, lanes(list(range(side, items.type.count, 2)))) for side in (0, 1)]


def _operands(context: Any, builder: Any, signature: Any, args: Any) -> tuple[Any, Any]:
    """Both in the type of the first."""
    first, second = signature.args
    if first == second:
        return args[0], args[1]
    if isinstance(first, _VectorType):
        return args[0], spread(builder, context.cast(builder, args[1], second, first.item), first.width)
    return args[0], context.cast(builder, args[1], second, first)


def _define(operation: Callable[..., Any], instruction: str) -> None:
    def result_type(first: Any, second: Any) -> Any:
        return (
            first if isinstance(first, _VectorType) and (second == first or isinstance(second, types.Number)) else None
        )

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        operands = _operands(context, builder, signature, args)
        if signature.return_type.item == types.float32:
            return getattr(builder, f"f{instruction}")(*operands, flags=_FUSABLE)
        return getattr(builder, instruction)(*operands)

    extending.type_callable(operation)(lambda _: result_type)
    for second in _VectorType, types.Number:
        extending.lower_builtin(operation, _VectorType, second)(emit)


for _name in "add", "sub", "mul", "and_", "xor":
    _define(getattr(operator, _name), _name)
_define(operator.truediv, "div")


def _choosing(comparison: str) -> Callable[..., Any]:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        operands, item = (
            _operands(context, builder, signature, args),
            getattr(signature.args[0], "item", signature.args[0]),
        )
        compare = builder.fcmp_ordered if isinstance(item, types.Float) else builder.icmp_signed
        return builder.select(compare(comparison, *operands), *operands)

    return intrinsic(lambda _, first, second: (first(first, second), emit))


# Of two vectors or two scalars, in the type of the first, and the second where the first is NaN. Each is one
# instruction, which max() and min() are not.
larger, smaller = _choosing(">"), _choosing("<")


@_with_constants
def read_vector(_: Any, array: Any, first: Any, width: Any) -> Any:
    vector = _VectorType(array.dtype, width.literal_value)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_pointer(context, builder, array, args[0], args[1], vector.machine_type), align=1)

    return vector(array, types.int64, width), emit


@_with_constants
def load_vector(_: Any, kind: Any, address: Any, width: Any) -> Any:
    """`load_vector(np.uint32, address, 16)` is as `read_vector`, from an array that is known by its address."""
    vector = _VectorType(kind.dtype, width.literal_value)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(builder.inttoptr(args[1], vector.machine_type.as_pointer()), align=1)

    return vector(kind, types.int64, width), emit


@intrinsic
def write_vector(_: Any, array: Any, first: Any, values: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _pointer(context, builder, array, args[0], args[1], values.machine_type), align=1)

    return types.void(array, types.int64, values), emit


@_with_constants
def gather_pairs(_: Any, array: Any, offset: Any, places: Any, first: Any, width: Any) -> Any:
    """Two vectors: the items of a float32 array at `offset + places[first:]`, and the item after each.

    The places are int32 and not negative. A pair comes in one load.
    """
    word, pair, vector = ir.IntType(32), ir.DoubleType(), _VectorType(types.float32, width.literal_value)
    both = types.UniTuple(vector, 2)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        base = _pointer(context, builder, array, args[0], args[1], ir.FloatType())
        listed = _pointer(context, builder, places, args[2], args[3], word)
        pairs = ir.VectorType(pair, vector.width)(None)
        for lane in map(word, range(vector.width)):
            place = builder.zext(builder.load(builder.gep(listed, [lane])), ir.IntType(64))
            loaded = builder.load(builder.bitcast(builder.gep(base, [place]), pair.as_pointer()), align=1)
            pairs = builder.insert_element(pairs, loaded, lane)
        items = builder.bitcast(pairs, ir.VectorType(ir.FloatType(), 2 * vector.width))
        return context.make_tuple(builder, both, _unzip(builder, items))

    return both(array, types.int64, places, types.int64, width), emit


@intrinsic
def evens_and_odds(_: Any, values: Any) -> Any:
    both = types.UniTuple(_VectorType(values.item, values.width // 2), 2)
    return both(values), lambda context, builder, __, args: context.make_tuple(builder, both, _unzip(builder, args[0]))


@intrinsic
def converted(_: Any, values: Any, kind: Any) -> Any:
    """float32 as `np.int32`, rounded towards zero, or int32 as `np.float32` or `np.uint8`."""
    vector = _VectorType(kind.dtype, values.width)
    instruction = {types.int32: "fptosi", types.float32: "sitofp", types.uint8: "trunc"}[kind.dtype]
    return vector(values, kind), lambda _, builder, __, args: getattr(builder, instruction)(
        args[0], vector.machine_type
    )


@intrinsic
def root(_: Any, values: Any) -> Any:
    """Square roots of float32."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        form = ir.FunctionType(values.machine_type, [values.machine_type])
        return builder.call(cgutils.get_or_insert_function(builder.module, form, f"llvm.sqrt.v{values.width}f32"), args)

    return values(values), emit


@intrinsic
def least(_: Any, values: Any) -> Any:
    """The smallest of a vector of int32."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        form, name = ir.FunctionType(ir.IntType(32), [values.machine_type]), f"smin.v{values.width}i32"
        return builder.call(cgutils.get_or_insert_function(builder.module, form, f"llvm.vector.reduce.{name}"), args)

    return types.int32(values), emit


@intrinsic
def count_below(_: Any, values: Any, bound: Any) -> Any:
    """How many of a vector of integers are less than a scalar."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        below = builder.icmp_signed("<", *_operands(context, builder, signature, args))
        return builder.ctpop(builder.zext(builder.bitcast(below, ir.IntType(values.width)), ir.IntType(64)))

    return types.int64(values, bound), emit


@intrinsic
def bit_counts(_: Any, first: Any, second: Any) -> Any:
    """int32: in each lane, the set bits of two vectors of uint64 together."""
    counts = _VectorType(types.int32, first.width)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        form = ir.FunctionType(first.machine_type, [first.machine_type])
        count = cgutils.get_or_insert_function(builder.module, form, f"llvm.ctpop.v{first.width}i64")
        return builder.trunc(builder.add(*(builder.call(count, [words]) for words in args)), counts.machine_type)

    return counts(first, second), emit


@intrinsic
def at_least(_: Any, values: Any, bounds: Any) -> Any:
    """A uint64 with a bit for each of 64 float32 that reaches its bound, or one scalar bound."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.bitcast(
            builder.fcmp_ordered(">=", *_operands(context, builder, signature, args)), ir.IntType(64)
        )

    return types.uint64(values, bounds), emit
