"""The operators, on symbolic values."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from math import inf

from ppl.graph import texts
from ppl.graph.contents import KNOWN, forced
from ppl.graph.lifting import across, cells, throughout
from ppl.graph.merging import is_container, is_number
from ppl.graph.model import Finite
from ppl.graph.path import Path
from ppl.graph.postponed import Pending, postpone
from ppl.graph.rows import Mapped, is_column, length_of, over_rows
from ppl.graph.sparse import Filtered
from ppl.graph.texts import Text
from ppl.interpreter.convert import truthy
from ppl.interpreter.operators import OPERATORS, broadcast
from ppl.interpreter.values import Procedure, Value, is_array
from ppl.numeric import ops
from ppl.numeric.node import Node, Symbolic, Unstageable

_ARITHMETIC = frozenset(["+", "-", "*", "/", "%", "**", "negate", "plus"])
_EQUALITIES = frozenset(["==", "!=", "===", "!=="])
_COMPARISONS = frozenset(["<", "<=", ">", ">=", *_EQUALITIES])
_STRUCTURAL = frozenset(["items", "concat", "merge", "drop", "omit", "in", "typeof"])

# Arithmetic with more combinations than this gives a node, and no longer a table.
_MOST_ARITHMETIC = 250_000
_MOST_NUMBERS = 4096


def truth(path: Path, value: Value) -> Value:
    """Whether the value is truthy: a boolean or a Finite of them."""
    if type(value) is Node:
        falsy = ops.either(ops.equal(value, 0.0), ops.is_nan(value))
        return path.workspace.boolean(ops.negation(falsy))
    if type(value) is Mapped and value.is_column:
        raise Unstageable("this tests a whole column of data")
    if type(value) is not Finite:
        return type(value) in (Mapped, Filtered) or truthy(forced(value))
    if {bool}.issuperset(map(type, value.outcomes)):
        return path.narrowed(value)
    return across(path, partial(truth, path), [value])


def fold(path: Path, operator: str, total: Value, array: Value) -> Value:
    """`sum` or `product`, a step at a time, so that each partial result is a small variable."""
    if type(array) is Mapped and operator == "+" and is_numeric(array.item):
        return path.graph.total(path.workspace.term(array.item), array.row)
    for item in reversed(forced(array)):
        total = operate(path, operator, [item, total])
    return total


def is_numeric(value: Value) -> bool:
    """Whether this is a number or a boolean, whatever its outcome."""
    return texts.kinds_of(value) <= {float, bool, Node}


def operate(path: Path, operator: str, operands: Sequence[Value]) -> Value:
    kinds = set(map(type, operands))
    if kinds <= {float, Node} and operator in _ARITHMETIC:
        if (inf in operands or -inf in operands) and operator in ("+", "-", "*"):
            operands = [_beside_infinity(path, operator, each) for each in operands]
        return OPERATORS[operator](*operands)
    if operator == "get":
        return _get(path, *operands)
    if operator == "!":
        test = truth(path, operands[0])
        return across(path, OPERATORS[operator], [test])
    if kinds & {Node, Pending} and (operator == "text" or (operator == "+" and str in kinds)):
        obstacle = Unstageable("a random number is turned into text")
        return postpone(path, OPERATORS[operator], operands, obstacle)
    if (text := _on_text(path, operator, operands)) is not NotImplemented:
        return text
    if operator == "items" and kinds == {Mapped}:
        return operands[0]
    if operator in _STRUCTURAL:
        if kinds == {Node} and operator == "typeof":
            return "number"
        return across(path, OPERATORS[operator], list(map(forced, operands)))
    summary = path.workspace.contents.inside(operands)
    if summary is not KNOWN and _is_elementwise(operator, operands):
        return _elementwise(path, operator, operands)
    operands = list(map(forced, operands))
    finites = [operand for operand in operands if type(operand) is Finite]
    if finites and _suits_nodes(path, operator, operands, finites):
        operands = [path.workspace.term(path.narrowed(operand)) for operand in operands]
    elif any(path.workspace.contents.inside(each.outcomes) is not KNOWN for each in finites):
        return path.split(
            finites[0],
            lambda v: [operate(path, operator, [v if o is finites[0] else o for o in operands])],
        )[0]
    function: Procedure = partial(_on_outcomes, path, operator)
    if operator in _EQUALITIES and not any(map(_is_text_or_number, operands)):
        return across(path, function, operands)
    if summary is KNOWN or not (
        path.workspace.contents.inside(operands).has_nodes or operator in _EQUALITIES
    ):
        function = OPERATORS[operator]
    if not any(map(is_container, operands)):
        return across(path, function, operands)
    spelt_out = list(map(path.workspace.contents.spelt_out, operands))
    return throughout(path, lambda *each: [function(*each)], spelt_out)[0]


def _on_text(path: Path, operator: str, operands: Sequence[Value]) -> Value:
    if operator == "text" or (
        operator == "+" and any(texts.kinds_of(x) == {str} for x in operands)
    ):
        return texts.joined(path, operands)
    if operator in _EQUALITIES and set(map(type, operands)) == {Text, str}:
        same = texts.equals(path, *sorted(operands, key=lambda each: type(each) is str))
        return same if operator[0] == "=" else operate(path, "!", [same])
    return NotImplemented


def _beside_infinity(path: Path, operator: str, term: Value) -> Value:
    """A number that does as well as the term next to an infinity, so that the impossible
    utterances of `alpha * listener.score(state)` are known to be impossible."""
    span = path.workspace.range_of(term)
    if span is None or span.holds(inf) or span.holds(-inf) or (operator == "*" and span.holds(0.0)):
        return term
    return 1.0 if span.high > 0.0 else -1.0


def _is_text_or_number(value: Value) -> bool:
    return type(value) is str or type(value) is float


def _on_outcomes(path: Path, operator: str, *operands: Value) -> Value:
    result = OPERATORS[operator](*operands)
    if operator not in _COMPARISONS:
        return result
    if type(result) is Node or type(result) is float:
        return path.workspace.boolean(result)
    if is_array(result) and path.workspace.contents.of(result) is not KNOWN:
        raise Unstageable("a column of data is compared with a random number")
    return result


def _suits_nodes(
    path: Path, operator: str, operands: Sequence[Value], finites: list[Finite]
) -> bool:
    """Whether to do this as arithmetic in the graph, rather than as a table."""
    if operator in _EQUALITIES:
        fits = all(map(is_number, operands))
    else:
        fits = (operator in _ARITHMETIC or operator in _COMPARISONS) and all(
            map(is_numeric, operands)
        )
    if not fits or Node in map(type, operands):
        return fits
    if len({finite.index for finite in finites}) == 1:
        return False
    if any(finite.index.row is not None for finite in finites):
        return True
    largest = max(finite.index.size for finite in finites)
    return cells(finites) > _MOST_ARITHMETIC or largest > _MOST_NUMBERS


def _is_elementwise(operator: str, operands: Sequence[Value]) -> bool:
    if operator in _COMPARISONS:
        others = [operand for operand in operands if not is_column(operand)]
        return len(others) < 2 and all(_is_comparable(other) for other in others)
    if operator not in _ARITHMETIC or all(length_of(operand) is None for operand in operands):
        return False
    return operator != "+" or all(map(_is_summand, operands))


def _is_comparable(value: Value) -> bool:
    outcomes = value.outcomes if type(value) is Finite else [value]
    return {str, float, bool, Node}.issuperset(map(type, outcomes))


def _is_summand(value: Value) -> bool:
    """Whether `+` could be arithmetic on this, and not the joining of text."""
    value = value.item if type(value) is Mapped else forced(value)
    items = value.outcomes if type(value) is Finite else value if is_array(value) else None
    if items is None:
        return type(value) is not str and not isinstance(value, dict)
    return {float, bool, Node}.issuperset(map(type, items)) or all(map(_is_summand, items))


def _elementwise(path: Path, operator: str, operands: Sequence[Value]) -> Value:
    for operand in operands:
        if type(operand) is Finite and any(map(is_array, operand.outcomes)):
            return path.split(
                operand,
                lambda v, old=operand: [  # type: ignore[misc]
                    operate(path, operator, [v if o is old else o for o in operands])
                ],
            )[0]

    def on_items(*items: Value) -> Value:
        return operate(path, operator, items)

    operands = [each if type(each) is Mapped else forced(each) for each in operands]
    result = over_rows(path, on_items, operands, any(map(is_column, operands)))
    if result is NotImplemented:
        return broadcast(on_items, tuple(map(forced, operands)))
    return result


def _get(path: Path, owner: Value, key: Value) -> Value:
    if type(owner) is Mapped and (item := owner.get(path.narrowed(key))) is not NotImplemented:
        return item
    if type(owner) is Filtered and type(key) is str and key == "length":
        return fold(path, "+", 0.0, owner.tests)
    if type(owner) is Text and type(key) is str and key == "length":
        return fold(path, "+", 0.0, [_get(path, piece, key) for piece in owner.pieces])
    owner, key = forced(owner), forced(key)
    if type(key) is Node:
        raise Unstageable("a continuous or unbounded number is used as an index")
    if type(owner) is Node:
        raise Unstageable("this reads a member of a random number")
    if is_container(key) and path.workspace.contents.of(key) is not KNOWN:
        if is_array(owner) and is_array(key):
            return [_get(path, owner, each) for each in key]
        return throughout(path, lambda known: [_get(path, owner, known)], [key])[0]
    if not isinstance(owner, Symbolic) and not isinstance(key, Symbolic):
        return OPERATORS["get"](owner, key)
    is_plain = type(owner) is not Finite or Node not in map(type, owner.outcomes)
    is_plain &= type(key) is not Finite or path.workspace.contents.inside(key.outcomes) is KNOWN
    return across(path, OPERATORS["get"] if is_plain else partial(_get, path), [owner, key])
