"""The built-in `Infer`."""

from __future__ import annotations

from ppl.inference.handler import Handler
from ppl.inference.machine.racing import spend
from ppl.inference.methods import solve_by_sampling, solve_exactly
from ppl.inference.options import read_call
from ppl.inference.particles.guides import UNNAMED
from ppl.inference.problem import Onlooker, Problem, Request, caller_of
from ppl.inference.remember import Recollection
from ppl.interpreter.builtins import builtin
from ppl.interpreter.execution import UNADDRESSED, Execution
from ppl.interpreter.values import Procedure, Value, is_array, is_function
from ppl.posterior.answers import Draws
from ppl.posterior.marginal import Marginal
from ppl.posterior.posterior import Posterior

_EXACT_OPTIONS = ("maxExecutions", "strategy")
_WORK_OF_A_CALL = 10  # The same whether or not it is remembered, so that seeds reproduce runs.


@builtin("Infer", effectful=True)
def infer(execution: Execution, address: int, first: Value, second: Value = None) -> Value:
    """The distribution of a model's results: `Infer(f)`, `Infer(options, f)` or
    `Infer({model: f, ...})`. With no `method` it is exact if possible, else 1,000 draws."""
    model, request = read_call(execution, first, second)
    return infer_as_requested(execution, address, model, request)


def infer_as_requested(
    execution: Execution, address: int, model: Procedure, request: Request
) -> Marginal:
    if isinstance(execution, Handler):
        execution.work += _WORK_OF_A_CALL
        if address and execution.follows_guides:
            execution.memo[UNNAMED] = address, 0
    if execution.session.races:
        spend(execution.session, _WORK_OF_A_CALL)
    options = request.options or {}
    recollection = None
    if request.method in ("auto", "enumerate"):
        manner = tuple(map(options.get, _EXACT_OPTIONS)) if options else None
        recollection = Recollection(model, manner, execution)
        if recollection.marginal:
            return recollection.marginal
    problem = Problem(model, execution, request, execution.session.settings.seed)
    problem.address = address
    if isinstance(caller := caller_of(execution), Onlooker):
        caller.inferring(problem)
    if posterior := solve_exactly(problem):
        marginal = _reported(posterior, problem)
        if recollection:
            recollection.keep(marginal, problem)
        return marginal

    def sample(seed: int) -> Marginal:
        problem.seed = seed
        return _reported(solve_by_sampling(problem), problem)

    return execution.once(address, sample)


def _reported(posterior: Posterior, problem: Problem) -> Marginal:
    if problem.is_staged:
        from ppl.inference.memo import assume_all_was_read

        assume_all_was_read(problem)
    for failed in posterior.problems:
        problem.session.warn(f"the result of `Infer` ({posterior.method}) is unreliable: {failed}")
    draws = posterior.answer
    if isinstance(draws, Draws):
        if is_array(callbacks := problem.option("callbacks")):
            _call_back(callbacks, draws, problem)
        if problem.option("onlyMAP"):
            posterior.answer = only_the_best(draws)
    return Marginal(posterior)


def only_the_best(draws: Draws) -> Draws:
    score, index = max((score, -index) for index, score in enumerate(draws.scores))
    return Draws([draws.values[-index]], scores=[score])


def _call_back(callbacks: Value, draws: Draws, problem: Problem) -> None:
    """Tell WebPPL's `callbacks` about the run, once it is over."""
    request = problem.request
    events: list[tuple[str, Value]] = [("sample", {"value": v}) for v in draws.each(draws.values)]
    if problem.option("method") == "MCMC":
        steps = (request.burn or 0) + draws.count * ((request.lag or 0) + 1)
        events[:0] = [("setup", float(steps)), ("initialize", None), *[("iteration", None)] * steps]
    caller = Execution(problem.session, problem.parent.random, problem.parent)
    for name, argument in [*events, ("finish", None)]:
        for callback in callbacks:
            if isinstance(callback, dict) and is_function(callback.get(name)):
                callback[name](caller, UNADDRESSED, argument)
