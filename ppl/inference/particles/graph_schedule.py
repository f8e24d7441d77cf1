"""The order in which a batch of executions computes a model's nodes, and lets go of them."""

from __future__ import annotations

from collections.abc import Container, Sequence
from functools import cached_property

from ppl.graph.evaluate import Evaluator
from ppl.graph.model import Check, Choice, Evidence, Model
from ppl.graph.results import nodes_in
from ppl.numeric.node import Node, Term, Unstageable, ancestors

Step = Choice | Evidence | Check

# In about a nanosecond for each execution.
_NODE_COST, _DRAW_COST, _OUTCOME_COST = 2, 15, 5


class Stage:
    """One step, or at the end the result, with the nodes that are first computed for it."""

    def __init__(self, step: Step | None, terms: Sequence[Term]) -> None:
        self.step = step
        self.terms = terms
        self.inputs: list[Node] = []  # From earlier stages.
        self.outputs: list[Node] = []  # For later ones.
        self.finished: list[Node] = []  # The inputs that no later one needs.

    @cached_property
    def evaluator(self) -> Evaluator:
        return Evaluator([*self.terms, *self.outputs], self.inputs)


class Schedule:
    """Each node is computed once. A choice that nothing depends on is not made."""

    def __init__(self, model: Model, *, weighs: bool = True) -> None:
        self.model = model
        self.stages: list[Stage] = []
        self.cost = 1  # Of one execution.
        self.makers: dict[Node, int] = {}  # The stage that computes each node,
        self.last_readers: dict[Node, int] = {}  # and the last that needs it.
        result = nodes_in(model.result)
        for step in _needed([s for s in model.steps if weighs or type(s) is not Evidence], result):
            self._add(step, _terms(step, self.makers))
        self._add(None, result)
        for node, reader in self.last_readers.items():
            if node.kind != "variable":
                self.stages[self.makers[node]].outputs.append(node)
            if self.stages[reader].step:
                self.stages[reader].finished.append(node)
        self.width = held = 1  # The most arrays that are held at once.
        for stage in self.stages:
            self.width = max(self.width, held + len(stage.terms) + len(stage.outputs))
            made = len(stage.step.variables) if type(stage.step) is Choice else 0
            held += made + len(stage.outputs) - len(stage.finished)

    def _add(self, step: Step | None, terms: Sequence[Term]) -> None:
        stage, place, makers = Stage(step, terms), len(self.stages), self.makers
        self.stages.append(stage)
        # An error's cause is computed only if there is an error, but from the same inputs.
        wanted = [*terms, *_cause(step)] if type(step) is Check else terms
        stage.inputs = [node for node in ancestors(wanted, makers) if node in makers]
        self.last_readers.update(dict.fromkeys(stage.inputs, place))
        for node in ancestors(terms, makers):
            if node.row is not None:
                self.cost += _NODE_COST * node.row.size
            elif node not in makers:
                self.cost += _NODE_COST
                makers[node] = place
        if type(step) is Choice:
            makers.update(dict.fromkeys(step.variables, place))
            self.cost += sum(
                _DRAW_COST + _OUTCOME_COST * x.size * bool(terms) for x in step.variables
            )


def _needed(steps: Sequence[Step], result: Sequence[Node]) -> list[Step]:
    needed, kept = set(ancestors(result)), []
    for step in reversed(steps):
        if type(step) is Choice:
            if step.distribution is not None and not step.distribution.is_proper:
                raise Unstageable("an improper prior cannot be drawn from")
            if needed.isdisjoint(step.variables):
                continue
            terms = nodes_in(step.distribution) if step.distribution else [step.log_density]
        else:
            terms = [*_terms(step, ()), *(_cause(step) if type(step) is Check else ())]
        needed.update(ancestors(terms, needed))
        kept.append(step)
    return kept[::-1]


def _terms(step: Step, computed: Container[Node]) -> Sequence[Term]:
    """What must be known for the step to be taken."""
    if isinstance(step, Evidence):
        return [step.log_weight]
    if isinstance(step, Check):
        return [step.failed]
    if step.distribution is not None:
        return nodes_in(step.distribution)
    # The part of the density that varies with the choice itself is computed for every outcome.
    varying, rest = set(step.variables), []
    for node in ancestors([step.log_density], computed):
        if not varying.isdisjoint(node.operands):
            varying.add(node)
        elif node not in varying and node.row is None:
            rest.append(node)
    return rest


def _cause(check: Check) -> list[Term]:
    return [check.failed_in_row, *nodes_in(check.cause)]
