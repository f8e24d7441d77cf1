"""Stages a program that draws from its guides, as a function of parameters and noise.

The log-weight is then log p - log q, whose expectation is the ELBO. This stages every execution
at once; `held.py` stages one.
"""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from ppl.distributions.base import Distribution
from ppl.distributions.independent import Independent
from ppl.distributions.tensor import Tensor
from ppl.errors import Error, Span
from ppl.graph import calling
from ppl.graph.choices import one_family, require_valid
from ppl.graph.contents import forced
from ppl.graph.lifting import throughout
from ppl.graph.model import Finite
from ppl.graph.path import Path, Workspace
from ppl.graph.rows import length_of
from ppl.graph.staging import BUDGET, Stager
from ppl.inference.particles.guides import UNNAMED
from ppl.inference.variational.guides import default_guide, is_listed, stored_numbers
from ppl.inference.variational.inputs import Noise, Point
from ppl.inference.variational.parameters import declare, shaped
from ppl.interpreter.builtins import Builtin, lookup
from ppl.interpreter.closures import closure_parts
from ppl.interpreter.convert import show
from ppl.interpreter.execution import UNADDRESSED, Effect, Execution
from ppl.interpreter.frames import Frame, Site, State
from ppl.interpreter.values import Value, is_function
from ppl.interpreter.walk import Walker
from ppl.numeric import ops
from ppl.numeric.node import Node, Term, Unstageable

_MOST_BATCH_CELLS = 1_000_000  # Each item of a batch is a table over all the data.
_MEMO = frozenset(["$memKey", "$memHas", "$memGet", "$memSet"])


class Scored(NamedTuple):
    """A choice that is not reparameterised, so that its gradient comes from its score."""

    address: int
    guard: Term
    log_density: Term  # Under its guide.
    numbers: Sequence[Term]  # All that depends on the choice does so through these.
    step: int  # Where its own weight is among the path's steps.


class Guided(Path):
    follows_guides = has_addresses = True
    takes_batches = True

    def __init__(self, parent: Execution, workspace: Workspace, origin: Span, point: Point) -> None:
        workspace.graph, workspace.budget = point.inputs.graph, BUDGET
        super().__init__(parent, workspace, origin)
        self.point = point
        self.decisions: list[float] = []
        self.noise = Noise(point.inputs, self.decisions)
        self.scored: list[Scored] = []
        self.scale = 1.0  # How many items each one in the present batch stands for.
        self.is_in_batch = False
        self.is_in_guide = False

    def weigh(self, log_weight: Term) -> None:
        if log_weight != 0.0:
            self.refuse_in_guide()
            super().weigh(log_weight * self.scale)

    def refuse_in_guide(self) -> None:
        if self.is_in_guide:
            raise Error("a guide may not make random choices or weigh the execution")

    def settled(self, number: Term) -> Term:
        """A discrete number, as the rest of the program is to see it."""
        return number

    def variables(self, name: str) -> list[Node]:
        return self.point.inputs.parameter(name)

    def require_own_address(self, path: Path) -> None:
        if path.row is not None or self.is_in_batch:
            raise Unstageable("each item of the data has parameters of its own")


class _Declaring(Execution):
    """Lets `param` use an execution's memo with no effect on its staging."""

    def __init__(self, path: Path) -> None:
        self.session, self.memo = path.session, path.memo

    def effect(self, kind: Effect) -> bool:
        return True


