"""The command line: its formats, files, errors and exit statuses."""

import csv
import json
import math
import os
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

import ppl

COINS = "let a = flip(0.25), b = flip(); condition(a || b); return {a, word: b ? 'yes' : 'no'}"
GAUSSIANS = "return {mu: gaussian(3, 1), xs: repeat(6, () => gaussian(0, 1)), c: flip()}"
NARROW = "let x = gaussian(0, 1); observe(Gaussian(x, 0.01), 3); return x"
HOSTILE = r"'[bold]<script>$\\x$\u001b[2J'"
PPL = [sys.executable, "-m", "ppl"]


def test_an_exact_answer_as_json(command):
    status, out, err = command("run - --format json --seed 7", "print('hi');" + COINS)
    document = json.loads(out)
    assert (status, err) == (0, "hi\n")
    assert (document["exact"], document["seed"], document["warnings"]) == (True, 7, [])
    assert document["log_evidence"] == pytest.approx(math.log(5 / 8))
    a, word = document["marginals"]["a"], document["marginals"]["word"]
    assert (a["mean"], a["sd"], a["ess"]) == pytest.approx((0.4, math.sqrt(0.24), None))
    assert word["support"][0] == {"value": "yes", "prob": pytest.approx(0.8)}
    assert document["joint"][0] == {
        "value": {"a": False, "word": "yes"},
        "prob": pytest.approx(0.6),
    }


def test_a_script_shows_its_last_value(command):
    assert command("run -", "print(1); [2, 'a']").out == "1\n[ 2, 'a' ]\n"
    out = command("run - --format json", "[1 / 0, 0 / 0, 2, undefined]").out
    assert out == '{"value": ["Infinity", "NaN", 2, null]}\n'


def test_csv(command):
    rows = list(csv.DictReader(command("run - --format csv", COINS).out.splitlines()))
    assert [(row["name"], row["value"], float(row["prob"])) for row in rows[:2]] == [
        ("a", "false", pytest.approx(0.6)),
        ("a", "true", pytest.approx(0.4)),
    ]


def test_data_constants_and_required_files(command):
    Path("t.csv").write_text("x\n1\n2\n")
    Path("more.ppl").write_text("const twice = (x) => 2 * x")
    options = "--data t.csv --set n=.5 --set s=hi --require more.ppl --require webppl-json"
    assert command(f"run - {options}", "let n = 1, s; s + twice(sum(data.x) * n)").out == "hi3\n"


def test_tables_fit_and_stay_short(command):
    long = "a_name_that_goes_on_" * 4
    program = f"return {{{long}: gaussian(-1e5, 1e-3), xs: repeat(1000, () => gaussian(0, 1))}}"
    lines = command("run - --method forward --samples 500", program).out.splitlines()
    assert max(map(len, lines)) <= 80 and len(lines) < 30
    assert "990 more marginals" in lines[-1] and any("-100000.00" in line for line in lines)


def test_text_stays_text(command):
    program = f"print({HOSTILE}); return {{[{HOSTILE}]: uniformDraw([{HOSTILE}, '=1+1'])}}"
    out = command("run - --out draws.csv", program).out
    assert "\x1b" not in out and out.count("[bold]") >= 3
    assert {row[2] for row in csv.reader(Path("draws.csv").read_text().splitlines())} >= {"'=1+1"}
    assert "\x1b" not in command("run -", f"error({HOSTILE})").err


def test_an_error_shows_its_place_and_the_calls(command):
    status, _, err = command("run model.ppl", "const f = (s) =>\n\t1 + gaussian(0, s);\nf(-1) + 1")
    assert status == 1
    assert err.splitlines()[:4] == [
        "model.ppl:2:18: error: `sigma` of Gaussian must be positive",
        "  2 |     1 + gaussian(0, s);",
        "    |                     ^ this is -1",
        "  called from model.ppl:3:1: f(-1)",
    ]


