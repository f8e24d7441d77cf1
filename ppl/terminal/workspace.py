"""What has been typed at the prompt, and the model that it adds up to.

An entry runs once, as a script does, until `~`, `:=` or evidence starts a model. From then on the
entries that make choices, give evidence or depend on either are the model, and run for each query.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from ppl import runtime
from ppl.errors import Error, Source
from ppl.inference.machine.scripts import run_script
from ppl.interpreter.builtins import lookup
from ppl.interpreter.execution import UNADDRESSED, Effect, Execution
from ppl.interpreter.session import Session
from ppl.interpreter.translate import maker_of
from ppl.interpreter.values import Value
from ppl.job import undefined_names
from ppl.numeric.random import ScalarRandom
from ppl.syntax.core import Block, Global, Program
from ppl.syntax.program import is_incomplete

_EVIDENCE = {"observe", "condition", "factor"}
_OUTPUT = {"print", "display", "console", "viz"}


class Entry(NamedTuple):
    source: Source
    binds: frozenset[str]
    uses: frozenset[str]
    functions: tuple[tuple[str, frozenset[str]], ...]  # Each that it defines, and the words in it.
    starts_model: bool
    drew: bool = False


class _Abandoned(Exception):
    pass


class _Script(Execution):
    """Notes whether an entry makes a choice, and gives up at evidence."""

    drew = False

    def sample(self, address: int, distribution: Any, options: Any) -> Value:
        self.drew = True
        if not distribution.is_proper:
            raise _Abandoned
        return distribution.draw(self.random)

    def factor(self, address: int, score: float) -> None:
        raise _Abandoned


class _Trial(_Script):
    """One silent run of the model, to meet a mistake on the line that makes it."""

    def factor(self, address: int, score: float) -> None:
        if score == float("-inf"):
            raise _Abandoned

    def effect(self, kind: Effect) -> bool:
        if kind in ("mutation", "noise"):
            raise _Abandoned
        return kind != "output"


class Workspace:
    def __init__(self, session: Session) -> None:
        self.session = session
        self.entries: list[Entry] = []
        self.query = ""  # The last question put to the model, as a statement.
        self._root = _Script(session, ScalarRandom(session.settings.seed))
        self._root.store = session.store
        self._history: list[tuple[list[Entry], dict[str, Value], dict[str, Value]]] = []

    def enter(self, source: Source) -> Value:
        """Take in an entry, and give the value to show for it."""
        self.session.remembered.clear()  # A name that those results relied on may have changed.
        return runtime.guarded(lambda: self._enter(source))

    def undo(self) -> None:
        if not self._history:
            raise Error("there is nothing to undo")
        self.entries, names, store = self._history.pop()
        for current, saved in ((self.session.names, names), (self.session.store, store)):
            current.clear()
            current.update(saved)
        self.query = ""

    def names(self) -> set[str]:
        return {*self.session.names, *_bound(self.entries)}

    def model(self) -> list[Source]:
        return [entry.source for entry in _model_of(self.entries)]

    def last_query(self) -> Source:
        """The last query, or else one for every variable of the model."""
        names = ", ".join(sorted(_bound(e for e in self.entries if e.starts_model or e.drew)))
        return Source("<query>", self.query or f"return {{{names}}};")

    def text(self) -> str:
        """The session as a program. The model comes last, as it sees the latest definitions."""
        model = _model_of(self.entries)
        texts = [e.source.text.strip() for e in sorted(self.entries, key=model.__contains__)]
        lines = [text if text.endswith(";") or "//" in text else text + ";" for text in texts]
        return "\n".join([*lines, *([self.last_query().text] if model else [])]) + "\n"

    def _enter(self, source: Source) -> Value:
        program = runtime.load(source, self.session, keep=True)
        if program.is_model and (cut := _start_of_result(source.text)) is not None:
            self._enter(Source(source.name, source.text[:cut]))
            return self._ask(
                Source(source.name, re.sub(".", " ", source.text[:cut]) + source.text[cut:])
            )
        unbound = program.globals.keys() - self.session.names.keys()
        source.built_ins = {name for name in unbound if lookup(name) is not NotImplemented}
        entry = _entry(source, program)
        binds = entry.binds
        before = self.entries, dict(self.session.names), dict(self.session.store)
        value = None
        if not entry.starts_model and entry.uses.isdisjoint(_bound(_model_of(self.entries))):
            try:
                value = self._run(program)
                entry = entry._replace(drew=self._root.drew)
            except _Abandoned:
                entry = entry._replace(starts_model=True)
            if not (binds or entry.starts_model or "globalStore" in entry.uses):
                return value
        elif not binds and not entry.starts_model and not self._gives_evidence(entry.uses):
            if entry.uses & _OUTPUT:
                raise Error(
                    "this would show a value that is random in the model",
                    help="type the value alone to see its posterior",
                )
            return self._ask(Source(source.name, f"return ({_expression(source.text)});"))
        else:
            for error in undefined_names(program, self.session, self.names()):
                raise error
            entry = entry._replace(starts_model=entry.starts_model or not binds)
        entries = _with(self.entries, entry)
        if entry in (model := _model_of(entries)):
            self._try([each.source for each in model])
        self._history.append(before)
        self.entries = entries
        return value

    def _run(self, program: Program) -> Value:
        body = program.main.body
        names = {name: atom for each in program.statements for name, atom in each.bound.items()}
        self._root.drew = False
        block = Block(body.steps, (*body.results, *names.values()))
        value, *values = run_script(block, self._root)
        self.session.names.update(zip(names, values, strict=True))
        return value

    def _try(self, model: Sequence[Source]) -> None:
        program = runtime.load(Source("", "return 0"), self.session, model)
        with suppress(_Abandoned):
            trial = _Trial(self.session, ScalarRandom(self.session.settings.seed))
            maker_of(program.main, self.session)()(trial, UNADDRESSED)

    def _ask(self, query: Source) -> Value:
        value = runtime.run(query, self.session, required=self.model())
        self.query = query.text.strip()
        return value

    def _gives_evidence(self, uses: frozenset[str]) -> bool:
        """Whether these names lead to evidence, other than through an `Infer` of their own."""
        functions = {name: words for entry in self.entries for name, words in entry.functions}
        pending = [uses]
        while pending:
            words = pending.pop()
            if "Infer" not in words:
                if words & _EVIDENCE:
                    return True
                pending += [functions.pop(word) for word in words if word in functions]
        return False


def _entry(source: Source, program: Program) -> Entry:
    reads = [step.expression for step in program.main.body.steps]  # Of `n`, in `n += 1`.
    uses = frozenset(program.globals) | {each.name for each in reads if type(each) is Global}
    texts = {name: each.span.text for each in program.statements for name in each.bound}
    functions = tuple(
        (name, frozenset(re.findall(r"[\w$]+", text)))
        for name, text in texts.items()
        if re.search(r"\bfunction\b|=>", text)
    )
    return Entry(source, frozenset(texts), uses, functions, program.is_model)


def _bound(entries: Iterable[Entry]) -> set[str]:
    return {name for entry in entries for name in entry.binds}


def _reaching(entries: Sequence[Entry], found: set[Entry]) -> list[Entry]:
    """The entries that were found, and all that depend on them, in order."""
    while True:
        names = _bound(found)
        more = {entry for entry in entries if entry.uses & names} - found
        if not more:
            return [entry for entry in entries if entry in found]
        found |= more


def _model_of(entries: Sequence[Entry]) -> list[Entry]:
    if not any(entry.starts_model for entry in entries):
        return []
    return _reaching(entries, {entry for entry in entries if entry.starts_model or entry.drew})


def _with(entries: list[Entry], new: Entry) -> list[Entry]:
    """In a model, a definition replaces the old one, and what depended on that now follows it."""
    replaced = {entry for entry in entries if entry.binds and entry.binds <= new.binds}
    affected = _reaching(entries, set(replaced))
    if new.uses & _bound(affected) or set(affected).isdisjoint(_model_of(entries)):
        return [*entries, new]
    others = [entry for entry in entries if entry not in affected]
    return [*others, new, *(entry for entry in affected if entry not in replaced)]


def _start_of_result(text: str) -> int | None:
    """Where the top-level `return` or `posterior` is."""
    found = re.finditer(r"(?:^|;)[ \t]*(?=return\b|posterior[ \t]+[^\W\d])", text, re.MULTILINE)
    return next((each.end() for each in found if not is_incomplete(text[: each.end()])), None)


def _expression(text: str) -> str:
    """The entry as an expression: one with statements in it becomes the body of a function."""
    text = text.strip().removesuffix(";")
    return f"(() => {{ {text}\n}})()" if ";" in text or "//" in text else text
