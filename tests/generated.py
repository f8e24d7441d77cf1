"""Random programs, and how to run one.

`PPL_TEST_ROUNDS=100` makes a hundred times as many, as docs/correctness.md describes.
"""

import os
import random
from contextlib import contextmanager

from ppl import runtime
from ppl.errors import Error, Source
from ppl.inference.exact.factors import TooWide
from ppl.interpreter.hoist import hoist
from ppl.interpreter.session import Host, Session, Settings
from ppl.numeric.node import Unstageable

ROUNDS = int(os.environ.get("PPL_TEST_ROUNDS", "1"))

OPENING = """\
const table = {a: 1, b: 2, c: 0};
const coin = mem((key) => flip(0.3));
const die = mem((key) => randomInteger(2));
const count = (n) => n <= 0 ? 0 : flip(0.6) ? 1 + count(n - 1) : 0;
const grow = (n) => n <= 0 || flip(0.4) ? [] : [flip(0.7)].concat(grow(n - 1));
const guess = (n) => Infer({method: 'enumerate'}, () => {
  const x = randomInteger(4); factor(-Math.abs(x - n)); return x; });
const listen = (b) => Infer({method: 'enumerate'}, () => {
  const x = flip(0.3); condition(x || flip(b ? 0.5 : 0.2)); return x; });
const first = mem((key) => globalStore.total);
const peek = (key) => Infer({method: 'enumerate'}, () => coin(key));
const adder = (n) => (x) => x + n;
const walk = (n) => { let t = 0; while (t < 2 && flip(0.7)) { t++; } return t * n; };
const tally = (xs, n) => { let t = n, kept = [];
  for (const x of xs) { if (x > n) { t += x; kept.push(x); continue; } t = t - 1; }
  return kept.concat([t]); };
const ys = mapN((i) => Math.sin(i * i), 33), groups = mapN((i) => i % 3, 33);
globalStore.total = 0;
"""

