"""Room for a program's recursion, which translated code takes from Python's own stack."""

from __future__ import annotations

import _thread
import sys
from collections.abc import Callable
from types import FunctionType
from typing import Any, TypeVar

from ppl import limits

T = TypeVar("T")

# Calls between Python functions use no C stack, but those through a built-in written in C do.
_C_BYTES_PER_CALL = 640
_LEAST_C_BYTES = 2**24

# CPython maps and unmaps a chunk of frames each time a recursion crosses its edge, which can
# cost more than the calls. One frame of this many slots makes it map a chunk with as much to spare.
_FRAME_SLOTS = 2**21


def with_deep_stack(task: Callable[[], T]) -> T:
    """Run the task on a thread of its own. An interrupt of this thread is passed on to it."""
    outcome: list[Any] = []
    finished = _thread.allocate_lock()
    finished.acquire()

    def work() -> None:
        try:
            roomy = _call.__code__.replace(co_stacksize=_FRAME_SLOTS)
            outcome.extend((FunctionType(roomy, {})(task), None))
        except BaseException as problem:
            outcome.extend((None, problem))
        finally:
            finished.release()

    depth = sys.getrecursionlimit()
    pages = max(limits.DEPTH.value * _C_BYTES_PER_CALL, _LEAST_C_BYTES) >> 16
    size = _thread.stack_size(pages << 16)
    sys.setrecursionlimit(max(depth, limits.DEPTH.value))
    try:
        worker = _thread.start_new_thread(work, ())
        _thread.stack_size(size)
        _wait(finished, worker)
    finally:
        sys.setrecursionlimit(depth)
    result, problem = outcome
    if problem is not None:
        raise problem
    return result  # type: ignore[no-any-return]


def _call(task: Callable[[], T]) -> T:
    return task()


def _wait(finished: _thread.LockType, worker: int) -> None:
    try:
        # A signal that lands just before the wait begins is only seen once the wait times out.
        while not finished.acquire(timeout=0.2):
            pass
    except BaseException:
        from ctypes import c_ulong, py_object, pythonapi

        pythonapi.PyThreadState_SetAsyncExc(c_ulong(worker), py_object(KeyboardInterrupt))
        finished.acquire()
        raise
