from math import exp

import pytest

from ppl import runtime
from ppl.errors import Error, Source
from ppl.interpreter.session import Host, Session, Settings

COIN = "const coin = () => flip(0.25);"


def warnings_of(text):
    session = Session(Settings(engine="interpreter"), Host(), {})
    runtime.run(Source("test.ppl", text), session)
    return session.warnings


@pytest.mark.parametrize(
    "call",
    [
        "Infer(coin)",
        "Infer({}, coin)",
        "Infer({model: coin})",
        "Infer({method: 'enumerate', model: coin})",
        "Enumerate(coin)",
        "EnumerateBreadthFirst(coin, 10)",
        "marginalize(Infer(() => ({x: coin()})), 'x')",
        "marginalize(Infer(() => [coin()]), first)",
    ],
)
def test_every_form(evaluate, call):
    assert exp(evaluate(f"{COIN} {call}.score(true)")) == pytest.approx(0.25)


@pytest.mark.parametrize(
    ("call", "count"),
    [
        ("Infer(() => uniform(0, 1))", 1000),
        ("Infer({method: 'forward'}, coin)", 100),
        ("Infer({method: 'MCMC', samples: 37, burn: 5, lag: 2}, coin)", 37),
        ("Infer({method: 'MCMC', kernel: {MH: {}}, samples: 3}, coin)", 3),
        ("Infer({method: 'incrementalMH', onlyMAP: true}, coin)", 1),
        ("Rejection(coin, 7)", 7),
        ("MH(coin, 9)", 9),
        ("ParticleFilter(coin, 11)", 11),
    ],
)
def test_the_number_of_draws(evaluate, call, count):
    assert evaluate(f"{COIN} {call}.samples.length", engine="interpreter") == count


@pytest.mark.parametrize(
    ("evidence", "method"),
    [
        ("", "forward"),
        ("condition(x > 0);", "rejection"),
        ("observe(Gaussian(x, 0.1), 1);", "mh"),
    ],
)
def test_auto(evaluate, evidence, method):
    text = f"let x = gaussian(0, 1); {evidence} return x;"
    assert evaluate(text, engine="interpreter", samples=200).posterior.method == method


def test_the_command_line_amends_only_the_outermost_calls(evaluate):
    text = f"""{COIN} const inner = cache(() => Infer(coin));
               Infer(() => Math.exp(inner().score(true)) + Math.exp(Infer(coin).score(true)))"""
    marginal = evaluate(text, method="forward", samples=7, engine="interpreter")
    assert marginal.answer.values == pytest.approx([0.5] * 7)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("{method: 'enumarate'}, coin", "did you mean `enumerate`"),
        ("{method: 'MCMC', kernel: 'NH'}, coin", "no kernel"),
        ("{samples: -1}, coin", "`samples` must be"),
        ("{samples: '5'}, coin", "`samples` must be"),
        ("{strategy: 'best'}, coin", "no strategy"),
        ("{model: 3}", "needs a model"),
        ("", "needs a model"),
    ],
)
def test_bad_arguments(evaluate, arguments, cause):
    with pytest.raises(Error, match=cause):
        evaluate(f"{COIN} Infer({arguments})")


def test_warnings():
    assert "did you mean `samples`" in warnings_of(f"{COIN} Infer({{smaples: 5}}, coin)")[0]
    stuck = """Infer({method: 'MCMC', samples: 400, lag: 0}, () => {
                 const x = gaussian(0, 10);
                 observe(Gaussian(gaussian(0, 10), 0.01), x); return x })"""
    assert "unreliable" in warnings_of(stuck)[0]
    assert not warnings_of(f"{COIN} Infer({{method: 'MCMC', samples: 400}}, coin)")


def test_query(evaluate):
    text = "Infer(() => { if (flip()) { query.add('x', 1) } return query }).support()"
    assert evaluate(text) == [{}, {"x": 1}]


def test_forward_and_guides(evaluate):
    text = """const model = () => {
                condition(false);
                guide(() => { globalStore.v = 1 });
                return sample(Delta({v: 0}), {guide: () => Delta({v: globalStore.v})});
              };
              [forward(model), forwardGuide(model)]"""
    assert evaluate(text) == [0, 1]
