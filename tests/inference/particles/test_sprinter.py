"""Particles that pause in translated code make the same draws as those that are walked."""

from math import log, pi, sqrt

import pytest

from ppl.errors import Error
from ppl.inference.particles import smc

WEIGH = "const weigh = (x) => observe(Gaussian(x, 0.7), 0.25) + gaussian(x, 1);"
DEEP = "".join(f"if (x > {9 + n}) {{ return {n}; }}" for n in range(20))

PAUSES = {
    "recursion": "const f = (n) => n ? weigh(f(n - 1)) * 0.5 + n : 0; return f(5)",
    "branches": "const x = flip() ? weigh(1) + weigh(2) : 3; return x > 1 ? [weigh(x), x] : x",
    "loop": "let x = 0, n = 0; while (n < 5) { x = weigh(x); n += flip() ? 1 : 2; } return [x, n]",
    "nested loops": """let x = 0, xs = [];
        for (let i = 0; i < 3; i++) {
          for (const k of [1, 2, 3]) {
            if (flip(0.2)) break;
            if (flip(0.2)) continue;
            x = weigh(x / k);
          }
          xs = xs.concat(x);
          if (x > 2) return xs;
        }
        return [xs, weigh(x)]""",
    "no state": "while (weigh(0) < 1) {} for (const x of [1, 2]) weigh(x); return flip()",
    "maps": """return [map((x) => [1, 2].map((y) => weigh(x * y)), [0, 1]),
        map2((a, b) => weigh(a - b), [1, 2, 3], [1, 1, 1])]""",
    "library": """return sum(filter((x) => weigh(x) > 0, [0, 1, 2]))
        + reduce((x, y) => weigh(x + y), 0, [1, 2])""",
    "methods": """const o = {f: weigh};
        return [o.f(1), apply(weigh, [0]), weigh.call(null, 1), weigh(...[0])]""",
    "built-in as a value": "return map(factor, [gaussian(0, 1), gaussian(0, 1)]).length + weigh(0)",
    "state": """const m = mem(weigh); globalStore.x = m(1); globalStore.x += m(2);
        return [m(1), weigh(m(2)), globalStore.x]""",
    "closures": "const x = weigh(0), f = () => x + weigh(x); const y = f(); return [y, f()]",
    "conditions": "const x = weigh(0); condition(x > 0); observe(flip(0.9)); return weigh(x)",
}
ONLY_WALKED = {
    "deep blocks": f"const x = weigh(0); {DEEP} return weigh(x) + x",
    "late declaration": "const f = () => y; const y = weigh(0); weigh(1); return [y, f()]",
}


@pytest.mark.parametrize("name", [*PAUSES, *ONLY_WALKED])
def test_the_draws_are_those_of_the_walk(evaluate, monkeypatch, name):
    def run():
        text = WEIGH + (PAUSES | ONLY_WALKED)[name]
        posterior = evaluate(text, method="smc", samples=40, engine="interpreter").posterior
        return posterior.answer.values, posterior.log_evidence

    with monkeypatch.context() as patch:
        if name in PAUSES:
            patch.delattr(smc.Population, "walk")
        quick = run()
    monkeypatch.setattr(smc, "needs_history", lambda problem: True)
    assert quick == run()


def test_an_error_after_a_pause_names_its_callers(evaluate):
    text = """const inner = () => { factor(0); flip(); factor(0); return draw() };
              const draw = () => gaussian(0, flip(0.01) ? -1 : 1);
              const outer = () => 1 + inner();
              const f = () => { factor(0); flip(); return 1 + outer() };
              return f()"""
    with pytest.raises(Error, match="sigma") as caught:
        smc_on(evaluate, text, samples=2000)
    assert [span.text for span in caught.value.calls][:3] == ["draw()", "inner()", "outer()"]


def smc_on(evaluate, text, samples):
    return evaluate(text, method="smc", samples=samples, engine="interpreter")


def test_a_stride_that_meets_harsh_evidence_is_undone(evaluate):
    text = """repeat(20, () => factor(flip() ? 0 : -0.01));
              repeat(8, () => condition(flip(0.2)));
              return flip(0.3)"""
    log_evidence = smc_on(evaluate, text, samples=1000).posterior.log_evidence
    assert log_evidence == pytest.approx(8 * log(0.2) - 0.1, abs=4.5 * sqrt(8 * 4 / 1000))


def test_strides_leave_log_z_right(evaluate):
    text = "repeat(30, () => observe(Gaussian(gaussian(0, 0.5), 1), 0)); return flip()"
    log_evidence = smc_on(evaluate, text, samples=1000).posterior.log_evidence
    # A weight's relative variance is 0.02 for each factor, so 0.85 for all thirty.
    assert log_evidence == pytest.approx(-15 * log(2.5 * pi), abs=4.5 * sqrt(0.85 / 1000))
