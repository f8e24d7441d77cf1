"""`ppl explain`."""

import pytest

from ppl.terminal.main import run_command


@pytest.fixture
def explained(tmp_path, capsys):
    """The lines of the output, with single spaces."""

    def run(text, *options, status=0, name="model.ppl"):
        (tmp_path / name).write_text(text)
        assert run_command(["explain", str(tmp_path / name), *options]) == status
        return [" ".join(line.split()) for line in "".join(capsys.readouterr()).splitlines()]

    return run


def has(lines, *parts):
    return any(all(part in line for part in parts) for line in lines)


def test_a_chain_is_narrow_and_enumerated(explained):
    lines = explained("""let x = flip();
        for (const t of _.range(50)) { x = flip(x ? 0.9 : 0.2); factor(x ? 0 : -1); }
        print('hello'); return x""")
    assert "variables: 51" in lines
    assert "factors of evidence: 50" in lines
    assert has(lines, "width 1;", "largest table has 4 cells")
    assert has(lines, "method: enumerate")
    assert "hello" not in lines


def test_a_continuous_model_is_sampled(explained):
    lines = explained("x ~ Normal(0, 100); observe(Normal(x, 0.1), 3); return x")
    assert has(lines, "1 x", "Gaussian")
    assert has(lines, "method: mcmc")


def test_the_line_that_prevented_staging(explained):
    lines = explained("const f = () =>\n flip() ? 0 : 1 + f();\nreturn f()")
    assert has(lines, "graph: none", "no fixed bound")
    assert has(lines, "model.ppl:2:")


def test_a_script_is_followed_until_it_would_sample(explained):
    lines = explained("""const d = Infer(() => flip());
        Infer({method: 'MCMC'}, () => gaussian(0, 1)); error('not reached')""")
    methods = [line.split()[1] for line in lines if line.startswith("method:")]
    assert methods == ["enumerate,", "mcmc,"]


def test_a_network(explained):
    text = "variable a { type discrete [2] { x, y }; } probability (a) { table 0.5, 0.5; }"
    assert has(explained(text, name="net.bif"), "method: enumerate")


def test_steps_show_weights_and_what_was_ruled_out(explained):
    lines = explained("X := Bernoulli(0.7);\nY := Bernoulli(0.7);\ncondition(X == Y);", "--steps")
    last = lines.index("line 3: condition(X == Y) (total weight 0.5800)")
    assert "true false 0.2100 -1.561 0.2100" in lines[:last]
    assert "true false 0 -Infinity 0.0000" in lines[last:]
    assert "true true 0.4900 -0.7133 0.8448" in lines[last:]


@pytest.mark.parametrize("text", ["x ~ Normal(0, 1);", "xs := repeat(40, flip);"])
def test_steps_are_for_small_discrete_programs(explained, text):
    assert has(explained(text, "--steps", status=1), "`--steps` is for small")


def test_the_factor_graph(explained, tmp_path, monkeypatch):
    from ppl.files import diagram

    drawn, draw = [], diagram.factor_graph
    monkeypatch.setattr(diagram, "factor_graph", lambda given: drawn.extend(given) or draw(given))
    text = """s ~ HalfNormal(1); let x = 0;
              for (let t = 0; t < 20; t++) {
                x = normal(x, s); const e = normal(0, 1); factor(x * e)
              }
              return s"""
    explained(text, "--plot", str(tmp_path / "graph.svg"))
    assert drawn == [
        ("s", True, []),
        ("x ×20", True, [0, 1]),
        ("e ×20", True, []),
        ("factor(x * e) ×20", False, [1, 2]),
    ]
    assert "<svg" in (tmp_path / "graph.svg").read_text()
