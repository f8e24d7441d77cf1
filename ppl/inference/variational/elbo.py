"""Estimates the ELBO and its gradient, from one graph of the program or from one for each path."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np

from ppl import limits
from ppl.errors import Error
from ppl.graph.evaluate import Array
from ppl.graph.merging import Unreachable
from ppl.graph.model import Model
from ppl.graph.path import Workspace
from ppl.graph.postponed import finished
from ppl.inference.batches import compute, result_draws
from ppl.inference.problem import Problem
from ppl.inference.variational.held import Held, HeldStager
from ppl.inference.variational.inputs import Inputs, Point, Tuned
from ppl.inference.variational.staging import Guided, GuidedStager
from ppl.inference.variational.surrogate import USES_WORTH_COMPILING, Surrogate
from ppl.interpreter.closures import closure_parts
from ppl.interpreter.execution import ROOT, or_query
from ppl.numeric.node import Node, Unstageable
from ppl.numeric.random import ArrayRandom, ScalarRandom
from ppl.posterior.answers import Draws

_MOST_NODES = 400_000  # Past these, the paths met so far are forgotten.
_DRAWS_WORTH_STAGING = 50


class _Fork(NamedTuple):
    """Where executions part ways. Each of `ways` is another fork, or a Surrogate."""

    question: Node
    ways: dict[float, Any]


class Elbo:
    """`decay` is that of the baselines' moving averages, or None to do without them."""

    def __init__(self, problem: Problem, decay: float | None, planned_uses: int) -> None:
        parts = closure_parts(problem.model)
        if parts is None:
            raise Error("the model to optimise must be a function of the program, not a built-in")
        self.problem, self.origin, self.decay = problem, parts[0].span, decay
        self.random = ScalarRandom(problem.seed)
        self.generator = np.random.default_rng(self.random.spawn_seed())
        self.tuned = Tuned(problem.session)
        self.inputs = Inputs(self.tuned)
        self.baselines = np.zeros(0)
        self.baseline_places: dict[Hashable, int] = {}
        self.start: dict[float, Any] = {}
        self.whole = None if problem.session.settings.engine == "interpreter" else self._whole()
        if self.whole and planned_uses > USES_WORTH_COMPILING:
            self.whole.uses = USES_WORTH_COMPILING

    def estimate(self, samples: int) -> tuple[float, Any, Array]:
        """The ELBO, the places of the parameters that were used, and the gradient by those."""
        if samples == 1:
            return self._draw()
        values, places, gradients = zip(*[self._draw() for _ in range(samples)], strict=True)
        used, groups = np.unique(np.concatenate(places), return_inverse=True)
        gradient = np.bincount(groups, np.concatenate(gradients), len(used))
        return sum(values) / samples, used, gradient / samples

    def draws(self, count: int) -> Draws | None:
        """Results under the guides, all at once. None if that is left to the interpreter."""
        if not self.whole or count < _DRAWS_WORTH_STAGING:
            return None
        stager = self._stager(Inputs(self.tuned))
        path, inputs = stager.guided, stager.guided.point.inputs
        path.takes_batches = False
        try:
            model = self._staged(stager)
        except (Unstageable, Unreachable, Error):
            return None
        limits.DRAWS.check(count * len(inputs.recipes), "this number of draws")
        known = inputs.batch(ArrayRandom(self.random.spawn_seed(), count))
        failures = compute([check.failed for check in model.checks], known, count)
        return None if np.any(failures) else result_draws(model, known, count)

    def _draw(self) -> tuple[float, Any, Array]:
        if not self.whole and len(self.inputs.graph.nodes) > _MOST_NODES:
            self.inputs, self.start = Inputs(self.tuned), {}
        point = Point(self.inputs, self.random)
        surrogate = self.whole or self._for_path(point)
        value, gradient = surrogate(point, self.baselines, self.generator)
        count = len(surrogate.places)
        if self.decay is not None and count < len(gradient):
            old, costs = self.baselines[surrogate.baselines], gradient[count:]
            shares = np.where(old, 1 - self.decay, 1.0) * (costs != 0)
            self.baselines[surrogate.baselines] = old + shares * (costs - old)
        return value, surrogate.places, gradient[:count]

    def _whole(self) -> Surrogate | None:
        stager = self._stager(self.inputs)
        try:
            self._staged(stager)
            return Surrogate(stager.guided, self._baseline_place)
        except (Unstageable, Unreachable, Error):
            self.inputs = Inputs(self.tuned)
            return None  # If that was the program's own error, one execution will meet it too.

    def _for_path(self, point: Point) -> Surrogate:
        found = self.start.get(0.0)
        while type(found) is _Fork:
            found = found.ways.get(point(found.question))
        if found is None:
            path = Held(self.problem.parent, self.origin, point)
            self._staged(HeldStager(path))
            found = Surrogate(path, self._baseline_place)
            if path.is_reusable:
                ways, decision = self.start, 0.0
                for question, answer in zip(path.questions, path.decisions, strict=True):
                    ways, decision = ways.setdefault(decision, _Fork(question, {})).ways, answer
                ways[decision] = found
        return found

    def _stager(self, inputs: Inputs) -> GuidedStager:
        parent, point = self.problem.parent, Point(inputs, self.random)
        return GuidedStager(Guided(parent, Workspace(parent, 0), self.origin, point))

    def _staged(self, stager: GuidedStager) -> Model:
        try:
            result = stager.start(self.problem.model, ROOT)
            result = finished(stager.path, or_query(result, stager.path.memo))
        finally:
            stager.contents.close()
        return Model(stager.path.graph, stager.path.steps, result)

    def _baseline_place(self, key: Hashable) -> int | None:
        if self.decay is None:
            return None
        place = self.baseline_places.setdefault(key, len(self.baseline_places))
        if place == len(self.baselines):
            self.baselines = np.append(self.baselines, np.zeros(place + 1))
        return place
