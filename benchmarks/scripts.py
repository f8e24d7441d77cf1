"""WebPPL on the scripts in programs/. Each states its answer: `// prints: VALUE +- TOLERANCE`."""

import re
from pathlib import Path
from statistics import geometric_mean

from measure import PPL, cost, heading, measure, median_run, row, verdict


def is_right(path, output):
    value, tolerance = map(float, re.findall(r"// prints: (\S+) \+- (\S+)", path.read_text())[0])
    return abs(float(output.split()[0]) - value) <= tolerance


def run(options):
    heading("script", "ppl", "WebPPL", "lead", "answer")
    leads, verdicts = [], []
    for path in sorted(Path(__file__).with_name("programs").glob("*.wppl")):
        if not re.search(options.only, path.stem):
            continue
        ours, theirs = [], []
        for seed in range(options.seed, options.seed + options.runs):
            ours.append(measure([PPL, "run", path, "--seed", seed]))
            theirs.append(measure([options.webppl, path, "--random-seed", seed]))
        verdicts.append(all(is_right(path, each.output) for each in ours))
        own, peer = median_run(ours), median_run(theirs)
        leads.append(peer.seconds / own.seconds)
        row(path.stem, cost(own), cost(peer), f"{leads[-1]:.1f}x", verdict(verdicts[-1]))
    if leads:
        print(f"\nGeometric mean {geometric_mean(leads):.1f}x, least {min(leads):.1f}x")
    return all(verdicts)
