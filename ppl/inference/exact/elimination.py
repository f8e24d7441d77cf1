"""Variable elimination: one pass up gives the total, and one pass down every marginal."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable
from math import fsum, inf
from typing import Any

import numpy as np

from ppl.inference.exact.clique import Clique, RuledClique
from ppl.inference.exact.factors import Factor, FactorGraph, Table
from ppl.inference.exact.ordering import Bucket, keeps_rules, plan
from ppl.inference.exact.pruning import prune
from ppl.numeric import ops
from ppl.numeric.node import Node


class Elimination:
    """Making one only plans it, so its cost is known before `run` takes any memory."""

    def __init__(self, graph: FactorGraph, last: Collection[int] = ()) -> None:
        self.pruned = prune(graph)
        self.graph = self.pruned.graph
        self.buckets, self.cost = plan(self.graph, set(last))
        self._cliques: dict[int, Clique] = {}

    def run(self, *, maximised: Collection[int] = (), marginals: Iterable[int] = ()) -> Any:
        """The log of the total weight. Each bucket is left holding the messages that it got.

        The `maximised` variables must come last. `marginals` are those that will be asked for.
        """
        self.cost.check()
        needed = {bucket.variable for bucket in self.paths(marginals)}
        totals = [factor.table.item() for factor in self.graph.factors if not factor.scope]
        with np.errstate(all="ignore"):
            for variable, bucket in self.buckets.items():
                clique = self._clique(bucket)
                table = clique.combine(bucket.factors)
                message = clique.maximum(table) if variable in maximised else clique.sum_out(table)
                if variable in needed:
                    self._cliques[variable] = clique
                if bucket.parent is None:
                    totals.append(message.item())
                else:
                    bucket.parent.factors.append(Factor(bucket.separator, message))
        if -inf in totals:
            return -inf
        return ops.add_all(totals) if Node in map(type, totals) else fsum(totals)

    def marginals(self, variables: Collection[int]) -> dict[int, Table]:
        """The probability of each state of each variable. It uses up what `run` kept."""
        path = self.paths(variables)
        children = defaultdict(list)
        for bucket in path:
            children[bucket.parent].append(bucket)
        above: dict[Bucket, Table] = dict.fromkeys(children[None], np.ones(()))
        found = {}
        for bucket in path:
            variable = bucket.variable
            clique = self._cliques.pop(variable)
            belief = clique.belief(above.pop(bucket))
            for child in children[bucket]:
                above[child] = clique.project(belief, child.separator)
            if variable in variables:
                found[variable] = self.pruned.widen(variable, clique.project(belief, (variable,)))
        return found

    def paths(self, variables: Iterable[int]) -> list[Bucket]:
        """The buckets from the roots down to these variables, depth first."""
        children: dict[Bucket | None, list[Bucket]] = defaultdict(list)
        seen = set()
        for variable in variables:
            bucket: Bucket | None = self.buckets[variable]
            while bucket is not None and bucket not in seen:
                seen.add(bucket)
                children[bucket.parent].append(bucket)
                bucket = bucket.parent
        found, pending = [], children[None]
        while pending:
            found.append(pending.pop())
            pending += children.get(found[-1], ())
        return found

    def _clique(self, bucket: Bucket) -> Clique:
        variables = (bucket.variable, *bucket.separator)
        if bucket.rules and keeps_rules(self.graph, bucket):
            return RuledClique(self.graph.sizes, variables, bucket.separator, bucket.rules)
        bucket.factors += map(self.graph.as_factor, bucket.rules)
        bucket.rules = []
        return Clique(self.graph.sizes, variables, bucket.separator)
