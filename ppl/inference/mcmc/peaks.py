"""Looks for separate peaks of a density, among draws from its prior and far beyond them."""

from __future__ import annotations

import numpy as np

from ppl.graph.evaluate import Array
from ppl.inference.mcmc.chains import Runner

_WIDEST = 12.0  # The most by which a draw's distance from the prior's median is multiplied.
_STEPS = (0.1, 0.5)  # The shares of the way to a peak at which to look for a valley.
_DIP = 0.5  # In log density.


def find_peaks(probe: Runner, drawn: Array, most: int) -> Array:
    """The densest point, then again and again the densest that valleys part from all before it."""
    points = _widened(probe, drawn)
    heights = _heights(probe, points)
    is_left = np.isfinite(heights)
    peaks: list[Array] = []
    while is_left.any() and len(peaks) < most:
        points, heights = points[is_left], heights[is_left]
        peaks.append(points[heights.argmax()])
        is_left = np.zeros(len(points), bool)
        for step in _STEPS:
            between = _rounded(probe, points + step * (peaks[-1] - points))
            is_left |= ~(_heights(probe, between) > heights - _DIP)
    return np.reshape(peaks, (-1, drawn.shape[1]))


def _heights(probe: Runner, points: Array) -> Array:
    heights, gradients = np.empty(len(points)), np.empty((len(points), probe.nuts.size))
    probe.advance(points, heights, gradients, lag=-1, restarts=True)
    return heights


def _widened(probe: Runner, drawn: Array) -> Array:
    """With about half of the coordinates moved outwards, or for finite ones, drawn evenly."""
    sizes, generator = probe.sampler.sizes, probe.sampler.random(1).generator
    median = np.sort(drawn[:255], axis=0)[127]
    far = median + (drawn - median) * _WIDEST ** generator.random(drawn.shape)
    far[:, sizes > 0] = generator.integers(sizes[sizes > 0], size=(len(drawn), (sizes > 0).sum()))
    is_moved = generator.random(drawn.shape) < generator.random((len(drawn), 1))
    return _rounded(probe, np.where(is_moved, far, drawn))


def _rounded(probe: Runner, points: Array) -> Array:
    whole = points[:, probe.sampler.target.reals :]
    whole.round(out=whole)
    return points
