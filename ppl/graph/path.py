"""The symbolic execution: the guard under which code is running, and the steps recorded so far."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain, islice
from math import inf
from typing import Any

from ppl.errors import Error, Span
from ppl.graph.bounds import Range, range_of
from ppl.graph.contents import forced
from ppl.graph.merging import NOTHING, Merger, Unreachable, distinct
from ppl.graph.model import Check, Choice, Evidence, Finite
from ppl.interpreter.execution import Effect, Execution
from ppl.interpreter.frames import Site
from ppl.interpreter.locate import FAULTS, located
from ppl.interpreter.values import Value
from ppl.interpreter.walk import Trap
from ppl.numeric.node import Node, Term, Unstageable
from ppl.syntax.core import Step

_DEEPEST_GUARD = 1200
_MOST_ARMS_FOR_ROWS = 64

# Code under many guards costs more of the budget: that is where a blow-up is exponential.
_FREE_GUARDS, _GUARDED_COST = 4, 40


class Impossible(Exception):
    """One execution of a nested `Infer` has no weight, whatever the parameters."""


class Workspace(Merger):
    """What a model's path shares with those of the `Infer` calls inside it."""

    def __init__(self, parent: Execution, budget: int) -> None:
        super().__init__(budget)
        self.row_trap = Trap(parent)  # It owns the memo tables that were made for a row of data.
        self.written_out: Counter[object] = Counter()  # Bodies that failed as loops over data.
        self.answers: dict[Any, Any] = {}  # Of calls that had no effect.
        self.walked: set[object] = set()
        self.is_within_row = False  # Whether a nested `Infer` is being staged for all rows at once.
        self.ranges: dict[Node, Range | None] = {}

    def range_of(self, term: Term) -> Range | None:
        return range_of(term, self.ranges)


