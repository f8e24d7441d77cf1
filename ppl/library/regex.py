"""Regular expressions, translated for Python's `re`, and the string methods that take them."""

from __future__ import annotations

import re
import warnings
from collections.abc import Sequence
from itertools import islice

from ppl.errors import Error
from ppl.interpreter.builtins import builtin
from ppl.interpreter.convert import joined, to_string
from ppl.interpreter.values import NULL, Foreign, Value, is_array
from ppl.library.arguments import expected
from ppl.library.strings import WHITESPACE

_FLAGS = {"g": 0, "i": re.IGNORECASE, "m": re.MULTILINE, "s": re.DOTALL, "u": 0}
_FLAG_NAMES = {"global": "g", "ignoreCase": "i", "multiline": "m", "dotAll": "s", "unicode": "u"}
_ESCAPE = r"\\u\{[0-9a-fA-F]+\}|\\c[A-Za-z]|\\."
_TOKEN = rf"\\k<\w+>|{_ESCAPE}|\[(?:\\.|[^\]\\])*\]|\(\?<(?![=!])|\{{,|\$"


class Regex(Foreign):
    """It keeps no `lastIndex`: every search starts from the beginning."""

    __slots__ = ("compiled", "flags", "source")
    kind = "regex"

    def __init__(self, source: str, flags: str) -> None:
        self.source = source
        self.flags = "".join(sorted(flags))
        if not set(flags) <= set(_FLAGS):
            raise expected(f"flags from `{''.join(_FLAGS)}`", flags)
        translated = re.sub(_TOKEN, lambda token: self._translate(token[0]), source, flags=re.S)
        options = re.ASCII | sum(_FLAGS[flag] for flag in set(flags))
        try:
            with warnings.catch_warnings(action="ignore"):
                self.compiled = re.compile(translated, options)
        except re.error as problem:
            raise Error(f"this regular expression is not valid: {problem.msg}") from None

    def _translate(self, token: str) -> str:
        if token.startswith("["):
            body = re.sub(_ESCAPE, lambda escape: _escape(escape[0]), token)
            return {"[]": "(?!)", "[^]": "(?s:.)"}.get(token, body)
        if token.startswith("\\k<"):
            return f"(?P={token[3:-1]})"
        if token in ("\\s", "\\S"):
            return f"[{'^' * token.isupper()}{WHITESPACE}]"
        end = "$" if "m" in self.flags else r"\Z"
        return {"$": end, "(?<": "(?P<", "{,": r"\{,"}.get(token) or _escape(token)

    def member(self, name: str) -> Value:
        if name in _FLAG_NAMES:
            return _FLAG_NAMES[name] in self.flags
        return {"source": self.source, "flags": self.flags}.get(name, NotImplemented)

    def parts(self) -> Sequence[Value]:
        return self.source, self.flags

    def to_text(self) -> str:
        return f"/{self.source or '(?:)'}/{self.flags}"

    def split(self, text: str) -> list[Value]:
        if not text:
            return [] if self.compiled.match(text) else [text]
        parts: list[Value] = []
        start = 0
        for match in self.compiled.finditer(text):
            if match.end() != start and match.start() < len(text):
                parts += [text[start : match.start()], *match.groups()]
                start = match.end()
        return [*parts, text[start:]]


def _escape(token: str) -> str:
    """A backslash and what follows it, as `re` spells the same thing."""
    letter = token[1]
    if letter in "pP":
        raise Error("Unicode property escapes, such as `\\p{L}`, are not supported")
    if len(token) > 2:
        return f"\\U{int(token[3:-1], 16) if letter == 'u' else ord(token[2]) % 32:08x}"
    return letter if letter.isalpha() and letter not in "bBdDfnrsStuvwWx" else token


@builtin("RegExp", "%regex")
def regex(source: Value, flags: Value = None) -> Regex:
    if isinstance(source, Regex):
        return source if flags is None else Regex(source.source, to_string(flags))
    return Regex(*("" if part is None else to_string(part) for part in (source, flags)))


def _groups(match: re.Match[str] | None) -> Value:
    return [match[0], *match.groups()] if match else NULL


@builtin("regex#test")
def _test(pattern: Regex, text: Value) -> bool:
    return pattern.compiled.search(to_string(text)) is not None


@builtin("regex#exec")
def _exec(pattern: Regex, text: Value) -> Value:
    if "g" in pattern.flags:
        raise Error("`exec` cannot step through a text", help="use `text.matchAll(pattern)`")
    return _match(to_string(text), pattern)


@builtin("string#match")
def _match(text: str, pattern: Value) -> Value:
    pattern = regex(pattern)
    if "g" in pattern.flags:
        return [match[0] for match in pattern.compiled.finditer(text)] or NULL
    return _groups(pattern.compiled.search(text))


@builtin("string#matchAll")
def _match_all(text: str, pattern: Value) -> list[Value]:
    return [_groups(match) for match in regex(pattern).compiled.finditer(text)]


@builtin("string#search")
def _search(text: str, pattern: Value) -> float:
    match = regex(pattern).compiled.search(text)
    return float(match.start()) if match else -1.0


def _to_replace(text: str, pattern: Value, every: bool) -> list[re.Match[str]]:
    if isinstance(pattern, Regex):
        compiled, every = pattern.compiled, every or "g" in pattern.flags
    else:
        compiled = re.compile(re.escape(to_string(pattern)))
    return list(islice(compiled.finditer(text), None if every else 1))


@builtin("$matches")
def _matches(text: str, pattern: Value, every: bool) -> list[Value]:
    """The arguments of each call that `replace` makes to a function."""
    return [[*_groups(m), float(m.start()), text] for m in _to_replace(text, pattern, every)]


@builtin("$substitute")
def _substitute(text: str, pattern: Value, every: bool, replacement: Value) -> str:
    """The replacement is a template, or an array with a value for each match."""
    pieces, start = [], 0
    for turn, match in enumerate(_to_replace(text, pattern, every)):
        new = to_string(replacement[turn]) if is_array(replacement) else _fill(replacement, match)
        pieces += [text[start : match.start()], new]
        start = match.end()
    return joined([*pieces, text[start:]])


def _fill(template: str, match: re.Match[str]) -> str:
    def meaning(reference: re.Match[str]) -> str:
        name = reference[1]
        if name[0] == "<":
            return match.groupdict().get(name[1:-1]) or "" if match.re.groupindex else reference[0]
        for digits in (name, name[0]):
            if digits.isdecimal() and 0 < int(digits) <= match.re.groups:
                return (match[int(digits)] or "") + name[len(digits) :]
        before, after = match.string[: match.start()], match.string[match.end() :]
        return {"$": "$", "&": match[0], "`": before, "'": after}.get(name, reference[0])

    return re.sub(r"\$([$&`']|[0-9]{1,2}|<\w+>)", meaning, template)
