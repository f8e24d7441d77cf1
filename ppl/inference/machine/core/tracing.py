"""An execution that keeps an old trace's values where it can, by the rule of `trace.Tracer`."""

from __future__ import annotations

from math import inf
from typing import cast

from ppl.inference.machine.core.asking import ask_helper
from ppl.inference.machine.core.distributions import choices_in, draw, positions, score
from ppl.inference.machine.core.families import (
    IMPROPER,
    INDEPENDENT,
    MARGINAL,
    family_of,
    is_listed,
)
from ppl.inference.machine.core.heap import new
from ppl.inference.machine.core.outcomes import has_same_words, place_of
from ppl.inference.machine.core.state import ASK_ELEMENTS, Machine, require
from ppl.inference.machine.core.tallies import Marginal, lookups_of
from ppl.inference.machine.core.words import (
    ABSENT,
    ARRAY,
    CELL,
    INNER,
    UNDEFINED,
    Cell,
    Word,
    cell_of,
    mixed,
    word_of,
)
from ppl.native.subset.primitives import Words, number_of, own_fields

MOST_CHOICES = 2**20


class Choice(Cell):
    address: int
    distribution: Word
    value: Word
    score: float
    kernel: Word  # Its `driftKernel`, or UNDEFINED.


class Tracer:
    choices: Words  # Those of the new trace, of which the first `given` are there from the start.
    run: int  # The mark of the old choices that this run has met.
    given: int
    place: int
    most: int
    is_too_long: bool
    log_ratio: float
    loose_start: int
    loose_stop: int
    script: Word  # The values of a first trace, or UNDEFINED.

    old: Word
    indexed: int  # The serial of the old choices that `places` has.
    places: Words  # A hash table of one more than the place of each address.
    mask: int


def choice_of(word: Word) -> Choice:
    return cast(Choice, cell_of(word))


def new_choice(m: Machine, address: int, distribution: Word, kernel: Word) -> Choice:
    choice = cast(Choice, new(m, INNER, 0, own_fields(Choice)))
    choice.address, choice.distribution, choice.kernel = address, distribution, kernel
    return choice


def compare_with(m: Machine, tracer: Tracer, old: Word) -> None:
    tracer.old, choices = old, cell_of(old)
    if tracer.indexed == choices.serial:
        return
    tracer.indexed, tracer.mask = choices.serial, 7
    while tracer.mask < 2 * choices.count:
        tracer.mask += tracer.mask + 1
    for k in range(tracer.mask + 1):
        tracer.places[k] = 0
    for k in range(choices.count):
        slot = _slot(tracer, choice_of(choices.items[k]).address)
        require(m, not tracer.places[slot])  # A memoised call was made again inside itself.
        tracer.places[slot] = k + 1


def _slot(tracer: Tracer, address: int) -> int:
    slot, old = address >> 8 & tracer.mask, cell_of(tracer.old).items
    while tracer.places[slot] and choice_of(old[tracer.places[slot] - 1]).address != address:
        slot = (slot + 1) & tracer.mask
    return slot


def sample(m: Machine, address: int, distribution: Word, kernel: Word) -> Word:
    """The caller must stop the execution if it has become too long."""
    cell = cell_of(distribution)
    if is_listed(cell):
        place = int(number_of(_choose(m, address, positions(m, cell), UNDEFINED)))
        require(m, 0 <= place < choices_in(m, cell).count)
        return choices_in(m, cell).items[place]
    if family_of(cell) == INDEPENDENT:
        elements = cell_of(ask_helper(m, ASK_ELEMENTS, distribution, UNDEFINED))
        values = new(m, ARRAY, 0, elements.count)
        for k in range(elements.count):
            values.items[k] = sample(m, mixed(address, k), elements.items[k], UNDEFINED)
        return word_of(values)
    value = _choose(m, address, distribution, kernel)
    if family_of(cell) == MARGINAL and value >> 48 == CELL:
        # It must be this execution's own object, since `==` is identity.
        marginal = cast(Marginal, cell)
        place = place_of(m, cell_of(marginal.values), lookups_of(m, marginal).index, value)
        return value if place == ABSENT else cell_of(marginal.values).items[place]
    return value


def _choose(m: Machine, address: int, distribution: Word, kernel: Word) -> Word:
    tracer = cast(Tracer, m.tracer)
    place = tracer.place
    tracer.place += 1
    if place < tracer.given:
        if place < cell_of(tracer.old).count:
            choice_of(cell_of(tracer.old).items[place]).mark = tracer.run
        return choice_of(tracer.choices[place]).value
    if place >= tracer.most:
        tracer.is_too_long = True
        return 0
    require(m, place < MOST_CHOICES and not cell_of(distribution).tag & IMPROPER)
    choice = new_choice(m, address, distribution, kernel)
    tracer.choices[place] = word_of(choice)
    if tracer.script != UNDEFINED:
        require(m, place < cell_of(tracer.script).count)
        choice.value = cell_of(tracer.script).items[place]
        choice.score = score(m, distribution, choice.value)
        return choice.value
    earlier = tracer.places[_slot(tracer, address)] - 1
    if earlier < 0 or not _keeps(m, tracer, choice, place, earlier):
        choice.value = draw(m, distribution)
        choice.score = score(m, distribution, choice.value)
    return choice.value


def _keeps(m: Machine, tracer: Tracer, choice: Choice, place: int, earlier: int) -> bool:
    """Whether the old choice at its address has settled this one."""
    old = choice_of(cell_of(tracer.old).items[earlier])
    before, now = cell_of(old.distribution), cell_of(choice.distribution)
    start, stop = tracer.loose_start, tracer.loose_stop
    require(m, old.mark != tracer.run)  # As in `compare_with`.
    old.mark = tracer.run
    if family_of(before) != family_of(now) or start <= place < stop or start <= earlier < stop:
        return False
    choice.value = old.value
    choice.score = old.score if has_same_words(before, now) else score(m, word_of(now), old.value)
    if choice.score == -inf:
        choice.value = draw(m, choice.distribution)
        choice.score = score(m, choice.distribution, choice.value)
        # The way back would keep the new value, if it could, and so never reach the old.
        if score(m, old.distribution, choice.value) != -inf:
            tracer.log_ratio = -inf
    elif choice.score != old.score:
        tracer.log_ratio += choice.score - old.score
    return True
