"""Reading entries at a terminal, with history, highlighting and completion."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache

from prompt_toolkit import PromptSession
from prompt_toolkit.completion import CompleteEvent, Completer, Completion, PathCompleter
from prompt_toolkit.document import Document
from prompt_toolkit.history import FileHistory, History, InMemoryHistory
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
from prompt_toolkit.lexers import PygmentsLexer
from prompt_toolkit.styles import Style
from pygments.lexers.javascript import JavascriptLexer  # type: ignore[import-untyped]

from ppl import __version__
from ppl.cache import folder
from ppl.interpreter.builtins import all_names
from ppl.syntax.program import is_incomplete

# The terminal's own colours are readable on its background, whether that is light or dark.
_STYLE = Style.from_dict(
    {
        "pygments.keyword": "ansimagenta",
        "pygments.literal.number": "ansicyan",
        "pygments.literal.string": "ansigreen",
        "pygments.comment": "italic ansibrightblack",
    }
)


class _Names(Completer):
    def __init__(self, defined: Callable[[], Iterable[str]], commands: Sequence[str]) -> None:
        self.defined = defined
        self.commands = commands
        self.built_in = cache(all_names)

    def get_completions(self, document: Document, event: CompleteEvent) -> Iterator[Completion]:
        before = document.text_before_cursor
        if command := re.match(r":(load|save) +", before):
            path = Document(before[command.end() :])
            yield from PathCompleter(expanduser=True).get_completions(path, event)
            return
        word = before if re.fullmatch(r":\w*", before) else re.split(r"[^\w$.]", before)[-1]
        names = {*self.defined(), *self.built_in(), *self.commands}
        for name in sorted(names):
            if word and name.startswith(word) and not re.search("[#.$]", name[len(word) :]):
                yield Completion(name, -len(word))


def typed(defined: Callable[[], Iterable[str]], commands: Sequence[str]) -> Iterator[str]:
    """Each entry, until Ctrl-D."""
    keys = KeyBindings()

    @keys.add("enter")
    def _enter(event: KeyPressEvent) -> None:
        buffer = event.current_buffer
        text = buffer.text
        if buffer.complete_state and buffer.complete_state.current_completion:
            buffer.complete_state = None
        elif text.startswith(":") or re.search(r"\n\s*\n\s*$", text) or not is_incomplete(text):
            buffer.validate_and_handle()
        else:
            buffer.newline()

    session: PromptSession[str] = PromptSession(
        "ppl> ",
        multiline=True,
        prompt_continuation="...  ",
        key_bindings=keys,
        history=_history(),
        lexer=PygmentsLexer(JavascriptLexer),
        style=_STYLE,
        include_default_pygments_style=False,
        completer=_Names(defined, commands),
        complete_while_typing=False,
    )
    print(f"ppl {__version__}. Type :help for help, and Ctrl-D to leave.")
    with suppress(EOFError):
        while True:
            with suppress(KeyboardInterrupt):
                yield session.prompt()


def _history() -> History:
    with suppress(OSError):
        os.makedirs(folder(), mode=0o700, exist_ok=True)
        path = os.path.join(folder(), "history")
        os.close(os.open(path, os.O_CREAT | os.O_WRONLY, 0o600))
        return FileHistory(path)
    return InMemoryHistory()
