"""A family's declaration, and the checked constructor that it yields.

A family is a subclass whose annotated attributes are its parameters, in order. One with a default
is optional, and a final `_` is no part of the name. Calling the class checks nothing: a program
goes through `constructor()`.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import cache
from math import inf
from typing import Any, ClassVar

from ppl.distributions.base import Distribution
from ppl.distributions.independent import Independent
from ppl.distributions.parameters import Kind, Number, are_weights, is_vector
from ppl.errors import Error, did_you_mean
from ppl.interpreter.convert import show
from ppl.interpreter.values import Missing, Value, entries, is_array, own_keys
from ppl.numeric.node import Node, Symbolic, Unstageable

Condition = tuple[Any, str]  # A truth, and the words that follow "NAME needs".


class Family(Distribution):
    parameters: ClassVar[dict[str, Kind]] = {}
    attributes: ClassVar[Sequence[str]] = ()
    optional: ClassVar[Sequence[str]] = ()
    spreads = False  # Whether array parameters make an Independent.

    def __init_subclass__(cls) -> None:
        cls.name = cls.__name__
        declared = {
            name: annotation.__metadata__[0]
            for name, annotation in cls.__annotations__.items()
            if hasattr(annotation, "__metadata__")
        }
        if declared:
            cls.attributes = list(declared)
            cls.parameters = {name.rstrip("_"): kind for name, kind in declared.items()}
            cls.optional = [name for name in declared if name in vars(cls)]

    def __init__(self, *arguments: Value) -> None:
        for name, argument in zip(self.attributes, arguments, strict=True):
            setattr(self, name, argument)

    def conditions(self) -> Iterable[Condition]:
        """What must hold among the parameters. Each is tested only if those before it passed."""
        return ()

    def requirements(self) -> list[Any]:
        truths = [
            truth
            for kind, value in zip(self.parameters.values(), self.parts(), strict=True)
            if value is not None
            for truth in kind.truths(value)
        ]
        truths += [truth for truth, _ in self.conditions()]
        return [truth for truth in truths if not _is_settled(truth) or not truth]

    def outcome_count(self) -> float:
        return inf

    def member(self, name: str) -> Value:
        if name == "params":
            pairs = zip(self.parameters, self.parts(), strict=True)
            return {key: value for key, value in pairs if value is not None}
        if name == "support" and self.outcome_count() == inf:
            return None
        return super().member(name)

    def parts(self) -> Sequence[Value]:
        return [getattr(self, name) for name in self.attributes]

    def with_parts(self, parts: Sequence[Value]) -> Value:
        if parts and not isinstance(parts[0], dict):  # In order, an error names its argument.
            return self.constructor()(*parts)
        return self.constructor()(dict(zip(self.parameters, parts, strict=True)))

    def to_text(self) -> str:
        return f"{self.name}({_inspected(self.member('params'))})"

    @classmethod
    @cache
    def constructor(cls) -> Callable[..., Distribution]:
        """`checked`, behind generated code that takes valid plain floats and arrays quickly."""
        names = list(cls.parameters)
        if not names:
            return lambda *given: cls.checked(given)
        first, tests, assignments = f"_{names[0]}", [], []
        for attribute, (name, kind) in zip(cls.attributes, cls.parameters.items(), strict=True):
            test, kept = kind.quick(name)
            if name in cls.optional:
                test, kept = f"({name} is None or {test})", f"None if {name} is None else {kept}"
            tests.append(test)
            assignments.append(f"self.{attribute} = {kept}")
        # Where every parameter is required, a misspelt one fails its test by being undefined.
        complete = f"{first}.keys() <= names" if cls.optional else f"len({first}) == {len(names)}"
        source = _CONSTRUCTOR.format(
            signature=", ".join(f"_{name}=None" for name in names),
            given=", ".join(f"_{name}" for name in names),
            first=first,
            complete=complete,
            by_name="; ".join(f"{name} = {first}.get({name!r})" for name in names),
            in_order="; ".join(f"{name} = _{name}" for name in names),
            valid=" and ".join(tests),
            assign="; ".join(assignments),
            conditions="()" if cls.conditions is Family.conditions else "self.conditions()",
        )
        scope: dict[str, Any] = {"family": cls, "names": set(names), "new": object.__new__}
        scope |= {"inf": inf, "are_weights": are_weights, "is_vector": is_vector}
        exec(source, scope)
        return scope["construct"]  # type: ignore[no-any-return]

    @classmethod
    def checked(cls, given: Sequence[Value]) -> Distribution:
        """The distribution that a program asks for with these arguments, in either form."""
        by_name = bool(given) and isinstance(given[0], dict)
        arguments = cls._from_object(given[0]) if by_name else cls._from_list(given)
        lengths: dict[int, str] = {}
        for place, (name, kind) in enumerate(cls.parameters.items()):
            value, argument = arguments[place], 0 if by_name else place
            items = kind.spread(value) if cls.spreads else None
            if items is not None:
                cls._check_items(name, items, argument)
                arguments[place] = items
                lengths.setdefault(len(items), f"`{name}` has {len(items)}")
            elif value is not None or name not in cls.optional:
                arguments[place] = cls._accept(name, value, argument)
        if len(lengths) > 1:
            found = " and ".join(lengths.values())
            raise Error(f"the parameters of {cls.name} differ in length: {found}")
        if lengths:
            return Independent(cls, arguments)
        distribution = cls(*arguments)
        for truth, words in distribution.conditions():
            if _is_settled(truth) and not truth:
                label = f"this has {show(distribution.member('params'))}"
                raise Error(f"{cls.name} needs {words}", label=label)
        return distribution

    @classmethod
    def _from_object(cls, fields: dict[str, Value]) -> list[Value]:
        for key in own_keys(fields):
            if key not in cls.parameters:
                advice = did_you_mean(key, cls.parameters) or f"write `{cls.signature()}`"
                raise Error(f"{cls.name} has no parameter `{key}`", help=advice, argument=0)
        return [fields.get(name) for name in cls.parameters]

    @classmethod
    def _from_list(cls, given: Sequence[Value]) -> list[Value]:
        count = len(cls.parameters)
        if len(given) > count:
            advice = f"write `{cls.signature()}`"
            raise Error(f"too many arguments for {cls.name}", help=advice, argument=count)
        return [*given, *[None] * (count - len(given))]

    @classmethod
    def _check_items(cls, name: str, items: Sequence[Value], argument: int) -> None:
        kind = cls.parameters[name]
        plain = isinstance(kind, Number) and {float}.issuperset(map(type, items))
        if plain and all(kind.truths_of_all(items)):  # type: ignore[attr-defined]
            return
        for item in items:
            if type(item) is not Node and kind.spread(item) is None:
                cls._accept(name, item, argument, "an element is")

    @classmethod
    def _accept(cls, name: str, value: Value, argument: int, subject: str = "this is") -> Value:
        kind = cls.parameters[name]
        kept = kind.convert(value)
        if kept is not NotImplemented and all(filter(_is_settled, kind.truths(kept))):
            return kept
        if value is None:
            advice = f"write `{cls.signature()}`"
            raise Error(f"`{name}` of {cls.name} is missing or undefined", help=advice)
        for item in value if is_array(value) else [value]:
            if type(item) is Missing:
                raise item.error()
            if isinstance(item, Symbolic) and type(item) is not Node:
                raise Unstageable(f"`{name}` of {cls.name} is not a plain number")
        remedy = kind.advice if type(value) is float else None
        if isinstance(value, Distribution) and isinstance(kind, Number):
            remedy = "draw a number from it first, with `sample(...)` or `~`"
        raise Error(
            f"`{name}` of {cls.name} must be {kind.words}",
            label=f"{subject} {show(value)}",
            help=remedy,
            argument=argument,
        )

    @classmethod
    def signature(cls) -> str:
        return f"{cls.name}({{{', '.join(cls.parameters)}}})" if cls.parameters else f"{cls.name}()"


_CONSTRUCTOR = """
def construct({signature}, *extra):
    if not isinstance({first}, dict):
        if extra: return family.checked(({given}, *extra))
        {in_order}
    elif {complete}:
        {by_name}
    else:
        return family.checked(({first},))
    if {valid}:
        self = new(family)
        {assign}
        for truth, _ in {conditions}:
            if not truth: break
        else:
            return self
    return family.checked(({given},))
"""


def _is_settled(truth: Any) -> bool:
    """Whether this is plainly true or false, and not a node or an array."""
    return type(truth) is bool or type(truth) is float


def _inspected(value: Value) -> str:
    """As Node.js prints a value."""
    if is_array(value):
        return f"[ {', '.join(map(_inspected, value))} ]" if len(value) else "[]"
    if isinstance(value, dict):
        fields = ", ".join(f"{key}: {_inspected(item)}" for key, item in entries(value))
        return f"{{ {fields} }}" if fields else "{}"
    if isinstance(value, Symbolic):
        raise Unstageable("the text of a distribution needs the value of a random number")
    return show(value, 10_000)
