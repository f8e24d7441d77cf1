"""The surface tree: a program as it was written.

Each kind of node has these parts, once `shapes.py` has put the parser's nodes in order:

    Statements
      block(*statements)               declare(keyword, pattern, value)
      evaluate(value)                  return(value), break(), continue()
      if(test, then, otherwise)        loop(test, update, body, tests_first)
      switch(block)                    for_of(keyword, pattern, items, body)
      posterior(*names)                box(), which `scopes.py` adds

    Expressions
      constant(value)                  name(text), builtin(text), subject()
      array(*items)                    object(*entries), entry(key, value), spread(value)
      template(*parts)                 function(name, parameters, body, is_arrow)
      unary(operator, value)           binary(operator, left, right)
      logical(operator, left, right)   conditional(test, then, otherwise), sequence(*values)
      member(owner, key)               call(callee, *arguments), optional(value, subject, chain)
      assign(pattern, value)           update(target, operator, value, gives_old)

    Patterns
      name(text), array_pattern(*patterns), object_pattern(*entries), default(pattern, value),
      spread(pattern), hole()
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

from ppl.errors import Span


class Node:
    """`note` is what a later pass has learnt about the node."""

    __slots__ = ("kind", "note", "parts", "span")

    def __init__(self, kind: str, span: Span, *parts: Any) -> None:
        self.kind = kind
        self.span = span
        self.parts = parts
        self.note: Any = None

    def children(self) -> list[Node]:
        return [part for part in self.parts if isinstance(part, Node)]

    def is_name(self, *names: str) -> bool:
        return self.kind == "name" and self.parts[0] in names

    def member_name(self) -> str | None:
        """The `name` in `owner.name`."""
        if self.kind != "member" or self.parts[1].kind != "constant":
            return None
        key = self.parts[1].parts[0]
        return key if isinstance(key, str) else None


def names_in(pattern: Node) -> Iterator[Node]:
    """The names that a pattern binds, in order."""
    waiting = [pattern]
    while waiting:
        node = waiting.pop()
        if node.kind == "name":
            yield node
        elif node.kind == "default":
            waiting.append(node.parts[0])
        elif node.kind == "entry":
            waiting.append(node.parts[1])
        else:
            waiting.extend(reversed(node.parts))


def descendants(root: Node) -> Iterator[Node]:
    """The node and all that is under it, in the order of the text."""
    waiting = [root]
    while waiting:
        node = waiting.pop()
        yield node
        waiting += reversed(node.children())


def undefined(span: Span) -> Node:
    return Node("constant", span, None)


def call_builtin(name: str, span: Span, *arguments: Node) -> Node:
    """A call that reaches the built-in even where the program has taken its name."""
    return Node("call", span, Node("builtin", span, name), *arguments)


def returning(value: Node) -> Node:
    return Node("return", value.span, value)


def use_last(statement: Node, use: Callable[[Node], Node] = returning) -> Node:
    """Make the last expression of a body its result, also through a final `if`."""
    if statement.kind == "evaluate":
        result = use(statement.parts[0])
        result.span = statement.span
        return result
    parts = list(statement.parts)
    if statement.kind == "if":
        parts[1:] = use_last(parts[1], use), use_last(parts[2], use)
    elif statement.kind in ("block", "switch"):
        for index in reversed(range(len(parts))):
            if not is_hoisted(parts[index]):
                parts[index] = use_last(parts[index], use)
                break
    statement.parts = tuple(parts)
    return statement


def is_hoisted(statement: Node) -> bool:
    return statement.kind == "declare" and statement.parts[0] == "function"
