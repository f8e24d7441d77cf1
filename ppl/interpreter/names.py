"""The meaning of a name that the program does not bind."""

from __future__ import annotations

from ppl.errors import Error, Span, did_you_mean
from ppl.interpreter.builtins import all_names, lookup
from ppl.interpreter.execution import Execution
from ppl.interpreter.session import Session
from ppl.interpreter.values import Value
from ppl.syntax.core import Step


class Undefined(Error):
    """A name was reached that nothing defines."""

    def __init__(self, name: str, step: Step, session: Session) -> None:
        import re

        written = set(re.findall(r"[^\W\d][\w$]*", step.span.source.text)) - {name}
        spellable = [each for each in all_names() if each.isidentifier()]
        advice = did_you_mean(name, [*written, *session.names, *spellable])
        if name == "data":
            advice = "pass a file with `--data FILE`"
        elif owner := next((n for n in ("Math", "_") if f"{n}.{name}" in all_names()), None):
            advice = f"did you mean `{owner}.{name}`?"
        super().__init__(f"`{name}` is not defined", help=advice)


class ByPlace:
    """A session's name whose value depends on where it is written."""

    def at(self, span: Span) -> Value:
        raise NotImplementedError


def fixed_global(name: str, step: Step, session: Session) -> Value:
    """The built-in that the name means here for the whole run, or NotImplemented."""
    return NotImplemented if _is_hidden(name, step, session) else lookup(name)


def read_global(execution: Execution, name: str, step: Step) -> Value:
    session = execution.session
    if _is_hidden(name, step, session):
        value = session.names[name]
        return value.at(step.span) if isinstance(value, ByPlace) else value
    if name == "globalStore":
        execution.effect("state")
        return execution.store
    value = lookup(name)
    if value is NotImplemented:
        raise Undefined(name, step, session)
    return value


def read_before_declaration(execution: Execution, name: str, step: Step) -> Value:
    """Until a declaration has run, its name keeps its global meaning."""
    if name not in execution.session.names and lookup(name) is NotImplemented:
        raise Error(f"`{name}` is used before its declaration has run")
    return read_global(execution, name, step)


def _is_hidden(name: str, step: Step, session: Session) -> bool:
    source = step.span.source
    return name in session.names and not (source.internal or name in source.built_ins)
