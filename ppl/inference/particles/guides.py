"""Proposing a choice from its `guide`."""

from __future__ import annotations

from math import inf

from ppl.distributions.base import Distribution
from ppl.errors import Error
from ppl.inference.handler import Handler, Impossible
from ppl.inference.problem import Problem, caller_of
from ppl.interpreter.builtins import builtin
from ppl.interpreter.convert import show
from ppl.interpreter.execution import UNADDRESSED, Execution
from ppl.interpreter.values import Value, is_function


@builtin("$followsGuides", effectful=True)
def follows_guides(execution: Execution, address: int) -> bool:
    return getattr(caller_of(execution), "follows_guides", False)


def wants_guides(problem: Problem) -> bool:
    return bool(problem.option("importance") != "ignoreGuide")


class _Guiding(Handler):
    """Runs a guide, which shares the state of the execution and has no choices of its own."""

    follows_guides = True

    def __init__(self, guided: Handler) -> None:
        super().__init__(guided.problem, guided.random)
        self.store, self.memo, self.muted = guided.store, guided.memo, guided.muted

    def sample(self, *_: Value, **__: Value) -> Value:
        raise Error("a guide may not make random choices or weigh the execution")

    factor = sample


def guide_of(handler: Handler, options: Value) -> Distribution | None:
    """The distribution that the options of a choice offer, if this method takes it."""
    guide = options.get("guide") if options and handler.follows_guides else None
    if is_function(guide):
        guide = guide(_Guiding(handler), UNADDRESSED)
    if guide is not None and not isinstance(guide, Distribution):
        raise Error(f"a `guide` must return a distribution, not {show(guide)}", argument=1)
    return guide


def draw_weighted(handler: Handler, prior: Distribution, options: Value) -> Value:
    """A draw from the guide, with the log-weight corrected; or without one, from the prior."""
    guide = guide_of(handler, options)
    if guide is None:
        return prior.draw(handler.random)
    value = guide.draw(handler.random)
    score = prior.score(value)
    if score == -inf:
        raise Impossible
    handler.log_weight += score - guide.score(value)
    return value
