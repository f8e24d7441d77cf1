"""Running chains of the trace kernel: how long, how thinned, and whether they have mixed."""

from __future__ import annotations

from array import array
from itertools import accumulate
from math import ceil
from typing import NamedTuple

from ppl.inference.mcmc.trace import Tracer
from ppl.inference.mcmc.trace_kernel import Kernel
from ppl.inference.mcmc.trace_start import CANDIDATES, first_trace
from ppl.inference.mcmc.trace_tree import Tree
from ppl.inference.parallel import ROUND, Crew
from ppl.inference.problem import DEFAULT_CHAINS, Problem
from ppl.interpreter.values import Value
from ppl.numeric.random import ScalarRandom, derive_seed
from ppl.posterior.answers import Draws, Outcomes
from ppl.posterior.posterior import Posterior

# Work is counted in choices and factors, and a step costs this much besides.
STEP_WORK = 4
BUDGET = 25_000_000  # For a run that goes on until its diagnostics pass.
POLISH = 60_000  # What `Infer` may add unasked, in warm-up and in thinning, to improve its draws.

FIRST_DRAWS = 1000  # In each chain.
MOST_DRAWS = 16_000  # In each chain; beyond that, a longer run is thinned.
WARM_SWEEPS = 200
WANTED_ESS = 400


class Stretch(NamedTuple):
    """Consecutive draws of one chain, with each run of equal ones held once."""

    values: list[Value]
    repeats: array[int]
    scores: array[float]
    log_weights: array[float]
    accepted: int
    work: int


class Chain:
    def __init__(self, problem: Problem, number: int, tree: Tree | None) -> None:
        self.number = number
        tracer = Tracer(problem, ScalarRandom(derive_seed(problem.seed, number)))
        self.kernel = Kernel(tracer, tree)
        self.trace = first_trace(tracer, 1 if problem.is_nested else CANDIDATES)

    def __call__(self, counts: list[int], thinning: int, is_tuning: bool) -> Stretch:
        """Make this chain's count of draws, each after that many steps."""
        kernel, trace, last = self.kernel, self.trace, None
        kernel.is_tuning, kernel.accepted, step = is_tuning, 0, kernel.step
        values, repeats, scores, log_weights = [], array("q"), array("d"), array("d")
        work, size, between = 0, 0, range(thinning)
        for _ in range(counts[self.number]):
            for _ in between:
                trace = step(trace)
            if trace is last:
                repeats[-1] += 1
            else:
                last, size = trace, trace.work + STEP_WORK
                values.append(trace.value)
                repeats.append(1)
                scores.append(trace.log_prior() + trace.log_weight)
                log_weights.append(trace.log_weight)
            work += size
        self.trace = trace
        return Stretch(values, repeats, scores, log_weights, kernel.accepted, work * thinning)


