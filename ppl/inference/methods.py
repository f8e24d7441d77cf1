"""The inference methods, and the rule by which `auto` picks one."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from math import inf
from typing import NamedTuple

from ppl.errors import Error
from ppl.inference.exact import enumeration
from ppl.inference.exact.survey import NotEnumerable
from ppl.inference.machine.gate import SPEED_UP, Declined, note_declined
from ppl.inference.problem import Problem, Unsuitable
from ppl.numeric.node import Unstageable
from ppl.posterior.posterior import Posterior

AUTO_RULE = """\
1. enumerate, if every choice is finite and the exact answer is affordable;
2. forward, if no run meets any evidence;
3. rejection, if it would keep at least one trial run in 40, and no weight exceeds 1;
4. mcmc otherwise."""

LEAST_ACCEPTANCE = 1 / 40

# In choices and factors on the interpreter: about what loading the graph and native code costs.
SMALL_JOB = 200_000
SMALL_BATCH = 60_000  # The same, without native code.
PAUSE_COST = 12  # Of a particle's choice or factor, against one in a run that need not pause.
STAGING_WORK, RUNS_TO_STAGE = 1_000_000, 300  # What staging may cost however short the job.
_SECOND_TRY = 3  # So many times that, once the traces have failed.
SWEEPS_PER_DRAW = 3  # What single-site MH needs to match one draw of the graph's kernels.


class Method(NamedTuple):
    """Where a method is: `module:function` under this package, imported when first used.

    The function on the graph takes `(problem, model)`, and may raise Unstageable.
    """

    on_traces: str
    on_graph: str | None = None


_IN_BATCHES = "particles.graph_independent:run"
_MARKOV_CHAIN = Method("mcmc.trace_chains:run", "mcmc.graph:run")

SAMPLERS = {
    "forward": Method("particles.independent:forward", _IN_BATCHES),
    "rejection": Method("particles.independent:rejection", _IN_BATCHES),
    "importance": Method("particles.independent:importance", _IN_BATCHES),
    "smc": Method("particles.smc:run", "particles.graph_smc:run"),
    "mcmc": _MARKOV_CHAIN,
    "mh": _MARKOV_CHAIN,
    "gibbs": _MARKOV_CHAIN,
    "nuts": _MARKOV_CHAIN,
    "vi": Method("variational.optimise:run_untuned", "variational.gaussian:run"),
    "optimize": Method("variational.optimise:run"),
    "map": Method("mcmc.trace_chains:best", "mcmc.graph:run"),
}
METHODS = ("auto", "enumerate", "bp", *SAMPLERS)


def solve(problem: Problem) -> Posterior:
    return solve_exactly(problem) or solve_by_sampling(problem)


def solve_exactly(problem: Problem) -> Posterior | None:
    """The answer, which needs no seed; or None if the request or the model calls for a sampler."""
    method = problem.request.method
    if method in ("bp", "map"):
        with suppress(Unstageable):  # A graph that has no exact answer can still be optimised.
            if posterior := _on_graph("exact.graph:run", problem):
                return posterior
    if method in ("enumerate", "bp"):
        return enumeration.run(problem)
    try:
        return enumeration.run(problem) if method == "auto" else None
    except NotEnumerable:
        return None


def solve_by_sampling(problem: Problem) -> Posterior:
    if problem.request.method == "auto":
        request, problem.may_give_up = problem.request, True
        order, first = ["forward", "rejection", "mcmc"], choose_sampler(problem)[0]
        for name in order[order.index(first) : -1]:
            with suppress(Unsuitable):
                problem.request = request._replace(method=name)
                return solve_by_sampling(problem)
        problem.request = request._replace(method="mcmc")
    if problem.request.method not in SAMPLERS:
        raise Error(f"there is no method `{problem.request.method}`")
    method = SAMPLERS[problem.request.method]
    if problem.may_give_up or problem.request.method not in ("forward", "rejection"):
        problem.session.races = []  # The machine could not take this call.
    posterior = _without_a_chain(problem)
    posterior = posterior or _by_the_better_engine(method, problem)
    if posterior.method in ("importance", "smc") and not posterior.problems:
        from ppl.inference.audit import check_evidence

        posterior.problems = check_evidence(problem, posterior.log_evidence)
    return posterior


def choose_sampler(problem: Problem) -> tuple[str, str]:
    """What `auto` runs where there is no exact answer, and why."""
    from ppl.inference.audit import has_hidden_weight
    from ppl.inference.trial import try_out

    trial = try_out(problem, runs=200)
    if trial.acceptance < LEAST_ACCEPTANCE:
        return "mcmc", "draws from the prior seldom fit the evidence"
    if has_hidden_weight(problem):
        return "mcmc", "some executions that the prior seldom gives have great weight"
    if trial.acceptance == 1 and not trial.has_evidence:
        return "forward", "trial runs met no evidence"
    return "rejection", f"it would keep about {trial.acceptance:.0%} of its runs"


def _without_a_chain(problem: Problem) -> Posterior | None:
    """For `Infer`'s `MCMC` with no kernel named, the best kernel may be to draw exactly."""
    request, is_reference = problem.request, problem.session.settings.engine == "interpreter"
    if request.method == "mcmc" and problem.option("method") == "MCMC" and not is_reference:
        from ppl.inference.exact import draws

        return draws.run(problem, request.samples) if request.samples else None
    return None


