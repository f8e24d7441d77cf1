"""Built-ins that are given random numbers build a graph that computes what they compute."""

import numpy as np
import pytest

from ppl import runtime
from ppl.errors import Source
from ppl.graph.results import realise
from ppl.graph.staging import stage
from ppl.interpreter.hoist import hoist
from ppl.interpreter.session import Host, Session, Settings


@pytest.mark.parametrize(
    "expression",
    [
        "[listMean([a, b]), listStdev([a, b, 1]), product([a, b]), ...normalize([a, b])]",
        "[_.sum([a, 1, b]), _.mean([a, b]), _.clamp(a, b, 1), _.sumBy([{x: a}, {x: b}], 'x')]",
        "[_.max([a, b, 0]), _.min([a, b]), Math.max(a, b, 0), Math.hypot(a, b)]",
        "[reduce((x, t) => x - t, 1, [a, b]), [a, b].reduce((t, x) => t / x), last(cons(a, [b]))]",
        "[a, b].map((x, i) => x * i).concat(_.times(2, i => i + a), _.zipWith([a], [b], _.add))",
        "_.values(extend(_.pick({a, b}, 'a'), mapObject((k, x) => -x, {b}), _.mapValues({c: a})))",
        "_.flatten([[a], b]).concat([[a], [b]].flat(), _.flatMap([a, b], x => [x, -x]))",
        "[...softmax([a, b, 0]), sigmoid(a), util.logsumexp([a, b]), dot([a, 2], [b, a])]",
        "T.mul(T.exp(T.dot([[a, 1], [b, 2]], Vector([b, a]))), a).data",
        "[...T.inverse([[0, a], [b, 1]]).data, T.determinant([[a, 1], [b, 2]])]",
        "T.cholesky([[a * a + 3, b], [b, 9]]).data",
        "[a, b].every(x => x < 2) && any(x => x > 0, [a, b]) ? [a] : [b]",
    ],
)
def test_the_graph_computes_the_same(evaluate, expression):
    session = Session(Settings(), Host(), {})
    source = Source("test.ppl", f"const a = normal(0, 1), b = normal(0, 1); return {expression}")
    root = runtime.root_execution(session)
    graph = runtime.guarded(lambda: stage(hoist(runtime.load(source, session).main, root)[0], root))
    variables = [choice.variables[0] for choice in graph.choices]
    for point in [(0.3, -1.2), (-2.0, 2.5)]:
        given = dict(zip(variables, np.array(point)[:, None], strict=True))
        expected = evaluate(f"const [a, b] = {list(point)}; {expression}")
        assert list(realise(graph.result, given, 1)[0]) == pytest.approx(expected)
