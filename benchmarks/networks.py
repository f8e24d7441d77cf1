"""Races `ppl run` against pyAgrum on Bayesian networks: every marginal, as whole processes.

    python benchmarks/networks.py FOLDER_OF_BIF_FILES PYTHON_WITH_PYAGRUM

The evidence is part of one draw from the network, so it is always possible.
"""

import argparse
import json
import random
import subprocess
import sys
import time
from pathlib import Path

from ppl.errors import Source
from ppl.files.bif import read_network

PEER = """
import json, sys
import pyagrum

network = pyagrum.loadBN(sys.argv[1])
inference = pyagrum.LazyPropagation(network)
inference.setEvidence(json.loads(sys.argv[2]))
inference.makeInference()
print(json.dumps({
    name: dict(zip(network.variable(name).labels(), inference.posterior(name).tolist()))
    for name in network.names()
}))
"""


def evidence(path, count):
    """The states, in one draw, of some variables that have no children."""
    variables, order = read_network(Source(str(path), path.read_text()))
    generator, drawn = random.Random(0), {}
    for name in order:
        row = variables[name].table[tuple(drawn[parent] for parent in variables[name].parents)]
        (drawn[name],) = generator.choices(range(len(row)), row)
    parents = {parent for variable in variables.values() for parent in variable.parents}
    leaves = [name for name in variables if name not in parents]
    chosen = generator.sample(leaves, min(count, len(leaves)))
    return {name: variables[name].states[drawn[name]] for name in chosen}


def timed(command):
    start = time.perf_counter()
    output = subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout
    return time.perf_counter() - start, json.loads(output)


def race(path, given, peer, repeats):
    """Each one's least time, and the largest difference between their probabilities."""
    options = [f"--given={name}={state}" for name, state in given.items()]
    ours = [Path(sys.executable).with_name("ppl"), "run", path, "--format=json", *options]
    theirs = [peer, "-c", PEER, path, json.dumps(given)]
    runs = [(timed(ours), timed(theirs)) for _ in range(repeats)]
    (_, found), (_, expected) = runs[0]
    difference = max(
        abs(outcome["prob"] - expected[name][outcome["value"]])
        for name, marginal in found["marginals"].items()
        for outcome in marginal["support"]
    )
    return min(run[0][0] for run in runs), min(run[1][0] for run in runs), difference


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path, help="a folder of .bif files")
    parser.add_argument("peer", help="a Python that has pyagrum")
    parser.add_argument("--observed", type=int, nargs="+", default=[5, 100])
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    print("| network | observed | ppl | pyAgrum | largest difference |")
    print("| --- | --: | --: | --: | --: |")
    for path in sorted(arguments.folder.glob("*.bif")):
        cases = {len(given): given for given in (evidence(path, n) for n in arguments.observed)}
        for count, given in cases.items():
            ours, theirs, difference = race(path, given, arguments.peer, arguments.repeats)
            print(f"| {path.stem} | {count} | {ours:.2f} s | {theirs:.2f} s | {difference:.0e} |")


if __name__ == "__main__":
    main()
