"""ppl from Python."""

import math
from types import SimpleNamespace

import numpy as np
import pytest

import ppl

MEAN = "let mu = gaussian(0, 1); observe(Gaussian(mu, 1), data.y); return {mu, big: mu > 1}"


def test_an_exact_posterior():
    posterior = ppl.infer("let x = flip(0.7); return x", seed=1)
    assert posterior.exact and posterior.marginals["value"].mean == pytest.approx(0.7)
    assert dict(posterior.joint) == pytest.approx({False: 0.3, True: 0.7})
    draws = posterior.draws["value"]
    assert draws.mean() == pytest.approx(0.7, abs=5 * math.sqrt(0.21 / draws.size))
    assert "0.7000" in repr(posterior) and "<table>" in posterior._repr_html_()


def test_a_script_prints_and_gives_its_value(tmp_path, capsys):
    (tmp_path / "a.ppl").write_text("const n = 1; print('hi'); ({n: [n, data]})")
    assert ppl.run(tmp_path / "a.ppl", data=np.int32(3), set={"n": 2}).value == {"n": [2, 3]}
    assert capsys.readouterr().out == "hi\n"


def test_weighted_draws_are_resampled():
    posterior = ppl.infer(MEAN, data={"y": np.array([1, 2, 3])}, method="importance", seed=1)
    mu = posterior.marginals["mu"]
    assert mu.mean == pytest.approx(1.5, abs=5 * mu.mcse)
    assert posterior.draws["mu"].mean() == pytest.approx(1.5, abs=6 * mu.mcse)
    assert posterior.draws["big"].dtype == bool


def test_data_frames_in_and_out():
    pandas = pytest.importorskip("pandas")
    frame = pandas.DataFrame({"y": [1, None, 3], "who": ["a", None, "c"]})
    assert ppl.infer("map(isMissing, data.who)", data=frame).value == [False, True, False]
    with pytest.warns(UserWarning, match="1 observation was missing"):
        posterior = ppl.infer(MEAN, data=frame, method="mh", seed=1, jobs=1)
    mu = posterior.marginals["mu"]
    assert mu.mean == pytest.approx(4 / 3, abs=5 * mu.mcse)
    assert list(posterior.to_pandas()) == ["chain", "draw", "mu", "big"]
    assert np.array_equal(posterior.to_arviz().posterior["mu"], posterior.draws["mu"])
    assert [axes.get_xlabel() for axes in posterior.plot().axes] == ["mu", "draw", "prob"]


def test_mistakes():
    with pytest.raises(ppl.Error, match="<string>:1:1: `flp` is not defined"):
        ppl.infer("flp()")
    with pytest.raises(ppl.Error, match="did you mean `mcmc`"):
        ppl.infer("1", method="mcm")
    with pytest.raises(TypeError, match="did you mean `samples`"):
        ppl.infer("1", sample=3)


def test_the_cell_magic_takes_data_from_a_variable():
    magics = {}
    shell = SimpleNamespace(
        user_ns={"table": {"p": 0.25}},
        register_magic_function=lambda function, kind, name: magics.update({name: function}),
    )
    ppl.load_ipython_extension(shell)
    posterior = magics["ppl"]("--data table --method enumerate", "return flip(data.p)")
    assert posterior.marginals["value"].mean == pytest.approx(0.25)


def test_a_model_is_compiled_once_for_many_data_sets(monkeypatch):
    from ppl import runtime
    from ppl.native import jit

    model = ppl.Model(MEAN, method="nuts", seed=1)
    random = np.random.default_rng(0)
    model.run(data={"y": random.normal(size=50)})
    monkeypatch.setattr(runtime, "load", pytest.fail)
    loaded = jit._engine.cache_info().misses
    for size in (60, 200):
        y = random.normal(2, size=size)
        mu = model.run(data={"y": y}).marginals["mu"]
        assert mu.mean == pytest.approx(y.sum() / (size + 1), abs=5 * mu.mcse)
    assert jit._engine.cache_info().misses == loaded
