"""Rules for stochastic gradient ascent. The fields are the options, under WebPPL's names.

A rule gives the move for a gradient, and keeps what it must in the two rows of `memory`.
"""

from __future__ import annotations

from math import sqrt
from typing import NamedTuple

import numpy as np

from ppl.graph.evaluate import Array

_TINY = 1e-8


class Sgd(NamedTuple):
    stepSize: float = 0.1
    stepSizeDecay: float = 1.0
    mu: float = 0.0  # The momentum.

    def move(self, gradient: Array, memory: Array, step: int) -> Array:
        memory[0] = self.mu * memory[0] + self.stepSize * self.stepSizeDecay**step * gradient
        return memory[0]  # type: ignore[no-any-return]


class Adagrad(NamedTuple):
    stepSize: float = 0.1

    def move(self, gradient: Array, memory: Array, step: int) -> Array:
        memory[0] += gradient * gradient
        return _scaled(self.stepSize * gradient, memory[0])


class Rmsprop(NamedTuple):
    stepSize: float = 0.1
    decayRate: float = 0.9

    def move(self, gradient: Array, memory: Array, step: int) -> Array:
        memory[0] += (1 - self.decayRate) * (gradient * gradient - memory[0])
        return _scaled(self.stepSize * gradient, memory[0])


class Adam(NamedTuple):
    """Kingma and Ba (2015)."""

    stepSize: float = 0.001
    stepSizeDecay: float = 1.0
    decayRate1: float = 0.9
    decayRate2: float = 0.999

    def move(self, gradient: Array, memory: Array, step: int) -> Array:
        mean, square = memory
        mean += (1 - self.decayRate1) * (gradient - mean)
        square += (1 - self.decayRate2) * (gradient * gradient - square)
        unbiased = sqrt(1 - self.decayRate2 ** (step + 1)) / (1 - self.decayRate1 ** (step + 1))
        return _scaled(self.stepSize * self.stepSizeDecay**step * unbiased * mean, square)


OPTIMISERS = {"sgd": Sgd, "gd": Sgd, "adagrad": Adagrad, "rmsprop": Rmsprop, "adam": Adam}


def _scaled(move: Array, square: Array) -> Array:
    return move / (np.sqrt(square) + _TINY)
