"""NumPyro, nutpie and CmdStan on the posteriors in models/, with 4 chains of 1,000 draws each.

The score is the least bulk ESS over the parameters, by ArviZ from saved draws: for each second of
the whole process on a model's first run, and for each second of warm-up and sampling alone. `ppl`
gets the obvious program. The peers get the model and the metric that an expert would choose, and
keep their caches. Each posterior mean of `ppl` must be within 5 standard errors of NumPyro's.
"""

import json
import os
import re
import shutil
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from statistics import geometric_mean
from typing import NamedTuple

import arviz
import numpy as np
import pandas
from measure import PPL, Run, cost, heading, measure, row, verdict

FOLDER = Path(__file__).with_name("models")
CHAINS, DRAWS = 4, 1000

# Times the stages of an ordinary run that the peers call warm-up and sampling.
STOPWATCH = """
import os, time
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
import numpy.random
from ppl.inference.mcmc import graph
from ppl.native.kernels.loading import load_advance
from ppl.terminal.main import main

def timed(stage):
    def run(sampler, *arguments):
        sampler.density, load_advance(print)
        start = time.perf_counter()
        result = stage(sampler, *arguments)
        print("seconds", time.perf_counter() - start, flush=True)
        return result
    return run

graph.tuned_chains, graph._first_window = timed(graph.tuned_chains), timed(graph._first_window)
main()
"""


class Result(NamedTuple):
    draws: dict  # For each scalar, an array whose axes are the chain and the draw.
    whole: Run
    sampling: float

    @property
    def ess(self):
        return min(arviz.ess(each, method="bulk") for each in self.draws.values())


def crossed_data(random):
    subject, item = random.integers(300, size=6000), random.integers(40, size=6000)
    mean = 2 + random.normal(0, 0.5, 300)[subject] + random.normal(0, 1, 40)[item]
    y = random.normal(mean, 0.7)
    return {"N": 6000, "S": 300, "I": 40, "subject": subject + 1, "item": item + 1, "y": y}


def logistic_data(random):
    x = random.normal(size=(100_000, 10)).round(4)
    y = random.logistic(size=len(x)) < 0.3 + x @ random.normal(0, 0.5, 10)
    return {"N": len(x), "K": 10, "x": x, "y": y.astype(int)}


# Each model's data, and the metric that suits the peers.
MODELS = {
    "arK": ("arK", "dense"),
    "eight_schools_noncentered": ("eight_schools", "diagonal"),
    "garch11": ("garch", "dense"),
    "gp_regr": ("gp_pois_regr", "diagonal"),
    "hmm_example": ("hmm_example", "diagonal"),
    "kidscore_momiq": ("kidiq", "dense"),
    "low_dim_gauss_mix": ("low_dim_gauss_mix", "diagonal"),
    "radon": ("radon_mn", "diagonal"),
    "wells": ("wells_data", "dense"),
    "irt": ("irt_2pl", "diagonal"),
    "crossed": (crossed_data, "low rank"),
    "logistic": (logistic_data, "diagonal"),
}


def scalars(arrays):
    """Named as `ppl` names them."""
    return {
        name + "".join(f"[{i}]" for i in index): array[:, :, *index]
        for name, array in arrays.items()
        for index in np.ndindex(array.shape[2:])
    }


def by_chain(table):
    return {name: table[name].to_numpy().reshape(CHAINS, DRAWS) for name in table}


def agree(ours, theirs):
    def gap(a, b):
        return abs(a.mean() - b.mean()) / np.hypot(arviz.mcse(a), arviz.mcse(b)).item()

    return max(gap(ours[name], theirs[name]) for name in ours.keys() & theirs.keys()) <= 5


def with_ppl(model, data, metric, seed, scratch):
    # The samplers are compiled once after installing, but this model has never been seen.
    other, cache = "let x = gaussian(0, 1); factor(x); return x;", scratch / "cache"
    measure([PPL, "run", "-", "--method=nuts"], text=other, cache=cache)
    options = ["run", FOLDER / f"{model}.ppl", "--data", data, "--method=mcmc", "--seed", seed]
    options += ["--samples", CHAINS * DRAWS]
    whole = measure([PPL, *options, "--out", scratch / "ppl.csv"], cache=cache)
    output = measure([sys.executable, "-c", STOPWATCH, *options], cache=cache).output
    sampling = sum(float(line[8:]) for line in output.splitlines() if line.startswith("seconds "))
    table = pandas.read_csv(scratch / "ppl.csv").drop(columns=["chain", "draw"])
    return Result(by_chain(table), whole, sampling)


def with_python(python, peer, model, data, metric, seed, scratch):
    saved = scratch / f"{peer}.npz"
    whole = measure([python, FOLDER / f"with_{peer}.py", model, data, metric, seed, saved])
    return Result(scalars(np.load(saved)), whole, float(whole.output.split()[-1]))


def with_cmdstan(home, model, data, metric, seed, scratch):
    shutil.copy(FOLDER / f"{model}.stan", scratch)
    compiling = measure(["make", "-C", home, "STANCFLAGS=--O1", scratch / model])
    files = [scratch / f"stan{chain}.csv" for chain in range(CHAINS)]

    def sample(chain):
        method = f"sample algorithm=hmc metric={'dense_e' if metric == 'dense' else 'diag_e'}"
        rest = ["data", f"file={data}", "output", f"file={files[chain]}", "random", f"seed={seed}"]
        return measure([scratch / model, f"id={chain + 1}", *method.split(), *rest])

    start = time.perf_counter()
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        runs = [compiling, *pool.map(sample, range(CHAINS))]
    sampling = time.perf_counter() - start
    table = pandas.concat(pandas.read_csv(file, comment="#") for file in files)
    whole = Run(compiling.seconds + sampling, max(each.megabytes for each in runs), "")
    return Result(by_chain(table.filter(regex="[^_]$")), whole, sampling)


def data_file(source, folder, scratch):
    if isinstance(source, str):
        return folder / f"{source}.json"
    path = scratch / "data.json"
    path.write_text(json.dumps(source(np.random.default_rng(0)), default=np.ndarray.tolist))
    return path


def run(options):
    tools = {"ppl": with_ppl}
    tools |= {peer: partial(with_python, options.python, peer) for peer in ("numpyro", "nutpie")}
    if options.cmdstan:
        tools["cmdstan"] = partial(with_cmdstan, options.cmdstan)
    heading("model", "tool", "least ESS", "whole", "sampling", "lead, whole", "lead, sampling")
    leads, verdicts = [], []
    for model in filter(re.compile(options.only).search, MODELS):
        source, metric = MODELS[model]
        with tempfile.TemporaryDirectory() as name:
            scratch = Path(name)
            data = data_file(source, options.data, scratch)
            results = [tool(model, data, metric, options.seed, scratch) for tool in tools.values()]
        verdicts.append(agree(results[0].draws, results[1].draws))
        rates = np.array([x.ess / np.array([x.whole.seconds, x.sampling]) for x in results])
        for tool, x, lead in zip(tools, results, rates[0] / rates, strict=True):
            last = [verdict(verdicts[-1]), ""] if tool == "ppl" else [f"{r:.1f}x" for r in lead]
            row(model, tool, f"{x.ess:.0f}", cost(x.whole), f"{x.sampling:.3f} s", *last)
        leads.append(rates[0] / rates[1:].max(axis=0))
    for title, column in zip(("whole process", "sampling"), np.transpose(leads), strict=False):
        mean, least = geometric_mean(column), min(column)
        print(f"\nOver the best peer, {title}: geometric mean {mean:.1f}x, least {least:.1f}x")
    return all(verdicts)
