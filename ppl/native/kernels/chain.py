"""The state of one Markov chain, and its random numbers."""

from __future__ import annotations

from math import inf, log, sqrt

from ppl.native.kernels.record import Floats, Integers, Record
from ppl.native.subset.primitives import shifted, wrapped

# SplitMix64: Steele, Lea and Flood (2014), "Fast splittable pseudorandom number generators".
_INCREMENT = 0x9E3779B97F4A7C15
_FIRST_MIXER = 0xBF58476D1CE4E5B9
_SECOND_MIXER = 0x94D049BB133111EB


class Chain(Record):
    size: int
    state: Floats  # `size` coordinates, then whatever else the densities read.
    sizes: Integers  # How many values each finite coordinate takes; zero for the others.
    log_density: float
    seed: int
    tuning: int  # Whether step sizes may still change.
    work: int  # Evaluations of a density or a factor, each counted at its cost.
    proposals: int
    accepted: float
    walls: int  # Proposals at which the density was zero.
    undefined: int  # Proposals at which it was not a number,
    undefined_at: Floats  # and the last of them.


def uniform(chain: Chain) -> float:
    """Strictly between 0 and 1."""
    chain.seed = bits = wrapped(chain.seed + _INCREMENT)
    bits = (bits ^ shifted(bits, 30)) * _FIRST_MIXER
    bits = (bits ^ shifted(bits, 27)) * _SECOND_MIXER
    return (shifted(bits ^ shifted(bits, 31), 12) + 0.5) * 2.0**-52


def fill_normal(chain: Chain, size: int, target: Floats) -> None:
    """Standard Gaussian numbers, by the polar method."""
    filled = 0
    while filled < size:
        x, y = 2 * uniform(chain) - 1, 2 * uniform(chain) - 1
        square = x * x + y * y
        if square < 1:
            stretch = sqrt(-2 * log(square) / square)
            target[filled] = x * stretch
            if filled + 1 < size:
                target[filled + 1] = y * stretch
            filled += 2


def accepts(chain: Chain, log_ratio: float) -> bool:
    """The Metropolis test. An infinite density is an overflow, and is refused as NaN is."""
    if not -inf < log_ratio < inf:
        return False
    draw = uniform(chain)
    # Bounds on the logarithm settle most cases.
    return draw - 1 < log_ratio or (1 - 1 / draw < log_ratio and log(draw) < log_ratio)


def note(chain: Chain, log_density: float) -> None:
    """Remember a proposal that met a constraint, or what may be the program's error."""
    if log_density == -inf:
        chain.walls += 1
    elif log_density != log_density:
        chain.undefined += 1
        copy(chain.size, chain.state, chain.undefined_at)


def copy(size: int, source: Floats, target: Floats) -> None:
    for k in range(size):
        target[k] = source[k]
