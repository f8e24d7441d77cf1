"""Staging: the walk, run once on symbolic values, turns a model into a graph."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from itertools import islice

from ppl.errors import Error
from ppl.graph import calling, gathering, nested, rules, sparse  # noqa: F401 (`rules` adds to `calling`)
from ppl.graph.contents import KNOWN, SCALARS, Summary, forced, parts_of
from ppl.graph.lifting import cells, throughout
from ppl.graph.merging import Unreachable, is_container, sameness
from ppl.graph.model import Finite, Model
from ppl.graph.operating import operate, truth
from ppl.graph.path import Path, Workspace
from ppl.graph.postponed import finished
from ppl.graph.rows import LEAST_ROWS, Mapped, length_of, over_rows
from ppl.interpreter import intrinsics
from ppl.interpreter.builtins import Builtin
from ppl.interpreter.closures import closure_parts
from ppl.interpreter.convert import to_string
from ppl.interpreter.execution import UNADDRESSED, Execution, or_query
from ppl.interpreter.frames import Bindings, Frame, LoopFrame, Site, State
from ppl.interpreter.members import method_of, no_member
from ppl.interpreter.values import Procedure, Value, is_function
from ppl.interpreter.walk import Effectful, Walker
from ppl.numeric.node import Node, Symbolic, Unstageable
from ppl.syntax import core

BUDGET = 4_000_000  # Calls and branches, with the cells of tables at a discount.

# A call with no effect becomes one table if it has no more combinations of outcomes than this.
_MOST_TABULATED = 256
# A branch that is inside itself this often, with the same things in scope, never ends.
_MOST_REPEATS = 6


def stage(model: Procedure, parent: Execution, budget: int = BUDGET) -> Model:
    """The graph of a function of no arguments. Raises Unstageable if it has none."""
    parts = closure_parts(model)
    if parts is None:
        raise Unstageable("the model is a built-in")
    path = Path(parent, Workspace(parent, budget), parts[0].span)
    try:
        result = finished(path, or_query(Stager(path).start(model, UNADDRESSED), path.memo))
    except (Error, Unreachable) as problem:
        # Whether an execution with any weight gets that far is for the interpreter to find.
        obstacle = Unstageable("every execution that gets this far stops with an error")
        obstacle.at = getattr(problem, "at", None)
        raise obstacle from problem
    finally:
        path.workspace.contents.close()
    return Model(path.graph, path.steps, result, path.has_spare_choices)


class Stager(Walker):
    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self.path = path
        self.contents = path.workspace.contents
        self.walked = path.workspace.walked
        self.row_trap = path.workspace.row_trap
        self.open_branches: Counter[Hashable] = Counter()
        path.where = lambda: (self.step, self.site)

    def run(self, state: State) -> Sequence[Value]:
        """This nests, once for each guard and each loop over data."""
        step, site = self.step, self.site
        try:
            return super().run(state)
        except Unstageable as obstacle:
            obstacle.at = obstacle.at or self.path.span()
            raise
        finally:
            self.step, self.site = step, site

    def value_of(self, callee: Value, arguments: Sequence[Value], site: Site) -> Value:
        return self.run(self.call(callee, arguments, site, None))[0]

    def operate(self, operator: str, operands: list[Value]) -> Value:
        if SCALARS.issuperset(map(type, operands)):
            return super().operate(operator, operands)
        return operate(self.path, operator, operands)

    def make_object(self, keys: list[Value], values: list[Value]) -> Value:
        if self.contents.inside(keys) is KNOWN:
            return super().make_object(keys, values)
        make = super().make_object
        return throughout(self.path, lambda *known: [make(list(known), values)], keys)[0]

    def branch(
        self, test: Value, branch: core.Branch, bindings: Bindings, site: Site, after: Frame
    ) -> State:
        test = truth(self.path, test) if isinstance(test, Symbolic) else test
        if type(test) is not Finite:
            return super().branch(test, branch, bindings, site, after)

        def arm(holds: bool) -> Sequence[Value]:
            return self.run(self.enter(branch.then if holds else branch.otherwise, bindings, site))

        return after, self.both_ways(
            test,
            arm,
            branch.test,
            list(bindings.values()) if self.path.depth > _MOST_REPEATS else (),
        )

    def next_turn(self, frame: LoopFrame, values: Sequence[Value]) -> State:
        self.path.spend(1)
        again = self.path.narrowed(values[0])
        if type(again) is not Finite:
            return super().next_turn(frame, [again, *values[1:]])
        rest = LoopFrame(frame.step, frame.turn, frame.bindings, frame.epoch, frame.site, None)

        def arm(goes_on: bool) -> Sequence[Value]:
            return self.run((rest, [goes_on, *map(self.path.narrowed, values[1:])]))

        return frame.next, self.both_ways(again, arm, frame.step.span, values)

    def both_ways(
        self,
        test: Finite,
        arm: Callable[[bool], Sequence[Value]],
        place: Hashable,
        scope: Sequence[Value],
    ) -> Sequence[Value]:
        """Run both arms, unless this is plainly a recursion that makes no progress."""
        situation = (place, *map(self.gist, islice(scope, 50))) if scope else None
        if situation and self.open_branches[situation] >= _MOST_REPEATS:
            raise Unstageable("this recursion or loop has no fixed bound")
        self.open_branches[situation] += 1
        try:
            return self.path.split(test, arm)
        finally:
            self.open_branches[situation] -= 1

    def gist(self, value: Value) -> Hashable:
        value = self.path.narrowed(value)
        if type(value) is Finite:
            return frozenset(map(self.gist, value.outcomes))
        if is_container(value):
            return len(value), *[sameness(v) for v in parts_of(value)[:8] if type(v) in SCALARS]
        return sameness(value) if type(value) in SCALARS else None

    def invoke(
        self, receiver: Value, name: str, arguments: list[Value], site: Site, after: Frame
    ) -> State:
        receiver = self.path.narrowed(receiver)
        is_compact = type(receiver) is Mapped or sparse.is_sparse(receiver)
        example = 0.0 if type(receiver) is Node else [] if is_compact else forced(receiver)
        if type(example) is Finite:
            kinds = set(map(_method_owner, example.outcomes))
            if len(kinds) > 1 or kinds & {dict, None}:
                return after, self.path.split(
                    example, lambda each: self.run(self.invoke(each, name, arguments, site, None))
                )
            example = example.outcomes[0]
        elif type(receiver) is not Node and not is_compact:
            return super().invoke(example, name, arguments, site, after)
        method = method_of(type(example), name)
        if method is None:
            raise no_member(example, name)
        return self.call(method, [receiver, *arguments], site, after)

    def call(self, callee: Value, arguments: Sequence[Value], site: Site, after: Frame) -> State:
        path = self.path
        path.spend(1)
        callee = path.narrowed(callee)
        if type(callee) is Finite:
            return after, path.split(callee, lambda each: [self.value_of(each, arguments, site)])
        parts = closure_parts(callee) if is_function(callee) else None
        if parts and parts[0].name in ("$callMem", "$callCached") and parts[0].span.source.internal:
            table, function, given = arguments
            if parts[0].name == "$callCached":
                value = self.attempt(table, callee, arguments, site)
                if value is not NotImplemented:
                    return after, [value]
            if table.owner is self.row_trap:
                raise Unstageable("each row of data has a memoised function of its own")
            return after, [
                nested.memoised(path, table, given, lambda *a: self.value_of(function, a, site))
            ]
        return super().call(callee, arguments, site, after)

    def at_once(self, callee: Value, arguments: Sequence[Value], site: Site) -> Value:
        """Translated code takes only known values, so it runs once for each outcome."""
        path, whole = self.path, [callee, *arguments]
        summary = self.contents.inside(whole)
        finites = summary.finites
        is_small = cells(finites) <= _MOST_TABULATED or len({each.index for each in finites}) == 1
        if summary != Summary(finites) or not is_small:
            return NotImplemented
        trap = self.trap if path.row is None else self.row_trap
        trap.store, trap.memo = path.store, path.memo

        def known(function: Value, *values: Value) -> Sequence[Value]:
            return [function(trap, UNADDRESSED, *values)]

        try:
            return throughout(path, known, whole)[0]
        except Unstageable:
            return NotImplemented  # Walking may find a way, or else names the place.

    def call_builtin(
        self, builtin: Builtin, arguments: Sequence[Value], site: Site, after: Frame
    ) -> State:
        path, function = self.path, builtin.function
        if function is intrinsics.apply:
            items = forced(path.narrowed(arguments[1]))
            if type(items) is Finite:
                return after, path.split(
                    items, lambda each: [self.value_of(builtin.value, [arguments[0], each], site)]
                )
            return self.call(arguments[0], intrinsics.spread(items), site, after)
        if function is intrinsics.map_over or function is intrinsics.each:
            return super().call_builtin(builtin, arguments, site, after)
        if function is intrinsics.store:
            return after, [self.assign(*arguments)]
        if builtin.name in gathering.BUILTINS:
            return after, [gathering.BUILTINS[builtin.name](path, *arguments)]
        if builtin.name == "$newMem":
            return after, [
                function(self.trap if path.row is None else self.row_trap, 0, *arguments)
            ]
        if builtin.name == "Infer":
            return after, [self.infer(builtin, arguments, site)]
        return after, [calling.call(path, builtin, arguments)]

    def assign(self, key: Value, value: Value) -> Value:
        """The store is replaced, never changed, so that each arm of a branch has its own."""
        path = self.path
        path.effect("state")
        if type(key := path.narrowed(key)) is Finite:
            return path.split(key, lambda each: [self.assign(each, value)])[0]
        path.store = {**path.store, to_string(key): value}
        return value

    def infer(self, builtin: Builtin, arguments: Sequence[Value], site: Site) -> Value:
        def known_or_symbolic(*given: Value) -> Value:
            if self.contents.inside(given) is KNOWN:
                with suppress(Effectful):
                    if (known := self.at_once(builtin.value, given, site)) is not NotImplemented:
                        return known
            return nested.enumerated(
                self.path, given, lambda path, model: type(self)(path).value_of(model, (), site)
            )

        return nested.each_outcome(self.path, known_or_symbolic, arguments)

    def map(self, function: Value, arrays: Sequence[Value], site: Site, after: Frame) -> State:
        path = self.path
        is_whole_graph = not path.is_held and path.script is None and path.row is None
        if is_whole_graph and (lined_up := sparse.aligned(path, [*map(path.narrowed, arrays)])):
            return after, [
                sparse.mapped(path, lambda *items: self.value_of(function, items, site), lined_up)
            ]
        arrays = [path.narrowed(each if type(each) is Mapped else forced(each)) for each in arrays]
        whole = [path.narrowed(function), *arrays]
        if random := next((each for each in whole if type(each) is Finite), None):

            def given(outcome: Value) -> Sequence[Value]:
                known, *others = [outcome if each is random else each for each in whole]
                return self.run(self.map(known, others, site, None))

            return after, path.split(random, given)
        parts = closure_parts(function) if is_function(function) else None
        code = parts[0] if parts else function
        value = NotImplemented
        if self.contents.inside([function, *arrays]) is KNOWN:
            value = self.attempt(code, intrinsics.map_over, [function, *arrays], site)
        is_loop = all(length_of(each) is not None for each in arrays)
        if value is NotImplemented and is_loop and path.workspace.written_out[code] < 2:
            value = over_rows(path, lambda *items: self.value_of(function, items, site), arrays)
            if (
                value is NotImplemented
                and path.row is None
                and (length_of(arrays[0]) or 0) >= LEAST_ROWS
            ):
                path.workspace.written_out[code] += 1
        if value is not NotImplemented:
            return after, [value]
        return super().map(function, list(map(forced, arrays)), site, after)


def _method_owner(value: Value) -> type | None:
    """The type whose built-in methods this value has, if it has no members of its own."""
    return (
        None
        if is_function(value) or value is None or type(value) is Node
        else dict
        if isinstance(value, dict)
        else type(value)
    )
