"""Recording choices, and the checks on their distributions."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from functools import reduce
from itertools import chain, islice, product
from math import inf, log

from ppl.distributions.base import Distribution
from ppl.distributions.independent import Independent
from ppl.errors import Error
from ppl.graph.bounds import Range
from ppl.graph.builder import column
from ppl.graph.contents import KNOWN, parts_of, with_parts
from ppl.graph.lifting import across
from ppl.graph.merging import distinct, is_container, sameness
from ppl.graph.model import Choice, Evidence, Finite
from ppl.graph.path import Impossible, Path
from ppl.graph.rows import OddRows
from ppl.interpreter.identity import outcome_key
from ppl.interpreter.values import Blurred, Foreign, Value
from ppl.numeric import ops
from ppl.numeric.node import Node, Term, Unstageable

# A distribution of more whole numbers than this is staged as a count, not as a table.
_MOST_COUNTS = 20_000
_STAND_INS = (1.0, 0.5, 0.0, 2.0)


def validity(distribution: Distribution) -> Term:
    truths = distribution.requirements()
    return reduce(ops.both, truths, 1.0) + 0.0


def require_valid(path: Path, distribution: Value) -> None:
    """Check the parameters that are nodes, of a distribution or a Finite of them."""
    workspace = path.workspace
    if not workspace.contents.of(distribution).has_nodes:
        return

    def fails(each: Value) -> Value:
        is_valid = validity(each) if isinstance(each, Distribution) else 1.0
        return ops.negation(is_valid) + 0.0

    failed = workspace.term(across(path, fails, [distribution]))
    if type(failed) is Node and failed.size != 2:
        failed = ops.less(0.0, failed)
    path.check(failed, distribution)


def draw(path: Path, distribution: Value, options: Value) -> Value:
    """A new choice from a distribution, or from a Finite of them."""
    if path.row is not None:
        reason, rows = "a loop over data makes a choice", column(path.guard)
        raise OddRows(reason, rows) if rows is not None and rows.any() else Unstageable(reason)
    distribution = path.narrowed(distribution)
    index, alternatives = None, [distribution]
    if type(distribution) is Finite:
        index, alternatives = distribution.index, distribution.outcomes
    if all(type(each) is Independent for each in alternatives):
        if len({each.length for each in alternatives}) > 1:
            raise Unstageable("the number of choices here is random")
        columns = zip(*[each.elements for each in alternatives], strict=True)
        shared = {"block": options["block"]} if "block" in (options or ()) else None
        return [
            draw(path, column[0] if index is None else path.workspace.choose(index, column), shared)
            for column in columns
        ]
    if all(map(_is_finite, distinct(alternatives)[1])):
        return _finite_choice(path, index, alternatives, options)
    if path.script is not None:
        raise Unstageable("a nested `Infer` makes a choice that cannot be enumerated")
    merged = distribution if index is None else one_family(path, index, alternatives)
    return _numeric_choice(path, merged, options)


def _is_finite(distribution: Distribution) -> bool:
    try:
        count = distribution.outcome_count()
    except Unstageable:
        return False
    return count <= _MOST_COUNTS or (count < inf and not distribution.is_scalar)


def _name(path: Path) -> str:
    nearest = islice(path.callers(), 4)
    return next((target.name for step in nearest for target in step.targets if target.name), "")


def _finite_choice(
    path: Path, index: Node | None, alternatives: Sequence[Distribution], options: Value
) -> Value:
    graph, workspace = path.graph, path.workspace
    values, scores = _score_table(path, alternatives)
    size = len(values)
    path.spend(size * len(scores) // 8)
    is_table = all({float}.issuperset(map(type, row)) for row in scores)

    def density(position: Term) -> Term:
        if is_table:
            parents = [0.0 if index is None else index, position]
            return graph.lookup(scores, parents)
        options = [graph.select(position, row) for row in scores]
        score = options[0] if index is None else graph.select(index, options)
        # Where the choice is not made, its parameters may be anything.
        return graph.apply("where", path.guard, score, -log(size))

    if size == 1:
        return values[0]
    if path.script is not None:
        turn = len(path.picks)
        pick = path.script[turn] if turn < len(path.script) else size - 1
        path.picks.append((pick, size))
        if (score := density(float(pick))) == -inf:
            raise Impossible
        path.steps.append(Evidence(score, path.span(), is_prior=True))
        return values[pick]
    if path.is_detached and not is_table:
        _refuse_doubtful(path, alternatives)
    variable = graph.variable(size)
    workspace.finite_choices += 1
    chosen = Finite(variable, values)
    path.steps.append(
        Choice(
            (variable,),
            chosen,
            density(variable),
            None,
            path.guard,
            options,
            _name(path),
            path.span(),
        )
    )
    return workspace.choose(variable, values)


def _refuse_doubtful(path: Path, alternatives: Sequence[Distribution]) -> None:
    if path.depth and any(validity(each) != 1.0 for each in alternatives):
        raise Unstageable("a memoised choice in a random branch has random parameters")


def _score_table(
    path: Path, alternatives: Sequence[Distribution]
) -> tuple[list[Value], list[list[Term]]]:
    """Every value that any of them can give, and each one's row of log-probabilities."""
    codes, different = distinct(alternatives)
    listings = [[pair for pair in each.listed("this") if pair[1] != -inf] for each in different]
    every = [value for listing in listings for value, _ in listing]
    key = sameness
    if len(different) > 1 and len(every) > 256 and path.workspace.contents.inside(every) is KNOWN:
        # Each nested `Infer` makes its own copies of what are the same outcomes.
        key = _structure
    values: dict[object, Value] = {}
    for value in every:
        first = values.setdefault(key(value), value)
        if first is not value and is_container(first) and not isinstance(first, Blurred):
            values[key(value)] = path.workspace.contents.blurred_throughout(first)
    places = {each: place for place, each in enumerate(values)}
    rows = []
    for listing in listings:
        row: list[Term] = [-inf] * len(places)
        for value, score in listing:
            place = places[key(value)]
            row[place] = score if row[place] == -inf else ops.logaddexp(row[place], score)
        rows.append(row)
    return list(values.values()), [rows[code] for code in codes]


