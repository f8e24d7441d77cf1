"""WebPPL's `Optimize`: stochastic gradient ascent on the ELBO, over the parameters of guides."""

from __future__ import annotations

from math import inf
from typing import Any, NamedTuple

import numpy as np

from ppl import limits
from ppl.errors import Error, did_you_mean
from ppl.inference.options import read_call
from ppl.inference.particles import independent
from ppl.inference.problem import Problem, Proxy
from ppl.inference.variational.elbo import Elbo
from ppl.inference.variational.inputs import Tuned
from ppl.inference.variational.optimisers import OPTIMISERS, Adam
from ppl.interpreter.builtins import builtin
from ppl.interpreter.convert import show, to_string, truthy
from ppl.interpreter.execution import UNADDRESSED, Execution
from ppl.interpreter.values import Value, entries, is_function
from ppl.numeric.node import Unstageable
from ppl.numeric.random import ScalarRandom, derive_seed
from ppl.posterior.posterior import Posterior

_REPORTS = 10  # The lines that `verbose` prints.
_RATES = ("decayRate", "decayRate1", "decayRate2", "mu", "avgBaselineDecay")

# What `vi` does with a model that has no graph.
_STEPS = 3000
_COOLING = Adam(stepSize=0.2, stepSizeDecay=0.01 ** (1 / _STEPS), decayRate2=0.99)


class _Estimator(NamedTuple):
    samples: float = 1.0
    avgBaselines: bool = True
    avgBaselineDecay: float = 0.9


class _Penalty(NamedTuple):
    strength: float = 1.0


@builtin("Optimize", effectful=True)
def optimize(execution: Execution, address: int, first: Value, second: Value = None) -> None:
    """Tunes the parameters of a model and its guides: `Optimize({model, steps, optMethod})`."""
    if is_function(first):
        first, second = second, first
    options = {**(first if isinstance(first, dict) else {}), "method": "optimize", "$fixed": True}
    model, request = read_call(execution, options, second)
    execution.once(address, lambda seed: _tune(Problem(model, execution, request, seed)))


def run(problem: Problem) -> Posterior:
    """Draws from the guides, once they are tuned."""
    elbo, count = _tune(problem), problem.request.samples or independent.DEFAULT_DRAWS
    if not problem.option("onlyMAP") and (draws := elbo.draws(count)):
        return Posterior("optimize", draws)
    return _drawn(problem, "optimize", independent.forward, guide=True)


def run_untuned(problem: Problem) -> Posterior:
    """Tuning with settings of its own, then importance sampling to correct and judge the fit."""
    _ascend(problem, _COOLING, _Estimator(samples=4.0), _STEPS)
    return _drawn(problem, "vi", independent.importance, importance="autoGuide")


def _drawn(problem: Problem, method: str, sampler: Any, **options: Value) -> Posterior:
    problem.request = problem.request._replace(
        options={**(problem.request.options or {}), **options}
    )
    posterior: Posterior = sampler(problem)
    posterior.method = method
    return posterior


def _tune(problem: Problem) -> Elbo:
    optimiser = _configured("optMethod", problem.option("optMethod", "adam"), OPTIMISERS)
    estimator = _configured("estimator", problem.option("estimator", "ELBO"), {"ELBO": _Estimator})
    return _ascend(problem, optimiser, estimator, problem.option("steps", 1))


def _ascend(problem: Problem, optimiser: Any, estimator: _Estimator, steps: int) -> Elbo:
    session, samples = problem.session, max(1, int(estimator.samples))
    limits.ITERATIONS.check(steps * samples, "the number of steps")
    penalty = problem.option("weightDecay", 0.0)
    penalty = {"l2": {"strength": penalty}} if type(penalty) is float else penalty
    strength = _configured("weightDecay", penalty, {"l2": _Penalty}).strength
    longest = _checked("clip", problem.option("clip") or 0.0, 0.0)
    decay = estimator.avgBaselineDecay if estimator.avgBaselines else None
    is_verbose, on_step = truthy(problem.option("verbose")), problem.option("onStep")
    caller = _Caller(problem)
    elbo = Elbo(problem, decay, steps * samples)
    tuned, memory, history = elbo.tuned, np.zeros((2, 0)), []
    try:
        with np.errstate(all="ignore"):
            for step in range(steps):
                value, places, gradient = elbo.estimate(samples)
                if len(places) == tuned.size:
                    places = slice(tuned.size)  # Quicker.
                if strength:
                    gradient -= strength * tuned.values[places]
                if longest:
                    gradient *= longest / max(longest, np.linalg.norm(gradient))
                if memory.shape[1] < tuned.size:
                    memory = np.pad(memory, [(0, 0), (0, tuned.size)])
                used = memory[:, places]
                tuned.values[places] += optimiser.move(gradient, used, step)
                memory[:, places] = used
                history.append(value)
                if is_verbose and step % -(-steps // _REPORTS) == 0 and caller.effect("output"):
                    session.host.print(f"Iteration {step}: {to_string(value)}")
                if step % 100 == 0 and not problem.is_nested:
                    session.host.progress("optimising", step, steps)
                if (
                    on_step and caller.told(on_step, tuned, float(step), value)
                ) or session.stopping:
                    break
    except Unstageable as obstacle:
        raise Error(f"this cannot be optimised: {obstacle.reason}", at=obstacle.at) from None
    tuned.save()
    if on_finish := problem.option("onFinish"):
        caller.told(on_finish, tuned, {"history": history})
    return elbo


class _Caller(Proxy):
    """Runs callbacks, which share the store of the execution that asked for the optimisation."""

    def __init__(self, problem: Problem) -> None:
        random = ScalarRandom(derive_seed(problem.seed, 1))
        super().__init__(problem.session, random, problem.parent)
        self.store = problem.parent.store

    def told(self, callback: Value, tuned: Tuned, *arguments: Value) -> bool:
        if not is_function(callback):
            raise Error(f"`onStep` and `onFinish` must be functions, not {show(callback)}")
        tuned.save()
        answer = callback(self, UNADDRESSED, *arguments) is True
        tuned.load()
        return answer


def _configured(option: str, given: Value, kinds: dict[str, Any]) -> Any:
    """One of the kinds, from its name or from `{name: {settings}}`."""
    named = list(entries(given)) if isinstance(given, dict) else [(given, {})]
    if len(named) != 1 or type(named[0][0]) is not str or not isinstance(named[0][1], dict):
        raise Error(f"`{option}` must be a name or `{{name: {{...}}}}`, not {show(given)}")
    name, settings = named[0]
    if name not in kinds:
        advice = did_you_mean(name, kinds) or f"choose from {', '.join(kinds)}"
        raise Error(f"the {option} {show(name)} is not supported", help=advice)
    defaults = kinds[name]._field_defaults
    for key, _ in entries(settings):
        if key not in defaults:
            advice = did_you_mean(key, defaults) or f"choose from {', '.join(defaults)}"
            raise Error(f"{name} has no option {show(key)}", help=advice)
    return kinds[name](**{key: _checked(key, v, defaults[key]) for key, v in entries(settings)})


def _checked(key: str, value: Value, default: Value) -> Value:
    if type(default) is bool:
        return truthy(value)
    high = 1.0 if key in _RATES else inf
    if type(value) is not float or not 0 <= value < high:
        wanted = "at least 0 and below 1" if key in _RATES else "a number, at least 0"
        raise Error(f"`{key}` must be {wanted}", label=f"it is {show(value)}")
    return value
