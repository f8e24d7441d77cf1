"""Turns statements into core steps. Jumps and reassignments become the results of blocks."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from ppl.errors import Span
from ppl.syntax import core
from ppl.syntax.core import Atom, Constant, Step
from ppl.syntax.expressions import Expressions
from ppl.syntax.scopes import Binding, Effects, Scope, names_function
from ppl.syntax.steps import UNDEFINED, Results
from ppl.syntax.totals import SUM, totals_in
from ppl.syntax.tree import Node

_MOST_TWINS = 2

# The statements still to run, as a linked list, so that either side of an `if` can take them over.
Rest = tuple[Node, "Rest"] | None

# Gives the results of the block being written, for one way of leaving it ("end", "return",
# "break" or "continue") and the value that is returned.
Exit = Callable[[str, Atom], Results]


def prepend(statements: Sequence[Node], rest: Rest) -> Rest:
    for statement in reversed(statements):
        rest = statement, rest
    return rest


def leave_function(how: str, value: Atom) -> Results:
    return (value,)


class Statements(Expressions):
    def __init__(self, resizes_arrays: bool) -> None:
        super().__init__()
        self.resizes_arrays = resizes_arrays
        self.twins = 0  # The loops around this point that are being written in two ways.

    def body(self, statement: Node) -> Results:
        return self.run((statement, None), leave_function)

    def run(self, rest: Rest, leave: Exit) -> Results:
        """Write statements until they end or jump, and give the block's results."""
        while rest:
            node, rest = rest
            if node.kind in ("block", "switch"):
                rest = prepend(node.parts, rest)
            elif node.kind in ("return", "break", "continue"):
                return leave(node.kind, self.value(node.parts[0]) if node.parts else UNDEFINED)
            elif (
                node.kind == "if"
                and node.note.jumps
                and not (rest and all(node.note.falls_through))
            ):
                return self._take_over(node, rest, leave)
            elif node.kind in ("if", "loop", "for_of"):
                join = _Join(self, node)
                jumped, value = join.finish(
                    self._if(node, join) if node.kind == "if" else self._loop(node, join)
                )
                if jumped:
                    return self._resume(jumped, value, rest, leave, node.span)
            else:
                self._simple(node)
        return leave("end", UNDEFINED)

    def _simple(self, node: Node) -> None:
        if node.kind == "box":
            self.boxes[node.note] = self.emit(core.NewBox(), node.span)
        elif node.kind == "declare":
            _, pattern, value = node.parts
            if names_function(node):
                self.bind(pattern, self.closure(value, pattern.parts[0], pattern.note))
            else:
                self.bind(pattern, self.value(value))
        elif (value := node.parts[0]).kind == "call" and value.note and value.note.grows:
            self.push(value)
        else:
            self.value(value)

    def _if(self, node: Node, join: _Join) -> Results:
        test, then, otherwise = node.parts
        return self._sides(test, (then, None), (otherwise, None), join.results, node.span)

    def _take_over(self, node: Node, rest: Rest, leave: Exit) -> Results:
        """An `if` with the rest moved into the one side that reaches it: tail calls stay last."""
        test, then, otherwise = node.parts
        first, second = [rest if falls else None for falls in node.note.falls_through]
        return self._sides(test, (then, first), (otherwise, second), leave, node.span)

    def _sides(self, test: Node, then: Rest, otherwise: Rest, leave: Exit, span: Span) -> Results:
        return self.branch(
            self.value(test),
            lambda: self.run(then, leave),
            lambda: self.run(otherwise, leave),
            span,
        )

    def _resume(
        self, jumped: list[tuple[str, Atom]], value: Atom, rest: Rest, leave: Exit, span: Span
    ) -> Results:
        """Complete the jump whose flag is set, or else go on with the rest."""
        if not jumped:
            return self.run(rest, leave)
        how, flag = jumped[0]
        return self.branch(
            flag,
            lambda: leave(how, value if how == "return" else UNDEFINED),
            lambda: self._resume(jumped[1:], value, rest, leave, span),
            span,
        )

    # Loops

    def _loop(self, node: Node, join: _Join) -> Results:
        """Gives the values for `join` after the loop.

        One that only gathers totals is also written with independent turns, for staging.
        """
        counter = _counter_of(node)
        changed = [each for each in join.changed if each is not counter]
        may_gather = changed and self.twins < _MOST_TWINS and not node.note.jumps - {"continue"}
        totals = totals_in(node, changed) if may_gather else None
        if not totals or not (node.kind == "for_of" or self._is_counted(node)):
            return self._turn_by_turn(node, join)
        starts = [self.read(each, node.span) for each, kind in totals.items() if kind == SUM]
        test = self.call("%gathers", node.span, *starts)
        self.twins += 1
        results = self.branch(
            test,
            lambda: self._gathering(node, totals, join),
            lambda: self._turn_by_turn(node, _Join(self, node))[: len(join.changed)],
            node.span,
        )
        self.twins -= 1
        return results

    def _gathering(self, node: Node, totals: dict[Binding, str], join: _Join) -> Results:
        span = node.span
        if node.kind == "for_of":
            _, pattern, source, body = node.parts
            items: Atom = self.operate("items", source.span, self.value(source))
        else:
            pattern, items, body = node.parts[0].parts[1], self._counted(node), node.parts[2]

        def leave(how: str, value: Atom) -> Results:
            return (self.emit(core.ArrayOf(tuple(self.read(each, span) for each in totals)), span),)

        def fill() -> Results:
            for binding, kind in totals.items():
                empty = Constant(0.0) if kind == SUM else self.emit(core.ArrayOf(()), span)
                self.write(binding, empty)
            return self.run((body, None), leave)

        turn = self.function("", Node("array_pattern", pattern.span, pattern), fill, span)
        parts = self.call("$map", span, turn, items)
        for place, (binding, kind) in enumerate(totals.items()):
            start = self.read(binding, span)
            self.write(binding, self.call(f"%{kind}", span, start, parts, Constant(float(place))))
        return join.results("end", UNDEFINED)

    def _turn_by_turn(self, node: Node, join: _Join) -> Results:
        span = node.span
        is_independent = not node.note.jumps & {"break", "return"}
        if node.kind == "for_of":
            _, pattern, source, body = node.parts
            items = self.operate("items", source.span, self.value(source))
            if is_independent and not join.changed:
                return self._each(pattern, items, body, join)
            return self._for_of(pattern, items, body, join)
        test, update, body, tests_first = node.parts
        if is_independent and join.changed == [_counter_of(node)] and self._is_counted(node):
            return self._each(test.parts[1], self._counted(node), body, join)

        def go_on() -> Atom:
            if update:
                self.value(update)
            if tests_first:
                return Constant(True)
            return self.choose(
                self.value(test), lambda: Constant(True), lambda: Constant(False), span
            )

        def enter() -> Atom:
            return self.value(test) if tests_first else Constant(True)

        return self._turns(join, enter, lambda leave: self.run((body, None), leave), go_on)

    def _for_of(self, pattern: Node, items: Atom, body: Node, join: _Join) -> Results:
        span = pattern.span
        index = Binding("%index", "let", Scope(None))
        self.write(index, Constant(0.0))
        join.changed.append(index)

        def enter() -> Atom:
            length = self.operate("get", span, items, Constant("length"))
            return self.operate("<", span, self.read(index, span), length)

        def turn(leave: Exit) -> Results:
            position = self.read(index, span)
            self.bind(pattern, self.operate("get", span, items, position))
            self.write(index, self.operate("+", span, position, Constant(1.0)))
            return self.run((body, None), leave)

        return self._turns(join, enter, turn, lambda: Constant(True))

    def _turns(
        self,
        join: _Join,
        enter: Callable[[], Atom],
        turn: Callable[[Exit], Results],
        go_on: Callable[[], Atom],
    ) -> Results:
        """A core loop. `enter` writes the test before a turn, and `go_on` what follows a turn."""
        initial = join.results("end", UNDEFINED)
        carried = tuple(self.variable() for _ in initial)

        def leave(how: str, value: Atom) -> Results:
            again = go_on() if how in ("end", "continue") else Constant(False)
            return again, *join.results(how, value)

        def fill() -> Results:
            join.finish(carried)
            test = enter()
            if isinstance(test, Constant) and test.value is True:
                return turn(leave)
            return self.branch(
                test, lambda: turn(leave), lambda: leave("break", UNDEFINED), join.span
            )

        targets = tuple(self.variable() for _ in initial)
        loop = core.Loop(carried, initial, self.block(fill)[0])
        self.steps.append(Step(targets, loop, join.span))
        return targets

    def _each(self, pattern: Node, items: Atom, body: Node, join: _Join) -> Results:
        parameters = Node("array_pattern", pattern.span, pattern)
        turn = self.function("", parameters, lambda: self.body(body), join.span)
        self.call("%each", join.span, turn, items)
        return join.results("end", UNDEFINED)

    def _is_counted(self, loop: Node) -> bool:
        """Whether the values of its counter are known before it starts."""
        counter = _counter_of(loop)
        if counter is None or counter.assignments:
            return False
        comparison, _, bound = loop.parts[0].parts
        start = self.values.get(counter)
        is_whole = type(start) is Constant and type(start.value) is float and start.value % 1 == 0
        return (comparison == "<" or is_whole) and self._is_steady(bound, counter)

    def _counted(self, loop: Node) -> Atom:
        comparison, counter, bound = loop.parts[0].parts
        start, span = self.value(counter), loop.parts[0].span
        if comparison == "<":
            return self.call("%range", span, start, self.value(bound))
        math = self.emit(core.Global("Math"), span)
        last = self.emit(core.Invoke(math, "floor", (self.value(bound),), (span, bound.span)), span)
        return self.call("%range", span, start, self.operate("+", span, last, Constant(1.0)))

    def _is_steady(self, bound: Node, counter: Binding) -> bool:
        """Whether a loop's bound keeps one value, given that only `counter` is assigned."""
        if bound.kind == "name":
            return bound.note is not counter and not bound.is_name("globalStore")
        if bound.kind == "member" and self.resizes_arrays:
            return False
        is_pure = bound.kind in ("constant", "member", "unary", "binary")
        steady = [self._is_steady(part, counter) for part in bound.children()]
        return is_pure and all(steady)


