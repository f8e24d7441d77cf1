"""The tag of a distribution: its class, whether it is improper and scalar, and how it moves.

The classes here choose among listed values, so their work depends on a length, and no one formula
serves them. Every other family is asked of Python.
"""

from __future__ import annotations

from ppl.inference.machine.core.words import Cell

BERNOULLI, RANDOM_INTEGER, DISCRETE, CATEGORICAL, UNIFORM_DRAW, DELTA, MARGINAL = range(7)
INDEPENDENT = 7  # The other classes follow, in the order in which they are met.

WAY, SCALAR, IMPROPER = 7, 8, 16
CLASS = 32


def family_of(distribution: Cell) -> int:
    return distribution.tag >> 5


def is_listed(distribution: Cell) -> bool:
    return CATEGORICAL <= family_of(distribution) <= DELTA
