"""A staged model as a density over coordinates that a sampler can move freely."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from math import inf, nan
from typing import Any, NamedTuple

import numpy as np

from ppl.distributions.base import Distribution
from ppl.graph.bounds import Range, fold
from ppl.graph.builder import Builder
from ppl.graph.evaluate import Array
from ppl.graph.model import Check, Choice, Model
from ppl.graph.results import nodes_in
from ppl.inference.batches import Batch, compute
from ppl.inference.mcmc.centring import Centred, centre
from ppl.inference.mcmc.collapse import collapse
from ppl.numeric import ops
from ppl.numeric.node import Node, Term, Unstageable, ancestors

# Operations whose value can jump.
_ROUGH = frozenset(["less", "less_equal", "equal", "floor", "ceil", "trunc", "round", "sign"])


class Freed(NamedTuple):
    """A choice that is not finite, with the coordinates that stand for its variables."""

    choice: Choice
    distribution: Distribution
    coordinates: list[Node]


class Target:
    """A point is the `coordinates`: the smooth reals, the rough reals, then whole numbers.

    The density also reads the `settings`, which say how each hierarchical scale is centred.
    Choices that no evidence depends on are left for `later`, to be drawn from their priors.
    With `reshape`, finite choices are summed out if that is affordable, scales are centred, and
    conjugate choices that are hard to sample join those for later.
    """

    def __init__(self, model: Model, *, reshape: bool, jacobian: bool = True) -> None:
        self.model = model
        self.graph = model.graph
        self.choices, self.later = _split(model, keep_all=not jacobian)
        self.freed: list[Freed] = []
        self.centred: list[Centred] = []
        self.rewrite = _Rewriter(self.graph)
        self._on_finite: dict[Any, bool] = {}

        finite = [choice for choice in self.choices if choice.distribution is None]
        numeric = [choice for choice in self.choices if choice.distribution is not None]
        weights = [c.log_density for c in finite] + [each.log_weight for each in model.evidence]
        parameters = (x for choice in numeric for x in nodes_in(choice.distribution))
        collapsed = collapse(self.graph, self.choices if reshape else [], weights, parameters)
        self.collapsed = {x for choice in collapsed.choices for x in choice.variables}
        self.later = collapsed.choices + self.later

        terms = []
        for choice in numeric:
            if self.collapsed.isdisjoint(choice.variables):
                prior, log_jacobian = self._free(choice, reshape)
                terms.append(prior + log_jacobian if jacobian else prior)
        failures = [self.rewrite(check.failed) for check in model.checks]
        unit = dict.fromkeys(self.collapsed, Range(0.0, 1.0, False, False))
        folded = fold([*failures, *map(self.rewrite, collapsed.terms), *terms], unit)
        failures, terms = folded[: len(failures)], folded[len(failures) :]

        may_sum = reshape and finite and not collapsed.couples_finite
        self.summed = self._sum_out(finite, terms) if may_sum else None
        self.terms: list[Term] = _summands(self.summed.log_density) if self.summed else terms
        self._order_coordinates([] if self.summed else finite)
        self._add_checks(failures)

    @property
    def inputs(self) -> list[Node]:
        return [*self.coordinates, *self.settings]

    @property
    def log_density(self) -> Term:
        total: Term = ops.add_all(self.terms)
        return total

    def batch(self, points: Array, settings: Array) -> Batch:
        """The values of the inputs, given a row for each point."""
        return dict(zip(self.inputs, [*points.T, *settings], strict=True))

    def variables(self, wanted: Sequence[Node], inputs: Batch, count: int) -> Batch:
        """Some of the model's own variables. `inputs` include any summed ones that they need."""
        terms = [self.rewrite(variable) for variable in wanted]
        return dict(zip(wanted, compute(terms, inputs, count), strict=True))

    def _free(self, choice: Choice, reshape: bool) -> tuple[Term, Term]:
        """Make the choice a function of coordinates. Gives its density and the log Jacobian."""
        distribution: Any = choice.distribution
        if not distribution.is_continuous:
            self.freed.append(Freed(choice, distribution, list(choice.variables)))
            return self.rewrite(choice.log_density), 0.0
        coordinates = [self.graph.variable() for _ in range(distribution.support.free)]
        self.freed.append(Freed(choice, distribution, coordinates))
        centred = centre(distribution, coordinates, self._rewrite_if_real) if reshape else []
        self.centred += centred
        numbers, log_jacobian = distribution.support.constrain(
            [x.value for x in centred] or coordinates
        )
        self.rewrite.new.update(zip(choice.variables, map(self.rewrite, numbers), strict=True))
        log_jacobian = ops.add_all([self.rewrite(log_jacobian), *(x.log_jacobian for x in centred)])
        return self.rewrite(distribution.log_density(choice.value)), log_jacobian

    def _rewrite_if_real(self, term: Term) -> Term | None:
        """The term as a function of coordinates, or None if it depends on a finite choice."""
        term, flags = self.rewrite(term), self._on_finite
        for node in ancestors([term], flags):
            if node not in flags:
                is_finite = node.kind == "variable" and node.size > 0
                flags[node] = is_finite or any(map(flags.get, node.operands))
        return None if flags.get(term) else term

    def _sum_out(self, finite: list[Choice], terms: list[Term]) -> Any:
        """The first terms are the priors of the finite choices."""
        from ppl.inference.exact.marginalise import Marginalised

        choices = [c._replace(log_density=prior) for c, prior in zip(finite, terms, strict=False)]
        try:
            summed = Marginalised(self.graph, choices, terms[len(finite) :])
        except Unstageable:
            return None
        # If nothing is possible, the search for a start will name the statement to blame.
        return None if summed.log_density == -inf else summed

    def _order_coordinates(self, finite: list[Choice]) -> None:
        self.owners = {x: part.choice for part in self.freed for x in part.coordinates}
        self.owners.update({choice.variables[0]: choice for choice in finite})
        reals = [x for p in self.freed if p.distribution.is_continuous for x in p.coordinates]
        varying = set(reals)
        tests, self.has_walls = [], False
        for node in ancestors(self.terms):
            if not varying.isdisjoint(node.operands):
                varying.add(node)
                if node.kind in _ROUGH:
                    tests.append(node)
                self.has_walls |= forbids(node) and node.operands[0] in varying
        rough = set(ancestors(tests)).intersection(reals)
        self.smooth, self.reals = len(reals) - len(rough), len(reals)
        self.coordinates = sorted(reals, key=rough.__contains__)
        self.coordinates += [x for x in self.owners if x not in varying]
        self.settings = [x for centred in self.centred for x in (centred.weight, centred.anchor)]

    def _add_checks(self, failures: list[Term]) -> None:
        """The density is NaN where a check fails. Those that it cannot see are `unseen`."""
        self.checks = [(c, f) for c, f in zip(self.model.checks, failures, strict=True) if f != 0.0]
        inputs = set(self.inputs)
        hidden: set[Node] = set()
        for node in ancestors(failures):
            if (node.kind == "variable" and node not in inputs) or hidden.intersection(
                node.operands
            ):
                hidden.add(node)
        self.unseen: list[Check] = [check for check, failed in self.checks if failed in hidden]
        seen = dict.fromkeys(failed for _, failed in self.checks if failed not in hidden)
        self.terms += [self.graph.apply("where", failed, nan, 0.0) for failed in seen]


