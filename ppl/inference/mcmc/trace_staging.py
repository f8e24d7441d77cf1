"""Stages the executions that make the same choices as a trace, whatever values those take.

A random branch is merged as in a whole graph, unless it makes a choice. Then it is held to the way
that the trace went, and any other way has no weight.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Hashable, Sequence
from contextlib import suppress
from math import inf, isclose
from typing import Any, NoReturn

from ppl.distributions.finite import Listed
from ppl.distributions.independent import Independent
from ppl.errors import Error, Span
from ppl.graph import calling
from ppl.graph.choices import draw
from ppl.graph.contents import forced
from ppl.graph.lifting import across
from ppl.graph.merging import Unreachable
from ppl.graph.model import Choice, Evidence, Finite, Model
from ppl.graph.postponed import finished
from ppl.inference.batches import Batch
from ppl.inference.mcmc import trace as traces
from ppl.inference.mcmc.trace import Trace, Tracer
from ppl.inference.problem import Problem
from ppl.inference.variational.held import Held, HeldStager
from ppl.inference.variational.inputs import Inputs, Point, Tuned
from ppl.interpreter.builtins import lookup
from ppl.interpreter.closures import closure_parts
from ppl.interpreter.execution import ROOT, Effect, or_query
from ppl.interpreter.values import Value
from ppl.numeric import ops
from ppl.numeric.node import Node, Unstageable, ancestors

_BUDGET = 400_000  # Steps of staging.
_DEEPEST = 8  # Random branches that may be merged one inside another.


class Staged:
    """The graph of a trace, in which the discrete choices at the places `held` keep their values.

    With None, only counts and the like are held. Raises Unstageable if there is no such graph.
    The places `deciding` are those held, those that a held branch asks about, and the `switches`.
    """

    def __init__(
        self,
        problem: Problem,
        trace: Trace,
        held: Collection[int] | None,
        switches: Collection[Span] = (),
    ) -> None:
        self.trace = trace
        self._path = path = _Retraced(problem, trace, held)
        stager = _Retracer(path)
        try:
            result = finished(path, or_query(stager.start(problem.model, ROOT), path.memo))
        except (Error, Unreachable) as error:
            raise Unstageable("an execution has no gradient") from error
        finally:
            stager.contents.close()
        if not path.is_reusable:
            raise Unstageable("the model changes a value in place, or has a sampled `Infer`")
        if any(map(stager.is_smooth, path.questions)):
            raise Unstageable("a built-in needs the value of a continuous choice")
        self.free = path.free
        self.answers = dict(zip(path.questions, path.decisions, strict=True))
        walls = [ops.where(ops.equal(*answer), 0.0, -inf) for answer in self.answers.items()]
        # They come first, so that no error is reported from beyond one.
        steps = [*(Evidence(wall, path.origin) for wall in walls), *path.steps]
        self.model = Model(path.graph, steps, result)
        self._require_same_score()

        asked = set(ancestors(path.questions))
        self.deciding = path.fixed + [
            place
            for place, choice in self.free.items()
            if asked.intersection(choice.variables) or choice.span in switches
        ]

    def _require_same_score(self) -> None:
        trace, point = self.trace, self._path.point
        terms = [c.log_density for c in self.model.choices]
        terms += [each.log_weight for each in self.model.evidence]
        score, wanted = sum(map(point, terms)), trace.log_prior() + trace.log_weight
        if self._path.place_in_trace != len(trace.choices) or not isclose(
            score, wanted, abs_tol=1e-6
        ):
            raise Unstageable("the graph of an execution gives it another score")

    def point_of(self, trace: Trace) -> Point | None:
        """The variables' values in a trace like this one; or None, if it went another way."""
        point = Point(self._path.point.inputs, self._path.random)
        for place, choice in self.free.items():
            point.known.update(_numbers(choice, trace.choices[place].value))
        return point if all(point(x) == answer for x, answer in self.answers.items()) else None

    def trace_at(self, known: Batch, tracer: Tracer) -> Trace:
        """Run the program with these values for the variables, given as arrays of one number."""
        choices = self.trace.choices.copy()
        for place, choice in self.free.items():
            numbers, old = [float(known[x][0]) for x in choice.variables], choices[place]
            if choice.distribution is None:
                value = choice.value.outcomes[int(numbers[0])]
            else:
                value = choice.distribution.support.pack(numbers)
            score = old.distribution.score(value)
            choices[place] = traces.Choice(old.address, old.distribution, value, score, None)
        return tracer.trace([], Trace(choices, None, 0.0, 0))


