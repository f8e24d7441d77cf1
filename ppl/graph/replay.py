"""The error that the interpreter would report, for choices at which a Check fails."""

from __future__ import annotations

from collections.abc import Mapping
from math import inf
from typing import Any

import numpy as np

from ppl.errors import Error
from ppl.graph.evaluate import evaluate
from ppl.graph.model import Check, Choice, Model
from ppl.graph.results import realise
from ppl.interpreter.locate import located
from ppl.numeric.node import Node, Term


def raise_error(model: Model, choices: Mapping[Node, float]) -> None:
    """Raise the error of the first check that fails while the weight is not zero, if one does."""
    given = {node: np.array([number], float) for node, number in choices.items()}
    steps = model.steps
    for step, value in zip(steps, evaluate(list(map(_term, steps)), given), strict=True):
        number = float(np.ravel(value)[0])
        if type(step) is not Check:
            if number == -inf:
                return
        elif number and (error := _error(step, given)):
            raise located(error, step.calls)


def _term(step: Any) -> Term:
    if type(step) is Check:
        return step.failed
    return step.log_density if type(step) is Choice else step.log_weight


def _error(check: Check, given: dict[Node, Any]) -> Error | None:
    in_row = check.failed_in_row
    if type(in_row) is Node and in_row.row is not None:
        rows = np.arange(in_row.row.size, dtype=float)
        (failed,) = evaluate([in_row], {**given, in_row.row: rows})
        given = {**given, in_row.row: rows[[np.argmax(failed)]]}
    try:
        (cause,) = realise(check.cause, given, 1)  # Remaking a distribution checks it.
    except Error as error:
        return error
    return cause if isinstance(cause, Error) else None
