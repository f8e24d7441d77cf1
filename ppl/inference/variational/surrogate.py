"""A staged guided program as one term, whose value and gradient estimate those of the ELBO.

A choice that is not reparameterised adds its score, weighed by all that depends on it less a
baseline: Schulman and others (2015), "Gradient estimation using stochastic computation graphs".
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Hashable
from functools import cached_property, reduce
from itertools import accumulate
from math import isfinite, nan
from operator import or_
from typing import Any, NoReturn

import numpy as np

from ppl.errors import Error
from ppl.graph import replay
from ppl.graph.bounds import fold
from ppl.graph.evaluate import Array
from ppl.graph.gradient import gradients
from ppl.graph.model import Check, Evidence, Model
from ppl.inference.variational.inputs import Point
from ppl.inference.variational.staging import Guided
from ppl.numeric import ops
from ppl.numeric.node import Node, Term, Unstageable, ancestors

USES_WORTH_COMPILING = 20
_MOST_TERMS = 64  # A choice that reaches more is charged with all that follows it.


class Surrogate:
    """Its variables are parameters, then baselines, then noise.

    The gradient by a baseline is the cost that it should follow. A baseline of 0 is not yet known.
    """

    def __init__(self, path: Guided, baseline_place: Callable[[Hashable], int | None]) -> None:
        self.inputs = inputs = path.point.inputs
        self.model = Model(path.graph, path.steps, None)
        self.uses = 0
        weights = [step.log_weight if type(step) is Evidence else 0.0 for step in path.steps]
        extras, baselines, seen = [], {}, Counter[int]()
        for choice, cost in zip(path.scored, _costs(path, weights), strict=True):
            advantage = cost = ops.stop_gradient(cost)
            seen[choice.address] += 1
            key = choice.address, seen[choice.address]
            if (place := baseline_place(key)) is not None:
                baseline = path.graph.intern("variable", (), ("baseline", key))
                baselines[baseline] = place
                # The first step is short, since nothing yet says what a usual cost is.
                advantage = ops.where(baseline, cost - ops.stop_gradient(baseline), 0.01 * cost)
                extras.append(ops.where(choice.guard, baseline * cost, 0.0))
            extras.append(ops.where(choice.guard, choice.log_density * advantage, 0.0))
        extra = ops.add_all(extras)
        failures = [ops.where(check.failed, nan, 0.0) for check in self.model.checks]
        (elbo,) = fold([ops.add_all([*weights, *failures])])
        self.term: Term = elbo + (extra - ops.stop_gradient(extra))

        nodes = ancestors([self.term])
        parameters = sorted(filter(inputs.places.__contains__, nodes), key=inputs.places.get)  # type: ignore[arg-type]
        self.places = np.array([inputs.places[x] for x in parameters], int)
        self.baselines = np.array(list(baselines.values()), int)
        self.tunable = [*parameters, *baselines]
        self.noise = [node for node in nodes if node in inputs.recipes]
        self.noise.sort(key=lambda x: inputs.recipes[x][0] != "normal")
        primitives = [inputs.recipes[x][0] for x in self.noise]
        self.normals = primitives.count("normal")
        self.is_plain = {"normal", "uniform"}.issuperset(primitives)

    def __call__(
        self, point: Point, baselines: Array, generator: np.random.Generator
    ) -> tuple[float, Array]:
        """The value, and the gradient by the parameters and the baselines."""
        self.uses += 1
        if self.is_plain and not point.known:
            rest = len(self.noise) - self.normals
            noise: Any = [generator.standard_normal(self.normals), generator.random(rest)]
        else:
            noise = [list(map(point, self.noise))]
        x = np.concatenate(
            [self.inputs.tuned.values[self.places], baselines[self.baselines], *noise]
        )
        if self.uses > USES_WORTH_COMPILING and self.compiled:
            value, gradient = self.compiled(x)
            gradient = gradient[: len(self.tunable)]
        else:
            self._move(point, x)
            value, gradient = point(self.term), np.array(list(map(point, self.gradients)))
        if not isfinite(value + gradient.sum()):
            self._move(point, x)
            self._refuse(point)
        return value, gradient

    def _move(self, point: Point, x: Array) -> None:
        point.known.update(zip([*self.tunable, *self.noise], x.tolist(), strict=True))

    @cached_property
    def compiled(self) -> Callable[[Array], tuple[float, Array]] | None:
        from ppl.native.compile import compile_density

        try:
            return compile_density(self.term, [*self.tunable, *self.noise])
        except Unstageable:
            return None

    @cached_property
    def gradients(self) -> list[Term]:
        return gradients(self.term, self.tunable)

    def _refuse(self, point: Point) -> NoReturn:
        """Raise the program's own error, or name the statement whose weight is not finite."""
        for step in self.model.steps:
            if type(step) is Check and point(step.failed):
                sources = [*self.inputs.places, *self.inputs.recipes]
                replay.raise_error(
                    self.model._replace(steps=[step]), {x: point(x) for x in sources}
                )
            elif type(step) is Evidence and not isfinite(weight := point(step.log_weight)):
                raise Error(
                    "the ELBO is not finite, so it cannot be optimised",
                    at=step.span,
                    label="the guide drew an execution that this rules out"
                    if weight < 0
                    else "this has no finite score",
                    help="a guide must stay within what the model allows; or lower `stepSize`",
                )
        raise Error("the gradient of the ELBO is not finite", help="a lower `stepSize` may help")


def _costs(path: Guided, weights: list[Term]) -> list[Term]:
    """For each scored choice, the sum of the weights that it may change."""
    if not path.scored:
        return []
    following = list(accumulate(reversed(weights), initial=0.0))[::-1]
    if path.is_held:  # The graph does not show what followed from a decision.
        return [following[choice.step] for choice in path.scored]
    recipes = path.point.inputs.recipes
    wanted = {x for choice in path.scored for x in choice.numbers}
    reaches: dict[Term, int] = {}  # A set of steps, as bits.
    for step, weight in enumerate(weights):
        reaches[weight] = reaches.get(weight, 0) | 1 << step
    arguments = [x for _, recipe in recipes.values() for x in recipe]
    for node in reversed(ancestors([*weights, *arguments])):
        steps = reaches.get(node, 0) if node in wanted else reaches.pop(node, 0)
        for operand in recipes[node][1] if node in recipes else node.operands:
            if type(operand) is Node:
                reaches[operand] = reaches.get(operand, 0) | steps
    costs = []
    for choice in path.scored:
        steps = reduce(or_, [reaches.get(x, 0) for x in choice.numbers if type(x) is Node], 0)
        if steps.bit_count() > _MOST_TERMS:
            costs.append(following[choice.step])
        else:
            terms = []
            while steps:
                terms.append(weights[steps.bit_length() - 1])
                steps ^= 1 << steps.bit_length() - 1
            costs.append(ops.add_all(terms))
    return costs
