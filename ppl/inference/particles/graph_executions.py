"""Many executions of a staged model, taken through its steps together."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from ppl.errors import Span
from ppl.graph import replay
from ppl.graph.evaluate import Array
from ppl.graph.model import Check, Choice, Evidence, Model
from ppl.graph.totals import with_short_totals
from ppl.inference.batches import Batch, draw_choices
from ppl.inference.particles.graph_lineage import Indices, Lineage
from ppl.inference.particles.graph_schedule import Schedule, Stage
from ppl.inference.particles.guides import wants_defaults
from ppl.inference.problem import Problem
from ppl.inference.trial import try_out
from ppl.numeric.node import Node, Unstageable
from ppl.numeric.random import ArrayRandom

# A choice or a factor on the interpreter, in the units of `Schedule.cost`.
INTERPRETED_COST = 1500

_MOST_CELLS = 1 << 21  # In the table of a finite choice's probabilities.


def schedule_for(problem: Problem, model: Model, *, weighs: bool, guided: bool) -> Schedule:
    """Raises Unstageable if the interpreter is needed, or would be quicker."""
    if wants_defaults(problem) or (
        guided and any("guide" in (choice.options or ()) for choice in model.choices)
    ):
        raise Unstageable("a choice is proposed from its guide")
    weights = [each.log_weight for each in model.evidence]
    short = iter(with_short_totals(model.graph, weights) if weighs else weights)
    steps = [s._replace(log_weight=next(short)) if type(s) is Evidence else s for s in model.steps]
    schedule = Schedule(model._replace(steps=steps), weighs=weighs)
    if len(schedule.stages) > 1000 and len(schedule.stages) > 100 * try_out(problem, 10).work:
        raise Unstageable("an execution takes few of the graph's branches")
    return schedule


class Executions:
    def __init__(self, schedule: Schedule, random: ArrayRandom, count: int) -> None:
        self.schedule = schedule
        self.random = random
        self.lineage = Lineage()
        self.log_weights: Array = np.zeros(count)
        self.keeps_variables = False
        self.stopped_at: Span | None = None  # The evidence that left no execution.

    @property
    def count(self) -> int:
        return len(self.log_weights)

    def select(self, parents: Indices) -> None:
        """Replace the executions by copies of those at these places."""
        self.lineage.descend(parents)
        self.log_weights = self.log_weights[parents]

    def take(self, stage: Stage) -> None:
        known, step = self._compute(stage), stage.step
        if isinstance(step, Choice):
            self._choose(stage, step, known)
        elif isinstance(step, Evidence):
            self._weigh(step, known[step.log_weight])
        elif isinstance(step, Check):
            self._check(step, known)

    def retake(self, stages: Sequence[Stage], variables: Batch) -> None:
        """Take the first stages again with these choices. Others are drawn anew; weights stay."""
        self.lineage.forget_arrays()
        for stage in stages:
            if isinstance(stage.step, Choice) and stage.step.variables[0] in variables:
                self._compute(stage)
                self.lineage.arrays.update({x: variables[x] for x in stage.step.variables})
            elif isinstance(stage.step, Evidence):
                if stage.outputs:
                    self._compute(stage)
            else:
                self.take(stage)

    def result(self) -> Batch:
        """The nodes that the result is made of."""
        stage = self.schedule.stages[-1]
        known = self._compute(stage)
        return {node: known[node] for node in stage.terms if isinstance(node, Node)}

    def _compute(self, stage: Stage) -> dict[Any, Array]:
        """The stage's inputs and terms."""
        lineage, count = self.lineage, self.count
        known: dict[Any, Array] = {node: lineage.read(node) for node in stage.inputs}
        for node in stage.finished:
            if not (self.keeps_variables and node.kind == "variable"):
                del lineage.arrays[node]
        evaluator = stage.evaluator
        for term, array in zip(evaluator.terms, evaluator(known), strict=True):
            known[term] = array if array.ndim else np.broadcast_to(array, count)
        lineage.arrays.update({node: known[node] for node in stage.outputs})
        return known

    def _choose(self, stage: Stage, choice: Choice, known: Batch) -> None:
        outcomes = choice.variables[0].size if stage.terms else 0
        length, parts = max(1, _MOST_CELLS // (outcomes + 1)), []
        for start in range(0, self.count, length):
            self.random.size = min(length, self.count - start)
            parts.append({node: array[start : start + length] for node, array in known.items()})
            draw_choices([choice], parts[-1], self.random)
        for variable in choice.variables:
            if self.keeps_variables or variable in self.schedule.last_readers:
                self.lineage.arrays[variable] = np.concatenate([part[variable] for part in parts])

    def _weigh(self, evidence: Evidence, log_weights: Array) -> None:
        with np.errstate(invalid="ignore"):
            total = self.log_weights + log_weights
        top = total.max()
        if not top < np.inf:  # An execution that has no weight may hold anything.
            total[self.log_weights == -np.inf] = -np.inf
            if not (top := total.max()) < np.inf:
                raise Unstageable("a weight is not a finite number")
        self.log_weights = total
        if top == -np.inf:
            self.stopped_at = self.stopped_at or evidence.span

    def _check(self, check: Check, known: dict[Any, Array]) -> None:
        failed = known[check.failed]
        if failed.any() and len(failing := np.flatnonzero(failed * (self.log_weights > -np.inf))):
            alone = self.schedule.model._replace(steps=[check])
            replay.raise_error(alone, {node: array[failing[0]] for node, array in known.items()})
            raise Unstageable("a check failed, and only the interpreter can tell why")
