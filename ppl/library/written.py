"""The part of the library that is written in the language, each name parsed when first used."""

from __future__ import annotations

import os
import re
from functools import partial

from ppl.errors import Source
from ppl.interpreter.builtins import defer, define
from ppl.interpreter.execution import Execution
from ppl.interpreter.session import Host, Session, Settings
from ppl.interpreter.walk import Walker
from ppl.syntax.program import read_program

FOLDER = os.path.join(os.path.dirname(__file__), "prelude")
_METHOD_OWNERS = ("array", "string", "number", "object", "function", "distribution", "tensor")


def definitions() -> dict[str, str]:
    """Each name's statement."""
    found = {}
    for file_name in sorted(os.listdir(FOLDER)):
        with open(os.path.join(FOLDER, file_name), encoding="utf-8") as file:
            parts = re.split(r"\nconst ([\w$]+) ", "\n" + file.read())
        for written, rest in zip(parts[1::2], parts[2::2], strict=True):
            found[written] = f"const {written} {rest}"
    return found


def builtin_name(written: str) -> str:
    """`array$map` is the method `array#map`, and `_$sortBy` the member `_.sortBy`."""
    owner, _, member = written.partition("$")
    if not owner or not member:
        return written
    return f"{owner}#{member}" if owner in _METHOD_OWNERS else written.replace("$", ".")


def install() -> None:
    for written, statement in definitions().items():
        name = builtin_name(written)
        load = partial(_load, written, statement)
        for alias in {name, written}:
            defer(alias, load)


def _load(written: str, statement: str) -> None:
    source = Source("prelude", f"{statement}\n;{written}", internal=True)
    execution = Execution(Session(Settings(), Host(), {}), None)
    (value,) = Walker(execution).evaluate(read_program(source).main.body)
    define(builtin_name(written), value)
    define(written, value)
