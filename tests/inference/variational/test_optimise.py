"""`Optimize`, parameters and guides, on one graph of the program and on one for each path."""

from math import exp, log, sqrt

import numpy as np
import pytest
from scipy import special, stats

from ppl.errors import Error
from ppl.inference.variational import elbo

both_engines = pytest.mark.parametrize("engine", ["auto", "interpreter"])
T = 0.3  # Where gradients are taken.
P = special.expit(T)


def slope(function):
    return (function(T + 1e-5) - function(T - 1e-5)) / 2e-5


def divergence(q, p):
    return special.rel_entr([q, 1 - q], [p, 1 - p]).sum()


def guided(prior, guide, more=""):
    return f"sample({prior}, {{guide: () => {guide}{more}}})"


COIN = guided("Bernoulli(0.2)", "Bernoulli(sigmoid(t))")
NORMAL = guided("Gaussian(0, 1)", "Gaussian(t, 1)")
ROUGH = guided("Gaussian(0, 1)", "Gaussian(t, 1)", ", reparam: false")

# The body of a model that has the parameter `t`, and its ELBO.
OBJECTIVES = {
    "reparameterised": (f"factor(-(({NORMAL} - 2) ** 2))", lambda t: -t * t / 2 - (t - 2) ** 2 - 1),
    "step": (f"factor({ROUGH} > 0 ? 3 : 0)", lambda t: -t * t / 2 + 3 * stats.norm.cdf(t)),
    "branch": (
        f"if ({COIN}) factor({NORMAL} + 4)",
        lambda t: special.expit(t) * (t + 4 - t * t / 2) - divergence(special.expit(t), 0.2),
    ),
    "dependent guide": (
        f"const x = {COIN}; factor({guided('Bernoulli(0.5)', 'Bernoulli(x ? 0.9 : 0.1)')} ? 5 : 0)",
        lambda t: (
            5 * (0.1 + 0.8 * special.expit(t))
            - divergence(0.9, 0.5)
            - divergence(special.expit(t), 0.2)
        ),
    ),
    "count": (
        f"factor({guided('Poisson(1)', 'Poisson(Math.exp(t))')})",
        lambda t: exp(t) - (1 - exp(t) + exp(t) * t),
    ),
    "gamma": (
        f"factor(-{guided('Exponential(1)', 'Gamma(2 + t, 1)')})",
        lambda t: stats.gamma(2 + t).entropy() - 2 * (2 + t),
    ),
    "recursion": (
        f"const go = () => {COIN} ? (factor(2) || go()) : 0; go()",
        lambda t: (2 * special.expit(t) - divergence(special.expit(t), 0.2)) / special.expit(-t),
    ),
    "batch": (
        f"mapData({{data: [1, 2, 6], batchSize: 2}}, (y) => factor({COIN} ? y * t : 0))",
        lambda t: 9 * t * special.expit(t) - 3 * divergence(special.expit(t), 0.2),
    ),
    "nested": (
        "observe(Infer(() => flip(sigmoid(t)) && flip(0.5)), true)",
        lambda t: log(special.expit(t) / 2),
    ),
    "mem": (
        f"const f = mem((key) => {NORMAL}); factor(f(1) * f(1) - f(2))",
        lambda t: -t * t + (t * t + 1) - t,
    ),
    "index": (
        f"factor([0, 0, 5 * t][Math.min(2, {guided('Poisson(1)', 'Poisson(1)')})])",
        lambda t: 5 * t * stats.poisson(1).sf(1),
    ),
    "sort": (
        f"factor(sort([{NORMAL}, 9, 0])[0])",
        lambda t: -t * t / 2 + t * stats.norm.cdf(-t) - stats.norm.pdf(t),
    ),
    "mutation": (
        f"const xs = []; const add = () => xs.push({NORMAL}); add(); factor(3 * xs[0])",
        lambda t: 3 * t - t * t / 2,
    ),
}


@both_engines
@pytest.mark.parametrize("name", OBJECTIVES)
def test_estimates_of_the_elbo_and_its_gradient_are_unbiased(evaluate, engine, name):
    body, objective = OBJECTIVES[name]
    step = 1e-7  # So small that each move shows the gradient at the start.
    program = f"""
        const seen = [];
        const read = () => param({{name: 't', mu: {T}, sigma: 0}});
        Optimize({{model() {{ const t = read(); {body} }}, steps: 1500,
          optMethod: {{sgd: {{stepSize: {step}}}}}, onStep(i, v) {{ seen.push([v, read()]); }}}});
        seen"""
    values, places = np.transpose(evaluate(program, engine=engine))
    gradients = np.diff(places)[20:] / step
    for estimates, truth in [(values, objective(T)), (gradients, slope(objective))]:
        error = estimates.std() / sqrt(len(estimates))
        assert estimates.mean() == pytest.approx(truth, abs=5 * error + 1e-3)


