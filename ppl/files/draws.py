"""Draws for other tools: CSV, NumPy, pandas and ArviZ."""

from __future__ import annotations

import re
import warnings
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ppl.files.access import require_extra
from ppl.files.export import csv_text, plain
from ppl.posterior.columns import Coded, Column, Table
from ppl.posterior.diagnostics import Floats
from ppl.posterior.leaves import WHOLE
from ppl.posterior.predictive import Observations

Groups = dict[str, dict[str, Any]]


def to_csv(table: Table) -> str:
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
    picks = table.even_picks()
    return {name: _array(column)[picks] for name, column in table.columns.items()}


def to_pandas(table: Table) -> Any:
    require_extra("pandas", "arviz")
    import pandas

    return pandas.DataFrame({name: _array(column) for name, column in _labelled(table).items()})


@contextmanager
def _arviz() -> Iterator[Any]:
    require_extra("arviz", "arviz")
    # It announces its next version on import, and warns of what we report ourselves.
    with warnings.catch_warnings(action="ignore"):
        import arviz

        yield arviz


def to_arviz(table: Table, statistics: dict[str, Any] | None, is_prior: bool, more: Groups) -> Any:
    groups = {"prior" if is_prior else "posterior": _variables(arrays(table)), **more}
    if statistics and not is_prior:
        groups["sample_stats"] = {n: table.by_chain(np.asarray(x)) for n, x in statistics.items()}
    with _arviz() as arviz:
        return arviz.from_dict(**groups)


def observation_groups(seen: Observations, table: Table, kind: str | None, scored: bool) -> Groups:
    """ArviZ's groups for the observations, all as one variable `y`, in the order of execution."""
    shape, present = (*table.even_picks().shape, -1), ~seen.is_missing
    groups: Groups = {"observed_data": {"y": seen.observed[:, present].mean(axis=0)}}
    if scored:
        groups["log_likelihood"] = {"y": seen.scores[:, seen.is_scored].reshape(shape)}
    if kind:
        groups[f"{kind}_predictive"] = {"y": seen.replicated[:, present].reshape(shape)}
    if kind and not present.all():
        groups["predictions"] = {"missing": seen.replicated[:, ~present].reshape(shape)}
    return groups


def leave_one_out(scores: Floats) -> tuple[Floats, float, Floats]:
    """By PSIS, from a row of log-likelihoods for each draw: the log density of each observation
    given the others, the effective number of parameters, and each Pareto k."""
    with _arviz() as arviz:
        loo = arviz.loo(arviz.from_dict(log_likelihood={"y": scores[None]}), True, reff=1.0)
    # Where many draws share the greatest weight, as in a discrete model, there is no tail to fit.
    is_bounded = (scores == scores.min(axis=0)).mean(axis=0) > 0.01
    plain = np.log(len(scores)) - np.logaddexp.reduce(-scores, axis=0)
    pointwise = np.where(is_bounded, plain, loo.loo_i.values)
    parameters = float(loo.p_loo + loo.elpd_loo - pointwise.sum())
    return pointwise, parameters, np.where(is_bounded, 0.0, loo.pareto_k.values)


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
