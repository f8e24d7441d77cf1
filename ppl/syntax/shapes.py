"""Turns what each grammar rule matched into the few kinds of node that `tree.py` lists."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ppl.errors import Error, Span
from ppl.syntax.tree import Node, call_builtin, returning, undefined, use_last

SHAPES: dict[str, Callable[..., Node]] = {}
_WORDS = {"and": "&&", "or": "||", "not": "!"}
_ORDERINGS = ("<", "<=", ">", ">=")


def _shape(make: Callable[..., Node]) -> Callable[..., Node]:
    """Use this function for the rule of the same name."""
    SHAPES[make.__name__.removeprefix("_")] = make
    return make


# Statements


@_shape
def _block(span: Span, *statements: Node) -> Node:
    flat: list[Node] = []
    for statement in statements:
        flat += statement.parts if statement.kind == "declarations" else [statement]
    return Node("block", span, *flat)


SHAPES["program"] = SHAPES["empty"] = _block


def _scoped(statement: Node) -> Node:
    declares = statement.kind in ("declare", "declarations")
    return _block(statement.span, statement) if declares else statement


@_shape
def _if_then(span: Span, test: Node, then: Node) -> Node:
    return _if_else(span, test, then, _block(span))


@_shape
def _if_else(span: Span, test: Node, then: Node, otherwise: Node) -> Node:
    return Node("if", span, _test(test), _scoped(then), _scoped(otherwise))


def _test(node: Node) -> Node:
    """The test of a branch or loop. It may keep a call's result, as in `if (m = s.match(r))`."""
    if node.kind == "logical":
        _test(node.parts[2])
    elif _is_assignment(node) and node.parts[-1 if node.kind == "assign" else 2].kind != "call":
        raise _untested(node)
    return node


def _is_assignment(node: Node) -> bool:
    return node.kind == "assign" or (node.kind == "update" and not node.parts[1])


def _untested(assignment: Node) -> Error:
    return Error("this assigns, and tests nothing", at=assignment.span, help="use `==`")


@_shape
def _return(span: Span, value: Node | None) -> Node:
    return Node("return", span, value or undefined(span))


@_shape
def _headed(span: Span, head: Node, body: Node) -> Node:
    if head.kind == "while":
        return Node("loop", span, _test(head.parts[0]), None, _scoped(body), True)
    if head.kind == "for_of":
        keyword, target, items = head.parts
        return Node("for_of", span, keyword, _pattern(target), items, _scoped(body))
    start, test, update = head.parts
    loop = Node("loop", span, test or Node("constant", span, True), update, _scoped(body), True)
    return _block(span, start or _block(span), loop)


@_shape
def _do_while(span: Span, body: Node, test: Node) -> Node:
    return Node("loop", span, test, None, _scoped(body), False)


@_shape
def _for_in(span: Span, *_: Node) -> Node:
    advice = "use `for (const key of Object.keys(object))`, or `for (const x of array)`"
    raise Error("`for ... in` is not part of the language", at=span, help=advice)


@_shape
def _for_undeclared(span: Span, name: Node, _: Node) -> Node:
    advice = f"write `for (const {name.parts[0]} of ...)`"
    raise Error("a loop must declare its variable", at=name.span, help=advice)


@_shape
def _switch(span: Span, value: Node, *cases: Node) -> Node:
    """A chain of `if`s, which is right because no case may run on into the next."""
    arms: list[tuple[Node, Node]] = []
    chain = _block(span)
    test: Node | None = None
    is_default = False
    for case in cases:
        statements = case.parts
        if case.kind == "case":
            label, statements = statements[0], statements[1:]
            equal = Node("binary", label.span, "===", Node("name", span, "%switch"), label)
            test = Node("logical", label.span, "||", test, equal) if test else equal
        else:
            is_default = True
        if statements or case is cases[-1]:
            body = _block(case.span, *statements)
            if not _strip_break(body) and case is not cases[-1]:
                raise Error(
                    "this case runs on into the next", at=case.span, help="end it with `break`"
                )
            if test and not is_default:
                arms.append((test, body))
            else:
                chain = body
            test, is_default = None, False
    for test, body in reversed(arms):
        chain = Node("if", body.span, test, body, chain)
    subject = Node("declare", span, "const", Node("name", span, "%switch"), value)
    return Node("switch", span, _block(span, subject, chain))


