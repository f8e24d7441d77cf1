"""Estimates the ELBO and its gradient, from one graph of the program or from one for each path."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np

from ppl.errors import Error
from ppl.graph.evaluate import Array
from ppl.graph.merging import Unreachable
from ppl.graph.path import Workspace
from ppl.inference.problem import Problem
from ppl.inference.variational.held import Held, HeldStager
from ppl.inference.variational.inputs import Inputs, Point, Tuned
from ppl.inference.variational.staging import Guided, GuidedStager
from ppl.inference.variational.surrogate import USES_WORTH_COMPILING, Surrogate
from ppl.interpreter.closures import closure_parts
from ppl.interpreter.execution import ROOT
from ppl.numeric.node import Node, Unstageable
from ppl.numeric.random import ScalarRandom

_MOST_NODES = 400_000  # Past these, the paths met so far are forgotten.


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
        parent = self.problem.parent
        path = Guided(parent, Workspace(parent, 0), self.origin, Point(self.inputs, self.random))
        try:
            return self._staged(GuidedStager(path))
        except (Unstageable, Unreachable, Error):
            self.inputs = Inputs(self.tuned)
            return None  # If that was the program's own error, one execution will meet it too.

    def _for_path(self, point: Point) -> Surrogate:
        found = self.start.get(0.0)
        while type(found) is _Fork:
            found = found.ways.get(point(found.question))
        if found is None:
            path = Held(self.problem.parent, self.origin, point)
            found = self._staged(HeldStager(path))
            if path.is_reusable:
                ways, decision = self.start, 0.0
                for question, answer in zip(path.questions, path.decisions, strict=True):
                    ways, decision = ways.setdefault(decision, _Fork(question, {})).ways, answer
                ways[decision] = found
        return found

    def _staged(self, stager: GuidedStager) -> Surrogate:
        try:
            stager.start(self.problem.model, ROOT)
        finally:
            stager.contents.close()
        return Surrogate(stager.guided, None if self.decay is None else self._baseline_place)

    def _baseline_place(self, key: Hashable) -> int:
        place = self.baseline_places.setdefault(key, len(self.baseline_places))
        if place == len(self.baselines):
            self.baselines = np.append(self.baselines, np.zeros(place + 1))
        return place
