"""Chooses the updates of a sweep, and lays them out as the kernel reads them."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import accumulate, chain, combinations, pairwise
from math import prod

import numpy as np

from ppl.graph.evaluate import Array
from ppl.inference.mcmc.factors import Factor, Factors
from ppl.inference.mcmc.named import named_blocks
from ppl.inference.mcmc.switches import find_switches
from ppl.inference.mcmc.target import Target
from ppl.native.compile import Compiled
from ppl.native.kernels.record import Integers, scratch
from ppl.native.kernels.sweep import COUNT, GIBBS, SWITCH, Sweep

_MOST_SETTINGS = 512  # That one update visits. A larger finite coordinate takes steps instead.
_MOST_MERGED = 64  # Blocks that overlap are merged while they have no more settings.
_MOST_SWAPPING = 200  # Switches, of which each pair has an update.
_TIGHT = 5.0  # The interaction in a table, in log units, past which single updates are slow.


class Layout:
    """The updates of the coordinates in `swept`. The continuous ones use `real_move`.

    A named block of continuous coordinates has an update for each axis. Those come first.
    """

    def __init__(self, factors: Factors, target: Target, swept: range, real_move: int) -> None:
        self.factors = factors
        sizes, reals = [coordinate.size for coordinate in target.coordinates], target.reals
        named = named_blocks(target, swept)
        self.spaces = [block for block in named if block[0] < reals]
        listed = [block for block in named if block[0] >= reals]
        finite = {k for k in swept if 0 < sizes[k] <= _MOST_SETTINGS}
        found = _tied_blocks(factors.list, sizes, finite)
        finite.update(chain.from_iterable(listed))
        blocks = [space for space in self.spaces for _ in space] + listed
        blocks += [block for block in found if not any(map(set(block).issubset, listed))]
        tied = set(chain.from_iterable(blocks))
        self.blocks = blocks + [[k] for k in swept if k not in tied]
        moves = [
            GIBBS if b[0] in finite else real_move if b[0] < reals else COUNT for b in self.blocks
        ]
        switches = _switch_blocks(target) if swept.start == 0 else []
        pairs = combinations(switches if len(switches) <= _MOST_SWAPPING else [], 2)
        swaps = [[a[0], b[0], *dict.fromkeys(a[1:] + b[1:])] for a, b in pairs]
        self._widths = [1.0] * (len(moves) + len(switches)) + [2 / len(switches) for _ in swaps]
        self.blocks += switches + swaps
        moves += [SWITCH] * len(switches + swaps)
        readers: dict[int, list[int]] = {}
        for number, factor in enumerate(factors.list):
            for place in factor.arguments:
                readers.setdefault(place, []).append(number)
        # Cheap factors come first, since the first that is zero settles a proposal.
        touched = [
            sorted(
                {f for k in block for f in readers.get(k, ())},
                key=lambda f: (factors.list[f].cost, f),
            )
            for block in self.blocks
        ]
        costs = [sum(factors.list[f].cost for f in each) for each in touched]
        self.cost = int(np.dot(costs, self._widths))
        tables = [np.zeros(0) if isinstance(f.code, Compiled) else f.code for f in factors.list]
        self._shared = {
            "moves": np.array(moves, np.int64),
            "members": _flat(self.blocks),
            "member_starts": _starts(map(len, self.blocks)),
            "touched": _flat(touched),
            "touched_starts": _starts(map(len, touched)),
            "arguments": _flat(f.arguments for f in factors.list),
            "argument_starts": _starts(len(f.arguments) for f in factors.list),
            "functions": np.array([getattr(f.code, "address", 0) for f in factors.list], np.int64),
            "costs": np.array([f.cost for f in factors.list], np.int64),
            "strides": _flat(map(_strides, factors.list)),
            "table_starts": _starts(table.size for table in tables),
            "tables": np.concatenate([np.zeros(0), *[table.ravel() for table in tables]]),
        }

    def sweep(self) -> tuple[Sweep, object]:
        """The state of one chain's sweeps, and the memory that must live as long as it does."""
        factors, shared = self.factors.list, self._shared
        codes = [f.code if isinstance(f.code, Compiled) else None for f in factors]
        memory = {code: code.workspace() for code in dict.fromkeys(codes) if code}
        members = len(shared["members"])
        addresses = {code: workspace.ctypes.data for code, workspace in memory.items()}
        sweep = Sweep(
            blocks=len(self.blocks),
            widths=self._widths,
            directions=np.ones(members),
            origin=scratch(members),
            factors=len(factors),
            workspaces=[addresses[code] if code else 0 for code in codes],
            floor=-np.inf,
            values=scratch(len(factors)),
            proposed=scratch(len(shared["touched"])),
            inputs=scratch(max((len(f.arguments) for f in factors), default=0)),
            **shared,
        )
        self.point_along(sweep, [np.eye(len(space)) for space in self.spaces])
        return sweep, memory

    def point_along(self, sweep: Sweep, axes: Sequence[Array]) -> None:
        """Give each of the `spaces` its axes, as the rows of a matrix."""
        directions = np.concatenate([np.zeros(0), *map(np.ravel, axes)])
        sweep.directions[: len(directions)] = directions
        sweep.widths[: sum(map(len, axes))] = 1.0
        sweep.tuned = 0


