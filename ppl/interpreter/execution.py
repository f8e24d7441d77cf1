"""One run of a program: its log-weight, its state, and what its choices and evidence mean.

Each inference method is a subclass that gives `sample` and `factor` their meaning.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable
from typing import Any, Literal, TypeVar

from ppl.errors import Error
from ppl.interpreter.session import Session
from ppl.interpreter.values import Namespace, Value

T = TypeVar("T")

# What a call can do besides choosing, weighing and returning:
#   "output"    print, draw or write a file
#   "mutation"  change an array or object in place
#   "state"     read or write `globalStore`, a `mem` table or a parameter
#   "noise"     use randomness that is no choice, as a nested sampler does, or read the clock
Effect = Literal["output", "mutation", "state", "noise"]

# Addresses are hashes of the path of calls. Starting from UNADDRESSED saves computing them.
UNADDRESSED, ROOT = 0, 1


INHERITED = "inherited"  # The key under which a memo links to its parent's.
QUERY = "query"  # The key under which a memo holds the table of `query.add`.
ABSENT: Value = object()


def or_query(result: Value, memo: dict[Any, Value]) -> Value:
    """What a model gives: its result or, if that is `query`, the fields that it added."""
    return memo.get(QUERY, {}) if type(result) is Namespace and result.name == QUERY else result


def recall(memo: dict[Any, Value] | None, key: Hashable) -> Value:
    """The value under the key in `Execution.memo` or the layers that it inherits, or ABSENT."""
    while memo is not None:
        if key in memo:
            return memo[key]
        memo = memo.get(INHERITED)
    return ABSENT


class Uncopyable(Exception):
    """The program changed something that its copies share, so it must be re-run instead."""


class Execution:
    """As it stands, the execution of a script: it draws its choices and refuses evidence."""

    has_copies = False  # A walker sets this when it forks.

    def __init__(self, session: Session, random: Any, parent: Execution | None = None) -> None:
        self.session = session
        self.random = random  # A `numeric.random.ScalarRandom`.
        self.parent = parent  # The execution that called `Infer`.
        self.restart()

    def restart(self) -> None:
        """Forget the last run. What a run stores or memoises never reaches its parent."""
        parent = self.parent
        self.log_weight: Any = 0.0
        self.store: dict[str, Value] = parent.store.copy() if parent else {}
        self.memo: dict[Any, Value] = parent.memo.copy() if parent else {}

    def sample(self, address: int, distribution: Any, options: dict[str, Value] | None) -> Value:
        return distribution.draw(self.random)

    def factor(self, address: int, score: float) -> None:
        """Add to the log-weight. The score is a number below infinity."""
        raise Error(
            "evidence outside of any inference",
            help="add a top-level `return` to make this file a model, or move this into `Infer`",
        )

    def observe(self, address: int, distribution: Any, value: Value) -> None:
        self.factor(address, distribution.log_likelihood(value))

    def effect(self, kind: Effect) -> bool:
        """Called before each effect. False means that it is output that was already made."""
        if kind == "mutation" and self.has_copies:
            raise Uncopyable
        if self.parent is not None:
            return self.parent.effect(kind)
        session = self.session
        if kind == "mutation":
            session.races = []
            session.remembered.clear()
        elif kind == "output":
            session.outputs += 1
            if session.outputs <= session.outputs_shown:
                return False
            session.outputs_shown = session.outputs
        return True

    def once(self, address: int, compute: Callable[[int], T]) -> T:
        """`compute(seed)` with a new seed. A method that replays executions keeps the result."""
        self.effect("noise")
        return compute(self.random.spawn_seed())
