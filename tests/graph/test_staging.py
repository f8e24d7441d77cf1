"""The graph gives the interpreter's log-weight and result for the same choices."""

import math

import numpy as np
import pytest

from ppl import runtime
from ppl.errors import Error, Source
from ppl.graph.evaluate import evaluate
from ppl.graph.model import Finite
from ppl.graph.replay import raise_error
from ppl.graph.results import realise
from ppl.graph.staging import stage
from ppl.interpreter.execution import Execution
from ppl.interpreter.hoist import hoist
from ppl.interpreter.identity import outcome_key
from ppl.interpreter.session import Host, Session, Settings
from ppl.interpreter.values import Column, Record, is_array
from ppl.numeric.node import Node, Unstageable, ancestors
from ppl.posterior.leaves import leaves


def table(rows):
    generator = np.random.default_rng(rows)
    x = generator.normal(size=rows)
    columns = {
        "x": x,
        "z": generator.normal(size=rows),
        "y": 2 * x + generator.normal(size=rows),
        "hit": generator.integers(0, 2, rows).astype(float),
        "count": generator.poisson(3, rows).astype(float),
        "group": np.arange(rows) % 4.0,
        "town": np.array(["ash", "elm", "oak"])[np.arange(rows) % 3],
    }
    return Record({name: Column(values.tolist()) for name, values in columns.items()})


def prepare(text, rows=40):
    session = Session(Settings(), Host(), {"data": table(rows)})
    root = runtime.root_execution(session)
    model, _ = hoist(runtime.load(Source("test.ppl", text), session).main, root)
    return model, root


def staged(text, rows=40):
    return runtime.guarded(lambda: stage(*prepare(text, rows)))


class Recorder(Execution):
    def sample(self, address, distribution, options):
        value = distribution.draw(self.random)
        self.log_weight += distribution.score(value)
        self.numbers += (
            [leaf for _, leaf in leaves(value)] if distribution.is_continuous else [value]
        )
        return value

    def factor(self, address, score):
        self.log_weight += score


def number(term, given):
    return float(np.ravel(evaluate([term], given)[0])[0])


def follow(graph, values):
    """The variables as the interpreter drew them, and the log-weight that the graph gives."""
    given, pending, log_weight = {}, list(values), 0.0
    for choice in graph.choices:
        is_made = number(choice.guard, given)
        for variable in choice.variables:
            value = pending.pop(0) if is_made else None
            if isinstance(choice.value, Finite) and is_made:
                keys = [outcome_key(realise(each, given, 1)[0]) for each in choice.value.outcomes]
                value = keys.index(outcome_key(value))
            given[variable] = np.array([value or 0.0], float)
        log_weight += number(choice.log_density, given) if is_made else 0.0
    assert not pending
    return given, log_weight + sum(number(each.log_weight, given) for each in graph.evidence)


def close(a, b):
    if is_array(a):
        return len(a) == len(b) and all(map(close, a, b))
    if isinstance(a, dict):
        return a.keys() == b.keys() and all(close(a[key], b[key]) for key in a)
    return type(a) is type(b) and (a == b or a == pytest.approx(b, rel=1e-9, abs=1e-12))


PRIORS = "const a = normal(0, 1), b = normal(0, 1), s = gamma(2, 1);"

