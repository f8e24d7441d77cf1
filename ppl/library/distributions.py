"""Gives each family its two built-ins, `Gaussian` and `gaussian`, when either is first used."""

from __future__ import annotations

from functools import cache, partial

from ppl.distributions.index import ALIASES, NAMES, family_named, sampler_names
from ppl.interpreter.builtins import amend, builtin, defer, define, lookup
from ppl.interpreter.execution import Execution
from ppl.interpreter.values import Procedure, Value


@cache
def _declare(name: str) -> None:
    samplers = sampler_names(name)
    if name in ALIASES:
        define(name, lookup(ALIASES[name]))
        define(samplers[0], lookup(sampler_names(ALIASES[name])[0]))
        return
    family = family_named(name)
    construct, count = family.constructor(), len(family.parameters)

    def sampler(execution: Execution, address: int, *arguments: Value) -> Value:
        return execution.sample(address, construct(*arguments[:count]), None)

    # The commonest arities, without the cost of a spread.
    def of_one(execution: Execution, address: int, first: Value) -> Value:
        return execution.sample(address, construct(first), None)

    def of_two(execution: Execution, address: int, first: Value, second: Value) -> Value:
        return execution.sample(address, construct(first, second), None)

    builtin(name, staging="numeric")(construct)
    by_count: dict[int, Procedure] = {1: of_one, 2: of_two}
    builtin(*samplers, effectful=True, staging="numeric")(by_count.get(count, sampler))
    amend(samplers[0], draws_from=lambda *arguments: construct(*arguments[:count]))


def install() -> None:
    for name in NAMES:
        for spelling in (name, *sampler_names(name)):
            defer(spelling, partial(_declare, name))
