"""Gradient moves and reversible jumps, for a program whose structure is random.

Three kernels take turns, and each leaves the posterior as it is.

    in the catalogue    NUTS within a structure, and jumps to others (Green, 1995)
    outside it          Metropolis-Hastings over traces, refusing any step inside
    now and then        Metropolis-Hastings over traces, which may go anywhere
"""

from __future__ import annotations

from array import array
from bisect import bisect
from collections.abc import Iterator
from functools import cache
from itertools import accumulate
from math import inf, log
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ppl.graph.evaluate import Array
from ppl.inference.mcmc.catalogue import Catalogue
from ppl.inference.mcmc.structure import Position, Structure
from ppl.inference.mcmc.trace import Stretch, Trace
from ppl.inference.mcmc.trace_kernel import Kernel
from ppl.interpreter.values import Value

_PERIODS = {True: 100, False: 8}  # Steps between wanderings, by whether the catalogue is complete.
_MOST_WANDERING = 16  # Steps.
_OFFERS = 8  # In a step.
_BATCH = 2048
_WIDER = 1.2

Places = NDArray[np.int64]


class _Overlap(NamedTuple):
    """The places in two structures of the coordinates they share, and of the first one's own."""

    here: Places
    there: Places
    stretch: Array
    shift: Array
    log_stretch: float
    own: Places


class Jumps:
    """Moves between the structures of a catalogue."""

    def __init__(self, catalogue: Catalogue, kernel: Kernel) -> None:
        self.structures, self.random = catalogue.structures, kernel.random
        self.generator = np.random.default_rng(self.random.spawn_seed())
        # The shares are rough, so the small ones are offered more often than they deserve.
        shares = catalogue.shares()
        odds = np.array([shares[each] ** 0.5 + 0.01 / len(shares) for each in self.structures])
        self.odds = odds / odds.sum()
        self.ends = list(accumulate(self.odds.tolist()))[:-1]
        self.log_odds = dict(zip(self.structures, np.log(self.odds).tolist(), strict=True))
        self.offers = self._offers()
        self.overlap = cache(_overlap)

    def afresh(self, position: Position) -> Position:
        """Propose some positions from the structures' fits, whatever the present one is."""
        structure, point, log_density = position
        if not structure.is_fitted:
            return position
        excess = log_density - structure.fit.score(point[None])[0] - self.log_odds[structure]
        for _ in range(_OFFERS):
            offer, its_excess = next(self.offers)
            if self._accepts(its_excess - excess):
                position, excess = offer, its_excess
        return position

    def _offers(self) -> Iterator[tuple[Position, float]]:
        """Each with the log of its density over the density of offering it."""
        fitted = [k for k, each in enumerate(self.structures) if each.is_fitted]
        odds = self.odds[fitted] / self.odds[fitted].sum()
        while True:
            offers: list[tuple[Position, float]] = []
            for k, count in zip(fitted, self.generator.multinomial(_BATCH, odds), strict=True):
                structure = self.structures[k]
                points, log_densities, excesses = structure.proposals(count)
                positions = map(Position, [structure] * count, points, log_densities.tolist())
                offers += zip(
                    positions, (excesses - self.log_odds[structure]).tolist(), strict=True
                )
            yield from map(offers.__getitem__, self.generator.permutation(_BATCH).tolist())

    def across(self, position: Position) -> Position:
        """Propose another structure, keeping the choices that it shares and drawing the rest."""
        old, point, log_density = position
        new = self.structures[bisect(self.ends, self.random.uniform())]
        if new is old:
            return position
        forth, back = self.overlap(old, new), self.overlap(new, old)
        proposed = new.centre + _WIDER * new.spread * self.generator.standard_normal(
            len(new.centre)
        )
        proposed[forth.there] = point[forth.here] * forth.stretch + forth.shift
        offer = new.at(proposed)
        log_ratio = offer.log_density - log_density + forth.log_stretch
        log_ratio += self.log_odds[old] + _log_drawn(old, point, forth.own)
        log_ratio -= self.log_odds[new] + _log_drawn(new, proposed, back.own)
        return offer if self._accepts(log_ratio) else position

    def _accepts(self, log_ratio: float) -> bool:
        return log(1 - self.random.uniform()) < log_ratio < inf


