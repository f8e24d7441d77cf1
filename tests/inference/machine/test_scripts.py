"""A script does the same whichever of its steps the machine takes over."""

import _thread
import math
import threading

import pytest

import ppl
from ppl.errors import Error
from ppl.inference.machine.core import state
from ppl.inference.machine.gate import Declined
from ppl.inference.machine.machine import Machine

BUSY = "const busy = (n) => n < 2 ? n : busy(n - 1) + busy(n - 2);\n"

# Each has a step that is long enough to be raced, and ends on the interpreter, after `stay()`.
SCRIPTS = {
    "output in the middle of a step": (
        "map((n) => console.log(n, busy(n)), [3, 12, 13]); stay(); print('end')",
        ["3 2", "12 144", "13 233", "end"],
    ),
    "output before a refusal": (
        "const f = () => { print(1); print(busy(12)); print(3); stay(); print(4); }; busy(11); f()",
        ["1", "144", "3", "4"],
    ),
    "output of a cached call": (
        "const f = cache((n) => { print(n); return n; }); f(1); busy(12); f(1); f(2); stay(); f(2)",
        ["1", "2"],
    ),
    "output of a cached call in the same step": (
        """const f = cache((n) => { print(n); return {n}; }), g = () => [f(1), busy(12), print(2)];
        g(); busy(13)""",
        ["1", "2"],
    ),
    "the store": (
        """globalStore.n = 1; const f = () => { globalStore.n += 1; return busy(12); };
        f(); f(); stay(); print(globalStore.n)""",
        ["3"],
    ),
    "a store in a variable": (
        """const f = () => { const s = globalStore; globalStore.n = busy(12); return s.n; };
        busy(12); print(f())""",
        ["144"],
    ),
    "memoised values, made on either side": (
        """const f = mem((k) => [Math.random()]), a = f(1), both = [busy(12), f(1), f({k: 2})];
        const g = mem(() => ({})), c = g(); stay();
        print(both[1] === a, both[2] === f({k: 2}), c === g(), f(1) === f(3))""",
        ["true true true false"],
    ),
    "cached objects, made on either side": (
        """const f = cache((k) => ({k})), a = f(1), both = [busy(12), f(1), f(2)]; stay();
        print(both[1] === a, both[2] === f(2))""",
        ["true true"],
    ),
    "a cached function that is random": (
        """const coin = cache((k) => flip()), n = busy(12);
        print(Infer(() => [coin(1), coin(1), coin(2)]).support().length)""",
        ["4"],
    ),
    "a cached function of the store": (
        """const f = cache(() => globalStore.n), n = busy(12);
        globalStore.n = 1; const a = f(); globalStore.n = 2; print(a, f())""",
        ["1 2"],
    ),
    "shared parts and cycles": (
        """const make = () => {
          const even = (n) => n == 0 || odd(n - 1), odd = (n) => n > 0 && even(n - 1);
          const part = [busy(12)]; return {even, a: part, b: part}; };
        const made = make(); stay(); print(made.even(7), made.a === made.b)""",
        ["false true"],
    ),
    "a value changed in place": (
        """const xs = [1]; const f = () => { xs.push(2); return busy(12) + xs.length; };
        print(f(), busy(13), xs)""",
        ["146 233 [ 1, 2 ]"],
    ),
    "arrays that grow from one": (
        """const xs = reduce((x, all) => all.concat([x]), [], _.range(200));
        const a = xs.concat([1]), b = xs.concat([2]), c = rest(a).concat(3);
        print(last(a), last(b), c.slice(-2), xs.length)""",
        ["1 2 [ 1, 3 ] 200"],
    ),
    "equal models that hold their own objects": (
        """const pick = (xs) => Infer(() => uniformDraw(xs)), n = busy(12);
        print(map((xs) => xs.includes(pick(xs).support()[0]), repeat(3, () => [{}, {k: 1}])))""",
        ["[ true, true, true ]"],
    ),
    "a model that reads the store or a memo": (
        """const f = mem(() => globalStore.n), read = () => Infer(() => globalStore.n);
        busy(12);
        print(Infer(() => { globalStore.n = randomInteger(3); f();
          return sample(read()) + sample(Infer(() => f())); }).support())""",
        ["[ 0, 2, 4 ]"],
    ),
    "marginals that differ only in their evidence": (
        """busy(12); print(Infer(() => { const n = randomInteger(3);
          return Infer(() => { factor(n); return 1; }); }).support().length)""",
        ["1"],
    ),
    "a sampled marginal": (
        """const d = [busy(12), Infer({method: 'forward', samples: 7}, () => 1)][1]; stay();
        print(d.samples.length, d.normalizationConstant)""",
        ["7 undefined"],
    ),
}


