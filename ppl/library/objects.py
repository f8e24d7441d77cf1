"""`Object`, the methods that every value has, and the helpers for tables of data."""

from __future__ import annotations

from itertools import chain
from math import copysign
from typing import Any

from ppl.errors import Error
from ppl.interpreter import members
from ppl.interpreter.builtins import builtin
from ppl.interpreter.convert import to_string
from ppl.interpreter.members import own_entries
from ppl.interpreter.values import NULL, Record, Value, entries, hidden, is_array, is_index
from ppl.library.arguments import array, array_length, changing, expected, fields, is_nil
from ppl.library.arrays import identity_key


def set_member(execution: Any, owner: Value, key: Value, value: Value) -> None:
    """`owner[key] = value`."""
    name = to_string(key)
    if is_array(owner) and is_index(name):
        cells = changing(execution, owner)
        cells.extend([None] * (array_length(int(name) + 1) - len(cells)))
        cells[int(name)] = value
    else:
        fields(owner)
        execution.effect("mutation")
        owner[hidden(name) if hidden(name) in owner else name] = value


def _present(value: Value) -> Value:
    if is_nil(value):
        raise expected("an object", value)
    return value


builtin("Object")(lambda value: {} if is_nil(value) else value)
builtin("Object.freeze", "object#valueOf", staging="structural")(lambda value: value)
builtin("object#toString")(to_string)


@builtin("_.keys", "_.keysIn", staging="structural")
def keys(value: Value) -> list[str]:
    return [key for key, _ in own_entries(value)]


@builtin("_.values", "_.valuesIn", staging="structural")
def values(value: Value) -> list[Value]:
    return list(value) if is_array(value) else [item for _, item in own_entries(value)]


@builtin("_.toPairs", "_.toPairsIn", "_.entries", "_.entriesIn", staging="structural")
def _pairs(value: Value) -> list[Value]:
    return [list(pair) for pair in own_entries(value)]


builtin("Object.keys", staging="structural")(lambda value: keys(_present(value)))
builtin("Object.values", staging="structural")(lambda value: values(_present(value)))
builtin("Object.entries", staging="structural")(lambda value: _pairs(_present(value)))


@builtin("Object.getOwnPropertyNames")
def _all_keys(value: Value) -> list[str]:
    if isinstance(value, dict):
        return keys(value) + [key[0] for key in value if type(key) is tuple]
    return keys(_present(value)) + ["length"] * (is_array(value) or type(value) is str)


@builtin("Object.fromEntries", "_.fromPairs", staging="structural")
def _from_pairs(pairs: Value) -> dict[str, Value]:
    pairs = map(array, values(pairs))
    return {to_string(members.get(pair, 0.0)): members.get(pair, 1.0) for pair in pairs}


@builtin("_.zipObject", staging="structural")
def _zip_object(names: Value, items: Value) -> dict[str, Value]:
    names, items = values(names), values(items)
    items += [None] * (len(names) - len(items))
    return dict(zip(map(to_string, names), items, strict=False))


@builtin("extend", staging="structural")
def _extend(*objects: Value) -> dict[str, Value]:
    """A new object with the fields of all these. Later ones win."""
    if len(objects) == 2 and type(objects[0]) is type(objects[1]) is dict:
        merged: dict[str, Value] = objects[0] | objects[1]
        if tuple not in map(type, merged):
            return merged
    pairs = [each.items() if type(each) is dict else own_entries(each) for each in objects]
    return {key: value for key, value in chain(*pairs) if type(key) is str}


@builtin("Object.assign", "_.assign", "_.assignIn", "_.extend", effectful=True)
def _assign(execution: Any, address: int, target: Value, *sources: Value) -> Value:
    target = {} if is_nil(target) else target
    for key, value in _extend(*sources).items():
        set_member(execution, target, key, value)
    return target


@builtin("Object.defineProperty", effectful=True)
def _define(execution: Any, address: int, owner: Value, key: Value, descriptor: Value) -> Value:
    if "get" in fields(descriptor) or "set" in descriptor:
        raise Error("getters and setters are not supported")
    name = to_string(key)
    if is_array(owner):
        set_member(execution, owner, key, descriptor.get("value", members.get(owner, key)))
        return owner
    listed = descriptor.get("enumerable", name in fields(owner))
    execution.effect("mutation")
    old = owner.pop(hidden(name) if listed else name, owner.get(name, owner.get(hidden(name))))
    owner[name if listed else hidden(name)] = descriptor.get("value", old)
    return owner


@builtin("Object.create")
def _create(prototype: Value) -> dict[str, Value]:
    if prototype is not NULL:
        raise Error("objects have no prototypes", help="copy the fields with `{...object}`")
    return {}


@builtin("Object.is")
def _is(a: Value, b: Value) -> bool:
    if type(a) is float and type(b) is float and a == b:
        return copysign(1, a) == copysign(1, b)
    return identity_key(a) == identity_key(b)


@builtin("object#hasOwnProperty", "Object.hasOwn")
def has_own(owner: Value, key: Value) -> bool:
    return members.own_member(owner, to_string(key)) is not NotImplemented


@builtin("rows", staging="structural")
def _rows(table: Value) -> Value:
    """An object of columns, such as a CSV file's `data`, as an array of objects."""
    if is_array(table):
        return table
    columns = dict(entries(fields(table)))
    lengths = {len(array(column)) for column in columns.values()}
    if len(lengths) > 1:
        raise Error(f"the columns have different lengths, {min(lengths)} and {max(lengths)}")
    return [Record(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
