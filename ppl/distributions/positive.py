"""Families of real numbers that are positive, or that lie between two bounds."""

from collections.abc import Iterable
from math import inf, log, pi
from sys import float_info
from typing import Any

from ppl.distributions.domains import NON_NEGATIVE, Interval, OpenInterval
from ppl.distributions.family import Condition
from ppl.distributions.parameters import Positive, Real
from ppl.distributions.real import Gaussian
from ppl.distributions.scalar import Continuous
from ppl.distributions.special import (
    beta_tails,
    draw_log_gamma,
    gamma_tails,
    log_beta,
)
from ppl.numeric import ops

# A draw that rounds to an end of its support is moved just inside, where its density is finite.
SMALLEST = float_info.min
BELOW_ONE = 1.0 - float_info.epsilon / 2


class Exponential(Continuous):
    """The wait for an event that happens at the rate `a`. Its mean is `1 / a`."""

    a: Positive
    support = NON_NEGATIVE

    def draw(self, random: Any) -> Any:
        return -ops.log1p(-random.uniform()) / self.a

    def log_density(self, x: Any) -> Any:
        return ops.log(self.a) - self.a * x

    def log_below(self, x: Any) -> Any:
        return ops.log_complement(self.log_above(x))

    def log_above(self, x: Any) -> Any:
        return -self.a * x


class Gamma(Continuous):
    """A positive quantity with mean `shape * scale`."""

    shape: Positive
    scale: Positive
    support = NON_NEGATIVE

    def draw(self, random: Any) -> Any:
        return ops.maximum(random.gamma(self.shape) * self.scale, SMALLEST)

    def log_density(self, x: Any) -> Any:
        constant = ops.lgamma(self.shape) + self.shape * ops.log(self.scale)
        # xlogy, because shape 1 at x = 0 would otherwise be 0 * -inf.
        return ops.xlogy(self.shape - 1.0, x) - x / self.scale - constant

    def log_below(self, x: Any) -> Any:
        return gamma_tails(self.shape, x / self.scale).below

    def log_above(self, x: Any) -> Any:
        return gamma_tails(self.shape, x / self.scale).above


class InverseGamma(Continuous):
    """`scale` divided by a draw from `Gamma(shape, 1)`."""

    shape: Positive
    scale: Positive
    support = NON_NEGATIVE

    def draw(self, random: Any) -> Any:
        return ops.minimum(ops.divide(self.scale, random.gamma(self.shape)), float_info.max)

    def log_density(self, x: Any) -> Any:
        constant = self.shape * ops.log(self.scale) - ops.lgamma(self.shape)
        score = constant - (self.shape + 1.0) * ops.log(x) - ops.divide(self.scale, x)
        return ops.where(x > 0.0, score, -inf)

    def log_below(self, x: Any) -> Any:
        return gamma_tails(self.shape, ops.divide(self.scale, x)).above

    def log_above(self, x: Any) -> Any:
        return gamma_tails(self.shape, ops.divide(self.scale, x)).below


class Weibull(Continuous):
    """A lifetime whose hazard rises with age if `shape` is above 1, and falls if it is below."""

    shape: Positive
    scale: Positive
    support = NON_NEGATIVE

    def draw(self, random: Any) -> Any:
        wait = ops.power(-ops.log1p(-random.uniform()), 1.0 / self.shape)
        return ops.maximum(self.scale * wait, SMALLEST)

    def log_density(self, x: Any) -> Any:
        log_hazard = ops.log(self.shape / self.scale) + ops.xlogy(self.shape - 1.0, x / self.scale)
        return log_hazard + self.log_above(x)

    def log_below(self, x: Any) -> Any:
        return ops.log_complement(self.log_above(x))

    def log_above(self, x: Any) -> Any:
        return -ops.power(x / self.scale, self.shape)


class HalfNormal(Continuous):
    """The size of a draw from `Gaussian(0, sigma)`."""

    sigma: Positive
    support = NON_NEGATIVE

    def draw(self, random: Any) -> Any:
        return self.sigma * abs(random.normal())

    def log_density(self, x: Any) -> Any:
        z = x / self.sigma
        return -0.5 * (z * z) - (ops.log(self.sigma) + 0.5 * log(pi / 2))

    def log_below(self, x: Any) -> Any:
        return ops.log(ops.erf(x / self.sigma * 0.5**0.5))

    def log_above(self, x: Any) -> Any:
        return log(2.0) + ops.log_ndtr(-x / self.sigma)