# A form is text with holes, each a kind of expression. Those that start with ! make choices.
FORMS = {
    "N": [
        *("!randomInteger(3)", "!discrete([1, 2, 3])", "!uniformDraw([-1, 2])", "!count(2)"),
        *("!discrete([[1, 0], [2, 3]][<B> ? 0 : 1])", "!die(<S>)", "!sample(guess(<N>))"),
        *("!binomial(<B> ? 0.2 : 0.7, 2)", "!randomInteger(1 + (<B> ? 1 : 0))"),
        *("(<N> + <N>)", "(<N> * <N>)", "(<N> - <N>)", "Math.max(<N>, <N>)", "(<B> ? <N> : <N>)"),
        *("table[<S>]", "sum(<L>)", "<L>.length", "[4, 5, 6][Math.abs(<N>) % 3]"),
        *("globalStore.total", "filter((x) => x > <n>, <L>).length", "<O>.n"),
        *("reduce((x, acc) => x + 2 * acc, 0, <L>)", "[<N>, <N>][<B> ? 1 : 0]"),
        *("first(<S>)", "(<B> ? adder(<N>) : Math.abs)(<N>)", "!walk(<N>)"),
        *("<L>.indexOf(<N>)", "_.sumBy(<L>, (x) => x + <n>)", "(<S> + <L>.join(<S>)).length"),
    ],
    "B": [
        *("!flip()", "!flip(0.2)", "!flip(<B> ? 0.9 : 0)", "!coin(<S>)", "!coin(<N>)"),
        *("!sample(listen(<B>))", "(<N> < <N>)", "(<N> == <N>)", "(<S> === <S>)", "(!<B>)"),
        *("(<B> && <B>)", "(<B> || <B>)", "any((x) => x > 1, <L>)", "all((x) => x < 3, <L>)"),
        *("_.includes(<L>, <N>)", "(<O>.s != 'b')", "!sample(peek(<S>))"),
        *("(<L>.join('') == '12')", "(<S> + <N> + <S> != 'a1b')", "<L>.includes(<N>)"),
        "(JSON.stringify(<L>) === '[1,2]')",
    ],
    "S": [
        *("!uniformDraw(['a', 'b', 'c'])", "!categorical([0.3, 0.7], ['c', 'a'])"),
        *("(<B> ? <S> : <S>)", "'abc'[Math.abs(<N>) % 3]", "<O>.s"),
    ],
    "L": [
        *("[<N>, <N>]", "[<N>, <N>, <N>]", "map((x) => x + <n>, <L>)", "(<B> ? <L> : <L>)"),
        *("<L>.concat([<N>])", "filter((x) => x != <n>, <L>)", "sort(<L>)"),
        "!map((b) => b ? 2 : 1, grow(2))",
        *("!repeat(randomInteger(3), () => flip() ? <n> : 2)", "<L>.map((x, i) => x * i)"),
        *("_.range(Math.abs(<N>) % 4)", "<L>.filter((x, i) => x > i)", "<L>.map(Number)"),
        "tally(<L>, <N>)",
    ],
    "O": ["({n: <N>, s: <S>})", "(<B> ? <O> : <O>)", "[<O>, <O>][<B> ? 0 : 1]"],
    "E": [
        *("condition(<B> || <B>);", "factor(<N> / 3);", "factor(<B> ? 0 : -1.5);"),
        *("observe(Bernoulli(<B> ? 0.8 : 0.1), <B>);", "observe(Gaussian(<N>, 2), 0.5);"),
        *("observe(Gaussian(<N>, 3), [0.5, 1, 2]);", "observe(guess(<N>), 1);"),
        *("if (<B>) { <E> }", "if (<B>) { <E> } else { <E> }", "globalStore.total += <N>;"),
        *("for (const y of <L>) { factor(y * 0.1); }", "factor(guess(<N>).score(<B> ? 0 : 2));"),
        "mapData({data: _.range(20)}, (y) => observe(Gaussian(<n>, 9), y));",
        "ys.forEach((y, i) => observe(Bernoulli(<n> > 0 ? 0.9 : 0.8), i == 7 ? null : y > -0.9));",
        "ys.forEach((y) => { if (y > <n>) { factor(coin(y > 0.5) ? -0.1 : 0); } });",
    ],
    "X": [
        *("if (<B> && <B>) { error('wrong'); }", "flip(<N> / 3);", "[{}, {}][<N>].field;"),
        *("factor(Math.log(<N> + 1));", "observe(Gaussian(0, <N> + 1), 1);"),
    ],
}
# These join them in a program whose first choices are the real numbers a, b and s > 0.
REAL_FORMS = {
    "R": [
        *("(<R> + <R>)", "(<R> * <R> / 3)", "(<N> - <R>)", "(<B> ? <R> : <R>)", "Math.tanh(<R>)"),
        *("Math.log(1 + Math.exp(<R>))", "Math.max(<R>, <R>)", "Math.abs(<R>)", "(<R> / (1 + s))"),
        *("(a > 0 ? Math.sqrt(a) : <R>)", "[<R>, <R>, 1][Math.abs(<N>) % 3]", "adder(<R>)(<R>)"),
        *("expectation(soft(<R>))", "listMean(map((y) => y * <r>, ys))", "Math.pow(s, 0.5)"),
        *("!uniformDraw([<R>, <R>])", "sort([<R>, <R>, 0])[1]"),
        *("weighed(<R>, <N>)", "(sum(scaled(<R>)) / 9)"),
    ],
    "B": ["(<R> > <R> + 0.1)", "!flip(0.05 + 0.9 * Math.sigmoid(<R>))", "!biased(<S>)"],
    "N": ["!sample(soft(<R>))", "!discrete([s, 1, 2])"],
    "E": [
        *("observe(Gaussian(<R>, 1 + s), <N>);", "observe(StudentT(3, <R>, 1 + s), 0.5);"),
        *("observe(Poisson(s + Math.abs(<R>)), 1);", "observe(BernoulliLogit(<R>), <B>);"),
        *("observe(soft(<R>), 1);", "observe(Gaussian(<r> * ys + <r>, 9), ys);"),
        "map2((y, k) => observe(Laplace([<r>, <r>, 0][k] * y, 20), y), ys, groups);",
        "ys.forEach((y, i) => factor(soft(y * <r>).score(groups[i]) / 20));",
        "for (const y of ys) { if (y > <r>) { factor(-0.02 * s); } }",
    ],
}
REAL_OPENING = """\
observe(Gaussian(a - b, 2 + s), 1);
const level = mem((key) => normal(b, 1));
const biased = mem((key) => flip(1 / (1.5 + s)));
const weighed = (w, n) => { let t = w;
  for (let i = 0; i < ys.length; i++) { if (groups[i] > n) t += ys[i] * w / 9; else t -= 0.01; }
  return t; };
const scaled = (w) => { const out = []; for (const y of ys) out.push(y * w); return out; };
const soft = (w) => Infer({method: 'enumerate'}, () => {
  const x = randomInteger(3); factor(x * Math.tanh(w)); return x; });
"""
PRIORS = "const a = normal(0, 1), b = normal(0, 1), s = logNormal(0, 1);\n"
# And these choices, where no exact answer is needed.
DRAWN_REALS = [
    *("!normal(<R>, 1 + s)", "!uniform(a - s, a + 1)", "!gamma(2, 1 / (1 + s))"),
    *("!beta(1 + s, 2)", "!poisson(1 / (1 + s))", "!level(<S>)"),
]
CONSTANTS = {
    "R": ["a", "b", "Math.log(s)", "0.5"],
    "N": ["0", "1", "2"],
    "B": ["true", "false"],
    "S": ["'a'", "'b'"],
    "L": ["[1, 2]", "[]"],
    "O": ["({n: 1, s: 'c'})"],
    "E": ["factor(-0.5);"],
}


