"""`print`, `display` and `console`, which lay values out as Node does."""

from __future__ import annotations

import re
from math import copysign, sqrt
from typing import Any

from ppl.interpreter.builtins import builtin
from ppl.interpreter.convert import joined, to_number, to_string
from ppl.interpreter.values import Foreign, Missing, Value, entries, is_array, is_function
from ppl.library.arguments import is_tensor
from ppl.numeric import ops

_LINE_WIDTH = 80
_MOST_ITEMS = 100
_DEEPEST = 2  # Arrays and objects inside more than this many others are only named.
_ESCAPES = {
    **{code: f"\\x{code:02X}" for code in (*range(32), *range(127, 160))},
    **{ord(raw): "\\" + letter for raw, letter in zip("\\\b\f\n\r\t", "\\bfnrt", strict=True)},
}


def inspect(value: Value, depth: int = 0) -> str:
    """The value as `console.log` shows it inside `depth` arrays or objects."""
    if type(value) is str:
        return _quote(value) if depth else value
    if is_function(value):
        return "[Function (anonymous)]"
    if type(value) is float and value == 0 and copysign(1, value) < 0:
        return "-0"
    if isinstance(value, Missing):
        return "<empty cell>"
    if is_tensor(value):
        return "Tensor " + inspect({"dims": list(map(float, value.dims)), "data": value.data})
    if isinstance(value, Foreign) or not (is_array(value) or isinstance(value, dict)):
        return to_string(value)
    brackets = "[]" if is_array(value) else "{}"
    if len(value) and depth > _DEEPEST:
        return "[Array]" if is_array(value) else "[Object]"
    if isinstance(value, dict):
        cells = [f"{_key(key)}: {inspect(item, depth + 1)}" for key, item in entries(value)]
        rows = cells
    else:
        cells = [inspect(item, depth + 1) for item in value[:_MOST_ITEMS]]
        left = len(value) - _MOST_ITEMS
        more = [f"... {left} more item{'s' * (left > 1)}"] if left > 0 else []
        numeric = all(type(item) is float for item in value[: _MOST_ITEMS + 1])
        rows, cells = _in_columns(cells, len(more), numeric, 2 * depth) + more, cells + more
    if not rows:
        return brackets
    width = sum(map(len, rows)) + 2 * len(rows) + 2 * depth + 11
    if len(rows) == len(cells) and width <= _LINE_WIDTH and "\n" not in "".join(rows):
        return f"{brackets[0]} {', '.join(rows)} {brackets[1]}"
    margin = "\n" + "  " * depth
    return f"{brackets[0]}{margin}  {joined(rows, f',{margin}  ')}{margin}{brackets[1]}"


def _quote(text: str) -> str:
    mark = next((mark for mark in "'\"`" if mark not in text), "'")
    return mark + text.translate(_ESCAPES).replace(mark, "\\" + mark) + mark


def _key(key: str) -> str:
    return key if key.isascii() and key.isidentifier() else _quote(key)


def _in_columns(cells: list[str], extra: int, numeric: bool, indent: int) -> list[str]:
    """Many short cells of like width go several to a row, in a block that is roughly square."""
    if len(cells) <= 6 or any("\n" in cell for cell in cells):
        return cells
    widest = max(map(len, cells)) + 2
    total = sum(map(len, cells)) + 2 * len(cells)
    if 3 * widest + indent >= _LINE_WIDTH or not (total / widest > 5 or widest <= 8):
        return cells
    biased = max(widest - 3 - sqrt(widest - total / (len(cells) + extra)), 1)
    square = int(sqrt(2.5 * biased * len(cells)) / biased + 0.5)
    count = min(square, (_LINE_WIDTH - indent) // widest, 12)
    if count <= 1:
        return cells
    widths = [max(map(len, cells[column::count]), default=0) for column in range(count)]
    rows = [zip(cells[at : at + count], widths, strict=False) for at in range(0, len(cells), count)]
    if numeric:
        return [", ".join(cell.rjust(width) for cell, width in row) for row in rows]
    return ["".join(f"{cell}, ".ljust(n + 2) for cell, n in row).rstrip()[:-1] for row in rows]


def _line(values: tuple[Value, ...]) -> str:
    """The values, with `%s` and the like in a leading string filled in from those after it."""
    if len(values) < 2 or type(values[0]) is not str or "%" not in values[0]:
        return joined([inspect(value) for value in values], " ")
    pending = list(values[1:])

    def fill(match: re.Match[str]) -> str:
        if match[0] == "%%" or not pending:
            return match[0].replace("%%", "%")
        value, letter = pending.pop(0), match[0][1]
        if letter in "dfi":
            return inspect(ops.trunc(to_number(value)) if letter == "i" else to_number(value))
        if letter == "j":
            from ppl.library.json_text import stringify

            return to_string(stringify(value))
        return "" if letter == "c" else inspect(value, int(letter != "s" and type(value) is str))

    filled = re.sub("%[%sdifjoOc]", fill, values[0])
    return joined([filled, *map(inspect, pending)], " ")


@builtin("console.log", "console.info", "console.debug", effectful=True)
def _log(execution: Any, address: int, *values: Value) -> None:
    if execution.effect("output"):
        execution.session.host.print(_line(values))


@builtin("print", "display", effectful=True)
def _print(execution: Any, address: int, *values: Value) -> None:
    """Write the values as one line of output, as `console.log` does."""
    _log(execution, address, *values)


@builtin("console.error", "console.warn", "util.warn", effectful=True)
def _warn(execution: Any, address: int, *values: Value) -> None:
    if execution.effect("output"):
        execution.session.host.notice(_line(values))
