"""Families made of other distributions: mixtures, kernel estimates, and sorted draws."""

from collections.abc import Iterable, Sequence
from functools import reduce
from typing import Annotated, Any

from ppl.distributions.base import MOST_OUTCOMES, Distribution, Outcome, cached, total
from ppl.distributions.domains import ANYTHING, BOOLEANS, REAL, Integers, Interval, is_infinite
from ppl.distributions.family import Condition, Family
from ppl.distributions.finite import Categorical
from ppl.distributions.parameters import (
    POSITIVE,
    Count,
    Distributions,
    Kind,
    Univariate,
    Values,
    Weights,
    numbers_of,
)
from ppl.distributions.real import Gaussian
from ppl.distributions.shapes import Ascending, Block
from ppl.distributions.tensor import as_tensor, is_number
from ppl.distributions.vectors import DiagCovGaussian, Multivariate, sizes
from ppl.interpreter.values import Value
from ppl.numeric import ops


class Mixture(Family):
    """A draw from one of `dists`, chosen in proportion to `ps`.

    They must be all discrete, or all continuous and of one shape.
    """

    dists: Distributions
    ps: Weights

    @cached
    def is_continuous(self) -> Any:
        return self.dists[0].is_continuous

    @cached
    def is_scalar(self) -> Any:
        return self.support is BOOLEANS or isinstance(self.support, Interval | Integers)

    @cached
    def support(self) -> Any:
        """A domain that holds those of all the components."""
        supports = [dist.support for dist in self.dists]
        for kind in (Interval, Integers):
            if all(isinstance(each, kind) for each in supports):
                low = _widest(ops.minimum, [each.low for each in supports])
                return kind(low, _widest(ops.maximum, [each.high for each in supports]))
        first = supports[0]
        alike = all(type(each) is type(first) for each in supports)
        if alike and (first is BOOLEANS or (self.is_continuous and first.free < first.count)):
            return first
        if not self.is_continuous:
            return ANYTHING
        dims = getattr(first, "dims", first.shape)
        return Block(dims, REAL, getattr(first, "plain", True))

    @cached
    def log_shares(self) -> list[Any]:
        weight = total(self.ps)
        return [ops.log(p / weight) for p in self.ps]

    def conditions(self) -> Iterable[Condition]:
        yield len(self.dists) == len(self.ps), "`dists` and `ps` of the same length"
        yield all(dist.is_proper for dist in self.dists), "proper distributions"
        kinds = {dist.is_continuous for dist in self.dists}
        yield len(kinds) == 1, "`dists` that are all discrete or all continuous"
        if self.is_continuous:
            layouts = {(dist.support.shape, dist.support.free) for dist in self.dists}
            yield len(layouts) == 1, "`dists` whose values have one shape"

    def draw(self, random: Any) -> Value:
        place = random.categorical(self.ps)
        if type(place) is float:
            return self.dists[int(place)].draw(random)
        draws = [self.support.unpack(dist.draw(random)) for dist in self.dists]
        return self.support.pack([ops.select(place, each) for each in zip(*draws, strict=True)])

    def mixed(self, scores: Iterable[Any]) -> Any:
        return ops.logsumexp([a + b for a, b in zip(self.log_shares, scores, strict=True)])

    def score(self, value: Value) -> Any:
        return self.mixed(dist.score(value) for dist in self.dists)

    def score_observed(self, value: Value) -> Any:
        if self.support is ANYTHING:
            return self.score(value)
        return self.mixed(dist.score_observed(value) for dist in self.dists)

    def batch(self, value: Value) -> Sequence[Value] | None:
        batches = [dist.batch(value) for dist in self.dists]
        return None if None in batches else batches[0]

    def cdf(self, x: Any) -> Any:
        return ops.exp(self.log_cdf(x))

    def log_cdf(self, x: Any) -> Any:
        return self.mixed(dist.log_cdf(x) for dist in self.dists)

    def log_survival(self, x: Any) -> Any:
        return self.mixed(dist.log_survival(x) for dist in self.dists)

    def outcome_count(self) -> float:
        return sum(float(dist.outcome_count()) for dist in self.dists)

    def outcomes(self) -> list[Outcome] | None:
        if self.outcome_count() > MOST_OUTCOMES:
            return None
        pairs = zip(self.log_shares, self.dists, strict=True)
        weighed = [(ops.exp(share + s), x) for share, dist in pairs for x, s in dist.outcomes()]
        return list(Categorical(*map(list, zip(*weighed, strict=True))).table.values())


