"""What the machine does about each built-in: carry it out, run another, or ask Python."""

from __future__ import annotations

from ppl.inference.machine.core import families, primitives
from ppl.inference.machine.core.describing import ARRANGING, CONTENT, NUMBERS, SHALLOW
from ppl.interpreter.builtins import Builtin

PRIMITIVES = {
    "Bernoulli": families.BERNOULLI,
    "RandomInteger": families.RANDOM_INTEGER,
    "Discrete": families.DISCRETE,
    "Categorical": families.CATEGORICAL,
    "%gathers": primitives.NEVER,
    "$sortedByKeys": primitives.NEVER,  # The prelude then sorts by itself.
    "$upTo": primitives.UP_TO,
    "_.range": primitives.UP_TO,
    "cons": primitives.CONS,
    "$items": primitives.ITEMS,
    "$list": primitives.ITEMS,
    "$indices": primitives.INDICES,
    "$places": primitives.INDICES,
    "_.toArray": primitives.COPY,
    "first": primitives.FIRST,
    "last": primitives.LAST,
    "rest": primitives.REST,
    "snoc": primitives.SNOC,
    "%push": primitives.SNOC,
    "array#concat": primitives.CONCAT,
    "array#slice": primitives.SLICE,
    "$reversed": primitives.REVERSED,
    "$compress": primitives.COMPRESS,
    "sum": primitives.SUM,
    "array#indexOf": primitives.INDEX_OF,
    "_.indexOf": primitives.INDEX_OF,
    "array#includes": primitives.INCLUDES,
    "_.includes": primitives.INCLUDES,
    "distribution#score": primitives.SCORE,
    "distribution#support": primitives.VALUES,
    "$values": primitives.VALUES,
    "$mean": primitives.MEAN,
    "$average": primitives.AVERAGE,
    "flip": primitives.FLIP,
    "uniformDraw": primitives.DRAW_ITEM,
    "sample": primitives.SAMPLE,
    "distribution#sample": primitives.DEFINE,
    "%define": primitives.DEFINE,
    "factor": primitives.FACTOR,
    "condition": primitives.CONDITION,
    "observe": primitives.OBSERVE,
    "%observeEqual": primitives.OBSERVE_EQUAL,
    "$newMem": primitives.NEW_TABLE,
    "%store": primitives.WRITE_STORE,
    "$followsGuides": primitives.FOLLOWS_GUIDES,
    "console.log": primitives.OUTPUT,
    "print": primitives.OUTPUT,
    "apply": primitives.APPLY,
}

# Those that only `prelude/machine.ppl` and the bytecode call.
OWN_PRIMITIVES = {
    "$room": primitives.ROOM,
    "$recall": primitives.RECALL,
    "$keep": primitives.KEEP,
    "$recallCached": primitives.RECALL_CACHED,
    "$keepCached": primitives.KEEP_CACHED,
    "$applyAtKey": primitives.APPLY_AT_KEY,
    "$begin": primitives.BEGIN,
    "$arrive": primitives.ARRIVE,
    "%pass": primitives.PASS,
    "%readStore": primitives.READ_STORE,
}

# What `prelude/machine.ppl` has in place of a built-in, and of a name in the rest of the prelude.
SUBSTITUTES = {"Infer": "$inferred", "%each": "$eachItem", "$best": "$bestItem"}
RENAMED = {"$callMem": "$memoised", "$callCached": "$shared"}
MAPS = {2: "$map1", 3: "$map2"}  # By the number of arguments.

# The built-ins that draw from a family with a quick path.
DRAWS = {
    "flip": families.BERNOULLI,
    "bernoulli": families.BERNOULLI,
    "randomInteger": families.RANDOM_INTEGER,
    "discrete": families.DISCRETE,
    "categorical": families.CATEGORICAL,
}

OPERATOR_PRIMITIVES = {"items": primitives.ITEMS, "concat": primitives.CONCAT}
SHALLOW_OPERATORS = ("typeof", "in", "items", "concat", "merge", "drop", "omit")


def primitive_of(builtin: Builtin) -> int:
    if builtin.name in PRIMITIVES:
        return PRIMITIVES[builtin.name]
    return primitives.DRAW if builtin.draws_from else primitives.ASKED


def manner_of(builtin: Builtin) -> int:
    """What staging may leave unknown in its arguments, a plan may leave open."""
    if builtin.name in ("$grouped", "$ordered"):  # These only move their first argument's items.
        return ARRANGING
    return {"structural": SHALLOW, "numeric": NUMBERS}.get(builtin.staging, CONTENT)
