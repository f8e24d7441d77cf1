"""Any distribution as a posterior, and any posterior as draws."""

from __future__ import annotations

from math import exp

from ppl.distributions.base import Distribution
from ppl.numeric.random import ScalarRandom
from ppl.posterior.answers import Answer, Draws, Factored, Outcomes
from ppl.posterior.marginal import Marginal
from ppl.posterior.posterior import Posterior

DEFAULT_DRAWS = 10_000


def posterior_of(distribution: Distribution, seed: int, samples: int | None = None) -> Posterior:
    """A distribution is listed if it is finite, and otherwise drawn from."""
    if isinstance(distribution, Marginal):
        return distribution.posterior
    outcomes = distribution.outcomes()
    if outcomes is None:
        return Posterior("forward", draws_of(distribution, seed, samples))
    listed = Outcomes.tally([value for value, _ in outcomes], [exp(s) for _, s in outcomes])
    return Posterior("enumerate", listed, exact=True, log_evidence=0.0)


def draws_of(source: Answer | Distribution, seed: int, samples: int | None = None) -> Draws:
    """The draws that an answer is made of, or else new ones."""
    if isinstance(source, Draws):
        return source
    random, count = ScalarRandom(seed), samples or DEFAULT_DRAWS
    if isinstance(source, Factored):
        return Draws(source.draws(random, count))
    return Draws([source.draw(random) for _ in range(count)])
