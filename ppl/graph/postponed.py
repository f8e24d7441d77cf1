"""Calls that need the value of a random number, such as `x.toFixed(2)`, but only shape the result.

They wait until the draws are known. Any other use of such a value prevents staging.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NoReturn

from ppl.graph.contents import Contents, Lazy
from ppl.graph.path import Path
from ppl.interpreter.values import Foreign, Procedure, Value
from ppl.numeric.node import Unstageable


class Pending(Lazy):
    """Such a call, while the program can still see it."""

    def __init__(
        self, function: Procedure, arguments: Sequence[Value], obstacle: Unstageable
    ) -> None:
        def refuse() -> NoReturn:
            raise obstacle

        super().__init__(refuse)
        self.function = function
        self.arguments = arguments


class Postponed(Foreign):
    """Such a call in a model's result. Remaking it of known arguments makes the call."""

    def __init__(self, function: Procedure, arguments: Sequence[Value]) -> None:
        self.function = function
        self.arguments = arguments

    def parts(self) -> Sequence[Value]:
        return self.arguments

    def with_parts(self, parts: Sequence[Value]) -> Value:
        return self.function(*parts)


def postpone(
    path: Path, function: Procedure, arguments: Sequence[Value], obstacle: Unstageable
) -> Pending:
    obstacle.at = path.span()
    if path.depth or path.row is not None or path.is_detached or path.is_held:
        raise obstacle
    pending = Pending(function, arguments, obstacle)
    path.pending.append(pending)
    return pending


def finished(path: Path, result: Value) -> Value:
    """The result with nothing Lazy in it. Each pending call must be there, in case it fails."""
    contents: Contents = path.workspace.contents
    used = set()

    def finish(part: Value) -> Value:
        if type(part) is Pending:
            used.add(part)
            return Postponed(part.function, contents.replace(list(part.arguments), finish))
        return contents.replace(part.whole, finish) if isinstance(part, Lazy) else part

    result = contents.replace(result, finish)
    for pending in path.pending:
        if pending not in used:
            pending.spell_out()
    return result
