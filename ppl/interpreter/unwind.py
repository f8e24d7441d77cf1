"""Pausing translated code at a factor, by reading its frames from an exception's traceback.

What is left of each function is translated as a function of its own, so a paused execution goes
on at full speed, any number of times. It has no addresses: where those matter, use the walk.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from types import CodeType, TracebackType
from typing import Any, NamedTuple

from ppl.interpreter import intrinsics
from ppl.interpreter.closures import RECORD, Translation
from ppl.interpreter.execution import UNADDRESSED, Execution
from ppl.interpreter.locate import EXHAUSTION, FAULTS, located
from ppl.interpreter.translate import maker_of
from ppl.interpreter.values import Procedure, Value
from ppl.syntax import core
from ppl.syntax.core import Block, Branch, Constant, Loop, Step, Variable

# A function that takes a call's value and then these values; that call; and the Rest after it.
Rest = tuple[Procedure, Sequence[Value], Step | None, Any] | None

# The steps around a call, outermost first, each as a place in a block.
_Route = list[tuple[Block, int]]

# The Python functions that only pass on the value of a function of the program.
_PASSING = {
    "Builtin.__init__.<locals>.value",
    "Unwinder.resume",
    "Unwinder.start",
    "_Methods.search",
    "apply",
    "bind.<locals>.bound",
}


class Unresumable(Exception):
    """The execution stopped where only the walk can pause it."""


class _Point(NamedTuple):
    """A call in translated code. Nothing is left of a function after a tail call."""

    rest: Procedure | None
    live: CodeType  # An expression for the values that the rest needs.
    step: Step


class Unwinder:
    def __init__(self, execution: Execution) -> None:
        self.execution = execution
        self.waiting: Rest = None  # What follows the code that is running.
        self._points: dict[tuple[int, int], _Point] = {}
        self._origins: dict[core.Function, core.Function] = {}  # Of each function that is a rest.
        self._rests: dict[int, tuple[Procedure | None, list[Variable]]] = {}

    def start(self, model: Procedure) -> Value:
        self.waiting = None
        return model(self.execution, UNADDRESSED)

    def resume(self, rest: Rest, value: Value) -> Value:
        execution = self.execution
        try:
            while rest is not None:
                function, live, _, rest = rest
                self.waiting = rest
                value = function(execution, UNADDRESSED, value, *live)
        except (*FAULTS, *EXHAUSTION) as problem:
            raise located(problem, _steps(rest)) from problem.__cause__ or problem
        return value

    def capture(self, traceback: TracebackType | None) -> tuple[Rest, Value]:
        """What is left to do, and the value to resume it with, from an exception that a factor
        raised through `start` or `resume`. May raise Unresumable."""
        rest, innermost = self.waiting, None
        while traceback is not None:
            frame = traceback.tb_frame
            scope = frame.f_globals
            if RECORD in scope:
                if innermost:
                    raise Unresumable
                key = id(scope), traceback.tb_lasti
                point = self._points.get(key) or self._new_point(key, scope[RECORD], traceback)
                if point.rest:
                    rest = point.rest, eval(point.live, scope, frame.f_locals), point.step, rest
            elif innermost is None:
                code = frame.f_code
                if code is _MAP or code is _MAP_REST or code is _EACH:
                    rest = _map_rest, _map_state(code, frame.f_locals), None, rest
                elif code.co_qualname not in _PASSING:
                    innermost = frame
            traceback = traceback.tb_next
        is_observe = innermost and innermost.f_code.co_qualname == "observe"
        return rest, innermost.f_locals["value"] if innermost and is_observe else None

    def _new_point(self, key: tuple[int, int], record: Translation, at: TracebackType) -> _Point:
        step = record.steps[at.tb_lineno]
        if step is None or not isinstance(step.expression, core.Call | core.Invoke):
            raise Unresumable  # A block so deep that it became a function of its own.
        if id(step) not in self._rests:
            self._rests[id(step)] = self._rest(
                self._origins.get(record.function, record.function), step
            )
        rest, live = self._rests[id(step)]
        names = "".join(f"{record.names[variable]}, " for variable in live)
        point = self._points[key] = _Point(rest, compile(f"({names})", "<ppl>", "eval"), step)
        return point

    def _rest(self, origin: core.Function, call: Step) -> tuple[Procedure | None, list[Variable]]:
        """What follows the call, as a function of its value and of the variables listed."""
        route = _route(origin.body, call)
        if all(_is_tail(*place) for place in route):
            return None, []
        body, needed = _remainder(route)
        live = [variable for variable in dict.fromkeys(needed) if variable not in call.targets]
        for step in _every_step(body):
            if type(step.expression) is core.FillBox and step.expression.box in live:
                raise Unresumable
        function = core.Function(
            origin.name, (*call.targets, *live), None, (), None, body, origin.span
        )
        self._origins[function] = origin
        return maker_of(function, self.execution.session)(), live


def _steps(rest: Rest) -> Iterator[Step]:
    while rest is not None:
        _, _, step, rest = rest
        if step:
            yield step


def _every_step(block: Block) -> Iterator[Step]:
    for step in block.steps:
        yield step
        for inner in core.blocks_in(step):
            yield from _every_step(inner)


def _route(block: Block, call: Step) -> _Route:
    for index, step in enumerate(block.steps):
        if step is call:
            return [(block, index)]
        for inner in core.blocks_in(step):
            if route := _route(inner, call):
                return [(block, index), *route]
    return []


def _is_tail(block: Block, index: int) -> bool:
    step = block.steps[index]
    is_last = index + 1 == len(block.steps) and step.targets == block.results
    return is_last and type(step.expression) is not Loop


def _remainder(route: _Route) -> tuple[Block, list[Variable]]:
    """The code after the route's last step, and the variables from before that it reads."""
    inner: Block | None = None
    needed: list[Variable] = []
    for block, index in reversed(route):
        step, later = block.steps[index], block.steps[index + 1 :]
        around = [] if inner is None else [_giving(inner, step.targets, step)]
        if inner and type(loop := step.expression) is Loop:
            again, *values = turn = tuple(Variable() for _ in inner.results)
            ends = tuple(Variable() for _ in step.targets)
            more = Block((Step(ends, loop._replace(initial=tuple(values)), step.span),), ends)
            go_on = Step(step.targets, Branch(again, more, Block((), tuple(values))), step.span)
            around = [_giving(inner, turn, step), go_on]
            needed += [x for x in core.free_variables(more) if x not in values]
        unbound = core.free_variables(Block(later, block.results))
        needed += [variable for variable in unbound if variable not in step.targets]
        inner = Block((*around, *later), block.results)
    assert inner is not None
    return inner, needed


