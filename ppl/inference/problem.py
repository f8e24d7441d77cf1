"""What every inference method is given."""

from __future__ import annotations

from math import inf
from typing import TYPE_CHECKING, NamedTuple

from ppl.interpreter.execution import ROOT, Execution
from ppl.interpreter.values import Procedure, Value
from ppl.interpreter.walk import Trap
from ppl.numeric.node import Unstageable

if TYPE_CHECKING:
    from ppl.graph.model import Model

DEFAULT_CHAINS = 4
_MANY_GUARDS = 100
_WORK_OF_A_STEP = 8  # Of staging, in choices and factors on the interpreter.


class Request(NamedTuple):
    """What was asked for, by the command line or by `Infer`. None leaves it to the method."""

    method: str = "auto"
    samples: int | None = None  # In all, over all chains; particles, for `smc`.
    burn: int | None = None
    lag: int | None = None
    chains: int | None = None
    options: dict[str, Value] | None = None  # The rest of `Infer`'s, under WebPPL's names.


class Unsuitable(Exception):
    """The method that `auto` picked has found that it does not suit the model."""


class Proxy(Execution):
    """Makes one call on behalf of its parent, and is no inference of its own."""


class Onlooker(Execution):
    """The execution of a script that is told of each outermost inference."""

    def inferring(self, problem: Problem) -> None:
        raise NotImplementedError


def caller_of(execution: Execution) -> Execution:
    """The execution itself, or the one that it stands in for."""
    while isinstance(execution, Proxy | Trap) and execution.parent is not None:
        execution = execution.parent
    return execution


class Problem:
    """A function of no arguments, and the execution from which it is to be inferred."""

    def __init__(self, model: Procedure, parent: Execution, request: Request, seed: int) -> None:
        self.model = model
        self.parent = parent
        self.session = parent.session
        self.request = request
        self.seed = seed
        self.may_give_up = False  # Whether a method may raise Unsuitable.
        self.is_declined = False  # By the machine.
        self.address = ROOT  # That of the call of `Infer`.
        self.obstacle: Unstageable | None = None  # Why there is no graph, once that is known.
        self.seems_endless = False  # Whether staging ran out deep in a random recursion.
        self.effects: set[str] = set()  # Those of its executions on the interpreter, so far.
        self.work = 0  # The choices and factors that an enumeration took.
        self.plain_work = 0  # What trials found a run to cost besides its choices and factors.
        self._graph: Model | None = None
        if self.session.settings.engine == "interpreter":
            self.obstacle = Unstageable("the interpreter was asked for")

    @property
    def is_nested(self) -> bool:
        """Whether another inference asked for this one, perhaps many times over."""
        return caller_of(self.parent).parent is not None

    @property
    def is_staged(self) -> bool:
        return self._graph is not None

    def option(self, name: str, default: Value = None) -> Value:
        value = (self.request.options or {}).get(name)
        return default if value is None else value

    def generosity(self) -> float:
        """The share of the usual unasked work to add. It dwindles as a script infers again."""
        if self.request.options is None:
            return 1.0
        if self.is_nested:
            return 0.0
        self.session.polished += 1
        return min(1, 2 / self.session.polished)

    def graph(self, work: float = inf) -> Model | None:
        """The staged model, if it can be had for about that much of the interpreter's work.

        Asking loads NumPy, which small jobs avoid.
        """
        if self._graph is None and self.obstacle is None:
            from ppl.graph.merging import TooLarge
            from ppl.graph.staging import BUDGET, stage

            budget = int(min(work / _WORK_OF_A_STEP, BUDGET))
            try:
                self._graph = stage(self.model, self.parent, budget)
            except TooLarge as obstacle:
                self.obstacle = obstacle if budget == BUDGET else None
                self.seems_endless = obstacle.guards > _MANY_GUARDS
            except Unstageable as obstacle:
                self.obstacle = obstacle
        return self._graph