def _structure(value: Value) -> object:
    return (outcome_key(value), None) if is_container(value) else sameness(value)


def one_family(path: Path, index: Node, alternatives: Sequence[Value]) -> Value:
    """One value whose numbers are those of the alternative at the index."""
    first = alternatives[0]
    if all(sameness(each) == sameness(first) for each in alternatives):
        return first
    if {float, Node}.issuperset(map(type, alternatives)):
        if any(type(each) is float and abs(each) == inf for each in alternatives):
            raise Unstageable("whether this choice is bounded is itself random")
        return path.graph.select(index, alternatives)
    parts = [parts_of(each) for each in alternatives]
    is_alike = len({(type(each), len(p)) for each, p in zip(alternatives, parts, strict=True)}) == 1
    if not is_alike or not (is_container(first) or isinstance(first, Foreign)):
        raise Unstageable("the family of this distribution is random")
    return with_parts(first, [one_family(path, index, each) for each in zip(*parts, strict=True)])


def _numeric_choice(path: Path, distribution: Distribution, options: Value) -> Value:
    graph = path.graph
    if path.guard != 1.0 or (path.is_detached and path.depth):
        distribution = _with_stand_in(path, distribution)
    variables = tuple(graph.variable() for _ in range(distribution.support.count))
    value = distribution.support.pack(variables)
    ends = [getattr(distribution.support, end, None) for end in ("low", "high")]
    if distribution.is_continuous and type(value) is Node:
        low, high = [
            end if type(end) is float else far for end, far in zip(ends, (-inf, inf), strict=True)
        ]
        path.workspace.ranges[value] = Range(low, high)
    density = distribution.score(value)
    path.steps.append(
        Choice(
            variables, value, density, distribution, path.guard, options, _name(path), path.span()
        )
    )
    return value


def _with_stand_in(path: Path, distribution: Distribution) -> Distribution:
    """The same distribution where the choice is made, and some proper one elsewhere."""
    if not distribution.is_proper:
        raise Unstageable("an improper prior is in a random branch")
    contents = path.workspace.contents
    nodes: list[Node] = []
    contents.replace(distribution, lambda node: nodes.append(node) or node)  # type: ignore[func-returns-value]
    if not nodes:
        return distribution
    keep = path.guard if not path.is_detached else ops.both(path.guard, validity(distribution))
    beside = [x + step for x in distribution.parts() if type(x) is float for step in (-1.0, 1.0)]
    mixed = product((*_STAND_INS, *beside), repeat=len(nodes)) if len(nodes) <= 4 else ()
    for numbers in chain([[each] * len(nodes) for each in _STAND_INS], mixed):
        stand_in = dict(zip(nodes, numbers, strict=True))
        with suppress(Error):
            contents.replace(distribution, stand_in.__getitem__)  # Remaking it checks it.
            guarded = {node: ops.where(keep, node, number) for node, number in stand_in.items()}
            return contents.replace(distribution, guarded.__getitem__)  # type: ignore[no-any-return]
    raise Unstageable("a choice in a random branch has parameters with no simple stand-in")
