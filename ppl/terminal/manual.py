"""What a built-in does, from its own declaration."""

from __future__ import annotations

import re
from inspect import Parameter, getdoc, signature

from ppl.distributions.index import ALIASES, NAMES, family_named, sampler_names
from ppl.errors import Error, did_you_mean
from ppl.interpreter.builtins import all_names, builtin_of, lookup
from ppl.library import written


def entry(name: str) -> str:
    """How the name is called, and what it is for."""
    for family_name in NAMES:
        if name in (family_name, *sampler_names(family_name)):
            family = family_named(ALIASES.get(family_name, family_name))
            parameters = ", ".join(family.parameters)
            draws = "" if name == family_name else f"A draw from `{family_name}`. "
            return f"{name}({parameters})\n{draws}{getdoc(family)}"
    known = all_names()
    if name not in known:
        methods = [each for each in known if each.endswith("#" + name.lstrip("."))]
        if not methods:
            raise Error(f"there is no built-in `{name}`", help=did_you_mean(name, known))
        return "\n\n".join(map(entry, methods))
    members = [each.removeprefix(name) for each in known if each.startswith(name + ".")]
    return "\n".join(filter(None, [*_declaration(name), " ".join(members)]))


def _declaration(name: str) -> tuple[str, str]:
    if builtin := builtin_of(lookup(name)):
        parameters = list(signature(builtin.function).parameters.values())
        names = [
            "..." * (each.kind is Parameter.VAR_POSITIONAL) + each.name
            for each in parameters[2 * builtin.effectful :]
        ]
        return f"{name}({', '.join(names)})", getdoc(builtin.function) or ""
    for spelling, (comment, statement) in written.definitions().items():
        if written.builtin_name(spelling) == name:
            opening = re.match(r"const \S+ = (?:function ?)?(\(.*?\)) *(?:=>|\{)", statement)
            return name + (opening[1] if opening else ""), re.sub("(?m)^// ?", "", comment).strip()
    return name, ""