def _giving(block: Block, targets: tuple[Variable, ...], step: Step) -> Step:
    """A step that binds the block's results."""
    never = Block((), (Constant(None),) * len(targets))
    return Step(targets, Branch(Constant(True), block, never), step.span)


def _map_state(code: CodeType, local: dict[str, Any]) -> Sequence[Value]:
    """The arguments of `_map_rest`, from the variables of a loop that stopped in a call."""
    if code is _EACH:
        return local["function"], [local["items"]], local["i"], None
    results, earlier = local["results"], local.get("earlier", ())
    if code is _MAP:
        return local["function"], local["arrays"], len(results), (results, None)
    return local["function"], local["arrays"], local["i"], earlier and (results, earlier)


def _map_rest(
    execution: Execution,
    address: int,
    value: Value,
    function: Callable[..., Value],
    arrays: Sequence[Sequence[Value]],
    done: int,
    earlier: Any,
) -> Value:
    """The turns of `$map` after that of item `done`, or without `earlier` results, of `%each`."""
    results = [value]
    for i in range(done + 1, len(arrays[0])):
        results.append(function(execution, address, *[array[i] for array in arrays]))
    if earlier is None:
        return None
    parts = [results]
    while earlier:
        part, earlier = earlier
        parts.append(part)
    return [item for part in reversed(parts) for item in part]


_MAP, _EACH = intrinsics.map_over.__code__, intrinsics.each.__code__
_MAP_REST = _map_rest.__code__
