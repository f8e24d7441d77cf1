"""lodash's functions of objects, most of which reach inside by a path such as `'a[0].b'`."""

from __future__ import annotations

import re
from itertools import pairwise
from typing import Any

from ppl.interpreter import members
from ppl.interpreter.builtins import builtin
from ppl.interpreter.convert import to_string
from ppl.interpreter.members import own_entries
from ppl.interpreter.values import Value, hidden, is_array, is_index
from ppl.library.arguments import is_nil, known
from ppl.library.arrays import flattened
from ppl.library.lodash.language import clone_deep
from ppl.library.objects import set_member

_STEP = r"""\[(?:"([^"]*)"|'([^']*)'|([^\]]*))\]|([^.[\]]+)"""


def _is_container(value: Value) -> bool:
    return is_array(value) or isinstance(value, dict)


def _member(owner: Value, key: str) -> Value:
    return NotImplemented if is_nil(known(owner)) else members.own_member(owner, key)


def _field(owner: Value, key: str) -> Value:
    value = _member(owner, key)
    return None if value is NotImplemented else value


def _steps(path: Value, owner: Value) -> list[str]:
    """A string that is one of the owner's keys is not taken apart."""
    if is_array(path):
        return list(map(to_string, path))
    if type(path) is not str or not path or _member(owner, path) is not NotImplemented:
        return [to_string(path)]
    return ["".join(groups) for groups in re.findall(_STEP, path)] or [path]


def _follow(owner: Value, steps: list[str]) -> Value:
    for step in steps:
        owner = _member(owner, step)
        if owner is NotImplemented:
            break
    return owner if steps else NotImplemented


@builtin("_.get", staging="structural")
def _get(owner: Value, path: Value, default: Value = None) -> Value:
    value = _follow(owner, _steps(path, owner))
    if value is NotImplemented or (default is not None and known(value) is None):
        return default
    return value


@builtin("_.has", "_.hasIn", staging="structural")
def _has(owner: Value, path: Value) -> bool:
    if type(owner) is dict and type(path) is str and path.isalnum():
        return path in owner or hidden(path) in owner
    return _follow(owner, _steps(path, owner)) is not NotImplemented


builtin("_.toPath")(lambda path: [] if is_nil(path) or path == "" else _steps(path, None))
builtin("_.at")(lambda owner, *paths: [_get(owner, path) for path in flattened(paths, 1)])
builtin("_.invert")(lambda owner: {to_string(value): key for key, value in own_entries(owner)})


class _Unshared:
    """Stands in for the execution while a new object, which nothing else holds, is built."""

    @staticmethod
    def effect(kind: str) -> None:
        pass


@builtin("_.set", effectful=True)
def _set(execution: Any, address: int, root: Value, path: Value, value: Value) -> Value:
    owner, steps = root, _steps(path, root)
    if _is_container(root) and steps:
        for step, following in pairwise(steps):
            if not _is_container(_field(owner, step)):
                set_member(execution, owner, step, [] if is_index(following) else {})
            owner = _field(owner, step)
        set_member(execution, owner, steps[-1], value)
    return root


@builtin("_.unset", effectful=True)
def _unset(execution: Any, address: int, root: Value, path: Value) -> bool:
    if _has(root, path):
        *steps, last = _steps(path, root)
        owner = _follow(root, steps) if steps else root
        set_member(execution, owner, last, None)
        if isinstance(owner, dict):
            owner.pop(last, None)
    return True


@builtin("_.zipObjectDeep")
def _zip_object_deep(paths: Value, values: Value) -> Value:
    built: Value = {}
    for place, path in own_entries(paths):
        _set(_Unshared, 0, built, path, clone_deep(_field(values, place)))
    return built


@builtin("_.pick", staging="structural")
def _pick(owner: Value, *paths: Value) -> Value:
    built: Value = {}
    for path in flattened(paths, 1):
        if _has(owner, path):
            _set(_Unshared, 0, built, _steps(path, owner), _get(owner, path))
    return built


@builtin("_.omit", staging="structural")
def _omit(owner: Value, *paths: Value) -> Value:
    routes = [_steps(path, owner) for path in flattened(paths, 1)]
    kept = dict(own_entries(owner))
    if any(len(steps) > 1 for steps in routes):
        kept = clone_deep(kept)
    for steps in routes:
        _unset(_Unshared, 0, kept, steps)
    return kept


@builtin("_.merge", effectful=True)
def _merge(execution: Any, address: int, target: Value, *sources: Value) -> Value:
    target = {} if is_nil(target) else target
    for key, value in (pair for source in sources for pair in own_entries(source)):
        old = _field(target, key)
        if _is_container(value):
            fits = is_array(old) or (isinstance(old, dict) and isinstance(value, dict))
            value = _merge(execution, address, old, value) if fits else clone_deep(value)
        if value is not None or old is None:
            set_member(execution, target, key, value)
    return target


def _fill_in(execution: Any, target: Value, sources: tuple[Value, ...], deep: bool) -> Value:
    target = {} if is_nil(target) else target
    for key, value in (pair for source in sources for pair in own_entries(source)):
        old = _field(target, key)
        if old is None:
            set_member(execution, target, key, clone_deep(value) if deep else value)
        elif deep and _is_container(old) and _is_container(value):
            _fill_in(execution, old, (value,), deep)
    return target


@builtin("_.defaults", effectful=True)
def _defaults(execution: Any, address: int, target: Value, *sources: Value) -> Value:
    return _fill_in(execution, target, sources, deep=False)


@builtin("_.defaultsDeep", effectful=True)
def _defaults_deep(execution: Any, address: int, target: Value, *sources: Value) -> Value:
    return _fill_in(execution, target, sources, deep=True)