class Writer:
    def __init__(self, seed, reals=False, drawn_reals=False, errors=True):
        self.random = random.Random(seed)
        self.forms = {kind: FORMS.get(kind, []) for kind in "NBSLOEXR"}
        for kind, forms in REAL_FORMS.items() if reals else ():
            self.forms[kind] = self.forms[kind] + forms * 3
        self.forms["R"] = self.forms["R"] + DRAWN_REALS * drawn_reals
        self.weights = [4, 4, 2, 2, 1, 5 + 4 * reals, errors, 6 * reals]
        self.opening = OPENING + REAL_OPENING * reals
        self.names = {kind: [] for kind in self.forms}
        self.choices = 5

    def program(self, is_numeric=False):
        lines = []
        for number in range(self.random.randint(3, 8)):
            kind = self.random.choices(list(self.forms), self.weights)[0]
            text = self.write(kind, 2)
            if kind not in "EX":
                text = f"const v{number} = {text};"
                self.names[kind].append(f"v{number}")
            lines.append(text)
        names = [name for each in self.names.values() for name in each]
        some = ", ".join(self.random.sample(names, self.random.randint(0, len(names))))
        result = self.random.choice([f"{{{some}}}", f"[{some}]", self.write("N", 1)])
        if is_numeric:
            terms = [f"Math.tanh({name} / 2)" for kind in "NBR" for name in self.names[kind]]
            result = " + ".join(["flip() / 9", *terms])
        return self.opening + "\n".join([*lines, f"return {result};"])

    def write(self, kind, depth):
        """A lower-case kind is one that makes no choice."""
        pick, names = self.random.choice, self.names[kind.upper()]
        if kind.islower() or depth < 0 or (names and depth < 2 and self.random.random() < 0.6):
            return pick(
                names + CONSTANTS["R"] if kind in "Rr" else names or CONSTANTS[kind.upper()]
            )
        drawn = [form for form in self.forms[kind] if form[0] == "!"]
        plain = [form for form in self.forms[kind] if form[0] != "!"]
        is_drawn = drawn and self.choices and (depth == 0 or self.random.random() < 0.4)
        self.choices -= bool(is_drawn)
        text = pick(drawn)[1:] if is_drawn else pick(plain)
        for hole in "NBSLOERnr":
            while f"<{hole}>" in text:
                text = text.replace(f"<{hole}>", self.write(hole, depth - 1), 1)
        return text


def seeds(count, first=0):
    return range(first * ROUNDS, (first + count) * ROUNDS)


@contextmanager
def showing(seed, text):
    try:
        yield
    except Exception as failure:
        raise AssertionError(f"seed {seed}:\n{text}") from failure


def on_problem(text, task, **settings):
    """What the task gives for the program, or the program's error; None if it has no graph."""

    def attempt():
        session = Session(Settings(**settings), Host(), {})
        root = runtime.root_execution(session)
        model, _ = hoist(runtime.load(Source("test.ppl", text), session).main, root)
        return task(runtime.problem_of(model, root))

    try:
        return runtime.guarded(attempt)
    except (TooWide, Unstageable):
        return None
    except Error as error:
        if "cannot be done" in error.message:
            raise  # No generated program has a fault that Python should be left to find.
        return error
