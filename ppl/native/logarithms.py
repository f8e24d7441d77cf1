"""The logarithms of probabilities as programs write them, in forms that cannot saturate.

A probit, an ordinal model or a softmax rounds to 0 or 1 a short way from its posterior, which a
sampler would take for a wall. Each function that may give None does so if it knows nothing better.
"""

from __future__ import annotations

from math import inf
from typing import Any

from ppl.graph.bounds import Range, range_of
from ppl.numeric import ops
from ppl.numeric.node import Node

_WIDEST_LOGSUMEXP = 12
_LONGEST_CHAIN = 64  # Of additions. A running total would otherwise take quadratic time.


def inside(term: Any, kind: str) -> Any:
    """The first operand of a node of that kind, or else None."""
    return term.operands[0] if type(term) is Node and term.kind == kind else None


def pairs(term: Any, kind: str) -> list[tuple[Any, ...]]:
    """The operands of a commutative node of that kind, in both orders."""
    return [term.operands, term.operands[::-1]] if inside(term, kind) is not None else []


def narrow_logsumexp(*terms: Any) -> Any:
    while len(terms) > _WIDEST_LOGSUMEXP:
        terms = tuple(ops.logsumexp(terms[start : start + 8]) for start in range(0, len(terms), 8))
    return ops.logsumexp(terms)


class Logarithms:
    def __init__(self) -> None:
        self._ranges: dict[Node, Range | None] = {}
        self._sums: dict[Node, Any] = {}

    def log(self, x: Any) -> Any:
        if (logarithm := _direct(x)) is not None:
            return logarithm
        if (square := inside(x, "sqrt")) is not None:
            return 0.5 * ops.log(square)
        if inside(x, "subtract") is not None:
            return self._difference(*x.operands)
        for one, other in pairs(x, "add"):
            if one == 1.0 and inside(other, "exp") is not None:
                return self.log1p(other)
        for factor, other in pairs(x, "multiply"):
            if (exponent := inside(other, "exp")) is not None:
                return _plain(factor) + exponent
        if inside(x, "divide") is not None:
            return self._ratio(*x.operands)
        return self.log_of_sum(x)

    def log1p(self, x: Any) -> Any:
        if (exponent := inside(x, "exp")) is not None:
            return ops.softplus(exponent)
        logarithm = _direct(inside(x, "negate"))
        return None if logarithm is None else complement(logarithm)

    def _difference(self, x: Any, y: Any) -> Any:
        if x == 1.0:
            return self.log1p(-y)
        a, b = inside(x, "sigmoid"), inside(y, "sigmoid")
        if a is not None and b is not None:
            return ops.log_complement(b - a) - ops.softplus(-a) - ops.softplus(b)
        a, b = inside(x, "exp"), inside(y, "exp")
        if a is not None and b is not None:
            return a + ops.where(ops.equal(b, -inf), 0.0, ops.log_complement(b - a))
        return None

    def _ratio(self, x: Any, y: Any) -> Any:
        below = self.log_of_sum(y) if _is_sum(y) else inside(y, "exp")
        return None if below is None else _plain(x) - below

    def log_of_sum(self, x: Any) -> Any:
        """Of a sum of exponentials, such as a softmax divides by."""
        if not _is_sum(x):
            return None
        if x not in self._sums:
            terms = summands(x)
            is_known = all(map(self._is_exponential, terms))
            logarithms = (ops.log(t) if type(t) is float else self.log(t) for t in terms)
            self._sums[x] = narrow_logsumexp(*logarithms) if is_known else None
        return self._sums[x]

    def _is_exponential(self, term: Any) -> bool:
        if type(term) is float:
            return term == 1.0
        for weight, power in pairs(term, "multiply") or [(1.0, term)]:
            exponent = inside(power, "exp")
            # A positive parameter is the exponential of a variable, but stays in range.
            if exponent is not None and exponent.kind != "variable":
                bounds = range_of(weight, self._ranges)
                return bounds is not None and bounds.low >= 0
        return False


def complement(score: Any) -> Any:
    """`log(1 - exp(score))`, as the other tail of a distribution that `score` is one tail of."""
    if (other := inside(score, "log_complement")) is not None:
        return other
    if (z := inside(score, "log_ndtr")) is not None:
        return ops.log_ndtr(-z)
    if (logit := inside(inside(score, "negate"), "softplus")) is not None:
        return -ops.softplus(-logit)
    if (test := inside(score, "where")) is not None:
        return ops.where(test, *map(complement, score.operands[1:]))
    return ops.log_complement(score)


def summands(term: Any) -> list[Any]:
    """In order. Only the first operand of a sum is opened, which is how a loop builds one."""
    found: list[Any] = []
    while _is_sum(term) and len(found) < _LONGEST_CHAIN:
        term, *rest = term.operands
        found += rest[::-1]
    return [term, *found[::-1]]


def _is_sum(term: Any) -> bool:
    return type(term) is Node and term.kind in ("add", "add_all")


def _direct(x: Any) -> Any:
    logit = inside(x, "sigmoid")
    return inside(x, "exp") if logit is None else -ops.softplus(-logit)


def _plain(x: Any) -> Any:
    logarithm = _direct(x)
    return ops.log(x) if logarithm is None else logarithm
