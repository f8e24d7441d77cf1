"""The graph agrees with the interpreter on generated discrete programs, errors included."""

import math
import random

import pytest

from ppl import runtime
from ppl.errors import Error, Source
from ppl.inference.exact import enumeration, graph
from ppl.interpreter.identity import outcome_key
from ppl.interpreter.session import Host, Session, Settings
from ppl.interpreter.translate import maker_of
from ppl.numeric.node import Unstageable
from ppl.posterior.answers import Factored, Outcomes
from ppl.posterior.leaves import leaf_columns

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
    ],
    "B": [
        *("!flip()", "!flip(0.2)", "!flip(<B> ? 0.9 : 0)", "!coin(<S>)", "!coin(<N>)"),
        *("!sample(listen(<B>))", "(<N> < <N>)", "(<N> == <N>)", "(<S> === <S>)", "(!<B>)"),
        *("(<B> && <B>)", "(<B> || <B>)", "any((x) => x > 1, <L>)", "all((x) => x < 3, <L>)"),
        *("_.includes(<L>, <N>)", "(<O>.s != 'b')"),
    ],
    "S": [
        *("!uniformDraw(['a', 'b', 'c'])", "!categorical([0.3, 0.7], ['c', 'a'])"),
        *("(<B> ? <S> : <S>)", "'abc'[Math.abs(<N>) % 3]", "<O>.s"),
    ],
    "L": [
        *("[<N>, <N>]", "[<N>, <N>, <N>]", "map((x) => x + <n>, <L>)", "(<B> ? <L> : <L>)"),
        *("<L>.concat([<N>])", "filter((x) => x != <n>, <L>)", "sort(<L>)"),
        "!map((b) => b ? 2 : 1, grow(2))",
    ],
    "O": ["({n: <N>, s: <S>})", "(<B> ? <O> : <O>)", "[<O>, <O>][<B> ? 0 : 1]"],
    "E": [
        *("condition(<B> || <B>);", "factor(<N> / 3);", "factor(<B> ? 0 : -1.5);"),
        *("observe(Bernoulli(<B> ? 0.8 : 0.1), <B>);", "observe(Gaussian(<N>, 2), 0.5);"),
        *("observe(Gaussian(<N>, 3), [0.5, 1, 2]);", "observe(guess(<N>), 1);"),
        *("if (<B>) { <E> }", "if (<B>) { <E> } else { <E> }", "globalStore.total += <N>;"),
        *("for (const y of <L>) { factor(y * 0.1); }", "factor(guess(<N>).score(<B> ? 0 : 2));"),
        "mapData({data: _.range(20)}, (y) => observe(Gaussian(<n>, 9), y));",
    ],
    "X": [
        *("if (<B> && <B>) { error('wrong'); }", "flip(<N> / 3);", "[{}, {}][<N>].field;"),
        *("factor(Math.log(<N> + 1));", "observe(Gaussian(0, <N> + 1), 1);"),
    ],
}
CONSTANTS = {
    "N": ["0", "1", "2"],
    "B": ["true", "false"],
    "S": ["'a'", "'b'"],
    "L": ["[1, 2]", "[]"],
    "O": ["({n: 1, s: 'c'})"],
    "E": ["factor(-0.5);"],
}


class Writer:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.names = {kind: [] for kind in FORMS}
        self.choices = 6

    def program(self):
        lines = []
        for number in range(self.random.randint(3, 8)):
            kind = self.random.choices("NBSLOEX", [4, 4, 2, 2, 1, 5, 1])[0]
            text = self.write(kind, 2)
            if kind not in "EX":
                text = f"const v{number} = {text};"
                self.names[kind].append(f"v{number}")
            lines.append(text)
        names = [name for each in self.names.values() for name in each]
        some = ", ".join(self.random.sample(names, self.random.randint(0, len(names))))
        result = self.random.choice([f"{{{some}}}", f"[{some}]", self.write("N", 1)])
        return OPENING + "\n".join([*lines, f"return {result};"])

    def write(self, kind, depth):
        """A lower-case kind is one that makes no choice."""
        pick, names = self.random.choice, self.names[kind.upper()]
        if kind.islower() or depth < 0 or (names and depth < 2 and self.random.random() < 0.6):
            return pick(names or CONSTANTS[kind.upper()])
        drawn = [form for form in FORMS[kind] if form[0] == "!"]
        plain = [form for form in FORMS[kind] if form[0] != "!"]
        is_drawn = drawn and self.choices and (depth == 0 or self.random.random() < 0.4)
        self.choices -= bool(is_drawn)
        text = pick(drawn)[1:] if is_drawn else pick(plain)
        for hole in "NBSLOEn":
            while f"<{hole}>" in text:
                text = text.replace(f"<{hole}>", self.write(hole, depth - 1), 1)
        return text


def solve(text, engine):
    """The posterior or the error; None if the engine is the graph and the program has none."""

    def task():
        session = Session(Settings(method="enumerate", engine=engine), Host(), {})
        model = maker_of(runtime.load(Source("test.ppl", text), session).main, session)()
        problem = runtime.problem_of(model, runtime.root_execution(session))
        if engine == "interpreter":
            return enumeration.run(problem)
        return graph.run(problem, staged) if (staged := problem.graph()) else None

    try:
        return runtime.guarded(task)
    except Unstageable:
        return None
    except Error as error:
        return error


def probabilities(outcomes):
    return {outcome_key(value): math.exp(score) for value, score in outcomes.pairs}


def agrees(text):
    """Whether it was staged; if so the answers must be the same."""
    found = solve(text, "auto")
    if found is None:
        return False
    expected = solve(text, "interpreter")
    if isinstance(expected, Error) or isinstance(found, Error):
        # Where several errors can be reached, each engine may meet a different one first.
        assert isinstance(expected, Error), found
        assert isinstance(found, Error), expected
        assert ("is impossible" in found.message) == ("is impossible" in expected.message)
        return True
    assert found.log_evidence == pytest.approx(expected.log_evidence, abs=1e-9)
    listed, answer = expected.answer, found.answer
    assert probabilities(answer.listed()) == pytest.approx(probabilities(listed), abs=1e-9)
    if isinstance(answer, Factored):
        columns = leaf_columns(listed.values)
        assert answer.marginals.keys() == columns.keys()
        for name, column in columns.items():
            marginal = probabilities(Outcomes.tally(column, map(math.exp, listed.log_probs)))
            assert probabilities(answer.marginals[name]) == pytest.approx(marginal, abs=1e-9)
    return True


@pytest.mark.parametrize("few", [256, 0], ids=["listed", "factored"])
def test_the_graph_agrees_with_the_interpreter(few, monkeypatch):
    monkeypatch.setattr("ppl.inference.exact.answer._FEW", few)
    staged = 0
    for seed in range(few, few + 100):
        text = Writer(seed).program()
        try:
            staged += agrees(text)
        except AssertionError as failure:
            raise AssertionError(f"seed {seed}:\n{text}") from failure
    assert staged >= 85
