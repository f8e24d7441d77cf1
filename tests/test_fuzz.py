"""Damaged programs, networks and tables give an answer or an error with its place.

`PPL_TEST_ROUNDS=100` damages a hundred times as many, as docs/correctness.md describes.
"""

import os
import random
import re
from pathlib import Path

import pytest

from ppl import limits, runtime
from ppl.errors import Error, Source
from ppl.inference.network import Question
from ppl.interpreter.session import Host, Session, Settings

ROUNDS = int(os.environ.get("PPL_TEST_ROUNDS", "1"))
GALLERY = Path(__file__).parent.parent / "programs"
METHODS = ["importance", "mcmc", "smc", "mh", "auto"]

TOKEN = re.compile(r"[A-Za-z_]\w*|\d+\.?\d*|\s+|=>|===?|.", re.S)
ODD_VALUES = """0 -1 0.5 1e308 1e-320 NaN Infinity null undefined true 'a' [] {} [[]] [1,2]
flip flip() normal(0,1) poisson(1) Normal(0,1) Vector([1]) (x=>x) globalStore"""
ODD_MARKS = [*"()[]{},;:|~=.+-*/<!?'\"`\\\n\0\x1b∞\ufeff", "/*", "${", "...", ":=", "9" * 400]

NETWORK = """\
network n { property "a" ; }
variable a { type discrete [ 2 ] { yes, no }; }
variable b { type discrete [ 3 ] { x, y, z }; }
variable c { type discrete [ 2 ] { 0, 1 }; }
probability ( a ) { table 0.6, 0.4; }
probability ( b | a ) { table 0.1, 0.2, 0.3, 0.3, 0.6, 0.5; }
probability ( c | a, b ) { (yes, x) 0.0, 1.0; (no, z) 0.5 0.5; default 0.9, 0.1; }
"""
TABLE = 'A title\nname;x;y\n"a; b";1,5;true\nc;1.200,25;FALSE\nd;NA;\nTotal;3;\n'


def damaged(text, seed):
    """With a few tokens lost, repeated or replaced, most often by others of their kind."""
    generator, tokens = random.Random(seed), TOKEN.findall(text)
    for _ in range(generator.randint(1, 3)):
        place = generator.choice([k for k, token in enumerate(tokens) if token.strip()])
        token = tokens[place]
        alike = [each for each in tokens if each[:1].isalpha() == token[0].isalpha()]
        kinds = [
            ODD_VALUES.split() if token[0].isalnum() else alike,
            alike,
            ODD_MARKS,
            ["", token * 2],
        ]
        tokens[place] = generator.choice(generator.choices(kinds, [6, 2, 1, 1])[0])
    return "".join(tokens)


def survives(text, task):
    """Whether there was an answer. Any error must be one that was meant."""
    try:
        task()
    except Error as error:
        assert "cannot be done" not in error.message, f"{error}\n{text}"
        return False
    except Exception as failure:
        raise AssertionError(text) from failure
    return True


@pytest.fixture(autouse=True)
def small_limits(monkeypatch):
    for name in ("DEPTH", "ITERATIONS", "ARRAY", "EXECUTIONS", "ATTEMPTS"):
        monkeypatch.setattr(getattr(limits, name), "value", 3000)


def test_programs():
    texts = [re.sub(r"//.*", "", path.read_text()) for path in sorted(GALLERY.rglob("*.ppl"))]
    texts = [text for text in texts if not re.search(r"\bdata\b|Optimize|Infer", text)]
    answers = 0
    for seed in range(150 * ROUNDS):
        text = damaged(texts[seed % len(texts)], seed)
        settings = Settings(
            method=METHODS[seed % 5], samples=5, engine=("auto", "interpreter")[seed % 2]
        )
        source, session = Source("test.ppl", text), Session(settings, Host(), {})
        answers += survives(text, lambda run=(source, session): runtime.run(*run))
    assert 0 < answers < 150 * ROUNDS


def test_networks():
    def infer(text):
        question = Question(Source("test.bif", text), {}, ())
        runtime.guarded(lambda: question.infer(Session(Settings(), Host(), {})))

    texts = [damaged(NETWORK, seed) for seed in range(500 * ROUNDS)]
    assert 0 < sum(survives(text, lambda text=text: infer(text)) for text in texts) < len(texts)


def test_tables(evaluate, tmp_path):
    def read(text):
        (tmp_path / "t.csv").write_text(text, encoding="utf-8")
        evaluate("readCSV('t.csv')", folder=str(tmp_path))

    texts = [damaged(TABLE, seed) for seed in range(150 * ROUNDS)]
    assert 0 < sum(survives(text, lambda text=text: read(text)) for text in texts) < len(texts)
