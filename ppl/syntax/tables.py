"""The parser's tables, which Lark builds once from the grammar and the cache then keeps."""

from __future__ import annotations

import marshal
import os
from typing import Any

from ppl.cache import cached

GRAMMAR = os.path.join(os.path.dirname(os.path.dirname(__file__)), "grammar", "ppl.lark")
END = "$END"
SPLICED = "_"  # The kind of a rule whose parts go straight into its parent's.
PASSED = "?"  # The kind of a rule that stands for its only part.

# What a rule makes, from how many symbols, the kind of node, and which symbols are its parts.
# An optional part that was left out is None.
Rule = tuple[str, int, str, tuple[int | None, ...]]


class Tables:
    """`actions[state][symbol]` is the next state, or `~n` to reduce by `rules[n]`.

    A keyword or a mark is its own symbol, and is in `spellings`. `patterns` has the regular
    expressions of the other terminals.
    """

    def __init__(self) -> None:
        with open(GRAMMAR, "rb") as grammar, open(__file__, "rb") as builder:
            text = grammar.read()
            key = b"%d%b%b" % (marshal.version, text, builder.read())
        parts = marshal.loads(cached("grammar", key, lambda: marshal.dumps(build(text.decode()))))
        self.actions: list[dict[str, int]] = parts[0]
        self.rules: list[Rule] = parts[1]
        self.start: int = parts[2]
        self.spellings: frozenset[str] = parts[3]
        self.patterns: dict[str, str] = parts[4]


def build(grammar: str) -> tuple[Any, ...]:
    """The fields of `Tables`, as plain data. Any conflict in the grammar is an exception."""
    from sys import intern

    from lark import Lark
    from lark.lexer import Lexer
    from lark.parsers.lalr_analysis import Shift

    class NoLexer(Lexer):
        def __init__(self, configuration: object) -> None: ...
        def lex(self, lexer_state: Any, parser_state: Any = None) -> Any: ...

    lark = Lark(grammar, parser="lalr", lexer=NoLexer, start="program", strict=True)
    table = lark.parse_interactive("").parser_state.parse_conf
    spelt = {t.name: t.pattern.value for t in lark.terminals if t.pattern.type == "str"}
    patterns = {str(t.name): t.pattern.value for t in lark.terminals if t.name not in spelt}
    numbers = {rule: number for number, rule in enumerate(lark.rules)}

    def symbol(name: str) -> str:
        # Angle brackets keep a rule such as `case` apart from the keyword.
        return intern(f"<{name}>" if name.islower() else str(spelt.get(name, name)))

    actions = [
        {
            symbol(name): target if action is Shift else ~numbers[target]
            for name, (action, target) in table.states[state].items()
        }
        for state in range(len(table.states))
    ]
    actions[table.end_state][END] = table.end_state
    rules = [(symbol(rule.origin.name), len(rule.expansion), *_shape(rule)) for rule in lark.rules]
    return actions, rules, table.start_state, frozenset(map(symbol, spelt)), patterns


def _shape(rule: Any) -> tuple[str, tuple[int | None, ...]]:
    """Follow Lark's own conventions for the shape of a tree."""
    symbols = iter(enumerate(rule.expansion))
    parts: list[int | None] = []
    for is_left_out in rule.options.empty_indices or [False] * len(rule.expansion):
        if is_left_out:
            parts.append(None)
            continue
        index, symbol = next(symbols)
        is_silent = symbol.is_term and (symbol.filter_out or symbol.name.startswith("_"))
        if rule.options.keep_all_tokens or not is_silent:
            parts.append(index)
    kind = str(rule.alias or rule.origin.name)
    if kind.startswith("_"):
        kind = SPLICED
    elif rule.options.expand1 and not rule.alias and len(parts) == 1:
        kind = PASSED
    return kind, tuple(parts)


TABLES = Tables()
