"""What WebPPL takes from its host: `assert`, the clock and `_top`; and what is left out."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

from ppl.errors import Error
from ppl.interpreter.builtins import builtin, define, lookup
from ppl.interpreter.convert import show, to_string, truthy
from ppl.interpreter.identity import loose_equals, strict_equals
from ppl.interpreter.values import Foreign, Value
from ppl.library.lodash.language import is_equal


@builtin("assert", "assert.ok")
def _assert(condition: Value, message: Value = None) -> None:
    """Stop the program, with the message if there is one, unless the condition holds."""
    if not truthy(condition):
        raise Error("an assertion failed" if message is None else to_string(message))


def _define_assertion(name: str, same: Callable[[Value, Value], bool], wanted: bool) -> None:
    @builtin(f"assert.{name}")
    def check(a: Value, b: Value, message: Value = None) -> None:
        if same(a, b) is not wanted:
            relation = "differs from" if wanted else "is the same as"
            _assert(False, message or f"an assertion failed: {show(a)} {relation} {show(b)}")


for _name, _same in {
    "equal": loose_equals,
    "strictEqual": strict_equals,
    "deepEqual": is_equal,
    "deepStrictEqual": is_equal,
}.items():
    _define_assertion(_name, _same, True)
    _define_assertion(f"not{_name[0].upper()}{_name[1:]}", _same, False)


@builtin("Date.now", "_.now", effectful=True)
def _now(execution: Any, address: int) -> float:
    execution.effect("noise")
    return float(time.time_ns() // 10**6)


@builtin("util.seedRNG", effectful=True)
def _seed(execution: Any, address: int, seed: Value) -> None:
    """Restart the random numbers from this seed, in place of `--seed`."""
    if execution.parent is not None:
        raise Error("`util.seedRNG` cannot be used during inference, or in a cached function")
    execution.effect("noise")
    execution.random.generator.seed(to_string(seed))


class _Globals(Foreign):
    """`_top`, through which WebPPL programs reach functions such as `parseInt`."""

    kind = "namespace"

    def member(self, name: str) -> Value:
        return lookup(name) if name.isidentifier() else NotImplemented


class _Absent(Foreign):
    """An object of WebPPL's that is left out, so that reading any member is an error."""

    def __init__(self, refuse: Callable[[], NoReturn]) -> None:
        self.refuse = refuse

    def member(self, name: str) -> Value:
        self.refuse()

    def parts(self) -> Sequence[Value]:
        self.refuse()


def _leave_out(functions: str, objects: str, advice: str) -> None:
    for name in (functions + " " + objects).split():

        def refuse(*arguments: Value, name: str = name) -> NoReturn:
            raise Error(f"`{name}` is not supported", help=advice)

        if name in objects.split():
            define(name, _Absent(refuse))
        else:
            builtin(name)(refuse)
        LEFT_OUT[name] = advice


LEFT_OUT: dict[str, str] = {}

define("_top", _Globals())
_leave_out("Draw loadImage", "physics", "drawing and physics need WebPPL's browser editor")
_leave_out("", "editor wpEditor", "share definitions with `include('FILE')`")
_leave_out("webpplEval eval", "", "text cannot be run as code; pass a function instead")
_leave_out("require", "", "JavaScript cannot be loaded; use `include('FILE')` for a program")
_leave_out("", "process window document", "a program cannot reach its host")
_leave_out("_.chain", "", "nest the calls instead")
_leave_out("_.memoize _.once", "", "use `mem` or `cache`")
_leave_out("_.uniqueId", "", "keep a count in `globalStore`")