@pytest.mark.parametrize(("text", "lines"), SCRIPTS.values(), ids=SCRIPTS)
def test_it_prints_what_the_interpreter_does(printed, entered, text, lines):
    text = f"{BUSY}const stay = () => Date.now();\n{text}"
    assert printed(text) == printed(text, engine="interpreter") == lines
    assert "gather" in entered


def test_the_draws_are_those_of_the_seed(evaluate, entered):
    text = """const a = gaussian(0, 1), xs = repeat(300, () => poisson(40) + beta(1, 2));
        Date.now(); [a, sum(xs), uniform(0, 1)]"""
    assert evaluate(text, seed=3) == pytest.approx(evaluate(text, seed=3, engine="interpreter"))
    assert "gather" in entered


def test_an_error_keeps_its_place_and_earlier_output(printed, entered):
    text = BUSY + "const a = busy(12);\nconst b = [busy(13), gaussian(0, -a)];"
    with pytest.raises(Error, match="`sigma` of Gaussian must be positive") as caught:
        printed(text)
    assert caught.value.at.text == "-a"
    assert "declined" in entered


def test_nested_reasoning_stays_polynomial(on_machine):
    text = """const agent = (state, n) => Infer(() => { const x = flip(state.p);
          const other = () => sample(agent({...state}, n - 1));
          if (n > 0) { condition(other() || other() || x); }
          return x; });
        Math.exp(agent({p: 0.1}, 60).score(true))"""
    p = 0.1
    for _ in range(60):
        p = 0.1 / (0.1 + 0.9 * (1 - (1 - p) ** 2))
    assert on_machine(text) == pytest.approx(p)


def test_nested_samplers(on_machine):
    text = """const d = Infer({method: 'rejection', samples: 1000}, () => {
          const p = uniform(0, 1); observe(Bernoulli(p), true);
          return sample(Infer({method: 'forward'}, () => { condition(false); return p; })); });
        expectation(d)"""
    assert on_machine(text) == pytest.approx(2 / 3, abs=4.5 * math.sqrt(1 / 18 / 1000))


@pytest.mark.parametrize(
    "text",
    [
        "const f = () => f(); f()",
        "const f = (n) => 1 + f(n); f(1)",
        "const g = () => flip() ? 1 : 1 + g(); Infer(g)",
        "Infer({method: 'rejection'}, () => condition(false))",
        "let x = []; for (let i = 0; i < 1e5; i++) { x = [x]; } mem(idF)(x)",
        "$callMem(1, 2, 3)",
        "$average(Bernoulli(0.5), 3)",
    ],
)
def test_what_has_no_end_or_no_sense_is_declined(on_machine, text):
    with pytest.raises(Declined):
        on_machine(text)


def test_a_timeout_stops_it(entered):
    with pytest.raises(ppl.Error, match="stopped after"):
        ppl.infer(BUSY + "busy(60)", timeout=0.5)
    assert entered


def test_an_interrupt_passes_through_it(on_machine, monkeypatch, capfd):
    answer = Machine.answer

    def interrupt_at_a_breath(self, request):
        if request == state.BREATHE and not timer.ident:
            timer.start()
        return answer(self, request)

    timer = threading.Timer(0.05, _thread.interrupt_main)
    monkeypatch.setattr("ppl.inference.machine.memory.NURSERY", 2**21)
    monkeypatch.setattr(Machine, "answer", interrupt_at_a_breath)
    with pytest.raises(KeyboardInterrupt):
        on_machine(BUSY + "busy(60)")
    assert capfd.readouterr().err == ""
