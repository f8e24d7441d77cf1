"""pyAgrum on Bayesian networks: every marginal, given part of one draw from the network."""

import json
import random
import re

from measure import PPL, cost, heading, measure, median_run, row, verdict

from ppl.errors import Source
from ppl.files.bif import read_network

OBSERVED = (5, 100)
TOLERANCE = 1e-5  # pyAgrum reads a file's probabilities in single precision.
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
        table = variables[name].table[tuple(drawn[parent] for parent in variables[name].parents)]
        (drawn[name],) = generator.choices(range(len(table)), table)
    parents = {parent for variable in variables.values() for parent in variable.parents}
    leaves = [name for name in variables if name not in parents]
    chosen = generator.sample(leaves, min(count, len(leaves)))
    return {name: variables[name].states[drawn[name]] for name in chosen}


def race(path, given, options):
    """Each one's run, and the largest difference between their probabilities."""
    ours = [PPL, "run", path, "--format=json", *(f"--given={k}={v}" for k, v in given.items())]
    theirs = [options.python, "-c", PEER, path, json.dumps(given)]
    pairs = [(measure(ours), measure(theirs)) for _ in range(options.runs)]
    own, peer = map(median_run, zip(*pairs, strict=True))
    expected = json.loads(peer.output)
    difference = max(
        abs(outcome["prob"] - expected[name][outcome["value"]])
        for name, marginal in json.loads(own.output)["marginals"].items()
        for outcome in marginal["support"]
    )
    return own, peer, difference


def run(options):
    heading("network", "observed", "ppl", "pyAgrum", "lead", "answer")
    verdicts = []
    for path in sorted(options.data.glob("networks/*.bif")):
        if not re.search(options.only, path.stem):
            continue
        cases = {len(given): given for given in (evidence(path, n) for n in OBSERVED)}
        for count, given in cases.items():
            own, peer, difference = race(path, given, options)
            verdicts.append(difference <= TOLERANCE)
            lead = f"{peer.seconds / own.seconds:.1f}x"
            row(path.stem, count, cost(own), cost(peer), lead, verdict(verdicts[-1]))
    return all(verdicts)
