"""Families of counts."""

from typing import Annotated, Any

from ppl.distributions.domains import COUNTS, Integers
from ppl.distributions.parameters import NonNegative, Number, Positive, Probability, Trials
from ppl.distributions.positive import Beta
from ppl.distributions.scalar import Counting
from ppl.distributions.special import (
    beta_tails,
    gamma_tails,
    log_choose,
    log_rising,
)
from ppl.numeric import ops


class Binomial(Counting):
    """The number of successes in `n` trials, each with probability `p`."""

    p: Probability
    n: Trials

    @property
    def support(self) -> Integers:
        return Integers(0.0, self.n)

    def draw(self, random: Any) -> Any:
        return random.binomial(self.n, self.p)

    def log_density(self, x: Any) -> Any:
        return log_choose(self.n, x) + (ops.xlogy(x, self.p) + ops.xlog1py(self.n - x, -self.p))

    def log_below(self, x: Any) -> Any:
        return beta_tails(self.n - x, x + 1.0, 1.0 - self.p, self.p).below

    def log_above(self, x: Any) -> Any:
        return beta_tails(self.n - x, x + 1.0, 1.0 - self.p, self.p).above


class BetaBinomial(Counting):
    """The number of successes in `n` trials that share a probability from `Beta(a, b)`."""

    n: Trials
    a: Positive
    b: Positive

    @property
    def support(self) -> Integers:
        return Integers(0.0, self.n)

    def draw(self, random: Any) -> Any:
        return random.binomial(self.n, Beta(self.a, self.b).draw(random))

    def log_density(self, x: Any) -> Any:
        n, a, b = self.n, self.a, self.b
        return log_choose(n, x) + log_rising(a, x) + log_rising(b, n - x) - log_rising(a + b, n)


class Poisson(Counting):
    """The number of independent events, when `mu` are expected."""

    mu: NonNegative
    support = COUNTS

    def draw(self, random: Any) -> Any:
        return random.poisson(self.mu)

    def log_density(self, x: Any) -> Any:
        return ops.xlogy(x, self.mu) - self.mu - ops.lgamma(x + 1.0)

    def log_below(self, x: Any) -> Any:
        return gamma_tails(x + 1.0, self.mu).above

    def log_above(self, x: Any) -> Any:
        return gamma_tails(x + 1.0, self.mu).below


class Geometric(Counting):
    """The number of failures before the first success, where a trial succeeds with chance `p`."""

    p: Annotated[Any, Number("above 0 and at most 1", 0.0, 1.0, has_low=False)]
    support = COUNTS

    def draw(self, random: Any) -> Any:
        return ops.floor(ops.log1p(-random.uniform()) / ops.log1p(-self.p))

    def log_density(self, x: Any) -> Any:
        return ops.log(self.p) + ops.xlog1py(x, -self.p)

    def log_below(self, x: Any) -> Any:
        return ops.log_complement(self.log_above(x))

    def log_above(self, x: Any) -> Any:
        return ops.xlog1py(x + 1.0, -self.p)


class NegativeBinomial(Counting):
    """A count with that `mean`, and the variance `mean + mean² / dispersion`."""

    mean_: NonNegative
    dispersion: Positive
    support = COUNTS

    def draw(self, random: Any) -> Any:
        return random.poisson(random.gamma(self.dispersion) / self.dispersion * self.mean_)

    def log_density(self, x: Any) -> Any:
        mean, size = self.mean_, self.dispersion
        ways = log_rising(size, x) - ops.lgamma(x + 1.0) - x * ops.log(size)
        return ways + ops.xlogy(x, mean) - (x + size) * ops.log1p(mean / size)

    def log_below(self, x: Any) -> Any:
        return beta_tails(self.dispersion, x + 1.0, self.dispersion, self.mean_).below

    def log_above(self, x: Any) -> Any:
        return beta_tails(self.dispersion, x + 1.0, self.dispersion, self.mean_).above
