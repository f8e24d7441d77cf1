"""Programs that are also JavaScript. Each expected value is the one that Node gives."""

import pytest

LEXING = [
    (
        "[0x1F, 0b11, 0o17, 010, 09, 1_000, .5, 5., 1e-2, 2E+1]",
        [31, 3, 15, 8, 9, 1000, 0.5, 5, 0.01, 20],
    ),
    ("[[010, 1], [1e-05, 100.05]]", [[8, 1], [1e-5, 100.05]]),
    ("[1-2, +3, - 4, ]", [-1, 3, -4]),
    ("[[1, 2][1]]", [2]),
    ("[[1, 2], [3],][1]", [3]),
    ("[[], [1], 2]", [[], [1], 2]),
    ("[1, , 2].length", 3),
    (r"'a\n\t\'\x41\u0042\u{43}\q' + '\ud83d\ude00'", "a\n\t'ABCq😀"),
    ("'a\\\nb'", "ab"),
    ("`a${1 + 1}b${`c${{d: 3}.d}`}$ \\${x}\n`", "a2bc3$ ${x}\n"),
    ("const a = 8, g = 2; a /2/ g", 2),
    ("/[/]a\\/=/i.test('/A/=')", True),
    ("if (1) {} /a/.test('a')", True),
    ("1 /* / * */ + // 5\n 2", 3),
    ("true?.5:1", 0.5),
    ("const θ = 1, $a_1 = 2; θ + $a_1", 3),
    ("#!/usr/bin/env ppl\n1", 1),
    ("\ufeffvar a = 1\r\na", 1),
    (
        "const o = {if: 1, new: 2, true: 3, null() { return 4 }}; o.if + o.new + o.true + o.null()",
        10,
    ),
    ("var of = 1, let = 2; of + let", 3),
]

SEMICOLONS = [
    ("var a = [5, 6]\nvar b = a\n[1]\nb", 6),
    ("var f = function(x) { return x + 1 }\n(2)\nf", 3),
    ("var f = function() { return\n1 }\nf()", None),
    ("let a = 1, b = 1\na\n++b\n;[a, b]", [1, 2]),
    ("var a = 1\n- 2\na", -1),
    ("var a = 1 /*\n*/ var b = 2\na + b", 3),
    ("let a = 0\nif (a)\na = 1\nelse\na = 2\na", 2),
    ("let a = 1\n{ a = 2 }\na", 2),
    ("var o = {return: 1}\no.return\n+ 1", 2),
    ("let a = 0; if (1) if (0) a = 1; else a = 2; a", 2),
]

EXPRESSIONS = [
    ("[1 + 2 * 3 ** 2 ** 0, 2 ** -1, 7 - 2 - 1, 1 | 2 & 3 == 3, 1 << 2 + 1]", [7, 0.5, 4, 1, 8]),
    ("[0 || 'a', 1 && 0, 0 ?? 1, null ?? 2, void 1, (1, 2)]", ["a", 0, 0, 2, None, 2]),
    (
        "[typeof 1, typeof (() => 1), typeof nowhere, 'a' in {a: 1}]",
        ["number", "function", "undefined", True],
    ),
    (
        "const o = null, p = {f: x => x}; [o?.a.b.c(), o?.[0], p?.f(1), p.g?.(1)]",
        [None, None, 1, None],
    ),
    (
        "const k = 'b', c = 3; ({a: 1, [k]: 2, c, 1.0: 4, 0.5: 5, [1e21]: 6})",
        {"a": 1, "b": 2, "c": 3, "1": 4, "0.5": 5, "1e+21": 6},
    ),
    ("({a: 1, ...{a: 2, b: 3}, b: 4})", {"a": 2, "b": 4}),
    ("[0, ...[1, 2], 3, ...'ab']", [0, 1, 2, 3, "a", "b"]),
    ("[Math.max(1, ...[5, 2]), [1].concat(...[[2], [3]])]", [5, [1, 2, 3]]),
    ("const f = () => [1]; f() === f()", False),
    ("let a = 1; [a++, a, --a, a += 2, a **= 2, a + (a = 0) + a]", [1, 2, 1, 3, 9, 9]),
    ("let a = 0, b = 1; a ||= 5; b &&= 6; a ??= 7; a > 9 && (b = 0); [a, b]", [5, 6]),
    ("let a = '1'; a++; a", 2),
]

