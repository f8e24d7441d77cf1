"""What all methods on the interpreter share: running the model, and giving up on an execution."""

from __future__ import annotations

from math import inf
from types import TracebackType

from ppl.errors import Error
from ppl.inference.problem import Problem
from ppl.interpreter.execution import INHERITED, QUERY, Effect, Execution, or_query
from ppl.interpreter.locate import located
from ppl.interpreter.values import Namespace, Value, is_array
from ppl.interpreter.walk import Paused, Walker
from ppl.numeric.random import ScalarRandom

# Values that are nothing but their content, so that one execution can take another's.
PLAIN = frozenset([float, bool, str, type(None)])


FAILED: Value = object()  # The result of an execution of probability zero.


class Impossible(Exception):
    """The execution has probability zero, so the rest of it does not run."""


class Meter(int):
    """An address that stands for UNADDRESSED. Every call tests its address, so it counts them."""

    calls = 0

    def __bool__(self) -> bool:
        self.calls += 1
        return False

    def work(self, skipped: int = 0) -> int:
        """The choices and factors that would take as long, with the calls that lead to them."""
        return (self.calls - skipped) // 10


class Handler(Execution):
    """Runs a model any number of times. As it stands, it draws from the prior and weighs."""

    parent: Execution
    follows_guides = False

    def __init__(self, problem: Problem, random: ScalarRandom | None) -> None:
        self.problem = problem
        self.effects = problem.effects
        self.work = 0  # Choices, factors and observed numbers so far.
        self.muted = False
        self.furthest: tuple[int, TracebackType | None] = (-1, None)
        super().__init__(problem.session, random, problem.parent)

    def restart(self) -> None:
        parent = self.parent
        self.log_weight = 0.0
        self.factors = 0  # How many this execution has passed.
        self.store = parent.store.copy()
        self.memo = {INHERITED: parent.memo} if parent.memo else {}

    def run(self, address: int) -> Value:
        """The result of one more execution, or FAILED."""
        self.restart()
        try:
            value = self.problem.model(self, address)
        except Impossible as failure:
            if self.factors > self.furthest[0]:
                self.furthest = self.factors, failure.__traceback__
            return FAILED
        return value if type(value) is not Namespace else self.result(value)

    def result(self, value: Value) -> Value:
        return or_query(value, self.memo)

    def sample(self, address: int, distribution: Value, options: Value) -> Value:
        self.work += 1
        return distribution.draw(self.random)

    def factor(self, address: int, score: float) -> None:
        self.work += 1
        self.log_weight += score
        if self.log_weight == -inf:
            raise Impossible
        self.factors += 1

    def observe(self, address: int, distribution: Value, value: Value) -> None:
        if type(value) not in PLAIN:
            numbers = getattr(value, "data", value)  # Those of a tensor.
            self.work += len(numbers) if is_array(numbers) else 0
        self.factor(address, distribution.log_likelihood(value))

    def effect(self, kind: Effect) -> bool:
        if kind == "output" and self.muted:
            return False
        self.effects.add(kind)
        return super().effect(kind)

    def never_held(self, message: str, advice: str | None = None) -> Error:
        """An error at the statement that stopped the execution that came furthest."""
        error = Error(message, label="no execution got past this", help=advice)
        return located(error.with_traceback(self.furthest[1]))

    def pause(self, walker: Walker) -> Paused:
        self.share_memo()
        return walker.fork()

    def share_memo(self) -> None:
        """Move memoised values to layers that copies share, each twice the size of the next."""
        layer = self.memo
        if len(layer) > 32:
            while len(layer.get(INHERITED, layer)) <= 2 * len(layer) and INHERITED in layer:
                below = layer[INHERITED]
                layer = {**below, **{k: v for k, v in layer.items() if k != INHERITED}}
            self.memo = {INHERITED: layer, **({QUERY: layer[QUERY]} if QUERY in layer else {})}
