"""Families of vectors and tensors. Given plain arrays, a family gives plain arrays."""

from collections.abc import Iterable, Sequence
from itertools import accumulate, combinations, pairwise, product
from math import comb, exp, inf, prod
from typing import Annotated, Any

from ppl import limits
from ppl.distributions.base import MOST_OUTCOMES, Outcome, cached, refuse_observation, total
from ppl.distributions.domains import COUNTS, REAL, Integers
from ppl.distributions.family import Condition, Family
from ppl.distributions.finite import Bernoulli
from ppl.distributions.parameters import (
    COUNT,
    FINITE,
    POSITIVE,
    PROBABILITY,
    Numbers,
    Positive,
    Real,
    Trials,
    numbers_of,
    tensor_of,
)
from ppl.distributions.positive import SMALLEST
from ppl.distributions.real import Gaussian, Laplace
from ppl.distributions.shapes import Block, Simplex, Tallies, is_near_one
from ppl.distributions.special import draw_log_gamma
from ppl.interpreter.values import Missing, Value, is_array
from ppl.numeric import ops
from ppl.numeric.node import Node, Symbolic, Unstageable

RealVector = Annotated[Any, Numbers("a vector of finite numbers", FINITE)]
PositiveVector = Annotated[Any, Numbers("a vector of positive numbers", POSITIVE)]
Probabilities = Annotated[Any, Numbers("a vector of numbers between 0 and 1", PROBABILITY)]
Dims = Annotated[Any, Numbers("an array of whole numbers, each 1 or more", COUNT)]


class Multivariate(Family):
    """A family declares a `Block` as its support, and works on the flat list of the numbers."""

    is_continuous = True

    def draw_numbers(self, random: Any) -> Sequence[Any]:
        raise NotImplementedError

    def log_joint(self, xs: Sequence[Any]) -> Any:
        raise NotImplementedError

    def draw(self, random: Any) -> Value:
        return self.support.pack(self.draw_numbers(random))

    def log_density(self, x: Value) -> Any:
        return self.log_joint(self.support.unpack(x))

    def score(self, value: Value) -> Any:
        numbers = self.support.unpack(value)
        if numbers is None:
            _require_plain(value)
            return -inf
        inside = self.support.holds(numbers)
        return -inf if inside is False else ops.where(inside, self.log_joint(numbers), -inf)

    def score_observed(self, value: Value) -> Any:
        if self.support.unpack(value) is None:
            _require_plain(value)
            size = " by ".join(map(str, self.support.shape))
            raise refuse_observation(self, value, f"{size} numbers here")
        return self.score(value)

    def batch(self, value: Value) -> Sequence[Value] | None:
        unpack = self.support.unpack
        if is_array(value) and unpack(value) is None and any(unpack(x) is not None for x in value):
            return value
        return None


class Elementwise(Multivariate):
    """Tensors of independent numbers, each from one of `elements`."""

    elements: Any

    def draw_numbers(self, random: Any) -> Sequence[Any]:
        return [element.draw(random) for element in self.elements]

    def log_joint(self, xs: Sequence[Any]) -> Any:
        return total([d.log_density(x) for d, x in zip(self.elements, xs, strict=True)])


class DiagCovGaussian(Elementwise):
    """A tensor of independent Gaussians, each with its own mean and standard deviation."""

    mu: Annotated[Any, Numbers("a tensor of finite numbers", FINITE, rank=None)]
    sigma: Annotated[Any, Numbers("a tensor of positive numbers", POSITIVE, rank=None)]

    @cached
    def support(self) -> Block:
        return Block(tensor_of(self.mu).dims, REAL, is_array(self.mu))

    @cached
    def elements(self) -> list[Gaussian]:
        return list(map(Gaussian, numbers_of(self.mu), numbers_of(self.sigma)))

    def conditions(self) -> Iterable[Condition]:
        yield self.support.unpack(self.sigma) is not None, "`mu` and `sigma` of the same shape"


class TensorGaussian(Elementwise):
    """A tensor with these `dims`, of independent draws from `Gaussian(mu, sigma)`."""

    mu: Real
    sigma: Positive
    dims: Dims

    @cached
    def support(self) -> Block:
        return Block(sizes(*numbers_of(self.dims)), REAL, plain=False)

    @cached
    def elements(self) -> Any:
        return [Gaussian(self.mu, self.sigma)] * self.support.count


class TensorLaplace(Elementwise):
    """A tensor with these `dims`, of independent draws from `Laplace(location, scale)`."""

    location: Real
    scale: Positive
    dims: Dims

    @cached
    def support(self) -> Block:
        return Block(sizes(*numbers_of(self.dims)), REAL, plain=False)

    @cached
    def elements(self) -> Any:
        return [Laplace(self.location, self.scale)] * self.support.count


