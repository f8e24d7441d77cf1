"""One sweep of updates that need no gradient, each evaluating only the factors that it touches.

Lists of lists are flat: list `k` of `members` runs from `member_starts[k]` to the next start.
"""

from __future__ import annotations

from math import ceil, exp, inf, log, sqrt

from ppl.native.kernels.chain import Chain, accepts, note, uniform
from ppl.native.kernels.record import Floats, Integers, Record
from ppl.native.subset.primitives import call

# How a block moves: finite coordinates jointly, reals along a line, or one whole number;
# or one or two switches, with the reals that they turn on and off.
GIBBS, SLICE, WALK, COUNT, SWITCH = range(5)

_TARGET = 0.33  # The best acceptance rate for steps that avoid being tiny.
_SURPRISES = 0.05  # The share of steps of any length, for tails and for other modes.
_SLICE_STEPS = 32
_FITS = 4


class Sweep(Record):
    blocks: int  # Zero turns it off.
    moves: Integers
    members: Integers  # The coordinates of each block.
    member_starts: Integers
    directions: Floats  # For each member, how far it goes in a step of one along its block's line.
    touched: Integers  # The factors that depend on each block.
    touched_starts: Integers
    widths: Floats  # Of each block's steps; for a switch, the chance that it is tried.
    tuned: int

    factors: int
    arguments: Integers  # The places in the state that each factor reads.
    argument_starts: Integers
    functions: Integers  # An address, or zero for a factor that is a table.
    workspaces: Integers
    costs: Integers
    strides: Integers  # Of each argument in its factor's table.
    table_starts: Integers
    tables: Floats
    floor: float  # What a factor of zero counts as. Finite only in the search for a start.

    values: Floats  # Of each factor at the chain's state.
    proposed: Floats
    inputs: Floats
    origin: Floats  # Of each member, as its block's update began.


def refresh(chain: Chain, sweep: Sweep) -> float:
    """The sum of all factors, after something else has moved the state."""
    total = 0.0
    for factor in range(sweep.factors):
        sweep.values[factor] = _factor(chain, sweep, factor)
        total += sweep.values[factor]
    return total


def update(chain: Chain, sweep: Sweep) -> None:
    sweep.tuned += chain.tuning
    for block in range(sweep.blocks):
        move = sweep.moves[block]
        if move == GIBBS:
            accepted = _gibbs(chain, sweep, block)
        elif move == SLICE:
            accepted = _slice(chain, sweep, block)
        elif move == SWITCH:
            accepted = _switch(chain, sweep, block)
        else:
            accepted = _walk(chain, sweep, block)
        chain.proposals += 1
        chain.accepted += accepted
    total = 0.0
    for factor in range(sweep.factors):
        total += sweep.values[factor]
    chain.log_density = total


def _gibbs(chain: Chain, sweep: Sweep, block: int) -> bool:
    """Visit every setting of the block, keeping one in proportion to its density."""
    settings = 1
    for k in range(sweep.member_starts[block], sweep.member_starts[block + 1]):
        settings *= chain.sizes[sweep.members[k]]
    chosen, top, total = 0, -inf, 0.0
    for setting in range(settings):
        _assign(chain, sweep, block, setting)
        log_density = _propose(chain, sweep, block)
        if log_density > top:
            total *= exp(top - log_density)
            top = log_density
        if log_density > -inf:
            weight = exp(log_density - top)
            total += weight
            if uniform(chain) * total <= weight:
                chosen = setting
                _keep(sweep, block)
    _assign(chain, sweep, block, chosen)
    return True


def _assign(chain: Chain, sweep: Sweep, block: int, setting: int) -> None:
    for k in range(sweep.member_starts[block], sweep.member_starts[block + 1]):
        member = sweep.members[k]
        chain.state[member] = setting % chain.sizes[member]
        setting //= chain.sizes[member]


def _walk(chain: Chain, sweep: Sweep, block: int) -> bool:
    """Metropolis, with steps as in Yang and Rodríguez (2013), "Searching for efficient..."."""
    member = sweep.members[sweep.member_starts[block]]
    size = chain.sizes[member]
    _set_origin(chain, sweep, block)
    draw = 2 * uniform(chain) - 1
    usual = abs(draw) > _SURPRISES
    step = sweep.widths[block] * (0.4 + abs(draw) if usual else exp(10 * uniform(chain) - 5))
    if sweep.moves[block] == COUNT:
        # Steps of one are always on offer, so that every whole number can be reached.
        step = float(ceil(min(step, 1e15) * uniform(chain)))
    _move(chain, sweep, block, step if draw > 0 else -step)
    accepted = False
    if size == 0 or 0 <= chain.state[member] < size:
        accepted = accepts(chain, _propose(chain, sweep, block) - _current(sweep, block))
    if accepted:
        _keep(sweep, block)
    else:
        _move(chain, sweep, block, 0.0)
    if chain.tuning and usual:
        sweep.widths[block] *= exp((accepted - _TARGET) * 4 / (3 + sweep.tuned) ** 0.6)
    return accepted


def _slice(chain: Chain, sweep: Sweep, block: int) -> bool:
    """Neal (2003), "Slice sampling": step out, then shrink."""
    _set_origin(chain, sweep, block)
    width = sweep.widths[block]
    level = _current(sweep, block) + log(uniform(chain))
    low = -width * uniform(chain)
    downward = int(_SLICE_STEPS * uniform(chain))
    high = _step_out(chain, sweep, block, low + width, width, _SLICE_STEPS - 1 - downward, level)
    low = _step_out(chain, sweep, block, low, -width, downward, level)
    for _ in range(200):
        step = low + (high - low) * uniform(chain)
        _move(chain, sweep, block, step)
        if level < _propose(chain, sweep, block) < inf:
            _keep(sweep, block)
            if chain.tuning:
                sweep.widths[block] += (4 * abs(step) - width) / (1 + sweep.tuned) ** 0.6
            return True
        low, high = (step, high) if step < 0 else (low, step)
    _move(chain, sweep, block, 0.0)
    return False


