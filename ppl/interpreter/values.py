"""The values of the language, as Python objects.

number      float, never int           array       list or View: test with `is_array`
boolean     bool                       object      dict: list its keys with `own_keys`
string      str                        function    called as `f(execution, address, *args)`
undefined   None                       the rest    a subclass of Foreign
null        NULL
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from types import FunctionType
from typing import Any, TypeGuard

from ppl import limits
from ppl.errors import Error
from ppl.syntax.core import NULL as NULL
from ppl.syntax.core import Null as Null

Value = Any
Procedure = Callable[..., Value]

# Below this length, copying an array is quicker than sharing it.
SHARED_FROM = 128


class View(Sequence[Value]):
    """An array that shares `buffer[start:stop]` with others, which only ever append to it.

    So building an array by `concat`, or taking it apart by `slice(1)`, takes linear time.
    """

    __slots__ = ("buffer", "owned", "start", "stop")

    def __init__(self, buffer: list[Value], start: int, stop: int) -> None:
        self.buffer = buffer
        self.start = start
        self.stop = stop
        self.owned = False  # Once mutated, it has the buffer to itself, whatever its length.

    def __len__(self) -> int:
        return len(self.buffer) if self.owned else self.stop - self.start

    def __getitem__(self, index: Any) -> Any:
        places = range(self.start, self.start + len(self))[index]
        if type(places) is int:
            return self.buffer[places]
        return [self.buffer[place] for place in places]

    def __iter__(self) -> Iterator[Value]:
        if self.start:
            return map(self.buffer.__getitem__, range(self.start, self.stop))
        return islice(self.buffer, len(self))


class Column(list[Value]):
    """A column of data. Comparing it with a scalar compares each cell."""

    __slots__ = ()


class Record(dict[Any, Value]):
    """An object of data, on which a field that does not exist is an error."""

    __slots__ = ()


class Blurred:
    """An array or object that stands for several while a model is staged.

    Until `staging.is_over`, whether it is identical to another has no one answer.
    """

    staging: Any


class BlurredArray(Blurred, list[Value]):
    pass


class BlurredObject(Blurred, dict[Any, Value]):
    pass


Array = list[Value] | View
ARRAYS = (list, View)


def is_array(value: Value) -> TypeGuard[Array]:
    return isinstance(value, list) or type(value) is View


def is_function(value: Value) -> bool:
    return type(value) is FunctionType


def as_list(array: Array) -> list[Value]:
    """The items, for reading only."""
    return list(array) if type(array) is View else array  # type: ignore[return-value]


def writable(array: Array) -> list[Value]:
    """The list to change in order to mutate the array."""
    if isinstance(array, list):
        return array
    if not array.owned:
        array.buffer, array.start, array.owned = list(array), 0, True
    return array.buffer


def extended(array: Array, items: Sequence[Value]) -> Array:
    """A new array of the old items and then these."""
    length = len(array) + len(items)
    if length < SHARED_FROM:
        return [*array, *items]
    limits.ARRAY.check(length, "this array")
    if type(array) is View and not array.owned and array.stop == len(array.buffer):
        array.buffer.extend(items)
        return View(array.buffer, array.start, len(array.buffer))
    return View([*array, *items], 0, length)


def sliced(array: Array, start: int, stop: int) -> Array:
    """A new array of the items from `start` up to `stop`, both already within bounds."""
    if stop - start < SHARED_FROM:
        return array[start:stop]
    if type(array) is View and not array.owned:
        return View(array.buffer, array.start + start, array.start + stop)
    return View(array[start:stop], 0, stop - start)


def hidden(key: str) -> tuple[str]:
    """The dict key of a property that `Object.defineProperty` made and no listing shows."""
    return (key,)


def own_keys(fields: dict[Any, Value]) -> list[str]:
    """An object's keys in JavaScript's order: whole numbers ascending, then as inserted."""
    keys = [key for key in fields if type(key) is str]
    numbered = [key for key in keys if key.isdecimal() and is_index(key)]
    if not numbered:
        return keys
    return sorted(numbered, key=int) + [key for key in keys if not is_index(key)]


def entries(fields: dict[Any, Value]) -> list[tuple[str, Value]]:
    return [(key, fields[key]) for key in own_keys(fields)]


def is_index(key: str) -> bool:
    """Whether JavaScript counts this key as an array index."""
    return key.isdecimal() and len(key) <= 10 and str(int(key)) == key and int(key) < 2**32 - 1


class Foreign:
    """An immutable value that is no JavaScript array or object, such as a distribution.

    Its methods are the built-ins named `KIND.method`.
    """

    __slots__ = ()
    kind = "object"

    def member(self, name: str) -> Value:
        """The property of that name, or NotImplemented to look for a method."""
        return NotImplemented

    def parts(self) -> Sequence[Value]:
        """The values that this one is made of. With its type, they are its identity."""
        return ()

    def with_parts(self, parts: Sequence[Value]) -> Value:
        """The same kind of thing, made of other parts."""
        return self

    def to_json(self) -> Value:
        """The plain value that `JSON.stringify` writes."""
        return {}

    def to_text(self) -> str:
        return f"[{self.kind}]"


class Missing(Foreign):
    """An empty cell of a data file. Only `observe` and `isMissing` accept it."""

    __slots__ = ("column", "file", "row")
    kind = "empty cell"

    def __init__(self, file: str, row: int, column: str) -> None:
        self.file = file
        self.row = row
        self.column = column

    def error(self) -> Error:
        return Error(
            f"the cell in row {self.row}, column `{self.column}` of {self.file} is empty",
            help="test for a missing value with `isMissing(x)`, or fill in the cell",
        )

    def member(self, name: str) -> Value:
        raise self.error()

    def parts(self) -> Sequence[Value]:
        raise self.error()

    def to_json(self) -> Value:
        return NULL

    def to_text(self) -> str:
        raise self.error()


MISSING_TYPES = frozenset([type(None), Null, Missing])


def has_gaps(value: Value) -> bool:
    """Whether this is an array with a missing item, at any depth."""
    if not is_array(value):
        return False
    kinds = set(map(type, value))
    is_nested = any(issubclass(kind, ARRAYS) for kind in kinds)
    return not MISSING_TYPES.isdisjoint(kinds) or (is_nested and any(map(has_gaps, value)))


class Namespace(Foreign):
    """A group of built-ins, such as `Math`."""

    __slots__ = ("name",)
    kind = "namespace"

    def __init__(self, name: str) -> None:
        self.name = name

    def parts(self) -> Sequence[Value]:
        return (self.name,)
