"""Summaries estimated from draws, with their Monte Carlo errors."""

from __future__ import annotations

from math import inf, isfinite, sqrt

import numpy as np

from ppl.posterior.answers import Draws
from ppl.posterior.columns import Coded, Column, as_numbers
from ppl.posterior.diagnostics import Floats, weighted_ess
from ppl.posterior.summary import Ranked, Summary, merged, summary_of

MOST_SUPPORT = 1000


def estimate(draws: Draws) -> dict[str, Summary]:
    table = draws.table
    weights = table.weights
    worth = draws.count if table.log_weights is None else weighted_ess(table.log_weights)
    summaries = {}
    for name, column in table.columns.items():
        with np.errstate(all="ignore"):
            summary = _describe(column, weights)
            if summary.support is not None and len(summary.support) == 1:
                summaries[name] = summary
                continue
            rhat, ess, mcse = None, min(worth, draws.effective or inf), None
            numbers = as_numbers(column)
            if draws.chains is not None:
                rhat, ess, _, mcse = table.mixing[name]
            elif weights is not None and numbers is not None and summary.mean is not None:
                errors = np.where(weights > 0, weights * (numbers - summary.mean), 0.0)
                mcse = sqrt(errors @ errors * worth / ess)
            if mcse is None or numbers is None:
                mcse = _spread(summary) / sqrt(ess)
        summaries[name] = summary._replace(mcse=_known(mcse), ess=_known(ess), rhat=_known(rhat))
    return summaries


def _known(number: float | None) -> float | None:
    return None if number is None or number != number else float(number)


def _spread(summary: Summary) -> float:
    """What divided by the root of the ESS gives the error of the mean, or of any probability."""
    if summary.sd is not None:
        return summary.sd / sqrt(summary.present)
    return sqrt(max(prob * abs(1 - prob) for _, prob in summary.support or ()))


def _describe(column: Column, weights: Floats | None) -> Summary:
    if not isinstance(column, Coded):
        if column.dtype != bool:
            return _describe_numbers(column.astype(np.float64, copy=False), weights)
        column = Coded(column, [False, True])
    codes = column.codes.astype(np.intp, copy=False)
    masses = np.bincount(codes, weights, minlength=len(column.values))
    seen = np.flatnonzero(masses)
    probs = (masses[seen] / masses.sum()).tolist()
    summary = summary_of(merged([column.values[code] for code in seen.tolist()], probs))
    ranked, count = summary.ranked, round(summary.present * len(codes))
    if ranked and not _is_discrete(len(ranked.values), count, ranked.whole):
        return summary._replace(support=None)
    return summary


def _describe_numbers(numbers: Floats, weights: Floats | None) -> Summary:
    if weights is None:
        values, masses = np.sort(numbers), np.full(len(numbers), 1 / len(numbers))
    else:
        numbers, weights = numbers[weights > 0], weights[weights > 0]
        order = numbers.argsort()
        values, masses = numbers[order], weights[order]
    # NaNs sort last, and count as one value.
    changes = (values[1:] != values[:-1]) & (values[:-1] == values[:-1])
    starts = np.flatnonzero(np.concatenate([[True], changes]))
    whole = bool((values == values.round()).all())
    if _is_discrete(len(starts), len(values), whole):
        probs = np.add.reduceat(masses, starts) / masses.sum()
        return summary_of(list(zip(values[starts].tolist(), probs.tolist(), strict=True)))
    mean = float(values @ masses)
    unit = max(abs(values[0] - mean), abs(values[-1] - mean))  # So that no square overflows.
    sd = unit * sqrt(np.square((values - mean) / unit) @ masses) if isfinite(unit) else unit
    return Summary(mean, float(sd), ranked=Ranked(values, masses.cumsum(), whole))


def _is_discrete(distinct: int, count: int, whole: bool) -> bool:
    return distinct <= MOST_SUPPORT and (whole or distinct == 1 or 2 * distinct <= count)
