"""One transition of the No-U-Turn sampler, with multinomial draws from the trajectory.

Hoffman and Gelman (2014), "The No-U-Turn sampler"; Betancourt (2017), "A conceptual introduction
to Hamiltonian Monte Carlo". Momenta are whitened: the velocity is `L @ momentum`, where
`L = diag(scales) @ (I + axes.T @ diag(stretches) @ axes)`.
"""

from __future__ import annotations

from math import exp, inf

from ppl.native.kernels.chain import Chain, copy, fill_normal, note, uniform
from ppl.native.kernels.record import Floats, Record
from ppl.native.subset.primitives import call, rest

MAX_DEPTH = 10
_DIVERGENCE = 1000.0  # An error in the energy.
_GROWING, _TURNED, _DIVERGED = range(3)


class Nuts(Record):
    size: int  # It moves this many of the chain's first coordinates. Zero turns it off.
    function: int
    workspace: int
    cost: int
    scales: Floats
    rank: int
    axes: Floats  # (rank, size), orthonormal.
    stretches: Floats
    step: float
    tuned: int  # Transitions since the step size last had to be found anew.
    target: float  # The acceptance rate to tune it for.
    max_depth: int
    divergences: int
    collisions: int  # Those of the divergences at which the density was zero.
    saturations: int  # Trajectories cut short by `max_depth`.
    leapfrogs: int
    gradient: Floats  # At the chain's state.

    # The rest is scratch space for one transition.
    energy: float
    weight: float  # Of the subtree being built.
    acceptance: float  # Summed over the trajectory.
    candidate_density: float
    candidate: Floats  # (2, size): the position and gradient drawn from that subtree.
    chosen: Floats
    ends: Floats  # (2, 3, size): each end's position, momentum and whitened gradient.
    trees: Floats  # (MAX_DEPTH + 2, 3, size): each one's first, last and total momentum.
    velocity: Floats
    new_gradient: Floats


def evaluate(chain: Chain, nuts: Nuts, gradient: Floats) -> float:
    chain.work += nuts.cost
    return call(nuts.function, chain.state, gradient, nuts.workspace)


def transition(chain: Chain, nuts: Nuts) -> None:
    size, ends, trees = nuts.size, nuts.ends, nuts.trees
    _set_out(chain, nuts)
    weight, heading, outcome, depth = 1.0, 0, _GROWING, 0
    leapfrogs_before = nuts.leapfrogs
    while outcome == _GROWING and depth < nuts.max_depth:
        side = int(uniform(chain) < 0.5)
        if side != heading:
            heading = side
            for k in range(size):
                trees[k], trees[size + k] = trees[size + k], trees[k]
        step = nuts.step if side else -nuts.step
        outcome = _grow(chain, nuts, rest(ends, 3 * size * side), step, depth)
        if outcome == _GROWING:
            # Favouring the new half moves further, and keeps the distribution.
            if uniform(chain) * weight < nuts.weight:
                copy(size, nuts.candidate, nuts.chosen)
                copy(size, rest(nuts.candidate, size), nuts.gradient)
                chain.log_density = nuts.candidate_density
            weight += nuts.weight
            outcome = _join(size, trees, rest(trees, 3 * size))
        depth += 1
    copy(size, nuts.chosen, chain.state)

    acceptance = nuts.acceptance / (nuts.leapfrogs - leapfrogs_before)
    chain.proposals += 1
    chain.accepted += acceptance
    nuts.divergences += outcome == _DIVERGED
    nuts.saturations += outcome == _GROWING
    if chain.tuning:
        nuts.tuned += 1
        nuts.step *= exp((acceptance - nuts.target) * 6 / (2 + nuts.tuned) ** 0.8)


def _set_out(chain: Chain, nuts: Nuts) -> None:
    """Make a trajectory of one point, with a new momentum."""
    size, ends = nuts.size, nuts.ends
    momentum = rest(ends, size)
    copy(size, chain.state, nuts.chosen)
    copy(size, chain.state, ends)
    fill_normal(chain, size, momentum)
    _whiten(nuts, nuts.gradient, rest(ends, 2 * size))
    copy(3 * size, ends, rest(ends, 3 * size))
    _plant(size, momentum, nuts.trees)
    nuts.energy = _dot(size, momentum, momentum) / 2 - chain.log_density
    nuts.acceptance = 0.0


