from math import exp

import pytest

from ppl.inference import remember


@pytest.fixture
def chance(evaluate):
    def run(text):
        return exp(evaluate(text, engine="interpreter").score(True))

    return run


@pytest.mark.parametrize(
    "step",
    [
        "const choose = (n) => Infer(() => agree(n, () => choose(n - 1)));",
        # Every call makes a new object and a new closure, so only their structure repeats.
        """const pick = (o, less) => Infer(() => agree(o.n, () => choose(less(o.n))));
           const choose = (n) => pick({n}, (m) => m - 1);""",
    ],
)
def test_nested_reasoning_is_polynomial(chance, step):
    text = f"""const agree = (n, other) => {{
                 const mine = flip(0.51);
                 condition(n == 0 || mine == sample(other()));
                 return mine;
               }};
               {step} choose(60)"""
    assert chance(text) == pytest.approx(1 / (1 + (49 / 51) ** 61))


@pytest.mark.parametrize(
    "body",
    [
        "globalStore.x = x; return sample(read())",
        "globalStore.x = x; return sample(Infer(() => sample(read())))",
        "globalStore.x = x; return cachedRead()",
        "return sample(Infer(() => coin())) === x",
        "coin(); return sample(Infer(() => coin()))",
        "coin(); return cachedCoin()",
        "const o = {}, p = x ? o : {}; return sample(Infer(() => o == p))",
        "const z = x ? 0 : -0; return sample(Infer(() => 1 / z > 0))",
        "const v = x ? true : 1; return sample(Infer(() => v === true))",
        "const o = {n: 1}; return sample(Infer(() => o)) == o && x",
        "const f = () => later; const later = x; return sample(Infer(() => f()))",
        "_.assign(shared, {x}); return sample(Infer(() => shared.x))",
    ],
)
def test_calls_that_differ_are_told_apart(chance, body):
    text = f"""const read = () => Infer(() => globalStore.x);
               const cachedRead = cache(() => globalStore.x);
               const coin = mem(() => flip()), cachedCoin = cache(() => coin()), shared = {{}};
               Infer(() => {{ const x = flip(); {body} }})"""
    assert chance(text) == pytest.approx(0.5)


def test_output_is_not_skipped(printed):
    assert printed("const f = () => print('x'); Infer(f); Infer(f); 0") == ["x", "x"]


def test_a_full_memory_starts_afresh(evaluate, monkeypatch):
    monkeypatch.setattr(remember, "CAPACITY", 100)
    text = "mapN((i) => expectation(Infer(() => flip() + i % 7)), 30)"
    assert evaluate(text) == pytest.approx([0.5 + i % 7 for i in range(30)])


def test_cache_shares_a_pure_result_between_executions(printed):
    text = """const f = cache((x) => { print(x); return x });
              Infer(() => { repeat(3, flip); return f(1) + f([2]) + f([2]) }); 0"""
    assert len(printed(text)) == 2


def test_cache_of_a_random_function_is_mem(chance):
    text = """const f = cache((x) => flip(0.3));
              Infer(() => { const a = f(1); flip(); condition(a == f(1)); return a })"""
    assert chance(text) == pytest.approx(0.3)


def test_a_cached_sampler_is_seeded_from_its_arguments(evaluate):
    f = "const f = cache((n) => expectation(Infer(() => uniform(0, 1))));"
    one, two = evaluate(f + "[f(1), f({a: 'x'})]")
    assert one != two
    assert evaluate(f + "[f({a: 'x'}), f(1)]") == [two, one]


def test_cache_recurses_and_forgets(evaluate, printed):
    assert (
        evaluate("const f = dp.cache((n) => n < 2 ? n : f(n - 1) + f(n - 2)); f(50)") == 12586269025
    )
    assert len(printed("const f = cache(print, 2); map(f, [1, 2, 1, 3, 1]); 0")) == 4


def test_mem_entries_are_inherited_and_never_returned(evaluate):
    text = """const f = mem((k) => flip()), a = f('a');
              const inner = (k) => Infer(() => f(k)).support();
              [inner('a').length, inner('a')[0] === a, inner('b').length, inner('b').length]"""
    assert evaluate(text) == [1, True, 2, 2]
