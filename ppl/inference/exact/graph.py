"""The methods `enumerate`, `bp` and `map` on a staged model whose choices are all finite."""

from __future__ import annotations

from collections import Counter
from math import inf
from typing import Any, NoReturn

from ppl.errors import Error
from ppl.graph.model import Model
from ppl.inference.exact import backward, propagation
from ppl.inference.exact.answer import Query
from ppl.inference.exact.elimination import Elimination
from ppl.inference.exact.factors import FactorGraph, Table, TooWide
from ppl.inference.exact.faults import failing_choices, impossible_evidence
from ppl.inference.exact.ordering import Cost
from ppl.inference.exact.pruning import prune
from ppl.inference.exact.result import Result
from ppl.inference.exact.tabulation import Tabulation
from ppl.inference.problem import Problem
from ppl.numeric import ops
from ppl.numeric.node import Unstageable
from ppl.posterior.answers import Answer, Factored, Outcomes
from ppl.posterior.posterior import Posterior


def run(problem: Problem, model: Model) -> Posterior:
    """Raises Unstageable if a choice is not finite, and TooWide before taking too much memory."""
    _require_finite(model)
    try:
        _raise_any_error(model)
        return solve(model, problem.request.method)
    except TooWide as refusal:
        places = Counter(step.span for step in model.evidence or model.choices)
        refusal.at = places.most_common(1)[0][0] if places else None
        raise


def solve(model: Model, method: str) -> Posterior:
    """The answer to a model that is known to be finite and free of errors."""
    if method == "map":
        return _most_probable(model)
    if method == "bp":
        return _propagate(model)
    return _eliminate(model, "enumerate", *factorise(model))


def cost(model: Model) -> Cost:
    """What `enumerate` would take. It raises as `run` does if even the factors are too large."""
    _require_finite(model)
    return Query(*factorise(model)).elimination.cost


def factorise(model: Model) -> tuple[FactorGraph, Result]:
    """The factors that bear on the evidence or the result."""
    tabulation = Tabulation(model.graph, model.choices)
    result = Result(model.result, tabulation)
    terms = [step.log_weight for step in model.evidence]
    return tabulation.factor_graph(terms, result.nodes), result


def _require_finite(model: Model) -> None:
    for choice in model.choices:
        if choice.distribution is not None:
            obstacle = Unstageable("this choice has infinitely many outcomes")
            obstacle.at = choice.span
            raise obstacle


def _raise_any_error(model: Model) -> None:
    if (choices := failing_choices(model)) is not None:
        from ppl.graph.replay import raise_error

        raise_error(model, choices)
        raise Unstageable("an execution does something that its graph cannot")


def _eliminate(model: Model, method: str, factors: FactorGraph, result: Result) -> Posterior:
    query = Query(factors, result)
    log_evidence = query.run()
    if log_evidence == -inf:
        raise impossible_evidence(model)
    return Posterior(method, query.answer(), exact=True, log_evidence=log_evidence)


def _most_probable(model: Model) -> Posterior:
    """The result of the execution of greatest weight. Every choice that it makes counts."""
    made = [c._replace(log_density=ops.where(c.guard, c.log_density, 0.0)) for c in model.choices]
    tabulation = Tabulation(model.graph, made)
    result = Result(model.result, tabulation)
    factors = tabulation.factor_graph(
        [step.log_weight for step in model.evidence],
        [*result.nodes, *(choice.variables[0] for choice in made)],
    )
    elimination = Elimination(factors)
    log_weight = elimination.run(maximised=factors.sizes)
    if log_weight == -inf:
        raise impossible_evidence(model)
    values = result.values(backward.best(elimination, result.variables), 1)
    note = f"the most probable execution has log-weight {log_weight:.6g}"
    return Posterior("map", Outcomes(values, [0.0]), notes=[note])


def _propagate(model: Model) -> Posterior:
    factors, result = factorise(model)
    pruned = prune(factors)
    merged = propagation.merged_factors(pruned.graph)
    if not propagation.has_loops(merged):
        # On a tree, the two passes of elimination are the messages of belief propagation.
        return _eliminate(model, "bp", factors, result)
    if any(table.max() == -inf for _, table in [*merged, *pruned.graph.factors]):
        raise impossible_evidence(model)
    if not result.has_fixed_shape:
        raise Error("`bp` needs a result of a fixed shape", help="use `--method enumerate`")
    beliefs = propagation.propagate(pruned.graph.sizes, merged)
    answer = _believed(result, {v: pruned.widen(v, beliefs.marginals[v]) for v in result.variables})
    notes = [f"approximate, since the factor graph has loops; {beliefs.rounds} rounds of messages"]
    problems = []
    if not beliefs.change <= propagation.TOLERANCE:
        problems = [f"belief propagation did not converge: it still moves by {beliefs.change:.2g}"]
    return Posterior("bp", answer, problems=problems, notes=notes)


def _believed(result: Result, probabilities: dict[int, Table]) -> Answer:
    if len(probabilities) == 1:
        return result.of_one_variable(probabilities)
    marginals = result.marginals(probabilities)
    return Factored(
        marginals, joint=lambda _: None, draws=_no_joint, score=_no_joint, mode=_no_joint
    )


def _no_joint(*_: Any) -> NoReturn:
    raise Error(
        "belief propagation on a graph with loops gives only marginals, not a joint distribution",
        help="use the method `enumerate` or `mcmc`",
    )
