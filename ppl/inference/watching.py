"""Inference that also keeps what each draw observed, for predictive checks and for LOO.

`observe` is hidden by a version that takes notes, and the notes travel with the model's result.
So no method knows of them, and a run that does not ask for them pays nothing.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from ppl.errors import Span
from ppl.graph.model import Choice, Finite
from ppl.graph.path import Path
from ppl.inference.methods import solve_by_sampling, solve_exactly
from ppl.inference.problem import Problem, caller_of
from ppl.interpreter.builtins import Builtin, lookup
from ppl.interpreter.execution import ABSENT, UNADDRESSED, Execution, or_query, recall
from ppl.interpreter.names import ByPlace
from ppl.interpreter.session import Host, Session
from ppl.interpreter.values import Foreign, Value, hidden
from ppl.numeric.node import Node, Term
from ppl.posterior.answers import Draws, Outcomes
from ppl.posterior.posterior import Posterior
from ppl.posterior.sampled import draws_of

_NOTES = "notes"  # Also the key in `Execution.memo` of the latest note, and a link to the rest.


class Note(NamedTuple):
    """One call of `observe`. In a staged model, any part but its place may be symbolic."""

    place: int  # In `Watcher.places`.
    distribution: Value
    given: Value
    filled: Value  # The same, with what was drawn for its gaps.
    guard: Term = 1.0
    row: Node | None = None


class Notes(Foreign):
    """Those of one execution or, with its `path`, of all the executions of a staged model."""

    def __init__(self, notes: list[Note], path: Path | None) -> None:
        self.notes = notes
        self.path = path
        choices = [step for step in path.steps if type(step) is Choice] if path else []
        self.variables = [variable for choice in choices for variable in choice.variables]

    def parts(self) -> Sequence[Value]:
        return (id(self),)  # So that enumeration merges no executions.


class Watcher:
    """After `solve`, each of the `draws` has in `notes` its Notes, then its variables' values.

    With `is_prior`, the model's own observations are noted but count for nothing.
    """

    def __init__(self, session: Session, is_prior: bool) -> None:
        self.is_prior = is_prior
        self.root: Execution | None = None
        self.key: Any = _NOTES
        self.places: dict[Span, int] = {}
        self.draws: Draws | None = None
        self.notes: list[list[Value]] = []
        session.names["observe"] = _Observe(self, is_equation=False)
        session.names["%observeEqual"] = _Observe(self, is_equation=True)

    def solve(self, problem: Problem) -> Posterior:
        session, self.root = problem.session, problem.parent
        model = _make("$gathered", problem.model, _raw(self.gather))
        watched = Problem(model, problem.parent, problem.request, problem.seed)
        if exact := solve_exactly(problem):
            host, session.host = session.host, Host()  # It has printed once already.
            try:
                posterior = solve_exactly(watched) or solve_by_sampling(watched)
            finally:
                session.host = host
        else:
            self.key = hidden(_NOTES)  # From the sampler's diagnostics.
            posterior = solve_by_sampling(watched)
        draws = draws_of(posterior.answer, session.settings.seed, session.settings.samples)
        self.notes = list(draws.each(value[self.key] for value in draws.values))
        results = [value["result"] for value in draws.values]
        self.draws = Draws(
            results,
            repeats=draws.repeats,
            chains=draws.chains,
            log_weights=draws.log_weights,
            effective=draws.effective,
        )
        is_sampled = draws is posterior.answer
        posterior.answer = self.draws if is_sampled else Outcomes(results[:1], [0.0])  # By `map`.
        return exact or posterior

    def is_outermost(self, execution: Execution) -> bool:
        return self.root is not None and caller_of(execution).parent is self.root

    def weighs(self, execution: Execution, address: int) -> bool:
        return not (self.is_prior and self.is_outermost(execution))

    def note(self, execution: Execution, address: int, place: float, *observed: Value) -> None:
        if self.is_outermost(execution):
            execution.effect("state")
            where = (execution.guard, execution.row) if isinstance(execution, Path) else ()
            note = Note(int(place), *observed, *where)
            execution.memo[_NOTES] = note, recall(execution.memo, _NOTES)

    def gather(self, execution: Execution, address: int, result: Value) -> Value:
        taken, link = [], recall(execution.memo, _NOTES)
        while link is not ABSENT:
            note, link = link
            taken.append(note)
        notes = Notes(taken[::-1], execution if isinstance(execution, Path) else None)
        numbers = [
            Finite(x, list(map(float, range(x.size)))) if x.size else x for x in notes.variables
        ]
        return {"result": or_query(result, execution.memo), self.key: [notes, *numbers]}


class _Observe(ByPlace):
    def __init__(self, watcher: Watcher, is_equation: bool) -> None:
        self.watcher = watcher
        self.is_equation = is_equation
        self.functions: dict[Span, Value] = {}

    def at(self, span: Span) -> Value:
        if span not in self.functions:
            watcher = self.watcher
            place = float(watcher.places.setdefault(span, len(watcher.places)))
            function = _make("$watched", place, _raw(watcher.note), _raw(watcher.weighs))
            if self.is_equation:
                function = _make("$watchedEqual", function, lookup("%observeEqual"))
            self.functions[span] = function
        return self.functions[span]


def _make(name: str, *arguments: Value) -> Value:
    """The closure that a function of the prelude makes."""
    return lookup(name)(None, UNADDRESSED, *arguments)


def _raw(method: Any) -> Value:
    def function(execution: Execution, address: int, *arguments: Value) -> Value:
        return method(execution, address, *arguments)

    return Builtin(f"${method.__name__}", function, effectful=True, staging="raw").value
