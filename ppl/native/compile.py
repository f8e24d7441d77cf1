"""A log density and its gradient as a C function.

    rewrite     the graph in forms that are quicker or more accurate
    templates   the graph cut into small pieces, most of them of the same few shapes
    schedule    the pieces ordered into loops
    tape        those loops' operands as arrays
    emit        LLVM code for each distinct loop

The code holds no data, so it does not grow with the data, and is cached from one run to the next.
"""

from __future__ import annotations

import ctypes
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ppl.graph.builder import Builder
from ppl.graph.gradient import depending_on
from ppl.native import emit, jit
from ppl.native.rewrite import rewrite
from ppl.native.schedule import Schedule
from ppl.native.tape import CACHE_LINE, Tape, aligned
from ppl.native.templates import Cutter
from ppl.numeric.node import Node, Term, ancestors

_SIGNATURE = ctypes.CFUNCTYPE(ctypes.c_double, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_void_p)


class Compiled:
    """`address` is that of `double f(const double *x, double *gradient, void *workspace)`.

    Compiled without a gradient, it never touches that argument.
    """

    def __init__(self, tape: Tape, dimension: int, gradient: bool) -> None:
        self.tape = tape
        self.dimension = dimension
        self.gradient = gradient
        self.ir = emit.module(tape.loops)
        self.address = jit.load(jit.cached_object_code(self.ir), emit.ENTRY)
        self._function = _SIGNATURE(self.address)
        self._own_workspace = self.workspace()

    def __reduce__(self) -> tuple[Any, ...]:
        return Compiled, (self.tape, self.dimension, self.gradient)

    def workspace(self) -> NDArray[np.float64]:
        """Memory for one thread. It points into itself, so a copy of it will not serve another."""
        tape = self.tape
        size = len(tape.starts) - 1
        room = size + -size % CACHE_LINE + CACHE_LINE  # A vector may be read from the last slot.
        values = 2 * CACHE_LINE
        adjoints = values + room
        partials = adjoints + room
        memory: Any = (ctypes.c_double * (partials + tape.partials_size + 2 * CACHE_LINE))()
        memory.tape = tape  # The arrays then live as long as the pointers to them.
        workspace = aligned(np.frombuffer(memory))
        shared = (tape.records, tape.slots, tape.constants, tape.starts, tape.edges)
        own = (workspace[values:], workspace[adjoints:], workspace[partials:])
        addresses = [array.ctypes.data for array in (*shared, *own)]
        header = emit.Header._make(
            [*addresses, 8 * self.dimension, 8 * self.dimension * self.gradient, size]
        )
        workspace.view(np.uint64)[: len(header)] = header
        return workspace

    def __call__(self, x: ArrayLike) -> tuple[float, NDArray[np.float64]]:
        """The value and gradient at `x`. Not for several threads at once."""
        point = np.ascontiguousarray(x, float).reshape(self.dimension)
        gradient = np.zeros(self.dimension)
        workspace = self._own_workspace
        value = self._function(point.ctypes.data, gradient.ctypes.data, workspace.ctypes.data)
        return value, gradient


def compile_density(
    log_density: Term, variables: Sequence[Node], *, gradient: bool = True
) -> Compiled:
    """An index among the `variables` is passed as a double, and its gradient is zero."""
    term = rewrite(log_density)
    graph = term.graph if isinstance(term, Node) else Builder()
    root = graph.intern("add_all", (term,))  # Whatever the term is, this has a slot of its own.
    nodes = ancestors([root])
    cutter = Cutter(root, nodes, depending_on(variables, nodes) if gradient else ())
    schedule = Schedule(cutter.tasks(), variables, jit.vector_width())
    return Compiled(Tape(schedule, cutter.tables), len(variables), gradient)
