"""Reads source text into the core tree: the one way into this package."""

from __future__ import annotations

import sys
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from ppl.errors import Error, Source, Span, did_you_mean
from ppl.syntax import core
from ppl.syntax.lexer import WordIsName
from ppl.syntax.mistakes import Unfinished
from ppl.syntax.names import Names
from ppl.syntax.parser import parse
from ppl.syntax.slips import Slips
from ppl.syntax.statements import Statements, leave_function, prepend
from ppl.syntax.tree import Node, is_hoisted, names_in, returning, undefined, use_last

Include = Callable[[str, Span], Source]
_LAST = "%last"  # Holds a script's last value.


def read_program(
    source: Source,
    *,
    prelude: Sequence[Source] = (),
    settings: Mapping[str, Any] = {},
    include: Include | None = None,
    earlier: Collection[str] = (),
) -> core.Program:
    """Parse and resolve a program, or raise an `Error` that says what is wrong with it.

    The statements of `prelude` come first, in the same scope. `settings` replace the values of
    top-level declarations. `include` finds the file that a top-level `include('FILE')` names.
    `earlier` are globals that a session at the prompt has defined, which may be assigned.
    """
    whole = Span(source, 0, len(source.text))
    with _deep_recursion():
        statements = _Files(include).read([*prelude, source])
        for name, value in settings.items():
            _apply_setting(statements, name, value)
        if earlier:
            statements[:0] = _redeclarations(statements, earlier)
        block, is_model = _with_result(statements, whole)
        names = Names(block)
        slips = Slips(block)
        writer = Statements(names.resizes_arrays)
        body, tops = _write(block.parts, writer)
    main = core.Function("", (), None, (), None, body, whole)
    return core.Program(
        main, is_model, tops, names.globals, slips.warnings, slips.comparisons, slips.unread_draws
    )


def is_incomplete(text: str) -> bool:
    """Whether the text is not a program yet, but more lines could make it one."""
    try:
        with _deep_recursion():
            _Files(None).read([Source("", text)])
    except Error as error:
        return isinstance(error, Unfinished)
    return False


@contextmanager
def _deep_recursion() -> Iterator[None]:
    """A long sum or `else if` chain is a deep tree. Its size, not Python's limit, bounds the depth.

    This is safe because the passes recurse only by plain calls, which use no C stack.
    """
    limit = sys.getrecursionlimit()
    sys.setrecursionlimit(2**31 - 1)
    try:
        yield
    finally:
        sys.setrecursionlimit(limit)


class _Files:
    """Joins files, and those that they include, into one list of statements."""

    def __init__(self, include: Include | None) -> None:
        self.include = include
        self.names: set[str] = set()

    def read(self, sources: Sequence[Source]) -> list[Node]:
        try:
            seen: set[str] = set()
            statements: list[Node] = []
            for source in sources:
                if source.name not in seen or source is sources[-1]:
                    statements += self._statements(source, (), seen)
            return statements
        except WordIsName as word:
            self.names.add(word.args[0])
            return self.read(sources)

    def _statements(self, source: Source, within: tuple[str, ...], seen: set[str]) -> list[Node]:
        seen.add(source.name)
        within = (*within, source.name)
        statements: list[Node] = []
        written = parse(source, self.names).parts
        has_own = any(s.kind == "declare" and s.parts[1].is_name("include") for s in written)
        for statement in written:
            path = None if has_own else _included_path(statement)
            if path is None:
                statements.append(statement)
                continue
            if not self.include:
                raise Error("files cannot be included here", at=statement.span)
            included = self.include(path, statement.span)
            if included.name in within:
                cycle = " includes ".join((*within[within.index(included.name) :], included.name))
                raise Error(f"a file cannot include itself: {cycle}", at=statement.span)
            if included.name not in seen:
                statements += self._statements(included, within, seen)
        return statements


def _included_path(statement: Node) -> str | None:
    call = statement.parts[0] if statement.kind == "evaluate" else None
    if not call or call.kind != "call" or not call.parts[0].is_name("include"):
        return None
    is_constant = len(call.parts) == 2 and call.parts[1].kind == "constant"
    path = call.parts[1].parts[0] if is_constant else None
    return path if isinstance(path, str) else None


