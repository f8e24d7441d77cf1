"""Applying an ordinary function to symbolic values, one combination of outcomes at a time."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import product
from math import prod

from ppl.distributions.tensor import Tensor
from ppl.graph.contents import KNOWN, parts_of
from ppl.graph.merging import NOTHING, is_container, is_number, shape_of
from ppl.graph.model import Check, Finite
from ppl.graph.path import Path
from ppl.interpreter.locate import FAULTS
from ppl.interpreter.values import Procedure, Value
from ppl.numeric.node import Node, Unstageable

MOST_CELLS = 2_000_000
_CELLS_PER_STEP = 8  # A cell costs this much less than a step of the walk.

_STEPS_TO_FILL = 3  # Unless its outcomes have to be put into containers.

Several = Callable[..., Sequence[Value]]


def cells(finites: Sequence[Finite]) -> int:
    """How many combinations of outcomes these have at most."""
    return prod(index.size for index in {finite.index for finite in finites})


def across(path: Path, function: Procedure, arguments: Sequence[Value]) -> Value:
    """The function's value, where some arguments are Finites."""
    return across_several(path, function, arguments, single=True)[0]


def across_several(
    path: Path, function: Several, arguments: Sequence[Value], single: bool = False
) -> Sequence[Value]:
    """Like `across`, for a function that gives several values. An entry that fails is a Check."""
    workspace = path.workspace
    indexes = [each.index for each in arguments if type(each) is Finite]
    if len(set(indexes)) > 1:
        arguments = [_compacted(path, each, indexes) for each in arguments]
        indexes = [each.index for each in arguments if type(each) is Finite]
    indexes = list(dict.fromkeys(indexes))
    if not indexes:
        return (function(*arguments),) if single else function(*arguments)
    count = prod(index.size for index in indexes)
    if len(indexes) > 1 and count > MOST_CELLS:
        raise Unstageable("this has too many combinations of outcomes")
    path.spend(count // _CELLS_PER_STEP if indexes[0].row is None else 0)
    results, errors = _entries(path, function, _rows(path, arguments, indexes))
    if errors:
        cause = workspace.table(indexes, [errors.get(cell) for cell in range(count)])
        if type(cause) is not Finite:
            raise cause
        mask = [error is not None for error in cause.outcomes]
        path.check(workspace.holds(cause.index, mask), cause)
    if single:
        return (workspace.table(indexes, results),)
    width = next((len(result) for result in results if result is not NOTHING), 1)
    columns = zip(*[(NOTHING,) * width if r is NOTHING else r for r in results], strict=True)
    return [workspace.table(indexes, column) for column in columns]


def _compacted(path: Path, value: Value, indexes: list[Node]) -> Value:
    if type(value) is Finite and value.index.size > 4 and indexes.count(value.index) == 1:
        value = path.narrowed(value)
        return path.workspace.compact(value) if type(value) is Finite else value
    return value


def _rows(path: Path, arguments: Sequence[Value], indexes: list[Node]) -> list[Value]:
    """The arguments for each cell of the table, or None where the guard rules the cell out."""
    if len(indexes) == 1:
        size, live = indexes[0].size, path.live.get(indexes[0])
        columns = [each.outcomes if type(each) is Finite else [each] * size for each in arguments]
        rows: list[Value] = list(zip(*columns, strict=True))
        return [row if ok else None for row, ok in zip(rows, live, strict=True)] if live else rows
    places = list(product(*[range(index.size) for index in indexes]))
    columns = []
    for each in arguments:
        if type(each) is Finite:
            axis, outcomes = indexes.index(each.index), each.outcomes
            columns.append([outcomes[place[axis]] for place in places])
        else:
            columns.append([each] * len(places))
    rows = list(zip(*columns, strict=True))
    for axis, index in enumerate(indexes):
        if live := path.live.get(index):
            rows = [r if live[place[axis]] else None for r, place in zip(rows, places, strict=True)]
    return rows


def _entries(
    path: Path, function: Procedure, rows: list[Value]
) -> tuple[list[Value], dict[int, Value]]:
    results: list[Value] = []
    errors: dict[int, Value] = {}
    while len(results) < len(rows):
        try:
            for row in rows[len(results) :] if not errors else [rows[len(results)]]:
                results.append(NOTHING if row is None else function(*row))
        except FAULTS as problem:
            errors[len(results)] = path.place(problem)
            results.append(NOTHING)
    return results, errors


def throughout(path: Path, function: Several, arguments: Sequence[Value]) -> Sequence[Value]:
    """Like `across_several`, with the Finites anywhere inside the arguments."""
    contents = path.workspace.contents
    summary = contents.inside(arguments)
    if summary.is_opaque:
        raise Unstageable("this depends on too many random choices at once")
    finites = summary.finites
    if not finites:
        return function(*arguments)

    def filled(outcomes: dict[Finite, Value]) -> list[Value]:
        return [contents.replace(each, lambda part: outcomes.get(part, part)) for each in arguments]

    for finite in finites:
        inner = contents.inside(finite.outcomes)
        if inner.finites or inner.is_opaque or inner.has_lazy:
            # What its outcomes hold is only meaningful, and checked, under their own guards.
            return path.split(
                finite,
                lambda outcome, finite=finite: throughout(  # type: ignore[misc]
                    path, function, filled({finite: contents.spelt_out(outcome)})
                ),
            )
    if all(type(each) is Finite or not contents.of(each).finites for each in arguments):
        return across_several(path, function, arguments)
    path.spend(_STEPS_TO_FILL * cells([each for each in finites if each.index.row is None]))
    return across_several(
        path,
        lambda *outcomes: function(*filled(dict(zip(finites, outcomes, strict=True)))),
        finites,
    )


def lowered(path: Path, value: Value) -> Value:
    """The value with a node in place of each Finite of numbers, in arrays and objects too."""
    workspace = path.workspace
    if type(value) is Finite:
        value = path.narrowed(value)
    if type(value) is Finite:
        if is_number(value):
            return workspace.term(value)
        if is_container(value.outcomes[0]) and len(set(map(shape_of, value.outcomes))) == 1:
            return lowered(path, workspace.itemwise(value.index, value.outcomes))
        dims = {each.dims if type(each) is Tensor else None for each in value.outcomes}
        if len(dims) == 1 and (shape := dims.pop()) is not None:
            columns = zip(*[each.data for each in value.outcomes], strict=True)
            return Tensor(shape, [path.graph.select(value.index, each) for each in columns])
    elif is_container(value) and workspace.contents.of(value) is not KNOWN:
        parts = [lowered(path, part) for part in parts_of(value)]
        return dict(zip(value, parts, strict=True)) if isinstance(value, dict) else parts
    return value


def repeat_checks(path: Path, checks: Value) -> None:
    """Make the checks that `Path.detached` gave, or a Finite of such, for a use of its value."""
    workspace = path.workspace
    checks = workspace.compact(checks) if type(checks) is Finite else checks
    groups: Sequence[tuple[Check, ...]] = checks.outcomes if type(checks) is Finite else [checks]
    failing = [{check.failed for check in group} for group in groups]
    for check in {check.failed: check for group in groups for check in group}.values():
        mask = [check.failed in each for each in failing]
        is_used = 1.0 if all(mask) else workspace.holds(checks.index, mask)
        path.check(
            path.graph.apply("both", is_used, check.failed),
            check.cause,
            check.calls,
            check.failed_in_row,
        )
