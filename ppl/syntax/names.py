"""Finds what each name means, what each statement changes, and which assignments are sound.

It leaves notes on the tree: a name's `Binding` (None if the program does not bind it), the
`Effects` of an `if` or a loop, and a function's binding for `arguments` if it uses that.
"""

from __future__ import annotations

from collections.abc import Callable
from math import inf, nan

from ppl import limits
from ppl.errors import Error, Span, did_you_mean
from ppl.syntax import mistakes
from ppl.syntax.scopes import NEVER, Binding, Effects, Scope, Write
from ppl.syntax.tree import Node, is_hoisted, names_in

_CONSTANTS = {"undefined": None, "Infinity": inf, "NaN": nan, "True": True, "False": False}
_RESIZING_METHODS = ("push", "pop", "shift", "unshift", "splice")
# These keep no hold on the array that they are given.
_READING_METHODS = ("at", "concat", "includes", "indexOf", "join", "slice")
_READING_FUNCTIONS = ("first", "last", "listMean", "product", "sum")
_SHARING_ADVICE = (
    "return the new value instead (see `map` and `reduce`), use a `for` loop, or keep it in "
    "`globalStore`"
)


class Names:
    """One pass over a program. Each statement's method says whether it can reach its own end."""

    def __init__(self, program: Node) -> None:
        self.globals: dict[str, Span] = {}
        self.resizes_arrays = False
        self.scope = self.top = Scope(None)
        self.effects = Effects()
        self.loops: list[Effects] = []
        self.allowed_jumps: tuple[str, ...] = ("return",)
        self.stepping: Scope | None = None  # The `for` loop whose update is being read.
        self.written: dict[Binding, None] = {}
        self.made: list[int] = []  # The earliest time at which each enclosing function is made.
        self.time = 0
        self._statements(program)
        for binding in self.written:
            self._judge_writes(binding)

    def visit(self, node: Node) -> bool:
        method: Callable[[Node], bool | None] | None = getattr(self, "_" + node.kind, None)
        if method:
            return method(node) is not False
        for child in node.children():
            self.visit(child)
        return True

    # Statements

    def _block(self, node: Node) -> bool:
        self._enter(node)
        falls_through = self._statements(node)
        self._leave()
        return falls_through

    def _enter(self, node: Node) -> None:
        self.time += 1
        self.scope = Scope(self.scope, len(self.made), len(self.loops), self.time)
        if self.scope.level > 2 * limits.NESTING.value:  # A function or a loop has two scopes.
            raise mistakes.too_deep(node.span)

    def _leave(self) -> None:
        assert self.scope.outer
        self.scope = self.scope.outer

    def _statements(self, block: Node) -> bool:
        scope = self.scope
        scope.statements = block.parts
        for index in reversed(range(len(block.parts))):
            statement = block.parts[index]
            if statement.kind == "declare":
                for name in reversed(list(names_in(statement.parts[1]))):
                    name.note = Binding(name.parts[0], statement.parts[0], scope, index)
                    if is_hoisted(statement):
                        scope.visible[name.parts[0]] = name.note
                    else:
                        scope.coming.setdefault(name.parts[0], []).append(name.note)
        falls_through = True
        for scope.index, statement in enumerate(block.parts):
            falls_through &= self.visit(statement)
        block.parts = tuple(scope.ordered(keep_unused=scope is self.top))
        return falls_through

    def _declare(self, node: Node) -> None:
        keyword, pattern, value = node.parts
        if keyword == "function":
            self.scope.visible[pattern.parts[0]] = pattern.note
        elif keyword == "~" and pattern.kind == "name":
            pattern.note.hides = self.scope.find(pattern.parts[0])
        self.visit(value)
        if keyword != "function":
            self._pattern(pattern, self._reveal)
        is_array = value.kind == "array" or (
            value.kind == "constant" and type(value.parts[0]) is list
        )
        if is_array and pattern.kind == "name" and pattern.note.captured == NEVER:
            pattern.note.shared = NEVER

    def _reveal(self, name: Node) -> None:
        self.scope.visible[name.parts[0]] = self.scope.coming[name.parts[0]].pop()

    def _introduce(self, name: Node, keyword: str = "let") -> None:
        name.note = self.scope.visible[name.parts[0]] = Binding(name.parts[0], keyword, self.scope)

    def _pattern(self, node: Node, bind: Callable[[Node], None]) -> None:
        if node.kind == "name":
            bind(node)
        elif node.kind == "default":
            self.visit(node.parts[1])
            self._pattern(node.parts[0], bind)
        elif node.kind == "entry":
            self.visit(node.parts[0])
            self._pattern(node.parts[1], bind)
        else:
            for part in node.parts:
                self._pattern(part, bind)

    def _watch(self, node: Node) -> tuple[Effects, Effects]:
        """Start to gather the effects of a statement. Gives those around it, and its own."""
        around, self.effects = self.effects, Effects()
        node.note = self.effects
        return around, self.effects

    def _report(self, around: Effects, effects: Effects, is_loop: bool) -> None:
        """Pass on to the statement around this one whatever reaches outside it."""
        level = self.scope.level
        effects.written = {b: None for b in effects.written if b.scope.level <= level}
        effects.end = self.time
        around.written |= effects.written
        around.jumps |= effects.jumps & {"return"} if is_loop else effects.jumps
        self.effects = around

    def _if(self, node: Node) -> bool:
        test, then, otherwise = node.parts
        self.visit(test)
        around, effects = self._watch(node)
        effects.falls_through = self.visit(then), self.visit(otherwise)
        self._report(around, effects, is_loop=False)
        return any(effects.falls_through)

    def _loop(self, node: Node) -> None:
        test, update, body, _ = node.parts
        around, effects = self._watch(node)
        self.loops.append(effects)
        self.visit(test)
        self._loop_body(body)
        if update:
            stepping, self.stepping = self.stepping, self.scope
            self.visit(update)
            self.stepping = stepping
        self.loops.pop()
        self._report(around, effects, is_loop=True)

    def _for_of(self, node: Node) -> None:
        keyword, pattern, items, body = node.parts
        self.visit(items)
        around, effects = self._watch(node)
        self.loops.append(effects)
        self._enter(node)
        self._pattern(pattern, lambda name: self._introduce(name, keyword))
        self._loop_body(body)
        self._leave()
        self.loops.pop()
        self._report(around, effects, is_loop=True)

    def _loop_body(self, body: Node) -> None:
        allowed, self.allowed_jumps = self.allowed_jumps, ("return", "break", "continue")
        self.visit(body)
        self.allowed_jumps = allowed

    def _switch(self, node: Node) -> bool:
        allowed = self.allowed_jumps
        self.allowed_jumps = tuple(jump for jump in allowed if jump != "break")
        falls_through = self.visit(node.parts[0])
        self.allowed_jumps = allowed
        return falls_through

    def _return(self, node: Node) -> bool:
        if node.kind not in self.allowed_jumps:
            place = "in a loop, or last in a `case`" if node.kind == "break" else "in a loop"
            raise Error(f"`{node.kind}` must be {place}", at=node.span)
        if node.kind == "return":
            self._evaluate(node)
        self.effects.jumps.add(node.kind)
        return False

    _break = _continue = _return

    def _posterior(self, node: Node) -> None:
        raise Error("`posterior` belongs at the top level", at=node.span, help="use `return` here")

    def _evaluate(self, node: Node) -> None:
        """`xs.push(v)` may be a mere reassignment, which is known once all of `xs`'s uses are."""
        call = node.parts[0]
        owner = (
            call.parts[0].parts[0]
            if call.kind == "call" and call.parts[0].member_name() == "push"
            else None
        )
        if not owner or owner.kind != "name":
            self.visit(call)
            return
        self._read(owner)
        for argument in call.parts[1:]:
            self.visit(argument)
        if owner.note:
            owner.note.pushes.append(self._write(owner))
            call.note = owner.note
        else:
            self.resizes_arrays = True

    # Expressions

    def _function(self, node: Node) -> None:
        name, parameters, body, is_arrow = node.parts
        outer = self.effects, self.allowed_jumps
        self.effects, self.allowed_jumps = Effects(), ("return",)
        around = self.scope
        is_early = bool(around.statements) and is_hoisted(around.statements[around.index])
        self.made.append(around.start if is_early else self.time + 1)
        self._enter(node)
        arguments = Binding("arguments", "const", self.scope)
        if not is_arrow:
            self.scope.visible["arguments"] = arguments
        if name:
            self._introduce(name, "const")
        self._pattern(parameters, self._introduce)
        self.visit(body)
        self._leave()
        self.made.pop()
        self.effects, self.allowed_jumps = outer
        node.note = arguments if arguments.is_used else None

    def _name(self, node: Node) -> None:
        self._read(node)
        if node.note:
            node.note.shared = min(node.note.shared, self.time)

    def _read(self, node: Node) -> None:
        """Resolve an expression whose value is looked at here, but is not kept."""
        if node.kind != "name":
            self.visit(node)
            return
        self.time += 1
        name = node.parts[0]
        binding = node.note = self.scope.find(name)
        if not binding:
            if name in _CONSTANTS:
                node.kind, node.parts = "constant", (_CONSTANTS[name],)
            else:
                self.globals.setdefault(name, node.span)
            return
        binding.is_used = True
        home = binding.scope
        is_captured = home.depth < self.scope.depth
        if binding.index >= 0 and (is_captured or binding.keyword == "function"):
            home.needs.setdefault(home.index, {})[binding] = None
        if is_captured:
            time = self.made[home.depth]
            if time < binding.captured:
                binding.captured, binding.captured_at = time, node.span
            binding.shared = min(binding.shared, time)

    def _member(self, node: Node) -> None:
        self._read(node.parts[0])
        self.visit(node.parts[1])

    def _spread(self, node: Node) -> None:
        self._read(node.parts[0])

    def _call(self, node: Node) -> None:
        callee, *arguments = node.parts
        method = callee.member_name()
        self.resizes_arrays |= method in _RESIZING_METHODS
        if callee.kind == "member" and method not in _READING_METHODS:
            self.visit(callee.parts[0])
            self.visit(callee.parts[1])
        else:
            self.visit(callee)
        only_reads = callee.is_name(*_READING_FUNCTIONS) and not callee.note
        for argument in arguments:
            if only_reads:
                self._read(argument)
            else:
                self.visit(argument)

    def _default(self, node: Node) -> None:
        raise Error("a field's value follows `:`, not `=`", at=node.span)

    def _assign(self, node: Node) -> None:
        self.visit(node.parts[1])
        self._pattern(node.parts[0], self._reassign)

    def _update(self, node: Node) -> None:
        target, _, value, _ = node.parts
        self.visit(value)
        if target.kind == "name":
            self._reassign(target)
            return
        self.visit(target)
        owner = target.parts[0]
        if not owner.is_name("globalStore") or owner.note:
            raise Error(
                "only a variable or a field of `globalStore` can be assigned",
                at=target.span,
                help="make a changed copy: `o = {...o, key: value}`, or for an array "
                "`xs = xs.map((x, j) => j === i ? value : x)`; `xs.push(value)` appends",
            )

    def _reassign(self, target: Node) -> None:
        name = target.parts[0]
        self._name(target)
        binding = target.note
        if not binding:
            advice = did_you_mean(name, self.scope.visible) or f"declare it: `let {name} = ...`"
            if name == "globalStore":
                advice = "assign to one of its fields: `globalStore.x = ...`"
            raise Error(f"`{name}` is assigned but was never declared", at=target.span, help=advice)
        if binding.scope.depth < self.scope.depth:
            message = f"a function cannot assign to `{name}`, which is captured from outside it"
            raise Error(message, at=target.span, help=_SHARING_ADVICE)
        if binding.keyword in ("const", "function"):
            message = f"`{name}` is declared with `{binding.keyword}`, so it cannot be assigned"
            raise Error(message, at=target.span, help="declare it with `let`")
        write = self._write(target)
        if binding.scope is self.stepping:  # Each turn has a counter of its own.
            binding.is_counter = True
        else:
            binding.assignments.append(write)

    def _write(self, target: Node) -> Write:
        binding = target.note
        self.effects.written[binding] = self.written[binding] = None
        outermost = binding.scope.loops
        loop = self.loops[outermost] if outermost < len(self.loops) else None
        return Write(target.span, self.time, loop)

    def _judge_writes(self, binding: Binding) -> None:
        """A function holds the value that it captured, so the variable must not change later."""
        for write in binding.assignments:
            if binding.captured_at and write.can_follow(binding.captured):
                raise Error(
                    f"`{binding.name}` cannot be assigned, because a function has captured it",
                    at=write.span,
                    label=f"the function uses it on line {binding.captured_at.line}",
                    help="pass it to the function as an argument, let the function use a `const` "
                    "copy, or keep it in `globalStore`",
                )
        is_shared = any(push.can_follow(binding.shared) for push in binding.pushes)
        binding.grows = bool(binding.pushes) and not is_shared
        self.resizes_arrays |= is_shared
