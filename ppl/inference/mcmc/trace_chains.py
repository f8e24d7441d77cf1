"""Running chains of the trace kernel: how long, how thinned, and whether they have mixed."""

from __future__ import annotations

from array import array
from collections.abc import Sequence
from itertools import accumulate
from math import ceil, inf
from typing import Any

from ppl.errors import Span
from ppl.inference.audit import check_reach
from ppl.inference.machine.gate import SPEED_UP, may_sample, sampler_for
from ppl.inference.mcmc.trace import STEP_WORK, Stretch, Trace, Tracer
from ppl.inference.mcmc.trace_kernel import Kernel
from ppl.inference.mcmc.trace_start import CANDIDATES, first_trace
from ppl.inference.parallel import ROUND, Crew
from ppl.inference.problem import DEFAULT_CHAINS, Problem
from ppl.inference.trial import try_out
from ppl.numeric.node import Unstageable
from ppl.numeric.random import ScalarRandom, derive_seed
from ppl.posterior.answers import Draws, Outcomes
from ppl.posterior.posterior import Posterior

BUDGET = 25_000_000  # For a run that goes on until its diagnostics pass.
POLISH = 60_000  # What `Infer` may add unasked, in warm-up and in thinning, to improve its draws.

FIRST_DRAWS = 1000  # In each chain.
MOST_DRAWS = 16_000  # In each chain; beyond that, a longer run is thinned.
WARM_SWEEPS = 200
WANTED_ESS = 400

# The work that gradients take: to load them, to stage and tune a structure, and to make a leap.
LOADING_WORK, STRUCTURE_WORK, LEAP_WORK = 200_000, 150_000, 100
MOST_STRUCTURES = 32
FEWEST_LEAPS = 4000
GLANCES = 10  # Sweeps of the warm-up, which show whether the structures repeat.


