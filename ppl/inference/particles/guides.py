"""Proposing a choice from its `guide`."""

from __future__ import annotations

from math import inf

from ppl.distributions.base import Distribution
from ppl.errors import Error
from ppl.inference.handler import Handler, Impossible
from ppl.inference.problem import Problem, caller_of
from ppl.interpreter.builtins import builtin
from ppl.interpreter.convert import show
from ppl.interpreter.execution import ROOT, UNADDRESSED, Execution
from ppl.interpreter.values import Value, is_function

# In `Execution.memo`: the address of the nearest `Infer`, and how many unnamed parameters it made.
UNNAMED = "unnamed parameters"


@builtin("$followsGuides", effectful=True)
def follows_guides(execution: Execution, address: int) -> bool:
    return getattr(caller_of(execution), "follows_guides", False)


def wants_guides(problem: Problem) -> bool:
    return bool(problem.option("importance") != "ignoreGuide")


def wants_defaults(problem: Problem) -> bool:
    """Whether a choice that names no guide is given one."""
    return bool(problem.option("guide") or problem.option("importance") == "autoGuide")


def first_address(problem: Problem) -> int:
    """A parameter with no name is known by its address, so guides that have any need those."""
    return ROOT if problem.session.parameters or wants_defaults(problem) else UNADDRESSED


class _Guiding(Handler):
    """Runs a guide, which shares the state of the execution and has no choices of its own."""

    follows_guides = True

    def __init__(self, guided: Handler) -> None:
        super().__init__(guided.problem, guided.random)
        self.store, self.memo, self.muted = guided.store, guided.memo, guided.muted

    def sample(self, *_: Value, **__: Value) -> Value:
        raise Error("a guide may not make random choices or weigh the execution")

    factor = sample


def guide_of(
    handler: Handler, address: int, prior: Distribution, options: Value
) -> Distribution | None:
    """The distribution to draw a choice from in place of its prior, if this method takes one."""
    if not handler.follows_guides:
        return None
    options = options or {}
    guide: Value = options.get("guide")
    if is_function(guide):
        guide = guide(_Guiding(handler), address)
    elif guide is None and wants_defaults(handler.problem) and not options.get("noAutoGuide"):
        from ppl.inference.variational.guides import stored_guide

        handler.effect("state")
        guide = stored_guide(handler.session, address, prior)
    if guide is not None and not isinstance(guide, Distribution):
        raise Error(f"a `guide` must return a distribution, not {show(guide)}", argument=1)
    return guide


def draw_weighted(handler: Handler, address: int, prior: Distribution, options: Value) -> Value:
    """A draw from the guide, with the log-weight corrected; or without one, from the prior."""
    guide = guide_of(handler, address, prior, options)
    if guide is None:
        return prior.draw(handler.random)
    value = guide.draw(handler.random)
    score = prior.score(value)
    if score == -inf:
        raise Impossible
    handler.log_weight += score - guide.score(value)
    return value