LOOPS_OVER_DATA = [
    "observe(Normal(a * data.x + b, s), data.y);",
    "observe(data.y == Normal({mu: a * data.x + b * Math.exp(data.z), sigma: s}));",
    "observe(Normal(a, s), data.y);",
    "map2((x, y) => observe(Normal(a * x + b, s), y), data.x, data.y);",
    "for (let i = 0; i < data.y.length; i++) { observe(Normal(a * data.x[i], s), data.y[i]); }",
    "for (const r of rows(data)) { observe(Bernoulli(1 / (1 + Math.exp(-a * r.x))), r.hit); }",
    "for (const {x, count} of rows(data)) observe(Poisson(Math.exp(a * x)), count);",
    "mapData({data: rows(data)}, r => observe(BernoulliLogit(a + b * r.x), r.hit === 1));",
    "rows(data).forEach(r => { if (r.town == 'elm') observe(Normal(a, s), r.y); });",
    "map(r => observe(Normal(r.x > a ? a : b * r.z, s), r.y), rows(data));",
    "observe(Normal(a * (data.town == 'oak'), s), data.y);",
    "const m = [a, b, a + b, 0]; map(r => observe(Normal(m[r.group], s), r.y), rows(data));",
    "const m = [a, b, a + b, a * b]; observe(Normal(m[data.group], s), data.y);",
    "const m = {ash: a, elm: b, oak: 1}; map(r => factor(-m[r.town] * r.x), rows(data));",
    "const m = mem(t => normal(a, s)); map(r => observe(Normal(m(r.town), 1), r.y), rows(data));",
    """const mu = map(x => a * x, data.x);
       mapIndexed((i, y) => observe(Normal(mu[i], s), y), data.y);""",
    "factor(sum(map2((x, y) => Normal(a * x, s).score(y), data.x, data.y)));",
    "observe(Normal(dot(zip(data.x, data.z), [a, b]), s), data.y);",
    "const mu = a * data.x; observe(Normal(mu - listMean(mu), s), data.y);",
    "factor(-filter(x => x > a, data.x).length / 10);",
    "const k = flip(); map(r => observe(Normal(k ? a * r.x : b, s), r.y), rows(data));",
    "map(r => map(k => observe(Normal(a * k, s), r.y), [1, 2]), rows(data));",
    """const say = w => Infer(() => { const u = flip(); factor(u ? a * w : b); return u; });
       map(r => observe(say(r.group), r.hit == 1), rows(data));""",
]

OTHERS = [
    "return a > 0 ? [a, 'up'] : [Math.sqrt(-a), 'down'];",
    "const x = a > 0 ? normal(0, a) : uniform(a, 0); observe(Normal(x, 1), 1); return x;",
    "let t = 0; for (const x of data.x) { t += a * x; if (t > 1) break; } return t;",
    "const f = (t, v) => t == 5 ? v : f(t + 1, normal(v, s)); return f(0, a);",
    "const n = randomInteger(4); return sum(repeat(n, () => normal(a, s)));",
    "const f = flip() ? Math.exp : x => x * b; return f(a);",
    "globalStore.t = a; if (flip()) { globalStore.t = b; } return globalStore.t + 1;",
    "const k = discrete([s, 1, 2]); observe(Normal([a, b, 0][k], s), 1); return k;",
    "return map(x => { const k = flip(); observe(Normal(k ? a : b, s), x); return k; }, data.x);",
    "return {mu: a * data.x + b, first: (a * data.x)[0]};",
    "const p = dirichlet([s, 1, 1]); observe(Discrete(p), 1); return T.get(p, 0);",
    "const n = poisson(s); observe(Normal(n, 1), 2); return n > 1;",
    "const xs = sample(Normal([a, b], s)); return xs[0] - xs[1];",
    "return filter(x => x > 0, [a, b, -s]);",
    "return [a.toFixed(1), _.round(b, 2), `s is ${s.toFixed(2)}`, 'a' + a.toFixed(1) + 'b'];",
    "return [sort([a, b, 0.5]), sort([a, b], gt), maxWith(i => [a, b, s][i], [0, 1, 2])];",
    "return [_.max([a, b, 0]), _.sum([a, b, s]), isFinite(a), Math.min(a, b, s)];",
    "return _.isEqual({p: [flip(), randomInteger(2)], q: 1}, {q: 1, p: [true, 0]});",
    """const d = Infer(() => { const u = randomInteger(3); factor(s * Math.log(u)); return u; });
       return uniformDraw(d.support());""",
    "return any(x => x > 1, [a, b, s]) && !all(x => x > 0, [a, b]);",
    "const o = uniformDraw([{w: a, n: 'p'}, {w: b, n: 'q'}]); return [o.n, o.w * 2];",
    "const p = {}, q = {}; return (flip() ? p : q) === p;",
    "const g = x => h(x) + 1; const c = a * 2; const h = x => x * c; return g(b);",
    """const inner = w => Infer(() => { const u = randomInteger(3); factor(a * u * w); return u; });
       const outer = Infer(() => { const w = randomInteger(3); observe(inner(w), 1); return w; });
       const scaled = expectation(outer, w => w * b);
       return [expectation(outer), outer.score(2), sample(outer), scaled];""",
    """const d = Infer(() => { const u = randomInteger(3); condition(u > a - 9); return u > b; });
       return Math.exp(d.score(true));""",
]


