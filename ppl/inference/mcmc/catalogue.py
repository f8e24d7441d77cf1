"""The structures of a program that have much of its posterior, found in warm-up and then fixed.

No execution belongs to two. Those whose choices have the same addresses hold the same places,
and after that staging is a tree of questions, each decided by the answers before it.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Hashable, Iterator, Sequence
from contextlib import suppress
from math import exp, inf
from typing import NamedTuple

import numpy as np

from ppl.distributions.domains import Integers
from ppl.errors import Error, Span
from ppl.inference.mcmc.structure import Position, Structure
from ppl.inference.mcmc.trace import Choice, TooLong, Trace, Tracer
from ppl.inference.mcmc.trace_staging import Staged
from ppl.inference.problem import Problem
from ppl.interpreter.identity import outcome_key
from ppl.interpreter.values import Value
from ppl.numeric.node import Unstageable
from ppl.numeric.random import ScalarRandom, derive_seed

_STREAM = 2**33  # Apart from those of chains.
_MOST_DECIDING = 20  # Choices. With more, structures seldom repeat.
_REDRAWS = 200  # Of a discrete choice that decides the structure,
_CONTINUOUS_REDRAWS = 10  # and of a continuous one, each of which costs a run.
_NEXT_COUNT = 0.5  # The weight of one more or one fewer, whatever the prior says.
_WORTH_A_LOOK = 0.004  # The least weight of leads for which a structure is staged.


class _Lead(NamedTuple):
    """An execution that a chain visited, or that is one change away from a structure."""

    trace: Trace
    origin: Structure | None
    weight: float


class Catalogue:
    """Raises Unstageable if it can stage none of the structures that were `visited`."""

    def __init__(
        self, problem: Problem, visited: Sequence[Trace], most: float, switches: Collection[Span]
    ) -> None:
        self.problem, self.switches = problem, switches
        self.structures: list[Structure] = []
        self._held: dict[Hashable, list[int]] = {}
        self._by_key: dict[Hashable, list[Structure]] = {}
        self._tracer = Tracer(problem, ScalarRandom(derive_seed(problem.seed, _STREAM)))
        self._obstacle = Unstageable("its structures seldom repeat")
        leads = [_Lead(trace, None, 0.2 / len(visited)) for trace in visited]
        with np.errstate(all="ignore"):
            self.is_complete = self._follow(leads, most)
        covered = sum(self.position_of(trace) is not None for trace in visited)
        if 2 * covered < len(visited):
            raise self._obstacle

    def position_of(self, trace: Trace) -> Position | None:
        for structure in self._by_key.get(self._key(trace), ()):
            if position := structure.position_of(trace):
                return position
        return None

    def shares(self) -> dict[Structure | None, float]:
        """Roughly how much of the posterior each structure has."""
        total = np.logaddexp.reduce([-inf, *(each.log_mass for each in self.structures)])
        return {each: exp(each.log_mass - total) for each in self.structures}

    def _key(self, trace: Trace) -> tuple[Hashable, Hashable]:
        """Its addresses, and the values that are held once it is known which those are."""
        addresses = trace.addresses()
        held = self._held.get(addresses)
        values = None if held is None else [trace.choices[place].value for place in held]
        return addresses, values if values is None else outcome_key(values)

    def _follow(self, leads: list[_Lead], most: float) -> bool:
        """Add structures, the most promising first. Gives whether none that matters is left."""
        is_complete, attempts = True, 0
        while leads and not self.problem.session.stopping:
            shares, weights = self.shares(), Counter[Hashable]()
            keys = [self._key(lead.trace) for lead in leads]
            for key, lead in zip(keys, leads, strict=True):
                weights[key] += lead.weight * shares.get(lead.origin, 1.0)  # type: ignore[assignment]
            ((best, weight),) = weights.most_common(1)
            if weight < _WORTH_A_LOOK:
                break
            if attempts >= most or (not attempts and len(weights) > max(5, len(leads) // 2)):
                return False
            alike = [lead for key, lead in zip(keys, leads, strict=True) if key == best]
            leads = [lead for key, lead in zip(keys, leads, strict=True) if key != best]
            try:
                if self._learn_held(alike[-1].trace):
                    leads += alike
                    continue
                structure = self._add(alike[-1].trace)
            except Unstageable as obstacle:
                self._obstacle, is_complete, attempts = obstacle, False, attempts + 1
                if not self.structures:
                    break
            else:
                attempts += 1
                leads += [
                    x for x in [*alike, *self._leads_from(structure)] if self._is_new(x.trace)
                ]
        return is_complete

    def _learn_held(self, trace: Trace) -> bool:
        """Find which places to hold in traces with these addresses, if that is not yet known."""
        if trace.addresses() in self._held:
            return False
        deciding = Staged(self.problem, trace, None, self.switches).deciding
        if len(deciding) > _MOST_DECIDING:
            raise Unstageable("too many choices decide its structure")
        discrete = [k for k in deciding if not trace.choices[k].distribution.is_continuous]
        self._held[trace.addresses()] = discrete
        return True

    def _add(self, trace: Trace) -> Structure:
        staged = Staged(self.problem, trace, self._held[trace.addresses()])
        try:
            structure = Structure(self.problem, staged, self._tracer.random.spawn_seed())
        except Error as error:  # If it is the program's, and matters, a chain will meet it too.
            raise Unstageable("one of its structures could not be sampled") from error
        if not (structure.position_of(trace) and structure.log_mass > -inf):
            raise Unstageable("one of its structures could not be sampled")
        self.structures.append(structure)
        self._by_key.setdefault(self._key(trace), []).append(structure)
        self.problem.session.host.progress("finding structures", len(self.structures), None)
        return structure

    def _is_new(self, trace: Trace) -> bool:
        return trace.log_prior() + trace.log_weight > -inf and not self.position_of(trace)

    def _leads_from(self, structure: Structure) -> Iterator[_Lead]:
        tracer, old = self._tracer, structure.staged.trace
        tracer.most_choices = 10 * len(old.choices) + 100
        for place in structure.staged.deciding:
            choice = old.choices[place]
            for value, weight in self._alternatives(choice):
                score = choice.distribution.score(value)
                new = Choice(choice.address, choice.distribution, value, score, None)
                with suppress(Error, TooLong):
                    if score > -inf:
                        yield _Lead(
                            tracer.trace([*old.choices[:place], new], old), structure, weight
                        )

    def _alternatives(self, choice: Choice) -> list[tuple[Value, float]]:
        family, random = choice.distribution, self._tracer.random
        if not family.is_proper:
            return []
        if family.is_continuous or not family.is_scalar:
            return [
                (family.draw(random), 1 / _CONTINUOUS_REDRAWS) for _ in range(_CONTINUOUS_REDRAWS)
            ]
        counts = Counter(family.draw(random) for _ in range(_REDRAWS))
        weights = {value: count / _REDRAWS for value, count in counts.items()}
        if isinstance(family.support, Integers):
            weights |= {choice.value - 1: _NEXT_COUNT, choice.value + 1: _NEXT_COUNT}
        elif type(choice.value) is bool:
            weights[not choice.value] = _NEXT_COUNT
        return list(weights.items())
