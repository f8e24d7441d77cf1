"""Runs `ppl` beside its peers, checks the answers, and prints time, peak memory and ratio.

With no suite named, it runs each one whose peers and data are given. The exit status is 1 if any
answer is wrong. docs/speed.md says how to install the peers, and has the current figures.
"""

import argparse
import sys
from importlib import import_module
from pathlib import Path

# Each suite is a module with `run(options)`, which says whether all answers were right.
NEEDS = {
    "scripts": ["webppl"],
    "probmods": ["webppl", "probmods"],
    "networks": ["python", "data"],
    "posteriors": ["python", "data"],
    "methods": [],
}


def absolute(path):
    return Path(path).absolute()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("suites", nargs="*", metavar="SUITE", help=", ".join(NEEDS))
    add("--data", type=absolute, help="posteriordb's data as NAME.json, and networks/*.bif")
    add("--probmods", type=absolute, help="a clone of probmods/probmods2")
    add("--webppl", type=absolute, help="WebPPL's command")
    add("--python", type=absolute, help="a Python with numpyro, pymc, nutpie and pyagrum")
    add("--cmdstan", type=absolute, help="CmdStan's folder; its compiler must be on the path")
    add("--only", default="", metavar="PATTERN", help="the cases whose names match")
    add("--runs", type=int, default=3, help="of each script or network; the median counts")
    add("--seed", type=int, default=1)
    options = parser.parse_args()
    possible = [name for name, needs in NEEDS.items() if all(vars(options)[x] for x in needs)]
    for name in options.suites:
        if name not in NEEDS:
            parser.error(f"there is no suite `{name}`")
        if name not in possible:
            parser.error(f"`{name}` needs --{' and --'.join(NEEDS[name])}")
    verdicts = [import_module(name).run(options) for name in options.suites or possible]
    return int(not all(verdicts))


if __name__ == "__main__":
    sys.exit(main())