class HalfCauchy(Continuous):
    """The size of a draw from `Cauchy(0, scale)`."""

    scale: Positive
    support = NON_NEGATIVE

    def draw(self, random: Any) -> Any:
        return self.scale * ops.tan(pi / 2 * random.uniform())

    def log_density(self, x: Any) -> Any:
        z = x / self.scale
        return -ops.log1p(z * z) - ops.log(pi / 2 * self.scale)

    def log_below(self, x: Any) -> Any:
        return ops.log(ops.atan2(x, self.scale) * (2 / pi))

    def log_above(self, x: Any) -> Any:
        return ops.log(ops.atan2(self.scale, x) * (2 / pi))


class Beta(Continuous):
    """A proportion, strictly between 0 and 1, with mean `a / (a + b)`."""

    a: Positive
    b: Positive
    support = OpenInterval(0.0, 1.0)

    def draw(self, random: Any) -> Any:
        x = ops.sigmoid(draw_log_gamma(random, self.a) - draw_log_gamma(random, self.b))
        return ops.minimum(ops.maximum(x, SMALLEST), BELOW_ONE)

    def log_density(self, x: Any) -> Any:
        a, b = self.a, self.b
        return ops.xlogy(a - 1.0, x) + ops.xlog1py(b - 1.0, -x) - log_beta(a, b)

    def log_below(self, x: Any) -> Any:
        return beta_tails(self.a, self.b, x, 1.0 - x).below

    def log_above(self, x: Any) -> Any:
        return beta_tails(self.a, self.b, x, 1.0 - x).above


class WarpedGaussian(Continuous):
    """An increasing function of a draw from `Gaussian(mu, sigma)`."""

    mu: Real
    sigma: Positive
    support = NON_NEGATIVE

    def warp(self, y: Any) -> Any:
        raise NotImplementedError

    def unwarp(self, x: Any) -> tuple[Any, Any]:
        """The Gaussian value behind `x`, and the log of the slope of `warp` there."""
        raise NotImplementedError

    def draw(self, random: Any) -> Any:
        return self.warp(self.mu + self.sigma * random.normal())

    def log_density(self, x: Any) -> Any:
        y, log_slope = self.unwarp(x)
        score = Gaussian(self.mu, self.sigma).log_density(y) - log_slope
        return ops.where(log_slope <= -inf, -inf, score)

    def log_below(self, x: Any) -> Any:
        return Gaussian(self.mu, self.sigma).log_below(self.unwarp(x)[0])

    def log_above(self, x: Any) -> Any:
        return Gaussian(self.mu, self.sigma).log_above(self.unwarp(x)[0])


class LogNormal(WarpedGaussian):
    """A positive quantity whose logarithm is `Gaussian(mu, sigma)`."""

    def warp(self, y: Any) -> Any:
        return ops.exp(y)

    def unwarp(self, x: Any) -> tuple[Any, Any]:
        y = ops.log(x)
        return y, y


class IspNormal(WarpedGaussian):
    """The softplus, `log(1 + exp(y))`, of a draw from `Gaussian(mu, sigma)`."""

    def warp(self, y: Any) -> Any:
        return ops.softplus(y)

    def unwarp(self, x: Any) -> tuple[Any, Any]:
        log_slope = ops.log_complement(-x)
        return x + log_slope, log_slope


class LogitNormal(WarpedGaussian):
    """The sigmoid of a draw from `Gaussian(mu, sigma)`, stretched to lie from `a` to `b`."""

    mu: Real
    sigma: Positive
    a: Real
    b: Real

    @property
    def support(self) -> Interval:  # type: ignore[override]
        return Interval(self.a, self.b)

    def conditions(self) -> Iterable[Condition]:
        return ((self.a < self.b, "`a` to be less than `b`"),)

    def warp(self, y: Any) -> Any:
        return self.a + (self.b - self.a) * ops.minimum(ops.sigmoid(y), BELOW_ONE)

    def unwarp(self, x: Any) -> tuple[Any, Any]:
        left, right = ops.log(x - self.a), ops.log(self.b - x)
        return left - right, left + right - ops.log(self.b - self.a)
