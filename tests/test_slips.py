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
