"""What `mem`, `cache` and `query` in the prelude are built on."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from marshal import dumps
from typing import Any, NoReturn, TypeVar

from ppl.inference.handler import PLAIN, Handler
from ppl.inference.problem import Problem, Proxy, caller_of
from ppl.inference.remember import State, held_by
from ppl.interpreter.builtins import amend, builtin, define
from ppl.interpreter.closures import closure_parts
from ppl.interpreter.convert import to_string
from ppl.interpreter.execution import (
    ABSENT,
    INHERITED,
    QUERY,
    UNADDRESSED,
    Effect,
    Execution,
    recall,
)
from ppl.interpreter.identity import outcome_key
from ppl.interpreter.intrinsics import apply, require_function
from ppl.interpreter.values import Foreign, Namespace, Value
from ppl.numeric.node import Unstageable
from ppl.numeric.random import derive_seed
from ppl.posterior.answers import Outcomes
from ppl.posterior.marginal import Marginal

T = TypeVar("T")

define("dp", Namespace("dp"))


class Table(Foreign):
    """The identity of one memoised function, which `owner` made."""

    __slots__ = ("is_random", "latest", "most", "owner", "results", "token")
    kind = "memo table"

    def __init__(self, owner: Execution, most: float | None) -> None:
        self.owner = owner
        self.token = object()
        # The rest serves `cache`, and holds what every execution would find.
        self.most = most
        self.results: dict[Hashable, tuple[Value, State | None]] = {}
        self.latest: Value = None
        self.is_random = False

    def parts(self) -> Sequence[Value]:
        return (self.token,)

    def shares_objects(self) -> bool:
        """Whether `==` could tell one of its results from the same one computed again."""
        results = [result for result, _ in self.results.values()]
        lists = [each.answer.values for each in results if _is_listed(each)]
        others = [each for each in results if not _is_listed(each)]
        return not all(PLAIN.issuperset(map(type, values)) for values in (others, *lists))


def _is_listed(value: Value) -> bool:
    return type(value) is Marginal and isinstance(value.answer, Outcomes)


def tables_in(memo: dict[Any, Value] | None) -> set[Table]:
    """Those with a result in `Execution.memo`, or in the layers that it inherits."""
    if not memo:
        return set()
    return {key[0] for key in memo if type(key) is tuple} | tables_in(memo.get(INHERITED))


@builtin("$newMem", effectful=True)
def new_table(execution: Execution, address: int, function: Value, most: Value = None) -> Table:
    require_function(function)
    return Table(execution, most if type(most) is float and most >= 1 else None)


@builtin("$memKey")
def key_of(table: Table, arguments: Value) -> tuple[Table, Hashable]:
    if len(arguments) == 1 and type(only := arguments[0]) in (float, str) and only == only:
        return table, (only,)
    return table, outcome_key(arguments) if arguments else ()


@builtin("$memHas", effectful=True)
def has(execution: Execution, address: int, key: tuple[Table, Hashable]) -> bool:
    if key[0].owner is not execution or not isinstance(execution, Handler):
        _reach(execution, key[0])
    memo = execution.memo
    return key in memo or (INHERITED in memo and recall(memo, key) is not ABSENT)


@builtin("$memGet", effectful=True)
def get(execution: Execution, address: int, key: Hashable) -> Value:
    memo = execution.memo
    return memo[key] if key in memo else recall(memo, key)


@builtin("$memSet", effectful=True)
def put(execution: Execution, address: int, key: Hashable, value: Value) -> Value:
    execution.memo[key] = value
    return value


def _reach(execution: Execution, table: Table) -> None:
    """Tell each inference between this execution and the table's owner that it depends on it."""
    owner = table.owner
    while isinstance(execution, Handler | _Probe):
        if execution is owner or (isinstance(execution, Handler) and execution is caller_of(owner)):
            return
        if isinstance(execution, _Probe):
            raise _Random(execution)
        execution.effects.add("memo")
        execution = execution.parent
    execution.effect("state")


