"""Draws for other tools: CSV, NumPy, pandas and ArviZ."""

from __future__ import annotations

import re
from collections import defaultdict
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ppl.files.access import require_extra, suffix, whole_file, write_text
from ppl.files.export import csv_text, plain
from ppl.posterior.columns import Coded, Column, Table
from ppl.posterior.leaves import WHOLE


def save_draws(path: str, table: Table, statistics: dict[str, Any] | None) -> None:
    if suffix(path) == ".nc":
        with whole_file(path) as draft:
            to_arviz(table, statistics).to_netcdf(draft)
    else:
        write_text(path, _csv(table))


def _csv(table: Table) -> str:
    columns = _labelled(table)
    texts = [_cells(column) for column in columns.values()]
    return csv_text([columns]) + "\n".join(map(",".join, zip(*texts, strict=True))) + "\n"


def _cells(column: Column) -> list[str]:
    if not isinstance(column, Coded):
        if column.dtype != bool:
            whole = (np.abs(column) < 1e15).all() and (column == column.round()).all()
            return list(map(repr, (column.astype(np.int64) if whole else column).tolist()))
        column = Coded(column, [False, True])
    texts = np.array([csv_text([[value]])[:-1] for value in column.values], dtype=object)
    return list(texts[column.codes.astype(np.intp)])


def _labelled(table: Table) -> dict[str, Column]:
    """The columns, between those that say which draw a row is and what it weighs."""
    columns: dict[str, Column] = {
        "chain": np.repeat(np.arange(len(table.chains)), table.chains),
        "draw": np.concatenate([np.arange(length) for length in table.chains]),
        **{_unreserved(name): column for name, column in table.columns.items()},
    }
    if table.log_weights is not None:
        columns["log_weight"] = table.log_weights
    return columns


def _unreserved(name: str) -> str:
    return name + "_" if name.rstrip("_") in ("chain", "draw", "log_weight") else name


def _array(column: Column) -> NDArray[Any]:
    """Floats (NaN where the leaf is absent), booleans, or else objects."""
    if not isinstance(column, Coded):
        return column
    kinds = set(map(type, column.values))
    kind = bool if kinds == {bool} else float if kinds <= {float, type(None)} else object
    values = np.fromiter(map(plain, column.values), object).astype(kind)
    return values[column.codes.astype(np.intp)]


def arrays(table: Table) -> dict[str, NDArray[Any]]:
    """Each marginal with shape (chain, draw). Weighted draws are resampled to equal weights."""
    rows: Any = slice(None)
    if table.weights is not None:
        count = len(table.weights)
        rows = table.weights.cumsum().searchsorted((np.arange(count) + 0.5) / count)
    return {name: table.by_chain(_array(column)[rows]) for name, column in table.columns.items()}


def to_pandas(table: Table) -> Any:
    require_extra("pandas", "arviz")
    import pandas

    return pandas.DataFrame({name: _array(column) for name, column in _labelled(table).items()})


def to_arviz(table: Table, statistics: dict[str, Any] | None) -> Any:
    require_extra("arviz", "arviz")
    import warnings

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # It announces its next version on import.
        import arviz

        stats = {
            name: table.by_chain(np.asarray(flat)) for name, flat in (statistics or {}).items()
        }
        return arviz.from_dict(posterior=_variables(arrays(table)), sample_stats=stats or None)


def _variables(marginals: dict[str, NDArray[Any]]) -> dict[str, NDArray[Any]]:
    """`theta[0]`, `theta[1]`, ... gathered into one array, wherever they fill it."""
    groups: dict[str, dict[tuple[int, ...], str]] = defaultdict(dict)
    for name in marginals:
        stem = re.sub(r"(\[\d+\])+$", "", name)
        groups[stem][tuple(map(int, re.findall(r"\d+", name[len(stem) :])))] = name
    variables = {}
    for stem, names in groups.items():
        shape = tuple(last + 1 for last in max(names))
        if prod(shape) == len(names) and sorted(names) == list(np.ndindex(shape)):
            stacked = np.stack([marginals[names[index]] for index in sorted(names)], axis=-1)
            variables[stem or WHOLE] = stacked.reshape(*stacked.shape[:2], *shape)
        else:
            variables |= {name: marginals[name] for name in names.values()}
    return {
        _unreserved(name).replace("/", "_"): draws.astype(str) if draws.dtype == object else draws
        for name, draws in variables.items()
    }
