"""Work of unknown size starts on the interpreter. Once it has gone on for a while, the machine is
given it from the start, and the interpreter goes on from where it was only if that declines."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from math import inf
from typing import Any

from ppl.inference.machine.gate import LOADING_WORK, Declined, TooMuchData, least_work
from ppl.inference.problem import Problem
from ppl.interpreter.locate import EXHAUSTION, FAULTS
from ppl.interpreter.session import Session

_CALLS = 2  # As many take as long as a choice or a factor.


class Overtaken(Exception):
    """The machine has finished first. The arguments are the race, and what it gave."""


class Race(int):
    """It stands for UNADDRESSED, as `handler.Meter` does, to count the calls of plain code.

    `attempt` takes the work so far and the size of the largest enumeration, and may decline.
    """

    session: Session
    attempt: Callable[[float, float], Any]
    calls: float
    due: float
    largest: float = 0
    has_rung = False
    is_undisturbed = True  # Once it is over: whether nothing called it off.

    def __bool__(self) -> bool:
        self.calls += 1
        if self.calls > self.due:
            self.ring(0)
        return False

    def ring(self, largest: float) -> None:
        self.due, self.has_rung = inf, True
        if any(race is self for race in self.session.races):
            self.session.work_done += LOADING_WORK
            try:
                raise Overtaken(self, self.attempt(max(self.calls / _CALLS, largest), largest))
            except TooMuchData:
                self.due = 8 * self.calls
            except (Declined, *FAULTS, *EXHAUSTION):
                pass
        if self.due == inf:
            self.__class__ = _Lost


class _Lost(Race):
    """It has nothing more to count, so its calls go at full speed."""

    __bool__ = int.__bool__


@contextmanager
def racing(session: Session, attempt: Callable[[float, float], Any]) -> Iterator[Race]:
    due = _CALLS * least_work(session)
    race = Race() if due < inf else _Lost()
    race.session, race.attempt, race.calls, race.due = session, attempt, 0, due
    session.races.append(race)
    try:
        yield race
    finally:
        race.is_undisturbed = any(other is race for other in session.races)
        session.races = [other for other in session.races if other is not race]
        session.work_done += race.calls / _CALLS


def spend(session: Session, work: float) -> None:
    """Count work that is done with no address."""
    for race in session.races:
        race.calls += _CALLS * work
        if race.calls > race.due:
            race.ring(0)


def foresee(session: Session, work: float) -> None:
    """An enumeration that is inside no other will take about that much."""
    for race in session.races:
        if work > max(least_work(session), 8 * race.largest):
            race.largest = work
            race.ring(work)


def enumerate_with_race(problem: Problem, visit: Callable[[Problem], Any]) -> Any:
    def attempt(work: float, largest: float) -> Any:
        from ppl.inference.machine.finishing import enumerate_model

        return enumerate_model(problem, work, largest)

    with racing(problem.session, attempt) as race:
        try:
            return visit(problem)
        except Overtaken as overtaken:
            if overtaken.args[0] is not race:
                raise
            return overtaken.args[1]