def test_a_fixed_structure_is_staged_once_and_a_path_once_each(evaluate, monkeypatch):
    staged, stage = [], elbo.Elbo._staged
    monkeypatch.setattr(elbo.Elbo, "_staged", lambda *each: staged.append(1) or stage(*each))
    program = "Optimize({steps: 300, model() { if (flip()) factor(gaussian(0, 1)) }})"
    evaluate(program)
    assert len(staged) == 1
    evaluate(program, engine="interpreter")
    assert len(staged) == 1 + 2


def test_a_choice_is_not_charged_with_what_it_cannot_change(evaluate):
    program = f"""
        const model = () => {{
          const t = param({{name: 't'}}), coin = {COIN};
          factor(1e6 * gaussian(0, 1));
        }};
        Optimize({{model, steps: 1500, optMethod: {{adam: {{stepSize: 0.02}}}}}});
        sigmoid(param({{name: 't'}}))"""
    assert evaluate(program) == pytest.approx(0.2, abs=0.01)


COOLING = "steps: 1500, optMethod: {adam: {stepSize: 0.1, stepSizeDecay: 0.997}}"

# Models whose posterior is in the family of the default guide, with its mean and sd.
EXACT_FITS = {
    "const x = gaussian(0, 2); observe(Gaussian(x, 1), 5); return x": (4, sqrt(0.8)),
    "const x = flip(0.3); factor(x ? 1 : 0); return x ? 1 : 0": (0.5381, 0.4985),
    "const x = categorical([1, 0, 1], [2, 5, 8]); factor(x > 3 ? Math.log(3) : 0); return x": (
        6.5,
        sqrt(6.75),
    ),
    "const x = exponential(1); factor(-2 * x); return x": (1 / 3, 1 / 3),
    "const n = poisson(2); factor(n * Math.log(2)); return n": (4, 2),
    "const x = sample(Gaussian([1, 2], 1)); factor(x[1]); return x[0] + x[1]": (4, sqrt(2)),
    "const f = mem((k) => gaussian(k, 1)); return f(1) + 2 * f(3) + f(1)": (8, sqrt(8)),
    "return sum(map((k) => flip() ? gaussian(k, 1) : 0, [2, 4]))": (3, sqrt(6)),
    "return sum(repeat(2, () => sample(Infer(() => randomInteger(3) + flip(0.5)))))": (3, 1.354),
}


@both_engines
@pytest.mark.parametrize("body", EXACT_FITS)
def test_default_guides_reach_the_posterior(evaluate, engine, body):
    mean, sd = EXACT_FITS[body]
    program = f"Infer({{method: 'optimize', samples: 1000, {COOLING}}}, () => {{ {body} }})"
    summary = evaluate(program, engine=engine).posterior.marginals["value"]
    # The last steps leave about as much noise as the draws have.
    assert (summary.mean, summary.sd) == pytest.approx((mean, sd), abs=5 * sd * sqrt(2 / 1000))


@pytest.mark.parametrize("method", ["'SMC'", "'SMC', rejuvSteps: 1", "'importance'"])
def test_samplers_propose_from_tuned_guides(evaluate, method):
    program = f"""
        const model = () => {{
          observe(Gaussian(gaussian(0, 10) + 8 * uniformDraw([1]), 1), 10);
          const y = sample(Gaussian(0, 10), {{guide: () => Gaussian(param(), 1)}});
          observe(Gaussian(y, 1), -5);
        }};
        Optimize({{model, {COOLING}}});
        Infer({{method: {method}, importance: 'autoGuide', samples: 200}}, model)
          .normalizationConstant"""
    # With weights this even, the error is far less than the 0.5 of proposals from the prior.
    assert evaluate(program) == pytest.approx(
        stats.norm(0, sqrt(101)).logpdf([2, -5]).sum(), abs=0.05
    )


def test_equal_calls_of_infer_in_guides_have_their_own_parameters(evaluate):
    program = f"""
        const guide = () => Infer(() => flip(sigmoid(param())));
        const model = () => map((p) => sample(Bernoulli(p), {{guide}}), [0.8, 0.2]);
        Infer({{method: 'optimize', samples: 1000, {COOLING}}}, model)"""
    means = [each.mean for each in evaluate(program).posterior.marginals.values()]
    assert means == pytest.approx([0.8, 0.2], abs=5 * 0.4 / sqrt(1000))


def test_items_of_a_batch_keep_their_own_guides(evaluate):
    program = f"""
        const model = (batchSize) => () => mapData({{data: [-4, 0, 6], batchSize}}, (y) =>
          sample(Gaussian(y, 1), {{guide: () => Delta(param())}}));
        Optimize({{model: model(1), {COOLING}}});
        forwardGuide(model())"""
    assert evaluate(program) == pytest.approx([-4, 0, 6], abs=0.01)
    assert evaluate(program, engine="interpreter") == pytest.approx([-4, 0, 6], abs=0.01)


