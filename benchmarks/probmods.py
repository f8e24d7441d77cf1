"""WebPPL on each code box of the ProbMods book that it can run outside a browser.

`ppl` is timed on the box as written, drawing its charts. WebPPL has no charts here, so it writes
what they would show as JSON. Where that does not depend on the seed, `ppl` must write the same
numbers. Only the ten least leads, and wrong answers, are listed.
"""

import re
import tempfile
from math import isclose
from pathlib import Path
from statistics import geometric_mean

from measure import PPL, Failed, cost, heading, measure, row, verdict

BOX = re.compile(r"(?ms)^[ \t]*(~~~|```)[^\n]*\n(.*?)^[ \t]*\1")
CHART = re.compile(r"\bviz\.\w+(?=\s*\()")
NUMBER = re.compile(r"-?\d+\.?\d*(?:e[-+]?\d+)?")
AS_JSON = """
var print = function(x) {
  console.log('@@' + (x && x.score && (x.isContinuous || !x.support) ? '' : JSON.stringify(x)));
};
var display = print, viz = print, vizPrint = print;
"""
PATIENCE = 60  # Seconds, after which a box counts as one that WebPPL cannot run.


def boxes(clone):
    for page in sorted(clone.glob("chapters/*.md")):
        for number, (_, text) in enumerate(BOX.findall(page.read_text()), 1):
            yield f"{page.stem} {number}", text


def numbers(output):
    lines = [line for line in output.splitlines() if line.startswith("@@")]
    return sorted(float(number) for line in lines for number in NUMBER.findall(line))


def agrees(probed, seed, theirs):
    """None, if the output is random."""
    # Two samples of a coin now and then give the same count.
    outputs = {measure([PPL, "run", probed, "--seed", seed + n]).output for n in range(3)}
    ours, expected = numbers(min(outputs)), numbers(theirs)
    if len(outputs) > 1 or re.search(r"MCMC|SMC|forward|rejection|repeat", probed.read_text()):
        return None
    same = [isclose(a, b, rel_tol=1e-6, abs_tol=1e-9) for a, b in zip(ours, expected, strict=False)]
    return len(ours) == len(expected) and all(same)


def race(text, options, folder):
    written, probed = folder / "written.wppl", folder / "probed.wppl"
    written.write_text(text)
    probed.write_text(AS_JSON + CHART.sub("print", text))
    try:
        peer = measure([options.webppl, probed, "--random-seed", options.seed], timeout=PATIENCE)
    except Failed:
        return None
    own = measure([PPL, "run", written, "--seed", options.seed])
    return own, peer, agrees(probed, options.seed, peer.output)


def run(options):
    with tempfile.TemporaryDirectory() as folder:
        results = [
            (name, *result)
            for name, text in boxes(options.probmods)
            if re.search(options.only, name) and (result := race(text, options, Path(folder)))
        ]
    if not results:
        return True
    results.sort(key=lambda result: result[2].seconds / result[1].seconds)
    _, ours, theirs, checks = zip(*results, strict=True)
    leads = [peer.seconds / own.seconds for own, peer in zip(ours, theirs, strict=True)]
    heading("box", "ppl", "WebPPL", "lead", "answer")
    for place, (name, own, peer, check) in enumerate(results):
        if place < 10 or check is False:
            answer = "random" if check is None else verdict(check)
            row(name, cost(own), cost(peer), f"{leads[place]:.1f}x", answer)
    own, peer = (sum(each.seconds for each in runs) for runs in (ours, theirs))
    print(f"\n{len(results)} boxes in {own:.0f} s against {peer:.0f} s", end="; ")
    print(f"geometric mean {geometric_mean(leads):.1f}x; {checks.count(True)} compared and right")
    return False not in checks
