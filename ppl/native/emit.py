"""Writes the LLVM module that runs a tape: a function for each loop, and one that calls them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple, cast

from ppl.graph.builder import Builder
from ppl.graph.gradient import gradients, is_smooth
from ppl.native.instructions import Writer
from ppl.native.tape import ADJACENT, LITERAL, UNIFORM, Loop, Operand, Record
from ppl.native.templates import ACTIVE, CONSTANT
from ppl.numeric import ops
from ppl.numeric.node import Term, ancestors

ENTRY = "density"


class Header(NamedTuple):
    """The 64-bit words that start a workspace: addresses, but for the last three."""

    records: int
    slots: int
    constants: int
    starts: int
    edges: int
    values: int
    adjoints: int
    partials: int
    variable_bytes: int
    gradient_bytes: int
    size: int  # The number of slots.


_ARRAYS = "ptr noalias %slots, ptr noalias %constants, ptr noalias %values, ptr noalias %partials"

# A product of zero and NaN or infinity counts as zero. That is rare, so a slot's edges are first
# summed with no test, and again with one only if the sum is NaN.
_DRIVER = """
declare void @llvm.memcpy.p0.p0.i64(ptr, ptr, i64, i1)
declare void @llvm.memset.p0.i64(ptr, i8, i64, i1)

define double @{entry}(ptr %x, ptr %gradient, ptr %workspace) nounwind {{
entry:
{header}
  %value_bytes = shl i64 %size, 3
  call void @llvm.memset.p0.i64(ptr %values, i8 0, i64 %value_bytes, i1 false)
  call void @llvm.memcpy.p0.p0.i64(ptr %values, ptr %x, i64 %variable_bytes, i1 false)
  br label %step
step:
  %record = phi ptr [%records, %entry]{next_records}
  %loop = load i32, ptr %record
  switch i32 %loop, label %backward [{cases}]
{calls}
backward:
  %last = sub i64 %size, 1
  %seed = getelementptr double, ptr %adjoints, i64 %last
  store double 1.0, ptr %seed
  %wanted = icmp ne i64 %gradient_bytes, 0
  br i1 %wanted, label %slot, label %done
slot:
  %above = phi i64 [%last, %backward], [%this, %keep]
  %this = sub i64 %above, 1
  %first.at = getelementptr i32, ptr %starts, i64 %this
  %end.at = getelementptr i32, ptr %starts, i64 %above
  %first.32 = load i32, ptr %first.at
  %end.32 = load i32, ptr %end.at
  %first = zext i32 %first.32 to i64
  %end = zext i32 %end.32 to i64
  %unused = icmp eq i64 %first, %end
  br i1 %unused, label %keep, label %quick
quick:
{quick}
  %quick.sum = fadd double %quick.before, %quick.product
  br i1 %quick.more, label %quick, label %check
check:
  %suspect = fcmp uno double %quick.sum, 0.0
  br i1 %suspect, label %careful, label %keep
careful:
{careful}
  %no_adjoint = fcmp oeq double %careful.adjoint, 0.0
  %no_partial = fcmp oeq double %careful.partial, 0.0
  %nothing = or i1 %no_adjoint, %no_partial
  %counted = select i1 %nothing, double 0.0, double %careful.product
  %careful.sum = fadd double %careful.before, %counted
  br i1 %careful.more, label %careful, label %keep
keep:
  %adjoint = phi double [0.0, %slot], [%quick.sum, %check], [%careful.sum, %careful]
  %adjoint.at = getelementptr double, ptr %adjoints, i64 %this
  store double %adjoint, ptr %adjoint.at
  %finished = icmp eq i64 %this, 0
  br i1 %finished, label %copy, label %slot
copy:
  call void @llvm.memcpy.p0.p0.i64(ptr %gradient, ptr %adjoints, i64 %gradient_bytes, i1 false)
  br label %done
done:
  %result.at = getelementptr double, ptr %values, i64 %last
  %result = load double, ptr %result.at
  ret double %result
}}
"""

_EDGE = """\
  %{0}.edge = phi i64 [%first, %{1}], [%{0}.next, %{0}]
  %{0}.before = phi double [0.0, %{1}], [%{0}.sum, %{0}]
  %{0}.user.at = getelementptr [2 x i32], ptr %edges, i64 %{0}.edge, i32 0
  %{0}.place.at = getelementptr [2 x i32], ptr %edges, i64 %{0}.edge, i32 1
  %{0}.user = load i32, ptr %{0}.user.at
  %{0}.place = load i32, ptr %{0}.place.at
  %{0}.adjoint.at = getelementptr double, ptr %adjoints, i32 %{0}.user
  %{0}.partial.at = getelementptr double, ptr %partials, i32 %{0}.place
  %{0}.adjoint = load double, ptr %{0}.adjoint.at
  %{0}.partial = load double, ptr %{0}.partial.at
  %{0}.product = fmul double %{0}.adjoint, %{0}.partial
  %{0}.next = add i64 %{0}.edge, 1
  %{0}.more = icmp ne i64 %{0}.next, %end"""


def module(loops: Sequence[Loop]) -> str:
    functions = [_LoopFunction(loop) for loop in loops]
    declarations = {line for function in functions for line in function.writer.declarations}
    numbers = range(len(loops))
    header = [
        f"  %{name}.at = getelementptr i64, ptr %workspace, i64 {place}\n"
        f"  %{name} = load {'ptr' if place < len(Header._fields) - 3 else 'i64'}, ptr %{name}.at"
        for place, name in enumerate(Header._fields)
    ]
    calls = [
        f"run{n}:\n  %next{n} = call ptr @loop{n}(ptr %record, {_ARRAYS})\n  br label %step"
        for n in numbers
    ]
    driver = _DRIVER.format(
        entry=ENTRY,
        header="\n".join(header),
        next_records="".join(f", [%next{n}, %run{n}]" for n in numbers),
        cases=" ".join(f"i32 {n}, label %run{n}" for n in numbers),
        calls="\n".join(calls),
        quick=_EDGE.format("quick", "slot"),
        careful=_EDGE.format("careful", "check"),
    )
    definitions = [
        f"define internal ptr @loop{n}(ptr %record, {_ARRAYS}) nounwind {{\nentry:\n"
        + "\n".join(function.writer.lines)
        + "\n}"
        for n, function in enumerate(functions)
    ]
    return "\n".join([*sorted(declarations), *definitions, driver])


def _result(graph: Builder, loop: Loop, operands: Sequence[Term]) -> Term:
    """The loop's code as nodes."""
    described = list(zip(loop.operands, operands, strict=True))
    uniform = {term for x, term in described if x.access in (LITERAL, UNIFORM) and loop.width > 1}
    smooth: Any = {term for x, term in described if x.source == ACTIVE}
    results: list[Any] = []
    for kind, *references in loop.code:
        given = [results[r] if r >= 0 else operands[~r] for r in references]
        result: Any
        if kind == "lookup":
            result = graph.intern("fetch", (_place(*given),))
        elif kind == "logsumexp":
            result = ops.logsumexp_formula(*given)
        elif kind == "divide" and given[1] in uniform and not smooth.isdisjoint(given):
            # One rounding more would matter to whole numbers, which have no gradient.
            result = ops.multiply(given[0], ops.divide(1.0, given[1]))
        else:
            result = graph.apply(kind, *given)
        if is_smooth(result) and not smooth.isdisjoint(given):
            smooth.add(result)
        results.append(result)
    return cast(Term, results[-1])


