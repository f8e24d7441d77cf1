"""Whole files: models and scripts, settings, included files, and the shape of the core tree."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from lark.exceptions import GrammarError

from ppl.errors import Error, Source
from ppl.interpreter.session import Host, Session, Settings
from ppl.interpreter.walk import Walker
from ppl.runtime import root_execution
from ppl.syntax import core, tables
from ppl.syntax.program import read_program


def read(text, **options):
    return read_program(Source("m.ppl", text), **options)


def result(program, **names):
    """What one execution gives, be the program a model or a script."""
    session = Session(Settings(), Host(), names)
    return Walker(root_execution(session)).evaluate(program.main.body)[0]


def expressions(block):
    for step in block.steps:
        yield step.expression
        for side in ("body", "then", "otherwise"):
            if hasattr(step.expression, side):
                yield from expressions(getattr(step.expression, side))


def count(text, kind):
    return sum(isinstance(each, kind) for each in expressions(read(text).main.body))


def builtins_in(text):
    return {
        each.name for each in expressions(read(text).main.body) if isinstance(each, core.Global)
    }


def test_the_grammar_has_no_conflict():
    grammar = Path(tables.GRAMMAR).read_text(encoding="utf-8")
    assert tables.build(grammar)
    with pytest.raises(GrammarError, match="Shift/Reduce"):
        tables.build('program: program "+" program | "1"')


def test_lark_is_loaded_only_to_build_the_tables(tmp_path):
    check = "import sys, ppl.syntax.program; print('lark' in sys.modules, end='')"
    environment = os.environ | {"XDG_CACHE_HOME": str(tmp_path)}
    runs = [subprocess.check_output([sys.executable, "-c", check], env=environment) for _ in "12"]
    assert runs == [b"True", b"False"]


@pytest.mark.parametrize(
    ("text", "is_model", "expected"),
    [
        ("", False, None),
        ("x : [1, 2]; x", False, [1, 2]),
        ("const f = () => { x := 1; return x }; f()", False, 1),
        ("if (0) 1; else { 2 }", False, 2),
        ("{a: 1}", False, {"a": 1}),
        ("return 1; 2", True, 1),
        ("if (0) return 1\n2", True, 2),
        ("for (const x of [3]) return x", True, 3),
        ("a := 1; const b = 2; c ~ Delta({v: 3}); b", True, {"a": 1, "c": 3}),
        ("a := 1; b := Delta({v: 2}); return b", True, 2),
        ("posterior c; a := 1; b := 2; c := 3\nposterior a, c", True, {"c": 3, "a": 1}),
        ("const sample = 0; w ~ Delta({v: 3})", True, {"w": 3}),
        ("[not 1 == 2, not 1 or 2, 0 and 1 or True, -∞ < -2 ** 2]", False, [True, 2, True, True]),
        ("const a = 0\n  or not (False)\n  and 5; a", False, 5),
        ("const {not} = {not: x => 5}; not(1)", False, 5),
    ],
)
def test_the_result_of_a_file(text, is_model, expected):
    program = read(text)
    assert (program.is_model, result(program)) == (is_model, expected)


def test_only_the_built_in_observe_takes_an_equation():
    assert "%observeEqual" in builtins_in("observe(y == D)")
    assert "%observeEqual" not in builtins_in("observe(D, y == 1); (observe => observe(y == D))")


def test_settings_replace_declarations():
    program = read(
        "var n = f(); var n = 2 * n; xs : [1]; [n, xs]", settings={"n": 4.0, "xs": [2.0]}
    )
    assert result(program) == [8, [2]]
    with pytest.raises(Error, match="did you mean `alpha`"):
        read("const alpha = 1", settings={"alpah": 2.0})


def test_files_are_included_once_and_share_one_scope():
    files = {"a": "include('b'); const not = x => n + x", "b": "n += 1"}
    program = read(
        "include('a'); include('b'); not(10)",
        prelude=[Source("first", "let n = 1")],
        include=lambda name, at: Source(name, files[name]),
    )
    assert result(program) == 12


def test_a_cycle_of_includes_is_refused():
    with pytest.raises(Error, match="a includes b includes a"):
        read(
            "include('a')",
            include=lambda name, at: Source(
                name, "include('b')" if name == "a" else "include('a')"
            ),
        )


def test_statements_tell_what_they_bind():
    program = read("let a = 1, b = g(h)\nfunction f() {}\nif (b) a = 2")
    assert [(each.span.text, list(each.bound)) for each in program.statements] == [
        ("a = 1", ["a"]),
        ("b = g(h)", ["b"]),
        ("if (b) a = 2", ["a"]),
        ("function f() {}", ["f"]),
    ]
    assert program.statements[1].bound["b"].name == "b"
    assert {name: span.column for name, span in program.globals.items()} == {"g": 16, "h": 18}


def test_names_from_earlier_input_can_be_assigned():
    program = read("n += 1", earlier=["n"])
    assert result(program, n=2.0) == 3
    assert list(program.statements[-1].bound) == ["n"]


@pytest.mark.parametrize(
    ("text", "boxes"),
    [
        ("var f = function() { g(() => f()) }", 0),
        ("function f() { return k + g() } function g() { return k } const k = h(); f()", 0),
        ("var f = cache(function() { f() })", 1),
        ("function f() { g() } function g() { f() }", 1),
    ],
)
def test_boxes_are_used_only_where_needed(text, boxes):
    assert count(text, core.NewBox) == boxes


def test_a_call_after_an_early_return_is_a_tail_call():
    function = (
        read("var f = function(n) { if (n) { return 1 } f(n) }").main.body.steps[0].expression
    )
    branch = function.body.steps[-1]
    rest = branch.expression.otherwise
    assert function.body.results == branch.targets
    assert rest.results == rest.steps[-1].targets
    assert rest.steps[-1].expression.callee is function.itself


@pytest.mark.parametrize(
    ("text", "is_independent"),
    [
        ("for (const x of xs) { let y = x; y++; if (y) continue; f(y) }", True),
        ("for (let i = 0; i < xs.length - 1; i++) f(i)", True),
        ("for (let i = 1; i <= n; i += 1) f(i)", True),
        ("let t = 0; for (const x of xs) t += x", False),
        ("for (const x of xs) if (x) break", False),
        ("for (let i = 0; i < f(); i++) g(i)", False),
        ("for (let i = 0; i < globalStore.n; i++) g(i)", False),
        ("for (let i = 0; i < 9; i++) i++", False),
        ("for (let i = 0; i < xs.length; i++) xs.pop()", False),
    ],
)
def test_a_loop_whose_turns_share_nothing_is_marked(text, is_independent):
    assert ("%each" in builtins_in(text)) == is_independent
    assert count(text, core.Loop) == (not is_independent)


@pytest.mark.parametrize(
    ("text", "is_private"),
    [
        ("const a = []; for (const x of xs) a.push(a[a.length - 1] + x); f(a)", True),
        ("for (const x of xs) { const a = [x]; a.push(x); f(a) }", True),
        ("const a = []; for (const x of xs) { a.push(x); f(a) }", False),
        ("const a = []; const f = () => a; a.push(1);;", False),
        ("const a = f(); a.push(1);;", False),
        ("let a = []; a = f(); a.push(1);;", False),
    ],
)
def test_a_push_on_a_private_array_is_a_reassignment(text, is_private):
    assert ("%push" in builtins_in(text)) == is_private


@pytest.mark.parametrize("item", ["-1.5", "[1, 2e3]", "{a: 'x', b: [true, null, -1]}"])
def test_constant_data_is_one_step(item):
    [step] = read("[" + f"{item}, " * 1000 + "]").main.body.steps
    assert len(step.expression.value) == 1000


def test_long_flat_chains_are_not_nesting():
    limit = sys.getrecursionlimit()
    assert result(read("+".join("1" * 5000))) == 5000
    assert read(" else ".join(f"if (x == {i}) {{ f() }}" for i in range(3000))).globals.keys() == {
        "x",
        "f",
    }
    assert len(read("var x = f(x)\n" * 3000).statements) == 3000
    assert sys.getrecursionlimit() == limit
