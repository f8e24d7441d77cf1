"""Whether a job is worth the machine. Small ones import nothing more of it than this."""

from __future__ import annotations

import os
from math import inf
from typing import TYPE_CHECKING

from ppl.inference.problem import Problem
from ppl.interpreter.session import Session

if TYPE_CHECKING:
    from ppl.inference.machine.sampling import Sampler

# In choices and factors on the interpreter: about what it costs to load, and then to set up a job.
LOADING_WORK, STARTING_WORK = 24_000, 6_000
SPEED_UP = 12  # About, against the interpreter.

_WORK_TIME = 1500  # Nanoseconds.


class Declined(Exception):
    """The interpreter must do the job instead. The argument says why."""


class TooMuchData(Declined):
    """A longer job might yet repay copying its values."""


def least_work(session: Session) -> float:
    """What a job must be to repay the machine. It falls as the session goes on without one."""
    if session.settings.engine == "interpreter" or os.name != "posix":
        return inf
    return max(LOADING_WORK - session.work_done, STARTING_WORK)


def may_sample(problem: Problem) -> bool:
    """Whether nothing that is known of the model keeps it from the machine."""
    session = problem.session
    is_plain = problem.effects <= {"state", "memo", "noise"} and not session.parameters
    is_declined = id(problem.model.__globals__) in session.declined and not problem.is_nested
    return is_plain and not (is_declined or problem.is_declined) and least_work(session) < inf


def sampler_for(problem: Problem, work: float) -> Sampler | None:
    """A machine to sample the model, if that much work is worth one."""
    session = problem.session
    if problem.is_nested:  # The same must happen in any process, whatever that has done before.
        is_small = work < LOADING_WORK
    else:
        is_small, session.work_done = work < least_work(session), session.work_done + work
    if is_small or not may_sample(problem):
        return None
    session.races = []  # This job is its own, and may have every core.
    from ppl.inference.machine.sampling import Sampler

    return Sampler(problem, work)


def note_declined(problem: Problem) -> None:
    problem.is_declined = True
    problem.session.declined.add(id(problem.model.__globals__))


def credit_for(work: float) -> int:
    """What a job of that much work may lose on the machine while that learns the built-ins."""
    return int(_WORK_TIME * min(LOADING_WORK + work / 4, 1e9))
