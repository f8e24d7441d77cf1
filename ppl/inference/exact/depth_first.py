"""The quick way to visit every execution: each choice is a loop over the rest of the program.

It takes the executions in the order that `replaying.py` does. Anything unusual, such as output or
an error, it leaves to that.
"""

from __future__ import annotations

from collections.abc import Iterator
from math import fsum, inf
from operator import length_hint
from typing import Any, NoReturn

from ppl.inference.exact.survey import NotEnumerable, Survey
from ppl.inference.handler import Impossible
from ppl.inference.problem import Problem
from ppl.interpreter.execution import Effect, Uncopyable
from ppl.interpreter.locate import EXHAUSTION, FAULTS
from ppl.interpreter.passing import PASSED, Continuation, Unforeseen, Versions
from ppl.interpreter.values import Namespace, Value
from ppl.posterior.posterior import Posterior


class Faulty(Exception):
    """The program has an error, which this code cannot place."""


class _Stopped(Exception):
    """The user has asked for what there is."""


class _Unusual(Exception):
    """It passes through nested inferences, since it is meant for the one that raised it."""


def run(problem: Problem, versions: Versions) -> Posterior | None:
    """None if the model must be replayed instead. May raise Faulty."""
    model = problem.model
    while True:
        search, known = _Search(problem), len(versions.choosing)
        try:
            versions.of(model)(model, search, search.finish)
        except Unforeseen as surprise:
            versions.learn(surprise.__traceback__)
            if len(versions.choosing) > known:
                continue
            return None
        except (Impossible, _Stopped):
            pass
        except _Unusual as unusual:
            if unusual.args[0] is not search:
                raise
            return None
        except (Uncopyable, NotEnumerable):
            if search.is_refused and search.is_auto:
                raise
            return None
        except (*FAULTS, *EXHAUSTION) as fault:
            raise Faulty from fault
        return search.posterior(not search.open) if search.values else None


class _Search(Survey):
    then: Continuation | None = None  # What follows the built-in that is running, if it may choose.
    is_refused = False
    waiting: list[float] = [1.0]  # noqa: RUF012 (it is replaced, and never changed)

    def __init__(self, problem: Problem) -> None:
        Survey.__init__(self, problem)
        self.open: list[tuple[Iterator[Any], int]] = []  # Each choice's outcomes, and their number.

    def finish(self, value: Value) -> None:
        self.arrive(value if type(value) is not Namespace else self.result(value))

    def sample(self, address: int, distribution: Value, options: Value) -> Value:
        outcomes = distribution.outcomes()
        if outcomes is None:
            self.unusual()
        then, self.then = self.then, None
        if then is None:
            raise Unforeseen
        count, left, opened = len(outcomes), reversed(outcomes), self.open
        self.work += count
        self.executions += count - 1
        opened.append((left, count))
        if self.work > self.next_review or len(opened) - self.factors > self.deepest:
            self.review()
        if self.session.stopping:
            raise _Stopped
        if self.memo:
            self.share_memo()
        weight, factors, store, memo = self.log_weight, self.factors, self.store, self.memo
        for value, score in left:
            if score != -inf:
                self.log_weight, self.factors = weight + score, factors
                self.store, self.memo = store.copy(), memo.copy()
                try:
                    then(value)
                except Impossible:
                    self.then = None
                if self.work > self.next_review:
                    self.review()
        opened.pop()
        return PASSED

    def review(self) -> None:
        share, depth, waiting = 1.0, 0, []
        for left, count in self.open:
            share, depth = share / max(count, 1), depth + (count > 1)
            waiting.append(share * length_hint(left))
        if depth - self.factors > self.deepest:
            self.unusual()  # Replaying knows which of those choices had only one possible value.
        self.deepest += len(self.open) - depth
        covered = fsum([*self.waiting, *[-each for each in waiting]])
        self.waiting, self.is_refused = waiting, True
        begun = share * count if length_hint(left) == count else 0.0
        self.forecast(sum(waiting) / max(covered + begun, share, 1e-300), is_endless=False)
        self.is_refused = False

    def effect(self, kind: Effect) -> bool:
        return super().effect(kind) if kind == "state" else self.unusual()

    def unusual(self, *_: Any, **__: Any) -> NoReturn:
        raise _Unusual(self)

    once = unusual