def forbids(node: Node) -> bool:
    """Whether this is a log-weight that its first operand can make -inf."""
    if node.kind == "lookup":
        return bool(np.isneginf(node.data).any())
    return node.kind in ("where", "select") and -inf in node.operands


def variables_in(terms: Iterable[Any]) -> list[Node]:
    return [node for node in ancestors(terms) if node.kind == "variable"]


def _summands(term: Term) -> list[Term]:
    return list(term.operands) if type(term) is Node and term.kind in ("add", "add_all") else [term]


def leading_to(choices: Sequence[Choice], terms: Iterable[Term]) -> list[Choice]:
    """The choices that the terms depend on, directly or through other choices."""
    needed, found = set(ancestors(terms)), []
    for choice in reversed(choices):
        if not needed.isdisjoint(choice.variables):
            needed.update(ancestors(parameters_of(choice), needed))
            found.append(choice)
    return found[::-1]


def _split(model: Model, keep_all: bool) -> tuple[list[Choice], list[Choice]]:
    """The choices that must be sampled, and those that can be drawn afterwards."""
    kept = [c for c in model.choices if keep_all or not getattr(c.distribution, "is_proper", True)]
    terms = [each.log_weight for each in model.evidence] + [x for c in kept for x in c.variables]
    sampled = leading_to(model.choices, terms)
    identities = set(map(id, sampled))
    return sampled, [choice for choice in model.choices if id(choice) not in identities]


def parameters_of(choice: Choice) -> list[Term]:
    """Terms that hold all that the choice depends on. A flat density leaves out its bounds."""
    return [choice.log_density, *nodes_in(choice.distribution)]


class _Rewriter:
    """Substitution, with replacements added as it goes. Each node is rebuilt only once."""

    def __init__(self, graph: Builder) -> None:
        self.graph = graph
        self.new: dict[Any, Term] = {}

    def __call__(self, term: Term) -> Term:
        new = self.new
        for node in ancestors([term], new):
            if node not in new:
                operands = tuple(new.get(operand, operand) for operand in node.operands)
                new[node] = (
                    node if operands == node.operands else self.graph.rebuild(node, operands)
                )
        return new.get(term, term)