class Width(Kind):
    words = "positive, or a vector of positive numbers"

    def convert(self, value: Value) -> Value:
        return value if is_number(value) or as_tensor(value) else NotImplemented

    def truths(self, value: Value) -> list[Any]:
        return POSITIVE.truths_of_all([value] if is_number(value) else numbers_of(value))


class KDE(Mixture):
    """An equal mixture of Gaussians of that `width`, one at each number or vector in `data`.

    For vectors `width` is a vector. Without it, Silverman's rule of thumb gives one.
    """

    data: Values
    width: Annotated[Any, Width()] = None

    @cached
    def points(self) -> list[list[Any] | None]:
        tensors = [as_tensor([x] if is_number(x) else x) for x in self.data]
        return [tensor.data if tensor else None for tensor in tensors]

    @cached
    def widths(self) -> list[Any]:
        if self.width is not None:
            return [self.width] if is_number(self.width) else numbers_of(self.width)
        count, size = len(self.points), len(self.points[0])
        factor = 1.06 if is_number(self.data[0]) else (4 / (size + 2)) ** (1 / (size + 4))
        columns = zip(*self.points, strict=True)
        return [factor * count ** (-1 / (size + 4)) * _deviation(xs) for xs in columns]

    @cached
    def dists(self) -> list[Distribution]:
        if is_number(self.data[0]):
            return [Gaussian(x, self.widths[0]) for x in self.data]
        return [DiagCovGaussian(x, self.widths) for x in self.data]

    @cached
    def ps(self) -> list[float]:
        return [1.0] * len(self.data)

    def conditions(self) -> Iterable[Condition]:
        layouts = {
            (is_number(x), len(p or ())) for x, p in zip(self.data, self.points, strict=True)
        }
        alike = len(layouts) == 1 and bool(self.points[0])
        yield alike, "`data` to be numbers, or vectors of one length"
        yield len(self.widths) == len(self.points[0]), "one width for each number of a point"
        for width in self.widths:
            yield width > 0.0, "a `width`, because the data have no spread"

    def member(self, name: str) -> Value:
        if name == "params" and self.width is None and all(truth for truth, _ in self.conditions()):
            width = self.widths[0] if is_number(self.data[0]) else self.support.pack(self.widths)
            return {"data": self.data, "width": width}
        return super().member(name)


class Ordered(Multivariate):
    """An array of `n` draws from the continuous `dist`, sorted."""

    dist: Univariate
    n: Count

    @property
    def is_proper(self) -> Any:  # type: ignore[override]
        return self.dist.is_proper

    @cached
    def support(self) -> Ascending:
        return Ascending(sizes(self.n)[0], self.dist.support)

    def conditions(self) -> Iterable[Condition]:
        yield self.dist.is_continuous, "a continuous distribution"

    def draw_numbers(self, random: Any) -> Sequence[Any]:
        xs = [self.dist.draw(random) for _ in range(self.support.count)]
        if type(xs[0]) is float:
            return sorted(xs)
        for end in range(1, len(xs)):
            for i in range(end, 0, -1):
                xs[i - 1], xs[i] = ops.minimum(xs[i - 1], xs[i]), ops.maximum(xs[i - 1], xs[i])
        return xs

    def log_joint(self, xs: Sequence[Any]) -> Any:
        orders = ops.lgamma(self.n + 1.0) if self.is_proper else 0.0
        return orders + total([self.dist.log_density(x) for x in xs])


def _widest(choose: Any, bounds: list[Any]) -> Any:
    return next(filter(is_infinite, bounds), None) or reduce(choose, bounds)


def _deviation(xs: Sequence[Any]) -> Any:
    mean = total(xs) / len(xs)
    return ops.sqrt(total([(x - mean) * (x - mean) for x in xs]) / len(xs))
