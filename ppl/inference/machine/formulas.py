"""Arithmetic and draws on open numbers, written down as the instructions of a plan."""

from __future__ import annotations

import ctypes
from collections.abc import Sequence
from functools import cache
from itertools import accumulate
from math import isfinite
from typing import Any

from ppl.inference.machine.core import asking
from ppl.inference.machine.core.words import SLOT, Word
from ppl.native.subset.primitives import bits_of
from ppl.numeric import ops
from ppl.numeric.node import Graph, Node, Term, Unstageable
from ppl.numeric.operations import OPERATIONS

_INSTRUCTIONS = {
    "fadd": asking.ADD,
    "fsub": asking.SUBTRACT,
    "fmul": asking.MULTIPLY,
    "fdiv": asking.DIVIDE,
    "fcmp olt": asking.LESS,
    "fcmp ole": asking.LESS_EQUAL,
    "fcmp oeq": asking.EQUAL,
}
_FORMULAS = {
    "fneg": lambda x: x * -1.0,
    "and": lambda x, y: ops.where(x, ops.where(y, True, False), False),
    "or": lambda x, y: ops.where(x, True, ops.where(y, True, False)),
    "not": lambda x: ops.where(x, False, True),
}
_LONGEST = 300_000  # Slots.


class Formula(Graph):
    """Each node's `data` is its operand. It is also the source of random numbers for a draw."""

    def __init__(self) -> None:
        super().__init__()
        self.restart(0)

    def restart(self, slots: int) -> None:
        """The first slots have what the holes stand for."""
        self.code: list[int] = []
        self.slots = slots

    def write(self, *instruction: int) -> Word:
        """Gives the operand for its result."""
        if self.slots > _LONGEST:
            raise Unstageable("the formula is too long")
        self.code += instruction
        self.slots += 1
        return SLOT << 48 | self.slots - 1

    def node(self, operand: Word, is_truth: bool = False) -> Node:
        return Node(self, "computed", (), operand, 2 * is_truth)

    def compute(self, operation: int, *operands: Any, is_truth: bool = False) -> Node:
        written = [each.data if type(each) is Node else bits_of(each) for each in operands]
        return self.node(self.write(operation, *[*written, 0, 0, 0][:3]), is_truth)

    def require(self, truth: Any) -> None:
        self.compute(asking.REQUIRE, truth)

    def apply(self, name: str, *operands: Any) -> Term:
        operation = OPERATIONS[name]
        form: Any = _FORMULAS.get(str(operation.native), operation.native)
        if not isinstance(form, str):
            return form(*operands)  # type: ignore[no-any-return]
        if form == "select":
            is_truth = all(type(x) is bool or getattr(x, "size", 0) == 2 for x in operands[1:])
            return self.compute(asking.SELECT, *operands, is_truth=is_truth)
        if form in _INSTRUCTIONS:
            return self.compute(_INSTRUCTIONS[form], *operands, is_truth=operation.truth)
        if form == "pow" and not all(type(x) is Node or isfinite(x) for x in operands):
            raise Unstageable("C's powers differ from JavaScript's here")
        result = self.compute(asking.C_FUNCTION, *operands)
        self.code[-1] = _c_function(form.removeprefix("llvm."))
        return result

    def select(self, index: Any, options: Sequence[Any], size: int = 0) -> Term:
        result = options[0]
        for place, option in enumerate(options[1:], 1):
            result = ops.where(index >= float(place), option, result)
        return result  # type: ignore[no-any-return]

    def uniform(self) -> Node:
        return self.compute(asking.UNIFORM)

    def normal(self) -> Node:
        return self.compute(asking.NORMAL)

    def integer(self, count: Any) -> Any:
        return ops.floor(self.uniform() * count)

    def categorical(self, weights: Sequence[Any]) -> Any:
        *ends, total = accumulate(weights)
        point = self.uniform() * total
        return ops.add_all([0.0 * point, *[end <= point for end in ends]])

    def gamma(self, shape: Any) -> Node:
        return self.compute(asking.GAMMA, shape)

    def poisson(self, mean: Any) -> Node:
        return self.compute(asking.POISSON, mean)

    def binomial(self, trials: Any, p: Any) -> Node:
        return self.compute(asking.BINOMIAL, trials, p)


@cache
def _c_function(name: str) -> int:
    """Raises AttributeError for one that C lacks."""
    return ctypes.cast(getattr(ctypes.CDLL(None), name), ctypes.c_void_p).value or 0