@pytest.mark.parametrize(
    "options",
    [
        "--method nutz",
        "--samples 0",
        "--seed x",
        "--timeout -1",
        "--set n",
        "--given a=b",
        "--out draws.txt",
        "--out nowhere/draws.csv",
        "--plot nowhere/a.png",
    ],
)
def test_a_wrong_command_runs_nothing(command, options):
    status, out, err = command(f"run model.ppl {options}", "print('ran')")
    assert (status, out) == (2, "") and "error" in err


def test_an_unreliable_model_is_marked_and_a_script_only_warns(command):
    status, out, err = command("run - --method importance --samples 1000", NARROW)
    assert status == 3 and "UNRELIABLE" in out and "warning" in err
    script = "Infer({method: 'importance', samples: 1000}, () => {" + NARROW + "})"
    status, _, err = command("run -", script)
    assert status == 0 and "warning" in err


def test_check_finds_names_without_running(command):
    status, out, err = command("check model.ppl", "print(data.x); if (false) gausian(0, 1)")
    assert (status, out) == (1, "") and "did you mean `gaussian`" in err
    assert command("check model.ppl", COINS) == (0, "", "")


def test_saved_draws_are_those_summarised(command):
    arviz = pytest.importorskip("arviz")
    options = "run - --format json --method mh --samples 2000 --seed 1 --jobs 1"
    mu = json.loads(command(f"{options} --out a.csv", GAUSSIANS).out)["marginals"]["mu"]
    rows = list(csv.DictReader(Path("a.csv").read_text().splitlines()))
    assert list(rows[0])[:4] == ["chain", "draw", "mu", "xs[0]"] and rows[-1]["chain"] == "3"
    assert sum(float(row["mu"]) for row in rows) / 2000 == pytest.approx(mu["mean"])
    command(f"{options} --out a.nc", GAUSSIANS)
    saved = arviz.from_netcdf("a.nc").posterior
    assert saved["xs"].shape == (4, 500, 6)
    assert float(arviz.ess(saved)["mu"]) == pytest.approx(mu["ess"], rel=1e-3)
    assert sorted(os.listdir()) == ["a.csv", "a.nc", "model.ppl"]


def test_pictures_and_the_report(command):
    pytest.importorskip("matplotlib")
    program = f"print({HOSTILE}); viz.line([1, 2], [3, 4], {{xLabel: {HOSTILE}}}); {GAUSSIANS}"
    for name, opening in {"a.pdf": b"%PDF", "a.html": b"<!doctype"}.items():
        assert command(f"run - --method forward --samples 500 --plot {name}", program).status == 0
        assert Path(name).read_bytes().startswith(opening)
    page = Path("a.html").read_text()
    assert "<script>" not in page and "&lt;script&gt;" in page
    assert page.count('src="data:image/png') == page.count("src=") == 2


