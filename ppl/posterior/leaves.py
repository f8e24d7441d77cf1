"""The scalars inside a result, and their names: `value`, `bias`, `[0]`, `skills.ann`."""

from __future__ import annotations

from collections.abc import Container, Sequence
from itertools import chain

from ppl import limits
from ppl.errors import Error
from ppl.interpreter.values import Foreign, Value, entries, is_array, own_keys

WHOLE = "value"  # The name of a result that is itself a scalar.
_LONGEST_NAME = 50_000
_SCALARS = {float, bool, str, type(None)}


def leaves(value: Value, path: str = "") -> list[tuple[str, Value]]:
    """Whatever is not an array, object or tensor inside the value, in order, with its name."""
    found: list[tuple[str, Value]] = []
    pending = [(path, value)]
    while pending:
        path, item = pending.pop()
        _check_depth(path)
        inside = children(path, item)
        if inside is None:
            found.append((path or WHOLE, item))
        else:
            pending += reversed(inside)
    return found


def children(path: str, value: Value) -> list[tuple[str, Value]] | None:
    """The named parts of the value at `path`; None for a leaf."""
    if isinstance(value, Foreign) and value.kind == "tensor":
        value = nested(value)
    if is_array(value):
        return [(f"{path}[{index}]", item) for index, item in enumerate(value)]
    if isinstance(value, dict):
        return [(field_name(path, key, value), item) for key, item in entries(value)]
    return None


def _check_depth(path: str) -> None:
    if len(path) > _LONGEST_NAME:
        raise Error("the result contains itself, or is nested too deeply to name its parts")


def field_name(path: str, key: str, siblings: Container[str]) -> str:
    """A key that reads as a path into a sibling is quoted, so that names stay distinct."""
    is_plain = "." not in key and "[" not in key
    stems = [] if is_plain else [key[:at] for at, letter in enumerate(key) if letter in ".["]
    if not key or any(stem in siblings for stem in stems):
        return f"{path}[{key!r}]"
    return f"{path}.{key}" if path else key


def nested(tensor: Value) -> Sequence[Value]:
    """A tensor as arrays of arrays. A vector, which is one column, is a flat array."""
    dims = tensor.dims[:1] if tensor.dims[1:] == (1,) else tensor.dims
    items: list[Value] = list(tensor.data)
    for size in reversed(dims[1:]):
        items = [items[start : start + size] for start in range(0, len(items), size or 1)]
    return items


def leaf_columns(values: Sequence[Value]) -> dict[str, Sequence[Value]]:
    """Each leaf's value in every result; undefined where a result lacks that leaf."""
    columns: dict[str, Sequence[Value]] = {}
    pending = [("", values)]
    while pending:
        path, cells = pending.pop()
        _check_depth(path)
        kinds = set(map(type, cells))
        if kinds <= _SCALARS:
            columns[path or WHOLE] = cells
        elif kinds == {list} and len(set(map(len, cells))) == 1:
            inside = enumerate(zip(*cells, strict=True))
            pending += reversed([(f"{path}[{index}]", items) for index, items in inside])
        elif kinds == {dict}:
            keys = dict.fromkeys(chain.from_iterable(cells))
            pending += [
                (field_name(path, key, keys), [cell.get(key) for cell in cells])
                for key in reversed(own_keys(keys))
            ]
        else:
            columns |= _ragged_columns(path, cells)
    return columns


def _ragged_columns(path: str, cells: Sequence[Value]) -> dict[str, Sequence[Value]]:
    columns: dict[str, list[Value]] = {}
    for row, cell in enumerate(cells):
        for name, leaf in leaves(cell, path):
            if name not in columns:
                limits.TABLE.check((len(columns) + 1) * len(cells), "the table of these results")
                columns[name] = [None] * len(cells)
            columns[name][row] = leaf
    return dict(columns)
