"""Cuts text into tokens, asking the parser which meaning of an ambiguous one would fit."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from math import inf
from typing import Any

from ppl import limits
from ppl.errors import Error, Source, Span
from ppl.syntax import literals, mistakes
from ppl.syntax.core import NULL
from ppl.syntax.tables import END, TABLES
from ppl.syntax.tree import Node, call_builtin

SEMICOLON = "_INSERTED_SEMICOLON"

# The terminal, its value, and where it starts and ends.
Token = tuple[str, Any, int, int]

_TOKEN = re.compile(
    r"(?:{SPACE})?(?:(?P<number>{NUMBER})|(?P<word>{NAME})|(?P<string>{STRING})"
    r"|(?P<mark>[-+*/%&|^<>=!?.:]{{1,4}}|.|))".format_map(TABLES.patterns)
)
_TEMPLATE_TEXT = r"((?:[^`\\$]++|\\[\s\S]|\$(?!\{))*+)(`|\$\{)"
_CONSTANTS = {"true": True, "false": False, "null": NULL, "∞": inf}
_UNRESERVED = ("let", "of", "not", "and", "or", "posterior")


class WordIsName(Exception):
    """The program uses `not`, `and` or `or` as a name, so it must be read again with that known."""


class Lexer:
    """`fits` says whether the parser can take a terminal now. `names` are never operators."""

    def __init__(self, source: Source, names: set[str], fits: Callable[[str], bool]) -> None:
        self.source = source
        self.text = source.text
        self.names = names
        self.fits = fits
        self.open: list[Span] = []  # The brackets that are not yet closed.
        self.starts_line = False

    def tokens(self) -> Iterator[Token]:
        text = self.text
        position = len(text.partition("\n")[0]) if text.startswith("#!") else 0
        terminal = ""
        while terminal != END:
            group, start, end = self._scan(position)
            self.starts_line = text.find("\n", position, start) >= 0
            if self.starts_line and self._ends_statement(terminal, start):
                yield SEMICOLON, None, position, position
            token = self._token(group, start, end)
            may_end = self.starts_line or token[0] in ("}", END)
            if may_end and not self.fits(token[0]) and self.fits(SEMICOLON):
                yield SEMICOLON, None, position, position
                token = self._token(group, start, end)
            yield token
            terminal, _, _, position = token
            self._track_brackets(terminal, start, position)

    def _scan(self, position: int) -> tuple[str, int, int]:
        match = _TOKEN.match(self.text, position)
        assert match and match.lastgroup
        start, end = match.span(match.lastgroup)
        return match.lastgroup, start, end

    def _ends_statement(self, previous: str, start: int) -> bool:
        """Whether a line break ends the statement, although the next line could continue it."""
        steps = self.text.startswith(("++", "--"), start)
        return (previous == "return" or steps) and self.fits(SEMICOLON)

    def _track_brackets(self, terminal: str, start: int, end: int) -> None:
        if terminal in (")", "]", "}", "TEMPLATE_MIDDLE", "TEMPLATE_TAIL"):
            self.open.pop()
        if terminal in ("(", "[", "{", "_BLOCK"):
            self.open.append(Span(self.source, start, end))
        elif terminal in ("TEMPLATE_HEAD", "TEMPLATE_MIDDLE"):
            self.open.append(Span(self.source, end - 2, end))
        if len(self.open) > limits.NESTING.value:
            raise mistakes.too_deep(self.open[-1])

    def _token(self, group: str, start: int, end: int) -> Token:
        text = self.text[start:end]
        if group == "mark":
            return self._mark(text, start, end)
        span = Span(self.source, start, end)
        if group == "number":
            return "NUMBER", Node("constant", span, literals.number(span)), start, end
        if group == "string":
            return "STRING", Node("constant", span, literals.string(text[1:-1], span)), start, end
        if self.fits("PROPERTY"):
            if self.fits("STRING") and not self.text.startswith((":", "("), self._scan(end)[1]):
                self._note_name(text)  # As in `const {not} = logic`.
            return "PROPERTY", Node("constant", span, text), start, end
        if text in _CONSTANTS:
            return "CONSTANT", Node("constant", span, _CONSTANTS[text]), start, end
        if text == "function" and self.fits("_DECLARE_FUNCTION") and self._scan(end)[0] == "word":
            return "_DECLARE_FUNCTION", text, start, end
        if text in _UNRESERVED:
            if self._is_keyword(text, end):
                return text, text, start, end
            if self.fits("NAME"):
                self._note_name(text)
        elif text in TABLES.spellings or text in mistakes.MISSING_FEATURES:
            return text, text, start, end
        return "NAME", Node("name", span, text), start, end

    def _note_name(self, word: str) -> None:
        if word in ("not", "and", "or") and word not in self.names:
            raise WordIsName(word)

    def _is_keyword(self, word: str, end: int) -> bool:
        """Whether a word that WebPPL leaves free has its meaning in our notation here."""
        group, start, _ = self._scan(end)
        following = self.text[start : start + 1]
        if word == "posterior":
            is_keyword = group == "word" and "\n" not in self.text[end:start]
        elif word == "let":
            is_keyword = group == "word" or following in ("[", "{")
        elif word == "not":
            is_keyword = word not in self.names and (group != "mark" or following not in "=,)]};.:")
        else:
            is_call = word in self.names or self.text.startswith("(", end)
            is_keyword = not (self.starts_line and is_call and self.fits(SEMICOLON))
        return is_keyword and self.fits(word)

    def _mark(self, text: str, start: int, end: int) -> Token:
        if not text:
            return END, None, start, end
        if text in _CONSTANTS:
            return "CONSTANT", Node("constant", Span(self.source, start, end), inf), start, end
        if text == "`" or (text == "}" and self.open and self.open[-1].text == "${"):
            return self._template(start)
        if text == "{" and self.fits("_BLOCK") and not self._opens_object(end):
            return "_BLOCK", text, start, end
        if text == "[" and self.fits("NUMBERS") and (token := self._numbers(start)):
            return token
        if text.startswith("/*"):
            raise mistakes.never_closed("comment", Span(self.source, start, start + 2), "*/")
        if text[0] == "/" and self.fits("REGEX"):
            return self._regex(start)
        while len(text) > 1 and text not in TABLES.spellings:
            text = text[:-1]
        if text == "?." and self.text[start + 2 : start + 3].isdigit():  # As in `a?.5:1`.
            text = "?"
        return text, text, start, start + len(text)

    def _opens_object(self, position: int) -> bool:
        """Whether `{` is followed by `key:`. There are no labels, so that is never a block."""
        group, _, end = self._scan(position)
        _, colon, _ = self._scan(end)
        has_colon = self.text.startswith(":", colon) and not self.text.startswith(":=", colon)
        return group != "mark" and has_colon and self.fits("{")

    def _numbers(self, start: int) -> Token | None:
        match = re.compile(TABLES.patterns["NUMBERS"]).match(self.text, start)
        if not match or not (values := literals.numbers(match[0])):
            return None
        return "NUMBERS", Node("constant", Span(self.source, *match.span()), values), *match.span()

    def _regex(self, start: int) -> Token:
        match = re.compile(TABLES.patterns["REGEX"]).match(self.text, start)
        if not match:
            raise Error("expected a value before `/`", at=Span(self.source, start, start + 1))
        span = Span(self.source, *match.span())
        pattern, _, flags = match[0][1:].rpartition("/")
        parts = Node("constant", span, pattern), Node("constant", span, flags)
        return "REGEX", call_builtin("%regex", span, *parts), *match.span()

    def _template(self, start: int) -> Token:
        match = re.compile(_TEMPLATE_TEXT).match(self.text, start + 1)
        if not match:
            raise mistakes.never_closed("template string", Span(self.source, start, start + 1), "`")
        span = Span(self.source, start, match.end())
        if self.text[start] == "`":
            terminal = "STRING" if match[2] == "`" else "TEMPLATE_HEAD"
        else:
            terminal = "TEMPLATE_TAIL" if match[2] == "`" else "TEMPLATE_MIDDLE"
        return terminal, Node("constant", span, literals.string(match[1], span)), start, span.end