class Run:
    """Some chains, and the draws that they have made."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        tree = Tree()
        self.chains = [Chain(problem, n, tree) for n in range(_count_chains(problem))]
        self.crew = Crew(problem, self.chains)
        self.stretches: list[list[Stretch]] = [[] for _ in self.chains]
        traces = [chain.trace for chain in self.chains]
        numbers = [choice.distribution.support.count for t in traces for choice in t.choices]
        self.sweep = max(1, ceil(sum(numbers) / len(traces)))
        self.step_work = STEP_WORK + sum(t.work for t in traces) // len(traces)
        self.steps = self.accepted = self.work = 0

    def affordable(self, work: float) -> int:
        """The steps that each chain can take for that much work in all."""
        return int(work / self.step_work / len(self.chains))

    def advance(self, counts: list[int], thinning: int, is_tuning: bool = False) -> None:
        session, total, left = self.problem.session, sum(counts), counts
        while any(left) and not (session.stopping and (is_tuning or self.steps)):
            most = max(1, self.affordable(ROUND) // thinning)
            now = [min(count, most) for count in left]
            left = [count - taken for count, taken in zip(left, now, strict=True)]
            stretches = self.crew.each(now, thinning, is_tuning)
            work = sum(stretch.work for stretch in stretches)
            self.work += work
            self.step_work = max(1, work // (sum(now) * thinning))
            if not is_tuning:
                self.steps += sum(now) * thinning
                self.accepted += sum(stretch.accepted for stretch in stretches)
                for kept, stretch in zip(self.stretches, stretches, strict=True):
                    kept.append(stretch)
            if not self.problem.is_nested:
                task = "warming up" if is_tuning else "sampling"
                session.host.progress(task, total - sum(left), total)

    def warm_up(self, steps: int) -> None:
        thinning = max(1, min(steps // 100, self.sweep))
        self.advance([ceil(steps / thinning)] * len(self.chains), thinning, is_tuning=True)

    def draws(self) -> Draws:
        stretches = [stretch for kept in self.stretches for stretch in kept]
        return Draws(
            [value for stretch in stretches for value in stretch.values],
            repeats=[count for stretch in stretches for count in stretch.repeats],
            scores=[score for stretch in stretches for score in stretch.scores],
            chains=[sum(sum(stretch.repeats) for stretch in kept) for kept in self.stretches],
        )

    def diagnose(self, draws: Draws, wanted: float, most: int) -> list[str]:
        """What is wrong with the chains, judged from up to `most` evenly spaced draws of each."""
        import numpy as np

        from ppl.posterior.diagnostics import assess_each, verdict

        assert draws.chains and draws.repeats
        length = min(draws.chains)
        starts = np.array([0, *accumulate(draws.chains[:-1])])
        places = starts[:, None] + np.arange(0, length, ceil(length / most))
        runs = np.repeat(np.arange(len(draws.repeats)), draws.repeats)[places]
        if length > most:
            values = [draws.values[run] for run in runs.ravel().tolist()]
            draws = Draws(values, chains=[runs.shape[1]] * len(runs))
        weights = np.concatenate([each.log_weights for kept in self.stretches for each in kept])
        likelihood = assess_each({"the log-likelihood": weights[runs].round(9)})
        problems = verdict(draws.table.mixing, len(runs), wanted)
        problems = problems or verdict(likelihood, len(runs), wanted / 10)
        if self.steps > 100 and not self.accepted and self.chains[0].trace.choices:
            problems.append("no proposal was accepted")
        return problems


def run(problem: Problem) -> Posterior:
    chains = Run(problem)
    with chains.crew:
        samples = problem.request.samples
        draws, problems = _until_mixed(chains) if samples is None else _counted(chains, samples)
    notes = []
    if problem.request.method in ("gibbs", "nuts") and problem.obstacle:
        notes.append(f"{problem.request.method} needs a graph, but {problem.obstacle.reason}")
    rate = chains.accepted / max(chains.steps, 1)
    return Posterior("mh", draws, problems=problems, notes=notes, acceptance_rate=rate)


def best(problem: Problem) -> Posterior:
    """The result of the most probable execution that the chains visit."""
    draws = run(problem).answer
    assert isinstance(draws, Draws)
    index = max(range(len(draws.values)), key=draws.scores.__getitem__)
    note = "the best execution that Metropolis-Hastings visited"
    return Posterior("map", Outcomes([draws.values[index]], [0.0]), notes=[note])


def _count_chains(problem: Problem) -> int:
    request = problem.request
    if request.chains or request.options is None or request.samples is None:
        count = request.chains or DEFAULT_CHAINS
        return min(count, request.samples or count)
    # A call of `Infer` budgets for one chain, and every further one has to warm up too.
    if problem.is_nested or request.samples < 20:
        return 1
    steps = request.samples * ((request.lag or 0) + 1)
    burn = request.burn or 0
    return DEFAULT_CHAINS if steps > 40_000 + 10 * burn else 2 if steps > burn else 1


def _counted(chains: Run, samples: int) -> tuple[Draws, list[str]]:
    """That many draws: as far apart, and after as long a warm-up, as can be afforded."""
    problem, count = chains.problem, len(chains.chains)
    request, each = problem.request, ceil(samples / count)
    is_model = request.options is None
    spare = chains.affordable(BUDGET / 4 if is_model else _polish(problem))
    thinning = (request.lag or 0) + 1
    if request.lag is None:
        thinning = max(1, min(spare // each, 5 * chains.sweep))
    burn = min(WARM_SWEEPS * chains.sweep, max(spare, each * thinning // 4))
    burn = burn if request.burn is None else request.burn if is_model else max(burn, request.burn)
    chains.crew.spread((burn + each * thinning) * count * chains.step_work)
    chains.warm_up(burn)
    chains.advance([(samples + n) // count for n in reversed(range(count))], thinning)
    draws = chains.draws()
    if problem.is_nested or samples < 20 or problem.option("onlyMAP"):
        return draws, []
    wanted = min(WANTED_ESS, samples // 10) if is_model else min(WANTED_ESS // 4, samples // 20)
    return draws, chains.diagnose(draws, wanted, each if is_model else FIRST_DRAWS)


def _polish(problem: Problem) -> float:
    """The work to add unasked, which dwindles in a script that infers again and again."""
    if problem.is_nested or problem.effects & {"output", "mutation"}:
        return 0
    problem.session.polished += 1
    return POLISH * min(1, 2 / problem.session.polished)


def _until_mixed(chains: Run) -> tuple[Draws, list[str]]:
    """Double the run until it passes. Once it is long, start afresh with the draws thinned."""
    request, count = chains.problem.request, len(chains.chains)
    thinning = max(1, min(2 * chains.sweep, chains.affordable(BUDGET / 4) // FIRST_DRAWS))
    thinning = thinning if request.lag is None else request.lag + 1
    burn = min(WARM_SWEEPS * chains.sweep, chains.affordable(BUDGET / 4))
    burn = burn if request.burn is None else request.burn
    chains.crew.spread((burn + FIRST_DRAWS * thinning) * count * chains.step_work)
    chains.warm_up(burn)
    made, more = 0, max(10, min(FIRST_DRAWS, chains.affordable(BUDGET) // thinning))
    while True:
        chains.advance([more] * count, thinning)
        made += more
        draws = chains.draws()
        problems = chains.diagnose(draws, WANTED_ESS, made)
        left = chains.affordable(BUDGET - chains.work) // thinning
        if not problems or left < made // 2 or chains.problem.session.stopping:
            return draws, problems
        more = min(made, left)
        chains.crew.spread(more * thinning * count * chains.step_work)
        if made >= MOST_DRAWS and left >= 2 * made and request.lag is None:
            chains.stretches = [[] for _ in chains.chains]
            thinning, more, made = 8 * thinning, made // 4, 0
