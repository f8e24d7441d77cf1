"""Each Markov kernel is calibrated, and the same tests catch faults that are planted in it."""

from functools import partial

import numpy as np
import pytest
from scipy import stats

import ppl
from ppl import runtime
from ppl.distributions.domains import Interval
from ppl.errors import Source
from ppl.inference.mcmc import graph, metropolis, trace_kernel
from ppl.inference.mcmc.trace import Tracer
from ppl.interpreter.session import Host, Session, Settings
from ppl.numeric.random import ScalarRandom

CHANCE = 1e-4  # That a sound kernel fails one comparison.

# Short runs fail their diagnostics, but their ranks are uniform all the same.
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

COPIES = """
return map((y) => {
  const scale = gamma(2, 1), share = beta(2, 3), label = flip(share), count = poisson(scale);
  const x = normal(2 * label, scale);
  observe(Normal(x + count, 2), y);
  return [scale, share, label, count, x];
}, data);
"""


def is_calibrated(method, copies=80):
    """Simulation-based calibration (Talts et al., 2018): the truth's rank among the draws is
    uniform. One run holds many independent copies of the model, each with its own data."""
    random = np.random.default_rng(0)
    scale, share = random.gamma(2, 1, copies), random.beta(2, 3, copies)
    label, count = random.random(copies) < share, random.poisson(scale)
    x = random.normal(2 * label, scale)
    data = random.normal(x + count, 2)
    draws = ppl.infer(COPIES, data=data, method=method, samples=400, seed=1, jobs=1).draws
    for place, truths in enumerate([scale, share, label, count, x]):
        found = np.array([draws[f"[{copy}][{place}]"].ravel() for copy in range(copies)])
        below, equal = (found < truths[:, None]).sum(1), (found == truths[:, None]).sum(1)
        ranks = (below + random.random(copies) * (equal + 1)) / (found.shape[1] + 1)
        if stats.kstest(ranks, "uniform").pvalue < CHANCE:
            return False
    return True


@pytest.mark.parametrize("method", ["nuts", "gibbs", "mh"])
def test_the_kernels_on_the_graph(method):
    assert is_calibrated(method)


def test_a_jacobian_dropped_from_the_graph_is_caught(monkeypatch):
    monkeypatch.setattr(graph, "Target", partial(graph.Target, jacobian=False))
    assert not is_calibrated("gibbs")


TRACES = {
    "jacobian": "const x = gamma(2, 1); factor(-x); return Math.log(x)",
    "hastings": """const x = sample(Gamma(2, 1), {driftKernel: (x) => LogNormal(Math.log(x), 1)});
                   factor(-x); return Math.log(x)""",
    "dimension": "const n = poisson(2); factor(-Math.abs(sum(repeat(n, flip)))); return n",
}


def is_invariant(body, starts=2500, steps=6):
    """As in Geweke (2004): steps from exact draws, here by rejection, leave the mean as it was."""
    session, random = Session(Settings(engine="interpreter"), Host(), {}), ScalarRandom(1)
    model = runtime.run(Source("test.ppl", f"() => {{ {body} }}"), session)
    tracer = Tracer(runtime.problem_of(model, runtime.root_execution(session)), random)
    kernel, changes = trace_kernel.Kernel(tracer), []
    while len(changes) < starts:
        first = trace = tracer.trace([])
        if random.uniform() < np.exp(first.log_weight):
            for _ in range(steps):
                trace = kernel.step(trace)
            changes.append(trace.value - first.value)
    assert np.count_nonzero(changes) > starts / 4
    return stats.ttest_1samp(changes, 0).pvalue > CHANCE


def drop_jacobian(patch):
    constrain = Interval.constrain
    patch.setattr(Interval, "constrain", lambda self, free: (constrain(self, free)[0], 0.0))


def drop_hastings(patch):
    def drift(self):
        return self.offer(self.drift_from(self.old.value).draw(self.random))

    patch.setattr(trace_kernel.Kernel, "drift", drift)


def drop_dimension(patch):
    patch.setattr(metropolis, "log", lambda ratio_of_lengths: 0.0)


@pytest.mark.parametrize("plant", [drop_jacobian, drop_hastings, drop_dimension])
def test_the_kernel_on_traces_passes_until_a_term_is_dropped(plant, monkeypatch):
    body = TRACES[plant.__name__.removeprefix("drop_")]
    assert is_invariant(body)
    plant(monkeypatch)
    assert not is_invariant(body)
