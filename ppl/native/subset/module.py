"""Some functions, and all that they call, as one LLVM module."""

from __future__ import annotations

import ast
from collections.abc import Collection, Sequence
from functools import cache
from pathlib import Path
from types import FunctionType, NoneType
from typing import Any, NoReturn, TypeVar, get_type_hints

from ppl.native.subset.expressions import Signature
from ppl.native.subset.kinds import Kind, kind_of
from ppl.native.subset.statements import Statements
from ppl.native.subset.values import Body, Value, llvm_type


class Module:
    """A function is compiled once for each class of record that it is given."""

    def __init__(self, sources: Collection[str], flags: str) -> None:
        self.sources = sources
        self.flags = flags
        self.signatures: dict[tuple[FunctionType, tuple[Kind, ...]], Signature] = {}
        self.declarations: set[str] = set()
        self.definitions: list[str] = []

    def text(self, entries: Sequence[FunctionType]) -> str:
        """The entries keep their names, and C can call them."""
        for entry in entries:
            *parameters, _ = map(kind_of, _hints(entry).values())
            self.link(entry, parameters, is_entry=True)
        return "\n".join([*sorted(self.declarations), *self.definitions])

    def link(
        self, function: FunctionType, given: Sequence[Kind], is_entry: bool = False
    ) -> Signature:
        code, hints = function.__code__, _hints(function)
        if code.co_filename not in self.sources:
            raise TypeError(f"{function.__qualname__} is in none of the sources")
        names = code.co_varnames[: code.co_argcount]
        parameters = tuple(
            hints[name] if hints.get(name) in (int, float) else kind
            for name, kind in zip(names, given, strict=True)
        )
        if (function, parameters) not in self.signatures:
            result = _result(
                kind_of(hints["return"]), dict(zip(map(hints.get, names), given, strict=True))
            )
            name = function.__name__ + f".{len(self.signatures)}" * (not is_entry)
            signature = self.signatures[function, parameters] = Signature(name, parameters, result)
            self.define(function, signature, "" if is_entry else "internal")
        return self.signatures[function, parameters]

    def define(self, function: FunctionType, signature: Signature, linkage: str) -> None:
        code, (name, parameters, result) = function.__code__, signature
        body = Body(self.flags, self.declarations)
        statements = Statements(body, function.__globals__, self.link, result)
        arguments = [Value(kind, f"%p{place}") for place, kind in enumerate(parameters)]
        for variable, argument in zip(code.co_varnames, arguments, strict=False):
            statements.assign(ast.Name(variable), argument)
        statements.block(_definitions(code.co_filename)[code.co_firstlineno].body)
        never_returns = _hints(function)["return"] is NoReturn
        attributes = "nounwind" + " noreturn cold noinline" * never_returns
        self.definitions += [
            f"define {linkage} {llvm_type(result)} @{name}({', '.join(map(str, arguments))})",
            f"{attributes} {{",
            *body.slots,
            *body.lines,
            "ret void" if result is None and not never_returns else "unreachable",
            "}",
        ]


def _result(declared: Kind, given: dict[Any, Kind]) -> Kind:
    """A type variable stands for the kind of the argument that it annotates."""
    if type(declared) is tuple:
        return tuple(_result(each, given) for each in declared)
    if type(declared) is TypeVar:
        return given[declared]
    return None if declared in (NoneType, NoReturn) else declared


@cache
def _hints(function: FunctionType) -> dict[str, Any]:
    return get_type_hints(function, include_extras=True)


@cache
def _definitions(path: str) -> dict[int, ast.FunctionDef]:
    tree = ast.parse(Path(path).read_bytes())
    return {node.lineno: node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef)}
