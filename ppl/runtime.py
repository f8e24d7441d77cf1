"""Running a file: the global environment is put together here, above the library and inference."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping, Sequence
from typing import TypeVar

from ppl.distributions.base import Distribution
from ppl.errors import Source, Span
from ppl.inference.machine.scripts import run_script
from ppl.inference.problem import Problem, Request
from ppl.interpreter.execution import UNADDRESSED, Effect, Execution
from ppl.interpreter.hoist import hoist
from ppl.interpreter.locate import EXHAUSTION, FAULTS, located
from ppl.interpreter.session import Session
from ppl.interpreter.stack import with_deep_stack
from ppl.interpreter.translate import maker_of
from ppl.interpreter.values import Procedure, Value
from ppl.library import catalogue  # noqa: F401 (importing it defines the built-ins)
from ppl.numeric.random import ScalarRandom
from ppl.posterior.posterior import Posterior
from ppl.syntax.core import Program
from ppl.syntax.program import read_program

T = TypeVar("T")

_INFERRING = {"Infer", "Enumerate", "MH", "MCMC", "SMC", "Rejection", "ParticleFilter"}


def run(
    source: Source,
    session: Session,
    *,
    required: Sequence[Source] = (),
    constants: Mapping[str, Value] = {},
) -> Value:
    """A model's posterior, as a Marginal, or a script's last value."""
    return guarded(lambda: evaluate(load(source, session, required, constants), session))


def evaluate(
    program: Program, session: Session, solver: Callable[[Problem], Posterior] | None = None
) -> Value:
    """The same, for a loaded program and under `guarded`. A model may have a solver of its own."""
    _check_against_data(program, session)
    if is_model(program, session):
        return _infer(program, session, solver)
    return run_script(program.main.body, root_execution(session))[0]


def guarded(task: Callable[[], T]) -> T:
    """Carry out a task that runs a program: with room to recurse, and raising only Error."""

    def attempt() -> T:
        try:
            return task()
        except (*FAULTS, *EXHAUSTION) as problem:
            error = located(problem)
            raise error from error.__cause__

    return with_deep_stack(attempt)


def load(
    source: Source,
    session: Session,
    required: Sequence[Source] = (),
    constants: Mapping[str, Value] = {},
    keep: bool = False,
) -> Program:
    def include(path: str, at: Span) -> Source:
        from ppl.files.access import read_source

        return read_source(os.path.join(os.path.dirname(at.source.name), path), session.settings)

    earlier = session.names if keep else ()
    program = read_program(
        source, prelude=required, settings=constants, include=include, earlier=earlier
    )
    for warning in program.warnings:
        session.warn(warning)
    return program


def _check_against_data(program: Program, session: Session) -> None:
    if "data" in session.names:
        from ppl.files.mismatches import mismatches

        for warning in mismatches(program, session.names["data"]):
            session.warn(warning)


def is_model(program: Program, session: Session) -> bool:
    asks_for_method = session.settings.method is not None
    return program.is_model or (asks_for_method and _INFERRING.isdisjoint(program.globals))


def root_execution(session: Session) -> Execution:
    return Execution(session, ScalarRandom(session.settings.seed))


def problem_of(model: Procedure, root: Execution) -> Problem:
    """The model, to be inferred as the command line asks."""
    asked = root.session.settings
    request = Request(asked.method or "auto", asked.samples, asked.burn, asked.lag, asked.chains)
    return Problem(model, root, request, root.random.spawn_seed())


class _OpeningMutated(Exception):
    """The model may have changed a value that its executions were sharing."""


class _SharedOpening(Execution):
    def effect(self, kind: Effect) -> bool:
        if kind == "mutation":
            raise _OpeningMutated
        return True


def _infer(
    program: Program, session: Session, solver: Callable[[Problem], Posterior] | None
) -> Value:
    from ppl.inference.methods import solve
    from ppl.posterior.marginal import Marginal

    solver = solver or solve
    root: Execution = _SharedOpening(session, ScalarRandom(session.settings.seed))
    try:
        model, is_random = hoist(program.main, root)
        if not is_random and isinstance(value := model(root, UNADDRESSED), Distribution):
            return value
        return Marginal(solver(problem_of(model, root)))
    except _OpeningMutated:
        whole = maker_of(program.main, session)()
        return Marginal(solver(problem_of(whole, root_execution(session))))