def _apply_setting(statements: list[Node], name: str, value: Any) -> None:
    """A name that is declared again from its own value, as in `var n = 2 * n`, is set only once."""
    declarations = [s for s in statements if s.kind == "declare" and s.parts[1].kind == "name"]
    named = [s for s in declarations if s.parts[1].is_name(name) and not is_hoisted(s)]
    if not named:
        known = [
            declaration.parts[1].parts[0]
            for declaration in declarations
            if not is_hoisted(declaration)
        ]
        message = f"cannot set `{name}`: the program declares no such name at its top level"
        raise Error(message, help=did_you_mean(name, known))
    for declaration in named:
        keyword, pattern, old = declaration.parts
        if declaration is named[0] or old.kind == "constant":
            declaration.parts = keyword, pattern, Node("constant", old.span, value)


def _redeclarations(statements: list[Node], earlier: Collection[str]) -> list[Node]:
    """`let x = x` for each of the earlier names that is assigned outside a function."""
    assigned: dict[str, Span] = {}
    waiting = list(statements)
    while waiting:
        node = waiting.pop()
        if node.kind in ("assign", "update") and node.parts[0].kind != "member":
            assigned |= {name.parts[0]: name.span for name in names_in(node.parts[0])}
        if node.kind != "function":
            waiting += node.children()
    return [
        _let(name, Node("builtin", at, name)) for name, at in assigned.items() if name in earlier
    ]


def _let(name: str, value: Node) -> Node:
    """A declaration that was not written, and so has no text."""
    at = value.span._replace(end=value.span.start)
    return Node("declare", at, "let", Node("name", at, name), value)


def _with_result(statements: list[Node], whole: Span) -> tuple[Node, bool]:
    """The file as a block that ends by returning its result, and whether it is a model."""
    queries = [statement for statement in statements if statement.kind == "posterior"]
    statements = [statement for statement in statements if statement.kind != "posterior"]
    if queries and any(statement.kind == "return" for statement in statements):
        raise Error("a model has either `posterior` or `return`, not both", at=queries[0].span)
    returns = _has_return(statements)
    reported = [name for query in queries for name in query.parts]
    if not reported and not returns:
        drawn = [s for s in statements if s.kind == "declare" and s.parts[0] in ("~", ":=")]
        reported = [name for statement in drawn for name in names_in(statement.parts[1])]
    end = Span(whole.source, whole.end, whole.end)
    block = Node("block", whole, *statements)
    if reported:
        places = {name.parts[0]: name.span for name in reported}
        entries = [
            Node("entry", at, Node("constant", at, name), Node("name", at, name))
            for name, at in places.items()
        ]
        block.parts += (returning(Node("object", end, *entries)),)
    elif not statements or statements[-1].kind != "return":
        use_last(block, _keep)
        block.parts = _let(_LAST, undefined(end)), *block.parts, returning(Node("name", end, _LAST))
    return block, returns or bool(reported)


def _keep(value: Node) -> Node:
    at = value.span
    return Node("evaluate", at, Node("assign", at, Node("name", at, _LAST), value))


def _has_return(statements: Sequence[Node]) -> bool:
    waiting = list(statements)
    while waiting:
        node = waiting.pop()
        if node.kind == "return":
            return True
        if node.kind in ("block", "switch", "if", "loop", "for_of"):
            waiting += node.children()
    return False


def _write(
    statements: Sequence[Node], writer: Statements
) -> tuple[core.Block, tuple[core.Statement, ...]]:
    """The main block and its statements. The first that can return takes in all those after it."""
    tops = []
    for index, statement in enumerate(statements):
        if _has_return([statement]):
            results = writer.run(prepend(statements[index:], None), leave_function)
            if statement.span.start < statement.span.end:
                tops.append(core.Statement(statement.span, len(writer.steps), {}))
            break
        mark = len(writer.trail)
        writer.run((statement, None), leave_function)
        written = [binding for binding, _ in writer.trail[mark:] if binding.scope.level == 0]
        bound = {b.name: writer.values[b] for b in written if not b.name.startswith("%")}
        if statement.kind != "box" and statement.span.start < statement.span.end:
            tops.append(core.Statement(statement.span, len(writer.steps), bound))
    return core.Block(tuple(writer.steps), results), tuple(tops)
