"""Sequential Monte Carlo: a population that is weighed, resampled and moved (Del Moral et al.).

A model that interleaves choices and evidence is filtered, one factor at a time. Any other is
tempered: its likelihood is raised to a power that goes from 0 to 1.
"""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress

from ppl import limits
from ppl.errors import Error
from ppl.inference.machine.gate import sampler_for
from ppl.inference.mcmc.trace import Tracer
from ppl.inference.mcmc.trace_start import first_trace
from ppl.inference.particles.guides import first_address
from ppl.inference.particles.population import BUDGET, MOVE_COST, SPRINT_COST, Particles, Population
from ppl.inference.particles.sprinter import Sprinter
from ppl.inference.particles.stepper import needs_history
from ppl.inference.problem import Problem
from ppl.inference.trial import Trial, try_out
from ppl.interpreter.execution import UNADDRESSED, Uncopyable
from ppl.interpreter.unwind import Unresumable
from ppl.numeric.random import ScalarRandom
from ppl.posterior.posterior import Posterior

FIRST_PARTICLES = 2000
WANTED_ESS = 400
FEWEST_EFFECTIVE = 20  # A run is worth WANTED_ESS only if no weighing left fewer than this.
_RESCUE_WORK = 100_000  # A population that dies out for less is tried again, ten times larger.


def _on_machine(problem: Problem, count: int, trial: Trial) -> Population | None:
    """Raises Declined if the machine turns out not to suit."""
    moves = problem.option("rejuvSteps", 0)
    if trial.is_sequential:
        work = count * trial.work * (SPRINT_COST + moves * trial.work / 4) / 2
    else:
        work = count * (trial.work + MOVE_COST) * (1 + (moves or 3 * trial.choices))
    is_plain = first_address(problem) == UNADDRESSED and not problem.option("onlyMAP")
    if not (is_plain and (sampler := sampler_for(problem, work))):
        return None
    from ppl.inference.machine import particles

    if trial.is_sequential and not moves:
        population = Population(problem, count)
        population.sprint(particles.Sprinter(sampler, population.random))
        return population
    population = particles.Traces(sampler, count)
    if trial.is_sequential:
        population.walk(may_copy=False)
    else:
        population.temper(trial)
    return population


def _populate(problem: Problem, count: int, trial: Trial) -> Population:
    if population := _on_machine(problem, count, trial):
        return population
    population = Population(problem, count)
    if not trial.is_sequential:
        population.temper(trial)
        return population
    if "mutation" not in problem.effects:
        with suppress(Uncopyable):
            if not needs_history(problem) and first_address(problem) == UNADDRESSED:
                with suppress(Unresumable):
                    population.sprint(Sprinter(problem, population.random))
                    return population
            population = Population(problem, count)
            population.walk(may_copy=True)
            return population
    population = Population(problem, count)
    population.walk(may_copy=False)
    return population


def run(problem: Problem) -> Posterior:
    trial = try_out(problem, runs=10)
    return grow(problem, lambda count: _populate(problem, count, trial), FIRST_PARTICLES)


def grow(problem: Problem, populate: Callable[[int], Particles], first: int) -> Posterior:
    """Unless a number was asked for, try more particles until they are worth enough draws."""
    asked = problem.request.samples
    count = asked or first
    while True:
        population = populate(count)
        if not population.narrowest:
            if population.work > _RESCUE_WORK:
                # Its error names the statement.
                first_trace(Tracer(problem, ScalarRandom(problem.seed)))
                message = f"every one of {count:,} particles has probability zero"
                raise Error(message, help="use more particles, or the method `mcmc`")
            count *= 10
            continue
        is_judged = not problem.is_nested and count >= 20
        log_evidence, effective = population.total_log_evidence(), float(count)
        notes = []
        if is_judged:
            from ppl.inference.particles.ancestry import effective_size, evidence_error

            results, parents, has_moved = population.genealogy()
            notes = [f"log Z ± {evidence_error(results, parents):.2g}"]
            # Later choices hide a collapse from the result, but it has spoilt log Z.
            most = population.narrowest * WANTED_ESS / FEWEST_EFFECTIVE
            effective = min(effective_size(results, parents, has_moved), most)
        is_spent = 5 * population.work > BUDGET or 4 * count * population.width > limits.DRAWS.value
        if asked or effective >= WANTED_ESS or is_spent:
            break
        count *= 4
    wanted = min(WANTED_ESS // 4, count // 20) if asked else WANTED_ESS
    problems = []
    if effective < wanted:
        problems.append(
            f"the particles are worth {int(effective)} draws, where {wanted} are wanted"
        )
    notes.append(f"resampled {population.resamplings} times")
    draws = population.draws()
    draws.effective = effective
    return Posterior("smc", draws, log_evidence=log_evidence, problems=problems, notes=notes)
