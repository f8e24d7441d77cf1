"""Each method through the command line, the prompt and Python, on few and on many observations."""

import re
import sys
import tempfile
from math import comb, exp, log
from pathlib import Path
from random import Random

from measure import PPL, cost, heading, measure, row, verdict

PRIORS = {"finite": "uniformDraw(_.range(1, 20)) / 20", "continuous": "uniform(0, 1)"}
MODEL = """\
rate := {prior}
for (const hits of data.hits) observe(Binomial(rate, 3), hits)
"""
FINITE = ("enumerate", "bp")
CONTINUOUS = ("auto", "importance", "smc", "mcmc", "nuts", "gibbs", "mh", "vi", "map")
SIZES = (20, 100_000)
IN_PYTHON = """
import ppl, sys
print(ppl.run(sys.argv[1], data=sys.argv[2], method=sys.argv[3], seed=1).marginals["value"].mean)
"""


def posterior(hits, grid):
    """The mean and sd of the rate."""
    counts = {k: hits.count(k) for k in range(4)}
    logs = [
        sum(n * log(comb(3, k) * p**k * (1 - p) ** (3 - k)) for k, n in counts.items())
        for p in grid
    ]
    top = max(logs)
    weights = [exp(each - top) for each in logs]
    mean, square = (sum(w * p**k for w, p in zip(weights, grid, strict=True)) for k in (1, 2))
    return mean / sum(weights), max(square / sum(weights) - (mean / sum(weights)) ** 2, 0) ** 0.5


def race(method, size, folder):
    random = Random(0)
    hits = [sum(random.random() < 0.3 for _ in range(3)) for _ in range(size)]
    data, path = folder / "data.csv", folder / "model.ppl"
    data.write_text("\n".join(map(str, ["hits", *hits])))
    model = MODEL.format(prior=PRIORS["finite" if method in FINITE else "continuous"])
    path.write_text(model + "return rate")
    options = ["--data", data, "--method", method, "--seed", 1]
    runs = [
        measure([PPL, "run", path, *options]),
        measure([PPL, "repl", *options], text=model + "rate\n"),
        measure([sys.executable, "-c", IN_PYTHON, path, data, method]),
    ]
    steps = 20 if method in FINITE else 20_000
    mean, sd = posterior(hits, [k / steps for k in range(1, steps)])
    # 400 effective draws, the fewest that pass, give a standard error of a twentieth of the sd.
    is_right = abs(float(runs[2].output) - mean) <= 0.25 * sd + 1e-9
    return runs, is_right and runs[1].output.split()[:20] == runs[0].output.split()[:20]


def run(options):
    heading("method", "observations", "command line", "prompt", "Python", "answer")
    verdicts = []
    for method in filter(re.compile(options.only).search, FINITE + CONTINUOUS):
        for size in SIZES:
            with tempfile.TemporaryDirectory() as folder:
                runs, is_right = race(method, size, Path(folder))
            verdicts.append(is_right)
            row(method, f"{size:,}", *map(cost, runs), verdict(is_right))
    return all(verdicts)
