"""Choices and evidence, and the questions that a program can ask of a distribution."""

from __future__ import annotations

from math import inf
from typing import Any

from ppl.distributions.base import Distribution, average
from ppl.distributions.domains import every
from ppl.distributions.finite import Bernoulli, UniformDraw
from ppl.distributions.independent import Independent
from ppl.distributions.real import Uniform
from ppl.distributions.tensor import Tensor, is_number
from ppl.errors import Error, did_you_mean
from ppl.interpreter import operators
from ppl.interpreter.builtins import amend, builtin, lookup
from ppl.interpreter.convert import show, to_number, truthy
from ppl.interpreter.execution import Execution
from ppl.interpreter.values import (
    MISSING_TYPES,
    NULL,
    Column,
    Missing,
    Value,
    has_gaps,
    is_array,
    is_function,
    own_keys,
)
from ppl.numeric import ops
from ppl.numeric.node import Node, Symbolic

SAMPLE_OPTIONS = ("guide", "driftKernel", "block", "noAutoGuide", "reparam")

_FAIR_COIN = Bernoulli(0.5)
_UNIT_UNIFORM = Uniform(0.0, 1.0)
_coin = Bernoulli.constructor()


@builtin("sample", effectful=True, staging="numeric")
def sample(execution: Execution, address: int, dist: Value, options: Value = None) -> Value:
    """A random choice from `dist`. The options are `guide`, `driftKernel` and `block`."""
    if not isinstance(dist, Distribution):
        raise _not_a_distribution("sample", dist)
    if options is not None:
        _check_options(options, 1)
    return execution.sample(address, dist, options)


@builtin("factor", effectful=True, staging="numeric")
def factor(execution: Execution, address: int, score: Value) -> None:
    """Adds `score` to the log-weight of this execution."""
    if not (score < inf if type(score) is float else type(score) is Node):
        if type(score) is Missing:
            raise score.error()
        raise Error(
            "the score of `factor` is " + ("infinite" if score == inf else "not a number"),
            label=f"this is {show(score)}",
            help="to require something, use `condition`" if type(score) is bool else None,
            argument=0,
        )
    return execution.factor(address, score)


@builtin("condition", effectful=True, staging="numeric")
def condition(execution: Execution, address: int, test: Value) -> None:
    """Rules out this execution unless `test` holds."""
    if type(test) is Node:
        fails = ops.either(ops.equal(test, 0.0), ops.is_nan(test))
        return execution.factor(address, ops.where(fails, -inf, 0.0))
    if type(test) is not bool:
        _refuse_untested(test)
    return execution.factor(address, 0.0 if test is True or truthy(test) else -inf)


def _refuse_untested(test: Value) -> None:
    """JavaScript takes these for true, so the condition would silently do nothing."""
    if isinstance(test, Distribution):
        what, advice = "a distribution", "use `observe(distribution, true)`"
    elif is_function(test):
        what, advice = "a function", "call it"
    elif is_array(test) and test and type(test[0]) is bool:
        what, advice = "an array", "use `all(idF, array)` or `any(idF, array)`"
    else:
        return
    raise Error(f"this condition is {what}, not true or false", help=advice, argument=0)


@builtin("observe", effectful=True, staging="numeric")
def observe(
    execution: Execution, address: int, dist: Value, value: Value = None, options: Value = None
) -> Value:
    """Weighs this execution by the score of `value`, or of each of its items, and gives it back.

    A value or item that is `null`, undefined or an empty cell is drawn instead. With one boolean
    argument this is `condition`.
    """
    if not isinstance(dist, Distribution):
        if type(dist) is not bool or value is not None:
            error = _not_a_distribution("observe", dist)
            if isinstance(value, Distribution):
                error.help = "the distribution comes first: `observe(distribution, value)`"
            raise error
        return execution.factor(address, 0.0 if dist else -inf)
    if type(value) is not float:
        if type(value) in MISSING_TYPES:
            if options is not None:
                _check_options(options, 2)
            _count_missing(execution, [value])
            return execution.sample(address, dist, options)
        if has_gaps(value):
            return lookup("$observeEach")(execution, address, dist, value)
    execution.observe(address, dist, value)
    return value


