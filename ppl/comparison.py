"""Ranking models of the same data, by their evidence and by leave-one-out prediction."""

from __future__ import annotations

from collections.abc import Sequence
from math import sqrt
from typing import NamedTuple

import numpy as np

from ppl.errors import Error, Source
from ppl.files.access import require_extra
from ppl.files.draws import leave_one_out
from ppl.job import Job, Recorder
from ppl.options import Options
from ppl.posterior.chart import Sheet
from ppl.posterior.diagnostics import Floats
from ppl.posterior.text import one_line

_HIGHEST_K = 0.7


class Standing(NamedTuple):
    """One model's scores. Higher is better, and None is a score that it does not have."""

    model: str
    log_evidence: float | None = None
    probability: float | None = None  # Among these models, if they were equally likely before.
    elpd: float | None = None  # The log density of each observation given the rest, summed.
    elpd_se: float | None = None
    difference: float | None = None  # From the best elpd.
    difference_se: float | None = None
    parameters: float | None = None  # The effective number.


class Comparison:
    """`standings` has the best model first."""

    def __init__(self, sources: Sequence[Source], options: Options, host: Recorder) -> None:
        require_extra("arviz", "arviz")
        self.seed = options.settings("").seed
        self.reliable = True
        self.warnings: list[str] = []
        self._options, self._host = options._replace(seed=self.seed), host
        self._pointwise: list[Floats] = []
        self._observed: list[Floats] = []
        jobs = [Job(each, self._options._replace(log_likelihood=True), host) for each in sources]
        for job in jobs:
            job.require_model("a comparison")
        standings = self._with_differences(_with_probabilities(list(map(self._score, jobs))))
        by_elpd = all(each.elpd is not None for each in standings)
        ranks = [each.elpd if by_elpd else each.log_evidence for each in standings]
        order = sorted(range(len(ranks)), key=lambda k: (ranks[k] is None, -(ranks[k] or 0)))
        self.standings = [standings[k] for k in order]

    def _score(self, job: Job) -> Standing:
        name = job.source.name
        standing = Standing(name, self._log_evidence(self._run(job)))
        try:
            seen = job.observations()
        except Error as error:
            self._note(f"{name} has no elpd: {error.message}")
            return standing
        pointwise, parameters, ks = leave_one_out(seen.scores[:, seen.is_scored])
        if high := np.count_nonzero(ks > _HIGHEST_K):
            self.reliable = False
            self._note(
                f"the elpd of {name} may be too high: {high} of {len(ks)} observations sway the "
                f"fit too much to be left out by reweighting (Pareto k above {_HIGHEST_K})"
            )
        self._pointwise.append(pointwise)
        values = seen.observed[:, seen.is_scored]
        # A residual varies from draw to draw, and two models number their categories differently.
        is_data = (np.ptp(values, axis=0) == 0) & ~(seen.is_coded[seen.is_scored] & (values[0] > 1))
        self._observed.append(np.where(is_data, values[0], np.nan))
        elpd, error_of_sum = _total(pointwise)
        return standing._replace(elpd=elpd, elpd_se=error_of_sum, parameters=parameters)

    def _run(self, job: Job) -> Job:
        job.run()
        if job.interrupted:
            raise KeyboardInterrupt
        self.reliable &= not job.is_unreliable()
        for warning in job.session.warnings:
            self._note(f"{job.source.name}: {warning}")
        return job

    def _log_evidence(self, job: Job) -> float | None:
        if job.posterior and job.posterior.log_evidence is not None:
            return float(job.posterior.log_evidence)
        options = self._options._replace(method="smc", samples=None)
        try:
            posterior = self._run(Job(job.source, options, self._host)).posterior
        except Error as error:
            self._note(f"{job.source.name} has no log Z: {error.message}")
            return None
        return float(posterior.log_evidence) if posterior else None

    def _with_differences(self, standings: list[Standing]) -> list[Standing]:
        if not self._observed:
            return standings
        first = self._observed[0]
        if any(
            len(each) != len(first) or (abs(each - first) > 1e-9).any() for each in self._observed
        ):
            self.reliable = False
            self._note(
                "these models do not observe the same values in the same order; their scores are "
                "comparable only if the data are the same, and on the same scale"
            )
            return standings
        best = max(self._pointwise, key=np.sum)
        gaps = (_total(each - best) for each in self._pointwise)
        for place, each in enumerate(standings):
            if each.elpd is not None:
                gap, error = next(gaps)
                standings[place] = each._replace(difference=gap, difference_se=error)
        return standings

    def _note(self, message: str) -> None:
        if message not in self.warnings:
            self.warnings.append(message)

    def sheet(self) -> Sheet:
        headers = ["model", "log Z", "prob", "elpd", "±", "difference", "±", "parameters"]
        rows = [
            [one_line(model), *("" if x is None else f"{x:.2f}" for x in numbers)]
            for model, *numbers in self.standings
        ]
        return Sheet(headers, rows)

    def caption(self) -> str:
        verdict = "" if self.reliable else "\nUNRELIABLE: see the warnings"
        return f"higher is better; elpd is by PSIS-LOO; seed {self.seed}{verdict}"


def _total(pointwise: Floats) -> tuple[float, float]:
    """The sum, and its standard error as an estimate for other data of the same kind."""
    return float(pointwise.sum()), sqrt(len(pointwise) * pointwise.var())


def _with_probabilities(standings: list[Standing]) -> list[Standing]:
    logs = np.array([each.log_evidence for each in standings], float)
    if np.isnan(logs).any():
        return standings
    shares = np.exp(logs - np.logaddexp.reduce(logs)).tolist()
    return [each._replace(probability=p) for each, p in zip(standings, shares, strict=True)]
