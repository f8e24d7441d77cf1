"""The registry of built-in names, which `library/` and `inference/` fill.

A name is global (`flip`), a member of a namespace or function (`Math.exp`, `viz.table`), or a
method, which takes its receiver first (`array#concat`; also `string#`, `number#`, `boolean#`,
`object#`, `function#`, and a Foreign's `kind`).
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from sys import maxsize
from typing import Any, Literal, TypeVar

from ppl.interpreter.values import Namespace, Procedure, Value

F = TypeVar("F", bound=Callable[..., Any])

# What staging may pass to a built-in:
#   "known"       only values with nothing symbolic inside; it is applied to each outcome in turn
#   "numeric"     nodes too, anywhere, because it computes with `ops`
#   "structural"  containers of anything symbolic, because it only moves their items about
#   "raw"         anything, and the `graph.path.Path` as its execution
Staging = Literal["known", "numeric", "structural", "raw"]

_VARIADIC = 0x04  # The flag of a code object that has *args.


class Builtin:
    """A function written in Python. `value` is what a program holds and passes around."""

    is_addressed = True  # If not, an effectful one may be given any address.
    draws_from: Procedure | None = None  # For one that only samples: the distribution.

    def __init__(self, name: str, function: Procedure, effectful: bool, staging: Staging) -> None:
        self.name = name
        self.function = function
        self.effectful = effectful
        self.staging = staging
        count = function.__code__.co_argcount - 2 * effectful
        self.least = least = count - len(function.__defaults__ or ())
        self.most = most = maxsize if function.__code__.co_flags & _VARIADIC else count

        def value(execution: Any, address: int, *arguments: Value) -> Value:
            if not least <= len(arguments) <= most:
                arguments = self.fit(arguments, None)
            return function(execution, address, *arguments) if effectful else function(*arguments)

        # Spreading arguments costs more than many a function does.
        is_plain = not effectful and all(each is None for each in function.__defaults__ or ())
        self.value: Procedure = (is_plain and _of_fixed_arity(function, most)) or value
        self.value.__dict__["builtin"] = self

    def fit(self, arguments: Sequence[Any], undefined: Any) -> tuple[Any, ...]:
        """The arguments with the missing ones undefined and the extra ones dropped."""
        return (*arguments[: self.most], *[undefined] * (self.least - len(arguments)))


def _of_fixed_arity(f: Procedure, count: int) -> Procedure | None:
    return {
        1: lambda execution, address, x=None, *_: f(x),
        2: lambda execution, address, x=None, y=None, *_: f(x, y),
        3: lambda execution, address, x=None, y=None, z=None, *_: f(x, y, z),
    }.get(count)


_defined: dict[str, Value] = {}
_deferred: dict[str, list[Callable[[], object]]] = {}


def builtin(*names: str, effectful: bool = False, staging: Staging = "known") -> Callable[[F], F]:
    """Define a function under these names. Its docstring is its entry in the manual.

    An effectful one takes `(execution, address)` before its arguments. A choice or a factor can
    pause the execution, so it must end with `return execution.sample(...)` or the like. It may
    call a function of the program only through an Execution of its own; a built-in that calls
    functions in the caller's execution is written in the language itself.
    """

    def declare(function: F) -> F:
        value = Builtin(names[0], function, effectful, staging).value
        for name in names:
            define(name, value)
        return function

    return declare


def amend(name: str, **facts: Any) -> None:
    """Set some of a Builtin's optional attributes, which let translated code do less."""
    for fact, value in facts.items():
        setattr(builtin_of(_defined[name]), fact, value)


def builtin_of(value: Value) -> Builtin | None:
    return getattr(value, "builtin", None)


def define(name: str, value: Value) -> None:
    _defined[name] = value
    owner = name.rpartition(".")[0]
    if owner and owner not in _defined:
        define(owner, Namespace(owner))


def defer(name: str, load: Callable[[], object]) -> None:
    """Call `load` when first asked for this name or, given `_` or `string#`, for one under it."""
    _deferred.setdefault(name, []).append(load)


def lookup(name: str) -> Value:
    """The built-in of that name, or NotImplemented."""
    if name not in _defined:
        group = name[: name.index("#") + 1] if "#" in name else name.partition(".")[0]
        for key in (name, group, name):
            while name not in _defined and _deferred.get(key):
                _deferred[key].pop(0)()
    return _defined.get(name, NotImplemented)


def loaded() -> dict[str, Value]:
    """The built-ins that have been used so far."""
    return _defined


def all_names() -> list[str]:
    """Every name that a program can spell, which loads the whole library."""
    while _deferred:
        for load in _deferred.pop(next(iter(_deferred))):
            load()
    return sorted(name for name in _defined if not name.startswith("%") and "$" not in name)