def assume_all_was_read(problem: Problem) -> None:
    """Staging records no effects, so count it as reading whatever state the model can reach."""
    handler = Handler(problem, None)
    handler.effect("state")
    for value in held_by([problem.model, problem.parent.store]).values():
        if type(value) is Table and (value.is_random or not value.results):
            _reach(handler, value)


class _Random(Exception):
    """The call that this probe was making depends on the execution."""


class _Probe(Proxy):
    """Makes a call of a cached function, for as long as nothing in it is random."""

    parent: Execution

    def __init__(self, parent: Execution, function: Value, arguments: Value) -> None:
        self.session, self.random, self.parent = parent.session, parent.random, parent
        self.store, self.memo = parent.store.copy(), {}
        self.call = function, arguments
        self.seeds = 0
        self.uses_state = False

    def sample(self, *_: Any, **__: Any) -> NoReturn:
        raise _Random(self)

    factor = observe = sample

    def effect(self, kind: Effect) -> bool:
        self.uses_state |= kind == "state"
        if kind == "output":
            self.session.races = []  # The machine would find this call's result, and not print.
        return self.parent.effect(kind)

    def once(self, address: int, compute: Callable[[int], T]) -> T:
        """A nested sampler is seeded from the arguments, so any execution would get the same."""
        parts = closure_parts(self.call[0])
        place = parts[0].span.start if parts else 0
        self.seeds += 1
        seed = self.session.settings.seed
        fingerprint = _fingerprint(outcome_key(self.call[1]))
        return compute(derive_seed(seed, place, fingerprint, self.seeds))


def _fingerprint(key: Hashable) -> int:
    """A hash of an `outcome_key` that is the same in every process."""
    from zlib import crc32

    if isinstance(key, tuple):
        return crc32(repr([_fingerprint(part) for part in key]).encode())
    if isinstance(key, frozenset):
        return sum(map(_fingerprint, key))
    return crc32(ascii(key).encode()) if isinstance(key, float | str | bytes) else 0


@builtin("$cacheHas", effectful=True)
def is_cached(
    execution: Execution, address: int, table: Table, function: Value, arguments: Value
) -> bool:
    """Whether the call has one result for all executions. If so, `$cacheGet` gives it next."""
    key, results = _cache_key(arguments), table.results
    known = results.get(key)
    if known and (known[1] is None or known[1].holds_in(execution)):
        table.latest = known[0]
        return True
    if table.is_random:
        return False
    probe = _Probe(execution, function, arguments)
    try:
        value = apply(probe, UNADDRESSED, function, arguments)
    except _Random as random:
        if random.args[0] is not probe:
            raise
        table.is_random = True
        return False
    state = State.of(execution) if probe.uses_state else None
    if state and not state.holds_in(probe):  # A write to the store must be the caller's own.
        table.is_random = True
        return False
    if table.most and len(results) >= table.most:
        del results[next(iter(results))]
    results[key], table.latest = (value, state), value
    return True


def _cache_key(arguments: Value) -> Hashable:
    try:
        # Far quicker than a structural key. Arguments that it tells apart are only computed twice.
        return dumps(arguments, 2)
    except ValueError:
        return outcome_key(arguments)


def shared_result(table: Table, arguments: Value) -> Value:
    """The one that holds whatever the store may be, or ABSENT."""
    result, state = table.results.get(_cache_key(arguments), (ABSENT, None))
    return ABSENT if state else result


def share(table: Table, arguments: Value, result: Value) -> None:
    table.results[_cache_key(arguments)] = result, None


for _name in ("$memHas", "$memGet", "$memSet", "$cacheHas"):
    amend(_name, is_addressed=False)


@builtin("$cacheGet")
def cached(table: Table) -> Value:
    return table.latest


@builtin("query.add", effectful=True)
def add_to_query(execution: Execution, address: int, name: Value, value: Value) -> None:
    """Adds a field to the object that a model gives by returning `query`."""
    execution.effect("state")
    if isinstance(execution, _Probe):
        raise _Random(execution)
    if execution.parent is not None and not isinstance(execution, Handler):
        raise Unstageable("`query` is used")
    execution.memo[QUERY] = {**execution.memo.get(QUERY, {}), to_string(name): value}
