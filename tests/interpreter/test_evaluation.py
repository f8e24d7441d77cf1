"""The walk and the translated code give JavaScript's values. Node confirms each expectation."""

import math

import pytest

from ppl import runtime
from ppl.errors import Error, Source
from ppl.interpreter.convert import number_text, show
from ppl.interpreter.session import Host, Session, Settings
from ppl.interpreter.translate import maker_of
from ppl.interpreter.values import SHARED_FROM
from ppl.interpreter.walk import Walker


def walked(main, root):
    return Walker(root, translating=False).evaluate(main.body)[0]


def translated(main, root):
    return maker_of(main, root.session)()(root, 0)


@pytest.fixture(params=[walked, translated])
def value_of(request):
    def run(text):
        session = Session(Settings(), Host(), {})
        main = runtime.load(Source("test.ppl", text), session).main
        return request.param(main, runtime.root_execution(session))

    return lambda text: runtime.guarded(lambda: run(text))


BINARY = [
    ("true + true", "2"),
    ("'a' + 1.0", "'a1'"),
    ("[1, [2, 3]] + ''", "'1,2,3'"),
    ("null + 1", "1"),
    ("undefined + 1", "NaN"),
    ("'3' * 2", "6"),
    ("'0x10' - ''", "16"),
    ("1 / 0", "Infinity"),
    ("1 / -0", "-Infinity"),
    ("0 / 0", "NaN"),
    ("-7 % 3", "-1"),
    ("7 % -3", "1"),
    ("7 % 0", "NaN"),
    ("2 ** 2000", "Infinity"),
    ("'1' == 1", "true"),
    ("true == 1", "true"),
    ("true === 1", "false"),
    ("null == undefined", "true"),
    ("null == 0", "false"),
    ("[1] == '1'", "true"),
    ("[] == []", "false"),
    ("NaN === NaN", "false"),
    ("1 === 'x'", "false"),
    ("'10' < '9'", "true"),
    ("'10' < 9", "false"),
    ("undefined <= 0", "false"),
    ("true & true", "1"),
    ("1 << 31", "-2147483648"),
    ("-1 >>> 28", "15"),
]


@pytest.mark.parametrize(("text", "expected"), BINARY)
def test_operators_on_constants_and_on_variables(value_of, text, expected):
    operator = next(word for word in text.split() if not word.strip("+-*/%=<>&"))
    left, right = text.split(f" {operator} ")
    for program in (
        text,
        f"((a, b) => a {operator} b)({left}, {right})",
        f"(a => a {operator} {right})({left})",
        f"(b => {left} {operator} b)({right})",
    ):
        assert show(value_of(program)) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("[[], {}, '0', '', NaN, -0].map(x => x ? 1 : 0)", "[1, 1, 1, 0, 0, 0]"),
        (
            "const xs = [4]; [xs[-1], xs[0.5], xs['0'], (3).x]",
            "[undefined, undefined, 4, undefined]",
        ),
        ("const o = {true: 1, '1,2': 2, 0.5: 3}; [o[true], o[[1, 2]], o[1 / 2]]", "[1, 2, 3]"),
        ("Object.keys({b: 0, 10: 0, a: 0, 2: 0, '01': 0})", "['2', '10', 'b', 'a', '01']"),
        ("((a, b) => [a, b])(1)", "[1, undefined]"),
        ("((a) => a)(1, 2)", "1"),
        ("const o = {concat: x => x + 1}; o.concat(1)", "2"),
        ("let fs = []; for (const i of [1, 2]) fs.push(() => i); fs.map(f => f())", "[1, 2]"),
    ],
)
def test_values_follow_javascript(value_of, text, expected):
    assert show(value_of(text), 200) == expected


def test_arithmetic_on_arrays_is_element_by_element(value_of):
    assert value_of("2 * [1, 2] + [10, 20] - 1") == [11, 23]
    assert value_of("[5, 6, 7][[2, 0]]") == [7, 5]
    with pytest.raises(Error, match="different lengths, 1 and 2"):
        value_of("[1, 2] * [1]")


@pytest.mark.parametrize(
    ("number", "text"),
    [
        (1e-7, "1e-7"),
        (1e-6, "0.000001"),
        (-1.5e-5, "-0.000015"),
        (1e21, "1e+21"),
        (1.2345e20, "123450000000000000000"),
        (2.0**53, "9007199254740992"),
        (-0.0, "0"),
        (-math.inf, "-Infinity"),
    ],
)
def test_numbers_are_written_as_javascript_writes_them(number, text):
    assert number_text(number) == text


def test_arrays_that_share_storage_stay_separate(value_of):
    text = f"""
        const base = _.range({SHARED_FROM}).concat([1]);
        const a = base.concat([2]), b = base.concat([3]), c = a.slice(1);
        a.reverse();
        [base.length, last(base), a[0], last(b), last(c), c[0]]"""
    assert value_of(text) == [SHARED_FROM + 1, 1, 2, 3, 2, 1]


def test_deeply_nested_code_runs(value_of):
    chain = " ".join(f"x === {i} ? {i + 1} :" for i in range(300))
    loops = "".join(f"for (let i{i} = 0; i{i} < 1; i{i}++) " for i in range(30))
    assert value_of(f"const f = x => 1 + ({chain} 0); let n = 0; {loops} n += f(250); n") == 252


def test_recursion_a_million_deep(evaluate):
    assert evaluate("const f = n => n === 0 ? 0 : 1 + f(n - 1); f(1000000)") == 1_000_000


def test_deep_recursion_through_the_library(evaluate):
    text = "const f = mem(n => n === 0 ? 0 : 1 + map(f, [n - 1])[0]); f(100000)"
    assert evaluate(text) == 100_000


def test_runaway_recursion_is_refused_at_its_line(evaluate):
    with pytest.raises(Error, match="too deep") as caught:
        evaluate("\nconst f = n => 1 + f(n + 1);\nf(0)")
    assert caught.value.at.line == 2


@pytest.mark.parametrize(
    ("text", "message", "place"),
    [
        ("const f = o => o.x.y;\nf({})", "cannot read `y` of undefined", "o.x.y"),
        ("const f = x => x.toString();\nf(null)", "`toString` of null", "x.toString()"),
        ("const f = g => g(1);\nf(3)", "`g` is not a function", "g"),
        ("const f = () => nmae;\nconst name = f()", "`nmae` is not defined", "nmae"),
        ("const f = () => Gaussian(0, -1);\nf()", "`sigma` of Gaussian must be positive", "-1"),
        ("const f = () => map(3, [1]);\nf()", "expected a function", "map(3, [1])"),
        ("const f = () => [].lenght();\nf()", "no member `lenght`", "[].lenght()"),
        ("const f = () => later;\nconst later = f()", "before its declaration", "later"),
    ],
)
def test_errors_name_their_place_and_the_call_that_led_there(value_of, text, message, place):
    with pytest.raises(Error, match=message) as caught:
        value_of(text)
    assert (caught.value.at.line, caught.value.at.text) == (1, place)
    assert [call.line for call in caught.value.calls] == [2]
