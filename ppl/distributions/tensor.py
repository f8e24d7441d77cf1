"""Vectors, matrices and tensors, for which a plain array can always stand in."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ppl.interpreter.convert import to_string
from ppl.interpreter.values import Foreign, Value, is_array, is_index
from ppl.numeric.node import Node


class Tensor(Foreign):
    """`data` holds the numbers in row-major order. A vector of `n` has the dims `(n, 1)`."""

    __slots__ = ("data", "dims")
    kind = "tensor"

    def __init__(self, dims: Sequence[int], data: list[Any]) -> None:
        self.dims = tuple(dims)
        self.data = data

    def member(self, name: str) -> Value:
        if name == "dims":
            return [float(size) for size in self.dims]
        if name == "length":
            return float(len(self.data))
        if name == "rank":
            return float(len(self.dims))
        if name == "data":
            return list(self.data)
        if is_index(name):
            return self.item(int(name))
        return NotImplemented

    def item(self, index: int) -> Value:
        """A vector's number or a matrix's row, as an array would give it."""
        length, *inner = squeezed(self.dims)
        if index >= length:
            return None
        stride = len(self.data) // length
        return nested(inner, self.data[index * stride : (index + 1) * stride])

    def parts(self) -> Sequence[Value]:
        return (self.member("dims"), self.data)

    def with_parts(self, parts: Sequence[Value]) -> Value:
        return Tensor(self.dims, list(parts[1]))

    def to_json(self) -> Value:
        data = {str(index): number for index, number in enumerate(self.data)}
        return {"dims": self.member("dims"), "length": self.member("length"), "data": data}

    def to_text(self) -> str:
        return to_string(self.data)


def is_number(value: Value) -> bool:
    """Whether this is a float, a node, or a NumPy array with a number for each particle."""
    return type(value) is float or type(value) is Node or hasattr(value, "dtype")


def as_tensor(value: Value) -> Tensor | None:
    """A tensor, or a rectangular array of numbers as one. None for anything else."""
    if type(value) is Tensor:
        return value
    if not is_array(value):
        return None
    dims, data = [len(value)], list(value)
    while data and is_array(data[0]):
        if not all(is_array(row) and len(row) == len(data[0]) for row in data):
            return None
        dims.append(len(data[0]))
        data = [item for row in data for item in row]
    if not all(map(is_number, data)):
        return None
    return Tensor(dims if len(dims) > 1 else (dims[0], 1), data)


def squeezed(dims: Sequence[int]) -> tuple[int, ...]:
    """The dims of the plain array that stands for such a tensor: a vector is flat."""
    return (dims[0],) if len(dims) == 2 and dims[1] == 1 else tuple(dims)


def nested(dims: Sequence[int], data: Sequence[Any]) -> Value:
    """Row-major numbers as arrays within arrays. With no dims, the one number."""
    if len(dims) < 2:
        return list(data) if dims else data[0]
    stride = len(data) // max(dims[0], 1)
    return [nested(dims[1:], data[i * stride : (i + 1) * stride]) for i in range(dims[0])]
