"""The functions that the machine asks about of its own accord."""

from __future__ import annotations

from collections.abc import Callable
from math import inf
from typing import Any

from ppl.distributions.base import Distribution
from ppl.distributions.domains import BOOLEANS
from ppl.distributions.independent import Independent
from ppl.inference import memo
from ppl.inference.exact.agenda import STRATEGIES, strategy_for
from ppl.inference.machine.core import inferring, state
from ppl.inference.machine.core.describing import CONTENT, NUMBERS, SHALLOW
from ppl.inference.machine.gate import Declined
from ppl.inference.mcmc.trace_kernel import constrained, unconstrained
from ppl.inference.options import read_call
from ppl.inference.remember import held_by
from ppl.interpreter import members
from ppl.interpreter.convert import to_string
from ppl.interpreter.execution import ABSENT, Execution, recall
from ppl.interpreter.values import Procedure, Value, has_gaps
from ppl.library.probability import SAMPLE_OPTIONS, score_of
from ppl.numeric.node import Node, Unstageable

_SAMPLERS = {"forward": inferring.FORWARD, "rejection": inferring.REJECTION}
_PLAIN_OPTIONS = "method samples maxScore incremental maxExecutions strategy $fixed"


def helpers(
    caller: Execution, memoised: dict[Any, Value], random: Any, adopt: Callable[[Value], object]
) -> dict[int, tuple[Procedure, int]]:
    """Each with its first manner. `adopt` makes a value old, so that it keeps its identity."""

    def found(value: Value) -> list[Value]:
        if value is ABSENT:
            return []
        adopt(value)
        return [value]

    def recalled(table: memo.Table, arguments: Value) -> list[Value]:
        return found(recall(memoised, memo.key_of(table, arguments)))

    return {
        state.ASK_GET: (members.get, SHALLOW),
        state.ASK_TEXT: (lambda key, _: to_string(key), CONTENT),
        state.ASK_METHOD: (_method, CONTENT),
        state.ASK_DRAW: (lambda distribution, _: distribution.draw(random), NUMBERS),
        state.ASK_SCORE: (_score, NUMBERS),
        state.ASK_LIKELIHOOD: (_likelihood, NUMBERS),
        state.ASK_OUTCOMES: (_outcomes, NUMBERS),
        state.ASK_EXACT_OUTCOMES: (_outcomes, CONTENT),
        state.ASK_ELEMENTS: (lambda distribution, _: list(distribution.elements), NUMBERS),
        state.ASK_OPTIONS: (_options, SHALLOW),
        state.ASK_UNCONSTRAINED: (unconstrained, NUMBERS),
        state.ASK_CONSTRAINED: (constrained, NUMBERS),
        state.ASK_MEMOISED: (recalled, CONTENT),
        state.ASK_CACHED: (lambda *call: found(memo.shared_result(*call)), CONTENT),
        state.ASK_STORED: (lambda store, key, held: {**store, to_string(key): held[0]}, SHALLOW),
        state.ASK_REQUEST: (lambda options, _: _request(caller, options), CONTENT),
    }


def make_object(*given: Value) -> Value:
    """Its keys, and then the array of its values."""
    return dict(zip(map(to_string, given[:-1]), given[-1], strict=True))


def _method(receiver: Value, name: str) -> Value:
    callee, before = members.callee_of(receiver, name)
    return callee if before else None


def _score(distribution: Distribution, value: Value) -> Any:
    _refuse_numbers_as_truths(distribution, value)
    return score_of(distribution, value)


def _likelihood(distribution: Distribution, value: Value) -> Any:
    if has_gaps(value):
        raise Declined("an observation has gaps")
    _refuse_numbers_as_truths(distribution, value)
    return distribution.log_likelihood(value)


def _refuse_numbers_as_truths(distribution: Distribution, value: Value) -> None:
    """Such a family would take a node for a boolean, where here it is a number."""
    while isinstance(distribution, Independent) and distribution.elements:
        distribution = distribution.elements[0]
    support = distribution.support
    is_boolean = getattr(support, "each", support) is BOOLEANS
    if is_boolean and Node in map(type, held_by([value]).values()):
        raise Unstageable("a number is scored as a boolean")


def _outcomes(distribution: Distribution, _: None) -> list[Value]:
    outcomes = distribution.listed("enumeration")
    return [[value for value, _ in outcomes], [score for _, score in outcomes]]


def _request(caller: Execution, options: Value) -> list[float]:
    # The command line amends no call that the machine makes, and any function does for a model.
    request = read_call(caller, {**(options or {}), "$fixed": True}, _request)[1]
    given = request.options or {}
    is_known = request.method in ("auto", "enumerate", *_SAMPLERS)
    if not (is_known and given.keys() <= set(_PLAIN_OPTIONS.split())):
        raise Declined(f"`Infer` is asked for {request.method}, with the options {[*given]}")
    if request.method in _SAMPLERS:
        method, most = _SAMPLERS[request.method], request.samples or 0
    else:
        method, most = [*STRATEGIES].index(strategy_for(given)), given.get("maxExecutions", inf)
    return [float(method), float(most), given.get("maxScore", 0.0)]


def _options(options: Value, _: None) -> list[Value]:
    if "block" in options or not options.keys() <= set(SAMPLE_OPTIONS):
        raise Declined("a choice is in a named block")
    return [options.get("driftKernel"), options.get("guide")]