def _switch_blocks(target: Target) -> list[list[int]]:
    """Each two-way switch, followed by the coordinates that it turns on and off."""
    places = {coordinate: place for place, coordinate in enumerate(target.coordinates)}
    parts = {x: part.coordinates for part in target.freed for x in part.choice.variables}
    blocks = []
    for choice, switched in find_switches(target.model):
        (variable,) = choice.variables
        reals = sorted({places[x] for each in switched for x in parts.get(each, ())})
        if variable.size == 2 and variable in places and reals:
            blocks.append([places[variable], *reals])
    return blocks


def _tied_blocks(factors: list[Factor], sizes: Sequence[int], finite: set[int]) -> list[list[int]]:
    """Sets of finite coordinates that a constraint, or something near one, makes move together."""

    def settings(block: Iterable[int]) -> int:
        return prod(sizes[k] for k in block)

    blocks: list[set[int]] = []
    home: dict[int, set[int]] = {}  # The latest block that each coordinate joined.
    for factor in factors:
        members = [k for k in factor.arguments if k in finite]
        if len(members) < 2 or not _is_tight(factor):
            continue
        whole = settings(members) <= _MOST_SETTINGS
        for group in [set(members)] if whole else map(set, pairwise([*members, members[0]])):
            near = [home[k] for k in sorted(group) if k in home]
            fits = (b for b in near if group <= b or settings(b | group) <= _MOST_MERGED)
            block = next(fits, None)
            if block is None:
                if settings(group) > 4 * _MOST_SETTINGS:
                    continue
                blocks.append(block := set())
            block |= group
            home.update(dict.fromkeys(group, block))
    return [sorted(block) for block in blocks]


def _is_tight(factor: Factor) -> bool:
    if isinstance(factor.code, Compiled):
        return factor.forbids
    table = np.clip(factor.code - factor.code.max(), -10 * _TIGHT, 0)
    for axis in range(table.ndim):  # Take out what each coordinate does alone.
        table = table - table.mean(axis=tuple(set(range(table.ndim)) - {axis}), keepdims=True)
    return bool(2 * np.ptp(table) > _TIGHT)


def _strides(factor: Factor) -> list[int]:
    if isinstance(factor.code, Compiled):
        return [0] * len(factor.arguments)
    return [prod(factor.code.shape[axis + 1 :]) for axis in range(factor.code.ndim)]


def _flat(lists: Iterable[Iterable[int]]) -> Integers:
    return np.fromiter(chain.from_iterable(lists), np.int64)


def _starts(lengths: Iterable[int]) -> Integers:
    return np.fromiter(accumulate(lengths, initial=0), np.int64)