def _overlap(old: Structure, new: Structure) -> _Overlap:
    shared = [name for name in old.names if name in new.names]
    here, there = (np.array([each.names[name] for name in shared], int) for each in (old, new))
    # Each structure centres a hierarchical choice in its own way, so those are standardised.
    is_centred = old.is_centred[here] | new.is_centred[there]
    stretch = np.where(is_centred, new.spread[there] / old.spread[here], 1.0)
    shift = np.where(is_centred, new.centre[there] - stretch * old.centre[here], 0.0)
    own = np.array([place for name, place in old.names.items() if name not in new.names], int)
    return _Overlap(here, there, stretch, shift, float(np.log(stretch).sum()), own)


def _log_drawn(structure: Structure, point: Array, places: Places) -> float:
    """The log density with which a jump draws these coordinates."""
    scales = _WIDER * structure.spread[places]
    gaps = (point[places] - structure.centre[places]) / scales
    return -float(gaps @ gaps / 2 + np.log(scales * np.sqrt(2 * np.pi)).sum())


class Leaper:
    """A chain whose state is a position in the catalogue, or else a trace.

    A leap stands for `worth` steps of the trace kernel, and takes about `cost` of its work.
    """

    def __init__(
        self, catalogue: Catalogue, kernel: Kernel, trace: Trace, number: int, worth: int, cost: int
    ) -> None:
        self.catalogue, self.kernel, self.number = catalogue, kernel, number
        self.worth, self.cost = worth, cost
        self.jumps = Jumps(catalogue, kernel)
        self.trace = trace  # The last that it had.
        self.position = catalogue.position_of(trace)
        self.period = _PERIODS[catalogue.is_complete] * (1 + trace.work // (4 * cost))
        self.wandering = min(1 + self.period * cost // (8 * trace.work + 1), _MOST_WANDERING)
        self.steps = self.leaps = self.work = 0

    def __call__(self, counts: list[int], thinning: int, is_tuning: bool) -> Stretch:
        """Make this chain's count of draws, each after that many steps."""
        self.kernel.is_tuning, self.work = is_tuning, 0
        states: list[Position | Trace] = []
        repeats, accepted = array("q"), 0
        with np.errstate(all="ignore"):
            for _ in range(counts[self.number]):
                self.steps += thinning
                while self.leaps * self.worth < self.steps:
                    accepted += self.worth * self.leap()
                if states and states[-1] is (self.position or self.trace):
                    repeats[-1] += 1
                else:
                    states.append(self.position or self.trace)
                    repeats.append(1)
            found = _outcomes(states)
        values, scores, log_weights = ([each[part] for each in found] for part in range(3))
        accepted = min(accepted, counts[self.number] * thinning)
        return Stretch(
            values, repeats, array("d", scores), array("d", log_weights), accepted, self.work
        )

    def leap(self) -> bool:
        """Gives whether the chain moved."""
        self.leaps += 1
        if self.leaps % self.period == 0:
            return self.wander()
        if (old := self.position) is None:
            self.work += self.trace.work
            trace = self.kernel.step(self.trace)
            has_moved = trace is not self.trace and not self.catalogue.position_of(trace)
            self.trace = trace if has_moved else self.trace
            return has_moved
        position = self.jumps.across(self.jumps.afresh(old))
        self.position = position.structure.move(position)
        self.work += self.cost + position.structure.work
        return self.position.log_density != old.log_density

    def wander(self) -> bool:
        trace = self.trace
        if self.position:
            trace = self.position.structure.trace_at(self.position.point, self.kernel.tracer)
            if not abs(trace.log_prior() + trace.log_weight) < inf:
                return False  # Rounding has put a value on the edge of its support.
        first = trace
        for _ in range(self.wandering):
            trace = self.kernel.step(trace)
        self.work += (1 + self.wandering) * trace.work + 4 * self.cost
        self.trace, self.position = trace, self.catalogue.position_of(trace)
        return trace is not first


def _outcomes(states: list[Position | Trace]) -> list[tuple[Value, float, float]]:
    """The result, score and log-weight of each. A structure computes all of its own at once."""
    points: dict[Structure, list[Array]] = {}
    for state in states:
        if isinstance(state, Position):
            points.setdefault(state.structure, []).append(state.point)
    found = {each: iter(each.results(np.array(own))) for each, own in points.items()}
    return [
        next(found[state.structure])
        if isinstance(state, Position)
        else (state.value, state.log_prior() + state.log_weight, state.log_weight)
        for state in states
    ]