def _step_out(
    chain: Chain, sweep: Sweep, block: int, edge: float, step: float, steps: int, level: float
) -> float:
    for _ in range(steps):
        _move(chain, sweep, block, edge)
        if not _propose(chain, sweep, block) > level:
            break
        edge += step
    return edge


def _switch(chain: Chain, sweep: Sweep, block: int) -> bool:
    """Flip the switches, which come first, and redraw their reals to suit. Two only swap."""
    state, start = chain.state, sweep.member_starts[block]
    first, second = sweep.members[start], sweep.members[start + 1]
    is_pair = chain.sizes[second] > 0
    if uniform(chain) > sweep.widths[block] or (is_pair and state[first] == state[second]):
        return True
    _set_origin(chain, sweep, block)
    log_ratio = _redraw(chain, sweep, block, False) - _current(sweep, block)
    state[first] = 1 - state[first]
    if is_pair:
        state[second] = 1 - state[second]
    log_ratio -= _redraw(chain, sweep, block, True)
    if accepts(chain, log_ratio + _propose(chain, sweep, block)):
        _keep(sweep, block)
        return True
    _move(chain, sweep, block, 0.0)
    return False


def _redraw(chain: Chain, sweep: Sweep, block: int, is_new: bool) -> float:
    """Give the block's reals new values or their old ones, and the log density of drawing those.

    Each is logistic, around a fit that must not depend on it or on those after it.
    """
    start, stop = sweep.member_starts[block], sweep.member_starts[block + 1]
    while chain.sizes[sweep.members[start]]:
        start += 1
    for k in range(start, stop):
        chain.state[sweep.members[k]] = 0.0
    total = 0.0
    for k in range(start, stop):
        centre, spread = _parabola(chain, sweep, block, sweep.members[k])
        scale, draw = 0.6 * spread, uniform(chain)
        value = centre + scale * log(draw / (1 - draw)) if is_new else sweep.origin[k]
        chain.state[sweep.members[k]] = value
        gap = abs(value - centre) / scale
        total -= gap + 2 * log(1 + exp(-gap)) + log(scale)
    return total


def _parabola(chain: Chain, sweep: Sweep, block: int, member: int) -> tuple[float, float]:
    """The mean and deviation of a Gaussian like the member's density, by three-point fits."""
    centre, spread = 0.0, 1.0
    for _ in range(_FITS):
        chain.state[member] = centre - spread
        below = _propose(chain, sweep, block)
        chain.state[member] = centre + spread
        above = _propose(chain, sweep, block)
        chain.state[member] = centre
        bend = 2 * _propose(chain, sweep, block) - below - above
        if not abs(bend) < 1e20:
            spread /= 100
        elif bend < 1e-12:
            break
        else:
            centre += spread * (above - below) / (2 * bend)
            spread /= sqrt(bend)
            if bend < 4:  # The three points were no further apart than the density is wide.
                break
    return centre, spread


def _set_origin(chain: Chain, sweep: Sweep, block: int) -> None:
    for k in range(sweep.member_starts[block], sweep.member_starts[block + 1]):
        sweep.origin[k] = chain.state[sweep.members[k]]


def _move(chain: Chain, sweep: Sweep, block: int, step: float) -> None:
    """To that distance from the origin, along the block's line."""
    for k in range(sweep.member_starts[block], sweep.member_starts[block + 1]):
        chain.state[sweep.members[k]] = sweep.origin[k] + step * sweep.directions[k]


def _propose(chain: Chain, sweep: Sweep, block: int) -> float:
    """The sum of the block's factors at the state, which `_keep` can then make current."""
    total = 0.0
    for k in range(sweep.touched_starts[block], sweep.touched_starts[block + 1]):
        sweep.proposed[k] = value = _factor(chain, sweep, sweep.touched[k])
        total += value
        if not total > -inf:
            note(chain, total)
            break
    return total


def _keep(sweep: Sweep, block: int) -> None:
    for k in range(sweep.touched_starts[block], sweep.touched_starts[block + 1]):
        sweep.values[sweep.touched[k]] = sweep.proposed[k]


def _current(sweep: Sweep, block: int) -> float:
    total = 0.0
    for k in range(sweep.touched_starts[block], sweep.touched_starts[block + 1]):
        total += sweep.values[sweep.touched[k]]
    return total


def _factor(chain: Chain, sweep: Sweep, factor: int) -> float:
    state, arguments, inputs = chain.state, sweep.arguments, sweep.inputs
    start, stop = sweep.argument_starts[factor], sweep.argument_starts[factor + 1]
    chain.work += sweep.costs[factor]
    if sweep.functions[factor]:
        for k in range(start, stop):
            inputs[k - start] = state[arguments[k]]
        value = call(sweep.functions[factor], inputs, inputs, sweep.workspaces[factor])
    else:
        cell = sweep.table_starts[factor]
        for k in range(start, stop):
            cell += sweep.strides[k] * int(state[arguments[k]])
        value = sweep.tables[cell]
    return sweep.floor if sweep.floor > -inf and not abs(value) < inf else value
