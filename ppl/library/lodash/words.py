"""lodash's functions of strings."""

from __future__ import annotations

import re
from collections.abc import Callable
from unicodedata import normalize

from ppl.interpreter.builtins import builtin
from ppl.interpreter.convert import to_string
from ppl.interpreter.values import Value
from ppl.library import strings
from ppl.library.arguments import integer
from ppl.library.lodash.language import text
from ppl.library.regex import regex

_ENTITIES = {"&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&quot;", "'": "&#39;"}
_SPELLINGS = "ßss æae ÆAe œoe ŒOe øo ØO ðd ÐD đd ĐD łl ŁL þth ÞTh"
_LIGATURES = {ord(each[0]): each[1:] for each in _SPELLINGS.split()}
_LOWER = r"[^\W\dA-ZÀ-ÖØ-Þ_]"
_UPPER = "[A-ZÀ-ÖØ-Þ]"
_ORDINAL = r"\d*(?:1st|2nd|3rd|[04-9]th)(?![a-z\d])|\d*(?:1ST|2ND|3RD|[04-9]TH)(?![A-Z\d])"
_WORD = rf"(?:{_UPPER}?{_LOWER}+|{_UPPER}+(?!{_LOWER}))(?:['’](?:[dmst]|ll|re|ve))?|{_ORDINAL}|\d+"


def _of_text(name: str, function: Callable[..., Value]) -> None:
    """Defines `_.name(text, a, b)`, where `function` takes as many of those as it needs."""
    count = function.__code__.co_argcount - 1
    builtin(f"_.{name}")(lambda value, a=None, b=None: function(text(value), *(a, b)[:count]))


def _words(phrase: str, pattern: Value = None) -> list[str]:
    if pattern is None:
        return re.findall(_WORD, phrase)
    matches = [match[0] for match in regex(pattern).compiled.finditer(phrase)]
    return matches if "g" in regex(pattern).flags else matches[:1]


def _deburr(phrase: str) -> str:
    return re.sub("[\u0300-\u036f]", "", normalize("NFD", phrase.translate(_LIGATURES)))


def _upper_first(word: str) -> str:
    return word[:1].upper() + word[1:]


def _lower_first(word: str) -> str:
    return word[:1].lower() + word[1:]


def _recased(phrase: str, separator: str, change: Callable[[str], str]) -> str:
    return separator.join(map(change, _words(re.sub("['’]", "", _deburr(phrase)))))


def _pad(phrase: str, length: Value, filler: Value) -> str:
    gap = integer(length) - len(phrase)
    return strings.padding(gap // 2, filler) + phrase + strings.padding(gap - gap // 2, filler)


def _trimmed(characters: Value) -> str:
    return strings.WHITESPACE if characters is None else to_string(characters)


def _unescape(phrase: str) -> str:
    characters = {entity: character for character, entity in _ENTITIES.items()}
    return re.sub("|".join(characters), lambda entity: characters[entity[0]], phrase)


def _truncate(phrase: str, options: Value) -> str:
    options = options if isinstance(options, dict) else {}
    length, omission = integer(options.get("length", 30.0)), text(options.get("omission", "..."))
    if len(phrase) <= length:
        return phrase
    end, separator = max(0, length - len(omission)), options.get("separator")
    if separator is not None:
        pattern = separator.compiled if strings.is_regex(separator) else re.escape(text(separator))
        breaks = [match.start() for match in re.finditer(pattern, phrase) if match.start() <= end]
        end = max(breaks, default=end)
    return phrase[:end] + omission


_of_text("words", _words)
_of_text("deburr", _deburr)
_of_text("upperFirst", _upper_first)
_of_text("lowerFirst", _lower_first)
_of_text("capitalize", lambda phrase: _upper_first(phrase.lower()))
_of_text("toLower", lambda phrase: phrase.lower())
_of_text("toUpper", lambda phrase: phrase.upper())
_of_text("camelCase", lambda phrase: _lower_first(_recased(phrase, "", str.capitalize)))
_of_text("kebabCase", lambda phrase: _recased(phrase, "-", str.lower))
_of_text("snakeCase", lambda phrase: _recased(phrase, "_", str.lower))
_of_text("lowerCase", lambda phrase: _recased(phrase, " ", str.lower))
_of_text("upperCase", lambda phrase: _recased(phrase, " ", str.upper))
_of_text("startCase", lambda phrase: _recased(phrase, " ", _upper_first))
_of_text("pad", _pad)
_of_text("padStart", strings.pad_start)
_of_text("padEnd", strings.pad_end)
_of_text("trim", lambda phrase, characters: phrase.strip(_trimmed(characters)))
_of_text("trimStart", lambda phrase, characters: phrase.lstrip(_trimmed(characters)))
_of_text("trimEnd", lambda phrase, characters: phrase.rstrip(_trimmed(characters)))
_of_text("repeat", lambda phrase, n: strings.repeated(phrase, float(max(0, integer(n, 1)))))
_of_text("split", strings.split)
_of_text("startsWith", strings.starts_with)
_of_text("endsWith", strings.ends_with)
_of_text("escape", lambda phrase: phrase.translate(str.maketrans(_ENTITIES)))
_of_text("unescape", _unescape)
_of_text("escapeRegExp", lambda phrase: re.sub(r"[\\^$.*+?()[\]{}|]", r"\\\g<0>", phrase))
_of_text("truncate", _truncate)
