"""Calls that are staged once for each set of arguments: `mem`, `cache`, nested `Infer`."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager, suppress
from math import inf
from typing import NamedTuple

from ppl.errors import Error
from ppl.graph.lifting import cells, repeat_checks, throughout
from ppl.graph.merging import Unreachable, distinct, sameness
from ppl.graph.model import Check, Choice, Evidence, Finite
from ppl.graph.path import Impossible, Path
from ppl.interpreter.closures import Box, closure_parts
from ppl.interpreter.execution import ABSENT, recall
from ppl.interpreter.identity import outcome_key
from ppl.interpreter.values import Procedure, Value, is_function
from ppl.numeric import ops
from ppl.numeric.node import Term, Unstageable
from ppl.posterior.answers import Outcomes
from ppl.posterior.marginal import Marginal
from ppl.posterior.posterior import Posterior

_MOST_CALLS = 20_000  # For the combinations of outcomes that one nested `Infer` is given.
_MOST_KINDS = 200  # Of rows. With more, it is staged once, as a function of the row.
_COST_OF_A_CALL = 4  # Against a step of the walk.


class _Staged(NamedTuple):
    """A remembered value, with the checks that each use of it must make."""

    value: Value
    checks: tuple[Check, ...]
    # If the call was made ahead of need: by which path, and the store, if it read that.
    early: Path | None = None
    store: dict[str, Value] | None = None


def each_outcome(path: Path, task: Procedure, arguments: Sequence[Value]) -> Value:
    """The task's value for each combination of the Finites in its arguments, if they are few."""
    arguments = list(map(path.workspace.contents.spelt_out, arguments))
    summary = path.workspace.contents.inside(arguments)
    indexes = {finite.index for finite in summary.finites}
    varying = [finite for finite in summary.finites if finite.index.row is not None]
    if summary.has_nodes and any(len(distinct(x.outcomes)[1]) > _MOST_KINDS for x in varying):
        with suppress(Unstageable), path.tentatively(), _within_row(path):
            return task(*arguments)
    if summary.is_opaque or (len(indexes) > 1 and cells(summary.finites) > _MOST_CALLS):
        return task(*arguments)
    path.spend(_COST_OF_A_CALL * cells(summary.finites))
    return _used(path, lambda *known: path.detached(lambda: task(*known)), arguments)


@contextmanager
def _within_row(path: Path) -> Iterator[None]:
    workspace = path.workspace
    before, workspace.is_within_row = workspace.is_within_row, True
    try:
        yield
    finally:
        workspace.is_within_row = before


def _used(path: Path, task: Procedure, arguments: Sequence[Value]) -> Value:
    value, checks = throughout(path, task, arguments)
    repeat_checks(path, checks)
    return value


def memoised(path: Path, table: Value, arguments: Value, function: Procedure) -> Value:
    """A call through `mem`. To make its choices ahead of need changes no probability, so one
    entry serves every branch, row and random key that may ask for it."""
    contents, answers = path.workspace.contents, path.workspace.answers
    arguments = contents.spelt_out(arguments)
    is_guarded, keys = path.guard != 1.0, contents.of(arguments).finites
    is_certain = not (is_guarded or keys or path.is_detached) and path.row is None
    may_be_spare = is_guarded or any(key.index.row is None for key in keys)

    def entry(*known: Value) -> _Staged:
        key = table, outcome_key(list(known))
        if key in answers:
            return answers[key]  # type: ignore[no-any-return]
        staged = recall(path.memo, key)
        if staged is ABSENT:
            steps, picks, uses = len(path.steps), len(path.picks), path.state_uses
            reads = path.store_reads
            if is_certain and path.script is None:
                staged = _Staged(function(*known), ())
            else:
                staged = _Staged(*path.detached(lambda: function(*known)))
            has_effect = any(type(step) is not Check for step in path.steps[steps:])
            if not has_effect and (picks, uses) == (len(path.picks), path.state_uses):
                answers[key] = staged
                return staged
            if contents.inside(known).has_nodes:
                raise Unstageable("a random number is the key of a memoised choice")
            if not is_certain:
                store = path.store if path.store_reads > reads else None
                staged = staged._replace(early=path, store=store)
                path.has_spare_choices |= may_be_spare and has_effect
            path.memo[key] = staged
        elif type(staged) is _Staged and staged.early:
            _require_same_if_late(path, staged)
            if is_certain:
                path.memo[key] = _Staged(staged.value, staged.checks)
        path.state_uses += 1
        if path.script is not None and table.owner.parent is not path:
            path.effect("state")  # This `Infer` depends on whether its caller has made the call.
        return staged if type(staged) is _Staged else _Staged(staged, ())

    return _used(path, lambda *known: entry(*known)[:2], arguments)