@builtin("$elements", staging="numeric")
def elements_of(dist: Value, values: Value) -> Value:
    """The distribution of each item; none if the array is one value."""
    if _distribution("observe", dist).batch(values) is None:
        return []
    return dist.elements if type(dist) is Independent else [dist] * len(values)


@builtin("$gaps", staging="structural")
def places_of_gaps(values: Value, wanted: bool) -> Value:
    """The places of the items that are missing or hold one that is, or else of the others."""
    gaps = [type(each) in MISSING_TYPES or has_gaps(each) for each in values]
    return [float(place) for place, is_gap in enumerate(gaps) if is_gap is wanted]


@builtin("$filledIn", staging="structural")
def filled_in(values: Value, places: Value, items: Value) -> Value:
    copy = Column(values) if type(values) is Column else list(values)
    for place, item in zip(places, items, strict=True):
        copy[int(place)] = item
    return copy


@builtin("%observeEqual", effectful=True, staging="numeric")
def observe_equal(execution: Execution, address: int, left: Value, right: Value) -> None:
    if isinstance(left, Distribution) == isinstance(right, Distribution):
        equal = operators.OPERATORS["=="](left, right)
        return condition(execution, address, every(equal) if is_array(equal) else equal)
    dist, value = (left, right) if isinstance(left, Distribution) else (right, left)
    try:
        if has_gaps(value):  # Nothing could see what was drawn for them.
            _count_missing(execution, dist.batch(value) or ())
            execution.observe(address, dist, value)
        else:
            observe(execution, address, dist, value)
    except Error as error:
        error.argument = None if error.argument is None else int(dist is left)
        raise
    return None


@builtin("%define", effectful=True, staging="numeric")
def define(execution: Execution, address: int, value: Value) -> Value:
    return execution.sample(address, value, None) if isinstance(value, Distribution) else value


@builtin("isMissing", staging="numeric")
def is_missing(value: Value) -> bool:
    """Whether `value` is an empty cell, `null` or undefined."""
    return type(value) in MISSING_TYPES


@builtin("flip", effectful=True, staging="numeric")
def flip(execution: Execution, address: int, p: Value = None) -> Value:
    """True with probability `p`, which is 0.5 unless given."""
    return execution.sample(address, _FAIR_COIN if p is None else _coin(p), None)


amend("flip", draws_from=lambda p=None: _FAIR_COIN if p is None else _coin(p))


@builtin("uniformDraw", effectful=True, staging="numeric")
def uniform_draw(execution: Execution, address: int, items: Value) -> Value:
    """One of `items`, all equally likely; undefined if there are none."""
    if type(items) is not list:
        items = items.get("vs", items) if isinstance(items, dict) else items
        items = list(items) if type(items) is str else items
        if not is_array(items):
            raise Error("`uniformDraw` needs an array", label=f"this is {show(items)}", argument=0)
    return execution.sample(address, UniformDraw(items), None) if items else None


@builtin("Math.random", effectful=True, staging="numeric")
def math_random(execution: Execution, address: int) -> Value:
    """A random choice from `Uniform(0, 1)`."""
    return execution.sample(address, _UNIT_UNIFORM, None)


amend("Math.random", draws_from=lambda: _UNIT_UNIFORM)


@builtin("distribution#sample", effectful=True, staging="numeric")
def sample_of(execution: Execution, address: int, dist: Distribution) -> Value:
    """The same as `sample(dist)`."""
    return execution.sample(address, dist, None)


@builtin("distribution#score", staging="numeric")
def score_of(dist: Distribution, value: Value) -> Any:
    """The log of the density or mass at `value`: `-Infinity` outside the support."""
    if type(value) is Missing:
        raise value.error()
    if dist.is_continuous and dist.is_scalar and type(value) in (bool, str):
        value = to_number(value)
    return dist.score(value)


@builtin("distribution#support", staging="numeric")
def support_of(dist: Distribution) -> Value:
    """The array of the values of a finite distribution."""
    return [value for value, _ in dist.listed("`support`")]


