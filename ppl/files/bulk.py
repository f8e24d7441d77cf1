"""The body of a long and regular table, read by NumPy with no string for each number."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from io import BytesIO
from typing import Any

import numpy as np

from ppl.files.cells import Cells

_WHOLE, _REAL, _TEXT = "i8", "f8", "O"


def read_columns(body: str, delimiter: str, first: Sequence[Cells]) -> list[Cells] | None:
    """Each column, given its first cells; or None unless each line is one full row."""
    content = body.encode()

    def load(kinds: Sequence[str], only: int | None = None) -> list[Any] | None:
        with suppress(ValueError):
            layout = [(f"c{place}", kind) for place, kind in enumerate(kinds)]
            options: Any = {"delimiter": delimiter, "quotechar": '"', "comments": None}
            table = np.loadtxt(BytesIO(content), layout, usecols=only, encoding="utf-8", **options)
            if all(np.isfinite(table[name]).all() for name, kind in layout if kind == _REAL):
                return [table[name].ravel() for name, _ in layout]
        return None

    kinds = list(map(_kind, first))
    if ' "' in body or set(kinds) == {_TEXT}:  # Only a column of numbers rules out a blank row.
        return None
    if (arrays := load(kinds)) is None:
        kinds = [k if k != _TEXT and load([k], place) else _TEXT for place, k in enumerate(kinds)]
        arrays = load(kinds) if set(kinds) != {_TEXT} else None
    if arrays is None or len(arrays[0]) != body.count("\n") + 1:
        return None
    return [
        Cells(array.tolist()) if kind == _TEXT else Cells(cells.texts, array.astype(float).tolist())
        for cells, kind, array in zip(first, kinds, arrays, strict=True)
    ]


def _kind(cells: Cells) -> str:
    """Numbers, if no later cell that reads as one could change what the decimal mark is."""
    if cells.numbers is None or cells.filled is not cells.texts:
        return _TEXT
    return _REAL if cells.marks == ["."] else _TEXT if cells.ambiguity() else _WHOLE