class Path(Execution):
    has_addresses = False  # If so, it must take each loop as the interpreter does.
    is_held = False  # Whether this is one execution, whose random numbers can be looked at.

    def __init__(self, parent: Execution, workspace: Workspace, origin: Span) -> None:
        super().__init__(parent.session, parent.random, parent)
        self.workspace = workspace
        self.graph = workspace.graph
        self.steps: list[Choice | Evidence | Check] = []
        self.guard: Term = 1.0
        self.depth = 0  # How many guards are in force.
        self.live: dict[Node, Sequence[bool]] = {}  # The values that the guard leaves an index.
        self.row: Node | None = None  # The loop over data that is being staged.
        self.checked: dict[Term, None] = {}
        self.pending: list[Any] = []  # The calls that `postponed.py` has put off.
        self.is_detached = 0
        self.state_uses = self.store_reads = 0  # The first counts calls through `mem` too.
        # Inside a nested `Infer`, choices are made as `script` says, and noted with their sizes.
        self.script: Sequence[int] | None = None
        self.picks: list[tuple[int, int]] = []
        self.has_uncertain_fields = False  # Whether some branch alone added to the store.
        self.has_spare_choices = False
        self.origin = origin
        self.chooser: Callable[[Value, Value], Value] | None = None  # If not a new variable.
        self.where: Callable[[], tuple[Step | None, Site]] = lambda: (None, Site(None, 0, None))

    def effect(self, kind: Effect) -> bool:
        if kind == "state":
            self.state_uses += 1
            self.store_reads += 1
        elif kind != "output" or self.depth or self.row is not None:
            raise Unstageable(_REASONS[kind])
        return super().effect(kind)

    def spend(self, work: int) -> None:
        self.workspace.price = 1 if self.depth <= _FREE_GUARDS else _GUARDED_COST
        self.workspace.guards = self.depth
        self.workspace.spend(work)

    def callers(self) -> Iterator[Step]:
        """The user's steps that are in progress, innermost first."""
        step, site = self.where()
        return (
            s for s in chain([step] if step else [], site.steps()) if not s.span.source.internal
        )

    def span(self) -> Span:
        return next((step.span for step in self.callers()), self.origin)

    def over_rows(self, term: Term) -> Term:
        return term if self.row is None else self.graph.total(term, self.row)

    def weigh(self, log_weight: Term) -> None:
        term = self.over_rows(self.graph.apply("where", self.guard, log_weight, 0.0))
        if term == -inf and self.script is not None:
            raise Impossible
        if term != 0.0:
            self.steps.append(Evidence(term, self.span()))

    def check(
        self, failed: Term, cause: Value, calls: tuple[Step, ...] = (), in_row: Term = 1.0
    ) -> None:
        """Record an error that happens here if `failed`. See `Check.cause`."""
        failed = self.graph.apply("both", self.guard, failed)
        if failed != 0.0 and failed not in self.checked:
            self.checked[failed] = None
            anywhere = (
                self.graph.apply("less", 0.0, self.over_rows(failed))
                if self.row is not None
                else failed
            )
            calls = calls or tuple(islice(self.callers(), 8))
            span = calls[0].span if calls else self.origin
            self.steps.append(
                Check(
                    anywhere,
                    span,
                    cause,
                    in_row if type(in_row) is Node and in_row.row is not None else failed,
                    calls,
                )
            )

    @contextmanager
    def tentatively(self) -> Iterator[None]:
        """Forget what the body records if it raises."""
        steps, checked, picks = len(self.steps), len(self.checked), len(self.picks)
        store, memo = self.store, self.memo.copy()
        try:
            yield
        except Exception:
            del self.steps[steps:], self.picks[picks:]
            while len(self.checked) > checked:
                self.checked.popitem()
            self.store, self.memo = store, memo
            raise

    def detached(self, task: Callable[[], Value]) -> tuple[Value, tuple[Check, ...]]:
        """Do the task under no guard and for no row. Gives its value, and the checks that each
        use of that value must make. The task's choices are made whether it is used or not."""
        context = self.guard, self.live, self.row, self.checked
        start, store = len(self.steps), self.store
        self.guard, self.live, self.row, self.checked = 1.0, {}, None, {}
        self.is_detached += 1
        try:
            value = task()
        finally:
            self.guard, self.live, self.row, self.checked = context
            self.is_detached -= 1
        made = self.steps[start:]
        if self.store is not store or any(type(s) is Evidence and not s.is_prior for s in made):
            raise Unstageable("a memoised function has an effect, and is called in a random branch")
        self.steps[start:] = [step for step in made if type(step) is not Check]
        return value, tuple(step for step in made if type(step) is Check)

    def place(self, problem: BaseException) -> Error:
        return located(problem, self.callers())

    def narrowed(self, value: Value) -> Value:
        """The value, given the guard."""
        if type(value) is not Finite or (live := self.live.get(value.index)) is None:
            return value
        possible = [
            v if is_live else NOTHING for v, is_live in zip(value.outcomes, live, strict=True)
        ]
        return self.workspace.choose(value.index, possible)

    def split(self, value: Finite, task: Callable[[Value], Sequence[Value]]) -> Sequence[Value]:
        """Do the task for each outcome, under its guard, and merge the results and the stores."""
        index = value.index
        codes, outcomes = distinct(value.outcomes)
        if index.row is not None and len(outcomes) > _MOST_ARMS_FOR_ROWS:
            raise Unstageable("each row of data runs different code")
        self.spend(len(outcomes) * (1 + len(codes) // 100))
        live = self.live.get(index) or [True] * len(codes)
        masks = [
            [code == arm and is_live for code, is_live in zip(codes, live, strict=True)]
            for arm in range(len(outcomes))
        ]
        if sum(map(any, masks)) == 1:
            return task(next(o for o, mask in zip(outcomes, masks, strict=True) if any(mask)))
        before, arms = self.store, []
        for outcome, mask in zip(outcomes, masks, strict=True):
            self.store = before
            results = self._under(index, mask, task, outcome) if any(mask) else None
            arms.append(None if results is None else (*results, self.store))
        self.store = before
        count = next((len(arm) for arm in arms if arm is not None), None)
        if count is None:
            raise Unreachable
        *columns, stores = zip(*(arm or (NOTHING,) * count for arm in arms), strict=True)

        def merged(column: Sequence[Value]) -> Value:
            return self.workspace.choose(index, [column[code] for code in codes])

        changed = [store for store in stores if store is not NOTHING]
        if any(store is not before for store in changed):
            keys = dict.fromkeys(chain.from_iterable(changed))
            self.has_uncertain_fields |= any(len(store) < len(keys) for store in changed)
            self.store = {
                key: merged([store if store is NOTHING else store.get(key) for store in stores])
                for key in keys
            }
        return [merged(column) for column in columns]

    def _under(
        self,
        index: Node,
        mask: list[bool],
        task: Callable[[Value], Sequence[Value]],
        outcome: Value,
    ) -> Sequence[Value] | None:
        if self.depth >= _DEEPEST_GUARD:
            raise Unstageable("this recursion or loop has no fixed bound")
        guard, live = self.guard, self.live
        self.guard = self.graph.apply("both", guard, self.workspace.holds(index, mask))
        self.live = {**live, index: mask}
        self.depth += 1
        try:
            return None if self.guard == 0.0 else task(forced(outcome))
        except FAULTS as problem:
            self.check(1.0, self.place(problem))
        except Unreachable:
            pass
        finally:
            self.guard, self.live = guard, live
            self.depth -= 1
        return None


_REASONS = {
    "output": "this prints something that depends on a random choice",
    "mutation": "this changes an array or object in place",
    "noise": "this is random in a way that is not a choice",
}
