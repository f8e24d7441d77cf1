"""What an operation is, and how one function serves floats, arrays and nodes.

The table of operations is `ops.py`.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from math import nan
from typing import Any

from ppl.numeric.node import Node

Function = Callable[..., Any]

OPERATIONS: dict[str, Operation] = {}

# Up to this size, mapping the scalar form over an array is quicker than importing SciPy.
_MAPPED_SIZE = 20_000


class Operation:
    """One row of the table.

    scalar    computes on floats, and may raise as the `math` module does
    edge      gives IEEE's result where `scalar` raises
    array     a function's name in NumPy or, after "special.", in SciPy; or a formula
    native    an instruction or function that `native/` knows; or a formula
    partials  for each operand, the derivative as a formula of the result and the operands,
              or None if it is zero; a variadic operation has one, of the result and an operand
    truth     whether the result is always true or false

    A formula is a function written with other operations.
    """

    __slots__ = ("array", "edge", "name", "native", "partials", "scalar", "truth")

    def __init__(
        self,
        name: str,
        scalar: Function,
        array: str | Function,
        native: str | Function,
        *partials: Function | None,
        edge: Function = lambda *operands: nan,
        truth: bool = False,
    ) -> None:
        self.name = name
        self.scalar = scalar
        self.edge = edge
        self.array = array
        self.native = native
        self.partials = partials
        self.truth = truth
        OPERATIONS[name] = self

    def on_floats(self, *operands: float) -> Any:
        try:
            return self.scalar(*operands)
        except (ArithmeticError, ValueError):
            return self.edge(*operands)

    def on_arrays(self, *operands: Any) -> Any:
        """The caller silences NumPy's warnings, and passes float64 unless truth is expected."""
        import numpy as np

        if not isinstance(self.array, str):
            return self.array(*operands)
        module, _, name = self.array.rpartition(".")
        if not module:
            return getattr(np, name)(*operands)
        if np.broadcast(*operands).size <= _MAPPED_SIZE:
            return np.asarray(np.frompyfunc(self.on_floats, len(operands), 1)(*operands), float)
        from scipy import special

        return getattr(special, name)(*operands)

    def on_any(self, operands: Sequence[Any]) -> Any:
        scalars = True
        for operand in operands:
            if type(operand) is Node:
                return operand.graph.apply(self.name, *operands)
            if not isinstance(operand, (float, int)):
                scalars = False
        if scalars:
            return self.on_floats(*map(float, operands))
        import numpy as np

        with np.errstate(all="ignore"):
            result = self.on_arrays(*[np.asarray(operand, float) for operand in operands])
        return result if np.ndim(result) else np.asarray(result).item()


def unary(*row: Any, **options: Any) -> Callable[[Any], Any]:
    """Enters a row in the table, and gives the function that applies it."""
    operation = Operation(*row, **options)
    scalar, edge, on_any = operation.scalar, operation.edge, operation.on_any

    def function(x: Any) -> Any:
        if type(x) is float:
            try:
                return scalar(x)
            except (ArithmeticError, ValueError):
                return edge(x)
        return on_any((x,))

    return function


def binary(*row: Any, **options: Any) -> Callable[[Any, Any], Any]:
    operation = Operation(*row, **options)
    scalar, edge, on_any = operation.scalar, operation.edge, operation.on_any
    # Connectives are mostly given bools, which they need not convert.
    quick = (float, bool) if operation.truth else (float,)

    def function(x: Any, y: Any) -> Any:
        if type(x) in quick and type(y) in quick:
            try:
                return scalar(x, y)
            except (ArithmeticError, ValueError):
                return edge(x, y)
        return on_any((x, y))

    return function


def ternary(*row: Any, **options: Any) -> Callable[[Any, Any, Any], Any]:
    on_any = Operation(*row, **options).on_any
    return lambda x, y, z: on_any((x, y, z))


def variadic(*row: Any, **options: Any) -> Callable[[Sequence[Any]], Any]:
    """The function takes its operands as one sequence."""
    return Operation(*row, **options).on_any
