"""What would run on a model and why, and the states of a small one after each statement."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator
from contextlib import suppress
from functools import reduce
from math import inf
from operator import or_
from typing import Any, NamedTuple

from ppl import limits
from ppl.errors import Error, Span
from ppl.graph.model import Check, Choice, Evidence, Model
from ppl.graph.results import nodes_in
from ppl.inference import methods
from ppl.inference.exact import enumeration, graph
from ppl.inference.exact.factors import TooWide
from ppl.inference.exact.ordering import Cost
from ppl.inference.exact.survey import NotEnumerable
from ppl.inference.problem import Onlooker, Problem, Request
from ppl.interpreter.closures import closure_parts
from ppl.interpreter.convert import show
from ppl.interpreter.execution import Execution
from ppl.interpreter.identity import outcome_key
from ppl.interpreter.session import Session
from ppl.interpreter.translate import maker_of
from ppl.interpreter.values import Value
from ppl.interpreter.walk import Walker
from ppl.numeric.node import Term, Unstageable, ancestors
from ppl.numeric.random import ScalarRandom
from ppl.posterior.answers import Factored
from ppl.posterior.chart import Vertex
from ppl.posterior.text import one_line
from ppl.syntax import core

MOST_STATES = 200
_MOST_APART = 24  # Choices and factors that a picture shows one by one.
_LONGEST_QUOTE = 48


class Variables(NamedTuple):
    """The choices of one kind that one place in the program makes."""

    name: str
    span: Span
    kind: str
    number: int


class Structure(NamedTuple):
    variables: list[Variables]
    evidence: list[tuple[Span, int]]  # Each statement, and how many factors it makes.
    operations: int
    cost: Cost | None  # Of elimination, if every choice is finite and the factors fit.
    model: Model


class Explanation(NamedTuple):
    method: str
    reason: str
    structure: Structure | None
    obstacle: Unstageable | None  # Why there is no structure.
    span: Span | None = None  # Of a script's model.


def explain(problem: Problem) -> Explanation:
    model = problem.graph()
    obstacle = problem.obstacle
    structure = model and _structure(model)
    return Explanation(*_method(problem, structure and structure.cost), structure, obstacle)


def _structure(model: Model) -> Structure:
    places: Counter[tuple[str, Span, str]] = Counter()
    for choice in model.choices:
        if choice.distribution is None:
            kind = f"{choice.variables[0].size} states"
        else:
            size = f" of {len(choice.variables)} numbers" if len(choice.variables) > 1 else ""
            kind = choice.distribution.name + size
        places[choice.name, choice.span, kind] += 1
    cost = None
    with suppress(Unstageable, TooWide):
        cost = graph.cost(model)
    return Structure(
        [Variables(*place, number) for place, number in places.items()],
        list(Counter(step.span for step in model.evidence).items()),
        len(model.graph.nodes),
        cost,
        model,
    )


def vertices(model: Model) -> list[Vertex]:
    """The factor graph. In a large one, all that one place makes under one name is one vertex."""
    steps = [step for step in model.steps if not isinstance(step, Check)]
    groups: dict[Hashable, list[Choice | Evidence]] = defaultdict(list)
    for number, step in enumerate(steps):
        site = step.span, step.name if isinstance(step, Choice) else None
        groups[site if len(steps) > _MOST_APART else number].append(step)
    # A set of vertices is a whole number, with a bit for each.
    sources: dict[Any, int] = {}
    for place, group in enumerate(groups.values()):
        sources |= {x: 1 << place for s in group if isinstance(s, Choice) for x in s.variables}
    reads = [[_terms(step) for step in group] for group in groups.values()]
    for node in ancestors(term for group in reads for terms in group for term in terms):
        if node not in sources:
            sources[node] = reduce(or_, [sources.get(x, 0) for x in node.operands], 0)
    found = []
    for place, (group, terms) in enumerate(zip(groups.values(), reads, strict=True)):
        step = group[0]
        bits = reduce(or_, [sources.get(term, 0) for each in terms for term in each], 0)
        if isinstance(step, Choice):
            # A density reads its own variable; that is an edge only if it reads a sibling too.
            siblings = {x for s in group[:-1] if isinstance(s, Choice) for x in s.variables}
            bits &= ~(siblings.isdisjoint(ancestors(terms[-1])) << place)
        text = step.name if isinstance(step, Choice) and step.name else quote(step.span)
        label = one_line(text) + f" ×{len(group):,}" * (len(group) > 1)
        parents = [parent for parent in range(bits.bit_length()) if bits >> parent & 1]
        found.append(Vertex(label, isinstance(step, Choice), parents))
    return found


def _terms(step: Choice | Evidence) -> list[Term]:
    if isinstance(step, Evidence):
        return [step.log_weight]
    return [step.log_density, step.guard, *nodes_in(step.distribution)]


def quote(span: Span) -> str:
    text = " ".join(span.text[: 10 * _LONGEST_QUOTE].split())
    return one_line(text if len(text) <= _LONGEST_QUOTE else text[: _LONGEST_QUOTE - 3] + "...")


def _method(problem: Problem, cost: Cost | None) -> tuple[str, str]:
    if problem.request.method != "auto":
        return problem.request.method, "it was asked for"
    if cost and cost.cells <= limits.TABLE.value:
        return "enumerate", "every choice is finite, and the tables are within the limit"
    try:
        enumeration.run(problem)
    except NotEnumerable as refusal:
        method, reason = methods.choose_sampler(problem)
        return method, f"{reason}\nthere is no exact answer: {refusal.message}"
    return "enumerate", "it has few enough executions to visit them all"


class _Stop(Exception):
    """The script would go on to sample."""


class _Script(Onlooker):
    def __init__(self, session: Session, report: Callable[[Explanation], None]) -> None:
        super().__init__(session, ScalarRandom(session.settings.seed))
        self.report = report
        self.seen: set[Span | None] = set()

    def inferring(self, problem: Problem) -> None:
        model: Value = problem.model
        parts = closure_parts(model)
        span = parts[0].span if parts else None
        if span not in self.seen:
            self.seen.add(span)
            explanation = explain(problem)
            self.report(explanation._replace(span=span))
            if explanation.method not in ("enumerate", "bp"):
                raise _Stop


def explain_script(
    program: core.Program, session: Session, report: Callable[[Explanation], None]
) -> bool:
    """Run it, and report each model of an outermost `Infer`, up to the first that is sampled.

    Gives whether it reached its end.
    """
    try:
        Walker(_Script(session, report)).evaluate(program.main.body)
    except _Stop:
        return False
    return True


class States(NamedTuple):
    """The values that the variables can have after a statement, each with its log-weight."""

    span: Span
    names: list[str]
    rows: list[tuple[list[Value], float]]
    log_total: float


def steps(program: core.Program, session: Session) -> Iterator[States]:
    """The table after each top-level statement that changes it."""
    bound: dict[str, core.Atom] = {}
    before = States(program.main.span, [], [([], 0.0)], 0.0)
    for statement in program.statements:
        bound |= statement.bound
        after = _states(program, statement, bound, session)
        weights = {outcome_key(values): log_weight for values, log_weight in after.rows}
        earlier = {outcome_key(values): log_weight for values, log_weight in before.rows}
        if after.names != before.names or not weights.keys() <= earlier.keys():
            yield after
        elif any(abs(weights.get(key, -inf) - earlier[key]) > 1e-12 for key in earlier):
            # The states that it has just ruled out are shown once more.
            rows = [(values, weights.get(outcome_key(values), -inf)) for values, _ in before.rows]
            yield after._replace(rows=rows)
        before = after


def _states(
    program: core.Program, statement: core.Statement, bound: dict[str, core.Atom], session: Session
) -> States:
    span, state = statement.span, core.Variable("state")
    gather = core.Step((state,), core.ArrayOf(tuple(bound.values())), span)
    body = core.Block((*program.main.body.steps[: statement.end], gather), (state,))
    model = maker_of(core.Function("", (), None, (), None, body, span), session)()
    root = Execution(session, ScalarRandom(session.settings.seed))
    try:
        posterior = enumeration.run(Problem(model, root, Request("enumerate"), 0))
    except NotEnumerable as refusal:
        message = f"`--steps` is for small discrete programs: {refusal.message}"
        raise Error(message, at=span) from None
    answer, log_total = posterior.answer, posterior.log_evidence
    listed = answer.joint(MOST_STATES) if isinstance(answer, Factored) else answer.listed()
    if listed is None or len(listed.values) > MOST_STATES:
        message = f"`--steps` is for small programs: there are over {MOST_STATES} states after this"
        raise Error(message, at=span)
    columns = zip(bound, zip(*listed.values, strict=True), strict=True)
    shown = {name: column for name, column in columns if _is_state(column)}
    rows = [
        ([column[row] for column in shown.values()], log_prob + log_total)
        for row, log_prob in enumerate(listed.log_probs)
    ]
    rows.sort(key=lambda row: list(map(_rank, row[0])))
    return States(span, list(shown), rows, log_total)


def _rank(value: Value) -> tuple[float, str]:
    return (value, "") if type(value) is float else (inf, show(value, 200))


def _is_state(column: tuple[Value, ...]) -> bool:
    """Constant tables and functions would only clutter the table."""
    return type(column[0]) in (float, bool, str) or len(set(map(outcome_key, column))) > 1
