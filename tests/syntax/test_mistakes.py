"""Wrong text gets an error with its place and its cause."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ppl import limits
from ppl.errors import Error, Source
from ppl.syntax.program import is_incomplete, read_program


def error_in(text):
    with pytest.raises(Error) as caught:
        read_program(Source("m.ppl", text))
    return caught.value


@pytest.mark.parametrize(
    ("text", "place", "words"),
    [
        ("f(1,\n  [2]", "1:2", "this `(` is never closed"),
        ("var a = f(1\nvar b = 2", "2:1", "the `(` at line 1, column 10 is not closed"),
        ("f([1, 2)", "1:8", "the `[` at line 1, column 3 is not closed"),
        ("f(1))", "1:5", "closes nothing"),
        ("f(1 2)", "1:5", "expected `,` or `)`"),
        ("1 + * 2", "1:5", "expected a value"),
        ("var a = 1 var b", "1:11", "`;` or a new line"),
        ("for (let i = 0\ni < 1\ni++) {}", "2:1", "expected `,` or `;`"),
        ("'abc\n'", "1:1", "string is never closed"),
        ("`a${1}", "1:6", "template string is never closed"),
        ("1 /* 2", "1:3", "comment is never closed"),
        (r"'C:\users'", "1:1", "backslash"),
        ("0xZ", "1:1", "not a number"),
        ("# note", "1:1", "starts with `//`"),
        ("f(“a”)", "1:3", "straight quotes"),
        ("a \x1b", "1:3", "U+001B"),
        ("var case = 1", "1:5", "reserved word"),
        ("f(x ~ D)", "1:5", "sample("),
        ("y[0] ~ D", "1:1", "observe(distribution, y[0])"),
        ("y : [1]\ny ~ D", "2:1", "observe(distribution, y)"),
        ("var a = new Array(3)", "1:9", "without `new`"),
        ("class A {}", "1:1", "plain object"),
        ("var f = () => this.x", "1:15", "as an argument"),
        ("try {} catch (e) {}", "1:1", "error('why')"),
        ("for (const k in o) {}", "1:1", "Object.keys"),
        ("for (x of xs) {}", "1:6", "const x of"),
        ("a: for (;;) {}", "1:4", "no labels"),
        ("var o = {}; o.a = 1", "1:13", "{...o, key: value}"),
        ("globalStore.a.b = 1", "1:1", "a field of `globalStore`"),
        ("globalStore = 1", "1:1", "one of its fields"),
        ("f() = 1", "1:1", "name or a pattern"),
        ("x = 1", "1:1", "let x ="),
        ("const x = 1; x++", "1:14", "declare it with `let`"),
        ("let n = 0; const f = () => { n += 1 }", "1:30", "captured"),
        ("let n = 0; const f = () => n; n = 1", "1:31", "captured"),
        ("let n = 0; while (a) { n++; g(() => n) }", "1:24", "captured"),
        ("let n = 0; { const g = f; n = 1; function f() { return n } }", "1:27", "captured"),
        ("while (a) f(() => { break })", "1:21", "in a loop"),
        ("while (a) switch (a) { case 1: if (b) break; f() }", "1:39", "last in a `case`"),
        ("switch (a) { case 1: f(); case 2: g() }", "1:14", "runs on into the next"),
        ("(...a, b) => 1", "1:2", "must come last"),
        ("f({a = 1})", "1:4", "follows `:`"),
        ("if (a) { posterior a }", "1:10", "top level"),
        ("posterior a; return a", "1:1", "not both"),
        ("condition(0 < x <= 1)", "1:11", "chained"),
        ("let k = 1; condition(k = 2)", "1:22", "assigns"),
    ],
)
def test_the_error_has_a_place_and_a_cause(text, place, words):
    message = str(error_in(text))
    assert message.startswith(f"m.ppl:{place}: ")
    assert words in message


@pytest.mark.parametrize("opening", ["(", "[", "{", "x => ", "for (;;) "])
def test_deep_nesting_is_refused(opening):
    error = error_in(opening * (2 * limits.NESTING.value + 1) + "1")
    assert "nested too deeply" in error.message
    assert error.at


def test_a_long_source_is_refused(monkeypatch):
    monkeypatch.setattr(limits.SOURCE, "value", 10)
    assert "PPL_MAX_SOURCE" in str(error_in("1 + 2 + 3 + 4"))


@pytest.mark.parametrize(
    "text", ["f(1,", "var f = function() {", "1 +", "x ~", "if (a)", "`a", "/* a"]
)
def test_more_lines_could_finish(text):
    assert is_incomplete(text)


@pytest.mark.parametrize("text", ["", "f(1)", "f(1))", "f(1 2", "'a", "x = 1", "include('a')"])
def test_more_lines_would_not_help(text):
    assert not is_incomplete(text)


PIECES = r"""( ) [ ] { } , ; : := ~ => ... = += ++ ?. ` ${ / \ " x not and posterior let function
return if else for of while break switch case 1 0x [1] {} arguments globalStore .push( ∞"""


@settings(max_examples=500, derandomize=True, deadline=None, database=None)
@given(st.lists(st.sampled_from([*PIECES.split(), "\n"]), max_size=8))
def test_any_text_gives_a_program_or_a_placed_error(pieces):
    try:
        read_program(Source("m.ppl", " ".join(pieces)))
    except Error as error:
        assert error.at