class GuidedStager(Stager):
    """`path` is `guided`, or else that of an `Infer` inside it."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        outer: Any = path
        while not isinstance(outer, Guided):
            outer = outer.parent
        self.guided: Guided = outer
        self.called = self.site  # That of the latest built-in.
        self.batch_sizes: dict[Site, Value] = {}
        if path is outer:
            path.chooser = self.choose

    def call(self, callee: Value, arguments: Sequence[Value], site: Site, after: Frame) -> State:
        parts = closure_parts(callee) if is_function(callee) else None
        name = parts[0].name if parts and parts[0].span.source.internal else None
        if name in ("$callMem", "$callCached"):  # Walked, for the interpreter's own addresses.
            return Walker.call(self, callee, arguments, site, after)
        if name == "mapData" and self.path is self.guided and self.guided.takes_batches:
            options = arguments[0] if arguments else None
            size = options.get("batchSize") if isinstance(options, dict) else None
            if size is not None:
                self.batch_sizes[site] = size
        return super().call(callee, arguments, site, after)

    def call_builtin(
        self, builtin: Builtin, arguments: Sequence[Value], site: Site, after: Frame
    ) -> State:
        path, self.called = self.path, site
        if builtin.name == "param":
            options = [path.workspace.contents.spelt_out(each) for each in arguments]
            return after, throughout(path, lambda *each: [self.param(site, *each)], options)
        if builtin.name == "$followsGuides":
            return after, [path is self.guided and self.guided.follows_guides]
        if builtin.name in _MEMO:
            return after, [self.memoise(builtin, arguments)]
        if builtin.name == "Infer":
            path.memo[UNNAMED] = site.address, 0
            site = Site(site.step, UNADDRESSED, site.caller)
        return super().call_builtin(builtin, arguments, site, after)

    def param(self, site: Site, options: Value = None) -> Value:
        if not isinstance(options, dict) or options.get("name") is None:
            self.guided.require_own_address(self.path)
        self.path.effect("state")
        options = self.contents.replace(options, self.guided.point)
        name, tensor = declare(_Declaring(self.path), site.address, options)
        return shaped(Tensor(tensor.dims, self.guided.variables(name)), options)

    def memoise(self, builtin: Builtin, arguments: Sequence[Value]) -> Value:
        path = self.path
        if builtin.name == "$memKey":
            key = self.contents.spelt_out(arguments[1])
            if self.contents.of(key).finites or self.contents.of(key).is_opaque:
                raise Unstageable("the key of a memoised call is random")
            return builtin.function(arguments[0], key)
        if builtin.name == "$memSet" and (path.guard != 1.0 or path.row is not None):
            raise Unstageable("a memoised call is first made in a random branch")
        return builtin.function(path, UNADDRESSED, *arguments)

    def map(self, function: Value, arrays: Sequence[Value], site: Site, after: Frame) -> State:
        """A `mapData` with a `batchSize` runs a batch, or all the data if that is simpler."""
        size, count = self.batch_sizes.get(site.caller), length_of(arrays[0])  # type: ignore[arg-type]
        if size is None or count is None or size == count:
            return super().map(function, arrays, site, after)
        if not (type(size) is float and size.is_integer() and 1 <= size <= count):
            raise Error(f"`batchSize` must be from 1 to {count}", label=f"it is {show(size)}")
        if not self.run_batch(function, forced(arrays[0]), int(size), site):
            self.run(super().map(function, arrays, site, None))
        return after, [None]

    def run_batch(self, function: Value, items: Sequence[Value], size: int, site: Site) -> bool:
        path, count = self.guided, len(items)
        if not path.is_held and (path.row is not None or count * size > _MOST_BATCH_CELLS):
            return False
        scale, was_in_batch, scored = path.scale, path.is_in_batch, len(path.scored)
        path.scale, path.is_in_batch = scale * count / size, not path.is_held
        places = list(map(float, range(count)))
        try:
            with path.tentatively():
                for _ in range(size):
                    index = path.settled(path.noise.variable("integer", float(count), size=count))
                    turn = hash((site.address, index if type(index) is float else -1))
                    arguments = [path.workspace.choose(index, each) for each in (items, places)]
                    self.value_of(function, arguments, Site(None, site.address and turn, site))
        except Unstageable:
            if path.is_held:
                raise
            del path.scored[scored:]
            return False
        finally:
            path.scale, path.is_in_batch = scale, was_in_batch
        return True

    def choose(self, prior: Value, options: Value) -> Value:
        path, site = self.guided, self.called
        path.refuse_in_guide()
        if path.row is not None:
            raise Unstageable("a loop over data makes a choice")
        with suppress(Unstageable):
            if type(prior) is Finite and _are_alike(prior.outcomes):
                prior = one_family(path, prior.index, prior.outcomes)

        def for_each(task: Any, value: Value) -> Any:
            value = path.narrowed(forced(value))
            return path.split(value, task) if type(value) is Finite else task(value)

        def chosen(prior: Distribution, options: dict[str, Value]) -> Sequence[Value]:
            guide = self.guide_for(prior, options, site)
            return for_each(lambda q: [self.draw(prior, q, options, site.address)], guide)  # type: ignore[no-any-return]

        return for_each(lambda p: for_each(lambda o: chosen(p, o or {}), options), prior)[0]

    def guide_for(self, prior: Distribution, options: dict[str, Value], site: Site) -> Value:
        path, guide = self.guided, options.get("guide")

        def read(name: str, start: list[Term]) -> list[Node]:
            path.require_own_address(path)
            if name not in path.session.parameters:
                # WebPPL starts with even odds, but those can keep a recursion from ending.
                numbers = [path.point(x) if path.is_held else 0.0 for x in start]
                stored_numbers(path.session, name, numbers)
            return path.variables(name)

        if guide is None:
            return prior if options.get("noAutoGuide") else default_guide(prior, site.address, read)
        if isinstance(guide, Distribution):
            return guide
        path.is_in_guide = True
        try:
            return self.value_of(guide, (), site)
        finally:
            path.is_in_guide = False

    def draw(self, prior: Distribution, guide: Value, options: Value, address: int) -> Value:
        """A value from the guide, weighed by the prior's density over the guide's."""
        path = self.guided
        if not isinstance(guide, Distribution):
            raise Error(f"a `guide` must return a distribution, not {show(guide)}", argument=1)
        if options.get("guide") is not None:
            require_valid(path, guide)
        value, log_density = self.from_guide(guide, options.get("reparam") is not False, address)
        score = calling.call(path, lookup("distribution#score").builtin, [prior, value])
        path.weigh(path.workspace.term(score) - log_density)
        return value

    def from_guide(self, guide: Distribution, may_bend: bool, address: int) -> tuple[Value, Term]:
        path, noise = self.guided, self.guided.noise
        if isinstance(guide, Independent):
            elements = enumerate(guide.elements)
            pairs = [self.from_guide(each, may_bend, hash((address, i))) for i, each in elements]
            return [value for value, _ in pairs], ops.add_all([score for _, score in pairs])
        if is_listed(guide):
            values, scores = zip(*guide.listed("a guide"), strict=True)
            if len(values) == 1:
                return values[0], 0.0
            numbers = [path.settled(noise.categorical(list(map(ops.exp, scores))))]
            value = path.workspace.choose(numbers[0], values)
            log_density = path.graph.select(numbers[0], scores)
        else:
            rough_draws = noise.rough_draws
            value = guide.draw(noise)
            if may_bend and guide.is_continuous and noise.rough_draws == rough_draws:
                return value, guide.score(value)
            fix = ops.stop_gradient if guide.is_continuous else path.settled
            numbers = [fix(x) for x in guide.support.unpack(value)]
            value = guide.support.pack(numbers)
            log_density = guide.score(value)
        path.scored.append(Scored(address, path.guard, log_density, numbers, len(path.steps)))
        # With the value fixed, the gradient of this term has a mean of zero.
        return value, ops.stop_gradient(log_density)


def _are_alike(distributions: Sequence[Distribution]) -> bool:
    """Whether one distribution with random parameters could stand for them all."""
    are_numeric = all(each.is_scalar or each.is_continuous for each in distributions)
    return are_numeric and len({each.outcome_count() for each in distributions}) == 1
