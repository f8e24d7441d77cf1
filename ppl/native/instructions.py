"""Writes nodes as LLVM instructions, on single numbers or on vectors of them."""

from __future__ import annotations

from collections.abc import Container, Sequence
from math import nan

from ppl.native.elementary import SCALAR_FORMULAS, VECTOR_FORMULAS
from ppl.native.subset.primitives import bits_of
from ppl.numeric import ops
from ppl.numeric.node import Node, Term
from ppl.numeric.operations import OPERATIONS
from ppl.numeric.special import FRACTION_START, fraction_step, has_fraction


class Writer:
    """The body of one function, in which a value is `width` numbers or truths."""

    def __init__(self, width: int, finite: Container[Term]) -> None:
        self.width = width
        self.finite = finite
        self.real = self.lanes("double")
        self.truth = self.lanes("i1")
        self.lines: list[str] = []
        self.declarations: set[str] = set()
        self.block = "entry"
        self.numbers: dict[Term, str] = {}
        self._truths: dict[Term, str] = {}
        self._formulas = SCALAR_FORMULAS if width == 1 else VECTOR_FORMULAS
        self._expansions: dict[Term, Term] = {}

    def lanes(self, element: str) -> str:
        return element if self.width == 1 else f"<{self.width} x {element}>"

    def constant(self, element: str, text: object) -> str:
        return str(text) if self.width == 1 else f"splat ({element} {text})"

    def let(self, instruction: str) -> str:
        name = f"%v{len(self.lines)}"
        self.lines.append(f"{name} = {instruction}")
        return name

    def begin(self, block: str) -> None:
        self.block = block
        self.lines.append(f"{block}:")

    def call(self, result: str, function: str, *arguments: tuple[str, str]) -> str:
        types = ", ".join(kind for kind, _ in arguments)
        self.declarations.add(f"declare {result} @{function}({types}) nounwind")
        return self.let(f"call {result} @{function}({', '.join(map(' '.join, arguments))})")

    def at(self, element: str, pointer: str, offset: object) -> str:
        return self.let(f"getelementptr {element}, ptr {pointer}, i32 {offset}")

    def load(self, kind: str, pointer: str) -> str:
        return self.let(f"load {kind}, ptr {pointer}, align 4")

    def store(self, kind: str, value: str, pointer: str) -> None:
        self.lines.append(f"store {kind} {value}, ptr {pointer}, align 8")

    def vector(self, element: str, values: Sequence[str]) -> str:
        if self.width == 1:
            return values[0]
        vector = "poison"
        for lane, value in enumerate(values):
            where = f"{self.lanes(element)} {vector}"
            vector = self.let(f"insertelement {where}, {element} {value}, i32 {lane}")
        return vector

    def spread(self, element: str, value: str) -> str:
        """The value in every lane."""
        if self.width == 1:
            return value
        kind, first = self.lanes(element), self.vector(element, [value])
        mask = f"{self.lanes('i32')} zeroinitializer"
        return self.let(f"shufflevector {kind} {first}, {kind} poison, {mask}")

    def sum_of_lanes(self, value: str) -> str:
        if self.width == 1:
            return value
        function = f"llvm.vector.reduce.fadd.v{self.width}f64"
        self.declarations.add(f"declare double @{function}(double, {self.real})")
        return self.let(f"call reassoc double @{function}(double -0.0, {self.real} {value})")

    def number(self, term: Term) -> str:
        term = self.write(term)
        if not isinstance(term, Node):
            return self.constant("double", f"0x{bits_of(term) % 2**64:016X}")
        if term not in self.numbers:
            self.numbers[term] = self._choose(self._truths[term], 1.0, 0.0)
        return self.numbers[term]

    def _test(self, term: Term) -> str:
        term = self.write(term)
        if not isinstance(term, Node):
            return self.constant("i1", "true" if term else "false")
        if term not in self._truths:
            zero = self.number(0.0)
            self._truths[term] = self.let(f"fcmp une {self.real} {self.numbers[term]}, {zero}")
        return self._truths[term]

    def _choose(self, test: str, x: Term, y: Term) -> str:
        arms = f"{self.real} {self.number(x)}, {self.real} {self.number(y)}"
        return self.let(f"select {self.truth} {test}, {arms}")

    def _expanded(self, term: Term) -> Term:
        """The term itself if it is an instruction, or else the last instruction of its formula."""
        while isinstance(term, Node):
            if term not in self._expansions:
                self._expansions[term] = self._formula(term)
            if self._expansions[term] is term:
                break
            term = self._expansions[term]
        return term

    def _formula(self, node: Node) -> Term:
        if node.kind == "weigh" and node.operands[1] in self.finite:
            return node.graph.apply("multiply", *node.operands)
        if node.kind not in OPERATIONS:
            return node
        form = self._formulas.get(node.kind, OPERATIONS[node.kind].native)
        return node if isinstance(form, str) else form(*node.operands)

    def _is_missing(self, term: Term) -> bool:
        return isinstance(term, Node) and term not in self.numbers and term not in self._truths

    def write(self, term: Term) -> Term:
        """Writes whatever the term still needs, and gives its expansion."""
        term = self._expanded(term)
        pending = [term]
        while pending:
            node = pending.pop()
            if isinstance(node, Node) and self._is_missing(node):
                missing = [x for x in map(self._expanded, node.operands) if self._is_missing(x)]
                if missing:
                    pending += [node, *reversed(missing)]
                elif node.kind in OPERATIONS and OPERATIONS[node.kind].truth:
                    self._truths[node] = self._logic(node)
                else:
                    self.numbers[node] = self._arithmetic(node)
        return term

    def _logic(self, node: Node) -> str:
        form = str(OPERATIONS[node.kind].native)
        if form.startswith("fcmp"):
            return self.let(f"{form} {self.real} {', '.join(map(self.number, node.operands))}")
        tests = [self._test(operand) for operand in node.operands]
        if form == "not":
            form, tests = "xor", [*tests, self._test(1.0)]
        return self.let(f"{form} {self.truth} {', '.join(tests)}")

    def _arithmetic(self, node: Node) -> str:
        if node.kind == "where":
            return self._choose(self._test(node.operands[0]), *node.operands[1:])
        if node.kind == "rarely":
            return self._rarely(node.data, *node.operands)
        operands = [self.number(operand) for operand in node.operands]
        if node.kind == "beta_fraction":
            return self._fraction(node)
        if node.kind == "bits":
            return self._bits(operands[0], *node.data)
        if node.kind == "fetch":
            places = self.let(f"fptosi {self.real} {operands[0]} to {self.lanes('i32')}")
            return self.gather("%constants", self._apart("i32", places))
        form = str(OPERATIONS[node.kind].native)
        if form in ("fadd", "fsub", "fmul", "fdiv", "fneg"):
            return self.let(f"{form} contract {self.real} {', '.join(operands)}")
        if form.startswith("llvm."):
            suffix = "f64" if self.width == 1 else f"v{self.width}f64"
            return self.call(self.real, f"{form}.{suffix}", (self.real, operands[0]))
        return self._call_per_lane(form, operands)

    def gather(self, base: str, places: Sequence[str]) -> str:
        return self.vector(
            "double", [self.load("double", self.at("double", base, p)) for p in places]
        )

    def _apart(self, element: str, value: str) -> list[str]:
        if self.width == 1:
            return [value]
        whole = f"{self.lanes(element)} {value}"
        return [self.let(f"extractelement {whole}, i32 {lane}") for lane in range(self.width)]

    def _call_per_lane(self, function: str, operands: Sequence[str]) -> str:
        lanes = zip(*[self._apart("double", operand) for operand in operands], strict=True)
        results = [self.call("double", function, *[("double", x) for x in lane]) for lane in lanes]
        return self.vector("double", results)

    def _bits(self, value: str, instruction: str, integer: int) -> str:
        whole = self.lanes("i64")
        bits = self.let(f"bitcast {self.real} {value} to {whole}")
        result = self.let(f"{instruction} {whole} {bits}, {self.constant('i64', integer)}")
        return self.let(f"bitcast {whole} {result} to {self.real}")

    def _any_lane(self, test: Term) -> str:
        mask = self.let(f"bitcast {self.truth} {self._test(test)} to i{self.width}")
        return self.let(f"icmp ne i{self.width} {mask}, 0")

    def _fraction(self, node: Node) -> str:
        """A loop that runs until every lane has converged. Each keeps its value from then."""
        starts = list(map(self.number, (*FRACTION_START, has_fraction(*node.operands), nan)))
        before, top = self.block, len(self.lines)
        carried = [node.graph.intern("carried", (), (top, k)) for k in range(len(starts))]
        self.numbers.update((x, f"%carried{top}.{k}") for k, x in enumerate(carried))
        self.lines.append(f"br label %fraction{top}")
        self.begin(f"fraction{top}")
        self.lines.append("")  # The phi nodes go here, once their values are known.
        *state, going, value = carried
        following, goes_on = fraction_step(*node.operands, *state)
        going, value = going & goes_on, ops.where(going, following[-1], value)
        self.lines[top + 2] = "\n".join(
            f"{self.numbers[x]} = phi {self.real} "
            f"[{start}, %{before}], [{self.number(after)}, %{self.block}]"
            for x, start, after in zip(carried, starts, [*following, going, value], strict=True)
        )
        self.lines.append(f"br i1 {self._any_lane(going)}, label %{self.block}, label %ended{top}")
        self.begin(f"ended{top}")
        return self.number(value)

    def _rarely(self, function: str, needed: Term, *operands: Term) -> str:
        arguments = [self.number(operand) for operand in operands]
        any_lane = self._any_lane(needed)
        before, rare, after = self.block, f"rare{len(self.lines)}", f"after{len(self.lines)}"
        weights = '!prof !{!"branch_weights", i32 1, i32 1000}'
        self.lines.append(f"br i1 {any_lane}, label %{rare}, label %{after}, {weights}")
        self.begin(rare)
        result = self._call_per_lane(function, arguments)
        self.lines.append(f"br label %{after}")
        self.begin(after)
        return self.let(f"phi {self.real} [{result}, %{rare}], [{self.number(0.0)}, %{before}]")
