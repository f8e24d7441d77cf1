"""The factor core, against brute force over every assignment."""

import itertools
import math
from collections import Counter, defaultdict

import numpy as np
import pytest
from scipy.special import logsumexp

from ppl.inference.exact import backward, propagation
from ppl.inference.exact.elimination import Elimination
from ppl.inference.exact.factors import Factor, FactorGraph, Rule, TooWide, constraint


def random_graph(seed):
    random = np.random.default_rng(seed)
    sizes = dict(enumerate(random.integers(1, 5, 7).tolist()))

    def some(among, most):
        count = random.integers(1, min(most, among) + 1)
        scope = tuple(random.choice(among, count, replace=False).tolist())
        return scope, [sizes[variable] for variable in scope]

    factors, rules = [], []
    for scope, shape in (some(7, 3) for _ in range(7)):
        table = np.where(random.random(shape) < 0.15, -np.inf, random.normal(size=shape))
        factors.append(Factor(scope, table))
    for target in (3, 5, 6):
        scope, shape = some(target, 2)
        rules.append(Rule(scope, random.integers(sizes[target], size=shape), target))
    return FactorGraph(sizes, factors, rules)


def brute_force(graph):
    """The log-weight of each possible assignment."""
    found = {}
    for states in itertools.product(*map(range, graph.sizes.values())):
        if all(t[tuple(states[v] for v in scope)] == states[y] for scope, t, y in graph.rules):
            weight = sum(t[tuple(states[v] for v in scope)] for scope, t in graph.factors)
            if weight > -math.inf:
                found[states] = weight
    return found


def projected(weights, variables):
    total, found = logsumexp(list(weights.values())), defaultdict(float)
    for states, weight in weights.items():
        found[tuple(states[variable] for variable in variables)] += math.exp(weight - total)
    return dict(found)


def rows(states, variables):
    return list(zip(*(states[variable].tolist() for variable in variables), strict=True))


@pytest.mark.parametrize("dense", [0, 512], ids=["rules kept", "rules written out"])
@pytest.mark.parametrize("seed", range(30))
def test_every_query_matches_brute_force(seed, dense, monkeypatch):
    monkeypatch.setattr("ppl.inference.exact.ordering._DENSE_CELLS", dense)
    monkeypatch.setattr("ppl.inference.exact.ordering._SEARCH_CELLS", dense)
    monkeypatch.setattr("ppl.inference.exact.clique._RUN", 2)
    graph, some = random_graph(seed), [1, 4, 6]
    weights, elimination = brute_force(graph), Elimination(graph)
    total = elimination.run(marginals=graph.sizes)
    if not weights:
        assert total == -math.inf
        return
    assert total == pytest.approx(logsumexp(list(weights.values())))
    for variable, found in elimination.marginals(graph.sizes).items():
        expected = projected(weights, [variable])
        assert found == pytest.approx([expected.get((s,), 0) for s in range(graph.sizes[variable])])

    joint = projected(weights, some)
    states, log_probs = backward.joint(elimination, some, len(joint))
    assert dict(zip(rows(states, some), np.exp(log_probs), strict=True)) == pytest.approx(joint)
    assert backward.joint(elimination, some, len(joint) - 1) is None

    count = 4000
    drawn = Counter(rows(backward.draw(elimination, some, count, np.random.default_rng(0)), some))
    assert drawn.keys() <= joint.keys()
    for key, p in joint.items():
        assert abs(drawn[key] - count * p) <= 5 * math.sqrt(abs(count * p * (1 - p))) + 3

    for variables in (some, list(graph.sizes)):
        expected, elimination = projected(weights, variables), Elimination(graph, last=variables)
        top = math.exp(elimination.run(maximised=variables) - total)
        (best,) = rows(backward.best(elimination, variables), variables)
        assert top == pytest.approx(max(expected.values())) == expected[best]


def test_evidence_can_favour_a_state_whose_weight_would_underflow():
    same = constraint((0, 1), np.eye(2, dtype=bool))
    factors = [Factor((0,), np.array([0.0, -5000.0])), same, Factor((1,), np.array([-9000.0, 0.0]))]
    elimination = Elimination(FactorGraph({0: 2, 1: 2}, factors, []))
    assert elimination.run() == -5000
    assert backward.joint(elimination, [0], 2)[1].tolist() == [-4000, 0]


def pairwise(count, links, strength=0.3):
    table = strength * np.array([[1.0, -1.0], [-1.0, 1.0]])
    fields = [Factor((v,), np.array([0.0, math.sin(v + 1)])) for v in range(count)]
    links = [Factor(link, table) for link in links]
    return FactorGraph(dict.fromkeys(range(count), 2), fields + links, [])


def lattice(n):
    across = [(v, v + 1) for v in range(n * n) if (v + 1) % n]
    return pairwise(n * n, across + [(v, v + n) for v in range(n * n - n)])


def test_orders_are_as_narrow_as_the_structure_allows():
    assert Elimination(lattice(20)).cost.width == 20
    assert Elimination(pairwise(3000, [(0, v) for v in range(1, 3000)])).cost.width == 1
    assert Elimination(pairwise(3000, [(v // 2, v) for v in range(1, 3000)])).cost.width == 1


def test_a_wide_graph_is_refused_with_its_width():
    with pytest.raises(TooWide, match="its width is 30"):
        Elimination(lattice(30)).run()


def test_a_rule_costs_its_inputs_and_not_its_zeros():
    sizes = {0: 300, 1: 300, 2: 599}
    rule = Rule((0, 1), np.add.outer(np.arange(300), np.arange(300)), 2)
    elimination = Elimination(FactorGraph(sizes, [Factor((2,), np.zeros(599))], [rule]))
    assert elimination.cost.largest == 300 * 300
    assert elimination.run() == pytest.approx(math.log(300 * 300))


def test_messages_are_exact_on_a_tree_and_close_on_weak_loops():
    tree = pairwise(9, [(v // 2, v) for v in range(1, 9)], strength=1.0)
    for graph, has_loops, tolerance in ((tree, False, 1e-8), (lattice(3), True, 0.02)):
        factors = propagation.merged_factors(graph)
        assert propagation.has_loops(factors) == has_loops
        beliefs, weights = propagation.propagate(graph.sizes, factors), brute_force(graph)
        assert beliefs.change <= propagation.TOLERANCE
        for variable, found in beliefs.marginals.items():
            assert found[1] == pytest.approx(projected(weights, [variable])[1,], abs=tolerance)
