"""Reading the members of a value: its fields, its items and its methods."""

from __future__ import annotations

from collections.abc import Sequence
from types import FunctionType
from typing import Any

from ppl.errors import Error, did_you_mean
from ppl.interpreter.builtins import all_names, builtin_of, lookup
from ppl.interpreter.closures import closure_parts
from ppl.interpreter.convert import show, to_string
from ppl.interpreter.values import (
    NULL,
    Array,
    BlurredArray,
    Column,
    Foreign,
    Namespace,
    Procedure,
    Record,
    Value,
    View,
    entries,
    extended,
    hidden,
    is_array,
    is_index,
)
from ppl.numeric.node import Node

_KINDS: dict[type, str] = {
    list: "array",
    View: "array",
    Column: "array",
    BlurredArray: "array",
    str: "string",
    float: "number",
    Node: "number",
    bool: "boolean",
    FunctionType: "function",
}


def kind_of(owner: type) -> str:
    """The prefix of the built-ins that are this type's methods."""
    return owner.kind if issubclass(owner, Foreign) else _KINDS.get(owner, "object")


def get(owner: Value, key: Value) -> Value:
    """`owner[key]`."""
    if type(key) is float:
        if type(owner) is list or type(owner) is str or is_array(owner):
            return owner[int(key)] if 0.0 <= key < len(owner) and key.is_integer() else None
    elif type(key) is not str and is_array(owner) and is_array(key):
        return _gather(owner, key)
    name = key if type(key) is str else to_string(key)
    if type(owner) is dict and name in owner:
        return owner[name]
    value = own_member(owner, name)
    if value is not NotImplemented:
        return value
    method = method_of(type(owner), name)
    if method is not None:
        return bind(method, owner)
    if type(owner) is Record or type(owner) is Namespace:
        raise no_member(owner, name)
    return None


def own_member(owner: Value, name: str) -> Value:
    """The member of that name unless it is a method, else NotImplemented."""
    if isinstance(owner, dict):
        return owner[name] if name in owner else owner.get(hidden(name), NotImplemented)
    if type(owner) is str or is_array(owner):
        if name == "length":
            return float(len(owner))
        return owner[int(name)] if is_index(name) and int(name) < len(owner) else NotImplemented
    if owner is None or owner is NULL:
        raise Error(f"cannot read `{name}` of {to_string(owner)}")
    if prefix := namespace_of(owner):
        return lookup(f"{prefix}.{name}")
    if isinstance(owner, Foreign):
        return owner.member(name)
    if type(owner) is FunctionType and name in ("length", "name"):
        parts = closure_parts(owner)
        if parts is not None:
            return parts[0].name if name == "name" else float(len(parts[0].parameters))
    return NotImplemented


def namespace_of(value: Value) -> str | None:
    """The name under which a namespace or a built-in function keeps its members."""
    holder = value if type(value) is Namespace else builtin_of(value)
    return holder.name if holder else None


_methods: dict[tuple[type, str], Procedure] = {}


def method_of(owner: type, name: str) -> Procedure | None:
    """The built-in that is this method, which takes the receiver as its first argument."""
    method = _methods.get((owner, name))
    if method is None and owner is not type(None) and owner is not type(NULL):
        for kind in (kind_of(owner), "object"):
            found = lookup(f"{kind}#{name}")
            if found is not NotImplemented:
                method = _methods[owner, name] = found
                break
    return method


def bind(method: Procedure, receiver: Value) -> Procedure:
    def bound(execution: Any, address: int, *arguments: Value) -> Value:
        return method(execution, address, receiver, *arguments)

    bound.__dict__["binding"] = method, receiver
    return bound


def callee_of(receiver: Value, name: str) -> tuple[Value, tuple[Value, ...]]:
    """What `receiver.name(...)` calls, and the arguments that go before the written ones."""
    value = own_member(receiver, name)
    if value is not NotImplemented:
        return value, ()
    method = method_of(type(receiver), name)
    if method is None:
        raise no_member(receiver, name)
    return method, (receiver,)


def no_member(owner: Value, name: str) -> Error:
    group = namespace_of(owner)
    if isinstance(owner, dict):
        known = [key for key, _ in entries(owner)]
    else:
        prefix = f"{group}." if group else f"{kind_of(type(owner))}#"
        known = [each.removeprefix(prefix) for each in all_names() if each.startswith(prefix)]
    advice = did_you_mean(name, known)
    if type(owner) is Record:
        fields = f"its fields are {show(known, 200)}"
        return Error(f"the data has no field `{name}`", help=advice or fields)
    return Error(f"{f'`{group}`' if group else show(owner)} has no member `{name}`", help=advice)


def _gather(array: Array, indices: Array) -> Array:
    for index in indices:
        if not (type(index) is float and index.is_integer() and 0 <= index < len(array)):
            to_string(index)  # An empty cell has an error of its own.
            raise Error(f"{show(index)} is not an index into an array of length {len(array)}")
    return [array[int(index)] for index in indices]


def has(owner: Value, key: Value) -> bool:
    """`key in owner`."""
    if type(owner) in (float, Node, str, bool) or owner is None or owner is NULL:
        raise Error("`in` looks in an object or an array", label=f"this has {show(owner)}")
    return own_member(owner, to_string(key)) is not NotImplemented


def own_entries(value: Value) -> list[tuple[str, Value]]:
    """What a spread copies from any value into an object."""
    if isinstance(value, dict):
        return entries(value)
    if type(value) is str or is_array(value):
        return [(str(index), item) for index, item in enumerate(value)]
    return []


def concatenated(first: Array, others: Sequence[Array]) -> Array:
    return extended(first, [item for other in others for item in other])
