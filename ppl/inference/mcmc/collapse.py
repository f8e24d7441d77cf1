"""Integrates out Beta and Dirichlet choices whose concentrations are random or small.

Those are the ones whose mass piles up against the edges in ways that no metric fits. If the rest of
the density only multiplies powers of their numbers, it has a closed form, and they can be drawn
exactly afterwards.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from ppl.distributions.base import Distribution
from ppl.distributions.special import log_rising
from ppl.graph.builder import Builder, column
from ppl.graph.model import Choice
from ppl.numeric import ops
from ppl.numeric.node import Node, Term, ancestors

_SMALL = 0.5
_MOST_COUPLED = 64  # Finite choices. Collapsing ties them together, so they cannot be summed out.
_MOST_CELLS = 2_000_000  # Rows times the options of a `select` in them.

Share = tuple[Node, bool]  # A variable, or if the flag is set one minus it.


class Powers(NamedTuple):
    """The term `rest + sum(count * log(share))`."""

    rest: Term
    counts: dict[Share, Term]


class Collapsed(NamedTuple):
    terms: list[Term]  # Those that were given, without the collapsed choices, and then more.
    choices: list[Choice]  # With their distributions given all else.
    couples_finite: bool


def collapse(
    graph: Builder, choices: Sequence[Choice], terms: Sequence[Term], fixed: Iterable[Term]
) -> Collapsed:
    """Any choice that one of the `fixed` terms depends on stays."""
    candidates = {x: choice for choice in choices if _is_awkward(choice) for x in choice.variables}
    spoiled = ancestors(fixed) if candidates else []
    may_couple = sum(choice.distribution is None for choice in choices) <= _MOST_COUPLED
    while True:
        for variable in spoiled:
            for x in candidates[variable].variables if variable in candidates else ():
                del candidates[x]
        if not candidates:
            return Collapsed(list(terms), [], False)
        reader = _Reader(graph, candidates, terms)
        read = [reader.term(term) for term in terms]
        counts = _add(read).counts
        coupled = [
            x for (x, _), count in counts.items() if any(map(_is_finite, ancestors([count])))
        ]
        spoiled = ancestors(reader.obstacles) + ([] if may_couple else coupled)
        if candidates.keys().isdisjoint(spoiled):
            break

    rests, collapsed = [powers.rest for powers in read], []
    for choice in {id(choice): choice for choice in candidates.values()}.values():
        prior: Any = choice.distribution
        before, seen = _concentrations(prior), [counts.get(x, 0.0) for x in _shares(choice)]
        gains = ops.add_all(list(map(_log_rising, before, seen)))
        rests.append(gains - _log_rising(ops.add_all(before), ops.add_all(seen)))
        after = list(map(ops.add, before, seen))
        posterior = type(prior)(*after) if prior.name == "Beta" else type(prior)(after)
        collapsed.append(choice._replace(distribution=posterior))
    return Collapsed(rests, collapsed, bool(coupled))


def _is_awkward(choice: Choice) -> bool:
    distribution = choice.distribution
    if distribution is None or distribution.name not in ("Beta", "Dirichlet"):
        return False
    return any(type(a) is Node or a < _SMALL for a in _concentrations(distribution))


def _is_finite(node: Node) -> bool:
    return node.kind == "variable" and node.size > 0


def _concentrations(distribution: Distribution) -> list[Any]:
    parts = distribution.parts()
    return list(parts) if distribution.name == "Beta" else distribution.support.unpack(parts[0])


def _shares(choice: Choice) -> list[Share]:
    shares = [(x, False) for x in choice.variables]
    is_beta = choice.distribution is not None and choice.distribution.name == "Beta"
    return [*shares, (choice.variables[0], True)] if is_beta else shares


def _log_rising(a: Term, count: Term) -> Any:
    return 0.0 if count == 0.0 else ops.log(a) if count == 1.0 else log_rising(a, count)


def _add(parts: Sequence[Powers]) -> Powers:
    counts: dict[Share, list[Term]] = {}
    for part in parts:
        for share, count in part.counts.items():
            counts.setdefault(share, []).append(count)
    rest = ops.add_all([part.rest for part in parts])
    return Powers(rest, {share: ops.add_all(each) for share, each in counts.items()})


def _mapped(change: Callable[[Term], Term], powers: Powers) -> Powers:
    return Powers(change(powers.rest), {x: change(count) for x, count in powers.counts.items()})


def _is_count(term: Term) -> bool:
    """Whether it is known never to be negative."""
    if not isinstance(term, Node):
        return term >= 0
    return term.size > 0 or ((values := column(term)) is not None and bool(values.min() >= 0))


class _Reader:
    """Reads terms as `Powers` of the candidates. What it cannot read goes into `obstacles`."""

    def __init__(
        self, graph: Builder, candidates: dict[Node, Choice], terms: Sequence[Term]
    ) -> None:
        self.graph, self.candidates = graph, candidates
        self.obstacles: list[Term] = []
        self.touched: set[Any] = set(candidates)
        for node in ancestors(terms):
            if not self.touched.isdisjoint(node.operands):
                self.touched.add(node)
        self._read: dict[Node, Powers] = {}

    def term(self, term: Any) -> Powers:
        if term not in self.touched:
            return Powers(term, {})
        if term not in self._read:
            self._read[term] = self._term(term) or self._give_up(term)
        return self._read[term]

    def _term(self, node: Node) -> Powers | None:
        if node.kind == "variable":
            return None
        kind, first, last = node.kind, node.operands[0], node.operands[-1]
        if kind in ("add", "add_all"):
            return _add([self.term(operand) for operand in node.operands])
        if kind == "subtract" and last not in self.touched:
            return _add([self.term(first), Powers(-last, {})])
        if kind == "total":
            return _mapped(lambda x: self.graph.total(x, node.data), self.term(first))
        if kind in ("log", "log1p"):
            return self._log([first]) if kind == "log" else self._log_complement(first)
        if kind == "multiply" and first in self.touched:
            first, last = last, first
        if kind in ("multiply", "weigh", "xlogy", "xlog1py"):
            if first in self.touched or not _is_count(first):
                return None
            if kind == "xlog1py":
                inner = self._log_complement(last)
            else:
                inner = self._log([last]) if kind == "xlogy" else self.term(last)
            return _mapped(lambda x: ops.weigh(first, x), inner)
        return self._branches([node], lambda arm: self.term(arm[0]))

    def _log_complement(self, negated: Any) -> Powers:
        """Of `log1p(negated)`."""

        def read(arms: Sequence[Any]) -> Powers:
            (x,) = arms
            if x not in self.touched:
                return Powers(ops.log1p(-x), {})
            if self._has_complement(x):
                return Powers(0.0, {(x, True): 1.0})
            return self._branches(arms, read) or self._give_up(x)

        return read(negated.operands) if negated.kind == "negate" else self._give_up(negated)

    def _has_complement(self, x: Any) -> bool:
        return x in self.candidates and (x, True) in _shares(self.candidates[x])

    def _log(self, terms: Sequence[Any]) -> Powers:
        """Of the sum of the terms."""
        if self.touched.isdisjoint(terms):
            return Powers(ops.log(ops.add_all(terms)), {})
        shares = set(map(self._share, terms))
        if share := next(iter(shares)) if None not in shares else None:
            if len(terms) == 1:
                return Powers(0.0, {share: 1.0})
            if len(terms) == len(shares) and shares == set(_shares(self.candidates[share[0]])):
                return Powers(0.0, {})
        node = terms[0]
        if len(terms) == 1 and node.kind in ("add", "add_all"):
            return self._log(node.operands)
        if len(terms) == 1 and node.kind == "multiply":
            return _add([self._log([operand]) for operand in node.operands])
        if len(terms) == 1 and node.kind == "divide":
            above, below = (self._log([operand]) for operand in node.operands)
            if not below.counts:
                return _add([above, Powers(-below.rest, {})])
        return self._branches(terms, self._log) or self._give_up(*terms)

    def _share(self, term: Any) -> Share | None:
        if term in self.candidates:
            return term, False
        is_complement = type(term) is Node and term.kind == "subtract" and term.operands[0] == 1.0
        x = term.operands[1] if is_complement else None
        return (x, True) if x is not None and self._has_complement(x) else None

    def _branches(self, nodes: Sequence[Any], read: Callable[[Any], Powers]) -> Powers | None:
        """Of nodes that all choose among their arms in the same way."""
        heads = {(n.kind, n.operands[:1]) if type(n) is Node else (None, ()) for n in nodes}
        kind, index = heads.pop()
        if heads or kind not in ("where", "select") or index[0] in self.touched:
            return None
        first = nodes[0]
        if first.row is not None and first.row.size * len(first.operands) > _MOST_CELLS:
            return None
        arms = [read(arm) for arm in zip(*(node.operands[1:] for node in nodes), strict=True)]

        def choose(options: list[Term]) -> Term:
            return self.graph.rebuild(first, [*index, *options])

        shares = dict.fromkeys(share for arm in arms for share in arm.counts)
        counts = {x: choose([arm.counts.get(x, 0.0) for arm in arms]) for x in shares}
        return Powers(choose([arm.rest for arm in arms]), counts)

    def _give_up(self, *terms: Term) -> Powers:
        self.obstacles += terms
        return Powers(0.0, {})
