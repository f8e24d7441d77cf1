"""Data from files and from Python, as values of the language."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from numbers import Real
from typing import Any

from ppl.errors import Error, Source, Span
from ppl.files.access import read_text, suffix
from ppl.interpreter.values import NULL, Column, Missing, Record, Value


def read_data(path: str, warn: Callable[[str], None]) -> Value:
    """A JSON value, or a table as an object of columns, according to the file's name."""
    if suffix(path) == ".json":
        return read_json(path)
    if suffix(path) in (".xlsx", ".xls", ".ods"):
        raise Error(f"{path} is a workbook", help='save the sheet as "CSV UTF-8"')
    from ppl.files.spreadsheet import read_table

    return read_table(path, warn)


def read_json(path: str) -> Value:
    import json

    def fields(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        found = dict(pairs)
        if len(found) < len(pairs):
            keys = [key for key, _ in pairs]
            repeated = next(key for key in found if keys.count(key) > 1)
            raise Error(f"an object in {path} has two fields named `{repeated}`")
        return found

    text = read_text(path)
    try:
        return from_python(json.loads(text, parse_int=float, object_pairs_hook=fields), path)
    except json.JSONDecodeError as problem:
        place = Span(Source(path, text), problem.pos, problem.pos + 1)
        raise Error("this is not JSON", at=place, label=problem.msg.lower()) from None
    except RecursionError:
        raise Error(f"{path} is nested too deeply") from None


def from_python(item: Any, origin: str, column: str = "data", row: int = 0) -> Value:
    """Plain values, NumPy arrays and data frames. Within an array, None and NaN are empty cells."""
    if hasattr(item, "columns") and hasattr(item, "to_dict"):
        item = {name: item[name] for name in item.columns}
    elif hasattr(item, "isna") and hasattr(item, "astype"):
        item = item.astype(object).where(~item.isna(), None).tolist()
    elif hasattr(item, "to_list"):
        item = item.to_list()
    elif hasattr(item, "tolist"):
        item = item.tolist()
    if isinstance(item, Mapping):
        return Record({str(k): from_python(v, origin, str(k), row) for k, v in item.items()})
    if isinstance(item, list | tuple | range):
        if set(map(type, item)) <= {float, int} and (total := sum(item)) == total:
            return Column(map(float, item))
        cells = enumerate(item, 1)
        return Column(from_python(cell, origin, _inner(column, row), at) for at, cell in cells)
    if row and (item is None or item != item):
        return Missing(origin, row, column)
    if item is None:
        return NULL
    if isinstance(item, bool):
        return item
    if isinstance(item, str):
        return str(item)
    if isinstance(item, Real):
        return float(item)
    raise Error(
        f"`{column}` of {origin} holds a {type(item).__name__}",
        help="data is made of numbers, booleans and strings",
    )


def _inner(column: str, row: int) -> str:
    return f"{column}[{row - 1}]" if row else column
