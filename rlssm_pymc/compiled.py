"""Numba compilation, cached beside PyTensor's own code so that a read-only install works."""

from collections.abc import Callable
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import Any

import numba
from pytensor.link.numba.cache import CACHED_SRC_FUNCTIONS

# No reassociation unless asked for: it undoes the rounding tricks in exp and log.
STRICT = frozenset({"contract", "nsz"})
REASSOCIATE = STRICT | {"reassoc", "arcp"}


def digest(*parts: object) -> str:
    return sha256(repr(parts).encode()).hexdigest()[:32]


@cache
def _file_digest(path: str) -> str:
    return digest(Path(path).read_bytes())


def source_key(function: Callable[..., Any]) -> str:
    """A key that changes with the function's file, its closure, and the kernels that its module imports."""
    imported = [
        value.key
        for value in function.__globals__.values()
        if isinstance(value, numba.core.dispatcher.Dispatcher)
        and hasattr(value, "key")
        and value.__module__ != function.__module__
    ]
    closure = [getattr(cell.cell_contents, "key", cell.cell_contents) for cell in function.__closure__ or ()]
    return digest(function.__qualname__, _file_digest(function.__code__.co_filename), imported, closure)


def kernel(
    function: Callable[..., Any], *, fastmath: frozenset[str] = STRICT, key: str | None = None, **options: Any
) -> Any:
    """Compile a function on its first call, or load it from the cache. The result carries its `key`."""
    key = CACHED_SRC_FUNCTIONS[function] = key or source_key(function)
    compiled = numba.njit(function, fastmath=set(fastmath), error_model="numpy", cache=True, **options)
    compiled.key = key
    # Numba would pickle the closure into its index, and a kernel pickles differently in every process.
    compiled._cache._index_key = lambda signature, codegen: (signature, codegen.magic_tuple(), key)
    return compiled


def inlined(function: Callable[..., Any]) -> Any:
    """A kernel that LLVM always copies into its callers, so that their loops can vectorise."""
    return kernel(function, forceinline=True, no_cpython_wrapper=False, no_cfunc_wrapper=True)


def in_place(function: Callable[..., Any], key: str | None = None) -> Any:
    """A kernel that allocates nothing. It counts no references, so threads can share its arrays at no cost."""
    return kernel(function, key=key, nogil=True, _nrt=False, no_cfunc_wrapper=True)


def inlined_in_place(function: Callable[..., Any]) -> Any:
    """For small helpers of such kernels, where passing the arrays would cost more than the work."""
    return kernel(function, forceinline=True, _nrt=False, no_cfunc_wrapper=True, no_cpython_wrapper=True)


def address(function: Any, *arguments: Any) -> int:
    """Where `call_address` finds a kernel in this process, compiled for arguments like these."""
    signature = tuple(map(numba.typeof, arguments))
    function.compile(signature)
    result = function.overloads[signature]
    return result.library.get_pointer_to_function(result.fndesc.llvm_func_name)


@numba.extending.intrinsic
def call_address(_: Any, where: Any, arguments: Any) -> Any:
    """Call a kernel that returns a float, so that one compiled sampler serves every model."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind = context.call_conv.get_function_type(numba.float64, arguments.types)
        callee = builder.inttoptr(values[0], kind.as_pointer())
        unpacked = numba.core.cgutils.unpack_tuple(builder, values[1])
        return context.call_conv.call_function(builder, callee, numba.float64, arguments.types, unpacked)[1]

    return numba.float64(where, arguments), lower
