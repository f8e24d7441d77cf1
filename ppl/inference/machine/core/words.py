"""A value as one word: the bits of a number, or a NaN with a tag and a payload.

Arrays, objects, functions and the machine's own structures are all cells: a header, then words.
"""

from __future__ import annotations

from typing import cast

from ppl.native.subset.primitives import Words, number_of

Word = int

# A word's tag is `word >> 48`. The last three are not values: they stand for one, in code or keys.
CELL, TEXT, CONSTANT, SLOT, VISITED, SERIAL = range(-7, -1)
PAYLOAD = 2**48 - 1

# ABSENT is no value. The holes are where a key leaves one open. The rest are how a call can end.
UNDEFINED, NULL, FALSE, TRUE, ABSENT, NUMBER_HOLE, ITEM_HOLE, SWITCHED, FAILED, PAUSED = range(
    CONSTANT << 48, (CONSTANT << 48) + 10
)

# A text is its place in a list that Python keeps, and which starts with these.
FIRST_TEXTS = ("", "length", "p", "ps", "vs", "model")
EMPTY, LENGTH, P, PS, VS, MODEL = range(TEXT << 48, (TEXT << 48) + len(FIRST_TEXTS))

# The kinds of cell, and what each has as its tag and its items.
ARRAY = 0  # 1 for a column of data; the items.
OBJECT = 1  # Where its Shape is; the values.
CLOSURE = 2  # Where its Code is; the captured values.
TENSOR = 3  # Twice the handle of its dims, plus 1 for a vector; the numbers.
DISTRIBUTION = 4  # See `families.py`; the parameters.
BOX = 5  # The value, or ABSENT.
TABLE = 6  # As in Table.
BUILTIN = 7  # A handle; as in Builtin.
OPAQUE = 8  # Only Python can look into it. Twice a handle, plus 1 for an empty cell of data.
INNER = 9  # A structure of the machine's own.
BUFFER = 10  # The items of some arrays, and ABSENT where one of them may grow.
RAW = 11  # Words that are not values.
MOVED = 12

HEADER = 7  # Words.


class Cell:
    kind: int
    tag: int
    count: int
    serial: int  # Its identity, and its age.
    mark: int  # What the latest visit left.
    hash: int  # Zero until it is needed.
    items: Words  # They follow the header. If not, the cell that has them does.


class Shape(Cell):
    keys: Word
    index: Word


class Table(Cell):
    """That of a memoised function."""

    address: int
    most: Word
    is_random: bool
    is_known_outside: bool  # Whether Python may have results for it.


class Builtin(Cell):
    primitive: int
    manner: int  # The first in which to ask for it.
    constructor: Word  # For one that draws from a family.


class Code:
    start: int  # Zero until Python has written it.
    size: int  # Of a frame.
    parameters: int
    has_rest: bool


def is_number(word: Word) -> bool:
    return not CELL << 48 <= word < 0


def is_whole(word: Word) -> bool:
    """Whether it is a whole number that can be a position or a length."""
    return 0 <= number_of(word) < 2.0**52 and int(number_of(word)) == number_of(word)


def boolean(truth: bool) -> Word:
    return FALSE + truth


def cell_of(word: Word) -> Cell:
    return cast(Cell, word & PAYLOAD)


def word_of(cell: Cell) -> Word:
    return cast(int, cell) | CELL << 48


def is_a(word: Word, kind: int) -> bool:
    return word >> 48 == CELL and cell_of(word).kind == kind


def is_function(word: Word) -> bool:
    return is_a(word, CLOSURE) or is_a(word, BUILTIN)


def mixed(first: int, second: int) -> int:
    """A hash of two words. It is positive, and taken as a word it is a finite number."""
    bits = (first * 0x2545F4914F6CDD1D + (second ^ second >> 32)) * 0x1E3779B97F4A7C15
    return (bits ^ bits >> 29) & (2**62 - 1)
