"""Moves each choice with a random scale between its centred and non-centred forms.

Suppose that all else that bears on the choice acts as one Gaussian observation, at `anchor` with
precision `1 / weight - 1`. Its coordinate is then the choice standardised by the posterior that
this would give, whatever the prior's location and scale are at the time, and there is no funnel.
Weight 0 is the centred form and weight 1 the non-centred. Both numbers are inputs of the density
that warm-up estimates, so changing them compiles nothing; any values leave the posterior the same.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ppl.distributions.real import Symmetric
from ppl.graph.evaluate import Array
from ppl.graph.gradient import gradients
from ppl.inference.batches import compute
from ppl.numeric import ops
from ppl.numeric.node import Node, Term

if TYPE_CHECKING:
    from ppl.inference.mcmc.target import Target

Rewrite = Callable[[Term], Term | None]


class Centred(NamedTuple):
    coordinate: Node
    weight: Node
    anchor: Node
    location: Term
    scale: Term
    value: Term
    log_jacobian: Term
    distribution: Any


def centre(distribution: Any, coordinates: Sequence[Node], rewrite: Rewrite) -> list[Centred]:
    """One for each coordinate; or none, unless a scale is random and `rewrite` gives them all."""
    is_correlated = distribution.name == "MultivariateGaussian"
    if is_correlated:
        elements = [None] * len(coordinates)
        means = distribution.support.unpack(distribution.mu)
        rows = [[mean, *row] for mean, row in zip(means, distribution.factor, strict=True)]
    else:
        elements = getattr(distribution, "elements", [distribution])
        rows = [_location_and_scale(element) for element in elements]
    if not all(rows) or not any(type(row[-1]) is Node for row in rows):
        return []
    rewritten: Any = [list(map(rewrite, row)) for row in rows]
    if any(None in row for row in rewritten):
        return []
    centred = []
    noise: list[Term] = []
    for coordinate, element, row in zip(coordinates, elements, rewritten, strict=True):
        # Each number of a correlated vector is a Gaussian given those before it.
        mean, *loadings, scale = row
        location = ops.add_all([mean, *map(ops.multiply, loadings, noise)])
        graph: Any = coordinate.graph
        weight, anchor = graph.variable(), graph.variable()
        shift, spread = _posterior(location, scale, weight, anchor)
        value = shift + spread * coordinate
        centred.append(
            Centred(coordinate, weight, anchor, location, scale, value, ops.log(spread), element)
        )
        if is_correlated:
            noise.append((value - location) / scale)
    return centred


def recentre(target: Target, points: Array, slopes: Array, settings: Array) -> Array:
    """Better settings, from draws and their gradients. `points` are changed to mean the same."""
    place = {coordinate: k for k, coordinate in enumerate(target.coordinates)}
    chosen = [k for k, x in enumerate(target.centred) if place[x.coordinate] < slopes.shape[1]]
    if not chosen:
        return settings
    centred = [target.centred[k] for k in chosen]
    places = [place[x.coordinate] for x in centred]
    terms = [term for x in centred for term in (x.location, x.scale)]
    inputs = target.batch(points, settings)
    computed = np.transpose(compute(terms, inputs, len(points)))
    location, scale = computed[:, ::2], computed[:, 1::2]
    pairs = settings.reshape(-1, 2).copy()
    shift, spread = _posterior(location, scale, *pairs[chosen].T)
    value = shift + spread * points[:, places]

    prior_slope = (location - value) / scale**2
    for k, x in enumerate(centred):
        if isinstance(x.distribution, Symmetric):
            z = target.graph.variable()
            (slope,) = gradients(target.rewrite(x.distribution.log_standard(z)), [z])
            inputs[z] = (value[:, k] - location[:, k]) / scale[:, k]
            prior_slope[:, k] = compute([slope], inputs, len(points))[0] / scale[:, k]
    # The pull of such an observation is `precision * (anchor - value)`.
    pull = slopes[:, places] / spread - prior_slope
    (middle, width), (middle_pull, pull_width) = _robust(value), _robust(pull)
    precision = pull_width / width
    reach = 5 * (width + precision**-0.5)
    anchor = middle + np.clip(np.nan_to_num(middle_pull / precision), -reach, reach)
    weight = 1 / (1 + precision)
    shift, spread = _posterior(location, scale, weight, anchor)
    moved = (value - shift) / spread
    if not np.isfinite(moved).all():
        return settings
    points[:, places] = moved
    pairs[chosen] = np.transpose([weight, anchor])
    return pairs.ravel()


def _location_and_scale(distribution: Any) -> list[Term]:
    """Of its unconstrained value, if that has them."""
    if distribution.name in ("Gaussian", "LogNormal"):
        return [distribution.mu, distribution.sigma]
    return (
        [distribution.location, distribution.scale] if isinstance(distribution, Symmetric) else []
    )


def _posterior(location: Any, scale: Any, weight: Any, anchor: Any) -> tuple[Any, Any]:
    """Its mean, and its standard deviation but for a constant factor."""
    evidence = (1.0 - weight) * (scale * scale)
    share = 1.0 / (weight + evidence)
    return (weight * location + evidence * anchor) * share, scale * ops.sqrt(share)


def _robust(draws: Array) -> tuple[Array, Array]:
    """The mean and the range of each column, without its tails."""
    cut = len(draws) // 8
    body = np.sort(draws, axis=0)[cut : len(draws) - cut]
    return body.mean(axis=0), body[-1] - body[0]
