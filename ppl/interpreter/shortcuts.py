"""Python's own form of an operator, for the operands on which it agrees with JavaScript's."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ppl.syntax.core import Atom, Constant, Variable

# The form of each operator on floats, with what else must hold for the two to agree.
_ARITHMETIC = {
    **{sign: (f"{{0}} {sign} {{1}}", "") for sign in ("+", "-", "*")},
    "/": ("{0} / {1}", "{1}"),
    "%": ("{0} % {1}", "{0} > 0.0 and {1} > 0.0"),
    "negate": ("-{0}", ""),
}
_ORDERINGS = ("<", "<=", ">", ">=")
_EQUALITIES = ("==", "===", "!=", "!==")

# The globals that the tests read.
NAMES = {
    "PRIMITIVE": frozenset([float, str, bool]),
    "PLAIN": frozenset([float, str, bool, type(None), list, dict]),
}


class Shortcut(NamedTuple):
    """Code for the value, the test that makes it right, and what that test proves to be floats."""

    value: str
    test: str
    floats: Sequence[Variable] = ()


def shortcut(
    operator: str,
    target: Variable,
    operands: Sequence[Atom],
    written: Sequence[str],
    proofs: Mapping[Variable, str],
) -> Shortcut | None:
    """`proofs` has flags that are true only if a variable is a float, and are quicker to test."""
    unknown = {
        each: name for each, name in zip(operands, written, strict=True) if type(each) is Variable
    }
    types = {type(each.value) for each in operands if type(each) is Constant}
    if not unknown:
        return None
    if operator == "get":
        owner, key = operands
        return _member(written[0], written[1], key) if type(owner) is Variable else None
    if operator == "!":
        return Shortcut(f"not {written[0]}", f"type({written[0]}) is bool")
    is_numeric = types <= {float}
    test = " and ".join(
        f"({proofs[each]} or type({name}) is float)" if each in proofs else f"type({name}) is float"
        for each, name in unknown.items()
    )
    if operator in _ARITHMETIC and is_numeric:
        form, proviso = (each.format(*written) for each in _ARITHMETIC[operator])
        return Shortcut(form, f"{test} and {proviso}" if proviso else test, [target, *unknown])
    if operator not in _ORDERINGS and operator not in _EQUALITIES:
        return None
    form = f"{written[0]} {operator[:2]} {written[1]}"
    if is_numeric and (types or operator in _ORDERINGS):
        return Shortcut(form, test, [*unknown])
    if operator in _ORDERINGS:
        return None
    if not types:
        return Shortcut(form, f"type({written[0]}) is type({written[1]}) in PRIMITIVE")
    (name,), (kind,) = unknown.values(), types
    if kind is str and operator in ("===", "!=="):
        return Shortcut(form, f"type({name}) in PLAIN")
    return Shortcut(form, f"type({name}) is {kind.__name__}") if kind in (str, bool) else None


def _member(owner: str, name: str, key: Atom) -> Shortcut | None:
    if not isinstance(key, Constant):
        test = f"type({owner}) is dict and type({name}) is str and {name} in {owner}"
        is_item = f"type({name}) is float and 0.0 <= {name} < len({owner}) and {name} % 1.0 == 0.0"
        test += f" or type({owner}) is list and {is_item}"
        return Shortcut(f"{owner}[{name} if type({name}) is str else int({name})]", test)
    if key.value == "length":
        return Shortcut(f"len({owner}) + 0.0", f"type({owner}) is list or type({owner}) is str")
    if type(key.value) is str:
        return Shortcut(f"{owner}[{name}]", f"type({owner}) is dict and {name} in {owner}")
    if type(key.value) is float and key.value.is_integer() and 0 <= key.value < 2**32:
        index = int(key.value)
        return Shortcut(f"{owner}[{index}]", f"type({owner}) is list and len({owner}) > {index}")
    return None
