"""Summaries of weighted particles, and resampling them."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Sequence
from itertools import accumulate
from math import exp, fsum, inf, log, sqrt

from ppl.errors import Error

RESAMPLE_BELOW = 0.5  # As a share of the particles.


def log_mean(log_weights: Sequence[float], count: int) -> float:
    """The log of the mean of `count` weights, of which those not given are zero."""
    top = max(log_weights, default=-inf)
    return top if top == -inf else top + log(fsum([exp(w - top) for w in log_weights]) / count)


def effective_count(log_weights: Sequence[float]) -> float:
    """Kish's effective sample size, without loading NumPy."""
    top = max(log_weights)
    weights = [exp(w - top) for w in log_weights]
    return sum(weights) ** 2 / sum([w * w for w in weights]) if top > -inf else 0.0


def heated(heat: float, rise: float) -> float:
    """The next heat in tempering, which ends at exactly 1."""
    if rise == 1 - heat:
        return 1.0
    if rise <= 1e-9 * heat:
        raise Error(
            "the particles' weights grow without bound, so the posterior may be improper",
            help="look for a `factor` that rises faster than the prior falls",
        )
    return heat + rise


def relative_error(effective: float, count: int) -> float:
    """The standard error of the log of a mean weight."""
    return sqrt(max(1 / effective - 1 / count, 0.0))


def systematic(log_weights: Sequence[float], count: int, offset: float) -> list[int]:
    """The parents of `count` new particles, from one uniform number."""
    top = max(log_weights)
    ends = list(accumulate([exp(w - top) for w in log_weights]))
    spacing, last = ends[-1] / count, ends.index(ends[-1])
    return [bisect_right(ends, (n + offset) * spacing, hi=last) for n in range(count)]
