"""What compiled code can do beyond arithmetic. Those with a body run as Python too."""

from __future__ import annotations

import ctypes
from typing import Any, NoReturn, Protocol, TypeVar

T = TypeVar("T")


class Words(Protocol):
    """A bare pointer to integers. `typing.cast` turns it into an address or a record, and back."""

    def __getitem__(self, index: int, /) -> int: ...

    def __setitem__(self, index: int, value: int, /) -> None: ...


class Reals(Protocol):
    """A bare pointer to floats."""

    def __getitem__(self, index: int, /) -> float: ...

    def __setitem__(self, index: int, value: float, /) -> None: ...


def rest(array: T, start: int) -> T:
    """The same array, from that item on."""
    numbers: Any = array
    return numbers.reshape(-1)[start:]  # type: ignore[no-any-return]


def own_fields(record: type) -> int:
    """How many the class adds to those of its bases."""
    return len(record.__annotations__)


def wrapped(number: int) -> int:
    """The number cut to 64 bits, as compiled arithmetic always does."""
    return (number + 2**63) % 2**64 - 2**63


def shifted(number: int, places: int) -> int:
    """`number >> places`, with the 64 bits taken as unsigned."""
    return number % 2**64 >> places


def bits_of(number: float) -> int:
    return ctypes.c_int64.from_buffer(ctypes.c_double(number)).value


def number_of(bits: int) -> float:
    return ctypes.c_double.from_buffer(ctypes.c_int64(bits)).value


def call(address: int, *arguments: Any) -> float:
    """The C function there, which takes floats, addresses and arrays, and gives a float."""
    given = [each.ctypes.data if hasattr(each, "ctypes") else each for each in arguments]
    kinds = [ctypes.c_double if type(each) is float else ctypes.c_void_p for each in given]
    return float(ctypes.CFUNCTYPE(ctypes.c_double, *kinds)(address)(*given))


def set_jump(buffer: Words) -> bool:
    """False at first; then true, once more, after `long_jump`. It needs 64 words."""
    raise NotImplementedError("this has a meaning only in compiled code")


def long_jump(buffer: Words) -> NoReturn:
    raise NotImplementedError("this has a meaning only in compiled code")
