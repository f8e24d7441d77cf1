"""Turning whatever went wrong inside a run into an Error with its place in the user's program."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import chain, islice
from types import TracebackType

from ppl import limits
from ppl.errors import Error, Span, own_fault
from ppl.interpreter.closures import RECORD
from ppl.syntax import core
from ppl.syntax.core import Step

# What a built-in raises when it is given something that it did not expect.
FAULTS = (Error, ArithmeticError, AttributeError, LookupError, TypeError, ValueError)
EXHAUSTION = (RecursionError, MemoryError)

_MOST_CALLS = 8


def located(problem: BaseException, callers: Iterable[Step] = ()) -> Error:
    """The problem as an Error. Its traceback gives the steps in translated code, and `callers`
    those of the walk around them, innermost first."""
    translated, is_direct = _translated_steps(problem.__traceback__)
    steps = chain(reversed(translated), callers)
    innermost = next(steps, None)
    error = _as_error(problem, innermost, is_direct)
    if innermost is not None:
        _place(error, chain([innermost], steps))
    return error.with_traceback(None)


def _translated_steps(traceback: TracebackType | None) -> tuple[list[Step], bool]:
    """The steps in progress, outermost first, and whether the last one itself raised."""
    steps, step = [], None
    while traceback is not None:
        record = traceback.tb_frame.f_globals.get(RECORD)
        step = record.steps[traceback.tb_lineno] if record else None
        if step is not None:
            steps.append(step)
        traceback = traceback.tb_next
    return steps, step is not None


def _as_error(problem: BaseException, step: Step | None, is_direct: bool) -> Error:
    if isinstance(problem, Error):
        return problem
    if isinstance(problem, RecursionError):
        return too_deep()
    if isinstance(problem, MemoryError):
        return Error("the program ran out of memory")
    if step is None:
        return own_fault(problem)
    expression = step.expression if is_direct else None
    if isinstance(expression, core.Call | core.Invoke) and "not callable" in str(problem):
        return not_a_function(expression.places[0])
    error = Error("this cannot be done with these values", label=str(problem))
    error.__cause__ = problem
    return error


def _place(error: Error, steps: Iterator[Step]) -> None:
    for step in islice((each for each in steps if not each.span.source.internal), 1000):
        if error.at is None or error.at.source.internal:
            error.at = _argument_span(step, error.argument) or step.span
        elif len(error.calls) == _MOST_CALLS:
            return
        elif _is_outer_call(step, error):
            error.calls.append(step.span)
        error.argument = None


def _argument_span(step: Step, argument: int | None) -> Span | None:
    if argument is None or not isinstance(step.expression, core.Call | core.Invoke):
        return None
    places = step.expression.places[1:]
    return places[min(argument, len(places) - 1)] if places else None


def _is_outer_call(step: Step, error: Error) -> bool:
    is_call = isinstance(step.expression, core.Call | core.Invoke)
    at, span = error.at, step.span
    holds_error = at is not None and at.source is span.source and span.start <= at.start < span.end
    return is_call and not (holds_error and not error.calls) and span not in error.calls


def too_deep() -> Error:
    error = limits.DEPTH.error("the recursion is too deep")
    error.help = f"check that it reaches a base case; {error.help}"
    return error


def not_a_function(callee: Span) -> Error:
    if callee.source.internal:
        return Error("one of these arguments should be a function, and is not")
    return Error(f"`{callee.text[:60]}` is not a function", at=callee)
