"""Moves each hierarchical choice between its centred and non-centred forms during warm-up.

A choice with a random scale is `weight * location + offset + scale ** weight * coordinate`. Weight
0 suits one that the data pin down, and weight 1 one that they leave to its prior. Both numbers are
inputs of the density, so changing them compiles nothing. Compare Gorinova, Moore and Hoffman
(2020), "Automatic reparameterisation of probabilistic programs".
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ppl.graph.evaluate import Array
from ppl.inference.batches import compute
from ppl.numeric import ops
from ppl.numeric.node import Node, Term

if TYPE_CHECKING:
    from ppl.inference.mcmc.target import Target

# Families whose unconstrained value has a location and a scale, and their names for the two.
_FAMILIES = {
    **dict.fromkeys(["Gaussian", "LogNormal"], ("mu", "sigma")),
    **dict.fromkeys(["Cauchy", "Laplace", "Logistic", "StudentT"], ("location", "scale")),
}
_LEAN = 1.25  # Towards the non-centred form, whose failure is slowness rather than bias.


class Centred(NamedTuple):
    coordinate: Node
    weight: Node
    offset: Node
    location: Term
    scale: Node

    @property
    def log_jacobian(self) -> Any:
        return self.weight * ops.log(self.scale)

    @property
    def value(self) -> Any:
        shift = self.weight * self.location if self.location != 0.0 else 0.0
        return shift + self.offset + ops.exp(self.log_jacobian) * self.coordinate


def centre(
    distribution: Any, coordinates: Sequence[Node], rewrite: Callable[[Term], Term | None]
) -> Centred | None:
    """None unless the scale is random, and `rewrite` can give it and the location."""
    names = _FAMILIES.get(distribution.name)
    if names is None or type(getattr(distribution, names[1], None)) is not Node:
        return None
    location, scale = (rewrite(getattr(distribution, name)) for name in names)
    if location is None or type(scale) is not Node:
        return None
    graph: Any = scale.graph
    return Centred(coordinates[0], graph.variable(), graph.variable(), location, scale)


def recentre(target: Target, points: Array, gradients: Array, settings: Array) -> Array:
    """Better settings, judged from some draws. The `points` are changed to mean the same."""
    place = {coordinate: k for k, coordinate in enumerate(target.coordinates)}
    chosen = [k for k, x in enumerate(target.centred) if place[x.coordinate] < gradients.shape[1]]
    if not chosen:
        return settings
    centred = [target.centred[k] for k in chosen]
    places = [place[x.coordinate] for x in centred]
    terms = [term for x in centred for term in (x.location, x.scale)]
    computed = np.transpose(compute(terms, target.batch(points, settings), len(points)))
    location, scale = computed[:, ::2], computed[:, 1::2]
    pairs = settings.reshape(-1, 2).copy()
    weight, offset = pairs[chosen].T
    value = weight * location + offset + scale**weight * points[:, places]

    # The squared gradient, in units of the scale, averages the posterior's precision over the
    # prior's. Its inverse is how closely the choice follows the prior. A funnel's neck decides.
    precision = (gradients[:, places] * scale ** (1 - weight)) ** 2
    narrow = scale <= np.sort(scale, axis=0)[len(scale) // 2]
    weight = np.minimum(1.0, _LEAN / precision.mean(axis=0, where=narrow))
    offset = (value - weight * location).mean(axis=0) * (weight < 1)
    moved = (value - weight * location - offset) / scale**weight
    if not np.isfinite(moved).all():
        return settings
    points[:, places] = moved
    pairs[chosen] = np.transpose([weight, offset])
    return pairs.ravel()
