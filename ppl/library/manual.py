"""What each built-in takes and does, from its own declaration."""

from __future__ import annotations

import inspect
import re
from functools import cache
from pathlib import Path
from typing import NamedTuple

from ppl.interpreter.builtins import builtin_of, lookup
from ppl.library.written import FOLDER, builtin_name


class Entry(NamedTuple):
    source: str  # Its module, or its file in the prelude; empty if it is no function.
    parameters: str
    doc: str


def entry_of(name: str) -> Entry:
    if name in _prelude():
        return _prelude()[name]
    found = builtin_of(lookup(name))
    if found is None:
        return Entry("", "", "")
    function = found.function
    spelt = [
        "..." * (each.kind is each.VAR_POSITIONAL) + each.name + "?" * (each.default is None)
        for each in list(inspect.signature(function).parameters.values())[2 * found.effectful :]
    ]
    module = function.__module__ or "distributions"  # Their constructors are generated.
    return Entry(module, ", ".join(spelt), inspect.getdoc(function) or "")


@cache
def _prelude() -> dict[str, Entry]:
    definition = r"(?m)^((?://.*\n)*)const (\S+) = (?:\((.*?)\) =>)?"
    return {
        builtin_name(name): Entry(path.stem, parameters, re.sub("(?m)^// ?", "", comment).strip())
        for path in Path(FOLDER).iterdir()
        for comment, name, parameters in re.findall(definition, path.read_text(encoding="utf-8"))
    }