def _strip_break(statement: Node) -> bool:
    """Remove a case's final `break`, and say whether the case always ends in a jump."""
    if statement.kind == "if":
        return _strip_break(statement.parts[1]) & _strip_break(statement.parts[2])
    if statement.kind == "block":
        return bool(statement.parts) and _strip_break(statement.parts[-1])
    if statement.kind == "break":
        statement.kind = "block"
        return True
    return statement.kind in ("return", "continue")


@_shape
def _declarations(span: Span, keyword: str, *declarators: Node) -> Node:
    declares = []
    for declarator in declarators:
        target, value = declarator.parts
        whole = span if len(declarators) == 1 else declarator.span
        declares.append(
            Node("declare", whole, keyword, _pattern(target), value or undefined(whole))
        )
    return Node("declarations", span, *declares)


@_shape
def _hoisted(span: Span, name: Node, parameters: Node, body: Node) -> Node:
    return Node("declare", span, "function", name, _function(span, None, parameters, body))


@_shape
def _draw(span: Span, target: Node, value: Node) -> Node:
    if target.kind == "member":
        advice = f"if it is data, write `observe(distribution, {target.span.text})`"
        raise Error("the left of `~` must be a new name", at=target.span, help=advice)
    return Node("declare", span, "~", _pattern(target), call_builtin("sample", span, value))


@_shape
def _define(span: Span, target: Node, value: Node) -> Node:
    is_plain = value.kind in ("constant", "function")
    drawn = value if is_plain else call_builtin("%define", span, value)
    return Node("declare", span, ":=", _pattern(target), drawn)


@_shape
def _data_set(span: Span, name: Node, value: Node) -> Node:
    return Node("declare", span, ":", name, value)


# Functions and patterns


@_shape
def _function(span: Span, name: Node | None, parameters: Node, body: Node) -> Node:
    return Node("function", span, name, _array_pattern(parameters), use_last(body), False)


@_shape
def _arrow(span: Span, parameters: Node, body: Node) -> Node:
    if parameters.kind == "name":
        parameters = Node("parens", parameters.span, parameters)
    body = use_last(body) if body.kind == "block" else returning(body)
    return Node("function", span, None, _array_pattern(parameters), body, True)


def _pattern(node: Node) -> Node:
    """Read an expression again as the pattern that it looks like."""
    if node.kind in ("name", "array_pattern", "object_pattern"):
        return node
    if node.kind == "array":
        return _array_pattern(node)
    if node.kind == "constant" and node.parts[0] in ([], {}):
        return Node("array_pattern" if node.parts[0] == [] else "object_pattern", node.span)
    if node.kind != "object":
        raise Error("expected a name or a pattern here", at=node.span)
    return Node("object_pattern", node.span, *[_element(entry, node) for entry in node.parts])


def _array_pattern(node: Node) -> Node:
    return Node("array_pattern", node.span, *[_element(item, node) for item in node.parts])


def _element(node: Node, parent: Node) -> Node:
    if node.kind == "spread":
        if node is not parent.parts[-1]:
            raise Error("`...` must come last in a pattern", at=node.span)
        return Node("spread", node.span, _pattern(node.parts[0]))
    if node.kind == "entry":
        return Node("entry", node.span, node.parts[0], _element(node.parts[1], node))
    if node.kind in ("assign", "default"):
        return Node("default", node.span, _pattern(node.parts[0]), node.parts[1])
    return node if node.kind == "hole" else _pattern(node)


# Expressions


@_shape
def _assign(span: Span, target: Node, assigner: str, value: Node) -> Node:
    if assigner == "=" and target.kind != "member":
        return Node("assign", span, _pattern(target), value)
    return _update(span, target, assigner[:-1], value, gives_old=False)


@_shape
def _step_before(span: Span, operator: str, target: Node) -> Node:
    return _update(span, target, operator, Node("constant", span, 1.0), gives_old=False)


@_shape
def _step_after(span: Span, target: Node, operator: str) -> Node:
    return _update(span, target, operator, Node("constant", span, 1.0), gives_old=True)


