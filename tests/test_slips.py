"""What someone who knows R, Stan or Python writes first is explained, never misread."""

import pytest

import ppl
from ppl import runtime

DATA = {"x": [1, 3] * 20, "y": [2, 4] * 20}


@pytest.mark.parametrize("engine", ["auto", "interpreter"])
@pytest.mark.parametrize("test", ["data.x > 2", "data.x > a + 2", "data.x - 1"])
def test_a_column_is_no_condition(test, engine):
    text = f"a ~ Uniform(0, 1); observe(Normal({test} ? a : 0, 1), data.y); return a"
    with pytest.raises(ppl.Error, match="whole column"):
        ppl.infer(text, data=DATA, engine=engine, method="mcmc")


def test_a_column_that_is_true_throughout_may_have_a_default():
    assert ppl.infer("(data.x || []).length", data=DATA).value == 40


@pytest.mark.parametrize(
    ("text", "warns"),
    [("3 * x^2 + 1", True), ("10^-x", True), ("x^0.5", True), ("x ^ 1", False), ("x ^ x", False)],
)
def test_exclusive_or_for_a_power(text, warns, recwarn):
    ppl.infer(f"const x = 3; {text}")
    assert any("a power is `**`" in str(each.message) for each in recwarn) == warns


@pytest.mark.parametrize(("name", "meant"), [("exp", "Math.exp"), ("range", "_.range")])
def test_a_function_without_its_namespace(name, meant):
    with pytest.raises(ppl.Error, match=f"did you mean `{meant}`"):
        ppl.infer(f"{name}(1)")


def test_a_fault_of_ours_is_not_blamed_on_the_program():
    with pytest.raises(ppl.Error, match="ppl itself failed") as caught:
        runtime.guarded(lambda: {}["key"])
    assert isinstance(caught.value.__cause__, KeyError)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("const x = 1; x == 1; x", "has no effect"),
        ("const m = [[1, 2]]; m[0, 0]", "write `[i][j]`"),
        ("const xs = [1, 2]; xs[-1]", ".at(-1)"),
        ("const xs = [1, 2]; Math.max(xs)", "...array"),
        ("const xs = [1, 2]; xs == [1, 2]", "_.isEqual"),
        ("const xs = [1, 2]; xs == 1", "as a whole"),
        ("const f = (a, b) => { return a, b; }; f(1, 2)", "only the last"),
        ("const f = (a) => { return\n a + 1; }; f(1)", "never runs"),
        ("y ~ Normal(0, 1); return 1", "observe(distribution, data.y)"),
        ("data.kind.filter((_, i) => data.kind[i] == 'Cat').length", "holds 'cat', 'dog'"),
    ],
)
def test_what_runs_but_cannot_be_meant_is_warned_of(text, words, recwarn):
    ppl.infer(text, data=DATA | {"kind": ["cat", "dog"] * 20})
    assert any(words in str(each.message) for each in recwarn)


def test_a_sound_program_is_not_warned_of(recwarn):
    text = "y ~ Bernoulli(0.5); return y && data.kind[0] == 'dog'"
    ppl.infer(text, data={"y": [1, 2], "kind": ["cat", "dog"]})
    assert not recwarn


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("x <- 3; x", "`<-` is not"),
        ("const y = 2; y ~ Normal(0, 1)", "observe(distribution, y)"),
        ("let x = 0; for (let t = 0; t < 3; t++) { x ~ Normal(x, 1) } return x", "x = sample("),
        ("Normal(mu = 0, sigma = 1)", "no keyword arguments"),
        ("let k = 1; if (k = 2) 3", "use `==`"),
        ("for (i in 1:10) {}", "for (const x of xs)"),
        ("def f(x): return x", "const f = (x) =>"),
        ("real<lower=0> sigma;", "there are no types"),
        ("[1, 2, 3][0:2]", ".slice("),
        ("observe(1.5, Normal(0, 1))", "distribution comes first"),
    ],
)
def test_the_habits_of_other_languages_are_explained(text, words):
    with pytest.raises(ppl.Error) as caught:
        ppl.infer(text)
    assert words in str(caught.value)


def test_python_has_nothing_to_say_of_translated_code(recwarn):
    assert ppl.infer("const f = (i) => [Math.PI[0], Math.PI[i]]; f(1)").value == [None, None]
    assert not recwarn