class Chain:
    def __init__(self, problem: Problem, number: int) -> None:
        self.number = number
        tracer = Tracer(problem, ScalarRandom(derive_seed(problem.seed, number)))
        self.kernel = Kernel(tracer)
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

    def __init__(self, problem: Problem, switches: Sequence[Span]) -> None:
        self.problem, self.switches = problem, switches
        self.chains: list[Any] = [Chain(problem, n) for n in range(_count_chains(problem))]
        self.crew: Crew[Stretch] = Crew(problem, self.chains)
        self.speed = 1  # Against the interpreter's.
        self.stretches: list[list[Stretch]] = [[] for _ in self.chains]
        traces = [chain.trace for chain in self.chains]
        numbers = [choice.distribution.support.count for t in traces for choice in t.choices]
        self.sweep = max(1, ceil(sum(numbers) / len(traces)))
        self.step_work = STEP_WORK + sum(t.work for t in traces) // len(traces)
        self.steps = self.accepted = 0
        self.work = 0.0
        self.visited: list[Trace] = []
        self.structures = 0  # How many have a graph.
        self.obstacle = _obstacle_to_gradients(problem, traces)

    def affordable(self, work: float) -> int:
        """The steps that each chain can take for that much work in all."""
        return int(work * self.speed / self.step_work / len(self.chains))

    def advance(self, counts: list[int], thinning: int, is_tuning: bool = False) -> None:
        session, total, left = self.problem.session, sum(counts), counts
        while any(left) and not (session.stopping and (is_tuning or self.steps)):
            most = max(1, self.affordable(ROUND) // thinning)
            now = [min(count, most) for count in left]
            left = [count - taken for count, taken in zip(left, now, strict=True)]
            stretches = self.crew.each(now, thinning, is_tuning)
            work = sum(stretch.work for stretch in stretches)
            self.work += work / self.speed
            self.step_work = max(1, work // (sum(now) * thinning))
            if not is_tuning:
                self.steps += sum(now) * thinning
                self.accepted += sum(stretch.accepted for stretch in stretches)
                for kept, stretch in zip(self.stretches, stretches, strict=True):
                    kept.append(stretch)
            if not self.problem.is_nested:
                task = "warming up" if is_tuning else "sampling"
                session.host.progress(task, total - sum(left), total)

    def warm_up(self, steps: int, then: int) -> None:
        """For a run of `then` more steps in each chain: with gradients, if those take less work."""
        count, total = len(self.chains), (steps + then) * len(self.chains)
        if self.switches:
            self.visited = [chain.trace for chain in self.chains]
            if not self.escalate(steps + then):
                raise Unstageable(self.obstacle or "it was stopped")
        elif not (self.obstacle or self.structures):
            steps -= self._glance(steps)
            speed = SPEED_UP if may_sample(self.problem) else 1
            self._take_up_gradients(total, total * self.step_work / speed)
        if not self.structures:
            self._take_up_machine(total * self.step_work)
        self.spread(total)
        thinning = max(1, min(steps // 100, self.sweep))
        self.advance([ceil(steps / thinning)] * count, thinning, is_tuning=True)

    def spread(self, steps: int) -> None:
        self.crew.spread(steps * self.step_work / self.speed)

    def _take_up_machine(self, work: float) -> None:
        if self.speed == 1 and (sampler := sampler_for(self.problem, work)):
            spare = ScalarRandom(derive_seed(self.problem.seed, len(self.chains)))
            steps = ceil(sampler.probation / self.step_work)
            sampler.chain(0, self.chains[0].trace, spare)([steps], 1, True)
            sampler.trust()
            chains = [sampler.chain(c.number, c.trace, c.kernel.random) for c in self.chains]
            self.crew, self.speed = Crew(self.problem, chains), SPEED_UP
            if self.problem.session.cluster:
                self.crew.spread(work)  # They can be sent only before they start.
                self.crew.may_spread = False

    def _glance(self, most: int) -> int:
        """Note some traces in the first steps of the warm-up. Gives how many steps that took."""
        thinning = min(self.sweep, most // GLANCES)
        for _ in range(GLANCES):
            self.advance([int(thinning > 0)] * len(self.chains), max(1, thinning), is_tuning=True)
            self.visited += [chain.trace for chain in self.chains]
        return GLANCES * thinning

    def _take_up_gradients(self, steps: int, allowance: float) -> None:
        kinds = len(set(map(Trace.addresses, self.visited)))
        # A leap does as much as this many steps, for half their work at most.
        worth = max(2 * self.sweep, 2 * LEAP_WORK // self.step_work)
        worth = max(1, min(worth, steps // FEWEST_LEAPS))
        affordable = (allowance - LOADING_WORK - LEAP_WORK * steps / worth) / STRUCTURE_WORK
        if kinds > max(GLANCES // 2, len(self.visited) // 3):
            self.obstacle = "its structures seldom repeat"
        elif affordable >= kinds:
            from ppl.inference.mcmc.catalogue import Catalogue
            from ppl.inference.mcmc.leaps import Leaper

            most = MOST_STRUCTURES if self.problem.request.samples is None else 2 * affordable
            try:
                catalogue = Catalogue(
                    self.problem, self.visited, min(most, MOST_STRUCTURES), self.switches
                )
            except Unstageable as obstacle:
                self.obstacle = obstacle.reason
                return
            self.chains = [
                Leaper(catalogue, c.kernel, c.trace, c.number, worth, LEAP_WORK)
                for c in self.chains
            ]
            self.crew.dismiss()
            self.crew, self.speed = Crew(self.problem, self.chains), 1
            self.crew.may_spread = False  # The chains share machine code and its memory.
            self.structures, self.step_work = len(catalogue.structures), ceil(LEAP_WORK / worth)
            self.stretches = [[] for _ in self.chains]
            self.steps = self.accepted = 0

    def escalate(self, steps: int, allowance: float = inf) -> bool:
        """After a short run without gradients has failed, try to start afresh with them."""
        if self.obstacle or self.structures or self.problem.session.stopping:
            return False
        self._take_up_gradients(steps * len(self.chains), allowance)
        return self.structures > 0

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


def run(problem: Problem, switches: Sequence[Span] = ()) -> Posterior:
    """Given where a graph's `switches` are, it jumps between them or raises Unstageable."""
    if problem.request.options is None:
        try_out(problem, runs=3)  # `Infer` has done so already.
    chains, samples = Run(problem, switches), problem.request.samples
    try:
        draws, problems = _until_mixed(chains) if samples is None else _counted(chains, samples)
    finally:
        chains.crew.dismiss()
    highest = max(max(each.log_weights, default=-inf) for kept in chains.stretches for each in kept)
    problems = problems or check_reach(problem, highest)
    method, notes = problem.request.method, []
    if chains.structures:
        count = chains.structures
        notes.append(f"jumps between {count} structures" if count > 1 else "one structure")
    elif method == "nuts":
        notes.append(f"no gradients: {chains.obstacle or 'the job is too small to repay them'}")
    elif method == "gibbs" and problem.obstacle:
        notes.append(f"gibbs needs a graph, but {problem.obstacle.reason}")
    rate = chains.accepted / max(chains.steps, 1)
    method = "nuts" if chains.structures else "mh"
    return Posterior(method, draws, problems=problems, notes=notes, acceptance_rate=rate)


def best(problem: Problem) -> Posterior:
    """The result of the most probable execution that the chains visit."""
    draws = run(problem).answer
    assert isinstance(draws, Draws)
    index = max(range(len(draws.values)), key=draws.scores.__getitem__)
    note = "the best execution that Metropolis-Hastings visited"
    return Posterior("map", Outcomes([draws.values[index]], [0.0]), notes=[note])


def _obstacle_to_gradients(problem: Problem, traces: list[Trace]) -> str | None:
    if problem.request.method not in ("mcmc", "nuts"):
        return "they were not asked for"
    if problem.session.settings.engine == "interpreter":
        return "the interpreter was asked for"
    if problem.is_nested:
        return "this is inside another inference"
    if problem.effects - {"state"}:
        return "the model prints, changes a value in place, or has a sampled `Infer`"
    if not any(choice.distribution.is_continuous for trace in traces for choice in trace.choices):
        return "no continuous choice was met"
    return None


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
    shares = [(samples + n) // count for n in reversed(range(count))]
    chains.warm_up(burn, each * thinning)
    chains.advance(shares, thinning)
    draws = chains.draws()
    if problem.is_nested or samples < 20 or problem.option("onlyMAP"):
        return draws, []
    wanted = min(WANTED_ESS, samples // 10) if is_model else min(WANTED_ESS // 4, samples // 20)
    most = each if is_model else FIRST_DRAWS
    problems = chains.diagnose(draws, wanted, most)
    # What `Infer` may spend on gradients is what its steps would take on the interpreter.
    allowance = inf if is_model or request.method == "nuts" else chains.work * chains.speed
    if problems and chains.escalate(each * thinning, allowance):
        chains.warm_up(burn, each * thinning)
        chains.advance(shares, thinning)
        draws = chains.draws()
        problems = chains.diagnose(draws, wanted, most)
    return draws, problems


def _polish(problem: Problem) -> float:
    return 0 if problem.effects & {"output", "mutation"} else POLISH * problem.generosity()


def _until_mixed(chains: Run) -> tuple[Draws, list[str]]:
    """Double the run until it passes. Once it is long, start afresh with the draws thinned."""
    request, count = chains.problem.request, len(chains.chains)
    thinning = max(1, min(2 * chains.sweep, chains.affordable(BUDGET / 4) // FIRST_DRAWS))
    thinning = thinning if request.lag is None else request.lag + 1
    burn = min(WARM_SWEEPS * chains.sweep, chains.affordable(BUDGET / 4))
    burn = burn if request.burn is None else request.burn
    chains.warm_up(burn, FIRST_DRAWS * thinning)
    made, more = 0, max(10, min(FIRST_DRAWS, chains.affordable(BUDGET) // thinning))
    while True:
        chains.advance([more] * count, thinning)
        made += more
        draws = chains.draws()
        problems = chains.diagnose(draws, WANTED_ESS, made)
        left = chains.affordable(BUDGET - chains.work) // thinning
        if not problems or left < made // 2 or chains.problem.session.stopping:
            return draws, problems
        if chains.escalate(FIRST_DRAWS * thinning):
            return _until_mixed(chains)
        more = min(made, left)
        chains.spread(more * thinning * count)
        if made >= MOST_DRAWS and left >= 2 * made and request.lag is None:
            chains.stretches = [[] for _ in chains.chains]
            thinning, more, made = 8 * thinning, made // 4, 0
