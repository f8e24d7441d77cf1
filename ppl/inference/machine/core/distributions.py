"""Making, drawing from, scoring and listing distributions."""

from __future__ import annotations

from math import inf, log, log1p
from typing import cast

from ppl.inference.machine.core.arrays import naturals
from ppl.inference.machine.core.asking import ask_helper
from ppl.inference.machine.core.families import (
    BERNOULLI,
    CATEGORICAL,
    CLASS,
    DELTA,
    DISCRETE,
    MARGINAL,
    RANDOM_INTEGER,
    SCALAR,
    UNIFORM_DRAW,
    family_of,
    is_listed,
)
from ppl.inference.machine.core.heap import holding, new, pair, view
from ppl.inference.machine.core.outcomes import field, hash_of, is_same, place_of
from ppl.inference.machine.core.state import (
    ASK_DRAW,
    ASK_EXACT_OUTCOMES,
    ASK_LIKELIHOOD,
    ASK_OUTCOMES,
    ASK_SCORE,
    Machine,
)
from ppl.inference.machine.core.tallies import (
    Marginal,
    count_in,
    listing,
    lookups_of,
    new_tally,
    numbers_in,
)
from ppl.inference.machine.core.words import (
    ABSENT,
    ARRAY,
    DISTRIBUTION,
    FALSE,
    OBJECT,
    PS,
    TENSOR,
    TRUE,
    UNDEFINED,
    VS,
    Cell,
    P,
    Word,
    boolean,
    cell_of,
    is_a,
    is_whole,
    word_of,
)
from ppl.inference.mcmc.metropolis import BOOLEAN, WHOLE
from ppl.native.subset.primitives import bits_of, number_of


def of_one(m: Machine, family: int, parameter: Word) -> Word:
    traits = SCALAR | (BOOLEAN if family == BERNOULLI else WHOLE) if family <= DISCRETE else 0
    distribution = new(m, DISTRIBUTION, family * CLASS | traits, 1)
    distribution.items[0] = parameter
    return word_of(distribution)


def construct(m: Machine, family: int, first: Word, second: Word) -> Word:
    """One of the machine's own families, or ABSENT if the parameters are not plainly valid."""
    if is_a(first, OBJECT) and family != RANDOM_INTEGER:
        fields = cell_of(first)
        first, second = field(m, fields, P if family == BERNOULLI else PS), field(m, fields, VS)
        if fields.count != (first != ABSENT) + (second != ABSENT):
            return ABSENT
        first, second = _or_undefined(first), _or_undefined(second)
    if family == CATEGORICAL:
        weights = UNDEFINED if first == UNDEFINED else _weights(m, first)
        if weights == ABSENT or not is_a(second, ARRAY) or not cell_of(second).count:
            return ABSENT
        if weights != UNDEFINED and cell_of(weights).count != cell_of(second).count:
            return ABSENT
        return holding(m, DISTRIBUTION, family * CLASS, cell_of(pair(m, weights, second)).items, 2)
    if family == DISCRETE:
        first = _weights(m, first)
    elif (family == BERNOULLI and not 0 <= number_of(first) <= 1) or (
        family == RANDOM_INTEGER and not (is_whole(first) and number_of(first) >= 1)
    ):
        return ABSENT
    return of_one(m, family, first) if first != ABSENT and second == UNDEFINED else ABSENT


def _or_undefined(word: Word) -> Word:
    return UNDEFINED if word == ABSENT else word


def _weights(m: Machine, given: Word) -> Word:
    cell = cell_of(given)
    if not (is_a(given, ARRAY) or (is_a(given, TENSOR) and cell.tag & 1)):
        return ABSENT
    for k in range(cell.count):
        if not numbers_in(given)[k] >= 0:
            return ABSENT
    return view(m, cell, 0, cell.count) if 0 < _total(given) < inf else ABSENT


def _total(weights: Word) -> float:
    total = 0.0
    for k in range(cell_of(weights).count):
        total += numbers_in(weights)[k]
    return total


def choices_in(m: Machine, listed: Cell) -> Cell:
    if family_of(listed) == DELTA:
        return cell_of(view(m, listed, 0, 1))
    return cell_of(listed.items[listed.count - 1])


def positions(m: Machine, listed: Cell) -> Word:
    """The same choice, as a distribution over places in `choices_in`."""
    if family_of(listed) == CATEGORICAL and listed.items[0] != UNDEFINED:
        return of_one(m, DISCRETE, listed.items[0])
    return of_one(m, RANDOM_INTEGER, bits_of(choices_in(m, listed).count))


