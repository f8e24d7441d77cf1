"""A Bayesian network as a model: a graph for the methods that use one, a program for the rest."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from math import inf
from typing import Any

import numpy as np

from ppl.errors import Error, Source, did_you_mean
from ppl.files.bif import read_network
from ppl.graph.builder import Builder
from ppl.graph.model import Check, Choice, Evidence, Finite, Model
from ppl.inference.exact import graph
from ppl.inference.exact.factors import TooWide
from ppl.inference.problem import Problem, Request
from ppl.interpreter.execution import Execution
from ppl.interpreter.session import Session
from ppl.interpreter.values import Procedure, Value
from ppl.numeric.random import ScalarRandom
from ppl.posterior.posterior import Posterior


class _StagedProblem(Problem):
    staged: Model

    def graph(self, work: float = inf) -> Model | None:
        return None if self.obstacle else self.staged


class Question:
    """A network with its evidence. Its result is an object of the states of `query`, or of all."""

    def __init__(self, source: Source, given: Mapping[str, str], query: Sequence[str]) -> None:
        self.name = source.name
        self.variables, self.order = read_network(source)
        for name in (*given, *query):
            if name not in self.variables:
                message = f"{source.name} has no variable `{name}`"
                raise Error(message, help=did_you_mean(name, self.variables))
        self.given = {name: self._state(name, state) for name, state in given.items()}
        self.query = list(query or self.variables)
        self.model = self._model()

    def infer(self, session: Session) -> Posterior:
        method = session.settings.method or "auto"
        if method in ("auto", "enumerate", "bp", "map") and session.settings.engine == "auto":
            try:
                return graph.solve(self.model, method)
            except TooWide:
                if method != "auto":
                    raise
        from ppl.inference import methods

        problem = self.problem(session)
        return methods.solve(problem) if problem.obstacle else methods.solve_by_sampling(problem)

    def problem(self, session: Session) -> Problem:
        asked = session.settings
        request = Request(
            asked.method or "auto", asked.samples, asked.burn, asked.lag, asked.chains
        )
        root = Execution(session, ScalarRandom(asked.seed))
        problem = _StagedProblem(self._program(session), root, request, root.random.spawn_seed())
        problem.staged = self.model
        return problem

    def _state(self, name: str, state: str) -> int:
        states = self.variables[name].states
        if state not in states:
            raise Error(f"`{name}` has no state `{state}`", help=f"it can be {', '.join(states)}")
        return states.index(state)

    def _model(self) -> Model:
        builder = Builder()
        indexes: dict[str, Any] = {}
        values: dict[str, Value] = {}
        steps: list[Choice | Evidence | Check] = []
        for name, states, parents, table, span in map(self.variables.__getitem__, self.order):
            index = indexes[name] = (
                self.given[name] if name in self.given else builder.variable(len(states))
            )
            with np.errstate(divide="ignore"):
                term = builder.lookup(np.log(table), [indexes[each] for each in (*parents, name)])
            if isinstance(index, int):
                values[name] = states[index]
                steps.append(Evidence(term, span))
            else:
                values[name] = Finite(index, list(states))
                steps.append(Choice((index,), values[name], term, None, 1.0, None, name, span))
        return Model(builder, steps, {name: values[name] for name in self.query})

    def _program(self, session: Session) -> Procedure:
        """The network's names and numbers reach the program as data, never as code."""
        from ppl.interpreter.translate import maker_of
        from ppl.library import catalogue  # noqa: F401 (importing it defines the built-ins)
        from ppl.syntax.program import read_program

        numbers = {name: number for number, name in enumerate(self.order)}
        lines = []
        for name, number in numbers.items():
            parents = "".join(f"[x{numbers[each]}]" for each in self.variables[name].parents)
            row = f"tables[{number}]{parents}"
            if name in self.given:
                lines += [f"const x{number} = {self.given[name]};"]
                lines += [f"observe(Discrete({row}), x{number});"]
            else:
                lines += [f"const x{number} = discrete({row});"]
        states = ", ".join(f"states[{numbers[name]}][x{numbers[name]}]" for name in self.query)
        lines += [f"return _.zipObject(query, [{states}]);"]
        session.names.update(
            tables=[self.variables[name].table.tolist() for name in self.order],
            states=[list(self.variables[name].states) for name in self.order],
            query=self.query,
        )
        program = read_program(Source(f"{self.name} as a program", "\n".join(lines)))
        return maker_of(program.main, session)()