def _require_same_if_late(path: Path, staged: _Staged) -> None:
    """In some executions the call is first made only now, which must make no difference."""
    if staged.early is not path:
        raise Unstageable("whether this choice was memoised before the `Infer` is itself random")
    if staged.store is not None:
        path.effect("state")
        if staged.store is not path.store:
            raise Unstageable("which `globalStore` this memoised call reads is itself random")


def enumerated(
    path: Path, arguments: Sequence[Value], walk: Callable[[Path, Value], Value]
) -> Marginal:
    """An exact `Infer` whose probabilities are nodes, so that gradients pass through it."""
    model = _model_of(arguments)
    key = _identity(model, {})
    answers = path.workspace.answers
    if key not in answers:
        uses = path.state_uses
        staged = _Staged(*path.detached(lambda: _enumerate(path, model, walk)))
        if path.state_uses == uses:
            answers[key] = staged, model  # The key has ids, so what they belong to must live on.
    else:
        staged = answers[key][0]
    repeat_checks(path, staged.checks)
    return staged.value  # type: ignore[no-any-return]


def _model_of(arguments: Sequence[Value]) -> Value:
    first, second = (*arguments, None, None)[:2]
    options = first if isinstance(first, dict) else {}
    method = options.get("method") or "enumerate"
    if method not in ("enumerate", "auto") or options.keys() - {"method", "model", "$fixed"}:
        raise Unstageable("a nested `Infer` that is not exact depends on a random choice")
    model = (second or options.get("model")) if options is first else first
    if not is_function(model):
        raise Unstageable("a nested `Infer` has no model")
    return model


def _identity(value: Value, boxes: dict[int, int]) -> Hashable:
    """Equal for two closures only if they behave alike, `===` on what they captured included."""
    if type(value) is Box and hasattr(value, "value"):
        if id(value) in boxes:
            return Box, boxes[id(value)]
        boxes[id(value)] = len(boxes)
        return _identity(value.value, boxes)
    parts = closure_parts(value) if is_function(value) else None
    if parts is None:
        return sameness(value)
    return parts[0], *[_identity(each, boxes) for each in parts[1]]


def _enumerate(path: Path, model: Value, walk: Callable[[Path, Value], Value]) -> Marginal:
    """Depth first from the last value, as the interpreter does, re-running each prefix."""
    found: dict[Hashable, tuple[Value, list[Term]]] = {}
    script: list[int] | None = []
    while script is not None:
        inner = Path(path, path.workspace, path.span())
        inner.script, inner.depth = script, path.depth
        for value, weight in _execute(path, inner, model, walk):
            found.setdefault(outcome_key(value), (value, []))[1].append(weight)
        picks = [pick for pick, _ in inner.picks]
        while picks and picks[-1] == 0:
            picks.pop()
        script = [*picks[:-1], picks[-1] - 1] if picks else None
    weights = [ops.logsumexp(each) for _, each in found.values()]
    total = ops.logsumexp(weights) if weights else -inf
    impossible = Error(
        "the conditions of this `Infer` are impossible: every execution has zero weight"
    )
    if total == -inf:
        raise impossible
    path.check(ops.equal(total, -inf) + 0.0, impossible)
    outcomes = Outcomes([value for value, _ in found.values()], [each - total for each in weights])
    return Marginal(Posterior("enumerate", outcomes, exact=True))


def _execute(
    path: Path, inner: Path, model: Value, walk: Callable[[Path, Value], Value]
) -> list[tuple[Value, Term]]:
    """What one execution returns, with its log-weight. Its checks become the outer path's."""
    contents, result = path.workspace.contents, ABSENT
    try:
        result = contents.spelt_out(walk(inner, model))
    except (Impossible, Unreachable):
        pass
    except Error as error:
        inner.check(1.0, error)
    terms: list[Term] = []
    for step in inner.steps:
        assert type(step) is not Choice
        if type(step) is Evidence:
            terms.append(step.log_weight)
        elif type(step) is Check:
            has_weight = ops.less(-inf, ops.add_all(terms)) if terms else 1.0
            path.check(
                ops.both(has_weight, step.failed), step.cause, step.calls, step.failed_in_row
            )
    if result is ABSENT:
        return []
    weight = ops.add_all(terms) if terms else 0.0
    outcomes = result.outcomes if type(result) is Finite else [result]
    summary = contents.inside(outcomes)
    if summary.finites or summary.is_opaque:
        raise Unstageable("the result of a nested `Infer` has a random structure")
    if type(result) is not Finite:
        return [(result, weight)]
    return [
        (value, ops.where(ops.equal(result.index, float(place)), weight, -inf))
        for place, value in enumerate(outcomes)
    ]
