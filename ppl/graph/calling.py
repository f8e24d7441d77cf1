"""Calls of built-ins, on symbolic values."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import accumulate
from typing import Any

from ppl.distributions.base import Distribution
from ppl.distributions.domains import BOOLEANS
from ppl.graph.choices import draw, require_valid
from ppl.graph.contents import KNOWN, Lazy, forced
from ppl.graph.lifting import across, across_several, cells, lowered, throughout
from ppl.graph.merging import is_number
from ppl.graph.model import Finite
from ppl.graph.operating import is_numeric, operate
from ppl.graph.path import Path
from ppl.graph.postponed import Pending, postpone
from ppl.graph.rows import LEAST_ROWS, Mapped, is_column, length_of, over_rows
from ppl.graph.sparse import Filtered, is_sparse
from ppl.interpreter.builtins import Builtin
from ppl.interpreter.execution import Effect, Execution
from ppl.interpreter.values import Value, has_gaps, is_array
from ppl.numeric.node import Unstageable
from ppl.posterior.marginal import Marginal

# Past this many combinations of outcomes, numbers go into a numeric built-in as nodes.
_MOST_WITH_NODES, _MOST_WITHOUT, _MOST_OF_MATH = 32, 4096, 100_000

# These never look inside their arguments.
_SHALLOW = frozenset(["sample", "%define", "uniformDraw", "isMissing", "distribution#sample"])
# Where the items start, or stand, in the arguments of those that only add items to an array.
_ITEMS_AT = {"%push": slice(1, None), "snoc": slice(1, 2), "cons": slice(0, 1)}
_SCORING = frozenset(["observe", "distribution#score"])

# By name, what `rules.py` has for a built-in. A rule that does not apply gives NotImplemented.
RULES: dict[str, Callable[..., Value]] = {}


class Spread(Lazy):
    """A scalar family with long arrays for parameters, as the array of its elements."""

    def __init__(self, elements: Mapped, spell_out: Callable[[], Value]) -> None:
        super().__init__(spell_out)
        self.elements = elements


class _Capture(Execution):
    """Notes the choice or the weight with which an effectful built-in ends."""

    def __init__(self, path: Path) -> None:
        self.session, self.random, self.parent = path.session, path.random, path
        self.store, self.memo = path.store, path.memo

    def outcome(self, builtin: Builtin, arguments: Sequence[Value]) -> Sequence[Value]:
        if builtin.name == "observe" and any(map(has_gaps, arguments)):
            raise Unstageable("which observations are missing depends on a choice")
        self.distribution = self.options = None
        self.log_weight = 0.0
        value = builtin.function(self, 0, *arguments)
        return value, self.log_weight, self.distribution, self.options

    def sample(self, address: int, distribution: Any, options: Value) -> None:
        self.distribution, self.options = distribution, options

    def factor(self, address: int, score: Any) -> None:
        self.log_weight = self.log_weight + score


class _Silent(_Capture):
    """For a built-in that runs once for each outcome, and so may have no other effect."""

    def effect(self, kind: Effect) -> bool:
        raise Unstageable("this prints, stores or changes something that depends on a choice")


def call(path: Path, builtin: Builtin, arguments: Sequence[Value]) -> Value:
    contents = path.workspace.contents
    arguments = [path.narrowed(each) for each in arguments]
    if path.has_uncertain_fields and any(each is path.store for each in arguments):
        raise Unstageable("which fields `globalStore` has depends on a choice")
    if builtin.staging == "raw":
        return builtin.function(path, 0, *arguments)
    if builtin.staging == "structural":
        return _structural(path, builtin, arguments)
    if contents.inside(arguments) is KNOWN and not builtin.effectful:
        return builtin.function(*arguments)
    if rule := RULES.get(builtin.name):
        value = rule(path, builtin, *arguments)
        if value is not NotImplemented:
            return value
    if builtin.staging == "numeric":
        value = _vectorised(path, builtin, arguments)
        return _numeric(path, builtin, arguments) if value is NotImplemented else value
    arguments = [each if type(each) is Pending else contents.spelt_out(each) for each in arguments]
    if contents.inside(arguments).has_nodes or Pending in map(type, arguments):
        name = builtin.name.rpartition("#")[2].lstrip("%$")
        obstacle = Unstageable(f"`{name}` needs the value of a random number")
        if builtin.effectful:
            raise obstacle
        return postpone(path, builtin.function, arguments, obstacle)
    return _apply(path, builtin, arguments)


def _structural(path: Path, builtin: Builtin, arguments: list[Value]) -> Value:
    if arguments and type(arguments[0]) is Mapped and builtin.name in ("$items", "$indices"):
        array = arguments[0]
        return array if builtin.name == "$items" else builtin.function(range(array.row.size))
    if arguments and is_sparse(sparse := arguments[0]):
        if builtin.name in ("$items", "$list", "_.toArray"):
            return sparse
        if builtin.name in ("$indices", "$places"):
            counts = accumulate(
                sparse.tests[:-1], lambda *two: operate(path, "+", two), initial=0.0
            )
            return Filtered(path, list(counts), sparse.tests)
    arguments = list(map(forced, arguments))
    items = range(len(arguments))[_ITEMS_AT.get(builtin.name, slice(0))]
    needed = [
        place
        for place, each in enumerate(arguments)
        if type(each) is Finite
        and place not in items
        and not (place and builtin.name == "array#concat" and not any(map(is_array, each.outcomes)))
    ]

    def on_outcomes(*outcomes: Value) -> Value:
        known = dict(zip(needed, outcomes, strict=True))
        return builtin.function(*[known.get(place, each) for place, each in enumerate(arguments)])

    return across(path, on_outcomes, [arguments[place] for place in needed])


def _numeric(path: Path, builtin: Builtin, arguments: Sequence[Value]) -> Value:
    contents = path.workspace.contents
    if builtin.name in _SHALLOW:
        return _apply(path, builtin, list(map(forced, arguments)), across_several)
    given = arguments = list(map(contents.spelt_out, arguments))
    summary = contents.inside(arguments)
    most = _MOST_OF_MATH if builtin.name.startswith("Math.") else _MOST_WITHOUT
    if (
        summary.is_opaque
        or any(finite.index.row is not None for finite in summary.finites)
        or cells(summary.finites) > (_MOST_WITH_NODES if summary.has_nodes else most)
    ):
        if builtin.name in _SCORING and len(given) > 1:
            arguments = [given[0], _scored(path, given[0], given[1]), *given[2:]]
        else:
            arguments = [lowered(path, each) for each in given]
    if builtin.name in _SCORING:
        require_known_outcomes(path, arguments[0], arguments[1:2])
    value = _apply(path, builtin, arguments)
    is_observed = builtin.name == "observe" and len(given) > 1 and arguments[1] is not given[1]
    return given[1] if is_observed else value


def _scored(path: Path, distribution: Value, value: Value) -> Value:
    """The value as a node, if that is a faithful way to ask this distribution about it."""
    if not isinstance(distribution, Distribution):
        return value
    if type(value) is not Finite or not distribution.is_scalar:
        return lowered(path, value) if distribution.is_continuous else value
    if distribution.support is BOOLEANS:
        fits = {bool, float}.issuperset(map(type, value.outcomes)) and set(value.outcomes) <= {0, 1}
    else:
        fits = is_number(value) and all(each == each for each in value.outcomes)
    return path.workspace.term(value) if fits else value


def require_known_outcomes(path: Path, distribution: Value, value: Sequence[Value]) -> None:
    """A Marginal finds a value by its structure, which cannot compare nodes."""
    contents = path.workspace.contents
    for each in distribution.outcomes if type(distribution) is Finite else [distribution]:
        if type(each) is Marginal and contents.inside([each.parts()[0], *value]).has_nodes:
            raise Unstageable("a random number is scored by the result of `Infer`")


def _apply(
    path: Path, builtin: Builtin, arguments: Sequence[Value], lift: Any = throughout
) -> Value:
    workspace = path.workspace
    if not builtin.effectful:
        (value,) = lift(path, lambda *each: (builtin.function(*each),), arguments)
        if builtin.name[0].isupper() and "." not in builtin.name:
            require_valid(path, value)
        return value
    is_once = not workspace.contents.inside(arguments).finites
    capture = (_Capture if is_once else _Silent)(path)
    value, log_weight, distribution, options = lift(
        path, lambda *each: capture.outcome(builtin, each), arguments
    )
    path.weigh(workspace.term(log_weight))
    if distribution is None:
        return value
    if type(distribution) is Finite and None in distribution.outcomes:
        index = distribution.index
        return path.split(
            Finite(index, [each is not None for each in distribution.outcomes]),
            lambda draws: [_draw(path, distribution, options) if draws else path.narrowed(value)],
        )[0]
    return _draw(path, distribution, options)


def _draw(path: Path, distribution: Value, options: Value) -> Value:
    distribution = path.narrowed(distribution)
    require_valid(path, distribution)
    if path.chooser:
        return path.chooser(distribution, options)
    return draw(path, distribution, options if isinstance(options, dict) else None)


def _vectorised(path: Path, builtin: Builtin, arguments: Sequence[Value]) -> Value:
    """A function of numbers or a family, given long arrays, staged once for all their items."""
    name = builtin.name
    is_family = name[0].isupper() and "." not in name and name not in ("Vector", "Matrix", "Tensor")
    if builtin.effectful or not (is_family or name.startswith("Math.")):
        return NotImplemented
    fields = arguments[0] if is_family and arguments and isinstance(arguments[0], dict) else None
    operands = arguments if fields is None else list(fields.values())
    if all((length_of(operand) or 0) < LEAST_ROWS for operand in operands):
        return NotImplemented

    def on_items(*items: Value) -> Value:
        if not all(map(is_numeric, items)):
            raise Unstageable("an item is no number")
        value = call(
            path, builtin, items if fields is None else [dict(zip(fields, items, strict=True))]
        )
        if is_family and not getattr(value, "is_scalar", False):
            raise Unstageable("the family is not of scalars")
        return value

    mapped = over_rows(path, on_items, operands, any(map(is_column, operands)))
    if not is_family or type(mapped) is not Mapped:
        return NotImplemented if is_family else mapped
    spelt_out = path.workspace.contents.spelt_out
    return Spread(mapped, lambda: _numeric(path, builtin, list(map(spelt_out, arguments))))
