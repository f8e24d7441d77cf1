from math import comb, exp, log

import pytest

from ppl import limits
from ppl.errors import Error
from ppl.inference.exact import enumeration, replaying, survey


@pytest.fixture(params=["replaying", "copying", "passing"], autouse=True)
def continuation(request, monkeypatch):
    monkeypatch.setattr(replaying, "RESUMING", -1e9 if request.param == "copying" else 1e9)
    monkeypatch.setattr(enumeration, "WORTH_PASSING", 0)
    if request.param != "passing":
        monkeypatch.setattr(enumeration.depth_first, "run", lambda *_: None)


@pytest.fixture
def table(evaluate):
    def run(body, options="method: 'enumerate'", before=""):
        text = f"{before}\nInfer({{{options}}}, () => {{ {body} }})"
        return {v: exp(s) for v, s in evaluate(text, engine="interpreter").outcomes()}

    return run


def test_weights_and_evidence(evaluate):
    text = "let n = sum(repeat(6, flip)); condition(n > 1); factor(n); return n;"
    marginal = evaluate(text, engine="interpreter")
    weights = {n: comb(6, n) / 64 * exp(n) for n in range(2, 7)}
    total = sum(weights.values())
    assert marginal.posterior.exact
    assert marginal.posterior.log_evidence == pytest.approx(log(total))
    assert dict(marginal.outcomes()) == pytest.approx(
        {n: log(weight / total) for n, weight in weights.items()}
    )


@pytest.mark.parametrize(
    ("options", "order"),
    [
        ("method: 'enumerate'", ["c", "by", "bx", "a"]),
        ("strategy: 'breadthFirst'", ["a", "c", "bx", "by"]),
        ("strategy: 'likelyFirst'", ["a", "c", "bx", "by"]),
        ("maxExecutions: 2", ["a", "c"]),
    ],
)
def test_order_of_discovery(table, options, order):
    body = """let x = categorical([5, 2, 3], ['a', 'b', 'c']);
              return x == 'b' ? x + categorical([2, 1], ['x', 'y']) : x"""
    assert list(table(body, options)) == order


def test_a_cut_off_answer_is_not_exact(evaluate):
    text = "const g = () => flip() ? 0 : 1 + g(); Infer({maxExecutions: 3}, g)"
    marginal = evaluate(text)
    assert not marginal.posterior.exact
    assert [exp(score) for _, score in marginal.outcomes()] == pytest.approx([4 / 7, 2 / 7, 1 / 7])


@pytest.mark.parametrize("draw", ["uniformDraw(items)", "categorical({vs: items})"])
def test_a_drawn_object_is_the_executions_own(table, draw):
    body = f"""const items = [{{n: 1}}, {{n: 2}}, {{n: 3}}, {{n: 4}}], item = {draw};
               repeat(3, flip); return items.indexOf(item)"""
    assert table(body) == pytest.approx(dict.fromkeys(range(4), 0.25))


def test_output_is_made_once_for_each_prefix(printed):
    lines = printed("Infer(() => { print('start'); repeat(3, () => print(flip())); return 0 })")
    assert (lines.count("start"), lines.count("true"), lines.count("false")) == (1, 7, 7)


def test_branches_do_not_share_state(table):
    body = """globalStore.n = 0;
              const coin = mem((i) => flip());
              mapN((i) => { if (coin(i % 4)) { globalStore.n += 1 } }, 8);
              return globalStore.n"""
    assert table(body) == pytest.approx({2 * n: comb(4, n) / 16 for n in range(5)})


def test_branches_do_not_share_mutations(table):
    body = """const box = {xs: []}; repeat(4, flip);
              if (all(idF, repeat(3, flip))) { box.xs.push(1) } return box.xs.length"""
    assert table(body) == pytest.approx({0: 7 / 8, 1: 1 / 8})


def test_a_nested_sampler_runs_once_for_each_prefix(table):
    body = "const x = forward(() => uniform(0, 1)); repeat(4, flip); return x"
    assert len(table(body)) == 1


def test_a_name_declared_after_a_choice_is_each_branchs_own(table):
    body = "const f = () => x; const x = flip(0.25); return [f]"
    found = table(f"return sample(Infer(() => {{ {body} }}))[0]()")
    assert found == pytest.approx({True: 0.25, False: 0.75})


def test_many_choices_in_a_row(table):
    lines = "".join(
        f"const x{n + 1} = x{n} + flip(0.9); condition(x{n + 1} >= {n});" for n in range(90)
    )
    assert table(f"const x0 = 0; {lines} return x90")[90] == pytest.approx(0.9 / (0.9 + 90 * 0.1))


def test_an_error_has_its_place_and_its_calls(table):
    before = "const f = (x) => x.a.b; const g = (n) => n ? Infer(() => flip() && g(n - 1)) : f({});"
    with pytest.raises(Error, match="cannot read `b`") as caught:
        table("return g(30)", before=before)
    assert (caught.value.at.text, caught.value.calls[0].text) == ("x.a.b", "f({})")


def test_impossible_evidence_names_the_statement(table):
    with pytest.raises(Error, match="impossible") as caught:
        table("let x = randomInteger(6); condition(x > 3); condition(x < 2); return x")
    assert caught.value.at.text == "condition(x < 2)"


@pytest.mark.parametrize("model", ["poisson(3)", "g(true)", "g(false)"])
def test_an_infinite_support_is_refused_or_sampled(evaluate, monkeypatch, model):
    monkeypatch.setattr(limits.BRANCHINGS, "value", 50)
    monkeypatch.setattr(survey, "AUTO_BRANCHINGS", 50)
    text = f"const g = (stop) => flip() == stop ? 0 : 1 + g(stop); return {model};"
    with pytest.raises(Error, match=r"infinitely many|no bound"):
        evaluate(text, method="enumerate", engine="interpreter")
    assert evaluate(text, engine="interpreter").posterior.method == "forward"


def test_a_big_job_goes_to_the_graph_or_is_refused(evaluate, monkeypatch):
    monkeypatch.setattr(survey, "TRUSTED_FORECAST", 3000)
    text = "return sum(repeat(60, flip));"
    assert exp(evaluate(text).score(30.0)) == pytest.approx(comb(60, 30) / 2**60)
    with pytest.raises(Error, match="too many executions"):
        evaluate(text, method="enumerate", engine="interpreter")
