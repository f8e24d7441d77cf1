"""Races `ppl` against NumPyro, nutpie and CmdStan, with 4 chains of 1,000 draws each.

    python benchmarks/posteriors.py FOLDER_OF_POSTERIORDB_DATA PYTHON_WITH_PEERS --cmdstan FOLDER

The score is the least bulk ESS over the parameters, by ArviZ from saved draws: for each second of
the whole process on a model's first run, and for each second of warm-up and sampling alone. `ppl`
gets the obvious program. The peers get the model and the metric that an expert would choose, and
keep their caches. CmdStan's compiler must be on the path.
"""

import argparse
import json
import os
import shutil
import subprocess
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

FOLDER = Path(__file__).with_name("models")
PPL = Path(sys.executable).with_name("ppl")
CHAINS, DRAWS = 4, 1000

# Times the stages of an ordinary run that the peers call warm-up and sampling.
STOPWATCH = """
import os, time
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
import numpy.random
from ppl.inference.mcmc import graph
from ppl.native.kernels.machine import load_advance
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
    ess: float
    whole: float
    sampling: float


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


def timed(command, **options):
    """The seconds that a command takes, and its output."""
    start = time.perf_counter()
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    if done.returncode:
        raise RuntimeError(f"{command[0]} failed:\n{done.stderr[-2000:]}")
    return time.perf_counter() - start, done.stdout


def least_ess(arrays):
    """Of arrays whose first axes are the chain and the draw."""
    found = arviz.ess(arviz.convert_to_dataset(arrays), method="bulk")
    return min(float(each.min()) for each in found.values())


def with_ppl(model, data, metric, seed, scratch):
    # The samplers are compiled once after installing, but this model has never been seen.
    environment = {**os.environ, "XDG_CACHE_HOME": str(scratch / "cache")}
    other = "let x = gaussian(0, 1); factor(x); return x;"
    timed([PPL, "run", "-", "--method=nuts"], input=other, env=environment)
    options = ["run", FOLDER / f"{model}.ppl", "--data", data, "--method=mcmc", "--seed", seed]
    options += ["--samples", CHAINS * DRAWS]
    whole, _ = timed([PPL, *options, "--out", scratch / "ppl.csv"], env=environment)
    _, output = timed([sys.executable, "-c", STOPWATCH, *options], env=environment)
    sampling = sum(float(line[8:]) for line in output.splitlines() if line.startswith("seconds "))
    draws = pandas.read_csv(scratch / "ppl.csv").drop(columns=["chain", "draw"])
    return Result(least_ess(draws.to_numpy().reshape(CHAINS, DRAWS, -1)), whole, sampling)


def with_python(python, peer, model, data, metric, seed, scratch):
    saved = scratch / f"{peer}.npz"
    whole, output = timed([python, FOLDER / f"with_{peer}.py", model, data, metric, seed, saved])
    return Result(least_ess(dict(np.load(saved))), whole, float(output.split()[-1]))


def with_cmdstan(home, model, data, metric, seed, scratch):
    shutil.copy(FOLDER / f"{model}.stan", scratch)
    compiling, _ = timed(["make", "-C", home, "STANCFLAGS=--O1", scratch / model])
    files = [scratch / f"stan{chain}.csv" for chain in range(CHAINS)]

    def sample(chain):
        method = f"sample algorithm=hmc metric={'dense_e' if metric == 'dense' else 'diag_e'}"
        rest = ["data", f"file={data}", "output", f"file={files[chain]}", "random", f"seed={seed}"]
        timed([scratch / model, f"id={chain + 1}", *method.split(), *rest])

    start = time.perf_counter()
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(sample, range(CHAINS)))
    sampling = time.perf_counter() - start
    tables = [pandas.read_csv(file, comment="#").filter(regex="[^_]$") for file in files]
    return Result(least_ess(np.stack(tables)), compiling + sampling, sampling)


def data_file(source, folder, scratch):
    if isinstance(source, str):
        return folder.resolve() / f"{source}.json"
    path = scratch / "data.json"
    path.write_text(json.dumps(source(np.random.default_rng(0)), default=np.ndarray.tolist))
    return path


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("python", help="one with numpyro, pymc and nutpie")
    parser.add_argument("--cmdstan", type=Path, help="CmdStan's folder; without it, it is left out")
    parser.add_argument("--models", nargs="+", choices=MODELS, default=list(MODELS))
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    tools = {"ppl": with_ppl}
    tools |= {peer: partial(with_python, arguments.python, peer) for peer in ("numpyro", "nutpie")}
    if arguments.cmdstan:
        tools["cmdstan"] = partial(with_cmdstan, arguments.cmdstan)

    print("| model | tool | least ESS | whole, s | sampling, s | lead, whole | lead, sampling |")
    print("| --- | --- | ---: | ---: | ---: | ---: | ---: |")
    leads = []
    for model in arguments.models:
        source, metric = MODELS[model]
        with tempfile.TemporaryDirectory() as name:
            scratch = Path(name)
            data = data_file(source, arguments.data, scratch)
            results = [run(model, data, metric, arguments.seed, scratch) for run in tools.values()]
        rates = np.array([[x.ess / x.whole, x.ess / x.sampling] for x in results])
        for tool, x, lead in zip(tools, results, rates[0] / rates, strict=True):
            times = f"{x.whole:.2f} | {x.sampling:.3f} | {lead[0]:.1f} | {lead[1]:.1f}"
            print(f"| {model} | {tool} | {x.ess:.0f} | {times} |", flush=True)
        leads.append(rates[0] / rates[1:].max(axis=0))
    for title, column in zip(("whole process", "sampling"), np.transpose(leads), strict=True):
        mean = geometric_mean(column)
        print(
            f"\nOver the best peer, {title}: geometric mean {mean:.1f}x, least {min(column):.1f}x"
        )


if __name__ == "__main__":
    main()
