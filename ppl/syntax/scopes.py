"""Bindings, and the rules by which a name finds one."""

from __future__ import annotations

from itertools import accumulate

from ppl.errors import Span
from ppl.syntax.tree import Node, is_hoisted

NEVER = float("inf")


class Effects:
    """What a statement does to the code around it. `end` is the time at which its text ends."""

    __slots__ = ("end", "falls_through", "jumps", "written")

    def __init__(self) -> None:
        self.written: dict[Binding, None] = {}
        self.jumps: set[str] = set()  # Any of "return", "break" and "continue".
        self.falls_through = (True, True)  # For an `if`: whether each side can reach its end.
        self.end = 0

    def changed(self) -> list[Binding]:
        return [binding for binding in self.written if binding.is_reassigned()]


class Write:
    """An assignment or a push. Within a loop, it can happen again until that loop ends."""

    __slots__ = ("loop", "span", "time")

    def __init__(self, span: Span, time: int, loop: Effects | None) -> None:
        self.span = span
        self.time = time
        self.loop = loop

    def can_follow(self, time: float) -> bool:
        return time <= (self.loop.end if self.loop else self.time)


class Binding:
    """One declaration of a name. Times count the uses of names, in the order of the text."""

    def __init__(self, name: str, keyword: str, scope: Scope, index: int = -1) -> None:
        self.name = name
        self.keyword = keyword
        self.scope = scope
        self.index = index  # Of the statement that declares it.
        self.hides: Binding | None = None  # For `~`: what the name meant before.
        self.is_used = False
        self.is_counter = False  # Its own `for` loop steps it.
        self.assignments: list[Write] = []
        self.pushes: list[Write] = []
        self.captured = NEVER  # When the first function that mentions it may be made,
        self.captured_at: Span | None = None  # and where it does.
        self.shared = 0.0  # When its value may first be held elsewhere too.
        self.grows = False  # Each `push` on it can be a reassignment.

    def is_reassigned(self) -> bool:
        return bool(self.assignments) or self.is_counter or self.grows


class Scope:
    """A block, or a function's parameters, within `depth` functions and `loops` loops."""

    def __init__(self, outer: Scope | None, depth: int = 0, loops: int = 0, start: int = 0) -> None:
        self.outer = outer
        self.level: int = outer.level + 1 if outer else 0
        self.depth = depth
        self.loops = loops
        self.start = start
        self.statements: tuple[Node, ...] = ()
        self.index = 0  # Of the statement being read.
        self.visible: dict[str, Binding] = {}
        self.coming: dict[str, list[Binding]] = {}  # Declared further on, the nearest last.
        # For each statement, the bindings here that it needs whatever their place in the text.
        self.needs: dict[int, dict[Binding, None]] = {}
        self.calls_before: dict[tuple[str, ...], list[int]] = {}  # Kept by `_replaces`.

    def find(self, name: str) -> Binding | None:
        """The latest declaration so far; but a function can also see one that is still to come."""
        coming: list[Binding] = []
        scope: Scope | None = self
        while scope:
            if scope.depth < self.depth and scope.coming.get(name):
                coming.append(scope.coming[name][-1])
            if earlier := scope.visible.get(name):
                return next((later for later in coming if _replaces(later, earlier)), earlier)
            scope = scope.outer
        return coming[0] if coming else None

    def ordered(self, keep_unused: bool) -> list[Node]:
        """The statements, with hoisted functions as late as they can be, and the boxes needed."""
        statements = self.statements
        order = [index for index, statement in enumerate(statements) if not is_hoisted(statement)]
        if keep_unused:
            order[-1:-1] = [i for i, statement in enumerate(statements) if is_hoisted(statement)]
        result: list[Node] = []
        started: set[int] = set()
        finished: set[int] = set()
        boxed: set[Binding] = set()

        def place(index: int) -> None:
            started.add(index)
            statement, needs = statements[index], self.needs.get(index, ())
            for binding in needs:
                if binding.keyword == "function" and binding.index not in started:
                    place(binding.index)
            for binding in needs:
                is_itself = binding.index == index and names_function(statement)
                if binding.index not in finished and binding not in boxed and not is_itself:
                    boxed.add(binding)
                    result.append(Node("box", statement.span))
                    result[-1].note = binding
            result.append(statement)
            finished.add(index)

        for index in order:
            if index not in started:
                place(index)
        return result


def names_function(declaration: Node) -> bool:
    _, pattern, value = declaration.parts
    return bool(pattern.kind == "name" and value.kind == "function")


def _replaces(later: Binding, earlier: Binding) -> bool:
    """Whether a function that could mean either declaration means the later one.

    As in JavaScript, `let` and `const` hide outer names from a whole block. Otherwise, as in
    WebPPL, the later one counts if nothing that could call the function runs before it.
    """
    scope = later.scope
    if later.keyword != "var" and earlier.scope is not scope:
        return True
    # In WebPPL these are ordinary calls, so `var f = cache(function() { f() })` wraps an older f.
    wrappers = () if later.keyword == "var" else ("cache", "mem")
    if wrappers not in scope.calls_before:
        calls = [_makes_call(statement, wrappers) for statement in scope.statements]
        scope.calls_before[wrappers] = list(accumulate(calls, initial=0))
    calls_before = scope.calls_before[wrappers]
    return calls_before[scope.index] == calls_before[later.index + 1]


def _makes_call(statement: Node, wrappers: tuple[str, ...]) -> bool:
    waiting = [statement]
    while waiting:
        node = waiting.pop()
        if node.kind == "call":
            callee = node.parts[0]
            calls_back = any(argument.kind == "function" for argument in node.parts)
            is_wrapper = callee.is_name(*wrappers) or callee.member_name() == "cache"
            if not is_wrapper and (callee.kind != "member" or calls_back):
                return True
        if node.kind != "function":
            waiting += node.children()
    return False