def draw(m: Machine, distribution: Word) -> Word:
    cell = cell_of(distribution)
    family = family_of(cell)
    if family == BERNOULLI:
        return boolean(m.random.uniform() < number_of(cell.items[0]))
    if family == RANDOM_INTEGER:
        return bits_of(m.random.integer(number_of(cell.items[0])))
    if family == DISCRETE:
        return bits_of(_categorical(m, cell.items[0]))
    if is_listed(cell):
        return choices_in(m, cell).items[int(number_of(draw(m, positions(m, cell))))]
    if family != MARGINAL:
        return ask_helper(m, ASK_DRAW, distribution, UNDEFINED)
    marginal = cast(Marginal, cell)
    ends, values = numbers_in(lookups_of(m, marginal).cumulative), cell_of(marginal.values)
    low, high = 0, values.count - 1
    point = m.random.uniform() * ends[high]
    while low < high:
        middle = (low + high) >> 1
        low, high = (low, middle) if point < ends[middle] else (middle + 1, high)
    return values.items[low]


def _categorical(m: Machine, weights: Word) -> int:
    while True:  # Rounding may leave a sliver past the end.
        left = m.random.uniform() * _total(weights)
        for k in range(cell_of(weights).count):
            left -= numbers_in(weights)[k]
            if left < 0:
                return k


def score(m: Machine, distribution: Word, value: Word) -> float:
    quick = _quick_score(m, cell_of(distribution), value)
    return number_of(ask_helper(m, ASK_SCORE, distribution, value) if quick == ABSENT else quick)


def log_likelihood(m: Machine, distribution: Word, value: Word) -> float:
    quick = ABSENT if is_a(value, ARRAY) else _quick_score(m, cell_of(distribution), value)
    if quick == ABSENT:
        return number_of(ask_helper(m, ASK_LIKELIHOOD, distribution, value))
    return number_of(quick)


def _quick_score(m: Machine, cell: Cell, value: Word) -> Word:
    family, first = family_of(cell), cell.items[0]
    if family == BERNOULLI and value in (TRUE, FALSE):
        p = number_of(first)
        return bits_of(log(p) if value == TRUE else log(1 - p) if p > 1e-3 else log1p(-p))
    if family == RANDOM_INTEGER and is_whole(value):
        return bits_of(0 - log(number_of(first)) if number_of(value) < number_of(first) else -inf)
    if family == DISCRETE and is_whole(value):
        place = int(number_of(value))
        weight = numbers_in(first)[place] if place < cell_of(first).count else 0.0
        return bits_of(log(weight / _total(first)))
    if not CATEGORICAL <= family <= MARGINAL:
        return ABSENT
    hash_of(m, value)  # It declines a value that the machine cannot compare.
    if family == MARGINAL:
        marginal = cast(Marginal, cell)
        place = place_of(m, cell_of(first), lookups_of(m, marginal).index, value)
        return bits_of(-inf) if place == ABSENT else cell_of(marginal.log_probs).items[place]
    values, weight = choices_in(m, cell), 0.0
    is_even = family != CATEGORICAL or first == UNDEFINED
    for k in range(values.count):
        if is_same(m, values.items[k], value):
            weight += 1.0 if is_even else numbers_in(first)[k]
    return bits_of(log(weight / (values.count if is_even else _total(first))))


def outcomes_of(m: Machine, distribution: Word, has_ties: bool) -> Cell:
    """Its items are two arrays: the values, and their scores. Ties need Python's last digits."""
    cell = cell_of(distribution)
    family = family_of(cell)
    if family == MARGINAL:
        return cell_of(lookups_of(m, cast(Marginal, cell)).outcomes)
    if family > MARGINAL:
        helper = ASK_EXACT_OUTCOMES if has_ties else ASK_OUTCOMES
        return cell_of(ask_helper(m, helper, distribution, UNDEFINED))
    if family == BERNOULLI:
        values = cell_of(holding(m, ARRAY, 0, cell_of(pair(m, TRUE, FALSE)).items, 2))
    elif family == RANDOM_INTEGER:
        values = cell_of(naturals(m, int(number_of(cell.items[0]))))
    elif family == DISCRETE:
        values = cell_of(naturals(m, cell_of(cell.items[0]).count))
    else:
        values = choices_in(m, cell)
    scores, weights = word_of(new(m, ARRAY, 0, values.count)), cell.items[0]
    is_weighted = family in (DISCRETE, CATEGORICAL) and weights != UNDEFINED
    total = _total(weights) if is_weighted else 0.0
    for k in range(values.count):
        if family == BERNOULLI:
            numbers_in(scores)[k] = score(m, distribution, values.items[k])
        else:
            share = log(numbers_in(weights)[k] / total) if is_weighted else 0 - log(values.count)
            numbers_in(scores)[k] = share
    if family in (BERNOULLI, RANDOM_INTEGER, DISCRETE, UNIFORM_DRAW):
        return cell_of(pair(m, word_of(values), scores))
    tally = new_tally(m)
    for k in range(values.count):
        count_in(m, tally, values.items[k], numbers_in(scores)[k])
    return cell_of(listing(m, cell_of(tally.values), numbers_in(tally.log_weights), True))
