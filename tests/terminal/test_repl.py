"""The prompt, fed from a pipe, and its editor."""

import re
from pathlib import Path

from prompt_toolkit.application import create_app_session
from prompt_toolkit.input import create_pipe_input
from prompt_toolkit.output import DummyOutput

from ppl.terminal.prompt import typed


def chances(out):
    return [float(p) for p in re.findall(r"^true +(\S+)", out, re.MULTILINE)]


def test_definitions_last_and_errors_do_not_end_the_session(command):
    lines = "let n = 1\nconst f = (x) => {\n  return x + n\n}\noops\nn += 1\nf(10)\n"
    status, out, err = command("", lines)
    assert (status, out) == (1, "2\n12\n") and "`oops` is not defined" in err


def test_an_entry_keeps_the_built_ins_that_it_was_written_with(command):
    lines = """const heads = () => sum(repeat(11, () => flip(1)))
        const flip = () => 0
        expectation(Infer({strategy: 'breadthFirst'}, () => heads() + flip()))\n"""
    assert command("repl", lines).out == "11\n"


def test_each_entry_draws_anew_and_mem_remembers(command):
    lines = "const m = mem(() => uniform(0, 1))\nm()\nm()\nuniform(0, 1)\nuniform(0, 1)\n"
    first, again, *others = command("repl", lines).out.split()
    assert first == again and len({first, *others}) == 3


def test_a_model_is_built_a_line_at_a_time(command):
    lines = """\
a ~ Bernoulli(0.25)
a
let b = flip()
const see = (x) => condition(x)
see(a || b)
a
a ~ Bernoulli(0.5)
a
:undo
a
:undo
a
"""
    status, out, _ = command("", lines)
    assert (status, chances(out)) == (0, [0.25, 0.4, 0.6667, 0.4, 0.25])


def test_evidence_makes_a_model_of_earlier_choices(command):
    assert chances(command("", "let a = flip(0.25), b = flip()\ncondition(a || b)\na").out) == [0.4]


def test_a_wrong_line_is_not_kept(command):
    _, out, err = command("", "a ~ Bernoulli(0.25)\nb ~ Normal(a ? 0 : 1, -1)\nc ~ d\na\n")
    assert chances(out) == [0.25] and "`sigma`" in err and "`d` is not defined" in err


def test_a_saved_session_gives_the_same_draws(command):
    options = "--seed 3 --method importance --samples 1000"
    lines = "let s = 1\nx ~ Normal(0, s)\nobserve(2 == Normal(x, 1))\nlet s = 2\nx\n:save a.ppl\n"
    out = command(options, lines).out
    assert "log Z" in out and Path("a.ppl").exists()
    assert command(f"run a.ppl {options}").out == out
    assert command(options, ":load a.ppl\nx\n").out == 2 * out


def test_commands(command):
    lines = ":help gaussian\n:method MH\n:method\nx ~ Normal(0, 1)\n:explain\n:reset\nx\n:quit\n1"
    _, out, err = command("", lines)
    assert out.startswith("gaussian(mu, sigma)\n") and "\nmh\n" in out and "method:" in out
    assert "`x` is not defined" in err and not out.endswith("1\n")


def test_the_editor_waits_for_a_whole_entry(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    with create_pipe_input() as keys, create_app_session(keys, DummyOutput()):
        keys.send_text("f(1,\r2)\rabandoned\x03:undo\r\x04")
        assert list(typed(set, [])) == ["f(1,\n2)", ":undo"]
