"""The functions that become instructions: Python's own, the `math` module's, and the primitives."""

from __future__ import annotations

import ast
import math
import typing
from collections.abc import Callable
from functools import partial
from typing import Any

from ppl.native.subset import primitives
from ppl.native.subset.kinds import Kind
from ppl.native.subset.values import Body, Value, constant, llvm_type


def _of_floats(name: str, body: Body, *numbers: Value) -> Value:
    return body.external(float, name, *[body.convert(each, float) for each in numbers])


def _integer(body: Body, number: Value) -> Value:
    if number.kind is float:  # What does not fit becomes some integer, and not poison.
        return body.let(int, f"freeze {body.let(int, f'fptosi {number} to i64')}")
    return body.convert(number, int)


def _extreme(operator: type, body: Body, a: Value, b: Value) -> Value:
    return body.select(body.compare(operator, b, a), b, a)


def _absolute(body: Body, number: Value) -> Value:
    if number.kind is float:
        return _of_floats("llvm.fabs.f64", body, number)
    return _extreme(ast.Gt, body, number, body.arithmetic(ast.Sub, constant(0), number))


def _cast(body: Body, kind: Kind, value: Value) -> Value:
    if llvm_type(kind) == llvm_type(value.kind):
        return Value(kind, value.text)
    instruction = "ptrtoint" if kind is int else "inttoptr"
    return body.let(kind, f"{instruction} {value} to {llvm_type(kind)}")


def _rest(body: Body, array: Value, start: Value) -> Value:
    return body.let(array.kind, f"getelementptr inbounds i64, {array}, {body.convert(start, int)}")


def _call(body: Body, address: Value, *arguments: Value) -> Value:
    function = _cast(body, primitives.Words, address)
    return body.let(float, f"call double {function.text}({', '.join(map(str, arguments))})")


def _set_jump(body: Body, buffer: Value) -> Value:
    body.declarations.add("declare i32 @_setjmp(ptr) nounwind returns_twice")
    result = body.let(int, f"call i32 @_setjmp({buffer}) returns_twice")
    return body.let(bool, f"icmp ne i32 {result.text}, 0")


def _long_jump(body: Body, buffer: Value) -> Value:
    body.declarations.add("declare void @_longjmp(ptr, i32) nounwind noreturn")
    return body.let(None, f"call void @_longjmp({buffer}, i32 1)")


INTRINSICS: dict[Any, Callable[..., Value]] = {
    int: _integer,
    float: lambda body, number: body.convert(number, float),
    bool: Body.truth,
    abs: _absolute,
    min: partial(_extreme, ast.Lt),
    max: partial(_extreme, ast.Gt),
    math.floor: lambda body, x: _integer(body, _of_floats("llvm.floor.f64", body, x)),
    math.ceil: lambda body, x: _integer(body, _of_floats("llvm.ceil.f64", body, x)),
    math.sqrt: partial(_of_floats, "llvm.sqrt.f64"),
    **{f: partial(_of_floats, f.__name__) for f in (math.exp, math.log, math.log1p, math.cos)},
    math.fmod: partial(_of_floats, "fmod"),
    typing.cast: _cast,
    primitives.rest: _rest,
    primitives.own_fields: lambda body, record: constant(primitives.own_fields(record)),
    primitives.wrapped: lambda body, number: number,
    primitives.shifted: lambda body, number, places: body.let(int, f"lshr {number}, {places.text}"),
    primitives.bits_of: lambda body, x: body.let(int, f"bitcast {body.convert(x, float)} to i64"),
    primitives.number_of: lambda body, bits: body.let(float, f"bitcast {bits} to double"),
    primitives.call: _call,
    primitives.set_jump: _set_jump,
    primitives.long_jump: _long_jump,
}
