"""How kernels are compiled and spread over cores."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar, cast

import numba

from recstore.rows import Array

_Function = TypeVar("_Function", bound=Callable[..., Any])

THREADS = min(os.cpu_count() or 1, 4)
_pool = ThreadPoolExecutor(THREADS, thread_name_prefix="recstore-kernel")


def kernel(function: _Function) -> _Function:
    """Compile a function that never allocates: callers pass its output and scratch arrays.

    That lets numba leave out reference counting, which costs more than these loops do.
    """
    compiler = numba.njit(cache=True, nogil=True, error_model="numpy", _nrt=False)
    return cast(_Function, compiler(function))


def inlined(function: _Function) -> _Function:
    """A helper that is pasted into the kernels that call it, and so may return a view."""
    return cast(_Function, numba.njit(inline="always")(function))


def share_out(task: Callable[[int, int], None], work: Array, worth_threads: int) -> None:
    """Run `task(lane, lanes)` on each lane, which takes every `lanes`-th element of the work."""
    if len(work) < worth_threads:
        task(0, 1)
        return
    others = [_pool.submit(task, lane, THREADS) for lane in range(1, THREADS)]
    task(0, THREADS)
    for other in others:
        other.result()
