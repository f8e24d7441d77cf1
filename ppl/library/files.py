"""Reading and writing data from a program. Paths start at the program's own folder."""

from __future__ import annotations

import csv
import os
from math import exp
from typing import Any

from ppl.distributions.base import Distribution
from ppl.errors import Error
from ppl.files import access, data, spreadsheet
from ppl.interpreter.builtins import builtin
from ppl.interpreter.convert import to_string
from ppl.interpreter.values import Value, is_array, own_keys
from ppl.library.arguments import array, expected
from ppl.library.json_text import parse, stringify
from ppl.posterior.leaves import leaf_columns, leaves


def _path(execution: Any, name: Value) -> str:
    if type(name) is not str:
        raise expected("the name of a file", name)
    folder = execution.session.settings.folder
    return name if folder == os.curdir else os.path.join(folder, name)


def _to_read(execution: Any, name: Value) -> str:
    return access.readable(_path(execution, name), execution.session.settings)


def _write(execution: Any, name: Value, text: str, adds: bool = False) -> None:
    path = access.writable(_path(execution, name), execution.session.settings)
    if execution.effect("output"):
        (access.append_text if adds else access.write_text)(path, text)


@builtin("readCSV", effectful=True)
def _read_csv(execution: Any, address: int, path: Value) -> Value:
    """A CSV or TSV file as an object of columns, as `--data` reads it."""
    return spreadsheet.read_table(_to_read(execution, path), execution.session.warn)


@builtin("readJSON", effectful=True)
def _read_json(execution: Any, address: int, path: Value) -> Value:
    """A JSON file, as `--data` reads it."""
    return data.read_json(_to_read(execution, path))


@builtin("json.read", effectful=True)
def _json_read(execution: Any, address: int, path: Value) -> Value:
    """A JSON file, as `JSON.parse` reads it."""
    try:
        return parse(access.read_text(_to_read(execution, path)))
    except Error as error:
        error.argument = 0
        raise


@builtin("json.write", effectful=True)
def _json_write(execution: Any, address: int, path: Value, value: Value) -> None:
    """Save a value as JSON, under the folder of `--allow-write`."""
    _write(execution, path, (stringify(value) or "null") + "\n")


@builtin("csv.read", effectful=True)
def _csv_read(execution: Any, address: int, path: Value) -> Value:
    """The rows of a CSV file, the header too, as arrays of strings."""
    return spreadsheet.read_rows(_to_read(execution, path))


@builtin("csv.write", effectful=True)
def _csv_write(execution: Any, address: int, path: Value, rows: Value) -> None:
    """Save an array of arrays or objects as CSV, under the folder of `--allow-write`."""
    from ppl.files.export import csv_text

    if type(rows) is str:  # The package has had these in both orders.
        path, rows = rows, path
    if len(array(rows)) and all(isinstance(row, dict) for row in rows):
        keys = list(dict.fromkeys(key for row in rows for key in own_keys(row)))
        rows = [keys, *([row.get(key) for key in keys] for row in rows)]
    _write(execution, path, csv_text(map(array, rows)))


@builtin("csv.open", effectful=True)
def _open(execution: Any, address: int, path: Value) -> Value:
    """Start an empty file for `csv.writeLine`, under the folder of `--allow-write`."""
    _write(execution, path, "")
    return path


@builtin("csv.writeLine", effectful=True)
def _write_line(execution: Any, address: int, line: Value, file: Value) -> None:
    """Add a line of text, or an array of cells, to a file that `csv.open` gave."""
    from ppl.files.export import csv_text

    rows = [line] if is_array(line) else csv.reader((to_string(line) + "\n").splitlines(True))
    _write(execution, file, csv_text(rows), adds=True)


@builtin("csv.close")
def _close(file: Value) -> None:
    """Does nothing, since each line is saved as it is written."""


@builtin("csv.writeJoint", effectful=True)
def _write_joint(execution: Any, address: int, dist: Value, path: Value) -> None:
    """Save a row for each value of a distribution: its fields, then its probability."""
    values, probs = zip(*_outcomes(dist), strict=True)
    columns = leaf_columns(values)
    rows = map(list, zip(*columns.values(), probs, strict=True))
    _csv_write(execution, address, path, [[*columns, "prob"], *rows])


@builtin("csv.writeMarginals", effectful=True)
def _write_marginals(execution: Any, address: int, dist: Value, path: Value) -> None:
    """Save a row for each field of each value of a distribution: name, value, probability."""
    _csv_write(execution, address, path, _fields(dist))


@builtin("csv.writeDistTable", effectful=True)
def _write_table(execution: Any, address: int, dist: Value, header: Value, path: Value) -> None:
    """As `csv.writeMarginals`, under a header such as `'name,value'`, to which `prob` is added."""
    _csv_write(execution, address, path, [[*to_string(header).split(","), "prob"], *_fields(dist)])


def _fields(dist: Value) -> list[list[Value]]:
    return [[*leaf, prob] for value, prob in _outcomes(dist) for leaf in leaves(value)]


def _outcomes(dist: Value) -> list[tuple[Value, float]]:
    if not isinstance(dist, Distribution):
        raise expected("a distribution", dist)
    return [(value, exp(score)) for value, score in dist.listed("saving a distribution")]