def test_a_missing_extra_gives_its_command(command, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    status, _, err = command("run - --plot a.png", COINS)
    assert status == 1 and 'pip install ".[plot]"' in err


@contextmanager
def started(program, *options):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([*PPL, "run", "-", *options], text=True, **pipes) as process:
        process.stdin.write(program)
        process.stdin.close()
        try:
            yield process
        finally:
            process.kill()


SLOW = "console.error('started'); const f = (n) => n < 2 ? n : f(n - 1) + f(n - 2); f(60)"


def test_ctrl_c_and_the_timeout_stop_any_program():
    with started(SLOW) as interrupted, started(SLOW, "--timeout", "0.1") as timed:
        assert interrupted.stderr.readline() == "started\n"
        interrupted.send_signal(signal.SIGINT)
        assert (interrupted.wait(60), interrupted.stderr.read()) == (130, "interrupted\n")
        assert timed.wait(60) == 1 and "stopped after 0.1 s" in timed.stderr.read()


def test_a_closed_pipe_ends_quietly():
    with started("for (let i = 0; i < 1e7; i++) print(i)") as process:
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == ("", 141)


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="this system has no full device")
@pytest.mark.parametrize(
    ("redirection", "status", "said"),
    [(">/dev/full", 1, "ppl: error: No space left on device\n"), (">&-", 0, "")],
)
def test_output_that_cannot_be_written_ends_cleanly(redirection, status, said):
    arguments = ["sh", "-c", f'exec "$@" {redirection}', "sh", *PPL, "run", "-"]
    done = subprocess.run(arguments, input="print(1)", capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (status, said)


def test_a_seed_gives_the_same_bytes_whatever_the_hash_seed_jobs_or_cache(tmp_path):
    program = """const coin = mem((key) => flip()), n = () => flip() ? 0 : 1 + n();
                 factor(-n()); return {x: uniformDraw(['a', 'b', {k: coin('c')}]), y: coin('d')}"""

    def output(number):
        settings = {"PYTHONHASHSEED": number, "XDG_CACHE_HOME": str(tmp_path)}
        options = ["--seed", "1", "--jobs", number, "--method", "mh", "--format", "json"]
        return subprocess.check_output(
            [*PPL, "run", "-", *options], input=program, text=True, env=os.environ | settings
        )

    first = output("1")
    for entry in (tmp_path / "ppl").iterdir():
        entry.write_bytes(entry.read_bytes()[:-50] + bytes(50))
    assert output("2") == first


def test_a_small_script_loads_nothing_heavy():
    arguments = [sys.executable, "-X", "importtime", *PPL[1:], "run", "-"]
    for _ in range(2):  # The first run may have to build the parser's tables.
        done = subprocess.run(
            arguments, input="print(expectation(Infer(flip)))", capture_output=True, text=True
        )
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert done.stdout == "0.5\n" and not loaded & {"rich", "json", "numpy", "inspect"}


def test_python_gives_the_same_draws(command):
    command("run model.ppl --method forward --samples 500 --seed 5 --out a.csv", GAUSSIANS)
    saved = [float(row["mu"]) for row in csv.DictReader(Path("a.csv").read_text().splitlines())]
    draws = ppl.run("model.ppl", method="forward", samples=500, seed=5).draws["mu"]
    assert draws.tolist() == [saved]


def test_a_network(command):
    Path("rain.bif").write_text(
        """network n {}
        variable rain { type discrete [2] { yes, no }; }
        variable wet { type discrete [2] { yes, no }; }
        probability (rain) { table 0.2, 0.8; }
        probability (wet | rain) { (yes) 0.9, 0.1; (no) 0.1, 0.9; }"""
    )
    out = command("run rain.bif --given wet=yes --query rain --format json").out
    support = json.loads(out)["marginals"]["rain"]["support"]
    assert support[0] == {"value": "yes", "prob": pytest.approx(18 / 26)}


def test_predictive_checks_and_comparisons(command):
    Path("d.csv").write_text("k,y\n1,true\n2,\n3,true\n4,false\n")
    text = "p ~ Categorical([1, 1], [0.2, 0.8]); observe(Bernoulli(p), data.y); return p"
    out = command("run model.ppl --data d.csv --predictive --format json --plot r.html", text).out
    predictive = json.loads(out)["predictive"]
    assert predictive["checks"][0]["statistics"]["share of true"]["observed"] == pytest.approx(
        2 / 3
    )
    assert predictive["predictions"]["y, row 3"]["mean"] == pytest.approx(0.68, abs=5 * 0.008)
    assert "share of true" in Path("r.html").read_text()
    Path("fair.ppl").write_text("observe(Bernoulli(0.5), data.y); return 0")
    out = command("compare model.ppl fair.ppl --data d.csv --format json", text).out
    fair, biased = json.loads(out)["models"]
    assert [fair["log_evidence"], fair["elpd"]] == pytest.approx([3 * math.log(0.5)] * 2)
    assert biased["probability"] == pytest.approx(0.08 / (0.08 + 0.125))


def test_predictive_may_come_before_the_file(command):
    done = command("run --predictive model.ppl", "observe(Bernoulli(0.5), true); return 0")
    assert "posterior predictive, line 1" in done.out
