"""The guide of a choice that names none: independent of the rest, with parameters of its own."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from math import inf
from typing import Any

from ppl.distributions.base import Distribution, total
from ppl.distributions.finite import Categorical, Listed
from ppl.distributions.independent import Independent
from ppl.distributions.real import Cauchy, Gaussian, Laplace
from ppl.distributions.vectors import Multinomial, Multivariate, MultivariateBernoulli
from ppl.inference.variational.parameters import stored
from ppl.interpreter.session import Session
from ppl.interpreter.values import Value
from ppl.numeric import ops

# Gives the numbers of a parameter, from its name and some that a new one may start with.
Reader = Callable[[str, list[Any]], Sequence[Any]]

_MOST_LISTED = 20_000
_RARE = -20.0  # The least log-probability that a guide starts with.
_TAILS = {"Cauchy": Cauchy, "Laplace": Laplace, "TensorLaplace": Laplace}
# Families that guide themselves, and how each of their parameters is kept in range.
_OWN_FAMILY = {
    "Exponential": [ops.softplus],
    "Poisson": [ops.softplus],
    "Geometric": [ops.sigmoid],
    "NegativeBinomial": [ops.softplus, ops.softplus],
}


class Warped(Distribution):
    """Independent `coordinates`, mapped into a domain."""

    name = "the default guide"
    is_continuous = True

    def __init__(self, support: Any, coordinates: Sequence[Distribution]) -> None:
        self.support, self.coordinates = support, coordinates

    def draw(self, random: Any) -> Value:
        free = [coordinate.draw(random) for coordinate in self.coordinates]
        return self.support.pack(self.support.constrain(free)[0])

    def score(self, value: Value) -> Any:
        free = self.support.unconstrain(self.support.unpack(value))
        scores = [each.log_density(y) for each, y in zip(self.coordinates, free, strict=True)]
        return total(scores) - self.support.constrain(free)[1]


class _Each(Independent):
    def __init__(self, elements: list[Distribution]) -> None:
        self.elements, self.length = elements, len(elements)


def is_listed(distribution: Distribution) -> bool:
    """Whether its values are best treated as a list, with a probability for each."""
    if isinstance(distribution, Multivariate | Independent) or distribution.is_continuous:
        return False
    count = distribution.outcome_count()
    return count <= _MOST_LISTED or (count < inf and not distribution.is_scalar)


def default_guide(prior: Any, address: int, read: Reader) -> Distribution:
    def named(family: str, start: list[Any]) -> Sequence[Any]:
        # The family and size of the choice at an address may differ between executions.
        return read(f"${address:x}${family}{len(start)}", start) if start else ()

    def numbers(count: int) -> Sequence[Any]:
        return named(prior.name, [0.0] * count)

    if isinstance(prior, Independent):
        elements = enumerate(prior.elements)
        return _Each([default_guide(each, hash((address, i)), read) for i, each in elements])
    if ranges := _OWN_FAMILY.get(prior.name):
        free = numbers(len(ranges))
        return type(prior)(*[within(y) for within, y in zip(ranges, free, strict=True)])  # type: ignore[no-any-return]
    if is_listed(prior):
        by_place = isinstance(prior, Listed)  # As a trace records it.
        values, scores = zip(*(prior.positions() if by_place else prior).outcomes(), strict=True)
        *others, last = [ops.maximum(score, _RARE) for score in scores]
        logits = zip(scores, [*named("finite", [x - last for x in others]), 0.0], strict=True)
        shares = _softmax([ops.where(score > -inf, y, -inf) for score, y in logits])
        return Categorical(shares, list(prior.vs if by_place else values))
    support = prior.support
    if prior.is_continuous:
        family, free = _TAILS.get(prior.name, Gaussian), numbers(2 * support.free)
        return Warped(support, list(map(family, free[::2], map(ops.softplus, free[1::2]))))
    if type(prior) is MultivariateBernoulli:
        return MultivariateBernoulli(support.pack(list(map(ops.sigmoid, numbers(support.count)))))
    if type(prior) is Multinomial:
        return Multinomial(_softmax([*numbers(support.count - 1), 0.0]), prior.n)
    return prior  # type: ignore[no-any-return]


def stored_guide(session: Session, address: int, prior: Distribution) -> Distribution:
    """The default guide, with the present values of its parameters."""
    return default_guide(prior, address, partial(stored_numbers, session))


def stored_numbers(session: Session, name: str, start: list[float]) -> list[float]:
    return stored(session, name, (len(start), 1), start.copy).data


def _softmax(logits: Sequence[Any]) -> list[Any]:
    log_total = ops.logsumexp(logits)
    return [ops.exp(logit - log_total) for logit in logits]