def _grow(chain: Chain, nuts: Nuts, end: Floats, step: float, depth: int) -> int:
    """Go on from one end for 2 ** depth steps, which become the second of the `trees`."""
    size, trees, momentum = nuts.size, nuts.trees, rest(end, nuts.size)
    nuts.weight = 0.0
    top = 0
    for leaf in range(1, (1 << depth) + 1):
        log_density = _leapfrog(chain, nuts, end, step)
        error = _dot(size, momentum, momentum) / 2 - log_density - nuts.energy
        if not -inf < error < _DIVERGENCE:
            note(chain, log_density)
            nuts.collisions += log_density == -inf
            return _DIVERGED
        weight = exp(min(-error, 600.0))  # Only far from the posterior is it ever so large.
        nuts.acceptance += min(weight, 1.0)
        nuts.weight += weight
        if uniform(chain) * nuts.weight <= weight:
            copy(size, end, nuts.candidate)
            copy(size, nuts.new_gradient, rest(nuts.candidate, size))
            nuts.candidate_density = log_density
        top += 1
        _plant(size, momentum, rest(trees, 3 * size * top))
        # Subtrees of equal size join, as the digits of a binary counter carry.
        count = leaf
        while count & 1 == 0:
            count >>= 1
            top -= 1
            tree = rest(trees, 3 * size * top)
            if _join(size, tree, rest(tree, 3 * size)) == _TURNED:
                return _TURNED
    return _GROWING


def _leapfrog(chain: Chain, nuts: Nuts, end: Floats, step: float) -> float:
    size, state, scales, velocity = nuts.size, chain.state, nuts.scales, nuts.velocity
    momentum, force = rest(end, size), rest(end, 2 * size)
    _add(size, step / 2, force, momentum)
    copy(size, momentum, velocity)
    _stretch(nuts, velocity)
    for k in range(size):
        state[k] = end[k] = end[k] + step * scales[k] * velocity[k]
    log_density = evaluate(chain, nuts, nuts.new_gradient)
    _whiten(nuts, nuts.new_gradient, force)
    _add(size, step / 2, force, momentum)
    nuts.leapfrogs += 1
    return log_density


def _plant(size: int, momentum: Floats, tree: Floats) -> None:
    for k in range(size):
        tree[k] = tree[size + k] = tree[2 * size + k] = momentum[k]


def _join(size: int, tree: Floats, following: Floats) -> int:
    """Add `following` to `tree`. Has the whole turned back, or either with one step more?"""
    first, last, total = tree, rest(tree, size), rest(tree, 2 * size)
    next_first, next_last, next_total = following, rest(following, size), rest(following, 2 * size)
    a = b = c = d = e = f = 0.0
    for k in range(size):
        whole = total[k] + next_total[k]
        early, late = total[k] + next_first[k], last[k] + next_total[k]
        a, b = a + whole * first[k], b + whole * next_last[k]
        c, d = c + early * first[k], d + early * next_first[k]
        e, f = e + late * last[k], f + late * next_last[k]
    copy(size, next_last, last)
    _add(size, 1.0, next_total, total)
    return _GROWING if a > 0 and b > 0 and c > 0 and d > 0 and e > 0 and f > 0 else _TURNED


def _whiten(nuts: Nuts, gradient: Floats, force: Floats) -> None:
    scales = nuts.scales
    for k in range(nuts.size):
        force[k] = scales[k] * gradient[k]
    _stretch(nuts, force)


def _stretch(nuts: Nuts, vector: Floats) -> None:
    size = nuts.size
    for k in range(nuts.rank):
        axis = rest(nuts.axes, k * size)
        _add(size, nuts.stretches[k] * _dot(size, axis, vector), axis, vector)


def _dot(size: int, x: Floats, y: Floats) -> float:
    total = 0.0
    for k in range(size):
        total += x[k] * y[k]
    return total


def _add(size: int, factor: float, source: Floats, target: Floats) -> None:
    for k in range(size):
        target[k] += factor * source[k]
