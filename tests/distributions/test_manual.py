"""docs/distributions.md is made from the declarations. Run this file as a script to refresh it."""

from inspect import getdoc
from pathlib import Path

from ppl.distributions.index import ALIASES, NAMES, family_named

PAGE = Path(__file__).parents[2] / "docs" / "distributions.md"

INTRODUCTION = """\
<!-- Generated: run `python tests/distributions/test_manual.py` after changing a family. -->
# Distributions

| form | meaning |
| --- | --- |
| `Gaussian({mu: 0, sigma: 1})`, `Gaussian(0, 1)` | a distribution, by name or in order |
| `gaussian(0, 1)` | `sample(Gaussian(0, 1))`; every family has such a sampler |
| `Gaussian([0, 5], 1)` | an array of independent values, for any family of single values |
| `observe(d, [1.2, 0.7])` | observes each item, unless the values of `d` can be arrays |
| `observe(d, null)` | not observed: gives a draw |
| `d.score(x)` | the log of the density or mass; `-Infinity` outside the support |
| `d.cdf(x)` | the probability of a number that is at most `x` |
| `d.sample()` | `sample(d)` |
| `d.support()`, `d.MAP()`, `d.entropy()`, `expectation(d, f)` | for up to two million values |
| `d.params`, `d.isContinuous` | its parameters, and its kind |

A plain array serves wherever a vector or matrix does, and the values are then plain arrays too.
An observed 0 or 1 counts as `false` or `true`. An invalid, missing or misspelt parameter is an
error, as is an observation of the wrong type, or one at which the density is infinite. A missing
item of an observed array adds no evidence, and is drawn in the array that `observe` gives.
"""


def entry(name):
    family = family_named(name)
    others = [f"`{alias}`" for alias, target in ALIASES.items() if target == name]
    lines = [f"## {name}", "", f"`{family.signature()}`" + "".join(f", or {x}" for x in others)]
    lines += ["", getdoc(family), ""]
    for parameter, kind in family.parameters.items():
        optional = "; optional" if parameter in family.optional else ""
        lines.append(f"- `{parameter}`: {kind.words}{optional}")
    return "\n".join(lines).rstrip() + "\n"


def manual():
    return "\n".join([INTRODUCTION, *map(entry, sorted(set(NAMES) - set(ALIASES), key=str.lower))])


def test_the_manual_is_current():
    assert PAGE.read_text(encoding="utf-8") == manual()


if __name__ == "__main__":
    PAGE.write_text(manual(), encoding="utf-8")
