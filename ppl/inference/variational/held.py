"""Stages one guided execution, with its control flow held fixed.

Whenever the program needs to know a random number, it is told the number's value at one draw of
the noise. The graph then serves every draw that gives the same answers.
`mcmc/trace_staging.py` does the same for a trace.
"""

from __future__ import annotations

from collections.abc import Sequence
from operator import is_
from typing import Any

from ppl.errors import Error, Span
from ppl.graph.contents import KNOWN, parts_of, with_parts
from ppl.graph.gradient import depending_on
from ppl.graph.path import Workspace
from ppl.graph.results import nodes_in
from ppl.inference.variational.inputs import Point
from ppl.inference.variational.staging import Guided, GuidedStager
from ppl.interpreter.builtins import Builtin
from ppl.interpreter.execution import Effect, Execution
from ppl.interpreter.frames import Frame, Site, State
from ppl.interpreter.values import Value
from ppl.numeric.node import Node, Term, Unstageable, ancestors

# These change an array or object without looking at what is in it.
_MOVING = frozenset(
    ["array#push", "array#unshift", "array#pop", "array#shift", "array#reverse", "Object.assign"]
)


class _Deciding(Workspace):
    path: Held

    def boolean(self, truth: Term) -> Value:
        return super().boolean(self.path.settled(truth) if self.path.holds_comparisons else truth)


class Held(Guided):
    """`questions` are the nodes whose values the program was told, and `decisions` those values."""

    is_held = True
    holds_comparisons = True

    def __init__(self, parent: Execution, origin: Span, point: Point) -> None:
        workspace = _Deciding(parent, 0)
        super().__init__(parent, workspace, origin, point)
        workspace.path = self
        self.questions: list[Node] = []
        self.is_reusable = True
        self.lost_gradient: Error | None = None

    def settled(self, number: Term) -> Term:
        if type(number) is not Node or number.row is not None:
            return number
        self.questions.append(number)
        self.decisions.append(self.point(number))
        return self.decisions[-1]

    def is_moving(self, node: Node) -> bool:
        """Whether gradients are taken by this node."""
        return node in self.point.inputs.places

    def effect(self, kind: Effect) -> bool:
        if kind == "state" or self.depth or self.row is not None:
            return super().effect(kind)
        self.is_reusable = False
        if kind == "mutation":
            self.workspace.contents.close()  # What it knows of the values is no longer true.
        return Execution.effect(self, kind)

    def weigh(self, log_weight: Term) -> None:
        if self.lost_gradient and log_weight != 0.0:
            raise self.lost_gradient
        super().weigh(log_weight)


class HeldStager(GuidedStager):
    guided: Held

    def operate(self, operator: str, operands: list[Value]) -> Value:
        try:
            return super().operate(operator, operands)
        except Unstageable:
            # Reading an item needs the value of the key, and not those of the other items.
            kept = 1 if operator == "get" and type(operands[0]) is not Node else 0
            return super().operate(operator, [*operands[:kept], *self.known(operands[kept:])])

    def invoke(
        self, receiver: Value, name: str, arguments: list[Value], site: Site, after: Frame
    ) -> State:
        receiver = self.guided.settled(receiver)
        return super().invoke(receiver, name, arguments, site, after)

    def memoise(self, builtin: Builtin, arguments: Sequence[Value]) -> Value:
        if builtin.name == "$memKey":
            key = [x if self.is_smooth(x) else self.known([x])[0] for x in arguments[1]]
            arguments = [arguments[0], key]
        return super().memoise(builtin, arguments)

    def call_builtin(
        self, builtin: Builtin, arguments: Sequence[Value], site: Site, after: Frame
    ) -> State:
        path = self.path
        try:
            return super().call_builtin(builtin, arguments, site, after)
        except Unstageable:
            if path is not self.guided or path.row is not None or path.depth:
                raise
        context = (path, site.address) if builtin.effectful else ()
        if builtin.name in _MOVING:
            return after, [builtin.function(*context, *arguments)]
        # Most built-ins need only their plain numbers, such as an index, and not what they move.
        plain = [self.guided.settled(x) if not self.is_smooth(x) else x for x in arguments]
        if any(new is not old for new, old in zip(plain, arguments, strict=True)):
            return self.call_builtin(builtin, plain, site, after)
        value = builtin.function(*context, *self.known(arguments))
        given = nodes_in(self.contents.spelt_out(list(arguments)))
        smooth = {self.guided.point(node): node for node in given if self.is_smooth(node)}

        def restored(part: Value) -> Value:
            """A number that the built-in only moved, as `sort` does, is a node again."""
            if type(part) is not float:
                old = parts_of(part)
                new = list(map(restored, old))
                return part if all(map(is_, old, new)) else with_parts(part, new)
            if not part.is_integer() and part not in smooth:
                name = builtin.name.rpartition("#")[2].lstrip("%$")
                self.guided.lost_gradient = path.place(Error(f"`{name}` has no gradient"))
            return part if part.is_integer() else smooth.get(part, part)

        return after, [restored(value) if smooth else value]

    def known(self, values: Sequence[Value]) -> Any:
        if self.path.row is not None:
            raise Unstageable("each row of data needs a value of its own")
        return self.contents.replace(self.contents.spelt_out(list(values)), self.guided.settled)

    def is_smooth(self, value: Value) -> bool:
        """Whether a number in the value varies smoothly with one that is moving."""
        if self.contents.of(value) is KNOWN:
            return False
        nodes = nodes_in(self.contents.spelt_out(value))
        sources = ancestors(nodes)
        return not depending_on(filter(self.guided.is_moving, sources), sources).isdisjoint(nodes)