def _numbers(choice: Choice, value: Value) -> dict[Node, float]:
    if choice.distribution is None:
        return {choice.variables[0]: float(choice.value.outcomes.index(value))}
    return dict(zip(choice.variables, choice.distribution.support.unpack(value), strict=True))


class _Retraced(Held):
    follows_guides = takes_batches = holds_comparisons = False

    def __init__(self, problem: Problem, trace: Trace, held: Collection[int] | None) -> None:
        parts = closure_parts(problem.model)
        if parts is None:
            raise Unstageable("the model is a built-in")
        point = Point(Inputs(Tuned(problem.session)), problem.parent.random)
        super().__init__(problem.parent, parts[0].span, point)
        self.workspace.budget = _BUDGET
        self.trace, self.held = trace, held
        self.place_in_trace = 0
        self.free: dict[int, Choice] = {}
        self.fixed: list[int] = []

    def is_moving(self, node: Node) -> bool:
        return node.kind == "variable"

    def variables(self, name: str) -> NoReturn:
        raise Unstageable("the model has a `param`")

    def sample(self, *_: Any, **__: Any) -> NoReturn:
        raise Unstageable("a choice has no graph")

    def effect(self, kind: Effect) -> bool:
        return kind != "output" and super().effect(kind)

    def settled(self, number: Value) -> Value:
        if type(number) is Finite and number.index.row is None:
            return number.outcomes[self._place_of(number)]
        return super().settled(number)

    def _place_of(self, value: Finite) -> int:
        place: Any = super().settled(value.index)
        return int(place)

    def split(self, value: Finite, task: Callable[[Value], Sequence[Value]]) -> Sequence[Value]:
        if self.depth >= _DEEPEST:
            raise Unstageable("this recursion or loop has no fixed bound")
        if self.depth or self.row is not None or self.is_detached:
            return super().split(value, task)
        if type(value := self.narrowed(value)) is not Finite:
            return task(forced(value))
        with suppress(Unstageable), self.tentatively():
            return super().split(value, task)
        place = self._place_of(value)
        self.live = {**self.live, value.index: [k == place for k in range(value.index.size)]}
        return task(forced(value.outcomes[place]))


class _Retracer(HeldStager):
    guided: _Retraced

    def both_ways(
        self, test: Finite, arm: Callable[[bool], Sequence[Value]], place: Hashable, scope: Any
    ) -> Sequence[Value]:
        return self.path.split(test, arm)  # A recursion that is held ends as the trace's did.

    def choose(self, prior: Value, options: Value) -> Value:
        """The trace's next choices, which are recorded as `Tracer.sample` says."""
        path = self.guided
        if path.depth or path.row is not None or path.is_detached:
            raise Unstageable("a random branch makes a choice")
        priors = prior.outcomes if type(prior) is Finite else [prior]
        if not options and all(isinstance(each, Listed) and not each.is_scalar for each in priors):
            position = self.choose(across(path, lambda each: each.positions(), [prior]), None)
            return across(path, lambda each, place: each.vs[int(place)], [prior, position])
        if type(prior) is Finite and not (
            all(each.is_scalar for each in priors) and len(set(map(type, priors))) == 1
        ):
            return self.choose(path.settled(prior), options)
        if not options and isinstance(prior, Independent):
            return [self.choose(each, None) for each in prior.elements]
        return self.take_next(prior, priors)

    def take_next(self, prior: Value, priors: list[Value]) -> Value:
        path = self.guided
        place, choices = path.place_in_trace, path.trace.choices
        if place == len(choices) or type(choices[place].distribution) is not type(priors[0]):
            raise Unstageable("the graph of an execution makes other choices")
        value, first = choices[place].value, len(path.steps)
        is_label = all(each.is_scalar and _is_small(each) for each in priors)
        if priors[0].is_continuous or (is_label and place not in (path.held or ())):
            result = draw(path, prior, None)
            for choice in path.steps[first:]:
                if type(choice) is Choice:
                    path.free[place] = choice
                    path.point.known.update(_numbers(choice, value))
        elif path.held is None or place in path.held:
            score = calling.call(path, lookup("distribution#score").builtin, [prior, value])
            path.steps.append(Evidence(path.workspace.term(score), path.span(), is_prior=True))
            path.fixed.append(place)
            result = traces.own(priors[0], value)
        else:
            raise Unstageable("whether a choice is finite is itself random")
        path.place_in_trace += 1
        # After the last choice, a call that only shapes the result can wait for the draws.
        path.is_held = path.place_in_trace < len(choices)
        return result


def _is_small(distribution: Value) -> bool:
    """Whether it has few enough values to be summed out."""
    try:
        return bool(distribution.outcome_count() <= 1000)
    except Unstageable:
        return False