PATTERNS = [
    ("const [a, , b = 3, ...c] = [1, 2, undefined, 4, 5]; [a, b, c]", [1, 3, [4, 5]]),
    (
        "const {a, b: [c], d = a + 1, ...e} = {a: 1, b: [2], f: 3}; [a, c, d, e]",
        [1, 2, 2, {"f": 3}],
    ),
    ("let a = 1, b = 2; [a, b] = [b, a]; ({a} = {a: a * 10}); [a, b]", [20, 1]),
    ("((a, b = a + 1, {c = 5} = {}, ...d) => [a, b, c, d])(1)", [1, 2, 5, []]),
    ("(function(a, b = 2) { return [a, b, (() => arguments.length)()] })(1)", [1, 2, 1]),
    ("(x => y => x - y)(3)(1)", 2),
]

FUNCTIONS = [
    ("(function f(n) { return n ? n * f(n - 1) : 1 })(4)", 24),
    (
        "const r = even(7); function even(n) { return !n || odd(n - 1) }\nfunction odd(n) { "
        "return !!n && even(n - 1) } r",
        False,
    ),
    ("function f() { return k } const k = 2; f()", 2),
    ("const g = f; const k = 2; function f() { return k } g()", 2),
    ("function f() {} const a = 1 ? f : 0; a === f", True),
    ("const k = 1; { const f = () => k; const n = [1].map(x => x); const k = 2; f() }", 2),
    ("const o = {f: n => n ? o.f(n - 1) + 1 : 0}; o.f(3)", 3),
    ("let t = 0; for (const x of [1, 3]) t += x; [1, 3].map(x => x / t)", [0.25, 0.75]),
    ("const fs = []; for (let i = 0; i < 3; i++) fs.push(() => i); fs.map(f => f())", [0, 1, 2]),
]

CONTROL = [
    (
        "let t = 0; for (let i = 0; i < 9; i++) { if (i % 2) continue; if (i > 5) break; "
        "t += i } t",
        6,
    ),
    ("let n = 0; do n++; while (n < 0); while (n < 5) n *= 2; n", 8),
    ("let n = 0; do { n++; if (n < 9) continue; n = 50 } while (n < 3); n", 3),
    ("let i; for (i = 0; i < 3; i++); i", 3),
    ("let t = 0; for (let i = 0, j = 5; i < j; i++, j--) t++; t", 3),
    (
        "(() => { for (const a of [1, 2]) for (const b of [3, 4]) if (a + b > 4) "
        "return [a, b]; return 0 })()",
        [1, 4],
    ),
    (
        "const f = x => { let y = 0; if (x) { y = 1; if (x > 1) return -1 } return y }; "
        "[0, 1, 2].map(f)",
        [0, 1, -1],
    ),
    (
        "let t = ''; for (const x of [1, 2, 3, 4]) { if (x > 1) { if (x == 2) continue; "
        "if (x == 4) break } t += x } t",
        "13",
    ),
    (
        "const f = x => { switch (x) { case 1: case 2: return 'a'; default: return 'c'; "
        "case 3: break } return 'b' }; [1, 2, 3, '1'].map(f)",
        ["a", "a", "b", "c"],
    ),
    ("const q = [1], r = q; for (let i = 0; i < q.length; i++) if (i < 2) r.push(i); q", [1, 0, 1]),
    ("const a = [], b = a; a.push(1); b", [1]),
    (
        "const a = [], all = []; for (const x of [1, 2]) { a.push(x); all.push(a) } all",
        [[1, 2], [1, 2]],
    ),
    ("const a = [1]; a.push(2, 3); a.push(...a); a", [1, 2, 3, 1, 2, 3]),
    ("(() => { const a = [7]; return a.push(1) })()", 2),
]

CASES = LEXING + SEMICOLONS + EXPRESSIONS + PATTERNS + FUNCTIONS + CONTROL


@pytest.mark.parametrize(("text", "expected"), CASES)
def test_agrees_with_node(evaluate, text, expected):
    assert evaluate(text) == expected


@pytest.mark.parametrize(
    ("bounds", "expected"),
    [
        ("i = 0; i < 2.5", "012"),
        ("i = 1; i <= 2.5", "12"),
        ("i = 0.5; i <= 1.5", "0.51.5"),
        ("i = 3; i < 1", ""),
    ],
)
def test_counting_loops_that_carry_nothing(printed, bounds, expected):
    assert "".join(printed(f"for (let {bounds}; i++) display(i)")) == expected
