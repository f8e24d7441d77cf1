"""Tables in CSV and TSV files, as people and spreadsheets save them."""

from __future__ import annotations

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from io import StringIO
from itertools import compress, count, islice
from operator import itemgetter
from typing import NamedTuple
from unicodedata import normalize

from ppl.errors import Error
from ppl.files.access import read_text
from ppl.files.cells import Cells, is_label, is_number
from ppl.interpreter.values import Column, Missing, Record

Row = list[str]

_DELIMITERS = "\t;|,"  # The rarer in ordinary text, the more its presence means.
_SAMPLE = 200  # Rows looked at to find the delimiter and the header.
_TOTAL = re.compile(r"(grand )?totals?:?|sum:?", re.IGNORECASE)
_BULK = 2_000_000  # Characters, from which it pays to load NumPy.


class _Parts(NamedTuple):
    start: int  # The index of the header.
    header: Row
    columns: list[Cells]
    numbers: Sequence[int]  # Of the rows below it.


def read_rows(path: str) -> list[Row]:
    """Every row that is not blank, as text."""
    return [row for row in _split(*_text_and_delimiter(path), path) if "".join(row).strip()]


def read_table(path: str, warn: Callable[[str], None]) -> Record:
    """The columns under their names. Rows are numbered as a spreadsheet shows them."""
    text, delimiter = _text_and_delimiter(path)
    start, header, body, numbers = _in_bulk(text, delimiter, path) or _by_row(
        _split(text, delimiter, path), path, warn
    )
    columns: dict[str, Cells] = {}
    for index, (title, cells) in enumerate(zip(header, body, strict=False)):
        name = normalize("NFC", " ".join(title.split()))
        if name in columns:
            raise Error(f"row {start + 1} of {path} names two columns `{name}`")
        if name or "".join(cells.texts).strip():
            columns[name or f"column{index + 1}"] = cells

    def place(name: str, text: str) -> str:
        row = numbers[columns[name].texts.index(text)]
        return f"`{text.strip()}` in row {row}, column `{name}` of {path}"

    proven = {cells.marks[0] for cells in columns.values() if len(cells.marks) == 1}
    mark = "".join(proven) if len(proven) == 1 else "," if delimiter == ";" else ""
    table = Record()
    for name, cells in columns.items():
        doubtful = cells.ambiguity()
        if doubtful and (not mark if "," in doubtful else proven == {","}):
            raise Error(
                f"{place(name, doubtful)} is ambiguous: it may have decimals, or be in thousands",
                help="save the numbers without thousands separators, and with a decimal point",
            )
        if stray := cells.stray():
            warn(f"{place(name, stray)} is not a number like the rest, so the column is text")
        table[name] = column = Column(cells.values(mark))
        if cells.filled is not cells.texts:
            for index in [index for index, value in enumerate(column) if value is None]:
                column[index] = Missing(path, numbers[index], name)
    return table


def _by_row(rows: list[Row], path: str, warn: Callable[[str], None]) -> _Parts:
    start = _header_index(rows, path)
    header = rows[start]
    body = rows[start + 1 :]
    # In a table of one column, a spreadsheet writes an empty cell as a pair of quotes.
    kept = list(map(bool, map(str.strip, map("".join, body)) if len(header) > 1 else body))
    numbers: Sequence[int] = range(start + 2, len(rows) + 1)
    if not all(kept):
        body, numbers = list(compress(body, kept)), list(compress(numbers, kept))
    if len(body) > 1 and len(header) > 1 and _TOTAL.fullmatch(body[-1][0].strip()):
        warn(f"row {numbers[-1]} of {path} is a total, and is left out")
        body, numbers = body[:-1], numbers[:-1]
    places = range(_check_widths(header, body, numbers, path))
    return _Parts(start, header, [Cells(list(map(itemgetter(k), body))) for k in places], numbers)


def _in_bulk(text: str, delimiter: str, path: str) -> _Parts | None:
    """What `_by_row` would give, if the table is long and has nothing odd below its header."""
    if len(text) < _BULK:
        return None
    from ppl.files.bulk import read_columns

    *lines, _ = text[:_BULK].split("\n", 2 * _SAMPLE)
    try:
        rows = _split("\n".join(lines), delimiter, path)
        first = _by_row(rows, path, lambda _: None)
    except Error:
        return None
    body = text.split("\n", first.start + 1)[-1].rstrip("\n")
    last = body[body.rfind("\n") + 1 :].partition(delimiter)[0]
    if len(rows) != len(lines) or not first.numbers or _TOTAL.fullmatch(last.strip('" ')):
        return None
    columns = read_columns(body, delimiter, first.columns)
    numbers = range(first.start + 2, first.start + 3 + body.count("\n"))
    return first._replace(columns=columns, numbers=numbers) if columns else None


