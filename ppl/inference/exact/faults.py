"""Finds what is wrong with a discrete model: an error it can reach, or evidence it cannot meet."""

from __future__ import annotations

from bisect import bisect_left
from math import inf

from ppl.errors import Error
from ppl.graph.bounds import fold
from ppl.graph.model import Check, Evidence, Model
from ppl.inference.exact import backward
from ppl.inference.exact.elimination import Elimination
from ppl.inference.exact.tabulation import Tabulation
from ppl.numeric import ops
from ppl.numeric.node import Node, Term


def failing_choices(model: Model) -> dict[Node, float] | None:
    """An execution that fails a check while its weight is above zero, if there is one.

    Such executions are those of another model, in which nothing counts after a check has failed,
    and in which one must fail.
    """
    doubtful = iter(fold([check.failed for check in model.checks]))
    failed: Term = 0.0
    choices, terms = [], []
    for step in model.steps:
        if isinstance(step, Check):
            failed = failed if next(doubtful) == 0.0 else ops.either(failed, step.failed)
        elif isinstance(step, Evidence):
            terms.append(ops.where(failed, 0.0, step.log_weight))
        else:
            choices.append(step._replace(log_density=ops.where(failed, 0.0, step.log_density)))
    if failed == 0.0:
        return None
    variables = [choice.variables[0] for choice in choices]
    terms.append(ops.where(failed, 0.0, -inf))
    for wanted in ([], variables):  # Only a replay needs the choices that nothing depends on.
        elimination = Elimination(Tabulation(model.graph, choices).factor_graph(terms, wanted))
        if elimination.run() == -inf:
            return None
    states = backward.best(elimination, [variable.order for variable in variables])
    return {variable: float(states[variable.order][0]) for variable in variables}


def impossible_evidence(model: Model) -> Error:
    """The error that names the statement after which no execution is left."""
    evidence, choices = model.evidence, model.choices

    def leaves_none(last: int) -> bool:
        terms = [step.log_weight for step in evidence[: last + 1]]
        total = Elimination(Tabulation(model.graph, choices).factor_graph(terms)).run()
        return bool(total == -inf)

    place = bisect_left(range(len(evidence) - 1), True, key=leaves_none)
    return Error(
        "the evidence is impossible: every execution has probability zero",
        at=evidence[place].span,
        label="no execution is left after this",
    )
