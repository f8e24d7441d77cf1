"""The metric of NUTS, estimated from draws and the gradients at them.

It solves `S @ cov(gradients) @ S = cov(draws)`, which for a Gaussian gives its covariance exactly,
however few or unmixed the draws are: Seyboldt, Carlson and Carpenter, "Preconditioning Hamiltonian
Monte Carlo by minimizing Fisher divergence".
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ppl.graph.evaluate import Array

_DENSE = 16  # Up to this many dimensions every axis is cheap enough to keep.
_CUTOFF = 1.7  # Otherwise only those whose variance the diagonal misses by this factor,
_MOST_AXES = 100  # and no more than these.


class Metric(NamedTuple):
    """`L @ L.T`, where `L = diag(scales) @ (I + axes.T @ diag(stretches) @ axes)`."""

    scales: Array
    axes: Array  # If there are many dimensions, the most important come first.
    stretches: Array


def diagonal(scales: Array) -> Metric:
    return Metric(scales, np.zeros((0, len(scales))), np.zeros(0))


def diagonal_scales(draws: Array, gradients: Array, fallback: Array) -> Array:
    """From arrays of shape (..., draw, coordinate). `fallback` serves where they say nothing."""
    spread = draws.var(axis=-2)
    scales = (spread / gradients.var(axis=-2)) ** 0.25
    # A gradient that hardly changes, as in an exponential tail, says little about the scale.
    scales = np.fmin(scales, 30 * np.fmax(np.sqrt(spread), fallback))
    moved = (draws != draws[..., :1, :]).any(axis=-2)
    return np.where(moved & (scales > 1e-100) & (scales < 1e100), scales, fallback)


def fit(draws: Array, gradients: Array, previous: Metric, most_dimensions: int) -> Metric:
    """From arrays of shape (chain, draw, coordinate). Correlations are sought in a subspace of at
    most `most_dimensions`, since they cost its cube."""
    size = draws.shape[2]
    # Rows in order of time, so that the draws held out below come after the others.
    x, g = (
        (a - a.mean(axis=1, keepdims=True)).swapaxes(0, 1).reshape(-1, size)
        for a in (draws, gradients)
    )
    # A few long or short axes would otherwise distort the scale of every coordinate in them.
    known = previous.axes[: size // 8 if size > _DENSE else 0]
    rest_x, rest_g = (a - a @ known.T @ known for a in (x / previous.scales, g * previous.scales))
    scales = previous.scales * diagonal_scales(rest_x, rest_g, np.ones(size))
    x, g = x / scales, g * scales
    if size < 2 or not (abs(x).max() < 1e50 and 0 < abs(g).max() < 1e50):
        return diagonal(scales)
    if size <= _DENSE and len(x) >= 6 * size:
        variances, axes = _solve(x, g, 1e-14)
    else:
        variances, axes = _low_rank(x, g, most_dimensions)
    return Metric(scales, axes, np.sqrt(variances) - 1)


def _low_rank(x: Array, g: Array, most_dimensions: int) -> tuple[Array, Array]:
    """Few draws in many dimensions suggest correlations that are not there, so an axis is kept
    only if draws that were held out confirm it."""
    size, split = x.shape[1], len(x) * 3 // 4
    rows = split if size <= most_dimensions else min(split, most_dimensions // 2)
    picked = np.linspace(0, split - 1, rows).astype(int)
    if 2 * rows < size:
        span = np.linalg.qr(np.concatenate([x[picked], g[picked]]).T)[0]
        variances, axes = _solve(x[picked] @ span, g[picked] @ span, 1e-7)
        axes = axes @ span.T
    else:
        variances, axes = _solve(x[picked], g[picked], 1e-7 if rows < 2 * size else 1e-14)
    found = np.log(variances)
    held_out = np.log(np.linalg.norm(x[split:] @ axes.T, axis=0))
    held_out -= np.log(np.linalg.norm(g[split:] @ axes.T, axis=0))
    strength = np.nan_to_num(np.minimum(abs(found), held_out * np.sign(found)))
    kept = np.argsort(-strength)[: min(_MOST_AXES, (strength > np.log(_CUTOFF)).sum())]
    return np.exp(strength * np.sign(found))[kept], axes[kept]


def _solve(x: Array, g: Array, ridge: float) -> tuple[Array, Array]:
    """The eigenvalues of S and its eigenvectors, as rows. S is 1 where there are no data."""
    spread, steepness = x.T @ x, g.T @ g
    identity = np.eye(len(spread)) * ridge * max(np.trace(spread), np.trace(steepness))
    lower = np.linalg.cholesky(steepness + identity)
    # With C = lower @ lower.T, S = lower^-T @ sqrt(lower.T @ spread @ lower) @ lower^-1.
    values, vectors = np.linalg.eigh(lower.T @ (spread + identity) @ lower)
    half = np.linalg.solve(lower.T, vectors * np.maximum(values, values[-1] * 1e-16) ** 0.25)
    variances, axes = np.linalg.eigh(half @ half.T)
    return np.maximum(variances, variances[-1] * 1e-16), axes.T
