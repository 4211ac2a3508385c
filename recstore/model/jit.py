"""How kernels are compiled and spread over cores."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar, cast

import numba
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic, overload, register_jitable

from recstore.domain.rows import Array

_Function = TypeVar("_Function", bound=Callable[..., Any])
_Result = TypeVar("_Result")

THREADS = min(os.cpu_count() or 1, 4)
_OPTIONS = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
_pool = ThreadPoolExecutor(THREADS, thread_name_prefix="recstore-kernel")


def kernel(function: _Function) -> _Function:
    """Compile a function that never allocates: callers pass its output and scratch arrays.

    That lets numba leave out reference counting, which costs more than these loops do.
    """
    return cast(_Function, numba.njit(cache=True, nogil=True, **_OPTIONS)(function))


def helper(function: _Function) -> _Function:
    """A kernel that only other kernels call. It compiles faster with no entry from Python."""
    return cast(_Function, numba.njit(no_cpython_wrapper=True, **_OPTIONS)(function))


def share_with_kernels(*functions: Callable[..., Any]) -> None:
    """Let kernels call these plain functions, which may call one another."""
    for function in functions:
        register_jitable(error_model="numpy", _nrt=False)(function)


def implements(stub: Callable[..., Any], kind: type) -> Callable[[_Function], _Function]:
    """In kernels, the stub stands for this function where its first argument is such a tuple."""

    def register(function: _Function) -> _Function:
        def choose(first: Any, *_: Any) -> Any:
            return function if first.instance_class is kind else None

        overload(stub, jit_options=_OPTIONS, strict=False)(choose)
        return function

    return register


def inlined(function: _Function) -> _Function:
    """A helper that is pasted into the kernels that call it, and so may return a view."""
    return cast(_Function, numba.njit(inline="always")(function))


@intrinsic  # type: ignore[untyped-decorator]
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Ask the processor for a cell that is needed soon. Any index is harmless."""

    def generate(context: Any, builder: Any, signature: Any, given: Any) -> None:
        cells = context.make_array(signature.args[0])(context, builder, given[0]).data
        address = builder.bitcast(builder.gep(cells, [given[1]]), cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
        to_read, to_keep, as_data = map(cgutils.int32_t, (0, 3, 1))
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, to_read, to_keep, as_data])

    return numba.void(array, numba.intp), generate


def lanes_for(work: Array, worth_threads: int) -> int:
    return THREADS if len(work) >= worth_threads else 1


def share_out(
    task: Callable[[int, int], _Result], work: Array, worth_threads: int
) -> list[_Result]:
    """Run `task(lane, lanes)` on each lane, which takes its own share of the work."""
    if lanes_for(work, worth_threads) == 1:
        return [task(0, 1)]
    others = [_pool.submit(task, lane, THREADS) for lane in range(1, THREADS)]
    return [task(0, THREADS), *(other.result() for other in others)]