def test_a_network_is_fitted_as_ridge_regression(evaluate):
    xs = np.linspace(-1, 2, 40)
    design, ys = np.column_stack([xs, xs**0]), np.sin(xs) + 1
    program = f"""
        const model = () => {{
          const net = affine('net', {{in: 1, out: 1, param: modelParam}});
          const fit = (x, y) => observe(Gaussian(T.get(net(Vector([x])), 0), 1), y);
          map2(fit, {xs.tolist()}, {ys.tolist()});
        }};
        Optimize(model, {{weightDecay: 7, {COOLING}}});
        [getParams().netw.data[0], getParams().netb.data[0]]"""
    ridge = np.linalg.solve(design.T @ design + 7 * np.eye(2), design.T @ ys)
    assert evaluate(program) == pytest.approx(ridge, abs=1e-4)


@pytest.mark.parametrize(
    ("options", "after_two"),
    [
        ("optMethod: 'gd'", 0.6),
        ("optMethod: {sgd: {stepSize: 1, stepSizeDecay: 0.5, mu: 0.1}}", 3 + (0.3 + 1.5)),
        ("optMethod: 'sgd', clip: 1", 0.2),
        ("optMethod: 'adagrad'", 0.1 + 0.1 / sqrt(2)),
        ("optMethod: 'rmsprop'", 0.1 / sqrt(0.1) + 0.1 / sqrt(0.19)),
        ("optMethod: 'adam', estimator: {ELBO: {samples: 3}}", 0.002),
        ("optMethod: 'sgd', onStep: (i, value) => i === 0 && value === 0", 0.3),
        ("optMethod: 'sgd', onStep: (i) => i ? 0 : setParams({t: Tensor([1], [5])})", 5.3),
    ],
)
def test_optimisers_follow_their_formulas(evaluate, options, after_two):
    program = f"""const t = () => param({{name: 't', sigma: 0}});
        Optimize({{model: () => factor(3 * t()), steps: 2, {options}}}); t()"""
    assert evaluate(program) == pytest.approx(after_two, rel=1e-6)


def test_a_model_that_prints_its_choices_runs_at_every_step(printed):
    program = "Optimize({steps: 3, model() { console.log('x is ' + gaussian(0, 1).toFixed(4)) }})"
    assert len({float(line.removeprefix("x is ")) for line in printed(program)}) == 3


def test_sets_of_parameters(evaluate):
    program = """
        const read = () => param({name: 'w', dims: [2, 1]}).data;
        const first = read(), id = getParamsId(), text = serializeParams(getParams());
        setFreshParamsId();
        const second = read();
        setParams(deserializeParams(text));
        const restored = read();
        setParams({});
        setParamsId(id);
        [first, second, restored, read(), param({mu: 2, sigma: 0}), param({init: ones})]"""
    first, second, restored, again, *unnamed = evaluate(program)
    assert first == restored == again != second
    assert unnamed == [2, 1]


@pytest.mark.parametrize(
    ("program", "message", "place"),
    [
        ("Optimize({model() {}, estimator: 'dream'})", "dream.* not supported", None),
        ("Optimize({model() {}, estimator: {EUBO: {}}})", "EUBO.* not supported", None),
        ("Optimize({model() {}, optMethod: {adam: {stepsize: 1}}})", "no option", None),
        ("Optimize({model() {}, optMethod: {adam: {decayRate1: 1}}})", "below 1", None),
        ("Optimize({steps: 2})", "needs a model", None),
        ("Optimize({steps: 99, model() { condition(flip()) }})", "not finite", "condition(flip())"),
        ("Optimize({model() { gaussian(0, param({mu: -1})) }})", "must be positive", None),
        ("Optimize({model() { sample(Delta(1), {guide: () => flip()}) }})", "random", "flip()"),
        ("Optimize({model() { sample(Delta(1), {guide: () => 1}) }})", "a distribution", None),
        ("Optimize({model() { mapData({data: [1], batchSize: 2}, factor) }})", "from 1 to 1", None),
        ("Optimize({model() { factor(_.round(param(), 3)) }})", "has no gradient", None),
        ("Infer(() => modelParam())", "has no prior", "modelParam()"),
        ("param({name: 'w'}); param({name: 'w', dims: [2, 1]})", "has dims", None),
        ("param({dims: [2, 2], init: () => ones([3, 1])})", "must give a tensor", None),
        ("param({dim: [2]})", "no option", None),
    ],
)
def test_errors(evaluate, program, message, place):
    with pytest.raises(Error, match=message) as raised:
        evaluate(program)
    assert place in (None, raised.value.at.text)