def _counter_of(loop: Node) -> Binding | None:
    """The `i` of `for (...; i < b; i++)`, or of the same with `<=`."""
    test, update = loop.parts[:2]
    if loop.kind != "loop" or not update or update.kind != "update" or test.kind != "binary":
        return None
    comparison, counter, _ = test.parts
    stepped, operator, step, _ = update.parts
    adds_one = operator in ("++", "+") and step.kind == "constant" and step.parts[0] == 1.0
    is_stepped = counter.kind == "name" and stepped.note is counter.note
    return counter.note if adds_one and is_stepped and comparison in ("<", "<=") else None


class _Join:
    """How an `if` or a loop hands on what happened in it.

    Its results are a flag for each kind of jump out of it, the returned value if one of those is
    `return`, and the variables that it changes.
    """

    def __init__(self, writer: Statements, node: Node) -> None:
        effects: Effects = node.note
        self.writer = writer
        self.span = node.span
        self.jumps = sorted(effects.jumps if node.kind == "if" else effects.jumps & {"return"})
        self.changed = effects.changed()

    def results(self, how: str, value: Atom) -> Results:
        flags = [Constant(how == jump) for jump in self.jumps]
        returned = [value] if "return" in self.jumps else []
        return (*flags, *returned, *[self.writer.read(b, self.span) for b in self.changed])

    def finish(self, results: Results) -> tuple[list[tuple[str, Atom]], Atom]:
        """Give the variables their new values. What is left is the flags and the returned value."""
        self.writer.write_all(self.changed, results[len(results) - len(self.changed) :])
        value = results[len(self.jumps)] if "return" in self.jumps else UNDEFINED
        return list(zip(self.jumps, results, strict=False)), value
