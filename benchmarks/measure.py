"""Measures whole processes, and prints tables in Markdown."""

import json
import os
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

PPL = Path(sys.executable).with_name("ppl")

# A process starts with its parent's peak memory, so each is started from one that is tiny.
LAUNCHER = """
import os, signal, sys, time
start = time.perf_counter()
child = os.posix_spawnp(sys.argv[2], sys.argv[2:], os.environ)
signal.signal(signal.SIGALRM, lambda *_: os.kill(child, signal.SIGKILL))
signal.alarm(int(sys.argv[1]))
_, status, usage = os.wait4(child, 0)
print(f"\\n[{status}, {time.perf_counter() - start}, {usage.ru_maxrss}]", file=sys.stderr)
"""


class Run(NamedTuple):
    seconds: float
    megabytes: float  # The peak resident size of its largest process.
    output: str


class Failed(Exception):
    """The command timed out, or its exit status was not 0."""


def measure(command, *, text="", timeout=3600, cache=None, folder=None):
    # An installed package has its bytecode; without it, imports take three times as long.
    environment = {k: v for k, v in os.environ.items() if k != "PYTHONDONTWRITEBYTECODE"}
    environment |= {"XDG_CACHE_HOME": str(cache)} if cache else {}
    launch = [sys.executable, "-S", "-c", LAUNCHER, *map(str, [timeout, *command])]
    done = subprocess.run(
        launch, input=text, capture_output=True, text=True, env=environment, cwd=folder
    )
    errors, _, last = done.stderr.rstrip().rpartition("\n")
    if done.returncode or json.loads(last)[0]:
        raise Failed(f"{command[0]} failed:\n{errors[-2000:]}\n{last}")
    _, seconds, kilobytes = json.loads(last)
    return Run(seconds, kilobytes / 1024, done.stdout)


def median_run(runs):
    return sorted(runs)[len(runs) // 2]


def cost(run):
    return f"{run.seconds:.2f} s, {run.megabytes:.0f} MB"


def heading(*names):
    print()
    row(*names)
    row(*["---"] * len(names))


def row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def verdict(is_right):
    return "right" if is_right else "WRONG"
