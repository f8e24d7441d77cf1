"""Whatever a built-in is given, the machine gives what Python does, or declines.

Many of the calls have the same shape, so they follow a plan that was learnt from other values.
"""

import math
import random
from itertools import product

import pytest
from generated import ROUNDS
from scipy import stats

from ppl import runtime
from ppl.distributions.index import NAMES
from ppl.errors import Source
from ppl.inference.handler import FAILED, Handler
from ppl.inference.machine.core.words import UNDEFINED
from ppl.inference.machine.gate import Declined
from ppl.inference.machine.sampling import Sampler
from ppl.interpreter.builtins import all_names, builtin_of, loaded
from ppl.interpreter.locate import FAULTS
from ppl.interpreter.operators import OPERATORS
from ppl.interpreter.session import Host, Session, Settings
from ppl.interpreter.values import Foreign, is_array, is_function
from ppl.numeric.random import ScalarRandom

NUMBERS = ["0", "1", "2", "3", "-1", "0.5", "2.5", "-0.25", "-0", "NaN", "Infinity"]
CONTAINERS = [
    *("[]", "[1, 2]", "[2, 2]", "[0.25, 0.75]", "[3, 1, 2]", "[-1, NaN]", "[true, false]"),
    *("['a', 'b']", "[[2, 0.5], [0.5, 1]]", "[[1, 2], [2, 1]]", "[['a', 1], ['b', [2]]]"),
    *("[{a: 1}, {a: 2}]", "[1, undefined, null]", "({a: 1, b: 2})", "({b: [1], 0: undefined})"),
    *(
        "({length: 2})",
        "({ps: 2})",
        "({p: 0.5})",
        "Vector([0.25, 0.75])",
        "Vector([1, -2])",
        "Matrix([[2, 1], [1, 2]])",
    ),
]
DISTRIBUTIONS = [
    *("Bernoulli(0.3)", "BernoulliLogit(1)", "Gaussian(0, 2)", "Beta(2, 3)", "Binomial(0.4, 2)"),
    *("Categorical([1, 2, 1], [2, 'a', 2])", "Discrete([1, 0, 3])", "Delta([1, 2])"),
    *("RandomInteger(3)", "Infer(() => randomInteger(3) * flip())", "Bernoulli([0.2, 0.9])"),
    *("Dirichlet([1, 2])", "Poisson(2)", "Uniform(0, 1)", "MultivariateBernoulli([0.5, 0.1])"),
]
OTHERS = ["true", "false", "undefined", "null", "''", "'a'", "'1'", "'length'", "((x) => x)"]
VALUES = [*NUMBERS, *CONTAINERS, *DISTRIBUTIONS, *OTHERS]
SHAPED = [*NUMBERS, *CONTAINERS]


def is_close(a, b):
    if type(a) is float and type(b) is float:
        return a == pytest.approx(b, rel=1e-9, abs=1e-12, nan_ok=True)
    if is_array(a) and is_array(b):
        return len(a) == len(b) and all(map(is_close, a, b))
    if type(a) is not type(b):
        return False
    if isinstance(a, dict):
        return list(a) == list(b) and is_close(list(a.values()), list(b.values()))
    if isinstance(a, Foreign):
        return is_close(list(a.parts()), list(b.parts()))
    return is_function(a) or a == b


@pytest.fixture(scope="module")
def compare():
    """Calls a function with the values at each row of places. Gives how many were answered."""
    session = Session(Settings(), Host(), {})
    text = f"""const makers = [{", ".join(f"() => {value}" for value in VALUES)}];
        (f, places) => () => apply(f, map((place) => makers[place](), places))"""
    bind = runtime.run(Source("test.ppl", text), session)
    root = runtime.root_execution(session)

    def run(function, rows, label):
        if isinstance(function, str):
            function = runtime.run(Source("test.ppl", function), session)
        sampler, answered = Sampler(runtime.problem_of(function, root), 1e9), 0
        registers = sampler.machine.registers
        store = registers.store
        sampler.trust()
        for seed, row in enumerate(rows):
            model = bind(root, 0, function, [float(VALUES.index(each)) for each in row])
            sampler.model = sampler.machine.word(model)
            try:
                found, marks, *_ = sampler.weigh(ScalarRandom(seed), 1, -math.inf, "", False)
            except Declined:
                registers.inference, registers.store = UNDEFINED, store
                continue
            handler = Handler(runtime.problem_of(model, root), ScalarRandom(seed))
            try:
                value = handler.run(0)
            except FAULTS as fault:
                pytest.fail(f"{label}{row} gave {found}, and not the error: {fault}")
            expected = [[], []] if value is FAILED else [[value], [handler.log_weight]]
            assert is_close([found, marks], expected), f"{label}{row}: {found} for {value}"
            answered += 1
        return answered

    return run