@pytest.mark.parametrize("text", [f"{each} return [a, s];" for each in LOOPS_OVER_DATA] + OTHERS)
def test_graph_agrees_with_interpreter(text):
    def compare():
        model, root = prepare(PRIORS + text)
        graph = stage(model, root)
        for _ in range(6):
            execution = Recorder(root.session, root.random, root)
            execution.numbers = []
            result = model(execution, 0)
            given, log_weight = follow(graph, execution.numbers)
            assert log_weight == pytest.approx(execution.log_weight, rel=1e-9)
            assert close(realise(graph.result, given, 1)[0], result)
            assert not any(number(check.failed, given) for check in graph.checks)

    runtime.guarded(compare)


@pytest.mark.parametrize("text", LOOPS_OVER_DATA)
def test_graph_does_not_grow_with_the_data(text):
    def size(rows):
        graph = staged(f"{PRIORS}{text} return a;", rows)
        return len(ancestors(each.log_weight for each in graph.evidence))

    assert size(2000) == size(200) > 0


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("const f = () => flip() ? 0 : 1 + f(); return f();", "no fixed bound"),
        ("const f = n => flip() ? n : f(n + 1); return f(0);", "no fixed bound"),
        ("let n = 0; while (flip()) n++; return n;", "no fixed bound"),
        ("return [1, 2][Math.floor(s)];", "index"),
        ("const xs = [], ys = xs; ys.push(1); return xs;", "in place"),
        ("return a.toFixed(2) == '1.00';", "toFixed"),
        ("a.toFixed(200); return a;", "toFixed"),
        ("const p = [a], q = [b]; return (flip() ? p : q) === p;", "identity"),
        ("return map(i => mem(() => flip()), data.x)[a > 0 ? 0 : 1]();", None),
    ],
)
def test_what_has_no_graph_is_refused_with_its_place(text, reason):
    if reason is None:
        # Each row's function is its own, so the two that can be called make two choices.
        assert len(staged(PRIORS + text).choices) == 5
        return
    with pytest.raises(Unstageable, match=reason) as caught:
        staged(PRIORS + text)
    assert caught.value.at.line == 1


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("observe(Normal(0, a), 1);", "`sigma` of Gaussian must be positive"),
        ("observe(Normal(0, a * data.count + 1), data.y);", "`sigma` of Gaussian must be positive"),
        ("if (a < 0) { error('negative'); }", "negative"),
        ("factor(Math.log(a));", "not a number"),
        ("(a < 0 ? undefined : {}).x;", "cannot read `x` of undefined"),
    ],
)
def test_an_error_fires_only_where_the_interpreter_would_reach_it(text, message):
    def at(a, before=""):
        graph = staged(f"const a = normal(0, 1);{before}\n{text} return a;")
        assert isinstance(graph.result, Node)
        raise_error(graph, {graph.result: a})

    at(0.5)
    at(-1.5, before="condition(a > 0);")
    with pytest.raises(Error, match=message) as caught:
        at(-1.5)
    assert caught.value.at.line == 2


def test_a_choice_that_is_not_made_keeps_a_proper_prior():
    graph = staged("const a = normal(0, 1); return a > 0 ? normal(0, a) : 0;")
    first, second = graph.choices
    grid = np.linspace(-12, 12, 4001)
    given = {first.variables[0]: np.array([-2.0]), second.variables[0]: grid}
    mass = np.exp(evaluate([second.log_density], given)[0]).sum() * (grid[1] - grid[0])
    assert math.isclose(mass, 1.0, rel_tol=1e-6)