class MultivariateBernoulli(Elementwise):
    """A vector of independent zeros and ones, with a probability in `ps` for each to be 1."""

    ps: Probabilities
    is_continuous = False

    @cached
    def support(self) -> Block:
        return Block(tensor_of(self.ps).dims, Integers(0.0, 1.0), is_array(self.ps))

    @cached
    def elements(self) -> list[Bernoulli]:
        return list(map(Bernoulli, numbers_of(self.ps)))

    def draw_numbers(self, random: Any) -> Sequence[Any]:
        return [1.0 * success for success in super().draw_numbers(random)]

    def outcome_count(self) -> float:
        return ops.power(2.0, float(len(self.elements)))  # type: ignore[no-any-return]

    def outcomes(self) -> list[Outcome] | None:
        if self.outcome_count() > MOST_OUTCOMES:
            return None
        patterns = [bits[::-1] for bits in product((0.0, 1.0), repeat=len(self.elements))]
        return [(self.support.pack(bits), self.log_joint(bits)) for bits in patterns]


class Multinomial(Multivariate):
    """How often each position comes up in `n` draws from `Discrete(ps)`, as an array."""

    ps: Probabilities
    n: Trials
    is_continuous = False

    @cached
    def support(self) -> Tallies:
        return Tallies(len(numbers_of(self.ps)), COUNTS, self.n)

    def conditions(self) -> Iterable[Condition]:
        yield is_near_one(total(numbers_of(self.ps))), "`ps` that add up to 1"

    def draw_numbers(self, random: Any) -> Sequence[Any]:
        ps, counts, left = numbers_of(self.ps), [], self.n
        for p, rest in zip(ps, list(accumulate(reversed(ps)))[::-1], strict=True):
            counts.append(random.binomial(left, p / ops.maximum(rest, SMALLEST)))
            left = left - counts[-1]
        return counts

    def log_joint(self, xs: Sequence[Any]) -> Any:
        pairs = zip(xs, numbers_of(self.ps), strict=True)
        terms = [ops.xlogy(x, p) - ops.lgamma(x + 1.0) for x, p in pairs]
        return ops.lgamma(self.n + 1.0) + total(terms)

    def outcome_count(self) -> float:
        if type(self.n) is Node:
            raise Unstageable("the number of values of Multinomial is random")
        dividers = self.support.count - 1
        return float(min(comb(int(self.n) + dividers, dividers), 10**300))

    def outcomes(self) -> list[Outcome] | None:
        if self.outcome_count() > MOST_OUTCOMES:
            return None
        dividers = self.support.count - 1
        places = int(self.n) + dividers
        cuts = list(combinations(range(places), dividers))[::-1]
        tallies = [[b - a - 1.0 for a, b in pairwise((-1, *cut, places))] for cut in cuts]
        return [(tally, self.log_joint(tally)) for tally in tallies]


class Dirichlet(Multivariate):
    """A vector of probabilities whose means are in proportion to `alpha`."""

    alpha: PositiveVector

    @cached
    def support(self) -> Simplex:
        return Simplex(len(numbers_of(self.alpha)), is_array(self.alpha))

    def draw_numbers(self, random: Any) -> Sequence[Any]:
        return _softmax([draw_log_gamma(random, a) for a in numbers_of(self.alpha)])

    def log_joint(self, xs: Sequence[Any]) -> Any:
        alpha = numbers_of(self.alpha)
        terms = [ops.xlogy(a - 1.0, x) - ops.lgamma(a) for a, x in zip(alpha, xs, strict=True)]
        return ops.lgamma(total(alpha)) + total(terms)


class LogisticNormal(Multivariate):
    """Probabilities whose log-ratios to a further, last one are `DiagCovGaussian(mu, sigma)`."""

    mu: RealVector
    sigma: PositiveVector

    @cached
    def ratios(self) -> DiagCovGaussian:
        return DiagCovGaussian(self.mu, self.sigma)

    @cached
    def support(self) -> Simplex:
        return Simplex(len(numbers_of(self.mu)) + 1, is_array(self.mu))

    def conditions(self) -> Iterable[Condition]:
        return self.ratios.conditions()  # type: ignore[no-any-return]

    def draw_numbers(self, random: Any) -> Sequence[Any]:
        return _softmax([*self.ratios.draw_numbers(random), 0.0])

    def log_joint(self, xs: Sequence[Any]) -> Any:
        logs = [ops.log(x) for x in xs]
        log_slope = total(logs)
        score = self.ratios.log_joint([y - logs[-1] for y in logs[:-1]]) - log_slope
        return ops.where(log_slope <= -inf, -inf, score)


def sizes(*numbers: Any) -> list[int]:
    """Parameters that fix the shape of a value."""
    if not all(type(number) is float for number in numbers):
        raise Unstageable("the shape of a value is random")
    limits.ARRAY.check(prod(numbers), "a value of this distribution")
    return [int(number) for number in numbers]


def _softmax(logs: Sequence[Any]) -> list[Any]:
    if {float}.issuperset(map(type, logs)) and abs(top := max(logs)) < inf:
        weights = [exp(x - top) for x in logs]
        whole = sum(weights)
        return [max(weight / whole, SMALLEST) for weight in weights]
    log_total = ops.logsumexp(logs)
    return [ops.maximum(ops.exp(x - log_total), SMALLEST) for x in logs]


def _require_plain(value: Value) -> None:
    """Raises if what is not a number in this value might yet stand for one."""
    for item in value if is_array(value) else ():
        _require_plain(item)
    if type(value) is Missing:
        raise value.error()
    if isinstance(value, Symbolic) and type(value) is not Node:
        raise Unstageable("this scores an array of other random values")