@builtin("distribution#cdf", staging="numeric")
def cdf_of(dist: Distribution, x: Value) -> Value:
    """The probability of a value that is at most `x`, or that for each item of `x`."""
    items = x.data if type(x) is Tensor else x
    if is_array(items):
        numbers = [item if is_number(item) else to_number(item) for item in items]
        return dist.cdf(numbers) if dist.support.shape else list(map(dist.cdf, numbers))
    return dist.cdf(x if is_number(x) else to_number(x))


@builtin("MAP", "distribution#MAP", staging="numeric")
def mode_of(dist: Value) -> Value:
    """The most probable value and its log-probability, as `{val, score}`."""
    value, score = _distribution("MAP", dist).mode()
    return {"val": value, "score": score}


@builtin("entropy", "distribution#entropy", staging="numeric")
def entropy_of(dist: Value) -> Any:
    """The entropy of a finite distribution, in nats."""
    return _distribution("entropy", dist).entropy()


@builtin("distribution#toJSON", staging="numeric")
def json_of(dist: Distribution) -> Value:
    """A finite distribution as `{probs, support}`."""
    return dist.to_json()


@builtin("dists.isDist", staging="numeric")
def is_distribution(value: Value) -> bool:
    """Whether `value` is a distribution."""
    return isinstance(value, Distribution)


@builtin("$mean", staging="numeric")
def mean_of(dist: Value) -> Value:
    return _distribution("expectation", dist).mean()


@builtin("$values", staging="numeric")
def values_of(dist: Value) -> Value:
    return [value for value, _ in _distribution("expectation", dist).listed("an expectation")]


@builtin("$average", staging="numeric")
def average_of(dist: Distribution, values: Value) -> Value:
    """The mean of `values`, which stand for the outcomes of `dist`."""
    return average(zip(values, [s for _, s in dist.listed("an expectation")], strict=True))


@builtin("$swapInfinities")
def swap_infinities(value: Value, to_text: bool) -> Value:
    """JSON has no infinities, so a serialised distribution spells them out."""
    if is_array(value):
        return [swap_infinities(item, to_text) for item in value]
    if isinstance(value, dict):
        return {key: swap_infinities(item, to_text) for key, item in value.items()}
    if to_text:
        return show(value) if value in (inf, -inf) else value
    return to_number(value) if value in ("Infinity", "-Infinity") else value


def _distribution(user: str, value: Value) -> Distribution:
    if not isinstance(value, Distribution):
        raise _not_a_distribution(user, value)
    return value


def _not_a_distribution(user: str, value: Value) -> Error:
    drawn = type(value) in (float, bool, Node)
    advice = "`gaussian(0, 1)` draws a number; the distribution is `Gaussian(0, 1)`, in capitals"
    return Error(
        f"`{user}` needs a distribution",
        label=f"this is {show(value)}",
        help=advice if drawn else None,
        argument=0,
    )


def _check_options(options: Value, argument: int) -> None:
    if not isinstance(options, dict):
        label = f"this is {show(options)}"
        raise Error("the options of a choice must be an object", label=label, argument=argument)
    for key in own_keys(options):
        if key not in SAMPLE_OPTIONS:
            advice = did_you_mean(key, SAMPLE_OPTIONS)
            raise Error(f"`sample` has no option `{key}`", help=advice, argument=argument)
    if (name := options.get("block")) is not None and not isinstance(name, str | Symbolic):
        label = f"its `block` is {show(name)}"
        raise Error("the name of a block must be a string", label=label, argument=argument)


def _count_missing(execution: Execution, values: Any) -> None:
    """An empty cell is known by its place, and a `null` by how many came before it in this run."""
    nulls = execution.memo.get(NULL, 0.0)
    for value in values:
        if type(value) is Missing:
            execution.session.missing.add((value.file, value.row, value.column))
        elif type(value) in MISSING_TYPES:
            nulls += 1.0
            execution.session.missing.add(nulls)
    if nulls:
        execution.memo[NULL] = nulls
