"""A chain's iterations: a jump between modes, a sweep, a NUTS transition; each if it is on."""

from __future__ import annotations

from math import inf, log

from ppl.native.kernels.chain import Chain, accepts, copy, uniform
from ppl.native.kernels.nuts import Nuts, evaluate, transition
from ppl.native.kernels.record import Floats, Record
from ppl.native.kernels.sweep import Sweep, refresh, update
from ppl.native.subset.primitives import rest


class Modes(Record):
    count: int  # Fewer than two turns jumps off.
    reals: int  # The coordinates after these are whole numbers, and are only shifted.
    centres: Floats  # (count, chain.size)
    scales: Floats
    origin: Floats  # Scratch.


class Output(Record):
    draws: int
    lag: int  # Iterations left out before each draw.
    restarts: int  # Whether each draw sets out from its own row of `states`, as particles do.
    states: Floats  # (draws, chain.size)
    log_densities: Floats
    gradients: Floats  # (draws, nuts.size), written only while the chain is tuning.


def advance(chain: Chain, nuts: Nuts, sweep: Sweep, modes: Modes, output: Output) -> None:
    _restart(chain, nuts, sweep)
    for draw in range(output.draws):
        if output.restarts:
            copy(chain.size, rest(output.states, draw * chain.size), chain.state)
            _restart(chain, nuts, sweep)
        for _ in range(output.lag + 1):
            if modes.count > 1:
                _jump(chain, nuts, sweep, modes)
            if sweep.blocks:
                if nuts.size:
                    refresh(chain, sweep)
                update(chain, sweep)
            if nuts.size:
                if sweep.blocks:
                    chain.log_density = evaluate(chain, nuts, nuts.gradient)
                transition(chain, nuts)
        copy(chain.size, chain.state, rest(output.states, draw * chain.size))
        output.log_densities[draw] = chain.log_density
        if chain.tuning:
            copy(nuts.size, nuts.gradient, rest(output.gradients, draw * nuts.size))


def _restart(chain: Chain, nuts: Nuts, sweep: Sweep) -> None:
    """Compute all that follows from the state."""
    chain.log_density = evaluate(chain, nuts, nuts.gradient) if nuts.size else refresh(chain, sweep)


def _jump(chain: Chain, nuts: Nuts, sweep: Sweep, modes: Modes) -> None:
    """Propose the corresponding place in another mode, so that each gets its true weight."""
    state, size, centres, scales = chain.state, chain.size, modes.centres, modes.scales
    here, there = _nearest(chain, modes), int(modes.count * uniform(chain))
    if here == there:
        return
    copy(size, state, modes.origin)
    log_ratio = -chain.log_density
    for k in range(size):
        stretch = scales[there * size + k] / scales[here * size + k] if k < modes.reals else 1.0
        state[k] = centres[there * size + k] + stretch * (state[k] - centres[here * size + k])
        if chain.sizes[k]:
            state[k] = int(state[k]) % chain.sizes[k]
        log_ratio += log(stretch)
    if _nearest(chain, modes) == there:  # Otherwise there is no jump back.
        _restart(chain, nuts, sweep)
        if accepts(chain, log_ratio + chain.log_density):
            return
    copy(size, modes.origin, state)
    _restart(chain, nuts, sweep)


def _nearest(chain: Chain, modes: Modes) -> int:
    nearest, least = 0, inf
    for mode in range(modes.count):
        distance = 0.0
        for k in range(chain.size):
            place = mode * chain.size + k
            gap = (chain.state[k] - modes.centres[place]) / modes.scales[place]
            distance += gap * gap
        if distance < least:
            nearest, least = mode, distance
    return nearest
