"""Scores and replicates each observation that a Watcher noted, in many draws.

A run on the interpreter gives notes of one draw each, with floats in them. Those of a staged model
serve all draws at once, with an array in place of each node.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from functools import partial
from itertools import groupby
from math import ceil, nan
from typing import Any

import numpy as np

from ppl import limits
from ppl.distributions.base import Distribution
from ppl.distributions.domains import BOOLEANS
from ppl.distributions.finite import Listed
from ppl.distributions.independent import Independent
from ppl.errors import Error
from ppl.graph.contents import Contents
from ppl.graph.evaluate import evaluate
from ppl.graph.model import Finite
from ppl.graph.results import nodes_in
from ppl.graph.rows import Mapped
from ppl.inference.watching import Note, Notes, Watcher
from ppl.interpreter.identity import outcome_key
from ppl.interpreter.values import MISSING_TYPES, Missing, Value
from ppl.numeric.node import Node, Unstageable
from ppl.numeric.random import ArrayRandom, ScalarRandom, derive_seed
from ppl.posterior.marginal import Marginal
from ppl.posterior.predictive import Observations

Draws = Any  # The number of one draw, or an array of those of several.
Case = tuple[Draws, int, Sequence[Value]]  # And a note's place, distribution, given and filled.

_STREAM = 2**33  # Apart from those of inference.
_MOST_CELLS, _ENOUGH_DRAWS = 8_000_000, (400, 4000)


def replicate(watcher: Watcher, picks: Sequence[int], seed: int, may_thin: bool) -> Observations:
    """The observations in these of the watcher's draws, or in enough of them."""
    kept = [watcher.notes[pick] for pick in picks]
    notes: Notes = kept[0][0]
    try:
        unrolled = list(_unrolled(notes))
    except Unstageable:
        raise Error("there are too many observations to take them one by one") from None

    def cases(kept: list[list[Value]]) -> Iterator[Case]:
        if notes.path is None:
            return (
                (n, note.place, note[1:4]) for n, (one,) in enumerate(kept) for note in one.notes
            )
        columns = np.array([numbers for _, *numbers in kept]).T
        return _on_graph(unrolled, dict(zip(notes.variables, columns, strict=True)), len(kept))

    table = _Table(derive_seed(seed, _STREAM))
    with np.errstate(all="ignore"):
        width = sum(1 for _ in table.entries(cases(kept[:1])))
        if not width:
            raise Error("this model observes nothing", help="give its data with `observe`")
        if may_thin:
            kept = kept[:: ceil(len(kept) / np.clip(_MOST_CELLS / width, *_ENOUGH_DRAWS))]
        limits.DRAWS.check(3 * width * len(kept), f"{len(kept):,} draws of {width:,} observations")
        return table.filled(cases(kept), len(kept), width, list(watcher.places))


def _unrolled(staged: Notes) -> Iterator[Note]:
    """The notes of a staged model in the order of execution, with its loops over data undone."""
    if staged.path is None:
        return
    workspace = staged.path.workspace
    spelt_out = workspace.contents.spelt_out
    for row, notes in groupby(staged.notes, lambda note: note.row):
        if row is None:
            yield from (Note(note.place, *spelt_out(list(note[1:5]))) for note in notes)
            continue
        loop = partial(Mapped, workspace, row, is_column=False)
        loops = [(note.place, loop(note.guard), loop(list(note[1:4]))) for note in notes]
        for index in map(float, range(row.size)):
            for place, guards, observed in loops:
                if (guard := guards.at(index)) != 0.0:
                    yield Note(place, *[*observed.at(index), guard])


def _on_graph(notes: list[Note], variables: dict[Node, Any], count: int) -> Iterator[Case]:
    contents = Contents()
    nodes = nodes_in([list(note[1:5]) for note in notes])
    known = {
        node: np.broadcast_to(column, count)
        for node, column in zip(nodes, evaluate(nodes, variables), strict=True)
    }

    def split(observed: Value, draws: Draws) -> Iterator[tuple[Draws, Value]]:
        """Draws are taken together where they agree on all that is no number."""
        parts: list[Value] = []
        contents.replace(observed, lambda part: parts.append(part) or part)  # type: ignore[func-returns-value]
        finite = next((part for part in parts if type(part) is Finite), None)
        if finite is None:
            yield draws, contents.replace(observed, lambda node: known[node][draws])
            return
        picks = known[finite.index][draws].astype(int)
        for pick in np.unique(picks):
            outcome = {finite: finite.outcomes[pick]}
            settled = contents.replace(observed, lambda part: outcome.get(part, part))  # noqa: B023
            yield from split(settled, draws[picks == pick])

    for note in notes:
        (reached,) = np.nonzero(np.broadcast_to(known.get(note.guard, note.guard), count))  # type: ignore[arg-type]
        if len(reached):
            yield from ((draws, note.place, parts) for draws, parts in split([*note[1:4]], reached))


