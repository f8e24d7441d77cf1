"""Values and numbers as short text that is safe to show."""

from math import isfinite

from ppl.interpreter.convert import number_text, show
from ppl.interpreter.values import Value, is_array

BLOCKS = " ▁▂▃▄▅▆▇█"

# Control characters but for tab and newline, and the marks that reorder a line.
_UNSAFE = (*range(9), *range(11, 32), *range(127, 160), *range(0x202A, 0x202F))
_ESCAPES = {code: f"\\u{code:04x}" for code in _UNSAFE}


def inert(text: str) -> str:
    """The text with whatever a terminal would obey written out instead."""
    return text if text.isprintable() else text.translate(_ESCAPES)


def one_line(text: str) -> str:
    return inert(text).replace("\n", "\\n").replace("\t", "\\t")


def label(value: Value) -> str:
    """A value as it appears in a table. A string is quoted only if it looks like something else."""
    if type(value) is float:
        return number_text(value if value.is_integer() else float(f"{value:.10g}"))
    if type(value) is str and value[:1].isalpha() and value not in ("true", "false", "undefined"):
        return one_line(value)
    is_scalar = not (is_array(value) or isinstance(value, dict))
    return one_line(show(value, 60 if is_scalar else 120))


def figure(number: float, digits: int = 4) -> str:
    """A number to so many significant digits."""
    if not isfinite(number) or number == 0:
        return number_text(number)
    if 10 ** (digits - 1) <= abs(number) < 1e7:
        return f"{number:.0f}"
    return f"{number:#.{digits}g}".removesuffix(".")


def probability(p: float) -> str:
    return f"{p:.4f}" if p >= 1e-3 or p == 0 else f"{p:.1e}"