def _by_the_better_engine(method: Method, problem: Problem) -> Posterior:
    """A graph that costs more to stage than traces do to run is staged only if those fail."""
    place = method.on_graph or ""
    allowance = _graph_allowance(problem) if place else 0
    if allowance and (posterior := _sample_on_graph(place, problem, allowance)):
        return posterior
    try:
        posterior = _load(method.on_traces)(problem)
    except Declined:
        note_declined(problem)
        posterior = _load(method.on_traces)(problem)
    is_hopeless = problem.obstacle or problem.seems_endless or problem.session.stopping
    if posterior.problems and allowance and not is_hopeless:
        return _sample_on_graph(place, problem, _SECOND_TRY * allowance) or posterior
    return posterior


def _sample_on_graph(place: str, problem: Problem, allowance: float) -> Posterior | None:
    try:
        return _on_graph(place, problem, allowance)
    except Unstageable as obstacle:
        problem.obstacle = obstacle
        return None


def _graph_allowance(problem: Problem) -> float:
    """The work that staging may take. It is zero for a job that is too small to repay any."""
    request = problem.request
    if problem.obstacle or problem.option("onlyMAP"):
        return 0
    if request.samples is None or request.options is None or request.method == "vi":
        return inf
    if request.method == "nuts" and not problem.is_nested:
        return inf  # As many steps without gradients would be a far worse answer.
    from ppl.inference.trial import try_out

    trial = try_out(problem, runs=3)
    if request.method == "smc":
        moves: float = problem.option("rejuvSteps", 0) * trial.work / 2
        runs = request.samples * (PAUSE_COST + moves)
        is_small = runs * trial.work <= SMALL_JOB
    elif request.method in ("forward", "rejection", "importance"):
        tried, share = 3, trial.acceptance if request.method == "rejection" else 1.0
        # If rejection would keep none of the trial runs, more are needed to tell its cost.
        while (runs := request.samples / max(share, 1 / tried)) * trial.work <= SMALL_BATCH:
            if share * tried >= 1:
                break
            tried *= 3
            share = try_out(problem, tried).acceptance
        is_small = runs * trial.work <= SMALL_BATCH
    else:
        thinning, burn = (request.lag or 0) + 1, request.burn or 0
        runs = request.samples * thinning + burn
        equal_runs = request.samples * max(thinning, SWEEPS_PER_DRAW * trial.choices) + burn
        is_small = equal_runs * trial.work <= SMALL_JOB
    return 0 if is_small else STAGING_WORK + (RUNS_TO_STAGE + runs / SPEED_UP) * trial.work


def _on_graph(place: str, problem: Problem, allowance: float = inf) -> Posterior | None:
    model = problem.graph(allowance)
    if model and model.has_spare_choices and problem.request.method == "map":
        raise Unstageable("which memoised choices an execution makes is itself random")
    return None if model is None else _load(place)(problem, model)


def _load(place: str) -> Callable[..., Posterior]:
    module, _, name = place.partition(":")
    return getattr(import_module(f"ppl.inference.{module}"), name)  # type: ignore[no-any-return]
