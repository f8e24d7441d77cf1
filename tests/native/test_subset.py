"""Compiled functions give what the same functions give as Python."""

import ctypes
from itertools import product
from math import ceil, floor, inf, nan

import pytest

from ppl.native.subset import library
from ppl.native.subset.kinds import structure_of
from ppl.native.subset.module import Module
from ppl.native.subset.primitives import shifted, wrapped

SMALL = (1, 2, 3)


def integers(a: int, b: int) -> int:
    mixed = wrapped(a * 0x9E3779B97F4A7C15)
    return a // 3 + a % 5 + abs(b) + (a >> 1 ^ b << 2 & 12 | 1) + shifted(mixed, 60) - 2**3


def comparisons(x: float, y: float) -> int:
    return (x < y <= 2) + 2 * (x != y or not y) + 4 * (x in SMALL) + 8 * (max(x, y) == min(y, x))


def rounding(a: int, b: int) -> float:
    x = a / 4
    return floor(x) + 10 * ceil(x) + 100 * int(x) + x // 1 + (b if a > 0 else x**2)


def _step(a: int, b: int) -> tuple[int, int]:
    return (b, a % b) if b else (a, 0)


def loops(a: int, b: int) -> int:
    total = 0
    for k in range(a, b):
        if k == 1:
            continue
        if k > 4:
            break
        total += k
    a, b = abs(a), abs(b)
    while b:
        a, b = _step(a, b)
    return 100 * total + a


class Counter:
    count: int
    is_odd: bool
    total: float

    def add(self, amount: float) -> None:
        self.count += 1
        self.is_odd = not self.is_odd
        self.total += self.weight() * amount

    def weight(self) -> float:
        return 1


class Doubler(Counter):
    def weight(self) -> float:
        return 2


def records(first: Counter, second: Doubler) -> float:
    add = second.add
    first.add(True)
    add(10)
    return first.total + second.total


def changes_kind(a: int) -> float:
    a /= 2
    return a


@pytest.fixture(scope="module")
def compiled():
    return library.load((integers, comparisons, rounding, loops, records), [__file__], print)


@pytest.mark.parametrize("function", [integers, rounding, loops])
def test_on_integers(compiled, function):
    for pair in product([-7, -6, -1, 0, 1, 6, 9], repeat=2):
        assert compiled[function](*pair) == function(*pair)


def test_on_floats(compiled):
    for pair in product([-inf, -0.0, 0.0, 1.0, 1.5, 2.0, nan], repeat=2):
        assert compiled[comparisons](*pair) == comparisons(*pair)


def test_records_are_shared_with_python_and_methods_follow_their_class(compiled):
    first, second = structure_of(Counter)(total=0.5), structure_of(Doubler)(count=4)
    assert compiled[records](*map(ctypes.addressof, (first, second))) == 21.5
    assert (first.count, first.is_odd, second.count, second.total) == (1, 1, 5, 20.0)


def test_what_is_outside_the_subset_is_refused_at_its_line():
    line = changes_kind.__code__.co_firstlineno + 1
    with pytest.raises(SyntaxError, match=f"test_subset.py:{line}"):
        Module([__file__], "").text([changes_kind])
