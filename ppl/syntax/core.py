"""The resolved tree that the interpreter runs.

Names are resolved, each variable is bound once, and each operand is a variable or a constant,
so the order of evaluation is the order of the steps. A reassigned local becomes a new variable.
`return`, `break` and `continue` become branches.
"""

from __future__ import annotations

from typing import Any, NamedTuple

from ppl.errors import Span


class Null:
    """The type of `null`. `undefined` is None."""

    def __repr__(self) -> str:
        return "NULL"

    def __reduce__(self) -> str:
        return "NULL"


NULL = Null()


class Variable:
    """One binding, compared by identity. A temporary has the name ''."""

    __slots__ = ("name",)

    def __init__(self, name: str = "") -> None:
        self.name = name

    def __repr__(self) -> str:
        return f"Variable({self.name!r})"


class Constant(NamedTuple):
    """A float, str, bool, None or NULL."""

    value: Any


Atom = Variable | Constant


class Global(NamedTuple):
    """A name that the program does not bind: a built-in, or an error once it is reached.

    The resolver also calls these, which no program can spell:

        %apply(f, arguments)             a call with a spread
        %each(f, items)                  a loop whose turns share no state; it gives undefined
        %gathers(...sums)                whether to take a loop's turns apart; only staging does
        %sum, %list(start, turns, k)     what item `k` of those turns' results adds up to
        %store(key, value)               `globalStore[key] = value`
        %define(value)                   `:=`: a draw from a distribution, else the value
        %observeEqual(left, right)       `observe(left == right)`
        %push(array, ...items)           the longer array, where nothing else holds the old one
        %regex(pattern, flags)           a regular expression literal
    """

    name: str


class Operation(NamedTuple):
    """An operator that makes no call.

    Binary: `+ - * / % ** < <= > >= == != === !== & | ^ << >> >>> in`, and `get` (a member).
    Unary: `negate`, `plus`, `!`, `~`, `typeof`, and `items` (the array that `for ... of`, a
    spread or an array pattern reads from a value).
    Others: `text(...parts)` joins a template string, `concat(...arrays)` and `merge(...objects)`
    serve spreads, `drop(array, n)` and `omit(object, ...keys)` serve rest patterns.
    """

    operator: str
    operands: tuple[Atom, ...]


class ArrayOf(NamedTuple):
    items: tuple[Atom, ...]


class ObjectOf(NamedTuple):
    """A key is any value, which is turned into text; a constant key is already a str."""

    keys: tuple[Atom, ...]
    values: tuple[Atom, ...]


class Literal(NamedTuple):
    """A fresh copy of nested lists and dicts of constants, so that big data is one step."""

    value: Any


class Function:
    """A closure over the current values of `captured`, the outer variables that `body` uses.

    Inside the body, `itself` is the closure. `rest` is the array of further arguments.
    """

    __slots__ = ("body", "captured", "itself", "name", "parameters", "rest", "span", "translation")

    def __init__(
        self,
        name: str,
        parameters: tuple[Variable, ...],
        rest: Variable | None,
        captured: tuple[Variable, ...],
        itself: Variable | None,
        body: Block,
        span: Span,
    ) -> None:
        self.name = name
        self.parameters = parameters
        self.rest = rest
        self.captured = captured
        self.itself = itself
        self.body = body
        self.span = span
        self.translation: Any = None  # The interpreter keeps its Python code here.


class Call(NamedTuple):
    """`places` has the span of the callee, then that of each argument."""

    callee: Atom
    arguments: tuple[Atom, ...]
    places: tuple[Span, ...]


class Invoke(NamedTuple):
    """`receiver.name(arguments)`. `places` has the span of `receiver.name`, then the arguments'."""

    receiver: Atom
    name: str
    arguments: tuple[Atom, ...]
    places: tuple[Span, ...]


class Branch(NamedTuple):
    """The results of one block, chosen by whether `test` is truthy."""

    test: Atom
    then: Block
    otherwise: Block


class Loop(NamedTuple):
    """Runs `body` with `carried` bound to `initial`, then to what the last turn gave.

    The body's results are a boolean, whether to go on, and the next carried values. The last of
    those values are the loop's results.
    """

    carried: tuple[Variable, ...]
    initial: tuple[Atom, ...]
    body: Block


class NewBox(NamedTuple):
    """An empty place for a name that a function uses before the name's declaration has run."""


class FillBox(NamedTuple):
    """Puts the value in the box, and gives the value."""

    box: Variable
    value: Atom


class OpenBox(NamedTuple):
    """The value in the box, or an error about `name` if there is none yet."""

    box: Variable
    name: str


Expression = (
    Global
    | Operation
    | ArrayOf
    | ObjectOf
    | Literal
    | Function
    | Call
    | Invoke
    | Branch
    | Loop
    | NewBox
    | FillBox
    | OpenBox
)


class Step(NamedTuple):
    """Binds the results of an expression. Only a Branch or a Loop has other than one target."""

    targets: tuple[Variable, ...]
    expression: Expression
    span: Span


class Block(NamedTuple):
    """Steps and the values that they give. A function's body gives exactly one."""

    steps: tuple[Step, ...]
    results: tuple[Atom, ...]


class Statement(NamedTuple):
    """A top-level statement: it ends before `body.steps[end]`, with these names (re)bound."""

    span: Span
    end: int
    bound: dict[str, Atom]


class Comparison(NamedTuple):
    """A test of whether a field, or an item of it, equals the text at `span`."""

    field: str
    label: str
    span: Span


class Program(NamedTuple):
    """A file, as a function of no arguments that gives the model's result or the last value."""

    main: Function
    is_model: bool
    statements: tuple[Statement, ...]
    globals: dict[str, Span]  # Each name that it uses and does not bind, with its first use.
    warnings: list[str]
    comparisons: list[Comparison]
    unread_draws: list[Span]  # The names on the left of `~` that no other code mentions.


def as_function(block: Block, span: Span) -> Function:
    """A closure of no arguments that gives the block's results as an array."""
    packed = Variable()
    body = Block((*block.steps, Step((packed,), ArrayOf(block.results), span)), (packed,))
    return Function("", (), None, free_variables(block), None, body, span)


def blocks_in(step: Step) -> tuple[Block, ...]:
    inner = step.expression
    return inner[1:] if type(inner) is Branch else (inner.body,) if type(inner) is Loop else ()


def free_variables(block: Block) -> tuple[Variable, ...]:
    """The variables that the block uses and does not bind, in order of first use."""
    used: list[Atom] = []
    bound: set[Variable] = set()
    pending = [block]
    while pending:
        steps, results = pending.pop()
        for targets, expression, _ in steps:
            bound.update(targets)
            match expression:
                case Operation(_, atoms) | ArrayOf(atoms) | Function(captured=atoms):
                    used += atoms
                case ObjectOf(keys, values):
                    used += (*keys, *values)
                case Call(first, atoms) | Invoke(first, _, atoms):
                    used += (first, *atoms)
                case Branch(test, then, otherwise):
                    used.append(test)
                    pending += (otherwise, then)
                case Loop(carried, initial, body):
                    used += initial
                    bound.update(carried)
                    pending.append(body)
                case FillBox(box, value):
                    used += (box, value)
                case OpenBox(box):
                    used.append(box)
        used += results
    return tuple(dict.fromkeys(v for v in used if isinstance(v, Variable) and v not in bound))
