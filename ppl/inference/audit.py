"""Looks for weight where the prior almost never goes, which no sampler would notice missing.

It is importance sampling on the random numbers themselves, many of which are made extreme. Its
figures are lower bounds, so on a model that is too large for it, it finds nothing.
"""

from __future__ import annotations

from contextlib import suppress
from math import exp, inf, log, pi, sqrt

from ppl.distributions.finite import Bernoulli
from ppl.errors import Error
from ppl.inference.handler import FAILED, Handler, Meter
from ppl.inference.problem import Problem
from ppl.interpreter.values import Value
from ppl.numeric.random import ScalarRandom, derive_seed

_STREAM = 2**32 + 1  # Apart from those of chains, and of trials.
_DEPTH = 16.0  # An extreme uniform number is within exp(-_DEPTH * u) of 0 or of 1.
_REACH = 8.0  # An extreme Gaussian one is anywhere up to this far from 0.
_LONGEST_RUN = 100  # In choices and factors.
_PATIENCE = 10  # Runs, none of them short enough, after which to give up.
_ERRORS = 2  # Standard errors, by which each figure is lowered.

_GLANCE, _SEARCH = 2_000, 12_000  # The work before a method is chosen, and after it has run.
_NEGLIGIBLE, _MISSED = 0.002, 0.05  # Shares of the posterior.
_UNDERESTIMATE = 0.15  # Of log Z.
_PROBLEM = "a search of the prior's tails found weight that the draws have missed"


def has_hidden_weight(problem: Problem) -> bool:
    """Whether weights above 1 matter, though trial runs met none."""
    return not problem.is_nested and _Audit(problem, _GLANCE).share_above(0.0) > _NEGLIGIBLE


def check_evidence(problem: Problem, log_evidence: float) -> list[str]:
    """The problems of a model's run that found this log Z."""
    if problem.request.options is not None:
        return []
    least = _Audit(problem, _SEARCH).log_mass(errors=_ERRORS)
    margin = _UNDERESTIMATE + 4 / sqrt(problem.request.samples or inf)
    return [_PROBLEM] if least > log_evidence + margin else []


def check_reach(problem: Problem, level: float) -> list[str]:
    """The problems of a model's run that met no log-likelihood above this."""
    if problem.request.options is not None:
        return []
    return [_PROBLEM] if _Audit(problem, _SEARCH).share_above(level, _ERRORS) > _MISSED else []


class _Extremes(ScalarRandom):
    """`log_ratio` adds up how much likelier ordinary numbers were to be the ones given."""

    def __init__(self, seed: int) -> None:
        super().__init__(seed)
        self.uniform = self._uniform
        self.restart()

    def restart(self) -> None:
        """A run leans one way throughout, so that some runs have long streaks."""
        share, lean = 0.9 * self.generator.random(), self.generator.betavariate(0.5, 0.5)
        self.low, self.high, self.log_ratio = share * lean, share * (1 - lean), 0.0

    def _uniform(self) -> float:
        pick, u = self.generator.random(), self.generator.random()
        if pick < self.low + self.high:
            u = exp(-_DEPTH * u) if pick < self.low else 1 - exp(-_DEPTH * u)
        density = 1 - self.low - self.high
        for share, gap in ((self.low, u), (self.high, 1 - u)):
            density += share / (_DEPTH * gap) if gap >= exp(-_DEPTH) else 0.0
        self.log_ratio -= log(density)
        return u

    def normal(self) -> float:
        generator, share = self.generator, self.low + self.high
        z = generator.uniform(-_REACH, _REACH) if generator.random() < share else generator.gauss()
        flat = (abs(z) <= _REACH) / (2 * _REACH)
        self.log_ratio -= log(1 - share + share * flat * sqrt(2 * pi) * exp(z * z / 2))
        return z

    def flip(self, p: float) -> bool:
        chance = (1 - self.low - self.high) * p + self.low
        is_true = self.generator.random() < chance
        self.log_ratio += log(p / chance if is_true else (1 - p) / (1 - chance))
        return is_true


class _Abandoned(Exception):
    """The run is too long, or cannot be drawn."""


class _Auditor(Handler):
    random: _Extremes

    def sample(self, address: int, distribution: Value, options: Value) -> Value:
        self.work += distribution.support.count
        if self.work > _LONGEST_RUN or not distribution.is_proper:
            raise _Abandoned
        if type(distribution) is Bernoulli and 0 < distribution.p < 1:
            return self.random.flip(distribution.p)
        return distribution.draw(self.random)


class _Audit:
    """Runs for about that much work. A run that fails in any way counts as having no weight."""

    def __init__(self, problem: Problem, work: int) -> None:
        random = _Extremes(derive_seed(problem.seed, _STREAM))
        auditor = _Auditor(problem, random)
        auditor.muted = True
        self.runs = finished = 0
        self.scores: list[tuple[float, float]] = []  # Each log-likelihood, and its log-weight.
        while work > 0 and not problem.effects & {"mutation", "noise"}:
            random.restart()
            self.runs, auditor.work, meter = self.runs + 1, 0, Meter()
            with suppress(_Abandoned, Error):
                if auditor.run(meter) is not FAILED:
                    self.scores.append((auditor.log_weight, auditor.log_weight + random.log_ratio))
                finished += 1
            work -= max(auditor.work, meter.work()) + 2
            if self.runs == _PATIENCE and not finished:
                break

    def log_mass(self, above: float = -inf, errors: float = 0.0) -> float:
        """The part of Z where the log-likelihood is above that, less so many standard errors."""
        log_weights = [weight for likelihood, weight in self.scores if likelihood > above]
        top = max(log_weights, default=-inf)
        weights = [exp(weight - top) for weight in log_weights]
        total = sum(weights) - errors * sqrt(sum([weight * weight for weight in weights]))
        return top + log(total / self.runs) if total > 0 else -inf

    def share_above(self, level: float, errors: float = 0.0) -> float:
        """The share of the posterior whose log-likelihood is above that."""
        return exp(self.log_mass(level, errors) - self.log_mass()) if self.scores else 0.0
