"""How loops are compiled, and the machine instructions that numba has no name for."""

import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeAlias, TypeVar, cast

from llvmlite import ir
from numba import extending, njit, types
from numba.core.caching import FunctionCache

Number: TypeAlias = Any  # in a kernel, a scalar whose machine width matters and numba infers
Function = TypeVar("Function", bound=Callable[..., Any])

intrinsic: Callable[..., Callable[..., Any]] = extending.intrinsic  # callers do not pass the typing context

COMPILED_PACKAGES = ("features", "geometry", "matching", "neighbours", "search", "store")

# Sums may be reordered, so that they vectorise; NaN and infinity keep their meaning.
_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "error_model": "numpy",
    "fastmath": {"reassoc", "contract", "arcp", "nsz", "afn"},
    "no_cfunc_wrapper": True,
}


@cache
def _source_digest() -> str:
    package = Path(__file__).parent
    files = [Path(__file__), package / "fingerprint.py", package / "instructions.py"]
    files += [file for name in COMPILED_PACKAGES for file in sorted((package / name).glob("*.py"))]
    return f"{zlib.crc32(b''.join(file.read_bytes() for file in files)):08x}"


class _ForgivingCache(FunctionCache):
    """numba's own fails on a full disk, and in every later run on a file that a power cut has left empty."""

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        try:
            return super().load_overload(sig, target_context)
        except Exception:  # on damaged input, unpickling raises nearly every built-in type
            try:
                self.flush()
            except OSError:
                self.disable()
            return None

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(OSError):
            super().save_overload(sig, data)


def kernel(function: Function) -> Function:
    """Compile a function that Python calls. It releases the GIL, and is cached on disk where that is possible."""
    # numba's cache notices a change to this function's file, but not to a callee or a constant elsewhere. The name
    # is part of the cache file's, so an upgrade never runs the code of an earlier version.
    function.__qualname__ += f"_{_source_digest()}"
    compiled: Any = njit(**_OPTIONS)(function)
    with suppress(RuntimeError):  # neither the package's folder nor the user's cache is writable
        compiled._cache = _ForgivingCache(function)  # what `cache=True` sets
    return cast(Function, compiled)


def subroutine(function: Function) -> Function:
    """Compile a function that only kernels call. Having no entry from Python shortens the first compile."""
    options: dict[str, Any] = _OPTIONS | {"no_cpython_wrapper": True, "forceinline": True}
    return cast(Function, njit(**options)(function))


@intrinsic
def popcount(_: Any, word: Any) -> Any:
    """The number of set bits in an unsigned word. It vectorises over contiguous words."""
    signed = types.Integer.from_bitwidth(word.bitwidth)
    return signed(word), lambda context, builder, signature, args: builder.ctpop(args[0])


@intrinsic
def prefetch(_: Any, address: Any) -> Any:
    """Start loading the cache line at an address. A wrong address does no harm."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        byte, word = ir.IntType(8).as_pointer(), ir.IntType(32)
        form = ir.FunctionType(ir.VoidType(), [byte, word, word, word])
        hint = builder.module.declare_intrinsic("llvm.prefetch", [byte], form)
        builder.call(hint, [builder.inttoptr(args[0], byte), word(0), word(3), word(1)])

    return types.void(types.int64), emit


@intrinsic
def load(_: Any, kind: Any, address: Any, position: Any) -> Any:
    """`load(np.uint32, address, i)` reads item i of the array at an address, which need not be aligned."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        first = builder.inttoptr(args[1], context.get_data_type(kind.dtype).as_pointer())
        return builder.load(builder.gep(first, [args[2]]), align=1)

    return kind.dtype(kind, types.int64, types.int64), emit


@intrinsic
def bytes_at_most(_: Any, address: Any, limit: Any) -> Any:
    """A uint64 with a bit for each of the 64 bytes at an address that is no greater than a uint8."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector = ir.VectorType(ir.IntType(8), 64)
        values = builder.load(builder.inttoptr(args[0], vector.as_pointer()), align=1)
        first = builder.insert_element(vector(None), args[1], ir.IntType(32)(0))
        limits = builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), 64)(None))
        return builder.bitcast(builder.icmp_unsigned("<=", values, limits), ir.IntType(64))

    return types.uint64(types.int64, types.uint8), emit
