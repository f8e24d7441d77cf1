"""Families of real numbers that are one shape, moved and stretched."""

from collections.abc import Iterable
from math import log, pi, tau
from typing import Any

from ppl.distributions.domains import REAL, Interval
from ppl.distributions.family import Condition
from ppl.distributions.parameters import Positive, Real
from ppl.distributions.scalar import Continuous
from ppl.distributions.special import beta_tails, log_rising
from ppl.errors import Error
from ppl.numeric import ops

LOG_ROOT_TAU = 0.5 * log(tau)


class Gaussian(Continuous):
    """The bell curve with mean `mu` and standard deviation `sigma`."""

    mu: Real
    sigma: Positive
    support = REAL

    def draw(self, random: Any) -> Any:
        return self.mu + self.sigma * random.normal()

    def log_density(self, x: Any) -> Any:
        z = (x - self.mu) / self.sigma
        return -0.5 * (z * z) - (ops.log(self.sigma) + LOG_ROOT_TAU)

    def log_below(self, x: Any) -> Any:
        return ops.log_ndtr((x - self.mu) / self.sigma)

    def log_above(self, x: Any) -> Any:
        return ops.log_ndtr((self.mu - x) / self.sigma)


class Uniform(Continuous):
    """Any number from `a` to `b`, all equally likely."""

    a: Real
    b: Real

    @property
    def support(self) -> Interval:
        return Interval(self.a, self.b)

    def conditions(self) -> Iterable[Condition]:
        return ((self.a < self.b, "`a` to be less than `b`"),)

    def draw(self, random: Any) -> Any:
        return self.a + (self.b - self.a) * random.uniform()

    def log_density(self, x: Any) -> Any:
        return 0.0 - ops.log(self.b - self.a)

    def log_below(self, x: Any) -> Any:
        return ops.log((x - self.a) / (self.b - self.a))

    def log_above(self, x: Any) -> Any:
        return ops.log((self.b - x) / (self.b - self.a))


class Flat(Continuous):
    """The same density everywhere. It is improper: a prior for MCMC, never drawn forward."""

    support = REAL
    is_proper = False

    def draw(self, random: Any) -> Any:
        raise Error(
            "a flat distribution is improper, so it cannot be drawn from",
            help="use `--method mcmc`, or a wide proper prior such as `Normal(0, 100)`",
        )

    def log_density(self, x: Any) -> Any:
        return 0.0

    def log_below(self, x: Any) -> Any:
        raise Error("a flat distribution is improper, so it has no `cdf`")

    log_above = log_below


class Symmetric(Continuous):
    """A family declares its shape at location 0 and scale 1, where the value is called `z`."""

    location: Real
    scale: Positive
    support = REAL

    def draw_standard(self, random: Any) -> Any:
        raise NotImplementedError

    def log_standard(self, z: Any) -> Any:
        raise NotImplementedError

    def log_standard_below(self, z: Any) -> Any:
        raise NotImplementedError

    def draw(self, random: Any) -> Any:
        return self.location + self.scale * self.draw_standard(random)

    def log_density(self, x: Any) -> Any:
        return self.log_standard((x - self.location) / self.scale) - ops.log(self.scale)

    def log_below(self, x: Any) -> Any:
        return self.log_standard_below((x - self.location) / self.scale)

    def log_above(self, x: Any) -> Any:
        return self.log_standard_below((self.location - x) / self.scale)


class Cauchy(Symmetric):
    """A bell with tails so heavy that it has no mean."""

    def draw_standard(self, random: Any) -> Any:
        return ops.tan(pi * (random.uniform() - 0.5))

    def log_standard(self, z: Any) -> Any:
        return -log(pi) - ops.log1p(z * z)

    def log_standard_below(self, z: Any) -> Any:
        return ops.log(ops.atan2(1.0, -z) / pi)


class Laplace(Symmetric):
    """A density that falls exponentially on each side of `location`."""

    def draw_standard(self, random: Any) -> Any:
        return ops.log1p(-random.uniform()) - ops.log1p(-random.uniform())

    def log_standard(self, z: Any) -> Any:
        return -log(2.0) - abs(z)

    def log_standard_below(self, z: Any) -> Any:
        return ops.where(z < 0.0, z - log(2.0), ops.log1p(-0.5 * ops.exp(-z)))


class Logistic(Symmetric):
    """The bell whose `cdf` is the sigmoid."""

    def draw_standard(self, random: Any) -> Any:
        u = random.uniform()
        return ops.log(u) - ops.log1p(-u)

    def log_standard(self, z: Any) -> Any:
        return z - 2.0 * ops.softplus(z)

    def log_standard_below(self, z: Any) -> Any:
        return -ops.softplus(-z)


class StudentT(Symmetric):
    """A bell with `df` degrees of freedom: the fewer, the heavier its tails."""

    df: Positive
    location: Real
    scale: Positive

    def draw_standard(self, random: Any) -> Any:
        half = 0.5 * self.df
        return random.normal() * ops.sqrt(half / ops.maximum(random.gamma(half), 1e-300))

    def log_standard(self, z: Any) -> Any:
        df, half = self.df, 0.5 * self.df
        constant = log_rising(half, 0.5) - 0.5 * ops.log(pi * df)
        return constant - (half + 0.5) * ops.log1p(z * z / df)

    def log_standard_below(self, z: Any) -> Any:
        if type(z) is float and z == 0.0:
            return -log(2.0)  # So a half-t needs no special function.
        tail = beta_tails(0.5 * self.df, 0.5, self.df, z * z).below - log(2.0)
        return ops.where(z < 0.0, tail, ops.log_complement(tail))
