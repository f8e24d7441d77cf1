"""A staged model: its choices, evidence and checks in the order of execution, and its result."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from ppl.errors import Span
from ppl.interpreter.values import Value
from ppl.numeric.node import Node, Symbolic, Term
from ppl.syntax.core import Step

if TYPE_CHECKING:
    from ppl.distributions.base import Distribution
    from ppl.graph.builder import Builder


class Finite(Symbolic):
    """A value of any type that is `outcomes[index]`.

    Outcomes may repeat, may have probability zero, and may hold symbolic values. A symbolic
    boolean is always a Finite; a bare node in a program's values is always a number.
    """

    __slots__ = ("index", "outcomes")

    def __init__(self, index: Node, outcomes: list[Value]) -> None:
        self.index = index
        self.outcomes = outcomes


class Choice(NamedTuple):
    """A random choice. `log_density` is normalised over `variables` whatever came before.

    A finite choice has one variable, an index into `value.outcomes`, and no `distribution`:
    `log_density` says all. Any other has one variable for each number in `value` (a node, or an
    array or tensor of them), and a distribution whose parameters may be nodes.

    Where `guard` is 0 the program does not make the choice. It then follows a stand-in prior
    and nothing else depends on it.
    """

    variables: tuple[Node, ...]
    value: Value
    log_density: Term
    distribution: Distribution | None
    guard: Term
    options: dict[str, Value] | None  # The second argument of `sample`.
    name: str
    span: Span


class Evidence(NamedTuple):
    """A term of the log-weight. It is 0 where the statement is not reached."""

    log_weight: Term
    span: Span
    is_prior: bool = False  # Only inside a nested `Infer`, where a choice is a known pick.


class Check(NamedTuple):
    """Where `failed` is 1 and the weight so far is not zero, the program stops with an error.

    `graph/replay.py` finds the error. Past a failed check the other nodes hold arbitrary values,
    NaN included, but an index stays in range.
    """

    failed: Term
    span: Span
    cause: Value = None  # An Error, a distribution that must be valid, or a Finite of those.
    failed_in_row: Term = 1.0  # In a loop over data, `failed` is whether this holds in any row.
    calls: tuple[Step, ...] = ()  # The user's steps in progress, innermost first.


class Model(NamedTuple):
    """No step varies with a row. `result` is a value with nodes and Finites anywhere inside."""

    graph: Builder
    steps: list[Choice | Evidence | Check]
    result: Value
    has_spare_choices: bool = False  # Made for `mem`, though an execution may not need them.

    @property
    def choices(self) -> list[Choice]:
        return [step for step in self.steps if isinstance(step, Choice)]

    @property
    def evidence(self) -> list[Evidence]:
        return [step for step in self.steps if isinstance(step, Evidence)]

    @property
    def checks(self) -> list[Check]:
        return [step for step in self.steps if isinstance(step, Check)]