def _update(span: Span, target: Node, operator: str, value: Node, gives_old: bool) -> Node:
    if target.kind not in ("name", "member"):
        raise Error("only a variable can be assigned", at=target.span)
    return Node("update", span, target, operator, value, gives_old)


@_shape
def _logical(span: Span, left: Node, operator: str, right: Node) -> Node:
    return Node("logical", span, _WORDS.get(operator, operator), left, right)


@_shape
def _binary(span: Span, left: Node, operator: str, right: Node) -> Node:
    # In JavaScript the second test would be of `true` or `false`. Brackets ask for just that.
    is_bare = left.kind == "binary" and left.span.start == span.start
    if is_bare and operator in _ORDERINGS and left.parts[0] in _ORDERINGS:
        advice = "join two of them with `&&`, as in `0 < x && x < 1`"
        raise Error("comparisons cannot be chained", at=span, help=advice)
    return Node("binary", span, operator, left, right)


@_shape
def _unary(span: Span, operator: str, value: Node) -> Node:
    if operator == "-" and value.kind == "constant" and isinstance(value.parts[0], float):
        return Node("constant", span, -value.parts[0])
    if operator == "void":
        return Node("sequence", span, value, undefined(span))
    return Node("unary", span, _WORDS.get(operator, operator), value)


@_shape
def _group(span: Span, parens: Node) -> Node:
    if not parens.parts or any(item.kind == "spread" for item in parens.parts):
        raise Error("these parameters need `=>` and a body", at=span)
    if len(parens.parts) > 1 or parens.parts[0].kind == "optional":
        return Node("sequence", span, *parens.parts)
    inner: Node = parens.parts[0]
    return inner


@_shape
def _suffixed(span: Span, owner: Node, suffix: Node) -> Node:
    if suffix.kind == "call":
        _check_arguments(owner, suffix.parts)
    if owner.kind != "optional":
        return Node(suffix.kind, span, owner, *suffix.parts)
    # All that follows `?.` is skipped with it.
    value, subject, chain = owner.parts
    return Node("optional", span, value, subject, _suffixed(span, chain, suffix))


def _check_arguments(callee: Node, arguments: tuple[Node, ...]) -> None:
    if arguments and _is_assignment(arguments[0]) and callee.is_name("condition", "observe"):
        raise _untested(arguments[0])
    for argument in arguments:
        if argument.kind == "assign":
            advice = "give the values in order, or in an object: `Normal({mu: 0, sigma: 1})`"
            raise Error("there are no keyword arguments", at=argument.span, help=advice)


@_shape
def _optional(span: Span, value: Node, suffix: Node) -> Node:
    subject = Node("subject", value.span)
    return Node("optional", span, value, subject, _suffixed(span, subject, suffix))


@_shape
def _array(span: Span, *items: Node) -> Node:
    if items[-1].kind == "hole":
        items = items[:-1]
    if all(item.kind == "constant" for item in items):
        return Node("constant", span, [item.parts[0] for item in items])
    return Node("array", span, *items)


@_shape
def _object(span: Span, *entries: Node) -> Node:
    fields: dict[str, Any] = {}
    for entry in entries:
        if entry.kind == "spread" or any(part.kind != "constant" for part in entry.parts):
            return Node("object", span, *entries)
        fields[entry.parts[0].parts[0]] = entry.parts[1].parts[0]
    return Node("constant", span, fields)


@_shape
def _entry(span: Span, key: Node, value: Node) -> Node:
    if key.kind == "constant" and not isinstance(constant := key.parts[0], str):
        if isinstance(constant, float) and constant.is_integer() and abs(constant) < 2**53:
            key = Node("constant", key.span, str(int(constant)))
        else:
            key = Node("template", key.span, key)
    return Node("entry", span, key, value)


@_shape
def _method(span: Span, key: Node, parameters: Node, body: Node) -> Node:
    return _entry(span, key, _function(span, None, parameters, body))


@_shape
def _shorthand(span: Span, key: Node, default: Node | None) -> Node:
    name = Node("name", key.span, key.parts[0])
    return Node("entry", span, key, Node("default", span, name, default) if default else name)