def some_rows(seed, count):
    pick = random.Random(seed).choice
    pools = [VALUES, VALUES, SHAPED, NUMBERS]
    return [
        [pick(pick(pools)) for _ in range(pick([1, 2, 2, 2, 3]))] for _ in range(count * ROUNDS)
    ]


def test_every_built_in_that_has_no_effect(compare):
    all_names()
    builtins = {builtin_of(value) for value in loaded().values()} - {None}
    pure = [each for each in builtins if not each.effectful and each.name[0] not in "$%"]
    answered = 0
    for builtin in sorted(pure, key=lambda each: each.name):
        _, is_method, name = builtin.name.partition("#")
        function = f"(x, ...others) => x.{name}(...others)" if is_method else builtin.value
        answered += compare(function, some_rows(builtin.name, 15), builtin.name) > 0
    assert answered > 0.7 * len(pure)


@pytest.mark.parametrize("sign", [sign for sign in OPERATORS if not sign.isalpha()] + ["in"])
def test_every_operator(compare, sign):
    function = f"(a) => {sign}a" if sign in "!~" else f"(a, b) => a {sign} b"
    assert compare(function, some_rows(sign, 300), sign) > 0


@pytest.mark.parametrize(
    "body",
    [
        *("a[b]", "-a", "+a", "typeof a", "a ? 1 : 2", "`${a}${b}`", "[...a, ...b]", "[...a, b]"),
        *(
            "({...a, ...b})",
            "({[a]: b, c: 1})",
            "map2((x, y) => [x, y], a, b)",
            "repeat(a, () => b)",
        ),
        *("filter((x) => x, a)", "reduce((x, y) => [x, y], b, a)", "sort(a)", "_.sortBy(a, b)"),
        *("maxWith((x) => x, a)", "_.map(a, b)", "a.slice(b)", "a.concat(b)", "a.indexOf(b)"),
        *("expectation(a)", "expectation(a, () => b)", "observe(a, b)", "a.score(b)", "sample(a)"),
        *("factor(a)", "condition(a)", "observe(a == b)", "uniformDraw(a)", "flip(a)"),
        *("Infer(() => sample(a))", "Infer(() => categorical(a, b))", "Infer(() => a).score(b)"),
        "{ globalStore[a] = b; return globalStore[a]; }",
        "{ const f = mem(() => Math.random()); return f(a) === f(b); }",
    ],
)
def test_the_forms_with_quick_paths(compare, body):
    rows = list(product(VALUES, VALUES if "b" in body.replace("observe", "") else ["0"]))
    rows = random.Random(0).sample(rows, min(len(rows), 400 * ROUNDS))
    assert compare(f"(a, b) => {body}", rows, body) > 0


# These take other random numbers when their parameters are open.
COMPOUNDS = {
    "Truncated": ("Truncated(Gaussian(1, 2), 0, 5)", stats.truncnorm(-0.5, 2, 1, 2).cdf),
    "Mixture": (
        "Mixture({dists: [Gaussian(0, 1), Gaussian(3, 1)], ps: [0.2, 0.8]})",
        lambda x: 0.2 * stats.norm.cdf(x) + 0.8 * stats.norm.cdf(x - 3),
    ),
    "KDE": ("KDE([0, 3], 1)", lambda x: (stats.norm.cdf(x) + stats.norm.cdf(x - 3)) / 2),
}


@pytest.mark.parametrize("family", sorted({*NAMES} - {*COMPOUNDS, "Flat", "ImproperUniform"}))
def test_a_family_draws_and_scores_as_it_does_in_python(compare, family):
    body = f"const d = {family}(...given), x = sample(d); return [x, d.score(x)];"
    values = ["0", "1", "3", "0.5", "[1, 2]", "[0.25, 0.75]", "[[2, 0.5], [0.5, 1]]"]
    rows = [row for count in (1, 2, 3) for row in product(values, repeat=count)]
    rows += [("1", "3", "0", "0.5"), ("Gaussian(0, 2)", "3"), ("3", "Gaussian(0, 2)")]
    assert compare(f"(...given) => {{ {body} }}", rows, family) > 0


@pytest.mark.parametrize(("written", "cdf"), COMPOUNDS.values(), ids=COMPOUNDS)
def test_a_compound_family_has_its_distribution(on_machine, written, cdf):
    draws = on_machine(f"repeat(5000, () => sample({written}))")
    assert stats.kstest(draws, cdf).pvalue > 1e-4