def _text_and_delimiter(path: str) -> tuple[str, str]:
    text = read_text(path)
    if hint := re.match(r'"?sep=(.)"?\n', text):
        return text[hint.end() - 1 :], hint[1]
    return text, _delimiter(text[:1_000_000])


def _split(text: str, delimiter: str, path: str) -> list[Row]:
    rows: list[Row] = []
    try:
        rows.extend(_reader(text, delimiter, strict=True))
    except csv.Error as problem:
        rows = _padded_quotes(
            text,
            delimiter,
            Error(
                f"row {len(rows) + 1} of {path} cannot be read: {problem}",
                help='check its quotes: one inside a quoted cell is written ""',
            ),
        )
    return rows


def _padded_quotes(text: str, delimiter: str, otherwise: Error) -> list[Row]:
    """The rows, if all that the strict reader minded was spaces after a closing quote."""
    try:
        trimmed = re.sub(rf'" +(?={re.escape(delimiter)}|\n|\Z)', '"', text)
        return list(_reader(trimmed, delimiter, strict=True))
    except csv.Error:
        raise otherwise from None


def _reader(text: str, delimiter: str, strict: bool) -> Iterator[Row]:
    csv.field_size_limit(max(csv.field_size_limit(), len(text)))
    return csv.reader(StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=strict)


def _delimiter(text: str) -> str:
    """The one that gives the most rows the same number of cells."""
    if re.fullmatch(r"[^,\n]*(\n+-?[0-9]+(,[0-9]+)?)+\n*", text[:2000].rpartition("\n")[0]):
        return ";"  # One column, perhaps with decimal commas.

    def agreement(delimiter: str) -> int:
        rows = islice(filter(None, _reader(text, delimiter, strict=False)), _SAMPLE)
        return max(Counter(len(row) for row in rows if len(row) > 1).values(), default=0)

    best = max(_DELIMITERS, key=agreement)
    return best if agreement(best) else ","


def _header_index(rows: list[Row], path: str) -> int:
    """Where the names are, below any title and notes."""
    sample = list(islice(((i, r) for i, r in enumerate(rows) if "".join(r).strip()), _SAMPLE))
    if not sample:
        raise Error(f"{path} is empty")
    width = Counter(_used(row) for _, row in reversed(sample)).most_common(1)[0][0]
    # Labels that stand apart from what is above them, and have numbers below, head the table.
    for (before, _), (index, row), (_, after) in zip(sample, sample[1:8], sample[2:], strict=False):
        is_apart = width == 1 or index > before + 1 or _used(rows[before]) < _used(row)
        if _names(row) and _used(row) >= width and is_apart and any(map(is_number, after)):
            return index
        if _names(rows[before]) and _used(rows[before]) >= width > 1:
            break
    index, row = next(pair for pair in sample if width == 1 or _used(pair[1]) > 1)
    if all(not is_label(cell) for cell in row):
        raise Error(
            f"row {index + 1} of {path} holds values, where the names of the columns should be",
            help="add a first row with a name for each column",
        )
    return index


def _names(row: Row) -> bool:
    return all(map(is_label, row[1 : _used(row)])) and not is_number(row[0])


def _used(row: Row) -> int:
    """The number of cells up to the last that is filled."""
    return max(compress(count(1), map(str.strip, row)), default=0)


def _check_widths(header: Row, body: list[Row], numbers: Sequence[int], path: str) -> int:
    """How many columns every row has. Rows may differ only in empty cells past the last name."""
    widths = set(map(len, body))
    if widths <= {len(header)}:
        return len(header)
    width = _used(header)
    for number, row in zip(numbers, body, strict=True):
        if len(row) < width:
            raise Error(
                f"row {number} of {path} ends before column `{header[len(row)].strip()}`",
                help="give every row a cell, even an empty one, in each column",
            )
        if len(row) > width and _used(row) > width:
            raise Error(
                f"row {number} of {path} has a cell in column {_used(row)}, which has no name",
                help="put quotes around a cell that contains the separator",
            )
    return width