def _place(table: Term, *axes: Term) -> Any:
    """Where an entry is among the constants. Any index, even NaN, gives a place in the table."""
    place: Any = 0.0
    for index, length in zip(axes[::2], axes[1::2], strict=True):
        inside = ops.where(ops.less(index, length), ops.floor(index), length - 1.0)
        place = place * length + ops.where(ops.less(0.0, index), inside, 0.0)
    return table + place


class _Cursor:
    """A pointer that moves on, in each turn of the loop, past all that the turn has used."""

    def __init__(self, writer: Writer, name: str, element: str, offset: str) -> None:
        self.writer = writer
        self.name = f"%{name}.now"
        self.element = element
        self.start = writer.at(element, f"%{name}", offset)
        self.used = 0

    def take(self, count: int) -> str:
        self.used += count
        return self.writer.at(self.element, self.name, self.used - count)


class _LoopFunction:
    """Runs the step whose record it is given, and returns the next record."""

    def __init__(self, loop: Loop) -> None:
        self.loop = loop
        graph = Builder()
        terms = [x.literal if x.access == LITERAL else graph.variable() for x in loop.operands]
        self.operands = list(zip(loop.operands, terms, strict=True))
        self.result = _result(graph, loop, terms)
        active: list[tuple[Operand, Any]] = [x for x in self.operands if x[0].source == ACTIVE]
        partials = gradients(self.result, [term for _, term in active])
        self.summed: list[Term] = []
        self.stored: list[Term] = []
        for (operand, _), partial in zip(active, partials, strict=True):
            (self.summed if loop.sums_partial(operand) else self.stored).append(partial)

        self.writer = Writer(loop.width, {term for x, term in self.operands if x.finite})
        self.fields = 0
        self.record = Record(*[self._field() for _ in Record._fields])
        self.slots = _Cursor(self.writer, "slots", "i32", self.record.slots)
        self.constants = _Cursor(self.writer, "constants", "double", self.record.constants)
        self.partials = _Cursor(self.writer, "partials", "double", self.record.partials)
        self.out = _Cursor(self.writer, "values", "double", self.record.out)
        self._load_uniforms()
        self._finish(self._loop())

    def _field(self) -> str:
        self.fields += 1
        return self.writer.load("i32", self.writer.at("i32", "%record", self.fields - 1))

    def _load_uniforms(self) -> None:
        w = self.writer
        for operand, term in self.operands:
            if operand.access == UNIFORM:
                base = "%constants" if operand.source == CONSTANT else "%values"
                value = w.load("double", w.at("double", base, self._field()))
                w.numbers[term] = w.spread("double", value)
        # What depends on these alone is computed before the loop.
        fixed = set(w.numbers)
        for node in ancestors([self.result, *self.stored, *self.summed]):
            if node.operands and all(type(x) is float or x in fixed for x in node.operands):
                fixed.add(node)
                w.write(node)

    def _load_row(self, operand: Operand) -> str:
        w = self.writer
        if operand.source == CONSTANT:
            return w.load(w.real, self.constants.take(w.width))
        if operand.access == ADJACENT:
            return w.load(w.real, w.at("double", "%values", w.load("i32", self.slots.take(1))))
        return w.gather("%values", [w.load("i32", self.slots.take(1)) for _ in range(w.width)])

    def _loop(self) -> list[str]:
        """Gives the sums that it has kept: the result's, then those of partials."""
        w = self.writer
        before = w.block
        w.lines.append("br label %turn")
        w.begin("turn")
        top = len(w.lines)
        w.lines.append("")  # The phi nodes go here, once their values are known.
        for operand, term in self.operands:
            if operand.access not in (LITERAL, UNIFORM):
                w.numbers[term] = self._load_row(operand)
        result = w.number(self.result)
        for partial in self.stored:
            w.store(w.real, w.number(partial), self.partials.take(w.width))
        sums = []
        if self.loop.adds:
            sums = self._accumulate([self.result, *self.summed])
        else:
            w.store(w.real, result, self.out.take(w.width))

        left = w.let(f"sub i32 %left, {w.width}")
        carried = [("%left", "i32", self.record.rows, left)]
        carried += [(f"%sum{n}", w.real, w.number(0.0), after) for n, after in enumerate(sums)]
        for cursor in (self.slots, self.constants, self.partials, self.out):
            carried.append((cursor.name, "ptr", cursor.start, cursor.take(0)))
        w.lines[top] = "\n".join(
            f"{name} = phi {kind} [{first}, %{before}], [{following}, %{w.block}]"
            for name, kind, first, following in carried
        )
        w.lines.append(f"br i1 {w.let(f'icmp sgt i32 {left}, 0')}, label %turn, label %exit")
        w.begin("exit")
        return sums

    def _accumulate(self, terms: Sequence[Term]) -> list[str]:
        w = self.writer
        sums = [
            w.let(f"fadd contract {w.real} %sum{n}, {w.number(x)}") for n, x in enumerate(terms)
        ]
        if w.width == 1:
            return sums
        lanes = ", ".join(f"i32 {lane}" for lane in range(w.width))
        live = w.let(f"icmp sgt {w.lanes('i32')} {w.spread('i32', '%left')}, <{lanes}>")
        return [
            w.let(f"select {w.truth} {live}, {w.real} {after}, {w.real} %sum{n}")
            for n, after in enumerate(sums)
        ]

    def _finish(self, sums: Sequence[str]) -> None:
        w = self.writer
        if sums:
            result, *partials = map(w.sum_of_lanes, sums)
            before = w.load("double", self.out.start)
            w.store("double", w.let(f"fadd double {before}, {result}"), self.out.start)
            first = w.at("double", "%partials", self.record.summed_partials)
            for place, partial in enumerate(partials):
                w.store("double", partial, w.at("double", first, place))
        w.lines.append(f"ret ptr {w.at('i32', '%record', self.fields)}")
