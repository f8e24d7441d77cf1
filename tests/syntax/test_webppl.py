"""Where WebPPL's statements and names are not JavaScript's. Expected values are WebPPL's."""

import pytest

from ppl.errors import Error

CASES = [
    ("var f = function(x) { x + 1 }; f(1)", 2),
    (
        "var f = function(x) { if (x) { 'a' } else if (x === 0) { 'b' } }; [f(1), f(0), f('')]",
        ["a", "b", None],
    ),
    ("var f = function() { var x = 1 }; var g = function() { 1;; }; [f(), g()]", [None, None]),
    ("var f = function(x) { x + 1 }; var g = function() { var f = f(1); f }; g()", 2),
    ("var f = function(x) { var x = x + 1; var x = x * 2; x }; f(1)", 4),
    (
        "var f = function(xs) { var xs = map(function(x) { x / xs.length }, xs); xs }; f([1, 2])",
        [0.5, 1],
    ),
    ("var x = 1; if (true) { var x = 2 }; x", 1),
    ("var f = function() { nowhere }; 1", 1),
    ("var f = function() { g() }; var g = function() { 1 }; f()", 1),
    ("var g = function() { 0 }; g(); var f = function() { g() }; var g = function() { 1 }; f()", 1),
    ("var g = function() { 0 }; var f = function() { g() }; f(); var g = function() { 1 }; f()", 0),
    ("var f = function(n) { 9 }; var f = function(n) { n ? f(n - 1) : 0 }; f(2)", 0),
    ("var f = function(n) { n }; var f = mem(function(n) { f(n) + 1 }); f(2)", 3),
    ("var sum = map(function(xs) { sum(xs) }, [[1, 2]]); sum", [3]),
    ("var not = function(x) { 5 }; not(1) + 1", 6),
    ("var f = function(not) { not(1) }; f(function(x) { 5 })", 5),
    ("var or = function(a, b) { a + b }\nvar x = 1\nor (x, 2)", 3),
    ("var posterior = function(x) { x }\nposterior(2)", 2),
    ("var posterior = 1\nvar x = 2\nposterior\nx", 2),
    ("var include = function(x) { x }; include('a')", "a"),
    ("var True = 2; True", 2),
    ("var f = function() { arguments.slice(1) }; f(1, 2)", [2]),
    ("globalStore.n = 1; var f = function() { globalStore['n'] += 2 }; f(); globalStore.n", 3),
]


@pytest.mark.parametrize(("text", "expected"), CASES)
def test_agrees_with_webppl(evaluate, text, expected):
    assert evaluate(text) == expected


def test_a_wrapped_function_can_recurse(evaluate):
    assert (
        evaluate("var f = cache(function(n) { n < 2 ? n : f(n - 1) + f(n - 2) }); f(50)")
        == 12586269025
    )


def test_a_wrapped_const_recurses_even_if_it_is_redefined(evaluate):
    assert evaluate("const f = n => 9; const f = cache(n => n ? f(n - 1) : 0); f(2)") == 0


def test_a_name_that_is_used_too_early_is_an_error(evaluate):
    with pytest.raises(Error, match="later"):
        evaluate("var f = function() { later }; f(); var later = 1")
