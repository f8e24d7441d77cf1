"""How far draws can be trusted.

R-hat and effective sample sizes follow Vehtari et al. (2021), "Rank-normalization, folding, and
localization"; Pareto k follows Vehtari et al. (2024), "Pareto smoothed importance sampling".
"""

from __future__ import annotations

import math
from collections.abc import Mapping
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

MIN_ESS = 400
MAX_PARETO_K = 0.7
_FEWEST_DRAWS = 8  # In each chain.
_BLOCK = 1 << 17  # Numbers handled at a time, so that they stay in the processor's cache.
_FALSE_ALARM = 0.02  # The chance that R-hat fails some quantity of chains that have mixed.


class Mixing(NamedTuple):
    """Of one quantity, or arrays of many. NaN for a constant, and for too few draws."""

    rhat: Any
    ess: Any
    tail_ess: Any
    mcse: Any  # Of the mean.


def assess(draws: NDArray[Any]) -> Mixing:
    """The diagnostics of an array with shape (quantity, chain, draw)."""
    found = np.full((len(Mixing._fields), len(draws)), np.nan)
    if draws.shape[2] >= _FEWEST_DRAWS:
        varying = np.flatnonzero((draws != draws[:, :1, :1]).any(axis=(1, 2)))
        step = max(1, _BLOCK // (draws.shape[1] * draws.shape[2]))
        with np.errstate(all="ignore"):
            for start in range(0, len(varying), step):
                block = varying[start : start + step]
                found[:, block] = _assess(draws[block].astype(np.float64, copy=False))
    return Mixing(*found)


def assess_each(columns: Mapping[str, NDArray[Any]]) -> dict[str, Mixing]:
    """The diagnostics of named arrays, all with the same shape (chain, draw)."""
    if not columns:
        return {}
    rows = np.transpose(assess(np.stack(list(columns.values())))).tolist()
    return {name: Mixing(*row) for name, row in zip(columns, rows, strict=True)}


def judge(columns: Mapping[str, NDArray[Any]], min_ess: float = MIN_ESS) -> list[str]:
    """What is wrong with these named arrays of shape (chain, draw), as sentences."""
    if not columns:
        return []
    chains, length = next(iter(columns.values())).shape
    if length < _FEWEST_DRAWS:
        return [f"{length} draws in a chain are too few to check"]
    return verdict(assess_each(columns), chains, min_ess)


def verdict(mixing: Mapping[str, Mixing], chains: int, min_ess: float = MIN_ESS) -> list[str]:
    """What is wrong with quantities that have been assessed. Constants pass.

    The worst of many noisy estimates looks bad by chance, so the bounds allow for their number.
    """
    judged = {name: found for name, found in mixing.items() if found.ess == found.ess}
    if not judged:
        return []
    # Once chains have mixed, R-hat is near 1 + halves * spread / (2 * ESS).
    halves = 2 * chains
    excess = halves * _spread_bound(halves - 1, _FALSE_ALARM / len(judged)) / 2
    min_tail_ess = min_ess / (1 + 0.15 * math.log(len(judged)))
    apart, few, few_in_tails = {}, {}, {}
    for name, (rhat, ess, tail_ess, _) in judged.items():
        if rhat > 1 + min(0.1, max(0.01, excess / max(min(ess, tail_ess), min_ess, 1))):
            apart[name] = rhat
        elif ess < min_ess:
            few[name] = ess
        elif tail_ess < min_tail_ess:
            few_in_tails[name] = tail_ess
    problems = []
    if apart:
        worst = max(apart, key=apart.__getitem__)
        problems.append(f"the chains disagree on {_some(worst, apart)} (R-hat {apart[worst]:.2f})")
    for failed, where in ((few, "of"), (few_in_tails, "in the tails of")):
        if failed:
            worst = min(failed, key=failed.__getitem__)
            problems.append(
                f"too few effective draws {where} {_some(worst, failed)} "
                f"({int(failed[worst])}, where {min_ess:g} are wanted)"
            )
    return problems


def weighted_ess(log_weights: Floats) -> float:
    """The number of unweighted draws that these weighted ones are worth (Kish)."""
    top = log_weights.max()
    if top == -np.inf:
        return 0.0
    weights = np.exp(log_weights - top)
    return float(weights.sum() ** 2 / np.square(weights).sum())


def pareto_k(log_weights: Floats) -> float:
    """The shape of the weights' upper tail; above 0.7, their averages cannot be trusted.

    NaN if too few of the largest weights differ for there to be a tail.
    """
    size = math.ceil(min(len(log_weights) / 5, 3 * math.sqrt(len(log_weights))))
    if size < 5 or log_weights.max() == -np.inf:
        return math.nan
    largest = np.sort(np.partition(log_weights, -size - 1)[-size - 1 :])
    weights = np.exp(largest - largest[-1])
    tail = weights[weights > weights[0]] - weights[0]
    if len(np.unique(tail.round(12))) < 5:
        return math.nan
    # Zhang and Stephens (2009): average the profile likelihood over a grid.
    n, points = len(tail), 30 + int(math.sqrt(len(tail)))
    steps = 1 - np.sqrt(points / (np.arange(points) + 0.5))
    with np.errstate(all="ignore"):
        grid = steps / (3 * tail[int(n / 4 + 0.5) - 1]) + 1 / tail[-1]
        shapes = np.log1p(-grid[:, None] * tail).mean(axis=1)
        profile = n * (np.log(-grid / shapes) - shapes - 1)
        shares = np.exp(profile - profile.max())
        shape = np.log1p(-(grid @ shares) / shares.sum() * tail).mean()
    return float((n * shape + 5) / (n + 10))  # Drawn a little towards one half.


def judge_weights(log_weights: Floats, min_ess: float = MIN_ESS) -> list[str]:
    """What is wrong with these importance weights, as sentences."""
    ess = weighted_ess(log_weights)
    if ess < min_ess:
        return [f"the weights leave {int(ess)} effective draws, where {min_ess:g} are wanted"]
    # Weights that are nearly even can fit a heavy tail by chance, and do no harm.
    if ess < len(log_weights) / 2 and (k := pareto_k(log_weights)) > MAX_PARETO_K:
        return [f"a few draws carry too much of the weight (Pareto k {k:.2f})"]
    return []


def _some(worst: str, failed: Mapping[str, float]) -> str:
    return f"`{worst}`" + (f" and {len(failed) - 1} more" if len(failed) > 1 else "")


def _spread_bound(freedom: int, chance: float) -> float:
    """What a chi-square over its degrees of freedom exceeds by that chance (Wilson-Hilferty)."""
    variance = 2 / (9 * freedom)
    return float(1 - variance - _normal_quantile(np.array(chance)) * math.sqrt(variance)) ** 3


def _assess(draws: Floats) -> Mixing:
    halves = _split(draws)
    ordered = halves
    if not np.isfinite(halves).all():
        ordered = np.nan_to_num(halves, nan=2e300, posinf=1e300, neginf=-1e300)
    scores, ascending = _normal_scores(ordered)
    size = ascending.shape[1]
    median = ascending[:, size // 2 - 1 : size // 2 + 1].mean(axis=1)[:, None, None]
    folded, _ = _normal_scores(np.abs(ordered - median))
    tails = [ordered <= ascending[:, int(p * (size - 1)), None, None] for p in (0.05, 0.95)]
    sd = draws.std(axis=(1, 2), ddof=1)
    standard = (halves - halves.mean(axis=(1, 2), keepdims=True)) / sd[:, None, None]
    return Mixing(
        rhat=np.fmax(_rhat(scores), _rhat(folded)),
        ess=_ess(scores),
        tail_ess=np.minimum(*map(_ess, tails)),
        mcse=sd / np.sqrt(_ess(standard)),
    )


def _split(draws: Floats) -> Floats:
    half = draws.shape[2] // 2
    return np.concatenate([draws[..., :half], draws[..., -half:]], axis=1)


def _normal_scores(draws: Floats) -> tuple[Floats, Floats]:
    """Each draw's rank as a Gaussian quantile, ties sharing theirs; and the draws in order."""
    size = draws[0].size
    flat = draws.reshape(-1, size)
    order = (flat.argsort(axis=1) + np.arange(0, flat.size, size)[:, None]).ravel()
    ascending = flat.ravel()[order]
    starts_run = np.concatenate([[True], ascending[1:] != ascending[:-1]])
    starts_run[::size] = True
    starts = np.flatnonzero(starts_run)
    lengths = np.diff(starts, append=flat.size)
    scores = np.empty(flat.size)
    scores[order] = _score_table(size)[2 * (starts % size) + lengths - 1].repeat(lengths)
    return scores.reshape(draws.shape), ascending.reshape(flat.shape)


@lru_cache(maxsize=1)
def _score_table(size: int) -> Floats:
    """The Gaussian quantiles of ranks 1, 1.5, 2, ... `size`."""
    lower = _normal_quantile((np.arange(size) / 2 + 5 / 8) / (size + 1 / 4))
    return np.concatenate([lower, -lower[-2::-1]])


def _normal_quantile(p: Floats) -> Floats:
    """For `p` up to one half, to six places. SciPy's takes longer to import than all of this."""
    grid = np.linspace(-7, 0, 2000)
    log_cdf = np.log([math.erfc(z) / 2 for z in (grid / -math.sqrt(2)).tolist()])
    quantiles: Floats = np.interp(np.log(p), log_cdf, grid)
    return quantiles


def _rhat(draws: Floats) -> Floats:
    length = draws.shape[2]
    between = draws.mean(axis=2).var(axis=1, ddof=1)
    within = draws.var(axis=2, ddof=1).mean(axis=1)
    rhat: Floats = np.sqrt(between / within + (length - 1) / length)
    return rhat


def _ess(draws: NDArray[Any]) -> Floats:
    """By Geyer's initial monotone sequence. The draws are of order one, so floats of 32 bits do."""
    count, chains, length = draws.shape
    centred = draws.astype(np.float32)
    means = centred.mean(axis=2, dtype=np.float64)
    centred -= means[..., None].astype(np.float32)
    between = means.var(axis=1, ddof=1)[:, None]
    # Good chains forget within a few steps, and a few lags cost far less than all of them.
    pairs = np.zeros((count, max(1, (length - 1) // 2), 2))
    lags = min(2 * pairs.shape[1], 12)
    products = [np.vecdot(centred[..., lag:], centred[..., : length - lag]) for lag in range(lags)]
    early = _correlations(np.stack(products, axis=-1).mean(axis=1), between, length)
    pairs[:, : lags // 2] = early.reshape(count, -1, 2)
    slow = (pairs[:, : lags // 2].sum(axis=2) > 0).all(axis=1)
    if slow.any():
        every = _correlations(_lagged_products(centred[slow]), between[slow], length)
        pairs[slow] = every[:, : 2 * pairs.shape[1]].reshape(len(every), -1, 2)
    else:
        pairs = pairs[:, : lags // 2]
    sums = pairs.sum(axis=2)
    kept = np.logical_and.accumulate(sums > 0, axis=1)
    kept[:, -1] = False
    following = pairs[np.arange(count), kept.sum(axis=1), 0]
    time = 2 * np.minimum.accumulate(sums, axis=1).sum(axis=1, where=kept) - 1
    time = np.maximum(time + np.maximum(following, 0), 1 / math.log10(chains * length))
    ess: Floats = chains * length / np.nan_to_num(time, nan=1.0)
    return ess


def _lagged_products(centred: NDArray[Any]) -> NDArray[Any]:
    """For every lag, the sum of the products of draws that far apart, averaged over chains."""
    length = centred.shape[2]
    unit = 1 << max(0, length.bit_length() - 3)
    padded = -(-2 * length // unit) * unit  # Small factors make a quick transform.
    spectrum = np.fft.rfft(centred, padded)
    power = (np.square(spectrum.real) + np.square(spectrum.imag)).mean(axis=1)
    return np.fft.irfft(power, padded)[:, :length]


def _correlations(products: NDArray[Any], between: Floats, length: int) -> Floats:
    covariances = products.astype(np.float64) / length
    variance = covariances[:, :1]
    correlations: Floats = 1 - (variance * length / (length - 1) - covariances) / (
        variance + between
    )
    correlations[:, 0] = 1
    return correlations
