"""Distinct values with their weights, and the marginals that they make."""

from __future__ import annotations

from math import exp, inf, log, log1p
from typing import cast

from ppl.inference.machine.core.arrays import appended, as_number, with_room
from ppl.inference.machine.core.families import CLASS, MARGINAL
from ppl.inference.machine.core.heap import is_old, new, pair, trade_spaces
from ppl.inference.machine.core.outcomes import SHORT, hash_of, index_of, place_of, put
from ppl.inference.machine.core.state import Machine
from ppl.inference.machine.core.words import (
    ABSENT,
    ARRAY,
    DISTRIBUTION,
    INNER,
    RAW,
    UNDEFINED,
    Cell,
    Word,
    cell_of,
    is_number,
    is_whole,
    word_of,
)
from ppl.native.subset.primitives import Reals, Words, bits_of, number_of, own_fields


class Tally(Cell):
    values: Word
    log_weights: Word
    index: Word


class Marginal(Cell):
    values: Word  # In order of discovery.
    log_probs: Word
    log_evidence: Word
    # How it was found, for Python's sake.
    method: Word
    draws: Word
    is_exact: Word
    cut_at: Word  # The executions after which it stopped, or UNDEFINED.
    lookups: Word  # UNDEFINED until they are needed.


class Lookups(Cell):
    outcomes: Word
    index: Word
    cumulative: Word


def numbers_in(array: Word) -> Reals:
    return cast(Reals, cell_of(array).items)


def new_tally(m: Machine) -> Tally:
    tally = cast(Tally, new(m, INNER, 0, own_fields(Tally)))
    tally.values, tally.log_weights = word_of(with_room(m, 4)), word_of(with_room(m, 4))
    tally.index = UNDEFINED
    return tally


def count_in(m: Machine, tally: Tally, value: Word, log_weight: float) -> None:
    hash_of(m, value)  # It declines a value that the machine cannot compare.
    place = place_of(m, cell_of(tally.values), tally.index, value)
    if place != ABSENT:
        old = numbers_in(tally.log_weights)[place]
        gap = abs(log_weight - old)
        if log_weight > -inf:
            numbers_in(tally.log_weights)[place] = max(old, log_weight) + log1p(exp(-gap))
        return
    place = cell_of(tally.values).count
    tally.values = appended(m, tally.values, value)
    tally.log_weights = appended(m, tally.log_weights, bits_of(log_weight))
    if place == SHORT:
        tally.index = index_of(m, cell_of(tally.values))
    elif place > SHORT:
        tally.index = put(m, tally.index, 0, value, place, 0)


def marginal_of(m: Machine, tally: Tally) -> Marginal:
    """It takes over the tally's arrays. The caller says how it was found."""
    weights, count = numbers_in(tally.log_weights), cell_of(tally.values).count
    top, total = -inf, 0.0
    for k in range(count):
        top = max(top, weights[k])
    for k in range(count):
        total += exp(weights[k] - top)
    total = log(total)
    for k in range(count):
        weights[k] = weights[k] - top - total
    marginal = cast(Marginal, new(m, DISTRIBUTION, MARGINAL * CLASS, own_fields(Marginal)))
    marginal.values, marginal.log_probs = tally.values, tally.log_weights
    marginal.log_evidence, marginal.lookups = bits_of(top + total), UNDEFINED
    return marginal


def lookups_of(m: Machine, marginal: Marginal) -> Lookups:
    if marginal.lookups == UNDEFINED:
        if is_old(m, marginal):
            trade_spaces(m)
        values, log_probs = cell_of(marginal.values), numbers_in(marginal.log_probs)
        lookups, total = cast(Lookups, new(m, INNER, 0, own_fields(Lookups))), 0.0
        lookups.outcomes = listing(m, values, log_probs, False)
        lookups.index = index_of(m, values)
        lookups.cumulative = word_of(new(m, ARRAY, 0, values.count))
        for k in range(values.count):
            numbers_in(lookups.cumulative)[k] = total = total + exp(log_probs[k])
        marginal.lookups = word_of(lookups)
        if is_old(m, marginal):
            trade_spaces(m)
    return cast(Lookups, cell_of(marginal.lookups))


def listing(m: Machine, values: Cell, scores: Reals, keeps_impossible: bool) -> Word:
    """A pair of arrays, the values and their scores, in WebPPL's order: indices come first."""
    places, count = new(m, RAW, 0, values.count).items, 0
    for k in range(values.count):
        if keeps_impossible or scores[k] > -inf:
            places[count], count = k, count + 1
    _sort(values.items, places, new(m, RAW, 0, count).items, 0, count)
    listed, listed_scores = new(m, ARRAY, 0, count), new(m, ARRAY, 0, count)
    for k in range(count):
        listed.items[k] = values.items[places[k]]
        listed_scores.items[k] = bits_of(scores[places[k]])
    return pair(m, word_of(listed), word_of(listed_scores))


def _rank(value: Word) -> float:
    return number_of(value) if is_whole(value) and number_of(value) < 2**32 - 1 else inf


def _sort(values: Words, places: Words, spare: Words, start: int, stop: int) -> None:
    """A merge sort of some places, by the ranks of their values."""
    if stop - start < 2:
        return
    middle = (start + stop) >> 1
    _sort(values, places, spare, start, middle)
    _sort(values, places, spare, middle, stop)
    left, right = start, middle
    for k in range(start, stop):
        if left == middle or (
            right < stop and _rank(values[places[right]]) < _rank(values[places[left]])
        ):
            spare[k], right = places[right], right + 1
        else:
            spare[k], left = places[left], left + 1
    for k in range(start, stop):
        places[k] = spare[k]


def average(values: Cell, scores: Reals) -> Word:
    """ABSENT unless they are numbers or booleans."""
    mean = 0.0
    for k in range(values.count):
        value = as_number(values.items[k])
        if not is_number(value):
            return ABSENT
        if exp(scores[k]):
            mean += exp(scores[k]) * number_of(value)
    return bits_of(mean)
