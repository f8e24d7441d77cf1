"""Words for text that is not a program."""

from __future__ import annotations

import re
from collections.abc import Callable

from ppl import limits
from ppl.errors import Error, Span
from ppl.syntax.tables import TABLES

_PLAIN_OBJECTS = "use a function that returns a plain object"
_NO_EXCEPTIONS = "`error('why')` stops the program, and `condition(false)` rules out an execution"
MISSING_FEATURES = {
    "new": "call the function without `new`; `repeat(n, f)` makes an array",
    "class": _PLAIN_OBJECTS,
    "this": "pass the object as an argument",
    "instanceof": "use `typeof x` or `Array.isArray(x)`",
    "delete": "`_.omit(object, key)` gives a copy without the key",
    "try": _NO_EXCEPTIONS,
    "throw": _NO_EXCEPTIONS,
    "import": "`include('FILE')` runs a file of definitions",
    "export": "`include('FILE')` shares every definition of a file",
}
_STRAY_CHARACTERS = {
    "#": "a comment starts with `//`",
    "−": "write the minus sign as `-`",
    **dict.fromkeys("“”‘’", "write a string between straight quotes"),
}
_FOR_LOOP = "write `for (const x of xs) { ... }`, or `for (let i = 0; i < n; i++) { ... }`"
# For a line that is not a program, how it looks in R, Stan or Python, and how it is written here.
_OTHER_LANGUAGES = {
    r"\bfor\b\s*\(?\s*\w+(\s*,\s*\w+)*\s+in\b": _FOR_LOOP,
    r"^\s*def\s|\blambda\b[^:=]*:": "write a function as `const f = (x) => ...`",
    r"^\s*(real|int|vector|matrix|array)\b\s*[<\[\w]": "there are no types: write `x ~ ...`",
    r"^\s*(data|parameters|model)\s*\{|^\s*with\s+\w": "the whole file is the model",
    r"^\s*(if|elif|else|while)\b.*:\s*$|\belif\b": "write `if (a) {...} else if (b) {...}`",
    r"\w\s+if\s+[^(\s].*\selse\b": "write `test ? a : b`",
    r"\[[^\[\]?{]*:[^\[\]]*\]": "take part of an array with `xs.slice(start, end)`",
    r"\d:\w": "`_.range(start, end)` counts from `start` to just below `end`",
    r"%\*%|\s@\s": "`dot(a, b)` multiplies vectors and matrices",
    r"%in%": "write `xs.includes(x)`",
}
_CLOSERS = {"(": ")", "[": "]", "{": "}", "${": "}"}


class Unfinished(Error):
    """The text ends too soon: more of it could make it a program."""


def never_closed(what: str, opening: Span, closer: str) -> Unfinished:
    return Unfinished(f"this {what} is never closed", at=opening, help=f"end it with {closer}")


def too_deep(span: Span) -> Error:
    error = limits.NESTING.error("the program is nested too deeply")
    error.at = span
    return error


def unexpected(
    found: Span, previous: Span, opening: Span | None, fits: Callable[[str], bool]
) -> Error:
    """Explain a token that cannot follow `previous`, inside the bracket `opening`."""
    text = found.text
    closer = _CLOSERS[opening.text] if opening else ""
    if not text:
        if opening:
            return never_closed(f"`{opening.text}`", opening, f"`{closer}`")
        return Unfinished(
            f"the program ends here, but {_expected(closer, fits)} must follow", at=previous
        )
    if text in MISSING_FEATURES:
        return Error(f"`{text}` is not part of the language", at=found, help=MISSING_FEATURES[text])
    if text in ("'", '"'):
        remedy = f"end it with {text} on the same line; a string in backquotes can span lines"
        return Error("this string is never closed", at=found, help=remedy)
    if text in (")", "]", "}") and not opening:
        return Error(f"this `{text}` closes nothing", at=found)
    if len(text) == 1 and not text.isalnum() and text not in "$_∞" and text not in TABLES.spellings:
        shown = f"`{text}`" if text.isprintable() else f"U+{ord(text):04X}"
        advice = _STRAY_CHARACTERS.get(text) or _translation(found)
        return Error(f"unexpected character {shown}", at=found, help=advice)
    shown = f"`{text}`" if len(text) < 30 and text.isprintable() else "this"
    message = f"expected {_expected(closer, fits)}, but found {shown}"
    advice = _translation(found) or _advice(found, previous, opening, fits)
    return Error(message, at=found, help=advice)


def _translation(found: Span) -> str | None:
    """Advice if the unexpected token is part of a phrase in another language, or follows one."""
    text = found.source.text
    start = max(
        text.rfind("\n", 0, found.start), text.rfind(";", 0, found.start), found.start - 200
    )
    line = text[start + 1 : found.end + 200].partition("\n")[0]
    for pattern, advice in _OTHER_LANGUAGES.items():
        if (match := re.search(pattern, line)) and start + 1 + match.start() <= found.start:
            return advice
    return None


def _expected(closer: str, fits: Callable[[str], bool]) -> str:
    if fits("if"):
        return "a statement"
    if fits("NUMBERS"):
        return "a value"
    if fits("NAME") or fits("PROPERTY"):
        return "a name"
    if fits("_INSERTED_SEMICOLON"):
        return "`;` or a new line"
    marks = [mark for mark in (",", ":", ";", closer) if fits(mark)]
    marks = marks or [mark for mark in ("(", "_BLOCK", "while", "=>") if fits(mark)]
    return " or ".join(f"`{mark}`" for mark in marks).replace("_BLOCK", "{") or "`}`"


def _advice(
    found: Span, previous: Span, opening: Span | None, fits: Callable[[str], bool]
) -> str | None:
    text = found.text
    if text in ("~", ":="):
        return f"`x {text} ...` is a statement of its own; within an expression, use `sample(...)`"
    if previous.text == ":" and text in ("for", "while", "do"):
        return "there are no labels: to leave nested loops, put them in a function and `return`"
    if text == "else":
        return "`else` comes straight after the block of its `if`, with no `;` between"
    if text.isidentifier() and fits("NAME") and not fits("NUMBERS"):
        return f"`{text}` is a reserved word; choose another name"
    if not opening:
        return None
    closer = _CLOSERS[opening.text]
    is_wrong_closer = text in (")", "]", "}") and text != closer
    could_close = fits(closer) and not fits("if") and (text == ";" or found.line > previous.line)
    if is_wrong_closer or could_close:
        return f"the `{opening.text}` at line {opening.line}, column {opening.column} is not closed"
    return None
