"""Finds the finite choices that decide which continuous ones the evidence depends on.

Such a choice is the order of a polynomial, or whether a predictor is used. Summing it out leaves a
spike inside a slab, and updating it alone seldom succeeds, so it needs jumps of its own.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from math import prod
from typing import NamedTuple

from ppl.errors import Error
from ppl.graph.model import Choice, Model
from ppl.inference.problem import Problem
from ppl.numeric.node import Node, Term, Unstageable, ancestors
from ppl.posterior.posterior import Posterior

_MOST_VALUES = 32
_MOST_STRUCTURES = 16  # That several switches may make, if each is to have a graph of its own.
_FEW = 4  # Of more finite choices, only those that bear on much of the evidence are tried.
_LOOKS = 5  # The statements of evidence by which that is judged.
_MOST_WORK = 400_000  # Nodes, summed over the values that are tried.


class Switch(NamedTuple):
    choice: Choice
    switched: set[Node]  # The variables that matter for only some of its values.


def find_switches(model: Model) -> list[Switch]:
    choices = model.choices
    reals = {
        x for c in choices if c.distribution and c.distribution.is_continuous for x in c.variables
    }
    finite = [c for c in choices if c.distribution is None and c.variables[0].size <= _MOST_VALUES]
    weights = [each.log_weight for each in model.evidence]
    if not (reals and finite and weights):
        return []
    if len(finite) > _FEW:
        widespread = _widespread(weights)
        finite = [choice for choice in finite if choice.variables[0] in widespread]
    switches, work, size = [], 0, len(ancestors(weights)) if finite else 0
    for choice in finite:
        (variable,) = choice.variables
        if work > _MOST_WORK:
            break
        work += size * variable.size
        given = model.graph.substitution(weights, [variable])
        used = [reals & _used(given([float(value)])) for value in range(variable.size)]
        if switched := set.union(*used) - set.intersection(*used):
            switches.append(Switch(choice, switched))
    return switches


def are_few(switches: Sequence[Switch]) -> bool:
    structures = prod(switch.choice.variables[0].size for switch in switches)
    return len(switches) == 1 or 1 < structures <= _MOST_STRUCTURES


def by_structure(problem: Problem, switches: Sequence[Switch]) -> Posterior | None:
    """The answer from jumps between a graph for each value of the switches, if that can be had."""
    if not are_few(switches) or problem.is_nested:
        return None
    from ppl.inference.mcmc import trace_chains

    # The whole graph is better at finding a start, and meets any error of the program's too.
    with suppress(Unstageable, Error):
        return trace_chains.run(problem, [switch.choice.span for switch in switches])
    return None


def _widespread(weights: list[Term]) -> set[Node]:
    """The nodes on which a loop over data depends, or several statements of evidence far apart."""
    counts = Counter[Node]()
    for weight in weights[:: max(1, len(weights) // _LOOKS)]:
        counts.update(ancestors([weight]))
    loops = [weight for weight in weights if type(weight) is Node and weight.kind == "total"]
    return {node for node, count in counts.items() if count > _LOOKS // 2} | set(ancestors(loops))


def _used(terms: list[Term]) -> set[Node]:
    """Their ancestors, less those that are only multiplied by zero."""
    zeros = {x for x in ancestors(terms) if x.kind == "multiply" and 0.0 in x.operands}
    return set(ancestors(terms, zeros))
