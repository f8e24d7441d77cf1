"""The variables of an objective's graph, parameters and noise, and their values in one draw."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from itertools import accumulate
from math import inf
from typing import Any

import numpy as np

from ppl.distributions.tensor import Tensor
from ppl.errors import Error
from ppl.graph.builder import Builder, split_by_row
from ppl.graph.evaluate import evaluate
from ppl.inference.batches import Batch, compute
from ppl.interpreter.convert import show
from ppl.interpreter.session import Session
from ppl.numeric import ops
from ppl.numeric.node import Node, Term
from ppl.numeric.operations import OPERATIONS
from ppl.numeric.random import ArrayRandom, ScalarRandom

Recipe = tuple[str, tuple[Term, ...]]  # A method of ScalarRandom, and its arguments.


class Tuned:
    """The parameters that have been met, side by side in one vector."""

    def __init__(self, session: Session) -> None:
        self.session = session
        self.values = np.zeros(0)
        self.places: dict[str, range] = {}
        self.size = 0

    def places_of(self, name: str) -> range:
        if name not in self.places:
            data = self.session.parameters[name].data
            start, self.size = self.size, self.size + len(data)
            if self.size > len(self.values):
                self.values = np.append(self.values, np.zeros(self.size))
            self.values[start : self.size] = data
            self.places[name] = range(start, self.size)
        return self.places[name]

    def save(self) -> None:
        table, numbers = self.session.parameters, self.values.tolist()
        for name, places in self.places.items():
            table[name] = Tensor(table[name].dims, numbers[places.start : places.stop])

    def load(self) -> None:
        """Take up what `setParams` may have changed since `save`."""
        for name, places in self.places.items():
            tensor = self.session.parameters.get(name)
            if tensor is None or len(tensor.data) != len(places):
                raise Error(f"the parameter {show(name)} was removed while it was being optimised")
            self.values[places.start : places.stop] = tensor.data


class Inputs:
    """A graph, and where each of its variables gets a value."""

    def __init__(self, tuned: Tuned) -> None:
        self.graph = Builder()
        self.tuned = tuned
        self.places: dict[Node, int] = {}  # In `tuned.values`.
        self.recipes: dict[Node, Recipe] = {}

    def parameter(self, name: str) -> list[Node]:
        places = self.tuned.places_of(name)
        variables = [self.graph.intern("variable", (), ("parameter", place)) for place in places]
        self.places.update(zip(variables, places, strict=True))
        return variables

    def batch(self, random: ArrayRandom) -> Batch:
        """Every variable's values in many draws."""
        known = {x: self.tuned.values[[place]] for x, place in self.places.items()}
        for variable, (primitive, arguments) in self.recipes.items():
            known[variable] = getattr(random, primitive)(*compute(arguments, known, random.size))
        return known


class Noise:
    """The primitives of `numeric/random.py`, as nodes. A draw made of them is reparameterised,
    unless it uses one that is not smooth in its arguments.

    Executions that have made the same `decisions` so far get the same variables.
    """

    def __init__(self, inputs: Inputs, decisions: Sequence[float]) -> None:
        self.inputs, self.decisions = inputs, decisions
        self.count = 0
        self.rough_draws = 0

    def variable(self, primitive: str, *arguments: Term, size: int = 0) -> Node:
        self.count += 1
        self.rough_draws += bool(arguments)
        key: Hashable = primitive, self.count, tuple(self.decisions) if arguments else ()
        variable = self.inputs.graph.intern("variable", (), key, size)
        self.inputs.recipes[variable] = primitive, arguments
        return variable

    def uniform(self) -> Node:
        return self.variable("uniform")

    def normal(self) -> Node:
        return self.variable("normal")

    def integer(self, count: Term) -> Node:
        return self.variable("integer", count)

    def gamma(self, shape: Term) -> Node:
        return self.variable("gamma", shape)

    def poisson(self, mean: Term) -> Node:
        return self.variable("poisson", mean)

    def binomial(self, trials: Term, p: Term) -> Node:
        return self.variable("binomial", trials, p)

    def categorical(self, weights: Sequence[Term]) -> Term:
        self.rough_draws += 1
        *ends, whole = accumulate(weights)
        point = self.uniform() * whole
        index: Term = 0.0
        for place, end in enumerate(ends, 1):
            index = self.inputs.graph.select(end <= point, [index, float(place)], len(weights))
        return index


class Point:
    """One draw of the noise. A node's value is computed, or drawn, when it is first asked for."""

    def __init__(self, inputs: Inputs, random: ScalarRandom) -> None:
        self.inputs, self.random = inputs, random
        self.known: dict[Any, float] = {}

    def __call__(self, term: Term) -> float:
        known = self.known
        pending = [term] if type(term) is Node else []
        while pending:
            node = pending[-1]
            if node in known:
                pending.pop()
                continue
            needs = self._needs(node)
            if missing := [x for x in needs if type(x) is Node and x not in known]:
                pending += missing
            else:
                known[node] = float(self._compute(node, [known.get(x, x) for x in needs]))
        return known.get(term, term)  # type: ignore[arg-type]

    def _needs(self, node: Node) -> Sequence[Any]:
        if node in self.inputs.recipes:
            return self.inputs.recipes[node][1]
        return split_by_row(node.operands)[1] if node.kind == "total" else node.operands

    def _compute(self, node: Node, values: list[float]) -> Any:
        if operation := OPERATIONS.get(node.kind):
            return operation.on_floats(*values)
        if node.kind == "select":
            return ops.select(values[0], values[1:])
        if node.kind != "variable":
            return evaluate([node], dict(zip(self._needs(node), values, strict=True)))[0]
        if node in self.inputs.places:
            return self.inputs.tuned.values[self.inputs.places[node]]
        # In a branch that is not taken, the arguments may be anything.
        is_valid = all(0 < value < inf for value in values)
        return getattr(self.random, self.inputs.recipes[node][0])(*values) if is_valid else 0.0
