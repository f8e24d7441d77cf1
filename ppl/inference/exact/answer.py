"""The exact distribution of a result: listed if it is small, and otherwise kept as factors."""

from __future__ import annotations

from functools import cached_property
from math import inf
from typing import Any

import numpy as np

from ppl import limits
from ppl.inference.exact import backward
from ppl.inference.exact.elimination import Elimination
from ppl.inference.exact.factors import Assignments, FactorGraph, Table, TooWide, constraint
from ppl.inference.exact.result import Result
from ppl.interpreter.values import Value
from ppl.numeric.node import Unstageable
from ppl.posterior.answers import Answer, Factored, Outcomes

# A result is listed at once if its variables have this few joint states.
_FEW = 256
# Up to this many values, a list is the quickest way to score and to draw.
_QUICK_LIST = 10_000
# A result whose shape is random has no other form than a list, so it may be longer.
_LONGEST_LIST = 500_000


class Query:
    """Making one only plans it. `run` gives log Z, and if that is finite there is an `answer`."""

    def __init__(self, factors: FactorGraph, result: Result) -> None:
        self.factors = factors
        self.result = result
        self.variables = variables = result.variables
        self.elimination = Elimination(factors)
        self.is_small = len(variables) <= 1 or (
            len(variables) < _FEW.bit_length() and self.elimination.graph.cells(variables) <= _FEW
        )

    def run(self) -> float:
        self.log_evidence = float(self.elimination.run(marginals=self.variables))
        return self.log_evidence

    def answer(self) -> Answer:
        if not self.result.has_fixed_shape:
            if listed := self._joint(_LONGEST_LIST):
                return listed
            raise Unstageable("the result has a random shape, and too many values to list")
        probabilities = self.elimination.marginals(self.variables)
        if len(probabilities) == 1 and self._is_far_from_underflow(probabilities):
            return self.result.of_one_variable(probabilities)
        if self.is_small and (listed := self._list(self.elimination, _LONGEST_LIST)):
            return listed
        marginals = self.result.marginals(probabilities)
        return Factored(
            marginals, joint=self._joint, draws=self._draws, score=self._score, mode=self._mode
        )

    def _is_far_from_underflow(self, probabilities: dict[int, Table]) -> bool:
        """The pass down is in plain probabilities. Listing is slower, but keeps to logarithms."""
        sizes = self.elimination.graph.sizes
        return all(np.count_nonzero(p > 1e-250) == sizes[v] for v, p in probabilities.items())

    def _list(self, elimination: Elimination, limit: int) -> Outcomes | None:
        found = backward.joint(elimination, self.variables, limit)
        return found and self.result.outcomes(*found)

    def _joint(self, limit: int) -> Outcomes | None:
        limit = min(limit, limits.ARRAY.value // max(1, len(self.variables)))
        listed = self._list(self.elimination, limit)
        if listed is None and self.elimination.graph.cells(self.variables) <= limit:
            # The values are few, but the way to them led through large tables.
            elimination = Elimination(self.factors, last=self.variables)
            try:
                elimination.run()
            except TooWide:
                return None
            return self._list(elimination, limit)
        return listed

    @cached_property
    def _listed(self) -> Outcomes | None:
        return self._list(self.elimination, _QUICK_LIST)

    def _draws(self, random: Any, count: int) -> list[Value]:
        if self._listed:
            return [self._listed.draw(random) for _ in range(count)]
        limits.TABLE.check(count * len(self.elimination.buckets), "the table of these draws")
        generator = np.random.default_rng(random.spawn_seed())
        states = backward.draw(self.elimination, self.variables, count, generator)
        return self.result.values(states, count)

    def _score(self, value: Value) -> float:
        if self._listed:
            return float(self._listed.score(value))
        states = self.result.states_of(value)
        return -inf if states is None else self._log_prob(states)

    def _log_prob(self, states: Assignments) -> float:
        sizes, factors, rules = self.factors
        fixed = [constraint((v,), np.arange(sizes[v]) == state) for v, state in states.items()]
        total: float = Elimination(FactorGraph(sizes, factors + fixed, rules)).run()
        return total - self.log_evidence

    def _mode(self) -> tuple[Value, float]:
        if self._listed:
            return self._listed.mode()
        elimination = Elimination(self.factors, last=self.variables)
        top = elimination.run(maximised=self.variables)
        value = self.result.values(backward.best(elimination, self.variables), 1)[0]
        return value, top - self.log_evidence
