"""What must hold for every built-in: it loads when named, is documented, and survives misuse."""

import random
import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

from ppl.errors import Error
from ppl.interpreter.builtins import all_names, lookup
from ppl.interpreter.values import is_function

ROOT = Path(__file__).parents[2]
ODD_VALUES = [
    *["0", "-1", "2.5", "NaN", "Infinity", "1e15", "undefined", "null", "true", "''", "'a b'"],
    *["[]", "[3, 1]", "[[1, 2], [3]]", "[[1, 2], [3, 4]]", "{}", "{a: 1}", "[{a: 1}]", "/a/"],
    *["x => x", "Vector([1, 2])", "zeros([0, 2])", "Math", "Gaussian(0, 1)"],
]
RECEIVERS = {
    "array": "[2, 1]",
    "string": "'ab'",
    "number": "(2.5)",
    "object": "({a: 1})",
    "function": "idF",
    "regex": "/a/",
    "tensor": "ones([2, 2])",
    "distribution": "Bernoulli(0.5)",
}


def test_the_manual_is_current():
    tool = runpy.run_path(str(ROOT / "tools" / "functions_page.py"))
    is_current = tool["PAGE"].read_text(encoding="utf-8") == tool["page"]()
    assert is_current, "run `python tools/functions_page.py`"


def words_printed(script):
    command = [sys.executable, "-c", script]
    return set(subprocess.run(command, capture_output=True, text=True, check=True).stdout.split())


def test_the_catalogue_leads_to_every_name():
    unlisted = words_printed("""
import sys, traceback
from ppl.interpreter import builtins
from ppl.library.catalogue import MODULES

class Checked(dict):
    def __setitem__(self, name, value):
        frames = (frame for frame, _ in traceback.walk_stack(sys._getframe()))
        module = next(f for f in frames if f.f_code.co_name == "<module>").f_globals["__name__"]
        group = name[: name.index("#") + 1] if "#" in name else name.partition(".")[0]
        if module in MODULES and not {name, group} & set(MODULES[module].split()):
            print(name) if not isinstance(value, builtins.Namespace) else None
        super().__setitem__(name, value)

builtins._defined = Checked(builtins._defined)
builtins.all_names()
""")
    assert not unlisted


def test_a_small_script_loads_little():
    loaded = words_printed("""
import sys
from ppl import runtime
from ppl.errors import Source
from ppl.interpreter.session import Host, Session, Settings

program = "print(sum(map(x => Math.exp(x), _.range(3).concat([1]))))"
runtime.run(Source("test.ppl", program), Session(Settings(), Host(), {}))
print(*sys.modules)
""")
    assert "ppl.library.lists" in loaded
    assert not loaded & {"numpy", "decimal", "ppl.library.lodash", "ppl.library.tensors"}


def test_odd_arguments_give_a_value_or_an_explanation(evaluate):
    generator, faults = random.Random(0), []
    for name in all_names():
        if not is_function(lookup(name)) or "$" in name or name.startswith("ad."):
            continue
        kind, _, method = name.partition("#")
        for count in (0, 1, 1, 2, 2, 3):
            arguments = ", ".join(generator.choices(ODD_VALUES, k=count))
            call = f"{f'{RECEIVERS[kind]}.{method}' if method else name}({arguments})"
            if "x => x" in arguments and name[0].isupper() and not method:
                continue  # This would run inference.
            try:
                evaluate(call)
            except Error as error:
                if "cannot be done" in error.message or "memory" in error.message:
                    faults.append(f"{call}: {error}")
    assert not faults, "\n".join(faults)


@pytest.mark.parametrize(
    "program",
    [
        "_.range(1e12)",
        "_.range(0, Infinity)",
        "repeat(1e12, flip)",
        "Array(1e12)",
        "Array.from({length: 1e12})",
        "_.set([], 4e9, 0)",
        "zeros([1e6, 1e6])",
        "idMatrix(1e6)",
        "T.dot(ones([1e5, 1]), ones([1, 1e5]))",
        "'a'.repeat(1e12)",
        "_.pad('a', 1e12)",
        "Array(1e5).join('a'.repeat(1e5))",
    ],
)
def test_sizes_are_refused_before_memory_is_taken(evaluate, program):
    with pytest.raises(Error, match="the limit is"):
        evaluate(program)


@pytest.mark.parametrize(
    ("program", "name"),
    [
        ("Draw(200, 200, true)", "Draw"),
        ("physics.run(1, [])", "physics"),
        ("editor.put('x', 1)", "editor"),
        ("webpplEval('1')", "webpplEval"),
        ("require('fs')", "require"),
        ("_top.process.env", "process"),
        ("_.chain([1])", "_.chain"),
    ],
)
def test_what_is_left_out_is_named(evaluate, program, name):
    with pytest.raises(Error, match=f"`{name}` is not supported"):
        evaluate(program)


def test_members_do_not_lead_to_python(evaluate):
    owners = "[[], '', 1, {}, idF, sum, ones([1]), /a/, _top]"
    names = "['__class__', '__globals__', 'constructor', 'compiled', 'builtin', '$items']"
    assert set(evaluate(f"{owners}.flatMap(o => {names}.map(k => _.get(o, k)))")) == {None}


def test_no_private_name_is_defined_twice():
    """The one that happened to load last would win."""
    texts = [
        path.read_text("utf-8")
        for path in (ROOT / "ppl").rglob("*.p[yp]*")
        if path.suffix != ".pyc"
    ]
    names = re.findall(r'(?m)^(?:const |@builtin\(")(\$\w+)', "\n".join(texts))
    assert len(names) == len(set(names)) > 30