class _Table:
    """Column `k` is of the `k`th number that a draw observes, whichever statement observes it."""

    def __init__(self, seed: int) -> None:
        self.scalar, self.array = ScalarRandom(seed), ArrayRandom(seed, 0)
        self.labels: list[Value] = [False, True]
        self.codes: dict[Hashable, int] = {outcome_key(x): n for n, x in enumerate(self.labels)}

    def filled(self, cases: Iterator[Case], count: int, width: int, spans: Any) -> Observations:
        observed, replicated, scores = np.empty((3, count, width + 1))
        made = np.zeros(count, int)
        places, is_coded, names = np.full(width + 1, len(spans)), np.zeros(width + 1, bool), {}
        for draws, place, given, has_codes, numbers in self.entries(cases):
            column = made[draws]
            made[draws] = column + (column < width)
            observed[draws, column], replicated[draws, column], scores[draws, column] = numbers
            if type(draws) is not int or place < places[column]:
                places[column], is_coded[column] = np.minimum(places[column], place), has_codes
            if type(given) is Missing:
                names[int(np.min(column))] = f"{given.column}, row {given.row}"
        if made.min() < width or places[width] < len(spans):
            raise Error("the number of observations differs from one execution to another")
        matrices = observed[:, :width], replicated[:, :width], scores[:, :width]
        statements = [spans[place] for place in places[:width]]
        return Observations(*matrices, statements, is_coded[:width], self.labels, names)

    def entries(self, cases: Iterator[Case]) -> Iterator[tuple[Draws, int, Value, bool, Any]]:
        """For each number: what was observed, a replicate, and the score; or NaN where none."""
        for draws, place, observed in cases:
            random: Any = self.scalar
            if type(draws) is not int:
                random, self.array.size = self.array, len(draws)
            for distribution, given, filled in _one_by_one(*observed):
                is_coded, numbers, replicates = self.numbers(distribution, filled, random)
                is_missing = type(given) in MISSING_TYPES
                score = nan if is_missing else distribution.log_likelihood(given)
                for number, other in zip(numbers, replicates, strict=True):
                    entry = (nan, number, nan) if is_missing else (number, other, score)
                    yield draws, place, given, is_coded, entry
                    score = nan  # A vector is one observation.

    def numbers(
        self, distribution: Distribution, value: Value, random: Any
    ) -> tuple[bool, Any, Any]:
        """Whether they are codes, the numbers in the value, and those in a new draw."""
        support = distribution.support
        if distribution.is_scalar:
            return support is BOOLEANS, [value], [distribution.draw(random)]
        if not isinstance(distribution, Listed | Marginal):
            return False, support.unpack(value), support.unpack(distribution.draw(random))
        outcomes, scores = zip(*distribution.outcomes() or (), strict=True)
        is_coded = not {float}.issuperset(map(type, outcomes))
        numbers = np.array(list(map(self.code, outcomes)) if is_coded else outcomes)
        picks = np.asarray(random.categorical(list(map(np.exp, scores))), int)
        return is_coded, [self.code(value) if is_coded else value], [numbers[picks]]

    def code(self, value: Value) -> int:
        code = self.codes.setdefault(outcome_key(value), len(self.labels))
        if code == len(self.labels):
            self.labels.append(value)
        return code


def _one_by_one(distribution: Value, given: Value, filled: Value) -> Iterator[Sequence[Value]]:
    if type(filled) is float or (items := distribution.batch(filled)) is None:
        yield distribution, given, filled
        return
    is_spread = type(distribution) is Independent
    elements = distribution.elements if is_spread else [distribution] * len(items)
    givens = [given] * len(items) if type(given) in MISSING_TYPES else distribution.batch(given)
    for each in zip(elements, givens, items, strict=True):
        yield from _one_by_one(*each)
